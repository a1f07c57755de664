//! One worker process, as its parent sees it. Nothing here blocks without a limit.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::protocol::{self, CpuTime, HEADER_BYTES, Reply, Report, Request};
use super::{Options, crash, sys};
use crate::executor::{Failure, Phase};

/// How often the clock, the memory and the interrupt flag are looked at.
const TICK: Duration = Duration::from_millis(25);
/// A longer gap between two looks means that we were suspended, which is not the driver's time.
const LONGEST_TICK: Duration = Duration::from_secs(1);
/// How long a process gets to die. One that is stuck in the kernel is then left behind.
const DYING_TIME: Duration = Duration::from_secs(10);
const LOG_BYTES: usize = 16 << 10;

/// Thousands of variants would fill a disk cache, and a hit in it would hide a flaky compiler.
const NO_DISK_CACHE: [(&str, &str); 4] = [
    ("MESA_SHADER_CACHE_DISABLE", "true"),
    ("MESA_GLSL_CACHE_DISABLE", "true"),
    ("__GL_SHADER_DISK_CACHE", "0"),
    ("AMD_VK_USE_PIPELINE_CACHE", "false"),
];

/// The command that starts a process which calls [`super::serve`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launcher {
    pub program: PathBuf,
    pub args: Vec<OsString>,
}

impl Launcher {
    /// The running program, with these arguments.
    pub fn current_exe(args: &[&str]) -> io::Result<Self> {
        // This link holds even if the program is rebuilt or removed during a campaign.
        let link = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
        let program = if link.exists() { link } else { std::env::current_exe()? };
        Ok(Self { program, args: args.iter().map(OsString::from).collect() })
    }
}

pub(super) struct Process {
    child: Child,
    socket: UnixStream,
    /// Its standard output and error, until they close.
    output: Option<PipeReader>,
    received: Vec<u8>,
    /// The end of its output since the last request.
    log: Vec<u8>,
    phase: Phase,
    is_ended: bool,
    status: Option<ExitStatus>,
    pub cpu_time: CpuTime,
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
        let (output, printed) = io::pipe()?;
        socket.set_nonblocking(true)?;
        sys::set_nonblocking(output.as_fd())?;
        let mut command = Command::new(&launcher.program);
        // Process lists should show the program, and not the link that it was started through.
        command.arg0(launcher.program.read_link().as_ref().unwrap_or(&launcher.program));
        // In a group of its own, it does not get the terminal's signals.
        command.args(&launcher.args).envs(NO_DISK_CACHE).process_group(0);
        command.stdin(OwnedFd::from(theirs)).stdout(printed.try_clone()?).stderr(printed);
        if let Some(icd) = icd {
            command.env("VK_DRIVER_FILES", icd).env("VK_ICD_FILENAMES", icd);
            command.env_remove("VK_ADD_DRIVER_FILES");
        }
        Ok(Self {
            child: command.spawn()?,
            socket,
            output: Some(output),
            received: Vec::new(),
            log: Vec::new(),
            phase: Phase::Compile,
            is_ended: false,
            status: None,
            cpu_time: CpuTime::default(),
        })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn exceeds(&self, memory_limit: Option<u64>) -> bool {
        memory_limit.is_some_and(|limit| sys::resident_bytes(self.pid()) > Some(limit))
    }

    /// Sends a request and waits for its last reply, within the limits of `options`.
    pub fn ask(&mut self, request: &Request, options: &Options) -> Result<Reply, Failure> {
        let frame = protocol::encode(request);
        let mut unsent = &frame[..];
        self.read_output();
        self.log.clear();
        self.phase = Phase::Compile;
        let (mut spent, mut last_look) = (Duration::ZERO, Instant::now());
        loop {
            if options.interrupt.load(Ordering::Relaxed) {
                return Err(Failure::Interrupted);
            }
            let is_open = self.transfer(&mut unsent);
            if let Some(reply) = self.last_reply()? {
                return Ok(reply);
            }
            if !is_open {
                return Err(self.crash(None));
            }
            if last_look.elapsed() >= TICK {
                spent +=
                    std::mem::replace(&mut last_look, Instant::now()).elapsed().min(LONGEST_TICK);
                if self.exceeds(options.memory_limit) {
                    return Err(Failure::OutOfMemory);
                }
                if spent >= options.timeout {
                    return Err(Failure::Hang { phase: self.phase });
                }
            }
            let events =
                if unsent.is_empty() { libc::POLLIN } else { libc::POLLIN | libc::POLLOUT };
            let output = self.output.as_ref().map(|output| (output.as_fd(), libc::POLLIN));
            sys::wait_for([Some((self.socket.as_fd(), events)), output], TICK);
        }
    }

    /// Moves whatever bytes can move now. False once the worker has closed its end.
    fn transfer(&mut self, unsent: &mut &[u8]) -> bool {
        while !unsent.is_empty()
            && let Ok(count @ 1..) = self.socket.write(unsent)
        {
            *unsent = &unsent[count..];
        }
        self.read_output();
        let end = self.socket.read_to_end(&mut self.received);
        end.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    fn read_output(&mut self) {
        // Bounded, so that a driver that never stops printing cannot hold off the watchdog.
        const MOST: u64 = 1 << 20;
        let Some(output) = &self.output else { return };
        if output.take(MOST).read_to_end(&mut self.log).is_ok_and(|count| count == 0) {
            self.output = None;
        }
        self.log.drain(..self.log.len().saturating_sub(LOG_BYTES));
    }

    fn last_reply(&mut self) -> Result<Option<Reply>, Failure> {
        while let Some(message) = protocol::first_message(&self.received) {
            let length = HEADER_BYTES + message.len();
            let Ok((reply, cpu_time)) = postcard::from_bytes::<Report>(message) else {
                return Err(self.crash(Some("a damaged reply".to_owned())));
            };
            self.received = self.received.split_off(length);
            self.cpu_time = cpu_time;
            match reply {
                Reply::Compiled => self.phase = Phase::Run,
                Reply::Failed(Failure::Crash { cause, .. }) => return Err(self.crash(Some(cause))),
                Reply::Failed(failure) => return Err(failure),
                reply => return Ok(Some(reply)),
            }
        }
        Ok(None)
    }

    /// Ends the process and describes its crash, by `cause` or else by how it died.
    fn crash(&mut self, cause: Option<String>) -> Failure {
        self.end();
        let cause = cause.or(self.status.map(crash::cause));
        let cause = cause.unwrap_or_else(|| "the worker stopped answering".to_owned());
        let (log, frames) = crash::split_log(&String::from_utf8_lossy(&self.log));
        Failure::Crash { phase: self.phase, cause, log, frames }
    }

    /// Kills the process, unless it is dying already, and completes its log and its CPU time.
    pub fn end(&mut self) {
        if std::mem::replace(&mut self.is_ended, true) || self.child.kill().is_err() {
            return;
        }
        let start = Instant::now();
        let reaped = loop {
            match sys::try_reap(self.pid()) {
                Ok(None) if start.elapsed() < DYING_TIME => {
                    std::thread::sleep(Duration::from_millis(1))
                }
                other => break other.ok().flatten(),
            }
        };
        self.read_output();
        if let Some((status, total)) = reaped {
            // What a worker does between its last reply and its death is nearly all the driver's.
            let driver = self.cpu_time.driver + total.saturating_sub(self.cpu_time.total);
            self.cpu_time = CpuTime { total: total.max(self.cpu_time.total), driver };
            self.status = Some(status);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
