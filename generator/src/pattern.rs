//! Patterns: a few related instructions on a few related values, as optimisers match them.

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use spirv::{Capability, Decoration, Op};
use spvfuzz_ir::{Code, Id, Inst, Operand, Type, Version};

use crate::domain::{Domain, RelatedConstants};
use crate::leaf::{Leaves, Want};
use crate::rng::Rng;
use crate::swarm::Policy;
use crate::table::{Arg, Call, Family, Signature, TABLE};
use crate::ty::{Kind, Ty};
use crate::weights;
use crate::writer::{Source, Value, Writer};

/// How many instructions are drawn for a type before a leaf takes their place.
pub const TRIES: usize = 40;
/// Covers the error of any float instruction, relative to its greatest result.
const SLACK: f64 = 1.03;

type Choice = (&'static Signature, Code);

/// The instructions of one program, with its own weights.
pub struct Weights {
    choices: Vec<Choice>,
    distribution: WeightedIndex<u32>,
}

impl Weights {
    pub fn draw(rng: &mut Rng) -> Self {
        use Family::*;
        let swarm = rng.swarm.clone();
        let favours: Vec<u32> =
            (0..=Subgroup as usize).map(|_| rng.one_of(&[1, 2, 2, 2, 6])).collect();
        let weight = |&(row, code): &Choice| {
            let is_offered = row.needs.iter().all(|&needed| {
                swarm.has(needed)
                    && (swarm.is_fragment || needed != Capability::InterpolationFunction)
            });
            let favour = match (swarm.policy, row.family) {
                (Policy::Cooperation, Subgroup) | (Policy::Narrow, Conversion) => 6,
                (Policy::FloatControls, FloatArithmetic | FloatOrder) => 20,
                (_, Subgroup) => u32::from(swarm.cooperates),
                (_, family) => favours[family as usize],
            };
            row.weight * favour * u32::from(is_offered && !swarm.avoids(code))
        };
        let choices = Vec::from_iter(
            TABLE.iter().flat_map(|row| row.codes.iter().map(move |&code| (row, code))),
        );
        let mut weights = Vec::from_iter(choices.iter().map(weight));
        let distribution =
            |weights: &[u32]| WeightedIndex::new(weights).expect("an addition is never avoided");
        // A rule that matches three or four particular instructions is all but never met among hundreds.
        if rng.chance(weights::FOCUSED) {
            let (all, count) = (distribution(&weights), rng.within(6..=16));
            let drawn = Vec::from_iter((0..count).map(|_| rng.source.sample(&all)));
            let selects = rng.flip();
            for (index, &(row, code)) in choices.iter().enumerate() {
                let is_drawn =
                    drawn.contains(&index) || (selects && code == Code::Core(Op::Select));
                // A few comparisons are left to give the selects their conditions.
                let is_left = code == Code::Core(Op::IAdd)
                    || (selects
                        && matches!(row.family, Order | FloatOrder)
                        && rng.chance(weights::FOCUS_KEEPS_COMPARISON));
                weights[index] =
                    weights[index].min(if is_drawn { 30 } else { 10 * u32::from(is_left) });
            }
        }
        Self { distribution: distribution(&weights), choices }
    }

    fn any(&self, rng: &mut Rng) -> Choice {
        self.choices[rng.source.sample(&self.distribution)]
    }
}

/// What the pattern that is being written has so far.
#[derive(Clone, Default)]
pub struct Pattern {
    pub leaves: Leaves,
    pub values: Vec<Value>,
    pub related: RelatedConstants,
    /// The greatest magnitude of its float leaves.
    pub reach: f64,
    chosen: Vec<Choice>,
}

impl Writer<'_> {
    /// A new pattern of any type, which is only fit to be stored.
    pub fn free_pattern(&mut self) -> Value {
        let size = self.rng.one_of(&[1, 2, 2, 3, 3, 4, 4, 5, 6, 7]);
        self.in_new_pattern(|it| it.any_root(size))
    }

    pub fn any_root(&mut self, size: u32) -> Value {
        loop {
            let choice = self.weights.any(&mut self.rng);
            for attempt in 0..TRIES {
                let ty =
                    if attempt < TRIES / 2 { self.rng.plain_type() } else { self.rng.rare_type() };
                let want = Want { is_exact: false, ..Want::usual(ty) };
                if let Some(call) = self.call_of(choice, want) {
                    return self.apply(choice, call, want, size, None);
                }
            }
        }
    }

    /// A new pattern of up to `size` instructions.
    pub fn pattern(&mut self, want: Want, size: u32) -> Value {
        self.in_new_pattern(|it| {
            let size = it.rng.within(0..=size);
            it.operand(want, size, true)
        })
    }

    pub fn in_new_pattern<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.rng.change_theme();
        let reach = self.rng.one_of(&[2.0, 4.0, 4.0, 8.0, 8.0, 8.0, 32.0, f64::MAX]);
        let new = Pattern { leaves: Leaves::draw(&mut self.rng), reach, ..Pattern::default() };
        let outer = std::mem::replace(&mut self.pattern, new);
        let value = write(self);
        let Pattern { values, related, .. } = std::mem::replace(&mut self.pattern, outer);
        for used in values {
            if let Source::Input(buffer, member) = used.source {
                self.records[buffer as usize].relate(member, &related);
            }
        }
        value
    }

    /// A value of `size` instructions. If that is 0 and it `must_vary`, it is no constant.
    fn operand(&mut self, want: Want, size: u32, must_vary: bool) -> Value {
        let drawn = self.rng.below(10);
        let found = (0..if size > 0 { TRIES } else { 0 }).find_map(|attempt| {
            // A relative that cannot have this type must not leave the place to a leaf.
            let relation = if attempt < TRIES / 4 { drawn } else { u32::MAX };
            let choice = self.related_choice(relation);
            let want = self.with_any_sign(want);
            Some((choice, self.call_of(choice, want)?, want))
        });
        let value = match found {
            Some((choice, call, want)) => self.apply(choice, call, want, size, None),
            None => self.leaf(want, must_vary),
        };
        self.pattern.values.push(value);
        self.fit(value, want, must_vary)
    }

    /// The value forced into the domain, or a leaf if it is not known well enough.
    fn fit(&mut self, value: Value, want: Want, must_vary: bool) -> Value {
        match self.force_into(value, want.domain) {
            forced if want.is_exact && !forced.is_exact => self.operand(want, 0, must_vary),
            forced => forced,
        }
    }

    pub fn related_choice(&mut self, relation: u32) -> Choice {
        let neighbour = self.rng.any_of(self.pattern.chosen.iter().copied());
        match (neighbour, relation) {
            (Some(same), 0) => same,
            (Some(near), 1..5) => {
                let mut draws = (0..TRIES).map(|_| self.weights.any(&mut self.rng));
                draws.find(|(row, _)| row.family == near.0.family).unwrap_or(near)
            }
            _ => self.weights.any(&mut self.rng),
        }
    }

    pub fn call_of(&mut self, (row, _): Choice, want: Want) -> Option<Call> {
        let fits = (row.gives)(want.ty)
            && (row.is_exact || !want.is_exact)
            && (row.family != Family::Subgroup || self.is_converged());
        fits.then(|| (row.takes)(&mut self.rng, want.ty))?
    }

    /// `given` is one of its operands, with its place.
    pub fn apply(
        &mut self,
        choice: Choice,
        call: Call,
        want: Want,
        size: u32,
        given: Option<(usize, Value)>,
    ) -> Value {
        let ((row, code), ty, is_root) = (choice, want.ty, self.pattern.chosen.is_empty());
        self.pattern.chosen.push(choice);
        row.needs.iter().for_each(|&needed| self.require(needed));
        let wants = Vec::from_iter(
            call.args
                .iter()
                .map(|&arg| Some(Want { user: Some(code), ..self.want_of(arg, want, is_root)? })),
        );
        // Forcing a value into a narrow domain would stand between it and its user.
        let places = wants.iter().enumerate().filter_map(|(index, want)| Some((index, (*want)?)));
        let places = places.filter(|&(index, _)| given.is_none_or(|(place, _)| place != index));
        let places = Vec::from_iter(
            places.flat_map(|(index, want)| vec![index; if want.is_narrow() { 1 } else { 6 }]),
        );
        let mut sizes = vec![0; wants.len()];
        // Compilers put the constant of a pair last, and people do too.
        let first = places.first().copied().filter(|_| self.rng.flip());
        let varying = first
            .or_else(|| self.rng.any_of(places.iter().copied()))
            .filter(|_| size <= 1 && given.is_none());
        for _ in (1..size).filter(|_| !places.is_empty()) {
            sizes[self.rng.one_of(&places)] += 1;
        }
        let (mut operands, mut values) = (Vec::new(), Vec::new());
        for (index, (&arg, want)) in call.args.iter().zip(wants).enumerate() {
            operands.push(match (want, arg) {
                (Some(want), _) => {
                    values.push(match given.filter(|&(place, _)| place == index) {
                        Some((_, value)) => self.fit(value, want, true),
                        None => self.operand(want, sizes[index], varying == Some(index)),
                    });
                    Operand::Id(values[values.len() - 1].id)
                }
                (_, Arg::Literal(word)) => Operand::Literal(word),
                _ => Operand::Id(self.fixed_operand(arg)),
            });
        }
        let is_special = is_specializable(code, ty, self.rng.swarm.version)
            && !self.rng.swarm.avoids(Code::Core(Op::SpecConstantOp))
            && values.iter().any(|own| own.source == Source::SpecConstant)
            && values
                .iter()
                .all(|own| matches!(own.source, Source::Constant | Source::SpecConstant));
        let id = self.instruction(code, ty, call.pair, operands, is_special);
        let domain = if ty.kind == Kind::Float {
            let sized = values
                .iter()
                .filter(|own| own.ty.kind == Kind::Float || row.family == Family::Conversion);
            let (low, high) =
                (row.bound)(sized.map(|own| own.domain.magnitude(own.ty)).fold(0.0, f64::max));
            Domain::Reals(if low > 0.0 { low / SLACK } else { low * SLACK }, high * SLACK)
        } else {
            Domain::Any
        };
        // A computed float may be off by a bit, which can be every bit of an integer.
        let is_sure = |own: &Value| {
            ty.kind == Kind::Float || own.ty.kind != Kind::Float || own.source != Source::Computed
        };
        let is_exact = row.is_exact && values.iter().all(|own| own.is_exact && is_sure(own));
        Value {
            id,
            ty,
            domain,
            is_exact,
            source: if is_special { Source::SpecConstant } else { Source::Computed },
        }
    }

    fn want_of(&mut self, arg: Arg, result: Want, is_root: bool) -> Option<Want> {
        let want = match arg {
            Arg::Value(ty, domain) => Want::new(ty, domain),
            Arg::Loose(ty, domain) => Want { has_any_sign: ty.is_int(), ..Want::new(ty, domain) },
            Arg::Sure(ty, domain) => return Some(Want::new(ty, domain)),
            Arg::Special(ty) if is_root && ty.width == 32 && self.rng.swarm.keeps_specials() => {
                return Some(Want { is_exact: false, ..Want::new(ty, Domain::Any) });
            }
            Arg::Special(ty) => Want::usual(ty),
            Arg::Constant(..) | Arg::Literal(_) | Arg::Out(_) | Arg::Varying => return None,
        };
        let is_exact = match want.ty.kind {
            Kind::Float => {
                result.ty.kind != Kind::Float && self.rng.chance(weights::EXACT_FLOAT_OPERAND)
            }
            _ => want.is_narrow(),
        };
        Some(Want { is_exact: is_exact || result.is_exact, ..want })
    }

    fn fixed_operand(&mut self, arg: Arg) -> Id {
        match arg {
            Arg::Constant(ty, domain) => {
                let bits = Vec::from_iter(
                    (0..ty.lanes)
                        .map(|_| self.rng.number(ty, domain, &RelatedConstants::default())),
                );
                let ty = self.type_id(ty);
                self.edit.constant_of(ty, &bits)
            }
            Arg::Out(ty) => {
                let ty = self.type_id(ty);
                self.edit.add_local_variable(self.scope.function, ty, None)
            }
            _ => self.varying.expect("only a fragment shader interpolates"),
        }
    }

    fn instruction(
        &mut self,
        code: Code,
        ty: Ty,
        pair: Option<([Ty; 2], u32)>,
        operands: Vec<Operand>,
        is_special: bool,
    ) -> Id {
        let mut type_id = self.type_id(ty);
        if let Some((members, _)) = pair {
            type_id = self.edit.type_id(&Type::Struct(members.map(Type::from).into()));
        }
        let inst = match code {
            Code::Core(op) if is_special => {
                let operands = [Operand::Literal(op as u32)].into_iter().chain(operands);
                return self.edit.add_global(Inst::typed(Op::SpecConstantOp, type_id, operands));
            }
            Code::Core(op) => Inst::typed(op, type_id, operands),
            Code::Glsl(op) => self.edit.glsl(op, type_id, operands.iter().filter_map(|it| it.id())),
        };
        let id = self.edit.insert_value(self.here(), inst);
        let may_contract =
            matches!(code, Code::Core(Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FNegate));
        if may_contract
            && self.rng.swarm.policy == Policy::FloatControls
            && self.rng.chance(weights::NO_CONTRACTION)
        {
            self.edit.decorate(id, Decoration::NoContraction, &[]);
        }
        pair.map_or(id, |(_, member)| self.extract(ty, id, member))
    }
}

/// Whether `OpSpecConstantOp` takes it in a shader.
fn is_specializable(code: Code, ty: Ty, version: Version) -> bool {
    use Op::*;
    let Code::Core(op) = code else { return false };
    let is_within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    !ty.is_matrix()
        && (matches!(
            op,
            SConvert | SNegate | IAdd | ISub | IMul | UDiv | SDiv | UMod | SRem | SMod
        ) || matches!(op, VectorShuffle | CompositeExtract | CompositeInsert)
            || (op == UConvert && version >= Version(1, 4))
            || is_within(LogicalEqual, SLessThanEqual)
            || is_within(ShiftRightLogical, Not))
}
