//! The values that a vertex shader passes to its fragment shader.
//!
//! A linker packs varyings, drops the unused, folds the constant, joins the duplicated, and moves
//! arithmetic from one stage to the other. So each of those kinds is made here.

use spirv::{Capability, Decoration, Op, StorageClass};
use spvfuzz_ir::{Id, Type};

use crate::domain::Domain;
use crate::leaf::Want;
use crate::ty::{F32, Kind, Ty};
use crate::weights;
use crate::writer::{Value, Writer};

/// Vulkan promises 16 locations, and `Position` may count as one.
const LOCATIONS: u32 = 15;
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
}

impl Varying {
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

fn domain_at_vertex(ty: Ty) -> Domain {
    if ty.is_int() { Domain::Any } else { Domain::around_zero(MOST) }
}

impl Writer<'_> {
    pub fn write_varyings(&mut self) -> Vec<Varying> {
        let (mut varyings, mut written) = (Vec::<Varying>::new(), Vec::<Value>::new());
        for _ in 0..self.rng.within(3..=14) {
            let varying = self.draw_varying(varyings.last());
            if varying.location + varying.locations() > LOCATIONS {
                break;
            }
            for (pointer, ty) in self.declare_varying(&varying, StorageClass::Output) {
                let want = Want::new(ty, domain_at_vertex(ty));
                let earlier = self.rng.any_of(written.iter().filter(|own| own.ty == ty).copied());
                let value = match (self.rng.below(5), earlier) {
                    (0, _) => self.in_new_pattern(|it| it.constant(want)),
                    (1, Some(earlier)) => earlier,
                    _ => self.pattern(want, 2),
                };
                self.statement(Op::Store, [pointer, value.id]);
                written.push(value);
            }
            varyings.push(varying);
        }
        varyings
    }

    fn draw_varying(&mut self, previous: Option<&Varying>) -> Varying {
        let location = previous.map_or(1, |own| own.location + own.locations());
        // Varyings may share a location if they have one type of scalar and one interpolation.
        let shared = previous.and_then(|own| Some((own, own.next_component()?)));
        if let Some((other, component)) = shared.filter(|own| own.1 < 4 && self.rng.flip()) {
            let parts = vec![other.parts[0].times(self.rng.within(1..=4 - component))];
            return Varying { parts, component, ..other.clone() };
        }
        let form =
            self.rng.one_of(&[Form::Plain, Form::Plain, Form::Plain, Form::Array, Form::Struct]);
        let parts = match form {
            Form::Plain => vec![self.varying_type()],
            Form::Array => vec![self.varying_type(); self.rng.within(1..=3) as usize],
            Form::Struct => vec![self.varying_type(), self.varying_type()],
        };
        let (flat, others) = (Decoration::Flat, [Decoration::NoPerspective, Decoration::Centroid]);
        let interpolation = match parts.iter().any(|own| own.is_int() || own.width == 64) {
            true => Some(flat),
            false => self.rng.one_of(&[None, None, Some(flat), Some(others[0]), Some(others[1])]),
        };
        Varying { form, parts, location, component: 0, interpolation }
    }

    /// Each column of it fits one location.
    fn varying_type(&mut self) -> Ty {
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

    /// Gives a pointer to each of its parts.
    fn declare_varying(&mut self, varying: &Varying, class: StorageClass) -> Vec<(Id, Ty)> {
        for &part in &varying.parts {
            self.type_id(part);
            if part.width == 16 {
                self.require(Capability::StorageInputOutput16);
            }
        }
        let first = Type::from(varying.parts[0]);
        let whole = match varying.form {
            Form::Plain => first,
            Form::Array => Type::Array(Box::new(first), varying.parts.len() as u32),
            Form::Struct => Type::Struct(varying.parts.iter().map(|&own| own.into()).collect()),
        };
        let variable = self.located(class, &whole, varying.location);
        if varying.component > 0 {
            self.edit.decorate(variable, Decoration::Component, &[varying.component]);
        }
        varying.interpolation.into_iter().for_each(|own| self.edit.decorate(variable, own, &[]));
        let pointer = |(index, &ty): (u32, &Ty)| {
            let path = (varying.form != Form::Plain).then(|| self.edit.u32(index));
            (self.pointer(class, ty, variable, path.as_slice()), ty)
        };
        (0..).zip(&varying.parts).map(pointer).collect()
    }

    /// Stores most of a varying's parts, or something that is computed from them.
    pub fn read_varying(&mut self, varying: &Varying) {
        if self.rng.chance(weights::UNDECLARED_VARYING) {
            return;
        }
        let is_exact = varying.interpolation == Some(Decoration::Flat);
        for (pointer, ty) in self.declare_varying(varying, StorageClass::Input) {
            if self.rng.chance(weights::UNREAD_VARYING) {
                continue;
            }
            let domain = match ty.kind {
                Kind::Float if !is_exact => Domain::around_zero(4.0 * MOST),
                _ => domain_at_vertex(ty),
            };
            let id = self.emit(Op::Load, ty, [pointer]);
            let value = Value { is_exact, ..Value::exact(id, ty, domain) };
            let has_user = self.rng.flip();
            let user = has_user.then(|| self.in_new_pattern(|it| it.user_of(value))).flatten();
            self.scope.values.push(value);
            self.output(user.unwrap_or(value));
        }
    }
}
