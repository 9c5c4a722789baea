//! Ranks that depend on a rendez-vous.
//!
//! Whether half a rendez-vous is possible shows only once the whole step is known. So an `else`, a priority or an
//! operator lets the lower rank pass at first, and notes a [`Decision`]. When the step closes, each result gets the
//! negated conditions of the complete results that outrank it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::branch::Meeting;
use super::expressions::Fault;
use super::threats::Verdicts;
use super::{Branch, Step};
use crate::formalml::symbolic::{Condition, Doubt, Number, Path, Symbol, Value};

/// A point in a step, named by the ways that lead to it. An operand of an interleaving has the same points whichever
/// partners have moved before it.
pub(super) type Point = usize;

/// The tree of the points of one step. The start is 0, and a point is greater than those before it.
#[derive(Default)]
pub(super) struct Points {
    ids: FxHashMap<(Point, usize), Point>,
    /// For each point but the start.
    parents: Vec<Point>,
}

impl Points {
    /// The way past an event or an interleaving, which no fork takes.
    pub const ONWARD: usize = usize::MAX;

    pub fn after(&mut self, point: Point, way: usize) -> Point {
        *self.ids.entry((point, way)).or_insert_with(|| {
            self.parents.push(point);
            self.parents.len()
        })
    }

    fn leads_to(&self, earlier: Point, mut later: Point) -> bool {
        while later > earlier {
            later = self.parents[later - 1];
        }
        later == earlier
    }
}

/// Which of several ranked operands a branch took.
#[derive(Clone)]
pub(super) struct Decision {
    pub point: Point,
    pub rank: usize,
    /// Whether each operand outranks all others, and not only the later ones.
    pub is_exclusive: bool,
    /// Whether the other operands have yet to get the negation of this one's condition.
    pub is_pending: bool,
    /// The events of the operand.
    pub events: Range<usize>,
}

impl Decision {
    fn outranks(&self, other: &Self) -> bool {
        let is_above = if self.is_exclusive { self.rank != other.rank } else { self.rank < other.rank };
        self.point == other.point && self.is_pending && is_above
    }

    /// The operand's inputs from a sender outside it.
    fn inputs<'a>(&self, branch: &'a Branch) -> impl Iterator<Item = &'a Meeting> {
        branch
            .meetings
            .iter()
            .filter(|it| self.events.contains(&it.input.event) && !self.events.contains(&it.output.event))
    }
}

/// For each point, the results that have a pending decision there, by their index and with that decision.
type Pending<'a> = FxHashMap<Point, Vec<(usize, &'a Decision)>>;

/// A result outranks another at a point.
struct Threat {
    /// The index of the result that outranks.
    high: usize,
    point: Point,
}

