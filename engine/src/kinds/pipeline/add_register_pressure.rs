use crate::kinds::prelude::*;
use crate::sink::Sink;

const MAX_VALUES: u32 = 160;

/// Computes a chain of values at one place and combines them, the last first, at a later one. So
/// all are live in between, and cannot be computed one at a time as they are needed.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AddRegisterPressure {
    at: Name,
    /// An integer that the chain starts from, so that it may differ between invocations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seed: Option<Name>,
    count: u32,
    /// The use that keeps them alive: see [`Sink`].
    feeds: UseName,
}

register!(AddRegisterPressure);

impl Transformation for AddRegisterPressure {
    const NAME: &str = "add_register_pressure";
    const SUMMARY: &str = "Keeps many values alive across a stretch of code.";
    const WEIGHT: u32 = 1;
    type Plan = (InstRef, Option<Id>, u32, Sink);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let sink = Sink::sample(view, pick)?;
        let home = view.block_of(sink.site)?;
        let dominators = std::iter::successors(Some(home), |&block| {
            view.cfg_of(home).immediate_dominator(block)
        });
        let block = dominators.take(pick.range(2..12) as usize).last()?;
        let at = if block == home { view.block_start(home) } else { view.block_end(block) };
        let seed = pick.value_at(at, |id| is_seed(view, id) && !view.is_fixed_constant(id));
        let count = (MAX_VALUES >> pick.range(0..4)) - pick.range(0..12);
        Some(Self {
            at: view.name(at)?,
            seed: seed.and_then(|id| view.name_of(id)),
            count,
            feeds: view.name_use(sink.usage)?,
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let at = view.find_place(&self.at)?;
        let sink = Sink::find(view, &self.feeds).filter(|sink| sink.follows(view, at))?;
        let seed = match &self.seed {
            Some(name) => Some(view.find_value(name, at).filter(|&id| is_seed(view, id))?),
            None => None,
        };
        (1..=MAX_VALUES).contains(&self.count).then_some((at, seed, self.count, sink))
    }

    fn apply((at, seed, count, sink): Self::Plan, edit: &mut Edit<'_>) {
        // Multiplying and exclusive-or in turn leave the compiler nothing to regroup.
        let mix = |index: usize| if index.is_multiple_of(2) { Op::IMul } else { Op::BitwiseXor };
        let factor = edit.opaque_scalar(at, sink.ty, 0x9e37_79b1);
        let mut last = seed.map_or(factor, |seed| edit.cast(at, seed, sink.ty));
        let mut values = Vec::new();
        for index in 0..count as usize {
            last = edit.value(at, mix(index), sink.ty, [last, factor]);
            values.push(last);
        }
        for (index, &value) in values.iter().enumerate().rev().skip(1) {
            let op = if index.is_multiple_of(2) { Op::IAdd } else { Op::IMul };
            last = edit.value(sink.site, op, sink.ty, [last, value]);
        }
        sink.feed(edit, last);
    }

    fn simpler(&self) -> Vec<Self> {
        let counts = [1, self.count / 2, self.count.saturating_sub(1)].into_iter();
        let fewer = counts
            .filter(|count| (1..self.count).contains(count))
            .map(|count| Self { count, ..self.clone() });
        fewer.chain(self.seed.is_some().then(|| Self { seed: None, ..self.clone() })).collect()
    }
}

fn is_seed(view: &View, value: Id) -> bool {
    matches!(view.value_kind(value), TypeKind::Int { width: 32, .. })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "add_register_pressure";

    #[test]
    fn the_values_have_to_dominate_their_use() {
        let mut case = Case::compute(
            "void main() { int x = data[me]; if (x > 9) x /= 3; result[me] = x - 1; }",
        );
        let feeds = json!({ "inst": case.nth(Op::ISub, 0), "operand": 0 });
        let step = |at, count| json!({ "at": case.nth(at, 0), "seed": case.nth(Op::Load, 0), "count": count, "feeds": feeds });
        case.refuse(KIND, step(Op::SDiv, 40));
        case.refuse(KIND, step(Op::SGreaterThan, 4_000));
        let step = step(Op::SGreaterThan, 40);
        case.apply(KIND, step);
        assert_eq!(case.count(Op::BitwiseXor), 20);
    }
}
