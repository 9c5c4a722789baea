//! What machines and states do, as procedures: how they are entered, run, left and ended, and how time passes.

use super::scopes::{Member, is_first};
use super::writes::clocks;
use super::{Checked, Compiler};
use crate::formalml::program::{Expr, Note, Operator, OriginKind, Phase, SYSTEM, Statement};
use crate::formalml::syntax::tree::{self, Activity, span_of};
use crate::formalml::types::Type;
use crate::model::{StateId, StateKind, Transition};

/// The procedures that each machine and state has.
#[derive(Clone, Copy)]
pub(super) enum Procedure {
    /// Its `@init`, and then `Enter`.
    Start,
    /// Makes it active and starts its machines, but enters none of its states.
    Pass,
    /// `Pass`, and then all that follows on arrival.
    Enter,
    Leave,
    /// Ends it and runs its `@final`.
    Finish,
    Step,
    /// Runs what it holds.
    Schedule,
}

const PROCEDURES: usize = Procedure::Schedule as usize + 1;

impl Procedure {
    pub(super) fn of(self, unit: StateId) -> Statement {
        Statement::Call(unit as usize * PROCEDURES + self as usize)
    }
}

fn not_in(unit: StateId, phase: Phase) -> Expr {
    Operator::Not.of([Expr::InPhase(unit, phase)])
}

/// A transition's statement, after its rank: the lowest are tried first.
type Ranked = ((bool, i64), Statement);

/// Transitions of one rank are alternatives, and each rank applies where the earlier ones do not.
fn by_rank(mut transitions: Vec<Ranked>) -> Option<Statement> {
    transitions.sort_by_key(|(rank, _)| *rank);
    let ranks = transitions.chunk_by(|a, b| a.0 == b.0);
    let ranks: Vec<_> =
        ranks.map(|rank| Statement::of(Statement::Choice, rank.iter().map(|(_, it)| it.clone()).collect())).collect();
    (!ranks.is_empty()).then(|| Statement::of(Statement::Priority, ranks))
}

impl<'a> Compiler<'a> {
    fn activity(&mut self, unit: StateId, activity: Activity) -> Option<Statement> {
        let (_, block) = self.scope(unit).tree.activities.iter().find(|(own, _)| *own == activity)?;
        Some(self.statement(block).unwrap_or_default())
    }

    /// A statement that only a machine or a composite state needs.
    fn if_composite(&self, unit: StateId, statement: Statement) -> Statement {
        if self.program.controls[unit as usize].is_some() { statement } else { Statement::SKIP }
    }

    pub(super) fn define_behaviour(&mut self, unit: StateId) {
        self.check_shape(unit);
        let [init, enable, disable, last] = [Activity::Init, Activity::Enable, Activity::Disable, Activity::Final]
            .map(|it| self.activity(unit, it).unwrap_or_default());
        let [aborts, transitions] = self.transitions(unit);
        let (scope, parent) = (self.scope(unit), self.program.parent(unit).unwrap_or(SYSTEM));

        let activate = scope.is_in_region.then_some(Statement::SetActive(parent, Some(unit)));
        let set_phase = |phase| self.if_composite(unit, Statement::SetPhase(unit, phase));
        let machines =
            scope.parallel.iter().map(|&it| Statement::when(Expr::InPhase(it, Phase::Idle), Procedure::Start.of(it)));
        let pass = Statement::sequence(activate.into_iter().chain([enable, set_phase(Phase::Running)]).chain(machines));

        let first = scope.region.iter().find(|&&state| is_first(self.scope(state).tree.kind));
        let is_pseudo = matches!(scope.tree.kind, StateKind::Initial | StateKind::Choice);
        let arrival = match scope.tree.kind {
            _ if is_pseudo => Statement::Priority(aborts.iter().chain(&transitions).cloned().collect()),
            StateKind::Final => Statement::sequence([Procedure::Finish.of(unit), Procedure::Finish.of(parent)]),
            StateKind::Terminal => {
                Statement::sequence([Procedure::Finish.of(unit), Statement::SetPhase(parent, Phase::Terminated)])
            }
            _ => first.map_or_else(|| self.settle(unit), |&first| Procedure::Start.of(first)),
        };

        let machines =
            scope.parallel.iter().map(|&it| Statement::when(not_in(it, Phase::Idle), Procedure::Leave.of(it)));
        let inner = self.dispatch(unit, Procedure::Leave, &[]).into_iter().chain(machines);
        let reset = [disable, set_phase(Phase::Idle), self.if_composite(unit, Statement::SetActive(unit, None))];
        let leave = Statement::sequence(inner.chain(reset));
        let finish = Statement::sequence([set_phase(Phase::Finished), last]);

        let (step, schedule) = self.step(unit, aborts, transitions);
        let start = Statement::sequence([init, Procedure::Enter.of(unit)]);
        let enter = Statement::sequence([Procedure::Pass.of(unit), arrival]);
        let procedures: [_; PROCEDURES] = [start, pass, enter, leave, finish, step, schedule];
        self.program.procedures.extend(procedures);
    }

