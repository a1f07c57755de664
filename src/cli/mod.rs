//! The command line.

mod args;
mod bugs;
mod check;
mod engine;
mod exec;
mod exit;
mod targets;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use args::{CampaignArgs, Cli, Command, WorkerArgs};
use clap::{CommandFactory, Parser};
use exit::{Exit, print};
use spvfuzz_harness::{Setup, worker};
use tracing::Level;

use crate::campaign::{self, Limits, Settings};
use crate::report::{self, Summary};
use crate::state::plan::Plan;
use crate::state::results::Status;
use crate::text::say;

pub fn main() -> ExitCode {
    let cli = Cli::parse_from(arguments());
    if cli.verbose > 0 {
        start_logging(cli.verbose);
    }
    let on_error = if matches!(cli.command, Some(Command::Check(_))) {
        Exit::CannotTell
    } else {
        Exit::Unable
    };
    let result = match cli.command {
        Some(Command::Worker { relay: None }) => return worker::serve(),
        #[expect(unsafe_code, reason = "a relay forks")]
        Some(Command::Worker { relay: Some(version) }) => {
            // SAFETY: no thread has been started.
            return unsafe { worker::relay(&version) };
        }
        None => run_campaign(cli.campaign),
        Some(Command::Devices(args)) => list_devices(&args),
        Some(Command::List) => list_kinds(),
        Some(Command::Exec(args)) => exec::exec(&args),
        Some(Command::Job(args)) => exec::write_job(&args),
        Some(Command::Generate(args)) => exec::write_programs(&args),
        Some(Command::Fuzz(args)) => engine::fuzz(&args),
        Some(Command::Replay(args)) => engine::replay(&args),
        Some(Command::Shrink(args)) => engine::shrink(&args),
        Some(Command::Check(args)) => check::check(&args),
        Some(Command::Reduce(args)) => check::reduce(&args),
        Some(Command::Merge { folders, out, report }) => {
            let [known, store, junit] = [&report.known, &report.store, &report.junit];
            campaign::merge(&folders, &out, known.as_deref(), store.as_deref(), junit.as_deref())
                .map(|summary| exit_for(&summary, report.strict))
        }
        Some(Command::Bugs(command)) => bugs::run(&command),
        Some(Command::Completions { shell }) => print(&completions(shell)),
    };
    let exit = result.unwrap_or_else(|error| {
        say(&format!("error: {error:#}"));
        on_error
    });
    ExitCode::from(exit as u8)
}

/// Clap takes any word after an option for a path, so `-v exec` becomes `exec -v`.
fn arguments() -> Vec<OsString> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let is_verbose = |word: &&OsString| ["-v", "-vv", "--verbose"].iter().any(|own| *word == own);
    let next = 1 + words.iter().skip(1).take_while(is_verbose).count();
    if words.get(next).is_some_and(|word| Cli::command().find_subcommand(word).is_some()) {
        words.swap(1, next);
    }
    words
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "spvfuzz-diff", &mut script);
    // For bash, clap_complete spells the hyphen of a program's name in two ways that must match.
    String::from_utf8_lossy(&script).replace("spvfuzz__subcmd__diff", "spvfuzz__diff")
}

/// Escape sequences in what a driver prints are made harmless by the subscriber.
fn start_logging(verbosity: u8) {
    let level = if verbosity > 1 { Level::DEBUG } else { Level::INFO };
    let format = tracing_subscriber::fmt()
        .with_target(false)
        .with_timer(tracing_subscriber::fmt::time::uptime());
    format.with_max_level(level).with_writer(std::io::stderr).log_internal_errors(false).init();
}

fn run_campaign(args: CampaignArgs) -> Result<Exit> {
    let plan = Plan {
        corpus: args.corpus.iter().map(|path| path.display().to_string()).collect(),
        devices: args.device,
        baseline: args.baseline,
        flags: args.target.flags(),
        seed: args.seed,
        variants: args.variants,
        programs: args.programs,
        set: args.set,
        seconds: args.time.map(|time| time.as_secs_f64()),
        only: args.kinds.only,
        skip: args.kinds.skip,
        no_shrink: args.no_shrink,
        shard: args.shard,
        ..Plan::default()
    };
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let limits = Limits {
        jobs: args.jobs.map_or_else(cores, usize::from),
        timeout: args.timeout,
        reduce_time: args.reduce_time,
        interrupt: exit::interrupt()?,
    };
    let settings = Settings {
        corpus: args.corpus,
        out: args.out,
        resume: args.resume,
        trust: args.trust,
        known: args.report.known,
        store: args.report.store,
        junit: args.report.junit.clone(),
        launcher: targets::launcher()?,
        limits,
        setups: None,
    };
    Ok(exit_for(&campaign::run(plan, settings)?, args.report.strict))
}

fn exit_for(summary: &Summary, is_strict: bool) -> Exit {
    let shortfalls = report::shortfalls(summary);
    if is_strict && !shortfalls.is_empty() {
        say("error: --strict: not all that was asked for was done");
        Exit::Unable
    } else if summary.new_findings() > 0 {
        Exit::Found
    } else if shortfalls.iter().any(|shortfall| shortfall.is_error()) {
        say("error: not all that was asked for was done");
        Exit::Unable
    } else if summary.count(Status::Tested) + summary.count(Status::CompileOnly) == 0
        && summary.counts.programs == 0
    {
        say("error: nothing could be tested");
        Exit::Unable
    } else {
        Exit::Clean
    }
}

fn list_devices(args: &WorkerArgs) -> Result<Exit> {
    let launcher = Setup::new("0", &args.flags())?.worker_launcher(&targets::launcher()?)?;
    let devices = worker::list_devices(&launcher, None);
    let lines = devices
        .iter()
        .flatten()
        .enumerate()
        .map(|(index, device)| format!("{index:<10} {device}\n"));
    print(&(lines.collect::<String>() + "reference  the built-in SPIR-V interpreter\n"))?;
    devices?;
    Ok(Exit::Clean)
}

fn list_kinds() -> Result<Exit> {
    let kinds = spvfuzz_engine::kinds();
    let width = kinds.iter().map(|kind| kind.name().len()).max().unwrap_or(0);
    print(
        &kinds
            .iter()
            .map(|kind| format!("{:width$}  {}\n", kind.name(), kind.summary()))
            .collect::<String>(),
    )
}
