//! The findings so far, and which of them a new alarm belongs to.

use std::collections::{BTreeMap, BTreeSet};

use spvfuzz_triage::{Cause, DeviceRecord, Finding, Kind, Signature};

use super::journal::{Hit, ShaderId};

/// Each shortcut costs one run of the device.
const MAX_SHORTCUTS: usize = 4;

pub struct Group {
    pub finding: Finding,
    pub count: u64,
    /// The alarms that were examined in full: their shader, and the kinds in their shrunk log.
    members: BTreeSet<(ShaderId, BTreeSet<String>)>,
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
            .max_by_key(|finding| (finding.signature.cause == signature.cause, finding.confirmed))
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
        self.vague(device)
            .filter(|group| group.finding.confirmed == confirmed)
            .find(has_member)
            .map(|group| group.finding.id.clone())
    }

    pub fn signature(&self, id: &str) -> Option<Signature> {
        Some(self.0.get(id)?.finding.signature.clone())
    }

    pub fn causes(&self, device: &DeviceRecord) -> Vec<Cause> {
        self.on(device).filter_map(|group| group.finding.signature.cause.clone()).collect()
    }

    /// The findings with this symptom whose causes can be taken out of a shader to tell a copy.
    pub fn suspects(
        &self,
        symptom: Option<&Signature>,
        device: &DeviceRecord,
    ) -> Vec<(String, Cause)> {
        let kind = symptom.map_or(Kind::Mismatch, |own| own.kind);
        let suspect = |Group { finding, .. }: &Group| {
            let cause = finding.signature.cause.clone().filter(|_| finding.kind == kind)?;
            let is_same = symptom.is_some_and(|own| own.has_symptom(&finding.signature));
            (is_same || (kind.is_wrong_code() && cause.has_remedy()))
                .then(|| (finding.id.clone(), cause))
        };
        self.on(device).filter_map(suspect).collect()
    }

    /// The mismatches that only their shader and their steps tell a copy of.
    fn vague<'a>(&'a self, device: &'a DeviceRecord) -> impl Iterator<Item = &'a Group> {
        self.on(device).filter(|Group { finding, .. }| {
            finding.kind == Kind::Mismatch
                && !finding.signature.cause.as_ref().is_some_and(Cause::has_remedy)
        })
    }

    /// A mismatch of this shader belongs to one of these if it persists with only the steps of its kinds.
    pub fn shortcuts(
        &self,
        shader: ShaderId,
        present: &BTreeSet<String>,
        device: &DeviceRecord,
    ) -> Vec<(String, BTreeSet<String>)> {
        let confirmed = self.vague(device).filter(|group| group.finding.confirmed);
        let mut shortcuts = Vec::from_iter(confirmed.flat_map(|group| {
            let members =
                group.members.iter().filter(|it| it.0 == shader && it.1.is_subset(present));
            members.map(|(_, kinds)| (group.finding.id.clone(), kinds.clone()))
        }));
        shortcuts.sort_by_key(|(_, kinds)| kinds.len());
        shortcuts.truncate(MAX_SHORTCUTS);
        shortcuts
    }

    /// A name for a new finding: its kind and a short hash of its signature, longer if that is taken.
    pub fn free_id(&self, finding: &Finding) -> String {
        let mut hash = id_hash(finding, &finding.signature);
        let mut id = format!("{}-{:06x}", finding.kind, hash & 0xff_ffff);
        while self.contains(&id) {
            hash = hash.rotate_right(4);
            id += &format!("{:x}", hash >> 60);
        }
        id
    }
}

pub fn id_hash(finding: &Finding, signature: &Signature) -> u64 {
    let doubt = if finding.confirmed { "" } else { "unconfirmed " };
    xxhash_rust::xxh3::xxh3_64(format!("{doubt}{signature}").as_bytes())
}
