//! Works out the memory accesses of an instruction without carrying it out, for plugins that watch them.

use smallvec::SmallVec;

use super::{Break, Cpu, Event, Interpreter, place};
use crate::ir::{Address, Block, Op, Statement, Temp};
use crate::path::Interrupt;
use crate::value::Value;

/// A load or a store that an instruction will make.
pub(crate) struct Planned {
    pub address: Value,
    pub size: u32,
    pub is_write: bool,
    /// What is read or written, if that was asked for.
    pub value: Option<Value>,
}

impl Interpreter {
    /// The accesses of `block`, which is one instruction. It changes no register and no memory, but it can fork.
    ///
    /// Without `with_values` it reads no memory either, so a symbolic address stays as it is.
    pub fn rehearse(&mut self, block: &Block, cpu: &mut Cpu, with_values: bool) -> Result<Vec<Planned>, Interrupt> {
        let is_access = |statement: &Statement| matches!(statement.op, Op::Load(_) | Op::Store(..));
        let Some(last) = block.statements.iter().rposition(is_access) else { return Ok(Vec::new()) };
        self.words[..block.constants.len()].copy_from_slice(&block.constants);
        let mut planned = Vec::new();
        let result = self.plan(&block.statements[..=last], cpu, with_values, &mut planned);
        while let Some(temp) = self.symbolic.pop() {
            self.terms[place(temp)] = None;
        }
        match result {
            Err(Break::Event(Event::Interrupt(interrupt))) => Err(interrupt),
            // The real run will skip the instruction or meet the fault.
            _ => Ok(planned),
        }
    }

    #[inline(never)]
    fn plan(
        &mut self,
        all: &[Statement],
        cpu: &mut Cpu,
        with_values: bool,
        planned: &mut Vec<Planned>,
    ) -> Result<(), Break> {
        let mut unknown = SmallVec::<[Temp; 16]>::new();
        let is_among = |temps: &[Temp], temp: Temp| temps.iter().any(|other| other.index() == temp.index());
        for statement @ &Statement { mut op, result } in all {
            let mut is_known = true;
            op.for_each_operand(|temp| is_known &= !is_among(&unknown, *temp));
            match op {
                Op::Put(..) | Op::SetFlags(..) => {}
                Op::Store(address, value) if !is_among(&unknown, address.base) => {
                    let known = with_values.then(|| self.value(value));
                    planned.push(self.planned(address, value, true, known));
                }
                Op::Load(address) if is_known && !with_values => {
                    planned.push(self.planned(address, result, false, None));
                    unknown.push(result);
                }
                Op::Target(_) | Op::Store(..) => unknown.push(result),
                _ if !is_known => unknown.push(result),
                _ => {
                    self.execute::<true>(statement, cpu, &mut ())?;
                    if let Op::Load(address) = op {
                        planned.push(self.planned(address, result, false, Some(self.value(result))));
                    }
                }
            }
        }
        Ok(())
    }

    fn planned(&self, address: Address, data: Temp, is_write: bool, value: Option<Value>) -> Planned {
        let address = self.symbolic_address(address).map_or_else(|| self.concrete_address(address).into(), Value::from);
        Planned { address, size: data.width() / 8, is_write, value }
    }
}
