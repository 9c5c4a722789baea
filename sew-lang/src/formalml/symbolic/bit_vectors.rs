//! Asks the core's solver.
//!
//! A symbol becomes a signed bit-vector over a fixed denominator. Every operation on it is as wide as its largest
//! result, so nothing overflows and each solution is one in exact arithmetic. But there may be solutions that the symbols
//! cannot express.

use std::collections::BTreeMap;

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed};
use s2e_core::expr::{Term, signed};
use s2e_core::solver::{Answer, Constraints, Solver};

use super::Doubt;
use super::condition::{Condition, Relation};
use super::eliminate::{self, Solution};
use super::number::{Atom, Number};
use crate::formalml::program::Operator;
use crate::formalml::types::whole;

/// The bits of an integer, and the denominator of a rational. Small values are quicker to find and easier to read.
const GRIDS: [(u32, u32); 2] = [(8, 4), (32, 240)];
const WIDEST: u32 = 4096;

/// A solution, or none if there is none at all.
pub(super) fn solve(solver: &mut Solver, conditions: &[Condition]) -> Result<Option<Solution>, Doubt> {
    let mut result = Ok(None);
    for grid in GRIDS {
        result = Encoding { grid, atoms: BTreeMap::new(), variables: Vec::new(), axioms: Vec::new() }
            .solve(solver, conditions);
        if result.is_ok() {
            break;
        }
    }
    result
}

/// A signed term, and a bound on its magnitude.
#[derive(Clone)]
struct Integral(Term, BigInt);

impl Integral {
    fn constant(value: &BigInt) -> Self {
        let bytes = value.to_signed_bytes_le().into_iter().map(|byte| Term::constant(byte.into(), 8));
        Self(bytes.reduce(|low, high| Term::concat(&high, &low)).unwrap_or_else(|| Term::constant(0, 8)), value.abs())
    }

    /// Both terms in a width that also holds any number up to `bound`.
    fn widened(&self, other: &Self, bound: &BigInt) -> Result<[Term; 2], Doubt> {
        let width = (bound.bits() as u32 + 1).max(self.0.width()).max(other.0.width());
        if width > WIDEST { Err(Doubt::Size) } else { Ok([self, other].map(|it| it.0.sign_extend(width))) }
    }

    fn combine(&self, other: &Self, bound: BigInt, operation: impl FnOnce(Term, Term) -> Term) -> Result<Self, Doubt> {
        let [a, b] = self.widened(other, &bound)?;
        Ok(Self(operation(a, b), bound))
    }

    fn times(&self, other: &Self) -> Result<Self, Doubt> {
        self.combine(other, &self.1 * &other.1, |a, b| a * b)
    }
}

/// A numerator, over a positive denominator.
#[derive(Clone)]
struct Fraction(Integral, BigInt);

impl Fraction {
    /// Both numerators over a common denominator, and that.
    fn aligned(&self, other: &Self) -> Result<(Integral, Integral, BigInt), Doubt> {
        let common = self.1.lcm(&other.1);
        let scale = |it: &Self| it.0.times(&Integral::constant(&(&common / &it.1)));
        Ok((scale(self)?, scale(other)?, common))
    }

    fn times(&self, other: &Self) -> Result<Self, Doubt> {
        Ok(Self(self.0.times(&other.0)?, &self.1 * &other.1))
    }

    fn constant(value: &BigRational) -> Self {
        Self(Integral::constant(value.numer()), value.denom().clone())
    }
}

struct Encoding {
    grid: (u32, u32),
    atoms: BTreeMap<Atom, Fraction>,
    /// By the id of their term.
    variables: Vec<(Atom, Fraction)>,
    axioms: Vec<Term>,
}

impl Encoding {
    fn solve(mut self, solver: &mut Solver, conditions: &[Condition]) -> Result<Option<Solution>, Doubt> {
        let goal = self.condition(&Condition::all(conditions.iter().cloned()))? & Term::all(&self.axioms);
        let model = match solver.check(&Constraints::new(), &goal) {
            Answer::Sat(model) => model,
            Answer::Unsat => return self.doubt(conditions).map_or(Ok(None), Err),
            Answer::Unknown => return Err(Doubt::Solver),
        };
        let values = self.variables.into_iter().map(|(atom, Fraction(Integral(term, _), denominator))| {
            (atom, BigRational::new(signed(model.eval(&term), term.width()).into(), denominator))
        });
        Ok(Some(values.collect()))
    }

