//! Chooses and applies steps at random.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use spvfuzz_ir::{Created, InstRef};

use crate::budget::Cost;
use crate::picker::Picker;
use crate::setting::{Descriptor, Setting};
use crate::view::View;
use crate::{Error, Kind, Log, Shader, Step, Variant, kinds, uniforms};

/// How many steps pass between looks at the budget.
const STEPS_PER_CHECK: usize = 16;
/// How often a variant goes back to its last state within the budget, before it ends there.
const MAX_ROLLBACKS: u32 = 3;
/// How many steps a variant may take back for the sake of `OpKill`, before it ends. Each costs a replay.
const MAX_KILL_ROLLBACKS: u32 = 24;
/// From this many steps on, a copy of the module to go back to costs less than a replay would.
const COSTLY_REPLAY: usize = 256;
/// Going back wastes work, so a variant ends near its budget. One that is to have this many steps
/// goes on with the kinds that only change what is there.
const LONG_LOG: usize = 1_000;
/// Whoever asks for no more kinds than this gets them all in every variant.
const LEAST_SWARM: usize = 8;
/// After this many failed proposals in a row, the kinds at hand have nothing left to do.
const MAX_MISSES: u32 = 200;
/// In percent: variants in which rare kinds weigh as much as the others, and steps whose result any
/// kind may take up, so that kinds meet on one value which know nothing of each other.
const EVEN_SWARMS: u32 = 30;
const PAIRS: u32 = 20;

/// How to make a variant. The same options give the same variant, within one release.
#[derive(Clone, Debug, Default)]
pub struct FuzzOptions {
    seed: u64,
    steps: Option<usize>,
    excluded: Vec<&'static str>,
    names_its_kinds: bool,
    donors: Vec<Shader>,
    setting: Setting,
}

impl FuzzOptions {
    /// Sets the seed, which is 0 by default.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how many steps to aim for. By default each seed draws its own number.
    #[must_use]
    pub fn steps(self, steps: usize) -> Self {
        Self { steps: Some(steps), ..self }
    }

    /// Uses no kinds but these.
    pub fn only(mut self, names: &[impl AsRef<str>]) -> Result<Self, Error> {
        let kept = known_names(names)?;
        self.excluded
            .extend(kinds().iter().map(|kind| kind.name()).filter(|name| !kept.contains(name)));
        Ok(Self { names_its_kinds: true, ..self })
    }

    /// Does not use these kinds.
    pub fn skip(mut self, names: &[impl AsRef<str>]) -> Result<Self, Error> {
        self.excluded.extend(known_names(names)?);
        Ok(self)
    }

    /// Sets the shaders that functions may be taken from.
    #[must_use]
    pub fn donors(self, donors: Vec<Shader>) -> Self {
        Self { donors, ..self }
    }

    /// Takes the values of uniforms from the text of a spirv-fuzz `.facts` file. Variants then mean
    /// the same as their original only while the uniforms have those values.
    pub fn facts(mut self, json: &str) -> Result<Self, Error> {
        self.setting.known_uniforms = uniforms::parse_facts(json)?;
        Ok(self)
    }

    /// Lets variants read a uniform buffer of their own at this descriptor.
    #[doc(hidden)]
    #[must_use]
    pub fn opaque_buffer(mut self, set: u32, binding: u32) -> Self {
        self.setting.opaque_buffer = Some(Descriptor { set, binding });
        self
    }

    /// Lets variants declare these SPIR-V capabilities.
    #[doc(hidden)]
    #[must_use]
    pub fn capabilities(mut self, capabilities: impl IntoIterator<Item = u32>) -> Self {
        self.setting.capabilities = capabilities.into_iter().collect();
        self
    }

    /// Lets variants move to a later SPIR-V version, up to this one. By default they keep their own.
    #[doc(hidden)]
    #[must_use]
    pub fn max_version(mut self, major: u8, minor: u8) -> Self {
        self.setting.max_version = Some((major, minor));
        self
    }
}

fn known_names(names: &[impl AsRef<str>]) -> Result<Vec<&'static str>, Error> {
    let find = |name: &str| {
        Kind::named(name).map(Kind::name).ok_or_else(|| Error::UnknownKind(name.to_owned()))
    };
    names.iter().map(|name| find(name.as_ref())).collect()
}

impl Shader {
    /// Makes a variant. It has fewer steps than asked for if no more apply or fit its budget.
    pub fn fuzz(&self, options: &FuzzOptions) -> Result<Variant, Error> {
        let (view, log) = self.apply(&self.empty_log(options.setting.clone()))?;
        let limit = Cost::of(&view).limit();
        let mut fuzzer = Fuzzer::new(self, view, log, options);
        let target = options.steps.unwrap_or_else(|| fuzzer.draw_step_count());
        let mut rollbacks = 0;
        while fuzzer.log.steps.len() < target && rollbacks <= MAX_ROLLBACKS {
            let within_budget = fuzzer.log.steps.len();
            // Looking costs time in proportion to the module, so a long log looks less often.
            let batch = STEPS_PER_CHECK.max(within_budget / 8).min(target - within_budget);
            let saved = (within_budget >= COSTLY_REPLAY).then(|| fuzzer.view.clone());
            let size = fuzzer.view.inst_bound();
            let is_stuck = !(0..batch).all(|_| fuzzer.step());
            // Kinds that only reorder undo each other in the end, so they do not get a whole variant.
            if fuzzer.view.inst_bound() == size {
                fuzzer.widen_swarm();
            }
            let cost = Cost::of(&fuzzer.view);
            if !cost.fits(limit) {
                fuzzer.log.steps.truncate(within_budget);
                fuzzer.view = match saved {
                    Some(view) => view,
                    None => self.apply(&fuzzer.log)?.0,
                };
                fuzzer.follow_ups.clear();
                rollbacks += 1;
            } else if is_stuck {
                break;
            } else if options.steps.is_none() && cost.is_near(limit) {
                if target < LONG_LOG {
                    break;
                }
                fuzzer.may_grow = false;
            }
        }
        Ok(Variant::new(fuzzer.view, fuzzer.log))
    }
}

