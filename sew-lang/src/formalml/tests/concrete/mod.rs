//! Confirms a test by running the program on plain values, with the test's JSON as its only source of inputs.
//!
//! It shares nothing with the evaluator: no symbols, no negated conditions, no solver. An `else` fires because the other
//! transitions were tried and failed.

mod composition;

use std::cell::RefCell;
use std::collections::BTreeMap;

use num_rational::BigRational;
use num_traits::{Pow, Signed, ToPrimitive, Zero};
use serde_json::{Value as Json, json};

use crate::formalml::program::*;
use crate::formalml::types::{Type, whole};
use composition::{Half, Taken};

#[derive(Clone, Debug, PartialEq)]
enum Plain {
    Bool(bool),
    Number(BigRational),
    Text(String),
    List(Vec<Plain>),
}

fn read(json: &Json, kind: &Type) -> Plain {
    let text = json.as_str().map_or_else(|| json.to_string(), str::to_owned);
    match kind {
        Type::Bool => Plain::Bool(json.as_bool().unwrap()),
        Type::Text => Plain::Text(text),
        Type::Struct(kind) => Plain::List(kind.fields.iter().map(|(name, kind)| read(&json[name], kind)).collect()),
        Type::Array(kind, _) | Type::Collection(_, kind, _) => {
            Plain::List(json.as_array().unwrap().iter().map(|it| read(it, kind)).collect())
        }
        Type::Char if json.is_string() => Plain::Number(whole(text.chars().next().unwrap() as u32)),
        Type::Enum(kind) if let Some((_, value)) = kind.literals.iter().find(|(name, _)| *name == text) => {
            Plain::Number(value.clone())
        }
        _ => Plain::Number(text.parse().unwrap()),
    }
}

fn read_all(action: &Json, types: &[Type]) -> Vec<Plain> {
    action["values"].as_array().unwrap().iter().zip(types).map(|(value, kind)| read(value, kind)).collect()
}

fn is_of(value: &Plain, kind: &Type) -> bool {
    match value {
        Plain::Number(number) => {
            kind.range().contains(number) && (!matches!(kind, Type::Enum(_)) || kind.literal(number).is_some())
        }
        Plain::List(items) => items.iter().enumerate().all(|(at, item)| is_of(item, kind.part(at))),
        _ => true,
    }
}

/// What the environment offers where the test says nothing.
fn any(kind: &Type) -> Plain {
    match kind {
        Type::Bool => Plain::Bool(false),
        Type::Text => Plain::Text(String::new()),
        _ if kind.is_numeric() => Plain::Number(kind.simplest()),
        _ => Plain::List(kind.parts().into_iter().flatten().map(any).collect()),
    }
}

/// An output if the flag is set, and else an input.
type Passing = (Link, bool, Vec<Plain>);

#[derive(Clone, Default)]
struct Run {
    variables: BTreeMap<Slot, Plain>,
    controls: BTreeMap<u32, Control>,
    buffers: BTreeMap<usize, Vec<(Medium, Vec<Plain>)>>,
    written: Vec<Slot>,
    fired: Vec<String>,
    passed: Vec<Passing>,
    /// The indices of those that wait for a rendez-vous.
    open: Vec<usize>,
    /// Those of them that were open when the operand that is running was called as a partner.
    awaited: Vec<usize>,
    /// The ways that led here, without those of rendez-vous partners.
    route: Vec<usize>,
    /// The output and the input of each rendez-vous, by their index in `passed`.
    pairs: Vec<[usize; 2]>,
    halves: BTreeMap<usize, Half>,
    taken: Vec<Taken>,
    drawn: Vec<String>,
    leaving: Option<usize>,
}

impl Run {
    fn number(&self, program: &Program, expr: &Expr) -> Option<BigRational> {
        if let Plain::Number(number) = self.value(program, expr)? { Some(number) } else { None }
    }

    fn holds(&self, program: &Program, expr: &Expr) -> Option<bool> {
        Some(self.value(program, expr)? == Plain::Bool(true))
    }

