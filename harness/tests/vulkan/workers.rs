//! Worker processes. This test binary plays the worker too, and for one test the parent.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use spvfuzz_harness::testing;
use spvfuzz_harness::worker::{self, DeviceChoice, Launcher, Options, Worker};
use spvfuzz_harness::{Failure, Mode, Output, Phase, Target, Test};
use spvfuzz_job::Job;
use spvfuzz_process::Stop;

use crate::{compute, passes_on};

const PATIENCE: Duration = Duration::from_secs(120);

static QUICK: LazyLock<Job> =
    LazyLock::new(|| compute("int", "void main() { o[0] = 4; }", "", "", "4"));
/// Only SwiftShader is sure to loop for as long as it is told to.
static ENDLESS: LazyLock<Job> = LazyLock::new(|| {
    compute("int", "void main() { while (atomicAdd(o[0], 0) == 0) o[1]++; }", "", "", "0")
});
static SWIFTSHADER: LazyLock<DeviceChoice> = LazyLock::new(|| {
    let icd = testing::swiftshader_icd();
    worker::list_devices(&launcher(), Some(&icd)).expect("SwiftShader has a device").remove(0)
});

/// The arguments that run one test alone, in a role. The role is a filter that matches nothing.
fn in_role(test: &str, role: &str) -> Launcher {
    Launcher::current_exe(&["--exact", "--nocapture", test, role]).expect("it knows its own path")
}

fn has_role(role: &str) -> bool {
    std::env::args().any(|argument| argument == role)
}

fn launcher() -> Launcher {
    in_role("workers::devices_are_found_by_index_name_or_manifest", "as-worker")
}

fn start(options: Options) -> Worker {
    Worker::start(&launcher(), &SWIFTSHADER, options, &Stop::default()).expect("it starts")
}

fn run_within(worker: &mut Worker, job: &Job, timeout: Duration) -> Option<Failure> {
    worker.test(&Test { timeout, ..Test::new(job, Mode::Run) }).err()
}

fn pid(worker: &Worker) -> u32 {
    worker.pid().expect("it has a process")
}

fn signal(pid: u32, name: &str) {
    let status = Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status();
    assert!(status.is_ok_and(|status| status.success()));
}

/// The test runner's own threads have too small a signal stack to write a trace on.
fn serving_thread(pid: u32) -> u32 {
    let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).expect("the worker lives").flatten();
    let is_named = |task: &std::fs::DirEntry| {
        std::fs::read_to_string(task.path().join("comm"))
            .is_ok_and(|name| name == "spvfuzz-worker\n")
    };
    let mut ids = tasks.filter(is_named).filter_map(|task| task.file_name().to_str()?.parse().ok());
    ids.next().expect("it has named its thread")
}

/// The fields of `/proc/PID/stat` from the state on, while the process lives.
fn stat(pid: u32) -> Option<Vec<String>> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<String> =
        stat.rsplit(')').next()?.split_whitespace().map(String::from).collect();
    (fields[0] != "Z").then_some(fields)
}

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let pause = Duration::from_millis(10);
    let mut tries = 0..PATIENCE.div_duration_f32(pause) as u32;
    while !holds() {
        assert!(tries.next().is_some(), "gave up waiting until {what}");
        thread::sleep(pause);
    }
}

/// Runs the endless job, and calls `meanwhile` with the process id once it is well into its loop.
fn spin(worker: &mut Worker, meanwhile: impl FnOnce(u32, &Stop) + Send) -> Failure {
    let pid = pid(worker);
    let ticks = || stat(pid).and_then(|fields| fields[11].parse::<u64>().ok());
    let (test, before) = (Test::new(&ENDLESS, Mode::Run), ticks().expect("the worker lives"));
    thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("the shader spins", || ticks().is_none_or(|now| now > before + 20));
            meanwhile(pid, &test.stop);
        });
        worker.test(&test).expect_err("the job never ends")
    })
}

#[test]
fn devices_are_found_by_index_name_or_manifest() {
    if has_role("as-worker") {
        worker::serve();
        return;
    }
    let find = |spec: &str| {
        worker::find_device(&launcher(), spec, &Stop::default()).map(|found| found.description)
    };
    let listed = worker::list_devices(&launcher(), None).unwrap();
    assert_eq!(find("0").unwrap(), listed[0].description);
    assert!(find("LavaPipe").unwrap().name.contains("llvmpipe"));
    let icd = testing::swiftshader_icd();
    assert_eq!(find(icd.to_str().unwrap()).unwrap(), SWIFTSHADER.description);
    let error = find("no such thing").unwrap_err().to_string();
    assert!(error.contains(&format!("0: {}", listed[0])), "{error}");
    assert!(find("gone.json").unwrap_err().to_string().starts_with("gone.json: No such file"));
}

#[test]
fn a_manifest_with_no_driver_is_not_told_to_install_another() {
    let manifest = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    let error = worker::list_devices(&launcher(), Some(manifest.path())).unwrap_err().to_string();
    assert!(error.contains("no Vulkan driver") && !error.contains("lavapipe"), "{error}");
}

#[test]
fn a_worker_that_cannot_start_is_no_crash_of_the_driver() {
    let missing = Launcher { program: Path::new("/no/such/program").into(), ..launcher() };
    let silent = in_role("no such test", "as-worker");
    for launcher in [missing, silent] {
        let failure =
            Worker::start(&launcher, &SWIFTSHADER, Options::default(), &Stop::default()).err();
        assert!(matches!(failure, Some(Failure::Internal(_))), "{failure:?}");
    }
}

