use crate::kinds::prelude::*;

/// Reorders a phi's inputs.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct PermutePhiOperands {
    phi: Name,
    /// For each new position, the old one.
    order: Vec<u32>,
}

register!(PermutePhiOperands);

impl Transformation for PermutePhiOperands {
    const NAME: &str = "permute_phi_operands";
    const SUMMARY: &str = "Reorders the inputs of a phi.";
    const WEIGHT: u32 = 3;
    type Plan = (InstRef, Vec<(Id, Id)>);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let phi = pick.inst_of(&[Op::Phi], |phi| view[phi].incoming().count() > 1)?;
        Some(Self { phi: view.name(phi)?, order: pick.permutation(view[phi].incoming().count()) })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let phi = view.find_inst(&self.phi).filter(|&inst| view[inst].op == Op::Phi)?;
        let old: Vec<(Id, Id)> = view[phi].incoming().collect();
        let mut sorted = self.order.clone();
        sorted.sort_unstable();
        (sorted != self.order && sorted.into_iter().eq(0..old.len() as u32))
            .then(|| (phi, self.order.iter().map(|&index| old[index as usize]).collect()))
    }

    fn apply((phi, incoming): Self::Plan, edit: &mut Edit<'_>) {
        edit.set_incoming(phi, incoming);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;

    const KIND: &str = PermutePhiOperands::NAME;

    #[test]
    fn takes_only_a_permutation_of_the_right_length() {
        let mut case = samples::tangle();
        let (phi, name) = (case.all(Op::Phi)[0], case.nth(Op::Phi, 0));
        for order in [&[0, 1][..], &[1, 1], &[1, 0, 2], &[]] {
            case.refuse(KIND, json!({ "phi": name, "order": order }));
        }
        let last = case.view[phi].incoming().last();
        case.apply(KIND, json!({ "phi": name, "order": [1, 0] }));
        assert_eq!(case.view[phi].incoming().next(), last);
    }
}
