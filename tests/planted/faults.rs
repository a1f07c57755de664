//! A SPIR-V to SPIR-V compiler that does nothing, but for the faults that are planted in it.

use std::fs;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use spvfuzz_ir::spirv::{FunctionControl, LoopControl, MemoryAccess, SelectionControl};
use spvfuzz_ir::{Editor, Inst, InstRef, Module, Op, TypeKind, Use};

pub struct Fault {
    pub name: &'static str,
    /// Kinds of transformation that can bring it out. None if the original does.
    pub needs: &'static [&'static str],
    pub is_hit_by: fn(&Module, InstRef) -> bool,
    pub harm: Harm,
}

#[derive(Clone, Copy)]
pub enum Harm {
    WrongCode(Rewrite),
    /// In half of all runs.
    SometimesWrongCode(Rewrite),
    InvalidCode(Rewrite),
    Crash,
    SilentCrash,
    Hang,
    /// For a time in proportion to the trips of all loops.
    Delay,
    Refusal,
}

type Rewrite = fn(&mut Editor<'_>, InstRef);

pub const FAULTS: [Fault; 13] = [
    Fault {
        name: "subtraction_is_reversed",
        needs: &[],
        is_hit_by: |module, inst| module[inst].op == Op::ISub,
        harm: Harm::WrongCode(|edit, inst| swap(edit, inst, 0)),
    },
    Fault {
        name: "volatile_load_is_made_odd",
        needs: &["set_memory_operands_mask"],
        is_hit_by: is_volatile_load,
        harm: Harm::WrongCode(set_lowest_bit),
    },
    Fault {
        name: "call_that_is_not_inlined_is_made_odd",
        needs: &["set_function_control"],
        is_hit_by: |module, inst| {
            let callee = module[inst].id(0).and_then(|id| module.def(id));
            gives_int(module, inst, Op::FunctionCall)
                && callee.is_some_and(|callee| has(callee, 0, FunctionControl::DONT_INLINE.bits()))
        },
        harm: Harm::WrongCode(set_lowest_bit),
    },
    Fault {
        name: "unrolled_loop_stops_after_one_trip",
        needs: &["set_loop_control"],
        is_hit_by: is_unrolled_loop,
        harm: Harm::WrongCode(leave_at_the_back_edge),
    },
    Fault {
        name: "flattening_swaps_the_arms",
        needs: &["set_selection_control"],
        is_hit_by: |module, inst| is_selection_with(module, inst, SelectionControl::FLATTEN),
        harm: Harm::WrongCode(|edit, merge| swap(edit, edit.next(merge).unwrap(), 1)),
    },
    Fault {
        name: "negation_is_lost",
        needs: &["invert_comparison_operator"],
        is_hit_by: |module, inst| module[inst].op == Op::LogicalNot,
        harm: Harm::WrongCode(|edit, inst| edit.modify(inst, |inst| inst.op = Op::CopyObject)),
    },
    Fault {
        name: "memory_copy_is_lost",
        needs: &["replace_load_store_with_copy_memory"],
        is_hit_by: |module, inst| module[inst].op == Op::CopyMemory,
        harm: Harm::WrongCode(|edit, inst| {
            let target = edit[inst].id(0).unwrap();
            let zero = edit.placeholder(edit.pointee(target).unwrap().1);
            edit.replace(inst, Inst::new(Op::Store, [target, zero]));
        }),
    },
    Fault {
        name: "volatile_load_in_unrolled_loop_is_made_odd",
        needs: &["set_memory_operands_mask", "set_loop_control"],
        is_hit_by: |module, inst| {
            module.block_of(inst).filter(|_| is_volatile_load(module, inst)).is_some_and(|label| {
                let loops = module.cfg_of(label).loops_around(label);
                let mut merges = loops.filter_map(|around| module.merge_inst(around.header));
                merges.any(|merge| is_unrolled_loop(module, merge))
            })
        },
        harm: Harm::WrongCode(set_lowest_bit),
    },
    Fault {
        name: "phi_is_sometimes_made_odd",
        needs: &["replace_variable_with_phis"],
        is_hit_by: |module, inst| gives_int(module, inst, Op::Phi),
        harm: Harm::SometimesWrongCode(set_lowest_bit),
    },
    Fault {
        name: "switch_crashes",
        needs: &["replace_branch_with_switch"],
        is_hit_by: |module, inst| module[inst].op == Op::Switch,
        harm: Harm::Crash,
    },
    Fault {
        name: "selection_that_is_not_flattened_hangs",
        needs: &["set_selection_control"],
        is_hit_by: |module, inst| is_selection_with(module, inst, SelectionControl::DONT_FLATTEN),
        harm: Harm::Hang,
    },
    Fault {
        name: "in_bounds_access_chain_loses_its_base",
        needs: &["toggle_access_chain_instruction"],
        is_hit_by: |module, inst| module[inst].op == Op::InBoundsAccessChain,
        harm: Harm::InvalidCode(|edit, inst| {
            edit.modify(inst, |inst| inst.operands = [inst.ty.unwrap().into()][..].into());
        }),
    },
    Fault {
        name: "specialization_constant_is_refused",
        needs: &["replace_constant_with_spec_constant"],
        is_hit_by: |module, inst| module[inst].op == Op::SpecConstant,
        harm: Harm::Refusal,
    },
];

pub const SLOW_UNROLLING: Fault = Fault {
    name: "each_product_is_slow_to_unroll",
    needs: &[],
    is_hit_by: |module, inst| module[inst].op == Op::IMul,
    harm: Harm::Delay,
};
const DELAY_FOR_A_TRIP: Duration = Duration::from_millis(3);

fn trips(module: &Module) -> u32 {
    let is_in_loop = |inst| {
        let label = module.block_of(inst).unwrap();
        module.cfg_of(label).loops_around(label).next().is_some()
    };
    let decides = |&inst: &InstRef| {
        let users = module.uses(module[inst].result.unwrap());
        users.iter().any(|&user| module[user].op == Op::BranchConditional) && is_in_loop(inst)
    };
    let tests = module.all_insts().filter(|&inst| module[inst].op == Op::SLessThan);
    tests.filter(decides).filter_map(|inst| module.constant_u32(module[inst].id(1)?)).sum()
}

fn has(inst: &Inst, operand: usize, bit: u32) -> bool {
    inst.literal(operand).is_some_and(|mask| mask & bit != 0)
}

pub fn gives_int(module: &Module, inst: InstRef, op: Op) -> bool {
    let kind = module[inst].ty.map(|ty| module.type_kind(ty));
    module[inst].op == op && matches!(kind, Some(TypeKind::Int { .. }))
}

fn is_volatile_load(module: &Module, inst: InstRef) -> bool {
    gives_int(module, inst, Op::Load) && has(&module[inst], 1, MemoryAccess::VOLATILE.bits())
}

fn is_unrolled_loop(module: &Module, inst: InstRef) -> bool {
    module[inst].op == Op::LoopMerge && has(&module[inst], 2, LoopControl::UNROLL.bits())
}

fn is_selection_with(module: &Module, inst: InstRef, hint: SelectionControl) -> bool {
    module[inst].op == Op::SelectionMerge
        && has(&module[inst], 1, hint.bits())
        && module.next(inst).is_some_and(|next| module[next].op == Op::BranchConditional)
}

fn swap(edit: &mut Editor<'_>, inst: InstRef, first: usize) {
    edit.modify(inst, |inst| inst.operands.swap(first, first + 1));
}

/// Toggling it could make a loop endless.
pub fn set_lowest_bit(edit: &mut Editor<'_>, inst: InstRef) {
    let (result, ty) = (edit[inst].result.unwrap(), edit[inst].ty.unwrap());
    let (uses, one) = (edit.operand_uses(result), edit.constant_of(ty, &[1]));
    let wrong = edit.value(edit.place_after(result).unwrap(), Op::BitwiseOr, ty, [result, one]);
    uses.into_iter().for_each(|usage| edit.set_operand(usage, wrong));
}

fn leave_at_the_back_edge(edit: &mut Editor<'_>, merge: InstRef) {
    let (header, exit) = (edit.block_of(merge).unwrap(), edit[merge].id(0).unwrap());
    let cfg = edit.cfg_of(header);
    let latch = edit.predecessors(header).into_iter().find(|&from| cfg.dominates(header, from));
    let Some(branch) = latch.map(|latch| edit.terminator(latch)) else { return };
    let never = edit.bool(false);
    if edit[branch].op == Op::BranchConditional {
        let leaves = edit.bool(edit[branch].id(1) == Some(exit));
        edit.set_operand(Use { inst: branch, operand: 0 }, leaves);
    } else if edit.phis(exit).next().is_none() {
        edit.replace(branch, Inst::new(Op::BranchConditional, [never, header, exit]));
    }
}

impl Fault {
    pub fn named(name: &str) -> &'static Self {
        let mut all = FAULTS.iter().chain(&crate::crowd::CROWD).chain([&SLOW_UNROLLING]);
        all.find(|fault| fault.name == name).unwrap()
    }

    pub fn sites(&self, module: &Module) -> Vec<InstRef> {
        module.all_insts().filter(|&inst| (self.is_hit_by)(module, inst)).collect()
    }

    /// The `kind` of its finding.
    pub fn kind(&self) -> &'static str {
        match self.harm {
            Harm::WrongCode(_) | Harm::SometimesWrongCode(_) => "mismatch",
            Harm::InvalidCode(_) => "invalid_output",
            Harm::Crash | Harm::SilentCrash => "crash",
            Harm::Hang | Harm::Delay => "hang",
            Harm::Refusal => "compile_error",
        }
    }
}

