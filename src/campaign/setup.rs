//! Starts or resumes a campaign, and writes its reports at the end.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use spvfuzz_engine::FuzzOptions;
use spvfuzz_harness::Setup;
use spvfuzz_harness::runner::{DeviceRecord, Runner};
use spvfuzz_harness::worker::Launcher;
use spvfuzz_job::corpus::FILE_TYPES;
use spvfuzz_job::{Stage, tools};
use spvfuzz_process::Stop;
use spvfuzz_store::{Known, Sighting, Store, Undecided, files};

use super::clock::Clock;
use super::context::Context;
use super::features;
use super::folder::Folder;
use super::recorder::Recorder;
use super::schedule::Schedule;
use super::scheduler::{GROUP_TESTS, Limits, Scheduler};
use super::steering::Steering;
use crate::report::{self, Summary};
use crate::source::{Corpus, Source};
use crate::state::plan::{self, Plan, VERSION};
use crate::text::say;
use crate::{builtin, stored, trust};

/// The part of `--time` that the reproducers of `--known` and `--store` may take.
const CHECKING_SHARE: f64 = 0.25;

/// How to run a campaign. Unlike its [`Plan`], this may change when it is resumed.
pub struct Settings {
    /// The plan's corpus, where its paths are not all text.
    pub corpus: Vec<PathBuf>,
    pub out: Option<PathBuf>,
    pub resume: bool,
    /// Whether the targets that a resumed folder names may be used, wherever it came from.
    pub trust: bool,
    pub known: Option<PathBuf>,
    pub store: Option<PathBuf>,
    pub junit: Option<PathBuf>,
    pub launcher: Launcher,
    pub limits: Limits,
    /// These replace the targets that the plan names.
    pub setups: Option<Vec<Setup>>,
}

