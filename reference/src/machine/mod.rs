//! Runs the invocations of one stage, a batch at a time.
//!
//! A batch is a workgroup, or some vertices or fragments. Its members go through the blocks in
//! lockstep. Each has one lane, or several while it follows every side of an uncertain branch.

mod compute;
mod cooperate;
mod course;
mod flow;
mod fork;
mod image;
mod loops;
mod quad;
mod reduce;
mod step;
mod subgroup;
mod topology;
mod uniform;

use std::collections::BTreeMap;

use spirv::BuiltIn;
use spvfuzz_ir::{InstRef, Op};

pub use image::ImageInstruction;

use crate::draw::Shading;
use crate::memory::{Actor, Classes};
use crate::program::{Address, Program, unsupported};
use crate::value::Scalar;
use crate::world::World;
use crate::{InvocationId, Refusal};
use course::Course;
use loops::LoopCounter;
use topology::Subgroups;

/// The most scalars in the registers of all lanes together.
const MAX_REGISTERS: usize = 1 << 25;

/// An index into [`Machine::lanes`].
type LaneIndex = usize;

/// An invocation that is about to run.
pub struct Start<'x> {
    pub id: InvocationId,
    /// Whether it is a helper. `None` for a fragment that may or may not be covered.
    pub helper: Option<bool>,
    /// Set for a helper that on a device may be the real fragment, and so may see itself as either.
    pub stands_in: bool,
    /// One for each of the program's inputs. The machine fills in `HelperInvocation` and the
    /// subgroup built-ins, whatever is given for them.
    pub inputs: &'x [Scalar],
}

impl<'x> Start<'x> {
    /// One that is no helper.
    pub fn live(id: InvocationId, inputs: &'x [Scalar]) -> Self {
        Self { id, helper: Some(false), stands_in: false, inputs }
    }
}

/// An invocation that has run.
pub struct Finish<'x> {
    pub actor: Actor,
    /// Whether it was killed or demoted. `None` if it may have been.
    pub discarded: Option<bool>,
    /// Whether it may have executed `OpKill`, after which a device may run it on as a helper.
    pub has_killed: bool,
    /// Its outputs are at their ports' slots. Empty if it is sure to have been killed.
    pub registers: &'x [Scalar],
}

/// A vertex, the end of a strip, or the counts of a task or mesh shader.
pub struct Emission {
    /// The index in the batch of the invocation that made it.
    pub member: usize,
    pub op: Op,
    pub origin: InstRef,
    pub values: Vec<Scalar>,
}

struct Lane {
    registers: Vec<Scalar>,
    /// Its index in the batch.
    member: usize,
    demoted: Option<bool>,
    /// The memory that it has touched since its last fence.
    unfenced: Classes,
    /// The memory that it has fenced since the last barrier.
    fenced: Classes,
}

struct Member {
    actor: Actor,
    helper: Option<bool>,
    stands_in: bool,
    /// How many lanes stand for it, killed ones included.
    lanes: u32,
    forks: u32,
    has_killed: bool,
    /// The lane that has reached the end.
    finished: Option<LaneIndex>,
}

pub struct Machine<'a> {
    pub program: Program<'a>,
    /// Where the fragments of the batch come from.
    pub shading: Option<Shading>,
    /// While this is set, no member of a batch writes to memory, and `OpKill` only demotes.
    pub is_helper_pass: bool,
    /// Those of the last batch.
    pub emissions: Vec<Emission>,
    /// Whether the running batch has executed a subgroup operation.
    has_run_subgroup_op: bool,
    subgroups: Subgroups,
    members: Vec<Member>,
    lanes: Vec<Lane>,
    spare_lanes: Vec<LaneIndex>,
    /// Empty lists, kept for their storage.
    spare_lists: Vec<Vec<LaneIndex>>,
    loops: LoopCounter,
    course: Course,
}

