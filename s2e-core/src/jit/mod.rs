//! Compiles regions of hot blocks to machine code with Cranelift.
//!
//! Compiled code sees only concrete values. The caller checks that no register that the region touches is symbolic.
//! Whatever else is unusual (a symbolic byte, a fault, an access across two chunks) makes the code leave *before* the
//! instruction, with all registers written back, and the interpreter runs that instruction.
#![allow(unsafe_code)]

mod flow;
mod frame;
mod ops;
mod translate;

use std::collections::LinkedList;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, types};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use frame::Frame;

use crate::bypass::Bypass;
use crate::interpret::Shortcut;
use crate::ir::{Block, Statement};
use crate::memory::Memory;
use crate::registers::Registers;

/// A block of a region.
pub(crate) struct Node<'a> {
    pub block: &'a Block,
    /// Where this fails, the code leaves before the block.
    pub bypass: Option<&'a Rc<Bypass>>,
    /// The positions of the nodes that it may go on to.
    pub next: Vec<usize>,
    /// The region can be entered here. Entries are numbered in the order of their nodes.
    pub is_entry: bool,
}

/// Takes the frame, the register slots, the fuel and the entry's number. Returns zero if it left between two blocks,
/// else one more than the number of instructions of the last block that it finished.
type RegionFn = unsafe extern "C" fn(*mut Frame, *mut u64, i64, u64) -> u64;

/// A region as machine code. It may be run only by the [`Jit`] that made it.
#[derive(Clone, Copy)]
pub(crate) struct Compiled(RegionFn);

/// How compiled code left.
pub(crate) struct Left {
    pub retired: u64,
    /// The instruction at the program counter is one that compiled code cannot do.
    pub needs_interpreter: bool,
}

/// The operations that compiled code hands to [`ops::compute`]. It holds their addresses, so they must not move.
type Delegated = LinkedList<Statement>;

/// The compiler, and the memory of all the code that it has made.
pub(crate) struct Jit {
    module: ManuallyDrop<JITModule>,
    context: Context,
    builder_context: FunctionBuilderContext,
    frame: Box<Frame>,
    /// The address of a wrapper of [`frame::translate_address`] that keeps all registers.
    miss_handler: u64,
    delegated: Delegated,
    /// Those whose addresses compiled code holds.
    bypasses: Vec<Rc<Bypass>>,
}

fn signature(convention: CallConv, parameters: usize, results: usize) -> Signature {
    let words = |count| vec![AbiParam::new(types::I64); count];
    Signature { params: words(parameters), returns: words(results), call_conv: convention }
}

impl Jit {
    /// `None` on a host for which Cranelift has no back end, or that allows no new code.
    pub fn new() -> Option<Self> {
        let mut flags = settings::builder();
        flags.set("opt_level", "speed").ok()?;
        flags.set("enable_verifier", if cfg!(test) { "true" } else { "false" }).ok()?;
        flags.set("unwind_info", "false").ok()?;
        // Compiled code keeps register values itself, and no two guest accesses can be told apart.
        flags.set("enable_alias_analysis", "false").ok()?;
        let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        let module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        let mut jit = Self {
            context: module.make_context(),
            module: ManuallyDrop::new(module),
            builder_context: FunctionBuilderContext::new(),
            frame: Frame::new(),
            miss_handler: 0,
            delegated: Delegated::new(),
            bypasses: Vec::new(),
        };
        // A plain call on the slow path would make the fast path keep its values out of the caller-saved registers.
        let host = jit.module.isa().default_call_conv();
        jit.miss_handler = jit.define(signature(CallConv::PreserveAll, 3, 0), |function, _| {
            let arguments = function.block_params(function.current_block().expect("inside the entry")).to_vec();
            let callee = function.ins().iconst(types::I64, frame::translate_address as *const () as i64);
            let signature = function.import_signature(signature(host, 3, 0));
            function.ins().call_indirect(signature, callee, &arguments);
            function.ins().return_(&[]);
        })? as u64;
        Some(jit)
    }

    /// Its table of addresses, which serves interpreted code too.
    #[inline]
    pub fn shortcut(&mut self) -> &mut impl Shortcut {
        &mut *self.frame
    }

    pub fn compile(&mut self, nodes: &[Node]) -> Option<Compiled> {
        let (host, miss_handler) = (self.module.isa().default_call_conv(), self.miss_handler);
        self.bypasses.extend(nodes.iter().filter_map(|node| node.bypass.cloned()));
        let code = self.define(signature(host, 4, 1), |function, delegated| {
            translate::region(function, nodes, miss_handler, delegated);
        })?;
        // SAFETY: the function was built with this signature, in the host's C convention.
        Some(Compiled(unsafe { std::mem::transmute::<*const u8, RegionFn>(code) }))
    }

    /// Compiles the function that `build` writes, starting in its entry block.
    fn define(
        &mut self,
        signature: Signature,
        build: impl FnOnce(&mut FunctionBuilder, &mut Delegated),
    ) -> Option<*const u8> {
        self.module.clear_context(&mut self.context);
        let id = self.module.declare_anonymous_function(&signature).ok()?;
        self.context.func.signature = signature;
        let mut function = FunctionBuilder::new(&mut self.context.func, &mut self.builder_context);
        let entry = function.create_block();
        function.append_block_params_for_function_params(entry);
        function.switch_to_block(entry);
        build(&mut function, &mut self.delegated);
        function.seal_all_blocks();
        function.finalize(self.module.target_config());
        let defined = self.module.define_function(id, &mut self.context);
        debug_assert!(defined.is_ok(), "{defined:?} in\n{}", self.context.func);
        defined.ok()?;
        self.module.finalize_definitions().ok()?;
        Some(self.module.get_finalized_function(id))
    }

    /// Runs `region` from one of its entries until it leaves, or has used up `fuel` instructions and comes to a loop.
    /// The registers that it touches must be concrete.
    #[inline]
    pub fn run(
        &mut self,
        region: &Compiled,
        entry: u32,
        registers: &mut Registers,
        memory: &mut Memory,
        fuel: i64,
    ) -> Left {
        let slots = self.frame.attach(registers, memory);
        // SAFETY: the code lives as long as `self.module`. It reaches only the frame, the slots, and chunks that
        // `memory` has lent under the loan that `attach` has just checked; `memory` is borrowed until it returns.
        let stop = unsafe { region.0(&raw mut *self.frame, slots, fuel, entry.into()) };
        registers.pc = self.frame.pc;
        Left { retired: (fuel - self.frame.fuel) as u64 + stop.saturating_sub(1), needs_interpreter: stop != 0 }
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        // SAFETY: compiled code runs only inside `run`, and the module is not used again.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}
