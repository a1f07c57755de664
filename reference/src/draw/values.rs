//! What one stage of a draw hands to the next.

use std::rc::Rc;

use smallvec::SmallVec;
use spirv::BuiltIn;

use crate::Refusal;
use crate::image::Span;
use crate::program::{Address, Port, unsupported};
use crate::value::{Number, Scalar};

/// The outputs of one vertex, or those of a whole patch.
pub(super) struct Values {
    pub ports: Rc<[Port]>,
    pub scalars: Vec<Scalar>,
    /// Set if these alone decide the outputs, so that equal inputs give equal outputs.
    pub inputs: Option<Vec<Scalar>>,
}

/// A point, a line, a triangle or a patch. Its first vertex gives flat inputs their value.
pub(super) struct Assembled {
    pub vertices: SmallVec<[Rc<Values>; 3]>,
    /// Its `PrimitiveId`.
    pub id: Scalar,
    /// Unset if a device may draw it before primitives that come earlier here.
    pub is_ordered: bool,
}

impl Values {
    /// The values of some ports, from the registers or the memory that their slots are in.
    pub fn read(ports: impl Iterator<Item = Port>, from: &[Scalar]) -> Self {
        let ports: Rc<[Port]> = ports.collect();
        let value = |port: &Port| from.get(port.slot).copied().unwrap_or(Scalar::ANY);
        Self { scalars: ports.iter().map(value).collect(), ports, inputs: None }
    }

    /// An input that no output of its kind feeds is poison.
    pub fn feed(&self, input: &Port) -> Scalar {
        input.source_among(&self.ports).map_or(Scalar::POISON, |index| self.scalars[index])
    }

    pub fn built_in(&self, wanted: BuiltIn) -> impl Iterator<Item = Scalar> {
        let is_wanted =
            move |port: &Port| matches!(port.address, Address::BuiltIn(own, _) if own == wanted);
        let all = self.ports.iter().zip(&self.scalars);
        all.filter(move |(port, _)| is_wanted(port)).map(|(_, &value)| value)
    }

    /// A built-in of floats, as real numbers.
    pub fn spans(&self, wanted: BuiltIn) -> Vec<Span> {
        self.built_in(wanted).map(|value| Span::of_float(value, 32)).collect()
    }
}

impl Port {
    /// The index of the output that feeds this input.
    pub(super) fn source_among(&self, outputs: &[Self]) -> Option<usize> {
        let kind = |port: &Self| (port.ty.width(), matches!(port.ty, Number::Float { .. }));
        outputs.iter().position(|own| own.address == self.address && kind(own) == kind(self))
    }
}

/// A built-in input that is the same in every stage. Any other is refused.
pub(super) fn common_input(built_in: BuiltIn) -> Result<Scalar, Refusal> {
    use BuiltIn::*;
    match built_in {
        DrawIndex | ViewIndex | DeviceIndex => Ok(Scalar::ZERO),
        // The machine fills these in.
        HelperInvocation
        | SubgroupSize
        | SubgroupLocalInvocationId
        | SubgroupEqMask
        | SubgroupGeMask
        | SubgroupGtMask
        | SubgroupLeMask
        | SubgroupLtMask => Ok(Scalar::ANY),
        _ => Err(unsupported(format_args!("the {built_in:?} built-in"))),
    }
}

/// The inputs of a stage that sees whole primitives. `own` gives those that belong to no vertex.
pub(super) fn inputs_from(
    vertices: &[Rc<Values>],
    ports: &[Port],
    own: impl Fn(&Port) -> Option<Scalar>,
) -> Result<Vec<Scalar>, Refusal> {
    let input = |port: &Port| match (port.element, own(port), port.address) {
        (Some(index), ..) => {
            Ok(vertices.get(index as usize).map_or(Scalar::POISON, |vertex| vertex.feed(port)))
        }
        (None, Some(value), _) => Ok(value),
        (None, None, Address::BuiltIn(built_in, _)) => common_input(built_in),
        (None, None, Address::Location { .. }) => Ok(Scalar::POISON),
    };
    ports.iter().map(input).collect()
}
