//! Walks random paths as the engine does, and has Boolector judge every answer.

use std::cell::RefCell;

use proptest::prelude::any;

use super::for_all;
use super::formula::{COMPARISONS, Formulas, Id};
use crate::expr::byte_set::ByteSet;
use crate::expr::flat::{Flat, Op};
use crate::expr::{BinaryOp, Model, Term, mask};
use crate::solver::problem::Problem;
use crate::solver::ranges::Ranges;
use crate::solver::stages::narrow::narrow;
use crate::solver::{Answer, Constraints, Solver, Statistics};

/// Branches on each condition in turn. Gives the constraints at the end, and the conditions as written.
fn walk(
    formulas: &mut Formulas,
    solver: &mut Solver,
    branches: usize,
    next: fn(&mut Formulas) -> Id,
) -> (Constraints, Vec<Id>) {
    let (mut constraints, mut path) = (Constraints::new(), Vec::new());
    for _ in 0..branches {
        let condition = next(formulas);
        let negation = formulas.not(condition);
        let holds = constraints.model().eval(formulas.term(condition)) == 1;
        let (mut taken, mut other) = if holds { (condition, negation) } else { (negation, condition) };
        let wanted = [&path[..], &[other]].concat();
        match solver.check(&constraints, formulas.term(other)) {
            Answer::Sat(model) => {
                let values = formulas.values(&model);
                assert!(
                    wanted.iter().all(|&id| values[id as usize] == 1),
                    "{} under {constraints:?}",
                    formulas.term(other)
                );
                if formulas.rng.u8(..4) > 0 {
                    constraints.set_model(model);
                    (taken, other) = (other, taken);
                }
            }
            Answer::Unsat => assert!(!formulas.can_hold(&wanted), "{} under {constraints:?}", formulas.term(other)),
            Answer::Unknown => panic!("no answer for {}", formulas.term(other)),
        }
        constraints.add(formulas.term(taken));
        path.push(taken);
        assert_eq!(solver.check(&constraints, formulas.term(other)), Answer::Unsat);
    }
    (constraints, path)
}

fn statistics_of(cases: u32, bytes: u32, branches: usize, next: fn(&mut Formulas) -> Id) -> Statistics {
    let solver = RefCell::new(Solver::new());
    for_all(cases, any::<u64>(), |seed| {
        walk(&mut Formulas::new(seed, bytes, &[1, 4, 8, 8, 16, 24]), &mut solver.borrow_mut(), branches, next);
    });
    solver.into_inner().statistics()
}

#[test]
fn answers_on_arbitrary_conditions_agree_with_boolector() {
    let counts = statistics_of(250, 4, 8, |formulas| formulas.condition(2));
    let stages = [
        counts.byte_sets,
        counts.clauses,
        counts.model,
        counts.ranges,
        counts.enumeration,
        counts.search,
        counts.cases,
        counts.boolector,
    ];
    assert!(stages.iter().all(|&count| count > 0), "{counts:?}");
}

#[test]
fn answers_on_wide_conditions_agree_with_boolector() {
    for_all(40, any::<u64>(), |seed| {
        let mut formulas = Formulas::new(seed, 2, &[8, 64, 72]);
        formulas.operations = &[BinaryOp::Add, BinaryOp::Xor, BinaryOp::And, BinaryOp::LShr];
        walk(&mut formulas, &mut Solver::new(), 4, |formulas| formulas.condition(2));
    });
}

#[test]
fn answers_on_orderings_agree_with_boolector() {
    let counts = statistics_of(80, 6, 12, |formulas| {
        let (op, words) = (formulas.one_of(&COMPARISONS), formulas.rng.u8(..3) == 0);
        let [a, b] = [(); 2].map(|()| match (formulas.rng.u32(..3), formulas.rng.u8(..8)) {
            (word, _) if words => formulas.push(Op::Concat, 16, [2 * word + 1, 2 * word, 0]),
            (_, 0) => {
                let value = formulas.number(8);
                formulas.constant(value, 8)
            }
            _ => formulas.rng.u32(..4),
        });
        formulas.binary(op, a, b)
    });
    assert!(counts.orderings > 0 && counts.cache > 0, "{counts:?}");
}

