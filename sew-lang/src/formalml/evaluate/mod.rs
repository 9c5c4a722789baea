//! Runs a program's statements on symbolic states.

mod branch;
mod communication;
mod composition;
mod expressions;
mod joining;
mod ranks;
mod threats;

use std::rc::Rc;

use num_rational::BigRational;
use s2e_core::solver::Solver;

use super::program::{Expr, Place, Program, Statement};
use super::symbolic::{Condition, Doubt, Strings, Value};
pub(super) use branch::{Branch, Draw, Event, Flow, State};
use expressions::{Fault, Reader};
use joining::Solo;
use ranks::{Point, Points};

/// What one step may cost. A statement costs one, and so does each part of a value that it computes or copies.
const MOST_WORK: usize = 5_000_000;
/// What it costs to add a condition that depends on symbols.
const WORK_OF_A_QUERY: usize = 200;
/// How deep statements and procedures may nest.
const DEEPEST: usize = 600;
/// How many rounds of one loop may split the state.
const MOST_SPLITS: usize = 256;

/// The value of a number that reads nothing.
pub(super) fn constant(expr: &Expr) -> Option<BigRational> {
    let (program, mut strings) = (Program::default(), Strings::default());
    let branch = Branch::from(State::new(&program));
    match expr.is_closed().then(|| Reader::new(&program, &branch, &mut strings).value(expr))? {
        Ok(Value::Number(number)) => number.as_constant().cloned(),
        _ => None,
    }
}

#[derive(Default)]
pub(super) struct Evaluator {
    pub solver: Solver,
    pub strings: Strings,
    /// How often a statement could fail for a zero divisor or an index out of bounds.
    pub undefined: u64,
    symbols: u64,
}

/// The evaluation of one node.
struct Step<'a> {
    program: &'a Program,
    shared: &'a mut Evaluator,
    draws: Vec<Draw>,
    points: Points,
    solos: Vec<Solo>,
    work: usize,
    depth: usize,
}

impl Evaluator {
    /// The results of a statement, and all the unknown values that it drew on the way to any of them.
    pub fn run(&mut self, program: &Program, statement: &Statement, state: State) -> (Vec<Branch>, Vec<Draw>) {
        let (mut step, mut results) = (
            Step {
                program,
                shared: self,
                draws: Vec::new(),
                points: Points::default(),
                solos: Vec::new(),
                work: 0,
                depth: 0,
            },
            Vec::new(),
        );
        step.execute(statement, state.into(), &mut results);
        (results, step.draws)
    }

    /// Whether a condition is known to be possible in a state.
    pub fn can_hold(&mut self, program: &Program, condition: &Expr, state: &State) -> bool {
        let undefined = self.undefined;
        let (results, _) = self.run(program, &Statement::guard(condition.clone()), state.clone());
        self.undefined = undefined;
        results.iter().any(|result| !result.is_lost())
    }
}

