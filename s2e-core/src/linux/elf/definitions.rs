//! The symbols of a file, read in place. One pass over libc's takes microseconds, where a table of them takes longer
//! than some runs.

use goblin::elf::program_header::PT_TLS;
use object::LittleEndian;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, Sym};

use super::Image;

/// A symbol that a module defines.
#[derive(Clone, Copy, Debug)]
pub struct Definition<'a> {
    /// Its name for the linker.
    pub name: &'a [u8],
    /// Its address at run time. For a thread's variable, see [`DefinitionKind::ThreadLocal`].
    pub address: u64,
    /// What it names.
    pub kind: DefinitionKind,
    /// The number of the section that holds it.
    pub section: u16,
}

/// What a symbol names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefinitionKind {
    /// A function.
    Function,
    /// A function that returns the address of the implementation to use.
    IfuncResolver,
    /// A variable.
    Variable,
    /// A variable of each thread. In the program, though not in a library, its address is what to add, wrapping, to
    /// the thread pointer.
    ThreadLocal,
}

/// Longer names are left out, since all the symbols of a hostile file could share one of megabytes.
const LONGEST_NAME: usize = 256;

impl Image {
    /// Those of the full table or, if that was stripped, of the dynamic one. A corrupt table has none.
    pub fn definitions(&self, bias: u64) -> impl Iterator<Item = Definition<'_>> {
        // A file parses as only one of the two.
        let narrow = self.definitions_as::<FileHeader32<LittleEndian>>(bias);
        narrow.chain(self.definitions_as::<FileHeader64<LittleEndian>>(bias))
    }

    fn definitions_as<H: FileHeader<Endian = LittleEndian>>(&self, bias: u64) -> impl Iterator<Item = Definition<'_>> {
        let thread_block = self.header_of(PT_TLS).and_then(|it| it.p_memsz.checked_next_multiple_of(it.p_align.max(1)));
        let (symbols, names) = self.symbol_table::<H>().unwrap_or_default();
        symbols.iter().filter(|symbol| !symbol.is_undefined(LittleEndian)).filter_map(move |symbol| {
            let (kind, offset) = match symbol.st_type() {
                elf::STT_FUNC => (DefinitionKind::Function, bias),
                elf::STT_GNU_IFUNC => (DefinitionKind::IfuncResolver, bias),
                elf::STT_OBJECT => (DefinitionKind::Variable, bias),
                elf::STT_TLS => (DefinitionKind::ThreadLocal, thread_block?.wrapping_neg()),
                _ => return None,
            };
            let rest = names.get(symbol.st_name(LittleEndian) as usize..)?;
            let name = &rest[..rest.iter().take(LONGEST_NAME).position(|&byte| byte == 0 || byte == b'@')?];
            let address = offset.wrapping_add(symbol.st_value(LittleEndian).into());
            Some(Definition { name, address, kind, section: symbol.st_shndx(LittleEndian).0 })
        })
    }

    fn symbol_table<H: FileHeader<Endian = LittleEndian>>(&self) -> Option<(&[H::Sym], &[u8])> {
        use object::read::elf::SectionHeader;
        let data = self.bytes();
        let sections = H::parse(data).ok()?.sections(LittleEndian, data).ok()?;
        let table = |kind| sections.symbols(LittleEndian, data, kind).ok().filter(|table| !table.is_empty());
        let table = table(elf::SHT_SYMTAB).or_else(|| table(elf::SHT_DYNSYM))?;
        Some((table.symbols(), sections.section(table.string_section()).ok()?.data(LittleEndian, data).ok()?))
    }
}
