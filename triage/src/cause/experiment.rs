//! Changes a reduced shader one thing at a time, to see what its failure needs.
//!
//! Reduction has shown that each construct and hint is needed. What is left to ask is whether an
//! instruction has to be that very one, with those constants and types.

use std::collections::BTreeSet;

use spvfuzz_ir::{Id, InstRef, Module, Op, TypeKind, Use};

use super::marks::{self, CONSTANT, LANES, MIXED, NEGATIVE, OF, POWER};
use super::{Cause, Need, rewrite};
use crate::draft::Draft;
use crate::features::{is_boilerplate, is_unusual};
use crate::filter::{Failing, Filter};

/// Stand-ins for a constant, by the mark that they share with it.
const PLAIN_NUMBERS: [f64; 3] = [3.0, 11.0, 21.0];
const POWERS: [f64; 3] = [2.0, 4.0, 16.0];
const NEGATIVES: [f64; 3] = [-3.0, -6.0, -100.0];

struct Lab<'f, 'a> {
    filter: &'f mut Filter<'a>,
    base: Draft,
    step_limit: u64,
    /// Causes of other findings. A changed shader that has one would fail for that.
    others: Vec<&'f Cause>,
}

/// `located` is the first wrong value. An experiment that there is no time for counts as not made.
pub fn needs(
    failing: &Failing,
    located: Option<Id>,
    known: &[Cause],
    filter: &mut Filter<'_>,
) -> Vec<Need> {
    let Some(base) = Draft::open(&failing.case, failing.case.shader) else { return Vec::new() };
    let module = &base.module.clone();
    let others = known.iter().filter(|own| own.has_remedy() && !own.is_in(module)).collect();
    let mut lab = Lab { filter, step_limit: failing.step_limit() * 2, others, base };
    let is_mismatch = failing.alarm.symptom.outputs().is_some();
    let wrong = located.and_then(|id| module.def_ref(id)).filter(|&it| module[it].op != Op::Label);
    let mut subjects = Vec::from_iter(marks::subjects(module));
    subjects.sort_by_key(|&inst| {
        (Some(inst) != wrong, std::cmp::Reverse(module.position(inst).map(|it| it.1)))
    });

    let has_loop = subjects.iter().any(|&inst| module[inst].op == Op::LoopMerge);
    let suspects = suspects(module, wrong, is_mismatch && has_loop);
    let (mut needed, mut weak) = (Vec::new(), Vec::new());
    for inst in subjects {
        let op = module[inst].op;
        let has_hint = marks::of(module, inst).iter().any(|mark| marks::is_hint(mark));
        let can_swap =
            marks::is_arithmetic(module, inst) && !rewrite::siblings(module, inst).is_empty();
        if has_hint {
            needed.push(inst);
        } else if marks::is_arithmetic(module, inst) && !suspects.contains(&inst) {
        } else if can_swap {
            let is_plain = is_unusual(op) || Some(inst) == wrong || !is_mismatch;
            if lab.needs_opcode(inst, is_mismatch && has_loop).unwrap_or(is_plain) {
                needed.push(inst);
            }
        } else if is_unusual(op) && !is_glue(op) {
            needed.push(inst);
        } else if Some(inst) == wrong
            || says_much(module, inst)
            || !(is_boilerplate(op) || (is_mismatch && (has_loop || wrong.is_some())))
        {
            weak.push(inst);
        }
    }
    // What only carries a value tells causes apart where nothing else does.
    if needed.iter().all(|&inst| lab.need(inst, &[], false).is_setting()) {
        needed.splice(..0, weak);
    }
    let mut needs = Vec::new();
    for &inst in &needed {
        let need = lab.need(inst, &needed, true);
        if !needs.contains(&need) {
            needs.push(need);
        }
    }
    lab.drop_needless_types(&mut needs);
    // The first is what gets rewritten, so it should be the most particular.
    needs.sort_by_key(|need| {
        (
            need.is_setting(),
            !rewrite::is_gentle(need),
            !need.marks.iter().any(|mark| mark.starts_with(OF)),
        )
    });
    if is_mismatch && lab.base.invocations() > 1 {
        needs.push(Need::from(LANES.to_owned()));
    }
    needs
}

/// It is there to shape values for other instructions, as a rule.
fn is_glue(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        CopyObject
            | VectorShuffle
            | CompositeInsert
            | Any
            | All
            | FConvert
            | Undef
            | SpecConstant
            | SpecConstantTrue
            | SpecConstantFalse
            | SpecConstantComposite
    )
}

/// An access to memory that reduction could not turn into a plain value.
fn says_much(module: &Module, inst: InstRef) -> bool {
    let marks = marks::of(module, inst);
    module[inst].op == Op::Load && ["indexed", "workgroup"].iter().any(|&mark| marks.contains(mark))
}

/// The arithmetic that may be at fault. What comes after a wrong value only carries it. A loop keeps
/// the arithmetic that drives it, so there only what is next to the wrong value counts.
fn suspects(module: &Module, wrong: Option<InstRef>, is_driving: bool) -> BTreeSet<InstRef> {
    let Some(wrong) = wrong.filter(|&inst| is_driving || marks::is_arithmetic(module, inst)) else {
        return marks::subjects(module).filter(|_| !is_driving).collect();
    };
    let (mut found, mut pending) = (BTreeSet::new(), vec![wrong]);
    while let Some(inst) = pending.pop() {
        if found.insert(inst)
            && marks::is_arithmetic(module, inst)
            && (!is_driving || inst == wrong)
        {
            pending
                .extend(marks::operands(module, inst).iter().filter_map(|it| module.def_ref(it.1)));
        }
    }
    found
}

