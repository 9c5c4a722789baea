//! Decides linear conditions over unbounded numbers, by Fourier–Motzkin elimination and case splits.
//!
//! Bit-vectors can never show that no integer or rational at all satisfies a guard, and this can. Whatever is not linear
//! counts as one more unknown, so a refutation is a proof, but a solution must still be checked.

use std::collections::{BTreeMap, BTreeSet};

use num_rational::BigRational;
use num_traits::{Signed, Zero};

use super::condition::{Condition, Relation};
use super::number::{Atom, Number, add, divide, multiply};
use crate::formalml::program::Operator;
use crate::formalml::types::whole;

/// How many terms one query may read or write.
const MOST_WORK: usize = 2_000_000;
const DEEPEST_SPLIT: usize = 64;

/// An atom that is left out has its simplest value.
pub(super) type Solution = BTreeMap<Atom, BigRational>;
/// A comparison other than `NotZero`.
type Row = (Number, Relation);

pub(super) struct GaveUp;

/// A solution, or none if there is none. The atoms that are `fixed` have those values.
pub(super) fn solve(
    conditions: &[Condition],
    fixed: &impl Fn(&Atom) -> Option<BigRational>,
) -> Result<Option<Solution>, GaveUp> {
    let mut open: Vec<_> = conditions.iter().map(|condition| condition.with(fixed)).collect();
    let (mut seen, mut read) = (BTreeSet::new(), 0);
    while let Some(condition) = open.get(read).cloned() {
        read += 1;
        condition.for_each_atom(&mut |atom| {
            if seen.insert(atom.clone()) {
                open.extend(axiom(atom).conjuncts().iter().map(|part| part.with(fixed)));
            }
        });
    }
    Search { work: 0 }.split(Vec::new(), Vec::new(), &Condition::all(open), 0)
}

/// What linear conditions can say about an atom.
fn axiom(atom: &Atom) -> Condition {
    let (own, zero) = (|| Number::from(atom.clone()), || Number::from(whole(0)));
    match atom {
        Atom::Symbol(symbol) => Condition::among_literals(symbol),
        Atom::Choice(choice) => {
            choice.test.choose(Condition::equal(&own(), choice.arm(true)), Condition::equal(&own(), choice.arm(false)))
        }
        Atom::Operation(Operator::Multiply, a, b) if a == b => Condition::at_most(&zero(), &own()),
        Atom::Operation(Operator::Quotient, a, b) if let Some(divisor) = b.as_constant().filter(|it| !it.is_zero()) => {
            let rest = a.minus(&own().scaled(divisor));
            let sign = Condition::less(a, &zero())
                .choose(Condition::at_most(&rest, &zero()), Condition::at_most(&zero(), &rest));
            Condition::all([
                Condition::less(&(-divisor.abs()).into(), &rest),
                Condition::less(&rest, &divisor.abs().into()),
                sign,
            ])
        }
        Atom::Operation(Operator::BitAnd, a, b)
            if let Some(mask) = a.as_constant().or(b.as_constant()).filter(|it| !it.is_negative()) =>
        {
            Condition::all([Condition::at_most(&zero(), &own()), Condition::at_most(&own(), &mask.clone().into())])
        }
        Atom::Operation(..) => Condition::Constant(true),
    }
}

fn simplest(atom: &Atom) -> BigRational {
    if let Atom::Symbol(symbol) = atom { symbol.kind().simplest() } else { BigRational::zero() }
}

fn value(solution: &Solution, atom: &Atom) -> BigRational {
    solution.get(atom).cloned().unwrap_or_else(|| simplest(atom))
}

fn coefficient<'a>(number: &'a Number, atom: &Atom) -> Option<&'a BigRational> {
    number.terms().binary_search_by(|(own, _)| own.cmp(atom)).ok().map(|at| &number.terms()[at].1)
}

enum Outcome {
    Solved(Solution),
    Refuted,
    /// This integer would have to lie between this one and the next.
    Gap(Atom, BigRational),
}

struct Search {
    work: usize,
}

impl Search {
    fn spend(&mut self, work: usize) -> Result<(), GaveUp> {
        self.work += work;
        if self.work > MOST_WORK { Err(GaveUp) } else { Ok(()) }
    }

