//! The attributes with which a trigger describes an instruction: its hints, types, constants,
//! producers and place.

use std::collections::BTreeSet;

use spvfuzz_ir::spirv::{
    Dim, FunctionControl, ImageOperands, LoopControl, MemoryAccess, SelectionControl, StorageClass,
};
use spvfuzz_ir::{Effect, Id, InstRef, Module, Op, Place, Section, TypeKind, Use};

use super::opcodes::name;

/// The condition that more than one invocation runs.
pub const LANES: &str = "several lanes";
pub const CONSTANT: &str = "constant";
pub const POWER: &str = "power of two";
pub const NEGATIVE: &str = "negative constant";
pub const NARROW: &str = "narrow int";
pub const MIXED: &str = "mixed signs";
/// The compiler has wrong bounds for the instruction's result, whatever uses that.
pub const BOUNDS: &str = "wrong bounds";
/// Goes before the name of an instruction that gives an operand.
pub const OF: &str = "of ";
/// Stands for a name where only the attributes matter.
pub const ANY: &str = "any";
/// The conditions that something is computed in a loop and used after it. The first is a narrow case
/// of the second: the value is only computed on the way out of the loop.
pub const ESCAPES: [&str; 3] = ["value before break", "value after loop", "pointer after loop"];
/// Compilers fold deeper than this, but shaders seldom make them.
const FOLDING_DEPTH: u32 = 6;

/// The instructions that a condition can be about.
pub fn subjects(module: &Module) -> impl Iterator<Item = InstRef> {
    module.all_insts().filter(|&inst| match module.place(inst) {
        Place::Section(Section::Globals) => {
            is_specialized(module[inst].op) || module[inst].op == Op::Undef || is_null(module, inst)
        }
        Place::Section(_) => false,
        _ => !module.is_non_semantic(&module[inst]),
    })
}

/// A scalar or a vector that is written as a null, which folders that expect numbers get wrong.
pub fn is_null(module: &Module, inst: InstRef) -> bool {
    let lanes = |ty| module.lane_kind(ty);
    let is_numeric = matches!(
        module[inst].ty.map(lanes),
        Some(TypeKind::Bool | TypeKind::Int { .. } | TypeKind::Float { .. })
    );
    module[inst].op == Op::ConstantNull && is_numeric
}

pub fn is_used_by(module: &Module, inst: InstRef, op: Op) -> bool {
    module[inst].result.is_some_and(|id| module.uses(id).iter().any(|&user| module[user].op == op))
}

fn is_specialized(op: Op) -> bool {
    (Op::SpecConstantTrue as u32..=Op::SpecConstantOp as u32).contains(&(op as u32))
}

/// A hint or a decoration.
pub fn is_hint(attribute: &str) -> bool {
    attribute.starts_with(char::is_uppercase)
}

/// Whether it says more of an operand than that it is a constant.
pub fn is_class_of_constant(attribute: &str) -> bool {
    (attribute.contains(CONSTANT) && attribute != CONSTANT) || attribute == POWER
}

pub fn is_about_operand(attribute: &str) -> bool {
    attribute == CONSTANT || is_class_of_constant(attribute) || attribute.starts_with(OF)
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

/// Whether the instruction meets this one of [`ESCAPES`].
pub fn meets_escape(module: &Module, inst: InstRef, name: &str) -> bool {
    let is_on_way_out = || {
        let (label, _) = module[inst].result.and(module.position(inst))?;
        let cfg = module.cfg_of(label);
        let next = module[module.merge_inst(cfg.loops_around(label).next()?.header)?].id(1)?;
        Some(!cfg.dominates(label, next) && !cfg.dominates(next, label))
    };
    escape(module, inst).is_some_and(|own| {
        own == name || ([name, own] == ESCAPES[..2] && is_on_way_out() == Some(true))
    })
}

fn escape(module: &Module, inst: InstRef) -> Option<&'static str> {
    let own = &module[inst];
    if own.op == Op::Store {
        // Compilers turn such variables into values.
        let variable = own.id(0).filter(|&id| module.op_of(id) == Some(Op::Variable))?;
        let is_load = |usage: &Use| matches!(module[usage.inst].op, Op::Load | Op::AccessChain);
        let is_read = uses_after_loop(module, inst, variable).iter().any(is_load);
        return (is_read && of_memory(module, inst) == ["local".to_owned()]).then_some(ESCAPES[1]);
    }
    let is_plain = module.is_plain(own.ty?);
    uses_after_loop(module, inst, own.result?).first()?;
    match own.op {
        Op::AccessChain | Op::InBoundsAccessChain => Some(ESCAPES[2]),
        _ => is_plain.then_some(ESCAPES[1]),
    }
}

