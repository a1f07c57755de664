//! Accesses past the end of a descriptor's range, in a job that asks for robust access.

use rustc_hash::FxHashSet;
use spvfuzz_job::{DescriptorKind, Job};

use super::{Actor, Space};
use crate::Refusal;
use crate::program::Object;
use crate::value::Scalar;

/// With `robustBufferAccess` alone, a read this near to one that is out of bounds may be so too.
const FRAY: usize = 16;

#[derive(Default)]
pub struct Robustness {
    is_on: bool,
    /// Set for `robustBufferAccess2`.
    is_tight: bool,
    /// Whether accesses outside an image are caught too.
    pub has_images: bool,
    /// Who has written out of bounds, and may read the same back.
    writers: FxHashSet<(Actor, Option<Space>)>,
    /// The ends of ranges that were read just past.
    frayed: FxHashSet<(Option<Space>, usize)>,
    pub has_learned: bool,
}

impl Robustness {
    pub fn of(job: &Job) -> Self {
        let is_tight = job.asks_for("robustBufferAccess2");
        let is_on = is_tight || job.asks_for("robustBufferAccess");
        let has_images = job.asks_for("robustImageAccess") || job.asks_for("robustImageAccess2");
        Self { is_on, is_tight, has_images, ..Self::default() }
    }

    pub fn is_on(&self) -> bool {
        self.is_on
    }

    /// Whether the device catches an access that ends at this offset.
    #[inline]
    pub fn catches(&self, object: &Object, end: usize) -> bool {
        self.is_on && end > object.len && object.kind.is_some()
    }

    /// Whether a read that ends within the range may be taken for one outside.
    #[inline]
    pub fn is_frayed(&self, object: &Object, end: usize) -> bool {
        self.is_on
            && end + FRAY > object.len
            && self.frayed.contains(&(object.space, object.start + object.len))
    }

    /// A device may round the range up.
    fn is_sure_to_catch(&self, object: &Object, start: usize) -> bool {
        let is_uniform =
            matches!(object.kind, Some(DescriptorKind::Uniform | DescriptorKind::UniformDynamic));
        self.is_tight && start >= object.len.next_multiple_of(if is_uniform { 256 } else { 4 })
    }

    pub fn read(&mut self, actor: Actor, object: &Object, start: usize) -> Scalar {
        if !self.is_tight && start < object.len + FRAY {
            self.has_learned |= self.frayed.insert((object.space, object.start + object.len));
        }
        let is_zero =
            self.is_sure_to_catch(object, start) && !self.writers.contains(&(actor, object.space));
        if is_zero { Scalar::ZERO } else { Scalar::ANY }
    }

    pub fn write(&mut self, actor: Actor, object: &Object, start: usize) -> Result<(), Refusal> {
        self.writers.insert((actor, object.space));
        let cause =
            "a write out of bounds, which this kind of robust access may let into the buffer";
        match self.is_sure_to_catch(object, start) {
            true => Ok(()),
            false => Err(Refusal::MaybeUndefined(cause.to_owned())),
        }
    }
}
