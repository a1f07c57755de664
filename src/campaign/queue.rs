//! The order in which alarms are examined.
//!
//! Alarms that look alike share a bucket. While one of them is being worked out the others wait,
//! because most of them will then be recognised as duplicates at the cost of one run.

use std::collections::{BTreeMap, BTreeSet};

use spvfuzz_harness::runner::{Fingerprint, Kind};
use spvfuzz_triage::Triage;

use crate::state::ids::{AlarmId, SeedId, TestId};
use crate::state::journal::Raised;

/// A target and a fingerprint. All mismatches have one fingerprint, so they also go by their original.
type BucketKey = (usize, Fingerprint, Option<TestId>);

#[derive(Default)]
struct Bucket {
    /// Each with its weight.
    alarms: BTreeSet<(u64, AlarmId)>,
    is_hang: bool,
    taken: u64,
    /// The members that may still become a finding which the others are duplicates of.
    blocking: BTreeSet<AlarmId>,
}

#[derive(Default)]
pub struct Queue {
    buckets: BTreeMap<BucketKey, Bucket>,
    /// Where the alarms that have been taken came from.
    taken: BTreeMap<AlarmId, BucketKey>,
    /// The alarms whose triage has begun, the oldest first.
    paused: Vec<(AlarmId, Box<Triage>)>,
    resumptions: u64,
}

/// What there is time for.
#[derive(Clone, Copy)]
pub struct Scope {
    pub reductions: bool,
    /// Each run of a hang takes a whole time limit.
    pub hangs: bool,
    /// Whether new alarms have to be confirmed before anything more is reduced.
    pub is_urgent: bool,
    /// Small alarms then go first, but every other reduction is the oldest, so that none starves.
    pub is_timed: bool,
}

/// The first goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Urgent,
    Promising,
    Doubtful,
    Hang,
    LikelyDuplicate { earlier: u64 },
}

impl Queue {
    /// Of alarms that are otherwise equal, the one of least weight goes first.
    pub fn push(&mut self, id: AlarmId, raised: &Raised, weight: u64) {
        let original = (raised.kind == Kind::Mismatch).then(|| id.test.original());
        let bucket =
            self.buckets.entry((id.target, raised.fingerprint.clone(), original)).or_default();
        bucket.is_hang = raised.kind == Kind::Hang;
        bucket.alarms.insert((weight, id));
    }

    /// How many buckets nobody has looked at, without the hangs.
    pub fn unseen(&self) -> usize {
        let is_unseen = |own: &&Bucket| own.taken == 0 && !own.is_hang && !own.alarms.is_empty();
        self.buckets.values().filter(is_unseen).count()
    }

    pub fn drop_seed(&mut self, seed: SeedId) {
        for bucket in self.buckets.values_mut() {
            bucket.alarms.retain(|(_, id)| id.test.seed != seed);
            bucket.blocking.retain(|id| id.test.seed != seed);
        }
        self.paused.retain(|(id, _)| id.test.seed != seed);
    }

    pub fn best(&self, scope: Scope, is_available: impl Fn(AlarmId) -> bool) -> Option<AlarmId> {
        let open = self.buckets.values().filter(|bucket| bucket.blocking.is_empty());
        let alarms = open.filter_map(|bucket| {
            let &(weight, id) = bucket.alarms.first().filter(|(_, id)| is_available(*id))?;
            let rank = match bucket.taken {
                0 if bucket.is_hang => Rank::Hang,
                0 if scope.is_urgent => Rank::Urgent,
                0 => Rank::Promising,
                earlier => Rank::LikelyDuplicate { earlier },
            };
            Some((rank, weight, id))
        });
        let paused = self.paused.iter().enumerate().filter(|_| scope.reductions);
        let paused =
            paused.filter(|(_, (id, _))| is_available(*id)).map(|(index, (id, triage))| {
                let (rank, bytes) = match triage.outlook() {
                    (Kind::Hang, _, bytes) => (Rank::Hang, bytes),
                    (_, true, bytes) => (Rank::Promising, bytes),
                    (_, false, bytes) => (Rank::Doubtful, bytes),
                };
                let is_due = scope.is_timed && index == 0 && self.resumptions % 2 == 1;
                (rank, if is_due { 0 } else { bytes as u64 }, *id)
            });
        let possible = alarms.chain(paused).filter(|(rank, ..)| scope.hangs || *rank != Rank::Hang);
        possible.min().map(|(.., id)| id)
    }

    /// Takes the triage of an alarm, if that has begun.
    pub fn resume(&mut self, id: AlarmId) -> Option<Box<Triage>> {
        let index = self.paused.iter().position(|(own, _)| *own == id)?;
        self.resumptions += 1;
        Some(self.paused.remove(index).1)
    }

    /// Takes a new alarm that [`Self::best`] gave.
    pub fn take(&mut self, id: AlarmId) {
        let is_first = |bucket: &Bucket| bucket.alarms.first().is_some_and(|(_, own)| *own == id);
        if let Some((key, bucket)) = self.buckets.iter_mut().find(|(_, own)| is_first(own)) {
            bucket.alarms.pop_first();
            bucket.blocking.extend((bucket.taken == 0).then_some(id));
            bucket.taken += 1;
            self.taken.insert(id, key.clone());
        }
    }

    pub fn pause(&mut self, id: AlarmId, triage: Box<Triage>) {
        if let Some(bucket) = self.taken.get(&id).and_then(|key| self.buckets.get_mut(key)) {
            bucket.blocking.insert(id);
        }
        self.paused.push((id, triage));
    }

    /// Lets go of an alarm that was taken and needs no more work.
    pub fn release(&mut self, id: AlarmId) {
        if let Some(bucket) = self.taken.remove(&id).and_then(|key| self.buckets.get_mut(&key)) {
            bucket.blocking.remove(&id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_buckets_go_first_and_duplicates_wait_for_the_first_member() {
        let test = |file, variant| TestId { seed: SeedId::File(file), shader: 0, variant };
        let id = |file, variant| AlarmId { test: test(file, variant), target: 0 };
        let raised = |kind, fingerprint| Raised { target: 0, kind, fingerprint, seconds: None };
        let (mut queue, wrong) =
            (Queue::default(), raised(Kind::Mismatch, Fingerprint::WrongOutput));
        queue.push(id(0, 1), &wrong, 50);
        queue.push(id(0, 2), &wrong, 20);
        queue.push(id(1, 1), &wrong, 90);
        queue.push(id(2, 1), &raised(Kind::Hang, Fingerprint::Bare("running".to_owned())), 1);
        let next = |queue: &mut Queue, hangs| {
            let scope = Scope { reductions: true, hangs, is_urgent: false, is_timed: true };
            queue.best(scope, |_| true).inspect(|&id| queue.take(id))
        };
        let first = [(); 3].map(|()| next(&mut queue, false));
        assert_eq!(first, [Some(id(0, 2)), Some(id(1, 1)), None]);
        queue.release(id(0, 2));
        let then = [(); 3].map(|()| next(&mut queue, true));
        assert_eq!(then, [Some(id(2, 1)), Some(id(0, 1)), None]);
    }
}
