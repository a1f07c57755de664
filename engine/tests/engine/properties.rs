//! What holds for every variant of the built-in corpus.

use std::collections::BTreeSet;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use spvfuzz_engine::{Log, Shader, kinds};
use spvfuzz_ir::Module;
use spvfuzz_job::{amber, tools};
use spvfuzz_reference::{Options, Reference, judge};

use crate::{corpus, options};

#[test]
fn variants_and_subsequences_of_their_logs_are_valid_and_mean_the_same() {
    let (options, mut rng) = (options(), Xoshiro256PlusPlus::seed_from_u64(1));
    let mut steps_replayed = 0;
    for (index, path) in corpus(".amber").into_iter().enumerate() {
        let job = amber::parse(&std::fs::read_to_string(&path).unwrap(), &path).unwrap();
        let fuzzed = job.shaders.iter().rposition(|shader| !shader.generated).unwrap();
        let shader = Shader::from_words(&job.shaders[fuzzed].words).unwrap();
        let reference = Reference::new([4, 8, 32, 64][index / 2 % 4]);
        let pixels = (0..12).map(|_| [rng.random_range(0..16), rng.random_range(0..16)]).collect();
        let how = Options { pixels: Some(pixels), fixed_subgroups: true, ..Options::default() };
        let expected = judge(&job, 0, reference.info(), &how).unwrap();

        let whole = shader.fuzz(&options.clone().seed(index as u64).steps(150)).unwrap();
        let part = shader.replay(&whole.log().subsequence(|_| rng.random_ratio(3, 4))).unwrap();
        steps_replayed += part.log().steps().len();
        for variant in [whole, part] {
            let context = format!("{}\n{}", path.display(), variant.log().to_json());
            tools::validate(variant.words()).unwrap_or_else(|error| panic!("{error}\n{context}"));
            let buffer = variant
                .opaque_buffer()
                .map(|buffer| (buffer.set, buffer.binding, &buffer.words[..]));
            let actual =
                judge(&job.with_shader(fuzzed, variant.words(), buffer), 0, reference.info(), &how);
            let actual = actual.unwrap_or_else(|refusal| panic!("{refusal}\n{context}"));
            assert_eq!(expected.change_in(&actual), None, "{context}");
        }
    }
    assert!(steps_replayed > 40 * corpus(".amber").len(), "only {steps_replayed} steps applied");
}

#[test]
fn default_fuzzing_uses_every_kind_doubles_the_size_and_keeps_to_its_budget() {
    let options = options();
    let mut unused: BTreeSet<&str> = kinds().iter().map(|kind| kind.name()).collect();
    unused.remove("add_waterfall_loop");
    let (mut growth, mut lengths) = (Vec::new(), Vec::new());
    let paths = corpus(".spv");
    for (seed, path) in paths.iter().cycle().take(paths.len() * 40).enumerate() {
        // A few kinds need both a rare instruction and another step before them, and long logs are rare.
        if unused.is_empty()
            && lengths.iter().any(|&length| length > 1_000)
            && seed >= paths.len() * 3
        {
            break;
        }
        let bytes = std::fs::read(path).unwrap();
        let shader = Shader::from_bytes(&bytes).unwrap();
        let variant = shader.fuzz(&options.clone().seed(seed as u64)).unwrap();
        unused.retain(|kind| variant.log().steps().iter().all(|step| step.kind().name() != *kind));
        assert!(!variant.log().to_json().contains("add_waterfall_loop"));
        growth.push(variant.to_bytes().len() * 100 / bytes.len());
        lengths.push(variant.log().steps().len());
        let inlined = |bytes: &[u8]| Module::from_bytes(bytes).unwrap().inlined_size();
        assert!(inlined(&variant.to_bytes()) <= inlined(&bytes) * 3 + 3_000);
        if seed % 8 == 0 {
            let log = Log::from_json(variant.log().to_json()).unwrap();
            assert!(
                shader.replay(&log).unwrap().words() == variant.words(),
                "{} with seed {seed}",
                path.display()
            );
        }
    }
    assert_eq!(unused, BTreeSet::new());
    growth.sort_unstable();
    assert!(
        growth[growth.len() / 2] >= 200,
        "the median variant has {}% of the size",
        growth[growth.len() / 2]
    );
    assert!(lengths.iter().min() < Some(&30) && lengths.iter().max() > Some(&1_000), "{lengths:?}");
}
