use crate::kinds::prelude::*;

/// Makes `at` the first instruction of a new block.
#[derive(Debug, Serialize, Deserialize)]
struct SplitBlock {
    at: Name,
}

register!(SplitBlock);

impl Transformation for SplitBlock {
    const NAME: &str = "split_block";
    const SUMMARY: &str = "Splits a block in two.";
    type Plan = InstRef;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { at: view.name(pick.place()?)? })
    }

    fn check(&self, view: &View) -> Option<InstRef> {
        view.find_place(&self.at).filter(|&at| view.can_split_before(at))
    }

    fn apply(at: InstRef, edit: &mut Edit<'_>) {
        edit.split_block(at);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::Version;
    use spvfuzz_job::Stage;

    use super::*;
    use crate::testing::Case;

    const LOOP: &str = "void main() { int s = 0; int i = 0; do { s += data[i++]; } while (i < me); result[me] = s; }";

    #[test]
    fn splits_a_single_block_loop_and_keeps_its_phis_right() {
        let mut case = Case::optimized(LOOP, &["-O"]);
        let blocks = case.count(Op::Label);
        case.refuse("split_block", json!({ "at": case.nth(Op::Phi, 1) }));
        case.apply("split_block", json!({ "at": case.nth(Op::IAdd, 1) }));
        assert_eq!(case.count(Op::Label), blocks + 1);
        case.fuzz(&["split_block"]);
    }

    #[test]
    fn keeps_a_sampled_image_with_its_use() {
        let source = "#version 450
            layout(binding = 0) uniform texture2D t; layout(binding = 1) uniform sampler s;
            layout(location = 0) out vec4 color;
            void main() { color = texture(sampler2D(t, s), vec2(0.5)); }";
        let mut case = Case::glsl(source, Stage::Fragment, Version(1, 0));
        case.refuse("split_block", json!({ "at": case.nth(Op::ImageSampleImplicitLod, 0) }));
        case.apply("split_block", json!({ "at": case.nth(Op::SampledImage, 0) }));
    }
}
