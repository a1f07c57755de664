//! Makes a failing case small, by changes that need not keep its meaning.
//!
//! Each pass lists changes, which are tried many at a time. A candidate is kept if it is smaller and
//! passes the [`InterestingnessTest`]. The reference judges every candidate anew, so a pass does not
//! have to keep the shader valid or defined: it only has to make such candidates often.
//!
//! The passes that save the most work come first, and the list is repeated until none succeeds.
//!
//! [`simplify`] adds passes that change types, constants and the layout of buffers. Those are worth a
//! run only once the code is small, and can easily lead to another bug, so they wait until the trigger
//! is known and can be kept.

mod buffers;
mod calls;
mod candidate;
mod capabilities;
mod dead_code;
mod declarations;
mod flow;
mod hidden;
mod job;
mod longer;
mod output;
mod repair_ssa;
mod tidy;
mod traced;
mod types;
mod uniform;
mod values;
mod variables;

use std::rc::Rc;

use candidate::{Candidate, Change, Context};
pub use declarations::{drop_hints, rearrange_members};
pub use longer::with_longer_loops;
use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_ir::{InstRef, Module, Op};
use spvfuzz_job::{Command, tools};
use spvfuzz_reference::Options;
pub use traced::Traced;

use crate::failing::Failing;
use crate::finding::Location;
use crate::interestingness::InterestingnessTest;
use crate::locate::{self, Departure};
use crate::search::Stopped;

/// How many runs of the device may go into finding a wrong value to send to the output.
const LOCATING_RUNS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// Its changes can be made together, and keep a module valid as a rule.
    Safe,
    /// They can be made together, but only the validator knows which are valid.
    Risky,
    /// They are tried one by one.
    Single,
    /// The first that works is enough. They need to know which values are wrong.
    Located,
}

