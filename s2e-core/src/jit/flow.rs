//! What each block of a region needs from the blocks before it.

use super::Node;
use crate::ir::{Destination, Exit, JumpKind, Op};
use crate::registers::Slot;

/// A slot travels in a host register if it is read within this many blocks.
const HORIZON: u8 = 6;
/// The most slots that do. With more, the host runs out of registers.
const MOST_CARRIED: usize = 10;
const NEVER: u8 = u8::MAX;

/// For each node, the slots whose values are handed to it. It loads the others when it reads them.
pub(super) fn carried_slots(nodes: &[Node]) -> Vec<Vec<Slot>> {
    // For each node and slot: in how many blocks it is read, and whether the block itself decides that.
    let mut distance = vec![[NEVER; Slot::COUNT]; nodes.len()];
    let mut decided = vec![[false; Slot::COUNT]; nodes.len()];
    for (position, node) in nodes.iter().enumerate() {
        for statement in &node.block.statements {
            if let Op::Get(slot) | Op::Put(slot, _) = statement.op
                && !std::mem::replace(&mut decided[position][slot.index()], true)
                && matches!(statement.op, Op::Get(_))
            {
                distance[position][slot.index()] = 0;
            }
        }
        // The flags are not carried: a block that reads them is rare, and they are seldom in a register.
        Slot::FLAGS_OPERANDS.iter().for_each(|slot| distance[position][slot.index()] = NEVER);
    }
    for _ in 0..HORIZON {
        let before = distance.clone();
        for (position, node) in nodes.iter().enumerate() {
            // What the callers of a function need stays in memory while it runs.
            let next = if matches!(node.block.exit, Exit::Jump(_, JumpKind::Return)) { &[] } else { &node.next[..] };
            for slot in (0..Slot::COUNT).filter(|&slot| !decided[position][slot]) {
                let nearest = next.iter().map(|&next| before[next][slot]).min().unwrap_or(NEVER);
                distance[position][slot] = nearest.saturating_add(1);
            }
        }
    }
    let nearest = |distance: &[u8; Slot::COUNT]| {
        let mut slots: Vec<Slot> =
            (0..Slot::COUNT as u8).map(Slot).filter(|it| distance[it.index()] != NEVER).collect();
        slots.sort_by_key(|slot| distance[slot.index()]);
        slots.truncate(MOST_CARRIED);
        slots
    };
    distance.iter().map(nearest).collect()
}

/// For each node, whether the flags that it is entered with can be read, in the region or after it.
pub(super) fn needs_flags(nodes: &[Node]) -> Vec<bool> {
    let stays_inside = |node: &Node| {
        let has = |address| node.next.iter().any(|&next| nodes[next].block.address == address);
        match node.block.exit {
            Exit::Jump(Destination::Direct(target), _) => has(target),
            Exit::Branch(_, taken) => has(taken) && has(node.block.end),
            _ => false,
        }
    };
    let needs_itself = |node: &Node| {
        node.bypass.is_some()
            || node.block.entry_flags.is_some()
            || node.block.can_skip()
            || !(node.block.kills_flags || stays_inside(node))
    };
    let mut needs: Vec<bool> = nodes.iter().map(needs_itself).collect();
    let passes_on = |needs: &[bool], position: usize| {
        let node = &nodes[position];
        !needs[position] && !node.block.kills_flags && node.next.iter().any(|&next| needs[next])
    };
    while let Some(position) = (0..nodes.len()).find(|&position| passes_on(&needs, position)) {
        needs[position] = true;
    }
    needs
}
