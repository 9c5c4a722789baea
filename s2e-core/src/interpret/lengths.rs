//! Makes the lengths of strings concrete on a path that keeps making addresses of them.
//!
//! A symbolic length saves paths as long as it is only compared or copied by. Once it is part of a buffer's cursor or of
//! the heap's layout, every later access is a query, and a path for each length costs far less.

use rustc_hash::FxHashSet;

use crate::expr::Term;
use crate::expr::node::Kind;
use crate::path::{Decider, Interrupt};

/// How many accesses a path makes at such addresses before it forks on the lengths.
const MOST_ACCESSES: u32 = 12;
/// How many parts of an address are looked at.
const MOST_PARTS: usize = 512;

/// Counts an access at `address` if a length is part of it. After too many, it forks until all those are settled.
pub(super) fn note_access(decider: &mut Decider, address: &Term) -> Result<(), Interrupt> {
    if address.only_byte().is_some() {
        return Ok(());
    }
    let (mut pending, mut seen, mut is_counted) = (vec![address], FxHashSet::default(), false);
    while let Some(term) = pending.pop().filter(|_| seen.len() < MOST_PARTS) {
        if term.is_closed() || !seen.insert(term) {
            continue;
        }
        match term.kind() {
            // A length is a chain of these: if this byte ends the string then its position, else the rest.
            Kind::Ite(operands) if operands[0].only_byte().is_some() && operands[1..].iter().any(Term::is_closed) => {
                let holds = match decider.constraints().decide(&operands[0]) {
                    Some(holds) => holds,
                    None if !is_counted && decider.count_access_by_length() <= MOST_ACCESSES => return Ok(()),
                    None => {
                        is_counted = true;
                        let holds = decider.branch(&operands[0])?;
                        // If only other conditions imply it, each later access would have to ask again.
                        decider.assume(&operands[0].equals(u64::from(holds)))?;
                        holds
                    }
                };
                pending.push(&operands[if holds { 1 } else { 2 }]);
            }
            Kind::Unary(_, a) | Kind::Extract(_, a) | Kind::ZeroExtend(a) | Kind::SignExtend(a) => pending.push(a),
            Kind::Binary(_, a, b) | Kind::Concat(a, b) => pending.extend([a, b]),
            _ => {}
        }
    }
    Ok(())
}
