//! Checks the decoder against RADV's own listing, which LLVM's disassembler writes.

use std::collections::BTreeSet;

use crate::decode::decode;
use crate::instruction::{EXEC, FIRST_VGPR, Instruction, Kind, M0, VCC};

/// Names another listing to check, such as all that `RADV_DEBUG=cs,asm` prints in a campaign.
const VARIABLE: &str = "SPVFUZZ_EMULATOR_LISTING";

/// The numbered registers in an instruction's text, such as `v3.h` and `s[4:7]`.
fn listed_registers(text: &str) -> BTreeSet<u32> {
    let range = |word: &str| {
        let base = if word.starts_with('v') { FIRST_VGPR } else { 0 };
        let numbers = word.strip_prefix(['s', 'v'])?.trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        Some(base + first.parse::<u32>().ok()?..=base + last.parse::<u32>().ok()?)
    };
    text.split([' ', ',', '-', '|', '.', '(', ')']).filter_map(range).flatten().collect()
}

fn decoded_registers(instruction: &Instruction, lanes: u32) -> BTreeSet<u32> {
    let mut spans = Vec::new();
    instruction.visit_registers(lanes, |span| spans.push(span));
    match &instruction.kind {
        Kind::Memory(accesses) => {
            spans.extend(accesses.iter().filter_map(|own| Some(own.result()?.span(own.bytes))));
        }
        Kind::Vector { parts, .. } => spans.extend(parts[0].result.map(|own| own.span(0))),
        _ => {}
    }
    let is_named = |register: &u32| [VCC, VCC + 1, M0, EXEC, EXEC + 1].contains(register);
    spans.into_iter().flatten().map(|half| half / 2).filter(|own| !is_named(own)).collect()
}

/// The names, the length, the registers and the modifiers of the result all have to agree.
fn agrees(text: &str, words: &[u32], lanes: u32) -> bool {
    let padded = std::array::from_fn(|index| words.get(index).copied().unwrap_or(0));
    let Ok(instruction) = decode(padded, lanes) else { return false };
    let names = text.split(" :: ").filter_map(|part| part.split(' ').next());
    let names = names.map(|name| {
        ["_dpp", "_e32", "_e64"].iter().fold(name, |name, end| name.trim_end_matches(end))
    });
    let modifiers_agree = match &instruction.kind {
        Kind::Vector { parts, .. } => {
            let scales = [(" mul:2", 2.0), (" mul:4", 4.0), (" div:2", 0.5)];
            let scale = scales.iter().find(|scale| text.contains(scale.0)).map(|scale| scale.1);
            let has_abs = parts.iter().flat_map(|part| &part.sources).any(|source| source.abs);
            (parts[0].clamp, parts[0].scale, has_abs)
                == (text.contains(" clamp"), scale, text.contains('|'))
        }
        _ => true,
    };
    names.zip(&instruction.forms).all(|(name, form)| name == form.name)
        && instruction.length as usize == words.len()
        && decoded_registers(&instruction, lanes) == listed_registers(text)
        && modifiers_agree
}

#[test]
fn the_decoder_agrees_with_the_drivers_listing() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/listing.txt");
    let listing =
        std::fs::read_to_string(std::env::var(VARIABLE).unwrap_or(sample.into())).unwrap();
    let (mut checked, mut wrong) = (0, Vec::new());
    for (text, words) in listing.lines().filter_map(|line| line.split_once(" ; ")) {
        let words = words.split(' ').map(|word| u32::from_str_radix(word, 16));
        let Ok(words) = words.collect::<Result<Vec<_>, _>>() else { continue };
        checked += 1;
        // A listing does not say how wide its waves are.
        if ![32, 64].iter().any(|&lanes| agrees(text.trim(), &words, lanes)) {
            wrong.push(format!("{} ; {words:08x?}", text.trim()));
        }
    }
    assert!(checked > 0);
    assert!(wrong.is_empty(), "{} of {checked} differ:\n{}", wrong.len(), wrong.join("\n"));
}
