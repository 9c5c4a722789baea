//! The options of `s2e run`, and the configuration that they spell.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::ParseIntError;
use std::ops::Range;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{ArgMatches, Args};
use s2e_core::explore::Strategy;
use s2e_core::run::{PluginSpec, RunConfig, SYM_ARGS, Stdin, SymbolicInput, Text};
use s2e_core::{Charset, Goal, Location};

use crate::Result;
use crate::limits::{PathLimits, RunLimits};
use crate::models::ModelOptions;
use crate::workers::WorkerOptions;

pub const AFTER_HELP: &str = "\
A PLACE is a symbol, FILE:LINE, an address in the program's file such as 0x1149, or LIB+OFFSET.
Exit status: 0 the run worked, 1 it found a crash, 2 it could not run. With --find*: 0 found, 3 not found.

Examples:
  s2e run --sym-arg 3 -- echo
  s2e run --sym-stdin-pattern 'every-??????' --find-output Correct -- ./crackme
  s2e run --sym-file in.bin:64 --timeout 60 -- ./parser @@";

#[derive(Args)]
pub struct RunOptions {
    /// The program and its arguments. @@ stands for the next symbolic argument or file
    #[arg(required = true, trailing_var_arg = true, value_names = ["PROGRAM", "ARGS"], num_args = 1..)]
    command: Vec<OsString>,
    /// Where the results go [default: a new s2e-out-N, with the link s2e-last]
    #[arg(long, value_name = "DIR", value_parser = not_empty())]
    output_dir: Option<OsString>,
    /// dfs, bfs, random-path or coverage
    #[arg(long, value_name = "ORDER", default_value_t)]
    search: Strategy,
    /// Join paths where they meet again
    #[arg(long)]
    merge: bool,
    #[arg(long, hide = true)]
    nographic: bool,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    goals: GoalOptions,
    #[command(flatten)]
    limits: RunLimits,
    #[command(flatten)]
    path_limits: PathLimits,
    #[command(flatten)]
    models: ModelOptions,
    #[command(flatten)]
    plugins: PluginOptions,
    #[command(flatten)]
    pub workers: WorkerOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Plugins")]
struct PluginOptions {
    /// Add coverage, fork-limiter, function-monitor, heap-checker, stats or tracer, or the plugin in a dylib
    #[arg(long, value_name = "NAME|PATH[:KEY=VALUE,...]")]
    plugin: Vec<PluginSpec>,
    /// Write ExecutionTracer.dat, which forkprofiler reads
    #[arg(long)]
    trace: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Input")]
struct InputOptions {
    /// Standard input is N symbolic bytes, or MIN..MAX [default: 16, if no input option is given]
    #[arg(long, value_name = "N", group = "standard input", value_parser = symbolic_bytes)]
    sym_stdin: Option<Stdin>,
    /// Standard input is fixed text in which each ? is a symbolic byte
    #[arg(long, value_name = "TEXT", group = "standard input", allow_hyphen_values = true)]
    sym_stdin_pattern: Option<OsString>,
    /// Standard input is the content of FILE
    #[arg(long, value_name = "FILE", group = "standard input")]
    stdin: Option<OsString>,
    /// Append an argument of 0 to N symbolic bytes
    #[arg(long, value_name = "N")]
    sym_arg: Vec<usize>,
    /// Append between MIN and MAX such arguments
    #[arg(long, value_names = ["MIN", "MAX", "N"], num_args = 3)]
    sym_args: Vec<usize>,
    /// Append an argument of fixed text in which each ? is a symbolic byte
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    sym_arg_pattern: Vec<OsString>,
    /// The program sees N symbolic bytes, or MIN..MAX, at PATH
    #[arg(long, value_name = "PATH:N", value_parser = symbolic_file)]
    sym_file: Vec<SymbolicInput>,
    /// Set a variable of the environment to 0 to N symbolic bytes
    #[arg(long, value_name = "KEY:N", value_parser = symbolic_variable)]
    sym_env: Vec<(String, usize)>,
    /// Add a peer on the emulated network that sends N symbolic bytes, or MIN..MAX
    #[arg(long, value_name = "N", value_parser = symbolic_bytes)]
    sym_socket: Vec<Stdin>,
    /// Add a peer that sends fixed text in which each ? is a symbolic byte
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    sym_socket_pattern: Vec<OsString>,
    /// Start from this input, or each one in a folder, and explore outward. It is standard input, or the file for @@
    #[arg(long, value_name = "FILE")]
    seed: Vec<PathBuf>,
    /// Make only these bytes of each seed symbolic. They count from 0, and END is not among them
    #[arg(long, value_name = "START..END", requires = "seed", value_parser = byte_range)]
    seed_range: Vec<Range<usize>>,
    /// Take /usr, /lib, /etc and the other system folders from DIR, for a program from another machine
    #[arg(long, value_name = "DIR", value_parser = not_empty())]
    sysroot: Option<OsString>,
    /// Restrict the symbolic bytes: ascii, text, printable, alnum, alpha, lower, upper, digits or hex
    #[arg(long, value_name = "NAME", default_value_t)]
    charset: Charset,
    /// Add a variable to the environment, which is otherwise empty
    #[arg(long, value_name = "KEY=VALUE", value_parser = OsStringValueParser::new().try_map(variable))]
    env: Vec<(String, Text)>,
}

#[derive(Args)]
#[command(next_help_heading = "Goals")]
struct GoalOptions {
    /// Stop at the first path that gets there, and print its input
    #[arg(long, value_name = "PLACE")]
    find: Vec<Location>,
    /// Stop at the first path that exits with CODE
    #[arg(long, value_name = "CODE")]
    find_exit: Vec<u8>,
    /// Stop at the first path that prints TEXT
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = not_empty())]
    find_output: Vec<OsString>,
    /// Drop the paths that get there
    #[arg(long, value_name = "PLACE")]
    avoid: Vec<Location>,
    /// Drop the paths that print TEXT
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = not_empty())]
    avoid_output: Vec<OsString>,
    /// Make a function return VALUE at once
    #[arg(long, value_name = "PLACE=VALUE", value_parser = stub)]
    stub: Vec<(Location, u64)>,
    /// Start inside the program
    #[arg(long, value_name = "PLACE")]
    start_at: Option<Location>,
    /// The address at which your disassembler loaded the program, in hexadecimal
    #[arg(long, value_name = "ADDR", value_parser = address)]
    base: Option<u64>,
}

