//! One pure instruction, resolved once and then applied many times.

use smallvec::SmallVec;
use spirv::{Decoration, GlslStd450Op as Glsl, Op};
use spvfuzz_ir::{Id, Inst, Module, TypeKind};
use spvfuzz_job::reflect::cooperative_matrix;

use super::geometry::Vector;
use super::table::{self, Rule};
use super::{Float, Int, IntOp, Modes, number_of, relax};
use crate::value::{Number, Scalar};

/// A broken promise that leaves the whole shader undefined, not just one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UndefinedBehaviour {
    #[error("a result decorated NoSignedWrap may wrap")]
    SignedWrap,
    #[error("a result decorated NoUnsignedWrap may wrap")]
    UnsignedWrap,
    #[error("an integer division may be by zero, or overflow")]
    Division,
    #[error("a float may not fit the integer that it is converted to")]
    Conversion,
}

/// A scalar, vector or matrix type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub number: Number,
    pub rows: usize,
    columns: usize,
}

impl Shape {
    fn of(module: &Module, ty: Id) -> Option<Self> {
        // The elements of a cooperative matrix are taken one at a time.
        let ty = cooperative_matrix(module, ty).map_or(ty, |(component, _)| component);
        let (column, columns) = match module.type_kind(ty) {
            TypeKind::Matrix { column, count } => (column, count as usize),
            _ => (ty, 1),
        };
        let (component, rows) = module.lanes(column);
        let shape = Self { number: number_of(module, component)?, rows: rows as usize, columns };
        ((1..=16).contains(&rows) && (1..=4).contains(&columns) && shape.len() <= 16)
            .then_some(shape)
    }

    fn len(self) -> usize {
        self.rows * self.columns
    }
}

/// What a rule may need to know besides the operands' values. Neither list is empty.
#[derive(Clone, Debug)]
pub(super) struct Context {
    pub operands: SmallVec<[Shape; 4]>,
    pub results: SmallVec<[Shape; 2]>,
    /// The rules for a float result, or else for the first float operand.
    pub float: Float,
    /// The rules for the last float operand.
    pub last_float: Float,
}

impl Context {
    /// The width of the first operand.
    #[inline]
    pub fn int(&self) -> Int {
        Int::new(self.operands[0].number.width())
    }

    /// The width of the last result.
    #[inline]
    pub fn result(&self) -> Int {
        Int::new(self.results[self.results.len() - 1].number.width())
    }

    pub fn last_width(&self) -> u32 {
        self.operands[self.operands.len() - 1].number.width()
    }
}

#[derive(Clone, Debug)]
pub struct Operation {
    op: Op,
    rule: Rule,
    context: Context,
    operands: SmallVec<[Id; 4]>,
    relaxed: bool,
    /// Whether poison and undefined behaviour give a merely unknown result.
    is_doubting: bool,
    promises: SmallVec<[UndefinedBehaviour; 2]>,
}

impl Operation {
    /// `None` unless this is a pure instruction on numbers and booleans.
    ///
    /// `Modf` and `Frexp` take only their first operand and give both results, as their `Struct`
    /// forms do. For `OpSpecConstantOp`, pass the instruction that it stands for.
    pub fn resolve(module: &Module, inst: &Inst, modes: &Modes) -> Option<Self> {
        let glsl = module.glsl_op(inst);
        let rule = match glsl.map_or_else(|| table::core(inst.op), table::glsl)? {
            Rule::Int(IntOp::SRem) if modes.has_signed_remainders => Rule::Int(IntOp::SignedRem),
            Rule::Int(IntOp::SMod) if modes.has_signed_remainders => Rule::Int(IntOp::SignedMod),
            _ if modes.doubts_determinants
                && matches!(glsl, Some(Glsl::Determinant | Glsl::MatrixInverse)) =>
            {
                Rule::Whole(|_, _, out| out.fill(Scalar::ANY))
            }
            rule => rule,
        };
        let mut operands: SmallVec<[Id; 4]> = inst.ids().skip(glsl.is_some().into()).collect();
        let mut types: SmallVec<[Id; 2]> = match module.type_kind(inst.ty?) {
            TypeKind::Struct => module.members(inst.ty?).collect(),
            _ => inst.ty.into_iter().collect(),
        };
        if matches!(glsl, Some(Glsl::Modf | Glsl::Frexp)) {
            types.push(module.pointee(operands.pop()?)?.1);
        }
        let members = if matches!(rule, Rule::Pairs(_)) { 2 } else { 1 };
        let selects_struct =
            inst.op == Op::Select && module.type_kind(inst.ty?) == TypeKind::Struct;
        if types.len() != members || !(1..=4).contains(&operands.len()) || selects_struct {
            return None;
        }
        let has = |wanted| inst.result.is_some_and(|id| module.has_decoration(id, wanted));
        let divides = matches!(inst.op, Op::UDiv | Op::SDiv | Op::UMod | Op::SRem | Op::SMod);
        let promises = [
            (has(Decoration::NoSignedWrap), UndefinedBehaviour::SignedWrap),
            (has(Decoration::NoUnsignedWrap), UndefinedBehaviour::UnsignedWrap),
            (divides, UndefinedBehaviour::Division),
            (matches!(inst.op, Op::ConvertFToS | Op::ConvertFToU), UndefinedBehaviour::Conversion),
        ];
        Some(Self {
            op: inst.op,
            rule,
            context: Self::context(module, inst, modes, &operands, &types)?,
            operands,
            relaxed: has(Decoration::RelaxedPrecision),
            is_doubting: modes.is_doubting,
            promises: promises.iter().filter(|pair| pair.0).map(|pair| pair.1).collect(),
        })
    }

