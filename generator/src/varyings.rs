//! The values that one stage passes to the next.
//!
//! A linker packs varyings, drops the unused, folds the constant, joins the duplicated, and moves
//! arithmetic from one stage to the other. So each of those kinds is made here.

use spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};
use spvfuzz_ir::{Id, Type};

use crate::domain::Domain;
use crate::leaf::Want;
use crate::swarm::Front;
use crate::ty::{BOOL, F32, Kind, Ty};
use crate::weights;
use crate::writer::{Value, Writer};

/// Vulkan promises 16 locations, of which the built-ins may take three.
const LOCATIONS: u32 = 13;
/// The greatest magnitude of a float at a vertex. Outside its triangle, a helper may see three times that.
const MOST: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Plain,
    Array,
    Struct,
}

#[derive(Clone, Debug)]
pub struct Varying {
    form: Form,
    /// The types of its elements or members.
    parts: Vec<Ty>,
    location: u32,
    component: u32,
    interpolation: Option<Decoration>,
    /// `Patch` or `PerPrimitiveEXT`, unless each vertex has its own.
    pub rate: Option<Decoration>,
    /// Set for clip or cull distances, which have no location.
    built_in: Option<BuiltIn>,
    /// Set if its values are not those of [`domain_at_vertex`].
    domain: Option<Domain>,
    /// Set if it passes on a value that is not known to the bit.
    forwarded: Option<Id>,
}

/// A varying as one stage's input or output.
pub struct Declared {
    pub varying: Varying,
    variable: Id,
    class: StorageClass,
    /// Whether it is an array with an element for each vertex or primitive.
    is_arrayed: bool,
}

impl Varying {
    fn plain(ty: Ty, location: u32) -> Self {
        let (component, interpolation, rate, built_in, domain, forwarded) = Default::default();
        Self {
            form: Form::Plain,
            parts: vec![ty],
            location,
            component,
            interpolation,
            rate,
            built_in,
            domain,
            forwarded,
        }
    }

    fn locations(&self) -> u32 {
        self.parts.iter().map(|part| part.columns).sum()
    }

    /// The first component after it, if it is one that can share its location.
    fn next_component(&self) -> Option<u32> {
        let ty = self.parts[0];
        (self.form == Form::Plain && !ty.is_matrix() && ty.width <= 32)
            .then_some(self.component + ty.lanes)
    }
}

pub fn domain_at_vertex(ty: Ty) -> Domain {
    if ty.is_int() { Domain::Any } else { Domain::around_zero(MOST) }
}

