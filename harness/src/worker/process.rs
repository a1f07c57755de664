//! One worker process, as its parent sees it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use spvfuzz_process::{Child, Limits, Stop, Watch};

use super::crash;
use super::protocol::{self, CpuTime, HEADER_BYTES, Reply, Report, Request};
use crate::failure::{Failure, LOST_LATE, Phase};

/// How long a driver gets to load, however short the timeout for jobs is.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// The kernel drivers of Adreno and Mali give a job half a second. Others wait longer.
const SOONEST_WATCHDOG: Duration = Duration::from_millis(400);

/// Thousands of variants would fill a disk cache, and a hit in it would hide a flaky compiler.
const NO_DISK_CACHE: [(&str, &str); 4] = [
    ("MESA_SHADER_CACHE_DISABLE", "true"),
    ("MESA_GLSL_CACHE_DISABLE", "true"),
    ("__GL_SHADER_DISK_CACHE", "0"),
    ("AMD_VK_USE_PIPELINE_CACHE", "false"),
];

/// The command that starts a process which calls [`super::serve`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launcher {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub env: BTreeMap<String, String>,
}

impl Launcher {
    /// The running program, with these arguments.
    pub fn current_exe(args: &[&str]) -> io::Result<Self> {
        // This link holds even if the program is rebuilt or removed during a campaign.
        let link = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
        let program = if link.exists() { link } else { std::env::current_exe()? };
        Ok(Self { program, args: args.iter().map(OsString::from).collect(), ..Self::default() })
    }

    pub(super) fn sets(&self, variable: &str) -> bool {
        self.env.contains_key(variable) || std::env::var_os(variable).is_some()
    }
}

pub(super) fn start_limits(stop: &Stop) -> Limits {
    Limits { stop: stop.clone(), ..Limits::of_time(START_TIMEOUT) }
}

pub(super) struct Process {
    pub child: Child,
    socket: UnixStream,
    received: Vec<u8>,
    phase: Phase,
    phase_start: Instant,
    reported: CpuTime,
    /// The driver's CPU time that nobody has taken note of yet.
    pub driver_time: Duration,
    /// How many it has been given.
    pub jobs: u32,
}

impl Process {
    pub fn spawn(launcher: &Launcher, icd: Option<&Path>) -> Result<Self, Failure> {
        Self::try_spawn(launcher, icd).map_err(|error| {
            let program = launcher.program.display();
            Failure::Internal(format!("cannot start a worker from {program}: {error}"))
        })
    }

    fn try_spawn(launcher: &Launcher, icd: Option<&Path>) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let mut command = Command::new(&launcher.program);
        // Process lists should show the program, and not the link that it was started through.
        command.arg0(launcher.program.read_link().as_ref().unwrap_or(&launcher.program));
        command.args(&launcher.args).envs(NO_DISK_CACHE).envs(&launcher.env);
        command.stdin(OwnedFd::from(theirs));
        if let Some(icd) = icd {
            command.env("VK_DRIVER_FILES", icd).env("VK_ICD_FILENAMES", icd);
            command.env_remove("VK_ADD_DRIVER_FILES");
        }
        let child = Child::spawn(command, |line| tracing::info!("driver: {line}"))?;
        tracing::debug!("started worker {}", child.id());
        let (received, reported, driver_time, jobs) = Default::default();
        let (phase, phase_start) = (Phase::Compile, Instant::now());
        Ok(Self { child, socket, received, phase, phase_start, reported, driver_time, jobs })
    }

    /// Sends a request and waits for its last reply.
    pub fn ask(&mut self, request: &Request<'_>, limits: &Limits) -> Result<Reply, Failure> {
        let (mut frame, mut sent) = (protocol::encode(request), 0);
        self.child.take_log();
        self.phase = Phase::Compile;
        let mut watch = Watch::new(self.child.id(), limits);
        loop {
            while sent < frame.len()
                && let Ok(count @ 1..) = self.socket.write(&frame[sent..])
            {
                sent += count;
            }
            // A job may have hundreds of megabytes of buffers.
            if sent == frame.len() {
                (frame, sent) = (Vec::new(), 0);
            }
            let end = self.socket.read_to_end(&mut self.received);
            if let Some(reply) = self.last_reply()? {
                return Ok(reply);
            }
            if !end.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
                return Err(self.crash(None));
            }
            let gap = watch.check().map_err(|breach| {
                self.charge_driver();
                Failure::of_breach(breach, self.phase)
            })?;
            let writing = if frame.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
            self.child.wait_for(Some((self.socket.as_fd(), PollFlags::IN | writing)), gap);
        }
    }

    fn last_reply(&mut self) -> Result<Option<Reply>, Failure> {
        while let Some(message) = protocol::first_message(&self.received) {
            let length = HEADER_BYTES + message.len();
            let Ok((reply, cpu_time)) = postcard::from_bytes::<Report>(message) else {
                return Err(self.crash(Some("a damaged reply".to_owned())));
            };
            self.received = self.received.split_off(length);
            self.driver_time += cpu_time.driver.saturating_sub(self.reported.driver);
            self.reported = cpu_time;
            match reply {
                Reply::Compiled => (self.phase, self.phase_start) = (Phase::Run, Instant::now()),
                Reply::Failed(Failure::Crash { .. })
                    if self.phase == Phase::Run
                        && self.phase_start.elapsed() > SOONEST_WATCHDOG =>
                {
                    return Err(self.crash(Some(LOST_LATE.to_owned())));
                }
                Reply::Failed(Failure::Crash { cause, .. }) => return Err(self.crash(Some(cause))),
                last => {
                    // What it printed last is passed on only once it has been read.
                    self.child.take_log();
                    return if let Reply::Failed(why) = last { Err(why) } else { Ok(Some(last)) };
                }
            }
        }
        Ok(None)
    }

    /// What a worker does between its last reply and its death is nearly all the driver's.
    fn charge_driver(&mut self) {
        let total = spvfuzz_process::cpu_time(self.child.id());
        self.driver_time += total.saturating_sub(self.reported.total);
    }

    /// Ends the process and describes its crash, by `cause` or else by how it died.
    fn crash(&mut self, cause: Option<String>) -> Failure {
        self.charge_driver();
        let cause = cause.or(self.child.end().map(crash::cause));
        let cause = cause.unwrap_or_else(|| "the worker stopped answering".to_owned());
        let (log, frames) = crash::split_log(&self.child.take_log());
        Failure::Crash { phase: self.phase, cause, log, frames }
    }
}
