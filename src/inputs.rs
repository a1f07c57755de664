//! Chooses inputs for a bare shader, with the reference's help.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use spvfuzz_harness::runner::LoopCap;
use spvfuzz_ir::Id;
use spvfuzz_job::synth::{self, Error, ErrorKind, Scale, Template, Wishes};
use spvfuzz_job::{DeviceInfo, InputSet, Job};
use spvfuzz_reference::{Coverage, Judgement, Options, Refusal, judge};

const ATTEMPTS_PER_SCALE: u32 = 16;
/// A shader that returns at once shows no slope to climb, and costs little to try.
const ATTEMPTS_WHILE_IDLE: u32 = 128;
const STEPS_PER_ATTEMPT: u64 = 5_000_000;
/// Counted in the reference's steps, so that the choice does not depend on the machine.
const STEPS_PER_SCALE: u64 = 2 * STEPS_PER_ATTEMPT;
/// Less is spent on further sets once there is a good one.
const STEPS_FOR_VARIETY: u64 = 1_000_000;
/// Sets that reach no new block are kept up to this many in all.
const USUAL_SETS: usize = 3;
const MOST_SETS: usize = 6;
/// Past this share of the blocks, no other scale or specialization is tried.
const GOOD_SHARE: f64 = 0.8;
/// How many other specializations are tried.
const TURNS: u64 = 2;
const STEPS_FOR_CLIMBING: u64 = 8_000_000;
/// What reading a job costs the reference, as steps.
const STEPS_TO_START: u64 = 10_000;
/// Further integers of the settings are a table, as a rule.
const MOST_NUMBERS: usize = 64;

/// How much an input set can show about a compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    /// Its loops may not end, so it is not even safe to run.
    Endless,
    Refused,
    /// Its loops are longer than this device runs them.
    OverLoopCap,
    /// It writes nothing.
    Idle,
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
    /// The words that it changes.
    changed: usize,
    steps: u64,
}

/// A job for a module, the same for the same arguments, and the names of the wishes that it has
/// nothing for. If the reference can judge any input set that was tried, it can judge all of the
/// job's. If not, the job has one. What cannot be run, or may not end, is only compiled.
pub fn job_for(
    words: Arc<[u32]>,
    name: &str,
    wishes: &Wishes,
    device: &DeviceInfo,
    seed: u64,
) -> Result<(Job, Vec<String>), Error> {
    let module = spvfuzz_ir::Module::from_words(&words).map_err(Error::bad)?;
    let sizes = spvfuzz_job::reflect::matrix_sizes(&module, &device.matrix_products).into_iter();
    let sizes = sizes
        .filter(|_| wishes.stage.is_none())
        .map(|(id, size)| (id.to_string(), size.to_string()));
    let wishes = &Wishes { values: sizes.chain(wishes.values.clone()).collect(), ..wishes.clone() };
    let compiling = |why| Ok((synth::compiling(words.clone(), name, wishes, why)?, Vec::new()));
    let make = |scale, turn| Template::turned(words.clone(), name, scale, wishes, turn);
    let [first, others @ ..] = Scale::ALL;
    let template = match make(first, 0) {
        Err(why) if why.kind == ErrorKind::Unsupported => return compiling(why.message),
        template => template?,
    };
    let (mut best, mut best_scale) = (search(&template, device, seed), first);
    // A wider margin, or another constant, may pass a limit that the first kept to.
    let consider = |best: &mut Vec<Attempt>, scale, turn| {
        let next = make(scale, turn).map(|template| search(&template, device, seed));
        let next = next.ok().filter(|next| standing(next) > standing(best));
        next.map(|next| *best = next).is_some()
    };
    let is_good = |best: &[Attempt]| {
        let (worth, blocks) = standing(best);
        worth == Worth::Telling && blocks as f64 >= template.block_count() as f64 * GOOD_SHARE
    };
    for scale in others {
        if !is_good(&best) && consider(&mut best, scale, 0) {
            best_scale = scale;
        }
    }
    let is_unjudged = best[0].worth <= Worth::Idle && device.api_version >= (1, 3, 0);
    if is_unjudged && consider(&mut best, Scale::ROBUST, 0) {
        best_scale = Scale::ROBUST;
    }
    for turn in (1..=TURNS).filter(|_| template.has_knobs) {
        if !is_good(&best) {
            consider(&mut best, best_scale, seed.wrapping_mul(TURNS).wrapping_add(turn).max(1));
        }
    }
    match (best[0].worth, best.iter().find(|attempt| attempt.worth == Worth::Refused)) {
        (Worth::Endless, _) => {
            compiling("with made-up inputs it runs the reference out of steps".to_owned())
        }
        // Its refusal is the true reason why nothing is compared.
        (Worth::Idle, Some(refused)) => Ok((refused.job.clone(), template.unmet)),
        _ => Ok((combine(&best), template.unmet)),
    }
}

