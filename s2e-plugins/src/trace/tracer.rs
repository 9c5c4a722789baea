//! The plugin that writes the trace.

use prost::Message;
use s2e_core::plugin::{
    Access, Block, BlockExit, Events, Fork, Host, ModuleInfo, Options, Plugin, PluginResult, Setup, View,
};
use s2e_core::x86::reg::*;
use s2e_core::{Ending, Interrupt, Statistics, Value, Verdict};

use super::FILE_NAME;
use super::messages::{self, Assignment, BlockData, BlockRegisters, Header, MemoryAccess, kind};
use super::writer::Writer;

/// A trace has one process, whose modules are those of the guest's process that runs. S2E keeps 0 for the kernel.
const PID: u32 = 1;
const KERNEL_START: u64 = 0xffff_8000_0000_0000;

/// Writes `ExecutionTracer.dat`. It always has the forks, the modules and the test cases.
///
/// Nothing is written while a path is retraced, so the traces of several workers add up to that of one.
#[derive(Default)]
pub struct Tracer {
    /// Each block that runs.
    pub blocks: bool,
    /// Each block that runs, with the registers at its start.
    pub registers: bool,
    /// Each load and store, with its value.
    pub memory: bool,
    /// The number of instructions of each path.
    pub instructions: bool,
    /// Each switch between states.
    pub switches: bool,
    /// Blocks and accesses in the libraries as well as in the program.
    pub libraries: bool,
    writer: Option<Writer>,
    /// Kept so that a fork allocates nothing.
    fork: messages::Fork,
}

impl Tracer {
    pub(crate) fn from_options(options: &mut Options) -> PluginResult<Self> {
        let mut is_on = |key| options.get(key).map(Option::unwrap_or_default);
        Ok(Self {
            blocks: is_on("blocks")?,
            registers: is_on("registers")?,
            memory: is_on("memory")?,
            instructions: is_on("instructions")?,
            switches: is_on("switches")?,
            libraries: is_on("libraries")?,
            ..Self::default()
        })
    }
}

/// The header of an entry of the state in `view`.
#[inline]
fn header(view: &dyn View, kind: u32, pc: u64) -> Header {
    Header {
        state_id: view.state_id() as u32,
        timestamp: 0,
        address_space: 0,
        pid: PID,
        tid: view.thread_id(),
        pc,
        kind,
    }
}

#[inline]
fn append(writer: &mut Option<Writer>, view: &mut dyn View, header: Header, item: &impl Message) {
    if let Some(writer) = writer
        && !view.is_retracing()
        && let Err(error) = writer.append(header, item)
    {
        view.fail(&error.to_string());
    }
}

impl Tracer {
    #[inline]
    fn write(&mut self, view: &mut dyn View, kind: u32, pc: u64, item: &impl Message) {
        let header = header(view, kind, pc);
        append(&mut self.writer, view, header, item);
    }
}

fn module_message(module: &ModuleInfo) -> messages::Module {
    // S2E's readers crash on a section of no size.
    let sections = module.segments.iter().filter(|segment| segment.file_size > 0).map(|segment| messages::Section {
        name: String::new(),
        runtime_load_base: segment.address.wrapping_add(module.bias),
        native_load_base: segment.address,
        size: segment.file_size.try_into().unwrap_or(u32::MAX),
        readable: segment.permissions.read,
        writable: segment.permissions.write,
        executable: segment.permissions.execute,
    });
    let (name, path) = (module.name.clone(), module.path.to_string_lossy().into_owned());
    messages::Module { name, path, pid: PID.into(), address_space: 0, sections: sections.collect() }
}

fn tb_type(exit: BlockExit) -> u32 {
    match exit {
        BlockExit::Next => 0,
        BlockExit::Jump => 1,
        BlockExit::IndirectJump => 2,
        BlockExit::Branch => 3,
        BlockExit::Call => 5,
        BlockExit::IndirectCall => 6,
        BlockExit::Repeat => 7,
        BlockExit::Return => 8,
        BlockExit::Trap => 10,
        BlockExit::Syscall => 11,
    }
}

fn is_symbolic(value: &Value) -> u32 {
    value.as_concrete().is_none().into()
}

