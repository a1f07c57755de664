//! CPU seconds to the first confirmed finding of each known fault. See docs/speed.md.
//!
//! Run as `hunt compile RULE IN OUT`, this binary is the faulty compiler.

mod rules;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Parser, ValueEnum};
use spvfuzz_ir::Module;

use rules::{HELD_OUT, Rule, TUNING};

#[derive(Parser)]
struct Args {
    /// [default: both]
    sets: Vec<Set>,
    /// A target with real bugs, in place of the rules; may repeat
    #[arg(long, value_name = "D")]
    device: Vec<String>,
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
}

fn compile(name: &str, input: &str, output: &str) -> Result<()> {
    let rule = TUNING.iter().chain(HELD_OUT).find(|rule| rule.name == name);
    let mut module = Module::from_bytes(&std::fs::read(input)?)?;
    rule.context("no such rule")?.apply(&mut module);
    Ok(std::fs::write(output, module.to_bytes())?)
}

/// What a default campaign takes, with all that it starts. Infinite if it passes the limit.
fn seconds_to_finding(target: &[&str], seed: u64, limit: f64) -> Result<f64> {
    let out = tempfile::tempdir()?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_spvfuzz-diff"));
    command.args(target).args(["--time", "1h", "--jobs", "1", "--no-shrink", "--seed"]);
    command.arg(seed.to_string()).arg("--out").arg(out.path());
    let mut campaign = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let (log, (sender, lines)) = (campaign.stderr.take().context("no log")?, mpsc::channel());
    std::thread::spawn(move || BufReader::new(log).lines().try_for_each(|it| sender.send(it).ok()));
    let mut last = String::new();
    let seconds = loop {
        match lines.recv_timeout(Duration::from_millis(200)) {
            Ok(line) => last = line?,
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => bail!("the campaign ended: {last}"),
        }
        let seconds = spvfuzz_process::cpu_time(campaign.id()).as_secs_f64();
        if seconds > limit {
            break f64::INFINITY;
        } else if last.starts_with("found ") && !last.contains("unconfirmed") {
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

fn row(name: &str, target: &[&str], args: &Args) -> Result<f64> {
    let each = (1..=args.seeds).map(|seed| seconds_to_finding(target, seed, args.limit));
    let each: Vec<f64> = each.collect::<Result<_>>()?;
    println!("| {name} | {:.1} | {each:.1?} |", median(each.clone()));
    Ok(median(each))
}

fn main() -> Result<()> {
    if let [_, command, rule, input, output] = &Vec::from_iter(std::env::args())[..]
        && command == "compile"
    {
        return compile(rule, input, output);
    }
    let (args, own) = (Args::parse(), std::env::current_exe()?.display().to_string());
    println!("| fault | CPU seconds, median | by seed |\n| --- | --- | --- |");
    for device in &args.device {
        row(device, &["--device", device], &args)?;
    }
    let is_all = args.sets.is_empty() && args.device.is_empty();
    for &set in if is_all { Set::value_variants() } else { &args.sets } {
        let rules = if let Set::Tuning = set { TUNING } else { HELD_OUT };
        let is_asked =
            |rule: &&Rule| args.only.is_empty() || args.only.iter().any(|it| it == rule.name);
        let measure = |rule: &Rule| {
            let via = format!("{} compile {} {{in}} {{out}}", shlex::try_quote(&own)?, rule.name);
            row(rule.name, &["--device", "reference", "--via", &via], &args)
        };
        let times: Vec<f64> = rules.iter().filter(is_asked).map(measure).collect::<Result<_>>()?;
        let (found, all) = (times.iter().filter(|time| time.is_finite()).count(), times.len());
        println!("| {set:?}: {found} of {all} found | {:.1} | |", median(times));
    }
    Ok(())
}
