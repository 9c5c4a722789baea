//! The functions and source lines of an ELF file on the host.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use addr2line::Loader;
use object::{Object, ObjectSymbol, SymbolKind};

pub struct Function {
    pub name: String,
    pub range: Range<u64>,
}

/// Addresses are the file's own.
pub struct Sources {
    debug: Loader,
    /// In the order of their addresses.
    functions: Vec<Function>,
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
        Some(Self { debug: Loader::new(path).ok()?, functions })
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
