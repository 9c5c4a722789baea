//! What machine code builds comes out as the formula that the programmer wrote, and is solved without Boolector.

use crate::expr::{BinaryOp, Term, UnaryOp};
use crate::solver::{Answer, Constraints, Solver};

fn byte(id: u32) -> Term {
    Term::variable(id, 8)
}

fn join(pieces: impl IntoIterator<Item = Term>) -> Term {
    pieces.into_iter().reduce(|low, high| Term::concat(&high, &low)).unwrap()
}

fn word(first: u32) -> Term {
    join((first..first + 4).map(byte))
}

#[test]
fn registers_and_memory_leave_no_trace() {
    let (x, y) = (word(0) * word(4), word(8));
    assert_eq!(join((0..4).map(|at| x.extract(8 * at, 8))), x);
    assert_eq!(join((0..8).map(|at| x.sign_extend(64).extract(8 * at, 8))), x.sign_extend(64));
    assert_eq!(Term::concat(&x.ashr(31), &x), x.sign_extend(64));
    assert_eq!(Term::concat(&x.extract(8, 24), &byte(9)).extract(0, 8), byte(9));
    assert_eq!((y.zero_extend(64) + 5).extract(0, 32), &y + 5);
    let shifted = [2, 0, 3, 1].map(|at| byte(at).zero_extend(32) << u64::from(8 * at));
    assert_eq!(shifted.into_iter().reduce(|all, next| all | next).unwrap(), word(0));
}

#[test]
fn arithmetic_cancels() {
    let (x, y) = (Term::variable(0, 64), Term::variable(1, 64));
    assert_eq!((&x + 100 + &y) - (&y + 30), &x + 70);
    assert_eq!((&x + 100) - (&x + 30), Term::constant(70, 64));
    assert_eq!((&x << 2) + &x, &x * 5);
    assert_eq!((&x - &y).equals(0), x.equals(&y));
    assert_eq!(x.ult(&y) | x.equals(&y), x.ule(&y));
    assert_eq!(byte(0).zero_extend(32).slt(byte(1).zero_extend(32)), byte(0).ult(byte(1)));
    assert_eq!(byte(0).zero_extend(32).ult(256), Term::boolean(true));
    let identity: Vec<u64> = (0..1024).map(|at| at / 4).collect();
    assert_eq!(Term::lookup(&identity, 8, &(byte(0).zero_extend(64) * 4)), byte(0));
}

#[test]
fn division_by_reciprocal_is_division() {
    let x = Term::variable(0, 64);
    let tenth = Term::binary(BinaryOp::UMulHigh, &x, &Term::constant(0xcccc_cccc_cccc_cccd, 64)) >> 3;
    assert_eq!(tenth, x.udiv(10));
    assert_eq!(&x - (((&tenth << 2) + &tenth) << 1), x.urem(10));
    let hundredth = ((word(0).zero_extend(64) * 0x51eb_851f) >> 37).extract(0, 32);
    assert_eq!(word(0) - hundredth * 100, word(0).urem(100));
}

#[test]
fn division_by_a_reciprocal_of_one_more_bit_is_division() {
    let finish = |x: &Term, high: Term, shift: u64| (((x - &high) >> 1) + high) >> shift;
    let by = |x: &Term, factor: u64| ((x.zero_extend(64) * factor) >> 32).extract(0, 32);
    let hash = (byte(0).zero_extend(32) << 4) + byte(1).zero_extend(32) + byte(2).zero_extend(32) + 1632;
    for x in [word(0), hash] {
        for (divisor, factor, shift) in [(39, 0xa41a_41a5, 5), (31, 0x0842_1085, 4), (14, 0x2492_4925, 3)] {
            assert_eq!(&x - finish(&x, by(&x, factor), shift) * divisor, x.urem(divisor));
        }
    }
    let (x, long) = (word(0), Term::variable(0, 64));
    assert_eq!(finish(&x, by(&x, 0x2492_4925), 2), x.udiv(7));
    assert_ne!(finish(&x, by(&x, 0x2492_4927), 2), x.udiv(7));
    let high = Term::binary(BinaryOp::UMulHigh, &long, &Term::constant(0x2492_4924_9249_2493, 64));
    assert_eq!(finish(&long, high, 2), long.udiv(7));
}

#[test]
fn a_narrow_part_of_wide_arithmetic_on_constants_is_a_constant() {
    let wide = Term::constant(u64::MAX, 128);
    let square = &wide * &wide;
    assert_eq!(square.extract(64, 64).as_constant(), Some(u64::MAX - 1));
    assert_eq!(wide.ult(&square).as_constant(), Some(1));
    assert_eq!((Term::constant(9, 64) - square.extract(0, 64)).as_constant(), Some(8));
}

#[test]
fn vector_string_code_becomes_conditions_on_single_bytes() {
    let lane = |holds: Term| Term::ite(&holds, &Term::constant(0xff, 8), &Term::constant(0, 8));
    let minimum = |a: Term, b: Term| Term::ite(&a.ult(&b), &a, &b);
    let lanes = join((0..16).map(|at| lane(minimum(byte(at), byte(16 + at)).equals(0))));
    let mask = join((0..16).map(|at| lanes.extract(8 * at + 7, 1))).zero_extend(32);
    let (mut solver, mut constraints) = (Solver::new(), Constraints::new());
    assert_eq!(solver.assume(&mut constraints, &mask.equals(0)), Ok(true));
    assert_eq!(constraints.conditions().len(), 32);
    assert!(constraints.conditions().iter().all(|condition| condition.variables().len() == 1));
    assert_eq!(solver.check(&constraints, &(mask - 0xffff).equals(0)), Answer::Unsat);

    let ends = join((0..16).map(|at| byte(at).equals(0))).zero_extend(32);
    let mut constraints = Constraints::new();
    solver.assume(&mut constraints, &ends.not_equals(0)).unwrap();
    let lengths = solver.values(&constraints, &Term::unary(UnaryOp::TrailingZeros, &ends), 100);
    assert_eq!(lengths, Ok((0..16).collect()));
    assert_eq!(solver.statistics().boolector, 0);
}

