//! The capabilities that a shader may need although the validator accepts it without them. A script
//! turns features on by its shaders' capabilities, so dropping one would leave an invalid reproducer.

use spvfuzz_ir::spirv::{Capability, Dim, StorageClass};
use spvfuzz_ir::{Id, Inst, Module, Op, TypeKind};

use super::declarations::is_made_of;

pub fn may_be_needed(module: &Module, capability: Capability) -> bool {
    use Capability::*;
    use StorageClass::{Input, Output, PhysicalStorageBuffer, PushConstant, StorageBuffer};
    const BUFFERS: &[StorageClass] = &[StorageClass::Uniform, StorageBuffer, PhysicalStorageBuffer];
    let name = format!("{capability:?}");
    let has = |test: &dyn Fn(&Inst) -> bool| module.all_insts().any(|inst| test(&module[inst]));
    let has_op =
        |first: Op, last: Op| has(&|inst| (first as u32..=last as u32).contains(&(inst.op as u32)));
    let holds = |width, classes: &[StorageClass]| {
        has(&|inst| {
            let pointee = inst.result.and_then(|id| module.pointee(id));
            pointee
                .is_some_and(|(class, ty)| classes.contains(&class) && has_width(module, ty, width))
        })
    };
    // The capability for uniform buffers stands in for that of storage buffers if that is missing.
    let with_uniform =
        |storage| if module.has_capability(storage) { &BUFFERS[..1] } else { BUFFERS };
    match capability {
        StorageBuffer8BitAccess => holds(8, BUFFERS),
        StorageBuffer16BitAccess => holds(16, BUFFERS),
        UniformAndStorageBuffer8BitAccess => holds(8, with_uniform(StorageBuffer8BitAccess)),
        UniformAndStorageBuffer16BitAccess => holds(16, with_uniform(StorageBuffer16BitAccess)),
        StoragePushConstant8 => holds(8, &[PushConstant]),
        StoragePushConstant16 => holds(16, &[PushConstant]),
        StorageInputOutput16 => holds(16, &[Input, Output]),
        WorkgroupMemoryExplicitLayout8BitAccessKHR => holds(8, &[StorageClass::Workgroup]),
        WorkgroupMemoryExplicitLayout16BitAccessKHR => holds(16, &[StorageClass::Workgroup]),
        VariablePointers | VariablePointersStorageBuffer => has(&|inst| {
            !matches!(inst.op, Op::Variable | Op::AccessChain | Op::InBoundsAccessChain)
                && inst
                    .ty
                    .is_some_and(|ty| matches!(module.type_kind(ty), TypeKind::Pointer { .. }))
        }),
        GroupNonUniformArithmetic => has_op(Op::GroupNonUniformIAdd, Op::GroupNonUniformLogicalXor),
        SampledCubeArray | ImageCubeArray => has(&|inst| {
            inst.op == Op::TypeImage
                && (inst.literal(1), inst.literal(3)) == (Some(Dim::DimCube as u32), Some(1))
        }),
        ImageGatherExtended => has_op(Op::ImageGather, Op::ImageDrefGather),
        StorageImageReadWithoutFormat => has_op(Op::ImageRead, Op::ImageRead),
        StorageImageWriteWithoutFormat => has_op(Op::ImageWrite, Op::ImageWrite),
        // The grammar names this one for each instruction that needs it.
        ImageQuery => false,
        _ if name.starts_with("DotProduct") => has_op(Op::SDot, Op::SUDotAccSat),
        _ if name.contains("Indexing") => {
            let is_for_buffers = name.contains("Buffer") && !name.contains("Texel");
            has(&|inst| picks_descriptor(module, inst) == Some(is_for_buffers))
        }
        _ => name.contains("Image") && has_op(Op::TypeImage, Op::TypeImage),
    }
}

fn has_width(module: &Module, ty: Id, width: u32) -> bool {
    is_made_of(module, ty, &|part| match module.lane_kind(part) {
        TypeKind::Int { width: own, .. } | TypeKind::Float { width: own } => own == width,
        _ => false,
    })
}

/// For an instruction that picks from a descriptor array by a value, whether those are buffers.
fn picks_descriptor(module: &Module, inst: &Inst) -> Option<bool> {
    let is_chain = matches!(inst.op, Op::AccessChain | Op::InBoundsAccessChain);
    let array = inst.id(0).filter(|&base| is_chain && module.is_descriptor_array(base))?;
    inst.id(1).filter(|&index| !module.is_fixed_constant(index))?;
    Some(module.pointee(array)?.0 != StorageClass::UniformConstant)
}

#[cfg(test)]
mod tests {
    use spvfuzz_job::{Stage, tools};

    use super::*;

    #[test]
    fn a_capability_is_needed_only_for_its_own_use() {
        use Capability::*;
        let array = "layout(binding = 0) buffer B { int n; } b[2];";
        let cube = |kind| format!("layout(binding = 0) uniform {kind} s;");
        let read = "color.x = textureSize(s, 0).x;";
        for (capability, needs, does_without) in [
            (
                StorageInputOutput16,
                ("layout(location = 0) in float16_t h;".to_owned(), "color.x = h;"),
                ("layout(location = 0) in float h;".to_owned(), "color.x = float16_t(h);"),
            ),
            (
                StoragePushConstant16,
                ("layout(push_constant) uniform P { float16_t h; };".into(), "color.x = h;"),
                ("layout(binding = 0) uniform P { float16_t h; };".into(), "color.x = h;"),
            ),
            (
                StorageBufferArrayDynamicIndexing,
                (array.into(), "color.x = b[b[0].n].n;"),
                (array.into(), "color.x = b[1].n;"),
            ),
            (SampledCubeArray, (cube("samplerCubeArray"), read), (cube("samplerCube"), read)),
        ] {
            let verdicts = [needs, does_without].map(|(globals, body)| {
                let glsl = format!(
                    "#version 450\n#extension GL_EXT_shader_explicit_arithmetic_types : require
                    layout(location = 0) out vec4 color; {globals} void main() {{ {body} }}"
                );
                let words = tools::compile_glsl(&glsl, Stage::Fragment, None).unwrap();
                may_be_needed(&Module::from_words(&words).unwrap(), capability)
            });
            assert_eq!(verdicts, [true, false], "{capability:?}");
        }
    }
}
