//! A campaign against the faulty compiler, and what it found.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use spvfuzz_diff::{Log, Shader, Variant};
use spvfuzz_ir::{Editor, Module};
use spvfuzz_job::Job;
use spvfuzz_job::amber;
use spvfuzz_reference::{Options, Reference, Refusal, judge};

use crate::faults::{Fault, Harm};

/// Kinds that no fault needs, so that there is something to shrink away.
const BYSTANDERS: [&str; 2] = ["split_block", "add_dead_block"];

const SCRIPT: &str = "#!amber
SHADER compute subject SPIRV-BIN FILE subject.spv
BUFFER data DATA_TYPE int32 DATA 2 10 4 2 0 0 0 0 0 0 0 0 0 0 0 0 END
PIPELINE compute pipeline
  ATTACH subject
  BIND BUFFER data AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN pipeline 1 1 1
";

pub struct Campaign {
    folder: tempfile::TempDir,
    device: &'static str,
    job: Job,
}

pub struct Finding {
    folder: PathBuf,
    pub json: Value,
}

fn via(faults: &str) -> String {
    let program = std::env::current_exe().unwrap();
    let program = shlex::try_quote(program.to_str().unwrap()).unwrap();
    format!("{program} compile {faults} {{in}} {{out}}")
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

impl Campaign {
    pub fn run(faults: &[&Fault], device: &'static str) -> Self {
        Self::run_on(include_str!("subject.comp"), faults, device, &[])
    }

    pub fn run_on(source: &str, faults: &[&Fault], device: &'static str, more: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("subject.comp"), source).unwrap();
        let mut glslang = Command::new("glslangValidator");
        glslang.args(["-V", "-g", "subject.comp", "-o", "subject.spv"]).current_dir(&folder);
        assert!(glslang.output().expect("glslangValidator is installed").status.success());
        let script = folder.path().join("subject.amber");
        fs::write(&script, SCRIPT).unwrap();
        let campaign = Self { job: amber::parse(SCRIPT, &script).unwrap(), folder, device };

        let names = Vec::from_iter(faults.iter().map(|fault| fault.name)).join(",");
        let kinds = faults.iter().flat_map(|fault| fault.needs).chain(&BYSTANDERS);
        let kinds = Vec::from_iter(kinds.copied()).join(",");
        let hangs = faults.iter().any(|fault| fault.kind() == "hang");
        let variants = (4 + 12 * faults.iter().map(|it| it.needs.len()).sum::<usize>()).to_string();
        let arguments = [
            &["subject.amber", "--out", "out", "--seed", "1", "--jobs", "1"][..],
            &["--via", &via(&names), "--only", &kinds, "--variants", &variants],
            &["--timeout", if hangs { "400ms" } else { "60s" }, "--reduce-time", "10m"],
            more,
        ];
        campaign.expect_status(&arguments.concat(), 1);
        campaign
    }

    fn expect_status(&self, arguments: &[&str], status: i32) {
        self.expect_status_on(self.device, arguments, status);
    }

    fn expect_status_on(&self, device: &str, arguments: &[&str], status: i32) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spvfuzz-diff"));
        command.args(arguments).args(["--device", device]).current_dir(&self.folder);
        command.env("XDG_STATE_HOME", self.folder.path());
        let output = command.output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{arguments:?}:\n{said}");
    }

    pub fn findings(&self) -> Vec<Finding> {
        let out = self.folder.path().join("out");
        let summary = read_json(&out.join("summary.json"));
        assert_eq!(summary["engine_faults"], 0);
        let read = |entry: &Value| {
            let folder = out.join(entry["dir"].as_str().unwrap());
            Finding { json: read_json(&folder.join("finding.json")), folder }
        };
        summary["findings"].as_array().unwrap().iter().map(read).collect()
    }

    /// The signatures of the findings that this `--known` list takes in.
    pub fn known_by(&self, list: &str) -> Vec<String> {
        let (known, out) = (self.folder.path().join("known"), tempfile::tempdir().unwrap());
        fs::write(&known, list).unwrap();
        let mut merge = Command::new(env!("CARGO_BIN_EXE_spvfuzz-diff"));
        merge.args(["merge", "out", "--known", "known", "--out"]).arg(out.path());
        merge.current_dir(&self.folder).output().unwrap();
        let summary = read_json(&out.path().join("summary.json"));
        let listed =
            summary["findings"].as_array().unwrap().iter().filter(|it| it["known"] == true);
        listed.map(|entry| entry["signature"].as_str().unwrap().to_owned()).collect()
    }

    /// Runs `check` with these faults planted, which may be `none`.
    pub fn check(&self, finding: &Finding, faults: &str, status: i32) {
        let folder = finding.folder.to_str().unwrap();
        self.expect_status(&["check", folder, "--via", &via(faults)], status);
    }

    /// Whatever the fault, a sound device has to get through the reproducer.
    pub fn passes_on_the_reference(&self, finding: &Finding) {
        let script = finding.folder.join("repro.amber");
        self.expect_status_on("reference", &["exec", script.to_str().unwrap()], 0);
    }

    /// Whether a fault shows on a variant. This is worked out here, not asked of the command.
    pub fn shows(&self, fault: &Fault, variant: &Variant) -> bool {
        let mut module = Module::from_words(variant.words()).unwrap();
        let sites = fault.sites(&module);
        let (Harm::WrongCode(rewrite) | Harm::SometimesWrongCode(rewrite)) = fault.harm else {
            return !sites.is_empty();
        };
        sites.into_iter().for_each(|site| rewrite(&mut Editor::new(&mut module), site));
        let opaque = variant.opaque_buffer().map(|it| (it.set, it.binding, &it.words[..]));
        let compiled = self.job.with_shader(0, &module.to_words(), opaque);
        let [right, actual] = [&self.job, &compiled]
            .map(|job| judge(job, 0, Reference::new(8).info(), &Options::default()));
        let right = &right.unwrap().outputs[0];
        matches!(actual, Err(Refusal::Undefined(_)))
            || actual.is_ok_and(|actual| right.conflicts_with(&actual.outputs[0]).is_some())
    }
}

impl Finding {
    pub fn original(&self) -> Shader {
        Shader::from_bytes(&fs::read(self.folder.join("original.spv")).unwrap()).unwrap()
    }

    pub fn log(&self) -> Log {
        Log::from_json(fs::read(self.folder.join("transformations.json")).unwrap()).unwrap()
    }

    pub fn reduced(&self) -> Module {
        Module::from_bytes(&fs::read(self.folder.join("reduced.spv")).unwrap()).unwrap()
    }
}
