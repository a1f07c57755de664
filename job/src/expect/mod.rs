//! Checks a job's expectations against its outputs, with Amber's or VkRunner's comparisons.

mod buffers;
mod probes;
#[cfg(test)]
mod tests;
mod view;

use std::fmt;
use std::ops::Range;

use crate::Outputs;
use crate::{Check, Command, Expectation, Job};
use view::View;
pub(crate) use view::decode;

/// An expectation that does not hold, or of which that cannot be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failed {
    pub line: u32,
    pub message: String,
}

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

/// Bytes of an observation that might as well have held something else.
#[derive(Clone, Debug, PartialEq)]
pub struct Doubt {
    pub bytes: Range<usize>,
    /// Given if the bytes are one number in a known range.
    pub bounds: Option<Bounds>,
}

/// Both ends are included. A normalized channel is bounded by the integers that it stores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bounds {
    Int {
        low: i128,
        high: i128,
    },
    /// Never a NaN.
    Float {
        low: f64,
        high: f64,
    },
}

/// All expectations hold if both lists are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdicts {
    /// Those that fail whatever the doubtful bytes hold.
    pub failed: Vec<Failed>,
    /// Those that may turn on what the doubtful bytes hold.
    pub undecided: Vec<Failed>,
}

/// Ordered so that the worst of several parts is the verdict of the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Pass,
    Undecided,
    Fail,
}

impl Verdict {
    /// From a test's results at the extremes of what a value may be.
    fn of(passes: impl IntoIterator<Item = bool>) -> Self {
        let each = passes.into_iter().map(|passes| if passes { Self::Pass } else { Self::Fail });
        each.reduce(|all, next| if all == next { all } else { Self::Undecided })
            .unwrap_or(Self::Undecided)
    }
}

/// A verdict, and what to say unless it is a pass.
type Outcome = (Verdict, String);

/// The expectations that the outputs of the job's first input set do not meet.
pub fn check(job: &Job, outputs: &Outputs) -> Vec<Failed> {
    check_with_doubts(job, outputs, &[]).failed
}

/// The same for outputs that are only partly known. `doubts` has a list for each observation,
/// sorted and without overlaps.
pub fn check_with_doubts(job: &Job, outputs: &Outputs, doubts: &[Vec<Doubt>]) -> Verdicts {
    let mut views: Vec<_> =
        job.buffers.iter().map(|buffer| View::new(buffer, &buffer.bytes, &[])).collect();
    let mut observations = job.observations().into_iter().enumerate().peekable();
    let mut verdicts = Verdicts::default();
    for (commands_run, command) in job.commands.iter().enumerate() {
        let Command::Expect(expectation) = command else { continue };
        while let Some((index, seen)) =
            observations.next_if(|(_, seen)| seen.commands_run <= commands_run)
        {
            let bytes = outputs.get(index).map_or(&[][..], |bytes| bytes);
            let doubts = doubts.get(index).map_or(&[][..], Vec::as_slice);
            views[seen.buffer] = View::new(&job.buffers[seen.buffer], bytes, doubts);
        }
        let (list, message) = match judge(expectation, &views) {
            (Verdict::Pass, _) => continue,
            (Verdict::Undecided, message) => (&mut verdicts.undecided, message),
            (Verdict::Fail, message) => (&mut verdicts.failed, message),
        };
        let name = &job.buffers[expectation.buffer].name;
        list.push(Failed { line: expectation.line, message: format!("{name}: {message}") });
    }
    verdicts
}

fn judge(expectation: &Expectation, views: &[View]) -> Outcome {
    let view = &views[expectation.buffer];
    match expectation.check {
        Check::Values { offset, comparator, ref values, ref tolerances } => {
            probes::values(view, offset, comparator, values, tolerances.first().copied())
        }
        Check::Pixels { origin, size, rgb: [r, g, b], alpha, ref tolerances } => {
            probes::pixels(view, origin, size, [Some(r), Some(g), Some(b), alpha], tolerances)
        }
        Check::Probe { field, comparator, bits, tolerance } => {
            probes::one_value(view, field, comparator, decode(bits, field.scalar), tolerance)
        }
        Check::EqualBuffer { other } => buffers::equal(view, &views[other]),
        Check::RootMeanSquareError { other, tolerance } => {
            buffers::root_mean_square(view, &views[other], tolerance)
        }
        Check::HistogramDistance { other, tolerance } => {
            buffers::histogram_distance(view, &views[other], tolerance)
        }
    }
}
