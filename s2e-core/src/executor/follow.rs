//! Follows a state through the code that plugins watch.
//!
//! The processor halts once at each new block, for the plugins to say what they want in it. A block in which they want
//! nothing is released, and runs as if there were no plugins. Any other is entered through here each time, and a
//! [`Cursor`] in the state keeps its place, so that an instruction that forks and starts again is not a new block.

use std::rc::Rc;

use super::dispatch::Stage;
use super::engine::Engine;
use super::requests::GUEST_INSTRUCTION_LENGTH;
use super::runner::Stop;
use crate::expr::Term;
use crate::ir::{self, Destination, Exit, JumpKind};
use crate::linux::Module;
use crate::path::Interrupt;
use crate::plugin::{Access, Block, BlockExit, Call, Events, Host, ModuleInfo, Plugin, Return, Syscall};
use crate::state::{State, StateData};
use crate::value::Value;
use crate::x86::reg;

/// What a watched block or instruction costs, in compiled instructions.
const EVENT_COST: i64 = 200;

/// A block, and what the plugins want in it.
struct Watched {
    block: Block,
    /// Of each instruction, and then the end of the block.
    addresses: Vec<u64>,
    /// For each plugin.
    wanted: Vec<Events>,
    /// For each instruction, and in that for each plugin.
    wanted_at: Vec<Vec<Events>>,
    /// What anybody wants.
    all: Events,
}

/// What the last instruction did, which the plugins have yet to hear.
#[derive(Clone)]
enum Arrival {
    Call(Call, Rc<Watched>),
    /// Without a block, a hook or a plugin has skipped the function.
    Return(Return, Option<Rc<Watched>>),
    Syscall(Rc<Syscall>),
}

/// Where a state is in the watched code.
#[derive(Clone, Default)]
pub(super) struct Cursor {
    /// The block that it is in, and the number of instructions that the path had run before it.
    inside: Option<(Rc<Watched>, u64)>,
    /// The last block with a block event that it has left.
    previous: Option<u64>,
    arrival: Option<Arrival>,
    /// The modules that the plugins know of, and a code version at which they were right.
    modules: Option<(Rc<[Module]>, u64)>,
}

impl StateData for Cursor {
    fn merge(&mut self, other: &Self, _: &Term) -> bool {
        let block = |cursor: &Self| cursor.inside.as_ref().map(|(watched, _)| watched.block);
        block(self) == block(other) && self.arrival.is_none() && other.arrival.is_none()
    }
}

impl Cursor {
    #[inline]
    fn of(state: &State) -> Option<&Self> {
        state.cell(0)?.get()
    }

    #[inline]
    pub fn of_mut(state: &mut State) -> &mut Self {
        state.cell_mut(0).get_mut()
    }

    fn leave(&mut self) {
        if let Some((watched, _)) = self.inside.take().filter(|(watched, _)| watched.all.contains(Events::BLOCKS)) {
            self.previous = Some(watched.block.address);
        }
    }

    /// A hook or a plugin has sent the path elsewhere.
    pub fn jump(&mut self, skipped: Option<Return>) {
        self.leave();
        self.arrival = skipped.map(|from| Arrival::Return(from, None));
    }

    pub fn return_from_kernel(&mut self, call: Syscall) {
        self.arrival = Some(Arrival::Syscall(Rc::new(call)));
    }
}

impl Engine {
    /// Runs `state` a little further, with the events on the way. [`Stop::Called`] says that it can go on.
    pub(super) fn follow(&mut self, state: &mut State, slice: &mut i64) -> Result<Stop, Interrupt> {
        if self.plugins.wants(Events::MODULES) {
            self.announce_modules(state);
        }
        if self.plugins.wants(Events::START) && !state.progress.is_started {
            self.announce_start(state)?;
        }
        let most = self.most_instructions;
        let inside = if self.plugins.wants(Events::CODE | Events::SYSCALLS) { self.catch_up(state)? } else { None };
        let Some((watched, position)) = inside else {
            return Ok(self.runner.run(state, most, slice, &self.alarm.flag));
        };
        if *slice <= 0 || state.instructions() >= most || self.alarm.reason().is_some() {
            return Ok(Stop::Budget);
        }
        // The hook may be newer than the block.
        if state.progress.hooked_at != Some(state.instructions()) && self.runner.processor.is_watched(state.pc()) {
            return Ok(Stop::Watched);
        }
        *slice -= EVENT_COST;
        self.run_inside(state, &watched, position, slice)
    }

