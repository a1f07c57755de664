//! Statements on cooperative matrices.
//!
//! A whole subgroup has to run each of these instructions, with the same operands. So in such a
//! program each workgroup is one subgroup and has one row of the buffers. All scalar values are then
//! uniform, and only the matrices are stored.

use spirv::{Capability, CooperativeMatrixLayout, CooperativeMatrixUse as Use, Op, Scope};
use spvfuzz_ir::{Id, Inst};
use spvfuzz_job::ScalarType;
use spvfuzz_job::reflect::MatrixProduct;

use crate::domain::{Domain, RelatedConstants};
use crate::leaf::Want;
use crate::record::Buffer;
use crate::ty::{Kind, Ty};
use crate::weights;
use crate::writer::Writer;

/// Vulkan asks for this alignment of a matrix's start and of its stride, in bytes.
pub const ALIGNMENT: u32 = 16;

/// What programs with cooperative matrices may declare.
pub const CAPABILITIES: [Capability; 6] = [
    Capability::CooperativeMatrixKHR,
    Capability::VulkanMemoryModel,
    Capability::Int8,
    Capability::Float16,
    Capability::StorageBuffer8BitAccess,
    Capability::StorageBuffer16BitAccess,
];

/// A target that avoids one of these gets no such programs.
pub const INSTRUCTIONS: [Op; 3] =
    [Op::CooperativeMatrixLoadKHR, Op::CooperativeMatrixStoreKHR, Op::CooperativeMatrixMulAddKHR];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    element: Ty,
    /// Rows and columns.
    shape: [u32; 2],
    role: Use,
}

impl Matrix {
    /// The types of A, B, C and the result.
    fn all_of(product: MatrixProduct) -> [Self; 4] {
        let ([m, n, k], sum) = (product.sizes, Use::MatrixAccumulatorKHR);
        let parts =
            [(Use::MatrixAKHR, [m, k]), (Use::MatrixBKHR, [k, n]), (sum, [m, n]), (sum, [m, n])];
        std::array::from_fn(|index| {
            let element = match product.types[index] {
                ScalarType::Float(bits) => Ty::of(Kind::Float, bits.into()),
                ScalarType::Int(bits) => Ty::of(Kind::Signed, bits.into()),
                ScalarType::Uint(bits) => Ty::of(Kind::Unsigned, bits.into()),
            };
            Self { element, role: parts[index].0, shape: parts[index].1 }
        })
    }

    /// Floats are small, so that a sum of their products does not overflow 16 bits.
    fn domain(self) -> Domain {
        if self.element.is_int() { Domain::Any } else { Domain::around_zero(2.0) }
    }
}