    /// Solves the rows alone, and splits on the first of the other conditions that their solution breaks.
    fn split(
        &mut self,
        mut rows: Vec<Row>,
        mut others: Vec<Condition>,
        new: &Condition,
        depth: usize,
    ) -> Result<Option<Solution>, GaveUp> {
        self.spend(if depth > DEEPEST_SPLIT { MOST_WORK } else { others.len() } + 1)?;
        for part in new.conjuncts() {
            match part {
                Condition::Constant(_) => return Ok(None),
                Condition::Compare(number, relation) if *relation != Relation::NotZero => {
                    rows.push((number.clone(), *relation))
                }
                _ => others.push(part.clone()),
            }
        }
        let cases = match self.eliminate(rows.clone())? {
            Outcome::Refuted => return Ok(None),
            Outcome::Gap(atom, below) => {
                let at_most = Condition::at_most(&atom.into(), &below.into());
                vec![at_most.negated(), at_most]
            }
            Outcome::Solved(solution) => {
                let Some(broken) = others.iter().position(|other| !other.holds_for(&|atom| value(&solution, atom)))
                else {
                    return Ok(Some(solution));
                };
                match others.remove(broken) {
                    Condition::Compare(number, _) => [number.scaled(&whole(-1)), number]
                        .map(|side| Condition::compare(side, Relation::Negative))
                        .to_vec(),
                    Condition::Any(cases) => cases.to_vec(),
                    other => vec![other],
                }
            }
        };
        for case in &cases {
            if let Some(solution) = self.split(rows.clone(), others.clone(), case, depth + 1)? {
                return Ok(Some(solution));
            }
        }
        Ok(None)
    }

    fn eliminate(&mut self, mut rows: Vec<Row>) -> Result<Outcome, GaveUp> {
        if breaks_bounds(&rows) {
            return Ok(Outcome::Refuted);
        }
        let mut eliminated = Vec::new();
        loop {
            self.spend(rows.iter().map(|(number, _)| number.terms().len()).sum())?;
            // Of the inequalities with the same terms, the tightest comes first and is enough.
            rows.sort_by(|a, b| (b.1 == Relation::Zero, b).cmp(&(a.1 == Relation::Zero, a)));
            rows.dedup_by(|later, first| first.1 != Relation::Zero && later.0.terms() == first.0.terms());
            let Some(atom) = next_atom(&rows) else { break };
            let mut own: Vec<Row>;
            (own, rows) = rows.into_iter().partition(|(number, _)| coefficient(number, &atom).is_some());
            let bounds = atom.bounds().into_iter().zip([-1, 1]).filter_map(|(bound, sign)| Some((bound?, whole(sign))));
            own.extend(bounds.map(|(bound, sign)| {
                (Number::new(vec![(atom.clone(), sign.clone())], -multiply(bound, &sign)), Relation::AtMostZero)
            }));
            for (number, relation) in self.project(&own, &atom)? {
                match Condition::compare(number, relation) {
                    Condition::Compare(number, relation) => rows.push((number, relation)),
                    Condition::Constant(true) => {}
                    _ => return Ok(Outcome::Refuted),
                }
            }
            eliminated.push((atom, own));
        }
        let mut solution = Solution::new();
        for (atom, rows) in eliminated.into_iter().rev() {
            match pick(&atom, &rows, &solution) {
                Ok(value) => solution.insert(atom, value),
                Err(below) => return Ok(Outcome::Gap(atom, below)),
            };
        }
        Ok(Outcome::Solved(solution))
    }

    /// What rows that all have the atom say about the others.
    fn project(&mut self, rows: &[Row], atom: &Atom) -> Result<Vec<Row>, GaveUp> {
        let rows =
            || rows.iter().filter_map(|(number, relation)| Some((number, *relation, coefficient(number, atom)?)));
        let equation = rows().find(|(_, relation, _)| *relation == Relation::Zero);
        let mut results = Vec::new();
        for (number, relation, own) in rows().filter(|(.., own)| equation.is_some() || own.is_positive()) {
            let lower_bounds = rows().filter(|(.., other)| equation.is_none() && other.is_negative());
            for (other, other_relation, factor) in equation.into_iter().chain(lower_bounds) {
                self.spend(number.extent().size + other.extent().size)?;
                results.push((number.plus_times(other, &-divide(own, factor)), relation.max(other_relation)));
            }
        }
        Ok(results)
    }
}

