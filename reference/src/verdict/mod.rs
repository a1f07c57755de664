//! What the judge is asked, and what it answers.

mod allowed;
mod assumption;
mod expected;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use spvfuzz_ir::Id;
use spvfuzz_job::{Outputs, Stage};

pub use allowed::{Allowed, Field};
pub use assumption::{Assumption, assumption_behind};
pub(crate) use expected::{Cell, Image, Mark};
pub use expected::{Coverage, Expected, Mismatch, Pin, Span};

/// By compute shader: the `SubgroupId` and `SubgroupLocalInvocationId` of each `LocalInvocationIndex`.
pub type Layouts = BTreeMap<usize, Vec<[u32; 2]>>;

#[derive(Clone, Debug)]
pub struct Options {
    /// How many instructions may run, summed over all invocations.
    pub max_steps: u64,
    /// If set, a draw need shade only these pixels (x, y). The others that it covers are free.
    pub pixels: Option<BTreeSet<[u32; 2]>>,
    /// Judge one legal choice of subgroups in place of all: neighbouring invocations share one, and
    /// reconverge as early as they can. Sound for asking whether a variant kept its meaning, and
    /// not for judging a device.
    pub fixed_subgroups: bool,
    /// Do not assume that subgroups are full runs of consecutive invocations, which Vulkan does not
    /// promise. A mismatch that this excuses rests on that assumption.
    pub any_subgroup_layout: bool,
    /// Layouts that a device has reported, in place of that assumption.
    pub layouts: Layouts,
    /// The assumptions to do without. Set this only for a job that is known to be defined with
    /// them in force: poison then counts as a merely unknown value, so that a doubt frees only
    /// the outputs that it reaches. See [`assumption_behind`].
    pub doubted: BTreeSet<Assumption>,
    pub trace: Option<TraceRequest>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_steps: 200_000_000,
            pixels: None,
            fixed_subgroups: false,
            any_subgroup_layout: false,
            layouts: Layouts::new(),
            doubted: BTreeSet::new(),
            trace: None,
        }
    }
}

/// Why there is no judgement.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    /// The reference cannot run the shader, and has seen nothing wrong with it.
    #[error("the reference does not support {0}")]
    Unsupported(String),
    #[error("undefined behaviour: {0}")]
    Undefined(String),
    /// It cannot be ruled out, for values that are known only roughly.
    #[error("undefined behaviour: {0}")]
    MaybeUndefined(String),
    /// A loop may go on for ever, as one that waits for another invocation does.
    #[error("the shader may never end: {0}")]
    MayNotEnd(String),
    #[error("the reference ran out of steps before the shader ended")]
    OutOfSteps,
}

impl Refusal {
    /// Whether a job that was refused for this reason may still run on a device. If not, it is only
    /// compiled.
    ///
    /// A shader that may be undefined, or that was not seen to end, never runs. One that the reference
    /// does not support may run on a software driver, where the worst outcome is a lost process.
    pub fn allows_running(&self, is_hardware: bool) -> bool {
        matches!(self, Self::Unsupported(_)) && !is_hardware
    }

    pub(crate) fn undefined(is_sure: bool, cause: String) -> Self {
        if is_sure { Self::Undefined(cause) } else { Self::MaybeUndefined(cause) }
    }

