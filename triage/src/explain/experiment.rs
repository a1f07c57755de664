//! Finds a failure's trigger by changing its reduced shader one thing at a time.
//!
//! Reduction has already shown that each construct and hint is needed. It also leaves instructions
//! that only compute an input for the faulty one, or carry its result to the output. Those differ
//! from shader to shader, so they must stay out of the trigger. Two experiments tell them apart:
//!
//! - If the failure stays when an instruction is swapped for a sibling, its opcode does not matter.
//! - If the failure stays when an operand is made opaque, where it comes from does not matter.

use std::collections::BTreeSet;
use std::rc::Rc;

use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_ir::spirv::Capability;
use spvfuzz_ir::{Id, InstRef, Module, Op, TypeKind, Use};

use super::{bounds, rewrite, stages};
use crate::cause::attributes::{self, BOUNDS, CONSTANT, LANES, MIXED, NARROW, NEGATIVE, OF, POWER};
use crate::cause::{Cause, Condition, opcodes, siblings};
use crate::failing::Failing;
use crate::interestingness::InterestingnessTest;
use crate::reduce::{self, Traced};
use crate::retype::{encode, retype, with_other_numbers};

/// Other values for a constant, to find out which class of constants fails.
const PLAIN_NUMBERS: [f64; 4] = [3.0, 6.0, 11.0, 20.0];
const POWERS: [f64; 3] = [2.0, 4.0, 16.0];
const NEGATIVES: [f64; 3] = [-3.0, -6.0, -100.0];

struct Experiments<'f, 'a> {
    test: &'f mut InterestingnessTest<'a>,
    base: EditableCase,
    /// The module of `base`, which can be read while an experiment runs.
    module: Rc<Module>,
    has_loop: bool,
    step_limit: u64,
    /// The causes of other findings. A changed shader that has one may be failing for that.
    others: Vec<&'f Cause>,
}

/// The cause without its passes and switches. `located` is the first wrong value, or the label of
/// the first block that should have run and did not.
pub fn trigger(
    failing: &Failing,
    located: Option<Id>,
    filed: &[Cause],
    test: &mut InterestingnessTest<'_>,
) -> Option<Cause> {
    let base = EditableCase::open(&failing.case, failing.case.shader)?;
    let others = filed.iter().filter(|it| it.has_workaround() && !it.is_in(&base.module)).collect();
    let has_loop = base.module.all_insts().any(|inst| base.module[inst].op == Op::LoopMerge);
    let mut experiments = Experiments {
        test,
        module: Rc::new(base.module.clone()),
        has_loop,
        step_limit: failing.step_limit() * 2,
        others,
        base,
    };
    let wrong = located.and_then(|id| experiments.module.def_ref(id));
    if let Some(producer) = experiments.producer_at_fault(wrong, failing) {
        return Some(Cause { trigger: vec![producer], ..Cause::default() });
    }
    if wrong.is_none() && !experiments.is_driven_by_loop() {
        experiments.drop_users();
    }
    let mut trigger = Vec::new();
    for condition in experiments.conditions(wrong) {
        trigger.extend((!trigger.contains(&condition)).then_some(condition));
    }
    experiments.drop_needless_types(&mut trigger);
    // A workaround takes out the first condition, so that should be the narrowest.
    trigger.sort_by_key(|own| {
        (!own.is_specific(), own.is_bare_construct(), !own.has(attributes::is_about_operand))
    });
    if failing.alarm.symptom.outputs().is_some() && experiments.base.invocations() > 1 {
        trigger.push(LANES.to_owned().into());
    }
    let mut cause = Cause { trigger, ..Cause::default() };
    if !cause.is_specific() {
        cause.outline = experiments.outline(wrong);
        cause.outline.extend(stages::outline(&failing.case));
    }
    Some(cause)
}

impl Experiments<'_, '_> {
    fn subjects(&self, keep: impl Fn(&Module, InstRef) -> bool) -> Vec<InstRef> {
        attributes::subjects(&self.module).filter(|&inst| keep(&self.module, inst)).collect()
    }

    /// In a loop that has to run, nearly any change to the arithmetic changes the iterations. That
    /// cures the failure, and says nothing about it.
    fn is_driven_by_loop(&self) -> bool {
        self.has_loop && self.test.judges()
    }

