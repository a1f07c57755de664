//! A stage's inputs and outputs, and the locations that they take.

use std::collections::BTreeSet;

use spirv::{BuiltIn, Decoration, GlslStd450Op, Op, StorageClass};
use spvfuzz_ir::{Id, Module, TypeKind};

use super::{Interface, ReflectError, Sizes, Usage, scalar_type, unsupported};
use crate::{ScalarType, Stage};

/// How many types one variable may unfold to. Devices have a few dozen locations.
const MAX_PARTS: u32 = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Varying {
    pub variable: Id,
    /// Whether the entry point's code mentions it.
    pub used: bool,
    /// Its scalars and vectors, in the order of the type. Never empty.
    pub slots: Vec<Slot>,
}

/// A scalar or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub location: u32,
    pub component: u32,
    pub scalar: ScalarType,
    pub lanes: u32,
    pub flat: bool,
}

impl Slot {
    /// The 32-bit components that it takes, numbered four to a location.
    pub fn words(&self) -> std::ops::Range<u64> {
        let start = u64::from(self.location) * 4 + u64::from(self.component);
        start..start + u64::from(self.lanes) * self.scalar.bytes().div_ceil(4) as u64
    }

    /// The first location after it.
    pub fn end_location(&self) -> u32 {
        self.words().end.div_ceil(4).try_into().unwrap_or(u32::MAX)
    }
}

/// Whether such an input or output is an array with an element for each vertex or primitive.
pub(crate) fn is_arrayed(stage: Stage, class: StorageClass, is_patch: bool) -> bool {
    match stage {
        Stage::TessellationControl => !is_patch,
        Stage::TessellationEvaluation | Stage::Geometry => {
            class == StorageClass::Input && !is_patch
        }
        Stage::Mesh => class == StorageClass::Output,
        _ => false,
    }
}

/// Whether a variable has a decoration, or the first member of its block does.
pub fn has_anywhere(module: &Module, variable: Id, decoration: Decoration) -> bool {
    let mut ty = module.pointee(variable).map_or(variable, |(_, ty)| ty);
    while let TypeKind::Array { element, .. } = module.type_kind(ty) {
        ty = element;
    }
    module.has_decoration(variable, decoration) || module.member_has_decoration(ty, 0, decoration)
}

/// Whether a variable is an input or an output of this class, and no built-in or block of those.
pub fn is_varying(module: &Module, variable: Id, class: StorageClass) -> bool {
    let Some((_, mut ty)) = module.pointee(variable).filter(|own| own.0 == class) else {
        return false;
    };
    while let TypeKind::Array { element, .. } = module.type_kind(ty) {
        ty = element;
    }
    module.built_in(variable).is_none() && !module.member_has_decoration(ty, 0, Decoration::BuiltIn)
}

/// The type of an input or output for one vertex or primitive.
pub fn element_type(module: &Module, stage: Stage, variable: Id) -> Option<Id> {
    let (class, ty) = module.pointee(variable)?;
    let has = |decoration| has_anywhere(module, variable, decoration);
    let is_level = matches!(
        module.built_in(variable),
        Some(BuiltIn::TessLevelOuter | BuiltIn::TessLevelInner)
    );
    match module.type_kind(ty) {
        TypeKind::Array { element, .. }
            if is_arrayed(stage, class, is_level || has(Decoration::Patch))
                || has(Decoration::PerVertexKHR) =>
        {
            Some(element)
        }
        _ => Some(ty),
    }
}

/// The built-in inputs or outputs that an entry point's code accesses. A block may declare more.
pub fn used_built_ins(
    module: &Module,
    stage: Stage,
    interface: &Interface,
    class: StorageClass,
) -> BTreeSet<BuiltIn> {
    let code = interface.functions.iter().flat_map(|&function| module.body(function));
    let accesses = code.map(|inst| &module[inst]).filter(|inst| {
        !matches!(inst.op, Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject)
            && !module.is_non_semantic(inst)
    });
    let mut used = BTreeSet::new();
    for pointer in accesses.flat_map(|inst| inst.ids()) {
        if module.pointee(pointer).is_none_or(|(own, _)| own != class) {
            continue;
        }
        let (variable, path) = module.pointer_path(pointer);
        used.extend(module.built_in(variable));
        let Some(block) = element_type(module, stage, variable) else { continue };
        let is_arrayed = module.pointee(variable) != Some((class, block));
        let chosen = path.get(usize::from(is_arrayed)).and_then(|&id| module.constant_u32(id));
        let members = 0..module.members(block).count() as u32;
        used.extend(members.filter(|&it| chosen.is_none_or(|own| own == it)).filter_map(
            |member| {
                BuiltIn::from_u32(module.member_decoration_value(
                    block,
                    member,
                    Decoration::BuiltIn,
                )?)
            },
        ));
    }
    used
}

