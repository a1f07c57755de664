//! Validation with `spirv-val`, which neither debug information nor the validator's age may turn
//! into a verdict that a module is invalid.

use std::sync::OnceLock;

use spirv::{Capability, Op, SourceLanguage};
use spvfuzz_ir::{Editor, Inst, Module, Section, Version, bytes_from_words};

use super::relaxed::may_be_too_strict;
use super::{Error, ErrorKind, Program};

const HEADER_WORDS: usize = 5;
const DEBUG_SET: &str = "NonSemantic.Shader.DebugInfo";
const BRANCH_FROM_OUTSIDE_LOOP: &str = "is not contained in the associated loop construct";

/// What a device may turn on. Whether it has is the executor's business.
const RELAXATIONS: [&str; 3] =
    ["--scalar-block-layout", "--workgroup-scalar-block-layout", "--allow-localsizeid"];

/// Runs `spirv-val` for the first Vulkan version that takes the module's SPIR-V version.
pub fn validate(words: &[u32]) -> Result<(), Error> {
    let words = with_known_source_language(words);
    let error = match run_validator(&words) {
        Err(error) if error.kind == ErrorKind::Invalid => error,
        other => return other,
    };
    let Ok(module) = Module::from_words(&words) else { return Err(error) };
    // Only faults within the debug instructions are forgiven: one that names a missing id is not.
    let blames_debug_info = [DEBUG_SET, "Invalid extended instruction number"];
    let outcome = if blames_debug_info.iter().any(|text| error.message.contains(text)) {
        run_validator(&without_debug_set(&words, &module))
    } else {
        Err(error)
    };
    // The rules of structure do not bind a block that is structurally unreachable. Validators before
    // 2024.4 hold its branch against it, and optimisers often leave such blocks behind.
    let outcome = outcome.or_else(|error| match error.message.contains(BRANCH_FROM_OUTSIDE_LOOP) {
        true => run_validator(&without_debug_set(&without_unreachable_branches(&module), &module)),
        false => Err(error),
    });
    outcome.map_err(|error| {
        let is_too_old = is_news_to_validator(&error, &module)
            || validator_version().is_some_and(|own| may_be_too_strict(own, &error.message));
        if is_too_old { too_old(&error) } else { error }
    })
}

/// Whether `spirv-val` is new enough for modules with this capability.
pub fn validator_knows(capability: Capability) -> bool {
    let mut module = Module::empty(Version(1, 0));
    Editor::new(&mut module).require_capability(capability);
    !run_validator(&module.to_words()).is_err_and(|error| is_news_to_validator(&error, &module))
}

fn validator_version() -> Option<&'static str> {
    static VERSION: OnceLock<Option<String>> = OnceLock::new();
    VERSION.get_or_init(|| Program::Validator.version()).as_deref()
}

fn run_validator(words: &[u32]) -> Result<(), Error> {
    Program::Validator.check(&bytes_from_words(words), &validator_flags(words))
}

/// The flags with which [`validate`] runs `spirv-val` on a module.
pub fn validator_flags(words: &[u32]) -> Vec<&'static str> {
    [&["--target-env", environment_of(words)][..], &RELAXATIONS].concat()
}

pub(super) fn environment_of(words: &[u32]) -> &'static str {
    vulkan_environment(Version::from_word(words.get(1).copied().unwrap_or(0)))
}

pub(super) fn vulkan_environment(version: Version) -> &'static str {
    match version {
        Version(0, _) | Version(1, 0) => "vulkan1.0",
        Version(1, 1..=3) => "vulkan1.1",
        Version(1, 4) => "vulkan1.1spv1.4",
        Version(1, 5) => "vulkan1.2",
        _ => "vulkan1.3",
    }
}

/// Whether the validator could not decode something that our own grammar knows.
fn is_news_to_validator(error: &Error, module: &Module) -> bool {
    let cause = error.message.split_once(": ").map_or("", |(_, cause)| cause);
    let cannot_decode = cause.starts_with("Invalid opcode")
        || cause.starts_with("Invalid ") && cause.contains(" operand: ");
    let is_known = |word: Option<u32>| word.and_then(Capability::from_u32).is_some();
    (cannot_decode || has_promoted_extension(cause, module))
        && module.section_insts(Section::Capabilities).all(|inst| is_known(inst.literal(0)))
        && module.all_insts().all(|inst| !module[inst].is_opaque())
}

/// Whether the validator asks for one vendor's extension where the module declares its successor.
fn has_promoted_extension(cause: &str, module: &Module) -> bool {
    let topic = |extension: &str| extension.splitn(3, '_').nth(2).map(str::to_owned);
    let asked = cause.split_once("requires one of these extensions:").map_or("", |(_, list)| list);
    let mut topics = asked.split_whitespace().filter_map(topic);
    topics
        .any(|asked| module.extensions().any(|declared| topic(&declared).as_ref() == Some(&asked)))
}

fn too_old(error: &Error) -> Error {
    let number = error.message.strip_prefix("spirv-val: Invalid capability operand: ");
    let capability = number.and_then(|number| Capability::from_u32(number.parse().ok()?));
    let what = capability.map_or_else(|| error.message.clone(), |it| format!("capability {it:?}"));
    let advice = "install a newer one, or name one in SPVFUZZ_SPIRV_VAL";
    Error::new(
        ErrorKind::TooOld,
        format!("spirv-val is too old for this module ({what}): {advice}"),
    )
}

/// The instructions after the header. The last is short if the module is cut off.
fn instructions(words: &[u32]) -> impl Iterator<Item = &[u32]> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        let length = (*rest.first()? >> 16) as usize;
        rest.split_off(..length.clamp(1, rest.len()))
    })
}

/// Tools refuse a source language that is newer than they are, so it becomes `Unknown`.
pub(super) fn with_known_source_language(words: &[u32]) -> Vec<u32> {
    let mut result = words.to_vec();
    let mut offset = HEADER_WORDS;
    for inst in instructions(words) {
        if let [first, language, ..] = *inst
            && first as u16 == Op::Source as u16
            && language > SourceLanguage::HLSL as u32
        {
            result[offset + 1] = SourceLanguage::Unknown as u32;
        }
        offset += inst.len();
    }
    result
}

fn without_debug_set(words: &[u32], module: &Module) -> Vec<u32> {
    let imports = module.section_insts(Section::Imports);
    let debug_sets = imports.filter(|import| import.string(0).starts_with(DEBUG_SET));
    let sets: Vec<u32> = debug_sets.filter_map(|import| Some(import.result?.0)).collect();
    let is_debug = |inst: &[u32]| {
        matches!(Op::from_u32(inst[0] & 0xffff), Some(Op::ExtInst | Op::ExtInstWithForwardRefsKHR))
            && inst.get(3).is_some_and(|set| sets.contains(set))
    };
    let kept = instructions(words).filter(|inst| !is_debug(inst)).flatten();
    words.iter().take(HEADER_WORDS).chain(kept).copied().collect()
}

/// Ends each structurally unreachable block with `OpUnreachable`.
fn without_unreachable_branches(module: &Module) -> Vec<u32> {
    let mut edited = module.clone();
    let mut edit = Editor::new(&mut edited);
    let blocks = module.functions().iter().flat_map(|&id| module.function(id).blocks());
    for &label in blocks.filter(|&&label| !module.cfg_of(label).is_structurally_reachable(label)) {
        module.successors(label).for_each(|target| edit.remove_phi_inputs(target, label));
        if let Some(merge) = module.merge_inst(label) {
            edit.remove(merge);
        }
        edit.replace(module.terminator(label), Inst::bare(Op::Unreachable));
    }
    edited.to_words()
}