    fn value(&self, program: &Program, expr: &Expr) -> Option<Plain> {
        use {Operator::*, Plain::*};
        let control = |unit| self.controls.get(&unit).copied().unwrap_or_default();
        let (operator, operands) = match expr {
            Expr::Bool(value) => return Some(Bool(*value)),
            Expr::Number(value) => return Some(Number(BigRational::clone(value))),
            Expr::Text(value) => return Some(Text(value.to_string())),
            Expr::Variable(slot) => return Some(self.variables[slot].clone()),
            Expr::InPhase(unit, phase) => return Some(Bool(control(*unit).phase == *phase)),
            Expr::IsActive(state) => return Some(Bool(control(program.parent(*state)?).active == Some(*state))),
            Expr::Apply(Conditional, all) => {
                return self.value(program, &all[2 - usize::from(self.holds(program, &all[0])?)]);
            }
            Expr::Apply(operator @ (And | Or), all) => {
                let mut values = all.iter().map(|operand| self.holds(program, operand));
                return values
                    .find(|value| *value != Some(*operator == And))
                    .unwrap_or(Some(*operator == And))
                    .map(Bool);
            }
            Expr::Apply(operator, operands) => (*operator, operands),
        };
        let values = operands.iter().map(|operand| self.value(program, operand)).collect::<Option<Vec<_>>>()?;
        Some(match (operator, &values[..]) {
            (Gather, _) => List(values),
            (Not, [Bool(a)]) => Bool(!a),
            (Equal, [a, b]) => Bool(a == b),
            (Less, [Number(a), Number(b)]) => Bool(a < b),
            (AtMost, [Number(a), Number(b)]) => Bool(a <= b),
            (Join, [Text(a), Text(b)]) => Text(format!("{a}{b}")),
            (Join, [List(a), List(b)]) => List([&a[..], b].concat()),
            (Length, [List(items)]) => Number(whole(items.len())),
            (Contains, [List(items), item]) => Bool(items.contains(item)),
            (Index, [List(items), Number(at)]) => items.get(at.to_usize()?)?.clone(),
            (Without, [List(items), Number(at)]) => {
                List([&items[..at.to_usize()?], &items[at.to_usize()? + 1..]].concat())
            }
            (Divide | Quotient | Remainder, [_, Number(b)]) if b.is_zero() => return None,
            (ShiftLeft | ShiftRight, [_, Number(b)]) if b.is_negative() => return None,
            (_, [Number(a), Number(b)]) => Number(match operator {
                Add => a + b,
                Subtract => a - b,
                Multiply => a * b,
                Divide => a / b,
                Quotient => whole(a.numer() / b.numer()),
                Remainder => whole(a.numer() % b.numer()),
                BitAnd => whole(a.numer() & b.numer()),
                BitOr => whole(a.numer() | b.numer()),
                BitXor => whole(a.numer() ^ b.numer()),
                ShiftLeft => a * whole(2).pow(b.numer()),
                _ => whole(a.numer() >> b.to_usize()?),
            }),
            other => panic!("mistyped: {other:?}"),
        })
    }
}

/// One step of a test.
struct Machine<'a> {
    program: &'a Program,
    step: &'a Json,
    /// What any output has offered on each connector. An input that moves before its sender tries them all.
    heard: RefCell<Vec<(usize, Vec<Plain>)>>,
}

