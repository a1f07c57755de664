//! The values that a shader is given, written by the types that it reads them with.

use spvfuzz_harness::runner::Case;
use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_ir::{Id, Module, Op, TypeKind};

use crate::blocks::{self, Block, Part, member_name};

/// Of one member. A longer one is listed without its zeros.
const MAX_LINES: usize = 16;
/// How many scalars and vectors of one member are looked at.
const MAX_VALUES: usize = 1 << 12;

/// A line such as `data.scale[1] = (0.5, 2.0)` for each value in the members that the shader under
/// test reads. A member with no name gets the one that SPIRV-Cross gives it.
pub fn inputs(case: &Case) -> Vec<String> {
    let Some(editable) = EditableCase::open(case, case.shader) else { return Vec::new() };
    let (module, mut lines) = (&editable.module, Vec::new());
    for Block { variable, buffer, whole } in blocks::blocks(&editable) {
        let (buffer, bytes) = (&case.job.buffers[buffer].name, case.job.initial_bytes(0, buffer));
        for member in 0..module.part_count(whole.ty).unwrap_or(0) {
            let part = whole.part(module, member).filter(|_| is_read(module, variable, member));
            let Some(part) = part else { continue };
            let name = format!("{buffer}{}", selector(module, whole.ty, member));
            let mut values = Vec::new();
            list(module, bytes, (name.clone(), part), &mut values);
            let count = values.len();
            values.retain(|(_, is_zero)| count <= MAX_LINES || !is_zero);
            let rest = match values.len() <= MAX_LINES && count < MAX_VALUES {
                true => "0",
                false => "in repro.amber",
            };
            let is_cut = values.len().min(MAX_LINES) < count;
            lines.extend(values.into_iter().take(MAX_LINES).map(|(line, _)| line));
            lines.extend(is_cut.then(|| format!("the rest of {name} is {rest}")));
        }
    }
    lines
}

fn is_read(module: &Module, variable: Id, member: u32) -> bool {
    let insts = module.functions().iter().flat_map(|&function| module.body(function));
    let mut readers = insts.map(|inst| &module[inst]).filter(|inst| {
        !matches!(inst.op, Op::Store | Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject)
    });
    readers.any(|inst| {
        inst.ids().map(|id| module.pointer_path(id)).any(|(root, path)| {
            root == variable
                && path.first().is_none_or(|&it| module.constant_u32(it) == Some(member))
        })
    })
}

fn selector(module: &Module, ty: Id, index: u32) -> String {
    match module.type_kind(ty) {
        TypeKind::Struct => {
            format!(".{}", member_name(module, ty, index).unwrap_or(format!("_m{index}")))
        }
        _ => format!("[{index}]"),
    }
}

/// Adds a line for each scalar and vector that lies in `bytes`, with whether it is zero.
fn list(module: &Module, bytes: &[u8], (name, at): (String, Part), to: &mut Vec<(String, bool)>) {
    if let Some(components) = at.components(module, bytes) {
        let bits = |own: &&[u8]| own.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
        let bits = Vec::from_iter(components.iter().map(bits));
        let value = tuple(bits.iter().map(|&own| number(module.lane_kind(at.ty), own)));
        return to.push((format!("{name} = {value}"), bits.iter().all(|&own| own == 0)));
    }
    let is_struct = module.type_kind(at.ty) == TypeKind::Struct;
    for index in 0..module.part_count(at.ty).unwrap_or(u32::MAX) {
        let (before, Some(part)) = (to.len(), at.part(module, index)) else { break };
        list(module, bytes, (format!("{name}{}", selector(module, at.ty, index)), part), to);
        if to.len() >= MAX_VALUES || (to.len() == before && !is_struct) {
            break;
        }
    }
}

/// A scalar as it is, and the components of a vector in brackets.
pub fn tuple(components: impl Iterator<Item = String>) -> String {
    match &Vec::from_iter(components)[..] {
        [only] => only.clone(),
        all => format!("({})", all.join(", ")),
    }
}

/// The bits of a scalar as a value of its type. A large integer is given in hexadecimal too.
pub fn number(kind: TypeKind, bits: u64) -> String {
    let value = match kind {
        TypeKind::Bool => return (bits != 0).to_string(),
        TypeKind::Float { width: 16 } => return format!("{:?}", half::f16::from_bits(bits as u16)),
        TypeKind::Float { width: 32 } => return format!("{:?}", f32::from_bits(bits as u32)),
        TypeKind::Float { .. } => return format!("{:?}", f64::from_bits(bits)),
        TypeKind::Int { width: width @ 1..=64, signed: true } => {
            i128::from((bits << (64 - width)) as i64 >> (64 - width))
        }
        _ => bits.into(),
    };
    if value.abs() < 1 << 12 { value.to_string() } else { format!("{value} ({bits:#x})") }
}

#[cfg(test)]
mod tests {
    use spvfuzz_job::amber;

    use super::*;

    #[test]
    fn the_members_that_are_read_are_listed_by_their_types() {
        let script = "#!amber\nSHADER compute s GLSL\n#version 450
            layout(binding = 0) buffer B {
                int count; float written; layout(row_major) mat2 turn; uint table[];
            };
            void main() { written = turn[1].x + table[count]; }\nEND
            BUFFER data DATA_TYPE int32 DATA -3 7 0x3f800000 0x40000000 0x40400000 0x40800000
            0 0 65536 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 END\nPIPELINE compute p\nATTACH s
            BIND BUFFER data AS storage DESCRIPTOR_SET 0 BINDING 0\nEND\nRUN p 1 1 1\n";
        let case = Case { job: amber::parse(script, "".as_ref()).unwrap(), shader: 0 };
        let expected = [
            "data.count = -3",
            "data.turn[0] = (1.0, 3.0)",
            "data.turn[1] = (2.0, 4.0)",
            "data.table[2] = 65536 (0x10000)",
            "the rest of data.table is 0",
        ];
        assert_eq!(inputs(&case), expected);
    }
}
