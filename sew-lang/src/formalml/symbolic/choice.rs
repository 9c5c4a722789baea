//! One of two numbers, by a condition. A symbolic index gives these, and they nest, so each knows its own measures.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;

use num_rational::BigRational;
use rustc_hash::FxBuildHasher;

use super::condition::Condition;
use super::number::{Atom, Extent, Number};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice(Rc<Parts>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parts {
    hash: u64,
    pub test: Condition,
    /// Where the test fails, and where it holds.
    pub arms: [Number; 2],
    pub is_integer: bool,
    pub bounds: [Option<BigRational>; 2],
    pub extent: Extent,
}

impl Parts {
    pub fn arm(&self, holds: bool) -> &Number {
        &self.arms[usize::from(holds)]
    }
}

/// The looser of two upper bounds, or of two lower ones.
pub(super) fn looser([a, b]: [Option<BigRational>; 2], is_upper: bool) -> Option<BigRational> {
    Some(if is_upper { a?.max(b?) } else { a?.min(b?) })
}

impl Choice {
    fn new(test: Condition, arms: [Number; 2]) -> Self {
        Self(Rc::new(Parts {
            hash: FxBuildHasher.hash_one((&test, &arms)),
            is_integer: arms.iter().all(Number::is_integer),
            bounds: [false, true].map(|is_upper| looser(arms.each_ref().map(|arm| arm.bound(is_upper)), is_upper)),
            extent: Extent::over([test.extent(), arms[0].extent(), arms[1].extent()]),
            test,
            arms,
        }))
    }
}

impl Deref for Choice {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Hash for Choice {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl PartialOrd for Choice {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Choice {
    fn cmp(&self, other: &Self) -> Ordering {
        if Rc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl Number {
    /// What both arms share stays outside the choice, so that `a[i] += x` adds one small term to each element.
    pub fn choice(test: &Condition, then: &Self, otherwise: &Self) -> Self {
        if let Condition::Constant(holds) = test {
            return if *holds { then } else { otherwise }.clone();
        } else if then == otherwise {
            return then.clone();
        }
        let shared = then.terms().iter().filter(|term| otherwise.terms().binary_search(term).is_ok());
        let constant = Some(then.constant()).filter(|&constant| constant == otherwise.constant());
        let shared = Self::new(shared.cloned().collect(), constant.cloned().unwrap_or_default());
        let arms = [otherwise, then].map(|arm| arm.minus(&shared));
        shared.plus(&Atom::Choice(Choice::new(test.clone(), arms)).into())
    }

    /// This with the choices made that `known` decides.
    pub fn given(&self, known: &Condition) -> Self {
        let decided = |atom: &Atom| match atom {
            Atom::Choice(choice) => Some(choice.arm(choice.test.decided_by(known)?).clone()),
            _ => None,
        };
        self.terms().iter().fold(self.clone(), |sum, (atom, coefficient)| match decided(atom) {
            Some(arm) => sum.plus_times(&arm.given(known).minus(&atom.clone().into()), coefficient),
            None => sum,
        })
    }
}
