//! Terms as text, for people.

use std::fmt::{self, Write};

use super::node::Kind;
use super::{BinaryOp, Term, UnaryOp};

/// A term can be exponentially longer as text than in memory, so only this many nodes are written.
const MAX_NODES: u32 = 200;

fn symbol(op: BinaryOp) -> &'static str {
    use BinaryOp::*;
    match op {
        Add => "+",
        Sub => "-",
        Mul => "*",
        UMulHigh => "*hu",
        SMulHigh => "*hs",
        UDiv => "/u",
        URem => "%u",
        SDiv => "/s",
        SRem => "%s",
        And => "&",
        Or => "|",
        Xor => "^",
        Shl => "<<",
        LShr => ">>u",
        AShr => ">>s",
        RotateLeft => "rol",
        Eq => "==",
        Ult => "<u",
        Slt => "<s",
    }
}

fn write_term(term: &Term, budget: &mut u32, out: &mut fmt::Formatter) -> fmt::Result {
    let Some(rest) = budget.checked_sub(1) else { return out.write_str("...") };
    *budget = rest;
    let width = term.width();
    let mut separator = ", ";
    match term.kind() {
        Kind::Constant(value @ 0..10) => return write!(out, "{value}"),
        Kind::Constant(value) => return write!(out, "{value:#x}"),
        Kind::Variable(id) if width == 8 => return write!(out, "v{id}"),
        Kind::Variable(id) => return write!(out, "v{id}:{width}"),
        Kind::Extract(low, a) => {
            return write_term(a, budget, out).and_then(|()| write!(out, "[{low}..{}]", low + width));
        }
        Kind::Unary(UnaryOp::Not, _) => out.write_str("not")?,
        Kind::Unary(UnaryOp::Neg, _) => out.write_str("neg")?,
        Kind::Unary(UnaryOp::CountOnes, _) => out.write_str("count_ones")?,
        Kind::Unary(UnaryOp::LeadingZeros, _) => out.write_str("leading_zeros")?,
        Kind::Unary(UnaryOp::TrailingZeros, _) => out.write_str("trailing_zeros")?,
        Kind::Binary(op, ..) => separator = symbol(*op),
        Kind::Ite(_) => out.write_str("ite")?,
        Kind::Concat(..) => write!(out, "concat{width}")?,
        Kind::ZeroExtend(_) => write!(out, "zext{width}")?,
        Kind::SignExtend(_) => write!(out, "sext{width}")?,
        Kind::Lookup(table, _) => write!(out, "table_of_{}", table.values.len())?,
    }
    out.write_char('(')?;
    let mut operands = Vec::new();
    term.kind().for_each_operand(|operand| operands.push(operand));
    for (at, operand) in operands.into_iter().enumerate() {
        match term.kind() {
            _ if at == 0 => {}
            Kind::Binary(..) => write!(out, " {separator} ")?,
            _ => out.write_str(separator)?,
        }
        write_term(operand, budget, out)?;
    }
    out.write_char(')')
}

/// Writes a formula such as `((v0 + 0xd0) <u 0xa)`, with `...` for the far parts of a large term.
impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write_term(self, &mut { MAX_NODES }, out)
    }
}

impl fmt::Debug for Term {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