pub fn run(given: Plan, settings: Settings) -> Result<Summary> {
    let Settings { corpus, out, resume, trust, known, store, junit, launcher, limits, setups } =
        settings;
    let (start, is_sized) = (Instant::now(), given.is_sized());
    let resumed = Folder::plan_to_resume(out.as_deref(), resume)?;
    let stored = match resumed.clone() {
        Some((_, stored)) => given.clone().resume(stored)?,
        None => given.clone().begin(),
    };
    // Everything that can be wrong with the command is found before the folder is touched.
    let options = fuzz_options(&stored.only, &stored.skip)?;
    Folder::check_junit(junit.as_deref(), out.as_deref())?;
    let first = ["0".to_owned()];
    let specs = if stored.devices.is_empty() { &first[..] } else { &stored.devices };
    let setup = |spec: &String| Setup::new(spec, &stored.flags);
    let is_given_in_full = setups.is_none()
        && (&given.devices, &given.baseline, &given.flags)
            == (&stored.devices, &stored.baseline, &stored.flags);
    let mut setups: Vec<Setup> = setups.map_or_else(|| specs.iter().map(setup).collect(), Ok)?;
    if let Some(spec) = &stored.baseline {
        ensure!(setups.len() == 1, "--baseline is for one --device at a time");
        setups.push(setups[0].baseline(spec, &stored.flags)?);
    }
    setups.iter_mut().for_each(|setup| setup.choose_model(stored.seed()));
    if let Some((folder, _)) = resumed.as_ref().filter(|_| !trust && !is_given_in_full) {
        trust::require_campaign(folder, &stored, &setups)?;
    }
    for Setup { file, restrictions, .. } in &setups {
        let checked = FuzzOptions::default().skip(&restrictions.skip);
        checked.with_context(|| file.clone().unwrap_or_default())?;
    }
    let Corpus { sources, passed_over } = discover(&stored, corpus)?;
    let plan = up_to_date(&stored, &sources, &setups)?;
    tools::require_for_campaigns()?;
    let mut clock = Clock::new(start, plan.seconds);
    let opening = Stop { deadline: clock.deadline(), ..limits.interrupt.clone() };
    let mut runner = Runner::open(&setups, &launcher, limits.timeout, &opening)?;
    runner.sibling().check_devices()?;
    let (targets, results) =
        (Vec::from_iter(runner.targets()), Vec::from_iter(resumed.map(|it| it.0)));
    let ids = Vec::from_iter(targets.iter().flat_map(|&target| runner.ids(target)));
    let mut known = known.map(|path| Known::read(&path, &ids, &results)).transpose()?;
    let mut undecided = Vec::new();
    if let Some(store) = store.as_deref().map(Store::create).transpose()? {
        known.get_or_insert_default().0.extend(Known::of_store(&store).0);
        undecided = store.undecided()?;
    }

    let folder = Folder::claim(out.as_deref(), resume)?;
    let devices = Vec::from_iter(targets.iter().map(|&target| runner.record(target)));
    trust::remember_campaign(&folder.path, &plan, &setups, &devices);
    let share = plan.seconds.and_then(|own| Duration::try_from_secs_f64(own * CHECKING_SHARE).ok());
    runner.stop.deadline = share.map(|share| Instant::now() + share);
    let heading = Summary {
        format: files::SUMMARY_FORMAT,
        seed: plan.seed(),
        devices,
        plan: Some(plan.entry()),
        via: plan.flags.via.clone(),
        shards: plan.shard.iter().map(ToString::to_string).collect(),
        passed_over: passed_over.len(),
        date: Some(Sighting::now(None).date),
        builds: runner.builds(),
        ..Summary::default()
    };
    let devices = Vec::from_iter(heading.devices.iter().map(DeviceRecord::to_string)).join(" and ");
    let what = match (sources.len(), plan.program_limit()) {
        (0, _) => "generated programs".to_owned(),
        (files, 0) => format!("{files} files"),
        (files, _) => format!("{files} files and generated programs"),
    };
    let devices = heading.builds.as_ref().map_or(devices, |builds| {
        format!("{}, against the baseline {}", builds.tested, builds.baseline)
    });
    say(&format!("testing {what} on {devices}, seed {}", plan.seed()));
    passed_over.iter().for_each(|path| tracing::info!("passed over {}", path.display()));
    let save_plan =
        |plan: &Plan| files::replace(&Folder::plan_path(&folder.path), files::json(plan));
    // The old hashes stay until the journal has the changes.
    save_plan(&Plan { hashes: stored.hashes.clone(), ..plan.clone() })?;
    let has_hardware = targets.iter().any(|&target| runner.is_hardware(target));
    let compilers = |&target| runner.ids(target).into_iter().map(|id| id.compiler).collect();
    let context = Context {
        plan: plan.clone(),
        folder: folder.path.clone(),
        sources,
        features: features::shared(&runner, &targets, Stage::Compute),
        steering: Steering::default(),
        options,
        has_hardware,
        compilers: targets.iter().map(compilers).collect(),
    };
    let undecided = take_up(undecided, &context)?;
    let mut recorder = Recorder::open(context, heading, known, store.clone())?;
    let hashes = stored.hashes.iter().zip(&plan.hashes).enumerate();
    let changed = Vec::from_iter(hashes.filter(|(_, (old, new))| old != new).map(|it| it.0));
    changed.iter().try_for_each(|&file| recorder.changed(file))?;
    save_plan(&plan)?;
    recorder.check_reproducers(&mut runner.sibling())?;
    recorder.summary().0.write(&folder.path)?;

    let window = (limits.jobs * 2).max(if has_hardware { GROUP_TESTS as usize } else { 0 });
    let (mut schedule, state) = (Schedule::new(&plan, window), &recorder.state);
    if state.resume.is_out_of_time && !state.waiting.is_empty() && !is_sized && changed.is_empty() {
        say("finishing the alarms that the time left waiting; give --time to hunt for more");
        (schedule, clock) = (Schedule::default(), Clock::new(start, None));
    }
    schedule.undecided = undecided;
    let ended = Scheduler::new(&mut recorder, runner, limits, &mut clock, schedule).run();
    let ended = ended.and(recorder.finish());
    let (mut summary, findings) = recorder.summary();
    summary.complete = !clock.is_cut_short && ended.is_ok();
    let updated =
        store.map_or(Ok(()), |own| stored::update(&own, &mut summary, &findings, &folder.path));
    let published = report::publish(&summary, &findings, &folder.path, junit.as_deref());
    ended.and(updated).and(published).map(|()| summary)
}

/// Copies in the store's undecided alarms that are for this campaign, and gives their hashes.
fn take_up(mut alarms: Vec<Undecided>, context: &Context) -> Result<Vec<u64>> {
    alarms.retain(|alarm| {
        context.compilers.contains(&alarm.compilers)
            && context.plan.shard.is_none_or(|shard| shard.owns(alarm.hash(), 0))
    });
    for alarm in &alarms {
        let path = context.undecided_path(alarm.hash());
        files::create_folder(&path.with_file_name(""))?;
        files::replace(&path, &alarm.script)?;
    }
    Ok(alarms.iter().map(Undecided::hash).collect())
}

/// The plan with the files and targets as they are now. What a new plan leaves empty may be anything.
fn up_to_date(stored: &Plan, sources: &[Source], setups: &[Setup]) -> Result<Plan> {
    let target = |setup: &Setup| {
        let (Setup { via, compiler, compile_only, restrictions, .. }, env) =
            (setup, setup.written_env());
        let [via, compiler] = [via, compiler].map(|line| line.as_ref().map(|own| &own.command));
        match (compiler, compile_only, restrictions) {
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

/// The options for making variants with these kinds, and with the built-in corpus as donors.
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
        ensure!(plan.set.is_empty(), "--set is for bare shaders, and this campaign has none");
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
