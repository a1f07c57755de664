//! Settings of a target, and seeing what it does.

use std::process::Command;

use crate::support::*;

#[test]
fn one_driver_is_two_targets_under_two_settings_and_a_finding_keeps_its_own() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    scratch.compiler("'\"$FAULT\"'");
    let target = |fault| {
        format!(
            "device = \"swiftshader\"\nvia = \"sh compiler.sh {{in}} {{out}}\"\nenv = {{ FAULT = \"{fault}\" }}\n"
        )
    };
    scratch.write("sound.toml", target(""));
    scratch.write("faulty.toml", target("s/OpISub/OpIAdd/"));
    let devices = "--device sound.toml --device faulty.toml --env NOTE=1";
    scratch.run(&format!("a.amber {devices} --variants 0 --out out")).exits(1);
    let findings = scratch.json("out/summary.json")["findings"].clone();
    assert_eq!(findings.as_array().unwrap().len(), 1);
    let folder = format!("out/{}", findings[0]["dir"].as_str().unwrap());
    let finding = scratch.json(&format!("{folder}/finding.json"));
    assert_eq!(
        finding["device"]["env"],
        serde_json::json!({"FAULT": "s/OpISub/OpIAdd/", "NOTE": "1"})
    );
    assert_eq!(
        finding["devices"].as_array().unwrap().iter().filter(|each| each["agrees"] == true).count(),
        1
    );

    scratch.run(&format!("check {folder}")).exits(1).says("FAULT=s/OpISub").says("sh compiler.sh");
    scratch.run(&format!("check {folder} --env FAULT=")).exits(0);

    // The report's lines work in the finding's folder, though `--via` names a file of another.
    let report = scratch.text(&format!("{folder}/report.md"));
    let lines = report.lines().map(str::trim).filter(|line| line.contains("spvfuzz-diff check"));
    let lines = Vec::from_iter(
        lines.chain(report.lines().filter(|line| line.contains("spvfuzz-diff exec"))),
    );
    assert!(!lines.is_empty(), "{report}");
    for line in lines {
        let mut shell = Command::new("sh");
        shell.args(["-c", &line.replace("spvfuzz-diff ", &format!("'{BINARY}' "))]);
        let ran = finish(spawn(
            shell.current_dir(scratch.path(&folder)).env("XDG_STATE_HOME", scratch.path(".state")),
        ))
        .exits(1);
        assert!(!(ran.err + &ran.out).contains("compiler.sh: No such"), "{line}");
    }
}

#[test]
fn a_target_file_with_a_mistake_names_it() {
    let scratch = Scratch::new();
    scratch.write("bad.toml", "device = \"reference\"\nenvy = 1\n");
    scratch.run("--device bad.toml").exits(2).says("bad.toml").says("envy");
    scratch.run("--device none.toml").exits(2).says("none.toml");
}

#[test]
fn verbose_passes_the_loaders_words_through() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    let exec = "exec a.amber --device llvmpipe --env VK_LOADER_DEBUG=driver";
    assert!(!scratch.run(exec).exits(0).err.contains("lvp"));
    scratch.run(&format!("{exec} -v")).exits(0).says("lvp");
    scratch.run(&format!("-v {exec}")).exits(0).says("lvp");
}
