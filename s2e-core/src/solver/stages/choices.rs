//! Follows choices down to single bytes, and backtracks where they conflict.
//!
//! What is said of strings is logic over single bytes, with a little arithmetic on lengths and digits. The other stages
//! flatten all of it for each query. This one walks only the arms that it takes, and passes at the first operation that
//! it has no rule for.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::expr::byte_set::ByteSet;
use crate::expr::node::{ByteId, Kind};
use crate::expr::{BinaryOp, Model, Term, UnaryOp, mask};
use crate::solver::ranges::Ranges;
use crate::solver::{Answer, Constraints, clause};

/// The goals that a search may set, and how many more for each term that it has met.
const LEAST_STEPS: usize = 2000;
const STEPS_PER_TERM: usize = 24;
/// How many periods of a remainder's operand are one alternative.
const PERIODS_AT_ONCE: u64 = 64;
/// An operand with more values is not tried value by value.
const MOST_VALUES: u64 = 1 << 16;
/// How far below a term its bounds are looked for.
const BOUNDS_DEPTH: u32 = 48;
/// How many open terms are searched for one that needs no choice.
const MOST_LOOKED_AT: usize = 12;
/// The most queries that the stage sits out after it has run out of steps.
const LONGEST_REST: u32 = 64;

/// The term has one of these values.
type Goal<'a> = (&'a Term, Ranges);
/// Goals that together meet another.
type Way<'a> = SmallVec<[Goal<'a>; 2]>;

enum Stuck {
    Conflict,
    NoRule,
    OutOfSteps,
}

/// The stage. A program's queries resemble each other, so it rests for longer after each one that was too much for it.
#[derive(Default)]
pub(in crate::solver) struct Choices {
    rest: u32,
    left_to_rest: u32,
}

impl Choices {
    /// Whether the `subjects` can all have values that `constraints` allow. A model is `start` with few changes.
    pub fn solve(&mut self, constraints: &Constraints, subjects: &[Term], start: &Model) -> Option<Answer> {
        if self.left_to_rest > 0 {
            self.left_to_rest -= 1;
            return None;
        }
        let (terms, bytes, trail, open, heads, steps) = Default::default();
        let mut search = Search { constraints, terms, bytes, trail, open, heads, steps };
        let answer = match search.run(subjects.iter().map(|it| (it, constraints.values_of(it))).collect()) {
            Ok(()) => {
                let mut model = start.clone();
                search
                    .bytes
                    .iter()
                    .for_each(|(&byte, set)| model.set_byte(byte, set.keep_or_replace(start.byte(byte))));
                Answer::Sat(model)
            }
            Err(Stuck::Conflict) => Answer::Unsat,
            Err(Stuck::NoRule) => return None,
            Err(Stuck::OutOfSteps) => {
                (self.left_to_rest, self.rest) = (self.rest, (2 * self.rest + 1).min(LONGEST_REST));
                return None;
            }
        };
        self.rest /= 2;
        Some(answer)
    }
}

/// What was known before a step.
enum Undo<'a> {
    Term(&'a Term, Ranges),
    Byte(ByteId, ByteSet),
}

struct Search<'a> {
    constraints: &'a Constraints,
    /// The values that the goals so far leave to a term, and to a byte.
    terms: FxHashMap<&'a Term, Ranges>,
    bytes: FxHashMap<ByteId, ByteSet>,
    trail: Vec<Undo<'a>>,
    /// Terms whose goal can be met in several ways, as linked stacks that backtracking can return to.
    open: Vec<(&'a Term, Option<usize>)>,
    /// Concatenations have the second stack, and wait until all is said about them.
    heads: [Option<usize>; 2],
    steps: usize,
}

impl<'a> Search<'a> {
    fn run(&mut self, goals: Way<'a>) -> Result<(), Stuck> {
        // Each choice that was made: its term, the way to try next, and where to go back to.
        let mut made = Vec::new();
        let mut outcome = self.impose(goals);
        loop {
            match outcome {
                Ok(()) => {
                    let Some(term) = self.take_open() else { return Ok(()) };
                    made.push((term, 0, self.trail.len(), self.heads));
                }
                Err(Stuck::Conflict) => {}
                Err(stuck) => return Err(stuck),
            }
            let (term, next, trail, heads) = made.last_mut().ok_or(Stuck::Conflict)?;
            self.go_back(*trail, *heads);
            *next += 1;
            outcome = match self.way(term, *next - 1)? {
                Some(way) => self.impose(way),
                None => made.pop().map_or(Ok(()), |_| Err(Stuck::Conflict)),
            };
        }
    }