/// The built-ins that are members of a block among these variables.
pub(super) fn built_in_block(
    module: &Module,
    stage: Stage,
    variables: &[Id],
    class: StorageClass,
) -> Vec<u32> {
    let own = variables.iter().filter(|&&id| module.pointee(id).is_some_and(|own| own.0 == class));
    let members = own.filter_map(|&id| element_type(module, stage, id)).flat_map(|block| {
        let members = 0..module.members(block).count() as u32;
        members.filter_map(move |it| module.member_decoration_value(block, it, Decoration::BuiltIn))
    });
    members.collect()
}

/// Whether a fragment shader's inputs differ between the samples of a pixel.
pub fn depends_on_samples(module: &Module, interface: &Interface) -> bool {
    let read = used_built_ins(module, Stage::Fragment, interface, StorageClass::Input);
    let is_per_sample =
        |input: &Varying| input.used && has_anywhere(module, input.variable, Decoration::Sample);
    [BuiltIn::SampleId, BuiltIn::SamplePosition, BuiltIn::SampleMask]
        .iter()
        .any(|own| read.contains(own))
        || interface.inputs.iter().any(is_per_sample)
        || module.function_reaches(interface.functions[0], |inst| {
            module.glsl_op(inst) == Some(GlslStd450Op::InterpolateAtSample)
        })
}

pub(super) fn of_class(
    module: &Module,
    stage: Stage,
    sizes: &Sizes,
    usage: &Usage,
    interface: &[Id],
    class: StorageClass,
) -> Result<Vec<Varying>, ReflectError> {
    let mut varyings = Vec::new();
    for &variable in interface {
        let is_wanted = module.pointee(variable).is_some_and(|(own, _)| own == class)
            && !has_anywhere(module, variable, Decoration::BuiltIn);
        let Some(ty) = element_type(module, stage, variable).filter(|_| is_wanted) else {
            continue;
        };
        let decoration = |decoration| module.decoration_value(variable, decoration).unwrap_or(0);
        let location = decoration(Decoration::Location);
        let mut walk = Walk { module, sizes, location, parts: 0, slots: Vec::new() };
        let flat = module.has_decoration(variable, Decoration::Flat);
        walk.visit(ty, decoration(Decoration::Component), flat).ok_or_else(|| {
            unsupported(module, variable, "is too large, or of no type for an input or output")
        })?;
        if !walk.slots.is_empty() {
            let used = usage.variables.contains(&variable);
            varyings.push(Varying { variable, used, slots: walk.slots });
        }
    }
    varyings.sort_by_key(|varying| (varying.slots[0].words().start, varying.variable));
    varyings.dedup();
    Ok(varyings)
}

struct Walk<'a> {
    module: &'a Module,
    sizes: &'a Sizes,
    location: u32,
    parts: u32,
    slots: Vec<Slot>,
}

impl Walk<'_> {
    fn visit(&mut self, ty: Id, component: u32, flat: bool) -> Option<()> {
        self.parts = Some(self.parts + 1).filter(|&parts| parts <= MAX_PARTS)?;
        let module = self.module;
        match module.type_kind(ty) {
            TypeKind::Matrix { column, count } => {
                (0..count).try_for_each(|_| self.visit(column, 0, flat))
            }
            TypeKind::Array { element, length } => (0..self.sizes.value(length)?)
                .try_for_each(|_| self.visit(element, component, flat)),
            TypeKind::Struct => (0..).zip(module.members(ty)).try_for_each(|(index, member)| {
                let decoration = |decoration| module.member_decoration_value(ty, index, decoration);
                self.location = decoration(Decoration::Location).unwrap_or(self.location);
                let flat = flat || module.member_has_decoration(ty, index, Decoration::Flat);
                self.visit(member, decoration(Decoration::Component).unwrap_or(0), flat)
            }),
            _ => {
                let (scalar, lanes) = (scalar_type(module, ty)?, module.lanes(ty).1);
                let slot = Slot { location: self.location, component, scalar, lanes, flat };
                self.location = slot.end_location();
                self.slots.push(slot);
                (lanes <= 4).then_some(())
            }
        }
    }
}
