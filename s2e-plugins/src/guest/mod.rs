//! S2E's guest instruction: `0F 3F 00 op sub 00 00 00 00 00`, with its operands in registers.

mod files;
mod groups;
mod operands;
mod print;
mod symbolic;

pub use files::HostFiles;
pub use groups::MergeGroups;
use operands::{Done, Refusal, address, buffer, fixed_text_at, int, string, warned};
use s2e_core::plugin::{Delivery, Events, Host, Level, Plugin, PluginResult, Setup, View};
use s2e_core::run::{RunConfig, SYM_ARGS};
use s2e_core::x86::reg::{RAX, RBX, RCX, RDI, RDX, RSI, RSP};
use s2e_core::{Ending, Interrupt, Outcome, Verdict};

use crate::names;

/// The text of `s2e.h`, with which a C program uses the guest instruction.
pub const C_HEADER: &str = include_str!("../../include/s2e.h");

/// S2E's memory objects have 2^12 bytes.
const RAM_OBJECT_BITS: u64 = 12;

/// Carries out S2E's guest instruction, as its `BaseInstructions` plugin does.
#[derive(Default)]
pub struct GuestApi {
    /// What `S2E_SYM_ARGS` says. The run's configuration has made those arguments symbolic, all but `argv[0]`.
    sym_args: Option<SymArgs>,
}

struct SymArgs {
    positions: Vec<usize>,
    warnings: Vec<String>,
    /// The run starts at the program's entry point, where the stack pointer leads to `argv`.
    starts_at_entry: bool,
}

impl GuestApi {
    pub(crate) fn for_run(config: &RunConfig) -> Self {
        let sym_args = config.env.get(SYM_ARGS).map(|text| {
            let (text, positions) = (text.0.to_string_lossy(), config.sym_args());
            let beyond = positions.iter().filter(|&&position| position > config.args.len());
            let mut warnings: Vec<_> =
                beyond.map(|position| format!("{SYM_ARGS}: there is no argument {position}")).collect();
            let word = text.split_whitespace().nth(positions.len());
            warnings.extend(word.map(|word| format!("{SYM_ARGS}: {word} is no number, and ends the list")));
            SymArgs { positions, warnings, starts_at_entry: config.start_at.is_none() }
        });
        Self { sym_args }
    }
}

fn give(host: &mut dyn Host, result: u64) {
    host.set_register(RAX, &result.into());
}

/// Ends the path as the guest asks. The path is a whole one of the program, so the run stays complete.
fn kill(host: &mut dyn Host, status: i32, message: &str) -> Refusal {
    host.log(Level::Info, &format!("Terminating state with status {status}: {message}"));
    Interrupt::from(Ending::new(Outcome::Killed(status), message)).into()
}