/// The job's first input set, with a fill or a series in each long buffer where that shows as much.
pub fn with_short_data(job: Job, device: &DeviceInfo) -> Job {
    let mut best = Attempt::of(job.with_only_input(0), device, STEPS_PER_ATTEMPT).0;
    for index in 0..job.buffers.len().min(MOST_NUMBERS) {
        let tries = synth::short_contents(&job.buffers[index]).into_iter().map(|bytes| {
            let mut job = best.job.clone();
            job.buffers[index].bytes = bytes.into();
            Attempt::of(job, device, STEPS_PER_ATTEMPT).0
        });
        let shows_as_much = |own: &Attempt| {
            own.worth >= best.worth.max(Worth::NothingCompared)
                && own.blocks.len() * 10 >= best.blocks.len() * 9
        };
        if let Some(short) = tries.into_iter().find(shows_as_much) {
            best = short;
        }
    }
    best.job
}

/// The worth of the best attempt, and how many blocks all of them run.
fn standing(attempts: &[Attempt]) -> (Worth, usize) {
    (attempts[0].worth, BTreeSet::from_iter(attempts.iter().flat_map(|own| &own.blocks)).len())
}

/// At least one attempt, the best first.
fn search(template: &Template, device: &DeviceInfo, seed: u64) -> Vec<Attempt> {
    let mut all = attempts(template, device, seed);
    all.sort_by_key(|attempt| Reverse(attempt.score()));
    climb(template, &mut all, device);
    all.sort_by_key(|attempt| Reverse(attempt.score()));
    all
}

/// Changes the sizes and strides of the best attempt one at a time, for as long as that makes more of
/// the shader run or write. Attempts that reach new blocks are kept too.
fn climb(template: &Template, all: &mut Vec<Attempt>, device: &DeviceInfo) {
    let (numbers, lanes) = (template.free_numbers(), u64::from(template.invocations()));
    let mut reached = BTreeSet::from_iter(all.iter().flat_map(|own| own.blocks.iter().copied()));
    let (mut steps, mut idle) = (0, 0);
    for &(buffer, field) in numbers.iter().take(MOST_NUMBERS).cycle() {
        let is_full = reached.len() >= template.block_count() && all[0].changed as u64 >= lanes;
        if is_full || idle >= numbers.len().min(MOST_NUMBERS) || steps > STEPS_FOR_CLIMBING {
            break;
        }
        idle += 1;
        for number in [lanes, 0, 1, 2, 4, 32, 256, lanes * 4, lanes / 2 + 1] {
            let mut job = all[0].job.clone();
            if field.read(&job.buffers[buffer].bytes) == Some(number) {
                continue;
            }
            field.write(&mut job.buffers[buffer].bytes, number);
            let (attempt, cost) =
                Attempt::of(job, device, all[0].steps * 16 + STEPS_FOR_VARIETY / 4);
            steps += cost + STEPS_TO_START;
            let is_novel =
                attempt.worth >= Worth::AllTheSame && !attempt.blocks.is_subset(&reached);
            reached.extend(attempt.blocks.iter().filter(|_| is_novel));
            if attempt.score() > all[0].score() {
                all.insert(0, attempt);
                idle = 0;
            } else if is_novel || (attempt.worth, all[0].worth) == (Worth::Refused, Worth::Idle) {
                all.push(attempt);
            }
        }
    }
}

