//! Answers a shrinker's or a reducer's questions until its time is up.

use std::time::{Duration, Instant};

use spvfuzz_harness::CommandLine;
use spvfuzz_job::DeviceInfo;
use spvfuzz_process::Stop;

use crate::alarm::{Alarm, Halt};
use crate::case::Case;
use crate::failing::Failing;
use crate::oracle::Oracle;
use crate::recheck::Recheck;
use crate::rig::{Rig, Route};
use crate::signature::{Kind, Signature};

#[derive(Clone, Debug)]
pub struct Budget {
    /// After this long the result is final.
    pub time: Duration,
    /// Ends the search at once, in a state that it can go on from.
    pub pause: Stop,
}

/// The time is up, or the work has to pause or halt.
pub struct Stopped;

pub struct Search<'a> {
    recheck: &'a Recheck,
    rig: &'a mut Rig,
    /// The rig's own, which it gets back at the end.
    stop: Stop,
    end: Instant,
    pub runs: usize,
    strays: Vec<Failing>,
    halt: Option<Halt>,
}

pub struct Searched {
    /// How many candidates were run on the device.
    pub runs: usize,
    pub is_paused: bool,
    /// Candidates that failed in other ways, one for each.
    pub strays: Vec<Failing>,
}

impl<'a> Search<'a> {
    pub fn new(recheck: &'a Recheck, budget: &Budget, rig: &'a mut Rig) -> Self {
        let stop = std::mem::replace(&mut rig.stop, budget.pause.clone());
        Self {
            recheck,
            rig,
            stop,
            end: Instant::now() + budget.time,
            runs: 0,
            strays: Vec::new(),
            halt: None,
        }
    }

    pub fn device(&self) -> &DeviceInfo {
        self.rig.info(self.recheck.route.target)
    }

    pub fn go_on(&mut self) -> Result<(), Stopped> {
        if self.rig.stop.is_raised() {
            self.halt.get_or_insert(Halt::Interrupted);
        }
        if self.halt.is_some() || Instant::now() > self.end { Err(Stopped) } else { Ok(()) }
    }

    /// The alarm that a case raises, if it fails as the first did.
    pub fn alarm(&mut self, case: &Case, oracle: &Oracle) -> Result<Option<Alarm>, Stopped> {
        self.go_on()?;
        self.runs += 1;
        let alarm = self.recheck.any_quickly(case, oracle, self.rig).map_err(|halt| {
            self.halt = Some(halt);
            Stopped
        })?;
        let Some(alarm) = alarm else { return Ok(None) };
        if self.recheck.is_alike(&alarm) {
            return Ok(Some(alarm));
        }
        let signature = Signature::of_symptom(&alarm);
        let is_new = self.strays.iter().all(|own| Signature::of_symptom(&own.alarm) != signature);
        // A search has short time limits.
        if is_new && Kind::of(&alarm.symptom) != Kind::Hang && !alarm.may_be_only_layout() {
            self.strays.push(Failing { case: case.clone(), oracle: oracle.clone(), alarm });
        }
        Ok(None)
    }

    pub fn via(&self) -> Option<&CommandLine> {
        let Route { target, skips_via } = self.recheck.route;
        self.rig.setup(target).via.as_ref().filter(|_| !skips_via)
    }

    /// Whether a case fails as it did, with another command in the place of `--via`.
    pub fn alarm_via(&mut self, via: CommandLine, failing: &Failing) -> Result<bool, Stopped> {
        self.rig.via = Some(via);
        let alarm = self.alarm(&failing.case, &failing.oracle);
        self.rig.via = None;
        Ok(alarm?.is_some())
    }

    pub fn finish(self) -> Result<Searched, Halt> {
        self.rig.stop = self.stop;
        match self.halt {
            Some(failed @ Halt::Failed(_)) => Err(failed),
            halt => {
                Ok(Searched { runs: self.runs, is_paused: halt.is_some(), strays: self.strays })
            }
        }
    }
}
