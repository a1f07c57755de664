//! CPU seconds to the first confirmed finding of each known fault. See docs/speed.md.
//!
//! Run as `hunt compile RULE IN OUT`, this binary is the faulty compiler.

mod pair;
mod rules;
#[path = "../support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Parser, ValueEnum};
use spvfuzz_harness::{Flags, Setup};
use spvfuzz_ir::Module;

use pair::Pair;
use rules::Rule;
use support::{BINARY, figure};

#[derive(Parser)]
struct Args {
    /// [default: all]
    sets: Vec<Set>,
    /// A manifest or a target file with real bugs, in place of the rules; may repeat
    #[arg(long, value_name = "D")]
    device: Vec<String>,
    /// Count the tests on each --device in this many seconds, and look for no fault
    #[arg(long, value_name = "SECONDS")]
    rate: Option<f64>,
    /// Measure these two as well
    #[arg(long, value_name = "PATH", requires = "amber")]
    spirv_fuzz: Option<PathBuf>,
    #[arg(long, value_name = "PATH", requires = "spirv_fuzz")]
    amber: Option<PathBuf>,
    /// The device behind the rules
    #[arg(long, value_name = "D", default_value = "reference")]
    behind: String,
    /// Give each campaign that device as its --baseline
    #[arg(long)]
    baseline: bool,
    /// Only these rules
    #[arg(long, value_name = "RULE,...", value_delimiter = ',')]
    only: Vec<String>,
    #[arg(long, value_name = "N", default_value_t = 3)]
    seeds: u64,
    /// When to give up, in CPU seconds
    #[arg(long, value_name = "N", default_value_t = 30.0)]
    limit: f64,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Set {
    Tuning,
    /// Not to be read, or run, while tuning the generator
    HeldOut,
    /// Images, interfaces, memory and the raster stages
    GraphicsTuning,
    /// The same kinds; not to be read, or run, while tuning the generator
    GraphicsHeldOut,
}

impl Set {
    fn rules(self) -> &'static [Rule] {
        match self {
            Self::Tuning => rules::TUNING,
            Self::HeldOut => rules::HELD_OUT,
            Self::GraphicsTuning => rules::GRAPHICS_TUNING,
            Self::GraphicsHeldOut => rules::GRAPHICS_HELD_OUT,
        }
    }
}

/// A target that gets something wrong.
struct Fault {
    name: String,
    device: String,
    via: Option<String>,
    has_baseline: bool,
}

impl Fault {
    fn arguments(&self) -> Vec<&str> {
        let via = self.via.iter().flat_map(|via| ["--via", via]);
        let baseline = self.has_baseline.then_some(["--baseline", &self.device]);
        ["--device", &self.device]
            .into_iter()
            .chain(via)
            .chain(baseline.into_iter().flatten())
            .collect()
    }

    fn setup(&self) -> Result<Setup> {
        Setup::new(&self.device, &Flags { via: self.via.clone(), ..Flags::default() })
    }

    fn default_campaign(&self, seed: u64, time: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(self.arguments()).args(["--time", time, "--jobs", "1", "--no-shrink"]);
        command.args(["--seed", &seed.to_string()]).stdin(Stdio::null());
        command
    }
}

fn compile(name: &str, input: &str, output: &str) -> Result<()> {
    let rule =
        Set::value_variants().iter().flat_map(|set| set.rules()).find(|rule| rule.name == name);
    let mut module = Module::from_bytes(&std::fs::read(input)?)?;
    rule.context("no such rule")?.apply(&mut module);
    Ok(std::fs::write(output, module.to_bytes())?)
}

/// What a default campaign takes, with all that it starts. Infinite if it passes the limit.
fn seconds_to_finding(fault: &Fault, seed: u64, limit: f64) -> Result<f64> {
    let out = tempfile::tempdir()?;
    let mut command = fault.default_campaign(seed, "1h");
    let mut campaign = command.arg("--out").arg(out.path()).stderr(Stdio::piped()).spawn()?;
    let (log, (sender, lines)) = (campaign.stderr.take().context("no log")?, mpsc::channel());
    std::thread::spawn(move || BufReader::new(log).lines().try_for_each(|it| sender.send(it).ok()));
    let mut last = String::new();
    let seconds = loop {
        match lines.recv_timeout(Duration::from_millis(100)) {
            Ok(line) => last = line?,
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => bail!("the campaign ended: {last}"),
        }
        let seconds = spvfuzz_process::cpu_time(campaign.id()).as_secs_f64();
        // A real device behind a rule has bugs of its own, which do not count.
        let is_the_fault = fault.via.is_none() || last.contains(" from --via ");
        if seconds > limit {
            break f64::INFINITY;
        } else if last.starts_with("found ") && is_the_fault && !last.contains("unconfirmed") {
            break seconds;
        }
    };
    campaign.kill()?;
    campaign.wait()?;
    Ok(seconds)
}

