//! One path: a machine, and what is known about its input.

mod annex;
mod charset;
mod input;
mod merge;
mod seeds;

use std::borrow::Cow;
use std::path::Path as FilePath;
use std::rc::Rc;

pub(crate) use annex::Named;
pub use annex::{DataCell, StateData};
pub use charset::{Charset, UnknownCharset};
pub(crate) use input::{Input, OpenArgument};
pub use input::{TestCase, Variable};

use crate::bypass::{Glance, argument_registers};
use crate::expr::{Model, Term};
use crate::linux::{Machine, Stream};
use crate::memory::{Backing, Bytes, Fault, Memory, PAGE_SIZE, Permissions};
use crate::path::{Decider, Decisions, Interrupt, Path};
use crate::registers::{Registers, Slot};
use crate::solver::{Constraints, Solver, Unknown};
use crate::value::Value;
use crate::x86::{Bitness, reg};

/// A test has no more of what was sent to a peer.
const LONGEST_REPLY: usize = 1 << 20;

/// A program at one point of one path. Cloning it is cheap.
///
/// [`Program::start`](crate::Program::start) makes one for a whole program or one of its functions, and
/// [`State::from_code`] for raw machine code.
#[derive(Clone)]
pub struct State {
    pub(crate) machine: Machine,
    pub(crate) path: Path,
    pub(crate) input: Rc<Input>,
    /// How many variables it has made.
    pub(crate) variables: u32,
    pub(crate) progress: Progress,
    pub(crate) annex: Option<Rc<annex::Annex>>,
}

/// What the executor notes about a state.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub id: u64,
    /// Which of the first states of the run it descends from. Only workers keep this.
    pub origin: u32,
    /// The executor that starts with it must not number it.
    pub keeps_id: bool,
    /// Plugins have seen it, or an ancestor, start.
    pub is_started: bool,
    pub instructions: u64,
    /// The first hook or handler that has not run: the value of `instructions`, and its turn before that instruction.
    pub next_turn: (u64, u64),
    /// The value of `instructions` at which the hooks of the program counter have run.
    pub hooked_at: Option<u64>,
    /// How many chunks of standard output and standard error have been searched.
    pub searched_output: [usize; 2],
    /// It was the first to run some code, and no test has been given credit for that.
    pub reached_new_code: bool,
    /// The fork that is making it is on a value that is new there.
    pub is_new_case: bool,
    /// A return to [`State::last_return_address`] is its regular end.
    pub expects_return: bool,
    /// It has outlived a jump that the input can send almost anywhere, in a handler or in another process.
    pub was_hijacked: bool,
    /// Its input is a seed.
    pub is_seeded: bool,
    /// How far it was from a goal when that was last known.
    pub distance: Option<u32>,
}

impl State {
    pub(crate) fn new(machine: Machine) -> Self {
        let (path, input, progress) = Default::default();
        Self { machine, path, input, variables: 0, progress, annex: None }
    }

