//! A driver or a compiler that the user has built.

use serde_json::json;

use crate::support::*;

#[test]
fn paths_in_env_start_at_the_target_file_and_do_not_tie_a_campaign_to_its_folder() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("a.amber", script(TRIGGERING));
    for (shard, folder) in [(1, "here"), (2, "there")] {
        scratch.write(&format!("{folder}/own.json"), scratch.read("faulty.json"));
        scratch.write(&format!("{folder}/t.toml"), "env = { VK_DRIVER_FILES = 'own.json' }");
        let options = format!("--variants 2 --only split_block --shard {shard}/2");
        scratch.run(&format!("a.amber --device {folder}/t.toml {options} --out {shard}")).exits(0);
    }
    scratch.run("merge 1 2 --out both").exits(0);
    scratch.run("exec a.amber --device here/t.toml --env FAULT=assertion").exits(1);
}

#[test]
fn a_driver_with_no_device_says_what_is_missing() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("a.amber", script(SOUND));
    scratch.write("gone.json", scratch.text("faulty.json").replace("faulty.so", "gone.so"));
    for (target, why) in [
        ("--device gone.json", "gone.so"),
        ("--env VK_DRIVER_FILES=typo.json", "typo.json"),
        ("--device faulty.json --env FAULT=no_gpu", "drm-shim"),
    ] {
        let ran = scratch.run(&format!("exec a.amber {target}")).exits(2).says(why);
        assert!(!ran.err.contains("lavapipe"), "{}", ran.err);
    }
}

#[test]
fn a_mesa_driver_with_assertions_names_its_guilty_pass_unasked() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("a.amber", script(TRIGGERING));
    let reduce = "reduce a.amber --device faulty.json --env FAULT=pass";
    // With no validation, it is the back end that fails.
    let ran = scratch.run(&format!("{reduce} --out late")).exits(1);
    ran.says("; gone without pass nir_prepare or nir_faulty\n");
    scratch.run(&format!("{reduce} --env NIR_DEBUG=validate --out out")).exits(1);
    let (folder, finding) = scratch.only_finding();
    assert_eq!(finding["cause"]["passes"], json!(["nir_faulty"]));
    assert!(scratch.text(&format!("{folder}/report.md")).contains("nir_validate.c:9"));
}

#[test]
fn a_target_file_says_how_another_compiler_lists_and_skips_its_passes() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script("data[me + 4] = data[me] - me;"));
    scratch.compiler("s/OpISub/OpIAdd/");
    // Without `lower` it fails in another way, which is no cure.
    let passes = r#"for pass in inline fold lower; do [ -z "$TRACE" ] || echo "running $pass"; done
        case $WITHOUT in fold) cp "$1" "$2";; lower) kill -s SEGV $$;; *) sh compiler.sh "$@";; esac"#;
    scratch.write("passes.sh", passes);
    let target = "device = 'reference'\nvia = 'sh passes.sh {in} {out}'\n\
        [passes]\nlist = 'TRACE=1'\npattern = '^running (\\w+)'\nskip = 'WITHOUT={pass}'";
    scratch.write("t.toml", target);
    scratch.run("reduce a.amber --device t.toml --out out").exits(1);
    let (folder, finding) = scratch.only_finding();
    assert_eq!(finding["cause"]["text"], "needs ISub; gone without pass fold");
    scratch.run(&format!("reduce {folder} --out again")).exits(1).says("pass fold");

    let path = format!("{folder}/finding.json");
    scratch.write(&path, scratch.text(&path).replace("TRACE=1", "LD_PRELOAD=other.so"));
    scratch.run(&format!("reduce {folder} --out refused")).exits(2).says("--trust");
    for (right, wrong, key) in
        [("{pass}", "1", "`skip`"), ("(", "", "`pattern`"), ("=1", "", "`list`")]
    {
        scratch.write("bad.toml", target.replace(right, wrong));
        scratch.run("--device bad.toml").exits(2).says("bad.toml").says(key);
    }
}

#[test]
fn every_worker_has_run_its_exit_handlers_when_a_campaign_ends() {
    for launcher in ["", "--launcher env"] {
        let scratch = Scratch::with_faulty_driver();
        scratch.write("a.amber", script(SOUND));
        let target = format!("--device faulty.json --env FAULT=exit_handler {launcher}");
        scratch.run(&format!("a.amber {target} --variants 2 --only split_block --jobs 2")).exits(0);
        assert!(scratch.tally("devices") > 1);
        assert_eq!(scratch.tally("exits"), scratch.tally("devices"));
    }
}

#[test]
fn the_seed_chooses_the_model_and_a_stored_bug_is_checked_on_its_own() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("a.amber", script(TRIGGERING));
    let target = "device = 'faulty.json'\nmodels = ['FAULT=none', 'FAULT=assertion']";
    scratch.write("t.toml", target);
    scratch.run("a.amber --device t.toml").exits(2).says("`models` needs a `name`");
    scratch.write("t.toml", format!("name = 'Any Model'\n{target}"));
    let campaign = "a.amber --device t.toml --variants 0 --no-shrink";
    scratch.run(&format!("{campaign} --seed 2 --out sound")).exits(0);
    scratch.run(&format!("{campaign} --seed 2 --env FAULT=assertion --out chosen")).exits(1);
    scratch.run(&format!("{campaign} --seed 3 --store store --out out")).exits(1);
    scratch.run(&format!("check {} --device t.toml", scratch.only_finding().0)).exits(1);
    assert!(scratch.only_finding().1["signature"].as_str().unwrap().ends_with("; on Any Model"));
    scratch.run("bugs check --store store --device t.toml").exits(1);
    scratch.run(&format!("{campaign} --seed 2 --store store --out later")).exits(1);
}
