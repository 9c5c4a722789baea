//! Depth, length, memory and time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::expr::{BinaryOp, Model, PortableTerms, Term, UnaryOp, collect_garbage, live_terms};
use crate::solver::{Answer, Constraints, Solver};

fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(512 << 10).spawn(test).unwrap().join().unwrap();
}

#[test]
fn a_term_a_million_deep_is_built_evaluated_printed_solved_and_freed() {
    on_a_small_stack(|| {
        let before = live_terms();
        let (mut term, mut expected) = (Term::variable(0, 8).zero_extend(32), 1u32);
        for round in 0..340_000u32 {
            term = ((term + u64::from(round)) * 3) ^ 0x55;
            expected = expected.wrapping_add(round).wrapping_mul(3) ^ 0x55;
        }
        let mut model = Model::default();
        model.set(0, 1);
        assert_eq!(model.eval(&term), u64::from(expected));
        assert!(term.to_string().contains("..."));
        assert_eq!(PortableTerms::export(std::slice::from_ref(&term)).import().unwrap()[0], term);
        let mut constraints = Constraints::new();
        assert_eq!(Solver::new().assume(&mut constraints, &term.not_equals(Model::default().eval(&term))), Ok(true));
        drop((term, constraints));
        collect_garbage();
        assert_eq!(live_terms(), before);
    });
}

#[test]
fn no_rule_recurses_down_a_long_chain() {
    on_a_small_stack(|| {
        let (x, y) = (Term::variable(0, 32), Term::variable(1, 32));
        let links: [&dyn Fn(Term, u64) -> Term; 10] = [
            &|term, round| (term + round) ^ 5,
            &|term, _| !(-term),
            &|term, _| -(&y - term),
            &|term, round| Term::ite(&y.equals(round), &Term::constant(round, 32), &term),
            &|term, _| (term.extract(0, 16) + 1).zero_extend(32) + 3,
            &|term, _| Term::unary(UnaryOp::TrailingZeros, &term) + 1,
            &|term, round| term.ult(&y + round).zero_extend(32) ^ &x,
            &|term, _| Term::binary(BinaryOp::RotateLeft, &(term * 3), &Term::constant(3, 32)),
            &|term, round| (term + &y) | (&x + round),
            &|term, _| Term::lookup(&[3, 0, 9, 1], 32, &(term ^ &y)),
        ];
        for link in links {
            let [a, b] = [&x, &y].map(|start| (0..20_000).fold(start.clone(), link));
            let (mut model, uses) =
                (Model::default(), [a.equals(0), a.equals(2), a.extract(0, 1), a.extract(0, 8), &a - &b, &a ^ &b]);
            model.set(0, 77);
            let (a, b) = (model.eval(&a), model.eval(&b));
            assert_eq!(
                model.eval_all(&uses),
                [(a == 0).into(), (a == 2).into(), a & 1, a & 0xff, a.wrapping_sub(b) & 0xffff_ffff, a ^ b]
            );
        }
    });
}

#[test]
fn unused_terms_are_freed_unasked() {
    let x = Term::variable(0, 64);
    let kept = &x * 12345;
    for round in 0..1_000_000 {
        drop(&x + round);
    }
    assert!(live_terms() < 100_000, "{}", live_terms());
    assert_eq!(&x * 12345, kept);
}

#[test]
fn a_path_of_a_hundred_thousand_branches_stays_small() {
    on_a_small_stack(|| {
        let (count, mut solver, mut constraints) = (Term::variable(0, 32), Solver::new(), Constraints::new());
        for round in 0..50_000 {
            assert_eq!(solver.assume(&mut constraints, &count.not_equals(round)), Ok(true));
            assert_eq!(solver.assume(&mut constraints, &Term::variable(1 + round as u32, 8).ugt(9)), Ok(true));
        }
        assert_eq!(constraints.bounds(&count).0, 50_000);
        assert_eq!((constraints.conditions().len(), solver.statistics().boolector), (50_001, 0));
    });
}

#[test]
fn comparing_every_byte_with_one_key_does_not_reread_the_path() {
    let (key, mut solver, mut constraints) = (Term::variable(0, 8), Solver::new(), Constraints::new());
    let conditions: Vec<Term> = (1..20_000).map(|id| Term::variable(id, 8).not_equals(&key)).collect();
    assert!(conditions.iter().all(|condition| solver.assume(&mut constraints, condition) == Ok(true)));
    assert_eq!(constraints.model().eval(&Term::all(&conditions)), 1);
    let counts = solver.statistics();
    assert!(counts.queries() - counts.search < 100, "{counts:?}");
}

#[test]
fn a_long_computation_on_a_known_byte_is_decided_by_its_value() {
    let (x, mut solver, mut constraints) = (Term::variable(0, 8), Solver::new(), Constraints::new());
    solver.assume(&mut constraints, &x.equals(9)).unwrap();
    let (term, value) = (0..200).fold((x, 9), |(term, value), _| ((term * 5) ^ 3, ((value * 5) ^ 3) & 0xff));
    assert_eq!(solver.check(&constraints, &term.not_equals(value)), Answer::Unsat);
    assert_eq!(solver.assume(&mut constraints, &term.equals(value)), Ok(true));
}

/// Factoring the product of two primes of 62 bits.
pub(in crate::solver) fn hard_condition() -> Term {
    let factor = |id| Term::variable(id, 64).zero_extend(128);
    let prime = |value| Term::constant(value, 128);
    (factor(0) * factor(1)).equals(prime((1 << 62) - 57) * prime((1 << 62) - 87))
}

#[test]
fn a_query_that_times_out_is_unknown_and_the_solver_goes_on() {
    let mut solver = Solver::new();
    solver.set_timeout(Duration::from_millis(100));
    assert_eq!(solver.check(&Constraints::new(), &hard_condition()), Answer::Unknown);
    solver.set_timeout(Duration::MAX);
    let x = Term::variable(0, 32);
    assert_eq!(solver.check(&Constraints::new(), &((&x & (&x - 1)).ugt(&x))), Answer::Unsat);
    assert_eq!((solver.statistics().unknown, solver.statistics().boolector), (1, 1));
}

#[test]
fn a_running_query_can_be_cancelled() {
    let (mut solver, flag) = (Solver::new(), Arc::new(AtomicBool::new(false)));
    solver.set_timeout(Duration::MAX);
    solver.set_cancel(flag.clone());
    let canceller = std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(100));
        flag.store(true, Ordering::Relaxed);
    });
    assert_eq!(solver.check(&Constraints::new(), &hard_condition()), Answer::Unknown);
    canceller.join().unwrap();
}

#[test]
fn boolector_takes_a_deep_term() {
    on_a_small_stack(|| {
        let x = Term::variable(0, 32);
        let chain = (0..20_000).fold(x.equals(1), |any, round| any ^ Term::variable(1 + round, 1));
        let condition = chain & (&x * 7).equals(&x + 6000);
        let mut solver = Solver::new();
        solver.set_timeout(Duration::MAX);
        let Answer::Sat(model) = solver.check(&Constraints::new(), &condition) else { panic!("it can hold") };
        assert_eq!((model.eval(&condition), solver.statistics().boolector), (1, 1));
    });
}
