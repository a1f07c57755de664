//! Where the jobs of a corpus come from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use spvfuzz_generator::Features;
use spvfuzz_ir::Module;
use spvfuzz_job::corpus::{self, Loaded};
use spvfuzz_job::fossil::{Archive, Recorded};
use spvfuzz_job::synth::{self, Wishes};
use spvfuzz_job::{Command, DeviceInfo, Job, Pipeline, PipelineStage, Shader, Stage, amber};
use spvfuzz_store::files;

use crate::text::say;
use crate::{builtin, inputs};

const NO_DRAWS: &str = "the target runs no draw";

#[derive(Clone, Debug)]
pub enum Source {
    Builtin(&'static str),
    /// A script, or the first entry point of a bare module.
    File(PathBuf),
    /// A later entry point of a bare module, with its index in `synth::entry_points`.
    EntryPoint(PathBuf, usize, PipelineStage),
    /// The pipeline of this index in an archive.
    Pipeline(Arc<Archive>, usize),
    /// The generated program of this number, from 1 on.
    Program(u64, Features),
    /// A path that was found wanting before it was opened.
    Unreadable(corpus::Error),
}

/// What the paths that a user gave hold.
pub struct Corpus {
    pub sources: Vec<Source>,
    /// Files that look like shaders, in forms that are not read.
    pub passed_over: Vec<PathBuf>,
}

impl Corpus {
    /// The files under `paths`, or the built-in corpus if there are none.
    pub fn discover(paths: &[PathBuf]) -> anyhow::Result<Self> {
        if paths.is_empty() {
            let sources = builtin::scripts().map(Source::Builtin).collect();
            return Ok(Self { sources, passed_over: Vec::new() });
        }
        for path in paths {
            path.metadata().with_context(|| path.display().to_string())?;
        }
        let corpus::Found { entries, passed_over } = corpus::discover(paths);
        let sources = entries.into_iter().flat_map(|entry| match entry {
            Ok(path) if corpus::is_archive(&path) => pipelines_of(&path),
            Ok(path) => entry_points_of(path),
            Err(error) => vec![Source::Unreadable(error)],
        });
        Ok(Self { sources: sources.collect(), passed_over })
    }
}

fn entry_points_of(path: PathBuf) -> Vec<Source> {
    let later = corpus::later_entry_points(&path).into_iter();
    let later = later.map(|(index, stage)| Source::EntryPoint(path.clone(), index, stage));
    std::iter::once(Source::File(path.clone())).chain(later).collect()
}

fn pipelines_of(path: &Path) -> Vec<Source> {
    let refuse = |cause| vec![Source::Unreadable(corpus::Error::new(path, cause))];
    let archive = match Archive::open(path) {
        Ok(archive) => Arc::new(archive),
        Err(cause) => return refuse(cause),
    };
    if let Some(offset) = archive.index.broken_at {
        say(&format!("warning: {} is cut off or damaged from byte {offset} on", path.display()));
    }
    match archive.index.pipelines.len() {
        0 => refuse(synth::Error::bad("the archive holds no whole pipeline")),
        count => (0..count).map(|index| Source::Pipeline(archive.clone(), index)).collect(),
    }
}

/// The pipeline is compiled as it was recorded. Each stage also runs by itself, with inputs made up
/// for it, if all of them can.
fn pipeline_job(
    archive: &Archive,
    index: usize,
    set: &[(String, String)],
    (device, runs_draws): (&DeviceInfo, bool),
    seed: u64,
) -> Result<(Job, Vec<String>), synth::Error> {
    let Recorded { stages, recording } = archive.pipeline(archive.index.pipelines[index].1)?;
    let (mut parts, mut whole) = (Vec::new(), Job::default());
    let mut pipeline = Pipeline { name: "recorded".to_owned(), recording, ..Pipeline::default() };
    for (stage, words) in stages {
        let (name, words) = (stage.stage.extension(), Arc::<[u32]>::from(corpus::checked(words)?));
        pipeline.stages.push(PipelineStage { shader: whole.shaders.len(), ..stage.clone() });
        whole.shaders.push(Shader {
            name: name.to_owned(),
            words: words.clone(),
            generated: false,
        });
        parts.push((
            words,
            name,
            Wishes { stage: Some(stage), entry_point: 0, values: set.to_vec() },
        ));
    }
    let is_draw = pipeline.recording.as_ref().map(|own| own.draw.is_some());
    whole.pipelines.push(pipeline);
    let compiled = |why: String| Job {
        commands: vec![Command::Compile { pipeline: 0, why }],
        ..whole.clone()
    };
    if is_draw == Some(true) && !runs_draws {
        return Ok((compiled(NO_DRAWS.to_owned()), Vec::new()));
    }
    let mut unmet = Vec::from_iter(set.iter().map(|(name, _)| name.clone()));
    let job = |(words, name, wishes): &(Arc<[u32]>, &str, _)| {
        let (job, lacking) = inputs::job_for(words.clone(), name, wishes, device, seed)?;
        unmet.retain(|name| lacking.contains(name));
        Ok(job)
    };
    let mut jobs: Vec<Job> = parts.iter().map(job).collect::<Result<_, synth::Error>>()?;
    if let Some(why) = jobs.iter().find_map(Job::only_compiles).map(str::to_owned) {
        let each = parts.iter().map(|(words, name, wishes)| {
            synth::compiling(words.clone(), name, wishes, why.clone())
        });
        jobs = if is_draw.is_some() { Vec::new() } else { each.collect::<Result<_, _>>()? };
        jobs.extend(is_draw.map(|_| compiled(why)));
    } else {
        jobs.extend(is_draw.map(|_| compiled("it is recorded without its inputs".to_owned())));
    }
    let joined = jobs.into_iter().reduce(Job::followed_by).map(|job| (job, unmet));
    joined.ok_or_else(|| synth::Error::unsupported("a pipeline with no shader"))
}

/// For a job that ends with a recorded pipeline, one that has only that pipeline's stages, each by itself.
pub fn without_recording(job: &Job) -> Option<Job> {
    let (Command::Compile { pipeline, why }, others) = job.commands.split_last()? else {
        return None;
    };
    let pipeline = Some(&job.pipelines[*pipeline]).filter(|own| own.recording.is_some())?;
    if !others.is_empty() {
        return Some(Job { commands: others.to_vec(), ..job.clone() });
    }
    let alone = |own: &PipelineStage| {
        let Shader { name, words, .. } = &job.shaders[own.shader];
        let wishes =
            Wishes { stage: Some(PipelineStage { shader: 0, ..own.clone() }), ..Wishes::default() };
        synth::compiling(words.clone(), name, &wishes, why.clone()).ok()
    };
    pipeline.stages.iter().filter_map(alone).reduce(Job::followed_by)
}

/// `SHADER.set`, with `NAME=VALUE` on each line.
fn values_beside(shader: &Path) -> Result<Vec<(String, String)>, synth::Error> {
    let path = shader.with_added_extension("set");
    if !path.exists() {
        return Ok(Vec::new());
    }
    let text = files::read_text(&path).map_err(|cause| synth::Error::bad(format!("{cause:#}")))?;
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or(line).trim());
    let pair = |line: &str| {
        let bad = || synth::Error::bad(format!("{}: `{line}` is not NAME=VALUE", path.display()));
        let (name, value) = line.split_once('=').ok_or_else(bad)?;
        Ok((name.trim().to_owned(), value.to_owned()))
    };
    lines.filter(|line| !line.is_empty()).map(pair).collect()
}

