//! Which addresses are mapped, with what rights, and what they hold before anything is written.

use std::ops::Range;
use std::rc::Rc;

use super::{Access, FaultCause};

/// What may be done with a range of addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Permissions {
    /// It can be read. On x86 any other right implies this one.
    pub read: bool,
    /// It can be written.
    pub write: bool,
    /// It can be executed.
    pub execute: bool,
}

impl Permissions {
    /// No access.
    pub const NONE: Self = Self { read: false, write: false, execute: false };
    /// Constant data.
    pub const READ: Self = Self { read: true, ..Self::NONE };
    /// Ordinary data.
    pub const READ_WRITE: Self = Self { write: true, ..Self::READ };
    /// Ordinary code.
    pub const READ_EXECUTE: Self = Self { execute: true, ..Self::READ };

    /// Whether `access` is allowed.
    #[inline]
    pub fn allow(self, access: Access) -> bool {
        match access {
            Access::Read => self != Self::NONE,
            Access::Write => self.write,
            Access::Execute => self.execute,
        }
    }
}

/// What a mapping holds at first.
#[derive(Clone)]
pub enum Backing {
    /// Zeros.
    Zeros,
    /// A private copy of a file from an offset on, and zeros past its end.
    File(Rc<dyn AsRef<[u8]>>, u64),
    /// Whole pages past the end of a mapped file. Touching them is a bus error.
    PastFile,
    /// What follows an argument of unknown length. Touching it stops the path.
    PastArgument,
}

/// A range of addresses that were mapped together and have the same rights.
#[derive(Clone)]
pub struct Region {
    /// Its addresses.
    pub range: Range<u64>,
    /// Its rights.
    pub permissions: Permissions,
    pub(super) backing: Backing,
}

impl Region {
    /// Why `access` to this region faults, if it does.
    #[inline]
    pub(crate) fn refusal(&self, access: Access) -> Option<FaultCause> {
        if self.permissions.allow(access) { self.absence() } else { Some(FaultCause::Protected) }
    }

    /// Why it has no bytes, if it has none.
    #[inline]
    pub(super) fn absence(&self) -> Option<FaultCause> {
        match self.backing {
            Backing::PastFile => Some(FaultCause::PastFile),
            Backing::PastArgument => Some(FaultCause::PastArgument),
            _ => None,
        }
    }

    pub(crate) fn has_file_bytes(&self) -> bool {
        !self.initial_bytes(self.range.start).is_empty()
    }

    pub(super) fn is_constant(&self) -> bool {
        self.permissions.allow(Access::Read) && !self.permissions.write
    }

    /// What the file has from `address` on. Zeros follow.
    #[inline]
    pub(super) fn initial_bytes(&self, address: u64) -> &[u8] {
        let Backing::File(bytes, offset) = &self.backing else { return &[] };
        (**bytes).as_ref().get(offset.saturating_add(address - self.range.start) as usize..).unwrap_or_default()
    }

    fn split_off(&mut self, at: u64) -> Self {
        let mut upper = Self { range: at..self.range.end, ..self.clone() };
        if let Backing::File(_, offset) = &mut upper.backing {
            *offset = offset.saturating_add(at - self.range.start);
        }
        self.range.end = at;
        upper
    }

    fn continues_into(&self, next: &Self) -> bool {
        (self.range.end, self.permissions) == (next.range.start, next.permissions)
            && matches!((&self.backing, &next.backing), (Backing::Zeros, Backing::Zeros))
    }
}

/// The regions of an address space, in order.
#[derive(Clone, Default)]
pub(super) struct Regions(pub Vec<Region>);

impl Regions {
    #[inline]
    pub fn at(&self, address: u64) -> Option<&Region> {
        self.from(address).first().filter(|region| region.range.start <= address)
    }

    /// The regions that end after `address`.
    #[inline]
    pub fn from(&self, address: u64) -> &[Region] {
        &self.0[self.0.partition_point(|region| region.range.end <= address)..]
    }

    /// Lets `change` rewrite the regions inside `range`.
    pub fn edit(&mut self, range: &Range<u64>, change: impl FnOnce(&mut Vec<Region>)) {
        let (first, last) = (self.split_at(range.start), self.split_at(range.end));
        let mut inside = self.0[first..last].to_vec();
        change(&mut inside);
        // A heap that grows in steps stays one region.
        let around = first.saturating_sub(1)..self.0.len().min(last + 1);
        let mut edited = [&self.0[around.start..first], &inside, &self.0[last..around.end]].concat();
        edited.dedup_by(|next, region| {
            let joins = region.continues_into(next);
            if joins {
                region.range.end = next.range.end;
            }
            joins
        });
        self.0.splice(around, edited);
    }

    /// Makes `address` a boundary, and returns the position of the first region after it.
    fn split_at(&mut self, address: u64) -> usize {
        let position = self.0.len() - self.from(address).len();
        match self.0.get_mut(position) {
            Some(region) if region.range.start < address => {
                let upper = region.split_off(address);
                self.0.insert(position + 1, upper);
                position + 1
            }
            _ => position,
        }
    }
}
