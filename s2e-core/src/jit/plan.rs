//! Looks at a block from its end: what is needed and for how long, and what can be computed right where it belongs.

use super::assembler::Reg;
use super::convention::{PINNED, pin_of};
use crate::expr::BinaryOp;
use crate::ir::{Address, Block, Destination, Exit, Op, Temp};

/// `base + (index << shift) + offset`, which the host computes in one step.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub base: Option<Temp>,
    pub index: Option<(Temp, u8)>,
    pub offset: i32,
}

impl Sum {
    pub fn temps(self) -> impl Iterator<Item = Temp> {
        self.base.into_iter().chain(self.index.map(|(index, _)| index))
    }

    /// `temp` as a value and a shift that an address can have.
    fn scaled(block: &Block, temp: Temp) -> Option<(Temp, u8)> {
        let Op::Binary(BinaryOp::Shl, index, count) = block.op_of(temp)? else { return None };
        block.constant(count).filter(|&count| count <= 3).map(|count| (index, count as u8))
    }

    /// For an addition.
    pub fn of(block: &Block, a: Temp, b: Temp) -> Self {
        let Some(offset) = block.constant(b) else {
            return match (Self::scaled(block, a), Self::scaled(block, b)) {
                (Some(index), None) => Self { base: Some(b), index: Some(index), offset: 0 },
                (_, index) => Self { base: Some(a), index: index.or(Some((b, 0))), offset: 0 },
            };
        };
        match i32::try_from(crate::expr::signed(offset, b.width())) {
            Ok(offset) => Self { base: Some(a), index: None, offset },
            Err(_) => Self { base: Some(a), index: Some((b, 0)), offset: 0 },
        }
    }

    pub fn of_address(block: &Block, Address { base, offset, .. }: Address) -> Self {
        match (block.op_of(base), Self::scaled(block, base)) {
            (Some(Op::Binary(BinaryOp::Add, a, b)), _) if block.constant(b).is_none() => {
                Self { offset, ..Self::of(block, a, b) }
            }
            (_, Some(index)) => Self { base: None, index: Some(index), offset },
            _ => Self { base: Some(base), index: None, offset },
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    pub uses: u16,
    /// The position of the last statement that needs the temp. The exit counts as one more.
    pub until: usize,
    /// The pinned register that it ends up in, if nothing can see that register before then.
    pub home: Option<Reg>,
}

/// Whether a statement has to be compiled.
pub(super) fn is_needed(op: Op, result: Needs) -> bool {
    result.uses > 0 || op.can_stop_on_words() || matches!(op, Op::Put(..) | Op::SetFlags(..))
}

/// Fills `needs` for each temp. Flags are written only on the way out, so their operands live until the last such way.
pub(super) fn plan(block: &Block, exit_needs_flags: bool, needs: &mut Vec<Needs>) {
    let end = block.statements.len();
    needs.clear();
    needs.resize(block.constants.len() + end, Needs::default());
    let note = |needs: &mut [Needs], temp: Temp, position: usize| {
        let it = &mut needs[temp.index()];
        (it.uses, it.until) = (it.uses + 1, it.until.max(position));
    };
    if let Exit::Jump(Destination::Computed(operand), _) | Exit::Branch(operand, _) = block.exit {
        note(needs, operand, end);
    }
    let (mut flags_until, mut awaited) = (exit_needs_flags.then_some(end), [None; PINNED.len()]);
    for (position, statement) in block.statements.iter().enumerate().rev() {
        let (mut op, result) = (statement.op, statement.result);
        if !is_needed(op, needs[result.index()]) {
            continue;
        }
        needs[result.index()].home = awaited.iter().position(|&it| it == Some(result)).map(|pin| PINNED[pin].1);
        match op {
            Op::Get(slot) if let Some(pin) = pin_of(slot) => awaited[pin] = None,
            Op::Put(slot, value) if let Some(pin) = pin_of(slot) => awaited[pin] = Some(value),
            _ if op.can_stop_on_words() => {
                (flags_until, awaited) = (flags_until.or(Some(position)), Default::default())
            }
            _ => {}
        }
        match op {
            Op::SetFlags(_, operands) => {
                let until = flags_until.take();
                until.into_iter().for_each(|until| operands.iter().for_each(|&temp| note(needs, temp, until)));
            }
            Op::Binary(BinaryOp::Add, a, b) => Sum::of(block, a, b).temps().for_each(|it| note(needs, it, position)),
            Op::Load(address) | Op::Store(address, _) => {
                let value = if let Op::Store(_, value) = op { Some(value) } else { None };
                Sum::of_address(block, address).temps().chain(value).for_each(|it| note(needs, it, position));
            }
            _ => op.for_each_operand(|temp| note(needs, *temp, position)),
        }
    }
}