    fn context(
        module: &Module,
        inst: &Inst,
        modes: &Modes,
        operands: &[Id],
        results: &[Id],
    ) -> Option<Context> {
        let operands = operands.iter().map(|&id| Shape::of(module, module.type_of(id)?));
        let operands: SmallVec<[Shape; 4]> = operands.collect::<Option<_>>()?;
        let results = results.iter().map(|&ty| Shape::of(module, ty));
        let results: SmallVec<[Shape; 2]> = results.collect::<Option<_>>()?;
        let mut floats = results.iter().chain(&operands).filter_map(|shape| match shape.number {
            Number::Float { width } => Some(modes.rules(module, inst, width)),
            _ => None,
        });
        let float = floats.next().unwrap_or(Float::F32);
        let last_float = floats.next_back().unwrap_or(float);
        Some(Context { operands, results, float, last_float })
    }

    /// The values that [`Operation::apply`] takes, in order.
    pub fn operands(&self) -> &[Id] {
        &self.operands
    }

    /// How many scalars it gives.
    pub fn result_len(&self) -> usize {
        self.context.results.iter().map(|shape| shape.len()).sum()
    }

    /// The operation, if this is no more than [`IntOp::exact`] on each lane for which that has a result.
    pub fn as_int_binary(&self) -> Option<(IntOp, Int)> {
        let may_wrap = self.promises.iter().all(|&each| each == UndefinedBehaviour::Division);
        match self.rule {
            Rule::Int(op) if !self.relaxed && may_wrap => {
                Some((op, self.context.int())).filter(|_| self.operands.len() == 2)
            }
            _ => None,
        }
    }

    /// Fills `out`, also when the behaviour is undefined.
    #[inline]
    pub fn apply(&self, operands: &[&[Scalar]], out: &mut [Scalar]) -> Option<UndefinedBehaviour> {
        if self.relaxed {
            self.run_relaxed(operands, out);
        } else {
            run(self.rule, &self.context, operands, out);
        }
        if operands.iter().copied().flatten().any(|value| value.is_tainted()) {
            self.taint(operands, out);
        }
        if self.is_doubting {
            out.iter_mut().for_each(|value| *value = value.frozen());
            return None;
        }
        self.promises.iter().copied().find(|&promise| self.may_break(promise, operands, out.len()))
    }

    /// Passes poison and undefined values on to the results that they reach.
    #[cold]
    fn taint(&self, operands: &[&[Scalar]], out: &mut [Scalar]) {
        let lanes = self.context.results[0].len();
        for (index, value) in out.iter_mut().enumerate() {
            *value = match self.rule {
                // These only move values, and their rules know which.
                _ if matches!(self.op, Op::Select | Op::Bitcast) => *value,
                Rule::Whole(_) | Rule::Dot(_) => {
                    value.tainted_by_all(operands.iter().copied().flatten())
                }
                _ => value.tainted_by_all(&lane(operands, index % lanes)),
            };
        }
    }

