//! All that one command can change, saved so that the command can be run again.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use spvfuzz_job::Command;

use crate::memory::{Actor, Buffer};
use crate::trace::Tracer;
use crate::world::World;
use crate::{Assumption, Invocation};

pub struct Snapshot {
    /// Those that the command may write, with their indices.
    buffers: Vec<(usize, Buffer)>,
    /// How many invocations earlier commands had.
    earlier: usize,
    invocations: Vec<Invocation>,
    steps: u64,
    spoiled_stores: u64,
    has_guessed: bool,
    assumptions: BTreeSet<Assumption>,
    tracer: Tracer,
}

impl Snapshot {
    pub fn of(world: &World, command: &Command) -> Self {
        let written = world.job.written_by(command).into_iter();
        let earlier = world.invocations.partition_point(|it| it.command < world.command);
        Self {
            buffers: written.map(|index| (index, world.buffers[index].clone())).collect(),
            earlier,
            invocations: world.invocations[earlier..].to_vec(),
            steps: world.steps,
            spoiled_stores: world.spoiled_stores,
            has_guessed: world.has_guessed,
            assumptions: world.assumptions.clone(),
            tracer: world.tracer.clone(),
        }
    }

    pub fn restore(&self, world: &mut World) {
        for (index, buffer) in &self.buffers {
            world.buffers[*index].clone_from(buffer);
        }
        world.invocations.truncate(self.earlier);
        world.invocations.extend_from_slice(&self.invocations);
        (world.steps, world.spoiled_stores) = (self.steps, self.spoiled_stores);
        world.has_guessed = self.has_guessed;
        world.assumptions.clone_from(&self.assumptions);
        world.tracer.clone_from(&self.tracer);
    }

    /// Allows also for the end of another run of the command. Says whether that widened a value.
    pub fn join(&mut self, other: &Self) -> bool {
        // The runs number their invocations in different orders.
        let actors = FxHashMap::from_iter(self.invocations.iter().zip(self.earlier as Actor + 1..));
        let own_actor = |actor: Actor| match (actor as usize).checked_sub(other.earlier + 1) {
            Some(index) => actors[&other.invocations[index]],
            None => actor,
        };
        let mut has_widened = false;
        for ((_, own), (_, theirs)) in self.buffers.iter_mut().zip(&other.buffers) {
            has_widened |= own.join(theirs, own_actor);
        }
        self.steps = self.steps.max(other.steps);
        self.spoiled_stores = self.spoiled_stores.min(other.spoiled_stores);
        self.has_guessed |= other.has_guessed || has_widened;
        self.assumptions.extend(&other.assumptions);
        self.tracer.join(&other.tracer);
        has_widened
    }
}
