//! The worker's side: answers the parent's requests until the parent goes.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use crate::crash;
use crate::failure::Failure;
use crate::protocol::{self, CpuTime, Reply, Report, Request};
use crate::vulkan::{Device, Instance, Work, clock, validation_is_requested};

/// Once the parent has gone, a job has this long to end.
const LAST_JOB_TIME: Duration = Duration::from_millis(200);
/// The worker then has this long to destroy its device and run the exit handlers, in which gcov and
/// the sanitizers write their results.
pub(crate) const EXIT_TIME: Duration = Duration::from_secs(10);

static IS_BUSY: AtomicBool = AtomicBool::new(false);

/// The whole life of a worker process. Its standard input is a socket to the parent.
pub fn serve() -> ExitCode {
    if let Err(error) = take_socket().and_then(answer_requests) {
        eprintln!("the worker has no connection to a parent: {error}");
        return ExitCode::from(2);
    }
    ExitCode::SUCCESS
}

/// Moves the socket to where nothing that a driver does or starts will come across it.
fn take_socket() -> io::Result<UnixStream> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    Ok(socket)
}

fn answer_requests(socket: UnixStream) -> io::Result<()> {
    crash::prepare();
    let (sender, requests) = mpsc::channel();
    let incoming = socket.try_clone()?;
    // This thread sees the socket close however the parent ends, and however stuck the driver is.
    std::thread::Builder::new().spawn(move || {
        while protocol::receive(&incoming).is_ok_and(|order| sender.send(order.request).is_ok()) {}
        drop(sender);
        std::thread::sleep(LAST_JOB_TIME);
        if !IS_BUSY.load(Ordering::SeqCst) {
            std::thread::sleep(EXIT_TIME);
        }
        // This runs no exit handlers, which a hung driver would block.
        signal_hook::low_level::exit(0)
    })?;
    let mut server = Server { socket, device: None, start_up: Duration::ZERO };
    for request in requests {
        IS_BUSY.store(true, Ordering::SeqCst);
        let reply = catch_unwind(AssertUnwindSafe(|| server.answer(request)));
        IS_BUSY.store(false, Ordering::SeqCst);
        let reply = reply.unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            let message = message.or(panic.downcast_ref().copied()).unwrap_or_default();
            Err(Failure::Internal(format!("the worker panicked: {message}")))
        });
        let driver =
            server.start_up + server.device.as_ref().map_or(Duration::ZERO, Device::driver_time);
        send(&server.socket, reply.unwrap_or_else(Reply::Failed), driver);
    }
    Ok(())
}

fn send(mut socket: &UnixStream, reply: Reply, driver: Duration) {
    let cpu_time = CpuTime { total: clock::process(), driver };
    let report = Report { reply, cpu_time, log: String::new(), stack: Vec::new() };
    // If the parent has gone, the thread that reads from it finds that out too.
    socket.write_all(&protocol::encode(&report)).ok();
}

struct Server {
    socket: UnixStream,
    device: Option<Device>,
    /// The CPU time that loading the driver took.
    start_up: Duration,
}

impl Server {
    fn answer(&mut self, request: Request<'_>) -> Result<Reply, Failure> {
        match request {
            Request::List => Instance::new(false)?.devices().map(Reply::Devices),
            Request::Open { index, validation, compile_only } => {
                let (start, validation) =
                    (clock::process(), validation || validation_is_requested());
                let work = if compile_only { Work::Compile } else { Work::Run { timeout: None } };
                let device =
                    self.device.insert(Device::open(Instance::new(validation)?, index, work)?);
                self.start_up = clock::process().saturating_sub(start);
                Ok(Reply::Opened(device.info().clone()))
            }
            Request::Execute(job, mode) => {
                let closed = || Failure::Internal("the worker has no device open".to_owned());
                let device = self.device.as_mut().ok_or_else(closed)?;
                let driver = self.start_up + device.driver_time();
                let on_compiled = || send(&self.socket, Reply::Compiled, driver);
                device.execute(&job, mode, on_compiled).map(Reply::Finished)
            }
        }
    }
}
