//! What `execve` does: maps a program and its dynamic loader, and lays out the first stack.

use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use super::error::{LoadError, LoadProblem, printable};
use super::kernel::{Kernel, Origin};
use super::network::Network;
use super::space::{Layout, Mapping, STACK_SIZE, Space, map_file, page_down, page_up};
use super::tasks::Thread;
use super::timers::ALARM_TIMER;
use super::{Chunk, Launch, Machine, Module, Program};
use crate::ending::{Ending, Outcome};
use crate::expr::Model;
use crate::memory::{Backing, Bytes, Memory, PAGE_SIZE, Permissions};
use crate::x86::{Bitness, initial_registers, reg};

pub(super) const LONGEST_ARGUMENT: usize = 32 * PAGE_SIZE as usize;
pub(super) const ROOM_FOR_ARGUMENTS: u64 = STACK_SIZE / 4;
/// The features that every x86-64 has, as `cpuid` puts them in `edx`.
const BASELINE_FEATURES: u64 = 0x0780_8111;
const AT_RSEQ_FEATURE_SIZE: u64 = 27;
const AT_RSEQ_ALIGN: u64 = 28;

/// How the dynamic loaders of glibc and musl say that they cannot start a program.
const LOADER_COMPLAINTS: [&str; 7] = [
    "error while loading shared libraries: ",
    "symbol lookup error: ",
    "' not found (required by ",
    "CPU ISA level is lower than required",
    "CPU does not support x86-64-v",
    "Error loading shared library ",
    "Error relocating ",
];

/// The first stack, filled from the top down.
struct Stack<'a> {
    memory: &'a mut Memory,
    top: u64,
}

impl Stack<'_> {
    fn push(&mut self, bytes: &Bytes) -> u64 {
        self.top -= bytes.len() as u64;
        self.memory.write(self.top, bytes).expect("the arguments were checked to fit");
        self.top
    }

    fn push_string(&mut self, text: &Bytes) -> u64 {
        self.top -= 1;
        self.push(text)
    }

    fn push_strings(&mut self, strings: &[Bytes]) -> Vec<u64> {
        let mut addresses: Vec<u64> = strings.iter().rev().map(|text| self.push_string(text)).collect();
        addresses.reverse();
        addresses
    }
}

pub(super) fn arguments_fit(args: &[Bytes], env: &[Bytes]) -> bool {
    let mut sizes = args.iter().chain(env).map(|text| text.len() + 1);
    sizes.clone().map(|size| size as u64 + 8).sum::<u64>() <= ROOM_FOR_ARGUMENTS
        && sizes.all(|size| size <= LONGEST_ARGUMENT)
}

fn only_stack(bitness: Bitness, execute: bool) -> Memory {
    let (mut memory, top) = (Memory::default(), Layout::of(bitness).user_end);
    memory.map(top - STACK_SIZE..top, Permissions { execute, ..Permissions::READ_WRITE }, Backing::Zeros);
    memory
}

impl Machine {
    /// A machine with a stack, three standard streams and no program, for running raw code.
    pub(crate) fn bare() -> Self {
        let mut machine = Self::with_kernel(Kernel::new(Chunk::default(), None), Bitness::Bits64, false);
        machine.registers.set(reg::RSP, machine.layout().user_end - PAGE_SIZE);
        // Raw code has no use for the engine's folder that would justify failing without it.
        _ = machine.enter_host_folder();
        machine
    }

    /// A machine that is about to run the first instruction of `program`, or of its dynamic loader.
    pub(crate) fn start(program: &Program, launch: Launch) -> Result<Self, LoadError> {
        let Launch { mut args, env, stdin, files, peers } = launch;
        if args.is_empty() {
            args.push(Bytes::default());
        }
        if !arguments_fit(&args, &env) {
            return Err(LoadProblem::ArgumentsTooLong.of(program.name()));
        }
        let kernel = Kernel { network: Rc::new(Network::with_peers(peers)), ..Kernel::new(stdin, program.sysroot()) };
        let mut machine = Self::with_kernel(kernel, program.bitness(), program.module().image.wants_executable_stack());
        machine.enter_host_folder().map_err(|error| LoadProblem::Setup(error).of("the current folder"))?;
        for (path, content) in files {
            machine
                .kernel_mut()
                .plant_file(&path, content)
                .map_err(|error| LoadProblem::Setup(error.into()).of(path))?;
        }
        machine.load(program, &args, &env).map_err(|problem| problem.of(program.name()))?;
        Ok(machine)
    }

