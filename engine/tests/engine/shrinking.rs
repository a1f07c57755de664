use std::collections::HashSet;

use spvfuzz_engine::{Error, Interest, Variant};

use crate::{options, shader};

/// Whether a variant has the step whose line in the log is `wanted`.
fn has(variant: &Variant, wanted: &str) -> bool {
    variant.log().steps().iter().any(|step| step.to_string() == wanted)
}

#[test]
fn one_needed_step_takes_a_binary_search() {
    let shader = shader("bitonic_sort.spv");
    let options = options()
        .only(&["split_block", "set_memory_operands_mask", "replace_constant_with_uniform"])
        .unwrap();
    let variant = shader.fuzz(&options.steps(700)).unwrap();
    let steps = variant.log().steps();
    let is_on_input = |line: &String| line.contains("split_block") && line.contains(r#""at":"%"#);
    let wanted = steps[300..].iter().map(ToString::to_string).find(is_on_input).unwrap();
    let mut runs = 0;
    let small = shader.shrink(variant.log(), |candidate| {
        runs += 1;
        has(candidate, &wanted)
    });
    assert_eq!((steps.len(), small.unwrap().log().steps().len()), (700, 1));
    assert!(runs <= 13, "{runs} runs");
}

#[test]
fn the_result_is_1_minimal_and_no_module_is_tested_twice() {
    let shader = shader("edit_distance.opt.spv");
    for seed in 0..4 {
        let variant = shader.fuzz(&options().seed(seed).steps(120)).unwrap();
        let size = variant.words().len() - 40;
        let size = size.min(
            shader.replay(&variant.log().subsequence(|index| index < 12)).unwrap().words().len(),
        );
        // More steps do not always keep it interesting.
        let test = |candidate: &Variant| {
            candidate.words().len() >= size
                && candidate.words().len() % 7 != (variant.words().len() + 1) % 7
        };
        let mut seen = HashSet::new();
        let small = shader.shrink(variant.log(), |candidate| {
            assert!(seen.insert((
                candidate.words().to_vec(),
                candidate.opaque_buffer().map(|buffer| buffer.words.clone())
            )));
            test(candidate)
        });
        let small = small.unwrap();
        assert!(test(&small));
        for dropped in 0..small.log().steps().len() {
            assert!(!test(
                &shader.replay(&small.log().subsequence(|index| index != dropped)).unwrap()
            ));
        }
    }
}

#[test]
fn a_boring_start_is_an_error_and_a_stop_keeps_the_best_so_far() {
    let shader = shader("bitonic_sort.spv");
    let variant = shader.fuzz(&options().steps(64)).unwrap();
    assert_eq!(shader.shrink(variant.log(), |_| false).err(), Some(Error::NotInteresting));
    let mut answers = [Interest::Interesting, Interest::Boring, Interest::Interesting].into_iter();
    let stopped =
        shader.shrink(variant.log(), |_| answers.next().unwrap_or(Interest::Stop)).unwrap();
    assert!((1..64).contains(&stopped.log().steps().len()));
}
