//! The names of instructions, and how much it says that a reduced shader still has one.

use spvfuzz_ir::{InstRef, Module, Op};

/// The opcode without `Op`, an extended instruction's own name, or the name of a construct.
pub fn name(module: &Module, inst: InstRef) -> String {
    let (next, inst) = (module.next(inst).map(|next| module[next].op), &module[inst]);
    if let Some(extended) = module.glsl_op(inst) {
        return format!("{extended:?}");
    }
    match (inst.op, inst.literal(0).and_then(Op::from_u32)) {
        (Op::SpecConstantOp, Some(inner)) => format!("Spec{inner:?}"),
        (Op::SpecConstantTrue | Op::SpecConstantFalse, _) => "SpecConstant".to_owned(),
        (Op::LoopMerge, _) => "loop".to_owned(),
        (Op::SelectionMerge, _) if next == Some(Op::Switch) => "Switch".to_owned(),
        (Op::SelectionMerge, _) => "branch".to_owned(),
        (op, _) => format!("{op:?}"),
    }
}

/// Every shader has these.
pub fn is_boilerplate(op: Op) -> bool {
    use Op::*;
    matches!(op, Function | FunctionParameter | FunctionEnd | Label | Branch | BranchConditional)
        || matches!(op, Switch | Return | ReturnValue | Variable | Load | Store | AccessChain)
        || op == ConstantNull
}

/// Reduction leaves these wherever a loop has to be counted or an output has to be indexed.
pub fn is_ordinary(op: Op) -> bool {
    use Op::*;
    is_boilerplate(op)
        || (IEqual as u32..=SLessThanEqual as u32).contains(&(op as u32))
        || matches!(
            op,
            LoopMerge | SelectionMerge | Phi | FunctionCall | Unreachable | IAdd | Select
        )
        || matches!(op, Bitcast | CompositeExtract | CompositeConstruct | ConvertFToU | ConvertFToS)
}

/// As a rule, these only give a value the shape that another instruction takes.
pub fn is_glue(op: Op) -> bool {
    use Op::*;
    matches!(op, CopyObject | VectorShuffle | CompositeInsert | Any | All | FConvert | Undef)
        || matches!(op, SpecConstant | SpecConstantTrue | SpecConstantFalse | SpecConstantComposite)
}

pub fn is_unusual(op: Op) -> bool {
    !is_ordinary(op) && !is_glue(op)
}