    /// Makes the running process run `program`. The arguments must fit.
    pub(super) fn replace_program(
        &mut self,
        program: &Program,
        args: &[Bytes],
        env: &[Bytes],
    ) -> Result<(), LoadProblem> {
        self.leave_address_space();
        (self.registers, self.memory) = (
            initial_registers(program.bitness()),
            only_stack(program.bitness(), program.module().image.wants_executable_stack()),
        );
        let kernel = self.kernel_mut();
        let (id, descriptors) = (kernel.process.id, kernel.process.descriptors.clone());
        descriptors.iter().filter(|(_, it)| it.close_on_exec).for_each(|(&number, _)| kernel.close(number));
        let (blocked, pending) = (kernel.thread.blocked, kernel.thread.pending.clone());
        kernel.thread = Rc::new(Thread { id, process: id, blocked, pending, ..Thread::default() });
        let process = kernel.process_mut();
        process.space = Space::default();
        process.signals.reset_for_exec();
        process.timers.retain(|timer| timer.id == ALARM_TIMER);
        self.note_shared_memory();
        self.load(program, args, env)
    }

    fn load(&mut self, program: &Program, args: &[Bytes], env: &[Bytes]) -> Result<(), LoadProblem> {
        let interpreter = self.map_program(program)?;
        self.fill_stack(program, interpreter.as_ref(), args, env);
        let loader_refuses = interpreter.as_ref().is_some_and(|loader| loader.image.refuses_baseline_cpu());
        self.registers.set(reg::REPORTS_V3, u64::from(loader_refuses || program.module().image.needs_later_cpu()));
        let first = interpreter.as_ref().unwrap_or(program.module());
        self.registers.pc = first.at_run_time(first.image.header.e_entry);
        Ok(())
    }

    /// Where each string of `argv` lies.
    pub(crate) fn argument_addresses(&self) -> &[u64] {
        &self.kernel.process.origin.argument_addresses
    }

    /// Where each `KEY=VALUE` of the environment lies.
    pub(crate) fn environment_addresses(&self) -> &[u64] {
        &self.kernel.process.origin.environment_addresses
    }

    /// If a path ended with `ending` because the dynamic loader could not start the program, the loader's complaint.
    pub(crate) fn loader_failure(&self, ending: &Ending) -> Option<LoadError> {
        let [program, loader, ..] = self.modules() else { return None };
        let is_loaders_exit = matches!(ending.outcome, Outcome::Exit(1 | 127))
            && self.kernel.process.origin.has_interpreter
            && !self.kernel.process.origin.is_later
            && loader.range().contains(&self.registers.pc);
        let model = is_loaders_exit.then(Model::default)?;
        let stderr = self.stderr().eval(&model);
        let mut lines = stderr.split(|&byte| byte == b'\n').map(printable);
        let line = lines.find(|line| LOADER_COMPLAINTS.iter().any(|complaint| line.contains(complaint)))?;
        // A function that turns out to be missing at its first call is the running program's own fate.
        if self.call_stack(&model).iter().any(|&address| program.has_code_at(address)) {
            return None;
        }
        let message = line.split_once(LOADER_COMPLAINTS[0]).map_or(line.as_str(), |(_, cause)| cause);
        Some(LoadProblem::Linking(message.into()).of(program.path()))
    }

    fn with_kernel(kernel: Kernel, bitness: Bitness, execute: bool) -> Self {
        let kernel = Rc::new(kernel);
        Self {
            registers: initial_registers(bitness),
            memory: only_stack(bitness, execute),
            kernel,
            turn: Default::default(),
        }
    }

    fn enter_host_folder(&mut self) -> std::io::Result<()> {
        let folder = self.kernel.find(&std::env::current_dir()?)?.existing()?.clone();
        self.kernel_mut().process_mut().folder = folder;
        Ok(())
    }

    /// Returns the dynamic loader, if there is one.
    fn map_program(&mut self, program: &Program) -> Result<Option<Module>, LoadProblem> {
        let Layout { mappings_end, movable_base, vdso_size, .. } = *self.layout();
        self.kernel_mut().process_mut().space.executes_data = program.module().image.executes_data();
        self.map_module(program.module());
        let room = |machine: &Self, size| {
            let start = machine.kernel.process.space.find_room(&machine.memory, size, mappings_end);
            start.ok_or(LoadProblem::Corrupt("its segments leave no room"))
        };
        let mut interpreter = None;
        if let Some((path, image)) = program.interpreter() {
            let span = &image.span;
            let start = if image.is_movable() { room(self, span.end - span.start)? } else { span.start };
            self.map_module(interpreter.insert(Module::new(image.clone(), path, start.wrapping_sub(span.start))));
        }
        let vdso = room(self, vdso_size)?;
        let is_among_mappings = program.module().image.is_movable() && interpreter.is_none();
        let heap = if is_among_mappings { page_up(movable_base) } else { program.module().range().end };
        let space = &mut self.kernel_mut().process_mut().space;
        (space.heap, space.reserved) = (heap..heap, vdso..vdso + vdso_size);
        Ok(interpreter)
    }