    /// The latest open term, or one near it that has only one way left. Two chains over one string thus move in step.
    fn take_open(&mut self) -> Option<&'a Term> {
        let stack = self.heads.iter().position(Option::is_some)?;
        let nodes = std::iter::successors(self.heads[stack], |&node| self.open[node].1).take(MOST_LOOKED_AT);
        let nodes: SmallVec<[_; MOST_LOOKED_AT]> = nodes.map(|node| self.open[node]).collect();
        let is_forced =
            |term| two_ways(term, &self.values(term)).is_some_and(|ways| !ways.iter().all(|way| self.is_open(way)));
        let chosen = nodes.iter().position(|&(term, _)| is_forced(term)).unwrap_or(0);
        self.heads[stack] = nodes[chosen].1;
        nodes[..chosen].iter().rev().for_each(|&(term, _)| self.put_off(term));
        Some(nodes[chosen].0)
    }

    fn put_off(&mut self, term: &'a Term) {
        let head = &mut self.heads[usize::from(matches!(term.kind(), Kind::Concat(..)))];
        self.open.push((term, head.replace(self.open.len())));
    }

    /// Whether none of its goals is plainly out of reach.
    fn is_open(&self, way: &Way) -> bool {
        way.iter().all(|(term, values)| !self.values(term).intersection(values).is_empty())
    }

    fn go_back(&mut self, trail: usize, heads: [Option<usize>; 2]) {
        self.heads = heads;
        for undo in self.trail.drain(trail..).rev() {
            match undo {
                Undo::Term(term, values) => _ = self.terms.insert(term, values),
                Undo::Byte(byte, set) => _ = self.bytes.insert(byte, set),
            }
        }
    }

    /// Sets `goals` and all that follows from them without a choice. The choices under the first are made first.
    fn impose(&mut self, goals: Way<'a>) -> Result<(), Stuck> {
        self.count_step()?;
        let mut pending = Some(goals).filter(|goals| self.is_open(goals)).ok_or(Stuck::Conflict)?.into_vec();
        while let Some((term, values)) = pending.pop() {
            self.count_step()?;
            if term.width() > 64 {
                return Err(Stuck::NoRule);
            }
            let (term, values) = clause::strip(term, values);
            let before = self.values(term);
            let values = before.intersection(&values);
            if values.is_empty() {
                return Err(Stuck::Conflict);
            } else if values == before {
                continue;
            } else if term.only_byte().is_some() {
                self.restrict_byte(term, &values)?;
                continue;
            }
            self.terms.insert(term, values.clone());
            self.trail.push(Undo::Term(term, before));
            match self.only_way(term, &values)? {
                Some(way) => pending.extend(way),
                None => self.put_off(term),
            }
        }
        Ok(())
    }

    fn count_step(&mut self) -> Result<(), Stuck> {
        self.steps += 1;
        let most = LEAST_STEPS + STEPS_PER_TERM * (self.terms.len() + self.bytes.len());
        if self.steps > most { Err(Stuck::OutOfSteps) } else { Ok(()) }
    }

    fn allowed(&self, byte: ByteId) -> ByteSet {
        self.bytes.get(&byte).copied().unwrap_or_else(|| self.constraints.allowed(byte))
    }

    fn restrict_byte(&mut self, term: &Term, values: &Ranges) -> Result<(), Stuck> {
        let condition = match term.width() {
            1 if values.contains(1) => term.clone(),
            1 => !term,
            _ => values.condition(term),
        };
        if let Some(holds) = condition.as_constant() {
            return if holds == 1 { Ok(()) } else { Err(Stuck::Conflict) };
        }
        let (byte, set) = clause::on_one_byte(&condition).ok_or(Stuck::NoRule)?;
        let before = self.allowed(byte);
        if (before & set).is_empty() {
            return Err(Stuck::Conflict);
        } else if before & set != before {
            self.bytes.insert(byte, before & set);
            self.trail.push(Undo::Byte(byte, before));
        }
        Ok(())
    }

    /// All the values that `term` may still have, and perhaps more.
    fn values(&self, term: &Term) -> Ranges {
        if term.width() == 1
            && let Some((byte, set)) = clause::on_one_byte(term)
        {
            let allowed = self.allowed(byte);
            return Ranges::between((allowed & set == allowed).into(), (!(allowed & set).is_empty()).into());
        }
        self.terms.get(term).cloned().unwrap_or_else(|| Ranges::between(term.range().0, term.range().1))
    }

    /// Like the hull of [`Self::values`], with what is known of the number that `term` is a part of.
    fn bounds(&self, term: &Term, depth: u32) -> (u64, u64) {
        let own = self.values(term).hull().unwrap_or_default();
        let (least, most) = match term.kind() {
            _ if depth == 0 => own,
            Kind::ZeroExtend(inner) => self.bounds(inner, depth - 1),
            _ if let Some(part) = Part::of(term) => part.of_bounds(self.bounds(part.whole, depth - 1)).unwrap_or(own),
            _ => own,
        };
        (least.max(own.0), most.min(own.1))
    }

    /// What `term` needs to have one of `values`, unless that takes a choice.
    fn only_way(&self, term: &'a Term, values: &Ranges) -> Result<Option<Way<'a>>, Stuck> {
        let holds = values.contains(1);
        Ok(Some(match term.kind() {
            Kind::Unary(UnaryOp::Not, a) => smallvec![(a, subtracted_from(u64::MAX, values, a.width()))],
            Kind::Unary(UnaryOp::Neg, a) => smallvec![(a, subtracted_from(0, values, a.width()))],
            Kind::Binary(op, a, b) if op.is_comparison() && a.as_constant().or(b.as_constant()).is_some() => {
                smallvec![clause::subject_of(term, holds)]
            }
            Kind::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b)
                if term.width() == 1 && holds == (*op == BinaryOp::And) =>
            {
                smallvec![(a, values.clone()), (b, values.clone())]
            }
            _ if let Some(ways) = two_ways(term, values) => {
                let mut ways = ways.into_iter().filter(|way| self.is_open(way));
                let first = ways.next().ok_or(Stuck::Conflict)?;
                return Ok(ways.next().is_none().then_some(first));
            }
            Kind::Concat(..) => return Ok(None),
            _ if Part::of(term).is_some() || sum_or_order(term).is_some() => return Ok(None),
            _ => return Err(Stuck::NoRule),
        }))
    }

    /// The way with this `number` to meet the goal on `term`. Together, the ways leave out no solution.
    fn way(&self, term: &'a Term, number: u64) -> Result<Option<Way<'a>>, Stuck> {
        let values = self.values(term);
        Ok(if let Some(ways) = two_ways(term, &values) {
            ways.into_iter().nth(number as usize)
        } else if let Kind::Concat(high, low) = term.kind() {
            let piece = values.pieces().get(number as usize / 3);
            piece.map(|&piece| split_range(piece, low.width(), number % 3)).map(|[a, b]| smallvec![(high, a), (low, b)])
        } else if let Some(part) = Part::of(term) {
            let wholes = part.wholes(&values, self.bounds(part.whole, BOUNDS_DEPTH), number);
            wholes.map(|wholes| smallvec![(part.whole, wholes)])
        } else {
            let (op, operands, side) = sum_or_order(term).ok_or(Stuck::NoRule)?;
            let (least, most) = self.bounds(operands[side], BOUNDS_DEPTH);
            least.checked_add(number).filter(|&value| value <= most).map(|value| {
                let other = other_operand(op, side, value, &values, operands[0].width());
                smallvec![(operands[side], Ranges::only(value)), (operands[1 - side], other)]
            })
        })
    }
}

