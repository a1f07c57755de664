//! The words in which a cause describes an instruction.

use std::collections::BTreeSet;

use spvfuzz_ir::spirv::StorageClass;
use spvfuzz_ir::{Effect, Id, InstRef, Module, Op, Place, Section, TypeKind, Use};

use crate::features::{name_of, qualifiers};

pub const LOOP: &str = "loop";
/// More than one invocation.
pub const LANES: &str = "several lanes";
pub const CONSTANT: &str = "constant";
pub const POWER: &str = "power of two";
pub const NEGATIVE: &str = "negative constant";
pub const NARROW: &str = "narrow int";
pub const MIXED: &str = "mixed signs";
/// Before the name of an instruction that gives an operand.
pub const OF: &str = "of ";
/// In the place of a name, where only the marks matter.
pub const ANY: &str = "any";
/// The names of what is made in a loop and used after it.
pub const ESCAPES: [&str; 3] = ["value after loop", "phi after loop", "pointer after loop"];
/// Compilers fold deeper than this, but shaders seldom make them.
const FOLDING_DEPTH: u32 = 6;

/// The instructions that a need can be about.
pub fn subjects(module: &Module) -> impl Iterator<Item = InstRef> {
    module.all_insts().filter(|&inst| match module.place(inst) {
        Place::Section(Section::Globals) => {
            is_specialized(module[inst].op) || module[inst].op == Op::Undef
        }
        Place::Section(_) => false,
        _ => !module.is_non_semantic(&module[inst]),
    })
}

fn is_specialized(op: Op) -> bool {
    (Op::SpecConstantTrue as u32..=Op::SpecConstantOp as u32).contains(&(op as u32))
}

pub fn name(module: &Module, inst: InstRef) -> String {
    let (next, inst) = (module.next(inst).map(|next| module[next].op), &module[inst]);
    match (inst.op, inst.literal(0).and_then(Op::from_u32)) {
        (Op::SpecConstantOp, Some(inner)) => format!("Spec{inner:?}"),
        (Op::SpecConstantTrue | Op::SpecConstantFalse, _) => "SpecConstant".to_owned(),
        (Op::SelectionMerge, _) if next == Some(Op::Switch) => "Switch".to_owned(),
        (Op::Label, _) => "Label".to_owned(),
        _ => name_of(module, inst),
    }
}

/// Soft marks come from experiments on values and types, and the others from what reduction left.
pub fn is_soft(mark: &str) -> bool {
    !is_hint(mark) && !is_about_memory(mark)
}

pub fn is_about_memory(mark: &str) -> bool {
    ["indexed", "local", "workgroup", "uniform"].contains(&mark)
}

/// A hint or a decoration.
pub fn is_hint(mark: &str) -> bool {
    mark.starts_with(char::is_uppercase)
}

pub fn is_about_constant(mark: &str) -> bool {
    mark.contains(CONSTANT) || mark == POWER
}

pub fn is_about_operand(mark: &str) -> bool {
    is_about_constant(mark) || mark.starts_with(OF)
}

/// The uses of `id` that lie outside the innermost loop around `inst`.
pub fn uses_after_loop(module: &Module, inst: InstRef, id: Id) -> Vec<Use> {
    let loops = |label| module.cfg_of(label).loops_around(label).map(|own| own.header);
    let Some(home) = module.block_of(inst).and_then(|label| loops(label).next()) else {
        return Vec::new();
    };
    let mut uses = module.operand_uses(id);
    uses.retain(|&usage| {
        let label = module.site_of(usage).and_then(|site| module.block_of(site));
        label.is_some_and(|label| loops(label).all(|header| header != home))
    });
    uses
}

