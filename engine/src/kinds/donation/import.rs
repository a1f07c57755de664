//! Turns a donor's functions into donated code. Only a donor's layout has been checked, so what is
//! made here is verified before it is offered.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use spirv::Capability;
use spvfuzz_ir::{Constant, Module};

use super::code::{Arg, Line, Word, print};
use super::cut::without_unused;
use super::import_body::Body;
use super::operators::{is_discrete, part, part_count};
use super::verify::is_well_formed;
use crate::kinds::prelude::*;

/// The most lines that are offered at once.
pub(super) const MAX_OFFER: usize = 400;
/// Longer arrays are cut to this length, which is also that of a runtime array.
const MAX_LENGTH: u32 = 12;
const MAX_SCALARS: u32 = 256;
const WIDTHS: [Capability; 5] = [
    Capability::Int8,
    Capability::Int16,
    Capability::Int64,
    Capability::Float16,
    Capability::Float64,
];

/// What a donor can give: each function with those that it calls. It is worked out on first use,
/// once with the donor's own widths and once with 32 bits throughout.
#[derive(Debug, Default)]
pub(crate) struct Offers([OnceLock<Vec<Arc<[String]>>>; 2]);

impl Offers {
    pub(super) fn to(&self, recipient: &Module, donor: &Module) -> &[Arc<[String]>] {
        let is_lacking =
            |&width: &Capability| donor.has_capability(width) && !recipient.has_capability(width);
        let only_32_bits = WIDTHS.iter().any(is_lacking);
        self.0[usize::from(only_32_bits)]
            .get_or_init(|| Importer::new(donor, only_32_bits).offers())
    }
}

/// A function that has been imported.
pub(super) struct Imported {
    pub name: u32,
    /// For each of the donor's parameters, the line that stands for it, if any does.
    pub params: Vec<Option<Line>>,
    pub lines: Vec<Line>,
}

pub(super) struct Importer<'a> {
    pub donor: &'a Module,
    only_32_bits: bool,
    names: u32,
    privates: Vec<Line>,
    /// The index in `privates` of what stands for a variable, or for a value that was left out.
    stand_ins: FxHashMap<Id, usize>,
    pub functions: FxHashMap<Id, Imported>,
}

impl<'a> Importer<'a> {
    fn new(donor: &'a Module, only_32_bits: bool) -> Self {
        let (privates, stand_ins, functions) = Default::default();
        Self { donor, only_32_bits, names: 0, privates, stand_ins, functions }
    }

    fn offers(mut self) -> Vec<Arc<[String]>> {
        let calls = self.donor.call_graph();
        let mut offers = Vec::new();
        for (index, &function) in calls.callers_first().iter().enumerate().rev() {
            let Some(imported) = Body::import(&mut self, function) else { continue };
            self.functions.insert(function, imported);
            let reached = calls.reachable_from(function);
            let callees_first =
                calls.callers_first()[index..].iter().rev().filter(|id| reached.contains(id));
            let bodies =
                callees_first.filter_map(|id| self.functions.get(id)).flat_map(|each| &each.lines);
            let lines = without_unused(self.privates.iter().chain(bodies).cloned().collect());
            if lines.len() <= MAX_OFFER && is_well_formed(&lines, self.donor) {
                offers.push(print(&lines));
            } else {
                // Its callers then do without it.
                self.functions.remove(&function);
            }
        }
        offers
    }

