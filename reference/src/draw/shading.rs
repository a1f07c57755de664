//! Runs the fragment stage on quads, and hands what comes out to the attachments.
//!
//! A draw has two passes. The first works out the outputs: it runs helper invocations only if the
//! shader can observe them, and lets `OpKill` terminate. The second runs the helpers that a device
//! may have besides, including those that `OpKill` may leave behind. They change no output, but
//! they can hang a device or access memory out of bounds. This pass comes last so that a helper's
//! load allows for every store of the draw.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::BuiltIn;
use spvfuzz_ir::InstRef;

use super::coverage::{Presence, Quad, pixel_of};
use super::target::Targets;
use super::triangle::Screen;
use super::varyings::{Fragment, Source};
use super::vertex::Primitive;
use crate::image::{Leeway, Span};
use crate::machine::{Finish, Machine, Start};
use crate::program::{Address, Port, Slot};
use crate::value::{Number, Scalar};
use crate::world::World;
use crate::{Assumption, InvocationId, Refusal};

/// The offsets at which every device can interpolate, and the coarsest step that it may use.
const SURE_OFFSETS: Span = Span { low: -0.5, high: 0.4375 };
const OFFSET_STEP: f64 = 1.0 / 16.0;

/// Some lanes of a quad, in order.
type Lanes = SmallVec<[usize; 4]>;

/// The fragments of a running batch, whose inputs a shader may ask for again.
pub struct Shading {
    screen: Rc<Screen>,
    inputs: Rc<[(Source, Number)]>,
    /// The fragments come from one of these.
    primitives: SmallVec<[Rc<Primitive>; 2]>,
    members: SmallVec<[([u32; 2], Presence); 4]>,
    /// Whether a fragment's inputs also matter when it is not covered.
    needs_quads: bool,
}

impl Shading {
    /// An input of a member of the batch, at an offset from the centre of its pixel.
    pub fn at_offset(
        &self,
        member: usize,
        input: usize,
        offset: [Scalar; 2],
        width: u32,
    ) -> Scalar {
        let offset = offset.map(|along| Span::of_float(along, width));
        if offset.iter().any(|along| along.hull(SURE_OFFSETS) != SURE_OFFSETS) {
            return Scalar::ANY;
        }
        let offset = offset.map(|along| self.screen.leeway.round(along, OFFSET_STEP));
        let (source, ty) = self.inputs[input];
        let values = self.fragments(member).map(|each| each.value_at(offset, source, ty));
        values.reduce(|a, b| a.join_as(b, ty)).unwrap_or(Scalar::ANY)
    }

    /// Whether a clip plane may cut a primitive that the fragments come from.
    pub fn is_cut(&self) -> bool {
        self.primitives.iter().any(|primitive| primitive.triangle.is_cut())
    }

    fn fragments(&self, member: usize) -> impl Iterator<Item = Fragment<'_>> {
        let (pixel, presence) = self.members[member];
        self.primitives.iter().map(move |primitive| {
            let covered = !self.needs_quads || primitive.triangle.surely_holds(pixel);
            Fragment::new(&self.screen, primitive, pixel, presence, covered)
        })
    }

    fn add_inputs(&self, member: usize, values: &mut Vec<Scalar>) {
        let start = values.len();
        for (index, fragment) in self.fragments(member).enumerate() {
            let own = self.inputs.iter().map(|&(source, ty)| (fragment.value(source, ty), ty));
            if index == 0 {
                values.extend(own.map(|(value, _)| value));
            } else {
                for (all, (value, ty)) in values[start..].iter_mut().zip(own) {
                    *all = all.join_as(value, ty);
                }
            }
        }
    }
}

pub(super) struct Shader<'x, 'a> {
    machine: &'x mut Machine<'a>,
    screen: Rc<Screen>,
    inputs: Rc<[(Source, Number)]>,
    needs_quads: bool,
    sample_mask: Option<Slot>,
    targets: Targets,
    /// The inputs of a batch, kept for its storage.
    values: Vec<Scalar>,
    /// For each primitive, [`Machine::derivatives`] of its first quad.
    derivatives: FxHashMap<usize, BTreeMap<InstRef, u64>>,
    /// The quads of the helper pass, each with the lanes to run.
    helpers: Vec<(Quad, Lanes)>,
}

impl<'x, 'a> Shader<'x, 'a> {
    pub fn new(
        machine: &'x mut Machine<'a>,
        vertex_outputs: &[Port],
        screen: Rc<Screen>,
        mut targets: Targets,
    ) -> Result<Self, Refusal> {
        let program = &machine.program;
        let input = |port: &Port| Ok((Source::of(port, vertex_outputs)?, port.ty));
        let inputs = program.inputs.iter().map(input).collect::<Result<_, Refusal>>()?;
        let is_mask = |port: &&Port| port.address == Address::BuiltIn(BuiltIn::SampleMask, 0);
        let sample_mask = program.outputs.iter().find(is_mask).map(|port| port.slot);
        targets.connect(&program.outputs);
        let needs_quads = program.needs_quads();
        let (values, derivatives, helpers) = Default::default();
        Ok(Self {
            machine,
            screen,
            inputs,
            needs_quads,
            sample_mask,
            targets,
            values,
            derivatives,
            helpers,
        })
    }

