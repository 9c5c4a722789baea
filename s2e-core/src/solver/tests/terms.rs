//! The meaning of operations, the simplifier, the cached facts and the evaluators.

use proptest::prelude::any;

use super::for_all;
use super::formula::{ARITHMETIC, COMPARISONS, Formulas, UNARY};
use crate::expr::batch::tabulate;
use crate::expr::byte_set::ByteSet;
use crate::expr::flat::{Flat, Op};
use crate::expr::{BinaryOp, Model, PortableTerms, Term};

const MACHINE_WIDTHS: &[u32] = &[1, 3, 8, 8, 16, 32, 32, 64];
const WITH_WIDE: &[u32] = &[1, 8, 32, 64, 65, 128, 300];

#[test]
fn operations_on_constants_mean_what_boolector_says() {
    for_all(60, any::<u64>(), |seed| {
        let mut formulas = Formulas::new(seed, 1, MACHINE_WIDTHS);
        let width = formulas.one_of(&[1, 2, 7, 8, 32, 33, 64, 65, 128]);
        let [a, b] = [(); 2].map(|()| {
            let value = formulas.number(width);
            let constant = formulas.constant(value, width);
            if formulas.rng.u8(..3) == 0 { formulas.not(constant) } else { constant }
        });
        let mut results: Vec<_> = ARITHMETIC.iter().chain(&COMPARISONS).map(|&op| formulas.binary(op, a, b)).collect();
        results.extend(UNARY.map(|op| formulas.push(Op::Unary(op), width, [a, 0, 0])));
        let all = results.into_iter().reduce(|high, low| {
            formulas.push(Op::Concat, formulas.written.width(high) + formulas.written.width(low), [high, low, 0])
        });
        assert!(!formulas.can_differ(all.unwrap()), "{} and {}", formulas.term(a), formulas.term(b));
    });
}

#[test]
fn boolector_finds_no_input_on_which_a_rewritten_term_differs() {
    for_all(400, any::<u64>(), |seed| {
        let mut formulas = Formulas::new(seed, 2, &[1, 3, 8, 8, 12, 16]);
        let width = formulas.one_of(formulas.widths);
        let id = formulas.random(width, 3);
        assert!(!formulas.can_differ(id), "{}", formulas.term(id));
    });
}

fn check_values_and_facts(seed: u64, widths: &'static [u32]) {
    let mut formulas = Formulas::new(seed, 3, widths);
    for _ in 0..4 {
        formulas.condition(4);
    }
    let width = formulas.one_of(widths);
    formulas.idioms(width);
    for _ in 0..8 {
        let model = formulas.model();
        let (expected, together) = (formulas.values(&model), model.eval_all(&formulas.terms));
        for (at, term) in formulas.terms.iter().enumerate() {
            let step = formulas.written.steps[at];
            let context = || {
                format!("{:?} of {:?} became {term} under {model:?}", step.op, step.args.map(|arg| formulas.term(arg)))
            };
            assert_eq!((model.eval(term), together[at]), (expected[at], expected[at]), "{}", context());
            assert!(term.facts().allows(expected[at]), "{:?}: {}", term.facts(), context());
            if term.width() == 1
                && let Some(set) = term.truth_table()
            {
                assert_eq!(set.contains(model.byte(term.only_byte().unwrap())), expected[at] == 1, "{}", context());
            }
        }
    }
}

#[test]
fn terms_have_the_values_and_facts_of_their_formulas() {
    for_all(4000, any::<u64>(), |seed| check_values_and_facts(seed, MACHINE_WIDTHS));
}

#[test]
fn only_an_exact_reciprocal_becomes_a_division() {
    let x = Term::variable(0, 8).zero_extend(16);
    let mut divisions = 0;
    for (factor, shift) in (1..600).flat_map(|factor| (1..16).map(move |shift| (factor, shift))) {
        let high = Term::binary(BinaryOp::UMulHigh, &x, &Term::constant(factor * 101, 16));
        let terms = [(&x * factor) >> shift, high >> shift];
        divisions += usize::from(terms.iter().any(|term| term.to_string().contains("/u")));
        let [low, high] = terms.map(|term| tabulate(&Flat::new(&[term]), &ByteSet::ALL));
        for x in 0..256 {
            assert_eq!(
                (low[x as usize], high[x as usize]),
                (((x * factor) & 0xffff) >> shift, (x * factor * 101) >> (16 + shift))
            );
        }
    }
    assert!(divisions > 0);
}

#[test]
fn wide_terms_have_the_values_of_their_formulas() {
    for_all(150, any::<u64>(), |seed| check_values_and_facts(seed, WITH_WIDE));
}

#[test]
fn terms_and_models_survive_serialisation_and_another_thread() {
    for_all(50, any::<u64>(), |seed| {
        let mut formulas = Formulas::new(seed, 3, WITH_WIDE);
        formulas.condition(4);
        let mut model = formulas.model();
        model.set(70_000, seed);
        let mut terms = formulas.terms;
        terms.extend([3, 8, 20, 64, 100].map(|width| Term::variable(70_000, width)));
        let text = serde_json::to_string(&(PortableTerms::export(&terms), &model)).unwrap();
        let far = std::thread::spawn(move || {
            let (portable, model): (PortableTerms, Model) = serde_json::from_str(&text).unwrap();
            let terms = portable.import().unwrap();
            (model.eval_all(&terms), PortableTerms::export(&terms))
        });
        let (values, returned) = far.join().unwrap();
        assert_eq!(values, model.eval_all(&terms));
        assert_eq!(returned.import().unwrap(), terms);
    });
}

#[test]
fn malformed_serialised_terms_are_refused() {
    let sum = Term::binary(BinaryOp::Add, &Term::variable(0, 8), &Term::variable(1, 8));
    let text = serde_json::to_string(&PortableTerms::export(&[sum])).unwrap();
    for (right, wrong) in
        [("[0,1,0]", "[0,2,0]"), ("\"Add\"},\"width\":8", "\"Add\"},\"width\":9"), ("\"roots\":[2]", "\"roots\":[3]")]
    {
        assert!(text.contains(right), "{text}");
        assert!(serde_json::from_str::<PortableTerms>(&text.replace(right, wrong)).unwrap().import().is_err());
    }
}
