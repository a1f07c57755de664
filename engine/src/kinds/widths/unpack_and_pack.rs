use spirv::GlslStd450Op as Glsl;

use crate::kinds::detour::Detour;
use crate::kinds::prelude::*;
use crate::kinds::rewrite::int_shape;

/// Unpacks a 32-bit integer into normalised floats and packs those again. Packing rounds, which
/// undoes any error of unpacking.
#[derive(Debug, Serialize, Deserialize)]
struct UnpackAndPack {
    #[serde(flatten)]
    usage: UseName,
    /// 2 or 4.
    lanes: u32,
}

register!(UnpackAndPack);

impl Transformation for UnpackAndPack {
    const NAME: &str = "unpack_and_pack";
    const SUMMARY: &str = "Unpacks an integer into normalised floats and packs those again.";
    const WEIGHT: u32 = 4;
    const ENABLES: &[&str] = &["vector_shuffle"];
    type Plan = (Detour, u32, [Glsl; 2]);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (usage, _) = Detour::pick(pick, |ty| int_shape(view, ty) == Some((32, 1)))?;
        Some(Self { usage, lanes: pick.one_of(&[2, 4])? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let detour = Detour::find(view, &self.usage)?;
        let ops = match (int_shape(view, detour.ty)?, self.lanes) {
            ((32, 1), 2) => [Glsl::UnpackUnorm2x16, Glsl::PackUnorm2x16],
            ((32, 1), 4) => [Glsl::UnpackUnorm4x8, Glsl::PackUnorm4x8],
            _ => return None,
        };
        Some((detour, self.lanes, ops))
    }

    fn apply((detour, lanes, [unpack, pack]): Self::Plan, edit: &mut Edit<'_>) {
        let (word, floats) = (edit.type_id(&Type::U32), edit.type_id(&Type::F32.times(lanes)));
        let mut value = edit.cast(detour.at, detour.value, word);
        for (op, ty) in [(unpack, floats), (pack, word)] {
            let inst = edit.glsl(op, ty, [value]);
            value = edit.insert_value(detour.at, inst);
        }
        detour.finish(edit, value);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn gives_the_bits_back() {
        let mut case = Case::compute("void main() { result[me] = data[me] * 0x7654321; }");
        let inst = case.nth(Op::Store, 0);
        let step = |lanes| json!({ "inst": inst, "operand": 1, "lanes": lanes });
        case.refuse("unpack_and_pack", step(3));
        case.apply_all("unpack_and_pack", [2, 4].map(step));
        assert_eq!(case.count(Op::ExtInst), 4);
    }
}
