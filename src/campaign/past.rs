//! What earlier runs of a campaign did, and what they died of.

use std::collections::{BTreeMap, BTreeSet};

use super::journal::{AlarmId, Event, ShaderId, Task};

/// A task that was running at this many deaths of the campaign is not run again.
const MAX_TASK_DEATHS: u32 = 2;
/// An alarm is worth more, and takes so long that it is in hand at deaths which are not its doing.
const MAX_ALARM_DEATHS: u32 = 5;

#[derive(Default)]
pub struct Past {
    done: BTreeSet<(ShaderId, u64)>,
    tasks: Deaths<Task>,
    alarms: Deaths<AlarmId>,
    /// Whether the hunting that was asked for ended with its time.
    pub is_out_of_time: bool,
}

/// How often each piece of work started and never ended.
struct Deaths<T>(BTreeMap<T, u32>);

impl<T> Default for Deaths<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Ord> Deaths<T> {
    fn of(&self, work: &T) -> u32 {
        self.0.get(work).copied().unwrap_or(0)
    }

    fn add(&mut self, work: T, change: i32) {
        let count = self.of(&work).saturating_add_signed(change);
        self.0.insert(work, count);
    }
}

impl Past {
    pub fn is_done(&self, shader: ShaderId, variant: u64) -> bool {
        self.done.contains(&(shader, variant))
    }

    pub fn is_suspect(&self, task: Task) -> bool {
        self.tasks.of(&task) > 0
    }

    pub fn is_barred(&self, task: Task) -> bool {
        self.tasks.of(&task) >= MAX_TASK_DEATHS
    }

    pub fn is_too_dangerous(&self, alarm: AlarmId) -> bool {
        self.alarms.of(&alarm) >= MAX_ALARM_DEATHS
    }

    pub fn note(&mut self, event: &Event) {
        match *event {
            Event::Started(task) => {
                self.is_out_of_time &= matches!(task, Task::Survey(_));
                self.tasks.add(task, 1);
            }
            Event::Abandoned(task) => self.tasks.add(task, -1),
            Event::Surveyed(file, _) => drop(self.tasks.0.remove(&Task::Survey(file))),
            Event::Tested(shader, variant, _) => {
                self.tasks.0.remove(&Task::Test(shader, variant));
                self.done.insert((shader, variant));
            }
            Event::Examining(alarm) => self.alarms.add(alarm, 1),
            Event::Paused(alarm) => self.alarms.add(alarm, -1),
            Event::Settled(alarm, _) => drop(self.alarms.0.remove(&alarm)),
            Event::Changed(file) => {
                self.done.retain(|(shader, _)| shader.file != file);
                self.alarms.0.retain(|alarm, _| alarm.shader.file != file);
                self.tasks.0.retain(|task, _| match *task {
                    Task::Survey(own) | Task::Test(ShaderId { file: own, .. }, _) => own != file,
                });
            }
            Event::OutOfTime => self.is_out_of_time = true,
            _ => {}
        }
    }
}
