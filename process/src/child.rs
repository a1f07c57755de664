//! A child process in a group of its own, whose output is collected. Nothing here blocks for good.

use std::cell::Cell;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self as system, Pid, Resource, Rlimit, Signal};
use rustix::process::{WaitId, WaitIdOptions};

use crate::linux;
use crate::orphans::KillOnExit;
use crate::watch::{Breach, Limits, Watch};

/// How long a process gets to die. One that is stuck in the kernel is then left behind.
const DYING_TIME: Duration = Duration::from_secs(10);
const DYING_GAP: Duration = Duration::from_micros(200);
/// Output is kept whole up to twice this size, because a compiler may print its error in the middle
/// of a long dump. Of longer output, this much is kept from each end.
const LOG_END_BYTES: usize = 4 << 20;
const LEFT_OUT: &[u8] = b"\n[the middle of the output was left out]\n";
/// The most that one read takes, so that endless output cannot hold off the watchdog.
const READ_BYTES: u64 = 1 << 20;

pub struct Child {
    pid: Pid,
    /// Its standard output and error, until they close.
    output: Option<PipeReader>,
    log: Vec<u8>,
    /// Gets the output as it comes.
    echo: fn(&str),
    is_ended: bool,
    status: Option<ExitStatus>,
    /// Its CPU time, with that of the processes that it waited for. It is known once it has ended.
    cpu_time: Duration,
}

impl Child {
    /// Its standard output goes to `stdout`, or else to the log.
    pub fn spawn(
        mut command: Command,
        stdout: Option<OwnedFd>,
        echo: fn(&str),
    ) -> io::Result<Self> {
        let (output, printed) = io::pipe()?;
        let stdout = stdout.map_or_else(|| printed.try_clone().map(OwnedFd::from), Ok)?;
        // In a group of its own, it does not get the terminal's signals.
        command.process_group(0).stdout(stdout).stderr(printed);
        Self::new(Pid::from_child(&command.spawn()?), output, echo)
    }

    /// Copies this process, so that the copy is under the same loader, emulator or sanitizer.
    /// The copy gets `None`.
    ///
    /// # Safety
    /// The process has no other thread.
    #[expect(unsafe_code, reason = "std cannot fork")]
    pub unsafe fn fork(echo: fn(&str)) -> io::Result<Option<Self>> {
        let (output, printed) = io::pipe()?;
        // SAFETY: the caller's promise.
        let pid = unsafe { libc::fork() };
        if pid < 0 {
            return Err(io::Error::last_os_error());
        }
        // Both do this, so that it holds whichever runs first.
        system::setpgid(Pid::from_raw(pid), None).ok();
        if let Some(pid) = Pid::from_raw(pid) {
            return Self::new(pid, output, echo).map(Some);
        }
        rustix::stdio::dup2_stdout(&printed)?;
        rustix::stdio::dup2_stderr(&printed)?;
        Ok(None)
    }

