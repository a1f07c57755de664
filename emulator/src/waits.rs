//! Tracks the loads that a wave has not waited for.
//!
//! The emulator finishes a load at once. A GPU does not, so code that uses the register before an
//! `s_waitcnt` gets the old value now and then. This finds that mistake on every run.

use std::collections::VecDeque;

use crate::instruction::Span;

/// A counter has six bits, so the hardware stalls rather than have more operations outstanding.
const MAX_OUTSTANDING: usize = 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Buffer, global and scratch loads, which return in order.
    Vector,
    /// LDS operations, which finish in order, and share their counter with scalar loads.
    Lds,
    /// Scalar loads, which return in any order.
    Scalar,
}

/// For each queue, the registers and lanes that its operations will write, oldest first.
#[derive(Default)]
pub struct Outstanding([VecDeque<(Span, u64)>; 3]);

impl Outstanding {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(VecDeque::is_empty)
    }

    pub fn issue(&mut self, queue: Queue, destination: Span, lanes: u64) {
        self.0[queue as usize].push_back((destination, lanes));
        self.keep(queue, MAX_OUTSTANDING);
    }

    pub fn wait_vmcnt(&mut self, count: u32) {
        self.keep(Queue::Vector, count as usize);
    }

    pub fn wait_lgkmcnt(&mut self, count: u32) {
        self.keep(Queue::Lds, count as usize);
        if count == 0 {
            self.keep(Queue::Scalar, 0);
        }
    }

    fn keep(&mut self, queue: Queue, newest: usize) {
        let queue = &mut self.0[queue as usize];
        queue.drain(..queue.len().saturating_sub(newest));
    }

    /// The name of a register in `used` that a load may still write in one of these lanes.
    pub fn conflict(&self, used: &Span, lanes: u64) -> Option<String> {
        let (load, _) = self.0.iter().flatten().find(|(load, load_lanes)| {
            load.start.max(used.start) < load.end.min(used.end) && load_lanes & lanes != 0
        })?;
        Some(crate::trace::name(load.start.max(used.start) / 2))
    }
}
