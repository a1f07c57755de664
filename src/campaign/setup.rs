//! Starts or resumes a campaign, and writes its reports at the end.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use spvfuzz_engine::FuzzOptions;
use spvfuzz_job::tools;

use super::folder::Folder;
use super::ledger::Ledger;
use super::progress::{self, Progress};
use super::schedule::Schedule;
use super::shelf::Shelf;
use super::{Campaign, Known, Plan};
use crate::report::{self, DeviceRecord, FORMAT, Finding, ShaderEntry, Summary};
use crate::rig::{Rig, Setup};
use crate::source::Source;
use crate::{builtin, files};

/// How to run a campaign. Unlike its [`Plan`], this may change when it is resumed.
pub struct Settings {
    /// The plan's corpus, where its paths are not all text.
    pub corpus: Vec<PathBuf>,
    pub out: Option<PathBuf>,
    pub resume: bool,
    pub jobs: usize,
    pub timeout: Duration,
    pub reduce_time: Duration,
    pub known: Known,
    pub junit: Option<PathBuf>,
    pub interrupt: Arc<AtomicBool>,
}

pub fn run(given: Plan, settings: &Settings) -> Result<Summary> {
    let stored = Folder::plan_to_resume(settings.out.as_deref(), settings.resume)?;
    let is_resumed = stored.is_some();
    let mut plan = match stored {
        Some(stored) => given.resume(stored)?,
        None => given.begin(),
    };
    // Everything that can be wrong with the command is found before the folder is touched.
    let options = fuzz_options(&plan.only, &plan.skip)?;
    let sources = discover(&plan, settings)?;
    let labels: Vec<String> = sources.iter().map(Source::label).collect();
    ensure!(
        !is_resumed || labels == plan.files,
        "cannot resume: files were added to the corpus or taken from it"
    );
    plan.files = labels;
    let setup = Setup::new(
        &plan.devices,
        plan.via.as_deref(),
        settings.timeout,
        settings.interrupt.clone(),
    )?;
    tools::require_for_campaigns()?;
    let rig = Rig::start(&setup)?;

    let folder = Folder::claim(settings.out.as_deref(), settings.resume)?;
    files::replace(&Folder::plan_path(&folder.path), files::json(&plan))?;
    let totals = blank_summary(&plan, &rig, &folder.path);
    let devices: Vec<String> = totals.devices.iter().map(DeviceRecord::to_string).collect();
    progress::say(&format!(
        "testing {} files on {}, seed {}",
        sources.len(),
        devices.join(" and "),
        plan.seed()
    ));
    let (ledger, past) = Ledger::open(&folder.path, totals)?;
    let schedule =
        Schedule::new(sources.len(), plan.variant_limit(), plan.seconds.is_some(), settings.jobs);
    let campaign = Campaign {
        plan: &plan,
        settings,
        setup: &setup,
        folder: &folder.path,
        shelf: Shelf::new(sources.len()),
        sources,
        options,
        past,
        ledger: Mutex::new(ledger),
        schedule: Mutex::new(schedule),
        progress: Progress::new(),
        start: Instant::now(),
        usage: Mutex::new(vec![Default::default(); settings.jobs]),
        has_failed: AtomicBool::new(false),
    };
    campaign.summary().0.write(&folder.path)?;
    let ended = campaign.run(rig);
    let (mut summary, findings) = campaign.summary();
    summary.complete = !campaign.is_cut_short();
    let published = publish(&summary, &findings, &folder.path, settings.junit.as_deref());
    ended.and(published).map(|()| summary)
}

/// Writes the reports, and says what they hold.
pub(super) fn publish(
    summary: &Summary,
    findings: &[Finding],
    folder: &Path,
    junit: Option<&Path>,
) -> Result<()> {
    progress::conclude(summary, findings, folder);
    summary.write(folder)?;
    files::replace(&folder.join("index.html"), report::page(summary, findings, folder)?)?;
    junit.map_or(Ok(()), |path| files::write(path, report::junit(summary, findings)?))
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

fn discover(plan: &Plan, settings: &Settings) -> Result<Vec<Source>> {
    let stored = || plan.corpus.iter().map(PathBuf::from).collect();
    let paths: Vec<PathBuf> =
        if settings.corpus.is_empty() { stored() } else { settings.corpus.clone() };
    let mut sources = Source::discover(&paths);
    // Results that lie within the corpus are not part of it, unless the user points into them.
    let is_result = |source: &Source| {
        let path = source.path();
        let mut folders = path
            .ancestors()
            .skip(1)
            .take_while(|folder| !paths.iter().any(|given| given.starts_with(folder)));
        folders.any(|folder| Folder::plan_path(folder).exists())
    };
    sources.retain(|source| !is_result(source));
    ensure!(
        !sources.is_empty(),
        "nothing to test: no .amber, .spv, .spvasm, .comp or .frag file in {}",
        plan.corpus.join(", ")
    );
    if let [Source::Unreadable(error)] = &sources[..] {
        anyhow::bail!("{error}");
    }
    Ok(sources)
}

/// What the journal does not hold is taken over from an earlier run's last summary.
fn blank_summary(plan: &Plan, rig: &Rig<'_>, folder: &Path) -> Summary {
    let Summary { cpu_seconds, memory_replacements, kinds, .. } =
        Summary::read(folder).unwrap_or_default();
    Summary {
        format: FORMAT,
        seed: plan.seed(),
        cpu_seconds,
        memory_replacements,
        kinds,
        devices: (0..rig.setup.devices.len()).map(|device| rig.info(device).into()).collect(),
        via: plan.via.clone(),
        shards: plan.shard.iter().map(ToString::to_string).collect(),
        shaders: plan.files.iter().cloned().map(ShaderEntry::not_reached).collect(),
        ..Summary::default()
    }
}
