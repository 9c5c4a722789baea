//! The machine's own programs on concrete input, beside qemu-user and the real CPU.

use std::fmt::Write;
use std::process::Command;

use crate::explore;
use crate::support::{Result, measure, quickest};

const TEXT_BYTES: usize = 8 << 20;

pub fn under_qemu(program: &Command) -> String {
    let run = || measure(Command::new("qemu-x86_64").env_clear().arg(program.get_program()).args(program.get_args()));
    quickest(run).map_or("did not run".into(), |usage| format!("{:.3} s", usage.seconds))
}

/// Lines of words, of which a few are common and many are rare.
fn text() -> String {
    let (mut random, mut text) = (fastrand::Rng::with_seed(1), String::new());
    while text.len() < TEXT_BYTES {
        let word = (random.f64() * 16.0).exp2() as u32;
        _ = write!(
            text,
            "{:x}{}",
            word.wrapping_mul(2_654_435_761) >> (word % 16),
            if random.u8(..8) == 0 { '\n' } else { ' ' }
        );
    }
    text
}

pub fn programs() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, text())?;
    let file = file.path().to_str().ok_or("the temporary folder's name is not UTF-8")?;
    let commands: [(&str, &[&str]); 5] = [
        ("gzip", &["-c", file]),
        ("sha256sum", &[file; 8]),
        ("sort", &["--parallel=1", file]),
        ("python3", &["-c", "print(1)"]),
        ("python3", &["-c", "print(sum(len(str(i * i)) for i in range(2000000)))"]),
    ];
    println!("{:<11}{:>10}{:>12}{:>10}", "", "native", "qemu-user", "s2e");
    for (name, arguments) in commands {
        let mut program = Command::new(format!("/usr/bin/{name}"));
        let expected = program.args(arguments).env_clear().output()?.stdout;
        let (ours, results, _folder) = explore("--stdin /dev/null", &program)?;
        if results.tests()?.next().transpose()?.map(|test| test.stdout.0) != Some(expected) {
            return Err(format!("{name}: the output differs from the native one").into());
        }
        let native = quickest(|| measure(&mut program))?.seconds;
        println!("{name:<11}{native:>8.3} s{:>12}{:>8.3} s", under_qemu(&program), ours.seconds);
    }
    Ok(())
}