#[test]
fn answers_on_long_paths_over_many_bytes_agree_with_boolector() {
    let counts = statistics_of(10, 90, 120, |formulas| {
        let (op, key, byte, value) =
            (formulas.one_of(&COMPARISONS), formulas.rng.u32(..2), formulas.rng.u32(..90), formulas.number(8));
        let other = if formulas.rng.u8(..4) == 0 { formulas.constant(value, 8) } else { key };
        let test = formulas.binary(op, byte, other);
        let (also, negated) = (formulas.rng.u32(..90), formulas.not(test));
        let odd = formulas.push(Op::Extract(0), 1, [also, 0, 0]);
        if formulas.rng.bool() { test } else { formulas.binary(BinaryOp::And, negated, odd) }
    });
    assert!(counts.search > 0, "{counts:?}");
}

#[test]
fn answers_on_checksums_agree_with_boolector() {
    let counts = statistics_of(25, 4, 4, |formulas| {
        let basis: [u64; 4] = std::array::from_fn(|_| formulas.rng.u64(..1 << 16));
        let mut table: Box<[u64]> =
            (0..16).map(|at| (0..4).fold(7, |sum, bit| sum ^ (basis[bit] * (at >> bit & 1)))).collect();
        // One table in four is not quite linear.
        table[formulas.rng.usize(..16)] ^= u64::from(formulas.rng.u8(..4) == 0);
        formulas.written.tables.push(table);
        let lookup = Op::Lookup(formulas.written.tables.len() as u32 - 1);
        let (mut sum, turn) = (formulas.constant(0, 16), formulas.constant(5, 16));
        for byte in 0..4 {
            let input = formulas.push(Op::ZeroExtend, 16, [byte, 0, 0]);
            let mixed = formulas.binary(BinaryOp::Xor, sum, input);
            let index = formulas.push(Op::Extract(0), 4, [mixed, 0, 0]);
            let (entry, turned) =
                (formulas.push(lookup, 16, [index, 0, 0]), formulas.binary(BinaryOp::RotateLeft, mixed, turn));
            sum = formulas.binary(BinaryOp::Xor, entry, turned);
        }
        let wanted = formulas.number(16);
        let wanted = formulas.constant(wanted, 16);
        formulas.binary(BinaryOp::Eq, sum, wanted)
    });
    assert!(counts.linear > 0, "{counts:?}");
}

#[test]
fn inequalities_decide_as_enumeration_does() {
    let decided = std::cell::Cell::new([0; 2]);
    for_all(4000, any::<u64>(), |seed| {
        let mut formulas = Formulas::new(seed, 2, &[3, 8, 8, 16, 16, 32, 64]);
        formulas.operations = &[BinaryOp::Add, BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul, BinaryOp::UDiv];
        let (mut roots, mut goals) = (Vec::new(), Vec::new());
        for _ in 0..3 {
            let width = formulas.one_of(formulas.widths);
            let (a, b) = (formulas.random(width, 2), formulas.random(width, 2));
            let (ends, op) =
                ([formulas.number(width), formulas.number(width)], formulas.one_of(&super::formula::COMPARISONS));
            let between = Ranges::between(ends[0].min(ends[1]), ends[0].max(ends[1]));
            let (root, goal) = match formulas.rng.u8(..4) {
                0 => (a, between),
                1 => (a, between.complement(width)),
                holds => (formulas.binary(op, a, b), Ranges::only(u64::from(holds) - 2)),
            };
            roots.push(root);
            goals.push(goal);
        }
        let domains = Vec::from_iter([(); 2].map(|()| formulas.rng.u8(..)).map(|it| ByteSet::range(it / 2, it | 31)));
        let start = domains.iter().map(|domain| domain.nearest(0)).collect();
        let problem = Problem { flat: Flat { roots, ..formulas.written }, goals, domains, start };
        let Some(verdict) = crate::solver::stages::inequalities::solve(&problem) else { return };
        let is_unsat = |verdict| verdict == crate::solver::problem::Verdict::Unsat;
        let (truth, mut counts) = (crate::solver::stages::enumerate::solve(&problem, u64::MAX).unwrap(), decided.get());
        counts[usize::from(is_unsat(truth.clone()))] += 1;
        decided.set(counts);
        assert_eq!(is_unsat(verdict), is_unsat(truth));
    });
    assert!(decided.get().iter().all(|&count| count > 100), "{:?}", decided.get());
}

