//! Recognises the goals of Hit-or-Jump in a step.

use super::evaluate::{Evaluator, Event};
use super::model::{FormalMl, Node};
use super::program::{Expr, Link, Note, Program, SYSTEM, Slot};
use super::{compile, syntax};
use crate::diagnostic::closest;
use crate::model::{Channel, Goal, StateId, TransitionId, is_named};
use crate::{Diagnostics, Source};

pub(super) enum Watch {
    Transitions(Vec<TransitionId>),
    States(Vec<StateId>),
    Ports { ports: Vec<usize>, input: bool, output: bool, env_only: bool },
    Variables(Vec<Slot>),
    Formula(Expr),
}

/// The positions of the full names that `name` stands for. There is at least one.
fn named<T: TryFrom<usize>>(
    what: &str,
    name: &str,
    full_names: impl Iterator<Item = String>,
) -> Result<Vec<T>, String> {
    let full_names: Vec<_> = full_names.collect();
    let found = full_names.iter().enumerate().filter(|(_, full)| is_named(full, name));
    let found: Vec<_> = found.filter_map(|(at, _)| at.try_into().ok()).collect();
    if found.is_empty() {
        let endings = full_names.iter().flat_map(|full| full.match_indices('.').map(|(at, _)| &full[at + 1..]));
        let advice = closest(name, endings).map(|known| format!(": did you mean `{known}`?")).unwrap_or_default();
        return Err(format!("the model has no {what} `{name}`{advice}"));
    }
    Ok(found)
}

impl Watch {
    pub fn new(model: &FormalMl, goal: &Goal) -> Result<Self, String> {
        let (program, machine) = (&model.program, &model.program.statemachine);
        let full = |owner, name: &str| format!("{}.{name}", machine.state_name(owner));
        Ok(match goal {
            Goal::Transition(name) => Self::Transitions(named(
                "transition",
                name,
                (0..).zip(&machine.transitions).map(|(id, _)| machine.transition_name(id)),
            )?),
            Goal::State(name) => {
                Self::States(named("state", name, (0..).zip(&machine.states).map(|(id, _)| machine.state_name(id)))?)
            }
            Goal::Port { input, output, env_only, name } => {
                let ports = named(
                    "port",
                    &name.replace("->", "."),
                    program.ports.iter().map(|port| full(port.owner, &port.name)),
                )?;
                Self::Ports { ports, input: *input, output: *output, env_only: *env_only }
            }
            Goal::Variable(name) => {
                Self::Variables(named("variable", name, program.variables.iter().map(|it| full(it.owner, &it.name)))?)
            }
            Goal::Formula(text) => {
                let (text, mut diagnostics) = (Source::new("formula", text), Diagnostics::default());
                let tree = syntax::parse_expression(&text, &mut diagnostics).ok_or(diagnostics);
                let formula = tree.and_then(|tree| compile::formula(&model.source, &model.system, &text, &tree));
                Self::Formula(
                    formula.map_err(|all| all.errors().map(|error| &*error.message).collect::<Vec<_>>().join("; "))?,
                )
            }
            Goal::Location(_) => {
                return Err("a FormalML model has no addresses or symbols: name a state or a transition".into());
            }
        })
    }

    /// The states that a path must get to first, if the goal needs any.
    pub fn states(&self, program: &Program) -> Option<Vec<StateId>> {
        let machine = &program.statemachine;
        match self {
            Self::Transitions(ids) => Some(ids.iter().map(|&id| machine.transitions[id as usize].source).collect()),
            Self::States(states) if states.iter().all(|&state| program.controls[state as usize].is_none()) => {
                Some(states.clone())
            }
            _ => None,
        }
    }

    /// When the step into a node met the goal: at which of its events, or after them all.
    pub fn moment(&self, program: &Program, evaluator: &mut Evaluator, node: &Node) -> Option<usize> {
        let is_among =
            |states: &[StateId], state| program.statemachine.lineage(state).any(|unit| states.contains(&unit));
        let meets = |event: &Event| {
            let passes = |link: &Link, ports: &[usize], env_only: bool| {
                ports.contains(&link.port) && (!env_only || link.medium.channel() == Channel::Env)
            };
            match (self, event) {
                (Self::Transitions(ids), Event::Note(Note::Fired(id))) => ids.contains(id),
                // A state that fires in the step that entered it is a pseudo-state, and is never active afterwards.
                (Self::States(states), Event::Note(Note::Fired(id))) => {
                    let transition = &program.statemachine.transitions[*id as usize];
                    let is_initial = program.statemachine.states[transition.source as usize].kind
                        == crate::model::StateKind::Initial;
                    is_among(states, transition.target) || is_initial && states.contains(&transition.source)
                }
                (Self::Ports { ports, input: true, env_only, .. }, Event::Received(link, _))
                | (Self::Ports { ports, output: true, env_only, .. }, Event::Sent(link, _)) => {
                    passes(link, ports, *env_only)
                }
                _ => false,
            }
        };
        node.events.iter().position(meets).or_else(|| {
            let has_started = node.state.controls[program.control(SYSTEM)] != Default::default();
            let holds = match self {
                Self::States(states) => node.active(program).any(|state| is_among(states, state)),
                Self::Variables(slots) => has_started && slots.iter().any(|slot| node.written.contains(slot)),
                Self::Formula(formula) => has_started && evaluator.can_hold(program, formula, &node.state),
                _ => false,
            };
            holds.then_some(node.events.len())
        })
    }
}
