use super::pointers::{Storage, chain};
use crate::invocation::Numbering;
use crate::kinds::detour::Detour;
use crate::kinds::prelude::*;

/// Stores a value in a new array at a run-time index, clears the next element, and loads it back.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SendThroughArray {
    #[serde(flatten)]
    usage: UseName,
    storage: Storage,
    length: u32,
    index: u32,
    /// Whether each invocation adds its own number to the index.
    divergent: bool,
}

register!(SendThroughArray);

const MAX_SCALARS: u64 = 160;

struct Plan {
    detour: Detour,
    array: Type,
    numbering: Option<Numbering>,
    step: SendThroughArray,
}

impl Transformation for SendThroughArray {
    const NAME: &str = "send_through_array";
    const SUMMARY: &str = "Sends a value through an element of a dynamically indexed array.";
    const WEIGHT: u32 = 8;
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (usage, detour) = Detour::pick(pick, |_| true)?;
        // Compilers keep a short array in registers and a long one in scratch memory.
        let length = if pick.chance(15) { pick.range(9..70) } else { pick.range(2..9) };
        let divergent = pick.coin() && view.numbering(detour.at).is_some();
        Some(Self {
            usage,
            storage: Storage::pick(pick),
            length,
            index: pick.range(0..length),
            divergent,
        })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let detour = Detour::find(view, &self.usage)?;
        let array = Type::Array(Box::new(view.describe_type(detour.ty)?), self.length);
        let numbering = if self.divergent { Some(view.numbering(detour.at)?) } else { None };
        let fits = self.length > self.index.max(1)
            && view.scalar_count(detour.ty)? * u64::from(self.length) <= MAX_SCALARS
            && view.can_declare(&array)
            && self.storage.keeps_values(view, detour.at);
        fits.then(|| Plan { detour, array, numbering, step: self.clone() })
    }

    fn apply(Plan { detour, array, numbering, step }: Plan, edit: &mut Edit<'_>) {
        let (at, array, word) = (detour.at, edit.type_id(&array), edit.type_id(&Type::U32));
        let variable = step.storage.add_variable(edit, at, array, None);
        let number = numbering.map(|numbering| edit.invocation_number(at, numbering));
        let number = number.map(|number| edit.with_u32(at, Op::UMod, number, step.length));
        // The load has a visible offset and the stores hidden ones, so that none is forwarded.
        let [own, next, again] = [(0, true), (1, true), (0, false)].map(|(ahead, opaque)| {
            let offset = (step.index + ahead) % step.length;
            let mut index = edit.splat(at, word, offset.into(), opaque);
            if let Some(number) = number {
                let sum = edit.value(at, Op::IAdd, word, [number, index]);
                index = edit.with_u32(at, Op::UMod, sum, step.length);
            }
            chain(edit, at, variable, detour.ty, &[index])
        });
        let zero = edit.constant_of(detour.ty, &[]);
        edit.statement(at, Op::Store, [own, detour.value]);
        edit.statement(at, Op::Store, [next, zero]);
        let loaded = edit.value(at, Op::Load, detour.ty, [again]);
        detour.finish(edit, loaded);
    }

    fn simpler(&self) -> Vec<Self> {
        let shortest = (self.length > 2).then(|| Self { length: 2, index: 0, ..self.clone() });
        shortest
            .into_iter()
            .chain(self.divergent.then(|| Self { divergent: false, ..self.clone() }))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn the_cleared_element_is_another_one() {
        const KIND: &str = "send_through_array";
        let mut case = Case::compute("void main() { result[me] = data[me] * 3; }");
        let inst = case.nth(Op::Store, 0);
        let step = |length, index, divergent| json!({ "inst": inst, "operand": 1, "storage": "private", "length": length, "index": index, "divergent": divergent });
        for (length, index) in [(1, 0), (3, 3), (999, 0)] {
            case.refuse(KIND, step(length, index, false));
        }
        case.apply_all(KIND, [step(2, 1, false), step(3, 2, true)]);
    }
}
