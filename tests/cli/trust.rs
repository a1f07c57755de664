//! A folder from elsewhere runs nothing unless the user says so, and a report tests what failed.

use crate::support::*;

#[test]
fn a_strangers_commands_are_shown_and_not_run() {
    let (stranger, user) = (Scratch::new(), Scratch::new());
    stranger.write("a.amber", script(SOUND));
    let ran = user.path("ran");
    stranger.write("cc.sh", format!("touch '{}'; kill -s SEGV $$", ran.display()));
    let via = format!("--via 'sh {} {{in}} {{out}}'", stranger.path("cc.sh").display());
    let corpus = stranger.path("a.amber").display().to_string();
    stranger
        .run(&format!("{corpus} --device reference --variants 0 --no-shrink {via} --out out"))
        .exits(1);
    let finding = stranger.path(&stranger.only_finding().0).display().to_string();
    let resume = format!("--resume --out {}", stranger.path("out").display());
    std::fs::remove_file(&ran).unwrap();

    let commands =
        [(format!("check {finding}"), 125), (format!("reduce {finding}"), 2), (resume, 2)];
    for (command, refusal) in &commands {
        user.run(command).exits(*refusal).says("cc.sh").says("--trust");
        assert!(!ran.exists(), "{command}");
    }
    user.run(&format!("check {finding} --via 'cp {{in}} {{out}}'")).exits(0);
    user.run(&format!("check {finding} --trust")).exits(1);
    for (command, _) in &commands {
        stranger.run(command).exits(1);
    }

    // A folder of one's own is no longer that once someone else has changed its settings.
    for (field, value) in
        [("env", serde_json::json!({"LD_PRELOAD": "x.so"})), ("name", "x.json".into())]
    {
        let mut json = stranger.json(&format!("{finding}/finding.json"));
        json["device"][field] = value;
        stranger.write("edited/finding.json", json.to_string());
        stranger.run("check edited").exits(125).says("--trust");
    }
}

#[test]
fn the_reports_command_tests_the_users_own_build_and_names_no_working_directory() {
    for is_named_by_the_shell in [false, true] {
        let scratch = Scratch::with_faulty_driver();
        scratch.write("a.amber", script(TRIGGERING));
        let device = if is_named_by_the_shell { "" } else { "--device faulty.json" };
        let options = "--env FAULT=assertion --variants 0 --no-shrink --out out";
        let mut command =
            scratch.command(&format!("{} {device} {options}", scratch.path("a.amber").display()));
        if is_named_by_the_shell {
            command.env("VK_ICD_FILENAMES", scratch.path("faulty.json"));
        }
        finish(spawn(&mut command)).exits(1);
        let folder = scratch.only_finding().0;
        let report = scratch.text(&format!("{folder}/report.md"));
        let directory = scratch.path("").canonicalize().unwrap();
        assert!(!report.contains(directory.to_str().unwrap()), "{report}");

        let line = report.lines().find_map(|line| line.strip_prefix("spvfuzz-diff ")).unwrap();
        let check = || finish(spawn(scratch.command(line).current_dir(scratch.path(&folder))));
        check().exits(1).says("still fails");
        // The system's lavapipe has the same name, and must not stand in for a build that is gone.
        std::fs::remove_file(scratch.path("faulty.json")).unwrap();
        check().exits(125);
    }
}