/// `faults` is a list with commas, and may be `none`. The variable `OFF` turns one off.
pub fn compile(faults: &str, input: &Path, output: &Path) -> ExitCode {
    let mut module = Module::from_bytes(&fs::read(input).unwrap()).unwrap();
    let is_on = |name: &&str| *name != "none" && std::env::var("OFF").as_deref() != Ok(name);
    for fault in faults.split(',').filter(is_on).map(Fault::named) {
        let is_its_turn = !matches!(fault.harm, Harm::SometimesWrongCode(_)) || toss(input);
        for site in fault.sites(&module).into_iter().filter(|_| is_its_turn) {
            match fault.harm {
                Harm::WrongCode(rewrite)
                | Harm::SometimesWrongCode(rewrite)
                | Harm::InvalidCode(rewrite) => rewrite(&mut Editor::new(&mut module), site),
                Harm::Crash => panic!("assertion failed: instruction {} has no cases", site.0),
                // As a shell reports a segmentation fault.
                Harm::SilentCrash => return ExitCode::from(139),
                Harm::Hang => loop {
                    std::thread::park();
                },
                Harm::Delay => std::thread::sleep(DELAY_FOR_A_TRIP * trips(&module)),
                Harm::Refusal => {
                    eprintln!("error: cannot specialize {}", module[site].result.unwrap());
                    return ExitCode::FAILURE;
                }
            }
        }
    }
    fs::write(output, module.to_bytes()).unwrap();
    ExitCode::SUCCESS
}

/// True in every other run of a module. A series for each keeps hunting and triage, which compile at
/// the same time, from changing each other's luck.
fn toss(input: &Path) -> bool {
    let hash = xxhash_rust::xxh3::xxh3_64(&fs::read(input).unwrap());
    let name = format!("tosses-{hash:x}");
    let mut tally = fs::File::options().create(true).append(true).open(name).unwrap();
    tally.write_all(b"|").unwrap();
    (tally.stream_position().unwrap() ^ hash) & 1 == 1
}
