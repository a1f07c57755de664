//! How time and memory grow with threads, input and running time. See docs/speed.md.

mod support;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use spvfuzz_diff::{FuzzOptions, Shader};
use spvfuzz_job::Stage;
use spvfuzz_job::tools;

use support::{BINARY, BUILT_IN, figure, finish, timed};

/// How many times the CPU time an input of ten times the size may cost.
const MOST_GROWTH: f64 = 15.0;

#[derive(Parser)]
struct Args {
    /// What to measure [default: all]
    parts: Vec<Part>,
    #[arg(long, value_name = "D", default_value = "swiftshader")]
    device: String,
    /// A manifest or a target file
    #[arg(
        long,
        value_name = "D",
        default_value = "/usr/share/vulkan/icd.d/radeon_icd.x86_64.json"
    )]
    radv: String,
    /// The emulated target's file, without which `emulator` measures nothing
    #[arg(long, value_name = "FILE")]
    emulated: Option<String>,
    /// How many variants memory is watched over
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    variants: u64,
    /// The size of the smaller corpus, which is compared with one of ten times as many files
    #[arg(long, value_name = "N", default_value_t = 500)]
    files: u32,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Jobs,
    Growth,
    /// Fails if ten times a shader's branches make variants cost over 15 times the CPU
    Branches,
    /// Fails if ten times the files make a campaign cost over 15 times the CPU
    Files,
    Memory,
    /// How much of the CPU time is the compiler's, on RADV
    Share,
    /// Programs a CPU-second on the emulated target, and the emulator's share
    Emulator,
}

/// A compute shader that grows by a loop, a branch and about 50 instructions with each part.
fn source(parts: usize) -> String {
    let part = |index: usize| {
        format!(
            "for (uint i = 0; i < 3; i++) {{ if ((x & 4) != 0) x = x * {}u + i; else x ^= x >> 3; }}\n",
            2 * index + 1
        )
    };
    with_main(&(0..parts).map(part).collect::<String>())
}

/// A compute shader in which `body` changes the variable `x`.
fn with_main(body: &str) -> String {
    format!(
        "#version 450\nlayout(binding = 0) buffer Data {{ uint data[4]; }};\n\
        void main() {{ uint x = data[0];\n{body} data[1] = x; }}"
    )
}

fn module(source: &str) -> Result<Vec<u32>> {
    Ok(tools::compile_glsl(source, Stage::Compute, None)?)
}

fn jobs(device: &str, work: &Path) -> Result<()> {
    let seconds = |jobs: u32| {
        let (out, start) = (work.join(format!("jobs-{jobs}")), Instant::now());
        let scripts = std::fs::read_dir(BUILT_IN)?.flatten().map(|entry| entry.path());
        let scripts = scripts.filter(|path| path.to_string_lossy().ends_with(".opt.amber"));
        let summary = finish(campaign(device, 8, jobs, &out).args(scripts), &out)?;
        let (wall, cpu) = (start.elapsed().as_secs_f64(), figure(&summary, "/cpu_seconds/total")?);
        println!("--jobs {jobs}: {wall:.1} s, with {:.2} cores busy", cpu / wall);
        anyhow::Ok(wall)
    };
    println!("--jobs 2 is {:.2} times as fast", seconds(1)? / seconds(2)?);
    Ok(())
}

fn share(radv: &str, work: &Path) -> Result<()> {
    let loads: [(&str, &[&str]); 2] =
        [("a default campaign", &["--time", "60s"]), ("variants alone", &["--variants", "25"])];
    for (what, size) in loads {
        let (out, mut command) = (work.join(what), Command::new(BINARY));
        command.args(["--device", radv, "--compile-only", "--env", "RADV_FORCE_FAMILY=navi21"]);
        command.args(["--env", "ACO_DEBUG=validateir,validatera", "--seed", "1", "--jobs", "1"]);
        let summary = finish(command.arg("--no-shrink").args(size).arg("--out").arg(&out), &out)?;
        let total = figure(&summary, "/cpu_seconds/total")?;
        let tests = figure(&summary, "/variants")? + figure(&summary, "/programs")?;
        println!(
            "{what}: {:.0}% in the driver, {:.0} tests a CPU-hour",
            figure(&summary, "/cpu_seconds/driver")? / total * 100.0,
            tests / total * 3600.0
        );
    }
    Ok(())
}

