//! The reduced shader as GLSL, in a form that still fails if there is one.

use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_harness::runner::{Case, Halt, Oracle, Runner};
use spvfuzz_ir::{Editor, Effect, InstRef, Module, Op, Use};
use spvfuzz_job::tools;

use crate::recheck::Recheck;

pub struct Glsl {
    pub text: String,
    /// Whether it fails when it is compiled again. `None` if it does not compile, or is not defined.
    pub fails: Option<bool>,
}

/// `None` if SPIRV-Cross is missing or refuses the shader.
pub fn glsl(case: &Case, recheck: &Recheck, runner: &mut Runner) -> Result<Option<Glsl>, Halt> {
    let mut plain = None;
    for words in [Some(case.words().to_vec()), unfoldable(case.words())].into_iter().flatten() {
        let Ok(text) = tools::decompile(&words) else { continue };
        let glsl = Glsl { fails: fails(&text, case, recheck, runner)?, text };
        if glsl.fails == Some(true) {
            return Ok(Some(glsl));
        }
        plain.get_or_insert(glsl);
    }
    Ok(plain)
}

/// glslang folds constant expressions, so the compiler under test would never see them. This gives
/// each such expression one operand from a variable. `None` if there is none.
fn unfoldable(words: &[u32]) -> Option<Vec<u32>> {
    let mut module = Module::from_words(words).ok()?;
    let foldable = |inst: InstRef| {
        let own = &module[inst];
        let first = usize::from(own.op == Op::ExtInst);
        let is_foldable = module.effect(own) == Effect::Pure
            && own.ids().skip(first).all(|id| module.is_fixed_constant(id))
            && module.can_insert_before(inst);
        Some((Use { inst, operand: first * 2 }, own.id(first * 2)?)).filter(|_| is_foldable)
    };
    let insts = module.functions().iter().flat_map(|&function| module.body(function));
    let sites = Vec::from_iter(insts.filter_map(foldable));
    sites.first()?;
    let mut edit = Editor::new(&mut module);
    for (usage, constant) in sites {
        let (function, ty) = (edit.function_of(usage.inst)?, edit.type_of(constant)?);
        let variable = edit.add_local_variable(function, ty, None);
        edit.statement(usage.inst, Op::Store, [variable, constant]);
        let loaded = edit.value(usage.inst, Op::Load, ty, [variable]);
        edit.set_operand(usage, loaded);
    }
    Some(module.to_words())
}

fn fails(
    text: &str,
    case: &Case,
    recheck: &Recheck,
    runner: &mut Runner,
) -> Result<Option<bool>, Halt> {
    let compiled = EditableCase::open(case, case.shader).and_then(|editable| {
        let (stage, version) = (editable.stage()?.stage, editable.module.version());
        let words = tools::compile_glsl(text, stage, Some(version)).ok()?;
        tools::validate(&words).ok()?;
        let job = case.job.with_shader(case.shader, &words, None);
        let oracle = match recheck.is_about_compiling {
            true => Oracle::CompileOnly,
            false => Oracle::judge(&job, runner.info(recheck.route.target)).ok()?,
        };
        Some((Case { job, shader: case.shader }, oracle))
    });
    let Some((case, oracle)) = compiled else { return Ok(None) };
    Ok(Some(recheck.any_quickly(&case, &oracle, runner)?.is_some_and(|own| recheck.is_alike(&own))))
}