    /// Lets the kernel switch threads and deliver signals, once the plugins have heard of the last instruction.
    #[cold]
    pub(super) fn attend(&mut self, state: &mut State) -> Result<(), Interrupt> {
        if !self.plugins.wants(Events::CODE | Events::SYSCALLS) {
            return self.runner.attend(state);
        }
        self.catch_up(state)?;
        let before = state.pc();
        let result = self.runner.attend(state);
        if state.pc() != before {
            Cursor::of_mut(state).jump(None);
        }
        result
    }

    /// Tells the plugins what the last instruction did, so that nothing of it is left in the cursor.
    pub(super) fn finish_instruction(&mut self, state: &mut State) -> Result<(), Interrupt> {
        if self.plugins.wants(Events::CODE | Events::SYSCALLS) { self.catch_up(state).map(drop) } else { Ok(()) }
    }

    fn announce_start(&mut self, state: &mut State) -> Result<(), Interrupt> {
        let is_wanted = |_, events: Events| events.contains(Events::START);
        self.plugins
            .offer(state, &mut self.runner.solver, (Stage::Start, 0), is_wanted, |it, host| it.on_start(host))?;
        state.progress.is_started = true;
        Ok(())
    }

    pub(super) fn announce_modules(&mut self, state: &mut State) {
        let (known, version) = (Cursor::of(state).and_then(|it| it.modules.as_ref()), state.memory().code_version());
        if known.is_some_and(|(_, checked)| *checked == version) {
            return;
        }
        let before = known.map_or_else(Rc::default, |(modules, _)| modules.clone());
        let now: Rc<[Module]> = state.machine.modules().into();
        Cursor::of_mut(state).modules = Some((now.clone(), version));
        let missing = |these: &[Module], others: &[Module]| -> Vec<_> {
            let missing = these.iter().enumerate().filter(|(_, module)| !others.contains(module));
            missing.map(|(position, module)| ModuleInfo::new(module, position == 0)).collect()
        };
        let solver = &mut self.runner.solver;
        for module in missing(&before, &now) {
            self.plugins.notify(state, solver, Events::MODULES, |plugin, view| plugin.on_module_unload(view, &module));
        }
        for module in missing(&now, &before) {
            self.plugins.notify(state, solver, Events::MODULES, |plugin, view| plugin.on_module_load(view, &module));
        }
    }

    /// Moves the cursor to where `state` is, and reports how it got there. Gives the block and the position in it, if
    /// the state is still inside one.
    fn catch_up(&mut self, state: &mut State) -> Result<Option<(Rc<Watched>, usize)>, Interrupt> {
        if let Some((watched, start)) = Cursor::of(state).and_then(|cursor| cursor.inside.clone()) {
            let (position, count) = ((state.instructions() - start) as usize, watched.wanted_at.len());
            if position < count && watched.addresses[position] == state.pc() {
                return Ok(Some((watched, position)));
            }
            let (from, target, return_address) = (watched.block.last, state.pc(), watched.block.end());
            let cursor = Cursor::of_mut(state);
            cursor.leave();
            if position == count && watched.all.contains(Events::CALLS) {
                cursor.arrival = Some(match watched.block.exit {
                    BlockExit::Return => Arrival::Return(Return { from, target }, Some(watched)),
                    _ => Arrival::Call(Call { from, target, return_address }, watched),
                });
            }
        }
        while let Some(arrival) = Cursor::of(state).and_then(|cursor| cursor.arrival.clone()) {
            if !self.announce_arrival(state, &arrival)? {
                Cursor::of_mut(state).arrival = None;
            } else if state.instructions() >= self.most_instructions || self.alarm.reason().is_some() {
                break;
            }
        }
        Ok(None)
    }

