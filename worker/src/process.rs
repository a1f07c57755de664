//! One worker process, as its parent sees it.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use spvfuzz_process::{Breach, Child, Limits, Stop, Watch};

use crate::failure::{Failure, LOST_LATE, OUTAGE, Phase};
use crate::protocol::{self, CpuTime, Environment, Order, Reply, Report, Request};
use crate::stack::{self, CodeAddress};
use crate::{crash, server};

/// How long a driver gets to load, however short the timeout for jobs is.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// The kernel drivers of Adreno and Mali give a job half a second. Others wait longer.
const SOONEST_WATCHDOG: Duration = Duration::from_millis(400);

/// A relay speaks every second, so after this long without a word its link is down.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);
/// For a hung worker to write its stack.
const LAST_WORDS: Duration = Duration::from_millis(500);
/// For a worker to exit by itself, or for a relay to end its worker, whose CPU time counts only if
/// it does. Freeing gigabytes is slow.
const WINDING_UP: Duration = server::EXIT_TIME.saturating_add(Duration::from_secs(1));
/// The same once the work has been told to stop, since the user is then waiting.
const WINDING_UP_IN_HASTE: Duration = Duration::from_secs(2);

/// The limits for loading a driver and opening its device.
pub fn start_limits(stop: &Stop) -> Limits {
    Limits { stop: stop.clone(), ..Limits::of_time(START_TIMEOUT) }
}

pub struct Process {
    pub child: Child,
    socket: UnixStream,
    received: Vec<u8>,
    /// Set if the child is a launcher, with a relay behind it: the variables for the relay to set.
    relay: Option<Environment>,
    /// What the worker printed during its last request.
    pub log: String,
    /// Where it was when it crashed or hung. The failure itself has no frames until these are named.
    pub stack: Vec<CodeAddress>,
    phase: Phase,
    phase_start: Instant,
    reported: CpuTime,
    winding_up: Duration,
    /// The driver's CPU time that nobody has taken note of yet.
    pub driver_time: Duration,
    /// How many jobs it has been given.
    pub jobs: u32,
}

impl Process {
    /// Starts a worker. If the command is a launcher, `relay` has the variables that the relay at
    /// its far end sets for the worker.
    pub fn spawn(command: Command, relay: Option<Environment>) -> Result<Self, Failure> {
        let program = command.get_program().display().to_string();
        Self::try_spawn(command, relay).map_err(|error| {
            Failure::Internal(format!("cannot start a worker from {program}: {error}"))
        })
    }