impl Lab<'_, '_> {
    /// `None` if the changed shader could not be run.
    fn fails(&mut self, draft: Option<Draft>) -> Option<bool> {
        let draft =
            draft.filter(|draft| self.others.iter().all(|own| !own.is_in(&draft.module)))?;
        self.filter.fails(&draft, self.step_limit)
    }

    fn fails_after(&mut self, change: impl FnOnce(&mut Draft) -> Option<()>) -> Option<bool> {
        let mut draft = self.base.clone();
        let changed = change(&mut draft).map(|()| draft);
        self.fails(changed)
    }

    /// A stand-in may have a bug of its own, so one that fails is not enough. But in a loop most
    /// stand-ins change the trips, and one is.
    fn needs_opcode(&mut self, inst: InstRef, is_driving: bool) -> Option<bool> {
        let codes = rewrite::siblings(&self.base.module, inst).into_iter();
        let results = codes
            .filter_map(|code| self.fails_after(|it| rewrite::swap(&mut it.edit(), inst, code)));
        let results = Vec::from_iter(results);
        let failures = results.iter().filter(|&&fails| fails).count();
        (!results.is_empty())
            .then_some(failures < if is_driving { 1 } else { 2.min(results.len()) })
    }

    fn need(&mut self, inst: InstRef, needed: &[InstRef], experiments: bool) -> Need {
        let module = &self.base.module;
        let mut marks = marks::of(module, inst);
        marks.retain(|mark| !marks::is_about_constant(mark) && !mark.starts_with(OF));
        if module[inst].op != Op::Load || marks.iter().any(|mark| marks::is_hint(mark)) {
            marks.retain(|mark| !marks::is_about_memory(mark));
        }
        let (name, operands) = (marks::name(module, inst), marks::operands(module, inst));
        if experiments && marks::is_arithmetic(module, inst) {
            let sources = operands.iter().filter_map(|it| module.def_ref(it.1));
            let sources =
                sources.filter(|def| needed.contains(def) && marks::is_arithmetic(module, *def));
            marks.extend(sources.map(|def| format!("{OF}{}", marks::name(module, def))));
            marks.extend(self.constant_mark(inst, &operands));
        }
        Need { name, marks }
    }

    /// What is needed of the constants among an instruction's operands.
    fn constant_mark(&mut self, inst: InstRef, operands: &[(usize, Id)]) -> Option<String> {
        let mut needed = Vec::new();
        for &(operand, id) in operands {
            let usage = Use { inst, operand };
            if marks::can_fold(&self.base.module, id)
                && self.fails_after(|draft| rewrite::veil(draft, &[usage])) == Some(false)
            {
                needed.push((usage, marks::number(&self.base.module, id)));
            }
        }
        // Where several are, which values fail depends on all of them.
        let &[(usage, Some(value))] = &needed[..] else {
            return needed.first().map(|_| CONSTANT.to_owned());
        };
        let mut fails_with = |numbers: &[f64]| {
            numbers.iter().filter(|&&number| number != value).any(|&number| {
                self.fails_after(|draft| {
                    let mut edit = draft.edit();
                    let ty = edit.type_of(edit[inst].id(usage.operand)?)?;
                    let bits = rewrite::encode(&edit, ty, number);
                    let constant = edit.constant_of(ty, &[bits]);
                    edit.set_operand(usage, constant);
                    Some(())
                }) == Some(true)
            })
        };
        let own = marks::of_constant(value);
        Some(if fails_with(&PLAIN_NUMBERS) {
            CONSTANT.to_owned()
        } else if marks::implies(&own, POWER) && (fails_with(&POWERS) || fails_with(&[value * 2.0]))
        {
            POWER.to_owned()
        } else if marks::implies(&own, NEGATIVE) && fails_with(&NEGATIVES) {
            NEGATIVE.to_owned()
        } else if value.abs() > 64.0
            || fails_with(&[value - 1.0, value + 1.0, value + 2.0, value * 2.0])
        {
            // A large constant is seldom special in itself, but only beside this input.
            CONSTANT.to_owned()
        } else {
            own
        })
    }

    fn drop_needless_types(&mut self, needs: &mut [Need]) {
        let all = BTreeSet::from_iter(needs.iter().flat_map(|need| need.marks.iter().cloned()));
        for mark in all {
            let is_meant = |start: &str, width: u32| mark == format!("{start}{width}");
            let is_needless = if marks::is_about_width(&mark) {
                let changed = rewrite::retype(&self.base, |kind| match kind {
                    TypeKind::Int { width, signed } if is_meant("int", width) => {
                        TypeKind::Int { width: 32, signed }
                    }
                    TypeKind::Float { width } if is_meant("float", width) => {
                        TypeKind::Float { width: 32 }
                    }
                    other => other,
                });
                self.fails(changed) != Some(false)
            } else if mark == MIXED {
                [true, false].into_iter().all(|signed| {
                    let changed = rewrite::retype(&self.base, |kind| match kind {
                        TypeKind::Int { width, .. } => TypeKind::Int { width, signed },
                        other => other,
                    });
                    self.fails(changed) != Some(false)
                })
            } else {
                false
            };
            if is_needless {
                needs.iter_mut().for_each(|need| need.marks.retain(|own| *own != mark));
            }
        }
    }
}
