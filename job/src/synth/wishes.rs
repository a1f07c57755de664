//! Values that the user or a recorded pipeline gives, and the specialization that is made up.

use std::collections::BTreeMap;

use spirv::{BuiltIn, Decoration, Op};
use spvfuzz_ir::{Id, Module, Section};

use super::Error;
use super::leaves::Leaf;
use crate::reflect::scalar_type;
use crate::{Field, PipelineStage, ScalarType};

/// For a workgroup whose width is left to the pipeline.
const USUAL_WIDTH: u32 = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wishes {
    /// The entry point and specialization of a recorded pipeline. Nothing more is specialized then.
    pub stage: Option<PipelineStage>,
    /// Which of [`super::entry_points`] to use, if no stage is given.
    pub entry_point: usize,
    /// Specialization constants, and members of push constants and uniform buffers, by name.
    pub values: Vec<(String, String)>,
}

/// A specialization constant of 32 bits, with all that share its `SpecId`.
pub struct Knob {
    pub spec_id: u32,
    /// `None` for a truth value.
    pub scalar: Option<ScalarType>,
    pub bits: u32,
    /// Set if `bits` is not the default of all of them.
    pub is_changed: bool,
    pub is_fixed: bool,
}

pub fn parse(name: &str, text: &str, scalar: ScalarType) -> Result<u64, Error> {
    let (text, bad) = (text.trim(), || Error::bad(format!("`{text}` is no value for {name}")));
    let whole = match (text, text.strip_prefix("0x")) {
        ("true" | "false", _) => Some((text == "true").into()),
        (_, Some(digits)) => i128::from_str_radix(digits, 16).ok(),
        _ => text.parse().ok(),
    };
    let range = match scalar {
        ScalarType::Float(width) => {
            return Ok(super::values::float_bits(text.parse().map_err(|_| bad())?, width));
        }
        ScalarType::Int(width) => -1 << (width - 1)..1 << (width - 1),
        ScalarType::Uint(width) => 0..1i128 << width,
    };
    whole.filter(|whole| range.contains(whole)).map(|whole| whole as u64).ok_or_else(bad)
}

impl Wishes {
    /// Also takes the names that it has used out of `unmet`. A constant with no name goes by its `SpecId`.
    pub(super) fn knobs(
        &self,
        module: &Module,
        unmet: &mut Vec<String>,
    ) -> Result<Vec<Knob>, Error> {
        let mut knobs: BTreeMap<u32, Knob> = BTreeMap::new();
        for inst in module.section_insts(Section::Globals) {
            let spec_id =
                inst.result.and_then(|id| module.decoration_value(id, Decoration::SpecId));
            let (Some(spec_id), Some(id), Some(ty)) = (spec_id, inst.result, inst.ty) else {
                continue;
            };
            let scalar = scalar_type(module, ty).filter(|_| inst.op == Op::SpecConstant);
            if scalar.is_some_and(|own| own.bytes() != 4) {
                continue;
            }
            let bits = inst.literal(0).unwrap_or((inst.op == Op::SpecConstantTrue).into());
            let new = Knob { spec_id, scalar, bits, is_changed: false, is_fixed: false };
            let knob = knobs.entry(spec_id).or_insert(new);
            let names = [module.debug_name(id), Some(spec_id.to_string())];
            if let Some((name, text)) =
                self.values.iter().rfind(|it| names.contains(&Some(it.0.clone())))
            {
                let bits = parse(name, text, scalar.unwrap_or(ScalarType::Uint(32)))? as u32;
                *knob = Knob { bits, is_changed: true, is_fixed: true, ..*knob };
                unmet.retain(|own| own != name);
            } else if !knob.is_fixed && knob.bits != bits {
                // A workgroup's size is 1 unless it is given, and its twin has the size that was meant.
                (knob.bits, knob.is_changed) = (knob.bits.max(bits), true);
            }
        }
        let width =
            width_constant(module).and_then(|id| module.decoration_value(id, Decoration::SpecId));
        if let Some(knob) =
            width.and_then(|id| knobs.get_mut(&id)).filter(|it| it.bits == 1 && !it.is_fixed)
        {
            (knob.bits, knob.is_changed) = (USUAL_WIDTH, true);
        }
        knobs.retain(|_, knob| knob.is_fixed || self.stage.is_none());
        Ok(knobs.into_values().collect())
    }

    /// The leaves of a block that are given, with their bits. One value fills a whole member.
    pub(super) fn members(
        &self,
        module: &Module,
        (block, leaves): (Id, &[Leaf]),
        unmet: &mut Vec<String>,
    ) -> Result<Vec<(Field, u64)>, Error> {
        let mut given = Vec::new();
        for (name, start, end) in named_members(module, block) {
            let is_meant = |own: &str| own.rsplit('.').next() == Some(&name);
            let Some((asked, text)) = self.values.iter().rfind(|it| is_meant(&it.0)) else {
                continue;
            };
            let own =
                (0..leaves.len()).filter(|&at| (start..end).contains(&leaves[at].field.offset));
            let (own, texts) = (Vec::from_iter(own), Vec::from_iter(text.split(',')));
            if ![1, own.len()].contains(&texts.len()) {
                return Err(Error::bad(format!(
                    "{name} has {} values, not {}",
                    own.len(),
                    texts.len()
                )));
            }
            for (at, text) in own.into_iter().zip(texts.iter().cycle()) {
                given.push((leaves[at].field, parse(asked, text, leaves[at].field.scalar)?));
            }
            unmet.retain(|own| own != asked);
        }
        Ok(given)
    }
}

/// Whether any struct of the module has a member of this name.
pub fn names_a_member(module: &Module, name: &str) -> bool {
    let mut names = module.section_insts(Section::Names).filter(|inst| inst.op == Op::MemberName);
    names.any(|inst| name.rsplit('.').next() == Some(&inst.string(2)))
}

/// Each with its first byte, and that of the next.
pub fn named_members(module: &Module, block: Id) -> Vec<(String, usize, usize)> {
    let offset =
        |member| Some(module.member_decoration_value(block, member, Decoration::Offset)? as usize);
    let offsets = Vec::from_iter((0..module.members(block).count() as u32).filter_map(offset));
    let names = module.section_insts(Section::Names);
    let names = names.filter(|inst| inst.op == Op::MemberName && inst.id(0) == Some(block));
    let members = names.filter_map(|inst| {
        let start = offset(inst.literal(1)?)?;
        let end = offsets.iter().copied().filter(|&own| own > start).min();
        Some((inst.string(2), start, end.unwrap_or(usize::MAX)))
    });
    members.collect()
}

fn width_constant(module: &Module) -> Option<Id> {
    let mut globals = module.section_insts(Section::Globals);
    let is_size = |id| module.built_in(id) == Some(BuiltIn::WorkgroupSize);
    let by_mode = || {
        module.section_insts(Section::ExecutionModes).find(|it| it.op == Op::ExecutionModeId)?.id(2)
    };
    globals.find(|inst| inst.result.is_some_and(is_size)).map_or_else(by_mode, |inst| inst.id(0))
}