impl<'a> Machine<'a> {
    pub fn new(mut program: Program<'a>, world: &World) -> Result<Self, Refusal> {
        let subgroups = Subgroups::new(&mut program, world)?;
        let (members, lanes, spare_lanes, spare_lists, loops, course) = Default::default();
        Ok(Self {
            program,
            shading: None,
            is_helper_pass: false,
            emissions: Vec::new(),
            has_run_subgroup_op: false,
            subgroups,
            members,
            lanes,
            spare_lanes,
            spare_lists,
            loops,
            course,
        })
    }

    /// Runs a batch. The fragments of a quad are neighbours in it. If the program needs quads, they
    /// all come in fours: upper left, upper right, lower left, lower right.
    pub fn run<'x>(
        &mut self,
        world: &mut World<'a>,
        batch: impl IntoIterator<Item = Start<'x>>,
    ) -> Result<(), Refusal> {
        let entry = self.program.entry_function()?;
        self.members.clear();
        self.emissions.clear();
        self.spare_lanes.clear();
        self.spare_lanes.extend((0..self.lanes.len()).rev());
        self.loops.restart();
        self.has_run_subgroup_op = false;
        let mut lanes = self.list();
        for start in batch {
            lanes.push(self.start(world, &start)?);
        }
        let seats = self.subgroups.seat_count(self.members.len());
        self.course.restart(seats.div_ceil(self.subgroups.span()));
        let lanes = self.call(world, entry.start, lanes)?;
        for &lane in &lanes {
            self.members[self.lanes[lane].member].finished = Some(lane);
        }
        self.recycle(lanes);
        let work = self.loops.work(self.program.stage.stage, self.subgroups.size);
        world.loop_work = world.loop_work.max(work.saturating_add(entry.loops));
        Ok(())
    }

    /// For each derivative, a number that is equal for batches that took the same instances of it.
    pub fn derivatives(&self) -> &BTreeMap<InstRef, u64> {
        &self.course.derivatives
    }

    /// How the members of the last batch ended, in its order.
    pub fn finishes(&self) -> impl Iterator<Item = Finish<'_>> {
        self.members.iter().map(|member| {
            let lane = member.finished.map(|lane| &self.lanes[lane]);
            let discarded = match lane.map_or(Some(true), |lane| lane.demoted) {
                Some(false) if member.lanes > 1 => None,
                discarded => discarded,
            };
            let registers = lane.map_or(&[][..], |lane| &lane.registers);
            Finish { actor: member.actor, discarded, has_killed: member.has_killed, registers }
        })
    }

    /// The registers that the first member of the last batch ended with.
    pub fn registers(&self) -> &[Scalar] {
        self.finishes().next().map_or(&[], |finish| finish.registers)
    }

    fn start(&mut self, world: &mut World, start: &Start) -> Result<LaneIndex, Refusal> {
        let (index, member) = (self.spare_lane()?, self.members.len());
        let (actor, &Start { helper, stands_in, .. }) = (world.enrol(start.id)?, start);
        self.members.push(Member {
            actor,
            helper,
            stands_in,
            lanes: 1,
            forks: 0,
            has_killed: false,
            finished: None,
        });
        self.loops.add(start.id, self.subgroups.size);
        let lane = &mut self.lanes[index];
        (lane.member, lane.demoted) = (member, Some(false));
        (lane.unfenced, lane.fenced) = (Classes::NONE, Classes::NONE);
        for private in &self.program.privates {
            lane.registers[private.range()]
                .copy_from_slice(&self.program.template[private.range()]);
            world.spend(private.len as u64 / 16)?;
        }
        for (port, &given) in self.program.inputs.iter().zip(start.inputs) {
            lane.registers[port.slot] = match port.address {
                Address::BuiltIn(BuiltIn::HelperInvocation, _) => {
                    Scalar::from_truth(helper.filter(|_| !stands_in))
                }
                Address::BuiltIn(built_in, part) => {
                    let own = self.subgroups.built_in(built_in, part, member);
                    if member == 0 && own.is_some() && built_in != BuiltIn::SubgroupSize {
                        self.subgroups.rely_on_layout(self.program.stage.shader, world);
                    }
                    own.unwrap_or(given)
                }
                Address::Location { .. } => given,
            };
        }
        Ok(index)
    }

    /// A lane whose constants are in place. Its other registers hold leftovers.
    fn spare_lane(&mut self) -> Result<LaneIndex, Refusal> {
        if let Some(lane) = self.spare_lanes.pop() {
            return Ok(lane);
        }
        self.check_room(self.lanes.len() + 1)?;
        let (registers, none) = (self.program.template.clone(), Classes::NONE);
        self.lanes.push(Lane { registers, member: 0, demoted: None, unfenced: none, fenced: none });
        Ok(self.lanes.len() - 1)
    }

    /// Gives every lane, and the workgroup, what decoding has added.
    fn grow(&mut self, world: &mut World) -> Result<(), Refusal> {
        self.check_room(self.lanes.len())?;
        for lane in &mut self.lanes {
            lane.registers.extend_from_slice(&self.program.template[lane.registers.len()..]);
        }
        let added = self.program.workgroup.get(world.workgroup.len()..).unwrap_or_default();
        world.workgroup.extend_from_slice(added);
        Ok(())
    }

    fn check_room(&self, lanes: usize) -> Result<(), Refusal> {
        if lanes * self.program.template.len() > MAX_REGISTERS {
            return Err(unsupported(format_args!("more than {MAX_REGISTERS} scalars at once")));
        }
        Ok(())
    }

    fn list(&mut self) -> Vec<LaneIndex> {
        self.spare_lists.pop().unwrap_or_default()
    }

    fn recycle(&mut self, mut list: Vec<LaneIndex>) {
        list.clear();
        self.spare_lists.push(list);
    }

    /// Whether every member is among these lanes, and on no other path.
    fn is_whole(&self, lanes: &[LaneIndex]) -> bool {
        lanes.len() == self.members.len() && self.members.iter().all(|member| member.lanes == 1)
    }

    /// Whether a device has the same lanes together here as the machine does.
    fn reconverges(&self) -> bool {
        self.subgroups.is_maximal && !self.course.is_in_divergent_switch()
    }

    /// Whether a subgroup or a quad whose members are all here is sure to be converged on a device.
    fn is_converged(&self, group: usize) -> bool {
        !self.course.has_diverged(group) || self.reconverges()
    }

    /// [`Machine::sure_lanes`] for a batch of fragments, or none if they may not be converged.
    fn quad_lanes(&self, lanes: &[LaneIndex]) -> Vec<Option<LaneIndex>> {
        if self.is_converged(0) { self.sure_lanes(lanes) } else { Vec::new() }
    }

    /// For each seat, its member's lane if that is sure to be among these, and on no other path.
    fn sure_lanes(&self, lanes: &[LaneIndex]) -> Vec<Option<LaneIndex>> {
        let mut by_seat = vec![None; self.subgroups.seat_count(self.members.len())];
        for &lane in lanes {
            let member = self.lanes[lane].member;
            by_seat[self.subgroups.seat(member)] =
                (self.members[member].lanes == 1).then_some(lane);
        }
        by_seat
    }

    /// For each subgroup: whether none of its members is missing from `sure`, and none has forked.
    fn attendance(&self, sure: &[Option<LaneIndex>]) -> Vec<(bool, bool)> {
        let mut each = vec![(true, true); sure.len().div_ceil(self.subgroups.size)];
        for (index, member) in self.members.iter().enumerate() {
            let seat = self.subgroups.seat(index);
            let (is_whole, is_sure) = &mut each[seat / self.subgroups.size];
            *is_whole &= sure[seat].is_some();
            *is_sure &= member.lanes == 1;
        }
        each
    }
}
