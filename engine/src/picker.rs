//! Random choices for proposals. It samples and never enumerates, so a proposal costs about the
//! same in a module of any size.

use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, seq::SliceRandom};
use spvfuzz_ir::{Constant, Id, InstRef, Op, Section, TypeKind, Use};

use crate::Shader;
use crate::view::{Value, View};

/// How many samples a search takes before it gives up.
const TRIES: usize = 24;

pub(crate) struct Picker<'a> {
    pub view: &'a View,
    pub rng: &'a mut Xoshiro256PlusPlus,
    /// What the step before made, if this one is to build on it.
    pub focus: &'a [InstRef],
    pub donors: &'a [Shader],
}

impl Picker<'_> {
    pub fn chance(&mut self, percent: u32) -> bool {
        self.range(0..100) < percent
    }

    pub fn coin(&mut self) -> bool {
        self.chance(50)
    }

    /// A number in the range; its start if it is empty.
    pub fn range(&mut self, range: Range<u32>) -> u32 {
        if range.is_empty() { range.start } else { self.rng.random_range(range) }
    }

    pub fn one_of<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.range(0..items.len() as u32) as usize).cloned()
    }

    pub fn permutation(&mut self, length: usize) -> Vec<u32> {
        let mut order: Vec<u32> = (0..length as u32).collect();
        order.shuffle(self.rng);
        order
    }

    /// Calls `attempt` until it gives something, a bounded number of times.
    pub fn search<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Option<T>) -> Option<T> {
        (0..TRIES).find_map(|_| attempt(self))
    }

    /// An editable instruction that passes `test`. It leans to the focus, then to the input's own
    /// code, which runs and reaches the outputs, and away from dead code.
    pub fn inst_where(&mut self, mut test: impl FnMut(InstRef) -> bool) -> Option<InstRef> {
        self.search(|pick| {
            let mut inst = pick.focused().unwrap_or_else(|| pick.any_inst());
            if pick.focus.is_empty() && !pick.view.is_from_input(inst) && pick.coin() {
                inst = pick.any_inst();
            }
            (pick.view.is_editable(inst) && test(inst) && pick.is_worthwhile(inst)).then_some(inst)
        })
    }

    /// The same among instructions with one of these opcodes, however rare they are.
    pub fn inst_of(
        &mut self,
        ops: &[Op],
        mut test: impl FnMut(InstRef) -> bool,
    ) -> Option<InstRef> {
        let view = self.view;
        let lists: Vec<&[InstRef]> = ops.iter().map(|&op| view.candidates_with_op(op)).collect();
        let total: usize = lists.iter().map(|list| list.len()).sum();
        let focused: Vec<InstRef> =
            self.focus.iter().copied().filter(|&inst| ops.contains(&view[inst].op)).collect();
        self.search(|pick| {
            let inst = match pick.one_of(&focused).filter(|_| pick.chance(70)) {
                Some(inst) => inst,
                None => {
                    let index = pick.range(0..total as u32) as usize;
                    lists.iter().copied().flatten().copied().nth(index)?
                }
            };
            let fits = ops.contains(&view[inst].op) && view.is_editable(inst) && test(inst);
            (fits && pick.is_worthwhile(inst)).then_some(inst)
        })
    }

    /// An instruction before which an ordinary one can go.
    pub fn place(&mut self) -> Option<InstRef> {
        let view = self.view;
        self.inst_where(|inst| view.can_insert_before(inst))
    }

    /// The same, in a dead block.
    pub fn dead_place(&mut self) -> Option<InstRef> {
        let view = self.view;
        self.search(|pick| {
            let focused =
                pick.focused().and_then(|inst| view.block_of(inst)).filter(|&b| view.is_dead(b));
            let label =
                focused.or_else(|| pick.one_of(view.facts.all(crate::facts::Fact::DeadBlock)))?;
            let inst =
                pick.one_of(view.is_editable_block(label).then(|| view.block(label).insts())?)?;
            view.can_insert_before(inst).then_some(inst)
        })
    }

    /// A reachable block that passes `test`.
    pub fn block_where(&mut self, mut test: impl FnMut(Id) -> bool) -> Option<Id> {
        let view = self.view;
        let terminators =
            [Op::Branch, Op::BranchConditional, Op::Switch, Op::Return, Op::ReturnValue];
        view.block_of(
            self.inst_of(&terminators, |inst| view.block_of(inst).is_some_and(&mut test))?,
        )
    }

    /// A function with a body that may be edited.
    pub fn function_where(&mut self, mut test: impl FnMut(Id) -> bool) -> Option<Id> {
        let view = self.view;
        self.search(|pick| {
            let focused = pick.focused().and_then(|inst| view.function_of(inst));
            let function = focused.or_else(|| pick.one_of(view.functions()))?;
            let entry = *view.function(function).blocks().first()?;
            (view.is_editable_block(entry) && test(function)).then_some(function)
        })
    }

    /// A use that may take any value of its type, and whose present value passes `test`. Code that
    /// feeds such a use is code whose result matters.
    pub fn use_where(&mut self, mut test: impl FnMut(Use, Id) -> bool) -> Option<Use> {
        let view = self.view;
        let rotation = self.range(0..12) as usize;
        let mut found = None;
        self.inst_where(|inst| {
            let count = view[inst].operands.len();
            let mut uses =
                (0..count).map(|index| Use { inst, operand: (index + rotation) % count });
            found = uses.find(|&usage| {
                view[inst]
                    .id(usage.operand)
                    .is_some_and(|id| view.accepts_any_value(usage) && test(usage, id))
            });
            found.is_some()
        })?;
        found
    }

    /// A stable, plain value that something uses, and a place before that use where the value is
    /// available. A synonym made there can be put to use at once.
    pub fn used_value(&mut self, mut test: impl FnMut(Id) -> bool) -> Option<(Id, InstRef)> {
        let view = self.view;
        let usage = self.use_where(|_, id| view.is_stable(id) && test(id))?;
        let value = view[usage.inst].id(usage.operand)?;
        let early = view.place_after(value).filter(|_| self.chance(30));
        Some((value, early.or_else(|| view.site_of(usage))?))
    }

    /// A value that is available just before `at` and passes `test`: mostly a near one, sometimes
    /// a parameter, a global variable or a constant.
    pub fn value_at(&mut self, at: InstRef, mut test: impl FnMut(Id) -> bool) -> Option<Id> {
        let view = self.view;
        let (home, index) = view.position(at)?;
        let (cfg, function) = (view.cfg_of(home), view.function(view.block(home).function()));
        let mut attempt = |pick: &mut Self| {
            let inst = match pick.range(0..10) {
                0 => view.def_ref(pick.one_of(function.params())?)?,
                1 => pick.one_of(view.section(Section::Globals))?,
                2 => pick.one_of(view.candidates_with_op(Op::Variable))?,
                3 => pick.one_of(view.block(function.blocks()[0]).insts())?,
                4..7 => pick.one_of(&view.block(home).insts()[..index])?,
                _ => {
                    let climb = pick.range(0..8) as usize;
                    let above = std::iter::successors(cfg.immediate_dominator(home), |&b| {
                        cfg.immediate_dominator(b)
                    });
                    pick.one_of(view.block(above.take(climb + 1).last()?).insts())?
                }
            };
            view[inst].result.filter(|&id| view.is_available(id, at) && test(id))
        };
        self.search(&mut attempt).or_else(|| self.search(attempt))
    }

    /// An available value of a plain type, or else a constant.
    pub fn value_of_type(&mut self, at: InstRef, ty: Id) -> Option<Value> {
        let view = self.view;
        let found =
            self.chance(80).then(|| self.value_at(at, |id| view.type_of(id) == Some(ty))).flatten();
        found.and_then(|id| view.spell(id)).or_else(|| self.constant(ty).map(Value::Constant))
    }

    /// A constant of a plain type. Floats are finite and normal.
    pub fn constant(&mut self, ty: Id) -> Option<Constant> {
        let view = self.view;
        let scalar = std::iter::successors(Some(ty), |&outer| view.part_type(outer, 0)).last()?;
        let is_mixed = std::iter::successors(Some(ty), |&outer| view.part_type(outer, 0))
            .any(|layer| view.type_kind(layer) == TypeKind::Struct);
        let count = if is_mixed { 0 } else { self.range(1..view.lanes(ty).1 + 1) };
        let bits = (0..count).map(|_| self.scalar_bits(view.type_kind(scalar))).collect();
        Some(Constant { ty: view.describe_type(ty)?, bits })
    }

    /// Bits for a scalar: mostly small numbers and the ends of ranges.
    pub fn scalar_bits(&mut self, kind: TypeKind) -> u64 {
        match kind {
            TypeKind::Int { width, .. } => {
                let power = 1u64 << self.range(0..width.clamp(1, 64));
                let bits = match self.range(0..8) {
                    0..3 => self.range(0..9).into(),
                    3 => power,
                    4 => power - 1,
                    5 => u64::from(self.range(1..5)).wrapping_neg(),
                    6 => (1u64 << (width.clamp(1, 64) - 1)) - u64::from(self.coin()),
                    _ => self.rng.random(),
                };
                bits & (u64::MAX >> (64 - width.clamp(1, 64)))
            }
            TypeKind::Float { width } => {
                let (fraction_bits, bias) = match width {
                    16 => (10, 15),
                    32 => (23, 127),
                    _ => (52, 1023),
                };
                let exponent = u64::from(bias - 3 + self.range(0..8)) << fraction_bits;
                let fraction = u64::from(self.range(0..4)) << (fraction_bits - 2);
                let sign = u64::from(self.chance(25)) << (width.clamp(16, 64) - 1);
                if self.chance(15) { 0 } else { sign | exponent | fraction }
            }
            _ => self.coin().into(),
        }
    }

    fn focused(&mut self) -> Option<InstRef> {
        self.one_of(self.focus).filter(|_| self.chance(70))
    }

    fn any_inst(&mut self) -> InstRef {
        InstRef(self.range(0..self.view.inst_bound()))
    }

    /// Code that never runs still goes through the compiler, so it keeps a smaller share.
    fn is_worthwhile(&mut self, inst: InstRef) -> bool {
        let view = self.view;
        let is_called = |function| !view.call_graph().entries_reaching(function).is_empty();
        self.chance(25)
            || self.focus.contains(&inst)
            || (view.function_of(inst).is_some_and(is_called) && !view.is_dead_inst(inst))
    }
}