    /// Adds to the message.
    pub(crate) fn with(self, more: impl fmt::Display) -> Self {
        match self {
            Self::Unsupported(what) => Self::Unsupported(format!("{what}{more}")),
            Self::Undefined(cause) => Self::Undefined(format!("{cause}{more}")),
            Self::MaybeUndefined(cause) => Self::MaybeUndefined(format!("{cause}{more}")),
            Self::MayNotEnd(cause) => Self::MayNotEnd(format!("{cause}{more}")),
            Self::OutOfSteps => self,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Judgement {
    /// One for each of the job's observations, in that order.
    pub outputs: Vec<Expected>,
    pub steps: u64,
    /// The most that a driver's loop counter can reach in one subgroup, if it walks both sides of
    /// every branch. The outputs hold only on a device whose `loop_cap` is above this.
    pub loop_work: u64,
    /// Whether an invocation may execute `OpKill`. Where it goes on from there depends on the shape
    /// of the control flow, so a rewrite of this job has to be judged before it runs.
    pub reaches_kill: bool,
    /// The assumptions that the run was seen to use. Those about the precision of arithmetic are
    /// not listed, since nearly every shader uses them.
    pub assumptions: BTreeSet<Assumption>,
    /// Those that it made use of. The outputs hold only on a device that forms subgroups so.
    pub layouts: Layouts,
    /// How many values were stored that are sure to be poison or undefined.
    pub spoiled_stores: u64,
    /// For each of the job's shaders, the labels of the blocks that ran or may have run.
    pub blocks_reached: Vec<BTreeSet<Id>>,
    /// Empty unless [`Options::trace`] asked for it.
    pub trace: Trace,
}

/// How one judgement departs from another, by observation and byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Change {
    #[error("means something else, at byte {offset} of output {output}")]
    Conflict { output: usize, offset: usize },
    #[error("leaves byte {offset} of output {output} undefined")]
    Freed { output: usize, offset: usize },
}

impl Judgement {
    /// Whether a rewrite of the job kept its meaning. A range that is only wider is no change.
    pub fn change_in(&self, rewritten: &Self) -> Option<Change> {
        let first = |find: fn(&Expected, &Expected) -> Option<usize>| {
            let mut pairs = self.outputs.iter().zip(&rewritten.outputs).enumerate();
            pairs.find_map(|(output, (own, other))| Some((output, find(own, other)?)))
        };
        let conflict = |(output, offset)| Change::Conflict { output, offset };
        let freed = |(output, offset)| Change::Freed { output, offset };
        (first(Expected::conflicts_with).map(conflict))
            .or_else(|| first(Expected::pinned_but_free_in).map(freed))
    }

    /// Outputs that show where a rewrite of the job means something else: they hold the rewrite's
    /// values wherever the two conflict, and allowed values elsewhere. `None` if they never do.
    pub fn conflicting_outputs(&self, rewritten: &Self) -> Option<Outputs> {
        let pairs = || self.outputs.iter().zip(&rewritten.outputs);
        (pairs().any(|(own, other)| own.conflicts_with(other).is_some()))
            .then(|| pairs().map(|(own, other)| own.sample_against(other).into()).collect())
    }

    /// Whether both judgements rule out one and the same value of these outputs.
    fn shares_a_mismatch(&self, other: &Self, outputs: &Outputs) -> bool {
        self.outputs.iter().zip(&other.outputs).zip(outputs).any(|((own, other), actual)| {
            let bytes = |wrong: Mismatch| wrong.offset..wrong.offset + wrong.width;
            let wrong = BTreeSet::from_iter(other.mismatches(actual).flat_map(bytes));
            own.mismatches(actual).flat_map(bytes).any(|byte| wrong.contains(&byte))
        })
    }
}

/// One run of a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Invocation {
    /// The index of the dispatch or draw among the job's commands.
    pub command: usize,
    pub id: InvocationId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum InvocationId {
    Compute {
        workgroup: [u32; 3],
        local: [u32; 3],
    },
    Vertex {
        vertex: u32,
        instance: u32,
    },
    Fragment {
        x: u32,
        y: u32,
    },
    /// One of those that a tessellation or geometry stage has for a primitive.
    Primitive {
        stage: Stage,
        id: u32,
        index: u32,
    },
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.id {
            InvocationId::Compute { workgroup: [a, b, c], local: [x, y, z] } => {
                write!(f, "invocation ({x}, {y}, {z}) of workgroup ({a}, {b}, {c})")
            }
            InvocationId::Vertex { vertex, instance } => {
                write!(f, "vertex {vertex} of instance {instance}")
            }
            InvocationId::Primitive { stage, id, index } => {
                write!(f, "{stage:?} invocation {index} of primitive {id}")
            }
            InvocationId::Fragment { x, y } => write!(f, "fragment ({x}, {y})"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceRequest {
    /// The index of a shader of the job.
    pub shader: usize,
    /// Whose every step goes into [`Trace::sequence`].
    pub invocation: Option<Invocation>,
}

/// The values of a shader's function-level result ids, each flattened to its scalars. Booleans are
/// 0 and 1. Results that are or hold pointers, images or samplers are left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    /// In the order in which they first ran.
    pub ids: Vec<Seen>,
    /// Cut off after [`Trace::MAX_SEQUENCE`] steps.
    pub sequence: Vec<(Id, Vec<Allowed>)>,
}

impl Trace {
    pub const MAX_SEQUENCE: usize = 1 << 20;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    pub id: Id,
    pub first: Vec<Allowed>,
    /// Whether `first` is exact, and was the value every time in every invocation.
    pub constant: bool,
}
