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
use spirv::{BuiltIn, ExecutionMode as Mode};
use spvfuzz_ir::InstRef;
use spvfuzz_job::Graphics;

use super::coverage::{Presence, Quad, pixel_of};
use super::depth_stencil::{Outcome, Tested, Tests};
use super::samples::Sample;
use super::setup::Primitive;
use super::target::Targets;
use super::triangle::Screen;
use super::varyings::{Fragment, Source};
use crate::image::{Leeway, Span};
use crate::machine::{Finish, Machine, Start};
use crate::program::{Address, Port, Program, Slot};
use crate::value::{Number, Scalar};
use crate::world::World;
use crate::{Assumption, InvocationId, Refusal};

/// The offsets at which every device can interpolate, and the coarsest step that it may use.
const SURE_OFFSETS: Span = Span { low: -0.5, high: 0.4375 };
const OFFSET_STEP: f64 = 1.0 / 16.0;

/// Some lanes of a quad, in order.
type Lanes = SmallVec<[usize; 4]>;

/// Where in its pixel a shader asks for an input.
#[derive(Clone, Copy)]
pub enum Place {
    Offset([Span; 2]),
    Sample(Scalar),
    Centroid,
}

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
    /// An input of a member of the batch, interpolated again.
    pub fn interpolate(&self, member: usize, input: usize, place: Place) -> Scalar {
        let (leeway, count) = (self.screen.leeway, self.screen.sample.count);
        let anywhere = [Span::around(0.0, leeway.of(0.5)); 2];
        let offset = match place {
            Place::Offset(offset)
                if offset.iter().all(|it| it.hull(SURE_OFFSETS) == SURE_OFFSETS) =>
            {
                offset.map(|along| leeway.round(along, OFFSET_STEP))
            }
            Place::Sample(index) if index.int(32).unsigned().1 < count.into() => {
                let location = |index| Sample { index: index as u32, count }.location();
                index.bits().map_or(anywhere, |own| location(own).map(|at| Span::exact(at - 0.5)))
            }
            Place::Centroid => anywhere,
            Place::Offset(_) => return Scalar::ANY,
            Place::Sample(_) => return Scalar::POISON,
        };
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

/// Draws one sample of each pixel.
pub(super) struct Shader {
    screen: Rc<Screen>,
    inputs: Rc<[(Source, Number)]>,
    needs_quads: bool,
    /// The registers of built-in outputs.
    sample_mask: Option<Slot>,
    depth: Option<Slot>,
    stencil_reference: Option<Slot>,
    /// Whether it promises on which side of the interpolated depth its own lies.
    has_depth_hint: bool,
    has_early_tests: bool,
    targets: Targets,
    tests: Tests,
    /// The inputs of a batch, kept for its storage.
    values: Vec<Scalar>,
    /// For each primitive, [`Machine::derivatives`] of its first quad.
    derivatives: FxHashMap<usize, BTreeMap<InstRef, u64>>,
    /// The quads of the helper pass, each with the lanes to run.
    helpers: Vec<(Quad, Lanes)>,
}

impl Shader {
    pub fn new(
        world: &World,
        program: &Program,
        graphics: &Graphics,
        fed_by: &[Port],
        screen: Rc<Screen>,
    ) -> Result<Self, Refusal> {
        let input = |port: &Port| Ok((Source::of(port, fed_by, &screen, program.rate)?, port.ty));
        let inputs = program.inputs.iter().map(input).collect::<Result<_, Refusal>>()?;
        let output = |name| {
            let mut outputs = program.outputs.iter();
            outputs.find(|port| port.address == Address::BuiltIn(name, 0)).map(|port| port.slot)
        };
        let hints = [Mode::DepthGreater, Mode::DepthLess, Mode::DepthUnchanged];
        let (values, derivatives, helpers) = Default::default();
        Ok(Self {
            inputs,
            needs_quads: program.needs_quads(),
            sample_mask: output(BuiltIn::SampleMask),
            depth: output(BuiltIn::FragDepth),
            stencil_reference: output(BuiltIn::FragStencilRefEXT),
            has_depth_hint: hints.into_iter().any(|mode| program.has_mode(mode)),
            has_early_tests: program.has_mode(Mode::EarlyFragmentTests),
            targets: Targets::new(world, graphics, screen.sample.index, &program.outputs)?,
            tests: Tests::new(world, graphics, &screen)?,
            screen,
            values,
            derivatives,
            helpers,
        })
    }

    fn run_lanes<'a>(
        &mut self,
        world: &mut World<'a>,
        machine: &mut Machine<'a>,
        quad: &Quad,
        lanes: &[usize],
        primitives: &[Rc<Primitive>],
    ) -> Result<(), Refusal> {
        let shading = Shading {
            screen: Rc::clone(&self.screen),
            inputs: Rc::clone(&self.inputs),
            primitives: quad.triangles.iter().map(|&index| Rc::clone(&primitives[index])).collect(),
            members: lanes.iter().map(|&n| (pixel_of(quad.origin, n), quad.lanes[n])).collect(),
            needs_quads: self.needs_quads || machine.is_helper_pass,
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
        machine.shading = Some(shading);
        machine.run(world, batch)
    }

    pub fn shade<'a>(
        &mut self,
        world: &mut World<'a>,
        machine: &mut Machine<'a>,
        mut quad: Quad,
        primitives: &[Rc<Primitive>],
    ) -> Result<(), Refusal> {
        let rasterized = quad.lanes;
        let tested = [0, 1, 2, 3].map(|lane| self.tested(&quad, lane, primitives));
        let early = tested
            .map(|own| own.filter(|_| self.has_early_tests).map(|it| self.tests.run(world, &it)));
        for (lane, outcome) in early.iter().enumerate() {
            match outcome.map(|own| own.passes) {
                // A device may have tested it against another depth or stencil.
                Some(_) if quad.unordered[lane] => quad.lanes[lane] = Presence::Possible,
                Some(Some(false)) => quad.lanes[lane] = Presence::StandIn,
                Some(None) => quad.lanes[lane] = Presence::Possible,
                Some(Some(true)) | None => {}
            }
        }
        let quad = &quad;
        let lanes = (0..4).filter(|&lane| self.needs_quads || rasterized[lane].may_write());
        let lanes: Lanes = lanes.collect();
        self.run_lanes(world, machine, quad, &lanes, primitives)?;
        // As a device, the reference makes one legal choice, which is to have no further helpers.
        // A run that doubts assumptions is of a job whose helpers have been judged already.
        if world.leeway != Leeway::None && !world.is_doubting() {
            self.queue_helpers(machine, quad, &lanes);
        }
        let taken = machine.derivatives();
        for &index in quad.triangles.iter().filter(|_| self.needs_quads) {
            let first = self.derivatives.entry(index).or_insert_with(|| taken.clone());
            for inst in first.keys().chain(taken.keys()) {
                if first.get(inst) != taken.get(inst) && !world.assume(Assumption::QuadDerivatives)
                {
                    world.unsettled.add_derivative(*inst);
                }
            }
        }
        for (&lane, finish) in lanes.iter().zip(machine.finishes()) {
            let (pixel, is_there) =
                (pixel_of(quad.origin, lane), rasterized[lane] == Presence::Certain);
            let (kept, is_unordered) = (self.is_kept(&finish), quad.unordered[lane]);
            if !rasterized[lane].may_write() {
                continue;
            } else if is_unordered && (self.tests.are_on() || self.targets.blend.is_some()) {
                self.free(world, pixel);
                continue;
            }
            let mut passes = Some(true);
            if let Some(outcome) = early[lane] {
                // A device may apply the shader's sample mask before it writes the depth.
                let certain = is_there && (self.sample_mask.is_none() || kept == Some(true));
                self.tests.write(world, pixel, outcome, finish.actor, certain);
                passes = outcome.passes;
            } else if let Some(tested) = tested[lane].filter(|_| kept != Some(false)) {
                let outcome = self.test_late(world, tested, &finish);
                self.tests.write(world, pixel, outcome, finish.actor, is_there && kept.is_some());
                passes = outcome.passes;
            }
            if kept != Some(false) && passes != Some(false) {
                let certain = is_there && !is_unordered && kept.and(passes).is_some();
                self.targets.write(world, pixel, finish.registers, finish.actor, certain);
            }
        }
        Ok(())
    }

    /// What the tests get for a lane before it is shaded. `None` if there is nothing to test.
    fn tested(&self, quad: &Quad, lane: usize, primitives: &[Rc<Primitive>]) -> Option<Tested> {
        (self.tests.are_on() && quad.lanes[lane].may_write()).then_some(())?;
        let (pixel, own) =
            (pixel_of(quad.origin, lane), quad.triangles.iter().map(|&it| &primitives[it]));
        let depths = own
            .clone()
            .map(|it| Fragment::new(&self.screen, it, pixel, quad.lanes[lane], true).depth());
        let faces = own.map(|primitive| primitive.triangle.front_facing);
        Some(Tested {
            pixel,
            depth: depths.fold(Span::EMPTY, Span::hull),
            front_facing: faces.reduce(|one, other| one.filter(|_| one == other))?,
            replaced_depth: None,
            replaced_reference: None,
        })
    }

    fn test_late(&self, world: &mut World, tested: Tested, finish: &Finish) -> Outcome {
        let [depth, replaced_reference] = [self.depth, self.stencil_reference]
            .map(|slot| slot.and_then(|slot| finish.registers.get(slot).copied()));
        let replaced = depth.iter().chain(&replaced_reference);
        world.spoiled_stores += replaced.filter(|own| own.is_surely_tainted()).count() as u64;
        let replaced_depth = depth.map(|own| (Span::of_float(own, 32), self.has_depth_hint));
        self.tests.run(world, &Tested { replaced_depth, replaced_reference, ..tested })
    }

    /// Notes which lanes of the quad that has just been shaded need the helper pass.
    fn queue_helpers(&mut self, machine: &Machine, quad: &Quad, shaded: &[usize]) {
        let mut has_killed = [false; 4];
        for (&lane, finish) in shaded.iter().zip(machine.finishes()) {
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
    pub fn run_helpers<'a>(
        mut self,
        world: &mut World<'a>,
        machine: &mut Machine<'a>,
        primitives: &[Rc<Primitive>],
    ) -> Result<(), Refusal> {
        // No output depends on this pass, so none rests on what it assumes.
        let assumptions = world.assumptions.clone();
        machine.is_helper_pass = true;
        let outcome = std::mem::take(&mut self.helpers)
            .iter()
            .try_for_each(|(quad, lanes)| self.run_lanes(world, machine, quad, lanes, primitives));
        machine.is_helper_pass = false;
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
            self.free(world, pixel_of(quad.origin, lane));
        }
    }

    fn free(&self, world: &mut World, pixel: [u32; 2]) {
        self.targets.write(world, pixel, &[], 0, true);
        self.tests.free(world, pixel);
    }

    /// Whether a fragment survives both discarding and its sample mask, if that is known.
    fn is_kept(&self, finish: &Finish) -> Option<bool> {
        let mask = self.sample_mask.and_then(|slot| finish.registers.get(slot));
        let masked = mask.map_or(Some(false), |mask| {
            mask.bits().map(|bits| bits >> self.screen.sample.index & 1 == 0)
        });
        match (finish.discarded, masked) {
            (Some(true), _) | (_, Some(true)) => Some(false),
            (Some(false), Some(false)) => Some(true),
            _ => None,
        }
    }
}