fn two_ways<'a>(term: &'a Term, values: &Ranges) -> Option<[Way<'a>; 2]> {
    let (bit, holds) = (|holds: bool| Ranges::only(holds.into()), values.contains(1));
    Some(match term.kind() {
        Kind::Ite(operands) => {
            let [guard, then, otherwise] = &**operands;
            [(true, then), (false, otherwise)].map(|(side, arm)| smallvec![(guard, bit(side)), (arm, values.clone())])
        }
        Kind::Binary(BinaryOp::And | BinaryOp::Or, a, b) if term.width() == 1 => {
            // "It has stopped by here" is "it had before, or it does here". The larger side thus gives the shortest text.
            let (a, b) = if (a.size() <= b.size()) != holds { (a, b) } else { (b, a) };
            [smallvec![(a, bit(holds))], smallvec![(a, bit(!holds)), (b, bit(holds))]]
        }
        Kind::Binary(BinaryOp::Xor, a, b) if term.width() == 1 => {
            [true, false].map(|side| smallvec![(a, bit(side)), (b, bit(side != holds))])
        }
        _ => return None,
    })
}

/// The high and the low halves of the first, middle or last `third` of a range.
fn split_range((first, last): (u64, u64), low_width: u32, third: u64) -> [Ranges; 2] {
    let (all, [high_first, high_last]) = (mask(low_width), [first, last].map(|end| end >> low_width));
    match third {
        0 => [Ranges::only(high_first), Ranges::between(first & all, last.min(first | all) & all)],
        _ if high_first == high_last => Default::default(),
        1 => [Ranges::between(high_first + 1, high_last - 1), Ranges::between(0, all)],
        _ => [Ranges::only(high_last), Ranges::between(0, last & all)],
    }
}

