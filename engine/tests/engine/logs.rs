use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use spvfuzz_engine::Log;
use spvfuzz_job::tools;

use crate::{options, shader};

#[test]
fn what_is_not_one_of_our_logs_says_what_it_is() {
    let error = |bytes: &[u8]| Log::from_json(bytes).unwrap_err().to_string();
    assert!(error(b"\x0a\x04\x0a\x02\x08\x05\x0a\x02\x12\x00").contains("spirv-fuzz"));
    assert!(error(br#"{"transformation": [{"splitBlock": {}}]}"#).contains("spirv-fuzz"));
    assert!(error(br#"{"format": 2}"#).contains("format 2"));
    assert!(
        error(br#"{"format": 1, "original": "", "steps": [{"step": 1, "kind": "nope"}]}"#)
            .contains("nope")
    );
    assert!(
        error(br#"{"format": 1, "original": "", "steps": [{"step": 1, "kind": "split_block"}]}"#)
            .contains("`at`")
    );
    assert!(error(b"").contains("not a transformation log"));
}

#[test]
fn a_log_is_refused_for_another_module() {
    let variant = shader("bitonic_sort.spv").fuzz(&options().steps(5)).unwrap();
    let error = shader("bitonic_sort.opt.spv").replay(variant.log()).unwrap_err();
    assert!(error.to_string().contains("another module"));
}

/// Preconditions alone must keep a module valid, whatever a step's names and numbers stand for.
#[test]
fn an_edited_log_still_gives_a_valid_module() {
    let (options, mut rng) = (options(), Xoshiro256PlusPlus::seed_from_u64(2));
    for (seed, name) in
        ["expression_parser.spv", "expression_parser.opt.spv", "texture_chase.opt.spv"]
            .iter()
            .cycle()
            .take(24)
            .enumerate()
    {
        let shader = shader(name);
        let mut log: Value = serde_json::from_str(
            &shader.fuzz(&options.clone().seed(seed as u64).steps(200)).unwrap().log().to_json(),
        )
        .unwrap();
        let steps = log["steps"].as_array_mut().unwrap();
        let is_name = |value: &&Value| {
            value.as_str().is_some_and(|text| {
                text.starts_with(|c: char| "%#".contains(c) || c.is_ascii_digit())
            })
        };
        let names: Vec<Value> = steps
            .iter()
            .flat_map(|step| step.as_object().unwrap().values())
            .filter(is_name)
            .cloned()
            .collect();
        for step in steps.iter_mut().step_by(3) {
            let fields = step
                .as_object_mut()
                .unwrap()
                .iter_mut()
                .filter(|(key, _)| !["step", "kind"].contains(&key.as_str()));
            match fields.choose(&mut rng) {
                Some((key, value)) if is_name(&&*value) && !key.contains("type") => {
                    *value = names.choose(&mut rng).unwrap().clone()
                }
                Some((_, value @ Value::Number(_))) => *value = rng.random_range(0..70).into(),
                Some((_, Value::Bool(flag))) => *flag = !*flag,
                _ => {}
            }
        }
        let variant = shader.replay(&Log::from_json(log.to_string()).unwrap()).unwrap();
        tools::validate(variant.words())
            .unwrap_or_else(|error| panic!("{name}, seed {seed}: {error}"));
    }
}
