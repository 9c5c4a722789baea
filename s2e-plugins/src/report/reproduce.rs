//! The shell commands that the report offers.

use std::os::unix::ffi::OsStrExt;

use s2e_core::run::{Manifest, Results, ShellWord, Test};

const LONGEST_DIRECT: usize = 4096;

/// `s2e VERB FOLDER`, which works from any folder.
pub fn s2e(verb: &str, results: &Results) -> String {
    let folder = results.folder().canonicalize().unwrap_or_else(|_| results.folder().to_owned());
    format!("s2e {verb} {}", ShellWord(folder.as_os_str().as_bytes()))
}

/// Why the real program cannot be made to do what `test` says, if it cannot.
pub fn obstacle(manifest: &Manifest, test: &Test) -> Option<String> {
    Some(match manifest.config.alteration() {
        Some(option) => format!("the run used {option}"),
        None if !test.replayable => "the path does something that a real CPU cannot".into(),
        None if !test.sockets.is_empty() => "the path needs peers on a network".into(),
        None => return None,
    })
}

/// The command that runs the program on the input of `test`, without s2e. There is none that would have to write over
/// the user's files, or give the program another name.
pub fn direct(manifest: &Manifest, test: &Test) -> Option<String> {
    let (program, name) = (manifest.program.path(), &manifest.argv0);
    let command = if name.bytes().contains(&b'/') { name.path() } else { program };
    let is_itself = command.file_name() == name.path().file_name() && !command.as_os_str().as_bytes().contains(&b'=');
    if !is_itself || !test.files.is_empty() || manifest.config.sysroot.is_some() {
        return None;
    }
    let fixed = manifest.config.env.iter().filter(|(key, _)| !test.env.contains_key(*key));
    let env = fixed.map(|(key, value)| (key, value.bytes())).chain(test.env.iter().map(|(key, it)| (key, &it.0[..])));
    let words = env.map(|(key, value)| [key.as_bytes(), b"=", value].concat());
    let words = words.chain([command.as_os_str().as_bytes().into()]).chain(test.args.iter().map(|arg| arg.0.clone()));
    let words: String = words.map(|word| format!(" {}", ShellWord(&word))).collect();
    let escaped = |&byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b" \"#$&()*+,./:;<=>?@[]^_{|}~".contains(&byte) => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    let stdin: String = test.stdin.0.iter().take(LONGEST_DIRECT).map(escaped).collect();
    let line = format!("(cd {} && printf '{stdin}' | env -i --{words})", ShellWord(manifest.cwd.bytes()));
    (line.len() <= LONGEST_DIRECT).then_some(line)
}
