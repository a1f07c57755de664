//! What `--device`, the flags beside it or a target file says a target is, and opening it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use spvfuzz_job::DeviceInfo;
use spvfuzz_process::Stop;
use spvfuzz_reference::Reference;
use spvfuzz_worker::protocol::Environment;

use crate::command_line::CommandLine;
use crate::compiler::{Compiler, Offline};
use crate::pass_control::PassControl;
use crate::settings::{Flags, Restrictions, has_extension, parse_variable};
use crate::target::Target;
use crate::target_file::{self, Settings};
use crate::via::Behind;
use crate::worker::{self, Launcher, Options, Worker};

/// That of lavapipe on most processors.
const REFERENCE_SUBGROUP_SIZE: u32 = 8;

/// Makes one more of a target, for another thread. Its process starts with its first test.
pub type Maker = Arc<dyn Fn() -> Box<dyn Target> + Send + Sync>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    /// The target file, as it was named.
    pub file: Option<String>,
    /// An index, part of a name, a driver's manifest, or `reference`.
    pub device: String,
    /// What signatures call the compiler, in place of the device's or the command's own name.
    pub name: Option<String>,
    pub env: Environment,
    /// The variables whose paths were made absolute, as the target file has them.
    pub relative_env: Environment,
    /// Variables that each choose a GPU model. The first holds unless `env` has one.
    pub models: Vec<(String, String)>,
    pub via: Option<CommandLine>,
    pub launcher: Option<CommandLine>,
    /// The worker program's path on the far side of the launcher.
    pub worker: Option<String>,
    /// A folder with copies of the libraries that are on the far side of the launcher.
    pub symbols: Option<String>,
    /// Takes the device's place.
    pub compiler: Option<CommandLine>,
    pub compile_only: bool,
    /// Each `KEY=VALUE` turns part of the compiler off.
    pub switches: Vec<String>,
    pub passes: Option<PassControl>,
    pub restrictions: Restrictions,
    /// Whether it is the build that failures are compared with, and is not itself under test.
    pub is_baseline: bool,
}

impl Setup {
    /// `spec` is what `--device` takes. The flags go before a target file's own.
    pub fn new(spec: &str, flags: &Flags) -> Result<Self> {
        let setup = match has_extension(spec, "toml") {
            true => Self::of_file(spec).with_context(|| spec.to_owned())?,
            false => Self { device: spec.to_owned(), ..Self::default() },
        };
        setup.with(flags, Path::new("."))
    }

    /// The build that `--baseline` names, for this one. A command takes the place of this one's own.
    /// A device gets `--env` and `--launcher` too, unless its target file has its own.
    pub fn baseline(&self, spec: &str, flags: &Flags) -> Result<Self> {
        let line = |needs| CommandLine::new("--baseline", spec, needs, Path::new("."));
        let mut setup = Self { file: None, ..self.clone() };
        if !spec.contains("{in}") {
            let shared = Flags { env: flags.env.clone(), ..Flags::default() };
            let own = Self::new(spec, &Flags::default())?;
            setup = Self::new(spec, &shared)?;
            setup.env.extend(own.env);
            setup.relative_env = own.relative_env;
            if setup.launcher.is_none() && flags.launcher.is_some() && setup.is_vulkan() {
                setup.launcher.clone_from(&self.launcher);
                setup.worker = setup.worker.or(self.worker.clone());
            }
            setup.compile_only |= self.compile_only;
        } else if self.compiler.is_some() && (self.via.is_none() || !spec.contains("{out}")) {
            setup.compiler = Some(line(&["{in}"])?);
        } else {
            setup.via = Some(line(&["{in}", "{out}"])?);
        }
        let only_compiles = |own: &Self| own.compile_only || own.compiler.is_some();
        ensure!(
            self.compiler.is_some() == setup.compiler.is_some()
                && (only_compiles(self) || !only_compiles(&setup)),
            "--baseline {spec} is another kind of target than the one under test"
        );
        Ok(Self { is_baseline: true, ..setup })
    }

    fn of_file(path: &str) -> Result<Self> {
        let Settings { device, name, flags, models, symbols, passes, restrictions, folder } =
            target_file::read(path)?;
        let file = Some(path.to_owned());
        let mut setup =
            Self { file, device, name, models, symbols, passes, restrictions, ..Self::default() }
                .with(&flags, &folder)?;
        let folder = folder.canonicalize()?;
        for (key, value) in &mut setup.env {
            let absolute = target_file::with_absolute_paths(key, value, &folder);
            if absolute != *value {
                setup.relative_env.insert(key.clone(), std::mem::replace(value, absolute));
            }
        }
        Ok(setup)
    }

