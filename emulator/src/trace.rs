//! Follows one invocation, so that a report can show the value that each instruction gave it.

use crate::instruction::{EXEC, FIRST_VGPR, M0, VCC};
use crate::wave::Wave;

/// Holds six numbers: the id of a workgroup, and then the local id of one of its invocations.
const VARIABLE: &str = "SPVFUZZ_EMULATOR_TRACE";
/// A reduced shader runs far fewer instructions, and nobody reads more.
pub const MAX_LINES: usize = 400;

/// The workgroup's id and the local id.
pub type Invocation = [[u32; 3]; 2];

pub fn asked_for() -> Option<Invocation> {
    let text = std::env::var(VARIABLE).ok()?;
    let numbers: Option<Vec<u32>> = text.split(' ').map(|number| number.parse().ok()).collect();
    numbers?.as_chunks().0.try_into().ok()
}

/// The encoding of an instruction, by which the driver's listing gives its text, and then the
/// registers that it changed. `before` is [`Wave::registers`] from before it ran.
pub fn line(words: &[u32], before: &[(u32, u32)], wave: &Wave, lane: u32) -> Option<String> {
    let changed = wave.registers(lane).zip(before).filter(|(now, before)| now != *before);
    let changes = changed.map(|((register, value), _)| format!("{} = {value:#x}", name(register)));
    let (words, changes) =
        (Vec::from_iter(words.iter().map(|word| format!("{word:08x}"))), Vec::from_iter(changes));
    (!changes.is_empty()).then(|| format!("{}: {}", words.join(" "), changes.join(", ")))
}

/// As the driver's listing spells it.
pub fn name(register: u32) -> String {
    let half = if register.is_multiple_of(2) { "lo" } else { "hi" };
    match register {
        FIRST_VGPR.. => format!("v{}", register - FIRST_VGPR),
        M0 => "m0".to_owned(),
        _ if register & !1 == VCC => format!("vcc_{half}"),
        _ if register & !1 == EXEC => format!("exec_{half}"),
        _ => format!("s{register}"),
    }
}
