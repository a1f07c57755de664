//! Derivatives.

use spvfuzz_ir::InstRef;

use super::{LaneIndex, Machine};
use crate::draw::Shading;
use crate::ops::Float;
use crate::program::Derivative;
use crate::value::{Number, Scalar};
use crate::world::World;
use crate::{Assumption, Refusal};

/// The lanes of a member's quad, if all four are sure to be here. `sure` is by member.
pub(super) fn quad_of(sure: &[Option<LaneIndex>], member: usize) -> Option<[LaneIndex; 4]> {
    let &[a, b, c, d] = sure.get(member & !3..)?.first_chunk()?;
    Some([a?, b?, c?, d?])
}

impl Derivative {
    /// The result for the invocation at `corner` of a quad with these values.
    fn at(&self, corner: usize, values: [Scalar; 4], float: Float) -> Scalar {
        let along = |axis: usize| {
            let (step, across) = (1 << axis, 2 >> axis);
            let difference = |from: usize| float.sub(values[from + step], values[from]);
            if self.fine {
                return difference(corner & across);
            }
            difference(0).join_as(difference(across), Number::Float { width: self.width })
        };
        match self.axes {
            [true, true] => float.add(float.abs(along(0)), float.abs(along(1))),
            [_, along_y] => along(along_y.into()),
        }
    }
}

impl Machine<'_> {
    /// Records that the quad takes a derivative. Says whether its result can be known, which it
    /// cannot if it relies on a doubted assumption.
    pub(super) fn note_derivative(&mut self, world: &mut World, origin: InstRef) -> bool {
        self.course.note_derivative(origin);
        let is_cut = self.shading.as_ref().is_some_and(Shading::is_cut);
        (!is_cut || world.assume(Assumption::NoSlivers))
            && !world.unsettled.contains_derivative(origin)
    }

    pub(super) fn derivative(
        &mut self,
        lanes: &[LaneIndex],
        derivative: &Derivative,
        is_known: bool,
    ) -> Result<(), Refusal> {
        let float = Float::new(derivative.width).relaxed(derivative.relaxed);
        let cause = "a derivative where its quad need not be whole and together";
        let quad = quad_of(&self.quad_lanes(lanes), 0)
            .ok_or_else(|| Refusal::Undefined(cause.to_owned()))?;
        for (to, from) in derivative.to.range().zip(derivative.value.range()) {
            let values = quad.map(|lane| self.lanes[lane].registers[from]);
            for (corner, lane) in quad.into_iter().enumerate() {
                self.lanes[lane].registers[to] =
                    if is_known { derivative.at(corner, values, float) } else { Scalar::ANY };
            }
        }
        Ok(())
    }
}
