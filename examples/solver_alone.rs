//! Uses the solver without any program: factors a number, lists and bounds values, and proves a bit trick.

use std::error::Error;

use s2e_core::expr::Term;
use s2e_core::solver::{Answer, Constraints, Solver};

fn main() -> Result<(), Box<dyn Error>> {
    let mut solver = Solver::new();

    let (p, q) = (Term::variable(0, 16).zero_extend(32), Term::variable(1, 16).zero_extend(32));
    let factors = (&p * &q).equals(1_022_117) & p.ugt(1) & p.ule(&q);
    let Answer::Sat(model) = solver.check(&Constraints::new(), &factors) else { return Err("it is prime".into()) };
    println!("1022117 = {} * {}", model.eval(&p), model.eval(&q));
    assert_eq!((model.eval(&p), model.eval(&q)), (1009, 1013));

    let mut constraints = Constraints::new();
    let x = Term::variable(2, 8);
    assert!(solver.assume(&mut constraints, &(&x * &x).equals(49))?);
    println!("the square roots of 49 modulo 256 are {:?}", solver.values(&constraints, &x, 256)?);
    assert_eq!(solver.values(&constraints, &x, 256)?, [7, 121, 135, 249]);
    assert_eq!((solver.min(&constraints, &x)?, solver.max(&constraints, &x)?), (7, 249));

    // Unsat is a proof. Unknown would be neither that nor a counterexample.
    let (a, b) = (Term::variable(3, 32), Term::variable(4, 32));
    let average = (&a & &b) + ((&a ^ &b) >> 1);
    let exact = ((a.zero_extend(33) + b.zero_extend(33)) >> 1).extract(0, 32);
    assert!(matches!(solver.check(&Constraints::new(), &average.not_equals(&exact)), Answer::Unsat));
    println!("(a & b) + ((a ^ b) >> 1) is the average, and never overflows");
    Ok(())
}
