//! Starts a state inside the program, once the loader and libc are ready.

use std::sync::atomic::AtomicBool;

use crate::ending::Ending;
use crate::error::Error;
use crate::executor::{Runner, Stop};
use crate::linux::{Location, Program};
use crate::memory::Access;
use crate::path::Interrupt;
use crate::state::State;
use crate::x86::{Bitness, reg};

/// Start-up that takes more instructions than this is taken to be endless.
const LONGEST_START_UP: u64 = 1 << 32;
/// glibc's and musl's entry code hands `main` to libc within this many blocks.
const BLOCKS_BEFORE_LIBC: usize = 3;
/// The stack that the middle of a function finds below its frame pointer.
const FRAME_SIZE: u64 = 4096;

#[derive(Clone, Copy)]
pub(super) enum Mode {
    /// With the arguments of `main`, and its caller to return to.
    InPlaceOfMain,
    Call,
}

pub(super) fn enter(state: &mut State, program: &Program, location: &Location, mode: Mode) -> Result<(), Error> {
    let mut runner = Runner::default();
    let failed = |state: &State, ending: Option<Ending>| {
        let failure = ending.as_ref().and_then(|ending| state.machine.loader_failure(ending));
        failure.map_or(Error::StartUp { location: location.clone(), ending }, Error::from)
    };
    run_to(&mut runner, state, program.entry_point()).map_err(|ending| failed(state, ending))?;
    let main = find_main(&mut runner, state);
    if let Some(main) = main {
        run_to(&mut runner, state, main).map_err(|ending| failed(state, ending))?;
    }

    let not_loaded = || Error::NotLoaded(location.clone());
    let site = state.machine.resolve(location).into_iter().next().ok_or_else(not_loaded)?;
    let mut address = site.address;
    if site.is_ifunc_resolver {
        address = runner.call_resolver(state, address).ok_or_else(not_loaded)?;
    }
    if matches!(mode, Mode::Call) || main.is_none() {
        state.call(address).map_err(|_| not_loaded())?;
    }
    state.machine.registers.pc = address;

    // Unoptimised code finds its variables through the frame pointer, which a function's first instructions set.
    let frame = state.stack_pointer() - state.bitness().bytes() as u64;
    state.set_register(reg::RBP, frame);
    if state.machine.describe(address).offset > 0 {
        state.set_register(reg::RSP, frame - FRAME_SIZE);
        // They also make `ebx` point at the table through which position-independent i386 code finds its data.
        if let (Bitness::Bits32, Some(table)) = (state.bitness(), state.machine.symbol_address("_GLOBAL_OFFSET_TABLE_"))
        {
            state.set_register(reg::RBX, table);
        }
    }
    Ok(())
}

fn run_to(runner: &mut Runner, state: &mut State, address: u64) -> Result<(), Option<Ending>> {
    runner.processor.watch(address);
    while state.pc() != address {
        state.progress.hooked_at = Some(state.progress.instructions);
        let attended = runner.attend(state);
        let run = |()| runner.run(state, LONGEST_START_UP, &mut { i64::MAX }, &AtomicBool::new(false));
        match attended.map_or_else(Stop::Interrupt, run) {
            Stop::Watched | Stop::Called => {}
            Stop::Interrupt(Interrupt::End(ending)) => return Err(Some(*ending)),
            _ => return Err(None),
        }
    }
    state.progress.hooked_at = None;
    Ok(())
}

/// The address of `main`, for a state at the program's entry point. A program without libc has none.
fn find_main(runner: &mut Runner, entry: &State) -> Option<u64> {
    if let Some(site) = entry.machine.resolve(&"main".into()).first() {
        return Some(site.address);
    }
    let mut state = entry.clone();
    let own_code = entry.memory().region_at(entry.pc())?.range.clone();
    (0..BLOCKS_BEFORE_LIBC).find_map(|_| {
        state.progress.hooked_at = Some(state.progress.instructions);
        let one_block = state.progress.instructions + 1;
        runner.run(&mut state, one_block, &mut { i64::MAX }, &AtomicBool::new(false));
        let first = state.argument(0).ok()?.as_concrete()?;
        (own_code.contains(&first) && state.memory().check(first, 1, Access::Execute).is_ok()).then_some(first)
    })
}
