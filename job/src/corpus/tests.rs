use std::fs;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use spvfuzz_ir::bytes_from_words;

use super::*;

const GLSL: &str = "#version 450
// größe
layout(binding = 0) buffer Data { int n; float x[]; };
float twice(float v) { return v * 2.0; }
void main() {
\tfor (int i = 0; i < n; i++) switch (i) { case 1: break; default: x[i] = twice(sin(x[i])); }
}
";

fn module(name: &str, bytes: &[u8]) -> Vec<u32> {
    match load_bytes(name, bytes).unwrap() {
        Loaded::Module(words) => words,
        Loaded::Script(_) => panic!("{name} is no script"),
    }
}

#[test]
fn files_load_however_they_were_saved() {
    let words = module("a.comp", GLSL.as_bytes());
    let windows = format!("\u{feff}{}", GLSL.replace('\n', "\r\n"));
    assert_eq!(module("A.COMP", windows.as_bytes()), words);
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(module("a.comp", &utf16), words);
    let big_endian: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
    assert_eq!(module("a.comp.spv", &big_endian), words);
    let assembly =
        tools::disassemble_with_raw_ids(&words).unwrap().replace("Version: 1.0", "Version: 1.2");
    let assembled = module("a.spvasm", assembly.replace('\n', "\r\n").as_bytes());
    assert_eq!((Version::from_word(assembled[1]), &assembled[5..]), (Version(1, 2), &words[5..]));
}

#[test]
fn an_error_names_the_file_and_the_place() {
    let error = |name, bytes: &[u8]| load_bytes(name, bytes).unwrap_err().to_string();
    assert!(error("a.frag", b"#version 450\nvoid main() { x; }").starts_with("a.frag:2: "));
    assert!(error("a.amber", b"#!amber\n\nRUN it 1 1 1").starts_with("a.amber:3: "));
    let bytes = bytes_from_words(&module("a.comp", GLSL.as_bytes()));
    assert!(error("a.spv", &bytes[..24]).starts_with("a.spv: word 5: "));
    assert_eq!(error("a.spvasm", b"\n"), "a.spvasm: the file is empty");
    assert_eq!(load_bytes("a.amber", b"[test]\nclear").unwrap_err().kind, ErrorKind::Unsupported);
}

#[cfg(unix)]
#[test]
fn discovery_is_sorted_and_survives_links_and_strays() {
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;

    let folder = tempfile::tempdir().unwrap();
    let at = |name: &[u8]| folder.path().join(std::ffi::OsStr::from_bytes(name));
    fs::create_dir_all(at(b"b/deep")).unwrap();
    for name in [&b"z.SPV"[..], b"b/deep/\xff.comp", b"README.md", b"._z.spv"] {
        fs::write(at(name), "").unwrap();
    }
    for (target, link) in
        [("..", &b"b/up"[..]), ("z.SPV", b"a.spv"), ("gone", b"c.frag"), ("self", b"self")]
    {
        symlink(target, at(link)).unwrap();
    }
    let found = discover(&[at(b"missing"), at(b""), at(b"README.md"), at(b"z.SPV")]).entries;
    let found: Vec<_> = found.into_iter().map(|entry| entry.map_err(|error| error.path)).collect();
    let expected = [
        Err(at(b"README.md")),
        Ok(at(b"b/deep/\xff.comp")),
        Err(at(b"c.frag")),
        Err(at(b"missing")),
        Ok(at(b"z.SPV")),
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_mutated_module_is_refused_or_written_back_readable() {
    let original = module("a.comp", GLSL.as_bytes());
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut accepted = 0;
    for _ in 0..3000 {
        let mut words = original.clone();
        for _ in 0..rng.random_range(1..4) {
            let [at, other] = [(); 2].map(|()| rng.random_range(0..words.len()));
            match rng.random_range(0..6) {
                0 => words[at] ^= 1 << rng.random_range(0..32),
                1 => words[at] = rng.random_range(0..80),
                2 => words[at] = words[at] & !0xffff | rng.random_range(0..400),
                3 => words[at] = words[other],
                4 => words.insert(at, words[other]),
                _ => words.truncate(at + 1),
            }
        }
        match Module::from_bytes(&bytes_from_words(&words)) {
            Ok(module) => {
                accepted +=
                    usize::from(Module::from_words(&module.to_words()).unwrap().bound() == words[3])
            }
            Err(error) => assert!(error.word <= words.len(), "{error}"),
        }
    }
    assert!((100..2900).contains(&accepted), "{accepted}");
}
