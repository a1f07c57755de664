//! The stencil test and the depth test.

use spvfuzz_job::{FixedFunction, Graphics, StencilFace, StencilOp};

use super::plane::Plane;
use super::triangle::Screen;
use crate::Refusal;
use crate::image::{Leeway, Span, UNDEFINED, compare};
use crate::memory::Actor;
use crate::value::{Number, Scalar};
use crate::world::World;

/// What the tests need of one sample of a fragment.
#[derive(Clone, Copy)]
pub(super) struct Tested {
    pub pixel: [u32; 2],
    /// Interpolated between the vertices.
    pub depth: Span,
    pub front_facing: Option<bool>,
    /// `FragDepth`, and whether a mode lets a device test the interpolated depth as well.
    pub replaced_depth: Option<(Span, bool)>,
    pub replaced_reference: Option<Scalar>,
}

/// What the tests make of it.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub passes: Option<bool>,
    depth: Scalar,
    stencil: Scalar,
}

pub(super) struct Tests {
    /// Each is present only if its test is on.
    depth: Option<Plane>,
    stencil: Option<Plane>,
    state: FixedFunction,
    /// That of the viewport.
    range: Span,
}

impl Tests {
    pub fn new(world: &World, graphics: &Graphics, screen: &Screen) -> Result<Self, Refusal> {
        let (state, [near, far]) = (graphics.state, screen.viewport.depth.map(f64::from));
        let plane = |buffer: Option<usize>, is_on: bool| {
            let buffer = buffer.filter(|_| is_on);
            buffer.map(|own| Plane::new(world, graphics, own, screen.sample.index)).transpose()
        };
        Ok(Self {
            depth: plane(graphics.depth, state.depth.tests)?,
            stencil: plane(graphics.stencil, state.has_stencil_test)?,
            state,
            range: Span::new(near.min(far), near.max(far)),
        })
    }

    pub fn are_on(&self) -> bool {
        self.depth.is_some() || self.stencil.is_some()
    }

    pub fn run(&self, world: &World, tested: &Tested) -> Outcome {
        let (mut passes, mut depth) = (Some(true), Scalar::ANY);
        if let Some(plane) = &self.depth {
            let Span { low, high } = self.range;
            let interpolated = tested.depth.clamp(low, high);
            let own = tested.replaced_depth.map_or(interpolated, |(own, _)| match own {
                _ if self.state.depth.clamps && own.is_bounded() => own.clamp(low, high),
                _ if own.hull(self.range) == self.range => own,
                _ => Span::ANY,
            });
            (passes, depth) = self.test_depth(world, plane, tested.pixel, own);
            if tested.replaced_depth.is_some_and(|(_, has_hint)| has_hint)
                && self.test_depth(world, plane, tested.pixel, interpolated).0 != passes
            {
                passes = None;
            }
        }
        let Some(plane) = &self.stencil else {
            return Outcome { passes, depth, stencil: Scalar::ANY };
        };
        let (least, most) = plane.load(world, tested.pixel)[0].int(32).unsigned();
        let (mut may, mut stencil) = ([false; 2], None::<Scalar>);
        let faces = [true, false].into_iter().zip(self.state.stencil);
        for (_, face) in faces.filter(|own| tested.front_facing != Some(!own.0)) {
            let references = match tested.replaced_reference.map(Scalar::bits) {
                None => face.reference..=face.reference,
                Some(Some(bits)) => bits as u8..=bits as u8,
                Some(None) => 0..=u8::MAX,
            };
            // It is not worth trying every pair of two unknown numbers.
            if references.len() > 1 && least < most {
                return Outcome { passes: passes.filter(|&own| !own), depth, stencil: Scalar::ANY };
            }
            let cases = references.flat_map(|own| (least..=most).map(move |old| (own, old as u8)));
            for (reference, old) in cases {
                for depth_passes in [false, true].into_iter().filter(|&it| passes != Some(!it)) {
                    let (both, new) = test_stencil(face, reference, old, depth_passes);
                    let new = Scalar::from(u32::from(new));
                    may[usize::from(both)] = true;
                    stencil = Some(stencil.map_or(new, |all| all.join_as(new, Number::U32)));
                }
            }
        }
        Outcome {
            passes: (may[0] != may[1]).then_some(may[1]),
            depth,
            stencil: stencil.unwrap_or_default(),
        }
    }

    /// Whether a depth passes, and the value to store. A device may compare it before or after it is
    /// rounded to the attachment's format.
    fn test_depth(
        &self,
        world: &World,
        plane: &Plane,
        pixel: [u32; 2],
        depth: Span,
    ) -> (Option<bool>, Scalar) {
        let value = plane.depth_value(depth);
        let rounded = Span::of_float(plane.codec.rounded([value; 4])[0], 32);
        let own = if world.leeway == Leeway::None { rounded } else { rounded.hull(depth) };
        let stored = Span::of_float(plane.load(world, pixel)[0], 32);
        (compare(self.state.depth.compare, own - stored), value)
    }

    /// Unless `certain`, the fragment may not exist.
    pub fn write(
        &self,
        world: &mut World,
        pixel: [u32; 2],
        outcome: Outcome,
        actor: Actor,
        certain: bool,
    ) {
        if let Some(plane) = &self.depth
            && self.state.depth.writes
            && outcome.passes != Some(false)
        {
            plane.store(
                world,
                pixel,
                [outcome.depth; 4],
                actor,
                certain && outcome.passes.is_some(),
            );
        }
        if let Some(plane) = &self.stencil {
            plane.store(world, pixel, [outcome.stencil; 4], actor, certain);
        }
    }

    pub fn free(&self, world: &mut World, pixel: [u32; 2]) {
        for plane in self.depth.iter().chain(&self.stencil) {
            plane.store(world, pixel, UNDEFINED, 0, true);
        }
    }
}

/// Whether both tests pass, and the new stencil.
fn test_stencil(face: StencilFace, reference: u8, old: u8, depth_passes: bool) -> (bool, u8) {
    let gap = f64::from(reference & face.compare_mask) - f64::from(old & face.compare_mask);
    let passes = compare(face.compare, Span::exact(gap)) == Some(true);
    let op = match (passes, depth_passes) {
        (false, _) => face.fail,
        (true, false) => face.depth_fail,
        (true, true) => face.pass,
    };
    let new = match op {
        StencilOp::Keep => old,
        StencilOp::Zero => 0,
        StencilOp::Replace => reference,
        StencilOp::IncrementAndClamp => old.saturating_add(1),
        StencilOp::DecrementAndClamp => old.saturating_sub(1),
        StencilOp::Invert => !old,
        StencilOp::IncrementAndWrap => old.wrapping_add(1),
        StencilOp::DecrementAndWrap => old.wrapping_sub(1),
    };
    (passes && depth_passes, new & face.write_mask | old & !face.write_mask)
}
