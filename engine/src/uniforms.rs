//! Uniforms whose values the user vouches for, in spirv-fuzz's `.facts` form.

use serde::{Deserialize, Serialize};
use spvfuzz_ir::spirv::{Decoration, StorageClass};
use spvfuzz_ir::{Id, Module, Section, TypeKind};

use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KnownUniform {
    set: u32,
    binding: u32,
    path: Vec<u32>,
    bits: u64,
}

/// A known uniform as found in a module.
#[derive(Clone, Debug)]
pub(crate) struct Uniform {
    pub variable: Id,
    pub path: Vec<u32>,
    pub ty: Id,
    pub bits: u64,
}

impl KnownUniform {
    pub fn resolve(&self, module: &Module) -> Result<Uniform, Error> {
        let Self { set, binding, path, bits } = self;
        let refuse =
            |cause| Error::Facts(format!("set {set}, binding {binding}, index {path:?}: {cause}"));
        let is_bound_here = |&id: &Id| {
            module.decoration_value(id, Decoration::DescriptorSet) == Some(*set)
                && module.decoration_value(id, Decoration::Binding) == Some(*binding)
        };
        let variables = module.section_insts(Section::Globals).filter_map(|inst| inst.result);
        let [variable] = variables.filter(is_bound_here).collect::<Vec<Id>>()[..] else {
            return Err(refuse("the module does not have exactly one variable there"));
        };
        let Some((StorageClass::Uniform, block)) =
            module.pointee(variable).filter(|_| !module.is_writable(variable))
        else {
            return Err(refuse("that is not a uniform buffer"));
        };
        let step = |ty, &index| {
            module.part_type(ty, index).filter(|_| Some(index) < module.part_count(ty))
        };
        let is_number = |&ty: &Id| {
            matches!(module.type_kind(ty), TypeKind::Int { .. } | TypeKind::Float { .. })
        };
        match path.iter().try_fold(block, step).filter(is_number) {
            Some(ty) => Ok(Uniform { variable, path: path.clone(), ty, bits: *bits }),
            None => Err(refuse("the index does not lead to an integer or a float")),
        }
    }
}

// Protobuf's JSON leaves out zeros and empty lists, and takes both spellings of a field.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FactsFile {
    #[serde(default)]
    fact: Vec<FileFact>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileFact {
    #[serde(alias = "constant_uniform_fact")]
    constant_uniform_fact: Option<ConstantUniform>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ConstantUniform {
    #[serde(alias = "uniform_buffer_element_descriptor")]
    uniform_buffer_element_descriptor: Element,
    #[serde(alias = "constant_word")]
    constant_word: Vec<u32>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Element {
    #[serde(alias = "descriptor_set")]
    descriptor_set: u32,
    binding: u32,
    index: Vec<u32>,
}

pub(crate) fn parse_facts(json: &str) -> Result<Vec<KnownUniform>, Error> {
    let file: FactsFile = serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::Facts(format!("not a spirv-fuzz facts file: {error}")))?;
    let convert = |(index, fact): (usize, FileFact)| {
        let refuse = |cause| Error::Facts(format!("fact {}: {cause}", index + 1));
        let fact = fact
            .constant_uniform_fact
            .ok_or_else(|| refuse("only `constantUniformFact` is supported"))?;
        let bits = match fact.constant_word[..] {
            [low] => u64::from(low),
            [low, high] => u64::from(high) << 32 | u64::from(low),
            _ => return Err(refuse("`constantWord` must have one or two words")),
        };
        let Element { descriptor_set: set, binding, index: path } =
            fact.uniform_buffer_element_descriptor;
        Ok(KnownUniform { set, binding, path, bits })
    };
    file.fact.into_iter().enumerate().map(convert).collect()
}
