//! What a campaign, a merge and `bugs check` do with the bugs of `--store` and `--known`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use spvfuzz_harness::runner::{Alarm, Fingerprint, Route, Runner};
use spvfuzz_store::{Entry, Sighting, Status, Store, Undecided, identify, read_finding};
use spvfuzz_triage::Finding;

use crate::report::{Standing, Summary};
use crate::reproducer;
use crate::state::results::{Checked, Verdict};

/// A stored bug whose reproducer fails on the build under test.
pub struct Remaining {
    /// As it would be filed on this build.
    pub finding: Arc<Finding>,
    pub folder: PathBuf,
    /// Whether it fails the run: it is not accepted, and it is not in the baseline build.
    pub is_new: bool,
    /// If not, its next alarm is reduced, which gives the store a better reproducer.
    pub is_reduced: bool,
}

/// Runs an entry's reproducer. `None` if it has none, if that is for a compiler that is not under
/// test, or if the bug was fixed before and still is.
pub fn check(entry: &mut Entry, runner: &mut Runner) -> Option<(Checked, Option<Remaining>)> {
    let folder = entry.folder.clone()?;
    let mut finding = read_finding(&folder).ok()?;
    let (route, build) = route_for(&finding, runner)?;
    runner.label = format!("the reproducer in {}", folder.display());
    let run = |route, runner: &mut Runner| {
        reproducer::failure(&folder, &finding, route, runner.usual(), runner)
    };
    let result = match runner.setup(route.target).on_model_of(&finding.device.env) {
        _ if finding.fingerprint == Fingerprint::of(&Alarm::outage().symptom) => {
            Err(anyhow::anyhow!("it took the device down, so only `check` runs it"))
        }
        // A bug of one GPU model is not fixed because another model lacks it.
        Some(_) if runner.baseline().is_some() => return None,
        Some(setup) => {
            runner.for_setup(setup).and_then(|mut own| run(Route { target: 0, ..route }, &mut own))
        }
        None => run(route, runner),
    };
    let mut checked = Checked {
        title: finding.title(),
        verdict: Verdict::Remains,
        reason: None,
        build: build.clone(),
        reproducer: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
    };
    let failure = match result {
        Ok(Some(failure)) => failure,
        _ if entry.status == Some(Status::Fixed) => return None,
        Ok(None) => {
            entry.status = entry.status.and(Some(Status::Fixed));
            return Some((Checked { verdict: Verdict::Fixed, ..checked }, None));
        }
        Err(error) => {
            (checked.verdict, checked.reason) = (Verdict::Unknown, Some(format!("{error:#}")));
            return Some((checked, None));
        }
    };
    // Addresses are not in the key, and this build's are needed to recognise the bug's alarms.
    if let (Fingerprint::Addresses { signal, .. }, Fingerprint::Addresses { signal: now, .. }) =
        (&finding.fingerprint, &failure.fingerprint)
        && signal == now
    {
        finding.fingerprint = failure.fingerprint;
    }
    (finding.target.build, finding.first_seen) = (build, None);
    let is_reduced = !std::mem::take(&mut finding.unfinished);
    identify(&mut finding);
    let is_new = !entry.is_accepted() && !failure.is_old;
    Some((checked, Some(Remaining { finding: finding.into(), folder, is_new, is_reduced })))
}

/// The way to the finding's compiler, and that compiler's build.
fn route_for(finding: &Finding, runner: &Runner) -> Option<(Route, Option<String>)> {
    runner.targets().find_map(|target| {
        let mut ids = runner.ids(target).into_iter();
        let id = ids.find(|id| id.compiler == finding.target.compiler)?;
        // A device's bug may show only in what a `--via` compiler makes.
        let via = runner.setup(target).via.as_ref().map(|own| own.compiler_name());
        let needed = finding.via.as_ref().map(|own| own.compiler_name());
        let route = Route { target, skips_via: needed.is_none() };
        (needed.is_none() || needed == via).then_some((route, id.build))
    })
}

/// Writes the verdicts on reproducers to the store.
pub fn note_verdicts(store: &mut Store, verdicts: &BTreeMap<String, Checked>) -> Result<()> {
    for bug in &mut store.bugs {
        let Some(checked) = verdicts.get(&bug.id) else { continue };
        let sighting = Sighting::now(checked.build.clone());
        match checked.verdict {
            // Since then, the bug may have been found again with another reproducer.
            Verdict::Fixed if bug.reproducer().ends_with(&checked.reproducer) => {
                bug.set_status(Status::Fixed, sighting)?
            }
            Verdict::Remains => bug.note_sighting(sighting)?,
            Verdict::Fixed | Verdict::Unknown => {}
        }
    }
    Ok(())
}

/// Writes all that the results in `folder` show to the store. Doing so twice changes nothing more.
pub fn update(
    store: &Path,
    summary: &mut Summary,
    findings: &[Arc<Finding>],
    folder: &Path,
) -> Result<()> {
    let mut store = Store::create(store)?;
    note_verdicts(&mut store, &summary.reproducers)?;
    for (entry, finding) in summary.findings.iter().zip(findings) {
        if matches!(entry.status, Standing::New | Standing::Known) && entry.confirmed {
            store.add(finding, &folder.join(&entry.dir))?;
        }
    }
    let alarms = std::fs::read_dir(folder.join("alarms")).into_iter().flatten().flatten();
    let waiting = alarms.filter_map(|it| Undecided::read(&it.path().join(Undecided::FILE)).ok());
    let waiting = Vec::from_iter(waiting);
    waiting.iter().try_for_each(|alarm| store.add_undecided(alarm))?;
    for &hash in &summary.taken_up {
        if waiting.iter().all(|alarm| alarm.hash() != hash) {
            store.remove_undecided(hash);
        }
    }
    summary.open_bugs = store.open_by_day();
    Ok(())
}