    /// A value that goes wrong in many kinds of user. Its users are then no part of the trigger.
    fn producer_at_fault(
        &mut self,
        wrong: Option<InstRef>,
        failing: &Failing,
    ) -> Option<Condition> {
        let nulls = self.subjects(attributes::is_null);
        if !nulls.is_empty()
            && self.fails(reduce::without(self.base.clone(), &nulls)) == Some(false)
        {
            return Some(opcodes::name(&self.module, nulls[0]).into());
        }
        let mut producer = self.wrongly_bounded(wrong?, failing)?;
        // An instruction with two results, such as `SMulExtended`, is only seen through an extract.
        if self.module[producer].op == Op::CompositeExtract {
            producer = self.module.def_ref(self.module[producer].id(0)?)?;
        }
        Some(Condition::new(opcodes::name(&self.module, producer), [BOUNDS.to_owned()].into()))
    }

    /// The earliest producer whose result has to be visible, and whose other users go wrong as well.
    fn wrongly_bounded(&mut self, user: InstRef, failing: &Failing) -> Option<InstRef> {
        let (module, base) = (self.module.clone(), self.base.clone());
        let producers = bounds::producers(&module, user);
        let traced = (!producers.is_empty()).then(|| Traced::of(failing, &base, self.test))?;
        producers.into_iter().find(|&producer| {
            let Some(id) = module[producer].result else { return false };
            let (bits, uses) = (traced.bits(&module, id), attributes::users(&module, producer));
            // A probe has the producer too, so another finding's trigger does not count against it.
            let step_limit = self.step_limit;
            let is_cured = self.fails_after(|it| rewrite::make_opaque(it, &uses)) == Some(false);
            let mut all_give = |probe, is_control: bool| {
                bounds::probe(&base, (id, &bits), probe, is_control).into_iter().all(|case| {
                    case.and_then(|own| self.test.fails(&own, step_limit)) == Some(!is_control)
                })
            };
            is_cured
                && !bits.is_empty()
                && bounds::PROBES.into_iter().any(|it| all_give(it, false) && all_give(it, true))
        })
    }

    fn conditions(&mut self, wrong: Option<InstRef>) -> Vec<Condition> {
        let hinted = self.subjects(|module, inst| !attributes::hints(module, inst).is_empty());
        let constructs = self.subjects(|module, inst| module[inst].is_merge());
        let mut found = Vec::from_iter(hinted.iter().map(|&inst| self.hint(inst)));
        if let Some(escape) = self.escape() {
            found.push(escape);
        } else {
            let specialized = self.subjects(|module, inst| module[inst].op == Op::SpecConstantOp);
            let has_other_suspects =
                [&hinted, &constructs, &specialized].iter().any(|own| !own.is_empty());
            let instructions = self.instructions(wrong, has_other_suspects);
            let at_fault = instructions.into_iter().filter(|(inst, _)| !hinted.contains(inst));
            found.extend(at_fault.map(|(_, condition)| condition));
        }
        let bare = constructs.iter().filter(|inst| !hinted.contains(inst));
        found.extend(bare.map(|&inst| Condition::from(opcodes::name(&self.module, inst))));
        found
    }

    /// The instructions that are at fault. If the first wrong value is known, the fault is in its
    /// instruction or in one that feeds it, and everything after it only carries the result.
    fn instructions(
        &mut self,
        wrong: Option<InstRef>,
        has_other_suspects: bool,
    ) -> Vec<(InstRef, Condition)> {
        let arithmetic = self.subjects(attributes::is_arithmetic);
        let mut found = Vec::new();
        match wrong {
            Some(wrong) => found = self.blame(wrong, !has_other_suspects),
            None if self.is_driven_by_loop() => {}
            None => {
                for &inst in &arithmetic {
                    if self.opcode_matters(inst) {
                        found.extend(self.blame(inst, false));
                    }
                }
                for &inst in arithmetic.iter().filter(|_| !has_other_suspects).rev() {
                    if found.is_empty() {
                        found = self.blame(inst, true);
                        // Its siblings fail too, so its name alone would only hide other bugs.
                        found.retain(|(_, own)| own.has(|_| true) || !own.is_specific());
                    }
                }
            }
        }
        let is_explained = |found: &[(_, Condition)]| found.iter().any(|own| own.1.is_specific());
        if wrong.is_none() || !is_explained(&found) {
            // These are atomics, barriers, image accesses, specialized constants and the like.
            let effects = self.subjects(|module, inst| {
                // Reduction has left only the first wrong one of the specialized, and its operands.
                let is_operand = attributes::is_used_by(module, inst, Op::SpecConstantOp);
                opcodes::is_unusual(module[inst].op) && !arithmetic.contains(&inst) && !is_operand
            });
            found.extend(effects.into_iter().map(|inst| (inst, self.condition(inst, &[]))));
        }
        found
    }