    fn with(mut self, flags: &Flags, folder: &Path) -> Result<Self> {
        let line = |option, given: &Option<String>, needs| {
            given.as_ref().map(|given| CommandLine::new(option, given, needs, folder)).transpose()
        };
        self.env.extend(flags.env.clone());
        self.relative_env.retain(|key, _| !flags.env.contains_key(key));
        self.via = line("--via", &flags.via, &["{in}", "{out}"])?.or(self.via);
        self.launcher = line("--launcher", &flags.launcher, &[])?.or(self.launcher);
        self.worker = flags.worker.clone().or(self.worker);
        self.compiler = line("--compiler", &flags.compiler, &["{in}"])?.or(self.compiler);
        for switch in &flags.switches {
            parse_variable(switch)?;
            self.switches.extend((!self.switches.contains(switch)).then(|| switch.clone()));
        }
        self.compile_only |= flags.compile_only;
        ensure!(
            (self.launcher.is_none() && self.worker.is_none()) || self.is_vulkan(),
            "--launcher and --worker start a Vulkan device's workers, and this target has none"
        );
        Ok(self)
    }

    /// Chooses one of its models by a seed, unless a variable has already chosen.
    pub fn choose_model(&mut self, seed: u64) {
        if let Some(index) = seed.checked_rem(self.models.len() as u64) {
            let (key, value) = self.models[index as usize].clone();
            self.env.entry(key).or_insert(value);
        }
    }

    /// The same target, on another of its models that these variables choose.
    pub fn on_model_of(&self, env: &Environment) -> Option<Self> {
        let is_chosen = |(key, value): &&(String, String)| {
            env.get(key) == Some(value) && self.env.get(key) != Some(value)
        };
        let mut other = self.clone();
        other.env.extend([self.models.iter().find(is_chosen)?.clone()]);
        Some(other)
    }

    /// The variables as the user wrote them, which is the same wherever the target file is kept.
    pub fn written_env(&self) -> Environment {
        self.env.clone().into_iter().chain(self.relative_env.clone()).collect()
    }

    pub fn is_vulkan(&self) -> bool {
        self.compiler.is_none() && !self.is_reference()
    }

    fn is_reference(&self) -> bool {
        self.device.eq_ignore_ascii_case("reference")
    }

    /// The driver's manifest, if that is how the device was named.
    pub fn icd(&self) -> Option<String> {
        let path = std::path::absolute(&self.device).ok()?;
        has_extension(&self.device, "json").then(|| path.display().to_string())
    }

    /// How its workers start, if `plain` is how others do.
    pub fn worker_launcher(&self, plain: &Launcher) -> Result<Launcher> {
        let mut setup = self.clone();
        setup.choose_model(0);
        let Self { env, launcher: wrapper, worker: far_program, symbols, .. } = setup;
        ensure!(
            far_program.is_none() || wrapper.is_some(),
            "--worker is a path on the far side of --launcher, which is not given; \
            to run it on this machine, add `--launcher env`"
        );
        let symbols = symbols.map(PathBuf::from);
        Ok(Launcher { env, wrapper, far_program, symbols, ..plain.clone() })
    }

    /// Finds the device and tries it out. A compiler gets `timeout`, though a test may ask for less.
    pub fn open(&self, launcher: &Launcher, timeout: Duration, stop: &Stop) -> Result<Maker> {
        let compiler = |option, line: &CommandLine| {
            let (env, unsupported) = (self.env.clone(), self.restrictions.unsupported.clone());
            Compiler { option, line: line.clone(), env, unsupported, timeout }
        };
        let reference = || Reference::new(REFERENCE_SUBGROUP_SIZE);
        let device: Maker = if let Some(line) = &self.compiler {
            let (name, driver) = (line.command.clone(), "an offline compiler".to_owned());
            let info = DeviceInfo { name, driver, ..reference().info().clone() };
            let compiler = compiler("--compiler", line);
            Arc::new(move || Box::new(Offline { compiler: compiler.clone(), info: info.clone() }))
        } else if self.is_reference() {
            Arc::new(move || Box::new(reference()))
        } else {
            let launcher = self.worker_launcher(launcher)?;
            let choice = worker::find_device(&launcher, &self.device, stop)?;
            let options = Options { compile_only: self.compile_only, ..Options::default() };
            let first = Worker::start(&launcher, &choice, options, stop)?.sibling();
            Arc::new(move || Box::new(first.sibling()))
        };
        let Some(via) = self.via.as_ref().map(|line| compiler("--via", line)) else {
            return Ok(device);
        };
        Ok(Arc::new(move || Box::new(Behind { compiler: via.clone(), inner: device() })))
    }
}
