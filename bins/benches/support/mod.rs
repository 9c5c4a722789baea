//! Measures whole processes.

use std::process::{Command, Stdio};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What a process and its children have used.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Usage {
    /// CPU time, user and system.
    pub seconds: f64,
    /// The most resident memory.
    pub mib: f64,
}

/// Runs a command that must succeed, with no input and no output.
#[expect(unsafe_code, reason = "the standard library does not tell what a child has used")]
pub fn measure(command: &mut Command) -> Result<Usage> {
    let id = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?.id();
    // SAFETY: zeros are a valid `rusage`, and both pointers are to locals.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (-1, std::mem::zeroed::<libc::rusage>());
        libc::wait4(id as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    let seconds =
        [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum();
    let mib = usage.ru_maxrss as f64 / 1024.0;
    if status == 0 { Ok(Usage { seconds, mib }) } else { Err(format!("{command:?} failed").into()) }
}

/// The quickest of up to five runs. They end once they have taken three seconds.
pub fn quickest(mut run: impl FnMut() -> Result<Usage>) -> Result<Usage> {
    let mut best = run()?;
    for _ in 1..5.min((3.0 / best.seconds) as usize) {
        best = std::cmp::min_by(best, run()?, |a, b| a.seconds.total_cmp(&b.seconds));
    }
    Ok(best)
}
