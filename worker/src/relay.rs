//! The far end of a launcher. It supervises the worker there, and talks over stdin and stdout.
//!
//! Only that end can see a worker's CPU time and how it died. So the parent hears of every crash
//! in a message, and a link that drops is never one.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use spvfuzz_process::{Limits, Stop};

use crate::process::Process;
use crate::protocol::{self, CpuTime, Order, Reply, Report, Request, VERSION};

const HEARTBEAT: Duration = Duration::from_secs(1);

/// The whole life of a relay, for a parent of this `version`.
///
/// # Safety
/// The process has no other thread.
#[expect(unsafe_code, reason = "it sets variables and forks")]
pub unsafe fn relay(version: &str) -> ExitCode {
    if version != VERSION {
        eprintln!("spvfuzz-diff is version {VERSION} behind the launcher, and {version} before it");
        return ExitCode::from(2);
    }
    let result = protocol::receive(io::stdin()).and_then(|first| {
        // SAFETY: the caller's promise.
        let process = unsafe {
            first.env.iter().for_each(|(key, value)| std::env::set_var(key, value));
            Process::fork(echo)?
        };
        pass_on(first, process)
    });
    result.map_or_else(
        |error| {
            eprintln!("the relay failed: {error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}

fn pass_on(first: Order<'static>, mut process: Process) -> io::Result<()> {
    let (stop, (sender, orders)) = (Stop::default(), mpsc::channel());
    let on_close = stop.clone();
    std::thread::Builder::new().spawn(move || {
        while protocol::receive(io::stdin()).is_ok_and(|order| sender.send(order).is_ok()) {}
        on_close.raise();
    })?;
    std::thread::Builder::new().spawn(|| {
        while send(Reply::Alive, None).is_ok() {
            std::thread::sleep(HEARTBEAT);
        }
    })?;
    for Order { request, time, resident_bytes, .. } in std::iter::once(first).chain(orders) {
        if matches!(request, Request::Execute(..)) {
            send(Reply::Received, Some(&process))?;
        }
        let reply = process.ask(request, &Limits { time, resident_bytes, stop: stop.clone() });
        if send(reply.unwrap_or_else(Reply::Failed), Some(&process)).is_err() {
            break;
        }
        process.log.clear();
    }
    Ok(())
}

fn send(reply: Reply, worker: Option<&Process>) -> io::Result<()> {
    let (driver, log, stack) =
        worker.map(|own| (own.driver_time, own.log.clone(), own.stack.clone())).unwrap_or_default();
    let report = Report { reply, cpu_time: CpuTime { total: driver, driver }, log, stack };
    let mut link = io::stdout().lock();
    link.write_all(&protocol::encode(&report))?;
    link.flush()
}

/// Passes on a line that the worker printed. It holds the lock on standard output, because a launcher
/// may join the two streams, and the line must not land inside a message.
fn echo(line: &str) {
    let _link = io::stdout().lock();
    writeln!(io::stderr(), "{line}").ok();
}