#[test]
fn the_first_difference_of_two_vectors_is_found_by_clauses() {
    let differences = join((0..16).map(|at| byte(at).equals(byte(16 + at)))).zero_extend(32) - 0xffff;
    let (mut solver, mut constraints) = (Solver::new(), Constraints::new());
    for at in 0..=9 {
        assert_eq!(solver.assume(&mut constraints, &differences.extract(at, 1).equals(u64::from(at == 9))), Ok(true));
    }
    let before = solver.statistics().clauses;
    assert_eq!(solver.check(&constraints, &byte(9).equals(byte(25))), Answer::Unsat);
    assert_eq!(solver.check(&constraints, &byte(4).not_equals(byte(20))), Answer::Unsat);
    assert_eq!(solver.statistics().clauses, before + 2);
}

#[test]
fn a_number_after_an_optional_sign_is_solved_by_cases() {
    let (mut solver, mut constraints) = (Solver::new(), Constraints::new());
    let digit = |at| Term::ite(&byte(0).equals(u64::from(b'+')), &byte(at + 1), &byte(at)) - u64::from(b'0');
    let number = (0..9).fold(Term::constant(0, 64), |number, at| number * 10 + digit(at).zero_extend(64));
    solver.assume(&mut constraints, &Term::all((0..9).map(|at| digit(at).ult(10)))).unwrap();
    assert_eq!(solver.assume(&mut constraints, &number.equals(918_273_645)), Ok(true));
    assert_eq!(solver.values(&constraints, &digit(4), 10), Ok(vec![7]));
    assert_eq!(solver.statistics().boolector, 0);
}

#[test]
fn common_puzzles_need_no_boolector() {
    let table: Vec<u64> = (0..256).map(|at| (0..8).fold(at, |crc, _| crc >> 1 ^ (0xedb8_8320 * (crc & 1)))).collect();
    let crc = (0..4).fold(Term::constant(!0, 32), |crc, at| {
        &crc >> 8 ^ Term::lookup(&table, 32, &((crc ^ byte(at).zero_extend(32)) & 0xff))
    });
    let sum = (0..40).fold(Term::constant(0, 32), |sum, at| sum + byte(at).zero_extend(32));
    let quotient = word(0).sign_extend(64).sdiv(word(4).sign_extend(64)).extract(0, 32);
    let mut solver = Solver::new();
    for condition in [
        (!crc).equals(0x1234_5678),
        sum.equals(9000),
        quotient.equals(42),
        (word(0) * 33 + word(4)).equals(0xdead_beef),
    ] {
        let Answer::Sat(model) = solver.check(&Constraints::new(), &condition) else { panic!("{condition}") };
        assert_eq!((model.eval(&condition), solver.statistics().boolector), (1, 0), "{condition}");
    }
}

#[test]
fn models_keep_other_bytes_and_prefer_letters() {
    let mut constraints = Constraints::new();
    constraints.prefer(5000, 7);
    Solver::new().assume(&mut constraints, &byte(0).ugt(3)).unwrap();
    assert_eq!([0, 1, 5000].map(|id| constraints.model().get(id)), [b'a'.into(), 0, 7]);
    assert_eq!(constraints.bounds(&(byte(0).zero_extend(16) + byte(1).zero_extend(16))), (4, 510));
    assert_eq!(constraints.known(&byte(0)), None);
    constraints.add(&byte(0).equals(u64::from(b'a')));
    assert_eq!(constraints.known(&(byte(0) + 1)), Some(b'b'.into()));
}

#[test]
fn a_value_far_from_its_bounds_takes_few_queries() {
    let (mut solver, mut constraints, x) = (Solver::new(), Constraints::new(), word(0));
    assert_eq!(solver.assume(&mut constraints, &(&x * 0x1234_5679).equals(0x1234_5679 * 3)), Ok(true));
    let before = solver.statistics().queries();
    assert_eq!(solver.max(&constraints, &x), Ok(3));
    assert!(solver.statistics().queries() - before <= 2);
}

#[test]
fn equal_keys_have_equal_hashes() {
    let (keys, which) = ([word(0), word(4), word(8)], byte(12).equals(0));
    let hashes = keys.each_ref().map(|key| (key * 2_654_435_761) >> 28);
    let chosen = |[first, second, _]: &[Term; 3]| Term::ite(&which, first, second);
    let (mut solver, mut constraints) = (Solver::new(), Constraints::new());
    assert_eq!(solver.assume(&mut constraints, &chosen(&hashes).not_equals(&hashes[2])), Ok(true));
    assert_eq!(solver.check(&constraints, &chosen(&keys).equals(&keys[2])), Answer::Unsat);
    let is_near = (chosen(&keys) - &keys[2]).equals(12_345);
    let Answer::Sat(model) = solver.check(&constraints, &is_near) else { panic!("other keys have other hashes") };
    assert_eq!(model.eval(&is_near), 1);
}