    /// Why finding no solution proves nothing. It is a proof if the types or the conditions keep each variable on the grid.
    fn doubt(&self, conditions: &[Condition]) -> Option<Doubt> {
        if self.variables.iter().any(|(atom, _)| !atom.is_integer()) {
            return Some(Doubt::Precision);
        }
        let may_leave = |(atom, Fraction(Integral(_, bound), _)): &(Atom, Fraction)| {
            let (own, limit) = (Number::from(atom.clone()), |value: BigInt| Number::from(whole(value)));
            [Condition::less(&own, &limit(-bound)), Condition::at_most(&limit(bound.clone()), &own)].into_iter().any(
                |outside| {
                    outside != Condition::Constant(false)
                        && !matches!(eliminate::solve(&[conditions, &[outside]].concat(), &|_| None), Ok(None))
                },
            )
        };
        self.variables.iter().any(may_leave).then_some(Doubt::Range)
    }

    fn condition(&mut self, condition: &Condition) -> Result<Term, Doubt> {
        let mut each =
            |parts: &[Condition]| parts.iter().map(|part| self.condition(part)).collect::<Result<Vec<_>, _>>();
        Ok(match condition {
            Condition::Constant(holds) => Term::boolean(*holds),
            Condition::All(parts) => Term::all(each(parts)?),
            Condition::Any(parts) => Term::any(each(parts)?),
            Condition::Compare(number, relation) => self.compare(number, *relation)?,
        })
    }

    fn compare(&mut self, number: &Number, relation: Relation) -> Result<Term, Doubt> {
        let Fraction(Integral(term, _), _) = self.number(number)?;
        Ok(match relation {
            Relation::Zero => term.equals(0),
            Relation::NotZero => term.not_equals(0),
            Relation::AtMostZero => term.sle(0),
            Relation::Negative => term.slt(0),
        })
    }

    fn number(&mut self, number: &Number) -> Result<Fraction, Doubt> {
        number.terms().iter().try_fold(Fraction::constant(number.constant()), |sum, (atom, coefficient)| {
            let (a, b, denominator) = sum.aligned(&self.atom(atom)?.times(&Fraction::constant(coefficient))?)?;
            Ok(Fraction(a.combine(&b, &a.1 + &b.1, |a, b| a + b)?, denominator))
        })
    }

    fn atom(&mut self, atom: &Atom) -> Result<Fraction, Doubt> {
        if let Some(known) = self.atoms.get(atom) {
            return Ok(known.clone());
        }
        let fraction = match atom {
            Atom::Symbol(symbol) => {
                let fraction = self.variable(atom);
                let own = Number::from(atom.clone());
                for (bound, sign) in
                    atom.bounds().into_iter().zip([-1, 1]).filter_map(|(bound, sign)| Some((bound?, sign)))
                {
                    let axiom =
                        self.compare(&own.minus(&bound.clone().into()).scaled(&whole(sign)), Relation::AtMostZero)?;
                    self.axioms.push(axiom);
                }
                let axiom = self.condition(&Condition::among_literals(symbol))?;
                self.axioms.push(axiom);
                fraction
            }
            Atom::Operation(Operator::Divide, dividend, divisor) => {
                let quotient = self.variable(atom);
                let (a, b, _) = quotient.times(&self.number(divisor)?)?.aligned(&self.number(dividend)?)?;
                let [a, b] = a.widened(&b, &BigInt::one())?;
                let axiom = Term::ite(&self.compare(divisor, Relation::Zero)?, &quotient.0.0.equals(0), &a.equals(b));
                self.axioms.push(axiom);
                quotient
            }
            Atom::Operation(Operator::Multiply, a, b) => self.number(a)?.times(&self.number(b)?)?,
            Atom::Operation(operator, a, b) => {
                // These are operations on integers, whose denominator is one.
                let (Fraction(a, _), Fraction(b, _)) = (self.number(a)?, self.number(b)?);
                let bound = BigInt::one() << a.1.bits().max(b.1.bits());
                let result = a.combine(&b, bound, |a, b| match operator {
                    Operator::BitAnd => a & b,
                    Operator::BitOr => a | b,
                    Operator::BitXor => a ^ b,
                    _ => Term::ite(&b.equals(0), &b, &a.sdiv(&b)),
                })?;
                Fraction(result, BigInt::one())
            }
            Atom::Choice(choice) => {
                let (test, (a, b, denominator)) = (
                    self.condition(&choice.test)?,
                    self.number(choice.arm(true))?.aligned(&self.number(choice.arm(false))?)?,
                );
                Fraction(a.combine(&b, (&a.1).max(&b.1).clone(), |a, b| Term::ite(&test, &a, &b))?, denominator)
            }
        };
        self.atoms.insert(atom.clone(), fraction.clone());
        Ok(fraction)
    }

    fn variable(&mut self, atom: &Atom) -> Fraction {
        let (bits, denominator) = if atom.is_integer() { (self.grid.0, 1) } else { (self.grid.0 + 8, self.grid.1) };
        let bound = BigInt::one() << (bits - 1);
        let fraction = Fraction(Integral(Term::variable(self.variables.len() as u32, bits), bound), denominator.into());
        self.variables.push((atom.clone(), fraction.clone()));
        self.atoms.insert(atom.clone(), fraction.clone());
        fraction
    }
}
