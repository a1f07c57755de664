//! Decodes the instructions on cooperative matrices.
//!
//! Which invocation holds which element is up to the device. So here each holds them all, row by
//! row, and a shader that looks at its own share is refused.

use spirv::{MemoryAccess, Scope};
use spvfuzz_ir::{Id, Inst, Op};
use spvfuzz_job::ScalarType;
use spvfuzz_job::reflect::{MatrixProduct, cooperative_matrix, product_of};

use super::types::{Form, Layout, Spacing};
use super::{
    Builder, Joint, Program, Pure, RegisterOp, Slot, Slots, invalid, operand, unsupported,
};
use crate::Refusal;
use crate::ops::Operation;
use crate::value::Number;

/// What a subgroup does as one.
pub struct Cooperation {
    /// Registers that all of it has to agree on.
    pub uniform: Vec<Slot>,
    pub to: Slots,
    pub work: Work,
}

pub enum Work {
    Fill(Slot),
    Load(Tile),
    Store(Tile, Slots),
    Multiply(MatrixProduct, [Slots; 3]),
}

/// Where a matrix lies in memory.
pub struct Tile {
    pub pointer: Slot,
    pub stride: Slot,
    /// In the units of the pointer's offsets: of what it points to, and of one element.
    pub sizes: [usize; 2],
    /// Rows and columns.
    pub shape: [usize; 2],
    pub is_row_major: bool,
    pub ty: Number,
    pub non_private: bool,
}

pub fn own_share() -> Refusal {
    unsupported("an invocation's own share of a cooperative matrix")
}

impl Program<'_> {
    fn shape(&mut self, ty: Id) -> Result<[usize; 2], Refusal> {
        let sizes =
            cooperative_matrix(self.module, ty).ok_or_else(|| invalid("it is no matrix"))?.1;
        Ok([self.constant(sizes[0])? as usize, self.constant(sizes[1])? as usize])
    }

    pub(super) fn cooperative_form(&mut self, ty: Id, inst: &Inst) -> Result<Form, Refusal> {
        if self.constant(operand(inst, 1)?)? != Scope::Subgroup as u32 {
            return Err(unsupported("a cooperative matrix of a whole workgroup"));
        }
        let ([rows, columns], element) = (self.shape(ty)?, self.ty(operand(inst, 0)?)?);
        let count = Some(u32::try_from(rows * columns).unwrap_or(u32::MAX));
        Ok(Form::Sequence { element, count, spacing: Spacing::Cooperative })
    }
}

impl Builder<'_, '_> {
    /// Says whether the instruction was one that needs more than a copy of registers.
    pub(super) fn cooperative(&mut self, inst: &Inst, to: Slots) -> Result<bool, Refusal> {
        let module = self.program.module;
        let gives_one = inst.ty.is_some_and(|ty| cooperative_matrix(module, ty).is_some());
        let (uniform, work) = match inst.op {
            Op::CooperativeMatrixLengthKHR => return Err(own_share()),
            Op::CooperativeMatrixLoadKHR => {
                let tile = self.tile(inst, inst.ty, 1)?;
                (vec![tile.pointer, tile.pointer + 1, tile.stride], Work::Load(tile))
            }
            Op::CooperativeMatrixStoreKHR => {
                let tile = self.tile(inst, module.type_of(operand(inst, 1)?), 2)?;
                let value = self.value(inst, 1)?;
                let uniform = [tile.pointer, tile.pointer + 1, tile.stride];
                (uniform.into_iter().chain(value.range()).collect(), Work::Store(tile, value))
            }
            Op::CooperativeMatrixMulAddKHR => {
                let (product, sizes) =
                    product_of(module, inst)
                        .filter(|(own, _)| !own.saturates)
                        .ok_or_else(|| unsupported("this product of cooperative matrices"))?;
                let [m, n, k] = sizes.map(|id| self.program.constant(id));
                let [a, b, c] = [0, 1, 2].map(|index| self.value(inst, index));
                let (product, operands) =
                    (MatrixProduct { sizes: [m?, n?, k?], ..product }, [a?, b?, c?]);
                let is_float = |ty: &ScalarType| matches!(ty, ScalarType::Float(_));
                if product.types.iter().any(is_float) != product.types.iter().all(is_float) {
                    return Err(invalid("a product mixes floats and integers"));
                }
                let uniform = operands.iter().flat_map(|slots| slots.range()).collect();
                (uniform, Work::Multiply(product, operands))
            }
            Op::CompositeConstruct if gives_one => {
                let from = self.scalar(inst, 0)?;
                if inst
                    .result
                    .and_then(|id| module.def_ref(id))
                    .and_then(|it| module.block_of(it))
                    .is_none()
                {
                    to.range().for_each(|to| self.emit(RegisterOp::Copy { to, from }));
                    return Ok(true);
                }
                (vec![from], Work::Fill(from))
            }
            _ if gives_one => return self.elementwise(inst, to),
            _ => return Ok(false),
        };
        self.charge(to);
        self.join(Joint::Cooperate(Box::new(Cooperation { uniform, to, work })));
        Ok(true)
    }

    fn elementwise(&mut self, inst: &Inst, to: Slots) -> Result<bool, Refusal> {
        let module = self.program.module;
        // Unlike an ordinary matrix, this one may hold integers.
        let element = self.program.ty(inst.ty.ok_or_else(|| invalid("it has no type"))?)?.number();
        let mut inst = inst.clone();
        if inst.op == Op::MatrixTimesScalar && !matches!(element, Some(Number::Float { .. })) {
            inst.op = Op::IMul;
        }
        let Some(operation) = Operation::resolve(module, &inst, &self.program.modes) else {
            return Ok(false);
        };
        let operands = operation.operands().iter().map(|&id| self.program.value(id));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        for index in 0..to.len {
            let operands = operands.iter().map(|own| own.part(index % own.len.max(1), 1)).collect();
            let pure = Pure { operation: operation.clone(), operands, to: to.part(index, 1) };
            self.emit(RegisterOp::Pure(Box::new(pure)));
        }
        self.charge(to);
        Ok(true)
    }

    /// The layout, the stride and the memory operands start at `first`.
    fn tile(&mut self, inst: &Inst, matrix: Option<Id>, first: usize) -> Result<Tile, Refusal> {
        let (matrix, pointer) =
            (matrix.ok_or_else(|| invalid("it has no type"))?, operand(inst, 0)?);
        let (place, ty) = (self.program.place(pointer)?, self.program.ty(matrix)?.number());
        let (Some(ty), Some(held)) = (ty, place.ty.number()) else {
            return Err(invalid("a matrix is not of numbers"));
        };
        let sizes = match place.layout {
            Layout::Explicit(_) => {
                [place.ty.len * held.width() as usize / 8, ty.width() as usize / 8]
            }
            Layout::Packed if held.width() == ty.width() => [place.ty.len, 1],
            Layout::Packed => {
                return Err(unsupported("a matrix in workgroup memory of another width"));
            }
        };
        let layout = self.program.constant(operand(inst, first)?)?;
        if layout > 1 || place.ty.len == 3 {
            return Err(unsupported("this layout of a cooperative matrix"));
        }
        let access = MemoryAccess::from_bits_retain(inst.literal(first + 2).unwrap_or(0));
        Ok(Tile {
            pointer: self.pointer(pointer)?,
            stride: self.scalar(inst, first + 1)?,
            shape: self.program.shape(matrix)?,
            is_row_major: layout == 0,
            non_private: self.program.is_shared(&place, access),
            sizes,
            ty,
        })
    }
}