    fn run_lanes(
        &mut self,
        world: &mut World<'a>,
        quad: &Quad,
        lanes: &[usize],
        primitives: &[Rc<Primitive>],
    ) -> Result<(), Refusal> {
        let shading = Shading {
            screen: Rc::clone(&self.screen),
            inputs: Rc::clone(&self.inputs),
            primitives: quad.triangles.iter().map(|&index| Rc::clone(&primitives[index])).collect(),
            members: lanes.iter().map(|&n| (pixel_of(quad.origin, n), quad.lanes[n])).collect(),
            needs_quads: self.needs_quads || self.machine.is_helper_pass,
        };
        self.values.clear();
        (0..lanes.len()).for_each(|member| shading.add_inputs(member, &mut self.values));
        world.spend((self.values.len() * quad.triangles.len()) as u64)?;
        let count = self.inputs.len();
        let batch = lanes.iter().enumerate().map(|(member, &lane)| {
            let ([x, y], presence) = (pixel_of(quad.origin, lane), quad.lanes[lane]);
            Start {
                id: InvocationId::Fragment { x, y },
                helper: (presence != Presence::Possible).then_some(presence != Presence::Certain),
                stands_in: presence == Presence::StandIn,
                inputs: &self.values[member * count..][..count],
            }
        });
        self.machine.shading = Some(shading);
        self.machine.run(world, batch)
    }

    pub fn shade(
        &mut self,
        world: &mut World<'a>,
        quad: &Quad,
        primitives: &[Rc<Primitive>],
    ) -> Result<(), Refusal> {
        let lanes = (0..4).filter(|&lane| self.needs_quads || quad.lanes[lane].may_write());
        let lanes: Lanes = lanes.collect();
        self.run_lanes(world, quad, &lanes, primitives)?;
        // As a device, the reference makes one legal choice, which is to have no further helpers.
        // A run that doubts assumptions is of a job whose helpers have been judged already.
        if world.leeway != Leeway::None && !world.is_doubting() {
            self.queue_helpers(quad, &lanes);
        }
        let taken = self.machine.derivatives();
        for &index in quad.triangles.iter().filter(|_| self.needs_quads) {
            let first = self.derivatives.entry(index).or_insert_with(|| taken.clone());
            for inst in first.keys().chain(taken.keys()) {
                if first.get(inst) != taken.get(inst) && !world.assume(Assumption::QuadDerivatives)
                {
                    world.unsettled.add_derivative(*inst);
                }
            }
        }
        for (&lane, finish) in lanes.iter().zip(self.machine.finishes()) {
            let kept = self.is_kept(&finish);
            if quad.lanes[lane].may_write() && kept != Some(false) {
                let is_last = quad.lanes[lane] == Presence::Certain && !quad.unordered[lane];
                let (pixel, certain) = (pixel_of(quad.origin, lane), is_last && kept.is_some());
                self.targets.write(world, pixel, finish.registers, finish.actor, certain);
            }
        }
        Ok(())
    }

    /// Notes which lanes of the quad that has just been shaded need the helper pass.
    fn queue_helpers(&mut self, quad: &Quad, shaded: &[usize]) {
        let mut has_killed = [false; 4];
        for (&lane, finish) in shaded.iter().zip(self.machine.finishes()) {
            has_killed[lane] = finish.has_killed;
        }
        let is_needed = |&lane: &usize| match self.needs_quads {
            true => has_killed.contains(&true),
            false => has_killed[lane] || quad.lanes[lane] != Presence::Certain,
        };
        let lanes: Lanes = (0..4).filter(is_needed).collect();
        if !lanes.is_empty() {
            self.helpers.push((quad.clone(), lanes));
        }
    }

    /// The helper pass. A device need not run these invocations, so no fault in them is certain.
    pub fn run_helpers(
        mut self,
        world: &mut World<'a>,
        primitives: &[Rc<Primitive>],
    ) -> Result<(), Refusal> {
        // No output depends on this pass, so none rests on what it assumes.
        let assumptions = world.assumptions.clone();
        self.machine.is_helper_pass = true;
        let outcome = std::mem::take(&mut self.helpers)
            .iter()
            .try_for_each(|(quad, lanes)| self.run_lanes(world, quad, lanes, primitives));
        self.machine.is_helper_pass = false;
        world.assumptions = assumptions;
        outcome.map_err(|refusal| {
            let refusal = match refusal {
                Refusal::Undefined(cause) => Refusal::MaybeUndefined(cause),
                Refusal::OutOfSteps => Refusal::MayNotEnd("the reference ran out of steps".into()),
                other => other,
            };
            refusal.with(" (in a helper invocation, which `OpKill` may also leave running)")
        })
    }

    /// Frees the pixels of a quad that is not shaded.
    pub fn skip(&self, world: &mut World, quad: &Quad) {
        for lane in (0..4).filter(|&lane| quad.lanes[lane].may_write()) {
            self.targets.write(world, pixel_of(quad.origin, lane), &[], 0, true);
        }
    }

    /// Whether a fragment survives both discarding and its sample mask, if that is known.
    fn is_kept(&self, finish: &Finish) -> Option<bool> {
        let mask = self.sample_mask.and_then(|slot| finish.registers.get(slot));
        let masked = mask.map_or(Some(false), |mask| mask.bits().map(|bits| bits & 1 == 0));
        match (finish.discarded, masked) {
            (Some(true), _) | (_, Some(true)) => Some(false),
            (Some(false), Some(false)) => Some(true),
            _ => None,
        }
    }
}