    fn map_module(&mut self, module: &Module) {
        let entry = self.kernel.find(module.path()).ok().and_then(|found| found.entry);
        let (memory, space) = (&mut self.memory, &mut Rc::make_mut(&mut self.kernel).process_mut().space);
        for segment in module.image.segments() {
            let (read, write, execute) = (segment.is_read(), segment.is_write(), segment.is_executable());
            let start = module.at_run_time(segment.p_vaddr);
            let (data_end, end) = (start + segment.p_filesz, page_up(start + segment.p_memsz));
            let mut zeros = page_down(start)..end;
            space.forget(&zeros);
            if segment.p_filesz > 0 {
                let (range, offset) = (zeros.start..page_up(data_end), page_down(segment.p_offset));
                map_file(
                    memory,
                    range.clone(),
                    space.granted(Permissions { read, write, execute }),
                    &module.image.file,
                    offset,
                );
                zeros.start = range.end;
                let file = entry.clone().map(|entry| (entry, offset));
                space.record(Mapping { range, file, is_shared: false, may_write: true });
                if segment.p_memsz > segment.p_filesz {
                    // Linux, too, leaves the rest of the page as it is if the segment is not writable.
                    _ = memory.write(data_end, &vec![0; (zeros.start - data_end) as usize].into());
                }
            }
            if !zeros.is_empty() {
                memory.map(zeros, space.granted(Permissions { execute, ..Permissions::READ_WRITE }), Backing::Zeros);
            }
        }
        space.add_module(module.clone());
    }

    fn fill_stack(&mut self, program: &Program, interpreter: Option<&Module>, args: &[Bytes], env: &[Bytes]) {
        let (bitness, top) = (self.bitness(), self.layout().user_end - 8);
        // In place of the entries about the vDSO, so that the stack has the same layout.
        let (platform, ignored) = match bitness {
            Bitness::Bits32 => ("i686", &[libc::AT_IGNORE, 0, libc::AT_IGNORE, 0][..]),
            Bitness::Bits64 => ("x86_64", &[libc::AT_IGNORE, 0][..]),
        };
        let kernel = Rc::make_mut(&mut self.kernel);
        let mut stack = Stack { memory: &mut self.memory, top };
        let command = stack.push_string(&program.command().as_os_str().as_bytes().into());
        let environment = stack.push_strings(env);
        let environment_start = stack.top;
        let arguments = stack.push_strings(args);
        let strings = [stack.top, environment_start, command];
        stack.top &= !15;
        let platform = stack.push_string(&platform.as_bytes().into());
        let random = stack.push(&kernel.entropy.take(16).into());

        let (module, identity) = (program.module(), &kernel.process.identity);
        let header = &module.image.header;
        let auxiliary = [
            [libc::AT_MINSIGSTKSZ, 2048],
            [libc::AT_HWCAP, BASELINE_FEATURES],
            [libc::AT_PAGESZ, PAGE_SIZE],
            [libc::AT_CLKTCK, 100],
            [libc::AT_PHDR, module.at_run_time(module.image.address_of(header.e_phoff).unwrap_or(0))],
            [libc::AT_PHENT, header.e_phentsize.into()],
            [libc::AT_PHNUM, header.e_phnum.into()],
            [libc::AT_BASE, interpreter.map_or(0, Module::bias)],
            [libc::AT_FLAGS, 0],
            [libc::AT_ENTRY, program.entry_point()],
            [libc::AT_UID, identity.user.into()],
            [libc::AT_EUID, identity.user.into()],
            [libc::AT_GID, identity.group.into()],
            [libc::AT_EGID, identity.group.into()],
            [libc::AT_SECURE, 0],
            [libc::AT_RANDOM, random],
            [libc::AT_HWCAP2, 0],
            [libc::AT_EXECFN, command],
            [libc::AT_PLATFORM, platform],
            [AT_RSEQ_FEATURE_SIZE, 28],
            [AT_RSEQ_ALIGN, 32],
            [libc::AT_NULL, 0],
        ];
        let table = [&[args.len() as u64][..], &arguments, &[0], &environment, &[0], ignored, auxiliary.as_flattened()]
            .concat();
        let size = (bitness.bytes() * table.len()) as u64;
        stack.top = ((stack.top - size) & !15) + size;
        self.registers.set(reg::RSP, stack.push(&super::syscall::sized(&table, bitness.bytes())));

        let name = program.command().file_name().unwrap_or_default().as_bytes();
        kernel.thread_mut().name[..name.len().min(15)].copy_from_slice(&name[..name.len().min(15)]);
        let process = kernel.process_mut();
        let is_later = !process.origin.executable.as_os_str().is_empty();
        // A guest's program was found among the guest's files, with its links resolved.
        let resolved = (!is_later).then(|| program.path().canonicalize().ok()).flatten();
        let executable = resolved.unwrap_or_else(|| program.path().into());
        process.origin = Rc::new(Origin {
            first_executable: if is_later { &process.origin.first_executable } else { &executable }.clone(),
            executable,
            is_later,
            has_interpreter: interpreter.is_some(),
            argument_addresses: arguments,
            environment_addresses: environment,
            strings,
        });
    }
}
