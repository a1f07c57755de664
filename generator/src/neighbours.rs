//! Loads and stores at `base + constant` in one array, which a compiler may merge, move or drop.
//!
//! There are two bases, which are equal or close for some inputs, so the accesses may overlap. A base
//! may be negative, so that only the whole index is in range.

use spirv::{Op, Scope, StorageClass};
use spvfuzz_ir::{Id, Type};

use crate::domain::Domain;
use crate::leaf::Want;
use crate::record::Buffer;
use crate::ty::{Ty, U32};
use crate::weights;
use crate::writer::{Value, Writer};

const LENGTH: u32 = 12;
/// A base is one of this many numbers in a row.
const BASES: u32 = 3;
/// Vulkan promises 16,384 bytes of workgroup memory, and other statements need some too.
const MOST_WORKGROUP_BYTES: u32 = 6_144;
/// GPUs keep a local array of this many elements in memory, and not in registers.
const LONG: u32 = 80;

struct Array {
    class: StorageClass,
    variable: Id,
    /// The indices that lead to the array.
    prefix: Vec<Id>,
    /// Where the invocation's own part starts, if all share one array.
    start: Option<Id>,
    element: Ty,
    is_writable: bool,
}

impl Writer<'_> {
    pub fn neighbours(&mut self) {
        let results = self.in_new_pattern(Self::write_neighbours);
        self.keep_together(results);
    }

    fn write_neighbours(&mut self) -> Vec<Value> {
        let array = self.array();
        let ty = array.element;
        let mut last = self.leaf(Want::usual(ty), true).id;
        if array.is_writable {
            for index in 0..LENGTH {
                let (step, index) = (self.splat(ty, 0x35), self.edit.u32(index));
                last = self.emit(Op::IAdd, ty, [last, step]);
                let pointer = self.element(&array, index);
                self.statement(Op::Store, [pointer, last]);
            }
        }
        let scale = self.rng.one_of(&[1, 1, 1, 2, 4]);
        let bases = [(); 2].map(|()| {
            let least = i128::from(self.rng.one_of(&[0, 0, -1, -2, -100]));
            let range = Domain::Ints(least, least + i128::from(BASES) - 1);
            let base = self.pattern(Want::new(U32, range), 1).id;
            (self.with_word(Op::IMul, base, scale), (-least) as u32 * scale)
        });
        let (room, mut offset, mut results) = (LENGTH - (BASES - 1) * scale, 0, Vec::new());
        let mut base = bases[0];
        for _ in 0..self.rng.within(4..=12) {
            if self.rng.chance(weights::OTHER_BASE) {
                (base, offset) = (self.rng.one_of(&bases), self.rng.below(room));
            }
            offset = (offset + self.rng.one_of(&[1, 1, 1, 2, room - 1])) % room;
            let index = self.with_word(Op::IAdd, base.0, base.1 + offset);
            let pointer = self.element(&array, index);
            let is_shared = array.class != StorageClass::Function;
            let loaded = match self.rng.below(if array.is_writable { 10 } else { 1 }) {
                5 if is_shared && ty.width == 32 && ty.is_scalar() => {
                    let [scope, relaxed] = [Scope::Workgroup as u32, 0].map(|it| self.edit.u32(it));
                    self.emit(Op::AtomicIAdd, ty, [pointer, scope, relaxed, last])
                }
                0..6 => self.emit(Op::Load, ty, [pointer]),
                _ => {
                    last = self.emit(Op::Not, ty, [last]);
                    self.statement(Op::Store, [pointer, last]);
                    continue;
                }
            };
            // Each load has another weight in the sum, so that two swapped loads show.
            last = self.emit(Op::ISub, ty, [loaded, last]);
            results.push(Value::exact(last, ty, Domain::Any));
        }
        let index = self.index_below(LENGTH);
        let pointer = self.element(&array, index);
        results.push(Value::exact(self.emit(Op::Load, ty, [pointer]), ty, Domain::Any));
        results
    }

    fn element(&mut self, array: &Array, index: Id) -> Id {
        let index = array.start.map_or(index, |start| self.emit(Op::IAdd, U32, [start, index]));
        let path = [&array.prefix[..], &[index]].concat();
        self.pointer(array.class, array.element, array.variable, &path)
    }

    /// A new array in a buffer, in workgroup memory or in the function.
    fn array(&mut self) -> Array {
        let lanes = self.rng.one_of(&[1, 1, 1, 1, 2, 3]);
        let (element, swarm) = (self.bounded_type().times(lanes), self.rng.swarm.clone());
        let bytes = self.invocations * LENGTH * lanes.next_power_of_two() * element.width / 8;
        let fits_workgroup = self.may_update()
            && !swarm.has_workgroup_blocks()
            && self.workgroup_bytes + bytes <= MOST_WORKGROUP_BYTES;
        let buffer = match self.rng.below(8) {
            0 | 1 if !self.is_addressed(Buffer::Inputs) => Some(Buffer::Inputs),
            5 => Some(Buffer::Uniforms),
            2..5 if self.may_update() => Some(Buffer::Outputs),
            _ => None,
        };
        if let Some(buffer) = buffer {
            let element = self.stored_type(buffer, element);
            let member = self.add_member(buffer, element, Some(LENGTH), Domain::Any);
            return Array {
                class: buffer.class(),
                variable: self.records[buffer as usize].variable,
                prefix: self.path_to(buffer, self.scope.row, member),
                start: None,
                element,
                is_writable: buffer == Buffer::Outputs,
            };
        }
        self.type_id(element);
        let of_length =
            |it: &mut Self, length| it.edit.type_id(&Type::Array(Box::new(element.into()), length));
        let (class, variable, start) = if fits_workgroup
            && self.rng.chance(weights::NEIGHBOURS_IN_WORKGROUP)
        {
            self.workgroup_bytes += bytes;
            let (ty, class) = (of_length(self, self.invocations * LENGTH), StorageClass::Workgroup);
            let start = self.with_word(Op::IMul, self.scope.row, LENGTH);
            (class, self.edit.add_global_variable(class, ty, None), Some(start))
        } else {
            let length = self.rng.one_of(&[LENGTH, LONG]);
            let ty = of_length(self, length);
            let variable = self.edit.add_local_variable(self.scope.function, ty, None);
            (StorageClass::Function, variable, None)
        };
        Array { class, variable, prefix: Vec::new(), start, element, is_writable: true }
    }
}