fn subtracted_from(minuend: u64, values: &Ranges, width: u32) -> Ranges {
    let mirrored = values.pieces().iter().map(|&(first, last)| (mask(width) - last, mask(width) - first));
    Ranges::union(mirrored).shifted(minuend.wrapping_add(1), width)
}

/// For arithmetic on lengths: its operation, its operands, and the one of them to try value by value.
fn sum_or_order(term: &Term) -> Option<(BinaryOp, [&Term; 2], usize)> {
    let Kind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Eq | BinaryOp::Ult), a, b) = term.kind() else {
        return None;
    };
    let count = |side: &usize| [a, b][*side].range().1 - [a, b][*side].range().0;
    // The stages for words do better on sums and orders of the input's own bytes.
    let is_length = |side: &usize| count(side) <= if [a, b][*side].only_byte().is_some() { 1 } else { MOST_VALUES };
    Some((*op, [a, b], (0..2).filter(|side| a.width() <= 64 && is_length(side)).min_by_key(count)?))
}

/// What gives one of `results` if the operand on `side` is `value`.
fn other_operand(op: BinaryOp, side: usize, value: u64, results: &Ranges, width: u32) -> Ranges {
    let where_it_holds = match (op, side) {
        (BinaryOp::Add, _) => return results.shifted(value.wrapping_neg(), width),
        (BinaryOp::Sub, 0) => return subtracted_from(value, results, width),
        (BinaryOp::Sub, _) => return results.shifted(value, width),
        (BinaryOp::Eq, _) => Ranges::only(value),
        (_, 0) => Ranges::between(0, value).complement(width),
        _ => Ranges::between(value, mask(width)).complement(width),
    };
    if results.contains(1) { where_it_holds } else { where_it_holds.complement(width) }
}

/// `whole / unit % count`: a digit, or some bits.
struct Part<'a> {
    whole: &'a Term,
    unit: u128,
    count: u128,
}

impl<'a> Part<'a> {
    fn of(term: &'a Term) -> Option<Self> {
        let (whole, unit, count) = match term.kind() {
            Kind::Extract(low, whole) if whole.width() <= 64 => (whole, 1 << low, 1 << term.width()),
            Kind::Binary(BinaryOp::UDiv, whole, unit) => (whole, unit.as_constant()?.into(), 1 << 64),
            Kind::Binary(BinaryOp::URem, whole, count) => (whole, 1, count.as_constant()?.into()),
            _ => return None,
        };
        (unit > 0 && count > 0).then_some(Self { whole, unit, count })
    }

    fn period_of(&self, whole: u64) -> u128 {
        u128::from(whole) / self.unit / self.count
    }

    /// Its bounds, if those of the whole lie in one period.
    fn of_bounds(&self, (least, most): (u64, u64)) -> Option<(u64, u64)> {
        let part = |whole: u64| (u128::from(whole) / self.unit % self.count) as u64;
        (self.period_of(least) == self.period_of(most)).then(|| (part(least), part(most)))
    }

    /// The wholes with one of `parts`, in the batch of periods with this `number`.
    fn wholes(&self, parts: &Ranges, (least, most): (u64, u64), number: u64) -> Option<Ranges> {
        let first = self.period_of(least) + u128::from(number * PERIODS_AT_ONCE);
        let periods = first..(self.period_of(most) + 1).min(first + u128::from(PERIODS_AT_ONCE));
        let piece = |period: u128, &(low, high): &(u64, u64)| {
            let start = |part: u128| (period * self.count + part) * self.unit;
            let last = start((u128::from(high) + 1).min(self.count)) - 1;
            let first = u64::try_from(start(low.into())).ok().filter(|&first| u128::from(first) <= last)?;
            Some((first, last.min(u64::MAX.into()) as u64))
        };
        let pieces = periods.clone().flat_map(|period| parts.pieces().iter().filter_map(move |it| piece(period, it)));
        (!periods.is_empty()).then(|| Ranges::union(pieces))
    }
}
