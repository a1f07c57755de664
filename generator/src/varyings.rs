//! The values that one stage passes to the next: their types and locations, and their variables.
//! `varying_access` writes and reads them.

use spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};
use spvfuzz_ir::{Id, Inst, Type};
use spvfuzz_job::Stage;

use crate::domain::Domain;
use crate::swarm::Front;
use crate::ty::{F32, Ty};
use crate::weights;
use crate::writer::Writer;

/// Vulkan promises 16 locations, of which the built-ins may take three.
const LOCATIONS: u32 = 13;
/// How many of those the values that a stage forwards may take.
const FORWARDED_LOCATIONS: u32 = 7;
/// The greatest magnitude of a float at a vertex. Outside its triangle, a helper may see three times that.
pub const MOST: f64 = 4.0;

#[derive(Clone, Debug)]
pub enum Shape {
    Plain(Ty),
    Array(Box<Shape>, u32),
    Struct(Vec<Shape>),
}

impl Shape {
    pub fn array(ty: Ty, length: u32) -> Self {
        Self::Array(Box::new(Self::Plain(ty)), length)
    }

    /// Its elements or members.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Plain(_) => Vec::new(),
            Self::Array(element, length) => vec![element; *length as usize],
            Self::Struct(members) => members.iter().collect(),
        }
    }

    /// Each scalar, vector and matrix in it, with the indices that lead there.
    pub fn leaves(&self) -> Vec<(Vec<u32>, Ty)> {
        if let Self::Plain(ty) = self {
            return vec![(Vec::new(), *ty)];
        }
        let within = |(index, part): (u32, &Self)| {
            part.leaves().into_iter().map(move |(path, ty)| ([vec![index], path].concat(), ty))
        };
        (0..).zip(self.parts()).flat_map(within).collect()
    }

    pub fn locations(&self) -> u32 {
        self.leaves().iter().map(|(_, ty)| ty.columns * components(*ty).div_ceil(4)).sum()
    }

    pub fn to_type(&self) -> Type {
        match self {
            Self::Plain(ty) => (*ty).into(),
            Self::Array(element, length) => Type::Array(Box::new(element.to_type()), *length),
            Self::Struct(members) => Type::Struct(members.iter().map(Self::to_type).collect()),
        }
    }

    /// The type in each of its locations, if it may share those with another varying. An old
    /// `spirv-val` refuses that for an array in an array of vertices.
    fn shareable(&self, front: Front) -> Option<Ty> {
        let has_plain_interfaces = matches!(front, Front::Rectangle | Front::Points);
        match self {
            Self::Plain(ty) => Some(*ty).filter(|ty| !ty.is_matrix() && components(*ty) < 4),
            Self::Array(element, _)
                if has_plain_interfaces && matches!(**element, Self::Plain(_)) =>
            {
                element.shareable(front)
            }
            _ => None,
        }
    }

    /// For a shape that is [`Self::shareable`].
    fn with_type(&self, ty: Ty) -> Self {
        match self {
            Self::Array(_, length) => Self::array(ty, *length),
            _ => Self::Plain(ty),
        }
    }
}

/// How many components of a location one column takes.
fn components(ty: Ty) -> u32 {
    ty.lanes * ty.width.div_ceil(32)
}

#[derive(Clone, Debug)]
pub struct Varying {
    pub shape: Shape,
    pub location: u32,
    pub component: u32,
    /// `Flat`, `NoPerspective`, `Centroid`, `Sample` and `RelaxedPrecision`.
    pub interpolation: Vec<Decoration>,
    /// `Patch` or `PerPrimitiveEXT`, unless each vertex has its own.
    pub rate: Option<Decoration>,
    /// It then has no location.
    pub built_in: Option<BuiltIn>,
    /// Neighbours with the same number are the members of one block.
    pub block: Option<u32>,
    /// Set if its values are not those of [`domain_at_vertex`].
    pub domain: Option<Domain>,
    /// Whether its values are known to the bit.
    pub is_exact: bool,
    /// Set if it is to hold this value of the stage that writes it.
    pub forwarded: Option<Id>,
}