    fn try_spawn(mut command: Command, relay: Option<Environment>) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let stdout = relay.as_ref().map(|_| theirs.try_clone().map(OwnedFd::from)).transpose()?;
        command.stdin(OwnedFd::from(theirs));
        let child = Child::spawn(command, stdout, |line| tracing::info!("driver: {line}"))?;
        Self::new(child, socket, relay)
    }

    /// # Safety
    /// The process has no other thread.
    #[expect(unsafe_code, reason = "it forks")]
    pub(crate) unsafe fn fork(echo: fn(&str)) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        // SAFETY: the caller's promise.
        if let Some(child) = unsafe { Child::fork(echo)? } {
            return Self::new(child, socket, None);
        }
        rustix::stdio::dup2_stdin(&theirs)?;
        drop((socket, theirs));
        std::process::exit(if server::serve() == ExitCode::SUCCESS { 0 } else { 2 })
    }

    fn new(child: Child, socket: UnixStream, relay: Option<Environment>) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        tracing::debug!("started worker {}", child.id());
        let (received, log, stack, reported, driver_time, jobs) = Default::default();
        let (phase, phase_start) = (Phase::Compile, Instant::now());
        Ok(Self {
            child,
            socket,
            received,
            relay,
            log,
            stack,
            phase,
            phase_start,
            reported,
            winding_up: WINDING_UP,
            driver_time,
            jobs,
        })
    }

    /// Sends a request and waits for its last reply.
    pub fn ask(&mut self, request: Request<'_>, limits: &Limits) -> Result<Reply, Failure> {
        let (&Limits { time, resident_bytes, .. }, env) = (limits, self.relay.clone());
        let order = Order { request, time, resident_bytes, env: env.unwrap_or_default() };
        let (mut frame, mut sent) = (protocol::encode(&order), 0);
        drop(order);
        let is_starting = self.reported == CpuTime::default();
        // What it printed before its first request may be why it could not start.
        if !is_starting {
            self.child.take_log();
        }
        self.phase = Phase::Compile;
        let silence = if is_starting { START_TIMEOUT } else { LONGEST_SILENCE };
        let silence = Limits { stop: limits.stop.clone(), ..Limits::of_time(silence) };
        let limits = if self.relay.is_some() { &silence } else { limits };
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
            let before = self.received.len();
            let end = self.socket.read_to_end(&mut self.received);
            if self.relay.is_some() && self.received.len() > before {
                watch = Watch::new(self.child.id(), limits);
            }
            if let Some(reply) = self.last_reply()? {
                return Ok(reply);
            }
            if !end.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
                return Err(self.crash(None));
            }
            let gap = watch.check().map_err(|breach| self.breach(breach))?;
            let writing = if frame.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
            self.child.wait_for(Some((self.socket.as_fd(), PollFlags::IN | writing)), gap);
        }
    }

    fn last_reply(&mut self) -> Result<Option<Reply>, Failure> {
        while let Some(message) = protocol::take_message::<Report>(&mut self.received) {
            let Report { reply, cpu_time, log, stack } = match message {
                Ok(Report { reply: Reply::Alive, .. }) => continue,
                Ok(report) => report,
                Err(_) => return Err(self.crash(Some("a damaged reply".to_owned()))),
            };
            self.driver_time += cpu_time.driver.saturating_sub(self.reported.driver);
            self.reported = cpu_time;
            match reply {
                Reply::Compiled | Reply::Received => {
                    (self.phase, self.phase_start) = (Phase::Run, Instant::now())
                }
                last if self.relay.is_some() => {
                    // Reading the launcher's output is what shows it under `--verbose`.
                    self.child.take_log();
                    (self.log, self.stack) = (log, stack);
                    return match last {
                        Reply::Failed(failure) => Err(failure),
                        _ => Ok(Some(last)),
                    };
                }
                Reply::Failed(Failure::Crash { cause, .. }) => {
                    let is_late =
                        self.phase == Phase::Run && self.phase_start.elapsed() > SOONEST_WATCHDOG;
                    return Err(self.crash(Some(if is_late {
                        LOST_LATE.to_owned()
                    } else {
                        cause
                    })));
                }
                last => {
                    // What it printed last is passed on only once it has been read.
                    self.log = self.child.take_log();
                    return match last {
                        Reply::Failed(failure) => Err(failure.with_log(&self.log)),
                        _ => Ok(Some(last)),
                    };
                }
            }
        }
        Ok(None)
    }

    fn breach(&mut self, breach: Breach) -> Failure {
        self.charge_driver();
        match breach {
            // The job may be about to end, and the worker can then still exit cleanly.
            Breach::Stopped => {
                self.winding_up = WINDING_UP_IN_HASTE;
                return Failure::Interrupted;
            }
            Breach::Hang if self.relay.is_some() => {
                return self.crash(Some("it fell silent".to_owned()));
            }
            Breach::Hang if self.phase == Phase::Compile => {
                self.child.signal_busy_thread(crash::STACK_REQUEST);
                self.child.allow_to_exit(LAST_WORDS);
            }
            Breach::Hang | Breach::Memory => {}
        }
        self.child.end();
        (self.log, self.stack) = stack::split_log(&self.child.take_log());
        Failure::of_breach(breach, self.phase)
    }

    /// What a worker does between its last reply and its death is nearly all the driver's.
    fn charge_driver(&mut self) {
        if self.relay.is_none() {
            let total = spvfuzz_process::cpu_time(self.child.id());
            self.driver_time += total.saturating_sub(self.reported.total);
        }
    }

    /// Ends the process and describes its crash, by `cause` or else by how it died.
    fn crash(&mut self, cause: Option<String>) -> Failure {
        self.charge_driver();
        // A relay has to end its worker, which no signal from here may reach.
        if self.relay.is_some() {
            self.close();
        }
        let cause = cause.or(self.child.end().map(crash::cause));
        let cause = cause.unwrap_or_else(|| "the worker stopped answering".to_owned());
        let (log, stack) = stack::split_log(&self.child.take_log());
        let (phase, frames) = (self.phase, Vec::new());
        match self.relay {
            Some(_) if phase == Phase::Compile => Failure::LinkDown(cause).with_log(&log),
            // The job had got there, so it may be what took the link down.
            Some(_) => Failure::Crash { phase, cause: OUTAGE.to_owned(), log, frames },
            None => {
                (self.log, self.stack) = (log.clone(), stack);
                Failure::Crash { phase, cause, log, frames }
            }
        }
    }

    /// Tells a worker or a relay to exit, and waits for that.
    fn close(&mut self) {
        self.socket.shutdown(Shutdown::Both).ok();
        self.child.allow_to_exit(self.winding_up);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.close();
        // Reading what it printed at its exit is what shows that under `--verbose`.
        self.child.take_log();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_that_exits_before_it_is_asked_is_still_quoted() {
        let mut command = Command::new("sh");
        command.args(["-c", "echo no route to the board >&2; exit 2"]);
        let mut process = Process::spawn(command, Some(Environment::default())).unwrap();
        process.child.allow_to_exit(START_TIMEOUT);
        let failure = process.ask(Request::List, &Limits::of_time(START_TIMEOUT)).err().unwrap();
        assert!(failure.to_string().contains("no route to the board"), "{failure}");
    }
}
