//! Starts or resumes a campaign, and writes its reports at the end.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use spvfuzz_engine::FuzzOptions;
use spvfuzz_harness::Setup;
use spvfuzz_harness::worker::Launcher;
use spvfuzz_job::corpus::FILE_TYPES;
use spvfuzz_job::{Stage, tools};
use spvfuzz_process::Stop;
use spvfuzz_triage::{DeviceRecord, FORMAT, Rig};

use super::clock::Clock;
use super::conductor::{Conductor, Limits};
use super::context::Context;
use super::features;
use super::folder::Folder;
use super::known::Known;
use super::plan::{self, Plan, VERSION};
use super::programs::Programs;
use super::recorder::Recorder;
use super::schedule::Schedule;
use crate::report::{self, ShaderEntry, Summary};
use crate::source::{Corpus, Source};
use crate::text::say;
use crate::{builtin, files};

/// The part of `--time` that the reproducers of `--known` may take.
const CHECKING_SHARE: f64 = 0.25;

/// How to run a campaign. Unlike its [`Plan`], this may change when it is resumed.
pub struct Settings {
    /// The plan's corpus, where its paths are not all text.
    pub corpus: Vec<PathBuf>,
    pub out: Option<PathBuf>,
    pub resume: bool,
    pub known: Known,
    pub junit: Option<PathBuf>,
    pub launcher: Launcher,
    pub limits: Limits,
    /// In the place of the targets that the plan names.
    pub setups: Option<Vec<Setup>>,
}

pub fn run(given: Plan, settings: Settings) -> Result<Summary> {
    let Settings { corpus, out, resume, known, junit, launcher, limits, setups } = settings;
    let (start, is_sized) = (Instant::now(), given.is_sized());
    let stored = match Folder::plan_to_resume(out.as_deref(), resume)? {
        Some(stored) => given.resume(stored)?,
        None => given.begin(),
    };
    // Everything that can be wrong with the command is found before the folder is touched.
    let options = fuzz_options(&stored.only, &stored.skip)?;
    Folder::check_junit(junit.as_deref(), out.as_deref())?;
    let Corpus { sources, passed_over } = discover(&stored, corpus)?;
    let first = ["0".to_owned()];
    let specs = if stored.devices.is_empty() { &first[..] } else { &stored.devices };
    let setup = |spec: &String| Setup::new(spec, &stored.flags);
    let setups: Vec<Setup> = setups.map_or_else(|| specs.iter().map(setup).collect(), Ok)?;
    for Setup { file, restrictions, .. } in &setups {
        let checked = FuzzOptions::default().skip(&restrictions.skip);
        checked.with_context(|| file.clone().unwrap_or_default())?;
    }
    let plan = up_to_date(&stored, &sources, &setups)?;
    tools::require_for_campaigns()?;
    let mut clock = Clock::new(start, plan.seconds);
    let opening = Stop { deadline: clock.deadline(), ..limits.interrupt.clone() };
    let rig = Rig::open(&setups, &launcher, limits.timeout, &opening)?;

    let folder = Folder::claim(out.as_deref(), resume)?;
    let share = plan.seconds.and_then(|own| Duration::try_from_secs_f64(own * CHECKING_SHARE).ok());
    let mut checking = rig.sibling();
    checking.stop.deadline = share.map(|share| Instant::now() + share);
    let totals = Summary {
        passed_over: passed_over.len(),
        fixed: known.fixed(&mut checking),
        too_broad: known.too_broad(),
        ..blank_summary(&plan, &rig, &folder.path)
    };
    drop(checking);
    let devices = Vec::from_iter(totals.devices.iter().map(DeviceRecord::to_string)).join(" and ");
    let what = match (sources.len(), plan.program_limit()) {
        (0, _) => "generated programs".to_owned(),
        (files, 0) => format!("{files} files"),
        (files, _) => format!("{files} files and generated programs"),
    };
    say(&format!("testing {what} on {devices}, seed {}", plan.seed()));
    passed_over.iter().for_each(|path| tracing::info!("passed over {}", path.display()));
    let save_plan =
        |plan: &Plan| files::replace(&Folder::plan_path(&folder.path), files::json(plan));
    // The old hashes stay until the journal has the changes.
    save_plan(&Plan { hashes: stored.hashes.clone(), ..plan.clone() })?;
    let (has_hardware, groups) = (rig.has_hardware(), Default::default());
    let context = Context {
        plan: plan.clone(),
        folder: folder.path.clone(),
        sources,
        features: features::shared(&rig, &Vec::from_iter(rig.targets()), Stage::Compute),
        options,
        has_hardware,
        groups,
    };
    let mut recorder = Recorder::open(context, totals, known)?;
    for (file, _) in
        stored.hashes.iter().zip(&plan.hashes).enumerate().filter(|(_, (old, new))| old != new)
    {
        recorder.changed(file)?;
    }
    save_plan(&plan)?;
    recorder.summary().0.write(&folder.path)?;

    let (mut files, mut programs) = (plan.files.len(), plan.program_limit());
    let is_changed = !stored.hashes.is_empty() && stored.hashes != plan.hashes;
    if recorder.past().is_out_of_time && !recorder.waiting().is_empty() && !is_sized && !is_changed
    {
        say("finishing the alarms that the time left waiting; give --time to hunt for more");
        (files, programs, clock) = (0, 0, Clock::new(start, None));
    }
    // With a time limit every file takes turns, so that each is reached early.
    let window = if plan.seconds.is_some() { files } else { limits.jobs * 2 };
    let schedule = Schedule::new(files, plan.variant_limit(), window);
    let ended =
        Conductor::new(&mut recorder, limits, &mut clock, schedule, Programs::new(&plan, programs))
            .run(&rig);
    let (mut summary, findings) = recorder.finish();
    summary.complete = !clock.is_cut_short && ended.is_ok();
    let published = report::publish(&summary, &findings, &folder.path, junit.as_deref());
    ended.and(published).map(|()| summary)
}

