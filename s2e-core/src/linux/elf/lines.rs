//! Which line of source each instruction comes from, according to DWARF.

use std::borrow::Cow;
use std::convert::Infallible;
use std::path::{Component, Path, PathBuf};

use addr2line::gimli::{self, DwarfSections, EndianSlice, LittleEndian};
use rustc_hash::FxHashMap;

use super::Image;

pub(super) type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// From its address up to the next row's, the code comes from one line.
pub(in crate::linux) struct Row {
    pub address: u64,
    file: u32,
    /// Zero where the code has no line, or where there is no code.
    pub line: u32,
    /// The compiler recommends it as a place for a breakpoint.
    pub is_statement: bool,
}

#[derive(Default)]
pub(in crate::linux) struct Lines {
    files: Vec<PathBuf>,
    rows: Vec<Row>,
}

impl Lines {
    /// Takes what can be read, and leaves out any unit that is corrupt.
    pub(super) fn read(image: &Image) -> Self {
        let (mut lines, mut sequences, mut seen) = (Self::default(), Vec::new(), rustc_hash::FxHashSet::default());
        for_each_unit(image, |unit| {
            if unit.line_program.as_ref().is_some_and(|program| seen.insert(program.header().offset().0)) {
                _ = lines.read_unit(unit, &mut sequences);
            }
        });
        // The linker leaves the rows of discarded functions behind, with addresses that start at zero.
        sequences.retain(|rows| rows[0].address != 0 && image.has_code_at(rows[0].address));
        sequences.sort_by_key(|rows| rows[0].address);
        lines.rows = sequences.into_iter().flatten().collect();
        lines
    }

    fn read_unit(&mut self, unit: gimli::UnitRef<Reader>, sequences: &mut Vec<Vec<Row>>) -> gimli::Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let (mut rows, mut sequence, mut files) = (program.rows(), Vec::new(), FxHashMap::default());
        while let Some((header, row)) = rows.next_row()? {
            let file = *files.entry(row.file_index()).or_insert_with(|| {
                self.files.push(row.file(header).and_then(|file| path_of(unit, header, file)).unwrap_or_default());
                self.files.len() as u32 - 1
            });
            let line = row.line().filter(|_| !row.end_sequence()).map_or(0, |line| line.get() as u32);
            sequence.push(Row { address: row.address(), file, line, is_statement: row.is_stmt() });
            if row.end_sequence() {
                // Rows at the very end cover no code, and their address may be another function's.
                let end = sequence.iter_mut().rev().take_while(|last| last.address == row.address());
                end.for_each(|last| last.line = 0);
                sequences.push(std::mem::take(&mut sequence));
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The file and line of the instruction at `address`.
    pub fn at(&self, address: u64) -> Option<(&Path, u32)> {
        let row = self.rows[..self.rows.partition_point(|row| row.address <= address)].last()?;
        (row.line != 0).then(|| (self.files[row.file as usize].as_path(), row.line))
    }

    /// The rows of the files whose path ends in `suffix`.
    pub fn rows_of(&self, suffix: &Path) -> impl Iterator<Item = &Row> {
        let suffix: PathBuf = tidy(suffix).components().skip_while(|part| *part == Component::ParentDir).collect();
        let is_meant: Vec<bool> = self.files.iter().map(|file| file.ends_with(&suffix)).collect();
        self.rows.iter().filter(move |row| row.line != 0 && is_meant[row.file as usize])
    }
}

/// Visits the units of debug information that can be read.
pub(super) fn for_each_unit(image: &Image, mut visit: impl FnMut(gimli::UnitRef<Reader>)) {
    let load = |id: gimli::SectionId| image.section(id.name()).map_or(Cow::default(), |(_, bytes)| bytes);
    let Ok(sections) = DwarfSections::load(|id| Ok::<_, Infallible>(load(id)));
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    let mut units = dwarf.units();
    while let Ok(Some(header)) = units.next() {
        if let Ok(unit) = dwarf.unit(header) {
            visit(unit.unit_ref(&dwarf));
        }
    }
}

fn path_of<'a>(
    unit: gimli::UnitRef<Reader<'a>>,
    header: &gimli::LineProgramHeader<Reader<'a>>,
    file: &gimli::FileEntry<Reader<'a>>,
) -> Option<PathBuf> {
    // Folder zero is the one in which the compiler ran.
    let folder = file.directory(header).filter(|_| file.directory_index() != 0);
    let folder = folder.and_then(|folder| unit.attr_string(folder).ok());
    let parts = [unit.comp_dir, folder, Some(unit.attr_string(file.path_name()).ok()?)].into_iter().flatten();
    let parts = parts.map(|part| String::from_utf8_lossy(&part.slice()[..part.len().min(4096)]).into_owned());
    Some(tidy(&parts.collect::<PathBuf>()))
}

/// `path` without `.`, and without `..` where that follows a name.
fn tidy(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => _ = result.pop(),
            _ => result.push(part),
        }
    }
    result
}