    fn may_break(&self, promise: UndefinedBehaviour, operands: &[&[Scalar]], lanes: usize) -> bool {
        let (int, signed) = (self.context.int(), promise == UndefinedBehaviour::SignedWrap);
        (0..lanes).map(|index| lane(operands, index)).any(|[a, b, ..]| {
            let bounds = match self.rule {
                Rule::Int(op) if promise == UndefinedBehaviour::Division => {
                    return int.may_fail_to_divide(op, a, b);
                }
                _ if promise == UndefinedBehaviour::Conversion => {
                    let (width, signed) = (self.context.result().width, self.op == Op::ConvertFToS);
                    return self.context.float.to_int(a, width, signed).is_tainted();
                }
                Rule::Int(op @ (IntOp::Add | IntOp::Sub | IntOp::Mul | IntOp::Shl)) => {
                    int.unwrapped(op, a, b, signed)
                }
                _ if self.op == Op::SNegate => int.unwrapped(IntOp::Sub, Scalar::ZERO, a, signed),
                _ => return false,
            };
            !bounds.is_some_and(|bounds| int.holds(bounds, signed))
        })
    }

    /// Operands and results may be cut to 16 bits, and the operation may run at that width.
    fn run_relaxed(&self, operands: &[&[Scalar]], out: &mut [Scalar]) {
        let context = &self.context;
        let relaxed = map_operands(context, operands, relax);
        let relaxed: SmallVec<[&[Scalar]; 4]> = relaxed.iter().map(|values| &values[..]).collect();
        run(self.rule, context, &relaxed, out);
        let numbers = || {
            context.results.iter().flat_map(|shape| std::iter::repeat_n(shape.number, shape.len()))
        };
        out.iter_mut().zip(numbers()).for_each(|(value, ty)| *value = relax(*value, ty));
        let is_word = |shape: &Shape| matches!(shape.number, Number::Int { width: 32, .. });
        let packed = matches!(self.rule, Rule::Whole(_) | Rule::Dot(_));
        if packed || !is_word(&context.operands[0]) || !context.results.iter().all(is_word) {
            return;
        }
        let narrow = self.run_in_16_bits(&relaxed, out.len());
        for ((value, short), ty) in out.iter_mut().zip(narrow).zip(numbers()) {
            let long = Int::new(32).convert(short, 16, ty == Number::I32);
            *value = value.join_as(if short.is_any() { short } else { long }, ty);
        }
    }

    fn run_in_16_bits(&self, operands: &[&[Scalar]], len: usize) -> Vector {
        let cut = map_operands(&self.context, operands, |value, ty| match ty {
            Number::Int { width: 32, .. } => Int::new(16).convert(value, 32, false),
            _ => value,
        });
        let mut context = self.context.clone();
        for shape in context.operands.iter_mut().chain(&mut context.results) {
            if let Number::Int { width: width @ 32, .. } = &mut shape.number {
                *width = 16;
            }
        }
        let mut out = Vector::from_elem(Scalar::ANY, len);
        let cut: SmallVec<[&[Scalar]; 4]> = cut.iter().map(|values| &values[..]).collect();
        run(self.rule, &context, &cut, &mut out);
        out
    }
}

fn map_operands(
    context: &Context,
    operands: &[&[Scalar]],
    map: impl Fn(Scalar, Number) -> Scalar,
) -> SmallVec<[Vector; 4]> {
    let typed = operands.iter().zip(&context.operands);
    typed.map(|(values, shape)| values.iter().map(|&v| map(v, shape.number)).collect()).collect()
}

#[inline]
fn lane(operands: &[&[Scalar]], index: usize) -> [Scalar; 4] {
    let mut values = [Scalar::ANY; 4];
    for (value, operand) in values.iter_mut().zip(operands) {
        *value = operand.get(index).or(operand.first()).copied().unwrap_or_default();
    }
    values
}

#[inline]
fn run(rule: Rule, context: &Context, operands: &[&[Scalar]], out: &mut [Scalar]) {
    let whole = || std::array::from_fn(|index| operands.get(index).copied().unwrap_or_default());
    let mut each = |compute: &dyn Fn([Scalar; 4]) -> Scalar| {
        out.iter_mut().enumerate().for_each(|(i, value)| *value = compute(lane(operands, i)));
    };
    match rule {
        Rule::Int(op) => each(&|[a, b, ..]| context.int().binary(op, a, b)),
        Rule::Compare(comparison, unordered) => {
            each(&|[a, b, ..]| context.float.compare_or(comparison, a, b, unordered));
        }
        Rule::Lanes(compute) => each(&|values| compute(context, values)),
        Rule::Pairs(compute) => {
            let (first, second) = out.split_at_mut(out.len() / 2);
            for (index, (first, second)) in first.iter_mut().zip(second).enumerate() {
                [*first, *second] = compute(context, lane(operands, index));
            }
        }
        Rule::Whole(compute) => compute(context, whole(), out),
        Rule::Dot(signs) => out.fill(table::int_dot(context, whole(), signs)),
    }
}
