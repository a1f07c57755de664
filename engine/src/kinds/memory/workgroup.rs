//! A slot of workgroup memory for each invocation.

use spirv::{BuiltIn, Capability, ExecutionMode, ExecutionModel, StorageClass};
use spvfuzz_ir::Section;

use super::pointers::chain;
use crate::invocation::Numbering;
use crate::kinds::prelude::*;

/// The least `maxComputeSharedMemorySize` that Vulkan allows.
const SHARED_BYTES: u64 = 16_384;
/// The widest alignment of any type, that of four doubles.
const MAX_ALIGNMENT: u64 = 32;

/// Room for a new array with an element for each invocation of a workgroup.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slots {
    count: u32,
    numbering: Numbering,
}

impl Slots {
    pub fn find(view: &View, at: InstRef, ty: Id) -> Option<Self> {
        let sizes = view.entry_points().map(|entry| {
            (entry.model == Some(ExecutionModel::GLCompute))
                .then(|| invocations(view, entry.function))?
        });
        let count =
            sizes.collect::<Option<Vec<u32>>>()?.into_iter().max().filter(|&count| count > 0)?;
        let variables = view.section_insts(Section::Globals).filter(|inst| inst.op == Op::Variable);
        let shared = variables
            .filter_map(|inst| view.pointee(inst.result?))
            .filter(|each| each.0 == StorageClass::Workgroup);
        let mut total = most_bytes(view, ty)?.checked_mul(count.into())?;
        for (_, ty) in shared {
            total = total.checked_add(most_bytes(view, ty)?)?.checked_add(MAX_ALIGNMENT)?;
        }
        // With an explicit layout, all workgroup variables are blocks that overlap.
        let fits = total <= SHARED_BYTES
            && !view.has_capability(Capability::WorkgroupMemoryExplicitLayoutKHR)
            && !view.may_be_called_anywhere(at);
        fits.then_some(Self { count, numbering: view.numbering(at)? })
    }

    /// Declares the array, and gives two pointers to the invocation's own element, which the
    /// compiler cannot tell to be the same. The elements are in reverse order.
    pub fn add(self, edit: &mut Edit<'_>, at: InstRef, ty: Id) -> [Id; 2] {
        let (length, word) = (edit.u32(self.count), edit.type_id(&Type::U32));
        let array = edit.declare(Inst::new(Op::TypeArray, [ty, length]));
        let variable = edit.add_global_variable(StorageClass::Workgroup, array, None);
        let number = edit.invocation_number(at, self.numbering);
        [false, true].map(|opaque| {
            let last = edit.splat(at, word, (self.count - 1).into(), opaque);
            let index = edit.value(at, Op::ISub, word, [last, number]);
            chain(edit, at, variable, ty, &[index])
        })
    }
}

/// How many invocations a workgroup has, unless specialization can change that.
fn invocations(view: &View, entry: Id) -> Option<u32> {
    let composites = view
        .section_insts(Section::Globals)
        .filter(|inst| matches!(inst.op, Op::ConstantComposite | Op::SpecConstantComposite));
    let is_size =
        |inst: &&Inst| inst.result.and_then(|id| view.built_in(id)) == Some(BuiltIn::WorkgroupSize);
    let is_mode = |(mode, _): &(ExecutionMode, _)| {
        matches!(mode, ExecutionMode::LocalSize | ExecutionMode::LocalSizeId)
    };
    let sizes = match composites.into_iter().find(is_size) {
        Some(overriding) => &overriding.operands[..],
        None => view.execution_modes(entry).find(is_mode)?.1,
    };
    sizes.iter().try_fold(1u32, |product, size| {
        product.checked_mul(size.id().map_or(Some(size.word()), |id| view.constant_u32(id))?)
    })
}

/// No layout takes more bytes than this for a type.
fn most_bytes(view: &View, ty: Id) -> Option<u64> {
    let times = |part, count: u32| most_bytes(view, part)?.checked_mul(count.into());
    match view.type_kind(ty) {
        TypeKind::Bool => Some(4),
        TypeKind::Int { width, .. } | TypeKind::Float { width } => {
            Some(u64::from(width / 8).max(4))
        }
        TypeKind::Vector { component, count } => {
            times(component, count.checked_next_power_of_two()?)
        }
        TypeKind::Matrix { column: part, .. } | TypeKind::Array { element: part, .. } => {
            times(part, view.part_count(ty)?)
        }
        TypeKind::Struct => view.members(ty).try_fold(0u64, |sum, member| {
            sum.checked_add(most_bytes(view, member)?.checked_next_multiple_of(MAX_ALIGNMENT)?)
        }),
        _ => None,
    }
}
