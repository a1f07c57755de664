//! What variants and generated programs may use.

use std::sync::LazyLock;

use spirv::Capability;
use spvfuzz_generator::Features;
use spvfuzz_harness::runner::Runner;
use spvfuzz_harness::{Setup, is_emulated};
use spvfuzz_job::{DeviceInfo, Stage, tools};
use spvfuzz_reference::Reference;

/// A finding needs a valid shader, so programs hold nothing that the validator cannot check.
static VALIDATOR_KNOWS_MATRICES: LazyLock<bool> =
    LazyLock::new(|| tools::validator_knows(Capability::CooperativeMatrixKHR));

pub fn shared(runner: &Runner, targets: &[usize], stage: Stage) -> Features {
    // A test that the baseline cannot run could never count.
    let all = targets.iter().copied().chain(runner.baseline());
    let each = all.map(|target| (runner.info(target), runner.setup(target)));
    of_all(each, stage)
}

/// Only what every target has in this stage, and the reference too.
pub fn of_all<'a>(
    targets: impl IntoIterator<Item = (&'a DeviceInfo, &'a Setup)>,
    stage: Stage,
) -> Features {
    let is_for_subgroups = |word| {
        Capability::from_u32(word)
            .is_some_and(|known| format!("{known:?}").starts_with("GroupNonUniform"))
    };
    let mut capabilities = Reference::new(1).info().capabilities.clone();
    let (mut spirv_minor, mut least, mut most) = (6, u32::MAX, 1);
    let (mut avoided, mut wants_small) = (Vec::new(), false);
    let (mut can_fix_subgroups, mut runs_images) = (true, true);
    let mut shared_products: Option<Vec<_>> = None;
    for (device, setup) in targets {
        let restrictions = &setup.restrictions;
        // A command costs much to start, and compiling alone is quick.
        wants_small |= setup.is_vulkan() && setup.via.is_none() && !setup.compile_only;
        runs_images &= !is_emulated(device);
        avoided.extend(&restrictions.avoid);
        capabilities.retain(|word| {
            device.capabilities.contains(word)
                && (device.subgroup_stages & stage.flag() != 0 || !is_for_subgroups(*word))
                && restrictions.capabilities.as_ref().is_none_or(|own| own.contains(word))
        });
        let products = shared_products.get_or_insert_with(|| device.matrix_products.clone());
        products.retain(|own| device.matrix_products.contains(own) && *VALIDATOR_KNOWS_MATRICES);
        let newest = match device.api_version {
            (..=1, 0, _) => 0,
            (..=1, 1, _) => 3,
            (..=1, 2, _) => 5,
            _ => 6,
        };
        spirv_minor = spirv_minor.min(newest).min(restrictions.spirv_minor.unwrap_or(newest));
        let (from, to) = device.subgroup_size_range;
        let is_first = least > most;
        can_fix_subgroups &= device.most_fixed_subgroups.is_some_and(|count| count >= 2)
            && (is_first || (least, most) == (from, to));
        (least, most) = (least.min(from.max(1)), most.max(to));
    }
    let (subgroup_sizes, matrix_products) = ((least, most), shared_products.unwrap_or_default());
    Features {
        capabilities,
        spirv_minor,
        subgroup_sizes,
        can_fix_subgroups,
        matrix_products,
        runs_images,
        avoided,
        wants_small,
    }
}
