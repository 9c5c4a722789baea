//! The functions and source lines of an ELF file on the host.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use addr2line::Loader;
use addr2line::gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind, SymbolKind};

pub struct Function {
    pub name: String,
    pub range: Range<u64>,
}

/// Addresses are the file's own.
pub struct Sources {
    debug: Loader,
    /// In the order of their addresses.
    functions: Vec<Function>,
    code: Vec<Range<u64>>,
    frames: Vec<Range<u64>>,
}

impl Sources {
    pub fn open(path: &Path) -> Option<Self> {
        // A trace can name anything, and reading a pipe or a device need not end.
        let bytes = path.is_file().then(|| std::fs::read(path).ok())??;
        let file = object::File::parse(&*bytes).ok()?;
        let symbols = file.symbols().chain(file.dynamic_symbols());
        let function = |symbol: object::Symbol| {
            let range = symbol.address()..symbol.address().checked_add(symbol.size())?;
            let is_function = symbol.kind() == SymbolKind::Text && !range.is_empty();
            Some(Function { name: symbol.name().ok().filter(|_| is_function)?.to_owned(), range })
        };
        let mut functions: Vec<_> = symbols.filter_map(function).collect();
        // Of several names for one function, the shortest is usually the one that programs use.
        functions.sort_by_key(|function| (function.range.start, function.name.len()));
        functions.dedup_by_key(|function| function.range.start);
        Some(Self {
            debug: Loader::new(path).ok()?,
            functions,
            code: code_of(&file),
            frames: frames_of(&file).unwrap_or_default(),
        })
    }

    /// Where it has code.
    pub fn code(&self) -> &[Range<u64>] {
        &self.code
    }

    /// The functions that have call frame information, which a stripped file keeps.
    pub fn frames(&self) -> &[Range<u64>] {
        &self.frames
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn line_at(&self, address: u64) -> Option<(&str, u32)> {
        let location = self.debug.find_location(address).ok()??;
        location.file.zip(location.line)
    }

    /// The function that the line at `address` is written in, which may have been inlined into another.
    pub fn function_at(&self, address: u64) -> Option<String> {
        let by_debug_information =
            || self.debug.find_frames(address).ok()?.next().ok()??.function?.demangle().ok().map(Cow::into_owned);
        by_debug_information().or_else(|| {
            let function = self.functions[..self.functions.partition_point(|it| it.range.start <= address)].last()?;
            function
                .range
                .contains(&address)
                .then(|| addr2line::demangle_auto((&function.name).into(), None).into_owned())
        })
    }

    /// Each stretch of code within `range` that has a line.
    pub fn lines_in(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, &str, u32)> {
        let rows = self.debug.find_location_range(range.start, range.end).into_iter().flatten();
        rows.filter_map(|(start, size, location)| {
            Some((start..start.saturating_add(size), location.file?, location.line?))
        })
    }
}

/// Its sections of code, or else its executable segments, which can also hold data.
fn code_of(file: &object::File) -> Vec<Range<u64>> {
    let sections = file.sections().filter(|section| section.kind() == SectionKind::Text);
    let mut code = Vec::from_iter(sections.map(|section| (section.address(), section.size())));
    if code.is_empty() {
        code.extend(file.segments().filter(|it| it.permissions().executable()).map(|it| (it.address(), it.size())));
    }
    code.into_iter().map(|(start, size)| start..start.saturating_add(size)).collect()
}

fn frames_of(file: &object::File) -> Option<Vec<Range<u64>>> {
    let section = file.section_by_name(".eh_frame")?;
    let (mut table, bases) =
        (EhFrame::new(section.data().ok()?, LittleEndian), BaseAddresses::default().set_eh_frame(section.address()));
    table.set_address_size(if file.is_64() { 8 } else { 4 });
    let stubs = file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".plt")));
    let stubs = Vec::from_iter(stubs.map(|section| section.address()));
    let (mut entries, mut frames) = (table.entries(&bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(frame) = partial.parse(EhFrame::cie_from_offset)
            && !stubs.contains(&frame.initial_address())
        {
            frames.push(frame.initial_address()..frame.end_address());
        }
    }
    Some(frames)
}
