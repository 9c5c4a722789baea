//! Linear inequalities over whole numbers, decided by Fourier–Motzkin elimination. Where a number would overflow or
//! the rows multiply, there is no answer.

use smallvec::SmallVec;

pub(super) const MOST_UNKNOWNS: usize = 24;
const MOST_ROWS: usize = 160;

/// A constant plus a multiple of each unknown.
#[derive(Clone)]
pub(super) struct Sum {
    constant: i128,
    /// The unknowns past the last have the factor zero.
    factors: SmallVec<[i128; 8]>,
}

impl Sum {
    pub fn constant(constant: i128) -> Self {
        Self { constant, factors: SmallVec::new() }
    }

    /// This plus `times` the other.
    pub fn plus(mut self, times: i128, other: &Self) -> Option<Self> {
        self.factors.resize(self.factors.len().max(other.factors.len()), 0);
        let own = self.factors.iter_mut().zip(&other.factors).chain([(&mut self.constant, &other.constant)]);
        for (own, other) in own.filter(|(_, other)| **other != 0) {
            *own = own.checked_add(other.checked_mul(times)?)?;
        }
        Some(self)
    }

    fn factor(&self, unknown: usize) -> i128 {
        self.factors.get(unknown).copied().unwrap_or(0)
    }

    /// For a sum that must not be negative: the same demand in the smallest numbers. Rounding makes it stricter.
    fn reduced(mut self) -> Self {
        let divisor = self.factors.iter().fold(0, |divisor, factor| gcd(divisor, factor.unsigned_abs()));
        if let Ok(divisor @ 2..) = i128::try_from(divisor) {
            self.factors.iter_mut().for_each(|factor| *factor /= divisor);
            self.constant = self.constant.div_euclid(divisor);
        }
        self.factors.truncate(self.factors.iter().rposition(|&factor| factor != 0).map_or(0, |last| last + 1));
        self
    }
}

fn gcd(a: u128, b: u128) -> u128 {
    if b == 0 || a == 1 { a } else { gcd(b, a % b) }
}

pub(super) enum Outcome {
    Contradiction,
    /// A value for each unknown.
    Solution(Vec<i128>),
}

#[derive(Default)]
pub(super) struct System {
    /// The least and the greatest value of each unknown, and whether it is a signed one.
    unknowns: Vec<((i128, i128), bool)>,
    /// None of these is negative.
    rows: Vec<Sum>,
}

impl System {
    pub fn unknown(&mut self, range: (i128, i128), is_signed: bool) -> Sum {
        self.unknowns.push((range, is_signed));
        Sum { constant: 0, factors: (1..=self.unknowns.len()).map(|it| (it == self.unknowns.len()).into()).collect() }
    }

    /// The least and the greatest value that the ranges of its unknowns allow.
    pub fn range(&self, sum: &Sum) -> Option<(i128, i128)> {
        let mut parts = sum.factors.iter().zip(&self.unknowns).filter(|(factor, _)| **factor != 0);
        parts.try_fold((sum.constant, sum.constant), |(low, high), (factor, ((least, most), _))| {
            let (a, b) = (factor.checked_mul(*least)?, factor.checked_mul(*most)?);
            Some((low.checked_add(a.min(b))?, high.checked_add(a.max(b))?))
        })
    }

    pub fn require(&mut self, sum: &Sum, least: Option<i128>, most: Option<i128>) -> Option<()> {
        for (bound, sign) in [(least, 1), (most, -1)] {
            if let Some(bound) = bound {
                let row = Sum::constant(-sign * bound).plus(sign, sum)?;
                self.add(row);
            }
        }
        Some(())
    }

    /// A row on one unknown narrows its range, and a row that the ranges imply is dropped.
    fn add(&mut self, row: Sum) {
        let row = row.reduced();
        if let Some((&last, before)) = row.factors.split_last()
            && before.iter().all(|&factor| factor == 0)
        {
            let ((least, most), _) = &mut self.unknowns[before.len()];
            if last > 0 { *least = row.constant.saturating_neg().max(*least) } else { *most = row.constant.min(*most) }
        } else if let Some(twin) = self.rows.iter_mut().find(|twin| twin.factors == row.factors) {
            twin.constant = twin.constant.min(row.constant);
        } else if self.range(&row).is_none_or(|(low, _)| low < 0) {
            self.rows.push(row);
        }
    }

    fn is_plainly_impossible(&self) -> bool {
        self.unknowns.iter().any(|((least, most), _)| least > most)
            || self.rows.iter().any(|row| self.range(row).is_some_and(|(_, high)| high < 0))
    }

    /// A solution keeps each unknown as near to its `current` value as it can.
    pub fn solve(mut self, current: impl Fn(usize, bool) -> i128) -> Option<Outcome> {
        let mut open = Vec::from_iter(0..self.unknowns.len());
        let mut eliminated = Vec::new();
        while !self.is_plainly_impossible() {
            let count = |unknown, sign| self.rows.iter().filter(|row| row.factor(unknown).signum() == sign).count() + 1;
            let Some(cheapest) = (0..open.len()).min_by_key(|&at| count(open[at], 1) * count(open[at], -1)) else {
                let nearest =
                    |unknown: usize, least, most| current(unknown, self.unknowns[unknown].1).clamp(least, most);
                // At the edge of its range, a value may leave no whole number for the next unknown.
                let middle = |_, least: i128, most| least.midpoint(most);
                let values = self.substitute_back(&eliminated, nearest);
                return values.or_else(|| self.substitute_back(&eliminated, middle)).map(Outcome::Solution);
            };
            let unknown = open.swap_remove(cheapest);
            let mut rows: Vec<Sum> = self.rows.extract_if(.., |row| row.factor(unknown) != 0).collect();
            let ((least, most), _) = self.unknowns[unknown];
            let alone = |sign, constant| Sum {
                constant,
                factors: (0..=unknown).map(|it| sign * i128::from(it == unknown)).collect(),
            };
            rows.extend([alone(1, least.checked_neg()?), alone(-1, most)]);
            for lower in rows.iter().filter(|row| row.factor(unknown) > 0) {
                for upper in rows.iter().filter(|row| row.factor(unknown) < 0) {
                    let scaled = Sum::constant(0).plus(upper.factor(unknown).checked_neg()?, lower)?;
                    self.add(scaled.plus(lower.factor(unknown), upper)?);
                }
                (self.rows.len() <= MOST_ROWS).then_some(())?;
            }
            eliminated.push((unknown, rows));
        }
        Some(Outcome::Contradiction)
    }

    fn substitute_back(
        &self,
        eliminated: &[(usize, Vec<Sum>)],
        choose: impl Fn(usize, i128, i128) -> i128,
    ) -> Option<Vec<i128>> {
        let mut values = vec![0i128; self.unknowns.len()];
        for &(unknown, ref rows) in eliminated.iter().rev() {
            let (mut least, mut most) = (i128::MIN, i128::MAX);
            for row in rows {
                let mut products = row.factors.iter().zip(&values).map(|(factor, value)| factor.checked_mul(*value));
                let rest = products.try_fold(row.constant, |sum, product| sum.checked_add(product?))?;
                let room = rest.div_euclid(row.factor(unknown).checked_abs()?);
                if row.factor(unknown) > 0 { least = least.max(room.checked_neg()?) } else { most = most.min(room) }
            }
            values[unknown] = (least <= most).then(|| choose(unknown, least, most))?;
        }
        Some(values)
    }
}
