//! Where two address spaces with a common past differ.

use super::overlay::Overlay;
use super::{Access, CHUNK_BITS, CHUNK_SIZE, Memory};
use crate::value::Value;

/// A word that is not the same in two memories.
pub(crate) struct Difference {
    pub address: u64,
    pub size: usize,
    pub values: [Value; 2],
}

impl Memory {
    /// The words in which `other` differs. It gives nothing if the mappings differ, or more than `most` words do.
    pub(crate) fn differences(&self, other: &Self, most: usize) -> Option<Vec<Difference>> {
        let is_alike = std::rc::Rc::ptr_eq(&self.regions, &other.regions)
            && (self.code_version, self.constants_version) == (other.code_version, other.constants_version);
        is_alike.then_some(())?;
        let mut differences = Vec::new();
        for start in self.chunks.unshared(&other.chunks).into_iter().map(|number| number << CHUNK_BITS) {
            let chunks = [self.chunk(start, Access::Read).ok()?, other.chunk(start, Access::Read).ok()?];
            for word in (0..CHUNK_SIZE).step_by(8) {
                for (offset, size) in differing_parts(chunks, word) {
                    let address = start + offset as u64;
                    let values = [self.load(address, size).ok()?, other.load(address, size).ok()?];
                    differences.extend((values[0] != values[1]).then_some(Difference { address, size, values }));
                }
            }
            (differences.len() <= most).then_some(())?;
        }
        Some(differences)
    }

    /// Makes it cheap to compare the clones that are made from now on.
    pub(crate) fn prepare_to_part(&mut self) {
        self.chunks.make_room();
    }
}

/// The parts of the eight bytes at `word` that may differ, as offsets and sizes. They cut no symbolic word in two.
fn differing_parts(chunks: [(&[u8; CHUNK_SIZE], Option<&Overlay>); 2], word: usize) -> Vec<(usize, usize)> {
    let (end, [(first, _), (second, _)]) = (word + 8, chunks);
    let overlays = chunks.into_iter().filter_map(|(_, overlay)| overlay);
    if first[word..end] == second[word..end] && !overlays.clone().any(|overlay| overlay.covers_any(word, end)) {
        return Vec::new();
    }
    let mut ranges = Vec::from_iter(overlays.flat_map(|it| it.within(word, end)).map(|span| span.start()..span.end()));
    // Concrete bytes do not tell the size of their variable. Most have four bytes.
    for half in [word, word + 4] {
        let differs = |&at: &usize| first[at] != second[at] && !ranges.iter().any(|range| range.contains(&at));
        let (low, high) = ((half..half + 4).find(differs), (half..half + 4).rfind(differs));
        ranges.extend(low.zip(high).map(|(low, high)| low..high + 1));
    }
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
        overlaps
    });
    ranges.into_iter().map(|range| (range.start, range.len())).collect()
}
