//! What earlier runs of a campaign did, and what was running when they died.

use std::collections::{BTreeMap, BTreeSet};

use spvfuzz_harness::runner::{Alarm, Fingerprint};

use super::ids::{SeedId, Slice, Task, TestId};
use super::journal::Event;

/// A test that was running at this many deaths of the campaign is not run again.
const MAX_TEST_DEATHS: u32 = 2;
/// Examining an alarm takes long, so it is often running at deaths that it did not cause.
const MAX_ALARM_DEATHS: u32 = 5;

#[derive(Default)]
pub struct ResumeState {
    done: BTreeSet<TestId>,
    /// How often each task started and never ended.
    deaths: BTreeMap<Task, u32>,
    /// How often a device did not recover from each task, and the target that it was.
    outages: BTreeMap<Task, (u32, usize)>,
    /// The last two groups that were planned. Any of their tests may have been running last.
    planned: [Vec<Slice>; 2],
    /// Whether the last event came just before a sync.
    ends_in_sync: bool,
    /// The slices that were planned when a run lost the end of its journal.
    unaccounted: Vec<Slice>,
    /// Whether the hunting that was asked for ended with its time.
    pub is_out_of_time: bool,
}

impl ResumeState {
    pub fn is_done(&self, test: TestId) -> bool {
        self.done.contains(&test)
    }

    /// Whether it may have been running when the campaign died.
    pub fn is_suspect(&self, task: Task) -> bool {
        let TestId { seed, variant, .. } = task.test();
        let has_it = |slice: &Slice| slice.seed == seed && slice.variants.contains(&variant);
        self.deaths.get(&task) > Some(&0) || self.unaccounted.iter().any(has_it)
    }

    /// Whether the campaign has died so often during this task that it is skipped.
    pub fn is_barred(&self, task: Task) -> bool {
        self.deaths.get(&task)
            >= Some(if task.is_hunting() { &MAX_TEST_DEATHS } else { &MAX_ALARM_DEATHS })
    }

    pub fn outages(&self, task: Task) -> u32 {
        self.outages.get(&task).map_or(0, |own| own.0)
    }

    /// The target that this task has taken down twice. The task is then a finding, and is not run.
    pub fn target_taken_down(&self, task: Task) -> Option<usize> {
        self.outages.get(&task).filter(|own| own.0 >= MAX_TEST_DEATHS).map(|own| own.1)
    }

    /// Takes note of an event of an earlier run.
    pub fn note(&mut self, event: &Event) {
        let ended_in_sync =
            std::mem::replace(&mut self.ends_in_sync, matches!(event, Event::Syncing));
        match *event {
            // A run that survives a sync says so at once, so this one went down with its machine.
            Event::Format(_) if ended_in_sync => self.unaccounted.extend(self.planned.concat()),
            Event::Planned(ref group) => self.planned = [self.planned[1].clone(), group.clone()],
            Event::Started(task) => {
                self.is_out_of_time &= !matches!(task, Task::Test(_));
                *self.deaths.entry(task).or_default() += 1;
            }
            Event::Abandoned(task) => {
                self.deaths.entry(task).and_modify(|count| *count = count.saturating_sub(1));
            }
            Event::Outage(task, target) => {
                self.outages.insert(task, (self.outages(task) + 1, target));
            }
            Event::Calibrated(seed, _) => self.finish(Task::Calibrate(seed)),
            Event::Tested(test, ref tested) => {
                self.finish(Task::Test(test));
                self.done.insert(test);
                // Every run calibrates the seed again, which would take the board down again.
                let outage = Fingerprint::of(&Alarm::outage().symptom);
                for raised in tested.alarms.iter().filter(|own| own.fingerprint == outage) {
                    let task = if test.variant == 0 {
                        Task::Calibrate(test.seed)
                    } else {
                        Task::Test(test)
                    };
                    self.outages.insert(task, (MAX_TEST_DEATHS, raised.target));
                }
            }
            Event::Settled(alarm, _) => self.finish(Task::Examine(alarm)),
            Event::Changed(file) => {
                self.done.retain(|test| test.seed != SeedId::File(file));
                self.deaths.retain(|task, _| task.test().seed != SeedId::File(file));
                self.outages.retain(|task, _| task.test().seed != SeedId::File(file));
            }
            Event::OutOfTime => self.is_out_of_time = true,
            _ => {}
        }
    }

    fn finish(&mut self, task: Task) {
        self.deaths.remove(&task);
        if self.target_taken_down(task).is_none() {
            self.outages.remove(&task);
        }
    }
}