fn median(mut all: Vec<f64>) -> f64 {
    all.sort_by(f64::total_cmp);
    all.get(all.len() / 2).copied().unwrap_or(f64::NAN)
}

fn tests_a_cpu_hour(fault: &Fault, seconds: f64) -> Result<f64> {
    let (out, mut command) =
        (tempfile::tempdir()?, fault.default_campaign(1, &seconds.to_string()));
    command.arg("--out").arg(out.path());
    let summary = support::finish(&mut command, out.path())?;
    // The kernel's count for our children misses a worker that is killed when the time is up.
    let used = figure(&summary, "/cpu_seconds/total")?;
    Ok((figure(&summary, "/programs")? + figure(&summary, "/variants")?) * 3600.0 / used)
}

/// Prints a row for each fault, and one for all.
fn table(title: &str, faults: &[Fault], pair: &mut Option<Pair>, args: &Args) -> Result<()> {
    let mut rows = Vec::new();
    for fault in faults {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for seed in 1..=args.seeds {
            ours.push(seconds_to_finding(fault, seed, args.limit)?);
            if let Some(pair) = pair {
                theirs.push(pair.seconds_to_finding(fault, seed, args.limit)?);
            }
        }
        let row = [ours.clone(), theirs.clone()].map(median);
        println!("| {} | {:.1} {ours:.1?} | {:.1} {theirs:.1?} |", fault.name, row[0], row[1]);
        rows.push(row);
    }
    let [ours, theirs] = [0, 1].map(|side| {
        let times = Vec::from_iter(rows.iter().map(|row| row[side]));
        let found = times.iter().filter(|time| time.is_finite()).count();
        format!("{found} of {} found, median {:.1}", times.len(), median(times.clone()))
    });
    let both = rows.iter().filter(|row| row.iter().all(|time| time.is_finite()));
    let ratios = Vec::from_iter(both.map(|[ours, theirs]| theirs / ours));
    let (count, ratio) = (ratios.len(), median(ratios));
    println!("| {title} | {ours} | {theirs}; {ratio:.1} times as long on the {count} of both |");
    Ok(())
}

fn main() -> Result<()> {
    if let [_, command, rule, input, output] = &Vec::from_iter(std::env::args())[..]
        && command == "compile"
    {
        return compile(rule, input, output);
    }
    let (args, own) = (Args::parse(), std::env::current_exe()?.display().to_string());
    let programs = args.spirv_fuzz.as_ref().zip(args.amber.as_ref());
    let mut pair = programs.map(|(spirv_fuzz, amber)| Pair::new(spirv_fuzz, amber)).transpose()?;
    let real = |name: &String| Fault {
        name: name.clone(),
        device: name.clone(),
        via: None,
        has_baseline: false,
    };
    let real = Vec::from_iter(args.device.iter().map(real));
    println!("| | spvfuzz-diff | spirv-fuzz and Amber |\n| --- | --- | --- |");
    if let Some(seconds) = args.rate {
        for fault in &real {
            let theirs = pair.as_mut().map(|pair| pair.tests_a_cpu_hour(fault, seconds));
            let theirs = theirs.transpose()?.unwrap_or(f64::NAN);
            println!("| {} | {:.0} | {theirs:.0} |", fault.name, tests_a_cpu_hour(fault, seconds)?);
        }
        return Ok(());
    }
    if !real.is_empty() {
        table("real bugs", &real, &mut pair, &args)?;
    }
    let (is_all, own) = (args.sets.is_empty() && real.is_empty(), shlex::try_quote(&own)?);
    for &set in if is_all { Set::value_variants() } else { &args.sets } {
        let is_asked =
            |rule: &&Rule| args.only.is_empty() || args.only.iter().any(|it| it == rule.name);
        let planted = set.rules().iter().filter(is_asked).map(|Rule { name, .. }| Fault {
            name: (*name).to_owned(),
            device: args.behind.clone(),
            has_baseline: args.baseline,
            via: Some(format!("{own} compile {name} {{in}} {{out}}")),
        });
        table(&format!("{set:?}"), &Vec::from_iter(planted), &mut pair, &args)?;
    }
    Ok(())
}