    /// The conditions for an instruction and for the producers that the compiler has to see behind it.
    /// One whose opcode does not matter is left out, unless `is_last_resort` and nothing else is found.
    fn blame(&mut self, inst: InstRef, is_last_resort: bool) -> Vec<(InstRef, Condition)> {
        let module = self.module.clone();
        if !attributes::is_arithmetic(&module, inst) {
            let is_named = is_last_resort || opcodes::is_unusual(module[inst].op);
            return Vec::from_iter(is_named.then(|| (inst, self.condition(inst, &[]))));
        } else if self.has_loop
            && opcodes::is_ordinary(module[inst].op)
            && !is_extract(&module, inst)
        {
            return Vec::new();
        }
        let mut producers = Vec::new();
        for def in module[inst].ids().filter_map(|id| module.def_ref(id)) {
            if attributes::is_arithmetic(&module, def) && self.must_be_visible(def, inst) {
                producers.extend(self.blame(def, true));
            }
        }
        let matters = self.opcode_matters(inst);
        if !matters && producers.iter().any(|(_, own)| own.is_specific()) {
            return producers;
        }
        let own = self.condition(inst, &Vec::from_iter(producers.iter().map(|own| own.0)));
        // Several opcodes may be wrong for one constant, as when `x + 0` and `x | 0` are folded alike.
        let is_named = matters || is_last_resort || own.has(attributes::is_class_of_constant);
        is_named.then_some((inst, own)).into_iter().chain(producers).collect()
    }

    /// `None` if the changed shader could not be run, or if it may have failed for another bug.
    fn fails(&mut self, changed: Option<EditableCase>) -> Option<bool> {
        let changed = changed?;
        let is_alone = || self.others.iter().all(|own| !own.is_in(&changed.module));
        self.test.fails(&changed, self.step_limit).filter(|&fails| !fails || is_alone())
    }

    fn fails_after(
        &mut self,
        change: impl FnOnce(&mut EditableCase) -> Option<()>,
    ) -> Option<bool> {
        let mut editable = self.base.clone();
        let changed = change(&mut editable).map(|()| editable);
        self.fails(changed)
    }

    /// A sibling may have a bug of its own, so it takes two that fail to clear an opcode. In a loop
    /// most siblings change the iterations, and one is enough.
    fn opcode_matters(&mut self, inst: InstRef) -> bool {
        let codes = siblings::stand_ins(&self.module, inst).into_iter();
        let results = codes
            .filter_map(|code| self.fails_after(|it| rewrite::swap(&mut it.edit(), inst, code)));
        let results = Vec::from_iter(results);
        let enough = if self.is_driven_by_loop() { 1 } else { 2.min(results.len()) };
        match results.is_empty() {
            true => opcodes::is_unusual(self.module[inst].op),
            false => results.iter().filter(|&&fails| fails).count() < enough,
        }
    }

    /// Whether the failure goes away when a producer's result is made opaque to its user. A struct or
    /// a matrix can be neither made opaque nor logged, so its producer may be the one at fault.
    fn must_be_visible(&mut self, producer: InstRef, inst: InstRef) -> bool {
        let Some(id) = self.module[producer].result else { return false };
        let operands = attributes::operands(&self.module, inst).into_iter();
        let uses = operands.filter(|own| own.1 == id).map(|(operand, _)| Use { inst, operand });
        let uses = Vec::from_iter(uses);
        uses.is_empty()
            || (!attributes::can_fold(&self.module, id)
                && self.fails_after(|it| rewrite::make_opaque(it, &uses)) == Some(false))
    }

    /// The kind of value that has to leave its loop directly, and not through memory.
    fn escape(&mut self) -> Option<Condition> {
        let needed = attributes::ESCAPES.into_iter().find(|&name| {
            let values = self.subjects(|module, inst| attributes::meets_escape(module, inst, name));
            !values.is_empty() && self.fails_after(|it| rewrite::spill(it, &values)) == Some(false)
        });
        needed.map(|name| name.to_owned().into())
    }

