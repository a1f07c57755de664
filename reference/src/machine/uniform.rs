//! Checks the indices on which Vulkan requires invocations to agree.

use spvfuzz_ir::InstRef;
use spvfuzz_job::Stage;

use super::{LaneIndex, Machine};
use crate::Refusal;
use crate::program::Slot;
use crate::world::World;

impl Machine<'_> {
    /// An index into push constants has to be uniform in the workgroup or the draw (VUID 04745).
    /// For a descriptor without `NonUniform`, it is enough that each subgroup agrees, unless
    /// subgroups have one invocation (VUID 10148 and 10149).
    pub(super) fn check_uniform(
        &self,
        world: &mut World,
        origin: InstRef,
        lanes: &[LaneIndex],
        index: Slot,
        is_descriptor: bool,
    ) -> Result<(), Refusal> {
        let value = |&lane: &LaneIndex| self.lanes[lane].registers[index].bits();
        let stage = self.program.stage.stage;
        // A batch is a whole workgroup, but only a part of a draw.
        let agreed = value(&lanes[0]).map(|own| match stage {
            Stage::Compute => own,
            _ => {
                let instance = self.course.instance((stage as u8, origin, index));
                *world.uniform_indices.entry(instance).or_insert(own)
            }
        });
        if agreed.is_some() && lanes.iter().all(|lane| value(lane) == agreed) {
            return Ok(());
        }
        let is_known = lanes.iter().all(|lane| value(lane).is_some());
        // The subgroups of a draw may be any parts of it, so a shader can keep an index uniform in
        // them only by means of a subgroup operation.
        let subgroups_count = is_descriptor
            && self.subgroups.size > 1
            && (stage == Stage::Compute || self.has_run_subgroup_op);
        let subgroup_of =
            |&lane: &LaneIndex| self.subgroups.seat(self.lanes[lane].member) / self.subgroups.size;
        let subgroups_agree = subgroups_count && is_known && {
            let mut choices = Vec::from_iter(lanes.iter().map(|it| (subgroup_of(it), value(it))));
            choices.sort_unstable();
            choices.is_sorted_by(|a, b| a.0 != b.0 || a.1 == b.1)
        };
        if subgroups_agree && self.subgroups.is_fixed {
            return Ok(());
        }
        // A device may form other subgroups than these, and then the index need not be uniform.
        let cause = "an index into push constants, or into descriptors without NonUniform, \
                     may differ between invocations";
        Err(Refusal::undefined(is_known && !subgroups_agree, cause.to_owned()))
    }
}
