//! A results folder, held by one process at a time.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use spvfuzz_store::files;

use crate::state::plan::{self, Plan};

const DEFAULT_NAME: &str = "spvfuzz-out";

pub struct Folder {
    pub path: PathBuf,
    _lock: File,
}

impl Folder {
    /// With no path given, a new campaign takes the first free default name.
    pub fn claim(path: Option<&Path>, resume: bool) -> Result<Self> {
        let numbered = (2..).map(|number| format!("{DEFAULT_NAME}-{number}"));
        let mut defaults =
            std::iter::once(DEFAULT_NAME.to_owned()).chain(numbered).map(PathBuf::from);
        let path = path
            .map(Path::to_owned)
            .or_else(|| defaults.find(|path| resume || !path.exists()))
            .unwrap_or_default();
        files::create_folder(&path)?;
        let lock = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
        // Some network file systems cannot lock. The check below still keeps results from harm.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("{} is in use by another campaign", path.display());
        }
        let folder = Self { path, _lock: lock };
        let mut entries = fs::read_dir(&folder.path)?.flatten();
        let is_empty = entries.all(|entry| entry.file_name() == "campaign.json.part");
        match (is_empty, Self::plan_path(&folder.path).exists()) {
            (true, _) => Ok(folder),
            (false, true) if resume => Ok(folder),
            (false, true) => bail!(
                "{} already holds results: give --resume or another --out",
                folder.path.display()
            ),
            (false, false) => bail!("{} is not empty: give another --out", folder.path.display()),
        }
    }

    /// The folder with its plan. `None` if there is nothing to resume, and `--resume` starts afresh.
    pub fn plan_to_resume(path: Option<&Path>, resume: bool) -> Result<Option<(PathBuf, Plan)>> {
        let folder = path.unwrap_or(Path::new(DEFAULT_NAME));
        let stored = Self::plan_path(folder);
        let read = || Ok((folder.to_owned(), files::read_json(&stored, plan::FORMAT)?));
        (resume && stored.exists()).then(read).transpose()
    }

    /// A `--junit` file may go in a folder that is only about to be made: `--out`, or one above it.
    pub fn check_junit(junit: Option<&Path>, out: Option<&Path>) -> Result<()> {
        let Some(junit) = junit else { return Ok(()) };
        let [folder, out] = [&junit.with_file_name("."), out.unwrap_or(Path::new(DEFAULT_NAME))]
            .map(std::path::absolute);
        let (folder, out) = (folder?, out?);
        if !folder.exists() && out.starts_with(folder) {
            Ok(())
        } else {
            files::check_writable(junit)
        }
    }

    pub fn plan_path(folder: &Path) -> PathBuf {
        folder.join("campaign.json")
    }
}
