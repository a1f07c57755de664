//! A SPIR-V to SPIR-V compiler under test, in front of another target.
//!
//! The compiler's output is validated and judged before the device gets it. So a fault of the
//! compiler is not taken for one of the driver, and cannot hang the device.

use std::path::Path;

use spvfuzz_ir::{Module, words_from_bytes};
use spvfuzz_job::{DeviceInfo, Job, tools};
use spvfuzz_reference::Refusal;

use crate::compiler::{Compiler, OUTPUT};
use crate::failure::Failure;
use crate::refinement;
use crate::target::{Mode, Output, Target, Test, Usage};

const GENERATOR_WORD: usize = 2;

/// A target behind a compiler.
pub(crate) struct Behind {
    pub compiler: Compiler,
    pub inner: Box<dyn Target>,
}

impl Behind {
    /// Whether the reason for which the compiler's output was refused keeps it off the device. If
    /// the input is no safer, the caller has chosen to run it regardless, as `exec` does.
    fn became_unsafe(&self, input: &Job, why: &Refusal) -> bool {
        let may_run = |why: &Refusal| why.allows_running(self.is_hardware());
        !may_run(why) && refinement::bounds(input, self.info()).err().is_none_or(|it| may_run(&it))
    }
}

impl Target for Behind {
    fn info(&self) -> &DeviceInfo {
        self.inner.info()
    }

    fn test(&mut self, test: &Test<'_>) -> Result<Output, Failure> {
        let job = self.translate(test)?;
        let is_changed = test.shaders().any(|own| !is_same(test.job, own, &job.shaders[own].words));
        if !is_changed && test.mode == Mode::Bound && self.inner.gives_bounds() {
            // The reference would only be held against itself.
            return Ok(Output::Compiled);
        }
        if is_changed && test.mode != Mode::Compile {
            let bounds = refinement::bounds(&job, self.info());
            refuse(
                refinement::meaning_fault(test.job, &bounds, self.info())
                    .map(Failure::UndefinedOutput),
            )?;
            let unjudged = |why| Failure::Unsupported(format!("after --via, {why}"));
            if test.mode == Mode::Bound && self.inner.gives_bounds() {
                return bounds.map(Output::Bounds).map_err(unjudged);
            }
            if let Err(why) = bounds
                && self.became_unsafe(test.job, &why)
            {
                self.inner.test(&Test { job: &job, mode: Mode::Compile, ..test.clone() })?;
                return Err(unjudged(why));
            }
        }
        match self.inner.test(&Test { job: &job, ..test.clone() }) {
            // The compiler has had its test, whatever the device behind it can take.
            Err(Failure::Unsupported(_)) if test.mode == Mode::Compile => Ok(Output::Compiled),
            // The job that was given kept to the rules, or it would not have come this far.
            Err(Failure::InvalidJob(why)) => {
                Err(Failure::Unsupported(format!("after --via, {why}")))
            }
            other => other,
        }
    }

    fn runs(&self) -> bool {
        self.inner.runs()
    }

    fn only_compiles(&self, job: &Job) -> Option<&'static str> {
        self.inner.only_compiles(job)
    }

    fn is_hardware(&self) -> bool {
        self.inner.is_hardware()
    }

    fn files_left(&self, test: &Test<'_>) -> Vec<(String, Vec<u8>)> {
        self.compiler.files_left(test)
    }

    fn restart(&mut self) {
        self.inner.restart();
    }

    fn take_usage(&mut self) -> Usage {
        self.inner.take_usage()
    }

    fn inner(&mut self) -> Option<&mut dyn Target> {
        Some(&mut *self.inner)
    }

    fn translate(&self, test: &Test<'_>) -> Result<Job, Failure> {
        let blame = |failure| match failure {
            Failure::Interrupted | Failure::Internal(_) | Failure::Unsupported(_) => failure,
            own => Failure::Via(Box::new(own)),
        };
        let mut job = test.job.clone();
        for shader in test.shaders() {
            let folder = self.compiler.compile(shader, test).map_err(blame)?;
            let words = read_output(&folder.path().join(OUTPUT)).map_err(blame)?;
            if !is_same(test.job, shader, &words) {
                check_output(&words).map_err(blame)?;
                job.shaders[shader].words = words.into();
                refuse(refinement::interface_fault(test.job, &job).map(Failure::InvalidOutput))?;
            }
        }
        Ok(job)
    }
}

fn refuse(fault: Option<Failure>) -> Result<(), Failure> {
    fault.map_or(Ok(()), |fault| Err(Failure::Via(Box::new(fault))))
}

/// But for the word that names the program which wrote it.
fn is_same(job: &Job, shader: usize, words: &[u32]) -> bool {
    let own = &job.shaders[shader].words;
    own.get(..GENERATOR_WORD) == words.get(..GENERATOR_WORD)
        && own.get(GENERATOR_WORD + 1..) == words.get(GENERATOR_WORD + 1..)
}

fn invalid(cause: &dyn ToString) -> Failure {
    Failure::InvalidOutput(cause.to_string())
}

fn read_output(path: &Path) -> Result<Vec<u32>, Failure> {
    if !path.exists() {
        return Err(invalid(&"it wrote no file"));
    }
    let bytes = spvfuzz_job::files::read(path).map_err(|error| invalid(&error))?;
    words_from_bytes(&bytes).map_err(|error| invalid(&error))
}

fn check_output(words: &[u32]) -> Result<(), Failure> {
    Module::from_words(words).map_err(|error| invalid(&error))?;
    match tools::validate(words) {
        Ok(()) => Ok(()),
        Err(error) if error.kind == tools::ErrorKind::Invalid => Err(invalid(&error.message)),
        Err(error) if error.kind == tools::ErrorKind::TooOld => {
            Err(Failure::Unsupported(format!("after --via, {error}")))
        }
        Err(error) => Err(Failure::Internal(error.to_string())),
    }
}