/// The emulator runs inside the driver's process, so only a profiler can tell their times apart.
fn emulator(target: &str, work: &Path) -> Result<()> {
    const PROGRAMS: u32 = 1_000;
    let (out, profile) = (work.join("emulated"), work.join("perf.data"));
    let (mut perf, own) = (Command::new("perf"), campaign(target, 0, 1, &out));
    perf.args(["record", "--quiet", "--freq", "199", "--output"]).arg(&profile).arg(BINARY);
    perf.args(own.get_args()).args(["--programs", &PROGRAMS.to_string()]);
    let summary = finish(&mut perf, &out).context("this part needs `perf`")?;
    let mut report = Command::new("perf");
    let report = report.args(["report", "--sort", "dso", "--input"]).arg(&profile).output()?.stdout;
    let report = String::from_utf8_lossy(&report);
    let line = report.lines().find(|line| line.contains("libspvfuzz_emulator"));
    let share = line.and_then(|line| line.split_whitespace().next()).context("it never ran")?;
    let rate = f64::from(PROGRAMS) / figure(&summary, "/cpu_seconds/total")?;
    println!("{rate:.1} programs a CPU-second, with {share} of the time in the emulator's code");
    Ok(())
}

/// The CPU milliseconds and the steps of a variant, on average.
fn generation(parts: usize, steps: usize) -> Result<(f64, usize)> {
    const VARIANTS: usize = 40;
    let shader = Shader::from_words(&module(&source(parts))?)?;
    let make = |seed| {
        Ok(shader.fuzz(&FuzzOptions::default().seed(seed).steps(steps))?.log().steps().len())
    };
    let (made, seconds) = timed(|| (0..VARIANTS as u64).map(make).sum::<Result<usize>>())?;
    Ok((seconds * 1e3 / VARIANTS as f64, made / VARIANTS))
}

/// The CPU seconds of a campaign outside the driver.
fn own_seconds(files: u32, device: &str, work: &Path) -> Result<f64> {
    let (corpus, out) = (work.join(format!("corpus-{files}")), work.join(format!("out-{files}")));
    std::fs::create_dir(&corpus)?;
    // The files differ in one constant.
    const MARK: u32 = 0x1234_5678;
    let words = module(&with_main(&format!("if ((x & 4) != 0) x *= {MARK}u;")))?;
    for index in 0..files {
        let own = words.iter().map(|&word| if word == MARK { MARK + index } else { word });
        let bytes = spvfuzz_ir::bytes_from_words(&Vec::from_iter(own));
        std::fs::write(corpus.join(format!("{index}.spv")), bytes)?;
    }
    let summary = finish(campaign(device, 1, 1, &out).arg(&corpus), &out)?;
    Ok(figure(&summary, "/cpu_seconds/total")? - figure(&summary, "/cpu_seconds/driver")?)
}

fn growth() -> Result<()> {
    let base = generation(10, 100)?;
    let large = generation(100, 100)?;
    let long = generation(100, 1_000)?;
    for (what, (from, from_steps), (to, to_steps)) in
        [("the shader", base, large), ("the steps", large, long), ("both", base, long)]
    {
        println!(
            "ten times {what}: {from:.1} ms for {from_steps} steps, {to:.1} ms for {to_steps}: {:.1} times",
            to / from
        );
    }
    Ok(())
}

/// Branches in a row make a deep dominator tree, and each of them uses the same variable and buffer.
/// That shows any walk up the tree or over all the uses.
fn branches() -> Result<()> {
    const VARIANTS: u64 = 12;
    let seconds = |count: u32| {
        let branch = |index| format!("if (x == {index}u) data[{}] += x;\n", index % 4);
        let body = String::from_iter((0..count).map(branch));
        let words =
            module(&with_main(&format!("{{ uint x = gl_GlobalInvocationID.x;\n{body} }}")))?;
        let shader = Shader::from_words(&words)?;
        let make = |seed| Ok(shader.fuzz(&FuzzOptions::default().seed(seed)).map(drop)?);
        anyhow::Ok(timed(|| (0..VARIANTS).try_for_each(make))?.1)
    };
    check_growth("branches", seconds(1_000)?, seconds(10_000)?)
}

