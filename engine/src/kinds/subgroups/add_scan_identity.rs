use spirv::Capability::{GroupNonUniformArithmetic, GroupNonUniformBallot, GroupNonUniformShuffle};
use spirv::GroupOperation::{ExclusiveScan, InclusiveScan, Reduce};

use super::site::{Combiner, Group, Site, first_that_applies, pick_use};
use crate::kinds::prelude::*;
use crate::kinds::rewrite::int_shape;

/// Adds to an integer the difference between two ways to the same scan or reduction.
#[derive(Debug, Serialize, Deserialize)]
struct AddScanIdentity {
    #[serde(flatten)]
    usage: UseName,
    form: Form,
    /// Whether the integer itself is scanned, and not the invocation's index in its subgroup.
    of_value: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Form {
    /// An inclusive scan is the exclusive one combined with the invocation's own number.
    Inclusive(Combiner),
    /// A reduction is the inclusive scan of the last invocation.
    Last(Combiner),
    /// A sum of single bits counts those of their ballot.
    Count,
}

register!(AddScanIdentity);

impl Transformation for AddScanIdentity {
    const NAME: &str = "add_scan_identity";
    const SUMMARY: &str = "Adds to an integer the difference between two ways to the same scan.";
    const WEIGHT: u32 = 8;
    type Plan = (Site, Form, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        first_that_applies(pick, |pick| {
            let (usage, detour) = pick_use(pick, |ty| int_shape(view, ty) == Some((32, 1)))?;
            let combiner = pick.one_of(&Combiner::ALL)?;
            let form =
                pick.one_of(&[Form::Inclusive(combiner), Form::Last(combiner), Form::Count])?;
            Some(Self { usage, form, of_value: view.is_defined(detour.value) })
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let all = [GroupNonUniformArithmetic, GroupNonUniformBallot, GroupNonUniformShuffle];
        let needed = match self.form {
            Form::Inclusive(_) => &all[..1],
            Form::Count => &all[..2],
            Form::Last(_) => &all,
        };
        let site = Site::find(view, &self.usage, needed)?;
        let fits = int_shape(view, site.detour.ty) == Some((32, 1))
            && (!self.of_value || view.is_defined(site.detour.value))
            && site.is_whole(view);
        fits.then_some((site, self.form, self.of_value))
    }

    fn apply((site, form, of_value): Self::Plan, edit: &mut Edit<'_>) {
        let (detour, word) = (site.detour, edit.type_id(&Type::U32));
        let mut group = site.emitter(edit);
        let number = if of_value {
            group.edit.cast(detour.at, detour.value, word)
        } else {
            group.own_lane()
        };
        let ways = both_ways(&mut group, form, number, word);
        let zero = edit.value(detour.at, Op::ISub, word, ways);
        let sum = edit.value(detour.at, Op::IAdd, detour.ty, [detour.value, zero]);
        site.finish(edit, sum);
    }
}

fn both_ways(group: &mut Group<'_, '_>, form: Form, number: Id, word: Id) -> [Id; 2] {
    let at = group.at;
    match form {
        Form::Inclusive(combiner) => {
            let [own, before] = [InclusiveScan, ExclusiveScan]
                .map(|scan| group.combine_lanes(combiner, scan, &[number]));
            [own, combiner.combine(group.edit, at, word, [before, number])]
        }
        Form::Last(combiner) => {
            let [all, own] =
                [Reduce, InclusiveScan].map(|scan| group.combine_lanes(combiner, scan, &[number]));
            let present = group.edit.bool(true);
            let everyone = group.ballot(present);
            let last = group.op(Op::GroupNonUniformBallotFindMSB, word, &[everyone]);
            [all, group.op(Op::GroupNonUniformShuffle, word, &[own, last])]
        }
        Form::Count => {
            let bit = group.edit.with_u32(at, Op::BitwiseAnd, number, 1);
            let is_set = group.edit.compare_u32(at, Op::INotEqual, bit, 0);
            let ballot = group.ballot(is_set);
            let counted =
                group.emit(Op::GroupNonUniformBallotBitCount, word, Some(ExclusiveScan), &[ballot]);
            [counted, group.combine_lanes(Combiner::Add, ExclusiveScan, &[bit])]
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::site::tests::compute;
    use super::*;

    #[test]
    fn every_form_holds_in_uniform_flow() {
        const KIND: &str = "add_scan_identity";
        let mut case = compute();
        let (uniform, divergent) = (case.nth(Op::Store, 0), case.nth(Op::Store, 1));
        let step = |inst: &Name, form, of_value| json!({ "inst": inst, "operand": 1, "form": form, "of_value": of_value });
        case.refuse(KIND, step(&divergent, Form::Count, false));
        let forms =
            Combiner::ALL.into_iter().flat_map(|each| [Form::Inclusive(each), Form::Last(each)]);
        let steps = forms
            .chain([Form::Count])
            .enumerate()
            .map(|(index, form)| step(&uniform, form, index == 0));
        case.apply_all(KIND, steps);
    }
}
