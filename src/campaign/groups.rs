//! The findings so far, and which of them a new alarm belongs to.

use std::collections::{BTreeMap, BTreeSet};

use spvfuzz_triage::{DeviceRecord, Finding, Kind, Signature};

use super::journal::{Hit, ShaderId};

/// After this many alarms have reduced to one mismatch, more like them are not reduced.
const SETTLED_MEMBERS: usize = 3;
/// Each shortcut costs one run of the device.
const MAX_SHORTCUTS: usize = 4;

pub struct Group {
    pub finding: Finding,
    pub count: u64,
    /// The alarms that were examined in full: their shader, and the kinds in their shrunk log.
    members: BTreeSet<(ShaderId, BTreeSet<String>)>,
}

/// A cheap way to recognise a mismatch: the alarm belongs to `finding` if it persists with only the
/// steps of these kinds, and the shader then has what `signature` needs.
pub struct Shortcut {
    pub finding: String,
    pub kinds: BTreeSet<String>,
    pub signature: Option<Signature>,
}

#[derive(Default)]
pub struct Groups(BTreeMap<String, Group>);

impl Groups {
    pub fn iter(&self) -> impl Iterator<Item = &Group> {
        self.0.values()
    }

    pub fn contains(&self, id: &str) -> bool {
        self.0.contains_key(id)
    }

    pub fn insert(&mut self, finding: Finding) {
        self.0.entry(finding.id.clone()).or_insert(Group {
            finding,
            count: 0,
            members: BTreeSet::new(),
        });
    }

    /// Forgets which alarms came from a file that has changed.
    pub fn forget(&mut self, file: usize) {
        self.0.values_mut().for_each(|group| group.members.retain(|(own, _)| own.file != file));
    }

    /// `alarms` is 0 for one that has been counted for this finding before.
    pub fn count(&mut self, shader: ShaderId, hit: &Hit, alarms: u64) {
        if let Some(group) = self.0.get_mut(&hit.finding) {
            group.count += alarms;
            group.members.extend(hit.kinds.clone().map(|kinds| (shader, kinds)));
        }
    }

    /// The kinds of the steps that a finding's alarms were shrunk to.
    pub fn kinds_behind(&self, id: &str) -> BTreeSet<String> {
        let members = self.0.get(id).into_iter().flat_map(|group| &group.members);
        members.flat_map(|(_, kinds)| kinds).cloned().collect()
    }

    fn on<'a>(&'a self, device: &'a DeviceRecord) -> impl Iterator<Item = &'a Group> {
        self.iter().filter(move |group| group.finding.device == *device)
    }

    /// The finding with a like signature. An unconfirmed alarm may join a confirmed finding.
    pub fn like(
        &self,
        signature: &Signature,
        confirmed: bool,
        device: &DeviceRecord,
    ) -> Option<String> {
        let alike = self.on(device).map(|group| &group.finding);
        let alike = alike.filter(|finding| {
            finding.confirmed >= confirmed && finding.signature.is_like(signature)
        });
        alike
            .max_by_key(|finding| (finding.signature == *signature, finding.confirmed))
            .map(|finding| finding.id.clone())
    }

    /// A mismatch already seen on this shader: with these kinds of steps, or if `None` with any.
    pub fn seen_on(
        &self,
        shader: ShaderId,
        kinds: Option<&BTreeSet<String>>,
        confirmed: bool,
        device: &DeviceRecord,
    ) -> Option<String> {
        let has_member = |group: &&Group| {
            group.members.iter().any(|(own, own_kinds)| {
                *own == shader && kinds.is_none_or(|kinds| kinds == own_kinds)
            })
        };
        let mismatches = self.on(device).filter(|group| group.finding.kind == Kind::Mismatch);
        mismatches
            .filter(|group| group.finding.confirmed == confirmed)
            .find(has_member)
            .map(|group| group.finding.id.clone())
    }

    /// The shortcuts worth trying on a mismatch of this shader, whose log has the kinds `present`.
    pub fn shortcuts(
        &self,
        shader: ShaderId,
        present: &BTreeSet<String>,
        device: &DeviceRecord,
    ) -> Vec<Shortcut> {
        let mut shortcuts: Vec<Shortcut> = Vec::new();
        for group in self
            .on(device)
            .filter(|group| group.finding.kind == Kind::Mismatch && group.finding.confirmed)
        {
            for (own, kinds) in group.members.iter().filter(|(_, kinds)| kinds.is_subset(present)) {
                // With no step to tell it by, any shader that fails as it is would pass for a copy.
                let is_settled = || {
                    !kinds.is_empty()
                        && group.members.iter().filter(|(_, other)| other == kinds).count()
                            >= SETTLED_MEMBERS
                };
                let signature = (*own != shader).then(|| group.finding.signature.clone());
                let is_new = !shortcuts.iter().any(|known| {
                    known.finding == group.finding.id
                        && known.kinds == *kinds
                        && known.signature == signature
                });
                if is_new && (*own == shader || is_settled()) {
                    shortcuts.push(Shortcut {
                        finding: group.finding.id.clone(),
                        kinds: kinds.clone(),
                        signature,
                    });
                }
            }
        }
        shortcuts.sort_by_key(|shortcut| (shortcut.signature.is_some(), shortcut.kinds.len()));
        shortcuts.truncate(MAX_SHORTCUTS);
        shortcuts
    }

    /// A name for a new finding: its kind and a short hash of its signature, longer if that is taken.
    pub fn free_id(&self, finding: &Finding) -> String {
        let doubt = if finding.confirmed { "" } else { "unconfirmed " };
        let mut hash =
            xxhash_rust::xxh3::xxh3_64(format!("{doubt}{}", finding.signature).as_bytes());
        let mut id = format!("{}-{:04x}", finding.kind, hash as u16);
        while self.contains(&id) {
            hash = hash.rotate_right(4);
            id += &format!("{:x}", (hash >> 12) & 0xf);
        }
        id
    }
}
