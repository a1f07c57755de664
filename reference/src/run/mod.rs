//! Runs a job's commands.

mod last;
mod snapshot;

use std::collections::BTreeSet;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use spvfuzz_ir::Module;
use spvfuzz_job::DeviceInfo;
use spvfuzz_job::{Command, Job, Stage};

use crate::draw;
use crate::image::Leeway;
use crate::machine::Machine;
use crate::memory::{Races, Restrictions, Robustness};
use crate::program::{Program, invalid, unsupported};
use crate::world::World;
use crate::{Judgement, Options, Refusal};
use snapshot::Snapshot;

/// After this many runs of a command, atomics whose bounds still grow may read anything.
const PATIENT_RUNS: usize = 4;
const MAX_RUNS: usize = 8;

/// Which orders of atomics are allowed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Schedules {
    All,
    One,
}

/// Says what a conforming device like `device` may give for one input set of a job.
pub fn judge(
    job: &Job,
    input: usize,
    device: &DeviceInfo,
    options: &Options,
) -> Result<Judgement, Refusal> {
    run(job, input, device, options, Schedules::All)
}

pub fn run(
    job: &Job,
    input: usize,
    device: &DeviceInfo,
    options: &Options,
    schedules: Schedules,
) -> Result<Judgement, Refusal> {
    let modules =
        job.shaders.iter().map(|shader| Module::from_words(&shader.words).map_err(invalid));
    let modules: Vec<Module> = modules.collect::<Result<_, _>>()?;
    let mut world = World::new(job, input, device, options);
    world.has_atomics = modules.iter().any(has_atomics);
    let may_learn = schedules == Schedules::All
        && (world.has_atomics || world.robustness.is_on() || world.is_doubting());
    if schedules == Schedules::One {
        world.leeway = Leeway::None;
    }
    let mut stages = Stages { modules: &modules, machines: BTreeMap::new() };
    let mut observations = job.observations().into_iter().peekable();
    let mut outputs = Vec::new();
    for (index, command) in job.commands.iter().enumerate() {
        world.command = index;
        world.hulls.clear();
        run_command(&mut world, &mut stages, command, may_learn).map_err(
            |refusal| match refusal {
                Refusal::Undefined(cause) => Refusal::undefined(!world.has_guessed, cause),
                other => other,
            },
        )?;
        while let Some(due) = observations.next_if(|next| next.commands_run == index + 1) {
            outputs.push(world.buffers[due.buffer].expected()?);
        }
    }
    let invocations = Arc::from(world.invocations);
    outputs.iter_mut().for_each(|expected| expected.name_writers(&invocations));
    let mut blocks_reached = vec![BTreeSet::new(); job.shaders.len()];
    for Machine { program, .. } in stages.machines.values() {
        blocks_reached[program.stage.shader].extend(program.blocks_reached());
    }
    let (steps, loop_work, trace) = (world.steps, world.loop_work, world.tracer.trace);
    Ok(Judgement {
        outputs,
        steps,
        loop_work,
        reaches_kill: world.reaches_kill,
        assumptions: world.assumptions,
        layouts: world.layouts,
        spoiled_stores: world.spoiled_stores,
        blocks_reached,
        trace,
    })
}

fn has_atomics(module: &Module) -> bool {
    let mut insts = module.functions().iter().flat_map(|&function| module.body(function));
    insts.any(|inst| spvfuzz_ir::is_atomic(module[inst].op))
}

fn run_command<'a>(
    world: &mut World<'a>,
    stages: &mut Stages<'a>,
    command: &Command,
    may_learn: bool,
) -> Result<(), Refusal> {
    let start = may_learn.then(|| Snapshot::of(world, command));
    let outcome = settle(world, stages, command, start.as_ref());
    // Where atomics pass data between invocations, a closer look may show more than that did.
    let passes_data = matches!(command, Command::Dispatch { .. })
        && (world.handovers.has_ordered() || outcome.is_err() && world.handovers.is_in_use());
    let Some(start) = start.filter(|_| passes_data) else { return outcome };
    let end = Snapshot::of(world, command);
    let closer = last::try_each(world, stages, command, &start);
    closer.as_ref().unwrap_or(&end).restore(world);
    if closer.is_some() { Ok(()) } else { outcome }
}

/// Runs a command from `start` until a run learns nothing new. With no `start`, it runs once.
fn settle<'a>(
    world: &mut World<'a>,
    stages: &mut Stages<'a>,
    command: &Command,
    start: Option<&Snapshot>,
) -> Result<(), Refusal> {
    let mut writable = world.job.written_by(command);
    writable.push(world.job.buffers.len());
    (world.contention, world.handovers, world.unsettled) = Default::default();
    world.robustness = Robustness::of(world.job);
    for runs in 1..=MAX_RUNS {
        // A job that is judged again with doubts has already been run in one order without a race.
        world.races = Races::new(world.buffers.len(), &writable, runs > 1 || world.is_doubting());
        world.restrictions = Restrictions::default();
        world.has_barriers = false;
        world.uniform_indices.clear();
        world.fragment_reads.clear();
        perform(world, stages, command)?;
        world.handovers.end_run();
        world.counters.end_run()?;
        let learned = start.filter(|_| {
            world.contention.learn(runs >= PATIENT_RUNS)
                | std::mem::take(&mut world.unsettled.has_learned)
                | std::mem::take(&mut world.robustness.has_learned)
        });
        let Some(start) = learned else { return Ok(()) };
        start.restore(world);
    }
    Err(unsupported("long chains of atomics that depend on each other's order"))
}

fn perform<'a>(
    world: &mut World<'a>,
    stages: &mut Stages<'a>,
    command: &Command,
) -> Result<(), Refusal> {
    match *command {
        Command::Dispatch { pipeline, groups } => stages
            .machine(world, pipeline, Stage::Compute)?
            .dispatch(world, groups, &[], |_, _| Ok(())),
        Command::Draw { pipeline, ref draw } => draw::draw(world, stages, pipeline, draw),
        Command::Clear { pipeline, color, others } => draw::clear(world, pipeline, color, others),
        Command::Copy { from, to } => {
            if world.buffers[from].len() != world.buffers[to].len() {
                return Err(unsupported("a copy between buffers of different sizes"));
            }
            let source = world.buffers[from].clone();
            world.buffers[to].copy_from(source);
            Ok(())
        }
        Command::Compile { .. } | Command::Expect(_) => Ok(()),
    }
}

/// The machines of a job's pipelines, each made when it is first needed.
pub struct Stages<'a> {
    modules: &'a [Module],
    machines: BTreeMap<(usize, u8), Machine<'a>>,
}

impl<'a> Stages<'a> {
    pub fn machine(
        &mut self,
        world: &World<'a>,
        pipeline: usize,
        stage: Stage,
    ) -> Result<&mut Machine<'a>, Refusal> {
        let vacant = match self.machines.entry((pipeline, stage as u8)) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let pipeline = &world.job.pipelines[pipeline];
        let stage = (pipeline.stages.iter().find(|each| each.stage == stage))
            .ok_or_else(|| unsupported(format_args!("a pipeline with no {stage:?} stage")))?;
        let program = Program::new(world, pipeline, stage, &self.modules[stage.shader])?;
        Ok(vacant.insert(Machine::new(program, world)?))
    }
}