    /// A hint or a decoration, with its instruction unless it does the same harm on others.
    fn hint(&mut self, inst: InstRef) -> Condition {
        let is_on_any = match attributes::is_arithmetic(&self.module, inst) {
            true => !self.opcode_matters(inst),
            false => {
                self.fails_after(|it| rewrite::move_access_hints(&mut it.edit(), inst))
                    == Some(true)
            }
        };
        let name =
            if is_on_any { attributes::ANY.to_owned() } else { opcodes::name(&self.module, inst) };
        Condition::new(name, attributes::hints(&self.module, inst))
    }

    /// Sends the earliest value that will do straight to an output, and removes its users.
    fn drop_users(&mut self) {
        let size = |module: &Module| {
            let counts = |&inst: &InstRef| {
                attributes::is_arithmetic(module, inst) || !opcodes::is_ordinary(module[inst].op)
            };
            attributes::subjects(module).filter(counts).count()
        };
        for inst in self.subjects(attributes::is_arithmetic) {
            let sent = reduce::only_for(self.base.clone(), inst);
            if let Some(sent) = sent.filter(|own| size(&own.module) < size(&self.module))
                && self.fails(Some(sent.clone())) == Some(true)
            {
                (self.module, self.base) = (Rc::new(sent.module.clone()), sent);
                return self.drop_users();
            }
        }
    }

    /// An instruction with its types, its constant if that matters, and those of `producers` that
    /// give it an operand.
    fn condition(&mut self, inst: InstRef, producers: &[InstRef]) -> Condition {
        let module = self.module.clone();
        let mut found = attributes::of_types(&module, inst);
        found.remove(NARROW);
        if module[inst].op == Op::Load {
            found.extend(attributes::of_memory(&module, inst));
        } else if attributes::is_arithmetic(&module, inst) {
            let operands = attributes::operands(&module, inst);
            let sources = operands.iter().filter_map(|own| module.def_ref(own.1));
            let sources = sources.filter(|def| producers.contains(def));
            found.extend(sources.map(|def| format!("{OF}{}", opcodes::name(&module, def))));
            found.extend(self.constant_attribute(inst, &operands));
        }
        Condition::new(opcodes::name(&module, inst), found)
    }

    /// Describes the reduced shader, for a trigger that is too common to tell bugs apart. Arithmetic
    /// that any sibling can stand in for is left out, since reduction leaves it by chance.
    fn outline(&mut self, wrong: Option<InstRef>) -> BTreeSet<Condition> {
        let (module, mut outline) = (self.module.clone(), BTreeSet::new());
        for inst in attributes::subjects(&module) {
            let (op, mut shape) = (module[inst].op, attributes::of_shape(&module, inst));
            let is_telling = match attributes::is_arithmetic(&module, inst) {
                true => {
                    !opcodes::is_ordinary(op) && (opcodes::is_glue(op) || self.opcode_matters(inst))
                }
                false => !opcodes::is_boilerplate(op) || !shape.is_empty(),
            };
            let is_wrong = Some(inst) == wrong;
            shape.extend(is_wrong.then(|| "first wrong".to_owned()));
            if is_telling || (is_wrong && !attributes::is_arithmetic(&module, inst)) {
                outline.insert(Condition::new(opcodes::name(&module, inst), shape));
            }
        }
        // An outline is never empty, so that one which was not made can be told from one which was.
        let lanes =
            if self.base.invocations() > 1 && self.test.judges() { LANES } else { "one lane" };
        outline.insert(lanes.to_owned().into());
        outline
    }

