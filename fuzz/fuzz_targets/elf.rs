//! Any bytes are refused with a message, or are a program whose symbols, lines and frames can be read and that starts.

#![no_main]

use s2e_core::{Executor, Goal, Program};
use s2e_fuzz::{assert_is_inert, explore, scratch};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = scratch("program");
    std::fs::write(&file, bytes).unwrap();
    let program = match Program::load(&file) {
        Ok(program) => program,
        Err(error) => return assert_is_inert(&error.to_string()),
    };
    program.module().symbols().for_each(drop);
    let state = match program.start().symbolic_stdin(2).build() {
        Ok(state) => state,
        Err(error) => return assert_is_inert(&error.to_string()),
    };
    for place in ["main", "startup.c:9"] {
        if let Err(error) = Executor::new(state.clone()).find(Goal::Reach(place.into())) {
            assert_is_inert(&error.to_string());
        }
    }
    explore(Executor::new(state));
});
