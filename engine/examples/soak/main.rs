//! Fuzzes a corpus, and checks that variants and subsequences of their logs are valid and mean the
//! same as their originals. Exits with 1 if any is not. `scripts/soak` runs it.

mod check;
mod subject;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use spvfuzz_engine::{FuzzOptions, Log, Variant, kinds};
use spvfuzz_ir::bytes_from_words;
use spvfuzz_job::corpus;

use check::Checked;
use subject::Subject;

#[derive(Parser)]
struct Args {
    /// Files and folders of shaders
    #[arg(required = true)]
    corpus: Vec<PathBuf>,
    /// How many rounds to run. Each takes one file in one form, and makes --batch variants of it
    #[arg(long, default_value_t = 20)]
    rounds: u64,
    /// The number of the first round. A round does the same whenever it is run
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Variants a round, or fewer of a shader that is slow to interpret
    #[arg(long, default_value_t = 4)]
    batch: u64,
    /// Start no round after this many seconds
    #[arg(long)]
    seconds: Option<u64>,
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    #[arg(long)]
    steps: Option<usize>,
    /// A spirv-val to run besides the one on PATH
    #[arg(long)]
    validator: Option<PathBuf>,
    /// Where to take donors from
    #[arg(long, default_value = "shaders/built")]
    donors: PathBuf,
    /// Where to save each fault's original, shrunk variant and log
    #[arg(long, default_value = "target/soak")]
    out: PathBuf,
    #[arg(long, default_value_t = 1)]
    jobs: usize,
}

#[derive(Default)]
struct Tally {
    checked: u64,
    interpreted: u64,
    inconclusive: u64,
    faults: u64,
    /// The size of each variant, in percent of its original.
    growth: Vec<usize>,
    applied: BTreeMap<&'static str, u64>,
}

impl Tally {
    fn join(mut self, other: Self) -> Self {
        self.checked += other.checked;
        self.interpreted += other.interpreted;
        self.inconclusive += other.inconclusive;
        self.faults += other.faults;
        self.growth.extend(other.growth);
        other
            .applied
            .into_iter()
            .for_each(|(kind, count)| *self.applied.entry(kind).or_default() += count);
        self
    }
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let args = Args::parse();
    let files: Vec<PathBuf> =
        corpus::discover(&args.corpus).entries.into_iter().collect::<Result<_, _>>()?;
    let mut options = FuzzOptions::default().donors(subject::donors(&args.donors));
    if !args.only.is_empty() {
        options = options.only(&args.only)?;
    }
    if let Some(steps) = args.steps {
        options = options.steps(steps);
    }
    let end = args.seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    rayon::ThreadPoolBuilder::new().num_threads(args.jobs).build_global()?;
    let rounds = (args.first..args.first + args.rounds)
        .take_while(|_| end.is_none_or(|end| Instant::now() < end));
    let mut tally = rounds
        .par_bridge()
        .map(|round| run_round(round, &files, &options, &args))
        .reduce(Tally::default, Tally::join);

    let counts = kinds()
        .iter()
        .map(|kind| format!("{} {}", kind.name(), tally.applied.get(kind.name()).unwrap_or(&0)));
    println!("applied: {}", counts.collect::<Vec<String>>().join(", "));
    tally.growth.sort_unstable();
    let median = tally.growth.get(tally.growth.len() / 2).unwrap_or(&0);
    println!("the median variant has {median}% of its original's size");
    let Tally { checked, interpreted, inconclusive, faults, .. } = tally;
    println!(
        "{checked} variants and subsequences validated, {interpreted} shown to mean the same, \
         {inconclusive} inconclusive, {faults} faults"
    );
    Ok(ExitCode::from(u8::from(faults > 0 || interpreted == 0)))
}

fn run_round(round: u64, files: &[PathBuf], options: &FuzzOptions, args: &Args) -> Tally {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(round);
    let mut tally = Tally::default();
    let Some(subject) = Subject::draw(files, args.validator.as_deref(), &mut rng) else {
        return tally;
    };
    for _ in 0..subject.share_of(args.batch) {
        let options = subject.options(options).seed(rng.random());
        let fault = catch_unwind(AssertUnwindSafe(|| {
            let variant = subject.shader.fuzz(&options).map_err(|error| error.to_string())?;
            tally.growth.push(variant.words().len() * 100 / subject.words.len());
            variant
                .log()
                .steps()
                .iter()
                .for_each(|step| *tally.applied.entry(step.kind().name()).or_default() += 1);
            check(&subject, &variant, &mut tally, round, args)?;
            let log = Log::from_json(variant.log().to_json()).map_err(|error| error.to_string())?;
            let replay = |log: &Log| subject.shader.replay(log).map_err(|error| error.to_string());
            if replay(&log)?.words() != variant.words() {
                return Err("replay gave other words".to_owned());
            }
            let kept = rng.random_range(50..100);
            check(
                &subject,
                &replay(&log.subsequence(|_| rng.random_ratio(kept, 100)))?,
                &mut tally,
                round,
                args,
            )
        }));
        if let Err(fault) = fault.unwrap_or_else(|_| Err("a panic".to_owned())) {
            println!("FAULT in round {round}, {}: {fault}\n", subject.description);
            tally.faults += 1;
            break;
        }
    }
    tally
}

/// On a fault, shrinks the variant, saves it and describes it.
fn check(
    subject: &Subject,
    variant: &Variant,
    tally: &mut Tally,
    round: u64,
    args: &Args,
) -> Result<(), String> {
    tally.checked += 1;
    let fault = match subject.check(variant) {
        Ok(checked) => {
            tally.interpreted += u64::from(checked == Checked::Interpreted);
            tally.inconclusive += u64::from(checked == Checked::Inconclusive);
            return Ok(());
        }
        Err(fault) => fault,
    };
    let is_alike =
        |candidate: &Variant| subject.check(candidate).is_err_and(|other| other.is_like(&fault));
    let small =
        subject.shader.shrink(variant.log(), is_alike).map_err(|error| error.to_string())?;
    let folder = args.out.join(format!("round-{round}"));
    let log = small.log().to_json();
    let files = [
        ("original.spv", bytes_from_words(&subject.words)),
        ("variant.spv", small.to_bytes()),
        ("log.json", log.into()),
    ];
    std::fs::create_dir_all(&folder)
        .and_then(|()| {
            files.iter().try_for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes))
        })
        .map_err(|error| format!("{}: {error}", folder.display()))?;
    let steps: Vec<String> =
        small.log().steps().iter().map(|step| format!("  {:.300}", step.to_string())).collect();
    Err(format!(
        "{}\n{}\nsaved in {}",
        subject.check(&small).err().unwrap_or(fault),
        steps.join("\n"),
        folder.display()
    ))
}
