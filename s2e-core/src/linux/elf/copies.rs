//! The copies that an optimiser has made of functions: clones under other names, and inlined bodies.

use addr2line::gimli::{self, AttributeValue, DebuggingInformationEntry, UnitRef};

use super::Image;
use super::lines::{Reader, for_each_unit};
use super::symbols::{Symbol, Symbols};

/// What gcc and clang put after the name of a function for a clone or a part of it.
const CLONE_SUFFIXES: [&str; 6] = [".constprop.", ".isra.", ".part.", ".lto_priv.", ".llvm.", ".specialized."];
/// An inlined body refers to its function, which may refer to a declaration.
const MOST_REFERENCES: usize = 4;
/// Entries can share one name in a file, so its copies must be short.
const LONGEST_NAME: usize = 1024;

type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;

/// The start of each copy, under the name of the original.
pub(super) fn read(image: &Image) -> Symbols {
    let clones = image.symbols().defined.iter().filter(|symbol| symbol.is_code).filter_map(|symbol| {
        let end = CLONE_SUFFIXES.iter().filter_map(|suffix| symbol.name.find(suffix)).min()?;
        Some(Symbol::code(&symbol.name[..end], symbol.address))
    });
    let mut copies = Symbols::default();
    copies.defined.extend(clones);
    for_each_unit(image, |unit| {
        let mut entries = unit.entries();
        while let Ok(Some(entry)) = entries.next_dfs() {
            if entry.tag() == gimli::DW_TAG_inlined_subroutine
                && let Some(address) = start_of(unit, entry).filter(|&at| at != 0 && image.has_code_at(at))
                && let Some(name) = name_of(unit, entry).filter(|name| name.len() <= LONGEST_NAME)
            {
                copies.defined.push(Symbol::code(&name, address));
            }
        }
    });
    copies
}

fn start_of<'a>(unit: UnitRef<Reader<'a>>, entry: &Entry<'a>) -> Option<u64> {
    let stated = entry.attr_value(gimli::DW_AT_entry_pc).and_then(|value| unit.attr_address(value).ok()?);
    stated.or_else(|| Some(unit.die_ranges(entry).ok()?.next().ok()??.begin))
}

/// The name for the linker if there is one, and else the name in the source.
fn name_of<'a>(unit: UnitRef<Reader<'a>>, entry: &Entry<'a>) -> Option<String> {
    let referent = |entry: &Entry<'a>| match entry
        .attr_value(gimli::DW_AT_abstract_origin)
        .or(entry.attr_value(gimli::DW_AT_specification))?
    {
        AttributeValue::UnitRef(offset) => unit.entry(offset).ok(),
        _ => None,
    };
    let chain: Vec<_> = std::iter::successors(referent(entry), referent).take(MOST_REFERENCES).collect();
    let stated = |attribute| chain.iter().find_map(|entry| entry.attr_value(attribute));
    let name = unit.attr_string(stated(gimli::DW_AT_linkage_name).or(stated(gimli::DW_AT_name))?).ok()?;
    Some(name.to_string_lossy().into_owned())
}