struct Fuzzer<'a> {
    original: &'a Shader,
    view: View,
    log: Log,
    rng: Xoshiro256PlusPlus,
    donors: &'a [Shader],
    allowed: Vec<&'static Kind>,
    /// This variant's own subset of the kinds, with its own weights.
    swarm: Vec<(&'static Kind, u32)>,
    /// Kinds to try next, each on what an earlier step made.
    follow_ups: Vec<(&'static Kind, Vec<InstRef>)>,
    /// Once unset, a kind is given up as soon as one of its steps adds an instruction.
    may_grow: bool,
    /// [`View::irregular_kills`] of the original, which no step may raise.
    irregular_kills: usize,
    kill_rollbacks: u32,
}

impl<'a> Fuzzer<'a> {
    fn new(original: &'a Shader, view: View, log: Log, options: &'a FuzzOptions) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(options.seed);
        let mut allowed = kinds().to_vec();
        allowed.retain(|kind| !options.excluded.contains(&kind.name()));
        allowed.retain(|kind| kind.is_default || options.names_its_kinds);
        let drawn = [8, 20, 40, 70].choose(&mut rng).filter(|_| allowed.len() > LEAST_SWARM);
        let share = *drawn.unwrap_or(&100);
        let (mut swarm, is_even) = (Vec::new(), rng.random_ratio(EVEN_SWARMS, 100));
        for &kind in &allowed {
            if rng.random_ratio(share, 100) {
                swarm.push((
                    kind,
                    if is_even { 1 } else { kind.weight } << rng.random_range(0..4u32),
                ));
            }
        }
        Self {
            original,
            irregular_kills: view.irregular_kills(),
            kill_rollbacks: 0,
            view,
            log,
            rng,
            donors: &options.donors,
            allowed,
            swarm,
            follow_ups: Vec::new(),
            may_grow: true,
        }
    }

    /// Spread over the powers of two, around a number that grows with the module.
    fn draw_step_count(&mut self) -> usize {
        let size = self.view.inst_bound().clamp(200, 1_500) as usize;
        let mut doublings = self.rng.random_range(0..4u32) + self.rng.random_range(0..5u32);
        // A log costs the square of its length to make, and a compiler's work grows far less.
        if doublings >= 5 && self.rng.random_ratio(4, 5) {
            doublings -= 3;
        }
        let least = (size << doublings) / 64;
        (least + self.rng.random_range(0..least as u32) as usize).min(4_000)
    }

    /// Applies one more step, or tells that none can be found.
    fn step(&mut self) -> bool {
        if (0..MAX_MISSES).any(|_| self.attempt()) {
            return true;
        }
        // The swarm may hold only kinds that this module has no use for.
        self.widen_swarm();
        (0..MAX_MISSES).any(|_| self.attempt())
    }

    fn widen_swarm(&mut self) {
        self.swarm = self.allowed.iter().map(|&kind| (kind, kind.weight)).collect();
    }

    fn attempt(&mut self) -> bool {
        if self.kill_rollbacks > MAX_KILL_ROLLBACKS {
            return false;
        }
        let drawn =
            || Some((self.swarm.choose_weighted(&mut self.rng, |each| each.1).ok()?.0, Vec::new()));
        let Some((kind, focus)) = self.follow_ups.pop().or_else(drawn) else { return false };
        let mut pick =
            Picker { view: &self.view, rng: &mut self.rng, focus: &focus, donors: self.donors };
        let Some(transformation) = (kind.propose)(&self.view, &mut pick) else { return false };
        let number = self.log.steps.len() as u32 + 1;
        let Some(footprint) = transformation.try_apply(number, &mut self.view) else {
            return false;
        };
        if self.view.irregular_kills() > self.irregular_kills {
            self.view = self.original.apply(&self.log).expect("the log is of this shader").0;
            self.follow_ups.clear();
            self.kill_rollbacks += 1;
            return false;
        }
        self.log.steps.push(Step { number, kind, transformation });
        if self.may_grow {
            self.queue_follow_ups(kind, &footprint.created);
        } else if !footprint.created.is_empty() {
            self.allowed.retain(|each| each.name() != kind.name());
            self.swarm.retain(|each| each.0.name() != kind.name());
        }
        true
    }

    /// The first kind that a step enables is the one that puts it to use, and nearly always follows.
    /// Most kinds enable none or fail at times, so chains end.
    fn queue_follow_ups(&mut self, kind: &Kind, created: &[Created]) {
        if !created.is_empty() && self.rng.random_ratio(PAIRS, 100) {
            let any = self.swarm.choose(&mut self.rng).map(|each| each.0);
            let made = || created.iter().map(|each| each.inst).collect();
            self.follow_ups.extend(any.map(|next| (next, made())));
        }
        for (index, name) in kind.enables.iter().enumerate().rev() {
            let percent = if index == 0 { 70 } else { 25 / (kind.enables.len() as u32 - 1) };
            if let Some(&next) = self.allowed.iter().find(|next| next.name() == *name)
                && self.rng.random_ratio(percent.max(1), 100)
            {
                self.follow_ups.push((next, created.iter().map(|each| each.inst).collect()));
            }
        }
    }
}