    fn announce_arrival(&mut self, state: &mut State, arrival: &Arrival) -> Result<bool, Interrupt> {
        let is_wanted = |number: usize, events: Events| match arrival {
            Arrival::Call(_, watched) | Arrival::Return(_, Some(watched)) => {
                watched.wanted[number].contains(Events::CALLS)
            }
            Arrival::Return(_, None) => events.contains(Events::CALLS),
            Arrival::Syscall(_) => events.contains(Events::SYSCALLS),
        };
        self.plugins.offer(state, &mut self.runner.solver, (Stage::Arrival, 0), is_wanted, |plugin, host| match arrival
        {
            Arrival::Call(call, _) => plugin.on_call(host, call),
            Arrival::Return(from, _) => plugin.on_return(host, from),
            Arrival::Syscall(call) => {
                let result = host.register(reg::RAX);
                plugin.on_syscall_return(host, call, &result)
            }
        })
    }

    /// For a state at the start of a block whose hooks have run.
    pub(super) fn enter_block(&mut self, state: &mut State) {
        if Cursor::of(state).is_some_and(|cursor| cursor.inside.is_some()) {
            return;
        }
        let (block, note) = self.runner.processor.inspect(&state.machine.registers, &state.machine.memory);
        let watched = match note.and_then(|note| note.downcast().ok()) {
            Some(watched) => watched,
            None => {
                let addresses = block.instructions.iter().map(|instruction| instruction.address).collect();
                let outline = outline(block, state);
                let watched = Rc::new(self.translate(state, outline, addresses));
                let machine = &state.machine;
                self.runner.processor.annotate(
                    &machine.registers,
                    &machine.memory,
                    watched.clone(),
                    !watched.all.is_empty(),
                );
                watched
            }
        };
        if !watched.all.is_empty() {
            Cursor::of_mut(state).inside = Some((watched, state.instructions()));
        }
    }

    /// Asks the plugins what they want in a new block.
    fn translate(&mut self, state: &mut State, block: Block, mut addresses: Vec<u64>) -> Watched {
        let (roster, solver) = (self.plugins.services.roster.clone(), &mut self.runner.solver);
        let mut wanted = vec![Events::empty(); roster.len()];
        let mut wanted_at = vec![wanted.clone(); addresses.len()];
        let mut possible = Events::CODE;
        possible
            .set(Events::CALLS, matches!(block.exit, BlockExit::Call | BlockExit::IndirectCall | BlockExit::Return));
        // Where no instruction can be fetched there is no block.
        for number in roster.subscribers(Events::CODE | Events::TRANSLATIONS).filter(|_| block.size > 0) {
            let chosen = self.plugins.show(state, solver, number, |plugin, view| plugin.on_translate(view, &block));
            let chosen = chosen.unwrap_or_default() & roster.events(number) & possible;
            wanted[number] = chosen - Events::IN_BLOCK;
            for (&address, here) in addresses.iter().zip(&mut wanted_at).filter(|_| chosen.intersects(Events::IN_BLOCK))
            {
                let narrowed =
                    self.plugins.show(state, solver, number, |it, view| it.on_translate_instruction(view, address));
                here[number] = narrowed.unwrap_or_default() & chosen & Events::IN_BLOCK;
                wanted[number] |= here[number];
            }
        }
        addresses.push(block.end());
        Watched { block, addresses, all: wanted.iter().copied().collect(), wanted, wanted_at }
    }

    /// Runs the whole of a watched block, or its next instruction.
    fn run_inside(
        &mut self,
        state: &mut State,
        watched: &Watched,
        position: usize,
        slice: &mut i64,
    ) -> Result<Stop, Interrupt> {
        let (solver, before) = (&mut self.runner.solver, state.instructions());
        if position == 0 && watched.all.contains(Events::BLOCKS) {
            let previous = Cursor::of(state).and_then(|cursor| cursor.previous);
            let is_wanted = |number: usize, _| watched.wanted[number].contains(Events::BLOCKS);
            let on_block =
                |plugin: &mut dyn Plugin, host: &mut dyn Host| plugin.on_block(host, &watched.block, previous);
            if self.plugins.offer(state, solver, (Stage::Block, 0), is_wanted, on_block)? {
                return Ok(Stop::Called);
            }
        }
        let stop = if position == 0 && !watched.all.intersects(Events::IN_BLOCK) {
            self.runner.run(state, before + 1, slice, &self.alarm.flag)
        } else {
            self.run_instruction(state, watched, position, slice)?
        };
        Ok(if matches!(stop, Stop::Budget) { Stop::Called } else { stop })
    }

