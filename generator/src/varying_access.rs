//! Writes and reads varyings: whole, by element, or one column or component at a time.
//!
//! A linker packs varyings, drops the unused, folds the constant, joins the duplicated, and moves
//! arithmetic from one stage to the other. So each of those kinds is made here.

use spirv::{Capability, GlslStd450Op as Glsl, Op, StorageClass};
use spvfuzz_ir::{Code, Id, Inst};
use spvfuzz_job::Stage;

use crate::domain::Domain;
use crate::leaf::Want;
use crate::swarm::Policy;
use crate::ty::{BOOL, F32, I32, Kind, Ty};
use crate::varyings::{Declared, MOST, Shape};
use crate::weights;
use crate::writer::{Value, Writer};

/// The vertices that an invocation can read.
#[derive(Clone, Copy)]
pub struct Vertices {
    /// The index of its own.
    pub own: Id,
    pub count: u32,
    /// Whether a device may start at any of them, so that only the distance from its own is sure.
    pub may_rotate: bool,
}

/// The indices of a part of a varying. Those that are `None` are computed, and stay below their bound.
type Path = Vec<(Option<u32>, u32)>;

impl Writer<'_> {
    /// Some stages before the rasterizer also have statements, whose results they forward.
    pub fn compute_in_front(&mut self) {
        if self.rng.chance(weights::STATEMENTS_IN_FRONT) {
            let policy = self.rng.one_of(&[Policy::Divergence, Policy::Images, Policy::Images]);
            let usual = std::mem::replace(&mut self.rng.swarm.policy, policy);
            self.statements_left = self.rng.within(1..=6);
            self.statements(self.statements_left);
            self.output_the_rest();
            self.rng.swarm.policy = usual;
        }
        for kept in std::mem::take(&mut self.kept) {
            let id = self.emit(Op::Load, kept.ty, [kept.id]);
            self.forwarded.push(Value { id, ..kept });
        }
    }

    /// Such a stage may run more than once, so it keeps a result in a variable and writes no buffer.
    pub fn keep_for_varying(&mut self, value: Value) {
        let ty = self.passable(value.ty);
        let (id, type_id) = (self.convert(value.id, value.ty, ty), self.type_id(ty));
        let zero = self.edit.constant_of(type_id, &[]);
        let variable = self.edit.add_global_variable(StorageClass::Private, type_id, Some(zero));
        self.statement(Op::Store, [variable, id]);
        let is_exact = value.is_exact && ty.is_int();
        self.kept.push(Value { is_exact, ..Value::exact(variable, ty, Domain::Any) });
    }

    /// `element` is the vertex or primitive, if the stage has an array of those.
    pub fn write_varying(&mut self, output: &Declared, element: Option<Id>) {
        self.write_once(output, element);
        if self.rng.chance(weights::WRITTEN_AGAIN) {
            let condition = self.mostly_true();
            self.only_if(condition, |it| it.write_once(output, element));
        }
        // A mesh shader cannot read its outputs, and a control shader does so after a barrier.
        if element.is_none() && output.varying.rate.is_none() && self.rng.chance(weights::READ_BACK)
        {
            let values = self.load_parts(output, None);
            self.scope.received.extend(values.into_iter().filter(|own| own.is_exact));
        }
    }

    fn write_once(&mut self, output: &Declared, element: Option<Id>) {
        let shape = &output.varying.shape;
        if !matches!(shape, Shape::Plain(_)) && self.rng.chance(weights::WHOLE_VARYING) {
            let value = self.construct(output, shape);
            let (pointer, _) = self.part_of(output, &Path::new(), element);
            return self.statement(Op::Store, [pointer, value]);
        }
        for (path, ty) in self.parts_to_access(shape) {
            let value = self.value_for(output, ty);
            let (pointer, _) = self.part_of(output, &path, element);
            self.store_part(pointer, ty, value);
            if !ty.is_scalar() && self.rng.chance(weights::INDEXED_COMPONENT) {
                let (part, count) = ty.parts();
                let (first, path) = (self.extract(part, value, 0), [self.index_below(count)]);
                let to = self.pointer(StorageClass::Output, part, pointer, &path);
                self.statement(Op::Store, [to, first]);
            }
        }
    }

    /// Stores a value to an output that is no array or struct.
    pub fn store_varying(&mut self, output: &Declared, element: Option<Id>, value: Id) {
        let (pointer, _) = self.part_of(output, &Path::new(), element);
        self.store_part(pointer, output.varying.shape.leaves()[0].1, value);
    }

    fn construct(&mut self, output: &Declared, shape: &Shape) -> Id {
        if let Shape::Plain(ty) = *shape {
            return self.value_for(output, ty);
        }
        let parts = Vec::from_iter(shape.parts().iter().map(|own| self.construct(output, own)));
        let ty = self.edit.type_id(&shape.to_type());
        self.edit.value(self.here(), Op::CompositeConstruct, ty, parts)
    }

    fn value_for(&mut self, output: &Declared, ty: Ty) -> Id {
        let want = Want::new(ty, output.varying.domain_of(ty));
        let fits = |own: &&Value| own.ty == ty && want.domain.holds(own.domain);
        let earlier = self.rng.any_of(self.scope.received.iter().filter(fits).copied());
        match (output.varying.forwarded, self.rng.below(9), earlier) {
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
        }
    }

    fn store_part(&mut self, pointer: Id, ty: Ty, value: Id) {
        if ty.is_scalar() || !self.rng.chance(weights::VARYING_BY_COMPONENT) {
            return self.statement(Op::Store, [pointer, value]);
        }
        let (part, count) = ty.parts();
        let first = self.rng.below(count);
        for index in (first..count).chain(0..first) {
            let (own, path) = (self.extract(part, value, index), [self.edit.u32(index)]);
            let to = self.pointer(StorageClass::Output, part, pointer, &path);
            self.store_part(to, part, own);
        }
    }

    fn load_part(&mut self, class: StorageClass, ty: Ty, pointer: Id) -> Id {
        if ty.is_scalar() || !self.rng.chance(weights::VARYING_BY_COMPONENT) {
            return self.emit(Op::Load, ty, [pointer]);
        }
        let (part, count) = ty.parts();
        let parts = Vec::from_iter((0..count).map(|_| {
            let path = [self.index_below(count)];
            let from = self.pointer(class, part, pointer, &path);
            self.load_part(class, part, from)
        }));
        self.emit(Op::CompositeConstruct, ty, parts)
    }

    /// Loads one component of a vector, or loads it whole and uses only some.
    fn load_lanes(&mut self, class: StorageClass, ty: Ty, pointer: Id) -> (Id, Ty) {
        if self.rng.flip() {
            let whole = self.emit(Op::Load, ty, [pointer]);
            return self.some_lanes(whole, ty);
        }
        let lane = self.rng.below(ty.lanes);
        let path = [self.edit.u32(lane)];
        let from = self.pointer(class, ty.scalar(), pointer, &path);
        (self.emit(Op::Load, ty.scalar(), [from]), ty.scalar())
    }

    /// Loads most parts of a varying.
    fn load_parts(&mut self, input: &Declared, vertices: Option<Vertices>) -> Vec<Value> {
        let (varying, vertices) = (&input.varying, vertices.filter(|_| input.is_arrayed));
        let value = |id, ty| Value {
            is_exact: varying.is_exact,
            ..Value::exact(id, ty, varying.domain_of(ty))
        };
        let mut values = Vec::new();
        if !matches!(varying.shape, Shape::Plain(_)) && self.rng.chance(weights::WHOLE_VARYING) {
            let element = vertices.map(|own| self.some_vertex(own));
            let (pointer, ty) = self.part_of(input, &Path::new(), element);
            let whole = self.edit.value(self.here(), Op::Load, ty, [pointer]);
            for (path, ty) in varying.shape.leaves() {
                let inst = Inst::typed(Op::CompositeExtract, self.type_id(ty), [whole]);
                values
                    .push(value(self.edit.insert_value(self.here(), inst.with_literals(path)), ty));
            }
            return values;
        }
        for (path, ty) in self.parts_to_access(&varying.shape) {
            if self.rng.chance(weights::UNREAD_VARYING) {
                continue;
            }
            let is_fixed = !ty.is_matrix() && path.iter().all(|step| step.0.is_some());
            let id = match vertices {
                Some(own) if own.may_rotate && is_fixed && self.rng.flip() => {
                    self.select_vertex(input, &path, ty, own)
                }
                _ => {
                    let element = vertices.map(|own| self.some_vertex(own));
                    let (pointer, _) = self.part_of(input, &path, element);
                    if ty.is_vector() && self.rng.chance(weights::PARTLY_READ) {
                        let (id, ty) = self.load_lanes(input.class, ty, pointer);
                        values.push(value(id, ty));
                        continue;
                    }
                    let elsewhere = self.interpolate(input, ty, pointer);
                    elsewhere.unwrap_or_else(|| self.load_part(input.class, ty, pointer))
                }
            };
            values.push(value(id, ty));
        }
        values
    }

    /// Loads a part from each vertex, and selects the invocation's own. Constant indices then give the
    /// same value wherever a device starts.
    fn select_vertex(&mut self, input: &Declared, path: &Path, ty: Ty, vertices: Vertices) -> Id {
        let mut chosen = None;
        for index in 0..vertices.count {
            let index = self.edit.u32(index);
            let (pointer, _) = self.part_of(input, path, Some(index));
            let value = self.emit(Op::Load, ty, [pointer]);
            chosen = Some(chosen.map_or(value, |other| {
                let is_own = self.emit(Op::IEqual, BOOL, [vertices.own, index]);
                let is_own = self.vector_of(BOOL, &vec![is_own; ty.lanes as usize]);
                self.emit(Op::Select, ty, [is_own, value, other])
            }));
        }
        chosen.expect("a primitive has vertices")
    }

    pub fn some_vertex(&mut self, Vertices { own, count, may_rotate }: Vertices) -> Id {
        if self.rng.flip() {
            return own;
        }
        let other = self.index_below(count);
        if !may_rotate {
            return other;
        }
        let sum = self.emit(Op::IAdd, crate::ty::U32, [own, other]);
        self.with_word(Op::UMod, sum, count)
    }

    /// At times, reads a fragment's input at another place than its own.
    fn interpolate(&mut self, input: &Declared, ty: Ty, pointer: Id) -> Option<Id> {
        use Glsl::{InterpolateAtCentroid, InterpolateAtOffset, InterpolateAtSample};
        let (swarm, varying) = (&self.rng.swarm, &input.varying);
        let is_possible = (self.stage, input.class) == (Stage::Fragment, StorageClass::Input)
            && !varying.is_flat()
            && varying.built_in.is_none()
            && ty == F32.times(ty.lanes)
            && swarm.has(Capability::InterpolationFunction);
        let samples = swarm.samples as i32;
        let op =
            self.rng.one_of(&[InterpolateAtCentroid, InterpolateAtSample, InterpolateAtOffset]);
        if !is_possible
            || self.rng.swarm.avoids(Code::Glsl(op))
            || !self.rng.chance(weights::INTERPOLATED_ELSEWHERE)
        {
            return None;
        }
        self.require(Capability::InterpolationFunction);
        let offset = Want::new(F32.times(2), Domain::Reals(-0.5, 0.375));
        let place = match op {
            InterpolateAtSample => Some(self.int_from(0, samples - 1)),
            InterpolateAtOffset => Some(self.pattern(offset, 0).id),
            _ => None,
        };
        Some(self.emit_glsl(op, ty, &Vec::from_iter([pointer].into_iter().chain(place))))
    }

    /// In a stage before the rasterizer, lets later patterns and outputs use the parts of an input.
    pub fn receive(&mut self, input: &Declared, vertices: Option<Vertices>) {
        for value in self.load_parts(input, vertices) {
            if value.is_exact {
                self.add_received(value);
            }
            // A later pattern may or may not use it, and a varying of its own is sure to.
            let is_forwarded =
                input.varying.forwarded.is_some() || self.rng.chance(weights::FORWARDED);
            if !value.is_exact || is_forwarded {
                self.forwarded.push(value);
            }
        }
    }

    pub fn add_received(&mut self, value: Value) {
        self.scope.values.push(value);
        self.scope.received.push(value);
    }

    /// In a fragment shader, stores the parts of an input, or something that is computed from them.
    pub fn read_varying(&mut self, input: &Declared) {
        for mut value in self.load_parts(input, None) {
            let is_smooth = value.ty.kind == Kind::Float && !input.varying.is_flat();
            if is_smooth {
                (value.is_exact, value.domain) = (false, Domain::around_zero(4.0 * MOST));
            }
            if is_smooth
                && value.ty == F32.times(value.ty.lanes)
                && self.rng.chance(weights::DERIVATIVE_OF_INPUT)
            {
                self.derivative_of(value.id, value.ty);
            }
            // A float that may be anything is only fit to be stored.
            let is_usable = value.ty.is_int() || value.domain != Domain::Any;
            let has_user = is_usable && self.rng.flip();
            let user = has_user.then(|| self.in_new_pattern(|it| it.user_of(value))).flatten();
            self.scope.values.extend(is_usable.then_some(value));
            self.output(user.unwrap_or(value));
        }
    }

    /// The path and type of each leaf. One leaf in an array may come again, with computed indices.
    fn parts_to_access(&mut self, shape: &Shape) -> Vec<(Path, Ty)> {
        let leaves = shape.leaves();
        let fixed = |(path, ty): &(Vec<u32>, Ty)| {
            (Path::from_iter(path.iter().map(|&index| (Some(index), 0))), *ty)
        };
        let mut parts = Vec::from_iter(leaves.iter().map(fixed));
        let (mut path, ty) = parts[self.rng.below(parts.len() as u32) as usize].clone();
        let mut outer = shape;
        for step in &mut path {
            let inner = outer.parts()[step.0.unwrap_or(0) as usize];
            if let Shape::Array(_, length) = *outer {
                *step = (None, length);
            }
            outer = inner;
        }
        if path.iter().any(|step| step.0.is_none()) && self.rng.chance(weights::INDEXED_VARYING) {
            parts.push((path, ty));
        }
        parts
    }

    /// A pointer to a part in the vertex or primitive `element`, and the part's type.
    fn part_of(&mut self, own: &Declared, path: &Path, element: Option<Id>) -> (Id, Id) {
        let mut indices = Vec::from_iter(element);
        indices.extend(own.member.map(|member| self.splat(I32, member.into())));
        let mut shape = &own.varying.shape;
        for &(index, bound) in path {
            indices.push(match index {
                Some(index) => self.edit.u32(index),
                None => self.index_below(bound),
            });
            shape = shape.parts()[index.unwrap_or(0) as usize];
        }
        let ty = self.edit.type_id(&shape.to_type());
        if indices.is_empty() {
            return (own.variable, ty);
        }
        let pointer = self.edit.pointer_type(own.class, ty);
        let operands = [own.variable].into_iter().chain(indices);
        (self.edit.value(self.here(), Op::AccessChain, pointer, operands), ty)
    }
}
