//! The signatures of the instructions that patterns are made of.

mod composites;
mod conversions;
mod floats;
mod ints;
mod subgroups;

use spirv::{Capability, GlslStd450Op, Op};
use spvfuzz_ir::Code;

use crate::domain::Domain;
use crate::rng::Rng;
use crate::ty::Ty;

/// Instructions that optimisers tend to match together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Arithmetic,
    Bits,
    Order,
    Logic,
    Conversion,
    FloatArithmetic,
    FloatOrder,
    Elementary,
    Geometry,
    Composite,
    Subgroup,
}

#[derive(Clone, Copy, Debug)]
pub enum Arg {
    Value(Ty, Domain),
    /// An integer that may have either signedness.
    Loose(Ty, Domain),
    /// A float that the reference must know exactly, or the instruction may be undefined.
    Sure(Ty, Domain),
    /// The same as `Value`, but it may be an infinity or a NaN where those are preserved.
    Special(Ty),
    Constant(Ty, Domain),
    Literal(u32),
    /// A variable for a second result.
    Out(Ty),
    /// An interpolated input of a fragment shader.
    Varying,
}

pub struct Call {
    pub args: Vec<Arg>,
    /// Set if the result is a struct: its members, and the one to take.
    pub pair: Option<([Ty; 2], u32)>,
}

fn call(args: impl IntoIterator<Item = Arg>) -> Option<Call> {
    Some(Call { args: args.into_iter().collect(), pair: None })
}

fn usual(ty: Ty) -> Arg {
    Arg::Value(ty, Domain::usual(ty))
}

fn loose(ty: Ty) -> Arg {
    Arg::Loose(ty, Domain::usual(ty))
}

fn below(ty: Ty, end: u32) -> Arg {
    Arg::Loose(ty, Domain::Ints(0, i128::from(end) - 1))
}

fn reals(ty: Ty, low: f64, high: f64) -> Arg {
    Arg::Value(ty, Domain::Reals(low, high))
}

type Gives = fn(Ty) -> bool;
/// The operands for a result type, if it has any within the program's swarm configuration.
type Takes = fn(&mut Rng, Ty) -> Option<Call>;

#[derive(Clone)]
pub struct Signature {
    pub codes: Vec<Code>,
    pub family: Family,
    pub gives: Gives,
    pub takes: Takes,
    /// The range of a float result, from the greatest magnitude among the operands.
    pub bound: fn(f64) -> (f64, f64),
    /// Whether the reference knows the result of operands that it knows, so that it may steer.
    pub is_exact: bool,
    pub needs: &'static [Capability],
    /// Of each of its instructions, against the usual 10.
    pub weight: u32,
}

impl Family {
    fn core(self, ops: &[Op], gives: Gives, takes: Takes) -> Signature {
        let codes = ops.iter().map(|&op| Code::Core(op)).collect();
        let bound = |most: f64| (-most, most);
        Signature {
            codes,
            family: self,
            gives,
            takes,
            bound,
            is_exact: true,
            needs: &[],
            weight: 10,
        }
    }

    fn glsl(self, ops: &[GlslStd450Op], gives: Gives, takes: Takes) -> Signature {
        let codes = ops.iter().map(|&op| Code::Glsl(op)).collect();
        Signature { codes, ..self.core(&[], gives, takes) }
    }
}

impl Signature {
    fn bound(self, bound: fn(f64) -> (f64, f64)) -> Self {
        Self { bound, ..self }
    }

    fn rough(self) -> Self {
        Self { is_exact: false, ..self }
    }

    fn needs(self, needs: &'static [Capability]) -> Self {
        Self { needs, ..self }
    }

    fn weight(self, weight: u32) -> Self {
        Self { weight, ..self }
    }
}

fn either_sign(most: f64) -> (f64, f64) {
    (-most, most)
}

pub static TABLE: std::sync::LazyLock<Vec<Signature>> = std::sync::LazyLock::new(|| {
    [
        ints::arithmetic(),
        ints::bits(),
        ints::order(),
        ints::dot_products(),
        floats::arithmetic(),
        floats::order(),
        floats::elementary(),
        floats::geometry(),
        conversions::numbers(),
        conversions::packing(),
        composites::logic(),
        composites::parts(),
        subgroups::all(),
    ]
    .concat()
});
