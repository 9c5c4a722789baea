//! The stage for choices, and the cases of a term, against trying every input.

use std::cell::Cell;

use proptest::prelude::*;

use super::for_all;
use crate::expr::{Model, Term};
use crate::solver::stages::choices::Choices;
use crate::solver::{Answer, Constraints, Solver, clause};

const VALUES: [u8; 5] = [0, 1, 2, 77, 255];

fn byte(id: u32) -> Term {
    Term::variable(id, 8)
}

fn models() -> impl Iterator<Item = Model> {
    (0..VALUES.len().pow(3)).map(|number| {
        let mut model = Model::default();
        (0..3).for_each(|id| model.set(id, VALUES[number / VALUES.len().pow(id) % VALUES.len()].into()));
        model
    })
}

fn term() -> impl Strategy<Value = Term> {
    let leaf = prop_oneof![(0..3u32).prop_map(byte), (0..4u64).prop_map(|value| Term::constant(value, 8))];
    leaf.prop_recursive(4, 30, 4, |inner| {
        (0..14, [inner.clone(), inner.clone(), inner], 0..4u64).prop_map(|(kind, [a, b, c], n)| match kind {
            0 => Term::ite(&a.equals(&b), &b, &c),
            1 => Term::ite(&a.equals(n), &Term::constant(n, 8), &b),
            2 => Term::ite(&(a.ult(n) | b.equals(n)), &c, &a),
            3 => Term::ite(&(a.slt(n) ^ b.equals(n)), &Term::constant(n, 8), &Term::constant(1, 8)),
            4 => (a.ult(&b) & c.not_equals(n)).zero_extend(8) + n,
            5 => a + b,
            6 => a - b,
            7 => -a,
            8 => !a,
            9 => Term::concat(&a, &b).udiv(3 + 40 * n).extract(0, 8),
            10 => Term::concat(&a, &b).urem(3 + 2 * n).extract(0, 8),
            11 => a.extract(n as u32, 2).sign_extend(8),
            12 => Term::constant(n, 8) - a,
            _ => Term::concat(&a.extract(0, 2), &b.extract(1, 3)).zero_extend(8),
        })
    })
}

#[test]
fn following_choices_agrees_with_trying_every_input() {
    let (solved, refuted) = (Cell::new(0), Cell::new(0));
    for_all(12_000, ([term(), term()], 0..4u64, 0..300u64), |([a, b], value, bound)| {
        let mut constraints = Constraints::new();
        for id in 0..3 {
            Solver::new()
                .assume(&mut constraints, &Term::any(VALUES.map(|it| byte(id).equals(u64::from(it)))))
                .unwrap();
        }
        let condition = a.equals(value) & b.ugt(bound % 256);
        let clauses = clause::split(&condition, |_| None);
        if condition.is_closed() || !clauses.iter().all(|clause| constraints.restrict(clause)) {
            return;
        }
        let subject =
            |it: &clause::Clause| if let clause::Clause::Subject(term, _) = it { Some(term.clone()) } else { None };
        let mut start = Model::default();
        (0..3)
            .map(|id| byte(id).only_byte().unwrap())
            .for_each(|it| start.set_byte(it, constraints.allowed(it).nearest(0)));
        match Choices::default().solve(&constraints, &clauses.iter().filter_map(subject).collect::<Vec<_>>(), &start) {
            Some(Answer::Sat(model)) => {
                assert!(
                    model.eval(&condition) == 1 && (0..3).all(|id| VALUES.contains(&(model.get(id) as u8))),
                    "{condition}"
                );
                solved.set(solved.get() + 1);
            }
            Some(_) => {
                assert!(models().all(|model| model.eval(&condition) == 0), "{condition}");
                refuted.set(refuted.get() + 1);
            }
            None => {}
        }
    });
    assert!(solved.get() > 1000 && refuted.get() > 200, "{solved:?} {refuted:?}");
}

#[test]
fn the_first_case_that_holds_is_the_value() {
    let long = Cell::new(0);
    for_all(3000, term(), |term| {
        let Some(cases) = term.cases() else { return };
        long.set(long.get() + usize::from(cases.len() > 2));
        for model in models() {
            let first = cases.iter().find(|(condition, _)| model.eval(condition) == 1);
            assert_eq!(first.map(|case| case.1), Some(model.eval(&term)), "{term}");
        }
    });
    assert!(long.get() > 5, "{long:?}");
}