fn files(count: u32, device: &str, work: &Path) -> Result<()> {
    check_growth("files", own_seconds(count, device, work)?, own_seconds(10 * count, device, work)?)
}

fn check_growth(what: &str, small: f64, large: f64) -> Result<()> {
    let growth = large / small;
    println!("ten times the {what}: {small:.1} and {large:.1} CPU seconds: {growth:.1} times");
    ensure!(growth <= MOST_GROWTH, "that is more than {MOST_GROWTH} times");
    Ok(())
}

/// 0 for a process that has ended.
fn resident_megabytes(pid: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let kibibytes =
        status.split_once("VmRSS:").and_then(|(_, rest)| rest.split_whitespace().next());
    kibibytes.and_then(|text| text.parse::<f64>().ok()).unwrap_or(0.0) * 1024.0 / 1e6
}

fn children(pid: &str) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children")));
    lists.collect::<String>().split_whitespace().map(str::to_owned).collect()
}

/// Variants of a tiny shader with cheap steps, so that many are tested in minutes.
fn memory(device: &str, variants: u64, work: &Path) -> Result<()> {
    const PERIODS: usize = 5;
    let (path, out) = (work.join("tiny.spv"), work.join("memory"));
    std::fs::write(&path, spvfuzz_ir::bytes_from_words(&module(&source(0))?))?;
    let mut command = campaign(device, variants, 1, &out);
    command.arg(&path).args(["--only", "add_synonym,replace_id_with_synonym,split_block"]);
    let mut child = command.stderr(Stdio::null()).spawn()?;
    let (pid, mut samples) = (child.id().to_string(), Vec::new());
    while child.try_wait()?.is_none() {
        let workers = children(&pid).iter().map(|worker| resident_megabytes(worker)).sum::<f64>();
        samples.push([resident_megabytes(&pid), workers]);
        std::thread::sleep(Duration::from_millis(100));
    }
    let tested = figure(&support::summary(&out)?, "/variants")?;
    ensure!(tested == variants as f64, "the campaign ended after {tested} variants");
    for (index, name) in ["the campaign", "its worker, with the driver"].into_iter().enumerate() {
        let peak = |period: &[[f64; 2]]| period.iter().map(|each| each[index]).fold(0.0, f64::max);
        let peaks: Vec<f64> = samples.chunks(samples.len().div_ceil(PERIODS)).map(peak).collect();
        println!("peak MB of {name}, in each fifth of {variants} variants: {peaks:.1?}");
    }
    Ok(())
}

fn main() -> Result<()> {
    let args = Args::parse();
    let work = tempfile::tempdir()?;
    let all = Part::value_variants();
    for part in if args.parts.is_empty() { all } else { &args.parts } {
        match part {
            Part::Jobs => jobs(&args.device, work.path())?,
            Part::Share => share(&args.radv, work.path())?,
            Part::Emulator => {
                args.emulated.iter().try_for_each(|own| emulator(own, work.path()))?
            }
            Part::Growth => growth()?,
            Part::Branches => branches()?,
            Part::Files => files(args.files, &args.device, work.path())?,
            Part::Memory => memory(&args.device, args.variants, work.path())?,
        }
    }
    Ok(())
}

/// A campaign that tests variants and does not cut findings down.
fn campaign(device: &str, variants: u64, jobs: u32, out: &Path) -> Command {
    let mut command = Command::new(BINARY);
    command.args(["--device", device, "--seed", "1", "--no-shrink", "--out"]).arg(out);
    command.args(["--variants", &variants.to_string(), "--jobs", &jobs.to_string()]);
    command.stdin(Stdio::null());
    command
}
