//! Finds the instruction forms on which a dispatch's outputs depend.
//!
//! That a form ran in a program which passed proves little, since its result may have been thrown
//! away. So each form is left out in turn, on a private copy of memory. It counts as observed only
//! if the outputs then change. `scripts/survey-emulator` does this for programs that pass.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::sync::{Mutex, PoisonError};

use crate::dispatch::{Dispatch, Progress};
use crate::forms::Form;
use crate::memory::{Memory, Overlay};
use crate::{Result, not_run};

/// Names the file that gets a line for each observed form, with a hash of the shader.
const VARIABLE: &str = "SPVFUZZ_EMULATOR_SURVEY";
/// A form that this many shaders have shown is not tried again. The script asks for as many.
const ENOUGH_SHADERS: usize = 2;

pub fn is_asked_for() -> bool {
    std::env::var_os(VARIABLE).is_some()
}

pub fn run_if_asked(dispatch: &Dispatch, memory: &mut dyn Memory) -> Result<()> {
    static SHADERS: Mutex<BTreeMap<Form, BTreeSet<u64>>> = Mutex::new(BTreeMap::new());
    let Some(path) = std::env::var_os(VARIABLE) else { return Ok(()) };
    let mut shaders = SHADERS.lock().unwrap_or_else(PoisonError::into_inner);
    let (shader, forms) = observed(dispatch, memory, |shader, form| {
        shaders.get(form).is_none_or(|seen| seen.len() < ENOUGH_SHADERS && !seen.contains(&shader))
    })?;
    let mut lines = String::new();
    for form in forms {
        shaders.entry(form).or_default().insert(shader);
        lines += &format!("{shader:016x} {form}\n");
    }
    let file = std::fs::File::options().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(lines.as_bytes())) {
        not_run!("cannot write {}: {error}", path.display());
    }
    Ok(())
}

/// A hash that identifies the shader, and those of the wanted forms that its outputs depend on.
pub fn observed(
    dispatch: &Dispatch,
    memory: &mut dyn Memory,
    is_wanted: impl Fn(u64, &Form) -> bool,
) -> Result<(u64, Vec<Form>)> {
    let (mut whole, mut progress) = (Overlay::on(memory), Progress::default());
    let code = dispatch.run(&mut whole, &mut progress)?;
    let outputs = whole.changes();
    let used = code.iter().flatten().flat_map(|instruction| &instruction.forms);
    let forms: BTreeSet<Form> = used.flat_map(|form| form.split()).collect();
    let shader = BuildHasherDefault::<DefaultHasher>::new().hash_one(&forms);
    let matters = |form: &Form| {
        let (mut without, mut copy) = (dispatch.clone(), Overlay::on(memory));
        without.left_out = Some(*form);
        // Leaving an instruction out may make a loop endless or an address wild.
        let mut progress = Progress { max_steps: 2 * progress.steps, ..Progress::default() };
        without.run(&mut copy, &mut progress).is_err() || copy.changes() != outputs
    };
    Ok((shader, forms.into_iter().filter(|form| is_wanted(shader, form)).filter(matters).collect()))
}
