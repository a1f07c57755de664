//! The operands at the ends of a pattern: constants, inputs, and values that are there already.

use spirv::{Decoration, Op};
use spvfuzz_ir::{Code, Id, Inst};

use crate::domain::{Domain, decode};
use crate::record::Buffer;
use crate::rng::Rng;
use crate::swarm::Policy;
use crate::ty::{Kind, Ty};
use crate::weights;
use crate::writer::{Source, Value, Writer};

/// What an operand has to be.
#[derive(Clone, Copy, Debug)]
pub struct Want {
    pub ty: Ty,
    pub domain: Domain,
    pub is_exact: bool,
    pub has_any_sign: bool,
    pub user: Option<Code>,
}

impl Want {
    pub fn new(ty: Ty, domain: Domain) -> Self {
        Self { ty, domain, is_exact: true, has_any_sign: false, user: None }
    }

    pub fn usual(ty: Ty) -> Self {
        Self::new(ty, Domain::usual(ty))
    }

    /// Whether most computed values would have to be forced into its domain.
    pub fn is_narrow(self) -> bool {
        !self.domain.holds(Domain::usual(self.ty))
    }

    fn takes(self, value: &Value) -> bool {
        (value.ty == self.ty || (self.has_any_sign && value.ty.differs_only_in_sign(self.ty)))
            && (value.is_exact || !self.is_exact)
            && self.domain.holds(value.domain)
    }
}

/// The most that the leaves of a pattern vary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Leaves {
    Constant,
    Uniform,
    #[default]
    Divergent,
}

impl Leaves {
    pub fn draw(rng: &mut Rng) -> Self {
        let policy = rng.swarm.policy;
        match policy {
            Policy::Folding if rng.chance(weights::FOLDING_ON_CONSTANTS) => Self::Constant,
            _ if rng.chance(weights::ON_CONSTANTS) => Self::Constant,
            _ if rng.chance(weights::ON_UNIFORMS) => Self::Uniform,
            _ => Self::Divergent,
        }
    }
}

