//! Calls one function of a program with symbolic arguments, and asks for which of them it returns 1.

use std::error::Error;

use s2e_core::solver::{Answer, Solver};
use s2e_core::x86::reg;
use s2e_core::{Executor, Outcome, Program};

fn main() -> Result<(), Box<dyn Error>> {
    let binary = s2e_examples::compile("checksum.c")?;

    // int accepts(const uint8_t *packet, uint32_t length)
    let mut state = Program::load(&binary)?.start().call("accepts").build()?;
    let (packet, length) = (state.symbolic_bytes(6), state.symbolic(32));
    let address = state.allocate(&packet);
    state.set_argument(0, address)?;
    state.set_argument(1, length.clone())?;

    let mut solver = Solver::new();
    let mut lengths = Vec::new();
    for path in Executor::new(state) {
        let path = path?;
        assert_eq!(path.outcome(), Outcome::Returned);
        // The result can still depend on the input, so the last question goes to the solver.
        let result = path.state().register(reg::RAX).to_term(32);
        if let Answer::Sat(model) = solver.check(path.state().constraints(), &result.equals(1)) {
            let accepted = &packet.eval(&model)[..model.eval(&length) as usize];
            println!("accepted: {accepted:02x?}");
            assert_eq!(accepted.iter().fold(0u8, |sum, &byte| sum.wrapping_add(byte)), accepted.len() as u8);
            lengths.push(accepted.len());
        }
    }
    lengths.sort();
    assert_eq!(lengths, [3, 4, 5, 6]);
    Ok(())
}
