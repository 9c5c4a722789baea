//! Ranks that depend on a rendez-vous.
//!
//! Whether half a rendez-vous is possible shows only once the whole step is known. So an `else`, a priority or an
//! operator lets the lower rank pass at first, and notes a [`Decision`]. When the step closes, each result gets the
//! negated conditions of the complete results that outrank it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::branch::Meeting;
use super::expressions::Fault;
use super::{Branch, Step};
use crate::formalml::symbolic::{Condition, Doubt, Number, Symbol, Value};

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

/// Whether `high` is preferred to `low` by some priority.
fn is_preferred(high: &Branch, low: &Branch) -> bool {
    high.decisions.iter().any(|own| !own.is_exclusive && low.decisions.iter().any(|other| own.outranks(other)))
}

/// The complete results of a statement.
struct Contest<'a> {
    /// For each point, the results that have a pending decision there, each with that decision.
    pending: FxHashMap<Point, Vec<(&'a Branch, &'a Decision)>>,
    /// The length of the path before the statement.
    inherited: usize,
}

impl Step<'_> {
    /// Settles the decisions that the results made after the first `earlier`.
    pub(super) fn settle(&mut self, results: Vec<Branch>, earlier: usize, inherited: usize, out: &mut Vec<Branch>) {
        let mut contest = Contest { pending: FxHashMap::default(), inherited };
        for result in &results {
            for decision in result.decisions[earlier..].iter().filter(|decision| decision.is_pending) {
                contest.pending.entry(decision.point).or_default().push((result, decision));
            }
        }
        let unopposed: Vec<_> =
            results.iter().map(|result| self.unopposed(&contest, result, result, &mut Vec::new())).collect();
        for (mut result, unopposed) in results.into_iter().zip(unopposed) {
            result.decisions.truncate(earlier);
            self.attempt(result, out, |step, result| step.assume(result, &unopposed?, false));
        }
    }

    /// The condition under which nothing outranks `low` but at the points that are `decided`, on the path of `subject`.
    fn unopposed(
        &mut self,
        contest: &Contest,
        subject: &Branch,
        low: &Branch,
        decided: &mut Vec<Point>,
    ) -> Result<Condition, Fault> {
        let mut threats = Vec::new();
        for own in &low.decisions {
            let rivals = contest.pending.get(&own.point).filter(|_| !decided.contains(&own.point));
            for &(high, theirs) in rivals.into_iter().flatten() {
                self.work += if theirs.outranks(own) { high.weight() } else { 1 };
                if self.is_spent() {
                    return Err(Doubt::Work.into());
                }
                // Where two partners prefer opposite things, neither gives way.
                if !theirs.outranks(own) || !own.is_exclusive && is_preferred(low, high) {
                    continue;
                }
                let comparable = self.comparable((low, own), (high, theirs))?;
                if comparable == Condition::Constant(false) {
                    continue;
                }
                decided.push(own.point);
                self.depth += 1;
                let free = self.unopposed(contest, subject, high, decided);
                self.depth -= 1;
                decided.pop();
                let conditions = high.state.path.since(contest.inherited).map(|(condition, _)| condition.clone());
                let possible = self.as_sent(high, Value::Bool(Condition::all(conditions)))?;
                let Value::Bool(possible) = possible else { return Err(Doubt::Operation.into()) };
                let news = possible.conjuncts().iter().filter(|part| !subject.state.path.has(part)).cloned();
                let threat = Condition::all(news.chain([comparable, free?]));
                if threat == Condition::Constant(true) {
                    return Ok(Condition::Constant(false));
                }
                self.work += threat.extent().size;
                threats.push(threat);
            }
        }
        Ok(Condition::any(threats).negated())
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
