use crate::kinds::prelude::*;

/// Replaces one use of a scalar or vector constant with loads of uniforms that hold its value.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceConstantWithUniform {
    #[serde(flatten)]
    usage: UseName,
}

register!(ReplaceConstantWithUniform);

struct Plan {
    usage: Use,
    site: InstRef,
    constant: Id,
    ty: Id,
    lanes: Vec<u64>,
}

impl Transformation for ReplaceConstantWithUniform {
    const NAME: &str = "replace_constant_with_uniform";
    const SUMMARY: &str =
        "Replaces a use of a constant with a load of a uniform that has its value.";
    const WEIGHT: u32 = 20;
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        // Hiding the indices of a uniform's own load would go on for ever.
        let is_own_load =
            |inst: InstRef| view[inst].op == Op::AccessChain && !view.is_from_input(inst);
        let wants_own = pick.chance(10);
        let usage = pick.use_where(|usage, id| {
            (wants_own || !is_own_load(usage.inst)) && hidden_lanes(view, id).is_some()
        })?;
        Some(Self { usage: view.name_use(usage)? })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let (usage, constant, site) = view.find_use(&self.usage)?;
        Some(Plan {
            usage,
            site,
            constant,
            ty: view.type_of(constant)?,
            lanes: hidden_lanes(view, constant)?,
        })
    }

    fn apply(plan: Plan, edit: &mut Edit<'_>) {
        let (lane_type, count) = edit.lanes(plan.ty);
        let loaded: Vec<Id> =
            plan.lanes.iter().map(|&bits| edit.opaque_scalar(plan.site, lane_type, bits)).collect();
        let lanes = loaded.iter().copied().cycle().take(count as usize);
        let value = if count == 1 {
            loaded[0]
        } else {
            edit.value(plan.site, Op::CompositeConstruct, plan.ty, lanes)
        };
        edit.set_operand(plan.usage, value);
        edit.facts.add_synonym(value, plan.constant);
    }
}

/// The bits of a constant's lanes (one entry for a splat), if all of them can be hidden.
fn hidden_lanes(view: &View, id: Id) -> Option<Vec<u64>> {
    let kind = view.lane_kind(view.type_of(id).filter(|_| view.is_fixed_constant(id))?);
    view.describe_constant(id)
        .map(|constant| constant.bits)
        .filter(|lanes| lanes.iter().all(|&bits| view.can_hide(kind, bits)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::{Module, Version};
    use spvfuzz_job::Stage;

    use super::*;
    use crate::FuzzOptions;
    use crate::testing::Case;

    const KIND: &str = "replace_constant_with_uniform";

    #[test]
    fn hides_constants_of_every_width() {
        let mut case = Case::compute(
            "#extension GL_EXT_shader_explicit_arithmetic_types : require
            void main() {
                ivec2 v = ivec2(data[me]) * ivec2(77, -3);
                int64_t wide = int64_t(v.x) + 0x123456789l;
                result[me] = int(wide >> 4) + v.y + int(int16_t(me) - 9s) + int(float(me) * 2.0);
            }",
        );
        case.refuse(KIND, json!({ "inst": case.nth(Op::IMul, 0), "operand": 0 }));
        // The index of a struct member has to stay a constant.
        case.refuse(KIND, json!({ "inst": case.nth(Op::AccessChain, 1), "operand": 1 }));
        for op in [Op::IMul, Op::IAdd, Op::ISub, Op::FMul] {
            let inst = case.all(op)[0];
            case.apply(KIND, json!({ "inst": case.nth(op, 0), "operand": 1 }));
            assert!(!case.view.is_fixed_constant(case.view[inst].id(1).unwrap()));
        }
    }

    #[test]
    fn with_no_buffer_of_its_own_it_uses_only_known_uniforms() {
        let source = "#version 450
            layout(binding = 2) uniform U { float unknown; vec2 known; };
            layout(location = 0) out vec4 color;
            void main() { color = vec4(unknown * 3.0, unknown + 1.0, 0, 0); }";
        let case = Case::glsl(source, Stage::Fragment, Version(1, 4));
        let options = FuzzOptions::default().only(&[KIND]).unwrap().steps(20);
        assert!(case.shader.fuzz(&options).unwrap().log().steps().is_empty());
        let facts = json!({ "fact": [{ "constantUniformFact": {
            "uniformBufferElementDescriptor": { "binding": 2, "index": [1, 1] },
            "constantWord": [3f32.to_bits()],
        }}]});
        let variant = case.shader.fuzz(&options.facts(&facts.to_string()).unwrap()).unwrap();
        case.verify(&variant);
        assert_eq!((variant.log().steps().len(), variant.opaque_buffer()), (1, None));
        let module = Module::from_words(variant.words()).unwrap();
        assert_eq!(
            module.op_of(module[module.candidates_with_op(Op::FMul)[0]].id(1).unwrap()),
            Some(Op::Load)
        );
    }
}