type Pass = (fn(&Context<'_>) -> Vec<Change>, Style);

/// Big steps first: less work for the interpreter, then less code, then what is left over.
const PASSES: [Pass; 28] = [
    (declarations::debug_info, Style::Single),
    (job::commands, Style::Single),
    (job::invocations, Style::Single),
    (values::dead_code, Style::Safe),
    (flow::cold_branches, Style::Risky),
    (values::statements, Style::Safe),
    (flow::constructs, Style::Risky),
    (output::wrong_values, Style::Located),
    (values::steady_values, Style::Safe),
    (calls::inlining, Style::Risky),
    (flow::loops, Style::Risky),
    (flow::branches, Style::Risky),
    (flow::block_pairs, Style::Risky),
    (values::forwarding, Style::Safe),
    (variables::variables, Style::Safe),
    (values::constants, Style::Safe),
    (hidden::values, Style::Safe),
    (values::operands, Style::Safe),
    (values::neighbours, Style::Safe),
    (values::indices, Style::Safe),
    (output::any_values, Style::Single),
    (output::specialized, Style::Single),
    (calls::parameters, Style::Risky),
    (declarations::hints, Style::Risky),
    (declarations::declarations, Style::Risky),
    (job::plain_rectangle, Style::Single),
    (job::resources, Style::Single),
    (job::contents, Style::Safe),
];

const SIMPLIFYING_PASSES: [Pass; 12] = [
    (values::stores_alone, Style::Single),
    (values::invocation_ids, Style::Single),
    (flow::loops_to_selections, Style::Single),
    (flow::latches, Style::Single),
    (values::conditions, Style::Single),
    (buffers::flattening, Style::Single),
    (buffers::sharing, Style::Single),
    (types::composites, Style::Single),
    (types::scalars, Style::Single),
    (values::any_neighbours, Style::Single),
    (types::constants, Style::Single),
    (declarations::names, Style::Safe),
];

/// Steps of `spirv-opt` that get past where single changes are stuck. They also bring shaders with
/// one cause to one form. A bug in them does no harm, since the result is only a candidate.
const OPTIMIZATIONS: [&str; 5] = [
    "--private-to-local --scalar-replacement=0 --convert-local-access-chains --ssa-rewrite",
    INTO_VALUES,
    "--freeze-spec-const --fold-spec-const-op-composite --ccp --eliminate-dead-branches",
    "--simplify-instructions --redundancy-elimination --if-conversion --merge-blocks",
    "-Os",
];

/// What every compiler does first: calls are inlined, and variables become values.
pub const INTO_VALUES: &str = "--wrap-opkill --eliminate-dead-branches --merge-return \
    --inline-entry-points-exhaustive --scalar-replacement=0 --ssa-rewrite";

pub fn optimize(words: &[u32], flags: &str) -> Option<Module> {
    let flags = Vec::from_iter(flags.split(' ').chain(["--eliminate-dead-code-aggressive"]));
    Module::from_words(&tools::optimize(words, &flags).ok()?).ok()
}

/// A case on the way down.
#[derive(Clone)]
pub struct Stage {
    pub failing: Failing,
    /// `None` until they have been looked for.
    pub departures: Option<Vec<Departure>>,
    /// Where a wrong value shows, if there is no departure.
    pub sighting: Option<Location>,
}

impl Stage {
    pub fn new(failing: Failing) -> Self {
        Self { failing, departures: None, sighting: None }
    }

    pub fn first_wrong(&self) -> Option<&Departure> {
        self.departures.as_ref()?.first()
    }

    pub fn location(&self) -> Option<Location> {
        let first = self.first_wrong().and_then(|first| first.location(self.failing.case.words()));
        first.or_else(|| self.sighting.clone())
    }
}

/// The case after each pass that made it smaller, until none does or the budget ends.
pub fn reduce(failing: &Failing, test: &mut InterestingnessTest<'_>) -> Vec<Stage> {
    reduce_by(&PASSES, failing, test)
}

/// The same with more passes, for a case that has been reduced.
pub fn simplify(failing: &Failing, test: &mut InterestingnessTest<'_>) -> Vec<Stage> {
    reduce_by(&[&SIMPLIFYING_PASSES[..], &PASSES].concat(), failing, test)
}

fn reduce_by(passes: &[Pass], failing: &Failing, test: &mut InterestingnessTest<'_>) -> Vec<Stage> {
    let Ok(Some(first)) = first_stage(failing, test) else { return Vec::new() };
    let mut reducer = Reducer { test, stages: vec![Stage::new(first)] };
    let (job, under_test) = (&failing.case.job, failing.case.shader);
    let others = (0..job.shaders.len()).filter(|&i| i != under_test && !job.shaders[i].generated);
    // A stage can drop an output only after the next stage has dropped that input.
    let shaders = Vec::from_iter(std::iter::once(under_test).chain(others.rev()));
    // Each shader may free code in the others, so this goes round until none has got smaller.
    let mut idle = 0;
    for &shader in shaders.iter().cycle() {
        let before = reducer.stages.len();
        // When it is stopped, the stages so far are the result.
        if idle == shaders.len() || reducer.reduce_shader(shader, passes).is_err() {
            break;
        }
        idle = if reducer.stages.len() > before { 1 } else { idle + 1 };
    }
    reducer.stages
}

/// The case without these instructions, or without the constructs that they head.
pub fn without(editable: EditableCase, sites: &[InstRef]) -> Option<EditableCase> {
    let module = &editable.module;
    let changes = sites.iter().filter_map(|&site| match module.block_of(site) {
        None => declarations::simplify(module, site),
        Some(label) if module[site].is_merge() || module[site].is_terminator() => {
            Some(flow::skip(module, label))
        }
        Some(_) => Some(values::remove(site)),
    });
    let changes = Vec::from_iter(changes);
    Some(Candidate::new(editable, Rc::default()).with(&changes)?.editable)
}

/// The case with the result of an instruction as its only output, and without that result's users.
pub fn only_for(editable: EditableCase, inst: InstRef) -> Option<EditableCase> {
    let (module, mut users) = (&editable.module, vec![inst]);
    for user in values::backwards(module).collect::<Vec<_>>().into_iter().rev() {
        let is_fed =
            module[user].ids().any(|id| module.def_ref(id).is_some_and(|it| users.contains(&it)));
        users.extend(
            (is_fed && module[user].ty.is_some() && module[user].op != Op::Phi).then_some(user),
        );
    }
    let removals = users[1..].iter().rev().map(|&user| values::remove(user));
    let changes = Vec::from_iter(removals.chain([output::only(inst)]));
    Some(Candidate::new(editable, Rc::default()).with(&changes)?.editable)
}

/// The case with one input set and no expectations, which would not hold for a changed shader.
fn first_stage(
    failing: &Failing,
    test: &mut InterestingnessTest<'_>,
) -> Result<Option<Failing>, Stopped> {
    let job = &failing.case.job;
    let wrong = failing.mismatches().next().map(|(index, _)| job.observations()[index]);
    for input in 0..job.input_count() {
        let mut case = failing.case.with_only_input(input);
        case.job.commands.truncate(wrong.map_or(usize::MAX, |seen| seen.commands_run));
        case.job.commands.retain(|command| !matches!(command, Command::Expect(_)));
        let Some(editable) = EditableCase::open(&case, case.shader) else { break };
        if let Some(first) = test.run(&editable, Options::default().max_steps, true)? {
            return Ok(Some(first));
        }
    }
    Ok(None)
}

struct Reducer<'f, 'a> {
    test: &'f mut InterestingnessTest<'a>,
    /// Never empty.
    stages: Vec<Stage>,
}

impl Reducer<'_, '_> {
    fn best(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }

    fn reduce_shader(&mut self, shader: usize, passes: &[Pass]) -> Result<(), Stopped> {
        self.run_passes(shader, passes)?;
        while let Some(failing) = self.optimized(shader)? {
            self.stages.push(Stage::new(failing));
            self.run_passes(shader, passes)?;
        }
        Ok(())
    }

    fn optimized(&mut self, shader: usize) -> Result<Option<Failing>, Stopped> {
        let best = &self.best().failing;
        let Some(editable) = EditableCase::open(&best.case, shader) else { return Ok(None) };
        let (words, limit) = (editable.module.to_words(), best.step_limit());
        let cost = Candidate::new(editable.clone(), Rc::default()).cost();
        for flags in OPTIMIZATIONS {
            self.test.go_on()?;
            let Some(module) = optimize(&words, flags) else { continue };
            let mut candidate = Candidate::new(editable.clone(), Rc::default());
            candidate.editable.module = module;
            if candidate.cost() < cost
                && let Some(failing) = self.test.run(&candidate.editable, limit, true)?
            {
                return Ok(Some(failing));
            }
        }
        Ok(None)
    }

    /// Goes round the passes until each has failed on the same case.
    fn run_passes(&mut self, shader: usize, passes: &[Pass]) -> Result<(), Stopped> {
        let (mut idle, mut traced) = (0, None);
        for pass in passes.iter().cycle() {
            let editable = EditableCase::open(&self.best().failing.case, shader);
            let Some(editable) =
                editable.filter(|editable| idle < passes.len() && editable.stage().is_some())
            else {
                break;
            };
            self.test.go_on()?;
            let current = traced
                .take()
                .unwrap_or_else(|| Rc::new(Traced::of(&self.best().failing, &editable, self.test)));
            let mut smaller = None;
            let outcome = self.run_pass(pass, editable, &current, &mut smaller);
            (idle, traced) = if smaller.is_some() { (0, None) } else { (idle + 1, Some(current)) };
            self.stages.extend(smaller.map(Stage::new));
            outcome?;
        }
        Ok(())
    }

    fn locate(&mut self) -> Result<(), Stopped> {
        let last = self.stages.len() - 1;
        let Stage { failing, departures, .. } = &mut self.stages[last];
        if departures.is_none() {
            *departures = Some(locate::departures(failing, LOCATING_RUNS, self.test)?);
        }
        Ok(())
    }

    /// Tries the changes in runs that double after a success and halve after a failure.
    fn run_pass(
        &mut self,
        &(list, style): &Pass,
        editable: EditableCase,
        traced: &Rc<Traced>,
        smaller: &mut Option<Failing>,
    ) -> Result<(), Stopped> {
        let is_located = style == Style::Located && editable.is_under_test();
        if is_located {
            self.locate()?;
        }
        let departures = self.best().departures.as_deref().filter(|_| is_located).unwrap_or(&[]);
        let is_judged = self.test.judges();
        let mut changes = list(&Context { editable: &editable, traced, departures, is_judged });
        let mut best = Candidate::new(editable, Rc::clone(traced));
        let mut cost = best.cost();
        let most = if matches!(style, Style::Safe | Style::Risky) { changes.len() } else { 1 };
        let mut count = most;
        while !changes.is_empty() {
            self.test.go_on()?;
            count = count.min(changes.len());
            let limit = smaller.as_ref().unwrap_or(&self.best().failing).step_limit();
            let candidate = best.with(&changes[..count]).filter(|it| it.cost() < cost);
            let failing = match &candidate {
                Some(it) => self.test.run(&it.editable, limit, style != Style::Safe)?,
                None => None,
            };
            if let Some((candidate, failing)) = candidate.zip(failing) {
                (cost, best, *smaller) = (candidate.cost(), candidate, Some(failing));
                changes.drain(..if is_located { changes.len() } else { count });
                changes.retain(|change| change.applies_to(&best));
                count = (count * 2).min(most);
            } else if count == 1 {
                changes.remove(0);
            } else {
                count /= 2;
            }
        }
        Ok(())
    }
}