pub fn classes(value: f64) -> Vec<&'static str> {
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

pub fn has_bounds(module: &Module, inst: InstRef) -> bool {
    let kind = module[inst].ty.map(|ty| module.lane_kind(ty));
    matches!(kind, Some(TypeKind::Int { .. })) && is_arithmetic(module, inst)
}

/// The uses of an instruction's result that could take any other value.
pub fn users(module: &Module, inst: InstRef) -> Vec<Use> {
    let uses = module[inst].result.into_iter().flat_map(|id| module.operand_uses(id));
    uses.filter(|&usage| module.block_of(usage.inst).is_some() && module.accepts_any_value(usage))
        .collect()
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

/// All the attributes that hold for an instruction.
pub fn of(module: &Module, inst: InstRef) -> BTreeSet<String> {
    let mut found = of_types(module, inst);
    found.extend(hints(module, inst).into_iter().chain(of_shape(module, inst)));
    found.extend(of_memory(module, inst));
    found.extend(has_bounds(module, inst).then(|| BOUNDS.to_owned()));
    for (_, id) in operands(module, inst) {
        found.extend(can_fold(module, id).then(|| CONSTANT.to_owned()));
        if let Some(value) = number(module, id) {
            found.insert(of_constant(value));
            found.extend(classes(value).into_iter().map(str::to_owned));
        }
        let source = module.def_ref(id).filter(|&def| module.block_of(def).is_some());
        found.extend(source.map(|def| format!("{OF}{}", name(module, def))));
    }
    found
}

/// The unusual widths among its operands and its result, whether their signs differ, and its image.
pub fn of_types(module: &Module, inst: InstRef) -> BTreeSet<String> {
    let types = operands(module, inst).into_iter().filter_map(|(_, id)| module.type_of(id));
    let mut signs = BTreeSet::from_iter(sign_of_name(&name(module, inst)));
    let mut found = BTreeSet::new();
    for ty in types.chain(module[inst].ty) {
        match module.lane_kind(ty) {
            TypeKind::Int { width, signed } => {
                signs.insert(signed);
                found.extend((width != 32).then(|| format!("int{width}")));
                found.extend((width < 32).then(|| NARROW.to_owned()));
            }
            TypeKind::Float { width } if width != 32 => found.extend([format!("float{width}")]),
            _ => {}
        }
    }
    found.extend((signs.len() > 1).then(|| MIXED.to_owned()));
    found.extend(of_image(module, inst).into_iter().flatten().map(str::to_owned));
    found
}

/// The type of the image that it accesses, and its optional operands. Each of these takes other code
/// in a compiler, so the opcode alone would make many bugs one.
fn of_image(module: &Module, inst: InstRef) -> Option<Vec<&'static str>> {
    let own = &module[inst];
    let handle =
        own.id(0).filter(|_| !matches!(own.op, Op::Load | Op::Image | Op::SampledImage))?;
    let ty = match module.value_kind(handle) {
        TypeKind::SampledImage { image } | TypeKind::Pointer { pointee: image, .. } => image,
        _ => module.type_of(handle)?,
    };
    let image = module.def(ty).filter(|it| it.op == Op::TypeImage)?;
    // The mask is the instruction's only literal.
    let mask = (0..own.operands.len()).find_map(|at| own.literal(at)).unwrap_or(0);
    let has = |bits: ImageOperands| mask & bits.bits() != 0;
    let dim = Dim::from_u32(image.literal(1)?)?;
    let all = [
        (dim == Dim::Dim1D, "1d"),
        (dim == Dim::Dim3D, "3d"),
        (dim == Dim::DimCube, "cube"),
        (dim == Dim::DimBuffer, "texel buffer"),
        (image.literal(3)? == 1, "arrayed"),
        (has(ImageOperands::BIAS), "bias"),
        (has(ImageOperands::GRAD), "gradients"),
        (has(ImageOperands::CONST_OFFSET | ImageOperands::OFFSET), "offset"),
        (has(ImageOperands::CONST_OFFSETS), "four offsets"),
        (has(ImageOperands::MIN_LOD), "min lod"),
    ];
    Some(all.into_iter().filter_map(|(holds, name)| holds.then_some(name)).collect())
}

