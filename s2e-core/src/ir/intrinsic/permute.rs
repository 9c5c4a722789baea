//! Operations that move bits and bytes to places that an operand chooses.

use super::join;
use crate::expr::Term;

/// For each byte of `choices`, that byte of a 128-bit table; zero where its sign is set.
pub(super) fn pick_bytes(low: u64, high: u64, choices: u64) -> u64 {
    let table = (u128::from(high) << 64 | u128::from(low)).to_le_bytes();
    u64::from_le_bytes(choices.to_le_bytes().map(|choice| if choice < 0x80 { table[choice as usize % 16] } else { 0 }))
}

pub(super) fn lower_pick_bytes(low: &Term, high: &Term, choices: &Term) -> Term {
    let bytes: Vec<Term> = (0..16).map(|at| if at < 8 { low } else { high }.extract(at % 8 * 8, 8)).collect();
    let known: Option<Vec<u64>> = bytes.iter().map(Term::as_constant).collect();
    join((0..8).map(|number| {
        let index = choices.extract(number * 8, 4);
        let picked = match (index.as_constant(), &known) {
            (Some(index), _) => bytes[index as usize].clone(),
            (_, Some(table)) => Term::lookup(table, 8, &index),
            _ => (Term::ite(&index.slt(0), high, low) >> (index.extract(0, 3).zero_extend(64) << 3)).extract(0, 8),
        };
        Term::ite(&choices.extract(number * 8 + 7, 1), &Term::constant(0, 8), &picked)
    }))
}

/// For each set bit of `mask`, how many are below it, and its position.
fn set_bits(mask: u64) -> impl Iterator<Item = (u32, u32)> {
    (0..).zip((0..64).filter(move |position| mask >> position & 1 != 0))
}

pub(super) fn gather_bits(value: u64, mask: u64) -> u64 {
    set_bits(mask).map(|(rank, position)| (value >> position & 1) << rank).sum()
}

pub(super) fn scatter_bits(value: u64, mask: u64) -> u64 {
    set_bits(mask).map(|(rank, position)| (value >> rank & 1) << position).sum()
}

pub(super) fn lower_gather_bits(value: &Term, mask: &Term) -> Term {
    let width = value.width();
    (0..width).rev().fold(Term::constant(0, width), |higher, position| {
        let with_bit = Term::concat(&higher.extract(0, width - 1), &value.extract(position, 1));
        Term::ite(&mask.extract(position, 1), &with_bit, &higher)
    })
}

pub(super) fn lower_scatter_bits(value: &Term, mask: &Term) -> Term {
    let mut rest = value.clone();
    join((0..value.width()).map(|position| {
        let is_chosen = mask.extract(position, 1);
        let bit = rest.extract(0, 1) & &is_chosen;
        rest = Term::ite(&is_chosen, &(&rest >> 1), &rest);
        bit
    }))
}