#[test]
fn one_process_serves_until_it_is_restarted() {
    let mut worker = start(Options::default());
    let first = pid(&worker);
    passes_on(&mut worker, &QUICK);
    let invalid = Job { features: vec!["unheardOf".to_owned()], ..QUICK.clone() };
    assert!(matches!(worker.run(&invalid), Err(Failure::Unsupported(_))));
    signal(first, "INT");
    passes_on(&mut worker, &QUICK);
    assert_eq!(worker.pid(), Some(first));

    assert!(worker.take_usage().driver_time > Duration::ZERO);
    assert_eq!(worker.take_usage().driver_time, Duration::ZERO);
    worker.restart();
    assert_eq!((worker.pid(), stat(first)), (None, None));
    passes_on(&mut worker, &QUICK);
    assert!(worker.take_usage().driver_time > Duration::ZERO);
}

#[test]
fn a_crash_has_its_signal_phase_and_stack() {
    let mut worker = start(Options::default());
    let failure = spin(&mut worker, |pid, _| signal(serving_thread(pid), "SEGV"));
    let Failure::Crash { phase, cause, frames, .. } = failure else { panic!("{failure}") };
    assert_eq!((phase, &*cause), (Phase::Run, "SIGSEGV"));
    assert_eq!(frames.is_empty(), !cfg!(target_env = "gnu"));
    assert!(
        worker.take_usage().driver_time >= Duration::from_millis(150),
        "the dead one's time counts"
    );

    passes_on(&mut worker, &QUICK);
    signal(pid(&worker), "KILL");
    let failure = worker.run(&QUICK).unwrap_err();
    assert!(matches!(&failure, Failure::Crash { cause, .. } if cause == "SIGKILL"), "{failure}");
    passes_on(&mut worker, &QUICK);
}

#[test]
fn an_endless_shader_compiles_and_then_hangs_in_its_run() {
    let mut worker = start(Options::default());
    assert!(matches!(worker.test(&Test::new(&ENDLESS, Mode::Compile)), Ok(Output::Compiled)));
    let hung = pid(&worker);
    assert_eq!(
        run_within(&mut worker, &ENDLESS, Duration::from_secs(3)),
        Some(Failure::Hang { phase: Phase::Run, frames: Vec::new() })
    );
    assert_eq!(stat(hung), None);
    passes_on(&mut worker, &QUICK);
}

#[test]
fn a_worker_that_stops_reading_is_a_hang() {
    let mut worker = start(Options::default());
    let mut job = QUICK.clone();
    job.buffers[0].bytes.resize(8 << 20, 0);
    signal(pid(&worker), "STOP");
    assert_eq!(
        run_within(&mut worker, &job, Duration::from_millis(100)),
        Some(Failure::Hang { phase: Phase::Compile, frames: Vec::new() })
    );
    passes_on(&mut worker, &job);
}

#[test]
fn another_thread_can_interrupt_a_job() {
    let mut worker = start(Options::default());
    let failure = spin(&mut worker, |_, stop| stop.raise());
    assert_eq!((failure, worker.pid()), (Failure::Interrupted, None));
    passes_on(&mut worker, &QUICK);
}

#[test]
fn a_worker_that_balloons_is_replaced_and_not_blamed() {
    let mut worker = start(Options { memory_limit: 1 << 20, ..Options::default() });
    // Once for each job of the probe.
    assert_eq!((worker.take_usage().memory_replacements, worker.pid()), (2, None));
    assert!(matches!(worker.run(&ENDLESS), Err(Failure::OutOfMemory { .. })));
    // Once for the run, and once for compiling alone, which tells in which phase it happened.
    assert_eq!(worker.take_usage().memory_replacements, 2);
}

#[test]
fn a_worker_outlives_the_thread_that_started_it() {
    let mut worker = thread::spawn(|| start(Options::default())).join().unwrap();
    passes_on(&mut worker, &QUICK);
}

#[test]
fn a_hung_worker_dies_with_its_parent() {
    if has_role("as-parent") {
        spin(&mut start(Options::default()), |pid, _| eprintln!("{pid}"));
        return;
    }
    let Launcher { program, args, .. } =
        in_role("workers::a_hung_worker_dies_with_its_parent", "as-parent");
    let parent =
        Command::new(program).args(args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let mut parent = parent.unwrap();
    let line = BufReader::new(parent.stderr.take().unwrap()).lines().next();
    let pid = line.and_then(|line| line.ok()?.parse().ok());
    let was_alive = pid.and_then(stat).is_some();
    parent.kill().unwrap();
    parent.wait().unwrap();
    assert!(was_alive);
    wait_until("the worker is gone", || pid.and_then(stat).is_none());
}

#[test]
fn a_message_of_the_validation_layer_fails_the_job() {
    let device = worker::find_device(&launcher(), "llvmpipe", &Stop::default()).unwrap();
    let options = Options { validation: true, ..Options::default() };
    let mut worker = Worker::start(&launcher(), &device, options, &Stop::default()).unwrap();
    passes_on(&mut worker, &QUICK);

    // A misaligned stride is invalid, and harmless to a driver while the only index is zero.
    let mut job = QUICK.clone();
    let mut words = job.shaders[0].words.to_vec();
    let stride = spvfuzz_ir::spirv::Decoration::ArrayStride as u32;
    let at = words.windows(4).position(|inst| inst[0] >> 16 == 4 && inst[2..] == [stride, 4]);
    words[at.unwrap() + 3] = 6;
    job.shaders[0].words = words.into();
    let failure = worker.run(&job).unwrap_err();
    assert!(
        matches!(&failure, Failure::Internal(why) if why.contains("validation layer")),
        "{failure}"
    );
}
