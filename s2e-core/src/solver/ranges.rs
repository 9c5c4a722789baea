//! Sets of numbers, as ranges.

use smallvec::SmallVec;

use crate::expr::batch::{LANES, Lanes, with_wide_vectors};
use crate::expr::facts::Facts;
use crate::expr::{Term, mask};

/// Inclusive ranges in rising order, with gaps between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Ranges(SmallVec<[(u64, u64); 2]>);

impl Ranges {
    pub fn only(value: u64) -> Self {
        Self::between(value, value)
    }

    pub fn between(first: u64, last: u64) -> Self {
        Self((first <= last).then_some((first, last)).into_iter().collect())
    }

    /// The union of ranges, in any order.
    pub fn union(ranges: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut set = Self(ranges.into_iter().collect());
        set.0.sort_unstable();
        set.0.dedup_by(|next, previous| {
            let touches = next.0 <= previous.1.saturating_add(1);
            if touches {
                previous.1 = previous.1.max(next.1);
            }
            touches
        });
        set
    }

    pub fn pieces(&self) -> &[(u64, u64)] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The least and the greatest member.
    pub fn hull(&self) -> Option<(u64, u64)> {
        Some((self.0.first()?.0, self.0.last()?.1))
    }

    #[inline]
    pub fn contains(&self, value: u64) -> bool {
        self.0.get(self.0.partition_point(|&(_, last)| last < value)).is_some_and(|&(first, _)| first <= value)
    }

    /// A bit for each of 64 values: whether it is a member.
    pub fn members_among(&self, values: &Lanes) -> u64 {
        let mut counts = [0; _];
        self.count_members(values, &mut counts);
        counts.iter().zip(0..).fold(0, |bits, (count, lane)| bits | count << lane)
    }

    /// Adds one to the count of each lane whose value is a member.
    pub fn count_members(&self, values: &Lanes, counts: &mut Lanes) {
        if self.pieces().len() > 4 {
            return counts.iter_mut().zip(values).for_each(|(count, &value)| *count += u64::from(self.contains(value)));
        }
        with_wide_vectors(
            #[inline(always)]
            || {
                for &(first, last) in self.pieces() {
                    for lane in 0..LANES {
                        counts[lane] += u64::from(values[lane].wrapping_sub(first) <= last - first);
                    }
                }
            },
        );
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let (mut ours, mut theirs) = (self.pieces(), other.pieces());
        let mut common = SmallVec::new();
        while let (Some(a), Some(b)) = (ours.first(), theirs.first()) {
            common.extend(Some((a.0.max(b.0), a.1.min(b.1))).filter(|(first, last)| first <= last));
            if a.1 < b.1 {
                ours = &ours[1..];
            } else {
                theirs = &theirs[1..];
            }
        }
        Self(common)
    }

    /// The members within the range of `facts`.
    pub fn within(&self, facts: Facts) -> Self {
        self.intersection(&Self::between(facts.min, facts.max))
    }

    pub fn complement(&self, width: u32) -> Self {
        let mut gaps = SmallVec::new();
        let mut next = Some(0);
        for &(first, last) in &self.0 {
            gaps.extend(next.filter(|&next| next < first).map(|next| (next, first - 1)));
            next = (last < mask(width)).then(|| last + 1);
        }
        gaps.extend(next.map(|next| (next, mask(width))));
        Self(gaps)
    }

    /// Every member plus `offset`, wrapping around.
    pub fn shifted(&self, offset: u64, width: u32) -> Self {
        let shift = |value: u64| value.wrapping_add(offset) & mask(width);
        let pieces = self.0.iter().map(|&(first, last)| (shift(first), shift(last))).flat_map(|(first, last)| {
            if first <= last { [(first, last); 2] } else { [(first, mask(width)), (0, last)] }
        });
        Self::union(pieces)
    }

    /// The condition that `term` is a member.
    pub fn condition(&self, term: &Term) -> Term {
        Term::any(self.0.iter().map(|&(first, last)| (term - first).ule(last - first)))
    }
}