/// Whether the bounds on single atoms already rule out a row. For a long sum, elimination would take cubic time to see it.
fn breaks_bounds(rows: &[Row]) -> bool {
    // The least value of each atom, and of its negation. A row with one term has the coefficient 1 or -1.
    let mut least = BTreeMap::new();
    for (number, _) in rows {
        if let [(atom, sign)] = number.terms() {
            let bound = least.entry((atom, sign.is_negative())).or_insert(number.constant());
            *bound = number.constant().max(bound);
        }
    }
    rows.iter().filter(|(number, _)| number.terms().len() > 2).any(|(number, _)| {
        let sum = number.terms().iter().try_fold(number.constant().clone(), |sum, (atom, coefficient)| {
            let own =
                || atom.bounds()[usize::from(coefficient.is_negative())].map(|bound| multiply(coefficient, bound));
            let stated = least.get(&(atom, coefficient.is_positive())).map(|bound| multiply(&coefficient.abs(), bound));
            Some(add(&sum, &stated.or_else(own)?))
        });
        sum.is_some_and(|sum| sum.is_positive())
    })
}

/// The atom whose elimination loses least and adds the fewest rows. Equations sort first.
fn next_atom(rows: &[Row]) -> Option<Atom> {
    if let (equation, Relation::Zero) = rows.first()? {
        let terms = equation.terms().iter().rev();
        return terms
            .min_by_key(|(atom, coefficient)| (atom.is_integer(), coefficient.abs()))
            .map(|(atom, _)| atom.clone());
    }
    let mut counts = BTreeMap::new();
    for (atom, coefficient) in rows.iter().flat_map(|(number, _)| number.terms()) {
        let count = counts.entry(atom).or_insert_with(|| atom.bounds().map(|bound| i64::from(bound.is_some())));
        count[usize::from(coefficient.is_positive())] += 1;
    }
    // The last to go get their values first, and integers have less room.
    let cost = |(atom, [below, above]): &(&Atom, [i64; 2])| (atom.is_integer(), below * above - below - above);
    counts.into_iter().rev().min_by_key(cost).map(|(atom, _)| atom.clone())
}

/// The simplest value that the rows leave an atom. If it is an integer and there is none, the one just below them.
fn pick(atom: &Atom, rows: &[Row], solution: &Solution) -> Result<BigRational, BigRational> {
    // Each bound comes with a flag that makes the tighter of two equal ones win.
    let [mut low, mut high]: [Option<(BigRational, bool)>; 2] = [None, None];
    for (number, relation) in rows {
        let Some(own) = coefficient(number, atom) else { continue };
        let rest = number.total(&|other| if other == atom { BigRational::zero() } else { value(solution, other) });
        let (bound, is_strict) = (-divide(&rest, own), *relation == Relation::Negative);
        if own.is_negative() || *relation == Relation::Zero {
            low = low.max(Some((bound.clone(), is_strict)));
        }
        if own.is_positive() || *relation == Relation::Zero {
            high = high.into_iter().chain([(bound, !is_strict)]).min();
        }
    }
    let fits = |value: &BigRational| {
        low.as_ref().is_none_or(|(low, is_strict)| value > low || value == low && !is_strict)
            && high.as_ref().is_none_or(|(high, is_closed)| value < high || value == high && *is_closed)
    };
    let inwards = |bound: &BigRational, step| match bound.is_integer() {
        true => [bound.clone(), add(bound, &whole(step))],
        false => [bound.floor(), bound.ceil()],
    };
    let above = low.iter().flat_map(|(low, _)| inwards(low, 1));
    let below = high.iter().flat_map(|(high, _)| inwards(high, -1));
    let nearest = Some(simplest(atom)).filter(fits).or_else(|| above.chain(below).filter(fits).min_by_key(Signed::abs));
    nearest.map(Ok).unwrap_or_else(|| {
        let middle = low.iter().chain(&high).map(|(bound, _)| bound).sum::<BigRational>() / whole(2);
        if atom.is_integer() { Err(middle.floor()) } else { Ok(middle) }
    })
}
