//! The order in which alarms are examined.
//!
//! Alarms that look alike stand in one line. While one of them is being worked out the rest wait,
//! since most will then be known for copies at the cost of one run.

use std::collections::{BTreeMap, BTreeSet};

use spvfuzz_triage::{Kind, Signature};

use super::examine::Cut;
use super::journal::{AlarmId, ShaderId};

/// A target, and on it a signature or else the shader of a mismatch.
type Key = (usize, Result<String, ShaderId>);

#[derive(Default)]
struct Line {
    /// Each with its weight.
    alarms: BTreeSet<(u64, AlarmId)>,
    is_hang: bool,
    taken: u64,
    /// Those that may still turn into a finding which the rest are copies of.
    leaders: BTreeSet<AlarmId>,
}

#[derive(Default)]
pub struct Queue {
    lines: BTreeMap<Key, Line>,
    /// Where the alarms that have been taken came from.
    taken: BTreeMap<AlarmId, Key>,
    cuts: BTreeMap<AlarmId, Box<Cut>>,
    /// Those with cuts, the oldest first.
    begun: Vec<AlarmId>,
    cuts_taken: u64,
}

/// What there is time for.
#[derive(Clone, Copy)]
pub struct Scope {
    pub cuts: bool,
    /// Each run of a hang takes a whole time limit.
    pub hangs: bool,
    /// Whether what is new has to be confirmed before anything more is cut down.
    pub is_urgent: bool,
    /// Small alarms then go first, but every other cut is the oldest, so that none waits for good.
    pub is_timed: bool,
}

/// The first goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Urgent,
    Promising,
    Doubtful,
    Hang,
    LikelyCopy { earlier: u64 },
}

impl Queue {
    /// Of alarms that are otherwise equal, the one of least weight goes first.
    pub fn push(&mut self, id: AlarmId, signature: Option<&Signature>, weight: u64) {
        let key = (id.target, signature.map(Signature::to_string).ok_or(id.shader));
        let line = self.lines.entry(key).or_default();
        line.is_hang = signature.is_some_and(|signature| signature.kind == Kind::Hang);
        line.alarms.insert((weight, id));
    }

    /// How many lines nobody has looked at, hangs aside.
    pub fn unseen(&self) -> usize {
        self.lines
            .values()
            .filter(|line| line.taken == 0 && !line.is_hang && !line.alarms.is_empty())
            .count()
    }

    pub fn drop_file(&mut self, file: usize) {
        for line in self.lines.values_mut() {
            line.alarms.retain(|(_, id)| id.shader.file != file);
            line.leaders.retain(|id| id.shader.file != file);
        }
        self.begun.retain(|id| id.shader.file != file);
        self.cuts.retain(|id, _| id.shader.file != file);
    }

    pub fn best(&self, scope: Scope, is_at_hand: impl Fn(AlarmId) -> bool) -> Option<AlarmId> {
        let open = self.lines.values().filter(|line| line.leaders.is_empty());
        let alarms = open.filter_map(|line| {
            let &(weight, id) = line.alarms.first().filter(|(_, id)| is_at_hand(*id))?;
            let rank = match line.taken {
                0 if line.is_hang => Rank::Hang,
                0 if scope.is_urgent => Rank::Urgent,
                0 => Rank::Promising,
                earlier => Rank::LikelyCopy { earlier },
            };
            Some((rank, weight, id))
        });
        let cuts = self.cuts.iter().filter(|_| scope.cuts).map(|(&id, cut)| {
            let rank = match Kind::of(&cut.inquiry.alarm.symptom) {
                Kind::Hang => Rank::Hang,
                _ if cut.inquiry.is_confirmed() => Rank::Promising,
                _ => Rank::Doubtful,
            };
            let is_due = self.cuts_taken % 2 == 1 && self.begun.first() == Some(&id);
            let weight = size_of_val(cut.inquiry.variant.words()) as u64;
            (rank, if is_due && scope.is_timed { 0 } else { weight }, id)
        });
        let possible = alarms.chain(cuts).filter(|(rank, ..)| scope.hangs || *rank != Rank::Hang);
        possible.min().map(|(.., id)| id)
    }

    /// Takes what [`Self::best`] gave, with its cut if it has begun.
    pub fn take(&mut self, id: AlarmId) -> Option<Box<Cut>> {
        let is_first = |line: &Line| line.alarms.first().is_some_and(|(_, own)| *own == id);
        if let Some((key, line)) = self.lines.iter_mut().find(|(_, line)| is_first(line)) {
            line.alarms.pop_first();
            line.leaders.extend((line.taken == 0).then_some(id));
            line.taken += 1;
            self.taken.insert(id, key.clone());
        }
        self.begun.retain(|&own| own != id);
        self.cuts.remove(&id).inspect(|_| self.cuts_taken += 1)
    }

    pub fn put_back(&mut self, id: AlarmId, cut: Box<Cut>) {
        if let Some(line) = self.taken.get(&id).and_then(|key| self.lines.get_mut(key)) {
            line.leaders.insert(id);
        }
        self.begun.push(id);
        self.cuts.insert(id, cut);
    }

    /// For an alarm that was taken, and needs no more turns.
    pub fn release(&mut self, id: AlarmId) {
        if let Some(line) = self.taken.remove(&id).and_then(|key| self.lines.get_mut(&key)) {
            line.leaders.remove(&id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_lines_go_first_and_copies_wait_for_their_leader() {
        let id =
            |file, variant| AlarmId { shader: ShaderId { file, shader: 0 }, variant, target: 0 };
        let (mut queue, hang) = (Queue::default(), "hang: running".parse().unwrap());
        queue.push(id(0, 1), None, 50);
        queue.push(id(0, 2), None, 20);
        queue.push(id(1, 1), None, 90);
        queue.push(id(2, 1), Some(&hang), 1);
        let next = |queue: &mut Queue, hangs| {
            let best =
                queue.best(Scope { cuts: true, hangs, is_urgent: false, is_timed: true }, |_| true);
            best.inspect(|&id| drop(queue.take(id)))
        };
        assert_eq!(
            [(); 3].map(|()| next(&mut queue, false)),
            [Some(id(0, 2)), Some(id(1, 1)), None]
        );
        queue.release(id(0, 2));
        assert_eq!(
            [(); 3].map(|()| next(&mut queue, true)),
            [Some(id(2, 1)), Some(id(0, 1)), None]
        );
    }
}
