//! An original module, and the variants made from it.

use std::sync::Arc;

use spvfuzz_ir::{Module, bytes_from_words, words_from_bytes};

use crate::kinds::Offers;
use crate::setting::Setting;
use crate::view::View;
use crate::{Error, Log, OpaqueBuffer};

/// A SPIR-V module to make variants of. Cheap to clone.
///
/// It has to pass `spirv-val` for Vulkan. Only its layout is checked here.
#[derive(Clone, Debug)]
pub struct Shader {
    module: Arc<Module>,
    hash: Arc<str>,
    offers: Arc<Offers>,
}

/// A module that means the same as its original, with the steps that made it.
#[derive(Clone, Debug)]
pub struct Variant {
    words: Vec<u32>,
    log: Log,
    buffer: Option<OpaqueBuffer>,
}

impl Shader {
    /// Reads the contents of a `.spv` file of either byte order.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_words(
            &words_from_bytes(bytes).map_err(|error| Error::Module(error.to_string()))?,
        )
    }

    /// Reads a module of SPIR-V 1.0 to 1.6.
    pub fn from_words(words: &[u32]) -> Result<Self, Error> {
        let module = Module::from_words(words).map_err(|error| Error::Module(error.to_string()))?;
        let hash = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&bytes_from_words(words)));
        Ok(Self { module: Arc::new(module), hash: hash.into(), offers: Arc::default() })
    }

    /// Applies a log's steps in order, skipping any whose precondition fails.
    pub fn replay(&self, log: &Log) -> Result<Variant, Error> {
        let (view, applied) = self.apply(log)?;
        Ok(Variant::new(view, applied))
    }

    pub(crate) fn module(&self) -> &Module {
        &self.module
    }

    /// What it can give as a donor. Its clones share this.
    pub(crate) fn offers(&self) -> &Offers {
        &self.offers
    }

    pub(crate) fn empty_log(&self, setting: Setting) -> Log {
        Log { original: self.hash.to_string(), setting, steps: Vec::new() }
    }

    /// The module after a log, and the log of the steps that applied.
    pub(crate) fn apply(&self, log: &Log) -> Result<(View, Log), Error> {
        if *log.original != *self.hash {
            let (wanted, given) = (&log.original, &self.hash);
            return Err(Error::Log(format!(
                "the log is for another module (hash {wanted}, not {given})"
            )));
        }
        let mut view = View::new(Module::clone(&self.module), log.setting.clone())?;
        let applied = log.subsequence(|index| {
            let step = &log.steps[index];
            step.transformation.try_apply(step.number, &mut view).is_some()
        });
        Ok((view, applied))
    }
}

impl Variant {
    pub(crate) fn new(view: View, log: Log) -> Self {
        let buffer = view.opaque.buffer();
        Self { words: view.into_module().to_words(), log, buffer }
    }

    /// The module's words.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The module as a little-endian `.spv` file.
    pub fn to_bytes(&self) -> Vec<u8> {
        bytes_from_words(&self.words)
    }

    /// The steps that were applied.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// The uniform buffer that a campaign's variant may need besides its original's resources.
    #[doc(hidden)]
    pub fn opaque_buffer(&self) -> Option<&OpaqueBuffer> {
        self.buffer.as_ref()
    }
}
