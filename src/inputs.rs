//! Chooses inputs for a bare shader, with the reference's help.

use std::collections::BTreeSet;
use std::sync::Arc;

use spvfuzz_ir::Id;
use spvfuzz_job::DeviceInfo;
use spvfuzz_job::synth::{self, Error, ErrorKind, Scale, Template};
use spvfuzz_job::{InputSet, Job};
use spvfuzz_reference::{Coverage, Judgement, Options, Refusal, judge};
use spvfuzz_triage::loop_cap;

const ATTEMPTS_PER_SCALE: u32 = 16;
const STEPS_PER_ATTEMPT: u64 = 5_000_000;
/// Counted in the reference's steps, so that the choice does not depend on the machine.
const STEPS_PER_SCALE: u64 = 2 * STEPS_PER_ATTEMPT;
/// Less is spent on further sets once there is a good one.
const STEPS_FOR_VARIETY: u64 = 1_000_000;
/// Sets that reach no new block are kept up to this many in all.
const USUAL_SETS: usize = 3;
const MOST_SETS: usize = 6;

/// How much an input set can show about a compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    /// Its loops may not end, so it is not even safe to run.
    Endless,
    Refused,
    /// Its loops are longer than this device runs them.
    OverLoopCap,
    NothingCompared,
    AllTheSame,
    MostlyFree,
    Telling,
}

struct Attempt {
    job: Job,
    worth: Worth,
    blocks: BTreeSet<Id>,
    /// The bytes written that the reference can hold a device to.
    compared: usize,
}

/// A job for a module, the same for the same arguments. If the reference can
/// judge any input set that was tried, it can judge all of the job's. If not, the job has one. What cannot
/// be run is only compiled.
pub fn job_for(
    words: impl Into<Arc<[u32]>>,
    name: &str,
    device: &DeviceInfo,
    seed: u64,
) -> Result<Job, Error> {
    let words = words.into();
    let [first, others @ ..] = Scale::ALL;
    let mut best = match Template::new(words.clone(), name, first) {
        Err(why) if why.kind == ErrorKind::Unsupported => {
            return synth::compiling(words, name, why.message);
        }
        template => attempts(&template?, device, seed),
    };
    for scale in others {
        if best[0].worth == Worth::Telling {
            break;
        }
        // A wider margin may pass a limit that the first scale kept to.
        let Ok(template) = Template::new(words.clone(), name, scale) else { continue };
        let next = attempts(&template, device, seed);
        if next[0].worth > best[0].worth {
            best = next;
        }
    }
    Ok(combine(&best))
}

/// At least one, the best first.
fn attempts(template: &Template, device: &DeviceInfo, seed: u64) -> Vec<Attempt> {
    let (mut attempts, mut steps) = (Vec::<Attempt>::new(), 0);
    for number in 0..ATTEMPTS_PER_SCALE {
        let job = template.job(seed, number);
        if attempts.iter().any(|attempt| attempt.job.buffers == job.buffers) {
            continue;
        }
        let (attempt, cost) = Attempt::of(job, device);
        attempts.push(attempt);
        steps += cost;
        let has_telling = attempts.iter().any(|attempt| attempt.worth == Worth::Telling);
        let budget = if has_telling { STEPS_FOR_VARIETY } else { STEPS_PER_SCALE };
        if steps >= budget || is_enough(&attempts, template.block_count()) {
            break;
        }
    }
    attempts.sort_by_key(|attempt| {
        std::cmp::Reverse((attempt.worth, attempt.compared, attempt.blocks.len()))
    });
    attempts
}

fn is_enough(attempts: &[Attempt], block_count: usize) -> bool {
    let reached: BTreeSet<_> = attempts.iter().flat_map(|attempt| &attempt.blocks).collect();
    let telling = attempts.iter().filter(|attempt| attempt.worth == Worth::Telling);
    telling.count() >= USUAL_SETS && reached.len() >= block_count
}

impl Attempt {
    /// Also gives the steps that it cost.
    fn of(job: Job, device: &DeviceInfo) -> (Self, u64) {
        let options = Options { max_steps: STEPS_PER_ATTEMPT, ..Options::default() };
        let unjudged = |job, worth| Self { job, worth, blocks: BTreeSet::new(), compared: 0 };
        let mut judgement = match judge(&job, 0, device, &options) {
            Ok(judgement) => judgement,
            Err(Refusal::OutOfSteps) => return (unjudged(job, Worth::Endless), STEPS_PER_ATTEMPT),
            Err(_) => return (unjudged(job, Worth::Refused), 0),
        };
        let coverages = judgement.outputs.iter().map(|output| output.coverage());
        let (written, compared) =
            coverages.fold((0, 0), |(w, c), it| (w + it.written, c + it.compared));
        let worth = worth(&job, &judgement, device, Coverage { written, compared });
        let blocks = judgement.blocks_reached.swap_remove(0);
        (Self { job, worth, blocks, compared }, judgement.steps)
    }
}

