//! Small additions to a module: the built-ins and the buffers that a job gives a shader.

use spirv::{BuiltIn, Decoration, Op, StorageClass};
use spvfuzz_ir::{At, Editor, Id, Inst, Section, Type, Version, string_operands};

use crate::DescriptorKind;

/// The input variable of a built-in. It is declared if the shader does not have it yet.
pub fn built_in_input(edit: &mut Editor<'_>, built_in: BuiltIn, ty: &Type) -> Id {
    let mut globals = edit.section_insts(Section::Globals).filter_map(|inst| inst.result);
    let found = globals.find(|&id| edit.built_in(id) == Some(built_in));
    drop(globals);
    found.unwrap_or_else(|| {
        let ty = edit.type_id(ty);
        let variable = edit.add_global_variable(StorageClass::Input, ty, None);
        edit.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
        variable
    })
}

/// A struct of (type, offset) members.
pub fn laid_out_struct(edit: &mut Editor<'_>, members: &[(Id, u32)]) -> Id {
    let ty = edit.add_global(Inst::new(Op::TypeStruct, members.iter().map(|&(ty, _)| ty)));
    for (member, &(_, offset)) in (0..).zip(members) {
        edit.decorate_member(ty, member, Decoration::Offset, &[offset]);
    }
    ty
}

pub fn runtime_array(edit: &mut Editor<'_>, element: Id, stride: u32) -> Id {
    let ty = edit.add_global(Inst::new(Op::TypeRuntimeArray, [element]));
    edit.decorate(ty, Decoration::ArrayStride, &[stride]);
    ty
}

/// Declares the variable for a buffer in set 0.
pub fn buffer_variable(
    edit: &mut Editor<'_>,
    name: &str,
    (kind, binding): (DescriptorKind, u32),
    members: &[(Id, u32)],
) -> Id {
    let (class, decoration) = match kind.is_writable() {
        true if edit.version() >= Version(1, 3) => (StorageClass::StorageBuffer, Decoration::Block),
        true => (StorageClass::Uniform, Decoration::BufferBlock),
        false => (StorageClass::Uniform, Decoration::Block),
    };
    let block = laid_out_struct(edit, members);
    edit.decorate(block, decoration, &[]);
    let variable = edit.add_global_variable(class, block, None);
    edit.decorate(variable, Decoration::DescriptorSet, &[0]);
    edit.decorate(variable, Decoration::Binding, &[binding]);
    give_name(edit, variable, name);
    variable
}

pub fn give_name(edit: &mut Editor<'_>, id: Id, name: &str) {
    let mut naming = Inst::new(Op::Name, [id]);
    naming.operands.extend(string_operands(name));
    edit.add_to_section(Section::Names, naming);
}

/// Ends a block with a selection. Gives the block that runs if `condition` holds, which is yet to
/// branch, and the merge block.
pub(crate) fn select_on(edit: &mut Editor<'_>, block: Id, condition: Id) -> (Id, Id) {
    let then = edit.add_block_after(block);
    let merge = edit.add_block_after(then);
    edit.selection_merge(At::EndOf(block), merge);
    edit.statement(At::EndOf(block), Op::BranchConditional, [condition, then, merge]);
    (then, merge)
}
