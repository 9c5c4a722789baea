//! Jumps to symbolic addresses.

use super::address::{faulting_example, lies_in, prefer_always_unmapped, spans};
use super::{Cpu, Event, Exception};
use crate::ending::Signal;
use crate::expr::Term;
use crate::memory::Access;
use crate::registers::Slot;
use crate::solver::Answer;

/// A jump that can leave the code and has more targets than this is under the input's control.
const MOST_WILD_TARGETS: usize = 512;

/// Where the jump goes on this path. Each target in code gets a path, and all the others are one crash.
pub(super) fn target(cpu: &mut Cpu, target: &Term) -> Result<u64, Event> {
    if cpu.decider.values_counted(target) == 0 {
        let code = spans(cpu.memory, |region| region.refusal(Access::Execute).is_none());
        let in_code = Term::any(code.iter().map(|span| lies_in(target, 1, span)));
        let is_wild = cpu.decider.consult(|solver, known| {
            let can_miss = matches!(solver.check(known, &!&in_code), Answer::Sat(_));
            let many = |values: Vec<u64>| values.len() > MOST_WILD_TARGETS;
            (can_miss && solver.values(known, target, MOST_WILD_TARGETS + 1).is_ok_and(many)).into()
        });
        if is_wild != 0 && cpu.decider.assume(&!&in_code)? {
            prefer_always_unmapped(cpu, target);
            cpu.registers.set(Slot::FAULT_ADDRESS, target.clone());
            let address = cpu.decider.example(target);
            let detail = format!("the input controls this jump, and sends it to {address:#x}");
            let fault = cpu.memory.check(address, 1, Access::Execute).err();
            return Err(Exception { controls_pc: true, fault, ..Exception::new(Signal::SEGV, detail) }.into());
        }
        if !cpu.decider.branch(&in_code)? {
            return Ok(faulting_example(cpu, target, 1, false, Access::Execute)?);
        }
    }
    Ok(cpu.decider.pin_term(target)?)
}
