//! Image instructions and those that interpolate an input again, between registers and the code that runs them.

use std::cell::RefCell;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::GlslStd450Op::{InterpolateAtCentroid, InterpolateAtOffset, InterpolateAtSample};
use spvfuzz_ir::{Inst, InstRef};

use super::quad::quad_of;
use super::{LaneIndex, Machine};
use crate::draw::Place;
use crate::image::{Action, Bound, Call, Instruction, Span};
use crate::program::{Builder, Handle, Pointer, Slot, Slots, invalid, operand, unsupported};
use crate::value::Scalar;
use crate::world::World;
use crate::{Assumption, InvocationId, Refusal};

pub enum ImageInstruction {
    Image(Box<ImageAccess>),
    /// `place` is an offset or the index of a sample, with its width. Without one it is the centroid.
    Interpolate {
        to: Slots,
        pointer: Slot,
        place: Option<(Slots, u32)>,
    },
}

pub struct ImageAccess {
    inst: Instruction,
    /// Holds a handle, or for a texel pointer a pointer to the image.
    image: Slot,
    operands: Vec<Slots>,
    to: Slots,
    is_relaxed: bool,
    /// By the index of their objects.
    bound: RefCell<FxHashMap<u32, Bound>>,
}

impl ImageInstruction {
    /// Gets every instruction that nothing else has decoded. `to` is where its result goes.
    pub fn decode(builder: &mut Builder, inst: &Inst, to: Slots) -> Result<Self, Refusal> {
        let program = &mut *builder.program;
        if let Some(InterpolateAtOffset | InterpolateAtSample | InterpolateAtCentroid) =
            program.module.glsl_op(inst)
        {
            let place =
                inst.id(3).map(|id| Ok((program.value(id)?, program.number_of(id)?.width())));
            let place = place.transpose()?;
            return Ok(Self::Interpolate {
                to,
                pointer: program.sized(operand(inst, 2)?, 2)?.start,
                place,
            });
        }
        let is_relaxed = inst.result.is_some_and(|id| program.is_relaxed(id));
        let inst = Instruction::resolve(program.module, inst)?;
        let is_pointer = inst.action == Action::Pointer;
        if to.len > 4 || is_pointer && to.len != 2 {
            return Err(invalid("an image instruction has the wrong type"));
        }
        let image = program.sized(inst.image, 1 + usize::from(is_pointer))?.start;
        let operands =
            inst.operands.iter().map(|&id| program.value(id)).collect::<Result<_, _>>()?;
        let bound = RefCell::default();
        Ok(Self::Image(Box::new(ImageAccess { inst, image, operands, to, is_relaxed, bound })))
    }
}

impl<'a> Machine<'a> {
    pub(super) fn image(
        &mut self,
        world: &mut World<'a>,
        instruction: &ImageInstruction,
        origin: InstRef,
        lanes: &[LaneIndex],
    ) -> Result<(), Refusal> {
        let sure = match instruction {
            ImageInstruction::Image(access) if access.inst.needs_quad() => {
                if self.note_derivative(world, origin) {
                    self.quad_lanes(lanes)
                } else {
                    Vec::new()
                }
            }
            _ => Vec::new(),
        };
        for &lane in lanes {
            let done = match *instruction {
                ImageInstruction::Image(ref access) => {
                    let quad = quad_of(&sure, self.lanes[lane].member);
                    self.access_image(world, access, origin, lane, quad)
                }
                ImageInstruction::Interpolate { to, pointer, place } => {
                    self.interpolate_at(lane, to, pointer, place)
                }
            };
            done.map_err(|refusal| self.locate(world, refusal, origin, lane))?;
        }
        Ok(())
    }

