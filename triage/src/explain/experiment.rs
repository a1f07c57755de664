//! Changes a reduced shader one thing at a time, to see what its failure needs.
//!
//! Reduction has shown that each construct and hint is needed. What is left to ask is whether an
//! instruction has to be that very one, with those constants and types.

use std::collections::BTreeSet;

use spvfuzz_ir::spirv::Capability;
use spvfuzz_ir::{Id, InstRef, Module, Op, TypeKind, Use};

use super::retype::retype;
use super::rewrite;
use crate::cause::marks::{self, CONSTANT, LANES, MIXED, NARROW, NEGATIVE, OF, POWER};
use crate::cause::{Cause, Need, siblings};
use crate::draft::Draft;
use crate::failing::Failing;
use crate::features::{is_boilerplate, is_unusual};
use crate::filter::Filter;
use crate::reduce;

/// Stand-ins for a constant, by the mark that they share with it.
const PLAIN_NUMBERS: [f64; 3] = [3.0, 11.0, 21.0];
const POWERS: [f64; 3] = [2.0, 4.0, 16.0];
const NEGATIVES: [f64; 3] = [-3.0, -6.0, -100.0];

struct Lab<'f, 'a> {
    filter: &'f mut Filter<'a>,
    base: Draft,
    step_limit: u64,
    /// Causes of other findings. A changed shader that has one may fail for that.
    others: Vec<&'f Cause>,
}

/// `located` is the first wrong value. An experiment that there is no time for counts as not made.
/// If `was_held_back`, reduction had to keep clear of a known cause, and left constants unfolded.
pub fn needs(
    failing: &Failing,
    located: Option<Id>,
    known: &[Cause],
    was_held_back: bool,
    filter: &mut Filter<'_>,
) -> Vec<Need> {
    let Some(base) = Draft::open(&failing.case, failing.case.shader) else { return Vec::new() };
    let others = known.iter().filter(|own| own.has_remedy() && !own.is_in(&base.module)).collect();
    let mut lab = Lab { filter, step_limit: failing.step_limit() * 2, others, base };
    let is_mismatch = failing.alarm.symptom.outputs().is_some();
    if !is_mismatch {
        lab.drop_victims();
    }
    let module = &lab.base.module.clone();
    let wrong = located.and_then(|id| module.def_ref(id)).filter(|&it| module[it].op != Op::Label);
    let mut subjects = Vec::from_iter(marks::subjects(module));
    subjects.sort_by_key(|&inst| {
        (Some(inst) != wrong, std::cmp::Reverse(module.position(inst).map(|it| it.1)))
    });

    let has_loop = subjects.iter().any(|&inst| module[inst].op == Op::LoopMerge);
    // What a failure in running needs of a loop is its trips, and any arithmetic can make those.
    let is_driving = has_loop && lab.filter.judges();
    let suspects = suspects(module, wrong, is_driving);
    let arithmetic_count = subjects.iter().filter(|&&it| marks::is_arithmetic(module, it)).count();
    let (mut needed, mut weak, mut of_family) = (Vec::new(), Vec::new(), Vec::new());
    for inst in subjects {
        let (op, is_wrong) = (module[inst].op, Some(inst) == wrong);
        let is_arithmetic = marks::is_arithmetic(module, inst);
        if marks::of(module, inst).iter().any(|mark| marks::is_hint(mark)) {
            needed.push(inst);
        } else if is_arithmetic
            && (!suspects.contains(&inst)
                || (was_held_back && !is_wrong && is_foldable_operand(module, inst)))
        {
            continue;
        } else if is_arithmetic && !siblings::stand_ins(module, inst).is_empty() {
            let is_plain = is_unusual(op) || is_wrong || !is_mismatch;
            if !lab.needs_opcode(inst, is_driving).unwrap_or(is_plain) {
                of_family.extend(lab.family_need(inst));
                weak.extend((!is_mismatch && arithmetic_count == 1).then_some(inst));
            } else if has_loop && !is_wrong && drives_a_loop(module, inst) {
                weak.push(inst);
            } else {
                needed.push(inst);
            }
        } else if (is_unusual(op) && !is_glue(op))
            || (is_arithmetic
                && wrong.is_some()
                && !is_wrong
                && !is_driving
                && lab.needs_link(inst))
        {
            needed.push(inst);
        } else if is_wrong
            || says_much(module, inst)
            || !(is_boilerplate(op) || is_driving || wrong.is_some())
        {
            weak.push(inst);
        }
    }
    let mut needs = lab.needed_escapes();
    // What only carries a value tells causes apart where nothing else does.
    if needs.is_empty()
        && of_family.is_empty()
        && needed.iter().all(|&inst| lab.need(inst, None).is_setting())
    {
        needed.splice(..0, weak);
    }
    if !needs.is_empty() {
        // The rest is there to make the loop's trips differ, and to keep it a loop.
        needed.retain(|&inst| {
            marks::is_arithmetic(module, inst) || marks::of(module, inst).contains("Unroll")
        });
    }
    for need in needed.iter().map(|&inst| lab.need(inst, Some(&needed))).chain(of_family) {
        if !needs.contains(&need) {
            needs.push(need);
        }
    }
    lab.drop_needless_types(&mut needs);
    // The first is what gets rewritten, so it should be the most particular.
    needs.sort_by_key(|need| {
        (need.is_setting(), !need.is_gentle(), !need.marks.iter().any(|mark| mark.starts_with(OF)))
    });
    if is_mismatch && lab.base.invocations() > 1 {
        needs.push(Need::from(LANES.to_owned()));
    }
    needs
}

