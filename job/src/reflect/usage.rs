//! Which functions and global variables an entry point reaches, and what it does with images.

use std::collections::{BTreeMap, BTreeSet};

use spirv::Op;
use spvfuzz_ir::{Id, Inst, Module, Place, Section, TypeKind};

/// What a shader does with an image. Each use asks something of its format or its sampler.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ImageUse {
    pub read: bool,
    pub written: bool,
    pub atomic: bool,
    /// Through a sampler's filters, unlike a fetch.
    pub sampled: bool,
    /// With a depth reference.
    pub compared: bool,
    /// In a way that unnormalized coordinates do not allow.
    pub needs_normalized: bool,
    /// The variables of the separate samplers that it is combined with.
    pub samplers: BTreeSet<Id>,
}

pub(super) struct Usage {
    pub functions: Vec<Id>,
    pub variables: BTreeSet<Id>,
    pub images: BTreeMap<Id, ImageUse>,
}

impl Usage {
    pub fn of(module: &Module, entry: Id) -> Self {
        let mut usage =
            Self { functions: vec![entry], variables: BTreeSet::new(), images: BTreeMap::new() };
        let mut reached = BTreeSet::from([entry]);
        let mut next = 0;
        while let Some(&function) = usage.functions.get(next) {
            next += 1;
            let insts = module.body(function).map(|inst| &module[inst]);
            for inst in insts.filter(|inst| !module.is_non_semantic(inst)) {
                let callee = inst.id(0).filter(|_| inst.op == Op::FunctionCall);
                usage.functions.extend(callee.filter(|&callee| reached.insert(callee)));
                usage.variables.extend(inst.ids().filter(|&id| is_global_variable(module, id)));
                usage.note_image_use(module, inst);
            }
        }
        usage
    }

    fn note_image_use(&mut self, module: &Module, inst: &Inst) {
        let Some(note) = image_use(inst) else { return };
        let is_sampler = |&variable: &Id| {
            let pointee = module.pointee(variable).map(|(_, ty)| ty);
            let element = pointee.map(|ty| module.part_type(ty, 0).unwrap_or(ty));
            element.is_some_and(|ty| module.type_kind(ty) == TypeKind::Sampler)
        };
        let origins = inst.id(0).map(|image| origins(module, image)).unwrap_or_default();
        let (samplers, images): (Vec<Id>, Vec<Id>) = origins.into_iter().partition(is_sampler);
        for image in images {
            let image = self.images.entry(image).or_default();
            note(image);
            image.samplers.extend(&samplers);
        }
    }
}

fn image_use(inst: &Inst) -> Option<fn(&mut ImageUse)> {
    Some(match inst.op {
        Op::ImageRead | Op::ImageSparseRead => |image| image.read = true,
        Op::ImageWrite => |image| image.written = true,
        Op::ImageTexelPointer => |image| image.atomic = true,
        Op::ImageSampleExplicitLod | Op::ImageSparseSampleExplicitLod if !has_offset(inst) => {
            |image| image.sampled = true
        }
        Op::ImageSampleExplicitLod
        | Op::ImageSampleImplicitLod
        | Op::ImageSampleProjImplicitLod
        | Op::ImageSampleProjExplicitLod
        | Op::ImageGather
        | Op::ImageSparseSampleExplicitLod
        | Op::ImageSparseSampleImplicitLod
        | Op::ImageSparseGather => |image| (image.sampled, image.needs_normalized) = (true, true),
        Op::ImageSampleDrefImplicitLod
        | Op::ImageSampleDrefExplicitLod
        | Op::ImageSampleProjDrefImplicitLod
        | Op::ImageSampleProjDrefExplicitLod
        | Op::ImageDrefGather
        | Op::ImageSparseSampleDrefImplicitLod
        | Op::ImageSparseSampleDrefExplicitLod
        | Op::ImageSparseDrefGather => {
            |image| (image.sampled, image.compared, image.needs_normalized) = (true, true, true)
        }
        _ => return None,
    })
}

fn has_offset(sample: &Inst) -> bool {
    let offsets = spirv::ImageOperands::CONST_OFFSET | spirv::ImageOperands::OFFSET;
    sample.literal(2).is_some_and(|mask| mask & offsets.bits() != 0)
}

fn is_global_variable(module: &Module, id: Id) -> bool {
    module.def_ref(id).is_some_and(|inst| {
        matches!(module[inst].op, Op::Variable | Op::UntypedVariableKHR)
            && module.place(inst) == Place::Section(Section::Globals)
    })
}

/// The global variables that an image, a sampler or a pointer to one may come from.
fn origins(module: &Module, value: Id) -> Vec<Id> {
    let (mut found, mut pending, mut seen) = (Vec::new(), vec![value], BTreeSet::new());
    while let Some(value) = pending.pop() {
        let Some(inst) = module.def(value).filter(|_| seen.insert(value)) else { continue };
        match inst.op {
            Op::Variable => found.push(value),
            Op::FunctionParameter => pending.extend(arguments(module, value)),
            Op::SampledImage => pending.extend(inst.ids()),
            Op::Select => pending.extend(inst.ids().skip(1)),
            Op::Phi => pending.extend(inst.incoming().map(|(value, _)| value)),
            _ => pending.extend(inst.id(0)),
        }
    }
    found
}

/// What the calls of a function pass for one of its parameters.
fn arguments(module: &Module, parameter: Id) -> Vec<Id> {
    let passed = || {
        let function = module.function_of(module.def_ref(parameter)?)?;
        let index = module.function(function).params().iter().position(|&id| id == parameter)?;
        let users = module.uses(function).iter().map(|&user| &module[user]);
        let calls = users.filter(|inst| inst.op == Op::FunctionCall);
        Some(calls.filter_map(|call| call.id(1 + index)).collect())
    };
    passed().unwrap_or_default()
}
