//! `campaign.json`: what a campaign tests. Resuming it needs the same plan.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::str::FromStr;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::report::FORMAT;

const DEFAULT_VARIANTS: u64 = 100;

/// As the user gave it. An empty list or `None` means that they gave nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub format: u32,
    pub corpus: Vec<String>,
    pub devices: Vec<String>,
    pub via: Option<String>,
    pub seed: Option<u64>,
    pub variants: Option<u64>,
    pub seconds: Option<f64>,
    pub only: Vec<String>,
    pub skip: Vec<String>,
    pub no_shrink: bool,
    pub shard: Option<Shard>,
    /// The files that were found. The journal names them by index.
    pub files: Vec<String>,
}

/// Short enough to type again.
pub fn random_seed() -> u64 {
    RandomState::new().hash_one(()) % 1_000_000_000
}

impl Plan {
    /// Gives a new campaign its seed. Shards have to agree on one, so theirs is not random.
    pub fn begin(self) -> Self {
        let drawn = || if self.shard.is_some() { 0 } else { random_seed() };
        Self { format: FORMAT, seed: Some(self.seed.unwrap_or_else(drawn)), ..self }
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
        agree("--via", &self.via, &stored.via)?;
        agree("--seed", &self.seed, &stored.seed)?;
        agree("--only", &self.only, &stored.only)?;
        agree("--skip", &self.skip, &stored.skip)?;
        agree("--no-shrink", &self.no_shrink, &stored.no_shrink)?;
        agree("--shard", &self.shard, &stored.shard)?;
        let is_resized = self.variants.is_some() || self.seconds.is_some();
        let (variants, seconds) = if is_resized {
            (self.variants, self.seconds)
        } else {
            (stored.variants, stored.seconds)
        };
        Ok(Self { variants, seconds, ..stored })
    }

    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(0)
    }

    /// For each shader. `None` if only the time bounds it.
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
