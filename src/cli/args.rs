//! The commands and their options.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand, value_parser};
use spvfuzz_harness::{Flags, parse_variable};

use crate::state::plan::Shard;

const DEVICE_HELP: &str = "An index, part of a name, a driver's ICD .json, a target file .toml, or `reference` [default: 0]";
const TRUST_HELP: &str =
    "Use the commands, driver and environment stored in a folder from elsewhere";
const SET_HELP: &str =
    "A specialization constant, push constant or uniform of bare shaders; may repeat";

/// Finds shader compiler bugs by running equivalent variants of SPIR-V shaders, and generated programs, on Vulkan
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
#[command(
    after_help = "Exit codes: 0 the work was done and nothing is wrong, 1 a new confirmed finding or a failed expectation, 2 some of the work was not done."
)]
pub struct Cli {
    #[command(flatten)]
    pub campaign: CampaignArgs,
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Say what it is doing, and pass the driver's own output through; twice for every step
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub enum Command {
    /// List what --device can name
    Devices(WorkerArgs),
    /// List the kinds of transformation
    List,
    /// Run files as they are written, and check their EXPECT lines
    Exec(ExecArgs),
    /// Write the job that is made up for a bare shader as AmberScript, to edit
    Job(JobArgs),
    /// Write generated programs as AmberScript
    Generate(GenerateArgs),
    /// Make variants of a SPIR-V module
    Fuzz(FuzzArgs),
    /// Make a variant again from its log
    Replay(ReplayArgs),
    /// Cut a log down to the steps that a test needs
    Shrink(ShrinkArgs),
    /// Run a finding again: exit 0 if it is fixed, 1 if it still fails, 125 if that cannot be told
    Check(CheckArgs),
    /// Cut down a failing file, or a finding further: exit 1 with a finding, 0 if nothing fails
    #[command(mut_arg("finding", |arg| arg.value_name("FILE|FINDING").help("A file of any kind that a corpus may hold, or a finding's folder")))]
    Reduce(ReduceArgs),
    /// Join the results of shards
    Merge {
        #[arg(value_name = "DIR", required = true)]
        folders: Vec<PathBuf>,
        /// A new or empty folder for the joined results
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        report: ReportArgs,
    },
    /// List, accept or check the bugs of a --store
    #[command(subcommand)]
    Bugs(BugsCommand),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Worker {
        #[arg(long)]
        relay: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum BugsCommand {
    /// List the stored bugs, the new ones first
    List {
        #[command(flatten)]
        store: StoreArg,
        /// Print an array of objects
        #[arg(long)]
        json: bool,
    },
    /// Keep bugs from failing later campaigns
    Accept {
        #[command(flatten)]
        store: StoreArg,
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<String>,
        /// Accept every bug that is new
        #[arg(long, conflicts_with = "ids")]
        all: bool,
        /// Text to keep with them, such as a link to the tracker
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Run the stored reproducers, and note which bugs are fixed: exit 1 if a new bug still fails
    Check(BugsCheckArgs),
}

#[derive(Args)]
pub struct StoreArg {
    /// The folder that campaigns were given as --store
    #[arg(long, value_name = "DIR")]
    pub store: PathBuf,
}

#[derive(Args)]
pub struct BugsCheckArgs {
    #[command(flatten)]
    pub store: StoreArg,
    /// An index, part of a name, a driver's ICD .json, a target file .toml, or `reference` [default: the devices with the bugs' names]
    #[arg(long, value_name = "D")]
    pub device: Option<String>,
    #[command(flatten)]
    pub target: TargetArgs,
    /// The CPU time, or the time without progress, that makes a reproducer a hang
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "10s")]
    pub timeout: Duration,
}

#[derive(Args)]
pub struct CampaignArgs {
    /// Files and folders of .amber, .foz, .spv, .spvasm and GLSL such as .comp, .frag or .vert [default: the built-in corpus]
    pub corpus: Vec<PathBuf>,
    /// An index, part of a name, a driver's ICD .json, a target file .toml, or `reference`; may repeat [default: 0]
    #[arg(long, value_name = "D")]
    pub device: Vec<String>,
    /// Another build of the same compiler, named as for --device or as a command: what fails there too does not fail the run
    #[arg(long, value_name = "D")]
    pub baseline: Option<String>,
    #[command(flatten)]
    pub target: TargetArgs,
    /// A new or empty folder for the results [default: spvfuzz-out, or spvfuzz-out-N]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The same seed gives the same variants [default: random, or 0 with --shard]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Variants of each shader [default: 100, or no limit with --time]
    #[arg(long, value_name = "N")]
    pub variants: Option<u64>,
    /// Generated programs to test, beside the corpus if one is given [default: as many as fit, with --time and no corpus]
    #[arg(long, value_name = "N")]
    pub programs: Option<u64>,
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable, help = SET_HELP)]
    pub set: Vec<(String, String)>,
    /// End within 5 s of this, such as 90s or 8h
    #[arg(long, value_parser = duration)]
    pub time: Option<Duration>,
    /// Tests to run at a time [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    /// The CPU time, or the time without progress, that makes a variant a hang
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "10s")]
    pub timeout: Duration,
    #[command(flatten)]
    pub kinds: KindArgs,
    /// Report findings as they were found, neither shrunk nor reduced
    #[arg(long)]
    pub no_shrink: bool,
    /// How much CPU time reducing the shader of one finding may take
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "60s")]
    pub reduce_time: Duration,
    /// Go on with the campaign in --out
    #[arg(long)]
    pub resume: bool,
    #[arg(long, help = TRUST_HELP)]
    pub trust: bool,
    /// Do only part I of N
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub report: ReportArgs,
}