/// The plan with the files and targets as they are now. What a new plan leaves empty may be anything.
fn up_to_date(stored: &Plan, sources: &[Source], setups: &[Setup]) -> Result<Plan> {
    let target = |Setup { env, via, compiler, compile_only, restrictions, .. }: &Setup| {
        let [via, compiler] = [via, compiler].map(|line| line.as_ref().map(|own| &own.command));
        match (compiler, compile_only, restrictions) {
            // As stored plans have it.
            (None, false, own) if *own == Default::default() => plan::hash_of(&(env, via)),
            more => plan::hash_of(&(env, via, more)),
        }
    };
    let plan = Plan {
        format: plan::FORMAT,
        version: Some(VERSION.to_owned()),
        files: sources.iter().map(Source::label).collect(),
        hashes: sources.iter().map(Source::hash).collect(),
        targets: setups.iter().map(target).collect(),
        ..stored.clone()
    };
    ensure!(
        stored.files.is_empty() || stored.files == plan.files,
        "cannot resume: files were added to the corpus or taken from it"
    );
    ensure!(
        stored.targets.is_empty() || stored.targets == plan.targets,
        "cannot resume: a target file has changed"
    );
    if let Some(version) = stored.version.as_ref().filter(|&version| version != VERSION) {
        say(&format!(
            "note: spvfuzz-diff {version} began this campaign, and may have made other variants"
        ));
    }
    Ok(plan)
}

/// These kinds, and the built-in corpus for donors.
pub fn fuzz_options(only: &[String], skip: &[String]) -> Result<FuzzOptions> {
    let options = FuzzOptions::default().donors(builtin::donors()).skip(skip)?;
    ensure!(
        only.is_empty() || only.iter().any(|kind| !skip.contains(kind)),
        "--skip leaves none of the kinds of --only"
    );
    Ok(if only.is_empty() { options } else { options.only(only)? })
}

fn discover(plan: &Plan, given: Vec<PathBuf>) -> Result<Corpus> {
    let paths =
        if given.is_empty() { plan.corpus.iter().map(PathBuf::from).collect() } else { given };
    if paths.is_empty() && plan.programs.is_some() {
        return Ok(Corpus { sources: Vec::new(), passed_over: Vec::new() });
    }
    let mut corpus = Corpus::discover(&paths)?;
    // Results that lie within the corpus are not part of it, unless the user points into them.
    let is_result = |path: &Path| {
        let folders = path.ancestors().skip(1);
        let mut within =
            folders.take_while(|folder| !paths.iter().any(|given| given.starts_with(folder)));
        within.any(|folder| Folder::plan_path(folder).exists())
    };
    corpus.sources.retain(|source| !is_result(&source.path()));
    // The journal names files by index, so a stored campaign gains no entry points.
    corpus.sources.retain(|source| {
        !matches!(source, Source::EntryPoint(..))
            || plan.files.is_empty()
            || plan.files.contains(&source.label())
    });
    corpus.passed_over.retain(|path| !is_result(path));
    ensure!(
        !corpus.sources.is_empty(),
        "nothing to test: there is no {FILE_TYPES}, in {}",
        plan.corpus.join(", ")
    );
    if let [Source::Unreadable(error)] = &corpus.sources[..] {
        anyhow::bail!("{error}");
    }
    Ok(corpus)
}

/// What the journal does not hold is taken over from an earlier run's last summary.
fn blank_summary(plan: &Plan, rig: &Rig, folder: &Path) -> Summary {
    let Summary { seconds, cpu_seconds, memory_replacements, kinds, .. } =
        Summary::read(folder).unwrap_or_default();
    Summary {
        format: FORMAT,
        seed: plan.seed(),
        seconds,
        cpu_seconds,
        memory_replacements,
        kinds,
        devices: rig.targets().map(|target| rig.record(target)).collect(),
        plan: Some(plan.entry()),
        via: plan.flags.via.clone(),
        shards: plan.shard.iter().map(ToString::to_string).collect(),
        shaders: plan.files.iter().cloned().map(ShaderEntry::not_reached).collect(),
        ..Summary::default()
    }
}
