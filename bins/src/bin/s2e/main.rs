//! The `s2e` command line.

fn main() {}