/// Its hints, and the decorations of its result.
pub fn hints(module: &Module, inst: InstRef) -> BTreeSet<String> {
    let own = &module[inst];
    let mask = |operand| own.literal(operand).unwrap_or(0);
    let access = |operand| {
        let hints = MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL;
        flag_names((MemoryAccess::from_bits_truncate(mask(operand)) & hints).iter_names())
    };
    let mut found = match own.op {
        Op::Function => flag_names(FunctionControl::from_bits_truncate(mask(0)).iter_names()),
        Op::SelectionMerge => {
            flag_names(SelectionControl::from_bits_truncate(mask(1)).iter_names())
        }
        Op::LoopMerge => flag_names(LoopControl::from_bits_truncate(mask(2)).iter_names()),
        Op::Load => access(1),
        Op::Store | Op::CopyMemory => access(2),
        _ => BTreeSet::new(),
    };
    let decorations = own.result.into_iter().flat_map(|id| module.decorations(id));
    found.extend(decorations.map(|(decoration, _)| format!("{decoration:?}")));
    found
}

/// Spells flags as the specification does: `DONT_UNROLL` becomes `DontUnroll`.
fn flag_names<T>(flags: impl Iterator<Item = (&'static str, T)>) -> BTreeSet<String> {
    let capitalize = |word: &str| word[..1].to_owned() + &word[1..].to_lowercase();
    flags.map(|(name, _)| name.split('_').map(capitalize).collect()).collect()
}

/// Whether an instruction such as `SMax` or `ConvertUToF` reads its operands as signed.
fn sign_of_name(name: &str) -> Option<bool> {
    let mut pairs = name.as_bytes().windows(2).filter(|pair| pair[1].is_ascii_uppercase());
    pairs.find(|pair| b"SU".contains(&pair[0])).map(|pair| pair[0] == b'S')
}

/// Which kind of memory it accesses, and whether by an index that is not constant.
pub fn of_memory(module: &Module, inst: InstRef) -> Vec<String> {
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
        // Nearly every shader indexes a storage buffer by its invocation.
        _ => return Vec::new(),
    };
    let is_indexed = module.pointer_path(pointer).1.iter().any(|&id| !module.is_fixed_constant(id));
    [place].into_iter().chain(is_indexed.then_some("indexed")).map(str::to_owned).collect()
}

/// How a loop is left and nested, or where an access to memory lies and what is unusual about it.
pub fn of_shape(module: &Module, inst: InstRef) -> BTreeSet<String> {
    let (own, Some(label)) = (&module[inst], module.block_of(inst)) else { return BTreeSet::new() };
    let loops = Vec::from_iter(module.cfg_of(label).loops_around(label).map(|own| own.header));
    let ways_in = |at| own.id(at).map_or(0, |label| module.predecessors(label).len());
    let memory = of_memory(module, inst);
    let is = |word: &str| memory.iter().any(|own| own == word);
    let shape = match own.op {
        Op::LoopMerge => vec![
            (ways_in(0) > 1, "break"),
            (ways_in(1) > 1, "continue"),
            (loops.iter().any(|&header| header != label), "nested"),
        ],
        Op::Load | Op::Store => vec![
            (is("indexed"), "indexed"),
            (is("workgroup"), "workgroup"),
            (own.op == Op::Store && memory.is_empty() && !loops.is_empty(), "in loop"),
        ],
        _ => Vec::new(),
    };
    shape.into_iter().filter(|own| own.0).map(|own| own.1.to_owned()).collect()
}
