//! Lists devices, and finds the one that a user means.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use spvfuzz_process::Stop;
use spvfuzz_worker::protocol::{Reply, Request};
use spvfuzz_worker::{Description, INSTALL_ADVICE, start_limits, swiftshader_icd};

use super::launcher::Launcher;
use crate::failure::Failure;
use crate::settings::LOADER_VARIABLES;

const NO_DEVICE: &str = "the Vulkan driver was loaded, but found no GPU that it supports. Check \
    that this user may open the GPU's device file. With no GPU, a Mesa driver needs its drm-shim in \
    LD_PRELOAD.";

/// A device, and how a worker gets to it.
#[derive(Clone, Debug)]
pub struct DeviceChoice {
    pub description: Description,
    /// The driver's manifest, unless the loader finds the driver by itself.
    pub icd: Option<PathBuf>,
    /// Among the devices that the loader then lists.
    pub(super) index: usize,
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Description { name, driver, api_version: (major, minor, patch), .. } =
            &self.description;
        write!(f, "{name} ({driver}, Vulkan {major}.{minor}.{patch})")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DeviceError(String);

/// The devices of one driver's manifest, or else the loader's and then a browser's SwiftShader.
/// Never empty. A device's position is the index that [`find_device`] takes.
pub fn list_devices(
    launcher: &Launcher,
    icd: Option<&Path>,
) -> Result<Vec<DeviceChoice>, DeviceError> {
    let stop = &Stop::default();
    match icd {
        Some(icd) => of_manifest(launcher, icd, stop),
        None => with_swiftshader(launcher, ask_worker(launcher, None, stop), stop),
    }
}

/// `spec` is an index, a part of a device's or a driver's name in any case, or a driver's manifest.
pub fn find_device(
    launcher: &Launcher,
    spec: &str,
    stop: &Stop,
) -> Result<DeviceChoice, DeviceError> {
    let path = Path::new(spec);
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        return Ok(of_manifest(launcher, path, stop)?.remove(0));
    }
    let listed = ask_worker(launcher, None, stop);
    if let Some(found) = listed.as_ref().ok().and_then(|devices| pick(devices, spec).ok()) {
        return Ok(found);
    }
    pick(&with_swiftshader(launcher, listed, stop)?, spec)
}

fn pick(devices: &[DeviceChoice], spec: &str) -> Result<DeviceChoice, DeviceError> {
    // lavapipe goes by the name of the rasteriser behind it.
    let part = spec.to_lowercase().replace("lavapipe", "llvmpipe");
    let is_meant = |&(index, device): &(usize, &DeviceChoice)| match spec.parse::<usize>() {
        // A number past the last index can still be part of a name, as in `4090`.
        Ok(wanted) if wanted < 100 => index == wanted,
        _ => [&device.description.name, &device.description.driver]
            .iter()
            .any(|name| name.to_lowercase().contains(&part)),
    };
    let meant: Vec<_> = devices.iter().enumerate().filter(is_meant).collect();
    let problem = match meant[..] {
        [(_, device)] => return Ok(device.clone()),
        [] => "no device matches",
        _ => "several devices match",
    };
    let lines = devices.iter().enumerate().map(|(index, device)| format!("\n  {index}: {device}"));
    Err(DeviceError(format!("{problem} `{spec}`. The devices are:{}", lines.collect::<String>())))
}

fn with_swiftshader(
    launcher: &Launcher,
    listed: Result<Vec<DeviceChoice>, DeviceError>,
    stop: &Stop,
) -> Result<Vec<DeviceChoice>, DeviceError> {
    let is_listed =
        listed.iter().flatten().any(|device| device.description.name.contains("SwiftShader"));
    // Whoever tells the loader which drivers to use gets no others.
    let is_restricted = launcher.wrapper.is_some()
        || ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].iter().any(|name| launcher.sets(name));
    let icd = swiftshader_icd().filter(|_| !is_listed && !is_restricted);
    match icd.and_then(|icd| ask_worker(launcher, Some(&icd), stop).ok()) {
        Some(more) => Ok([listed.unwrap_or_default(), more].concat()),
        None if has_own_driver(launcher) => listed,
        None => listed.map_err(|error| DeviceError(format!("{error}\n{INSTALL_ADVICE}"))),
    }
}

/// Whether the user means a driver of their own, and so has no use for advice to install another.
/// A variable that is only inherited, and names nothing that exists, does not show that.
fn has_own_driver(launcher: &Launcher) -> bool {
    let names_a_file = |list: OsString| std::env::split_paths(&list).any(|path| path.exists());
    let is_given = |&name: &&str| {
        launcher.env.contains_key(name) || std::env::var_os(name).is_some_and(names_a_file)
    };
    launcher.wrapper.is_some() || LOADER_VARIABLES.iter().any(is_given)
}

fn of_manifest(
    launcher: &Launcher,
    icd: &Path,
    stop: &Stop,
) -> Result<Vec<DeviceChoice>, DeviceError> {
    let failed = |why: &dyn fmt::Display| DeviceError(format!("{}: {why}", icd.display()));
    // Behind a launcher it may be on another machine.
    if launcher.wrapper.is_none() {
        std::fs::File::open(icd).map_err(|error| failed(&error))?;
    }
    let absolute = std::path::absolute(icd).map_err(|error| failed(&error))?;
    ask_worker(launcher, Some(&absolute), stop).map_err(|error| failed(&error))
}

fn ask_worker(
    launcher: &Launcher,
    icd: Option<&Path>,
    stop: &Stop,
) -> Result<Vec<DeviceChoice>, DeviceError> {
    let mut launcher = launcher.clone();
    // The loader keeps quiet about why a driver did not load, unless it is asked.
    if !launcher.sets("VK_LOADER_DEBUG") {
        let more = if tracing::enabled!(tracing::Level::DEBUG) { ",info,driver" } else { "" };
        launcher.env.insert("VK_LOADER_DEBUG".to_owned(), format!("error,warn{more}"));
    }
    let failed = |failure: Failure| DeviceError(without_repeats(&failure.in_full()));
    let mut process = launcher.start(icd).map_err(failed)?;
    let reply = process.ask(Request::List, &start_limits(stop)).map_err(failed)?;
    let choice =
        |(index, description)| DeviceChoice { description, icd: icd.map(Path::to_owned), index };
    match reply {
        Reply::Devices(devices) if !devices.is_empty() => {
            Ok(devices.into_iter().enumerate().map(choice).collect())
        }
        _ => Err(failed(Failure::Internal(NO_DEVICE.to_owned()).with_log(&process.log))),
    }
}

/// The loader reports each problem several times, with and without a label.
fn without_repeats(text: &str) -> String {
    let mut seen = BTreeSet::new();
    let is_new = |line: &&str| seen.insert(line.trim_start_matches("ERROR:").trim().to_owned());
    Vec::from_iter(text.lines().filter(is_new)).join("\n  ")
}
