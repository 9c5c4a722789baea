//! Prints blocks for people.

use std::fmt;

use super::{Address, Block, Destination, Exit, Op, Temp};

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |temp: Temp| match self.constants.get(temp.index()) {
            Some(value) => format!("{value:#x}"),
            None => format!("t{}", temp.index()),
        };
        let place = |address: Address| format!("[{} {:+}]", name(address.base), address.offset);
        if let Some(kind) = self.entry_flags {
            writeln!(f, "with flags of kind {kind}")?;
        }
        for (position, instruction) in self.instructions.iter().enumerate() {
            writeln!(f, "{:#x}:", instruction.address)?;
            let end = self.instructions.get(position + 1).map_or(self.statements.len(), |next| next.first_statement);
            for statement in &self.statements[instruction.first_statement..end] {
                let result = format!("{}:{}", name(statement.result), statement.result.width());
                let text = match statement.op {
                    Op::Get(slot) => format!("{result} = slot{}", slot.0),
                    Op::Put(slot, a) => format!("slot{} = {}", slot.0, name(a)),
                    Op::SetFlags(kind, operands) => format!("flags = {kind}, {}", operands.map(name).join(", ")),
                    Op::Load(address) => format!("{result} = {}", place(address)),
                    Op::Store(address, a) => format!("{}:{} = {}", place(address), a.width(), name(a)),
                    Op::Unary(op, a) => format!("{result} = {op:?} {}", name(a)),
                    Op::Binary(op, a, b) => format!("{result} = {op:?} {}, {}", name(a), name(b)),
                    Op::Ite(c, a, b) => format!("{result} = {} ? {} : {}", name(c), name(a), name(b)),
                    Op::Extract(a, low) => format!("{result} = {} from bit {low}", name(a)),
                    Op::ZeroExtend(a) => format!("{result} = ZeroExtend {}", name(a)),
                    Op::SignExtend(a) => format!("{result} = SignExtend {}", name(a)),
                    Op::Concat(a, b) => format!("{result} = Concat {}, {}", name(a), name(b)),
                    Op::Call(what, operands) => format!("{result} = {what:?} {}", operands.map(name).join(", ")),
                    Op::Pin(a) => format!("{result} = Pin {}", name(a)),
                    Op::Target(a) => format!("{result} = Target {}", name(a)),
                    Op::SkipIf(a) => format!("if {} skip", name(a)),
                    Op::TrapIf(a, trap) => format!("if {} trap {trap:?}", name(a)),
                };
                writeln!(f, "    {text}")?;
            }
        }
        match &self.exit {
            Exit::Jump(Destination::Direct(address), kind) => write!(f, "    jump {address:#x} ({kind:?})"),
            Exit::Jump(Destination::Computed(a), kind) => write!(f, "    jump {} ({kind:?})", name(*a)),
            Exit::Branch(a, taken) => write!(f, "    if {} jump {taken:#x} else {:#x}", name(*a), self.end),
            other => write!(f, "    {other:?}"),
        }
    }
}
