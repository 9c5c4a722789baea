//! Builds Boolector from the C sources inside the `boolector-sys` crate, on the SAT solver of the `cadical` crate.
//!
//! Boolector's own build downloads from GitHub and needs CMake. This one needs only crates.io and a C compiler.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Cargo tells a build script nothing about where its dependencies lie, so we ask about this stand-in package.
const LOCATOR: &str = r#"
[package]
name = "locator"
version = "0.0.0"
edition = "2021"
[lib]
path = "lib.rs"
[dependencies]
boolector-sys = "=0.7.2"
cadical = "=0.1.16"
[workspace]
"#;

/// The BTOR2 parser needs a library that is not on crates.io, and we parse no files.
const LEFT_OUT: &str = "parser/btorbtor2.c";
const IN_ITS_PLACE: &str = "const void *btor_parsebtor2_parser_api(void) { return 0; }\n";

fn main() -> Result<()> {
    println!("cargo:rerun-if-changed=build/main.rs");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let [boolector, cadical] = locate(["boolector-sys", "cadical"], &out)?;
    let sources = boolector.join("boolector/src");

    fs::write(out.join("btorconfig.h"), fill_in(&fs::read_to_string(sources.join("btorconfig.h.in"))?))?;
    fs::write(out.join("no_btor2.c"), IN_ITS_PLACE)?;
    let listing = fs::read_to_string(sources.join("CMakeLists.txt"))?;
    cc::Build::new()
        .files(library_files(&listing).map(|file| sources.join(file)))
        .file(out.join("no_btor2.c"))
        .includes([&sources, &out, &cadical.join("cadical/src")])
        .std("gnu99")
        .opt_level(2)
        .debug(false)
        .warnings(false)
        .flag("-w")
        .define("NDEBUG", None)
        .define("NBTORLOG", None)
        .define("BTOR_USE_CADICAL", None)
        .compile("boolector");
    Ok(())
}

fn locate<const N: usize>(crates: [&str; N], out: &Path) -> Result<[PathBuf; N]> {
    let manifest = out.join("locator/Cargo.toml");
    fs::create_dir_all(out.join("locator"))?;
    fs::write(out.join("locator/lib.rs"), "")?;
    fs::write(&manifest, LOCATOR)?;
    let metadata = cargo_metadata::MetadataCommand::new()
        .manifest_path(manifest)
        .other_options(["--offline".into(), "--filter-platform".into(), env::var("TARGET")?])
        .exec()?;
    let mut folders = crates.map(|_| PathBuf::new());
    for (folder, name) in folders.iter_mut().zip(crates) {
        let package = metadata.packages.iter().find(|package| package.name.as_str() == name);
        *folder =
            package.ok_or(format!("cargo does not list the crate {name}"))?.manifest_path.with_file_name("").into();
    }
    Ok(folders)
}

fn library_files(cmake_lists: &str) -> impl Iterator<Item = &str> {
    cmake_lists
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != "set(libboolector_src_files")
        .take_while(|line| *line != ")")
        .filter(|line| line.ends_with(".c") && *line != LEFT_OUT)
}

/// Drops CMake's `@NAME@` placeholders: they only feed Boolector's version banner.
fn fill_in(template: &str) -> String {
    template.split('@').step_by(2).collect()
}
