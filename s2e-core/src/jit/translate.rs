//! Writes a region as a Cranelift function: its control flow, registers and memory accesses.
//!
//! Guest registers are *written through*: each write goes to its slot at once, and the value also stays in SSA for
//! later reads. So leaving from any memory access costs one jump, and values that only an exit needs take no host
//! register. The flags are written only on the edges where something may read them.

use std::mem::offset_of;
use std::rc::Rc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, MemFlagsData, SigRef, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, Switch};

use super::frame::{Frame, TLB_ENTRIES, Translation, describe_access, fails_bypass};
use super::ops::{Computer, type_of};
use super::{Delegated, Node, flow, signature};
use crate::ir::{Address, Block, Destination, Exit, Op, Statement};
use crate::memory::{Access, CHUNK_BITS, CHUNK_SIZE};
use crate::registers::Slot;

const OURS: MemFlagsData = MemFlagsData::trusted();
/// Guest accesses have been checked, but need not be aligned.
const GUEST: MemFlagsData = MemFlagsData::new().with_notrap();
/// Up to this many targets of a computed jump are tried in turn, and more by bisection.
const FEW_TARGETS: usize = 4;

struct Translator<'a, 'f> {
    computer: Computer<'a, 'f>,
    nodes: &'a [Node<'a>],
    /// For each node, its Cranelift block. The parameters are the fuel and the carried slots.
    labels: Vec<clif::Block>,
    carried: Vec<Vec<Slot>>,
    needs_flags: Vec<bool>,
    /// Takes the program counter, the fuel and the function's result.
    exit: clif::Block,
    frame: Value,
    slots: Value,
    miss_handler: (SigRef, u64),
    here: Place,
}

/// What is known at the point where code is being written.
#[derive(Clone)]
struct Place {
    node: usize,
    fuel: Value,
    slots: [Option<Value>; Slot::COUNT],
    /// Flags that were set and not yet written.
    unwritten_flags: Option<(u16, [Value; 3])>,
}

pub(super) fn region(function: &mut FunctionBuilder, nodes: &[Node], miss_handler: u64, delegated: &mut Delegated) {
    let parameters = function.block_params(function.current_block().expect("inside the entry"));
    let [frame, slots, fuel, entry] = parameters.try_into().expect("a region has four parameters");
    let carried = flow::carried_slots(nodes);
    let labels = carried.iter().map(|slots| label(function, 1 + slots.len())).collect();
    let mut translator = Translator {
        nodes,
        labels,
        carried,
        needs_flags: flow::needs_flags(nodes),
        exit: label(function, 3),
        frame,
        slots,
        miss_handler: (function.import_signature(signature(CallConv::PreserveAll, 3, 0)), miss_handler),
        here: Place { node: 0, fuel, slots: [None; Slot::COUNT], unwritten_flags: None },
        computer: Computer::new(function, delegated),
    };
    translator.enter(entry);
    (0..nodes.len()).for_each(|position| translator.node(position));
    translator.write_exit();
}

fn label(function: &mut FunctionBuilder, parameters: usize) -> clif::Block {
    let label = function.create_block();
    for _ in 0..parameters {
        function.append_block_param(label, I64);
    }
    label
}

fn slot_offset(slot: Slot) -> i32 {
    slot.index() as i32 * 8
}