    pub fn new_name(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    /// The private variable that stands for `id`.
    pub fn private(&mut self, id: Id, ty: Type) -> Arg {
        let index = *self.stand_ins.entry(id).or_insert(self.privates.len());
        if index == self.privates.len() {
            let mut leaves = Vec::new();
            scalars(&ty, &mut leaves);
            // Numbers that differ let more of the code run than zeros would.
            let bits = if leaves.iter().all(|leaf| is_discrete(leaf)) {
                vec![3, 1, 6, 2, 5]
            } else {
                vec![0]
            };
            let bits = bits.into_iter().take(leaves.len()).collect();
            let args = vec![Arg::Constant(Constant { ty: ty.clone(), bits })];
            let name = Some(self.new_name());
            self.privates.push(Line { name, ty: Some(ty), word: Word::Private, args });
        }
        Arg::Name(self.privates[index].name.unwrap_or(0))
    }

    /// A type without its layout, if it is data of modest size.
    pub fn ty(&self, ty: Id) -> Option<Type> {
        let mut room = MAX_SCALARS;
        self.describe(ty, 1, 8, &mut room).filter(|ty| self.donor.can_declare(ty))
    }

    pub fn type_of(&self, value: Id) -> Option<Type> {
        self.ty(self.donor.type_of(value)?)
    }

    fn describe(&self, ty: Id, copies: u32, depth: u32, room: &mut u32) -> Option<Type> {
        let mut inner = |part, count: u32| {
            self.describe(part, copies.checked_mul(count.max(1))?, depth.checked_sub(1)?, room)
                .map(Box::new)
        };
        let fit = |width| if self.only_32_bits || !self.donor.is_plain(ty) { 32 } else { width };
        let scalar = match self.donor.type_kind(ty) {
            TypeKind::Bool => Type::Bool,
            TypeKind::Int { width, signed } => Type::Int { width: fit(width), signed },
            TypeKind::Float { width } => Type::Float { width: fit(width) },
            TypeKind::Vector { component, count } => {
                return Some(Type::Vector(inner(component, count)?, count));
            }
            TypeKind::Matrix { column, count } => {
                return Some(Type::Matrix(inner(column, count)?, count));
            }
            TypeKind::Array { element, .. } | TypeKind::RuntimeArray { element } => {
                let length = self.donor.part_count(ty).unwrap_or(MAX_LENGTH).min(MAX_LENGTH);
                return Some(Type::Array(inner(element, length)?, length));
            }
            TypeKind::Struct => {
                let members =
                    self.donor.members(ty).map(|member| inner(member, 1).map(|each| *each));
                let members: Vec<Type> = members.collect::<Option<_>>()?;
                return (!members.is_empty()).then_some(Type::Struct(members));
            }
            _ => return None,
        };
        *room = room.checked_sub(copies)?;
        Some(scalar)
    }

    /// A constant, with the defaults of specialization constants, and zero for what is not known.
    pub fn constant(&self, id: Id, ty: Type) -> Arg {
        let mut bits = Vec::new();
        self.flatten(Some(id), &ty, &mut bits);
        if bits.iter().all(|each| Some(each) == bits.first()) {
            bits.truncate(1);
        }
        Arg::Constant(Constant { ty, bits })
    }

    fn flatten(&self, id: Option<Id>, ty: &Type, bits: &mut Vec<u64>) {
        let inst = id.and_then(|id| self.donor.def(id));
        if let Some(count) = part_count(ty) {
            let whole = inst.filter(|inst| {
                matches!(inst.op, Op::ConstantComposite | Op::SpecConstantComposite)
            });
            for (index, ty) in (0..count).filter_map(|index| Some((index, part(ty, Some(index))?)))
            {
                self.flatten(whole.and_then(|inst| inst.id(index as usize)), ty, bits);
            }
            return;
        }
        let word = |index| u64::from(inst.and_then(|inst| inst.literal(index)).unwrap_or(0));
        let own_kind = id.map(|id| self.donor.value_kind(id));
        bits.push(match (inst.map(|inst| inst.op), ty) {
            (Some(Op::ConstantTrue | Op::SpecConstantTrue), _) => 1,
            (Some(Op::Constant | Op::SpecConstant), &Type::Float { width })
                if own_kind != Some(TypeKind::Float { width }) =>
            {
                1.5f32.to_bits().into()
            }
            (
                Some(Op::Constant | Op::SpecConstant),
                Type::Int { width, .. } | Type::Float { width },
            ) => (word(0) | word(1) << 32) & (u64::MAX >> (64 - width)),
            _ => 0,
        });
    }
}

fn scalars<'a>(ty: &'a Type, found: &mut Vec<&'a Type>) {
    match part_count(ty) {
        Some(count) => (0..count)
            .filter_map(|index| part(ty, Some(index)))
            .for_each(|each| scalars(each, found)),
        None => found.push(ty),
    }
}