impl Source {
    /// Of the file's own bytes, without the files that it names.
    pub fn hash(&self) -> String {
        let bytes = match self {
            Self::Builtin(name) => builtin::read(name),
            // Its path holds a hash of all that it is made of.
            Self::Pipeline(..) => Ok(Vec::new()),
            Self::EntryPoint(path, ..) => spvfuzz_job::files::read(path),
            _ => spvfuzz_job::files::read(&self.path()),
        };
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&bytes.unwrap_or_default()))
    }

    pub fn path(&self) -> PathBuf {
        match self {
            Self::Builtin(name) => Path::new("builtin").join(name),
            Self::Program(number, _) => format!("generated/program-{number}").into(),
            Self::Pipeline(archive, index) => {
                format!("{}#{:016x}", archive.path.display(), archive.index.pipelines[*index].0)
                    .into()
            }
            Self::EntryPoint(path, _, PipelineStage { entry_point, stage, .. }) => {
                format!("{}#{entry_point}.{}", path.display(), stage.extension()).into()
            }
            Self::File(path) | Self::Unreadable(corpus::Error { path, .. }) => path.clone(),
        }
    }

    /// Whether it is one entry point of a module whose others are sources of their own.
    pub fn is_bare_module(&self) -> bool {
        matches!(self, Self::File(path) | Self::EntryPoint(path, ..) if corpus::is_module(path))
    }

    pub fn label(&self) -> String {
        self.path().display().to_string()
    }

    /// A script's job, or one made from `seed` for a bare shader or a program.
    pub fn load(&self, device: &DeviceInfo, seed: u64) -> Result<Job, corpus::Error> {
        Ok(self.load_with(&[], (device, true), seed)?.0)
    }

    /// With the values of `--set`. Also gives the names of those that it has nothing for. Unless the
    /// device runs draws, a shader is not edited to show its outputs.
    pub fn load_with(
        &self,
        set: &[(String, String)],
        (device, runs_draws): (&DeviceInfo, bool),
        seed: u64,
    ) -> Result<(Job, Vec<String>), corpus::Error> {
        let blame = |cause| corpus::Error::new(&self.path(), cause);
        let job = match self {
            Self::Unreadable(error) => Err(error.clone()),
            Self::Pipeline(archive, index) => {
                return pipeline_job(archive, *index, set, (device, runs_draws), seed)
                    .map_err(blame);
            }
            Self::Program(number, features) => {
                let seed = xxhash_rust::xxh3::xxh3_64_with_seed(&number.to_le_bytes(), seed);
                Ok(spvfuzz_generator::generate(seed, features))
            }
            Self::Builtin(name) => {
                let text = builtin::read(name).unwrap_or_default();
                amber::parse_with(&String::from_utf8_lossy(&text), &builtin::read).map_err(blame)
            }
            Self::File(path) | Self::EntryPoint(path, ..) => match corpus::load(path)? {
                Loaded::Script(job) => Ok(job),
                Loaded::Module(words) => {
                    let beside = values_beside(path).map_err(blame)?;
                    let entry_point =
                        if let Self::EntryPoint(_, index, _) = self { *index } else { 0 };
                    let wishes =
                        Wishes { stage: None, entry_point, values: [&beside, set].concat() };
                    let module =
                        Module::from_words(&words).map_err(|it| blame(synth::Error::bad(it)))?;
                    let stage = synth::entry_points(&module).get(entry_point).map(|own| own.stage);
                    if !runs_draws
                        && stage.is_some_and(|own| !matches!(own, Stage::Compute | Stage::Fragment))
                    {
                        let job =
                            synth::compiling(words.into(), "shader", &wishes, NO_DRAWS.to_owned());
                        return Ok((job.map_err(blame)?, Vec::new()));
                    }
                    let (job, unmet) =
                        inputs::job_for(words.into(), "shader", &wishes, device, seed)
                            .map_err(blame)?;
                    return match beside.iter().find(|(name, _)| unmet.contains(name)) {
                        Some((name, _)) => Err(blame(synth::Error::bad(format!(
                            "its .set file names {name}, which it does not have"
                        )))),
                        None => Ok((job, unmet)),
                    };
                }
            },
        };
        // A script fixes its own values, so it has none to set.
        job.map(|job| (job, set.iter().map(|(name, _)| name.clone()).collect()))
    }
}
