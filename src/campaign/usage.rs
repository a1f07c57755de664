//! What use each kind of transformation is: how often it is applied, and how far its code gets.

use std::collections::BTreeMap;

use spvfuzz_engine::{Reach, Variant};
use spvfuzz_job::{DeviceInfo, Job};
use spvfuzz_reference::{Options, judge};

use super::seed::Fuzzed;
use crate::state::results::KindResult;

/// One variant in this many is interpreted, which keeps that to about 1% of the time beside a quick compiler.
const SAMPLE_INTERVAL: u64 = 64;
const MAX_STEPS: u64 = 5_000_000;
/// A draw is followed on a grid of this many pixels each way.
const GRID: u32 = 6;

pub fn of(
    fuzzed: &Fuzzed,
    variant: &Variant,
    number: u64,
    device: &DeviceInfo,
) -> BTreeMap<&'static str, KindResult> {
    let is_sampled = number > 0 && fuzzed.key.wrapping_add(number).is_multiple_of(SAMPLE_INTERVAL);
    let reaches =
        is_sampled.then(|| reaches(fuzzed, variant, device)).flatten().unwrap_or_default();
    let mut kinds: BTreeMap<&str, KindResult> = BTreeMap::new();
    for (index, step) in variant.log().steps().iter().enumerate() {
        let reach = reaches.get(index).copied().unwrap_or(Reach::NoCode);
        let entry = kinds.entry(step.kind().name()).or_default();
        entry.applied += 1;
        entry.sampled += u64::from(reach >= Reach::NotRun);
        entry.ran += u64::from(reach >= Reach::Ran);
        entry.reached_output += u64::from(reach >= Reach::Output);
    }
    kinds
}

fn reaches(fuzzed: &Fuzzed, variant: &Variant, device: &DeviceInfo) -> Option<Vec<Reach>> {
    let case = fuzzed.case.with_variant(variant);
    let pixels = grid(&case.job).map(Iterator::collect);
    let options =
        Options { max_steps: MAX_STEPS, pixels, fixed_subgroups: true, ..Options::default() };
    let judgement = judge(&case.job, 0, device, &options).ok()?;
    fuzzed.shader.reach(variant.log(), &judgement.blocks_reached[case.shader]).ok()
}

fn grid(job: &Job) -> Option<impl Iterator<Item = [u32; 2]>> {
    let sizes = job.pipelines.iter().filter_map(|each| Some(each.graphics.as_ref()?.framebuffer));
    let [width, height] = sizes.max()?;
    let middle = |cell: u32, size: u32| (2 * cell + 1) * size / (2 * GRID);
    Some(
        (0..GRID * GRID).map(move |cell| [middle(cell % GRID, width), middle(cell / GRID, height)]),
    )
}