pub fn escape(module: &Module, inst: InstRef) -> Option<&'static str> {
    let own = &module[inst];
    if own.op == Op::Store {
        // Compilers make values of such variables.
        let variable = own.id(0).filter(|&id| module.op_of(id) == Some(Op::Variable))?;
        let is_load = |usage: &Use| matches!(module[usage.inst].op, Op::Load | Op::AccessChain);
        let is_read = uses_after_loop(module, inst, variable).iter().any(is_load);
        return (is_read && of_memory(module, inst) == ["local"]).then_some(ESCAPES[0]);
    }
    let is_plain = module.is_plain(own.ty?);
    uses_after_loop(module, inst, own.result?).first()?;
    match own.op {
        Op::Phi if is_plain => Some(ESCAPES[1]),
        Op::AccessChain | Op::InBoundsAccessChain => Some(ESCAPES[2]),
        _ => is_plain.then_some(ESCAPES[0]),
    }
}

pub fn is_about_width(mark: &str) -> bool {
    mark.trim_end_matches(|letter: char| letter.is_ascii_digit()) != mark
        && !is_about_constant(mark)
        && ["int", "float"].iter().any(|start| mark.starts_with(start))
}

/// Whether whatever has the first mark has the second.
pub fn implies(mark: &str, other: &str) -> bool {
    mark == other
        || (other == CONSTANT && is_about_constant(mark))
        || (other == NARROW && ["int8", "int16"].contains(&mark))
        || value_of(mark).is_some_and(|value| classes(value).contains(&other))
}

pub fn value_of(mark: &str) -> Option<f64> {
    mark.strip_prefix(CONSTANT)?.trim().parse().ok()
}

fn classes(value: f64) -> Vec<&'static str> {
    let is_power = value > 0.0 && value != 1.0 && value.log2().fract() == 0.0;
    [(is_power, POWER), (value < 0.0, NEGATIVE)].iter().filter(|it| it.0).map(|it| it.1).collect()
}

/// The first number of a constant. Integers are read as signed.
pub fn number(module: &Module, id: Id) -> Option<f64> {
    let bits = *module.describe_constant(id)?.bits.first()?;
    Some(match module.lane_kind(module.type_of(id)?) {
        TypeKind::Int { width, .. } => ((bits << (64 - width)) as i64 >> (64 - width)) as f64,
        TypeKind::Float { width: 16 } => half::f16::from_bits(bits as u16).into(),
        TypeKind::Float { width: 32 } => f32::from_bits(bits as u32).into(),
        TypeKind::Float { .. } => f64::from_bits(bits),
        _ => return None,
    })
}

pub fn of_constant(value: f64) -> String {
    format!("{CONSTANT} {value}")
}

/// Whether it computes its result from its operands alone.
pub fn is_arithmetic(module: &Module, inst: InstRef) -> bool {
    let own = &module[inst];
    module.block_of(inst).is_some()
        && matches!(module.effect(own), Effect::Pure | Effect::Convergent)
        && own.ty.is_some_and(|ty| module.is_plain(ty))
}

/// The operands that are numbers or truth values, and that could be any.
pub fn operands(module: &Module, inst: InstRef) -> Vec<(usize, Id)> {
    let all = (0..module[inst].operands.len()).filter_map(|at| Some((at, module[inst].id(at)?)));
    let is_value = |&(operand, id): &(usize, Id)| {
        let kind = module.type_of(id).map(|ty| module.lane_kind(ty));
        matches!(kind, Some(TypeKind::Bool | TypeKind::Int { .. } | TypeKind::Float { .. }))
            && (module.block_of(inst).is_none() || module.accepts_any_value(Use { inst, operand }))
    };
    all.filter(is_value).collect()
}

pub fn can_fold(module: &Module, id: Id) -> bool {
    fn within(module: &Module, id: Id, depth: u32) -> bool {
        let Some(def) = module.def_ref(id) else { return false };
        let folds = |&(_, own): &(usize, Id)| within(module, own, depth - 1);
        let operands_fold = || match (module[def].op, &operands(module, def)[..]) {
            (Op::Select, [condition, sides @ ..]) => folds(condition) && sides.iter().any(folds),
            (_, all) => all.iter().all(folds),
        };
        module.is_fixed_constant(id)
            || is_specialized(module[def].op)
            || (depth > 0 && is_arithmetic(module, def) && operands_fold())
    }
    within(module, id, FOLDING_DEPTH)
}