    /// Runs a procedure of the active state, unless that is one of `except`.
    fn dispatch(&self, unit: StateId, procedure: Procedure, except: &[StateId]) -> Option<Statement> {
        let region = &self.scope(unit).region;
        let cases = region.iter().filter(|state| !except.contains(state)).map(|&state| (state, procedure.of(state)));
        (!region.is_empty()).then(|| Statement::Dispatch(unit, cases.collect()))
    }

    /// Finishes a unit whose machines have all ended.
    fn settle(&self, unit: StateId) -> Statement {
        let scope = self.scope(unit);
        if scope.parallel.is_empty() || !scope.region.is_empty() {
            return Statement::SKIP;
        }
        let ended = scope
            .parallel
            .iter()
            .map(|&it| Operator::Or.of([Phase::Finished, Phase::Terminated].map(|end| Expr::InPhase(it, end))));
        Statement::when(
            Operator::And.of(ended.chain([Expr::InPhase(unit, Phase::Running)]).collect::<Vec<_>>()),
            Procedure::Finish.of(unit),
        )
    }

    /// The procedures `Step` and `Schedule`.
    fn step(
        &mut self,
        unit: StateId,
        aborts: Option<Statement>,
        transitions: Option<Statement>,
    ) -> (Statement, Statement) {
        (self.has_run, self.has_scheduled) = (Vec::new(), false);
        let run = self.activity(unit, Activity::Run);
        let (has_run, has_scheduled) = (std::mem::take(&mut self.has_run), self.has_scheduled);
        let (irun, explicit) = (self.activity(unit, Activity::Irun), self.activity(unit, Activity::Schedule));
        let scope = self.scope(unit);

        let has_transitions = !scope.tree.transitions.is_empty();
        let has_work = run.is_some() || explicit.is_some() || !scope.units.is_empty() || !has_transitions;
        let schedule = explicit.unwrap_or_else(|| {
            let machines = scope.parallel.iter().filter(|it| !has_run.contains(it)).map(|&it| Procedure::Step.of(it));
            let operands: Vec<_> = self.dispatch(unit, Procedure::Step, &has_run).into_iter().chain(machines).collect();
            if operands.is_empty() { Statement::SKIP } else { Statement::of(Statement::Interleave, operands) }
        });
        let is_running = self.if_composite(unit, Statement::guard(Expr::InPhase(unit, Phase::Running)));
        let scheduling = if has_scheduled { Statement::SKIP } else { Procedure::Schedule.of(unit) };
        let work = Statement::sequence([is_running.clone(), run.unwrap_or_default(), scheduling, self.settle(unit)]);

        let when_active = |transitions| Statement::sequence([Statement::guard(Expr::IsActive(unit)), transitions]);
        let alternatives = transitions.map(when_active).into_iter().chain(has_work.then_some(work));
        let alternatives = Statement::of(Statement::Choice, alternatives.collect());
        let mut body =
            Statement::of(Statement::Priority, aborts.map(when_active).into_iter().chain([alternatives]).collect());
        if unit == SYSTEM {
            body = Statement::Closed(body.into());
        }
        if let Some(irun) = irun {
            body = Statement::sequence([irun, body.or_skip()]);
        }
        // A composite state that has finished can still be left.
        let is_alive = if has_transitions {
            self.if_composite(unit, Statement::guard(not_in(unit, Phase::Terminated)))
        } else {
            is_running
        };
        (Statement::sequence([is_alive, body]), schedule)
    }

