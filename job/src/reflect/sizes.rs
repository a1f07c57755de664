//! The sizes of types, and the specialization constants that they depend on.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};
use spvfuzz_ir::{Id, Inst, Module, Section, TypeKind};

pub(super) const POINTER_BYTES: u64 = 8;

/// Filled in one pass in the order of declaration, so that no nesting can overflow the stack.
#[derive(Default)]
pub(crate) struct Sizes {
    values: FxHashMap<Id, u32>,
    bytes: FxHashMap<Id, u64>,
}

impl Sizes {
    pub fn of(module: &Module, specialization: &[(u32, u32)]) -> Self {
        let mut sizes = Self::default();
        for inst in module.section_insts(Section::Globals) {
            if inst.op == Op::TypeForwardPointer {
                sizes.bytes.extend(inst.id(0).map(|pointer| (pointer, POINTER_BYTES)));
            }
            let Some(id) = inst.result else { continue };
            if inst.ty.is_none() {
                sizes.bytes.insert(id, sizes.measure(module, id));
            } else if let Some(value) = sizes.evaluate(module, id, inst, specialization) {
                sizes.values.insert(id, value);
            }
        }
        sizes
    }

    /// The value of a Boolean or an integer constant, once specialized.
    pub fn value(&self, constant: Id) -> Option<u32> {
        self.values.get(&constant).copied()
    }

    /// Where a type's last byte ends: by its layout decorations, or else with no padding.
    /// A runtime array counts as empty, and an array of unknown length as one element.
    pub fn bytes(&self, ty: Id) -> u64 {
        self.bytes.get(&ty).copied().unwrap_or(0)
    }

    fn measure(&self, module: &Module, ty: Id) -> u64 {
        match module.type_kind(ty) {
            TypeKind::Bool => 4,
            TypeKind::Int { width, .. } | TypeKind::Float { width } => u64::from(width / 8),
            TypeKind::Vector { component: part, count }
            | TypeKind::Matrix { column: part, count } => {
                self.bytes(part).saturating_mul(count.into())
            }
            TypeKind::Array { element, length } => {
                let element = self.bytes(element);
                let stride = module.decoration_value(ty, Decoration::ArrayStride);
                strided(self.value(length).unwrap_or(1), stride.map_or(element, u64::from), element)
            }
            TypeKind::Struct => (0..).zip(module.members(ty)).fold(0, |end, (index, member)| {
                let offset = module.member_decoration_value(ty, index, Decoration::Offset);
                let size = self.member_bytes(module, ty, index, member);
                offset.map_or(end, u64::from).saturating_add(size).max(end)
            }),
            TypeKind::Pointer { .. } => POINTER_BYTES,
            _ => 0,
        }
    }

    /// The layout of a matrix is a decoration of the member that holds it, even through arrays.
    pub fn member_bytes(&self, module: &Module, parent: Id, index: u32, member: Id) -> u64 {
        let unpadded = self.bytes(member);
        let Some(stride) = module.member_decoration_value(parent, index, Decoration::MatrixStride)
        else {
            return unpadded;
        };
        let elements = std::iter::successors(Some(member), |&ty| match module.type_kind(ty) {
            // SPIR-V declares a type before its use, which is what ends this walk.
            TypeKind::Array { element, .. } if module.def_ref(element) < module.def_ref(ty) => {
                Some(element)
            }
            _ => None,
        });
        let matrix = elements.last().unwrap_or(member);
        let TypeKind::Matrix { column, count: columns } = module.type_kind(matrix) else {
            return unpadded;
        };
        let (scalar, rows) = module.lanes(column);
        let row_major = module.member_has_decoration(parent, index, Decoration::RowMajor);
        let (vectors, lanes) = if row_major { (rows, columns) } else { (columns, rows) };
        let last = strided(vectors, stride.into(), self.bytes(scalar).saturating_mul(lanes.into()));
        unpadded.saturating_sub(self.bytes(matrix)).saturating_add(last)
    }

    fn evaluate(&self, module: &Module, id: Id, inst: &Inst, given: &[(u32, u32)]) -> Option<u32> {
        let specialized = || {
            let spec_id = module.decoration_value(id, Decoration::SpecId)?;
            Some(given.iter().rfind(|&&(given, _)| given == spec_id)?.1)
        };
        match inst.op {
            Op::SpecConstant => specialized().or(inst.literal(0)),
            Op::SpecConstantTrue => Some(specialized().is_none_or(|bits| bits != 0).into()),
            Op::SpecConstantFalse => Some(specialized().is_some_and(|bits| bits != 0).into()),
            Op::SpecConstantOp => self.fold(module, inst),
            _ => module.constant_bits(id)?.try_into().ok(),
        }
    }

    /// Only 32-bit integers and Booleans are folded.
    fn fold(&self, module: &Module, inst: &Inst) -> Option<u32> {
        let (TypeKind::Bool | TypeKind::Int { width: 32, .. }) = module.type_kind(inst.ty?) else {
            return None;
        };
        let argument = |index| self.value(inst.id(index)?);
        match Op::from_u32(inst.literal(0)?)? {
            Op::CompositeExtract if inst.operands.len() == 3 => {
                let composite = module.def(inst.id(1)?).filter(|composite| {
                    matches!(composite.op, Op::ConstantComposite | Op::SpecConstantComposite)
                })?;
                self.value(composite.id(inst.literal(2)? as usize)?)
            }
            Op::Select => argument(if argument(1)? != 0 { 2 } else { 3 }),
            Op::SNegate => Some(argument(1)?.wrapping_neg()),
            Op::Not => Some(!argument(1)?),
            Op::LogicalNot => Some(argument(1)? ^ 1),
            op => binary(op, argument(1)?, argument(2)?),
        }
    }
}

fn strided(count: u32, stride: u64, last: u64) -> u64 {
    stride.saturating_mul(count.saturating_sub(1).into()).saturating_add(last)
}

fn binary(op: Op, a: u32, b: u32) -> Option<u32> {
    let (signed_a, signed_b) = (a.cast_signed(), b.cast_signed());
    Some(match op {
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::UMod => a.checked_rem(b)?,
        Op::SDiv => signed_a.checked_div(signed_b)?.cast_unsigned(),
        // Vulkan defines these only where neither operand is negative.
        Op::SRem | Op::SMod => signed_a.checked_rem(signed_b)?.cast_unsigned(),
        Op::ShiftLeftLogical => a.checked_shl(b)?,
        Op::ShiftRightLogical => a.checked_shr(b)?,
        Op::ShiftRightArithmetic => signed_a.checked_shr(b)?.cast_unsigned(),
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => (signed_a < signed_b).into(),
        Op::SLessThanEqual => (signed_a <= signed_b).into(),
        Op::SGreaterThan => (signed_a > signed_b).into(),
        Op::SGreaterThanEqual => (signed_a >= signed_b).into(),
        _ => return None,
    })
}
