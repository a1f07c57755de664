//! Plants faults in a compiler behind `--via`, and checks that each is found, cut down and told
//! from the others. Run as `planted compile FAULTS IN OUT`, this binary is that compiler.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod campaign;
mod crowd;
mod faults;

use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};
use spvfuzz_job::tools;

use campaign::{Campaign, Finding};
use crowd::CROWD;
use faults::{FAULTS, Fault, SLOW_UNROLLING};

/// These run on the first Vulkan device, and the others on the reference.
const ON_A_DRIVER: [&str; 2] = ["subtraction_is_reversed", "negation_is_lost"];

const TRIOS: [(&str, [&str; 3]); 2] = [
    (
        "three_kinds_of_wrong_code_are_told_apart",
        ["volatile_load_is_made_odd", "negation_is_lost", "memory_copy_is_lost"],
    ),
    (
        "wrong_code_is_found_behind_a_crash_and_a_refusal",
        ["switch_crashes", "specialization_constant_is_refused", "volatile_load_is_made_odd"],
    ),
];

fn main() -> ExitCode {
    if let [_, command, faults, input, output] = &Vec::from_iter(std::env::args())[..]
        && command == "compile"
    {
        return faults::compile(faults, Path::new(input), Path::new(output));
    }
    let mut tests = Vec::from_iter(FAULTS.iter().map(|it| test(it.name, || is_found(it))));
    tests.extend(TRIOS.map(|(name, faults)| test(name, move || are_told_apart(faults))));
    tests.push(test("twelve_faults_at_once_give_one_finding_each", crowd_is_told_apart));
    tests.push(test("a_compile_that_is_only_slow_is_cut_down", slow_compile_is_cut_down));
    libtest_mimic::run(&Arguments::from_args(), tests).exit_code()
}

fn test(name: &str, body: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        body();
        Ok(())
    })
}

fn is_found(fault: &Fault) {
    let device = if ON_A_DRIVER.contains(&fault.name) { "0" } else { "reference" };
    let campaign = Campaign::run(&[fault], device);
    let findings = campaign.findings();
    assert_eq!(findings.len(), 1, "{:#?}", signatures(&findings));
    for finding in &findings {
        assert_is_small_and_true(&campaign, finding, fault);
        campaign.check(finding, fault.name, 1);
        campaign.check(finding, "none", 0);
        campaign.passes_on_the_reference(finding);
    }
    if fault.name == "subtraction_is_reversed" {
        let location = &findings[0].json["location"];
        assert!(location["instruction"].as_str().unwrap().contains("OpISub"), "{location}");
        assert_eq!(location["source_line"], "subject.comp:19");
    }
}

fn are_told_apart(faults: [&str; 3]) {
    let faults = faults.map(Fault::named);
    let campaign = Campaign::run(&faults, "reference");
    let findings = campaign.findings();
    let mut counts = [0; 3];
    for finding in &findings {
        let reduced = finding.reduced();
        let causes = Vec::from_iter((0..3).filter(|&i| !faults[i].sites(&reduced).is_empty()));
        assert_eq!(causes.len(), 1, "{}", finding.json["signature"]);
        assert_is_small_and_true(&campaign, finding, faults[causes[0]]);
        counts[causes[0]] += 1;
    }
    let signatures = signatures(&findings);
    assert_eq!(counts, [1; 3], "{signatures:#?}");
}

fn crowd_is_told_apart() {
    let (faults, switch) = (Vec::from_iter(&CROWD), ["--switch", "OFF=minimum"]);
    let campaign = Campaign::run_on(include_str!("crowd.comp"), &faults, "reference", &switch);
    let (findings, mut counts) = (campaign.findings(), [0; 12]);
    for finding in &findings {
        let (reduced, signature) = (finding.reduced(), finding.json["signature"].as_str().unwrap());
        let shown = Vec::from_iter((0..12).filter(|&i| !CROWD[i].sites(&reduced).is_empty()));
        assert_eq!(shown.len(), 1, "{signature}");
        counts[shown[0]] += 1;
        assert_eq!(campaign.known_by(&format!("{signature} # a note")), [signature]);
        let is_cured = finding.json["cause"]["switches"][0] == "OFF=minimum";
        assert_eq!(is_cured, CROWD[shown[0]].name == "minimum", "{signature}");
    }
    assert_eq!(counts, [1; 12], "{:#?}", signatures(&findings));
}

/// Seven of the eight products are needed to outlast the limit, unless the loop gets more trips.
fn slow_compile_is_cut_down() {
    let source = "#version 450
        layout(binding = 0) buffer Data { int n; };
        void main() { for (int i = 0; i < 64; i++) n = n * n * n * n * n * n * n * n * n; }";
    let campaign = Campaign::run_on(source, &[&SLOW_UNROLLING], "reference", &[]);
    let findings = campaign.findings();
    assert_eq!(findings.len(), 1, "{:#?}", signatures(&findings));
    assert_eq!(SLOW_UNROLLING.sites(&findings[0].reduced()).len(), 1);
    campaign.check(&findings[0], SLOW_UNROLLING.name, 1);
}

fn signatures(findings: &[Finding]) -> Vec<String> {
    findings.iter().map(|finding| finding.json["signature"].to_string()).collect()
}

fn assert_is_small_and_true(campaign: &Campaign, finding: &Finding, fault: &Fault) {
    let json = &finding.json;
    assert_eq!((&json["kind"], &json["culprit"]), (&fault.kind().into(), &"via".into()));
    assert_eq!(json["confirmed"], true);

    let (original, log) = (finding.original(), finding.log());
    assert!(campaign.shows(fault, &original.replay(&log).unwrap()));
    assert_eq!(json["steps"], log.steps().len());
    for dropped in 0..log.steps().len() {
        let smaller = original.replay(&log.subsequence(|index| index != dropped)).unwrap();
        assert!(!campaign.shows(fault, &smaller), "step {dropped} is not needed");
    }

    let reduced = finding.reduced();
    let size: usize = reduced.functions().iter().map(|&id| reduced.function(id).size()).sum();
    let text = tools::disassemble(&reduced.to_words()).unwrap();
    assert!(!fault.sites(&reduced).is_empty(), "{text}");
    assert!(size <= 20, "{text}");
    tools::validate(&reduced.to_words()).unwrap();
}