/// Returns whether `op` is one of the base instructions.
fn carry_out(host: &mut dyn Host, op: u8, sub: u8) -> Done<bool> {
    match op {
        0x00 | 0x31 => give(host, 1),
        0x03 | 0x11 => {
            let ((start, bytes), name) = (buffer(host, RAX, RBX)?, string(host, RCX, "unnamed")?);
            symbolic::make_symbolic(host, start, &bytes, &name)?;
        }
        0x04 => {
            give_or_zero(host, |host| Ok(buffer(host, RCX, RAX)?.1.as_concrete().is_none().into()))?;
        }
        0x05 => {
            let id = host.decide(|view| view.state_id());
            give(host, id);
        }
        0x06 => {
            // The state ends even if its message cannot be read.
            let message = string(host, RBX, "");
            let message = warned(host, op, message)?.unwrap_or_default();
            let status = host.example(&host.register(RAX)) as i32;
            return Err(kill(host, status, &message));
        }
        0x07 => print::expression(host)?,
        0x08 => print::memory(host)?,
        0x09 => host.set_forking(true),
        0x0a => host.set_forking(false),
        0x0b => invoke_plugin(host)?,
        0x0c => {
            let condition = host.register(RAX).to_term(32).not_equals(0);
            symbolic::assume(host, &condition)?;
        }
        0x0d => symbolic::assume_disjunction(host)?,
        0x0e => {
            let [value, least, most] = [RAX, RCX, RDX].map(|register| host.register(register).to_term(32));
            symbolic::assume(host, &(value.uge(&least) & value.ule(&most)))?;
        }
        // Time is fixed, so all that a sleep can do is let other states run.
        0x0f | 0x32 => host.pause(),
        0x10 => print::message(host, if sub == 0 { Level::Info } else { Level::Warning })?,
        0x12 => host.set_atomic(true),
        0x13 => host.set_atomic(false),
        0x14 => {
            let rax = host.register(RAX).to_term(64) & !0xff | u64::from(host.is_forking());
            host.set_register(RAX, &rax.into());
        }
        0x20 | 0x21 => symbolic::replace_by_example(host, op == 0x20)?,
        0x30 => {
            let states = host.decide(|view| view.waiting_states() + 1);
            give(host, states);
        }
        0x33 => give_or_zero(host, |host| {
            let ((_, bytes), destination) = (buffer(host, RSI, RCX)?, address(host, RDI)?);
            host.patch(destination, &bytes)?;
            Ok(bytes.len() as u64)
        })?,
        0x34 => symbolic::store_range(host)?,
        0x35 => {
            let count = host.decide(|view| symbolic::related_conditions(view, &view.register(RAX)));
            give(host, count);
        }
        0x36 => print::hex_dump(host)?,
        0x40 => give_or_zero(host, |host| {
            let start = address(host, RAX)?;
            let name = fixed_text_at(host, start)?;
            Ok(host.has_plugin(names::ours(&String::from_utf8_lossy(&name))).into())
        })?,
        0x52 => give(host, RAM_OBJECT_BITS),
        // They clear temporaries and caches of S2E's translator, which this engine keeps right by itself.
        0x53 | 0x55 => {}
        0x54 => {
            let count = int(host, RAX, "count")?;
            symbolic::fork_count(host, count)?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// For operations whose result replaces an operand, which must not pass for the result of one that did nothing.
fn give_or_zero(host: &mut dyn Host, operation: impl FnOnce(&mut dyn Host) -> Done<u64>) -> Done {
    let result = operation(host);
    give(host, *result.as_ref().unwrap_or(&0));
    result.map(drop)
}

fn invoke_plugin(host: &mut dyn Host) -> Done {
    let status = (|| -> Result<Done<u64>, Refusal> {
        let (name, data, size) = (address(host, RAX)?, address(host, RCX)?, int(host, RDX, "size")?);
        Ok(fixed_text_at(host, name).and_then(|name| {
            Ok(match host.send(names::ours(&String::from_utf8_lossy(&name)), data, size)? {
                Delivery::Done => 0,
                Delivery::NoSuchPlugin => 3,
                Delivery::Refused => 4,
            })
        }))
    })();
    let (code, done) = match status {
        Ok(Ok(code)) => (code, Ok(())),
        Err(symbolic_argument) => (1, Err(symbolic_argument)),
        Ok(Err(unreadable_name)) => (2, Err(unreadable_name)),
    };
    give(host, code);
    done
}

/// A real process cannot be given another `argv[0]` by a test, so this one is a variable of the guest's.
fn make_program_name_symbolic(host: &mut dyn Host, starts_at_entry: bool) -> Done {
    let word = host.bitness().bytes();
    let argv = if starts_at_entry { address(host, RSP)? + word as u64 } else { host.pin(&host.argument(1)?)? };
    let start = host.pin(&host.load(argv, word)?)?;
    let name = fixed_text_at(host, start)?;
    host.mark_unreplayable();
    symbolic::make_symbolic(host, start, &name.into(), "arg0")
}

impl Plugin for GuestApi {
    fn name(&self) -> &str {
        names::GUEST
    }

    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        setup.subscribe(Events::GUEST_INSTRUCTIONS | Events::PATH_ENDS);
        if self.sym_args.is_some() {
            setup.subscribe(Events::START);
        }
        Ok(())
    }

    fn on_start(&mut self, host: &mut dyn Host) -> Result<Verdict, Interrupt> {
        let Some(sym_args) = &mut self.sym_args else { return Ok(Verdict::Continue) };
        sym_args.warnings.drain(..).for_each(|warning| host.log(Level::Warning, &warning));
        if sym_args.positions.contains(&0) {
            let done = make_program_name_symbolic(host, sym_args.starts_at_entry);
            warned(host, 0x03, done)?;
        }
        Ok(Verdict::Continue)
    }

    fn on_guest_instruction(&mut self, host: &mut dyn Host, [_, op, sub, ..]: [u8; 8]) -> Result<bool, Interrupt> {
        let done = carry_out(host, op, sub);
        Ok(warned(host, op, done)?.unwrap_or(true))
    }

    fn on_path_end(&mut self, view: &mut dyn View, ending: &Ending) {
        if self.sym_args.is_some() || view.has_named_variables() {
            print::test_case(view, ending);
        }
    }
}
