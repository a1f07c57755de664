//! Runs a dispatch, one workgroup after another.

use spirv::BuiltIn;

use super::{Machine, Start};
use crate::memory::{Actor, Buffer};
use crate::program::{Address, WORKGROUP_BYTES, unsupported};
use crate::value::Scalar;
use crate::world::{MAX_INVOCATIONS, World};
use crate::{InvocationId, Refusal};

/// Every point of a box, with x changing fastest.
fn points([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> + Clone {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

impl<'a> Machine<'a> {
    /// Each workgroup starts with a task shader's `payload`, and `then` is called when it has ended.
    pub fn dispatch(
        &mut self,
        world: &mut World<'a>,
        groups: [u32; 3],
        payload: &[Scalar],
        mut then: impl FnMut(&Self, &mut World<'a>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let size = self.subgroups.workgroup_size.unwrap_or([1; 3]);
        let total = groups.iter().chain(&size).fold(1_usize, |n, &m| n.saturating_mul(m as usize));
        match total {
            0 => return Ok(()),
            1..=MAX_INVOCATIONS => {}
            _ => return Err(unsupported(format_args!("more than {MAX_INVOCATIONS} invocations"))),
        }
        let (count, ports) = (points(size).count(), self.program.inputs.len());
        let mut inputs = Vec::with_capacity(count * ports);
        let last = world.counters.last_workgroups();
        for workgroup in points(groups).filter(|it| !last.contains(it)).chain(last.iter().copied())
        {
            inputs.clear();
            for (index, local) in (0..).zip(points(size)) {
                inputs.extend(self.program.inputs.iter().map(|port| {
                    let Address::BuiltIn(built_in, axis @ 0..3) = port.address else {
                        return Scalar::ANY;
                    };
                    let axis = axis as usize;
                    Scalar::from(match built_in {
                        BuiltIn::NumWorkgroups => groups[axis],
                        BuiltIn::WorkgroupSize => size[axis],
                        BuiltIn::WorkgroupId => workgroup[axis],
                        BuiltIn::LocalInvocationId => local[axis],
                        BuiltIn::LocalInvocationIndex => index,
                        BuiltIn::GlobalInvocationId => workgroup[axis] * size[axis] + local[axis],
                        BuiltIn::DeviceIndex | BuiltIn::DrawIndex | BuiltIn::ViewIndex => 0,
                        _ => return Scalar::ANY,
                    })
                }));
            }
            let batch = points(size).enumerate().map(|(index, local)| {
                Start::live(
                    InvocationId::Compute { workgroup, local },
                    &inputs[index * ports..][..ports],
                )
            });
            self.run_workgroup(world, count, payload, batch)?;
            then(self, world)?;
        }
        Ok(())
    }

    /// Runs a batch of `count` invocations that share new workgroup memory.
    pub fn run_workgroup<'x>(
        &mut self,
        world: &mut World<'a>,
        count: usize,
        payload: &[Scalar],
        batch: impl IntoIterator<Item = Start<'x>>,
    ) -> Result<(), Refusal> {
        world.workgroup.clone_from(&self.program.workgroup);
        if let Some(own) = self.program.payload.filter(|own| own.len == payload.len()) {
            world.workgroup[own.range()].copy_from_slice(payload);
        }
        if self.program.has_workgroup_blocks {
            world.buffers[world.job.buffers.len()] = Buffer::new(&vec![0; WORKGROUP_BYTES].into());
        }
        world.spend(world.workgroup.len() as u64 / 16)?;
        world.repeated_writes.clear();
        let first = world.invocations.len() as Actor + 1;
        let subgroup = |member| self.subgroups.seat(member) / self.subgroups.size;
        world.races.order.start_workgroup(first, (0..count).map(subgroup));
        self.run(world, batch)
    }
}
