//! The reduced shader as GLSL, in a form that still fails if there is one.

mod padding;

use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_harness::runner::{Case, Halt, Oracle, Runner};
use spvfuzz_ir::spirv::Decoration;
use spvfuzz_ir::{At, Editor, Effect, Inst, InstRef, Module, Op, Section, Use, string_operands};
use spvfuzz_job::tools;

use crate::cause::opcodes;
use crate::recheck::Recheck;

/// How many instructions are tried as intrinsics.
const MAX_INTRINSICS: usize = 6;

/// Above the ids that pipelines set.
const FIRST_SPEC_ID: u32 = 1000;

const NON_UNIFORM: &str = "GL_EXT_nonuniform_qualifier";

pub struct Glsl {
    pub text: String,
    /// Whether it fails when it is compiled again. `None` if it does not compile, or is not defined.
    pub fails: Option<bool>,
}

/// `None` if SPIRV-Cross is missing or refuses the shader.
pub fn glsl(case: &Case, recheck: &Recheck, runner: &mut Runner) -> Result<Option<Glsl>, Halt> {
    let mut plain = None;
    let mut module = Module::from_words(case.words())?;
    if tools::decompile(case.words(), &[]).is_err() {
        padding::pad_structs(&mut module);
    }
    let words = module.to_words();
    let forms = [Some(words.clone()), unfoldable(module.clone()), with_full_cases(module.clone())];
    let whole = forms.into_iter().flatten();
    let sites = Vec::from_iter(computations(&module).take(MAX_INTRINSICS));
    let choices = sites.chunks(1).chain((sites.len() > 1).then_some(&sites[..]));
    let texts = (whole.map(|words| tools::decompile(&words, &[]).ok()))
        // A variable for each value keeps the order of the instructions.
        .chain(std::iter::once_with(|| tools::decompile(&words, &["--force-temporary"]).ok()))
        .chain(choices.map(|sites| with_intrinsics(module.clone(), sites)));
    for mut text in texts.flatten() {
        // SPIRV-Cross asks for it only if the shader has a capability that it could do without.
        if text.contains("nonuniformEXT") && !text.contains(NON_UNIFORM) {
            text = with_extension(&text, NON_UNIFORM);
        }
        let glsl = Glsl { fails: fails(&text, case, recheck, runner)?, text };
        if glsl.fails == Some(true) {
            return Ok(Some(glsl));
        }
        plain.get_or_insert(glsl);
    }
    Ok(plain)
}

/// glslang folds constant expressions, so the compiler under test would never see them. This gives
/// each such expression one operand from a variable, or from a specialization constant if that is
/// what it computes. `None` if there is none.
fn unfoldable(mut module: Module) -> Option<Vec<u32>> {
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
    let specialized =
        Vec::from_iter(module.all_insts().filter(|&inst| module[inst].op == Op::SpecConstantOp));
    sites.first().map(drop).or(specialized.first().map(drop))?;
    let mut edit = Editor::new(&mut module);
    for (number, inst) in (FIRST_SPEC_ID..).zip(specialized) {
        let scalar = edit[inst].ids().find_map(|id| {
            let op = match edit.op_of(id)? {
                Op::Constant => Op::SpecConstant,
                Op::ConstantTrue => Op::SpecConstantTrue,
                Op::ConstantFalse => Op::SpecConstantFalse,
                _ => return None,
            };
            Some((id, edit.def_ref(id)?, op))
        });
        let Some((id, def, op)) = scalar else { continue };
        edit.modify(def, |own| own.op = op);
        edit.decorate(id, Decoration::SpecId, &[number]);
    }
    for (usage, constant) in sites {
        let (function, ty) = (edit.function_of(usage.inst)?, edit.type_of(constant)?);
        let variable = edit.add_local_variable(function, ty, None);
        edit.statement(usage.inst, Op::Store, [variable, constant]);
        let loaded = edit.value(usage.inst, Op::Load, ty, [variable]);
        edit.set_operand(usage, loaded);
    }
    Some(module.to_words())
}

/// glslang joins an empty case to the next, so this gives each a statement. `None` if there is none.
fn with_full_cases(mut module: Module) -> Option<Vec<u32>> {
    let mut sites = Vec::new();
    for switch in module.all_insts().map(|inst| &module[inst]).filter(|own| own.op == Op::Switch) {
        for case in switch.targets().filter(|&case| module.header_of_merge(case).is_none()) {
            if let &[branch] = module.block(case).insts() {
                sites.push((branch, switch.id(0)?));
            }
        }
    }
    sites.first()?;
    let mut edit = Editor::new(&mut module);
    for (branch, selector) in sites {
        let (function, ty) = (edit.function_of(branch)?, edit.type_of(selector)?);
        let variable = edit.add_local_variable(function, ty, None);
        edit.statement(branch, Op::Store, [variable, selector]);
    }
    Some(module.to_words())
}

