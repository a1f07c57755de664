//! The built-in corpus: the files of `shaders/built`.

use spvfuzz_engine::Shader;

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));
/// About a fifth of the donors.
const DONOR_PROGRAMS: u64 = 24;

pub fn scripts() -> impl Iterator<Item = &'static str> {
    FILES.iter().map(|&(name, _)| name).filter(|name| name.ends_with(".amber"))
}

pub fn read(name: &str) -> std::io::Result<Vec<u8>> {
    let found = FILES.iter().find(|(each, _)| *each == name);
    found.map(|(_, bytes)| bytes.to_vec()).ok_or_else(|| std::io::ErrorKind::NotFound.into())
}

/// The default donors of functions: the corpus, and some generated programs.
pub fn donors() -> Vec<Shader> {
    let modules = FILES.iter().filter(|(name, _)| name.ends_with(".spv"));
    modules.filter_map(|(_, bytes)| Shader::from_bytes(bytes).ok()).chain(programs()).collect()
}

fn programs() -> impl Iterator<Item = Shader> {
    (0..DONOR_PROGRAMS).filter_map(|seed| Shader::from_words(&spvfuzz_generator::donor(seed)).ok())
}

#[cfg(test)]
mod tests {
    use spvfuzz_engine::FuzzOptions;

    use super::*;

    #[test]
    fn programs_give_functions_that_variants_can_take() {
        let original = donors().swap_remove(0);
        let takes_from = |donor: &Shader| {
            let options = FuzzOptions::default().donors(vec![donor.clone()]).steps(1);
            let variant = original.fuzz(&options.only(&["add_function"]).unwrap()).unwrap();
            spvfuzz_job::tools::validate(variant.words()).unwrap();
            !variant.log().steps().is_empty()
        };
        assert!(programs().filter(takes_from).count() as u64 >= DONOR_PROGRAMS / 2);
    }
}