fn attempts(template: &Template, device: &DeviceInfo, seed: u64) -> Vec<Attempt> {
    let (mut attempts, mut steps) = (Vec::<Attempt>::new(), 0);
    for number in 0..ATTEMPTS_WHILE_IDLE {
        let best = attempts.iter().map(|attempt| attempt.worth).max();
        if number >= ATTEMPTS_PER_SCALE && best != Some(Worth::Idle) {
            break;
        }
        let job = template.job(seed, number);
        if attempts.iter().any(|attempt| attempt.job.buffers == job.buffers) {
            continue;
        }
        let (attempt, cost) = Attempt::of(job, device, STEPS_PER_ATTEMPT);
        attempts.push(attempt);
        steps += cost + STEPS_TO_START;
        let has_telling = attempts.iter().any(|attempt| attempt.worth == Worth::Telling);
        let budget = if has_telling { STEPS_FOR_VARIETY } else { STEPS_PER_SCALE };
        if steps >= budget || is_enough(&attempts, template.block_count()) {
            break;
        }
    }
    attempts
}

fn is_enough(attempts: &[Attempt], block_count: usize) -> bool {
    let reached: BTreeSet<_> = attempts.iter().flat_map(|attempt| &attempt.blocks).collect();
    let telling = attempts.iter().filter(|attempt| attempt.worth == Worth::Telling);
    telling.count() >= USUAL_SETS && reached.len() >= block_count
}

impl Attempt {
    /// Twice the output is worth one more block.
    fn score(&self) -> (Worth, usize, usize) {
        (self.worth, self.blocks.len() + (self.changed + 1).ilog2() as usize, self.compared)
    }

    /// Also gives the steps that it cost.
    fn of(job: Job, device: &DeviceInfo, max_steps: u64) -> (Self, u64) {
        let options = Options { max_steps: max_steps.min(STEPS_PER_ATTEMPT), ..Options::default() };
        let unjudged = |job, worth| Self {
            job,
            worth,
            blocks: BTreeSet::new(),
            compared: 0,
            changed: 0,
            steps: 0,
        };
        let mut judgement = match judge(&job, 0, device, &options) {
            Ok(judgement) => judgement,
            Err(Refusal::OutOfSteps | Refusal::MayNotEnd(_)) => {
                return (unjudged(job, Worth::Endless), options.max_steps);
            }
            Err(_) => return (unjudged(job, Worth::Refused), 0),
        };
        let coverages = judgement.outputs.iter().map(|output| output.coverage());
        let (written, compared) =
            coverages.fold((0, 0), |(w, c), it| (w + it.written, c + it.compared));
        let worth = worth(&job, &judgement, device, Coverage { written, compared });
        let blocks = judgement.blocks_reached.swap_remove(0);
        let changes =
            job.observations().into_iter().zip(&judgement.outputs).map(|(seen, output)| {
                let before = job.buffers[seen.buffer].bytes.chunks(4);
                output
                    .sample()
                    .chunks(4)
                    .zip(before)
                    .filter(|(after, before)| after != before)
                    .count()
            });
        let (changed, steps) = (changes.sum(), judgement.steps);
        (Self { job, worth, blocks, compared, changed, steps }, steps)
    }
}

