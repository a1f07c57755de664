//! Facts about the parts of composites.

use spirv::Decoration;

use crate::kinds::prelude::*;

/// Facts are kept about this many parts of one composite, at most.
pub(super) const MAX_PARTS: u32 = 16;

/// A composite value that may be read twice, with its type.
pub(super) fn find_composite(view: &View, value: &Value, at: InstRef) -> Option<(Source, Id)> {
    let (source, ty) = view.find_stable_source(value, at)?;
    view.find_type(&ty).filter(|&ty| view.part_count(ty).is_some()).map(|ty| (source, ty))
}

pub(super) fn is_composite(view: &View, value: Id) -> bool {
    let has_parts = |ty| view.is_plain(ty) && view.part_count(ty).is_some();
    view.is_stable(value) && view.type_of(value).is_some_and(has_parts)
}

/// The type at the end of a path that is not empty and stays within bounds.
pub(super) fn type_at(view: &View, ty: Id, path: &[u32]) -> Option<Id> {
    let part = |ty, &index| view.part_type(ty, index).filter(|_| Some(index) < view.part_count(ty));
    path.iter().try_fold(ty, part).filter(|_| !path.is_empty())
}

pub(super) fn pick_path(pick: &mut Picker<'_>, mut ty: Id) -> Option<Vec<u32>> {
    let mut path = Vec::new();
    while let Some(count) = pick.view.part_count(ty).filter(|_| path.is_empty() || pick.chance(70))
    {
        path.push(pick.range(0..count));
        ty = pick.view.part_type(ty, path[path.len() - 1])?;
    }
    Some(path)
}

/// A composite and a place for it: what the step before made, or one that is in use.
pub(super) fn pick_composite(
    pick: &mut Picker<'_>,
    test: impl Fn(Id) -> bool,
) -> Option<(Id, InstRef)> {
    let view = pick.view;
    let fits = |id| is_composite(view, id) && test(id);
    let made = pick.focus.iter().rev().filter_map(|&inst| view[inst].result).find(|&id| fits(id));
    made.and_then(|id| Some((id, view.place_after(id)?))).or_else(|| pick.used_value(fits))
}

/// Whether a value may be called a synonym.
pub(super) fn is_steady(edit: &Edit<'_>, value: Id) -> bool {
    edit.op_of(value) != Some(Op::Undef) && !edit.facts.is_unstable(value)
}

/// Records that `new` equals `known`, and so that their parts with synonyms are equal too.
pub(super) fn equate(edit: &mut Edit<'_>, new: &Datum, known: &Datum) {
    if !is_steady(edit, known.id) {
        return;
    }
    note_extractions(edit, known.id);
    edit.facts.add_synonym(new.clone(), known.clone());
    for below in edit.facts.data_of(known.id).to_vec() {
        if let Some(rest) = below.path.strip_prefix(&known.path[..]) {
            edit.facts.add_synonym(Datum::part(new.id, &[&new.path, rest].concat()), below);
        }
    }
}

/// What the module already extracts from a composite is in use, which gives new parts a use too.
fn note_extractions(edit: &mut Edit<'_>, composite: Id) {
    for user in edit.uses(composite).to_vec() {
        let inst = &edit[user];
        let is_exact = |&id: &Id| {
            inst.op == Op::CompositeExtract
                && is_steady(edit, id)
                && !edit.has_decoration(id, Decoration::RelaxedPrecision)
        };
        if let Some(extracted) = inst.result.filter(is_exact) {
            let path: Vec<u32> = inst.words_from(1).collect();
            edit.facts.add_synonym(extracted, Datum::part(composite, &path));
        }
    }
}

/// If a composite just made at `at` equals another part for part, records that they are equal.
pub(super) fn deduce_whole(edit: &mut Edit<'_>, new: Id, at: InstRef) {
    let count = edit.type_of(new).and_then(|ty| edit.part_count(ty)).unwrap_or(0);
    let is_equal = |other: &Id| {
        let agree =
            |i| edit.facts.are_synonyms(&Datum::part(new, &[i]), &Datum::part(*other, &[i]));
        *other != new
            && edit.type_of(*other) == edit.type_of(new)
            && edit.is_available(*other, at)
            && (0..count).all(agree)
    };
    let firsts = edit.facts.synonyms(&Datum::part(new, &[0])).iter();
    if let Some(other) = firsts.map(|datum| datum.id).find(is_equal) {
        edit.facts.add_synonym(new, other);
    }
}