    fn new(pid: Pid, output: PipeReader, echo: fn(&str)) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&output, true)?;
        let (output, log) = (Some(output), Vec::new());
        Ok(Self { pid, output, log, echo, is_ended: false, status: None, cpu_time: Duration::ZERO })
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw_pid().cast_unsigned()
    }

    /// Sends a signal, to a thread that is at work if it has one.
    pub fn signal_busy_thread(&self, signal: Signal) {
        let thread = linux::busy_thread(self.id()).and_then(Pid::from_raw);
        system::kill_process(thread.unwrap_or(self.pid), signal).ok();
    }

    /// Waits for it to exit, but no longer than `time`.
    pub fn allow_to_exit(&mut self, time: Duration) {
        let start = Instant::now();
        while !self.is_ended && !self.has_exited() && start.elapsed() < time {
            std::thread::sleep(DYING_GAP);
            self.read_output();
        }
    }

    pub fn resident_bytes(&self) -> u64 {
        linux::alone(self.id()).resident_bytes
    }

    /// Sleeps until there is output, `other` is ready or the time is up.
    pub fn wait_for(&mut self, other: Option<(BorrowedFd<'_>, PollFlags)>, time: Duration) {
        let own = self.output.as_ref().map(|output| (output.as_fd(), PollFlags::IN));
        let watched = own.into_iter().chain(other);
        let mut files = Vec::from_iter(watched.map(|(fd, it)| PollFd::from_borrowed_fd(fd, it)));
        poll(&mut files, Some(&time.try_into().unwrap_or_default())).ok();
        self.read_output();
    }

    fn read_output(&mut self) {
        let (Some(output), start) = (&self.output, self.log.len()) else { return };
        if output.take(READ_BYTES).read_to_end(&mut self.log).is_ok_and(|count| count == 0) {
            self.output = None;
        }
        String::from_utf8_lossy(&self.log[start..]).lines().for_each(self.echo);
        if self.log.len() > 2 * LOG_END_BYTES + LEFT_OUT.len() {
            self.log.drain(LOG_END_BYTES + LEFT_OUT.len()..self.log.len() - LOG_END_BYTES);
            self.log[LOG_END_BYTES..][..LEFT_OUT.len()].copy_from_slice(LEFT_OUT);
        }
    }

    /// What it has printed since the last call.
    pub fn take_log(&mut self) -> String {
        self.read_output();
        String::from_utf8_lossy(&std::mem::take(&mut self.log)).into_owned()
    }

    /// It stays to be waited for, so that its id still names its group.
    fn has_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(system::waitid(WaitId::Pid(self.pid), options), Ok(None))
    }

    /// Kills it with all that it has started. One that was dying already keeps its own status.
    pub fn end(&mut self) -> Option<ExitStatus> {
        if !self.is_ended {
            system::kill_process_group(self.pid, Signal::KILL).ok();
            self.allow_to_exit(DYING_TIME);
            self.is_ended = true;
            if let Some((status, cpu_time)) = reap(self.pid) {
                (self.status, self.cpu_time) = (Some(status), cpu_time);
            }
        }
        self.status
    }
}

/// The status and the CPU time of a child, if it has exited.
#[expect(unsafe_code, reason = "std and rustix have no `wait4`")]
fn reap(pid: Pid) -> Option<(ExitStatus, Duration)> {
    // SAFETY: `rusage` holds only integers, and both pointers are to live values.
    let (waited, status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        (libc::wait4(pid.as_raw_pid(), &mut status, libc::WNOHANG, &mut usage), status, usage)
    };
    let time = |own: libc::timeval| Duration::new(own.tv_sec as u64, own.tv_usec as u32 * 1000);
    (waited > 0)
        .then(|| (ExitStatus::from_raw(status), time(usage.ru_utime) + time(usage.ru_stime)))
}

thread_local! {
    static COMMAND_TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// The CPU time of this thread and of the commands that it has run. A command that hangs without
/// using the CPU counts with its time limit.
pub fn thread_cpu_time() -> Duration {
    let own = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::try_from(own).unwrap_or_default() + COMMAND_TIME.get()
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
    }
}

pub struct Ended {
    pub status: ExitStatus,
    pub log: String,
    /// How much of the time limit it used.
    pub spent: Duration,
}

