//! The text of the files in `/proc` and `/sys`.

use super::Machine;
use super::failure::{Reply, unsupported};
use super::fs::Report;
use super::kernel::SECOND;
use super::space::overlap;
use super::syscall::UPTIME;
use crate::memory::{Bytes, Region};

/// The column in which `/proc/self/maps` has the names.
const NAME_COLUMN: usize = 73;

impl Machine {
    pub(super) fn report(&self, report: Report) -> Reply<Bytes> {
        let process = &self.kernel.process;
        let [arguments, environment, end] = process.origin.strings;
        let name = String::from_utf8_lossy(self.kernel.thread.name.split(|&byte| byte == 0).next().unwrap_or_default());
        let text = match report {
            Report::Maps => return Ok(self.maps()),
            Report::CommandLine => {
                let strings = self.memory.read(arguments, (environment - arguments) as usize)?;
                // The stack has the longest form of a symbolic argument, and a real process may have a shorter one.
                strings.as_concrete().ok_or_else(|| unsupported("the command line depends on the input"))?;
                return Ok(strings);
            }
            Report::Environment => return Ok(self.memory.read(environment, (end - environment) as usize)?),
            Report::Line(line) => format!("{line}\n"),
            Report::Name => format!("{name}\n"),
            Report::Status => {
                let four = |id: u32| format!("\t{id}").repeat(4);
                let (id, parent) = (process.id, process.parent);
                let tracer = if process.signals.traced { parent } else { 0 };
                let threads = self.kernel.threads().filter(|thread| thread.process == id).count();
                format!(
                    "Name:\t{name}\nUmask:\t{:04o}\nState:\tR (running)\nTgid:\t{id}\nNgid:\t0\nPid:\t{id}\n\
                     PPid:\t{parent}\nTracerPid:\t{tracer}\nUid:{}\nGid:{}\nThreads:\t{threads}\n",
                    process.umask,
                    four(process.identity.user),
                    four(process.identity.group),
                )
            }
            Report::Uptime => {
                let hundredths = UPTIME.saturating_add(self.kernel.elapsed) / (SECOND / 100);
                format!("{}.{:02} 0.00\n", hundredths / 100, hundredths % 100)
            }
            Report::Memory => {
                let line = |label| format!("{label:<16}{:>8} kB\n", process.identity.memory / 1024);
                ["MemTotal:", "MemFree:", "MemAvailable:"].map(line).concat()
            }
        };
        Ok(text.into_bytes().into())
    }

    fn maps(&self) -> Bytes {
        let mut text = Bytes::default();
        let heap = &self.kernel.process.space.heap;
        for region in self.memory.regions() {
            // The heap is a line of its own, even where it continues the program's zeroed data.
            let split = heap.start.clamp(region.range.start, region.range.end);
            for range in [region.range.start..split, split..region.range.end] {
                if !range.is_empty() {
                    let mut part = region.clone();
                    part.range = range;
                    text.append(&self.maps_line(&part));
                }
            }
        }
        text
    }

    fn maps_line(&self, Region { range, permissions, .. }: &Region) -> Bytes {
        let space = &self.kernel.process.space;
        let mapping = space.mappings_in(range.clone()).next();
        let (offset, (device, inode), name) = match mapping.and_then(|it| Some((it.range.start, it.file.as_ref()?))) {
            Some((start, (entry, offset))) => {
                (offset + range.start.saturating_sub(start), entry.node().id(), entry.path())
            }
            None if overlap(range, &space.heap) => (0, (0, 0), b"[heap]"[..].into()),
            None if range.end == self.layout().user_end => (0, (0, 0), b"[stack]"[..].into()),
            None => (0, (0, 0), Bytes::default()),
        };
        let letter = |is_set, letter| if is_set { letter } else { '-' };
        let numbers = format!(
            "{:08x}-{:08x} {}{}{}{} {offset:08x} {:02x}:{:02x} {inode} ",
            range.start,
            range.end,
            letter(permissions.read, 'r'),
            letter(permissions.write, 'w'),
            letter(permissions.execute, 'x'),
            if mapping.is_some_and(|mapping| mapping.is_shared) { 's' } else { 'p' },
            libc::major(device),
            libc::minor(device),
        );
        let width = if name.is_empty() { 0 } else { NAME_COLUMN };
        let mut line = Bytes::from(format!("{numbers:width$}").into_bytes());
        line.append(&name);
        line.push(u64::from(b'\n'), 1);
        line
    }
}