    fn access_image(
        &mut self,
        world: &mut World<'a>,
        access: &ImageAccess,
        origin: InstRef,
        lane: LaneIndex,
        quad: Option<[LaneIndex; 4]>,
    ) -> Result<(), Refusal> {
        let ImageAccess { ref inst, image, ref operands, to, .. } = *access;
        let handle = self.lanes[lane].registers[image];
        let quad =
            quad.filter(|quad| quad.iter().all(|&l| self.lanes[l].registers[image] == handle));
        let quad = quad.zip(operands.first()).map(|(quad, coordinate)| {
            quad.map(|lane| {
                SmallVec::<[Scalar; 4]>::from(&self.lanes[lane].registers[coordinate.range()])
            })
        });
        let (agent, registers) = self.agent(world, lane, origin);
        let (program, job) = (agent.program, agent.world.job);
        let handle = access.handle(registers)?;
        let object = program.object(handle.image).ok_or_else(unknown_image)?;
        let is_query = inst.action.is_query();
        let is_relaxed = !is_query
            && !access.is_relaxed
            && program.is_relaxed(object.variable)
            && !agent.world.assume(Assumption::PreciseImage);
        let sampler = program.object(handle.sampler).and_then(|object| object.descriptor.sampler);
        let mut bound = access.bound.borrow_mut();
        let bound = match bound.entry(handle.image) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(vacant) => vacant.insert(Bound::new(agent.world, object, inst)?),
        };
        let values: SmallVec<[&[Scalar]; 4]> =
            operands.iter().map(|slots| &registers[slots.range()]).collect();
        let taint = Scalar::ANY.tainted_by_all(inst.deciding(&values));
        if taint.is_tainted() && matches!(inst.action, Action::Write | Action::Pointer) {
            return Err(taint.misuse("a coordinate is"));
        }
        let call = Call {
            sampler: sampler.map(|index| &job.samplers[index]),
            operands: &values,
            quad: quad.as_ref().map(|quad| quad.each_ref().map(|coordinate| &coordinate[..])),
            pixel: match agent.world.invocation(agent.actor).id {
                InvocationId::Fragment { x, y } => [x, y],
                _ => [0; 2],
            },
            helper: agent.is_helper,
            is_robust: agent.world.robustness.has_images,
            is_relaxed,
        };
        if inst.action == Action::Pointer {
            let pointer = Pointer::new(handle.image, bound.texel_offset(inst, &call)? as u32);
            drop(values);
            pointer.write(registers, to.start);
        } else {
            // Nearly all that leaves a texel unknown makes it poison.
            let spoil = |value: Scalar| if value.is_any() { Scalar::POISON } else { value };
            let result = bound.run(inst, &call, agent)?.map(|value| spoil(value.tainted_by(taint)));
            drop(values);
            registers[to.range()].copy_from_slice(&result[..to.len]);
        }
        Ok(())
    }

    fn interpolate_at(
        &mut self,
        lane: LaneIndex,
        to: Slots,
        pointer: Slot,
        place: Option<(Slots, u32)>,
    ) -> Result<(), Refusal> {
        let lane = &mut self.lanes[lane];
        let pointer = Pointer::read(&lane.registers, pointer);
        let shading = (self.shading.as_ref())
            .filter(|_| pointer.object == Pointer::LOCAL && pointer.is_known())
            .ok_or_else(|| unsupported("interpolating an input that is not known"))?;
        let place = match place.map(|(slots, width)| (&lane.registers[slots.range()], width)) {
            Some((&[x, y], width)) => Place::Offset([x, y].map(|it| Span::of_float(it, width))),
            Some((&[index], _)) => Place::Sample(index),
            _ => Place::Centroid,
        };
        for (slot, from) in to.range().zip(pointer.low as usize..) {
            let input = self.program.inputs.iter().position(|port| port.slot == from);
            let input = input.ok_or_else(|| invalid("what is interpolated is not an input"))?;
            lane.registers[slot] = shading.interpolate(lane.member, input, place);
        }
        Ok(())
    }
}

impl ImageAccess {
    fn handle(&self, registers: &[Scalar]) -> Result<Handle, Refusal> {
        if self.inst.action != Action::Pointer {
            return Handle::read(registers[self.image]).ok_or_else(unknown_image);
        }
        match Pointer::read(registers, self.image) {
            pointer if pointer.object < Pointer::FIRST_OBJECT => Err(pointer.fault()),
            Pointer { object, .. } => Ok(Handle { image: object, sampler: object }),
        }
    }
}

fn unknown_image() -> Refusal {
    unsupported("an image or a sampler that is not known")
}