    /// What the failure needs of the constants among an instruction's operands.
    fn constant_attribute(&mut self, inst: InstRef, operands: &[(usize, Id)]) -> Option<String> {
        let mut needed = Vec::new();
        for &(operand, id) in operands {
            let usage = Use { inst, operand };
            if attributes::can_fold(&self.module, id)
                && self.fails_after(|it| rewrite::make_opaque(it, &[usage])) == Some(false)
            {
                // If the components of a vector differ, we cannot tell which one matters.
                let components = self.module.describe_constant(id).map(|own| own.bits);
                let is_splat = components.is_some_and(|bits| bits.iter().all(|&it| it == bits[0]));
                needed.push((usage, attributes::number(&self.module, id).filter(|_| is_splat)));
            }
        }
        // With several constants, the values that fail depend on each other.
        let &[(usage, Some(value))] = &needed[..] else {
            return needed.first().map(|_| CONSTANT.to_owned());
        };
        let mut fails_with = |numbers: &[f64]| {
            numbers.iter().filter(|&&number| number != value).any(|&number| {
                self.fails_after(|editable| {
                    let mut edit = editable.edit();
                    let ty = edit.type_of(edit[inst].id(usage.operand)?)?;
                    let bits = encode(&edit, ty, number);
                    let constant = edit.constant_of(ty, &[bits]);
                    edit.set_operand(usage, constant);
                    Some(())
                }) == Some(true)
            })
        };
        let classes = attributes::classes(value);
        Some(if fails_with(&PLAIN_NUMBERS) {
            CONSTANT.to_owned()
        } else if classes.contains(&POWER) && (fails_with(&POWERS) || fails_with(&[value * 2.0])) {
            POWER.to_owned()
        } else if classes.contains(&NEGATIVE) && fails_with(&NEGATIVES) {
            NEGATIVE.to_owned()
        } else if value.abs() > 64.0
            || fails_with(&[value - 1.0, value + 1.0, value + 2.0, value * 2.0])
        {
            // A large constant is seldom special in itself. More likely it suits this one input.
            CONSTANT.to_owned()
        } else {
            attributes::of_constant(value)
        })
    }

    /// Changes the scalar type that an attribute such as `int16` names to another width.
    fn at_width(&self, attribute: &str, new: u32) -> Option<EditableCase> {
        let mut changed = retype(&self.base, |kind| match kind {
            TypeKind::Int { width, signed } if attribute == format!("int{width}") => {
                TypeKind::Int { width: new, signed }
            }
            TypeKind::Float { width } if attribute == format!("float{width}") => {
                TypeKind::Float { width: new }
            }
            other => other,
        })?;
        if new < 32 {
            let capability = if new == 8 { Capability::Int8 } else { Capability::Int16 };
            changed.edit().require_capability(capability);
        }
        Some(changed)
    }

    /// Whether the other narrow width is seen to be sound. The shader's numbers were reduced to fail
    /// at its own width, so others are tried too.
    fn is_sound_at(&mut self, attribute: &str, new: u32) -> bool {
        let Some(changed) = self.at_width(attribute, new) else { return false };
        self.fails(Some(changed.clone())) == Some(false)
            && PLAIN_NUMBERS.into_iter().all(|number| {
                self.fails(Some(with_other_numbers(&changed, new, number as u32))) != Some(true)
            })
    }

    fn fails_with_sign(&mut self, signed: bool) -> Option<bool> {
        let changed = retype(&self.base, |kind| match kind {
            TypeKind::Int { width, .. } => TypeKind::Int { width, signed },
            other => other,
        });
        self.fails(changed)
    }

    /// Keeps a width, or a mix of signs, only if changing it is seen to cure the failure.
    fn drop_needless_types(&mut self, trigger: &mut [Condition]) {
        for width in ["int8", "int16", "int64", "float16", "float64", MIXED] {
            if trigger.iter().all(|condition| !condition.has(|own| own == width)) {
                continue;
            }
            let is_needed = match width {
                MIXED => [true, false].iter().any(|&it| self.fails_with_sign(it) == Some(false)),
                _ => self.fails(self.at_width(width, 32)) == Some(false),
            };
            let other_narrow = [("int8", 16), ("int16", 8)].into_iter().find(|own| own.0 == width);
            let is_any_narrow =
                is_needed && other_narrow.is_some_and(|own| !self.is_sound_at(width, own.1));
            for condition in trigger.iter_mut().filter(|_| !is_needed || is_any_narrow) {
                condition.replace(width, is_any_narrow.then_some(NARROW));
            }
        }
        // Signs only ever matter for negative numbers, so that class of constant says nothing more.
        for condition in trigger.iter_mut().filter(|own| own.has(|it| it == MIXED)) {
            condition.replace(NEGATIVE, Some(CONSTANT));
        }
    }
}

fn is_extract(module: &Module, inst: InstRef) -> bool {
    module[inst].op == Op::CompositeExtract
}
