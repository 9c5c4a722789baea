//! An ELF file: its segments, checked at once, and its symbols, lines and unwind tables, read on first need.

mod copies;
mod definitions;
mod lines;
mod symbols;
mod unwind;

use std::cell::OnceCell;
use std::ops::Range;

pub use definitions::{Definition, DefinitionKind};
use goblin::container::{Container, Ctx, Endian};
use goblin::elf::header::{self, Header};
use goblin::elf::program_header::{PT_GNU_PROPERTY, PT_GNU_STACK, PT_INTERP, PT_LOAD};
use goblin::elf::{Elf, ProgramHeader};
use lines::Lines;
use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{ElfFile, FileHeader};
use object::{LittleEndian, Object, ObjectSection};
pub(super) use symbols::Symbol;
use symbols::Symbols;
use unwind::Unwinder;
pub(super) use unwind::{FRAME_POINTER, FrameRegisters, Rule, STACK_POINTER};

use super::error::LoadProblem;
use super::file_bytes::FileBytes;
use super::space::{LOWEST_ADDRESS, Layout, page_down, page_up};
use crate::memory::PAGE_SIZE;
use crate::x86::Bitness;

/// No program spreads its segments over more, and this much always fits below the stack.
const LARGEST_SPAN: u64 = 1 << 44;
const LARGEST_SPAN_32: u64 = 0x9000_0000;
const LARGEST_SEGMENT: u64 = 1 << 36;
/// The most that a compressed section may claim to hold.
const LARGEST_SECTION: u64 = 1 << 30;

/// A program or library whose segments can be mapped. Addresses are the file's own.
pub(super) struct Image {
    pub file: FileBytes,
    pub header: Header,
    pub bitness: Bitness,
    headers: Vec<ProgramHeader>,
    /// The pages from the first segment to the last.
    pub span: Range<u64>,
    symbols: OnceCell<Symbols>,
    lines: OnceCell<Lines>,
    copies: OnceCell<Symbols>,
    unwinder: OnceCell<Unwinder>,
}

fn need(part: &'static str, start: u64, length: u64, bytes: &[u8]) -> Result<(), LoadProblem> {
    let (needed, size) = (start.saturating_add(length), bytes.len() as u64);
    if needed > size { Err(LoadProblem::CutShort { part, needed, size }) } else { Ok(()) }
}

fn sound(condition: bool, complaint: &'static str) -> Result<(), LoadProblem> {
    if condition { Ok(()) } else { Err(LoadProblem::Corrupt(complaint)) }
}

/// Checks that a file which starts with `bytes` is a program or library for x86-64 or i386.
fn parse_header(bytes: &[u8]) -> Result<(Header, Bitness), LoadProblem> {
    let other_kind = match bytes {
        [] => return Err(LoadProblem::Empty),
        _ if bytes.iter().zip(header::ELFMAG).all(|(a, b)| a == b) => None,
        [b'#', b'!', ..] => Some(": it is a #! script; run its interpreter, with the script as an argument"),
        [b'M', b'Z', ..] => Some(": it is a Windows (PE) program"),
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] => Some(": it is a macOS (Mach-O) program"),
        [0xca, 0xfe, 0xba, 0xbe, ..] => Some(": it is a macOS (Mach-O) program or a Java class"),
        _ => Some(""),
    };
    other_kind.map_or(Ok(()), |kind| Err(LoadProblem::NotElf(kind)))?;
    need("ELF header", 0, header::header64::SIZEOF_EHDR as u64, bytes)?;
    let header = Elf::parse_header(bytes).map_err(|_| LoadProblem::Corrupt("its class or byte order is unknown"))?;
    let bitness = match (header.e_machine, header.e_ident[header::EI_CLASS]) {
        (header::EM_X86_64, header::ELFCLASS64) => Bitness::Bits64,
        (header::EM_386, header::ELFCLASS32) => Bitness::Bits32,
        (header::EM_X86_64, _) => return Err(LoadProblem::OtherCpu("x32".into())),
        (header::EM_386, _) => return Err(LoadProblem::Corrupt("it is for i386, and has 64-bit headers")),
        (other, _) => return Err(LoadProblem::OtherCpu(header::machine_to_str(other).into())),
    };
    sound(header.e_ident[header::EI_DATA] == header::ELFDATA2LSB, "it is big-endian")?;
    match header.e_type {
        header::ET_EXEC | header::ET_DYN => Ok((header, bitness)),
        header::ET_REL => Err(LoadProblem::NotAProgram("a relocatable object that has yet to be linked")),
        header::ET_CORE => Err(LoadProblem::NotAProgram("a core dump")),
        _ => Err(LoadProblem::NotAProgram("an unknown kind of ELF file")),
    }
}

