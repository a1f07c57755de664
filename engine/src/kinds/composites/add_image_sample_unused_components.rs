use crate::kinds::prelude::*;

/// Appends lanes to the coordinate of a sample or a gather, which ignores them.
#[derive(Debug, Serialize, Deserialize)]
struct AddImageSampleUnusedComponents {
    inst: Name,
    count: u32,
}

register!(AddImageSampleUnusedComponents);

const SAMPLES: [Op; 10] = [
    Op::ImageSampleImplicitLod,
    Op::ImageSampleExplicitLod,
    Op::ImageSampleDrefImplicitLod,
    Op::ImageSampleDrefExplicitLod,
    Op::ImageSampleProjImplicitLod,
    Op::ImageSampleProjExplicitLod,
    Op::ImageSampleProjDrefImplicitLod,
    Op::ImageSampleProjDrefExplicitLod,
    Op::ImageGather,
    Op::ImageDrefGather,
];

struct Plan {
    usage: Use,
    coordinate: Id,
    lane_type: Id,
    lanes: std::ops::Range<u32>,
}

impl Transformation for AddImageSampleUnusedComponents {
    const NAME: &str = "add_image_sample_unused_components";
    const SUMMARY: &str = "Appends unused lanes to the coordinate of an image sample.";
    const WEIGHT: u32 = 4;
    const ENABLES: &[&str] = &["replace_irrelevant_id"];
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { inst: view.name(pick.inst_of(&SAMPLES, |_| true)?)?, count: pick.range(1..3) })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let inst = view.find_inst(&self.inst).filter(|&inst| SAMPLES.contains(&view[inst].op))?;
        let coordinate = view[inst].id(1)?;
        let (lane_type, own) =
            view.lanes(view.type_of(coordinate).filter(|&ty| view.is_plain(ty))?);
        let total = own.checked_add(self.count).filter(|&total| own < total && total <= 4)?;
        Some(Plan { usage: Use { inst, operand: 1 }, coordinate, lane_type, lanes: own..total })
    }

    fn apply(Plan { usage, coordinate, lane_type, lanes }: Plan, edit: &mut Edit<'_>) {
        let (ty, zero) = (edit.vector_type(lane_type, lanes.end), edit.constant_of(lane_type, &[]));
        let mut parts = vec![coordinate];
        for _ in lanes {
            let unused = edit.value(usage.inst, Op::CopyObject, lane_type, [zero]);
            edit.facts.add(Fact::IrrelevantValue, unused);
            parts.push(unused);
        }
        let longer = edit.value(usage.inst, Op::CompositeConstruct, ty, parts);
        edit.set_operand(usage, longer);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::Version;
    use spvfuzz_job::Stage;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn pads_up_to_four_lanes() {
        const KIND: &str = "add_image_sample_unused_components";
        let source = "#version 450
            layout(binding = 0) uniform sampler2D t; layout(location = 0) out vec4 color;
            void main() { color = texture(t, gl_FragCoord.xy) + texelFetch(t, ivec2(1), 0); }";
        let mut case = Case::glsl(source, Stage::Fragment, Version(1, 0));
        let sample = case.nth(Op::ImageSampleImplicitLod, 0);
        case.refuse(KIND, json!({ "inst": case.nth(Op::ImageFetch, 0), "count": 1 }));
        case.refuse(KIND, json!({ "inst": sample, "count": 3 }));
        case.apply(KIND, json!({ "inst": sample, "count": 2 }));
        assert_eq!(case.view.facts.all(Fact::IrrelevantValue).len(), 2);
    }
}
