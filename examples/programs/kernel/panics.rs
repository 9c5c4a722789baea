// A Rust program with its standard library, a parse and a panic.
// run: --sym-stdin 2
// outcomes: 0 1 101 42

use std::{io::Read, process::exit};

fn main() {
    let mut bytes = [0; 2];
    std::io::stdin().read_exact(&mut bytes).unwrap();
    let Some(n) = std::str::from_utf8(&bytes).ok().and_then(|text| text.parse::<u8>().ok()) else { exit(1) };
    let tripled = n.checked_mul(3).expect("too large");
    exit(if tripled == 63 { 42 } else { 0 })
}