    /// The `<abort>` transitions of a state, and its others.
    fn transitions(&mut self, source: StateId) -> [Option<Statement>; 2] {
        let trees = &self.scope(source).tree.transitions;
        self.scopes[source as usize].first_transition = self.program.statemachine.transitions.len() as u32;
        let first_definition =
            self.scope(self.program.statemachine.states[source as usize].definition).first_transition;
        if !trees.iter().any(|tree| tree.is_abort) {
            self.activity(source, Activity::Abort);
        }
        let mut kinds = [Vec::new(), Vec::new()];
        let mut names = std::collections::BTreeSet::new();
        for (definition, tree) in (first_definition..).zip(trees) {
            if !names.insert(&tree.name.text) {
                self.warn(
                    tree.name.span,
                    format!("`{}` has another transition named `{}`", self.program.name(source), tree.name.text),
                );
            }
            if let Ok(statement) = self.transition(source, tree, definition) {
                kinds[usize::from(!tree.is_abort)].push(((tree.is_else, tree.priority), statement));
            }
        }
        kinds.map(by_rank)
    }

    fn transition(&mut self, source: StateId, tree: &'a tree::Transition, definition: u32) -> Checked<Statement> {
        self.spend(tree.name.span, 8)?;
        let body = tree.body.as_ref().map_or(Ok(Statement::SKIP), |body| self.statement(body));
        let Some(parent) = self.program.parent(source).filter(|_| self.scope(source).is_in_region) else {
            return self.fail(tree.name.span, "a transition must start at a state, of which one is active at a time");
        };
        // A state beside the source comes before one inside it.
        let is_beside = self.scope(parent).units.contains_key(&*tree.target[0].text);
        let target = self.unit(if is_beside { parent } else { source }, &tree.target)?;
        let Some((left, entered)) = self.route(source, target) else {
            return self.fail(
                span_of(&tree.target),
                "a transition to a machine, or into another machine or parallel state, is not supported",
            );
        };
        let transitions = &mut self.program.statemachine.transitions;
        let fired = Statement::Note(Note::Fired(transitions.len() as u32));
        transitions.push(Transition {
            name: tree.name.text.clone(),
            source,
            target,
            is_else: tree.is_else,
            definition,
        });
        let abort = tree.is_abort.then(|| self.activity(source, Activity::Abort)).flatten().unwrap_or_default();
        let passed = entered[1..].iter().rev().map(|&state| Procedure::Pass.of(state));
        Ok(Statement::sequence(
            [fired, body?, abort, Procedure::Leave.of(left)]
                .into_iter()
                .chain(passed)
                .chain([Procedure::Enter.of(target)]),
        ))
    }

    /// The outermost state that a transition leaves, and those that it enters, from the target outwards.
    fn route(&self, source: StateId, target: StateId) -> Option<(StateId, Vec<StateId>)> {
        let lineage = |unit| self.program.statemachine.lineage(unit);
        let mut entered: Vec<_> = lineage(target).take_while(|&unit| self.scope(unit).is_in_region).collect();
        let beside = |left| entered.iter().position(|&state| self.program.parent(state) == self.program.parent(left));
        let (left, last) = lineage(source)
            .filter(|&left| self.scope(left).is_in_region)
            .find_map(|left| Some((left, beside(left)?)))?;
        entered.truncate(last + 1);
        Some((left, entered))
    }

