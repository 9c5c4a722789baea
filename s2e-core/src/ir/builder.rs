//! Writes a block, one guest instruction after another, folding what is known on the way.

use super::{Address, Block, Destination, Exit, Instruction, Intrinsic, JumpKind, Op, Temp, Trap, prune};
use crate::expr::{BinaryOp, UnaryOp, mask, signed};
use crate::registers::Slot;

/// How a temp got its value.
#[derive(Clone, Copy)]
pub(super) enum Definition {
    Constant(u64),
    Op(Op),
    /// The same value as another temp, which was computed from the lazy flags.
    FromFlags {
        value: Temp,
        of_entry: bool,
    },
}

/// A block under construction.
///
/// [`put`](Self::put) and [`set_flags`](Self::set_flags) are seen by later reads at once, but reach the block only
/// when the instruction ends. That makes each instruction restartable.
pub(crate) struct Builder {
    /// By the index of each temp.
    pub(super) definitions: Vec<(Definition, Temp)>,
    pub(super) instructions: Vec<Instruction>,
    pub(super) entry_flags: u16,
    /// What each slot holds, where the block has written it.
    written: [Option<Temp>; Slot::COUNT],
    /// The widest read so far of what each slot held on entry.
    read: [Option<Temp>; Slot::COUNT],
    flags: Option<(u16, [Temp; 3])>,
    deferred: Vec<Op>,
}

macro_rules! binary_ops {
    ($($name:ident $op:ident)*) => {
        $(pub fn $name(&mut self, a: Temp, b: Temp) -> Temp {
            self.binary(BinaryOp::$op, a, b)
        })*
    };
}

impl Builder {
    /// Starts a block that will be entered with the given kind of lazy flags.
    pub fn new(entry_flags: u16) -> Self {
        Self {
            definitions: Vec::with_capacity(64),
            instructions: Vec::new(),
            entry_flags,
            written: [None; Slot::COUNT],
            read: [None; Slot::COUNT],
            flags: None,
            deferred: Vec::new(),
        }
    }

    /// Ends the current instruction and starts the one at `address`.
    pub fn begin_instruction(&mut self, address: u64) {
        self.commit();
        self.instructions.push(Instruction { address, first_statement: self.definitions.len() });
    }

    /// Whether the block must end before another instruction. One instruction may use up to 2,048 temps.
    pub fn is_full(&self) -> bool {
        self.definitions.len() > Block::MAX_TEMPS / 4 || self.instructions.len() >= 64
    }

    /// Ends the block. `end` is the address after its last instruction.
    pub fn finish(mut self, mut exit: Exit, end: u64) -> Block {
        if let Exit::Branch(condition, taken) = exit
            && let Some(holds) = self.as_constant(condition)
        {
            exit = Exit::Jump(Destination::Direct(if holds != 0 { taken } else { end }), JumpKind::Plain);
        }
        self.commit();
        prune::into_block(self, exit, end)
    }

    fn commit(&mut self) {
        for position in 0..self.deferred.len() {
            self.emit(self.deferred[position], 1);
        }
        self.deferred.clear();
    }

    fn define(&mut self, definition: Definition, width: u32) -> Temp {
        debug_assert!((1..=64).contains(&width));
        let temp = Temp { index: self.definitions.len() as u16, width: width as u8 };
        self.definitions.push((definition, temp));
        temp
    }

    fn emit(&mut self, op: Op, width: u32) -> Temp {
        self.define(Definition::Op(op), width)
    }

    /// The operation that gives `temp`, if one does.
    pub fn op_of(&self, temp: Temp) -> Option<Op> {
        match self.definitions[temp.index()].0 {
            Definition::Op(op) => Some(op),
            _ => None,
        }
    }

