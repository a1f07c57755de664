use super::workgroup::Slots;
use crate::kinds::detour::Detour;
use crate::kinds::prelude::*;

/// Stores a value in the invocation's own slot of new workgroup memory, and loads it back.
#[derive(Debug, Serialize, Deserialize)]
struct SendThroughWorkgroupMemory {
    #[serde(flatten)]
    usage: UseName,
}

register!(SendThroughWorkgroupMemory);

impl Transformation for SendThroughWorkgroupMemory {
    const NAME: &str = "send_through_workgroup_memory";
    const SUMMARY: &str = "Sends a value through the invocation's own slot of workgroup memory.";
    const WEIGHT: u32 = 5;
    const ENABLES: &[&str] = &["move_instruction_down", "add_barrier"];
    type Plan = (Detour, Slots);

    fn propose(_: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { usage: Detour::pick(pick, |_| true)?.0 })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let detour = Detour::find(view, &self.usage)?;
        Some((detour, Slots::find(view, detour.at, detour.ty)?))
    }

    fn apply((detour, slots): Self::Plan, edit: &mut Edit<'_>) {
        let [there, back] = slots.add(edit, detour.at, detour.ty);
        edit.statement(detour.at, Op::Store, [there, detour.value]);
        let loaded = edit.value(detour.at, Op::Load, detour.ty, [back]);
        detour.finish(edit, loaded);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::Version;
    use spvfuzz_job::Stage;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "send_through_workgroup_memory";

    #[test]
    fn stays_within_the_least_limit_on_shared_memory() {
        let mut case = Case::compute(
            "shared int big[4080]; void main() { result[me] = data[me]; big[me] = 1; }",
        );
        let step = json!({ "inst": case.nth(Op::Store, 0), "operand": 1 });
        case.apply(KIND, step.clone());
        case.refuse(KIND, step);
    }

    #[test]
    fn needs_a_workgroup_of_fixed_size() {
        let source = "#version 450\nlayout(local_size_x_id = 0) in; void main() { uint x = gl_LocalInvocationIndex; }";
        let case = Case::glsl(source, Stage::Compute, Version(1, 0));
        case.refuse(KIND, json!({ "inst": case.nth(Op::Store, 0), "operand": 1 }));
    }
}
