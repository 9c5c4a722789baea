//! Replaces libc's `rand` with a hook that returns symbolic values, and finds the draws that win a lottery.

use std::cell::RefCell;
use std::error::Error;
use std::rc::Rc;

use s2e_core::{Executor, Goal, Program, Verdict};

fn main() -> Result<(), Box<dyn Error>> {
    let binary = s2e_examples::compile("lottery.c")?;

    let draws = Rc::new(RefCell::new(Vec::new()));
    let seen = draws.clone();
    let executor = Executor::new(Program::load(&binary)?.start().build()?)
        .hook("rand", move |context| {
            // `rand` gives 31 bits.
            let draw = context.state_mut().symbolic(31);
            seen.borrow_mut().push(draw.clone());
            Ok(Verdict::Return(draw.into()))
        })?
        .find(Goal::Output(b"jackpot".into()))?;

    let winner = executor.last().ok_or("no path")??;
    assert!(winner.is_found());
    let draws = winner.state().model().eval_all(&draws.borrow());
    println!("rand() must give {draws:?}");
    assert_eq!((draws[0] % 1000, draws[1]), (777, draws[0] / 2));
    Ok(())
}
