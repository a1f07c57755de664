//! The identities of tests, and of the work on them.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A job that variants are made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SeedId {
    /// An index into the plan's files.
    File(usize),
    /// The generated program of this number, from 1 on.
    Program(u64),
    /// An alarm that an earlier campaign left in the store, by its hash.
    Undecided(u64),
}

impl SeedId {
    pub fn file(self) -> Option<usize> {
        if let Self::File(index) = self { Some(index) } else { None }
    }
}

/// One variant of one shader of a seed. Variant 0 is the original.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestId {
    pub seed: SeedId,
    pub shader: usize,
    pub variant: u64,
}

impl TestId {
    pub fn first_of(seed: SeedId) -> Self {
        Self { seed, shader: 0, variant: 0 }
    }

    pub fn original(self) -> Self {
        Self { variant: 0, ..self }
    }
}

/// The alarm that one test raised on one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AlarmId {
    pub test: TestId,
    pub target: usize,
}

impl fmt::Display for AlarmId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { test: TestId { seed, shader, variant }, target } = self;
        match seed {
            SeedId::File(index) => write!(f, "{index}-{shader}-{variant}-{target}"),
            SeedId::Program(number) => write!(f, "program{number}-{shader}-{variant}-{target}"),
            SeedId::Undecided(hash) => write!(f, "undecided{hash:x}-{shader}-{variant}-{target}"),
        }
    }
}

/// A piece of work that a thread does, and that reaches a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Loading a seed, judging it and running it as it is.
    #[serde(rename = "survey")]
    Calibrate(SeedId),
    Test(TestId),
    Examine(AlarmId),
}

impl Task {
    /// The test that it is about.
    pub fn test(self) -> TestId {
        match self {
            Self::Calibrate(seed) => TestId::first_of(seed),
            Self::Test(test) | Self::Examine(AlarmId { test, .. }) => test,
        }
    }

    pub fn is_hunting(self) -> bool {
        !matches!(self, Self::Examine(_))
    }
}

/// Some variants of each shader of a seed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slice {
    pub seed: SeedId,
    pub variants: Range<u64>,
}
