//! Faults that are all on at once, most of them in pairs with one shape and one symptom.

use spvfuzz_ir::spirv::GlslStd450Op as Glsl;
use spvfuzz_ir::{InstRef, Module, Op};

use crate::faults::{Fault, Harm, gives_int, set_lowest_bit};

const fn fault(name: &'static str, harm: Harm, is_hit_by: fn(&Module, InstRef) -> bool) -> Fault {
    Fault { name, needs: &[], is_hit_by, harm }
}

const ODD: Harm = Harm::WrongCode(set_lowest_bit);

pub const CROWD: [Fault; 12] = [
    fault("difference", ODD, |module, inst| gives_int(module, inst, Op::ISub)),
    fault("times_power", ODD, |module, inst| {
        has_factor(module, inst, |n| n > 1 && n.count_ones() == 1)
    }),
    fault("times_negative", ODD, |module, inst| has_factor(module, inst, |n| n < 0)),
    fault("maximum", ODD, |module, inst| is_glsl(module, inst, Glsl::SMax)),
    fault("minimum", ODD, |module, inst| is_glsl(module, inst, Glsl::SMin)),
    fault("xor_in_loop", ODD, |module, inst| is_in_loop(module, inst, Op::BitwiseXor)),
    fault("division_in_loop", ODD, |module, inst| is_in_loop(module, inst, Op::SDiv)),
    fault("reverse", Harm::SilentCrash, |module, inst| module[inst].op == Op::BitReverse),
    fault("count", Harm::SilentCrash, |module, inst| module[inst].op == Op::BitCount),
    fault("switch", Harm::SilentCrash, |module, inst| module[inst].op == Op::Switch),
    fault("lowest_bit", Harm::Refusal, |module, inst| is_glsl(module, inst, Glsl::FindILsb)),
    fault("highest_bit", Harm::Refusal, |module, inst| is_glsl(module, inst, Glsl::FindSMsb)),
];

fn is_glsl(module: &Module, inst: InstRef, op: Glsl) -> bool {
    module.glsl_op(&module[inst]) == Some(op) && gives_int(module, inst, Op::ExtInst)
}

fn has_factor(module: &Module, inst: InstRef, test: fn(i32) -> bool) -> bool {
    let mut factors = module[inst].ids().filter_map(|id| module.constant_bits(id));
    gives_int(module, inst, Op::IMul) && factors.any(|bits| test(bits as i32))
}

fn is_in_loop(module: &Module, inst: InstRef, op: Op) -> bool {
    let label = module.block_of(inst).filter(|_| gives_int(module, inst, op));
    label.is_some_and(|label| module.cfg_of(label).loops_around(label).next().is_some())
}
