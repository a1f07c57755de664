//! Makes a variant of a shader, and finds the fewest steps that give it an `OpPhi` more.
//!
//! `cargo run --example shrink_on_opcode -- shaders/built/bitonic_sort.spv`

use spvfuzz_diff::{FuzzOptions, Shader, Variant};

const HEADER_WORDS: usize = 5;
const OP_PHI: u32 = 245;

fn count_phis(variant: &Variant) -> usize {
    let words = variant.words();
    let starts =
        std::iter::successors(Some(HEADER_WORDS), |&at| Some(at + (words.get(at)? >> 16) as usize));
    starts.filter(|&at| words.get(at).is_some_and(|first| first & 0xffff == OP_PHI)).count()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("give the path of a .spv file")?;
    let shader = Shader::from_bytes(&std::fs::read(path)?)?;
    let phis_before = count_phis(&shader.fuzz(&FuzzOptions::default().steps(0))?);
    let variant = shader.fuzz(&FuzzOptions::default().seed(1).steps(1000))?;
    let small = shader.shrink(variant.log(), |candidate| count_phis(candidate) > phis_before)?;
    print!("{}", small.log().to_json());
    Ok(())
}
