//! `campaign.json`: what a campaign tests. Resuming it needs the same plan.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::str::FromStr;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use spvfuzz_harness::Flags;
use spvfuzz_store::files;

/// The version of `campaign.json`, the journal and saved alarms.
pub const FORMAT: u32 = 3;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const DEFAULT_VARIANTS: u64 = 100;

/// As the user gave it. An empty list or `None` means that they gave nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub format: u32,
    /// That of the `spvfuzz-diff` that last ran it.
    pub version: Option<String>,
    pub corpus: Vec<String>,
    pub devices: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    #[serde(flatten)]
    pub flags: Flags,
    pub seed: Option<u64>,
    pub variants: Option<u64>,
    pub programs: Option<u64>,
    /// Whether generated programs share the time with the built-in corpus.
    #[serde(default)]
    pub is_mixed: bool,
    pub seconds: Option<f64>,
    #[serde(default)]
    pub set: Vec<(String, String)>,
    pub only: Vec<String>,
    pub skip: Vec<String>,
    pub no_shrink: bool,
    pub shard: Option<Shard>,
    /// Whether it began with a time limit, and so may not reach every file.
    #[serde(default)]
    pub began_timed: bool,
    /// The files that were found. The journal names them by index.
    pub files: Vec<String>,
    /// A hash of each.
    #[serde(default)]
    pub hashes: Vec<String>,
    /// For each device, a hash of what a target file may give that bears on the results.
    #[serde(default)]
    pub targets: Vec<String>,
}

/// What a summary says of its plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanEntry {
    /// A hash of all that the shards of one campaign share.
    pub id: String,
    pub only: Vec<String>,
    /// False if only originals were to be tested.
    pub expects_variants: bool,
}

pub fn hash_of(value: &impl Serialize) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(files::json(value).as_bytes()))
}

/// Short enough to type again.
pub fn random_seed() -> u64 {
    RandomState::new().hash_one(()) % 1_000_000_000
}

impl Plan {
    /// Gives a new campaign its seed. Shards have to agree on one, so theirs is not random.
    pub fn begin(self) -> Self {
        let drawn = || if self.shard.is_some() { 0 } else { random_seed() };
        let is_mixed = self.corpus.is_empty()
            && self.only.is_empty()
            && self.programs.is_none()
            && self.variant_limit().is_none();
        Self {
            seed: Some(self.seed.unwrap_or_else(drawn)),
            is_mixed,
            began_timed: self.seconds.is_some(),
            ..self
        }
    }

    /// Goes on with a stored plan. Only how much to do may change.
    pub fn resume(self, stored: Self) -> Result<Self> {
        fn agree<T: PartialEq + Default>(option: &str, given: &T, stored: &T) -> Result<()> {
            ensure!(
                *given == T::default() || given == stored,
                "cannot resume: {option} is not what the campaign began with"
            );
            Ok(())
        }
        agree("the corpus", &self.corpus, &stored.corpus)?;
        agree("--device", &self.devices, &stored.devices)?;
        agree("--baseline", &self.baseline, &stored.baseline)?;
        agree("--via", &self.flags.via, &stored.flags.via)?;
        agree("--env", &self.flags.env, &stored.flags.env)?;
        agree("--launcher", &self.flags.launcher, &stored.flags.launcher)?;
        agree("--worker", &self.flags.worker, &stored.flags.worker)?;
        agree("--compiler", &self.flags.compiler, &stored.flags.compiler)?;
        agree("--compile-only", &self.flags.compile_only, &stored.flags.compile_only)?;
        agree("--switch", &self.flags.switches, &stored.flags.switches)?;
        agree("--set", &self.set, &stored.set)?;
        agree("--seed", &self.seed, &stored.seed)?;
        agree("--only", &self.only, &stored.only)?;
        agree("--skip", &self.skip, &stored.skip)?;
        agree("--no-shrink", &self.no_shrink, &stored.no_shrink)?;
        agree("--shard", &self.shard, &stored.shard)?;
        let (variants, seconds) = if self.is_sized() {
            (self.variants, self.seconds)
        } else {
            (stored.variants, stored.seconds)
        };
        ensure!(
            !stored.corpus.is_empty() || self.programs.is_none() || stored.programs.is_some(),
            "cannot resume: the campaign began without --programs"
        );
        Ok(Self { variants, seconds, programs: self.programs.or(stored.programs), ..stored })
    }

    /// Whether it says how much to do.
    pub fn is_sized(&self) -> bool {
        self.variants.is_some() || self.seconds.is_some()
    }

    /// Shards may differ in their time, and in how they name the device.
    pub fn entry(&self) -> PlanEntry {
        let Self { version, seed, variants, only, skip, no_shrink, hashes, targets, .. } = self;
        let shares = self.variant_shard().map_or(1, |shard| shard.count);
        let id = hash_of(&(version, seed, variants, only, skip, no_shrink, hashes, targets));
        let id = if self.set.is_empty() { id } else { hash_of(&(id, &self.set)) };
        let id = if self.divides_files() { hash_of(&(id, "by file")) } else { id };
        PlanEntry {
            id: self.programs.map_or(id.clone(), |programs| hash_of(&(id, programs))),
            only: only.clone(),
            expects_variants: self.variant_limit().is_none_or(|limit| limit >= shares),
        }
    }

    /// With a time limit, shards that shared every file would all spend their time on the same originals.
    fn divides_files(&self) -> bool {
        self.began_timed && self.shard.is_some_and(|shard| shard.count <= self.files.len() as u64)
    }

    /// Whether this shard has any tests of the file with this index.
    pub fn has_file(&self, index: usize) -> bool {
        !self.divides_files() || self.shard.is_none_or(|shard| shard.owns(0, index as u64))
    }

    /// The shard, if it has only some of the variants of each of its files.
    pub fn variant_shard(&self) -> Option<Shard> {
        self.shard.filter(|_| !self.divides_files())
    }

    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(0)
    }

    pub fn program_limit(&self) -> u64 {
        let is_endless = self.is_mixed && self.variant_limit().is_none();
        self.programs.unwrap_or(if is_endless { u64::MAX } else { 0 })
    }

    /// For each shader of the corpus. `None` if only the time bounds it.
    pub fn variant_limit(&self) -> Option<u64> {
        self.variants.or(self.seconds.is_none().then_some(DEFAULT_VARIANTS))
    }
}

/// One of `count` parts of a campaign. Part `count` is part 0, so either way of counting works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Shard {
    pub fn owns(self, shader_key: u64, variant: u64) -> bool {
        (shader_key % self.count + variant) % self.count == self.index % self.count
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |(index, count): (&str, &str)| {
            Some(Self { index: index.parse().ok()?, count: count.parse::<u32>().ok()?.into() })
        };
        let shard = text
            .split_once('/')
            .and_then(parse)
            .filter(|shard| shard.count > 0 && shard.index <= shard.count);
        shard.ok_or_else(|| "expected I/N, with I from 1 to N".to_owned())
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", if self.index == 0 { self.count } else { self.index }, self.count)
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        format!("{}/{}", shard.index, shard.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
