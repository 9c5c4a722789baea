//! The limits of a run, and the thread that enforces those on time and memory.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::ending::StopReason;
use crate::memory::PAGE_SIZE;

/// When a run or a path is cut short. Whatever is cut makes the run incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// The time of the whole run, from its first step.
    pub timeout: Option<Duration>,
    /// The number of finished paths.
    pub max_paths: Option<u64>,
    /// The resident memory of the whole process, in MiB. `None` stands for three quarters of what the machine has.
    pub max_memory_mib: Option<u64>,
    /// The instructions of one path, which ends as a [`StopReason::Hang`].
    pub max_instructions: Option<u64>,
    /// The time of one query. A query that takes longer ends the path that it was about.
    pub solver_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        let solver_timeout = Duration::from_secs(10);
        Self { timeout: None, max_paths: None, max_memory_mib: None, max_instructions: None, solver_timeout }
    }
}

impl Limits {
    /// Whether the process holds more memory than it may. An executor watches that by itself.
    pub fn is_out_of_memory(&self) -> bool {
        uses_more_than(most_bytes(self.max_memory_mib))
    }
}

/// Often enough that a guest which fills memory at full speed gains only a few MiB in between.
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// Far from the limit the memory is looked at this rarely, since each look takes a core from some worker.
const LONGEST_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// More than one thread can fill.
const BYTES_PER_MILLISECOND: u64 = 32 << 20;

/// How long one thread can be left alone, if `room` bytes are free.
pub(crate) fn time_to_fill(room: u64) -> Duration {
    Duration::from_millis(room / BYTES_PER_MILLISECOND).clamp(POLL_INTERVAL, LONGEST_POLL_INTERVAL)
}

/// Says that a run must end, and why.
#[derive(Default)]
pub(crate) struct Alarm {
    /// Running code and the solver look at this. Whoever sets it without giving a reason is the user.
    pub flag: Arc<AtomicBool>,
    reason: OnceLock<StopReason>,
}

impl Alarm {
    pub fn raise(&self, reason: StopReason) {
        if self.reason().is_none() {
            self.reason.get_or_init(|| reason);
            self.flag.store(true, Ordering::Release);
        }
    }

    #[inline]
    pub fn reason(&self) -> Option<StopReason> {
        self.flag.load(Ordering::Acquire).then(|| *self.reason.get_or_init(|| StopReason::Interrupted))
    }

    /// Starts a thread that raises the alarm at a limit. It ends then, or when the alarm is dropped.
    pub fn watch(self: &Arc<Self>, limits: Limits) -> std::io::Result<()> {
        // On a busy machine the thread may be slow to start.
        if limits.timeout.is_some_and(|time| time.is_zero()) {
            self.raise(StopReason::Timeout);
        }
        let (alarm, deadline) =
            (Arc::downgrade(self), limits.timeout.and_then(|time| Instant::now().checked_add(time)));
        let thread = std::thread::Builder::new().name("s2e-limits".into());
        thread.spawn(move || patrol(&alarm, deadline, limits.max_memory_mib)).map(drop)
    }
}

fn patrol(alarm: &Weak<Alarm>, deadline: Option<Instant>, most_mib: Option<u64>) {
    std::thread::sleep(POLL_INTERVAL);
    let most_bytes = most_bytes(most_mib);
    while let Some(alarm) = alarm.upgrade().filter(|alarm| alarm.reason().is_none()) {
        let time = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        let room = most_bytes.zip(resident_memory()).map_or(Some(u64::MAX), |(most, used)| most.checked_sub(used));
        if time.is_zero() {
            alarm.raise(StopReason::Timeout);
        } else if room.is_none() {
            alarm.raise(StopReason::MemoryLimit);
        }
        drop(alarm);
        std::thread::sleep(time_to_fill(room.unwrap_or(0)).min(time));
    }
}

pub(crate) fn most_bytes(most_mib: Option<u64>) -> Option<u64> {
    most_mib.map(|mib| mib.saturating_mul(1 << 20)).or_else(|| Some(available_memory()? / 4 * 3))
}

fn uses_more_than(most_bytes: Option<u64>) -> bool {
    resident_memory().zip(most_bytes).is_some_and(|(used, most)| used > most)
}

/// The number that is the word at `position` in a file of the kernel's.
fn number_in(file: &str, position: usize) -> Option<u64> {
    std::fs::read_to_string(file).ok()?.split_whitespace().nth(position)?.parse().ok()
}

/// The resident memory of a process, without the files that it may share with others.
pub(crate) fn private_memory(process: u32) -> Option<u64> {
    let text = std::fs::read_to_string(format!("/proc/{process}/statm")).ok()?;
    let mut pages = text.split_whitespace().skip(1).map_while(|word| word.parse::<u64>().ok());
    Some(pages.next()?.saturating_sub(pages.next()?) * PAGE_SIZE)
}

pub(crate) fn resident_memory() -> Option<u64> {
    Some(number_in("/proc/self/statm", 1)? * PAGE_SIZE)
}

/// The machine's memory, or the container's if that is less.
fn available_memory() -> Option<u64> {
    let machine = number_in("/proc/meminfo", 1)? << 10;
    Some(number_in("/sys/fs/cgroup/memory.max", 0).map_or(machine, |container| container.min(machine)))
}