impl Machine<'_> {
    fn list(&self, key: &str) -> &[Json] {
        self.step[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn draw(&self, run: &mut Run, origin: usize) -> Vec<Plain> {
        let Origin { kind, owner, name, types } = &self.program.origins[origin];
        let name = self.program.qualified(*owner, name);
        let nth = run.drawn.iter().filter(|earlier| **earlier == name).count();
        let is_named = |action: &&Json| action["name"] == name && action["kind"] != "output";
        let taken = self.list("events").iter().filter(is_named).nth(nth);
        let delay = (*kind == OriginKind::Delay).then(|| json!({ "values": [self.step["delay"]] }));
        let given = delay.as_ref().or(taken).or(self
            .list("refused")
            .iter()
            .filter(is_named)
            .find(|action| action["nth"] == nth));
        // A partner's values have no range, but are spelled as the port's types spell them.
        let port = self.program.ports.iter().find(|port| self.program.qualified(port.owner, &port.name) == name);
        let spelling = port.map_or(types, |port| &port.parameters);
        let values = given.map_or_else(|| types.iter().map(any).collect(), |action| read_all(action, spelling));
        assert!(
            values.iter().zip(types).all(|(value, kind)| is_of(value, kind)),
            "{name} is out of range in {}",
            self.step
        );
        run.drawn.push(name);
        values
    }

    /// An output if there are values, and else an input. Gives the values that passed.
    fn pass(&self, run: &mut Run, link: Link, sent: Option<Vec<Plain>>) -> Option<Vec<Plain>> {
        let is_output = sent.is_some();
        let values = match link.medium {
            Medium::Environment { origin } => sent.or_else(|| Some(self.draw(run, origin?)))?,
            Medium::Rendezvous { connector, origin } => {
                let is_partner = |(other, outputs, _): &Passing| {
                    let is_connected =
                        matches!(other.medium, Medium::Rendezvous { connector: own, .. } if own == connector);
                    is_connected && other.machine != link.machine && *outputs != is_output
                };
                let own = sent.or_else(|| Some(self.draw(run, origin?)));
                let offered = own.clone().filter(|_| is_output).map(|values| (connector, values));
                let news = offered.filter(|offered| !self.heard.borrow().contains(offered));
                self.heard.borrow_mut().extend(news);
                run.route.push(0);
                run.halves.insert(run.passed.len(), Half { connector, route: run.route.clone() });
                if let Some(at) = run.open.iter().position(|&open| is_partner(&run.passed[open])) {
                    let (other, this) = (run.open.remove(at), run.passed.len());
                    run.pairs.push(if is_output { [this, other] } else { [other, this] });
                    let theirs = run.passed[other].2.clone();
                    (!is_output || own? == theirs).then_some(theirs)?
                } else {
                    run.open.push(run.passed.len());
                    own?
                }
            }
            Medium::Buffer { buffer, topic, .. } => {
                let (messages, buffer) = (run.buffers.entry(buffer).or_default(), &self.program.buffers[buffer]);
                if let Some(values) = sent {
                    messages.insert(if buffer.is_lifo { 0 } else { messages.len() }, (link.medium, values.clone()));
                    buffer.capacity.is_none_or(|most| messages.len() <= most).then_some(values)?
                } else {
                    let is_foreign = |medium| matches!(medium, Medium::Buffer { addressee: Some(to), .. } if !self.program.is_within(link.machine, to));
                    let (medium, values) =
                        messages.remove(messages.iter().position(|(medium, _)| !is_foreign(*medium))?);
                    matches!(medium, Medium::Buffer { topic: own, .. } if own == topic).then_some(values)?
                }
            }
        };
        run.passed.push((link, is_output, values.clone()));
        Some(values)
    }

    fn act(&self, statement: &Statement, mut run: Run) -> Option<Run> {
        let program = self.program;
        let (slots, values): (&[Slot], _) = match statement {
            Statement::Draw(origin, slots) => (slots, self.draw(&mut run, *origin)),
            Statement::Receive(link, slots) => (slots, self.pass(&mut run, *link, None)?),
            Statement::Send(link, values) => {
                let values = values.iter().map(|value| run.value(program, value)).collect::<Option<_>>()?;
                (&[], self.pass(&mut run, *link, Some(values))?)
            }
            Statement::Assign(place, value) => {
                let mut whole = run.variables.get(&place.slot).cloned().unwrap_or(Plain::Bool(false));
                let part = place.indices.iter().try_fold(&mut whole, |part, index| match part {
                    Plain::List(items) => items.get_mut(run.number(program, index)?.to_usize()?),
                    _ => None,
                });
                *part? = run.value(program, value)?;
                (std::slice::from_ref(&place.slot), vec![whole])
            }
            _ => (&[], Vec::new()),
        };
        run.variables.extend(slots.iter().copied().zip(values));
        run.written.extend(slots.iter().filter(|&&slot| slot < FIRST_TEMPORARY));
        match statement {
            Statement::Guard { condition, .. } if !run.holds(program, condition)? => return None,
            Statement::Leave(label) => run.leaving = Some(*label),
            Statement::SetPhase(unit, phase) => run.controls.entry(*unit).or_default().phase = *phase,
            Statement::SetActive(unit, state) => run.controls.entry(*unit).or_default().active = *state,
            Statement::Note(Note::Fired(id)) => {
                let transition = &program.statemachine.transitions[*id as usize];
                run.fired.push(program.qualified(transition.source, &transition.name));
            }
            _ => {}
        }
        Some(run)
    }

    fn execute(&self, statement: &Statement, run: Run) -> Vec<Run> {
        match statement {
            _ if run.leaving.is_some() => vec![run],
            Statement::Sequence(all) => all
                .iter()
                .fold(vec![run], |runs, next| runs.into_iter().flat_map(|run| self.execute(next, run)).collect()),
            Statement::Choice(operands) => {
                operands.iter().enumerate().flat_map(|(way, it)| self.execute(it, run.along(way))).collect()
            }
            Statement::Priority(operands) => self.priority(operands, &run),
            Statement::Exclusive(operands) => self.exclusive(operands, &run),
            Statement::Interleave(operands) => self.interleave(operands, &run),
            Statement::Together { operands, all } => self.together(operands, *all, &run),
            Statement::Closed(inner) => self.closed(inner, &run),
            Statement::Receive(Link { medium: Medium::Rendezvous { connector, .. }, .. }, slots) => {
                self.act(statement, run).map_or(Vec::new(), |run| self.guesses(run, *connector, slots))
            }
            Statement::Call(id) => self.execute(&self.program.procedures[*id], run),
            Statement::If(test, arms) => {
                let way = run.holds(self.program, test).map(|holds| usize::from(!holds));
                way.map_or(Vec::new(), |way| self.execute(&arms[way], run.along(way)))
            }
            Statement::Repeat(round) => {
                self.execute(round, run).into_iter().flat_map(|run| self.execute(statement, run)).collect()
            }
            Statement::Labelled(label, inner) => self
                .execute(inner, run)
                .into_iter()
                .map(|run| Run { leaving: run.leaving.filter(|own| own != label), ..run })
                .collect(),
            Statement::Dispatch(unit, cases) => {
                let case = cases.iter().find(|(state, _)| run.controls[unit].active == Some(*state));
                self.execute(case.map_or(&Statement::SKIP, |(_, case)| case), run)
            }
            _ => self.act(statement, run).into_iter().collect(),
        }
    }

    /// A run that has just made an input, and if that still waits, the same with each other value that was heard.
    fn guesses(&self, run: Run, connector: usize, slots: &[Slot]) -> Vec<Run> {
        let (mut runs, last) = (Vec::new(), run.passed.len() - 1);
        for (own, values) in self.heard.borrow().iter().filter(|_| run.open.contains(&last)) {
            if *own == connector && *values != run.passed[last].2 {
                let mut guess = run.clone();
                guess.passed[last].2.clone_from(values);
                guess.variables.extend(slots.iter().copied().zip(values.iter().cloned()));
                runs.push(guess);
            }
        }
        runs.push(run);
        runs
    }

    /// Runs the step again while that brings new values to guess, up to a few times.
    fn run(&self, statement: &Statement, start: &Run) -> Vec<Run> {
        for _ in 0..3 {
            let heard = self.heard.borrow().len();
            let runs = self.execute(statement, start.clone());
            if self.heard.borrow().len() == heard {
                return runs;
            }
        }
        self.execute(statement, start.clone())
    }

    /// Whether a run fired, received and sent just what the test says.
    fn is_expected(&self, run: &Run) -> bool {
        let expected: Vec<_> = self.list("events").iter().filter(|action| action["kind"] != "fresh").collect();
        let agrees = |((link, is_output, values), action): (&Passing, &Json)| {
            let port = &self.program.ports[link.port];
            action["name"] == self.program.qualified(port.owner, &port.name)
                && (action["kind"] == "output") == *is_output
                && read_all(action, &port.parameters) == *values
        };
        self.list("fired") == run.fired
            && expected.len() == run.passed.len()
            && run.passed.iter().zip(expected).all(agrees)
    }
}

/// Whether the program can do what the test says, and then has the test's variables and has ended if the test has.
pub(super) fn confirms(program: &Program, test: &Json) -> bool {
    let mut runs = vec![Run::default()];
    for (height, step) in test["steps"].as_array().unwrap().iter().enumerate() {
        let (machine, statement) = (
            Machine { program, step, heard: RefCell::default() },
            [&program.declare, &program.initialise, &program.step][height.min(2)],
        );
        for Run { mut variables, controls, buffers, .. } in std::mem::take(&mut runs) {
            variables.retain(|&slot, _| slot < FIRST_TEMPORARY);
            for run in machine.run(statement, &Run { variables, controls, buffers, ..Run::default() }) {
                let is_known = |known: &Run| {
                    (&known.variables, &known.controls, &known.buffers) == (&run.variables, &run.controls, &run.buffers)
                };
                if machine.is_expected(&run) && !runs.iter().any(is_known) {
                    runs.push(run);
                }
            }
        }
    }
    runs.iter().any(|run| {
        let has_ended = run.controls.get(&SYSTEM).is_some_and(|system| system.phase != Phase::Running);
        let mut variables = program.variables.iter().enumerate();
        has_ended == (test["status"] == "exit")
            && variables.all(|(slot, it)| {
                run.variables[&slot] == read(&test["variables"][program.qualified(it.owner, &it.name)], &it.kind)
            })
    })
}