/// A varying as one stage's input or output.
pub struct Declared {
    pub varying: Varying,
    pub variable: Id,
    pub class: StorageClass,
    /// Whether the variable is an array with an element for each vertex or primitive.
    pub is_arrayed: bool,
    /// Its index in its block.
    pub member: Option<u32>,
}

impl Varying {
    pub fn at(location: u32, shape: Shape) -> Self {
        let (component, interpolation, rate, built_in, block, domain, forwarded) =
            Default::default();
        Self {
            shape,
            location,
            component,
            interpolation,
            rate,
            built_in,
            block,
            domain,
            is_exact: true,
            forwarded,
        }
    }

    pub fn built_in(built_in: BuiltIn, shape: Shape) -> Self {
        Self { built_in: Some(built_in), ..Self::at(0, shape) }
    }

    pub fn domain_of(&self, ty: Ty) -> Domain {
        self.domain.unwrap_or(domain_at_vertex(ty))
    }

    pub fn is_flat(&self) -> bool {
        self.interpolation.contains(&Decoration::Flat)
    }

    fn end(&self) -> u32 {
        self.location + self.shape.locations()
    }

    fn decorations(&self) -> Vec<(Decoration, Option<u32>)> {
        let place = match self.built_in {
            Some(built_in) => (Decoration::BuiltIn, Some(built_in as u32)),
            None => (Decoration::Location, Some(self.location)),
        };
        let component =
            (self.component > 0).then_some((Decoration::Component, Some(self.component)));
        let others = self.interpolation.iter().chain(&self.rate).map(|&own| (own, None));
        [place].into_iter().chain(component).chain(others).collect()
    }
}

pub fn domain_at_vertex(ty: Ty) -> Domain {
    if ty.is_int() { Domain::Any } else { Domain::around_zero(MOST) }
}

