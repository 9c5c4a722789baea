//! Turns what a builder collected into a block: drops what nothing sees, and numbers the temps.

use super::builder::{Builder, Definition};
use super::{Block, Destination, Exit, Op, Statement, Temp};
use crate::registers::SlotSet;

pub(super) fn into_block(mut builder: Builder, mut exit: Exit, end: u64) -> Block {
    let live = find_live(&builder, &mut exit);
    let kept = || builder.definitions.iter().filter(|(_, temp)| live[temp.index()]);

    let mut new_index = vec![0; live.len()];
    let mut constants = Vec::new();
    for (definition, temp) in kept() {
        if let Definition::Constant(value) = definition {
            let position = constants.iter().position(|known| known == value).unwrap_or(constants.len());
            if position == constants.len() {
                constants.push(*value);
            }
            new_index[temp.index()] = position as u16;
        }
    }

    let mut statements = Vec::with_capacity(kept().count() - constants.len());
    let mut touched = SlotSet::default();
    let (mut reads_flags, mut sets_flags) = (false, false);
    let mut instructions = builder.instructions.iter_mut().peekable();
    for &(definition, temp) in kept() {
        let mut op = match definition {
            Definition::Op(op) => op,
            Definition::Constant(_) => continue,
            Definition::FromFlags { value, of_entry } => {
                reads_flags |= of_entry;
                new_index[temp.index()] = new_index[value.index()];
                continue;
            }
        };
        while let Some(instruction) = instructions.next_if(|next| next.first_statement <= temp.index()) {
            instruction.first_statement = statements.len();
        }
        match op {
            Op::Get(slot) | Op::Put(slot, _) => touched.insert(slot),
            Op::SetFlags(..) => sets_flags = true,
            _ => {}
        }
        op.for_each_operand(|operand| operand.index = new_index[operand.index()]);
        let index = (constants.len() + statements.len()) as u16;
        new_index[temp.index()] = index;
        statements.push(Statement { op, result: Temp { index, ..temp } });
    }
    instructions.for_each(|instruction| instruction.first_statement = statements.len());
    if let Some(operand) = exit_operand(&mut exit) {
        operand.index = new_index[operand.index()];
    }
    assert!(constants.len() + statements.len() <= Block::MAX_TEMPS, "an instruction lifts to too many operations");

    Block {
        address: builder.instructions[0].address,
        end,
        instructions: builder.instructions,
        constants,
        statements,
        exit,
        is_cut: false,
        entry_flags: reads_flags.then_some(builder.entry_flags),
        kills_flags: sets_flags && !reads_flags,
        touched: if sets_flags { touched.union(SlotSet::FLAGS) } else { touched },
    }
}

fn exit_operand(exit: &mut Exit) -> Option<&mut Temp> {
    match exit {
        Exit::Jump(Destination::Computed(operand), _) | Exit::Branch(operand, _) => Some(operand),
        _ => None,
    }
}

/// For each temp, whether anything can see it or its effect.
fn find_live(builder: &Builder, exit: &mut Exit) -> Vec<bool> {
    let mut live = vec![false; builder.definitions.len()];
    if let Some(operand) = exit_operand(exit) {
        live[operand.index()] = true;
    }
    // Slots that are written again before the block can next be left.
    let mut overwritten = SlotSet::default();
    let mut flags = FlagNeeds { must_be_stored: true, ..FlagNeeds::default() };
    let mut starts = builder.instructions.iter().rev().map(|instruction| instruction.first_statement).peekable();
    for &(definition, temp) in builder.definitions.iter().rev() {
        while starts.next_if(|&start| start > temp.index()).is_some() {
            flags.instruction_can_leave = false;
        }
        let mut op = match definition {
            Definition::Op(op) => op,
            Definition::FromFlags { value, .. } if live[temp.index()] => {
                live[value.index()] = true;
                flags.read_later = true;
                flags.must_be_stored |= flags.instruction_can_leave;
                continue;
            }
            _ => continue,
        };
        live[temp.index()] |= match op {
            Op::Put(slot, _) => {
                let seen = !overwritten.contains(slot);
                overwritten.insert(slot);
                seen
            }
            Op::SetFlags(..) => std::mem::take(&mut flags).must_be_stored,
            _ => op.has_effect(),
        };
        if live[temp.index()] {
            op.for_each_operand(|operand| live[operand.index()] = true);
            if op.can_leave() {
                // A skipped instruction is the last, so the flags before it are those that the block leaves.
                flags.must_be_stored |= matches!(op, Op::SkipIf(_));
                overwritten = SlotSet::default();
                flags.instruction_can_leave = true;
                flags.must_be_stored |= flags.read_later;
            }
        }
    }
    live
}

/// What the code after some point does with the flags that are current there.
#[derive(Default)]
struct FlagNeeds {
    read_later: bool,
    /// The rest of the current instruction can leave the block, and would then run again from its start.
    instruction_can_leave: bool,
    /// They outlive the block, or the block can be left before it has read them.
    must_be_stored: bool,
}
