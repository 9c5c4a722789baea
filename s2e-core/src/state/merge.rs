//! Joins two states of a merge region into one that stands for the inputs of both.

use super::State;
use crate::expr::node::Kind;
use crate::expr::{BinaryOp, Term};
use crate::interpret::{Cpu, Interpreter, is_pointer};
use crate::memory::Difference;
use crate::path::Decider;
use crate::registers::Slot;
use crate::solver::Solver;
use crate::value::Value;
use crate::x86::{self, reg};

/// States that differ in more words of memory stay apart.
const MOST_DIFFERENCES: usize = 4096;
/// So far below the stack pointer, memory holds little but what calls have left behind.
const DEAD_STACK: u64 = 1 << 20;

impl State {
    /// Makes this state stand for `other` too, which is at the same instruction. If it cannot, it returns false and means
    /// what it did before. Unless `is_wanted`, it also keeps apart states that would be slower together.
    pub(crate) fn merge(&mut self, other: &mut Self, is_wanted: bool, tools: (&mut Interpreter, &mut Solver)) -> bool {
        self.try_merge(other, is_wanted, tools).is_some()
    }

    fn try_merge(&mut self, other: &mut Self, is_wanted: bool, tools: (&mut Interpreter, &mut Solver)) -> Option<()> {
        let is_alike = self.machine.has_kernel_of(&other.machine)
            && self.variables == other.variables
            && self.has_annex_of(other)
            && reg::fixed_in_a_merge().all(|slot| self.register(slot) == other.register(slot));
        is_alike.then_some(())?;
        let differences = self.memory().differences(other.memory(), MOST_DIFFERENCES)?;
        (!differences.iter().any(|difference| self.must_stay_concrete(other, difference, is_wanted))).then_some(())?;
        let is_secret =
            |state: &Self, slot| state.register(slot).as_concrete().is_some_and(|it| state.machine.is_secret(it));
        let differs = |&slot: &Slot| self.register(slot) != other.register(slot);
        // Flags that are never read may hold leftovers, which depend on the tier that ran.
        let registers = Slot::all().filter(|slot| !Slot::FLAGS_OPERANDS.contains(slot));
        (!registers.filter(differs).any(|slot| is_secret(self, slot) || is_secret(other, slot))).then_some(())?;

        let parting = self.path.parting(&other.path)?;
        self.merge_plugin_data(other, &parting.selector).then_some(())?;
        if self.register(Slot::FLAGS_KIND) != other.register(Slot::FLAGS_KIND) {
            let (interpreter, solver) = tools;
            self.spell_out_flags(interpreter, solver);
            other.spell_out_flags(interpreter, solver);
        }
        self.merge_registers(other, &parting.selector);
        for Difference { address, size, values } in differences {
            let joined = choose(&parting.selector, values.map(|value| value.to_term(size as u32 * 8)));
            self.memory_mut().store(address, size, joined).expect("it differs because it was written");
        }
        self.path.join(&other.path, parting);
        let (mine, theirs) = (&mut self.progress, other.progress);
        mine.reached_new_code |= theirs.reached_new_code;
        mine.was_hijacked |= theirs.was_hijacked;
        Some(())
    }

    /// A secret that turns symbolic would look like a guess at it. Code and pointers would soon make the path fork again.
    fn must_stay_concrete(&self, other: &Self, difference: &Difference, is_wanted: bool) -> bool {
        let (stack, size) = (self.stack_pointer(), self.word_size());
        if self.memory().region_at(difference.address).is_some_and(|region| region.permissions.execute) {
            return true;
        } else if (1..DEAD_STACK).contains(&stack.wrapping_sub(difference.address)) {
            return false;
        }
        let word =
            |state: &Self| state.memory().load(difference.address & !(size as u64 - 1), size).ok()?.as_concrete();
        let words = [word(self), word(other)];
        words.iter().flatten().any(|&word| self.machine.is_secret(word))
            || matches!(words, [Some(a), Some(b)] if !is_wanted && is_pointer(self.memory(), [a, b]))
    }

    /// Replaces the operation that last set the flags by the flags themselves.
    fn spell_out_flags(&mut self, interpreter: &mut Interpreter, solver: &mut Solver) {
        let (machine, decider) = (&mut self.machine, Decider::new(&mut self.path, solver));
        let kind = machine.registers.word(Slot::FLAGS_KIND) as u16;
        let block = x86::spell_out_flags(kind, machine.registers.pc, machine.bitness());
        let (registers, memory) = (&mut machine.registers, &mut machine.memory);
        interpreter.run(&block, &mut Cpu { registers, memory, decider, is_secret: &|_, _| false });
    }

    fn merge_registers(&mut self, other: &mut Self, selector: &Term) {
        if self.register(Slot::STICKY) != other.register(Slot::STICKY) {
            for registers in [&mut self.machine.registers, &mut other.machine.registers] {
                registers.add_sticky_term(&Term::constant(registers.word(Slot::STICKY), 32));
                registers.set_word(Slot::STICKY, 0);
            }
        }
        for slot in Slot::all() {
            let values = [self.register(slot), other.register(slot)];
            if values[0] != values[1] {
                let bits = |value: &Value| match value {
                    Value::Concrete(word) => (u64::BITS - word.leading_zeros()).next_power_of_two().max(32),
                    Value::Symbolic(term) => term.width(),
                };
                let width = bits(&values[0]).max(bits(&values[1]));
                self.set_register(slot, choose(selector, values.map(|value| value.to_term(width))));
            }
        }
    }
}

/// The first of `arms` where `selector` holds, and else the second.
///
/// A counter that one side has raised becomes a sum. As a choice it would mention its old value twice, and so double
/// in size with each round of a loop.
fn choose(selector: &Term, [first, second]: [Term; 2]) -> Term {
    let width = first.width();
    for op in [BinaryOp::Add, BinaryOp::Xor, BinaryOp::Or] {
        let readings = |arm: &Term| {
            let whole = Some([arm.clone(), Term::constant(0, width)]);
            match arm.kind() {
                Kind::Binary(own, a, b) if *own == op => {
                    [whole, Some([a.clone(), b.clone()]), Some([b.clone(), a.clone()])]
                }
                _ => [whole, None, None],
            }
        };
        for [shared, rest] in readings(&first).into_iter().flatten().filter(|[shared, _]| !shared.is_closed()) {
            if let Some([_, other]) = readings(&second).into_iter().flatten().find(|[theirs, _]| *theirs == shared) {
                return Term::binary(op, &shared, &Term::ite(selector, &rest, &other));
            }
        }
    }
    Term::ite(selector, &first, &second)
}
