//! Runs the steps of a block.

use spirv::BuiltIn;
use spvfuzz_ir::{InstRef, Op};

use super::{Emission, Lane, LaneIndex, Machine, Member};
use crate::memory::{Agent, Classes};
use crate::program::{Action, Address, Effect, Joint, Port, Step, unsupported};
use crate::value::Scalar;
use crate::world::World;
use crate::{Assumption, Refusal};

impl Lane {
    pub(super) fn demote(&mut self, inputs: &[Port]) {
        self.demoted = Some(true);
        // Whether the built-in follows depends on how it is declared and loaded.
        let built_in = Address::BuiltIn(BuiltIn::HelperInvocation, 0);
        for port in inputs.iter().filter(|port| port.address == built_in) {
            self.registers[port.slot] = Scalar::ANY;
        }
    }

    fn is_helper(&self, member: &Member) -> Option<bool> {
        match (member.helper, self.demoted) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (Some(false), demoted) => demoted,
            (None, _) => None,
        }
    }
}

impl<'a> Machine<'a> {
    #[inline]
    pub(super) fn run_steps(
        &mut self,
        world: &mut World<'a>,
        steps: &[Step],
        lane: LaneIndex,
    ) -> Result<(), Refusal> {
        let mut registers = &mut self.lanes[lane].registers[..];
        for step in steps {
            let done = match &step.action {
                Action::Register(op) => {
                    op.run(registers, &self.program.register_types, &mut world.steps)
                }
                Action::Effect(effect) => {
                    let done = self.cause(world, effect, step.origin, lane);
                    registers = &mut self.lanes[lane].registers;
                    done
                }
            };
            if let Err(refusal) = done {
                return Err(self.locate(world, refusal, step.origin, lane));
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn cause(
        &mut self,
        world: &mut World<'a>,
        effect: &Effect,
        origin: InstRef,
        index: LaneIndex,
    ) -> Result<(), Refusal> {
        let lane = &mut self.lanes[index];
        let member = &self.members[lane.member];
        match *effect {
            Effect::Shared(ref op) => {
                let (mut agent, registers) = self.agent(world, index, origin);
                agent.run(op, registers)?;
            }
            Effect::Fence(semantics) => {
                let classes = semantics.acquires.with(semantics.releases);
                if world.has_atomics && member.helper == Some(false) {
                    world.handovers.fence(member.actor, semantics, world.races.order.tick());
                    if member.lanes == 1 {
                        world.counters.fence(member.actor, semantics, &world.races.order);
                    }
                }
                lane.unfenced = lane.unfenced.without(classes);
                lane.fenced = lane.fenced.with(classes);
            }
            Effect::Demote => lane.demote(&self.program.inputs),
            Effect::Emit(ref slots) => {
                let op = self.program.module[origin].op;
                let is_written = |port: &Port| world.workgroup[port.slot] != Scalar::SURE_POISON;
                if member.lanes > 1 {
                    return Err(unsupported("an output of primitives that may or may not happen"));
                } else if op == Op::SetMeshOutputsEXT
                    && self.emissions.is_empty()
                    && self.program.outputs.iter().any(is_written)
                {
                    return Err(Refusal::Undefined("an output was written before".to_owned()));
                }
                world.spend(slots.len() as u64)?;
                let values = slots.iter().map(|&slot| lane.registers[slot]).collect();
                self.emissions.push(Emission { member: lane.member, op, origin, values });
            }
            Effect::IsHelper(to) => {
                lane.registers[to] =
                    Scalar::from_truth(lane.is_helper(member).filter(|_| !member.stands_in))
            }
            Effect::Expose(slots, ty) => {
                for value in &mut lane.registers[slots.range()] {
                    if self.program.modes.may_lose(*value, ty)
                        && !world.assume(Assumption::FloatBits)
                    {
                        *value = value.without_special_bits(ty.width());
                    }
                }
            }
            Effect::Trace(..) if self.is_helper_pass => {}
            Effect::Trace(id, slots) => {
                let types = &self.program.register_types[slots.range()];
                let by = world.invocation(member.actor);
                world.tracer.record(by, id, &lane.registers[slots.range()], types);
            }
        }
        Ok(())
    }

    /// A lane's way to shared memory, and its registers.
    pub(super) fn agent<'x>(
        &'x mut self,
        world: &'x mut World<'a>,
        lane: LaneIndex,
        origin: InstRef,
    ) -> (Agent<'x, 'a>, &'x mut [Scalar]) {
        let lane = &mut self.lanes[lane];
        let member = &self.members[lane.member];
        let helper = if self.is_helper_pass { Some(true) } else { lane.is_helper(member) };
        let agent = Agent {
            world,
            program: &self.program,
            actor: member.actor,
            origin,
            is_certain: member.lanes == 1 && helper == Some(false),
            is_helper: helper == Some(true),
            unfenced: &mut lane.unfenced,
        };
        (agent, &mut lane.registers)
    }

    /// Runs an instruction for some lanes together. There is at least one.
    pub(super) fn run_joint(
        &mut self,
        world: &mut World<'a>,
        joint: &Joint,
        origin: InstRef,
        lanes: &mut Vec<LaneIndex>,
    ) -> Result<(), Refusal> {
        let done = match *joint {
            Joint::Call(start) => {
                let depth = self.course.enter_call(origin);
                *lanes = self.call(world, start, std::mem::take(lanes))?;
                self.course.leave_call(depth);
                return Ok(());
            }
            Joint::Image(ref instruction) => return self.image(world, instruction, origin, lanes),
            Joint::Barrier { whole_workgroup: true, .. } => self.workgroup_barrier(world, lanes),
            Joint::Barrier { classes, .. } => {
                self.subgroup_barrier(world, lanes, classes);
                Ok(())
            }
            Joint::Uniform { index, is_descriptor } => {
                self.check_uniform(world, origin, lanes, index, is_descriptor)
            }
            Joint::Subgroup(ref op) => {
                // Each lane looks at its whole subgroup.
                world.spend(
                    ((lanes.len() * self.subgroups.size + self.members.len()) / 16) as u64,
                )?;
                self.subgroups.rely_on_layout(self.program.stage.shader, world);
                self.has_run_subgroup_op = true;
                self.subgroup_op(lanes, op)
            }
            Joint::Cooperate(ref cooperation) => self.cooperate(world, cooperation, origin, lanes),
            Joint::Derivative(ref derivative) => {
                let is_known = self.note_derivative(world, origin);
                self.derivative(lanes, derivative, is_known)
            }
        };
        done.map_err(|refusal| self.locate(world, refusal, origin, lanes[0]))
    }

    /// What some of these lanes have fenced, and none has touched since its own last fence.
    fn fenced_by(&self, lanes: impl Iterator<Item = LaneIndex>) -> Classes {
        let lanes = lanes.map(|lane| &self.lanes[lane]);
        let both = |(fenced, unfenced): (Classes, Classes), lane: &Lane| {
            (fenced.with(lane.fenced), unfenced.with(lane.unfenced))
        };
        let (fenced, unfenced) = lanes.fold(Default::default(), both);
        fenced.without(unfenced)
    }

    fn workgroup_barrier(&mut self, world: &mut World, lanes: &[LaneIndex]) -> Result<(), Refusal> {
        if self.members.len() == 1 {
            return Ok(());
        }
        if !self.is_whole(lanes) {
            let cause = "a barrier in divergent flow, which not all of the workgroup reaches";
            return Err(Refusal::Undefined(cause.to_owned()));
        }
        if !self.course.is_uniform() && !self.reconverges() {
            let cause =
                "a barrier after divergent flow, from which the workgroup need not reconverge";
            return Err(Refusal::Undefined(cause.to_owned()));
        }
        world.has_barriers = true;
        world.races.order.barrier(None, self.fenced_by(lanes.iter().copied()));
        for &lane in lanes {
            self.lanes[lane].fenced = Classes::NONE;
        }
        Ok(())
    }

    /// It orders nothing unless it is known who takes part.
    fn subgroup_barrier(&mut self, world: &mut World, lanes: &[LaneIndex], classes: Classes) {
        if !self.subgroups.is_known || self.subgroups.workgroup_size.is_none() {
            return;
        }
        world.has_barriers = true;
        self.subgroups.rely_on_layout(self.program.stage.shader, world);
        let sure = self.sure_lanes(lanes);
        let each = sure.chunks(self.subgroups.size).zip(self.attendance(&sure));
        for (index, (subgroup, (is_whole, _))) in each.enumerate() {
            let is_converged = self.subgroups.is_fixed || self.is_converged(index);
            if is_converged && is_whole {
                let fenced = self.fenced_by(subgroup.iter().flatten().copied());
                world.races.order.barrier(Some(index), classes.with(fenced));
            }
        }
    }

    /// Adds where and for whom to a refusal.
    #[cold]
    pub(super) fn locate(
        &self,
        world: &World,
        refusal: Refusal,
        origin: InstRef,
        lane: LaneIndex,
    ) -> Refusal {
        let member = &self.members[self.lanes[lane].member];
        let (inst, who) = (self.program.describe(origin), world.invocation(member.actor));
        let doubt = if member.lanes > 1 { ", after a branch that may go either way" } else { "" };
        refusal.with(format_args!(", at {inst} in {who}{doubt}"))
    }
}
