//! What a compiler's output and exit status make of a test.

use crate::support::*;

/// A scratch folder with a shader, and a compiler that is this script.
fn with_compiler(text: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    scratch.write("cc.sh", text);
    scratch
}

const CAMPAIGN: &str = "a.amber --compiler 'sh cc.sh {in}' --variants 0 --no-shrink --out out";

#[test]
fn a_warning_does_not_hide_an_error_and_the_whole_log_is_kept() {
    let scratch = with_compiler(
        "echo 'warning: unsupported option'; seq 9000; echo 'error: bad phi'; seq 9000; exit 1",
    );
    scratch.run(CAMPAIGN).exits(1);
    let finding = scratch.only_finding().1;
    assert_eq!(finding["kind"], "compile_error");
    assert!(finding["log"].as_str().unwrap().contains("9000\nerror: bad phi\n1\n"));
}

#[test]
fn a_full_disk_or_a_missing_compiler_is_no_finding() {
    let cases = [
        ("LC_ALL=C cp \"$1\" /dev/full", "No space left"),
        ("./no-such-compiler \"$1\"", "cannot start"),
        ("no-such-compiler \"$1\"; true", "cannot start"),
    ];
    for (text, message) in cases {
        let scratch = with_compiler(text);
        scratch.run(CAMPAIGN).exits(2).says(message);
        let findings = std::fs::read_dir(scratch.path("out/findings"));
        assert_eq!(findings.into_iter().flatten().count(), 0, "{text}");
    }
}

#[test]
fn a_compiler_that_exhausts_memory_fails() {
    // `tail` keeps the last line, which here never ends.
    let scratch = with_compiler("head -c 3000000000 /dev/zero | { cat; sleep 600; } | tail -n 1");
    scratch.run("exec a.amber --compiler 'sh cc.sh {in}' --timeout 5m").exits(1).says("memory");
}

#[test]
fn a_driver_that_reports_a_failed_check_and_goes_on_fails() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("a.amber", script(TRIGGERING));
    for launcher in ["", "--launcher env"] {
        let exec = format!("exec a.amber --device faulty.json --compile-only {launcher}");
        scratch.run(&exec).exits(0);
        scratch.run(&format!("{exec} --env FAULT=reported_error")).exits(1).says("Wrong size");
    }
}