    /// A state that calls x86-64 machine code, which is placed at `address`, with a stack and nothing else.
    ///
    /// ```
    /// use s2e_core::{Executor, Outcome, State, x86::reg};
    ///
    /// // lea eax, [rdi + 5]; ret
    /// let mut state = State::from_code(&[0x8d, 0x47, 0x05, 0xc3], 0x1000)?;
    /// state.set_argument(0, 37)?;
    /// let path = Executor::new(state).next().unwrap()?;
    /// assert_eq!(path.outcome(), Outcome::Returned);
    /// assert_eq!(path.state().register(reg::RAX).as_concrete(), Some(42));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_code(code: &[u8], address: u64) -> Result<Self, Fault> {
        let mut state = Self::new(Machine::bare());
        let end = address.saturating_add(code.len() as u64).min(1 << 47);
        let pages = (address - address % PAGE_SIZE).min(1 << 47)..end.next_multiple_of(PAGE_SIZE);
        state.machine.memory.map(pages, Permissions::READ_EXECUTE, Backing::Zeros);
        state.machine.memory.patch(address, &code.into())?;
        state.call(address)?;
        Ok(state)
    }

    /// Enters the function at `address`, so that the path ends when it returns.
    pub(crate) fn call(&mut self, address: u64) -> Result<(), Fault> {
        // Room for arguments on the stack, and the alignment that a call leaves.
        let stack = (self.stack_pointer().wrapping_sub(1024) & !15).wrapping_sub(self.word_size() as u64);
        self.machine.memory.store(stack, self.word_size(), self.last_return_address())?;
        self.set_register(reg::RSP, stack);
        self.machine.registers.pc = address;
        self.progress.expects_return = true;
        Ok(())
    }

    /// Where a function that a state starts in returns to. Linux maps nothing there.
    fn last_return_address(&self) -> u64 {
        match self.bitness() {
            Bitness::Bits32 => 0xffff_edea,
            Bitness::Bits64 => 0xffff_8000_dead_0000,
        }
    }

    /// Whether the function that [`Self::call`] entered has returned.
    pub(crate) fn has_returned(&self) -> bool {
        self.pc() == self.last_return_address()
    }

    /// The mode of the running process, which tells how wide a pointer is.
    #[inline]
    pub fn bitness(&self) -> Bitness {
        self.machine.bitness()
    }

    fn word_size(&self) -> usize {
        self.bitness().bytes()
    }

    /// The stack pointer for the path's own input.
    pub(crate) fn stack_pointer(&self) -> u64 {
        self.register(reg::RSP).eval(self.model())
    }

    /// Its number in its run. The first state is 0. At a fork a state keeps its id, and the new one gets a higher one.
    pub fn id(&self) -> u64 {
        self.progress.id
    }

    /// Gives the state an id that it keeps in a new executor, such as that of the state whose path it retraces.
    pub fn set_id(&mut self, id: u64) {
        (self.progress.id, self.progress.keeps_id) = (id, true);
    }

    /// The address of the next instruction.
    pub fn pc(&self) -> u64 {
        self.machine.registers.pc
    }

    /// The content of a register. [`x86::reg`](crate::x86::reg) has their names.
    pub fn register(&self, register: Slot) -> Value {
        self.machine.registers.get(register)
    }

    /// Writes a register. A general one takes as many bits as the mode has.
    pub fn set_register(&mut self, register: Slot, value: impl Into<Value>) {
        let is_narrow = self.bitness() == Bitness::Bits32 && register.index() <= reg::R15.index();
        self.machine.registers.set(register, if is_narrow { value.into().truncate(32) } else { value.into() });
    }

    /// All registers, the program counter among them.
    pub fn registers_mut(&mut self) -> &mut Registers {
        &mut self.machine.registers
    }

    /// An integer or pointer argument, counted from 0, for a state at the start of a function. In a 32-bit program it
    /// is a word of the stack, and a 64-bit argument takes two.
    pub fn argument(&self, position: usize) -> Result<Value, Fault> {
        match argument_registers(self.bitness()).get(position) {
            Some(&register) => Ok(self.register(register)),
            None => self.machine.memory.load(self.stack_argument(position), self.word_size()),
        }
    }

    /// Sets an integer or pointer argument, counted from 0, for a state at the start of a function.
    pub fn set_argument(&mut self, position: usize, value: impl Into<Value>) -> Result<(), Fault> {
        match argument_registers(self.bitness()).get(position) {
            Some(&register) => self.set_register(register, value),
            None => self.machine.memory.store(self.stack_argument(position), self.word_size(), value)?,
        }
        Ok(())
    }

    fn stack_argument(&self, position: usize) -> u64 {
        self.stack_pointer()
            .wrapping_add((self.word_size() * (1 + position - argument_registers(self.bitness()).len())) as u64)
    }

    /// The concrete parts of a call, for a state at the start of a function.
    pub fn glance(&self) -> Glance<'_> {
        Glance::new(&self.machine.registers, &self.machine.memory)
    }

    /// The address space.
    pub fn memory(&self) -> &Memory {
        &self.machine.memory
    }

    /// The address space, to write to it or change its mappings.
    pub fn memory_mut(&mut self) -> &mut Memory {
        &mut self.machine.memory
    }

    /// Puts `content` in new memory, and returns its address. The page after its last one is not mapped.
    ///
    /// # Panics
    ///
    /// If the address space of a 32-bit program has no room for it.
    pub fn allocate(&mut self, content: &Bytes) -> u64 {
        let start = self.reserve(content.len() as u64).expect("the address space is full");
        self.machine.memory.write(start, content).expect("it was just mapped");
        start
    }

    /// Maps at least `size` bytes of zeros, and returns their address.
    pub(crate) fn reserve(&mut self, size: u64) -> Option<u64> {
        let size = size.max(1).next_multiple_of(PAGE_SIZE);
        let start = self.machine.room_aside(size)?;
        self.machine.memory.map(start..start + size, Permissions::READ_WRITE, Backing::Zeros);
        Some(start)
    }

    /// The rest of the machine: its modules and their symbols, its output, and where an address lies.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// The rest of the machine, to change it.
    pub fn machine_mut(&mut self) -> &mut Machine {
        &mut self.machine
    }

    /// The content of a file as this path sees it.
    pub fn read_file(&self, path: impl AsRef<FilePath>) -> Option<Bytes> {
        self.machine.read_file(path.as_ref())
    }

    /// Creates or replaces a file, for this path alone.
    pub fn write_file(&mut self, path: impl AsRef<FilePath>, content: Bytes) -> std::io::Result<()> {
        self.machine.write_file(path, content)
    }

    /// A new symbolic value of `width` bits, with no constraints.
    ///
    /// # Panics
    ///
    /// If no term can have that width, such as 0.
    pub fn symbolic(&mut self, width: u32) -> Term {
        self.variables += 1;
        Term::variable(self.variables - 1, width)
    }

    /// `length` new symbolic bytes, with no constraints.
    pub fn symbolic_bytes(&mut self, length: usize) -> Bytes {
        self.symbolic_like(&vec![Charset::Any.filler(); length])
    }

    /// New symbolic bytes, with no constraints, which are `example` in the path's own input.
    pub fn symbolic_like(&mut self, example: &[u8]) -> Bytes {
        let byte = |&byte: &u8| {
            self.path.prefer(self.variables, byte.into());
            self.symbolic(8)
        };
        example.iter().map(byte).collect()
    }

    /// Keeps only the inputs for which `condition` holds. If there are none, it changes nothing and returns false.
    ///
    /// In a hook, use [`Context::assume`](crate::Context::assume).
    ///
    /// # Panics
    ///
    /// If `condition` has more than one bit.
    pub fn assume(&mut self, condition: &Term) -> Result<bool, Unknown> {
        Solver::new().assume(self.path.constraints_mut(), condition)
    }

    /// What must hold for an input to take this path. A [`Solver`] answers further questions about them.
    pub fn constraints(&self) -> &Constraints {
        self.path.constraints()
    }

    /// An input that takes this path. Use it to give symbolic values their numbers.
    pub fn model(&self) -> &Model {
        self.path.model()
    }

    /// The answers that led to this path. With its [model](Self::model), they are all that it takes to
    /// [retrace](Self::retrace) it, and both can go to another thread.
    pub fn decisions(&self) -> Decisions {
        self.path.decisions()
    }

    /// Makes this state go straight down the path of a descendant without the solver, given the descendant's
    /// [decisions](Self::decisions) and [model](Self::model). From there on it forks as usual.
    pub fn retrace(&mut self, decisions: Decisions, model: Model) {
        self.path.retrace(decisions, model);
    }

    /// How many instructions the path has run.
    pub fn instructions(&self) -> u64 {
        self.progress.instructions
    }

    /// The path's own input, and the output that it has given so far.
    pub fn test_case(&self) -> TestCase {
        let [stdout, stderr] = [self.machine.stdout(), self.machine.stderr()].map(|output| output.eval(self.model()));
        TestCase { stdout, stderr, ..self.test_case_without_output() }
    }

    pub(crate) fn test_case_without_output(&self) -> TestCase {
        let model = self.model();
        let variables = self.named().iter().map(|named| (named.name.clone(), named.bytes.eval(model))).collect();
        let is_unreplayable = self.annex_says(|annex| annex.is_unreplayable);
        let exchanges = self.input.peers.iter().zip(self.machine.replies());
        let start_of = |reply: &Stream| reply.pieces(model).flat_map(Cow::into_owned).take(LONGEST_REPLY).collect();
        let sockets = exchanges.map(|(sent, reply)| (sent.eval(model), start_of(reply))).collect();
        let child_crash = self.machine.child_crash().map(|crash| crash.description.clone());
        TestCase { sockets, child_crash, variables, is_unreplayable, ..self.input.test_case(model) }
    }

    /// The path's own value of each symbolic input and each named variable, under the names that S2E would give them.
    pub fn variables(&self) -> Vec<Variable> {
        let model = self.model();
        let input = |(name, bytes): &(String, Bytes)| Variable { name: name.clone(), bytes: bytes.eval(model) };
        let mut variables: Vec<_> = self.input.symbolic().iter().map(input).collect();
        if !self.annex_says(|annex| !annex.named.is_empty()) {
            return variables;
        }
        let inputs = variables.len();
        variables.extend(self.named().into_iter().zip(inputs..).map(|(named, position)| Variable {
            name: input::variable_name(position, &named.name, inputs as u64 + named.serial),
            bytes: named.bytes.eval(model),
        }));
        variables
    }

    /// Returns `value` from the function that the state is at the start of.
    pub(crate) fn return_from_call(&mut self, value: Value, solver: &mut Solver) -> Result<(), Interrupt> {
        let mut decider = Decider::new(&mut self.path, solver);
        let stack = decider.pin(&self.machine.registers.get(reg::RSP))?;
        self.machine.registers.pc = decider.pin(&self.machine.memory.load(stack, self.machine.bitness().bytes())?)?;
        self.set_register(reg::RSP, stack.wrapping_add(self.word_size() as u64));
        self.set_register(reg::RAX, value);
        Ok(())
    }
}
