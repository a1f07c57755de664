//! All that the invocations of a job share.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use spvfuzz_job::DeviceInfo;
use spvfuzz_job::Job;

use crate::image::{Hulls, Leeway};
use crate::memory::{
    Actor, Buffer, Contention, Counters, Handovers, Races, Restrictions, Robustness, Space,
    Unsettled,
};
use crate::program::unsupported;
use crate::trace::Tracer;
use crate::value::Scalar;
use crate::{Assumption, Invocation, InvocationId, Layouts, Options, Refusal};

const STEPS_PER_LOOK: u64 = 100_000;
pub const MAX_INVOCATIONS: usize = 1 << 23;

pub struct World<'a> {
    pub job: &'a Job,
    pub device: &'a DeviceInfo,
    pub options: &'a Options,
    pub leeway: Leeway,
    /// The index of the command that is running.
    pub command: usize,
    pub buffers: Vec<Buffer>,
    pub workgroup: Vec<Scalar>,
    pub hulls: Hulls,
    pub races: Races,
    pub has_atomics: bool,
    pub contention: Contention,
    pub handovers: Handovers,
    pub counters: Counters,
    pub unsettled: Unsettled,
    pub restrictions: Restrictions,
    pub robustness: Robustness,
    /// What the command has run so far, for explaining a race.
    pub has_barriers: bool,
    pub invocations: Vec<Invocation>,
    pub steps: u64,
    /// Past this many steps, it is time to ask whether to go on.
    next_look: u64,
    pub loop_work: u64,
    pub reaches_kill: bool,
    /// Whether it has followed a branch or a pointer that may go more than one way.
    pub has_guessed: bool,
    /// Add to these only through [`World::assume`].
    pub assumptions: BTreeSet<Assumption>,
    pub layouts: Layouts,
    pub spoiled_stores: u64,
    /// The writable places that fragments of the running draw have read.
    pub fragment_reads: FxHashSet<(Space, usize)>,
    /// Who has stored the value that an output of the patch already had, by its place and the phase.
    pub repeated_writes: FxHashMap<(usize, u32), Vec<Actor>>,
    /// What each dynamic instance of a uniform index has been in the running draw.
    pub uniform_indices: FxHashMap<u64, u64>,
    pub tracer: Tracer,
}

impl<'a> World<'a> {
    pub fn new(job: &'a Job, input: usize, device: &'a DeviceInfo, options: &'a Options) -> Self {
        let buffer = |index| Buffer::of_job(job, input, index);
        let workgroup_blocks = Buffer::new(&Default::default());
        let doubts_codes = options.doubted.contains(&Assumption::NearestCode);
        Self {
            job,
            device,
            options,
            leeway: if doubts_codes { Leeway::Utmost } else { Leeway::Full },
            command: 0,
            buffers: (0..job.buffers.len()).map(buffer).chain([workgroup_blocks]).collect(),
            workgroup: Vec::new(),
            hulls: Hulls::default(),
            races: Races::default(),
            contention: Contention::default(),
            has_barriers: false,
            has_atomics: false,
            handovers: Handovers::default(),
            counters: Counters::Off,
            unsettled: Unsettled::default(),
            restrictions: Restrictions::default(),
            robustness: Robustness::of(job),
            invocations: Vec::new(),
            steps: 0,
            next_look: options.max_steps.min(STEPS_PER_LOOK),
            loop_work: 0,
            reaches_kill: false,
            has_guessed: false,
            assumptions: BTreeSet::new(),
            layouts: Layouts::new(),
            spoiled_stores: 0,
            fragment_reads: FxHashSet::default(),
            repeated_writes: FxHashMap::default(),
            uniform_indices: FxHashMap::default(),
            tracer: Tracer::new(options.trace.and_then(|request| request.invocation)),
        }
    }

    /// Says whether the run may rely on an assumption, and records it if so. If not, the caller
    /// must make unknown whatever depends on it.
    #[must_use]
    pub fn assume(&mut self, assumption: Assumption) -> bool {
        let holds = !self.options.doubted.contains(&assumption);
        self.assumptions.extend(holds.then_some(assumption));
        holds
    }

    /// Whether this is a second judgement, which does without some assumptions.
    pub fn is_doubting(&self) -> bool {
        !self.options.doubted.is_empty()
    }

    #[inline]
    pub fn spend(&mut self, steps: u64) -> Result<(), Refusal> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > self.next_look { self.look() } else { Ok(()) }
    }

    #[cold]
    fn look(&mut self) -> Result<(), Refusal> {
        if self.steps > self.options.max_steps {
            return Err(Refusal::OutOfSteps);
        }
        self.next_look = self.options.max_steps.min(self.steps.saturating_add(STEPS_PER_LOOK));
        Ok(())
    }

    /// Numbers a new invocation of the running command.
    pub fn enrol(&mut self, id: InvocationId) -> Result<Actor, Refusal> {
        if self.invocations.len() >= MAX_INVOCATIONS {
            return Err(unsupported(format_args!("more than {MAX_INVOCATIONS} invocations")));
        }
        self.invocations.push(Invocation { command: self.command, id });
        Ok(self.invocations.len() as Actor)
    }

    pub fn invocation(&self, actor: Actor) -> Invocation {
        self.invocations[actor as usize - 1]
    }
}