fn is_foldable_operand(module: &Module, inst: InstRef) -> bool {
    module[inst].result.is_some_and(|id| {
        marks::can_fold(module, id)
            && module.uses(id).iter().all(|&user| marks::is_arithmetic(module, user))
    })
}

/// A comparison, or the step of a counter.
fn drives_a_loop(module: &Module, inst: InstRef) -> bool {
    let users = module[inst].result.map(|id| module.uses(id)).unwrap_or_default();
    !is_unusual(module[inst].op)
        && users.iter().any(|&user| matches!(module[user].op, Op::Phi | Op::BranchConditional))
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
    /// `None` if the changed shader could not be run, or may have failed for another cause.
    fn fails(&mut self, draft: Option<Draft>) -> Option<bool> {
        let draft = draft?;
        let is_alone = || self.others.iter().all(|own| !own.is_in(&draft.module));
        self.filter.fails(&draft, self.step_limit).filter(|&fails| !fails || is_alone())
    }

    fn fails_after(&mut self, change: impl FnOnce(&mut Draft) -> Option<()>) -> Option<bool> {
        let mut draft = self.base.clone();
        let changed = change(&mut draft).map(|()| draft);
        self.fails(changed)
    }

    /// A stand-in may have a bug of its own, so one that fails is not enough. But in a loop most
    /// stand-ins change the trips, and one is.
    fn needs_opcode(&mut self, inst: InstRef, is_driving: bool) -> Option<bool> {
        let codes = siblings::stand_ins(&self.base.module, inst).into_iter();
        let results = codes
            .filter_map(|code| self.fails_after(|it| rewrite::swap(&mut it.edit(), inst, code)));
        let results = Vec::from_iter(results);
        let failures = results.iter().filter(|&&fails| fails).count();
        (!results.is_empty())
            .then_some(failures < if is_driving { 1 } else { 2.min(results.len()) })
    }

    /// Whether its users have to see what it is.
    fn needs_link(&mut self, inst: InstRef) -> bool {
        let module = &self.base.module;
        let mut uses = module[inst].result.map(|id| module.operand_uses(id)).unwrap_or_default();
        uses.retain(|&usage| module.accepts_any_value(usage));
        self.fails_after(|draft| rewrite::veil(draft, &uses)) == Some(false)
    }

    /// The kind of value that must leave its loop directly, if there is one.
    fn needed_escapes(&mut self) -> Vec<Need> {
        let module = self.base.module.clone();
        let needed = marks::ESCAPES.into_iter().find(|&name| {
            let is_meant = |&inst: &InstRef| marks::escape(&module, inst) == Some(name);
            let values = Vec::from_iter(marks::subjects(&module).filter(is_meant));
            !values.is_empty() && self.fails_after(|it| rewrite::spill(it, &values)) == Some(false)
        });
        needed.map(|name| Need::from(name.to_owned())).into_iter().collect()
    }

    /// Whether a hint or a decoration does its harm on other instructions too.
    fn needs_only_hint(&mut self, inst: InstRef) -> bool {
        match marks::is_arithmetic(&self.base.module, inst) {
            true => self.needs_opcode(inst, false) == Some(false),
            false => {
                self.fails_after(|it| rewrite::move_access_hints(&mut it.edit(), inst))
                    == Some(true)
            }
        }
    }

    /// Several instructions may be wrong for one constant, as when `x + 0` and `x | 0` are folded alike.
    fn family_need(&mut self, inst: InstRef) -> Option<Need> {
        let has_numbers = siblings::is_integer_op(&marks::name(&self.base.module, inst));
        let is_particular = |mark: &String| marks::is_about_constant(mark) && mark != CONSTANT;
        has_numbers
            .then(|| self.need(inst, Some(&[])))
            .filter(|it| it.marks.iter().any(is_particular))
    }

    /// Sends the earliest value that will do straight to an output. What used it was only its victim.
    fn drop_victims(&mut self) {
        let module = self.base.module.clone();
        let size = |module: &Module| {
            marks::subjects(module)
                .filter(|&it| marks::is_arithmetic(module, it) || is_unusual(module[it].op))
                .count()
        };
        for inst in marks::subjects(&module).filter(|&inst| marks::is_arithmetic(&module, inst)) {
            let sent = reduce::only_for(self.base.clone(), inst)
                .filter(|it| size(&it.module) < size(&module));
            if let Some(sent) = sent
                && self.fails(Some(sent.clone())) == Some(true)
            {
                self.base = sent;
                return self.drop_victims();
            }
        }
    }

    /// With the other instructions that are needed, it makes experiments on the operands.
    fn need(&mut self, inst: InstRef, needed: Option<&[InstRef]>) -> Need {
        let module = &self.base.module;
        let mut marks = marks::of(module, inst);
        marks.retain(|mark| {
            !marks::is_about_constant(mark) && !mark.starts_with(OF) && mark != NARROW
        });
        if module[inst].op != Op::Load || marks.iter().any(|mark| marks::is_hint(mark)) {
            marks.retain(|mark| !marks::is_about_memory(mark));
        }
        let (name, operands) = (marks::name(module, inst), marks::operands(module, inst));
        if let Some(needed) = needed.filter(|_| marks::is_arithmetic(module, inst)) {
            let sources = operands.iter().filter_map(|it| module.def_ref(it.1));
            let sources =
                sources.filter(|def| needed.contains(def) && marks::is_arithmetic(module, *def));
            marks.extend(sources.map(|def| format!("{OF}{}", marks::name(module, def))));
            marks.extend(self.constant_mark(inst, &operands));
        }
        let has_hint = marks.iter().any(|mark| marks::is_hint(mark));
        let is_any = has_hint && needed.is_some() && self.needs_only_hint(inst);
        Need { name: if is_any { marks::ANY.to_owned() } else { name }, marks }
    }

    /// What is needed of the constants among an instruction's operands.
    fn constant_mark(&mut self, inst: InstRef, operands: &[(usize, Id)]) -> Option<String> {
        let mut needed = Vec::new();
        for &(operand, id) in operands {
            let usage = Use { inst, operand };
            if marks::can_fold(&self.base.module, id)
                && self.fails_after(|draft| rewrite::veil(draft, &[usage])) == Some(false)
            {
                // Of lanes that differ, the first need not be the one that matters.
                let lanes = self.base.module.describe_constant(id).map(|own| own.bits);
                let is_even = lanes.is_some_and(|bits| bits.iter().all(|&lane| lane == bits[0]));
                needed.push((usage, marks::number(&self.base.module, id).filter(|_| is_even)));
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

    /// With the scalar types of a mark such as `int16` at another width.
    fn fails_at_width(&mut self, mark: &str, new: u32) -> Option<bool> {
        let mut changed = retype(&self.base, |kind| match kind {
            TypeKind::Int { width, signed } if mark == format!("int{width}") => {
                TypeKind::Int { width: new, signed }
            }
            TypeKind::Float { width } if mark == format!("float{width}") => {
                TypeKind::Float { width: new }
            }
            other => other,
        })?;
        if new < 32 {
            changed.edit().require_capability(if new == 8 {
                Capability::Int8
            } else {
                Capability::Int16
            });
        }
        self.fails(Some(changed))
    }

    fn fails_with_sign(&mut self, signed: bool) -> Option<bool> {
        let changed = retype(&self.base, |kind| match kind {
            TypeKind::Int { width, .. } => TypeKind::Int { width, signed },
            other => other,
        });
        self.fails(changed)
    }

    fn drop_needless_types(&mut self, needs: &mut [Need]) {
        for mark in BTreeSet::from_iter(needs.iter().flat_map(|need| need.marks.iter().cloned())) {
            let other_narrow = [("int8", 16), ("int16", 8)].into_iter().find(|it| it.0 == mark);
            let is_needless = match marks::is_about_width(&mark) {
                true => self.fails_at_width(&mark, 32) != Some(false),
                false => {
                    mark == MIXED
                        && [true, false].iter().all(|&it| self.fails_with_sign(it) != Some(false))
                }
            };
            let is_any_narrow = !is_needless
                && other_narrow
                    .is_some_and(|(_, width)| self.fails_at_width(&mark, width) != Some(false));
            for need in needs.iter_mut().filter(|_| is_needless || is_any_narrow) {
                if need.marks.remove(&mark) && is_any_narrow {
                    need.marks.insert(NARROW.to_owned());
                }
            }
        }
    }
}
