//! An unfolded condition means what the condition does, for every input that the constraints allow.

use proptest::prelude::*;

use super::for_all;
use crate::expr::{Model, Term};
use crate::solver::{Constraints, Solver, least_choice};

fn byte(id: u32) -> Term {
    Term::variable(id, 8)
}

fn length(bytes: u32) -> Term {
    let earlier = |later, id| Term::ite(&byte(id).equals(0), &Term::constant(id.into(), 16), &later);
    (0..bytes).rev().fold(Term::constant(bytes.into(), 16), earlier).zero_extend(64)
}

#[test]
fn a_question_about_a_long_length_leaves_byte_sets() {
    let (mut solver, mut constraints) = (Solver::new(), Constraints::new());
    for condition in [(length(3000) + 1).ugt(2000), length(3000).ule(2000)] {
        let unfolded = constraints.unfold(&condition);
        assert_eq!(solver.assume(&mut constraints, &unfolded), Ok(true));
    }
    assert_eq!(constraints.model().eval(&length(3000)), 2000);
    assert!(constraints.conditions().iter().all(|condition| condition.variables().len() == 1));
}

#[test]
fn unfolding_keeps_the_meaning() {
    let leaf = prop_oneof![(0..3u32).prop_map(byte), (0..4u64).prop_map(|value| Term::constant(value, 8))];
    let term = leaf.prop_recursive(5, 40, 4, |inner| {
        (0..7, [inner.clone(), inner.clone(), inner.clone(), inner], 0..4u64).prop_map(|(kind, [a, b, c, d], n)| {
            match kind {
                0 => Term::ite(&a.equals(&b), &c, &d),
                1 => Term::ite(&a.equals(n), &Term::constant(n, 8), &b),
                2 => Term::ite(&(a.ult(n) | b.equals(n)), &c, &d),
                3 => a.equals(n).zero_extend(8) + n,
                4 => Term::lookup(&[3, 0, 2, 1], 8, &a),
                5 => Term::constant(n, 8) - a,
                _ => a ^ b,
            }
        })
    });
    for_all(300, (term, 0..4u64, 0..4u64), |(term, bound, excluded)| {
        let mut constraints = Constraints::new();
        Solver::new().assume(&mut constraints, &byte(0).not_equals(excluded)).unwrap();
        let mut pairs = [term.equals(bound), term.ugt(bound)].map(|it| (constraints.unfold(&it), it)).to_vec();
        if let Some((condition, value, larger)) = least_choice(&term) {
            pairs.extend([
                (condition.clone(), term.equals(value)),
                (condition | larger.equals(&term), Term::boolean(true)),
            ]);
        }
        for values in (0..64).filter(|values| values % 4 != excluded) {
            let mut model = Model::default();
            (0..3).for_each(|id| model.set(id, values >> (2 * id) & 3));
            pairs.iter().for_each(|(a, b)| assert_eq!(model.eval(a), model.eval(b), "{a} is not {b} for {model:?}"));
        }
    });
}
