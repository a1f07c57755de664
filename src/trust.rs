//! Keeps a folder from elsewhere from running its commands, its driver or its variables here.
//!
//! Each campaign notes the settings of its targets in the user's state directory. A folder's settings
//! are used only if they are noted there, and so are ones that this user has run before. Nothing in
//! the folder itself can vouch for it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use spvfuzz_harness::Setup;
use spvfuzz_harness::runner::DeviceRecord;
use spvfuzz_store::files;
use spvfuzz_triage::Finding;

use crate::state::plan::{Plan, hash_of};

/// A line for each setting that can run code. A command is only the same in the same directory.
pub fn describe(setup: &Setup) -> Vec<String> {
    let commands =
        [("--launcher", &setup.launcher), ("--compiler", &setup.compiler), ("--via", &setup.via)];
    let commands = commands.iter().filter_map(|(option, line)| {
        line.as_ref().map(|line| format!("{option} in {}: {}", line.directory, line.command))
    });
    let worker = setup.worker.iter().map(|path| format!("--worker {path}"));
    let driver = setup.icd().map(|path| format!("driver, {path}"));
    let variables = setup.env.iter().map(|(key, value)| format!("variable {key}={value}"));
    let switches = setup.switches.iter().map(|switch| format!("--switch {switch}"));
    let passes = setup.passes.iter().map(|own| format!("[passes], {} and {}", own.list, own.skip));
    commands.chain(worker).chain(driver).chain(variables).chain(switches).chain(passes).collect()
}

/// A finding may lack the `--via`, the switches and the passes of its campaign, so those are noted separately.
fn notes(device: &DeviceRecord, setup: &Setup) -> Vec<String> {
    let DeviceRecord { name, env, icd, launcher, worker, compiler, .. } = device.clone();
    let parts = [
        Setup { device: icd.unwrap_or(name), env, launcher, worker, compiler, ..Setup::default() },
        Setup { via: setup.via.clone(), ..Setup::default() },
        Setup { passes: setup.passes.clone(), ..Setup::default() },
    ];
    let switch = |own: &String| Setup { switches: vec![own.clone()], ..Setup::default() };
    parts
        .into_iter()
        .chain(setup.switches.iter().map(switch))
        .filter_map(|part| note(&part))
        .collect()
}

fn note(setup: &Setup) -> Option<String> {
    Some(describe(setup)).filter(|lines| !lines.is_empty()).map(|lines| files::json(&lines))
}

/// Lets a campaign be resumed from another directory, or after its target file has been edited.
fn folder_note(folder: &Path, plan: &Plan) -> String {
    let path = folder.canonicalize().unwrap_or_default();
    files::json(&(path.display().to_string(), &plan.devices, &plan.baseline, &plan.flags))
}

fn path_of(note: &str) -> Option<PathBuf> {
    let state =
        std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|own| own.is_absolute());
    let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?;
    Some(state.join("spvfuzz-diff/trusted").join(hash_of(&note)))
}

/// The whole text is compared, because the hash in its name is easy to forge.
fn is_noted(note: &str) -> bool {
    path_of(note).and_then(|path| fs::read_to_string(path).ok()).is_some_and(|text| text == note)
}

/// If the notes cannot be written, the user is only asked for `--trust` later.
pub fn remember_campaign(folder: &Path, plan: &Plan, setups: &[Setup], devices: &[DeviceRecord]) {
    let mut all = Vec::from_iter(setups.iter().filter_map(note));
    all.extend((!all.is_empty()).then(|| folder_note(folder, plan)));
    all.extend(devices.iter().zip(setups).flat_map(|(device, setup)| notes(device, setup)));
    for note in all.into_iter().filter(|note| !is_noted(note)) {
        let Some(path) = path_of(&note) else { return };
        fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, note)).ok();
    }
}

pub fn require_campaign(folder: &Path, plan: &Plan, setups: &[Setup]) -> Result<()> {
    let is_own = setups.iter().filter_map(note).all(|note| is_noted(&note))
        || is_noted(&folder_note(folder, plan));
    if is_own { Ok(()) } else { refuse(folder, setups) }
}

/// `taken` is the part of the finding's settings that is about to be used.
pub fn require_finding(folder: &Path, finding: &Finding, taken: &Setup) -> Result<()> {
    let is_own = notes(&finding.device, taken).iter().all(|note| is_noted(note));
    if is_own || describe(taken).is_empty() {
        Ok(())
    } else {
        refuse(folder, std::slice::from_ref(taken))
    }
}

fn refuse(folder: &Path, setups: &[Setup]) -> Result<()> {
    let lines =
        String::from_iter(setups.iter().flat_map(describe).map(|line| format!("\n  {line}")));
    bail!(
        "{} was not made by you on this machine, and these settings in it could run any code:{lines}\n\
        Read them, and add --trust to use them. Or give your own settings on the command line.",
        folder.display()
    )
}
