use spirv::StorageClass;
use spvfuzz_ir::Constant;

use super::pointers::pick_initializer;
use crate::kinds::prelude::*;

/// Adds a `Private` variable, for later steps to load from and store to.
#[derive(Debug, Serialize, Deserialize)]
struct AddGlobalVariable {
    initializer: Constant,
}

register!(AddGlobalVariable);

impl Transformation for AddGlobalVariable {
    const NAME: &str = "add_global_variable";
    const SUMMARY: &str = "Adds a global variable that nothing depends on.";
    const WEIGHT: u32 = 2;
    const ENABLES: &[&str] = &["access_chain", "store", "load"];
    type Plan = Constant;

    fn propose(_: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { initializer: pick_initializer(pick)? })
    }

    fn check(&self, view: &View) -> Option<Constant> {
        view.can_declare(&self.initializer.ty).then(|| self.initializer.clone())
    }

    fn apply(initializer: Constant, edit: &mut Edit<'_>) {
        let (ty, first) = (edit.type_id(&initializer.ty), edit.constant(&initializer));
        let variable = edit.add_global_variable(StorageClass::Private, ty, Some(first));
        edit.facts.add(Fact::IrrelevantPointee, variable);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::Version;
    use spvfuzz_job::Stage;

    use super::*;
    use crate::testing::Case;

    /// From SPIR-V 1.4 on, the validator refuses a module where it is missing.
    #[test]
    fn spirv_fuzz_3392_a_new_global_joins_the_interface() {
        let mut case = Case::glsl("#version 450\nvoid main() {}", Stage::Compute, Version(1, 4));
        let step = |ty| json!({ "initializer": { "type": ty, "bits": [] } });
        case.refuse("add_global_variable", step("array9999<u32>"));
        case.apply("add_global_variable", step("vec2<f32>"));
        let at = case.nth(Op::Return, 0);
        case.apply("load", json!({ "at": at, "pointer": "1.Variable", "atomic": false }));
        assert_eq!(case.view.into_module().entry_points().next().unwrap().interface.len(), 1);
    }
}