impl Writer<'_> {
    /// New outputs from location 1 on, each with one of `rates`. The first hold what the stage forwards.
    pub fn draw_varyings(&mut self, rates: &[Option<Decoration>]) -> Vec<Varying> {
        self.compute_in_front();
        let mut varyings = Vec::new();
        while !self.forwarded.is_empty() {
            let index = self.rng.below(self.forwarded.len() as u32);
            let value = self.forwarded.swap_remove(index as usize);
            let varying = Varying {
                interpolation: vec![Decoration::Flat],
                domain: Some(value.domain),
                is_exact: value.is_exact,
                forwarded: Some(value.id),
                ..Varying::at(varyings.last().map_or(1, Varying::end), Shape::Plain(value.ty))
            };
            varyings.extend(Some(varying).filter(|own| own.end() <= FORWARDED_LOCATIONS));
        }
        let most = if self.rng.swarm.front == Front::Rectangle { 14 } else { 6 };
        for _ in 0..self.rng.within(2..=most) {
            let varying = self.draw_varying(varyings.last(), rates);
            varyings.extend(Some(varying).filter(|own| own.end() <= LOCATIONS));
        }
        // The members of a block need not be in the order of their locations.
        if self.rng.chance(weights::REVERSED_VARYINGS) {
            varyings.reverse();
        }
        varyings
    }

    /// The built-ins of a vertex, with the position first, and then any point size. Only a point may
    /// be clipped away: a cut through a triangle would leave its pixels in doubt.
    pub fn draw_built_ins(&mut self, has_points: bool) -> Vec<Varying> {
        let mut all = vec![Varying::built_in(BuiltIn::Position, Shape::Plain(F32.times(4)))];
        all.extend(has_points.then(|| Varying::built_in(BuiltIn::PointSize, Shape::Plain(F32))));
        for (built_in, capability) in [
            (BuiltIn::ClipDistance, Capability::ClipDistance),
            (BuiltIn::CullDistance, Capability::CullDistance),
        ] {
            if self.rng.swarm.has(capability) && self.rng.chance(weights::DISTANCES) {
                let may_drop = (has_points || built_in == BuiltIn::CullDistance) && self.rng.flip();
                let length = self.rng.within(1..=if may_drop { 2 } else { 4 });
                let domain = Some(Domain::Reals(if may_drop { -1.0 } else { 0.25 }, MOST));
                all.push(Varying {
                    domain,
                    ..Varying::built_in(built_in, Shape::array(F32, length))
                });
            }
        }
        // Clip and cull distances need a block once they are in an array of vertices.
        let block = (self.rng.swarm.front != Front::Rectangle || self.rng.flip()).then_some(0);
        all.into_iter().map(|own| Varying { block, ..own }).collect()
    }

    fn draw_varying(
        &mut self,
        previous: Option<&Varying>,
        rates: &[Option<Decoration>],
    ) -> Varying {
        let front = self.rng.swarm.front;
        // Varyings may share a location if they have one type of scalar and one interpolation.
        if let Some((other, ty)) = previous.and_then(|own| Some((own, own.shape.shareable(front)?)))
            && let (component, unit) = (other.component + components(ty), components(ty.scalar()))
            && component < 4
            && self.rng.flip()
        {
            let lanes = self.rng.within(1..=(4 - component) / unit);
            let shape = other.shape.with_type(ty.times(lanes));
            let is_exact = !other.interpolation.contains(&Decoration::RelaxedPrecision);
            let (domain, forwarded) = (None, None);
            return Varying { shape, component, domain, is_exact, forwarded, ..other.clone() };
        }
        let gap = self.rng.chance(weights::VARYING_GAP);
        let location = previous.map_or(1, Varying::end) + u32::from(gap);
        let (shape, rate) = (self.draw_shape(2), self.rng.one_of(rates));
        let component =
            match shape.shareable(front).filter(|_| self.rng.chance(weights::VARYING_GAP)) {
                Some(ty) => 4 - components(ty),
                None => 0,
            };
        let must_be_flat = |(_, ty): &(_, Ty)| ty.is_int() || ty.width == 64;
        let mut interpolation = vec![Decoration::Flat];
        if rate.is_none()
            && !shape.leaves().iter().any(must_be_flat)
            && !self.rng.chance(weights::FLAT_FLOAT)
        {
            let sample = (self.rng.swarm.samples > 1).then_some(Decoration::Sample);
            let place = self.rng.one_of(&[None, sample, sample, Some(Decoration::Centroid)]);
            let linear = self.rng.one_of(&[None, None, Some(Decoration::NoPerspective)]);
            let is_relaxed = shape.leaves().iter().all(|(_, ty)| ty.width == 32)
                && self.rng.chance(weights::RELAXED_VARYING);
            let precision = is_relaxed.then_some(Decoration::RelaxedPrecision);
            interpolation = linear.into_iter().chain(place).chain(precision).collect();
        }
        let block = match previous.and_then(|own| own.block) {
            _ if rate.is_some() => None,
            same @ Some(_) if self.rng.chance(weights::SAME_BLOCK) => same,
            _ => self.rng.chance(weights::VARYING_BLOCK).then_some(location),
        };
        let is_exact = !interpolation.contains(&Decoration::RelaxedPrecision);
        Varying { component, interpolation, rate, block, is_exact, ..Varying::at(location, shape) }
    }

    fn draw_shape(&mut self, depth: u32) -> Shape {
        match self.rng.below([1, 10, 5][depth as usize]) {
            1 => Shape::Array(Box::new(self.draw_shape(depth - 1)), self.rng.within(1..=3)),
            2 => Shape::Struct(vec![self.draw_shape(depth - 1), self.draw_shape(depth - 1)]),
            _ => Shape::Plain(self.varying_type()),
        }
    }

    pub fn varying_type(&mut self) -> Ty {
        let received = self.rng.any_of(self.scope.received.iter().map(|own| own.ty));
        if let Some(ty) = received.filter(|_| self.rng.chance(weights::VARYING_PASSED_ON)) {
            return ty;
        }
        self.rng.change_theme();
        let lanes = self.rng.within(1..=4);
        let ty = match self.rng.below(8) {
            0 => F32.matrix(self.rng.vector_size(), lanes.max(2)),
            1..4 => self.rng.int_type(lanes),
            _ => self.rng.float_type(lanes),
        };
        self.passable(ty)
    }

    /// A type of 32 bits stands in for one that no varying can have.
    pub fn passable(&self, ty: Ty) -> Ty {
        match ty.width {
            1 => crate::ty::U32.times(ty.lanes),
            16 if self.rng.swarm.has(Capability::StorageInputOutput16) => ty,
            64 => ty,
            _ => Ty { width: 32, ..ty },
        }
    }

    /// `lengths` are those of the stage's arrays of vertices and of primitives.
    pub fn declare_outputs(&mut self, all: &[Varying], lengths: [Option<u32>; 2]) -> Vec<Declared> {
        let declare = |group| self.declare_variable_for(group, StorageClass::Output, lengths);
        all.chunk_by(shares_variable).flat_map(declare).collect()
    }

    /// Declares most of the previous stage's outputs as inputs, in arrays of `length` vertices.
    pub fn declare_inputs(&mut self, given: &[Varying], length: Option<u32>) -> Vec<Declared> {
        let (mut given, mut declared) = (given.to_vec(), Vec::new());
        // A fragment shader has no block of built-ins.
        for own in given.iter_mut().filter(|own| own.built_in.is_some()) {
            own.block = own.block.filter(|_| self.stage != Stage::Fragment);
        }
        for group in given.chunk_by(shares_variable) {
            if !self.rng.chance(weights::UNDECLARED_VARYING) {
                declared.extend(self.declare_variable_for(
                    group,
                    StorageClass::Input,
                    [length, None],
                ));
            }
        }
        declared
    }

    /// Declares one varying, or the members of one block.
    pub fn declare_variable_for(
        &mut self,
        group: &[Varying],
        class: StorageClass,
        lengths: [Option<u32>; 2],
    ) -> Vec<Declared> {
        group.iter().for_each(|own| self.require_for(own));
        let types = Vec::from_iter(group.iter().map(|own| self.edit.type_id(&own.shape.to_type())));
        let (first, mut ty) = (&group[0], types[0]);
        if first.block.is_some() {
            ty = self.edit.add_global(Inst::new(Op::TypeStruct, types));
            self.edit.decorate(ty, Decoration::Block, &[]);
            for (index, member) in (0..).zip(group) {
                for (decoration, value) in member.decorations() {
                    self.edit.decorate_member(ty, index, decoration, value.as_slice());
                }
            }
        }
        let length = lengths[usize::from(first.rate.is_some())];
        let whole = length
            .map_or(Type::Declared(ty), |length| Type::Array(Box::new(Type::Declared(ty)), length));
        let whole = self.edit.type_id(&whole);
        let variable = self.edit.add_global_variable(class, whole, None);
        for (decoration, value) in first.decorations().into_iter().filter(|_| first.block.is_none())
        {
            self.edit.decorate(variable, decoration, value.as_slice());
        }
        let declared = |(index, own): (u32, &Varying)| Declared {
            varying: own.clone(),
            variable,
            class,
            is_arrayed: length.is_some(),
            member: own.block.map(|_| index),
        };
        (0..).zip(group).map(declared).collect()
    }

    fn require_for(&mut self, varying: &Varying) {
        let leaves = varying.shape.leaves();
        for &(_, ty) in &leaves {
            self.type_id(ty);
        }
        let is = |built_in| varying.built_in == Some(built_in);
        let needs = [
            (leaves.iter().any(|(_, ty)| ty.width == 16), Capability::StorageInputOutput16),
            (is(BuiltIn::ClipDistance), Capability::ClipDistance),
            (is(BuiltIn::CullDistance), Capability::CullDistance),
            (is(BuiltIn::PrimitiveId), Capability::Geometry),
            (varying.rate == Some(Decoration::PerPrimitiveEXT), Capability::MeshShadingEXT),
            (varying.interpolation.contains(&Decoration::Sample), Capability::SampleRateShading),
        ];
        needs.into_iter().filter(|own| own.0).for_each(|(_, capability)| self.require(capability));
    }
}

fn shares_variable(first: &Varying, second: &Varying) -> bool {
    first.block.is_some() && first.block == second.block
}
