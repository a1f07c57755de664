//! An alarm on disk, from when it is raised until it is settled.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use spvfuzz_engine::{Log, Shader, Variant};
use spvfuzz_harness::runner::{Alarm, Symptom};
use spvfuzz_store::{STORE_FORMAT, Undecided, files};
use spvfuzz_triage::Origin;

use crate::state::plan::FORMAT;

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    origin: Origin,
    alarm: Alarm,
    /// How many outputs lie beside it.
    outputs: usize,
}

fn output_name(index: usize) -> String {
    format!("output-{index}.bin")
}

pub fn save(folder: &Path, origin: Origin, variant: &Variant, alarm: &Alarm) -> Result<()> {
    let outputs = alarm.symptom.outputs().map_or(&[][..], Vec::as_slice);
    let record = Record { format: FORMAT, origin, alarm: alarm.clone(), outputs: outputs.len() };
    let mut contents = vec![
        ("alarm.json".to_owned(), files::json(&record).into()),
        ("transformations.json".to_owned(), variant.log().to_json().into()),
        ("variant.spv".to_owned(), variant.to_bytes()),
    ];
    contents.extend(
        outputs.iter().enumerate().map(|(index, bytes)| (output_name(index), bytes.to_vec())),
    );
    files::publish_folder(folder, &contents)
}

/// Saves the smallest job so far that fails, for the store to keep if the campaign ends first.
/// `compilers` are those of the alarm's target.
pub fn save_script(folder: &Path, compilers: &[String], script: String) -> Result<()> {
    let undecided = Undecided { format: STORE_FORMAT, compilers: compilers.to_vec(), script };
    files::replace(&folder.join(Undecided::FILE), files::json(&undecided))
}

pub fn load(folder: &Path, original: &Shader) -> Result<(Variant, Alarm)> {
    let Record { mut alarm, outputs: count, .. } =
        files::read_json(&folder.join("alarm.json"), FORMAT)?;
    if let Symptom::Mismatch { outputs, .. } = &mut alarm.symptom {
        let read = |index| Ok(std::fs::read(folder.join(output_name(index)))?.into());
        *outputs = (0..count).map(read).collect::<Result<_>>()?;
    }
    let log = Log::from_json(std::fs::read(folder.join("transformations.json"))?)?;
    Ok((original.replay(&log)?, alarm))
}