    /// Reports a machine or a state that cannot mean what it says.
    fn check_shape(&mut self, unit: StateId) {
        let scope = self.scope(unit);
        let (tree, is_in_region, is_simple) = (scope.tree, scope.is_in_region, scope.units.is_empty());
        let (name, span) = (&tree.name.text, tree.name.span);
        let firsts: Vec<_> =
            scope.region.iter().map(|&state| self.scope(state).tree).filter(|state| is_first(state.kind)).collect();
        if firsts.is_empty() && !scope.region.is_empty() {
            self.complain(span, format!("`{name}` has no `state<start>` or `state<initial>`"));
        } else if let [first, second, ..] = firsts[..] {
            self.complain(second.name.span, format!("`{name}` already starts in `{}`", first.name.text));
        }
        let is_end = matches!(tree.kind, StateKind::Final | StateKind::Terminal);
        let is_passing = is_end || matches!(tree.kind, StateKind::Initial | StateKind::Choice);
        if is_passing && !(is_simple && is_in_region) {
            self.complain(
                span,
                format!("`{name}` is a pseudo-state or an end, so it can neither hold states nor run in parallel"),
            );
        } else if is_end && !tree.transitions.is_empty() {
            self.complain(
                tree.transitions[0].name.span,
                format!("`{name}` ends its machine, so no transition can leave it"),
            );
        } else if tree.is_timed && !self.scope(SYSTEM).tree.is_timed {
            self.complain(span, "a `timed` machine is supported only in a `timed system`");
        }
        for (activity, block) in &tree.activities {
            let never_runs = match activity {
                Activity::Init => is_in_region && !is_first(tree.kind),
                Activity::Final => is_simple && !is_end,
                Activity::Abort => !tree.transitions.iter().any(|transition| transition.is_abort),
                Activity::Irun | Activity::Run | Activity::Schedule => is_passing,
                Activity::Enable | Activity::Disable => false,
            };
            if never_runs {
                self.warn(block.span, format!("nothing ever runs this block of `{name}`"));
            }
        }
    }

    pub(super) fn define_system(&mut self) {
        self.program.declare = Statement::sequence(std::mem::take(&mut self.declare));
        self.program.initialise = Statement::Closed(Procedure::Start.of(SYSTEM).into());
        let time = if self.scope(SYSTEM).tree.is_timed { self.pass_time() } else { Statement::SKIP };
        self.program.step = Statement::Closed(Statement::sequence([time, Procedure::Step.of(SYSTEM)]).into());
    }

    fn pass_time(&mut self) -> Statement {
        let (slot, delay) = self.temporary(&Type::unsigned(false));
        let origin = self.origin(OriginKind::Delay, SYSTEM, "$delta", vec![delay.kind]);
        let mut statements = vec![Statement::Draw(origin, vec![slot])];
        if self.is_strict {
            statements.push(Statement::Guard {
                condition: Operator::Less.of([Expr::count(0), delay.expr.clone()]),
                is_timed: true,
            });
        }
        let own = |name| {
            if let Some(Member::Variable(slot)) = self.scope(SYSTEM).members.get(name) { Some(*slot) } else { None }
        };
        statements.extend(own("$delta").map(|slot| Statement::store(slot, delay.expr.clone())));
        let variables = self.program.variables.iter().enumerate();
        let clocks = variables.flat_map(|(slot, variable)| clocks(Expr::Variable(slot), &variable.kind));
        for clock in clocks.chain(own("$time").map(Expr::Variable)) {
            statements.extend(
                clock.as_place().map(|place| Statement::Assign(place, Operator::Add.of([clock, delay.expr.clone()]))),
            );
        }
        Statement::sequence(statements)
    }
}