    pub fn as_constant(&self, temp: Temp) -> Option<u64> {
        match self.definitions[temp.index()].0 {
            Definition::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The low `width` bits of `value`.
    pub fn constant(&mut self, value: u64, width: u32) -> Temp {
        self.define(Definition::Constant(value & mask(width)), width)
    }

    /// The low `width` bits of a slot.
    pub fn get(&mut self, slot: Slot, width: u32) -> Temp {
        if let Some(value) = self.written[slot.index()] {
            return self.resize(value, width);
        }
        if let Some(value) = self.read[slot.index()].filter(|value| value.width() >= width) {
            return self.extract(value, 0, width);
        }
        let value = self.emit(Op::Get(slot), width);
        self.read[slot.index()] = Some(value);
        value
    }

    /// Writes a whole slot: a narrower value is extended with zeros.
    pub fn put(&mut self, slot: Slot, value: Temp) {
        let value = self.without_zeros(value);
        self.written[slot.index()] = Some(value);
        self.deferred.push(Op::Put(slot, value));
    }

    fn without_zeros(&self, value: Temp) -> Temp {
        match self.op_of(value) {
            Some(Op::ZeroExtend(narrow)) => narrow,
            _ => value,
        }
    }

    /// Records which operation sets the flags, and up to three operands to compute them from.
    pub fn set_flags(&mut self, kind: u16, operands: &[Temp]) {
        let mut all = [self.constant(0, 1); 3];
        all[..operands.len()].copy_from_slice(operands);
        self.flags = Some((kind, all));
        self.deferred.push(Op::SetFlags(kind, all));
    }

    /// The kind of the current flags. Whatever is computed from it must go through [`Self::flag_result`].
    pub fn flags_kind(&self) -> u16 {
        self.flags.map_or(self.entry_flags, |(kind, _)| kind)
    }

    /// One operand of the current flags.
    pub fn flags_operand(&mut self, position: usize, width: u32) -> Temp {
        match self.flags {
            Some((_, operands)) => self.resize(operands[position], width),
            None => self.get(Slot::FLAGS_OPERANDS[position], width),
        }
    }

    /// Marks `value` as computed from the current flags, so that they are kept for as long as it needs them. A block
    /// that uses such a value of its entry flags is lifted anew for each kind of them.
    pub fn flag_result(&mut self, value: Temp) -> Temp {
        self.define(Definition::FromFlags { value, of_entry: self.flags.is_none() }, value.width())
    }

    fn address(&mut self, address: Temp, on_stack: bool) -> Address {
        if address.width == 64
            && let Some(Op::Binary(BinaryOp::Add, base, offset)) = self.op_of(address)
            && let Some(Ok(offset)) = self.as_constant(offset).map(|offset| i32::try_from(offset as i64))
        {
            return Address { base, offset, on_stack };
        }
        Address { base: self.zero_extend(address, 64), offset: 0, on_stack }
    }

    /// Reads 8, 16, 32 or 64 bits. `on_stack` says that the access goes through the stack segment.
    pub fn load(&mut self, address: Temp, width: u32, on_stack: bool) -> Temp {
        let address = self.address(address, on_stack);
        self.emit(Op::Load(address), width)
    }

    /// Writes 8, 16, 32 or 64 bits. It must come after all the loads of its instruction.
    pub fn store(&mut self, address: Temp, value: Temp, on_stack: bool) {
        let address = self.address(address, on_stack);
        self.emit(Op::Store(address, value), 1);
    }

    /// Raises `trap`, with the instruction undone, if the one-bit `condition` holds.
    pub fn trap_if(&mut self, condition: Temp, trap: Trap) {
        if self.as_constant(condition) != Some(0) {
            self.emit(Op::TrapIf(condition, trap), 1);
        }
    }

    /// Makes the instruction do nothing if `condition` holds. Only for the start of a block's last instruction.
    pub fn skip_if(&mut self, condition: Temp) {
        if self.as_constant(condition) != Some(0) {
            self.emit(Op::SkipIf(condition), 1);
        }
    }

    /// `value`, made concrete by one path for each of its values.
    pub fn pin(&mut self, value: Temp) -> Temp {
        if self.as_constant(value).is_some() { value } else { self.emit(Op::Pin(value), value.width()) }
    }

    /// The destination of a jump to `target`. Call it before the instruction stores anything.
    pub fn destination(&mut self, target: Temp) -> Destination {
        match self.as_constant(target) {
            Some(address) => Destination::Direct(address),
            None => {
                let target = self.zero_extend(target, 64);
                Destination::Computed(self.emit(Op::Target(target), 64))
            }
        }
    }

    /// Applies an intrinsic to up to three operands; the others are zero.
    pub fn call(&mut self, intrinsic: Intrinsic, operands: &[Temp], width: u32) -> Temp {
        let mut all = [self.constant(0, 64); 3];
        all[..operands.len()].copy_from_slice(operands);
        match all.map(|operand| self.as_constant(operand)) {
            [Some(a), Some(b), Some(c)] => self.constant(intrinsic.apply([a, b, c]), width),
            _ => self.emit(Op::Call(intrinsic, all), width),
        }
    }

    pub fn unary(&mut self, op: UnaryOp, a: Temp) -> Temp {
        match (self.as_constant(a), self.op_of(a)) {
            (Some(value), _) => self.constant(op.apply(a.width(), value), a.width()),
            (_, Some(Op::Unary(UnaryOp::Not, inner))) if op == UnaryOp::Not => inner,
            _ => self.emit(Op::Unary(op, a), a.width()),
        }
    }

    pub fn not(&mut self, a: Temp) -> Temp {
        self.unary(UnaryOp::Not, a)
    }

    binary_ops!(add Add sub Sub mul Mul and And or Or xor Xor shl Shl lshr LShr eq Eq ult Ult slt Slt);

    /// `a op b` for a constant `b`.
    pub fn with_constant(&mut self, op: BinaryOp, a: Temp, b: u64) -> Temp {
        let b = self.constant(b, a.width());
        self.binary(op, a, b)
    }

    pub fn binary(&mut self, op: BinaryOp, a: Temp, b: Temp) -> Temp {
        use BinaryOp::*;
        debug_assert_eq!(a.width, b.width, "operands of {op:?}");
        let width = a.width();
        let result_width = if op.is_comparison() { 1 } else { width };
        match (op, self.as_constant(a), self.as_constant(b)) {
            (_, Some(a), Some(b)) => self.constant(op.apply(width, a, b), result_width),
            (Add | Mul | And | Or | Xor | Eq, Some(_), _) => self.binary(op, b, a),
            (Add | Sub | Or | Xor | Shl | LShr | AShr | RotateLeft, _, Some(0)) | (Mul, _, Some(1)) => a,
            (And | Mul, _, Some(0)) => b,
            (And, _, Some(ones)) if ones == mask(width) => a,
            (Sub, _, Some(b)) => self.with_constant(Add, a, b.wrapping_neg()),
            (Add, _, Some(second))
                if let Some(Op::Binary(Add, base, first)) = self.op_of(a)
                    && let Some(first) = self.as_constant(first) =>
            {
                self.with_constant(Add, base, first.wrapping_add(second))
            }
            (And | Or, ..) if a == b => a,
            (Sub | Xor | Ult | Slt | Eq, ..) if a == b => self.constant((op == Eq).into(), result_width),
            _ => self.emit(Op::Binary(op, a, b), result_width),
        }
    }

    pub fn ite(&mut self, condition: Temp, then: Temp, otherwise: Temp) -> Temp {
        debug_assert_eq!((condition.width, then.width), (1, otherwise.width));
        match self.as_constant(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None => self.emit(Op::Ite(condition, then, otherwise), then.width()),
        }
    }

    /// `width` bits of `value`, from bit `low` upward.
    pub fn extract(&mut self, value: Temp, low: u32, width: u32) -> Temp {
        debug_assert!(low + width <= value.width());
        if width == value.width() {
            return value;
        }
        if let Some(value) = self.as_constant(value) {
            return self.constant(value >> low, width);
        }
        match self.op_of(value) {
            Some(Op::ZeroExtend(part) | Op::SignExtend(part) | Op::Concat(_, part)) if low + width <= part.width() => {
                self.extract(part, low, width)
            }
            Some(Op::ZeroExtend(part)) if low >= part.width() => self.constant(0, width),
            Some(Op::ZeroExtend(part)) if low == 0 => self.zero_extend(part, width),
            Some(Op::Concat(high, part)) if low >= part.width() => self.extract(high, low - part.width(), width),
            Some(Op::Extract(whole, first)) => self.extract(whole, low + u32::from(first), width),
            _ => self.emit(Op::Extract(value, low as u8), width),
        }
    }

    pub fn zero_extend(&mut self, value: Temp, width: u32) -> Temp {
        debug_assert!(width >= value.width());
        match self.as_constant(value) {
            _ if width == value.width() => value,
            Some(value) => self.constant(value, width),
            None => self.emit(Op::ZeroExtend(self.without_zeros(value)), width),
        }
    }

    pub fn sign_extend(&mut self, value: Temp, width: u32) -> Temp {
        debug_assert!(width >= value.width());
        match self.as_constant(value) {
            _ if width == value.width() => value,
            Some(constant) => self.constant(signed(constant, value.width()) as u64, width),
            None => self.emit(Op::SignExtend(value), width),
        }
    }

    /// `value` cut, or extended with zeros, to `width` bits.
    pub fn resize(&mut self, value: Temp, width: u32) -> Temp {
        if width < value.width() { self.extract(value, 0, width) } else { self.zero_extend(value, width) }
    }

    pub fn concat(&mut self, high: Temp, low: Temp) -> Temp {
        let width = high.width() + low.width();
        match (self.as_constant(high), self.as_constant(low)) {
            (Some(0), _) => self.zero_extend(low, width),
            (Some(upper), Some(lower)) => self.constant(upper << low.width | lower, width),
            _ => self.emit(Op::Concat(high, low), width),
        }
    }
}