#[test]
fn narrowing_keeps_every_solution() {
    let narrowed = std::cell::Cell::new(0);
    for_all(6000, any::<u64>(), |seed| {
        let mut formulas = Formulas::new(seed, 3, &[1, 4, 8, 8, 16, 32]);
        formulas.operations =
            &[BinaryOp::Mul, BinaryOp::Mul, BinaryOp::And, BinaryOp::Xor, BinaryOp::LShr, BinaryOp::URem];
        let width = formulas.one_of(formulas.widths);
        let roots = vec![formulas.random(width, 3), formulas.condition(2)];
        // The domains and goals are drawn around one assignment, which is therefore a solution.
        let model = formulas.model();
        let (values, solution) = (formulas.values(&model), [0, 1, 2].map(|id| model.get(id) as u8));
        let mut slack = || formulas.one_of(&[0, 1, 5, 40, 255]);
        let domains =
            solution.map(|value| ByteSet::range(value.saturating_sub(slack()), value.saturating_add(slack())));
        let (value, truth) = (values[roots[0] as usize], values[roots[1] as usize]);
        let near = Ranges::between(value.saturating_sub(slack().into()), (value + u64::from(slack())).min(mask(width)));
        let flat = Flat { roots, ..formulas.written };
        let mut problem =
            Problem { flat, goals: vec![near, Ranges::only(truth)], domains: domains.into(), start: solution.into() };
        let facts = narrow(&mut problem).expect("there is a solution");
        assert!(problem.is_solved_by(&solution) && facts.iter().zip(values).all(|(facts, value)| facts.allows(value)));
        narrowed.set(narrowed.get() + u32::from(problem.domains != domains));
    });
    assert!(narrowed.get() > 500);
}

#[test]
fn values_and_bounds_are_those_of_trying_every_input() {
    for_all(60, any::<u64>(), |seed| {
        let (mut formulas, mut solver) = (Formulas::new(seed, 2, &[1, 4, 8, 16]), Solver::new());
        let (constraints, path) = walk(&mut formulas, &mut solver, 4, |formulas| formulas.condition(1));
        let id = formulas.random(8, 2);
        let term = formulas.term(id);
        let (mut expected, mut values) = (Vec::new(), Vec::new());
        let restated = Term::all(constraints.conditions());
        for input in 0..=u16::MAX {
            formulas.written.evaluate(&input.to_le_bytes(), &mut values);
            let on_path = path.iter().all(|&id| values[id as usize] == 1);
            expected.extend(on_path.then_some(values[id as usize]));
            if input % 61 == 0 {
                let mut model = Model::default();
                (0..).zip(input.to_le_bytes()).for_each(|(id, byte)| model.set(id, byte.into()));
                assert_eq!(model.eval(&restated) == 1, on_path);
            }
        }
        expected.sort_unstable();
        expected.dedup();
        let (least, most, bounds) = (expected[0], expected[expected.len() - 1], constraints.bounds(term));
        assert_eq!(solver.values(&constraints, term, 256).unwrap(), expected, "{term}");
        assert_eq!(solver.values(&constraints, term, 2).unwrap().len(), expected.len().min(2));
        assert_eq!((solver.min(&constraints, term), solver.max(&constraints, term)), (Ok(least), Ok(most)));
        assert!(bounds.0 <= least && most <= bounds.1, "{term}");
        assert!(constraints.known(term).is_none_or(|value| expected == [value]), "{term}");
    });
}
