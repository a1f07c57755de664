//! A scratch folder to run the command in.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;

pub struct Scratch(tempfile::TempDir);

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.err.contains(text), "`{text}` is not in:\n{}", self.err);
        self
    }
}

pub const BINARY: &str = env!("CARGO_BIN_EXE_spvfuzz-diff");

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A script of four invocations around a GLSL body. `data` starts as 3, 10, 17 and so on.
pub fn script(body: &str) -> String {
    format!(
        "#!amber
SHADER compute shader GLSL
#version 450
layout(local_size_x = 4) in;
layout(std430, binding = 0) buffer Data {{ int data[8]; }};
void main() {{ int me = int(gl_GlobalInvocationID.x); {body} }}
END
BUFFER data DATA_TYPE int32 SIZE 8 SERIES_FROM 3 INC_BY 7
PIPELINE compute pipeline
  ATTACH shader
  BIND BUFFER data AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN pipeline 1 1 1
"
    )
}

pub const SOUND: &str = "int x = data[me]; data[me + 4] = x > 9 ? x - me : x * 3;";

/// A body that sets off the fault of `tests/faulty_driver`.
pub const TRIGGERING: &str = "data[me + 4] = data[me] ^ 0x5eed0bad;";

impl Scratch {
    /// `--device faulty.json` names it.
    pub fn with_faulty_driver() -> Self {
        static LIBRARY: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let (scratch, mut rustc) = (Scratch::new(), Command::new("rustc"));
            rustc.args(["--edition=2024", "--crate-type=cdylib", "-Dwarnings", "-o"]);
            rustc.arg(scratch.path("faulty.so")).arg(in_repository("tests/faulty_driver/lib.rs"));
            finish(spawn(&mut rustc)).exits(0);
            scratch.read("faulty.so")
        });
        let scratch = Self::new();
        scratch.write("faulty.so", &*LIBRARY);
        let manifest = serde_json::json!({
            "file_format_version": "1.0.0",
            "ICD": { "api_version": "1.3.0", "library_path": scratch.path("faulty.so") },
        });
        scratch.write("faulty.json", manifest.to_string());
        scratch
    }

    /// The folder and the `finding.json` of the one finding in `out`.
    #[track_caller]
    pub fn only_finding(&self) -> (String, Value) {
        let summary = self.json("out/summary.json");
        assert_eq!(summary["findings"].as_array().unwrap().len(), 1, "{summary}");
        let folder = format!("out/{}", summary["findings"][0]["dir"].as_str().unwrap());
        let finding = self.json(&format!("{folder}/finding.json"));
        (folder, finding)
    }

    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The count that the faulty driver keeps in a file.
    pub fn tally(&self, name: &str) -> usize {
        std::fs::read(self.path(name)).unwrap_or_default().len()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    /// A compiler for `--via` that edits the disassembly with a `sed` script.
    pub fn compiler(&self, sed: &str) -> String {
        let text = format!(
            "spirv-dis --raw-id \"$1\" | sed -E '{sed}' | spirv-as --target-env \"spv$(spirv-dis \"$1\" | sed -n 's,^; Version: ,,p')\" -o \"$2\" -"
        );
        self.write("compiler.sh", text);
        "--via 'sh compiler.sh {in} {out}'".to_owned()
    }

    /// `arguments` are split like a shell's words.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(self.0.path())
            .env("XDG_STATE_HOME", self.path(".state"))
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        finish(self.start(arguments))
    }

    pub fn start(&self, arguments: &str) -> Child {
        spawn(&mut self.command(arguments))
    }

    /// Waits until a campaign's journal has this many finished tests.
    pub fn wait_for_tests(&self, out: &str, count: usize) {
        let journal =
            || std::fs::read_to_string(self.path(out).join("journal.jsonl")).unwrap_or_default();
        wait_until("the campaign to get going", || {
            journal().matches("\"tested\":[").count() >= count
        });
    }
}

pub fn spawn(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn finish(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(300), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn signal(name: &str, pid: u32) {
    Command::new("sh").args(["-c", &format!("kill -s {name} {pid}")]).status().unwrap();
}

/// The worker processes of a command that is running.
pub fn workers_of(parent: &Child) -> Vec<u32> {
    let is_worker = |pid: &u32| {
        let read =
            |file| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        read("status").contains(&format!("PPid:\t{}\n", parent.id()))
            && read("cmdline").ends_with("worker\0")
    };
    let pids = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(is_worker).collect()
}

/// What two runs of one campaign must agree on.
pub fn results(summary: &Value) -> Value {
    let findings = summary["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|each| [&each["dir"], &each["count"], &each["confirmed"]]);
    serde_json::json!([
        summary["variants"],
        summary["engine_faults"],
        summary["shaders"],
        findings.collect::<Vec<_>>()
    ])
}