    fn run_instruction(
        &mut self,
        state: &mut State,
        watched: &Watched,
        position: usize,
        slice: &mut i64,
    ) -> Result<Stop, Interrupt> {
        let (pc, next, before) = (state.pc(), watched.addresses[position + 1], state.instructions());
        let wanted = &watched.wanted_at[position];
        let wants = |event| move |number: usize, _| wanted[number].contains(event);
        let anybody_wants = |event| wanted.iter().any(|events| events.contains(event));
        let turn = (Stage::Instruction, 0);
        if self.plugins.offer(state, &mut self.runner.solver, turn, wants(Events::INSTRUCTIONS), |it, host| {
            it.on_instruction(host, pc, next)
        })? {
            return Ok(Stop::Called);
        }
        if anybody_wants(Events::MEMORY) {
            for (item, (access, _)) in self.accesses(state, false)?.enumerate() {
                let (solver, turn) = (&mut self.runner.solver, (Stage::Memory, item));
                if self
                    .plugins
                    .offer(state, solver, turn, wants(Events::MEMORY), |it, host| it.on_memory(host, &access))?
                {
                    return Ok(Stop::Called);
                }
            }
        }
        let values = anybody_wants(Events::MEMORY_VALUES).then(|| self.accesses(state, true)).transpose()?;
        let stop = self.runner.step(state, slice, &self.alarm.flag);
        for (access, value) in
            values.into_iter().flatten().filter(|_| state.instructions() > before).collect::<Vec<_>>()
        {
            for number in (0..wanted.len()).filter(|&number| wanted[number].contains(Events::MEMORY_VALUES)) {
                if let Some(value) = &value {
                    self.plugins.show(state, &mut self.runner.solver, number, |it, view| {
                        it.on_memory_value(view, &access, value)
                    });
                }
            }
        }
        Ok(stop)
    }

    fn accesses(
        &mut self,
        state: &mut State,
        with_values: bool,
    ) -> Result<impl Iterator<Item = (Access, Option<Value>)> + use<>, Interrupt> {
        let (pc, planned) = (state.pc(), self.runner.rehearse(state, with_values)?);
        Ok(planned
            .into_iter()
            .map(move |it| (Access { pc, address: it.address, size: it.size, is_write: it.is_write }, it.value)))
    }
}

/// What plugins see of a lifted block.
fn outline(block: &ir::Block, state: &State) -> Block {
    let last = block.instructions[block.instructions.len() - 1].address;
    let mut size = block.end.wrapping_sub(block.address) as u32;
    let exit = match block.exit {
        _ if block.can_skip() => BlockExit::Repeat,
        Exit::Jump(Destination::Direct(target), JumpKind::Plain) if target == block.end => BlockExit::Next,
        Exit::Jump(Destination::Direct(_), JumpKind::Plain) => BlockExit::Jump,
        Exit::Jump(Destination::Computed(_), JumpKind::Plain) => BlockExit::IndirectJump,
        Exit::Jump(Destination::Direct(_), JumpKind::Call) => BlockExit::Call,
        Exit::Jump(Destination::Computed(_), JumpKind::Call) => BlockExit::IndirectCall,
        Exit::Jump(_, JumpKind::Return) => BlockExit::Return,
        Exit::Branch(..) => BlockExit::Branch,
        Exit::Syscall => BlockExit::Syscall,
        _ => BlockExit::Trap,
    };
    if state.guest_instruction().is_some() {
        size = GUEST_INSTRUCTION_LENGTH as u32;
    }
    Block { address: block.address, last, size, instructions: block.instructions.len() as u32, exit }
}
