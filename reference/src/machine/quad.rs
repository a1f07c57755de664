//! Derivatives.

use super::{LaneIndex, Machine};
use crate::Refusal;
use crate::ops::Float;
use crate::program::Derivative;
use crate::value::{Number, Scalar};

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
    pub(super) fn derivative(
        &mut self,
        lanes: &[LaneIndex],
        derivative: &Derivative,
    ) -> Result<(), Refusal> {
        let float = Float::new(derivative.width).relaxed(derivative.relaxed);
        let cause = "a derivative where its quad need not be whole and together";
        let quad = quad_of(&self.quad_lanes(lanes), 0)
            .ok_or_else(|| Refusal::Undefined(cause.to_owned()))?;
        for (to, from) in derivative.to.range().zip(derivative.value.range()) {
            let values = quad.map(|lane| self.lanes[lane].registers[from]);
            for (corner, lane) in quad.into_iter().enumerate() {
                self.lanes[lane].registers[to] = derivative.at(corner, values, float);
            }
        }
        Ok(())
    }
}