/// Runs a command to its end, with no input and no core dump. It is killed if this process dies.
pub fn run(
    mut command: Command,
    limits: &Limits,
    echo: fn(&str),
) -> io::Result<Result<Ended, Breach>> {
    // The command inherits this limit.
    let core = system::getrlimit(Resource::Core);
    system::setrlimit(Resource::Core, Rlimit { current: Some(0), ..core })?;
    let mut kill_on_exit = KillOnExit::new()?;
    command.stdin(Stdio::null());
    let (mut child, start) = (Child::spawn(command, None, echo)?, Instant::now());
    kill_on_exit.register(child.id());
    let mut watch = Watch::new(child.id(), limits);
    while !child.has_exited() {
        let gap = match watch.check() {
            Ok(gap) => gap,
            Err(breach) => {
                COMMAND_TIME.set(COMMAND_TIME.get() + watch.spent());
                return Ok(Err(breach));
            }
        };
        // Its output closes just before it exits, as a rule.
        let soon = (start.elapsed() / 64).max(DYING_GAP).min(gap);
        child.wait_for(None, if child.output.is_some() { gap } else { soon });
    }
    let status = child.end().ok_or_else(|| io::Error::other("its exit status was lost"))?;
    COMMAND_TIME.set(COMMAND_TIME.get() + child.cpu_time.max(watch.spent()));
    Ok(Ok(Ended { status, log: child.take_log(), spent: watch.spent() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, time: Duration) -> Result<Ended, Breach> {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        run(command, &Limits::of_time(time), |_| {}).unwrap()
    }

    const PATIENCE: Duration = Duration::from_secs(120);

    #[test]
    fn output_is_kept_whole_up_to_a_bound() {
        let log = shell("seq 300000", PATIENCE).unwrap().log;
        assert!(log.lines().map(|line| line.parse::<u32>().unwrap()).eq(1..=300_000));

        let script = "echo first; seq 1500000; echo last >&2; exit 3";
        let Ended { status, log, .. } = shell(script, PATIENCE).unwrap();
        assert!(log.starts_with("first\n") && log.ends_with("1500000\nlast\n"));
        assert_eq!((status.code(), log.len()), (Some(3), 2 * LOG_END_BYTES + LEFT_OUT.len()));
        assert_eq!(log.matches("left out").count(), 1);
    }

    #[test]
    fn a_command_dumps_no_core() {
        assert_eq!(shell("ulimit -c", PATIENCE).unwrap().log, "0\n");
    }

    #[test]
    fn the_memory_limit_holds_behind_a_script() {
        let mut command = Command::new("sh");
        command.args(["-c", "(x=$(head -c 40000000 /dev/zero | tr '\\0' x); sleep 1000; :); :"]);
        let limits = Limits { resident_bytes: Some(20 << 20), ..Limits::of_time(PATIENCE) };
        assert_eq!(run(command, &limits, |_| {}).unwrap().err(), Some(Breach::Memory));
    }

    #[test]
    fn a_command_and_its_children_die_with_us() {
        const NAME: &str = "child::tests::a_command_and_its_children_die_with_us";
        if std::env::args().any(|argument| argument == "as-parent") {
            shell("true", PATIENCE).unwrap();
            let mut command = Command::new("sh");
            command.args(["-c", "sleep 1000 & echo $!; wait"]);
            run(command, &Limits::of_time(PATIENCE), |line| eprintln!("{line}")).unwrap().ok();
            return;
        }
        let mut parent = Command::new(std::env::current_exe().unwrap());
        parent.args(["--exact", "--nocapture", NAME, "as-parent"]);
        let mut parent = parent.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pid = String::new();
        io::BufRead::read_line(&mut io::BufReader::new(parent.stderr.take().unwrap()), &mut pid)
            .unwrap();
        let stat = format!("/proc/{}/stat", pid.trim().parse::<u32>().unwrap());
        let is_alive = || std::fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z "));
        assert!(is_alive());
        parent.kill().unwrap();
        parent.wait().unwrap();
        let start = Instant::now();
        while is_alive() {
            assert!(start.elapsed() < PATIENCE, "the command's child lives on");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[test]
    fn sleeping_spinning_and_printing_for_ever_are_hangs() {
        for script in ["sleep 1000; :", "(while :; do :; done); :", "yes; :"] {
            let breach = shell(script, Duration::from_millis(200)).err();
            assert_eq!(breach, Some(Breach::Hang), "{script}");
        }
    }

    #[test]
    fn a_throttled_process_is_no_hang() {
        // It works for about a tenth of the time, and so takes longer than its limit.
        let script = "(while :; do :; done) & for i in $(seq 30); do
            kill -s CONT $!; sleep 0.01; kill -s STOP $!; sleep 0.1; done";
        assert!(shell(script, Duration::from_secs(3)).is_ok());
    }
}
