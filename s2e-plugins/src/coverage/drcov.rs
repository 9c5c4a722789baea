//! Version 2 of DynamoRIO's drcov format, which the coverage plugins of disassemblers read.

use std::io::{self, Write};

use s2e_core::run::Inert;

use super::{Coverage, Covered};

pub(super) fn write(coverage: &Coverage, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count {}", coverage.modules.len())?;
    writeln!(out, "Columns: id, base, end, entry, checksum, timestamp, path")?;
    for (id, module) in coverage.modules.iter().enumerate() {
        let (base, end, path) = (module.range.start, module.range.end, Inert(module.path.display()));
        writeln!(out, "{id:3}, {base:#018x}, {end:#018x}, {:#018x}, 0x00000000, 0x00000000, {path}", 0)?;
    }
    let entry = |block: &Covered| {
        let module = &coverage.modules[block.module];
        let offset = u32::try_from(block.start.wrapping_add(module.bias) - module.range.start).ok()?;
        let [size, id] = [u16::try_from(block.size).ok()?, u16::try_from(block.module).ok()?].map(u16::to_le_bytes);
        Some([&offset.to_le_bytes()[..], &size, &id].concat())
    };
    let entries: Vec<_> = coverage.covered.iter().filter_map(entry).collect();
    writeln!(out, "BB Table: {} bbs", entries.len())?;
    out.write_all(&entries.concat())
}
