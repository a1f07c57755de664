//! What Linux's `/proc` says of a process and its descendants. Without `/proc` they seem to be asleep.

use std::fs;
use std::time::Duration;

#[derive(Default)]
pub struct Sample {
    /// With that of the descendants, living or waited for.
    pub cpu_time: Duration,
    /// Of the largest process. A sum would count the pages that forked processes share many times.
    pub resident_bytes: u64,
    /// Whether some thread has a core or is waiting for one.
    pub is_runnable: bool,
}

/// The CPU time of a process and all that it has started.
pub fn cpu_time(pid: u32) -> Duration {
    sample(pid).cpu_time
}

pub fn sample(pid: u32) -> Sample {
    let mut sum = Sample::default();
    let mut pending = vec![pid];
    while let Some(pid) = pending.pop() {
        let own = alone(pid);
        sum.cpu_time += own.cpu_time;
        sum.resident_bytes = sum.resident_bytes.max(own.resident_bytes);
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            let read = |name| fs::read_to_string(thread.path().join(name)).unwrap_or_default();
            sum.is_runnable = sum.is_runnable || parse(&read("stat")).is_runnable;
            pending.extend(read("children").split(' ').filter_map(|id| id.parse::<u32>().ok()));
        }
    }
    sum
}

/// The newest thread that has a core or is waiting for one.
pub fn busy_thread(pid: u32) -> Option<i32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    let ids = threads.filter_map(|thread| thread.file_name().to_str()?.parse().ok());
    let stat = |id: &i32| fs::read_to_string(format!("/proc/{pid}/task/{id}/stat"));
    ids.filter(|id| stat(id).is_ok_and(|stat| parse(&stat).is_runnable)).max()
}

/// Leaves out the other threads' states and the children that are still alive, and is much quicker.
pub fn alone(pid: u32) -> Sample {
    parse(&fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default())
}

fn parse(stat: &str) -> Sample {
    // The name comes second, in brackets, and may hold anything. Fields count as in proc_pid_stat(5).
    let fields: Vec<&str> = stat.rsplit(')').next().unwrap_or("").split_whitespace().collect();
    let number = |field: usize| fields.get(field - 3).and_then(|it| it.parse().ok()).unwrap_or(0);
    let ticks: u64 = (14..=17).map(number).sum();
    Sample {
        cpu_time: Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()),
        resident_bytes: number(24) * rustix::param::page_size() as u64,
        is_runnable: fields.first() == Some(&"R"),
    }
}