impl Step<'_> {
    /// Appends the results of a statement. A branch that is leaving or lost passes through.
    fn execute(&mut self, statement: &Statement, branch: Branch, out: &mut Vec<Branch>) {
        self.work += 1;
        if branch.flow != Flow::Next {
            return out.push(branch);
        } else if self.is_spent() {
            return out.push(branch.lost(Doubt::Work));
        }
        self.depth += 1;
        match statement {
            Statement::Sequence(statements) => self.sequence(statements, branch, out),
            Statement::Choice(operands) => self.choice(operands, &branch, out),
            Statement::Priority(operands) if branch.is_joining() => self.joining_priority(operands, &branch, out),
            Statement::Priority(operands) => self.priority(operands, branch, out),
            Statement::Exclusive(operands) => self.exclusive(operands, &branch, out),
            Statement::Interleave(operands) => self.interleave(operands, branch, out),
            Statement::Together { operands, all } => self.together(operands, *all, &branch, out),
            Statement::Closed(inner) => self.closed(inner, branch, out),
            Statement::Call(procedure) => self.execute(&self.program.procedures[*procedure], branch, out),
            Statement::If(condition, arms) => self.conditional(condition, arms, branch, out),
            Statement::Repeat(round) => self.repeat(round, branch, out),
            Statement::Labelled(label, inner) => {
                let start = out.len();
                self.execute(inner, branch, out);
                out[start..]
                    .iter_mut()
                    .filter(|it| it.flow == Flow::Leaving(*label))
                    .for_each(|it| it.flow = Flow::Next);
            }
            Statement::Dispatch(unit, cases) => {
                let active = branch.state.controls[self.program.control(*unit)].active;
                match cases.binary_search_by_key(&active, |(state, _)| Some(*state)) {
                    Ok(at) => self.execute(&cases[at].1, branch, out),
                    Err(_) => out.push(branch),
                }
            }
            _ => self.attempt(branch, out, |step, branch| step.act(statement, branch)),
        }
        self.depth -= 1;
    }

    fn is_spent(&self) -> bool {
        self.work > MOST_WORK || self.depth > DEEPEST
    }

    /// Only a rendez-vous needs points to be told apart.
    fn point_after(&mut self, point: Point, way: usize) -> Point {
        if self.program.has_rendezvous { self.points.after(point, way) } else { point }
    }

    fn results(&mut self, statement: &Statement, branch: Branch) -> Vec<Branch> {
        let mut results = Vec::new();
        self.execute(statement, branch, &mut results);
        results
    }

    /// Appends the branch after an action that does not split it, unless that fails.
    fn attempt(
        &mut self,
        mut branch: Branch,
        out: &mut Vec<Branch>,
        action: impl FnOnce(&mut Self, &mut Branch) -> Result<(), Fault>,
    ) {
        match action(self, &mut branch) {
            Ok(()) => out.push(branch),
            Err(fault) => out.extend(branch.after(fault)),
        }
    }

    /// Runs a statement that holds no others.
    #[inline(never)]
    fn act(&mut self, statement: &Statement, branch: &mut Branch) -> Result<(), Fault> {
        let program = self.program;
        match statement {
            Statement::Leave(label) => branch.flow = Flow::Leaving(*label),
            Statement::Guard { condition, is_timed } => {
                let condition = self.read(branch, |reader| reader.condition(condition))?;
                self.assume(branch, &condition, *is_timed)?;
            }
            Statement::Assign(Place { slot, indices }, value) => {
                let value = self.read(branch, |reader| reader.updated(*slot, indices, value))?;
                branch.write(*slot, value);
            }
            Statement::Draw(origin, slots) => {
                let values = self.draw(branch, *origin);
                branch.write_all(slots, &values);
                branch.events.push(Event::Drew(*origin, values));
            }
            Statement::Send(link, values) => {
                let values = self.read(branch, |reader| values.iter().map(|value| reader.value(value)).collect())?;
                self.send(branch, link, values)?;
            }
            Statement::Receive(link, slots) => self.receive(branch, link, slots)?,
            Statement::Note(note) => branch.events.push(Event::Note(note.clone())),
            Statement::SetPhase(unit, phase) => {
                Rc::make_mut(&mut branch.state.controls)[program.control(*unit)].phase = *phase
            }
            Statement::SetActive(unit, state) => {
                Rc::make_mut(&mut branch.state.controls)[program.control(*unit)].active = *state
            }
            _ => unreachable!("`execute` runs the statements that hold others"),
        }
        Ok(())
    }

    /// Reads expressions, and keeps the branch to where they have a value.
    fn read<T>(&mut self, branch: &mut Branch, read: impl FnOnce(&mut Reader) -> Result<T, Fault>) -> Result<T, Fault> {
        let mut reader = Reader::new(self.program, branch, &mut self.shared.strings);
        let result = read(&mut reader);
        self.work += reader.work;
        let defined =
            if matches!(result, Err(Fault::Fails)) { Condition::Constant(false) } else { Condition::all(reader.needs) };
        if defined != Condition::Constant(true) {
            let can_fail = branch.state.path.clone().assume(&mut self.shared.solver, &defined.negated(), false);
            // A requirement that the path implies would only hide a trivial loop.
            if can_fail != Ok(false) {
                self.shared.undefined += 1;
                self.assume(branch, &defined, false)?;
            }
        }
        result
    }

    fn assume(&mut self, branch: &mut Branch, condition: &Condition, is_timed: bool) -> Result<(), Fault> {
        if !matches!(condition, Condition::Constant(_)) {
            self.work += WORK_OF_A_QUERY;
        }
        if branch.state.path.assume(&mut self.shared.solver, condition, is_timed)? { Ok(()) } else { Err(Fault::Fails) }
    }

    /// A copy that remembers which way it went.
    fn fork(&mut self, branch: &Branch, way: usize) -> Branch {
        self.work += branch.weight();
        let mut copy = branch.clone();
        copy.trail.push(way);
        copy.point = self.point_after(branch.point, way);
        copy
    }

    /// The next values of an origin on this branch.
    fn draw(&mut self, branch: &mut Branch, origin: usize) -> Rc<[Value]> {
        let nth = branch.count_draw(origin);
        self.work += self.draws.len() / 16;
        if let Some(draw) = self.draws.iter().find(|draw| (draw.origin, draw.nth) == (origin, nth)) {
            return draw.values.clone();
        }
        let (source, symbols) = (&self.program.origins[origin], &mut self.shared.symbols);
        let first = *symbols;
        let values: Rc<[Value]> = source.types.iter().map(|kind| Value::unknown(kind, &source.name, symbols)).collect();
        self.work += 16 * (*symbols - first) as usize;
        self.draws.push(Draw { origin, nth, values: values.clone() });
        values
    }

    fn sequence(&mut self, statements: &[Statement], branch: Branch, out: &mut Vec<Branch>) {
        let start = out.len();
        out.push(branch);
        for statement in statements {
            match out.len() - start {
                0 => return,
                1 => out.pop().into_iter().for_each(|only| self.execute(statement, only, out)),
                _ => out.split_off(start).into_iter().for_each(|branch| self.execute(statement, branch, out)),
            }
        }
    }

    fn conditional(&mut self, condition: &Expr, arms: &[Statement; 2], mut branch: Branch, out: &mut Vec<Branch>) {
        match self.read(&mut branch, |reader| reader.condition(condition)) {
            Err(fault) => out.extend(branch.after(fault)),
            Ok(Condition::Constant(holds)) => {
                branch.trail.push(usize::from(!holds));
                branch.point = self.point_after(branch.point, usize::from(!holds));
                self.execute(&arms[usize::from(!holds)], branch, out);
            }
            Ok(condition) => {
                let mut ways = Vec::new();
                for (way, condition) in [condition.clone(), condition.negated()].iter().enumerate() {
                    let copy = self.fork(&branch, way);
                    self.attempt(copy, &mut ways, |step, copy| step.assume(copy, condition, false));
                }
                // Where only one way is possible, the path already implies its condition.
                if let [only] = &mut ways[..] {
                    only.state.path = branch.state.path;
                }
                for copy in ways {
                    self.execute(&arms[copy.trail[branch.trail.len()]], copy, out);
                }
            }
        }
    }

    fn repeat(&mut self, round: &Statement, branch: Branch, out: &mut Vec<Branch>) {
        let mut waiting = vec![(branch, 0)];
        while let Some((branch, splits)) = waiting.pop() {
            if branch.flow != Flow::Next {
                out.push(branch);
            } else if splits > MOST_SPLITS {
                out.push(branch.lost(Doubt::Work));
            } else {
                let mut results = self.results(round, branch);
                let splits = splits + usize::from(results.len() > 1);
                // Those that leave come first, so the fewest rounds do.
                results.sort_by_key(|result| result.flow == Flow::Next);
                waiting.extend(results.into_iter().rev().map(|result| (result, splits)));
            }
        }
    }
}
