//! Finds the key of a crackme, and has the real program confirm it.

use std::error::Error;
use std::io::Write;
use std::process::{Command, Stdio};

use s2e_core::{Charset, Executor, Outcome, Program};

fn main() -> Result<(), Box<dyn Error>> {
    let binary = s2e_examples::compile("crackme.c")?;

    let state = Program::load(&binary)?.start().symbolic_stdin(16).charset(Charset::Text).build()?;
    let mut keys = Vec::new();
    for path in Executor::new(state) {
        let path = path?;
        if path.outcome() == Outcome::Exit(0) {
            keys.push(path.test_case().stdin);
        }
    }

    let key = keys.first().ok_or("no path exits with 0")?;
    println!("the key is \"{}\"", key.escape_ascii());
    let mut real = Command::new(binary.path()).stdin(Stdio::piped()).spawn()?;
    real.stdin.take().ok_or("no pipe")?.write_all(key)?;
    assert!(real.wait()?.success());
    Ok(())
}