/// The instructions that compute a number from other values alone.
fn computations(module: &Module) -> impl Iterator<Item = InstRef> {
    let insts = module.functions().iter().flat_map(|&function| module.body(function));
    insts.filter(|&inst| {
        let own = &module[inst];
        module.effect(own) == Effect::Pure
            && own.ty.is_some_and(|ty| module.is_plain(ty))
            && (module.glsl_op(own).is_some() || own.ids().count() == own.operands.len())
    })
}

/// GLSL that names these instructions through `GL_EXT_spirv_intrinsics`. It can then say what plain
/// GLSL cannot, such as a signed operation on an unsigned type.
fn with_intrinsics(mut module: Module, sites: &[InstRef]) -> Option<String> {
    let mut declarations = Vec::new();
    for (index, &site) in sites.iter().enumerate() {
        let (inst, name) = (module[site].clone(), opcodes::name(&module, site));
        let name = format!("op{name}{}", if index > 0 { index.to_string() } else { String::new() });
        let (set, number, first) = match module.glsl_op(&inst) {
            Some(op) => ("set = \"GLSL.std.450\", ", op as u32, 1),
            None => ("", inst.op as u32, 0),
        };
        // SPIRV-Cross writes the instruction as a call of a function, whose body is then replaced.
        let (mut edit, ty) = (Editor::new(&mut module), inst.ty?);
        let (function, block) = edit.add_function(ty);
        for operand in inst.ids().skip(first) {
            edit.add_parameter(function, edit.type_of(operand)?);
        }
        let zero = edit.constant_of(ty, &[]);
        edit.statement(At::EndOf(block), Op::ReturnValue, [zero]);
        let mut naming = Inst::new(Op::Name, [function]);
        naming.operands.extend(string_operands(&name));
        edit.add_to_section(Section::Names, naming);
        let call = Inst::typed(Op::FunctionCall, ty, [function]).with_ids(inst.ids().skip(first));
        edit.replace(site, call);
        declarations.push((name, format!("spirv_instruction({set}id = {number})")));
    }
    let mut text = tools::decompile(&module.to_words(), &[]).ok()?;
    for (name, qualifier) in declarations {
        let at = text.find(&format!(" {name}("))?;
        let (start, body) = (text[..at].rfind('\n')? + 1, at + text[at..].find("\n{")?);
        let end = body + text[body..].find("\n}")? + "\n}".len();
        text.replace_range(start..end, &format!("{qualifier} {};", &text[start..body]));
    }
    Some(with_extension(&text, "GL_EXT_spirv_intrinsics"))
}

fn with_extension(text: &str, name: &str) -> String {
    text.replacen('\n', &format!("\n#extension {name} : require\n"), 1)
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

#[cfg(test)]
mod tests {
    use spvfuzz_job::Stage;

    use super::*;

    #[test]
    fn a_case_that_only_falls_through_stays_apart_from_the_next() {
        let compile = |text: &str| tools::compile_glsl(text, Stage::Compute, None).unwrap();
        let targets = |words: &[u32]| {
            let module =
                Module::from_words(&compile(&tools::decompile(words, &[]).unwrap())).unwrap();
            let switch = module.all_insts().find(|&inst| module[inst].op == Op::Switch).unwrap();
            std::collections::BTreeSet::from_iter(module[switch].targets()).len()
        };
        let glsl = "#version 450\nlayout(binding = 0) buffer B { uint n; };
            void main() { switch (n) { default: 0; case 1u: n = 3u; } }";
        let words = compile(glsl);
        let full = with_full_cases(Module::from_words(&words).unwrap()).unwrap();
        assert_eq!([targets(&words), targets(&full)], [1, 2]);
    }

    #[test]
    fn intrinsics_keep_a_signed_operation_on_an_unsigned_type() {
        let compile = |text: &str| tools::compile_glsl(text, Stage::Compute, None).unwrap();
        let glsl = "#version 450\nlayout(binding = 0) buffer B { uint n; };
            void main() { n = max(n, 3u); }";
        let text = tools::disassemble(&compile(glsl)).unwrap().replace("UMax", "SMax");
        let module = Module::from_words(&tools::assemble(&text, None).unwrap()).unwrap();
        let again = |glsl: &str| tools::disassemble(&compile(glsl)).unwrap();
        let plain = tools::decompile(&module.to_words(), &[]).unwrap();
        assert!(again(&plain).contains("OpExtInst %int"));
        let sites = Vec::from_iter(computations(&module));
        let exact = again(&with_intrinsics(module, &sites).unwrap());
        assert!(
            exact.lines().any(|line| line.contains("OpExtInst %uint") && line.contains("SMax"))
        );
    }
}