impl RunOptions {
    /// `matches` are those that the options came from. They know the order of the symbolic inputs.
    pub fn into_config(self, matches: &ArgMatches) -> Result<RunConfig> {
        let Self { input, goals, limits, .. } = self;
        let mut command = self.command.into_iter().map(Text);
        let output = |text| Goal::Output(OsString::into_encoded_bytes(text));
        let find = goals.find.into_iter().map(Goal::Reach).chain(goals.find_exit.into_iter().map(Goal::Exit));
        let avoid = goals.avoid.into_iter().map(Goal::Reach);
        // S2E's scripts set it before the command, as they would for the program itself.
        let sym_args = std::env::var_os(SYM_ARGS).map(|positions| (SYM_ARGS.to_owned(), Text(positions)));
        let mut config = RunConfig {
            program: command.next().unwrap_or_default(),
            args: command.collect(),
            stdin: input.standard_input(),
            symbolic: input.symbolic(matches)?,
            sockets: input.sockets(matches),
            symbolic_env: input.sym_env.into_iter().collect(),
            sysroot: input.sysroot.map(Text),
            env: sym_args.into_iter().chain(input.env).collect(),
            seeds: Vec::new(),
            seed_ranges: input.seed_range,
            charset: input.charset,
            stubs: goals.stub,
            start_at: goals.start_at,
            base: goals.base,
            find: find.chain(goals.find_output.into_iter().map(output)).collect(),
            avoid: avoid.chain(goals.avoid_output.into_iter().map(output)).collect(),
            limits: limits.apply(self.path_limits.limits()),
            models: self.models.into_config(),
            search: self.search,
            merge: self.merge,
            plugins: self.plugins.plugin,
            trace: self.plugins.trace || self.workers.s2e_max_processes.is_some(),
            workers: self.workers.count(),
            no_checkpoints: self.workers.no_checkpoints,
            output_dir: self.output_dir.map(Text),
        };
        input.seed.iter().try_for_each(|path| config.add_seeds(path))?;
        Ok(config)
    }
}

