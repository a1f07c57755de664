use crate::kinds::prelude::*;

/// Computes an `OpBitwiseOr`, `And`, `Xor` or `OpNot` again, one bit at a time.
#[derive(Debug, Serialize, Deserialize)]
struct AddBitInstructionSynonym {
    inst: Name,
}

register!(AddBitInstructionSynonym);

const BIT_OPS: [Op; 4] = [Op::BitwiseOr, Op::BitwiseAnd, Op::BitwiseXor, Op::Not];

struct Plan {
    inst: Inst,
    result: Id,
    at: InstRef,
    ty: Id,
    width: u32,
}

impl Transformation for AddBitInstructionSynonym {
    const NAME: &str = "add_bit_instruction_synonym";
    const SUMMARY: &str = "Computes a bitwise operation again, one bit at a time.";
    const WEIGHT: u32 = 1;
    const ENABLES: &[&str] = &["replace_id_with_synonym"];
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { inst: view.name(pick.inst_of(&BIT_OPS, |inst| plan(view, inst).is_some())?)? })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        plan(view, view.find_inst(&self.inst)?)
    }

    fn apply(Plan { inst, result, at, ty, width }: Plan, edit: &mut Edit<'_>) {
        let operands: Vec<Id> = inst.ids().map(|operand| edit.cast(at, operand, ty)).collect();
        let mut bits = Bits { edit, at, ty, width };
        let mut built = bits.edit.constant_of(ty, &[]);
        for index in 0..width {
            let inputs: Vec<Id> =
                operands.iter().map(|&operand| bits.extract(operand, index)).collect();
            let bit = bits.emit(inst.op, inputs);
            built = bits.insert(built, bit, index);
        }
        edit.facts.add_synonym(built, result);
    }
}

fn plan(view: &View, handle: InstRef) -> Option<Plan> {
    let inst = Some(&view[handle]).filter(|inst| BIT_OPS.contains(&inst.op))?;
    let (result, ty) = (inst.result?, inst.ty?);
    let TypeKind::Int { width, .. } = view.lane_kind(ty) else { return None };
    let fits = view.is_plain(ty)
        && !view.facts.holds(Fact::BitByBit, result)
        && inst.ids().chain([result]).all(|id| view.is_stable(id));
    fits.then_some(Plan { inst: inst.clone(), result, at: view.next(handle)?, ty, width })
}

/// Vulkan has the bit-field instructions for 32 bits only, so other widths shift and mask.
struct Bits<'a, 'm> {
    edit: &'a mut Edit<'m>,
    at: InstRef,
    ty: Id,
    width: u32,
}

impl Bits<'_, '_> {
    fn emit(&mut self, op: Op, operands: impl IntoIterator<Item = Id>) -> Id {
        let id = self.edit.value(self.at, op, self.ty, operands);
        self.edit.facts.add(Fact::BitByBit, id);
        id
    }

    fn with_constant(&mut self, op: Op, value: Id, constant: u32) -> Id {
        let constant = self.edit.constant_of(self.ty, &[constant.into()]);
        self.emit(op, [value, constant])
    }

    fn extract(&mut self, value: Id, index: u32) -> Id {
        if self.width == 32 {
            let operands = [value, self.edit.u32(index), self.edit.u32(1)];
            return self.emit(Op::BitFieldUExtract, operands);
        }
        let shifted = self.with_constant(Op::ShiftRightLogical, value, index);
        self.with_constant(Op::BitwiseAnd, shifted, 1)
    }

    /// Sets a bit of `into`, which is still clear, to the lowest bit of `bit`.
    fn insert(&mut self, into: Id, bit: Id, index: u32) -> Id {
        if self.width == 32 {
            let operands = [into, bit, self.edit.u32(index), self.edit.u32(1)];
            return self.emit(Op::BitFieldInsert, operands);
        }
        let lowest = self.with_constant(Op::BitwiseAnd, bit, 1);
        let placed = self.with_constant(Op::ShiftLeftLogical, lowest, index);
        self.emit(Op::BitwiseOr, [into, placed])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "add_bit_instruction_synonym";

    #[test]
    fn rebuilds_every_width_and_vectors() {
        let cases = [
            ("ivec2", "^", Op::BitwiseXor, 64),
            ("u8vec3", "|", Op::BitwiseOr, 0),
            ("i16vec2", "&", Op::BitwiseAnd, 0),
            ("u64vec2", "+ ~", Op::Not, 0),
        ];
        for (ty, operator, op, extractions) in cases {
            let mut case = Case::compute(&format!(
                "#extension GL_EXT_shader_explicit_arithmetic_types : require
                void main() {{ {ty} v = {ty}(data[me] * -77) {operator} {ty}(data[me + 4] * 12345); result[me] = int(v.y); }}"
            ));
            let (inst, result) = (case.nth(op, 0), case.view[case.all(op)[0]].result.unwrap());
            let usage = case.view.name_use(case.view.operand_uses(result)[0]).unwrap();
            case.apply(KIND, json!({ "inst": inst }));
            assert_eq!(case.count(Op::BitFieldUExtract), extractions);
            let synonym = case.view.name_of(case.view.facts.synonyms(&result.into())[1].id);
            case.apply(
                "replace_id_with_synonym",
                json!({ "inst": usage.inst, "operand": usage.operand, "synonym": synonym }),
            );
            case.refuse(KIND, json!({ "inst": case.nth(op, 1) }));
            case.refuse(KIND, json!({ "inst": case.nth(Op::IMul, 0) }));
        }
    }
}
