//! The engine's side of the host interface.

use std::ffi::OsStr;

use super::{Actor, Context};
use crate::ending::StopReason;
use crate::expr::Term;
use crate::linux::Place;
use crate::memory::{Bytes, Fault};
use crate::path::Interrupt;
use crate::plugin::{Delivery, Host, Level, ModuleInfo, View};
use crate::registers::{Bitness, Slot};
use crate::solver::Answer;
use crate::state::{DataCell, Named, State, Variable};
use crate::value::Value;

const LARGEST_RESERVATION: u64 = 1 << 40;

impl View for Context<'_> {
    fn state_id(&self) -> u64 {
        self.state.id()
    }

    fn is_retracing(&self) -> bool {
        self.state.path.is_retracing()
    }

    fn process_id(&self) -> u32 {
        self.state.machine.running().0
    }

    fn thread_id(&self) -> u32 {
        self.state.machine.running().1
    }

    fn bitness(&self) -> Bitness {
        self.state.bitness()
    }

    fn pc(&self) -> u64 {
        self.state.pc()
    }

    fn instructions(&self) -> u64 {
        self.state.instructions()
    }

    fn register(&self, register: Slot) -> Value {
        self.state.register(register)
    }

    fn argument(&self, position: usize) -> Result<Value, Fault> {
        self.state.argument(position)
    }

    fn load(&self, address: u64, size: usize) -> Result<Value, Fault> {
        self.state.memory().load(address, word_size(size))
    }

    fn read(&self, address: u64, length: usize) -> Result<Bytes, Fault> {
        self.state.memory().read(address, length)
    }

    fn read_file(&self, path: &OsStr) -> Option<Bytes> {
        self.state.read_file(path)
    }

    fn example(&self, value: &Value) -> u64 {
        value.eval(self.state.model())
    }

    fn example_bytes(&self, bytes: &Bytes) -> Vec<u8> {
        bytes.eval(self.state.model())
    }

    fn variables(&self) -> Vec<Variable> {
        self.state.variables()
    }

    fn has_named_variables(&self) -> bool {
        self.state.annex_says(|annex| !annex.named.is_empty())
    }

    fn conditions(&self) -> Vec<Term> {
        self.state.constraints().conditions()
    }

    fn modules(&self) -> Vec<ModuleInfo> {
        let modules = self.state.machine.modules().iter().enumerate();
        modules.map(|(position, module)| ModuleInfo::new(module, position == 0)).collect()
    }

    fn describe(&self, address: u64) -> Place {
        self.state.machine.describe(address)
    }

    fn symbol_address(&self, name: &str) -> Option<u64> {
        self.state.machine.symbol_address(name)
    }

    fn call_stack(&self) -> Vec<u64> {
        self.state.machine.call_stack(self.state.model())
    }

    fn waiting_states(&self) -> u64 {
        self.services.waiting
    }

    fn has_plugin(&self, name: &str) -> bool {
        self.services.roster.find(name).is_some()
    }

    fn may_hold(&mut self, condition: &Term) -> Option<bool> {
        if self.state.model().eval(condition) != 0 {
            return Some(true);
        }
        match self.solver.check(self.state.constraints(), condition) {
            Answer::Sat(_) => Some(true),
            Answer::Unsat => Some(false),
            Answer::Unknown => None,
        }
    }

    fn range(&mut self, value: &Value) -> Option<(u64, u64)> {
        let (constraints, term) = (self.state.constraints(), value.to_term(64));
        Some((self.solver.min(constraints, &term).ok()?, self.solver.max(constraints, &term).ok()?))
    }

    fn log(&mut self, level: Level, text: &str) {
        if !self.is_retracing()
            && let Err(error) = self.services.messages.write(self.state.id(), level, text)
        {
            self.fail(&error);
        }
    }

    fn note_incomplete(&mut self, reason: StopReason, detail: &str) {
        if !self.is_retracing() {
            self.services.shortfalls.note(reason, Some(self.state), Some(detail));
        }
    }

    fn fail(&mut self, message: &str) {
        self.services.roster.fail(self.actor, message);
    }

    fn linked_state(&self) -> Option<&State> {
        Some(self.state)
    }

    fn cell(&self) -> Option<&DataCell> {
        self.state.cell(self.actor.cell())
    }

    fn cell_mut(&mut self) -> &mut DataCell {
        self.state.cell_mut(self.actor.cell())
    }
}