impl InputOptions {
    fn standard_input(&self) -> Option<Stdin> {
        let pattern = self.sym_stdin_pattern.as_ref().map(|pattern| Stdin::Pattern(pattern.into()));
        self.sym_stdin.clone().or(pattern).or(self.stdin.as_ref().map(|path| Stdin::File(path.into())))
    }

    /// In the order of the command line.
    fn sockets(&self, matches: &ArgMatches) -> Vec<Stdin> {
        let positions = |option| matches.indices_of(option).into_iter().flatten();
        let patterns = self.sym_socket_pattern.iter().map(|pattern| Stdin::Pattern(pattern.into()));
        let symbolic = positions("sym_socket").zip(self.sym_socket.iter().cloned());
        symbolic
            .chain(positions("sym_socket_pattern").zip(patterns))
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .collect()
    }

    /// The symbolic arguments and files, in the order of the command line.
    fn symbolic(&self, matches: &ArgMatches) -> Result<Vec<SymbolicInput>> {
        let positions = |option| matches.indices_of(option).into_iter().flatten();
        let patterns = self.sym_arg_pattern.iter().map(|pattern| SymbolicInput::ArgPattern(pattern.into()));
        let mut inputs: Vec<_> = positions("sym_file").zip(self.sym_file.iter().cloned()).collect();
        inputs.extend(positions("sym_arg").zip(self.sym_arg.iter().copied().map(SymbolicInput::Arg)));
        inputs.extend(positions("sym_arg_pattern").zip(patterns));
        for (position, &[min, max, size]) in positions("sym_args").step_by(3).zip(self.sym_args.as_chunks().0) {
            if min > max {
                return Err(format!("--sym-args: MIN ({min}) is more than MAX ({max})").into());
            }
            inputs.push((position, SymbolicInput::Args { min, max, size }));
        }
        inputs.sort_by_key(|&(position, _)| position);
        Ok(inputs.into_iter().map(|(_, input)| input).collect())
    }
}

fn not_empty() -> impl TypedValueParser<Value = OsString> {
    OsStringValueParser::new().try_map(|text| if text.is_empty() { Err("it must not be empty") } else { Ok(text) })
}

fn symbolic_file(text: &str) -> Result<SymbolicInput> {
    let (path, size) = text.rsplit_once(':').filter(|(path, _)| !path.is_empty()).ok_or("expected PATH:N")?;
    let (path, (min, max)) = (path.to_owned(), lengths(size)?);
    Ok(if min == max { SymbolicInput::File { path, size: max } } else { SymbolicInput::FileBetween { path, min, max } })
}

fn symbolic_bytes(text: &str) -> Result<Stdin> {
    lengths(text).map(|(min, max)| if min == max { Stdin::Symbolic(max) } else { Stdin::Between(min, max) })
}

/// `N` or `MIN..MAX`.
fn lengths(text: &str) -> Result<(usize, usize)> {
    let (min, max) = text.split_once("..").unwrap_or((text, text));
    Ok((min.parse()?, max.parse()?))
}

fn byte_range(text: &str) -> Result<Range<usize>> {
    let (start, end) = text.split_once("..").ok_or("expected START..END")?;
    let offset = |text: &str| text.strip_prefix("0x").map_or_else(|| text.parse(), |it| usize::from_str_radix(it, 16));
    Ok(offset(start)?..if end.is_empty() { usize::MAX } else { offset(end)? })
}

fn symbolic_variable(text: &str) -> Result<(String, usize)> {
    let (key, size) = text.rsplit_once(':').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY:N")?;
    Ok((key.to_owned(), size.parse()?))
}

fn variable(text: OsString) -> Result<(String, Text)> {
    let bytes = text.as_encoded_bytes();
    let equals = bytes.iter().position(|&byte| byte == b'=').filter(|&at| at > 0).ok_or("expected KEY=VALUE")?;
    Ok((str::from_utf8(&bytes[..equals])?.to_owned(), Text::from_bytes(&bytes[equals + 1..])))
}

fn stub(text: &str) -> Result<(Location, u64)> {
    let (place, value) = text.rsplit_once('=').ok_or("expected PLACE=VALUE")?;
    let value = match value.strip_prefix("0x") {
        Some(_) => address(value)?,
        None if value.starts_with('-') => value.parse::<i64>()?.cast_unsigned(),
        None => value.parse()?,
    };
    Ok((place.parse()?, value))
}

fn address(text: &str) -> std::result::Result<u64, ParseIntError> {
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16)
}