impl Plugin for Tracer {
    fn name(&self) -> &str {
        crate::names::TRACER
    }

    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        self.writer = Some(Writer::create(setup.folder()?.join(FILE_NAME))?);
        let mut events = Events::FORKS | Events::MODULES | Events::PATH_ENDS;
        events.set(Events::BLOCKS, self.blocks || self.registers);
        events.set(Events::MEMORY_VALUES, self.memory);
        events.set(Events::SWITCHES, self.switches);
        setup.subscribe(events);
        Ok(())
    }

    fn on_module_load(&mut self, view: &mut dyn View, module: &ModuleInfo) {
        let pc = view.pc();
        if module.is_program {
            self.write(view, kind::OS_INFO, pc, &messages::OsInfo { kernel_start: KERNEL_START });
        }
        self.write(view, kind::MODULE_LOAD, pc, &module_message(module));
    }

    fn on_module_unload(&mut self, view: &mut dyn View, module: &ModuleInfo) {
        let pc = view.pc();
        self.write(view, kind::MODULE_UNLOAD, pc, &module_message(module));
    }

    fn on_fork(&mut self, view: &mut dyn View, fork: &Fork) {
        let Some(other) = fork.other else { return };
        let Ok(other) = u32::try_from(other) else { return view.fail("the ids of a trace's states have 32 bits") };
        let header = header(view, kind::FORK, fork.address);
        self.fork.children.clear();
        self.fork.children.extend(if fork.side { [header.state_id, other] } else { [other, header.state_id] });
        append(&mut self.writer, view, header, &self.fork);
    }

    fn on_path_end(&mut self, view: &mut dyn View, _: &Ending) {
        if self.instructions {
            let header = Header { address_space: u64::MAX, ..header(view, kind::INSTRUCTION_COUNT, u64::MAX) };
            let count = messages::InstructionCount { count: view.instructions() };
            append(&mut self.writer, view, header, &count);
        }
        let items = view.variables().into_iter().map(|it| Assignment { key: it.name, value: it.bytes }).collect();
        let pc = view.pc();
        self.write(view, kind::TEST_CASE, pc, &messages::TestCase { items });
    }

    fn on_switch(&mut self, view: &mut dyn View, previous: u64) {
        let next = header(view, kind::STATE_SWITCH, view.pc());
        let item = messages::StateSwitch { new_state: next.state_id };
        append(&mut self.writer, view, Header { state_id: previous as u32, ..next }, &item);
    }

    fn on_translate(&mut self, view: &mut dyn View, block: &Block) -> Events {
        let is_traced = self.libraries || crate::module_at(view, block.address, false).is_some();
        if is_traced { Events::CODE } else { Events::empty() }
    }

    fn on_block(&mut self, host: &mut dyn Host, block: &Block, _: Option<u64>) -> Result<Verdict, Interrupt> {
        let (pc, last_pc, size, tb_type) = (block.address, block.last, block.size, tb_type(block.exit));
        if self.blocks {
            self.write(host, kind::BLOCK, pc, &messages::Block { pc, last_pc, size, tb_type });
        }
        if self.registers {
            let values = [RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15]
                .map(|it| host.register(it));
            let values = &values[..if host.bitness() == s2e_core::x86::Bitness::Bits32 { 8 } else { 16 }];
            let symb_mask = values.iter().zip(0..).map(|(value, bit)| is_symbolic(value) << bit).sum();
            let regs = messages::Registers { symb_mask, values: values.iter().map(|it| host.example(it)).collect() };
            let data = BlockData { tb_type, first_pc: pc, last_pc, size };
            self.write(host, kind::BLOCK_START, pc, &BlockRegisters { data, regs });
        }
        Ok(Verdict::Continue)
    }

    fn on_memory_value(&mut self, view: &mut dyn View, access: &Access, value: &Value) {
        let flags = u32::from(access.is_write) * MemoryAccess::WRITE
            + is_symbolic(value) * MemoryAccess::SYMBOLIC_VALUE
            + is_symbolic(&access.address) * MemoryAccess::SYMBOLIC_ADDRESS;
        let (pc, address, value, size) = (access.pc, view.example(&access.address), view.example(value), access.size);
        let item = MemoryAccess { pc, address, value, size, flags, host_address: 0, concrete_buffer: 0 };
        self.write(view, kind::MEMORY_ACCESS, pc, &item);
    }

    fn finish(&mut self, _: &Statistics) -> PluginResult<()> {
        self.flush()
    }

    fn flush(&mut self) -> PluginResult<()> {
        Ok(self.writer.as_mut().map_or(Ok(()), Writer::flush)?)
    }
}