fn check_segment(segment: &ProgramHeader, bytes: &[u8], layout: &Layout) -> Result<(), LoadProblem> {
    sound(segment.p_filesz <= segment.p_memsz, "a segment is larger in the file than in memory")?;
    sound(segment.p_memsz <= LARGEST_SEGMENT, "a segment is absurdly large")?;
    sound(
        segment.p_vaddr.saturating_add(segment.p_memsz) <= layout.mappings_end,
        "a segment lies outside the address space",
    )?;
    if segment.p_filesz > 0 {
        let is_aligned = segment.p_vaddr % PAGE_SIZE == segment.p_offset % PAGE_SIZE;
        sound(is_aligned, "a segment's address and offset differ within their pages")?;
        need("segments", segment.p_offset, segment.p_filesz, bytes)?;
    }
    Ok(())
}

impl Image {
    pub fn parse(file: FileBytes) -> Result<Self, LoadProblem> {
        let bytes = (*file).as_ref();
        let (header, bitness) = parse_header(bytes)?;
        let (container, largest_span) = match bitness {
            Bitness::Bits32 => (Container::Little, LARGEST_SPAN_32),
            Bitness::Bits64 => (Container::Big, LARGEST_SPAN),
        };
        let context = Ctx::new(container, Endian::Little);
        let header_size = ProgramHeader::size(context) as u64;
        sound(u64::from(header.e_phentsize) == header_size, "its program headers have the wrong size")?;
        need("program headers", header.e_phoff, u64::from(header.e_phnum) * header_size, bytes)?;
        let headers = ProgramHeader::parse(bytes, header.e_phoff as usize, header.e_phnum.into(), context)
            .map_err(|_| LoadProblem::Corrupt("its program headers cannot be read"))?;
        let (symbols, lines, copies, unwinder) = Default::default();
        let mut image =
            Self { file: file.clone(), header, bitness, headers, span: 0..0, symbols, lines, copies, unwinder };
        image.segments().try_for_each(|segment| check_segment(segment, bytes, Layout::of(bitness)))?;
        let start = image.segments().map(|segment| page_down(segment.p_vaddr)).min();
        let end = image.segments().map(|segment| page_up(segment.p_vaddr + segment.p_memsz)).max();
        let (start, end) = start.zip(end).ok_or(LoadProblem::Corrupt("it has no segment to load"))?;
        sound(end - start <= largest_span, "its segments lie absurdly far apart")?;
        sound(image.is_movable() || start >= LOWEST_ADDRESS, "a segment lies in the first page")?;
        image.span = start..end;
        Ok(image)
    }

    /// Fails if it is for another mode.
    pub fn built_for(self, bitness: Bitness) -> Result<Self, LoadProblem> {
        if self.bitness == bitness { Ok(self) } else { Err(LoadProblem::OtherBitness(self.bitness.bits())) }
    }

    fn bytes(&self) -> &[u8] {
        (*self.file).as_ref()
    }

    /// The segments that are loaded.
    pub fn segments(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.headers.iter().filter(|header| header.p_type == PT_LOAD && header.p_memsz > 0)
    }

    fn header_of(&self, kind: u32) -> Option<&ProgramHeader> {
        self.headers.iter().find(|header| header.p_type == kind)
    }

    /// Whether it is position-independent.
    pub fn is_movable(&self) -> bool {
        self.header.e_type == header::ET_DYN
    }

    pub fn wants_executable_stack(&self) -> bool {
        self.header_of(PT_GNU_STACK).is_some_and(ProgramHeader::is_executable) || self.executes_data()
    }

    /// Whether Linux takes it to be from the time when all that could be read could be executed.
    pub fn executes_data(&self) -> bool {
        self.bitness == Bitness::Bits32 && self.header_of(PT_GNU_STACK).is_none()
    }

