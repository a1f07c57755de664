//! Runs the straight-line shaders of these tests on `ops` alone, so that a failure is theirs.

use spvfuzz_ir::spirv::Decoration;
use spvfuzz_ir::{Inst, Module, Op};
use spvfuzz_reference::ops::{Modes, Operation};
use spvfuzz_reference::value::Scalar;

use super::expression::Expression;
use super::shader::{Controls, GROUP_SIZE, Shader};

/// Runs one invocation for each row. A pointer is held as a binding and an index.
pub fn evaluate(module: &Module, rows: usize, tables: &mut [Vec<Scalar>]) {
    let main = module.functions()[0];
    let modes = Modes::of(module, main);
    let mut values = vec![Vec::new(); module.bound() as usize];
    for id in module.all_insts().filter_map(|inst| module[inst].result) {
        let binding = module.decoration_value(id, Decoration::Binding).map(u64::from);
        values[id.index()].extend(module.constant_bits(id).or(binding).map(Scalar::exact));
    }
    let steps: Vec<_> = (module.body(main).map(|inst| &module[inst]))
        .map(|inst| (inst, Operation::resolve(module, inst, &modes)))
        .collect();
    for row in 0..rows {
        for (inst, operation) in &steps {
            let result = match operation {
                Some(operation) => {
                    apply(operation, operation.operands().iter().map(|id| &values[id.index()]))
                }
                None => move_data(module, inst, &values, row, tables),
            };
            if let Some(id) = inst.result {
                values[id.index()] = result;
            }
        }
    }
}

/// The outermost instruction of each expression.
pub fn operations(expressions: &[Expression], controls: Controls) -> Vec<Operation> {
    let words = Shader::new(expressions, GROUP_SIZE, controls).1;
    let module = Module::from_words(&words).expect("it reads");
    let main = module.functions()[0];
    let modes = Modes::of(&module, main);
    let is_result = |inst: &&Inst| inst.result.and_then(|id| module.debug_name(id)).is_some();
    let results = module.body(main).map(|inst| &module[inst]).filter(is_result);
    let resolve = |inst| Operation::resolve(&module, inst, &modes).expect("a pure instruction");
    let operations: Vec<_> = results.map(resolve).collect();
    assert_eq!(operations.len(), expressions.len());
    operations
}

pub fn apply<'a>(
    operation: &Operation,
    operands: impl IntoIterator<Item = &'a Vec<Scalar>>,
) -> Vec<Scalar> {
    let operands: Vec<_> = operands.into_iter().map(Vec::as_slice).collect();
    let mut result = vec![Scalar::ANY; operation.result_len()];
    // Drivers survive a division or a conversion that fails, which frees only its own result.
    operation.apply(&operands, &mut result);
    result
}

fn move_data(
    module: &Module,
    inst: &Inst,
    values: &[Vec<Scalar>],
    row: usize,
    tables: &mut [Vec<Scalar>],
) -> Vec<Scalar> {
    let operands: Vec<_> = inst.ids().map(|id| &values[id.index()][..]).collect();
    let number = |value: Scalar| value.sample() as usize;
    match (inst.op, &operands[..]) {
        (Op::Label | Op::Return, _) => Vec::new(),
        (Op::AccessChain, [table, _, index]) => vec![table[0], index[0]],
        (Op::Load, [[]]) => vec![Scalar::exact(row as u64); 3],
        (Op::Load, &[&[table, index]]) => vec![tables[number(table)][number(index)]],
        (Op::Store, &[&[table, index], &[value]]) => {
            tables[number(table)][number(index)] = value;
            Vec::new()
        }
        (Op::CompositeConstruct, parts) => parts.concat(),
        (Op::CompositeExtract, [whole]) => {
            let parts = inst.id(0).and_then(|id| module.part_count(module.type_of(id)?));
            let mut parts = whole.chunks(whole.len() / parts.expect("a composite") as usize);
            parts.nth(inst.operands[1].word() as usize).expect("a part").to_vec()
        }
        _ => panic!("`{inst}` was not resolved"),
    }
}