/// All that is true of an instruction.
pub fn of(module: &Module, inst: InstRef) -> BTreeSet<String> {
    let own = &module[inst];
    let mut marks = BTreeSet::from_iter(qualifiers(module, own));
    marks.retain(|mark| is_hint(mark));
    marks.extend(of_memory(module, inst).into_iter().chain(of_loop(module, inst)).map(Into::into));
    if own.ty.is_none() && own.op != Op::Store {
        return marks;
    }
    let operands = operands(module, inst);
    let types = operands.iter().filter_map(|&(_, id)| module.type_of(id)).chain(own.ty);
    let mut signs = BTreeSet::from_iter(sign_of_name(&name(module, inst)));
    for ty in types {
        match module.lane_kind(ty) {
            TypeKind::Int { width, signed } => {
                signs.insert(signed);
                marks.extend((width != 32).then(|| format!("int{width}")));
                marks.extend((width < 32).then(|| NARROW.to_owned()));
            }
            TypeKind::Float { width } if width != 32 => marks.extend([format!("float{width}")]),
            _ => {}
        }
    }
    marks.extend((signs.len() > 1).then(|| MIXED.to_owned()));
    for &(_, id) in &operands {
        marks.extend(can_fold(module, id).then(|| CONSTANT.to_owned()));
        if let Some(value) = number(module, id) {
            marks.insert(of_constant(value));
            marks.extend(classes(value).into_iter().map(str::to_owned));
        }
        let source = module.def_ref(id).filter(|&def| module.block_of(def).is_some());
        marks.extend(source.map(|def| format!("{OF}{}", name(module, def))));
    }
    marks
}

/// Whether an instruction such as `SMax` or `ConvertUToF` reads its operands as signed.
fn sign_of_name(name: &str) -> Option<bool> {
    let mut pairs = name.as_bytes().windows(2).filter(|pair| pair[1].is_ascii_uppercase());
    pairs.find(|pair| b"SU".contains(&pair[0])).map(|pair| pair[0] == b'S')
}

fn of_memory(module: &Module, inst: InstRef) -> Vec<&'static str> {
    let pointer =
        module[inst].id(0).filter(|_| matches!(module.effect(&module[inst]), Effect::Memory(_)));
    let Some((pointer, (class, _))) = pointer.and_then(|id| Some((id, module.pointee(id)?))) else {
        return Vec::new();
    };
    let place = match class {
        StorageClass::Function | StorageClass::Private => "local",
        StorageClass::Workgroup => "workgroup",
        StorageClass::Uniform | StorageClass::PushConstant if !module.is_writable(pointer) => {
            "uniform"
        }
        // Storage buffers are indexed by the invocation as a matter of course.
        _ => return Vec::new(),
    };
    let is_indexed = module.pointer_path(pointer).1.iter().any(|&id| !module.is_fixed_constant(id));
    [place].into_iter().chain(is_indexed.then_some("indexed")).collect()
}

fn of_loop(module: &Module, inst: InstRef) -> Vec<&'static str> {
    let own = &module[inst];
    let (Op::LoopMerge, Some(header)) = (own.op, module.block_of(inst)) else { return Vec::new() };
    let ways_in = |at| own.id(at).map_or(0, |label| module.predecessors(label).len());
    let is_nested = module.cfg_of(header).loops_around(header).any(|outer| outer.header != header);
    let marks = [(ways_in(0) > 1, "break"), (ways_in(1) > 1, "continue"), (is_nested, "nested")];
    marks.iter().filter(|it| it.0).map(|it| it.1).collect()
}
