//! Runs a few instructions on one chosen tier, for the tests that compare the tiers with the host CPU.

use std::sync::atomic::AtomicBool;

use crate::ending::{Ending, Outcome};
use crate::expr::Term;
use crate::interpret::{Cpu, Event};
use crate::memory::{Bytes, Memory};
use crate::path::{Decider, Interrupt, Path};
use crate::processor::{Budget, Halt, Processor};
use crate::registers::{Registers, Slot};
use crate::solver::Solver;
use crate::x86::reg;

/// Writable regions up to this size are made symbolic.
const LARGEST_SYMBOLIC_REGION: u64 = 2 * 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    Interpreted,
    /// The registers and the writable memory are variables, and the path follows their concrete values.
    Symbolic,
    Compiled,
}

/// Runs from the program counter until it is `until`, or the path ends.
pub(crate) fn run(route: Route, registers: &mut Registers, memory: &mut Memory, until: u64) -> Option<Ending> {
    let mut path = Path::default();
    if route == Route::Symbolic {
        make_symbolic(registers, memory, &mut path);
    }
    let mut processor =
        if route == Route::Compiled { Processor::compiling_after(0) } else { Processor::never_compiling() };
    processor.watch(until);
    let ending = follow_model(&mut processor, registers, memory, &mut path, until);
    if route == Route::Symbolic {
        make_concrete(registers, memory, &path);
    }
    ending
}

fn follow_model(
    processor: &mut Processor,
    registers: &mut Registers,
    memory: &mut Memory,
    path: &mut Path,
    until: u64,
) -> Option<Ending> {
    // A cancelled solver gives up on the other side of each branch, which is not followed anyway.
    let mut solver = Solver::new();
    solver.set_cancel(AtomicBool::new(true).into());
    let mut budget = Budget { retired: 0, most_retired: 1 << 20, slice: i64::MAX, reported: None };
    while registers.pc != until {
        let mut cpu = Cpu { registers, memory, decider: Decider::new(path, &mut solver), is_secret: &|_, _| false };
        match processor.run(&mut cpu, &mut budget, &AtomicBool::new(false)) {
            Halt::Watched => budget.reported = Some(budget.retired),
            Halt::Event(Event::Branch { fork, taken, .. }) => {
                registers.pc = if fork.side { taken } else { registers.pc };
                path.split(None, fork, 0);
            }
            Halt::Event(Event::Interrupt(Interrupt::Fork(fork))) => path.split(None, fork, 0),
            Halt::Event(Event::Interrupt(Interrupt::End(ending))) => return Some(*ending),
            Halt::Event(Event::Exception(it)) => return Some(Ending::new(Outcome::Signal(it.signal), it.detail)),
            Halt::Event(Event::Syscall(_)) | Halt::Budget => panic!("the code did not get to {until:#x}"),
        }
    }
    None
}

fn small_writable_regions(memory: &Memory) -> Vec<(u64, usize)> {
    let regions = memory.regions().iter().filter(|region| region.permissions.write && !region.permissions.execute);
    let sized = regions.map(|region| (region.range.start, region.range.end - region.range.start));
    sized.filter(|&(_, size)| size <= LARGEST_SYMBOLIC_REGION).map(|(start, size)| (start, size as usize)).collect()
}

fn make_symbolic(registers: &mut Registers, memory: &mut Memory, path: &mut Path) {
    let mut count = 0;
    let mut variable = |value: u64| {
        path.constraints_mut().prefer(count, value);
        count += 1;
        Term::variable(count - 1, 64)
    };
    for slot in
        (0..16).map(Slot).chain(Slot::FLAGS_OPERANDS).chain((0..16).flat_map(reg::ymm)).chain((0..8).flat_map(reg::st))
    {
        registers.set(slot, variable(registers.word(slot)));
    }
    for (start, size) in small_writable_regions(memory) {
        let (concrete, mut symbolic) = (memory.read(start, size).unwrap(), Bytes::default());
        (0..size).step_by(8).for_each(|at| symbolic.push(variable(concrete.word(at, 8).as_concrete().unwrap()), 8));
        memory.write(start, &symbolic).unwrap();
    }
}

fn make_concrete(registers: &mut Registers, memory: &mut Memory, path: &Path) {
    for slot in (0..Slot::COUNT as u8).map(Slot) {
        registers.set(slot, registers.get(slot).eval(path.model()));
    }
    for (start, size) in small_writable_regions(memory) {
        let bytes = memory.read(start, size).unwrap().eval(path.model());
        memory.write(start, &bytes.into()).unwrap();
    }
}
