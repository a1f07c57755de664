//! Telling work to end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// Raised once its flag is set, from any thread or a signal handler, or its deadline has passed.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    pub flag: Arc<AtomicBool>,
    pub deadline: Option<Instant>,
}

impl Stop {
    pub fn raise(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.flag.load(Ordering::Relaxed) || self.deadline.is_some_and(|end| Instant::now() >= end)
    }
}