impl Writer<'_> {
    /// Stores a matrix to an output, and often to a variable for later statements.
    pub fn matrix_statement(&mut self) {
        let product = self.rng.one_of(&self.rng.swarm.matrix_products.clone());
        let matrix = Matrix::all_of(product)[self.rng.one_of(&[0, 1, 3, 3, 3])];
        let depth = self.rng.within(1..=3);
        let value = self.matrix(matrix, depth);
        if self.rng.chance(weights::MATRIX_KEPT) {
            let variable = self.matrix_variable(matrix);
            self.statement(Op::Store, [variable, value]);
        }
        let [pointer, layout, stride] = self.matrix_place(Buffer::Outputs, matrix, Domain::Any);
        self.statement(Op::CooperativeMatrixStoreKHR, [pointer, value, layout, stride]);
    }

    fn matrix(&mut self, matrix: Matrix, depth: u32) -> Id {
        let (ty, element) = (self.matrix_type(matrix), matrix.element);
        let for_kind = |int, float| if element.is_int() { int } else { float };
        let scalar = |it: &mut Self| it.pattern(Want::new(element, matrix.domain()), 1).id;
        let (op, operands) = match self.rng.below(if depth == 0 { 5 } else { 16 }) {
            0..3 => return self.load_matrix(matrix, matrix.domain()),
            3 => (Op::CompositeConstruct, vec![scalar(self)]),
            4 => (Op::Load, vec![self.matrix_variable(matrix)]),
            5 => (for_kind(Op::SNegate, Op::FNegate), vec![self.matrix(matrix, depth - 1)]),
            6 => (Op::MatrixTimesScalar, vec![self.matrix(matrix, depth - 1), scalar(self)]),
            7..10 => {
                let ops = [(Op::IAdd, Op::FAdd), (Op::ISub, Op::FSub), (Op::IMul, Op::FMul)];
                let (int, float) = self.rng.one_of(&ops);
                (for_kind(int, float), vec![self.matrix(matrix, depth - 1), self.matrix(matrix, 0)])
            }
            10..12 => return self.converted_matrix(matrix, depth - 1),
            _ => return self.matrix_product(matrix, depth - 1),
        };
        self.edit.value(self.here(), op, ty, operands)
    }

    /// Converts from another type of element, if the targets have one in this shape.
    fn converted_matrix(&mut self, to: Matrix, depth: u32) -> Id {
        let all = self.rng.swarm.matrix_products.clone().into_iter().flat_map(Matrix::all_of);
        let others = all.filter(|&own| own != to && Matrix { element: to.element, ..own } == to);
        let Some(from) = self.rng.any_of(others) else { return self.matrix(to, depth) };
        let op = match (from.element.kind, to.element.kind) {
            (Kind::Float, Kind::Float) => Op::FConvert,
            (Kind::Float, Kind::Signed) => Op::ConvertFToS,
            (Kind::Float, _) => Op::ConvertFToU,
            (Kind::Signed, Kind::Float) => Op::ConvertSToF,
            (_, Kind::Float) => Op::ConvertUToF,
            _ if from.element.width == to.element.width => Op::Bitcast,
            (_, Kind::Signed) => Op::SConvert,
            _ => Op::UConvert,
        };
        // Between floats and integers, only numbers that every type can hold are converted.
        let source = match (from.element.is_int(), to.element.is_int()) {
            (true, false) => self.load_matrix(from, Domain::Ints(0, 4)),
            (false, true) => self.load_matrix(from, Domain::Reals(0.0, 64.0)),
            _ => self.matrix(from, depth),
        };
        let ty = self.matrix_type(to);
        self.edit.value(self.here(), op, ty, [source])
    }

    /// Multiplies and adds, if a product has this result.
    fn matrix_product(&mut self, result: Matrix, depth: u32) -> Id {
        let all = self.rng.swarm.matrix_products.clone().into_iter().map(Matrix::all_of);
        let Some(types) = self.rng.any_of(all.filter(|own| own[3] == result)) else {
            return self.matrix(result, depth);
        };
        let operands = [0, 1, 2].map(|index| self.matrix(types[index], depth));
        // The first four bits of the operands' mask say which matrices are signed.
        let is_signed = types.map(|own| u32::from(own.element.kind == Kind::Signed));
        let mask = (0..4).map(|index| is_signed[index] << index).sum::<u32>();
        let inst = Inst::typed(Op::CooperativeMatrixMulAddKHR, self.matrix_type(result), operands);
        self.edit.insert_value(self.here(), inst.with_literals([mask]))
    }

    fn load_matrix(&mut self, matrix: Matrix, domain: Domain) -> Id {
        let (ty, place) =
            (self.matrix_type(matrix), self.matrix_place(Buffer::Inputs, matrix, domain));
        self.edit.value(self.here(), Op::CooperativeMatrixLoadKHR, ty, place)
    }

    /// The pointer, the layout and the stride of a matrix in a new member of a buffer.
    fn matrix_place(&mut self, buffer: Buffer, matrix: Matrix, domain: Domain) -> [Id; 3] {
        let ([rows, columns], scalar) = (matrix.shape, matrix.element);
        let (layout, lines, length) = self.rng.one_of(&[
            (CooperativeMatrixLayout::RowMajorKHR, rows, columns),
            (CooperativeMatrixLayout::ColumnMajorKHR, columns, rows),
        ]);
        // The stride counts what the pointer points to, which need not be one element.
        let lanes = self.rng.one_of(&[1, 1, 2, 4]).min(ALIGNMENT * 8 / scalar.width);
        let (held, unit) = (scalar.times(lanes), ALIGNMENT * 8 / scalar.width / lanes);
        let stride = length.div_ceil(lanes).next_multiple_of(unit) + unit * self.rng.below(2);
        let start = unit * self.rng.below(3);
        let member = self.add_member(buffer, held, Some(start + lines * stride), domain);
        let mut path = self.path_to(buffer, self.scope.row, member);
        path.push(self.edit.u32(start));
        let variable = self.records[buffer as usize].variable;
        let pointer = self.pointer(buffer.class(), held, variable, &path);
        [pointer, self.edit.u32(layout as u32), self.edit.u32(stride)]
    }

    /// The function has one variable of each type, which starts as a constant.
    fn matrix_variable(&mut self, matrix: Matrix) -> Id {
        if let Some(&(_, variable)) = self.matrix_variables.iter().find(|own| own.0 == matrix) {
            return variable;
        }
        let bits = self.rng.number(matrix.element, matrix.domain(), &RelatedConstants::default());
        let (ty, element) = (self.matrix_type(matrix), self.splat(matrix.element, bits));
        let first = self.edit.add_global(Inst::typed(Op::ConstantComposite, ty, [element]));
        let variable = self.edit.add_local_variable(self.scope.function, ty, Some(first));
        self.matrix_variables.push((matrix, variable));
        variable
    }

    fn matrix_type(&mut self, Matrix { element, shape: [rows, columns], role }: Matrix) -> Id {
        let element = self.type_id(element);
        let words = [Scope::Subgroup as u32, rows, columns, role as u32];
        let operands = [element].into_iter().chain(words.map(|word| self.edit.u32(word)));
        self.edit.declare(Inst::new(Op::TypeCooperativeMatrixKHR, operands))
    }
}