impl Writer<'_> {
    pub fn with_any_sign(&mut self, want: Want) -> Want {
        match want.has_any_sign && self.rng.chance(self.rng.swarm.mixed_signs) {
            true => Want {
                ty: want.ty.with_kind(self.rng.one_of(&[Kind::Signed, Kind::Unsigned])),
                ..want
            },
            false => want,
        }
    }

    pub fn leaf(&mut self, want: Want, must_vary: bool) -> Value {
        let own = self.pattern.values.iter().filter(|value| want.takes(value));
        let again = self
            .rng
            .any_of(own.copied().filter(|value| !must_vary || value.source != Source::Constant));
        if let Some(value) = again.filter(|_| {
            self.rng.chance(if must_vary {
                weights::VARYING_LEAF_AGAIN
            } else {
                weights::LEAF_AGAIN
            })
        }) {
            return value;
        }
        let want = self.with_any_sign(want);
        let constants = if want.is_narrow() {
            weights::CONSTANT_IN_NARROW_DOMAIN
        } else if want.ty.is_bool() {
            weights::CONSTANT_TRUTH
        } else {
            weights::CONSTANT_LEAF
        };
        let buffer = match self.pattern.leaves {
            _ if !must_vary && self.rng.chance(constants) => return self.constant(want),
            Leaves::Constant => return self.constant(want),
            Leaves::Divergent if self.rng.chance(weights::DIVERGENT_LEAF) => Buffer::Inputs,
            _ => Buffer::Uniforms,
        };
        let earlier = (buffer == Buffer::Inputs && self.rng.chance(weights::EARLIER_VALUE))
            .then(|| self.earlier(want));
        if let Some(value) = earlier.flatten() {
            return value;
        }
        let is_unused = |value: &&Value| self.pattern.values.iter().all(|own| own.id != value.id);
        let is_loaded =
            |value: &&Value| matches!(value.source, Source::Input(own, _) if own == buffer);
        let loaded = self.scope.values.iter().filter(|value| want.takes(value)).filter(is_loaded);
        let loaded = loaded.filter(is_unused).filter(|value| want.is_narrow() || is_wide(value));
        // Loads are much of what a program costs to compile, so inputs are shared.
        let sharing = if self.rng.swarm.policy == Policy::Layouts {
            weights::INPUT_SHARED_IN_LAYOUTS
        } else {
            weights::INPUT_SHARED
        };
        self.rng.any_of(loaded.copied()).filter(|_| self.rng.chance(sharing)).unwrap_or_else(|| {
            let value = self.input(buffer, want.ty, self.within_reach(want));
            self.scope.values.push(value);
            value
        })
    }

    /// What earlier statements left: a result, a counter or a variable.
    fn earlier(&mut self, want: Want) -> Option<Value> {
        let fits = |value: &Value| want.takes(&Value { domain: want.domain, ..*value });
        let variables = self.scope.variables.iter().filter(|own| fits(&own.content));
        if let Some(variable) = self
            .rng
            .any_of(variables.cloned())
            .filter(|_| self.rng.chance(weights::EARLIER_VARIABLE))
        {
            return Some(self.load(&variable));
        }
        let results =
            self.scope.values.iter().filter(|own| own.source == Source::Computed && fits(own));
        self.rng.any_of(results.copied())
    }

    /// Small floats keep sums exact, and products within their domains.
    fn within_reach(&self, want: Want) -> Domain {
        let reach = self.pattern.reach.min(if want.ty.width == 16 { 4.0 } else { f64::MAX });
        match want.domain {
            Domain::Reals(low, high) => Domain::Reals(low.max(-reach), high.min(reach)),
            other => other,
        }
    }

    pub fn constant(&mut self, want: Want) -> Value {
        let (ty, mut domain) = (want.ty, self.within_reach(want));
        let is_splat = !ty.is_matrix() && self.rng.chance(weights::SPLAT);
        let count = if is_splat { 1 } else { ty.scalars() };
        let bits = Vec::from_iter((0..count).map(|_| {
            let favourite = want.user.and_then(|code| self.rng.favourite(code, ty, domain));
            favourite.unwrap_or_else(|| self.rng.number(ty, domain, &self.pattern.related))
        }));
        if let Domain::Reals(..) = domain {
            let reals = Vec::from_iter(bits.iter().map(|&bits| decode(bits, ty.width)));
            let end = |pick: fn(f64, f64) -> f64| reals.iter().copied().fold(reals[0], pick);
            domain = Domain::Reals(end(f64::min), end(f64::max));
            self.pattern.related.reals.extend(reals);
        } else if ty.is_int() {
            let unused = 64 - ty.width;
            self.pattern
                .related
                .ints
                .extend(bits.iter().map(|bits| i128::from((bits << unused) as i64 >> unused)));
        }
        let type_id = self.type_id(ty);
        let (id, source) = if !ty.is_matrix() && self.rng.chance(self.rng.swarm.spec_constants) {
            (self.spec_constant(ty, &bits), Source::SpecConstant)
        } else if bits.iter().all(|&bits| bits == 0) && self.rng.chance(weights::NULL) {
            (self.edit.declare(Inst::typed::<Id>(Op::ConstantNull, type_id, [])), Source::Constant)
        } else {
            (self.edit.constant_of(type_id, &bits), Source::Constant)
        };
        Value { id, ty, domain, is_exact: ty.kind != Kind::Float || domain != Domain::Any, source }
    }

    /// Its first scalar can be specialized. The pipeline sets some of 32 bits, whose defaults are then wrong.
    fn spec_constant(&mut self, ty: Ty, bits: &[u64]) -> Id {
        let is_set = ty.width == 32 && self.rng.flip();
        let default = self.splat(ty.scalar(), if is_set { bits[0] ^ 0x10 } else { bits[0] });
        let mut inst = self.edit.def(default).expect("it has just been declared").clone();
        inst.op = match inst.op {
            Op::ConstantTrue => Op::SpecConstantTrue,
            Op::ConstantFalse => Op::SpecConstantFalse,
            _ => Op::SpecConstant,
        };
        inst.result = None;
        let first = self.edit.add_global(inst);
        self.edit.decorate(first, Decoration::SpecId, &[self.spec_ids]);
        self.specialization.extend(is_set.then_some((self.spec_ids, bits[0] as u32)));
        self.spec_ids += 1;
        if ty.is_scalar() {
            return first;
        }
        let rest = bits.iter().cycle().take(ty.lanes as usize).skip(1);
        let parts = Vec::from_iter(
            [first].into_iter().chain(rest.map(|&bits| self.splat(ty.scalar(), bits))),
        );
        let inst = Inst::typed(Op::SpecConstantComposite, self.type_id(ty), parts);
        self.edit.add_global(inst)
    }
}

/// An input that was made for a narrow domain would test little of a wide one.
fn is_wide(value: &Value) -> bool {
    value.domain == Domain::Any || value.domain.holds(Domain::around_zero(2.0))
}