#[derive(Args)]
pub struct KindArgs {
    /// Use only these kinds of transformation
    #[arg(long, value_name = "KIND,...", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Do not use these kinds
    #[arg(long, value_name = "KIND,...", value_delimiter = ',')]
    pub skip: Vec<String>,
}

#[derive(Args)]
pub struct ReportArgs {
    /// Accepted findings, which are counted but do not fail the run
    #[arg(long, value_name = "FILE")]
    pub known: Option<PathBuf>,
    /// The bugs of earlier campaigns, which is read at the start and updated
    #[arg(long, value_name = "DIR")]
    pub store: Option<PathBuf>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Exit with 2 unless all that was asked for was done, even if there is a finding
    #[arg(long)]
    pub strict: bool,
}

#[derive(Args)]
pub struct WorkerArgs {
    /// A variable for the driver, its worker and --via; may repeat
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_variable)]
    env: Vec<(String, String)>,
    /// Start each worker as `CMD PROGRAM ARGS...`, such as under a loader, a sanitizer or ssh
    #[arg(long, value_name = "'CMD'")]
    launcher: Option<String>,
    /// The worker program's path on the far side of --launcher [default: this program's own path]
    #[arg(long = "worker", id = "worker_path", value_name = "PATH")]
    program: Option<String>,
}

#[derive(Args)]
pub struct TargetArgs {
    #[command(flatten)]
    worker: WorkerArgs,
    /// A SPIR-V to SPIR-V compiler under test, run before the device
    #[arg(long, value_name = "'CMD {in} {out}'")]
    via: Option<String>,
    /// An offline compiler under test, in place of a device
    #[arg(long, value_name = "'CMD {in}'", conflicts_with_all = ["device", "launcher"])]
    compiler: Option<String>,
    /// Create pipelines and run nothing
    #[arg(long)]
    compile_only: bool,
    /// A variable that turns part of the compiler off, tried on each finding; may repeat
    #[arg(long, value_name = "KEY=VALUE")]
    switch: Vec<String>,
}

impl WorkerArgs {
    pub fn flags(&self) -> Flags {
        let (env, launcher) = (self.env.iter().cloned().collect(), self.launcher.clone());
        Flags { env, launcher, worker: self.program.clone(), ..Flags::default() }
    }
}

impl TargetArgs {
    pub fn flags(&self) -> Flags {
        let (via, compiler) = (self.via.clone(), self.compiler.clone());
        let switches = self.switch.clone();
        Flags { via, compiler, compile_only: self.compile_only, switches, ..self.worker.flags() }
    }
}