impl Step<'_> {
    /// Settles the decisions that the results made after the first `earlier`, since the path was `start`.
    pub(super) fn settle(&mut self, results: Vec<Branch>, earlier: usize, start: &Path, out: &mut Vec<Branch>) {
        let mut pending = Pending::default();
        for (at, result) in results.iter().enumerate() {
            for decision in result.decisions[earlier..].iter().filter(|decision| decision.is_pending) {
                pending.entry(decision.point).or_default().push((at, decision));
            }
        }
        let unopposed = self.unopposed(&results, &pending, start).unwrap_or_else(|fault| {
            let is_contested = |result: &Branch| result.decisions.iter().any(|own| pending.contains_key(&own.point));
            results.iter().map(|it| if is_contested(it) { Err(fault) } else { Ok(Condition::Constant(true)) }).collect()
        });
        for (mut result, unopposed) in results.into_iter().zip(unopposed) {
            result.decisions.truncate(earlier);
            self.attempt(result, out, |step, result| step.assume(result, &unopposed?, false));
        }
    }

    /// For each result, the condition under which nothing outranks it.
    fn unopposed(&mut self, results: &[Branch], pending: &Pending, start: &Path) -> Result<Verdicts, Fault> {
        if pending.is_empty() {
            return Ok(vec![Ok(Condition::Constant(true)); results.len()]);
        }
        let (mut threats, mut posed, mut against) = (Vec::new(), Vec::new(), Vec::new());
        let mut possible = vec![None; results.len()];
        for low in results {
            let first = threats.len();
            for own in &low.decisions {
                for &(at, theirs) in pending.get(&own.point).into_iter().flatten() {
                    let high = &results[at];
                    self.spend(if theirs.outranks(own) { high.weight() } else { 1 })?;
                    if !theirs.outranks(own) {
                        continue;
                    }
                    let comparable = self.comparable((low, own), (high, theirs));
                    if !matches!(comparable, Ok(Condition::Constant(false))) {
                        let possible = possible[at].get_or_insert_with(|| self.possible(high, start)).clone();
                        posed.push(comparable.and_then(|comparable| Ok(Condition::all([possible?, comparable]))));
                        threats.push(Threat { high: at, point: own.point });
                    }
                }
            }
            against.push(first..threats.len());
        }
        // A rank counts while its partners are not outranked, whatever outranks it at its own point.
        let mut counters = Vec::new();
        for Threat { high, point } in &threats {
            self.spend(against[*high].len() / 4)?;
            counters.push(against[*high].clone().filter(|&other| threats[other].point != *point).collect());
        }
        let effects = self.effects(start, &counters, posed);
        let unopposed = |(result, own): (&Branch, Range<usize>)| {
            self.none(effects[own].iter().map(|effect| Ok(result.news(effect.clone()?.conjuncts()))))
        };
        Ok(results.iter().zip(against).map(unopposed).collect())
    }

    fn spend(&mut self, work: usize) -> Result<(), Fault> {
        self.work += work;
        if self.is_spent() { Err(Doubt::Work.into()) } else { Ok(()) }
    }

    /// The condition under which the step can give this result.
    fn possible(&mut self, result: &Branch, start: &Path) -> Result<Condition, Fault> {
        let conditions = result.state.path.since(start.len()).map(|(condition, _)| condition.clone());
        match self.as_sent(result, Value::Bool(Condition::all(conditions)))? {
            Value::Bool(possible) => Ok(possible),
            _ => Err(Doubt::Operation.into()),
        }
    }

    /// Two results compete if they reach the decision by the same rendez-vous, and read the same values from any
    /// connector that both operands read.
    fn comparable(&mut self, low: (&Branch, &Decision), high: (&Branch, &Decision)) -> Result<Condition, Fault> {
        let mut pairs = Vec::new();
        for meeting in &low.0.meetings {
            if [&meeting.output, &meeting.input].iter().any(|end| self.points.leads_to(end.point, low.1.point)) {
                match high.0.meetings.iter().find(|other| other.points() == meeting.points()) {
                    Some(other) => pairs.push((meeting, other)),
                    // A result that was lost may not have come as far.
                    None if high.0.is_lost() => {}
                    None => return Ok(Condition::Constant(false)),
                }
            }
        }
        let mut theirs: Vec<_> = high.1.inputs(high.0).collect();
        for meeting in low.1.inputs(low.0) {
            let reader = |it: &Meeting| (it.input.machine, it.input.connector);
            let same = theirs.iter().position(|other| reader(other) == reader(meeting));
            pairs.extend(same.map(|at| (meeting, theirs.remove(at))));
        }
        let mut equalities = Vec::new();
        for (own, other) in pairs {
            let own = self.as_sent(low.0, Value::List(own.output.values.clone()))?;
            let other = self.as_sent(high.0, Value::List(other.output.values.clone()))?;
            equalities.push(own.equals(&other, &mut self.shared.strings)?);
        }
        Ok(Condition::all(equalities))
    }

    /// An input that moves before its sender holds symbols, and the path equates them with what is sent. A negation
    /// would free them to be anything, so this puts what was sent in their place.
    fn as_sent(&mut self, branch: &Branch, mut value: Value) -> Result<Value, Fault> {
        let mut bindings: Vec<(Symbol, Number)> = Vec::new();
        for Meeting { input, output } in &branch.meetings {
            for (unknown, sent) in input.values.iter().zip(output.values.iter()) {
                unknown.bind(sent, &mut self.shared.strings, &mut bindings)?;
            }
        }
        while let Some((symbol, sent)) = bindings.pop() {
            bindings.iter_mut().for_each(|(_, other)| *other = other.substituted(&symbol, &sent));
            value = value.substituted(&symbol, &sent);
            self.work += value.size()?;
        }
        Ok(value)
    }
}