fn word_size(size: usize) -> usize {
    assert!((1..=8).contains(&size), "a word has one to eight bytes, not {size}");
    size
}

impl Host for Context<'_> {
    fn set_register(&mut self, register: Slot, value: &Value) {
        self.state_mut().set_register(register, value.clone());
    }

    fn set_pc(&mut self, address: u64) {
        self.state_mut().registers_mut().pc = address;
    }

    fn store(&mut self, address: u64, size: usize, value: &Value) -> Result<(), Fault> {
        self.state_mut().memory_mut().store(address, word_size(size), value.clone())
    }

    fn write(&mut self, address: u64, bytes: &Bytes) -> Result<(), Fault> {
        self.state_mut().memory_mut().write(address, bytes)
    }

    fn patch(&mut self, address: u64, bytes: &Bytes) -> Result<(), Fault> {
        // A patch makes all code be checked again, which a plain write does not.
        self.write(address, bytes).or_else(|_| self.state_mut().memory_mut().patch(address, bytes))
    }

    fn reserve(&mut self, size: u64) -> u64 {
        assert!(size <= LARGEST_RESERVATION, "cannot reserve {size} bytes");
        self.state_mut().reserve(size).unwrap_or(0)
    }

    fn write_file(&mut self, path: &OsStr, content: &Bytes) -> bool {
        self.state_mut().write_file(path, content.clone()).is_ok()
    }

    fn symbolic_bytes(&mut self, example: &[u8]) -> Bytes {
        self.state_mut().symbolic_like(example)
    }

    fn name_variable(&mut self, name: &str, bytes: &Bytes) {
        let named = Named { name: name.into(), serial: self.services.variables_named, bytes: bytes.clone() };
        self.services.variables_named += 1;
        self.state_mut().annex_mut().named.push_front_mut(named);
    }

    fn mark_unreplayable(&mut self) {
        self.state.annex_mut().is_unreplayable = true;
    }

    fn is_forking(&mut self) -> bool {
        !self.state.annex_says(|annex| annex.follows_example)
    }

    fn set_forking(&mut self, is_allowed: bool) {
        self.state.annex_mut().follows_example = !is_allowed;
    }

    fn set_atomic(&mut self, is_atomic: bool) {
        self.state.annex_mut().is_atomic = is_atomic;
    }

    fn set_merge_group(&mut self, is_open: bool) {
        self.state.annex_mut().is_in_merge_group = is_open;
    }

    fn pause(&mut self) {
        self.services.wants_pause |= !self.is_retracing();
    }

    fn recorded_choice(&mut self) -> Option<u64> {
        self.decider().scripted_word()
    }

    fn record_choice(&mut self, choice: u64) {
        self.decider().consult(|_, _| choice);
    }

    fn branch(&mut self, condition: &Term) -> Result<bool, Interrupt> {
        self.decider().branch(condition)
    }

    fn pin(&mut self, value: &Value) -> Result<u64, Interrupt> {
        self.decider().pin(value)
    }

    fn assume(&mut self, condition: &Term) -> Result<bool, Interrupt> {
        self.decider().assume(condition)
    }

    fn concretize(&mut self, value: &Value) -> Result<u64, Interrupt> {
        let Value::Symbolic(term) = value else { return Ok(self.example(value)) };
        let example = self.decider().example(term);
        if !self.is_retracing() && self.may_hold(&term.not_equals(example)) != Some(false) {
            self.note_incomplete(StopReason::Pinned, "a symbolic value was replaced by one example");
        }
        self.assume(&term.equals(example)).map(|_| example)
    }

    fn fork(&mut self) -> Result<bool, Interrupt> {
        // A variable of its own carries the choice, so that it is in the model and the log like any branch.
        let coin = self.symbolic_bytes(&[0]).byte(0).to_term(8);
        self.branch(&coin.not_equals(0))
    }

    fn send(&mut self, plugin: &str, address: u64, size: u64) -> Result<Delivery, Interrupt> {
        let Some(number) = self.services.roster.find(plugin) else { return Ok(Delivery::NoSuchPlugin) };
        let sender = std::mem::replace(&mut self.actor, Actor::Plugin(number));
        let taken = self.with_plugin(|plugin, host| plugin.on_command(host, address, size));
        self.actor = sender;
        Ok(if taken.transpose()? == Some(true) { Delivery::Done } else { Delivery::Refused })
    }
}
