//! Elimination and the core's solver each agree with trying every value.

use s2e_core::solver::Solver;

use super::number::Atom;
use super::{Condition, Number, Path, Symbol, bit_vectors};
use crate::formalml::program::Operator;
use crate::formalml::types::{Range, Type, whole};

fn number(random: &mut fastrand::Rng, symbols: &[Symbol], depth: u32) -> Number {
    let mut sum = Number::from(whole(random.i32(-9..=9)));
    for _ in 0..random.usize(1..=2) {
        let operators = [Operator::Multiply, Operator::Quotient, Operator::BitAnd, Operator::BitXor];
        let term = match random.u32(0..if depth > 0 { 12 } else { 1 }) {
            9 => Number::operation(
                random.choice(operators).unwrap(),
                &number(random, symbols, 0),
                &number(random, symbols, 0),
            ),
            10 => Number::operation(Operator::Quotient, &number(random, symbols, 0), &whole(random.i32(2..5)).into()),
            11 => {
                Number::choice(&condition(random, symbols, 0), &number(random, symbols, 0), &number(random, symbols, 0))
            }
            _ => random.choice(symbols).unwrap().clone().into(),
        };
        sum = sum.plus(&term.scaled(&whole(random.i32(-4..=4))));
    }
    sum
}

fn condition(random: &mut fastrand::Rng, symbols: &[Symbol], depth: u32) -> Condition {
    let (a, b) = (number(random, symbols, depth), number(random, symbols, 0));
    let own = random.choice([Condition::equal, Condition::less, Condition::at_most]).unwrap()(&a, &b);
    let at = |symbol: &Symbol| whole(symbol.id() as i64 - 1);
    assert!(if own.holds(&at) { a.value(&at) <= b.value(&at) } else { own.negated().holds(&at) });
    match random.u32(0..4) {
        0 => own.negated(),
        1 if depth > 0 => Condition::any([own, condition(random, symbols, 0)]),
        _ => own,
    }
}

#[test]
fn both_ways_agree_with_enumeration() {
    let kind = Type::Number(Range { is_integer: true, low: Some(whole(-3)), high: Some(whole(3)) }.into());
    let symbols: Vec<_> = (0..3).map(|id| Symbol::new(id, "x".into(), kind.clone())).collect();
    let (mut random, mut solver, mut verdicts) = (fastrand::Rng::with_seed(7), Solver::new(), [0; 2]);
    for _ in 0..120 {
        let (mut path, mut all, mut points) = (Path::default(), Vec::new(), (0..343).collect::<Vec<i64>>());
        for _ in 0..5 {
            let new = condition(&mut random, &symbols, 1);
            let holds_at = |point: &i64| new.holds(&|symbol| whole(point / 7i64.pow(symbol.id() as u32) % 7 - 3));
            let is_possible = points.iter().any(holds_at);
            verdicts[usize::from(is_possible)] += 1;
            assert_eq!(path.assume(&mut solver, &new, false), Ok(is_possible), "{new}");
            let query = [&all[..], std::slice::from_ref(&new)].concat();
            let solution = bit_vectors::solve(&mut solver, &query).unwrap();
            assert_eq!(solution.is_some(), is_possible, "{new}");
            if let Some(solution) = solution {
                assert!(new.holds(&|symbol| solution.get(&Atom::Symbol(symbol.clone())).cloned().unwrap_or_default()));
                points.retain(holds_at);
                all = query;
            }
            assert!(all.iter().all(|condition| condition.holds(&|symbol| path.value(symbol))));
        }
    }
    assert!(verdicts.iter().all(|&count| count > 100), "{verdicts:?}");
}
