//! Where a function keeps its caller's registers, according to the file's call frame information.

use std::cell::RefCell;
use std::ops::Range;

use addr2line::gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice, LittleEndian, Operation, Register,
    RegisterRule, UnwindContext, UnwindOffset, UnwindSection,
};
use goblin::elf::program_header::PT_GNU_EH_FRAME;
use rustc_hash::FxHashMap;

use super::Image;
use crate::x86::Bitness;

/// The sixteen integer registers, in DWARF's order for x86-64.
pub(in crate::linux) type FrameRegisters = [u64; 16];
pub(in crate::linux) const FRAME_POINTER: usize = 6;
pub(in crate::linux) const STACK_POINTER: usize = 7;

/// DWARF's number for each of the [`FrameRegisters`] that a mode has. The return address has the next.
fn numbers(bitness: Bitness) -> &'static [u16] {
    match bitness {
        Bitness::Bits32 => &[0, 2, 1, 3, 6, 7, 5, 4],
        Bitness::Bits64 => &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
    }
}

/// How to get from a frame to its caller's.
#[derive(Clone, Copy)]
pub(in crate::linux) struct Rule {
    /// The caller's stack pointer is this register plus this offset.
    pub base: (usize, i64),
    /// It is the word there instead, as in a function that aligns its stack.
    pub is_indirect: bool,
    /// Where the return address lies, from the caller's stack pointer. The outermost frame has none.
    pub return_address: Option<i64>,
    /// Likewise for each register that was saved.
    pub saved: [Option<i32>; 16],
}

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// One section of call frame information, with the code that each of its entries covers, in order.
#[derive(Default)]
struct Table {
    bytes: Vec<u8>,
    bases: BaseAddresses,
    entries: Vec<(Range<u64>, usize)>,
}

impl Table {
    fn index<'a, S: UnwindSection<Reader<'a>>>(section: &S, bases: &BaseAddresses) -> Vec<(Range<u64>, usize)> {
        let (mut entries, mut index) = (section.entries(bases), Vec::new());
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(function) = partial.parse(S::cie_from_offset)
                && function.initial_address() != 0
            {
                index.push((function.initial_address()..function.end_address(), function.offset()));
            }
        }
        index.sort_by_key(|(code, _)| code.start);
        index
    }

    fn entry(&self, address: u64) -> Option<&(Range<u64>, usize)> {
        let before = self.entries.partition_point(|(code, _)| code.start <= address);
        self.entries[..before].last().filter(|(code, _)| code.contains(&address))
    }

    fn rule<'a, S: UnwindSection<Reader<'a>>>(&self, section: &S, address: u64, bitness: Bitness) -> Option<Rule>
    where
        S::Offset: UnwindOffset<usize>,
    {
        let (_, offset) = self.entry(address)?;
        let function = section.fde_from_offset(&self.bases, (*offset).into(), S::cie_from_offset).ok()?;
        let mut context = UnwindContext::new();
        let row = function.unwind_info_for_address(section, &self.bases, &mut context, address).ok()?;
        let (base, offset, is_indirect) = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => (register, offset, false),
            CfaRule::Expression(expression) => {
                let mut steps = expression.get(section).ok()?.operations(function.cie().encoding());
                match [(); 3].map(|()| steps.next().ok().flatten()) {
                    [Some(Operation::RegisterOffset { register, offset, .. }), Some(Operation::Deref { .. }), None] => {
                        (register, offset, true)
                    }
                    _ => return None,
                }
            }
        };
        let numbers = numbers(bitness);
        let place = |register| match row.register(register) {
            Some(RegisterRule::Offset(offset)) => Some(offset),
            _ => None,
        };
        let saved = std::array::from_fn(|index| place(Register(*numbers.get(index)?))?.try_into().ok());
        let base = (numbers.iter().position(|&number| number == base.0)?, offset);
        Some(Rule { base, is_indirect, return_address: place(Register(numbers.len() as u16)), saved })
    }
}

pub(super) struct Unwinder {
    exceptions: Table,
    /// Code that is built without unwind tables, as musl is, has these if it has debug information.
    debugging: Table,
    bitness: Bitness,
    known: RefCell<FxHashMap<u64, Option<Rule>>>,
}

fn eh_frame(bytes: &[u8], bitness: Bitness) -> EhFrame<Reader<'_>> {
    let mut section = EhFrame::new(bytes, LittleEndian);
    section.set_address_size(bitness.bytes() as u8);
    section
}

fn debug_frame(bytes: &[u8], bitness: Bitness) -> DebugFrame<Reader<'_>> {
    let mut section = DebugFrame::new(bytes, LittleEndian);
    section.set_address_size(bitness.bytes() as u8);
    section
}

/// Finds `.eh_frame` in a file that has no section headers.
fn eh_frame_by_segment(image: &Image) -> Option<(u64, Vec<u8>)> {
    let header = image.header_of(PT_GNU_EH_FRAME)?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(header.p_vaddr);
    let parsed = EhFrameHdr::new(image.bytes().get(header.file_range())?, LittleEndian)
        .parse(&bases, image.bitness.bytes() as u8)
        .ok()?;
    let address = parsed.eh_frame_ptr().direct().ok()?;
    let segment = image.segment_at(address)?;
    Some((address, image.bytes().get(segment.file_range())?.get((address - segment.p_vaddr) as usize..)?.to_vec()))
}

impl Unwinder {
    pub fn read(image: &Image) -> Self {
        let section = |name| image.section(name).map(|(address, bytes)| (address, bytes.into_owned()));
        let exceptions = section(".eh_frame").or_else(|| eh_frame_by_segment(image)).map(|(address, bytes)| {
            let bases = BaseAddresses::default().set_eh_frame(address);
            Table { entries: Table::index(&eh_frame(&bytes, image.bitness), &bases), bytes, bases }
        });
        let debugging = section(".debug_frame").map(|(_, bytes)| {
            let bases = BaseAddresses::default();
            Table { entries: Table::index(&debug_frame(&bytes, image.bitness), &bases), bytes, bases }
        });
        let (exceptions, debugging) = (exceptions.unwrap_or_default(), debugging.unwrap_or_default());
        Self { exceptions, debugging, bitness: image.bitness, known: RefCell::default() }
    }

    pub fn function_around(&self, address: u64) -> Option<Range<u64>> {
        self.exceptions.entry(address).or_else(|| self.debugging.entry(address)).map(|(code, _)| code.clone())
    }

    pub fn rule(&self, address: u64) -> Option<Rule> {
        let Self { exceptions, debugging, bitness, known } = self;
        *known.borrow_mut().entry(address).or_insert_with(|| {
            let rule = exceptions.rule(&eh_frame(&exceptions.bytes, *bitness), address, *bitness);
            rule.or_else(|| debugging.rule(&debug_frame(&debugging.bytes, *bitness), address, *bitness))
        })
    }
}
