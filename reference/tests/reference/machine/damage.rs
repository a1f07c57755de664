//! Modules that no validator has seen.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use spvfuzz_reference::Options;

use super::support::*;

#[test]
fn a_damaged_module_is_judged_or_refused_without_a_panic() {
    let mut job = shape(2, 1, 8).glsl(
        "shared ivec2 s[2]; struct Pair { mat2 m; int a[3]; };
         int part(inout Pair p, int i) { p.m = transpose(p.m); return p.a[i] + int(p.m[i].y); }",
        "Pair p = Pair(mat2(n[3]), int[3](1, 2, 3)); float whole; s[id] = ivec2(id).yx; barrier();
         for (int i = 0; i < 2; i++) switch (n[i]) { case 0: o[id] = part(p, i); default: p.a[i]++; }
         if (atomicAdd(o[7], 1) < 100) o[2 + id] = subgroupAdd(s[1 - id])[id] + int(modf(1.5, whole));",
    );
    let (words, mut rng) = (job.shaders[0].words.to_vec(), Xoshiro256PlusPlus::seed_from_u64(1));
    let options = Options { max_steps: 2000, ..Options::default() };
    let mut judgements = 0;
    for _ in 0..1000 {
        let mut damaged = words.clone();
        damaged[rng.random_range(5..words.len())] = rng.random_range(0..words[3]);
        job.shaders[0].words = damaged.into();
        judgements += usize::from(judge_with(&job, 8, &options).is_ok());
    }
    assert!((50..950).contains(&judgements), "{judgements} were judged");
}