impl<'f> Translator<'_, 'f> {
    fn f(&mut self) -> &mut FunctionBuilder<'f> {
        self.computer.function
    }

    fn word(&mut self, value: u64) -> Value {
        self.f().ins().iconst(I64, value as i64)
    }

    fn cold_block(&mut self) -> clif::Block {
        let block = self.f().create_block();
        self.f().set_cold_block(block);
        block
    }

    /// Writes what `write` does into `block`, and forgets what it learned.
    fn aside(&mut self, block: clif::Block, write: impl FnOnce(&mut Self)) {
        let here = self.here.clone();
        self.f().switch_to_block(block);
        write(self);
        self.here = here;
    }

    /// Where `condition` holds, does `write`, which must jump away. The code that follows is for the other case.
    fn when(&mut self, condition: Value, is_rare: bool, write: impl FnOnce(&mut Self)) {
        let then = if is_rare { self.cold_block() } else { self.f().create_block() };
        let otherwise = self.f().create_block();
        self.f().ins().brif(condition, then, &[], otherwise, &[]);
        self.aside(then, write);
        self.f().switch_to_block(otherwise);
    }

    fn enter(&mut self, entry: Value) {
        let entries = (0..self.nodes.len()).filter(|&position| self.nodes[position].is_entry);
        let stubs: Vec<_> = entries.collect::<Vec<_>>().into_iter().map(|it| (it, self.f().create_block())).collect();
        let mut switch = Switch::new();
        (1..).zip(&stubs[1..]).for_each(|(number, &(_, stub))| switch.set_entry(number, stub));
        switch.emit(self.f(), entry, stubs[0].1);
        for (position, stub) in stubs {
            self.aside(stub, |this| this.jump_to_node(position));
        }
    }

    fn write_exit(&mut self) {
        let (exit, frame) = (self.exit, self.frame);
        let f = self.f();
        f.switch_to_block(exit);
        let [pc, fuel, result] = f.block_params(exit).try_into().expect("the exit has three parameters");
        f.ins().store(OURS, pc, frame, offset_of!(Frame, pc) as i32);
        f.ins().store(OURS, fuel, frame, offset_of!(Frame, fuel) as i32);
        f.ins().return_(&[result]);
    }

    fn node(&mut self, position: usize) {
        let (block, label) = (self.nodes[position].block, self.labels[position]);
        self.f().switch_to_block(label);
        let parameters = self.f().block_params(label).to_vec();
        self.here = Place { node: position, fuel: parameters[0], slots: [None; Slot::COUNT], unwritten_flags: None };
        for (slot, &value) in self.carried[position].iter().zip(&parameters[1..]) {
            self.here.slots[slot.index()] = Some(value);
        }
        if let Some(expected) = block.entry_flags {
            let kind = self.get(Slot::FLAGS_KIND);
            let differs = self.f().ins().icmp_imm_u(IntCC::NotEqual, kind, i64::from(expected));
            self.when(differs, true, |this| this.leave_to(block.address));
        }
        if let Some(bypass) = self.nodes[position].bypass {
            let (callee, bypass) = (self.word(fails_bypass as *const () as u64), self.word(Rc::as_ptr(bypass) as u64));
            let (frame, f) = (self.frame, self.f());
            let signature = f.import_signature(signature(f.func.signature.call_conv, 2, 1));
            let call = f.ins().call_indirect(signature, callee, &[frame, bypass]);
            let fails = f.inst_results(call)[0];
            self.interpret_if(fails, block, 0);
        }
        self.computer.begin(block);
        for (position, statement) in block.statements.iter().enumerate() {
            self.statement(block, statement, block.instruction_of(position));
        }
        self.charge(block);
        match block.exit {
            Exit::Jump(Destination::Direct(target), _) => self.go_to(target),
            Exit::Jump(Destination::Computed(target), _) => {
                let target = self.computer.value(target);
                let mut known: Vec<u64> = self.successors().map(|next| self.nodes[next].block.address).collect();
                known.dedup();
                self.dispatch(target, &mut known);
            }
            Exit::Branch(condition, taken) => {
                let condition = self.computer.value(condition);
                let is_inside = |address| self.successors().any(|next| self.nodes[next].block.address == address);
                let (is_taken_inside, is_next_inside) = (is_inside(taken), is_inside(block.end));
                self.when(condition, is_next_inside && !is_taken_inside, |this| this.go_to(taken));
                if is_taken_inside && !is_next_inside {
                    let current = self.f().current_block().expect("the branch has opened a block");
                    self.f().set_cold_block(current);
                }
                self.go_to(block.end);
            }
            _ => unreachable!("only blocks that jump are compiled"),
        }
    }

    fn charge(&mut self, block: &Block) {
        let fuel = self.here.fuel;
        self.here.fuel = self.f().ins().iadd_imm_s(fuel, -(block.instructions.len() as i64));
    }

    fn statement(&mut self, block: &Block, statement: &Statement, instruction: usize) {
        let width = statement.result.width();
        let result = match statement.op {
            Op::Get(slot) => {
                let whole = self.get(slot);
                self.computer.narrow(whole, width)
            }
            Op::Put(slot, value) => {
                let value = self.computer.word(value);
                return self.put(slot, value);
            }
            Op::SetFlags(kind, operands) => {
                self.here.unwritten_flags = Some((kind, operands.map(|operand| self.computer.word(operand))));
                return;
            }
            Op::Load(address) => {
                let place = self.locate(block, instruction, address, width / 8, Access::Read);
                self.f().ins().load(type_of(width), GUEST, place, 0)
            }
            Op::Store(address, value) => {
                let place = self.locate(block, instruction, address, value.width() / 8, Access::Write);
                let value = self.computer.value(value);
                self.f().ins().store(GUEST, value, place, 0);
                return;
            }
            Op::TrapIf(condition, _) => {
                let condition = self.computer.value(condition);
                return self.interpret_if(condition, block, instruction);
            }
            Op::Target(target) => {
                let target = self.computer.value(target);
                let above_user_space = self.f().ins().ushr_imm_u(target, 47);
                self.interpret_if(above_user_space, block, instruction);
                target
            }
            Op::SkipIf(condition) => {
                let condition = self.computer.value(condition);
                return self.when(condition, false, |this| {
                    this.charge(block);
                    this.go_to(block.end);
                });
            }
            _ => self.computer.compute(statement),
        };
        self.computer.define(statement.result, result);
    }

    fn get(&mut self, slot: Slot) -> Value {
        let slots = self.slots;
        let known = self.here.slots[slot.index()];
        let value = known.unwrap_or_else(|| self.f().ins().load(I64, OURS, slots, slot_offset(slot)));
        *self.here.slots[slot.index()].insert(value)
    }

    fn put(&mut self, slot: Slot, value: Value) {
        let slots = self.slots;
        self.f().ins().store(OURS, value, slots, slot_offset(slot));
        self.here.slots[slot.index()] = Some(value);
    }

    fn write_flags(&mut self) {
        if let Some((kind, operands)) = self.here.unwritten_flags.take() {
            let kind = self.word(kind.into());
            self.put(Slot::FLAGS_KIND, kind);
            Slot::FLAGS_OPERANDS.into_iter().zip(operands).for_each(|(slot, value)| self.put(slot, value));
        }
    }

    /// Gets ready to leave before an instruction of the current block, and gives the exit's arguments.
    fn before(&mut self, block: &Block, instruction: usize) -> [BlockArg; 3] {
        self.write_flags();
        let pc = self.word(block.instructions[instruction].address);
        [pc, self.here.fuel, self.word(instruction as u64 + 1)].map(BlockArg::Value)
    }

    /// Leaves an instruction of the current block to the interpreter where `condition` is not zero.
    fn interpret_if(&mut self, condition: Value, block: &Block, instruction: usize) {
        self.when(condition, true, |this| {
            let (exit, arguments) = (this.exit, this.before(block, instruction));
            this.f().ins().jump(exit, &arguments);
        });
    }

    /// Our address for a guest access. Leaves the region if there is none.
    fn locate(&mut self, block: &Block, instruction: usize, address: Address, size: u32, access: Access) -> Value {
        let (base, frame) = (self.computer.value(address.base), self.frame);
        let (found, missed) = (label(self.f(), 1), self.cold_block());
        let entry_size = size_of::<[Translation; 2]>();
        let table = offset_of!(Frame, tlb) + usize::from(access == Access::Write) * size_of::<Translation>();
        let read = |f: &mut FunctionBuilder, at: Value, offset: usize| {
            [offset_of!(Translation, tag), offset_of!(Translation, addend)]
                .map(|field| f.ins().load(I64, OURS, at, (offset + field) as i32))
        };

        let f = self.f();
        let first = f.ins().iadd_imm_s(base, i64::from(address.offset));
        let scaled = f.ins().ushr_imm_u(first, i64::from(CHUNK_BITS - entry_size.ilog2()));
        let offset = f.ins().band_imm_u(scaled, ((TLB_ENTRIES - 1) * entry_size) as i64);
        let entry = f.ins().iadd(frame, offset);
        // The entry is that of the first byte and the tag that of the last, so an access across two chunks misses.
        let last = f.ins().iadd_imm_s(base, i64::from(address.offset) + i64::from(size) - 1);
        let wanted = f.ins().bor_imm_u(last, CHUNK_SIZE as i64 - 1);
        let [tag, addend] = read(f, entry, table);
        let hit = f.ins().icmp(IntCC::Equal, tag, wanted);
        f.ins().brif(hit, found, &[addend.into()], missed, &[]);

        self.aside(missed, |this| {
            let (exit, leaving) = (this.exit, this.before(block, instruction));
            let (signature, handler) = this.miss_handler;
            let (handler, description) = (this.word(handler), this.word(describe_access(size, access) as u64));
            let f = this.f();
            f.ins().call_indirect(signature, handler, &[frame, first, description]);
            let [tag, addend] = read(f, frame, offset_of!(Frame, answer));
            // Edges with arguments get blocks of their own, which would otherwise lie in the way of the fast path.
            let [goes_on, leaves] = [(); 2].map(|()| this.cold_block());
            let f = this.f();
            f.ins().brif(tag, goes_on, &[], leaves, &[]);
            f.switch_to_block(goes_on);
            f.ins().jump(found, &[addend.into()]);
            f.switch_to_block(leaves);
            f.ins().jump(exit, &leaving);
        });
        let f = self.f();
        f.switch_to_block(found);
        let addend = f.block_params(found)[0];
        f.ins().iadd(first, addend)
    }

    fn successors(&self) -> impl Iterator<Item = usize> {
        self.nodes[self.here.node].next.iter().copied()
    }

    /// Goes on at a computed `target`, inside the region if it is one of `known`.
    fn dispatch(&mut self, target: Value, known: &mut [u64]) {
        if known.len() > FEW_TARGETS {
            known.sort_unstable();
            let (lower, upper) = known.split_at_mut(known.len() / 2);
            let is_lower = self.f().ins().icmp_imm_u(IntCC::UnsignedLessThan, target, upper[0] as i64);
            self.when(is_lower, false, |this| this.dispatch(target, lower));
            return self.dispatch(target, upper);
        }
        for &mut address in known {
            let is_it = self.f().ins().icmp_imm_u(IntCC::Equal, target, address as i64);
            self.when(is_it, false, |this| this.go_to(address));
        }
        self.leave(target);
    }

    fn go_to(&mut self, address: u64) {
        let kind = self.here.unwritten_flags.map(|(kind, _)| u64::from(kind));
        let fits = |block: &Block| block.address == address && kind.is_none_or(|kind| block.accepts_flags(kind));
        let Some(next) = self.successors().find(|&next| fits(self.nodes[next].block)) else {
            return self.leave_to(address);
        };
        if self.needs_flags[next] {
            self.write_flags();
        }
        // Every loop has an edge that does not go to a higher address.
        if address <= self.nodes[self.here.node].block.address {
            let fuel = self.here.fuel;
            let is_empty = self.f().ins().icmp_imm_s(IntCC::SignedLessThan, fuel, 0);
            self.when(is_empty, true, |this| {
                // Not writing flags that are dead keeps their operands out of the registers.
                this.here.unwritten_flags = None;
                this.leave_to(address);
            });
        }
        self.jump_to_node(next);
    }

    fn jump_to_node(&mut self, position: usize) {
        let mut arguments = vec![BlockArg::Value(self.here.fuel)];
        for slot in self.carried[position].clone() {
            arguments.push(self.get(slot).into());
        }
        let label = self.labels[position];
        self.f().ins().jump(label, &arguments);
    }

    fn leave_to(&mut self, address: u64) {
        let pc = self.word(address);
        self.leave(pc);
    }

    /// Leaves between two blocks.
    fn leave(&mut self, pc: Value) {
        self.write_flags();
        let (exit, arguments) = (self.exit, [pc, self.here.fuel, self.word(0)].map(BlockArg::Value));
        self.f().ins().jump(exit, &arguments);
    }
}
