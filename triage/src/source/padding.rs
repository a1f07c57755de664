//! Fills the gaps in structs with unused members. GLSL can place only the members of a block itself,
//! so SPIRV-Cross refuses a shader whose bug needs the gaps that reduction has left.

use spvfuzz_ir::spirv::Decoration;
use spvfuzz_ir::{Editor, Id, Inst, Module, Op, Section, Type};

use crate::blocks::{Part, scalar_bytes};
use crate::reduce::rearrange_members;

/// The result is only for SPIRV-Cross, since the new types are declared after their use.
pub fn pad_structs(module: &mut Module) {
    let structs = module.section_insts(Section::Globals).filter(|inst| inst.op == Op::TypeStruct);
    let mut structs = Vec::from_iter(structs.filter_map(|inst| inst.result));
    structs.retain(|&ty| {
        [Decoration::Block, Decoration::BufferBlock]
            .iter()
            .all(|&own| !module.has_decoration(ty, own))
    });
    let mut edit = Editor::new(module);
    for ty in structs {
        pad(&mut edit, ty);
    }
}

/// The offset of the byte after a part's last.
fn end(module: &Module, part: Part) -> Option<usize> {
    match module.part_count(part.ty) {
        Some(count) => end(module, part.part(module, count.checked_sub(1)?)?),
        None => Some(part.offset + scalar_bytes(module, part.ty)?),
    }
}

fn pad(edit: &mut Editor<'_>, ty: Id) -> Option<()> {
    let (handle, count) = (edit.def_ref(ty)?, edit.part_count(ty)?);
    let mut arrays = edit.uses(ty).iter().filter_map(|&user| edit[user].result);
    let stride = arrays.find_map(|array| edit.decoration_value(array, Decoration::ArrayStride));
    let (mut order, mut gaps, mut from) = (Vec::new(), Vec::new(), 0);
    for index in 0..=count {
        let member = Part::whole(ty).part(edit, index).filter(|_| index < count);
        let to = member.map(|own| own.offset as u32).or(stride).unwrap_or(from);
        if from < to {
            order.push(count + gaps.len() as u32);
            gaps.push((from, to));
        }
        if index < count {
            order.push(index);
            from = end(edit, member?)? as u32;
        }
    }
    gaps.first()?;
    for (index, (from, to)) in (count..).zip(gaps) {
        let bytes = 1 << (from | to).trailing_zeros().min(2);
        let element = edit.type_id(&Type::Int { width: bytes * 8, signed: false });
        let length = edit.u32((to - from) / bytes);
        let array = edit.add_global(Inst::new(Op::TypeArray, [element, length]));
        edit.decorate(array, Decoration::ArrayStride, &[bytes]);
        edit.modify(handle, |inst| inst.operands.push(array.into()));
        edit.decorate_member(ty, index, Decoration::Offset, &[from]);
    }
    rearrange_members(edit, ty, &order)
}

#[cfg(test)]
mod tests {
    use spvfuzz_job::{Stage, tools};

    use super::*;

    #[test]
    fn glsl_keeps_the_offsets_and_the_stride_of_a_struct_with_gaps() {
        let compile = |text: &str| {
            tools::disassemble(&tools::compile_glsl(text, Stage::Compute, None).unwrap()).unwrap()
        };
        let glsl =
            "#version 450\nstruct S { int a, b; }; layout(binding = 0) buffer B { S all[]; };
            void main() { all[1].b = all[0].a; }";
        let text = compile(glsl).replace("%S 1 Offset 4", "%S 1 Offset 20");
        let words =
            tools::assemble(&text.replace("ArrayStride 8", "ArrayStride 36"), None).unwrap();
        assert!(tools::decompile(&words, &[]).is_err());
        let mut module = Module::from_words(&words).unwrap();
        pad_structs(&mut module);
        let glsl = tools::decompile(&module.to_words(), &[]).unwrap();
        let again = compile(&glsl);
        assert!(glsl.contains("[1].b = "), "{glsl}");
        let kept = ["OpMemberName %S 2 \"b\"", "%S 2 Offset 20", "ArrayStride 36"];
        assert!(kept.iter().all(|line| again.contains(line)), "{again}");
    }
}
