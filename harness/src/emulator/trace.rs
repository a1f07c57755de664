//! Joins the emulator's trace of one invocation with the driver's listing, and points to the
//! instruction that computed a wrong value.

use std::collections::HashMap;

use spvfuzz_reference::{InvocationId, Mismatch};
use spvfuzz_worker::LISTING_HEADING;

use super::lines_labelled;

/// The variable that makes the emulator follow the invocation which wrote a wrong value.
pub(crate) fn variable(wrong: &Mismatch) -> Option<(String, String)> {
    let InvocationId::Compute { workgroup, local } = wrong.writer?.id else { return None };
    let numbers = Vec::from_iter(workgroup.iter().chain(&local).map(u32::to_string));
    Some(("SPVFUZZ_EMULATOR_TRACE".to_owned(), numbers.join(" ")))
}

/// An instruction that ran, and the registers that it changed.
struct Step<'a> {
    text: &'a str,
    changes: &'a str,
}

impl<'a> Step<'a> {
    fn registers_given(&self, value: u32, bits: u8) -> impl Iterator<Item = &'a str> + use<'a> {
        self.changes.split(", ").filter_map(move |change| {
            let (register, own) = change.split_once(" = 0x")?;
            let differing = u32::from_str_radix(own, 16).ok()? ^ value;
            (differing.trailing_zeros() >= bits.into()).then_some(register)
        })
    }

    /// The first operand is the result, so it is left out.
    fn reads(&self, register: &str) -> bool {
        let sources = self.text.split_once(',').map_or("", |(_, rest)| rest);
        sources.split(|own: char| !own.is_ascii_alphanumeric()).any(|word| word == register)
    }

    fn writes(&self, register: &str) -> bool {
        self.changes.split(", ").any(|change| change.split(' ').next() == Some(register))
    }
}

/// Starts at the last instruction that gives the value, and goes back through those that only pass
/// it on.
fn origin(steps: &[Step<'_>], value: u32, bits: u8) -> Option<usize> {
    let mut at = steps.iter().rposition(|step| step.registers_given(value, bits).count() > 0)?;
    let feeds = |earlier: usize, at: usize| {
        steps[earlier].registers_given(value, bits).any(|register| {
            steps[at].reads(register)
                && !steps[earlier + 1..at].iter().any(|it| it.writes(register))
        })
    };
    while let Some(earlier) = (0..at).rfind(|&earlier| feeds(earlier, at)) {
        at = earlier;
    }
    Some(at)
}

/// The text that follows the listing. `log` holds both the listing and the trace.
pub(crate) fn describe(log: &str, wrong: &Mismatch) -> Option<String> {
    let listed = log.lines().filter_map(|line| line.strip_prefix('\t')?.rsplit_once(" ; "));
    let texts: HashMap<&str, &str> = listed.map(|(text, words)| (words, text.trim_end())).collect();
    // The driver's own shaders, which fill and copy buffers, are not in the listing.
    let steps = Vec::from_iter(lines_labelled(log, "trace").filter_map(|line| {
        let (words, changes) = line.split_once(": ")?;
        Some(Step { text: texts.get(words)?, changes })
    }));
    let is_cut = lines_labelled(log, "trace cut").next().is_some();
    // One of the two registers of a wider value may well be right, and many registers hold zero.
    let is_findable = wrong.bits <= 32 && wrong.actual != 0 && !is_cut;
    let origin = is_findable.then(|| origin(&steps, wrong.actual as u32, wrong.bits)).flatten();
    let mut text = format!("{LISTING_HEADING}What each instruction changed in {}\n", wrong.writer?);
    for (index, Step { text: instruction, changes }) in steps.iter().enumerate() {
        let mark =
            if origin == Some(index) { "   <== the wrong value is computed here" } else { "" };
        text += &format!("\t{instruction:<59}  {changes}{mark}\n");
    }
    (!steps.is_empty()).then(|| text + if is_cut { "\t(and more)\n" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_value_is_followed_back_through_the_instructions_that_pass_it_on() {
        let steps = [
            ("s_mov_b32 s5, 0xfffe", "s5 = 0xfffe"),
            ("s_ashr_i32 s0, s0, 16", "s0 = 0xffffdfff"),
            ("s_ashr_i32 s0, s0, 13", "s0 = 0xfffffffe"),
            ("s_pack_ll_b32_b16 s0, s0, 0", "s0 = 0xfffe"),
            ("v_mov_b32_e32 v0, s0", "v0 = 0xfffe"),
            ("s_mov_b32 s1, 7", "s1 = 0x7"),
        ];
        let steps = steps.map(|(text, changes)| Step { text, changes });
        assert_eq!(origin(&steps, 0xfffe, 16), Some(2));
        assert_eq!(origin(&steps, 0xfffe, 32), Some(3));
        assert_eq!(origin(&steps, 9, 32), None);
    }
}
