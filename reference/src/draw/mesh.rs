//! Runs the task and mesh stages of a draw.

use std::rc::Rc;

use spirv::{BuiltIn, ExecutionMode as Mode};
use spvfuzz_job::Stage;

use super::values::{Assembled, Values};
use crate::Refusal;
use crate::machine::Machine;
use crate::program::unsupported;
use crate::run::Stages;
use crate::value::Scalar;
use crate::world::World;

/// The least that any device allows, on one axis and in all.
const MOST_WORKGROUPS: (u32, u64) = (65_535, 1 << 22);

pub(super) fn primitives<'a>(
    world: &mut World<'a>,
    stages: &mut Stages<'a>,
    pipeline: usize,
    groups: [u32; 3],
) -> Result<Vec<Assembled>, Refusal> {
    let mut launches = vec![(groups, Vec::new())];
    if world.job.pipelines[pipeline].stages.iter().any(|own| own.stage == Stage::Task) {
        launches.clear();
        stages.machine(world, pipeline, Stage::Task)?.dispatch(
            world,
            groups,
            &[],
            |own, world| {
                let missing = || Refusal::Undefined("a task shader launches nothing".to_owned());
                let payload =
                    own.program.payload.map(|slots| world.workgroup[slots.range()].to_vec());
                launches.push((counts(own)?.ok_or_else(missing)?, payload.unwrap_or_default()));
                Ok(())
            },
        )?;
    }
    let (machine, mut primitives) = (stages.machine(world, pipeline, Stage::Mesh)?, Vec::new());
    let mut workgroups = 0;
    for (groups, payload) in launches {
        let total = groups.iter().fold(1_u64, |all, &axis| all.saturating_mul(axis.into()));
        if groups.iter().any(|&axis| axis > MOST_WORKGROUPS.0) || total > MOST_WORKGROUPS.1 {
            return Err(Refusal::MaybeUndefined(format!("a launch of {groups:?} mesh workgroups")));
        }
        workgroups += total;
        machine.dispatch(world, groups, &payload, |own, world| {
            assemble(own, world, &mut primitives)
        })?;
    }
    // Vulkan orders the primitives of one workgroup, but not the workgroups of a grid.
    primitives.iter_mut().for_each(|primitive| primitive.is_ordered = workgroups == 1);
    Ok(primitives)
}

/// The operands of the one `OpEmitMeshTasksEXT` or `OpSetMeshOutputsEXT` that a workgroup has run.
fn counts<const N: usize>(machine: &Machine) -> Result<Option<[u32; N]>, Refusal> {
    let Some(first) = machine.emissions.first() else { return Ok(None) };
    let mut members = Vec::from_iter(machine.emissions.iter().map(|own| own.member));
    members.sort_unstable();
    if !members.into_iter().eq(0..machine.finishes().count())
        || machine.emissions.iter().any(|own| own.origin != first.origin)
    {
        let cause = format!("not every invocation runs the same Op{:?} once", first.op);
        return Err(Refusal::Undefined(cause));
    }
    let agreed = |index: usize| {
        let value = *first.values.get(index)?;
        let all = machine.emissions.iter().all(|own| own.values[index].same(value));
        Some(value.bits().filter(|_| all)? as u32)
    };
    let counts: Option<Vec<u32>> = (0..N).map(agreed).collect();
    let unknown = || Refusal::MaybeUndefined(format!("the counts of Op{:?} may differ", first.op));
    counts.and_then(|own| own.try_into().ok()).map(Some).ok_or_else(unknown)
}

/// Adds the primitives of the workgroup that has just run.
fn assemble(
    machine: &Machine,
    world: &mut World,
    primitives: &mut Vec<Assembled>,
) -> Result<(), Refusal> {
    let (program, counts) = (&machine.program, counts::<2>(machine)?.unwrap_or_default());
    let most = [Mode::OutputVertices, Mode::OutputPrimitivesEXT].map(|mode| program.mode(mode));
    let is_stray = program.outputs.iter().any(|port| {
        port.element >= Some(counts[usize::from(port.per_primitive)])
            && world.workgroup[port.slot] != Scalar::SURE_POISON
    });
    if is_stray || (0..2).any(|index| Some(counts[index]) > most[index]) {
        let cause = "a mesh shader has more outputs than it has set or declared";
        return Err(Refusal::undefined(!is_stray, cause.to_owned()));
    }
    world.spend(program.outputs.len() as u64 * u64::from(counts[1]) / 16)?;
    let read = |vertex: Option<u32>, primitive: u32| {
        let ports = program.outputs.iter().copied();
        let ports = ports
            .filter(|it| it.element == if it.per_primitive { Some(primitive) } else { vertex });
        Values::read(ports, &world.workgroup)
    };
    for primitive in 0..counts[1] {
        let own = read(None, primitive);
        let indices = [
            BuiltIn::PrimitivePointIndicesEXT,
            BuiltIn::PrimitiveLineIndicesEXT,
            BuiltIn::PrimitiveTriangleIndicesEXT,
        ];
        let vertices = indices.into_iter().flat_map(|name| own.built_in(name)).map(|index| {
            let index = index.bits().filter(|&index| index < counts[0].into())?;
            Some(Rc::new(read(Some(index as u32), primitive)))
        });
        let vertices = vertices.collect::<Option<smallvec::SmallVec<_>>>();
        let vertices = vertices.filter(|own| !own.is_empty()).ok_or_else(|| {
            Refusal::MaybeUndefined("a primitive of a mesh may name no vertex".to_owned())
        })?;
        let culls = program.uses(BuiltIn::CullPrimitiveEXT);
        match own.built_in(BuiltIn::CullPrimitiveEXT).find(|_| culls).map(Scalar::truth) {
            Some(Some(true)) => {}
            Some(None) => return Err(unsupported("a primitive that may or may not be culled")),
            _ => primitives.push(Assembled { vertices, id: Scalar::POISON, is_ordered: true }),
        }
    }
    Ok(())
}