impl Writer<'_> {
    /// Declares new outputs, each with one of `rates`. `lengths` are those of the stage's arrays of
    /// vertices and of primitives.
    pub fn draw_outputs(
        &mut self,
        rates: &[Option<Decoration>],
        lengths: [Option<u32>; 2],
    ) -> Vec<Declared> {
        let mut varyings =
            Vec::from_iter((1..).zip(&self.forwarded).map(|(location, value)| Varying {
                interpolation: Some(Decoration::Flat),
                forwarded: Some(value.id),
                ..Varying::plain(value.ty, location)
            }));
        let most = if self.rng.swarm.front == Front::Rectangle { 14 } else { 6 };
        for _ in 0..self.rng.within(2..=most) {
            let varying = self.draw_varying(varyings.last(), rates);
            if varying.location + varying.locations() <= LOCATIONS {
                varyings.push(varying);
            }
        }
        let declare = |own: Varying| {
            let length = lengths[usize::from(own.rate.is_some())];
            self.declare_varying(own, StorageClass::Output, length)
        };
        varyings.into_iter().map(declare).collect()
    }

    /// Only a point may be clipped away. A cut through a triangle would leave its pixels in doubt.
    pub fn draw_distances(&mut self, has_points: bool, length: Option<u32>) -> Vec<Declared> {
        let kinds = [
            (BuiltIn::ClipDistance, Capability::ClipDistance),
            (BuiltIn::CullDistance, Capability::CullDistance),
        ];
        let mut declared = Vec::new();
        for (built_in, capability) in kinds {
            if self.rng.swarm.has(capability) && self.rng.chance(weights::DISTANCES) {
                let may_drop = (has_points || built_in == BuiltIn::CullDistance) && self.rng.flip();
                let varying = Varying {
                    form: Form::Array,
                    parts: vec![F32; self.rng.within(1..=if may_drop { 1 } else { 4 }) as usize],
                    built_in: Some(built_in),
                    domain: Some(Domain::Reals(if may_drop { -1.0 } else { 0.25 }, MOST)),
                    ..Varying::plain(F32, 0)
                };
                declared.push(self.declare_varying(varying, StorageClass::Output, length));
            }
        }
        declared
    }

    pub fn write_varying(&mut self, output: &Declared, element: Option<Id>) {
        for (index, ty) in self.parts_to_access(&output.varying) {
            let want = Want::new(ty, output.varying.domain.unwrap_or(domain_at_vertex(ty)));
            let fits = |own: &&Value| own.ty == ty && want.domain.holds(own.domain);
            let earlier = self.rng.any_of(self.scope.received.iter().filter(fits).copied());
            let value = match (output.varying.forwarded, self.rng.below(9), earlier) {
                (Some(id), ..) => id,
                (_, 0, _) => self.in_new_pattern(|it| it.constant(want)).id,
                (_, 1..6, Some(earlier)) => earlier.id,
                (_, 6, Some(earlier)) if !ty.is_matrix() => {
                    let condition = self.pattern(Want::usual(BOOL.times(ty.lanes)), 1).id;
                    let other = self.pattern(want, 1).id;
                    self.emit(Op::Select, ty, [condition, earlier.id, other])
                }
                _ => {
                    let value = self.pattern(want, 2);
                    self.scope.received.push(value);
                    value.id
                }
            };
            let pointer = self.part_of(output, index, element);
            if !(ty.is_vector() && self.rng.chance(weights::VARYING_BY_COMPONENT)) {
                self.statement(Op::Store, [pointer, value]);
                continue;
            }
            let first = self.rng.below(ty.lanes);
            for lane in (first..ty.lanes).chain(0..first) {
                let (scalar, path) =
                    (self.extract(ty.scalar(), value, lane), [self.edit.u32(lane)]);
                let part = self.pointer(output.class, ty.scalar(), pointer, &path);
                self.statement(Op::Store, [part, scalar]);
            }
        }
    }

    /// Loads a part of a varying whole, or one component at a time.
    fn load_varying(&mut self, class: StorageClass, ty: Ty, pointer: Id) -> Id {
        if !(ty.is_vector() && self.rng.chance(weights::VARYING_BY_COMPONENT)) {
            return self.emit(Op::Load, ty, [pointer]);
        }
        let lanes = Vec::from_iter((0..ty.lanes).map(|_| {
            let path = [self.index_below(ty.lanes)];
            let part = self.pointer(class, ty.scalar(), pointer, &path);
            self.emit(Op::Load, ty.scalar(), [part])
        }));
        self.emit(Op::CompositeConstruct, ty, lanes)
    }

    /// Declares most of the previous stage's outputs as inputs, in arrays of `length` vertices.
    pub fn declare_inputs(&mut self, given: &[Varying], length: Option<u32>) -> Vec<Declared> {
        let mut declared = Vec::new();
        for varying in given {
            if !self.rng.chance(weights::UNDECLARED_VARYING) {
                let length = length.filter(|_| varying.rate.is_none());
                declared.push(self.declare_varying(varying.clone(), StorageClass::Input, length));
            }
        }
        declared
    }

    /// Loads most parts of a varying, each from the vertex `own` or from another of `count`.
    pub fn receive(&mut self, input: &Declared, own: Id, count: u32) {
        for (index, ty) in self.parts_to_access(&input.varying) {
            if !self.rng.chance(weights::UNREAD_VARYING) {
                let element = input.is_arrayed.then(|| self.own_or_other(own, count));
                let pointer = self.part_of(input, index, element);
                let id = self.load_varying(input.class, ty, pointer);
                self.add_received(Value::exact(id, ty, domain_at_vertex(ty)));
            }
        }
    }

    pub fn own_or_other(&mut self, own: Id, count: u32) -> Id {
        if self.rng.flip() { own } else { self.index_below(count) }
    }

    pub fn add_received(&mut self, value: Value) {
        self.scope.values.push(value);
        self.scope.received.push(value);
    }

    fn draw_varying(
        &mut self,
        previous: Option<&Varying>,
        rates: &[Option<Decoration>],
    ) -> Varying {
        let location = previous.map_or(1, |own| own.location + own.locations());
        // Varyings may share a location if they have one type of scalar and one interpolation.
        let shared = previous.and_then(|own| Some((own, own.next_component()?)));
        if let Some((other, component)) = shared.filter(|own| own.1 < 4 && self.rng.flip()) {
            let parts = vec![other.parts[0].times(self.rng.within(1..=4 - component))];
            return Varying { parts, component, forwarded: None, ..other.clone() };
        }
        let form =
            self.rng.one_of(&[Form::Plain, Form::Plain, Form::Plain, Form::Array, Form::Struct]);
        let parts = match form {
            Form::Plain => vec![self.varying_type()],
            Form::Array => vec![self.varying_type(); self.rng.within(1..=3) as usize],
            Form::Struct => vec![self.varying_type(), self.varying_type()],
        };
        let (flat, rate) = (Some(Decoration::Flat), self.rng.one_of(rates));
        let per_sample = (self.rng.swarm.samples > 1).then_some(Decoration::Sample);
        let smooth = [
            per_sample,
            per_sample,
            flat,
            Some(Decoration::NoPerspective),
            Some(Decoration::Centroid),
        ];
        let is_flat = rate.is_some() || parts.iter().any(|own| own.is_int() || own.width == 64);
        let interpolation = if is_flat { flat } else { self.rng.one_of(&smooth) };
        Varying { form, parts, interpolation, rate, ..Varying::plain(F32, location) }
    }

    /// Each column of it fits one location.
    pub fn varying_type(&mut self) -> Ty {
        let received = self.rng.any_of(self.scope.received.iter().map(|own| own.ty));
        if let Some(ty) = received.filter(|_| self.rng.chance(weights::VARYING_PASSED_ON)) {
            return ty;
        }
        self.rng.change_theme();
        let lanes = self.rng.within(1..=4);
        let ty = match self.rng.below(8) {
            0 => F32.matrix(self.rng.within(2..=3), lanes.max(2)),
            1..4 => self.rng.int_type(lanes),
            _ => self.rng.float_type(lanes),
        };
        match ty.width {
            16 if self.rng.swarm.has(Capability::StorageInputOutput16) => ty,
            64 => ty.times(lanes.min(2)),
            _ => Ty { width: 32, ..ty },
        }
    }

    fn declare_varying(
        &mut self,
        varying: Varying,
        class: StorageClass,
        length: Option<u32>,
    ) -> Declared {
        for &part in &varying.parts {
            self.type_id(part);
            if part.width == 16 {
                self.require(Capability::StorageInputOutput16);
            }
        }
        let needs = [
            (varying.built_in == Some(BuiltIn::ClipDistance), Capability::ClipDistance),
            (varying.built_in == Some(BuiltIn::CullDistance), Capability::CullDistance),
            (varying.rate == Some(Decoration::PerPrimitiveEXT), Capability::MeshShadingEXT),
            (varying.interpolation == Some(Decoration::Sample), Capability::SampleRateShading),
        ];
        needs.into_iter().filter(|own| own.0).for_each(|(_, capability)| self.require(capability));
        let first = Type::from(varying.parts[0]);
        let whole = match varying.form {
            Form::Plain => first,
            Form::Array => Type::Array(Box::new(first), varying.parts.len() as u32),
            Form::Struct => Type::Struct(varying.parts.iter().map(|&own| own.into()).collect()),
        };
        let whole = length.map_or(whole.clone(), |length| Type::Array(Box::new(whole), length));
        let variable = match varying.built_in {
            Some(built_in) => self.built_in(class, &whole, built_in),
            None => self.located(class, &whole, varying.location),
        };
        if varying.component > 0 {
            self.edit.decorate(variable, Decoration::Component, &[varying.component]);
        }
        for decoration in varying.interpolation.into_iter().chain(varying.rate) {
            self.edit.decorate(variable, decoration, &[]);
        }
        Declared { varying, variable, class, is_arrayed: length.is_some() }
    }

    /// The index and type of each part. An array may have one more, whose index is computed.
    fn parts_to_access(&mut self, varying: &Varying) -> Vec<(Option<u32>, Ty)> {
        let is_indexed = varying.form == Form::Array && self.rng.chance(weights::INDEXED_VARYING);
        let computed = is_indexed.then_some((None, varying.parts[0]));
        (0..).map(Some).zip(varying.parts.iter().copied()).chain(computed).collect()
    }

    /// A pointer to a part, in the vertex or primitive `element`.
    fn part_of(&mut self, own: &Declared, index: Option<u32>, element: Option<Id>) -> Id {
        let parts = &own.varying.parts;
        let part = (own.varying.form != Form::Plain).then(|| match index {
            Some(index) => self.edit.u32(index),
            None => self.index_below(parts.len() as u32),
        });
        let path = Vec::from_iter(element.into_iter().chain(part));
        self.pointer(own.class, parts[index.unwrap_or(0) as usize], own.variable, &path)
    }

    /// In a fragment shader, stores most of a varying's parts, or something that is computed from them.
    pub fn read_varying(&mut self, varying: &Varying) {
        let Some(input) = self.declare_inputs(std::slice::from_ref(varying), None).pop() else {
            return;
        };
        let is_exact =
            varying.interpolation == Some(Decoration::Flat) && varying.forwarded.is_none();
        for (index, ty) in self.parts_to_access(varying) {
            if self.rng.chance(weights::UNREAD_VARYING) {
                continue;
            }
            let domain = match ty.kind {
                Kind::Float if !is_exact => Domain::around_zero(4.0 * MOST),
                _ => domain_at_vertex(ty),
            };
            let pointer = self.part_of(&input, index, None);
            let id = self.load_varying(input.class, ty, pointer);
            let value = Value { is_exact, ..Value::exact(id, ty, domain) };
            let has_user = self.rng.flip();
            let user = has_user.then(|| self.in_new_pattern(|it| it.user_of(value))).flatten();
            self.scope.values.push(value);
            self.output(user.unwrap_or(value));
        }
    }
}
