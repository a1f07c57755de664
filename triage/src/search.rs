//! Runs the candidates of a shrinker, a reducer or an experiment, within a budget.

use std::time::Duration;

use spvfuzz_harness::runner::{Alarm, Case, Fingerprint, Halt, Kind, Limit, Oracle, Route, Runner};
use spvfuzz_harness::{CommandLine, PassControl};
use spvfuzz_job::DeviceInfo;
use spvfuzz_process::Stop;

use crate::failing::Failing;
use crate::recheck::Recheck;

/// A compiler whose messages all differ must not make a finding of every candidate.
const MAX_SLIPPAGE: usize = 4;
/// A compiler that skips a pass may never end, and a reduced shader needs far less than this.
const EXPERIMENT_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Budget {
    /// In CPU time, so that a busy machine gives the same results as an idle one.
    pub time: Duration,
    /// Ends the search at once, in a state that it can go on from.
    pub pause: Stop,
}

/// The budget is used up, or the work has to pause or halt.
pub struct Stopped;

pub struct Search<'a> {
    recheck: &'a Recheck,
    runner: &'a mut Runner,
    /// The runner's own stop signal, which it gets back at the end.
    stop: Stop,
    /// The runner's [`Runner::time_used`] at which the budget ends.
    end: Duration,
    /// How many of the runner's device losses are kept for the later steps.
    reserved_losses: u32,
    halt: Option<Halt>,
    pub result: Searched,
}

#[derive(Default)]
pub struct Searched {
    /// How many candidates were run on the device.
    pub runs: usize,
    pub is_paused: bool,
    pub is_over_budget: bool,
    /// Candidates that failed in another way than the alarm did, one for each way.
    pub slippage: Vec<Failing>,
}

impl<'a> Search<'a> {
    pub fn new(
        recheck: &'a Recheck,
        budget: &Budget,
        reserved_losses: u32,
        runner: &'a mut Runner,
    ) -> Self {
        let stop = std::mem::replace(&mut runner.stop, budget.pause.clone());
        let end = runner.time_used() + budget.time;
        Self {
            recheck,
            runner,
            stop,
            end,
            reserved_losses,
            halt: None,
            result: Searched::default(),
        }
    }

    pub fn device(&self) -> &DeviceInfo {
        self.runner.info(self.recheck.route.target)
    }

    pub fn go_on(&mut self) -> Result<(), Stopped> {
        if self.runner.stop.is_raised() {
            self.halt.get_or_insert(Halt::Interrupted);
        }
        self.result.is_over_budget |=
            self.runner.time_used() > self.end || self.runner.losses_left <= self.reserved_losses;
        if self.halt.is_some() || self.result.is_over_budget { Err(Stopped) } else { Ok(()) }
    }

    /// The alarm that a case raises, if it fails as the first did.
    pub fn alarm(&mut self, case: &Case, oracle: &Oracle) -> Result<Option<Alarm>, Stopped> {
        self.go_on()?;
        self.result.runs += 1;
        let alarm = self.recheck.any_quickly(case, oracle, self.runner).map_err(|halt| {
            self.halt = Some(halt);
            Stopped
        })?;
        let Some(alarm) = alarm else { return Ok(None) };
        if self.recheck.is_alike(&alarm) {
            return Ok(Some(alarm));
        }
        let (fingerprint, slippage) = (Fingerprint::of(&alarm.symptom), &mut self.result.slippage);
        let is_new = slippage.len() < MAX_SLIPPAGE
            && slippage.iter().all(|own| Fingerprint::of(&own.alarm.symptom) != fingerprint);
        // A search has short time limits, so its hangs prove nothing.
        let is_doubtful = alarm.symptom.kind() == Kind::Hang || alarm.may_be_only_layout();
        if is_new && !is_doubtful && !alarm.fails_on_baseline {
            slippage.push(Failing { case: case.clone(), oracle: oracle.clone(), alarm });
        }
        Ok(None)
    }

    pub fn via(&self) -> Option<&CommandLine> {
        let Route { target, skips_via } = self.recheck.route;
        self.runner.setup(target).via.as_ref().filter(|_| !skips_via)
    }

    /// Whether a case fails as it did, with another command in the place of `--via`.
    pub fn alarm_via(&mut self, via: CommandLine, failing: &Failing) -> Result<bool, Stopped> {
        self.runner.via = Some(via);
        let alarm = self.alarm(&failing.case, &failing.oracle);
        self.runner.via = None;
        Ok(alarm?.is_some())
    }

    pub fn pass_control(&self) -> Option<PassControl> {
        self.runner.pass_control(self.recheck.route.target, !self.recheck.is_about_compiling)
    }

    /// Whether a case is right when the target has one more variable, and what the target printed.
    pub fn passes_with(
        &mut self,
        variable: (String, String),
        Failing { case, oracle, .. }: &Failing,
    ) -> Result<(bool, String), Stopped> {
        self.go_on()?;
        let recheck = self.recheck;
        let time = recheck.search_timeout(self.runner).min(EXPERIMENT_TIME);
        let limit = Limit { time, is_brief: true, ..self.runner.usual() };
        let run = |runner: &mut Runner| recheck.passes(case, oracle, limit, runner);
        let (passes, log) = self.runner.with_variable(recheck.route.target, variable, run);
        passes.map(|passes| (passes, log)).map_err(|halt| {
            self.halt = Some(halt);
            Stopped
        })
    }

    pub fn finish(self) -> Result<Searched, Halt> {
        self.runner.stop = self.stop;
        match self.halt {
            Some(failed @ (Halt::Failed(_) | Halt::Lost(_))) => Err(failed),
            halt => Ok(Searched { is_paused: halt.is_some(), ..self.result }),
        }
    }
}