#[derive(Args)]
pub struct ExecArgs {
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    #[arg(long, value_name = "D", help = DEVICE_HELP)]
    pub device: Option<String>,
    #[command(flatten)]
    pub target: TargetArgs,
    /// How long one file may take on the device
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "60s")]
    pub timeout: Duration,
    /// Save each image that a file writes, as DIR/FILE.BUFFER.png
    #[arg(long, value_name = "DIR")]
    pub images: Option<PathBuf>,
}

#[derive(Args)]
pub struct JobArgs {
    /// A .spv, .spvasm or GLSL file
    pub file: PathBuf,
    /// [default: standard output]
    #[arg(short, long, value_name = "OUT.amber")]
    pub output: Option<PathBuf>,
    /// The device to choose inputs for
    #[arg(long, value_name = "D", default_value = "reference")]
    pub device: String,
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable, help = SET_HELP)]
    pub set: Vec<(String, String)>,
    /// That of the campaign whose job is wanted
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

#[derive(Args)]
pub struct GenerateArgs {
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    #[arg(long, value_name = "N")]
    pub programs: u64,
    /// With the same seed and device, they are those of a campaign [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The device whose features they may use
    #[arg(long, value_name = "D", default_value = "reference")]
    pub device: String,
}

#[derive(Args)]
pub struct FuzzArgs {
    /// IN.facts beside it, if there is one, gives the values of uniforms
    #[arg(value_name = "IN.spv")]
    pub input: PathBuf,
    /// Its log goes beside it, as OUT.transformations.json. With --variants, a folder
    #[arg(short, long, value_name = "OUT.spv")]
    pub output: PathBuf,
    /// [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How many steps to aim for [default: drawn from the seed]
    #[arg(long, value_name = "N")]
    pub steps: Option<usize>,
    /// Make this many variants, from consecutive seeds
    #[arg(long, value_name = "N")]
    pub variants: Option<u64>,
    #[command(flatten)]
    pub kinds: KindArgs,
    /// A file that lists SPIR-V files to take functions from, one a line [default: the built-in corpus]
    #[arg(long, value_name = "FILE")]
    pub donors: Option<PathBuf>,
}

#[derive(Args)]
pub struct LogArgs {
    #[arg(value_name = "IN.spv")]
    pub input: PathBuf,
    pub log: PathBuf,
    /// Its log goes beside it, as OUT.transformations.json
    #[arg(short, long, value_name = "OUT.spv")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct ReplayArgs {
    #[command(flatten)]
    pub files: LogArgs,
    /// Replay the first N steps; if negative, all but the last -N; if 0, all
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    pub replay_range: i64,
}

#[derive(Args)]
pub struct ShrinkArgs {
    #[command(flatten)]
    pub files: LogArgs,
    /// A command that gets a candidate's path as its last argument, and exits with 0 if it is interesting
    #[arg(last = true, required = true)]
    pub test: Vec<OsString>,
}

#[derive(Args)]
pub struct CheckArgs {
    /// A finding's folder
    pub finding: PathBuf,
    /// An index, part of a name, a driver's ICD .json, a target file .toml, or `reference` [default: the finding's]
    #[arg(long, value_name = "D")]
    pub device: Option<String>,
    #[command(flatten)]
    pub target: TargetArgs,
    /// [default: the finding's]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    #[arg(long, help = TRUST_HELP)]
    pub trust: bool,
}

#[derive(Args)]
pub struct ReduceArgs {
    #[command(flatten)]
    pub check: CheckArgs,
    /// A new or empty folder for the results [default: spvfuzz-out, or spvfuzz-out-N]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// How much CPU time reducing may take
    #[arg(long, alias = "time", value_name = "TIME", value_parser = duration, default_value = "10m")]
    pub reduce_time: Duration,
    /// For the inputs of a bare shader
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

/// A bare number is seconds.
fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let parsed = seconds
        .map_or_else(|| humantime::parse_duration(text).map_err(|error| error.to_string()), Ok)?;
    if parsed.is_zero() {
        Err("it must be more than zero".to_owned())
    } else {
        Ok(parsed.min(LONGEST))
    }
}
