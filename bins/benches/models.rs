//! Paths and seconds with and without the function models. See `docs/models.md`.
//!
//! Arguments select rows: `cargo bench --bench models -- strlen atoi`.

use std::error::Error;
use std::ffi::OsStr;
use std::process::{Command, Stdio};

use s2e_core::run::{Results, Summary};
use s2e_examples::{compile_text, compile_with};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USES: [&str; 14] = [
    "strlen", "strcmp", "strcpy", "strcat", "strstr", "strchr", "malloc", "atoi", "sscanf", "sprintf", "printf",
    "prints", "fgets", "loop",
];
const SIZES: [usize; 3] = [8, 64, 512];
const LONG_SIZES: [usize; 4] = [1024, 4096, 16_384, 65_536];
/// In seconds. Without models many uses never end, and a longer wait would show no more.
const TIMEOUT: &str = "30";
const TIMEOUT_WITHOUT: &str = "2";

/// What it costs a program that never gives a model anything symbolic.
const CONCRETE: &str = r#"
#include <stdlib.h>
#include <string.h>
int main(int argc, char **argv) {
    static char text[64] = "a string of some thirty bytes", copy[64];
    size_t sum = 0;
    for (long left = atol(argv[1]); left; left--) sum += strlen(memcpy(copy, text + left % 8, 32));
    return sum == 1;
}"#;

/// The CPU time of all the children that have ended.
fn children_seconds() -> f64 {
    // SAFETY: `rusage` is plain data, for which zeros are valid, and the call only fills it in.
    #[expect(unsafe_code)]
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

/// The summary and the least CPU time of some runs: more of them if they are short.
fn measure(options: &str, program: impl AsRef<OsStr>, argument: &str) -> Result<(Summary, f64)> {
    let timeout = if options.contains("--no-models") { TIMEOUT_WITHOUT } else { TIMEOUT };
    let mut times = Vec::new();
    loop {
        let (folder, before) = (tempfile::tempdir()?, children_seconds());
        let mut command = Command::new(env!("CARGO_BIN_EXE_s2e"));
        command
            .args(["run", "-j", "1", "--timeout", timeout, "--output-dir"])
            .arg(folder.path())
            .args(options.split_whitespace());
        command.arg("--").arg(&program).arg(argument).stdout(Stdio::null()).status()?;
        times.push(children_seconds() - before);
        if times.len() == 5 || times.iter().sum::<f64>() > 0.1 {
            return Ok((Results::open(folder.path())?.summary()?, times.into_iter().fold(f64::MAX, f64::min)));
        }
    }
}

fn cell((summary, seconds): (Summary, f64)) -> String {
    if summary.complete { format!("{} in {seconds:.3}", summary.paths) } else { "timeout".into() }
}

fn main() -> Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let build = |size: usize| compile_with(&format!("gcc -O1 -fno-builtin -DSIZE={size}"), "speed/libc_calls.c");
    let programs = SIZES.map(build).into_iter().collect::<std::io::Result<Vec<_>>>()?;
    println!("| Use | 8 bytes | without | 64 bytes | without | 512 bytes | without |\n|---|---|---|---|---|---|---|");
    for name in USES.into_iter().filter(|name| chosen.is_empty() || chosen.iter().any(|it| it == name)) {
        print!("| `{name}` |");
        for (size, program) in SIZES.iter().zip(&programs) {
            for switch in ["", "--no-models"] {
                print!(" {} |", cell(measure(&format!("--sym-stdin {size} {switch}"), program.path(), name)?));
            }
        }
        println!();
    }
    if !chosen.is_empty() {
        return Ok(());
    }

    println!("\n| Bytes | `strlen` | `strcpy` | `printf` | `fgets_once` |\n|---|---|---|---|---|");
    for size in LONG_SIZES {
        let program = build(size)?;
        print!("| {size} |");
        for name in ["strlen", "strcpy", "printf", "fgets_once"] {
            let (summary, seconds) = measure(&format!("--sym-stdin {size}"), program.path(), name)?;
            let mib = summary.peak_memory_kib.unwrap_or_default() / 1024;
            print!(" {}, {mib} MiB |", cell((summary, seconds)));
        }
        println!();
    }

    println!("\n| Concrete program | With models | Without |\n|---|---|---|");
    let program = compile_text("gcc -O1 -fno-builtin", CONCRETE)?;
    for (what, rounds) in [("start-up", "0"), ("a million calls each of `memcpy` and `strlen`", "1000000")] {
        let [with, without] =
            ["", "--no-models"].map(|it| measure(&format!("--sym-stdin 0 {it}"), program.path(), rounds));
        println!("| {what} | {:.4} | {:.4} |", with?.1, without?.1);
    }
    Ok(())
}
