//! Runs each libc function beside its model, on symbolic bytes. Every path must print "Good Model".

use s2e_core::{Executor, Program};
use s2e_models::Models;

const FUNCTIONS: [&str; 13] = [
    "strlen", "strcpy", "strncpy", "strcat", "strncat", "memcpy", "strcmp", "strncmp", "memcmp", "printf", "fprintf",
    "crc16", "crc32",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let compiled = s2e_examples::compile_with("cc -O0 -g -w -std=gnu11 -fno-builtin", "good_model.c")?;
    let program = Program::load(&compiled)?;
    for function in FUNCTIONS {
        // libc's function runs for real, and the model stands in for a function of the program's.
        let models = Models::none().bind(function, format!("model_{function}"))?;
        let mut executor = Executor::new(program.start().arg(function).symbolic_stdin(10).build()?).plugin(models);
        let mut paths = 0;
        for path in executor.by_ref() {
            let test = path?.test_case();
            assert!(test.stdout.ends_with(b"Good Model\n"), "{function}: {test:?}");
            paths += 1;
        }
        assert!(executor.incomplete().is_empty());
        println!("{function}: Good Model on all {paths} paths");
    }
    Ok(())
}