fn worth(job: &Job, judgement: &Judgement, device: &DeviceInfo, coverage: Coverage) -> Worth {
    let Coverage { written, compared } = coverage;
    let mut outputs = job.observations().into_iter().zip(&judgement.outputs);
    if LoopCap::reached(judgement, device).is_some() {
        Worth::OverLoopCap
    } else if written == 0 {
        Worth::Idle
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
    // A small buffer is one struct, whose members count as its elements.
    let stride = Some(buffer.element.layout().stride).filter(|&own| own < after.len()).unwrap_or(4);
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
    use spvfuzz_job::{Stage, tools};

    use super::*;

    fn job_and_verdicts(body: &str) -> (Job, Vec<Result<Judgement, Refusal>>) {
        let glsl = format!(
            "#version 450\nlayout(local_size_x = 8) in;
             layout(binding = 0) uniform Settings {{ uint mode, stride, count; }};
             layout(binding = 1) buffer Data {{ uint data[]; }};
             layout(binding = 2, r32ui) uniform readonly uimage2D picture;
             void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"
        );
        let words = tools::compile_glsl(&glsl, Stage::Compute, None).unwrap();
        let device = spvfuzz_reference::Reference::new(4).info().clone();
        let make =
            || job_for(words.clone().into(), "test", &Wishes::default(), &device, 1).unwrap().0;
        let job = make();
        assert_eq!(make(), job);
        let verdicts = (0..job.input_count())
            .map(|input| judge(&job, input, &device, &Options::default()))
            .collect();
        (job, verdicts)
    }

    #[test]
    fn input_sets_reach_different_blocks_and_avoid_undefined_ones() {
        let (job, verdicts) = job_and_verdicts(
            "if (mode == 0) data[i] += 7 * i; else if (mode == 16) data[i] *= i; else data[i + 10000000] = i;",
        );
        assert!(verdicts.iter().all(Result::is_ok));
        let modes: BTreeSet<_> =
            (0..job.input_count()).map(|input| job.initial_bytes(input, 0)[0]).collect();
        assert_eq!(modes, [0, 16].into());
    }

    #[test]
    fn sizes_are_found_with_which_most_invocations_write() {
        let body =
            "if (i >= count || mode != 0) return; data[i * stride + 64 / stride - 32] = i + 100;";
        let (job, verdicts) = job_and_verdicts(body);
        let written = verdicts[0].as_ref().unwrap().outputs[0].coverage().written;
        assert!(written >= 16 * 4, "{written} bytes with {:?}", job.buffers[0].bytes);
    }

    #[test]
    fn settings_are_large_enough_to_divide_by_their_quotients() {
        let (_, verdicts) = job_and_verdicts("data[i] = 999 * i / (stride / 64) % (count >> 7);");
        assert!(verdicts.iter().all(Result::is_ok));
    }

    #[test]
    fn only_a_shader_that_always_leaves_its_image_gets_robust_access() {
        let (job, verdicts) = job_and_verdicts("data[i] = imageLoad(picture, ivec2(i, 0)).x;");
        assert!(job.features.is_empty() && verdicts[0].is_ok());
        let (job, verdicts) = job_and_verdicts("data[i] = imageLoad(picture, ivec2(i - 1, 0)).x;");
        assert_eq!(job.features, ["robustImageAccess"]);
        let outputs = &verdicts[0].as_ref().unwrap().outputs;
        assert_eq!(outputs[0].coverage(), Coverage { written: 64, compared: 60 });
    }

    #[test]
    fn a_race_between_workgroups_is_avoided() {
        let (_, verdicts) = job_and_verdicts("data[gl_LocalInvocationIndex] += i + 1;");
        assert!(verdicts.iter().all(Result::is_ok));
    }

    #[test]
    fn a_shader_that_races_whenever_it_works_is_not_passed_off_as_idle() {
        let (_, verdicts) = job_and_verdicts("if (count > 0) data[0] = i;");
        assert!(matches!(verdicts[..], [Err(Refusal::Undefined(_))]));
    }

    #[test]
    fn a_shader_that_is_never_defined_still_gets_a_job() {
        let (_, verdicts) = job_and_verdicts("data[i + 100000] = mode;");
        assert!(matches!(verdicts[..], [Err(Refusal::Undefined(_))]));
    }
}