    /// Whether it is marked as needing x86-64-v2 or later. glibc's loader compares the mark with `cpuid`.
    pub fn needs_later_cpu(&self) -> bool {
        /// `GNU_PROPERTY_X86_ISA_1_NEEDED`, and the size of its value. The value's lowest bit is the baseline.
        const NEEDED: [u8; 8] = (4 << 32 | 0xc000_8002u64).to_le_bytes();
        let note = self.header_of(PT_GNU_PROPERTY).and_then(|header| self.content_of(header)).unwrap_or_default();
        note.windows(9).step_by(self.bitness.bytes()).any(|property| property.starts_with(&NEEDED) && property[8] > 1)
    }

    /// Whether it is a loader that refuses a baseline CPU. Those of glibc have no mark, only their complaint.
    pub fn refuses_baseline_cpu(&self) -> bool {
        const COMPLAINT: &[u8] = b"CPU does not support x86-64-v";
        let constants = self.segments().filter(|segment| !segment.is_executable() && !segment.is_write());
        let mut windows = constants.filter_map(|it| self.content_of(it)).flat_map(|it| it.windows(COMPLAINT.len()));
        windows.any(|window| window[0] == COMPLAINT[0] && window == COMPLAINT)
    }

    fn content_of(&self, header: &ProgramHeader) -> Option<&[u8]> {
        self.bytes().get(header.p_offset as usize..)?.get(..header.p_filesz as usize)
    }

    /// What its load address must be a multiple of.
    pub fn alignment(&self) -> u64 {
        let largest = LARGEST_SEGMENT.min(Layout::of(self.bitness).movable_base);
        let wishes = self.segments().map(|segment| segment.p_align);
        wishes.filter(|&wish| wish.is_power_of_two() && wish <= largest).fold(PAGE_SIZE, u64::max)
    }

    /// The name of its dynamic loader, if it has one.
    pub fn interpreter(&self) -> Result<Option<&[u8]>, LoadProblem> {
        let Some(header) = self.header_of(PT_INTERP) else { return Ok(None) };
        sound((2..=4096).contains(&header.p_filesz), "its interpreter's name has an absurd length")?;
        need("interpreter's name", header.p_offset, header.p_filesz, self.bytes())?;
        let name = &self.bytes()[header.file_range()];
        sound(name.ends_with(&[0]), "its interpreter's name has no end")?;
        Ok(name.split(|&byte| byte == 0).next())
    }

    pub fn segment_at(&self, address: u64) -> Option<&ProgramHeader> {
        self.segments().find(|segment| address.wrapping_sub(segment.p_vaddr) < segment.p_memsz)
    }

    pub fn has_code_at(&self, address: u64) -> bool {
        self.segment_at(address).is_some_and(ProgramHeader::is_executable)
    }

    /// The address of the byte at `offset` in the file.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let segment = self.segments().find(|segment| offset.wrapping_sub(segment.p_offset) < segment.p_filesz)?;
        Some(segment.p_vaddr + (offset - segment.p_offset))
    }

    pub fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| Symbols::read(self))
    }

    /// Where the clones and the inlined bodies of functions start, under the names of the originals.
    pub fn copies(&self) -> &Symbols {
        self.copies.get_or_init(|| copies::read(self))
    }

    pub fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| Lines::read(self))
    }

    /// How to find the caller of the code at `address`.
    pub fn unwind_rule(&self, address: u64) -> Option<Rule> {
        self.unwinder.get_or_init(|| Unwinder::read(self)).rule(address)
    }

    pub fn function_around(&self, address: u64) -> Option<Range<u64>> {
        self.unwinder.get_or_init(|| Unwinder::read(self)).function_around(address)
    }

    /// The address and the content of a section, decompressed if need be.
    fn section(&self, name: &str) -> Option<(u64, std::borrow::Cow<'_, [u8]>)> {
        match self.bitness {
            Bitness::Bits32 => self.section_as::<FileHeader32<LittleEndian>>(name),
            Bitness::Bits64 => self.section_as::<FileHeader64<LittleEndian>>(name),
        }
    }

    fn section_as<H: FileHeader>(&self, name: &str) -> Option<(u64, std::borrow::Cow<'_, [u8]>)> {
        let file = ElfFile::<H>::parse(self.bytes()).ok()?;
        let section = file.section_by_name(name)?;
        let data = section.compressed_data().ok().filter(|data| data.uncompressed_size <= LARGEST_SECTION)?;
        Some((section.address(), data.decompress().ok()?))
    }
}
