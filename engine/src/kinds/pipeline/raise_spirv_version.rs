use rustc_hash::FxHashSet;
use spirv::{BuiltIn, Capability, Decoration, Dim, StorageClass};
use spvfuzz_ir::{Module, Section, Version};

use crate::kinds::prelude::*;

/// Raises the module's version to 1.`minor`, within the setting's maximum. From 1.4 on, buffer
/// blocks move to the `StorageBuffer` class and entry points list every global that they use.
#[derive(Debug, Serialize, Deserialize)]
struct RaiseSpirvVersion {
    minor: u8,
}

register!(RaiseSpirvVersion);

const NEWEST: Version = Version(1, 6);
/// The first that has no `BufferBlock`, and whose interfaces list all globals.
const MODERN: Version = Version(1, 4);

/// What has to change class along with the buffer blocks.
#[derive(Default)]
struct Buffers {
    decorations: Vec<InstRef>,
    /// The pointer types of the variables, and the variables.
    declarations: Vec<InstRef>,
    derived_pointers: Vec<InstRef>,
}

impl Transformation for RaiseSpirvVersion {
    const NAME: &str = "raise_spirv_version";
    const SUMMARY: &str = "Moves the module to a later version of SPIR-V that the device accepts.";
    const WEIGHT: u32 = 3;
    const ENABLES: &[&str] = &[
        "add_copy_logical_synonym",
        "add_composite_select_synonym",
        "replace_kill_with_terminate_invocation",
    ];
    type Plan = (Version, Buffers);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (next, last) =
            (u32::from(view.version().1) + 1, u32::from(view.setting.max_version?.1));
        (next <= last).then(|| Self {
            minor: pick.range(next..last + 1).max(pick.range(next..last + 1)) as u8,
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let (old, new) = (view.version(), Version(1, self.minor));
        let (major, minor) = view.setting.max_version?;
        let crosses = |version| old < version && version <= new;
        let fits = old < new
            && new <= Version(major, minor).min(NEWEST)
            && view.functions().iter().all(|&id| !view.function(id).is_opaque())
            && !(new >= MODERN && has_layout_in_private_memory(view))
            && (!crosses(NEWEST) || suits_newest(view));
        fits.then_some(())?;
        Some((new, if crosses(MODERN) { buffers(view)? } else { Buffers::default() }))
    }

    fn apply((version, buffers): Self::Plan, edit: &mut Edit<'_>) {
        edit.set_version(version);
        for inst in buffers.decorations {
            edit.set_operand(Use { inst, operand: 1 }, Operand::Literal(Decoration::Block as u32));
        }
        for inst in buffers.declarations {
            edit.set_operand(
                Use { inst, operand: 0 },
                Operand::Literal(StorageClass::StorageBuffer as u32),
            );
        }
        for inst in buffers.derived_pointers {
            let Some((_, pointee)) = edit[inst].result.and_then(|id| edit.pointee(id)) else {
                continue;
            };
            let ty = edit.pointer_type(StorageClass::StorageBuffer, pointee);
            edit.modify(inst, |inst| inst.ty = Some(ty));
        }
        for entry in edit.entry_points().collect::<Vec<_>>() {
            // Earlier versions let an interface list a variable twice.
            let mut seen = FxHashSet::default();
            edit.modify(entry.inst, |inst| {
                inst.operands.retain(|each| each.id().is_none_or(|id| seen.insert(id)))
            });
        }
        edit.complete_interfaces();
    }

    fn simpler(&self) -> Vec<Self> {
        (1..self.minor.min(NEWEST.1)).map(|minor| Self { minor }).collect()
    }
}

/// `None` if a pointer to a buffer block goes where its class cannot follow.
fn buffers(module: &Module) -> Option<Buffers> {
    let mut found = Buffers::default();
    let mut pending = Vec::new();
    for &inst in module.section(Section::Annotations) {
        if module[inst].op == Op::Decorate
            && module[inst].literal(1) == Some(Decoration::BufferBlock as u32)
        {
            found.decorations.push(inst);
            pending
                .push(module[inst].id(0).filter(|&ty| module.type_kind(ty) == TypeKind::Struct)?);
        }
    }
    let is_uniform = |inst: &Inst| inst.literal(0) == Some(StorageClass::Uniform as u32);
    while let Some(id) = pending.pop() {
        let is_pointer = module.pointee(id).is_some();
        for &user in module.uses(id) {
            let inst = &module[user];
            match inst.op {
                Op::TypeArray | Op::TypeRuntimeArray => {}
                Op::TypePointer | Op::Variable if is_uniform(inst) => found.declarations.push(user),
                Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject if is_pointer => {
                    found.derived_pointers.push(user)
                }
                _ if is_pointer && !ignores_class(module, inst) => return None,
                Op::TypeFunction | Op::Undef | Op::ConstantNull if !module.is_plain(id) => {
                    return None;
                }
                _ => continue,
            }
            pending.extend(inst.result);
        }
    }
    Some(found)
}

fn ignores_class(module: &Module, user: &Inst) -> bool {
    matches!(user.op, Op::Name | Op::EntryPoint | Op::ArrayLength)
        || user.op.is_annotation()
        || format!("{:?}", user.op).starts_with("Atomic")
        || matches!(module.effect(user), Effect::Memory(_) | Effect::Debug)
}

/// Later versions allow an explicit layout only in memory that has one.
fn has_layout_in_private_memory(module: &Module) -> bool {
    let mut laid_out: FxHashSet<Id> = FxHashSet::default();
    module.section_insts(Section::Globals).any(|inst| {
        let Some(id) = inst.result else { return false };
        let holds_layout = inst.ids().any(|part| laid_out.contains(&part));
        match module.type_kind(id) {
            TypeKind::Pointer { class: StorageClass::Function | StorageClass::Private, .. } => {
                return holds_layout;
            }
            TypeKind::Struct | TypeKind::Array { .. } => {
                let has_own = module.has_decoration(id, Decoration::ArrayStride)
                    || module.member_has_decoration(id, 0, Decoration::Offset);
                laid_out.extend((holds_layout || has_own).then_some(id));
            }
            _ => {}
        }
        false
    })
}

/// SPIR-V 1.6 lets the subgroup size vary, needs `HelperInvocation` to be volatile, and forbids
/// sampled buffers and conditional branches with one target.
fn suits_newest(module: &Module) -> bool {
    let is_subgroup = |capability: Capability| {
        let name = format!("{capability:?}");
        name.contains("Group") || name.contains("Subgroup") || name.contains("Cooperative")
    };
    let is_buffer = |image| {
        module.def(image).is_some_and(|inst| inst.literal(1) == Some(Dim::DimBuffer as u32))
    };
    let is_forbidden = |inst: &Inst| match inst.op {
        Op::BranchConditional => inst.id(1) == inst.id(2),
        Op::TypeSampledImage => inst.ids().any(is_buffer),
        _ => false,
    };
    !module.capabilities().any(is_subgroup)
        && !has_helper_invocation(module)
        && !module.all_insts().any(|inst| is_forbidden(&module[inst]))
}

pub(super) fn has_helper_invocation(module: &Module) -> bool {
    let built_in = [Decoration::BuiltIn as u32, BuiltIn::HelperInvocation as u32];
    module
        .section_insts(Section::Annotations)
        .any(|inst| inst.words_from(inst.operands.len().saturating_sub(2)).eq(built_in))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_job::Stage;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "raise_spirv_version";

    #[test]
    fn moves_buffer_blocks_and_lists_every_global_3392() {
        let mut case = Case::compute(
            "int count; void main() { count = data[me]; atomicAdd(result[me], count); }",
        );
        case.refuse(KIND, json!({ "minor": 0 }));
        case.refuse(KIND, json!({ "minor": 7 }));
        for minor in [3, 4, 6] {
            case.apply(KIND, json!({ "minor": minor }));
        }
        assert!(case.view.entry_points().all(|entry| entry.interface.contains(&case.id("count"))));
    }

    #[test]
    fn needs_leave_from_the_setting() {
        let mut case = Case::compute("void main() { result[me] = 1; }");
        for maximum in [None, Some((1, 3))] {
            case.view.setting.max_version = maximum;
            case.refuse(KIND, json!({ "minor": 4 }));
        }
    }

    #[test]
    fn keeps_the_subgroup_size_from_varying() {
        let source = "#version 450
            #extension GL_KHR_shader_subgroup_basic : require
            layout(binding = 0) buffer Out { uint size; };
            void main() { size = gl_SubgroupSize; }";
        let mut case = Case::glsl(source, Stage::Compute, Version(1, 3));
        case.refuse(KIND, json!({ "minor": 6 }));
        case.apply(KIND, json!({ "minor": 5 }));
    }
}