fn worth(job: &Job, judgement: &Judgement, device: &DeviceInfo, coverage: Coverage) -> Worth {
    let Coverage { written, compared } = coverage;
    let mut outputs = job.observations().into_iter().zip(&judgement.outputs);
    if loop_cap::check(judgement, device).is_err() {
        Worth::OverLoopCap
    } else if compared == 0 {
        Worth::NothingCompared
    } else if !outputs.any(|(seen, output)| is_varied(job, seen.buffer, &output.sample())) {
        Worth::AllTheSame
    } else if compared * 2 < written {
        Worth::MostlyFree
    } else {
        Worth::Telling
    }
}

/// Whether the elements that changed in a buffer have more than one value between them.
fn is_varied(job: &Job, buffer: usize, after: &[u8]) -> bool {
    let buffer = &job.buffers[buffer];
    let stride = buffer.element.layout().stride;
    let pairs = after.chunks(stride).zip(buffer.bytes.chunks(stride));
    let mut changed = pairs.filter(|(after, before)| after != before).map(|(after, _)| after);
    changed.next().is_some_and(|first| changed.any(|other| other != first))
}

/// The first attempt's job, with those others as further inputs that add something to it.
fn combine(attempts: &[Attempt]) -> Job {
    let (best, others) = (&attempts[0], &attempts[1..]);
    let mut reached = best.blocks.clone();
    let judged = others.iter().filter(|attempt| attempt.worth >= Worth::AllTheSame);
    let (novel, rest): (Vec<_>, Vec<_>) = judged.partition(|attempt| {
        let before = reached.len();
        reached.extend(&attempt.blocks);
        reached.len() > before
    });
    let room = (USUAL_SETS - 1).saturating_sub(novel.len());
    let filling = rest.into_iter().filter(|attempt| attempt.worth == best.worth).take(room);
    let input_set = |attempt: &Attempt| {
        let buffers = attempt.job.buffers.iter().zip(&best.job.buffers).enumerate();
        let different = buffers.filter(|(_, (own, first))| own.bytes != first.bytes);
        InputSet {
            buffers: different.map(|(index, (own, _))| (index, own.bytes.clone())).collect(),
        }
    };
    let further_inputs =
        novel.into_iter().take(MOST_SETS - 1).chain(filling).map(input_set).collect();
    Job { further_inputs, ..best.job.clone() }
}

#[cfg(test)]
mod tests {
    use spvfuzz_job::Stage;
    use spvfuzz_job::tools;

    use super::*;

    fn job_and_verdicts(body: &str) -> (Job, Vec<Result<Judgement, Refusal>>) {
        let glsl = format!(
            "#version 450\nlayout(local_size_x = 8) in;
             layout(binding = 0) uniform Settings {{ uint mode; }};
             layout(binding = 1) buffer Data {{ uint data[]; }};
             void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"
        );
        let words = tools::compile_glsl(&glsl, Stage::Compute, None).unwrap();
        let device =
            DeviceInfo { subgroup_size: 4, subgroup_size_range: (4, 4), ..DeviceInfo::default() };
        let job = job_for(words.clone(), "test", &device, 1).unwrap();
        assert_eq!(job_for(words, "test", &device, 1).as_ref(), Ok(&job));
        let verdicts = (0..job.input_count())
            .map(|input| judge(&job, input, &device, &Options::default()))
            .collect();
        (job, verdicts)
    }

    #[test]
    fn input_sets_reach_different_blocks_and_avoid_undefined_ones() {
        let (job, verdicts) = job_and_verdicts(
            "if (mode == 0) data[i] += 7 * i; else if (mode == 16) data[i] *= i; else data[i + 1000] = i;",
        );
        assert!(verdicts.iter().all(Result::is_ok));
        let modes: BTreeSet<_> =
            (0..job.input_count()).map(|input| job.initial_bytes(input, 0)[0]).collect();
        assert_eq!(modes, [0, 16].into());
    }

    #[test]
    fn a_race_between_workgroups_is_avoided() {
        let (_, verdicts) = job_and_verdicts("data[gl_LocalInvocationIndex] += i + 1;");
        assert!(verdicts.iter().all(Result::is_ok));
    }

    #[test]
    fn a_shader_that_is_never_defined_still_gets_a_job() {
        let (_, verdicts) = job_and_verdicts("data[i + 100000] = mode;");
        assert!(matches!(verdicts[..], [Err(Refusal::Undefined(_))]));
    }
}
