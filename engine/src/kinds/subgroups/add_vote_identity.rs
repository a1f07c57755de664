use spirv::Capability;

use super::site::{Site, first_that_applies, pick_use};
use crate::kinds::prelude::*;

/// Computes a condition again from a vote or a ballot on it.
#[derive(Debug, Serialize, Deserialize)]
struct AddVoteIdentity {
    #[serde(flatten)]
    usage: UseName,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Form {
    /// `b && any(b)`
    AndAny,
    /// `b || all(b)`
    OrAll,
    /// The invocation's own bit of the ballot.
    OwnBit,
    /// `inverse_ballot(ballot(b))`
    InverseBallot,
    /// `all_equal(b) ? broadcast_first(b) : b`
    FirstIfEqual,
}

const FORMS: [Form; 5] =
    [Form::AndAny, Form::OrAll, Form::OwnBit, Form::InverseBallot, Form::FirstIfEqual];

register!(AddVoteIdentity);

impl Transformation for AddVoteIdentity {
    const NAME: &str = "add_vote_identity";
    const SUMMARY: &str = "Computes a condition again from a subgroup vote or ballot on it.";
    const WEIGHT: u32 = 8;
    type Plan = (Site, Form);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        first_that_applies(pick, |pick| {
            let (usage, _) = pick_use(pick, |ty| view.type_kind(ty) == TypeKind::Bool)?;
            Some(Self { usage, form: pick.one_of(&FORMS)? })
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        use Capability::{GroupNonUniformBallot as Ballot, GroupNonUniformVote as Vote};
        let (capabilities, is_single): (&[Capability], bool) = match self.form {
            Form::AndAny | Form::OrAll => (&[Vote], true),
            Form::OwnBit => (&[Ballot], true),
            Form::InverseBallot => (&[Ballot], false),
            Form::FirstIfEqual => (&[Vote, Ballot], false),
        };
        let site = Site::find(view, &self.usage, capabilities)?;
        let detour = site.detour;
        // One undefined vote would spoil the result for all. No shader may branch on such a value.
        let is_defined = view[detour.usage.inst].op == Op::BranchConditional
            || view.is_defined_or_dead(detour.value, detour.at);
        let fits = view.type_kind(detour.ty) == TypeKind::Bool
            && is_defined
            && (is_single || site.is_whole(view));
        fits.then_some((site, self.form))
    }

    fn apply((site, form): Self::Plan, edit: &mut Edit<'_>) {
        let (at, ty, own) = (site.detour.at, site.detour.ty, site.detour.value);
        let mut group = site.emitter(edit);
        let mut join = |joining, votes: &[Op]| {
            let votes: Vec<Id> = votes.iter().map(|&op| group.op(op, ty, &[own])).collect();
            group.edit.value(at, joining, ty, votes.into_iter().chain([own]))
        };
        let equal = match form {
            Form::AndAny => join(Op::LogicalAnd, &[Op::GroupNonUniformAny]),
            Form::OrAll => join(Op::LogicalOr, &[Op::GroupNonUniformAll]),
            Form::FirstIfEqual => {
                join(Op::Select, &[Op::GroupNonUniformAllEqual, Op::GroupNonUniformBroadcastFirst])
            }
            Form::OwnBit => {
                let operands = [group.ballot(own), group.own_lane()];
                group.op(Op::GroupNonUniformBallotBitExtract, ty, &operands)
            }
            Form::InverseBallot => {
                let ballot = group.ballot(own);
                group.op(Op::GroupNonUniformInverseBallot, ty, &[ballot])
            }
        };
        site.finish(edit, equal);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::site::tests::{compute, fragment};
    use super::*;

    #[test]
    fn two_operations_need_the_whole_subgroup() {
        const KIND: &str = "add_vote_identity";
        let step = |inst: &Name, form| json!({ "inst": inst, "operand": 0, "form": form });
        let mut case = compute();
        let branch = case.nth(Op::BranchConditional, 0);
        case.apply_all(KIND, FORMS.map(|form| step(&branch, form)));
        let mut case = fragment();
        let branch = case.nth(Op::BranchConditional, 0);
        case.refuse(KIND, step(&branch, Form::InverseBallot));
        case.apply(KIND, step(&branch, Form::OwnBit));
    }
}
