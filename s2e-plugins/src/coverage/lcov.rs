//! The tracefile that `genhtml` renders. A line or function counts 1 if any of its code was reached.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use super::Coverage;
use crate::sources::Sources;

#[derive(Default)]
struct SourceFile {
    lines: BTreeMap<u32, bool>,
    functions: BTreeMap<String, (u32, bool)>,
}

pub(super) fn write(coverage: &Coverage, out: &mut impl Write) -> io::Result<()> {
    let mut files: BTreeMap<String, SourceFile> = BTreeMap::new();
    for (number, module) in coverage.modules.iter().enumerate() {
        let Some(sources) = Sources::open(&module.path) else { continue };
        let reached = joined(coverage.blocks_of(number).map(|block| block.start..block.start + u64::from(block.size)));
        let is_reached = |code: &Range<u64>| {
            reached.get(reached.partition_point(|range| range.end <= code.start)).is_some_and(|it| it.start < code.end)
        };
        for segment in module.segments.iter().filter(|segment| segment.permissions.execute) {
            for (code, file, line) in sources.lines_in(segment.address..segment.address + segment.file_size) {
                *files.entry(file.to_owned()).or_default().lines.entry(line).or_default() |= is_reached(&code);
            }
        }
        for function in sources.functions().iter().filter(|function| !function.name.contains(char::is_control)) {
            if let Some((file, line)) = sources.line_at(function.range.start) {
                let functions = &mut files.entry(file.to_owned()).or_default().functions;
                functions.entry(function.name.clone()).or_insert((line, false)).1 |= is_reached(&function.range);
            }
        }
    }
    // `genhtml` stops at a file that it cannot read, such as one of a static libc.
    let mut present = files.iter().filter(|(path, _)| Path::new(path).is_file() && !path.contains(char::is_control));
    present.try_for_each(|(path, file)| write_record(path, file, out))
}

/// The same addresses as `ranges`, which are in order, in ranges that do not overlap.
fn joined(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut joined: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match joined.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => joined.push(range),
        }
    }
    joined
}

fn write_record(path: &str, file: &SourceFile, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "TN:\nSF:{path}")?;
    for (name, (line, _)) in &file.functions {
        writeln!(out, "FN:{line},{name}")?;
    }
    for (name, &(_, is_hit)) in &file.functions {
        writeln!(out, "FNDA:{},{name}", u8::from(is_hit))?;
    }
    let hit = file.functions.values().filter(|(_, is_hit)| *is_hit).count();
    writeln!(out, "FNF:{}\nFNH:{hit}", file.functions.len())?;
    for (line, &is_hit) in &file.lines {
        writeln!(out, "DA:{line},{}", u8::from(is_hit))?;
    }
    let hit = file.lines.values().filter(|&&is_hit| is_hit).count();
    writeln!(out, "LF:{}\nLH:{hit}\nend_of_record", file.lines.len())
}
