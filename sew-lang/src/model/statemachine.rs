//! The control structure of a model, as the serializer draws it and the coverage module counts it.

use crate::graph::{StateId, TransitionId};

/// The machines, states and transitions of a model, with one entry for each instance.
#[derive(Clone, Debug, Default)]
pub struct Statemachine {
    /// The name of the model.
    pub name: String,
    /// Machines and states together. A parent comes before what it holds.
    pub states: Vec<ControlState>,
    /// All transitions.
    pub transitions: Vec<Transition>,
    /// Whether entries are still appended during exploration, as they are for a program.
    pub grows: bool,
}

/// A machine or a state.
#[derive(Clone, Debug)]
pub struct ControlState {
    /// Its own name, without its parent's.
    pub name: String,
    /// The machine or the composite state that holds it.
    pub parent: Option<StateId>,
    /// What it is.
    pub kind: StateKind,
    /// The first state that comes from the same definition. That is itself, except in the further instances of a model.
    pub definition: StateId,
}

/// The kinds of [`ControlState`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateKind {
    /// A machine, which holds states or other machines.
    Machine,
    /// A machine that is an instance of a model.
    Instance,
    /// An ordinary state, simple or composite.
    Simple,
    /// The ordinary state in which its parent starts.
    Start,
    /// The pseudo-state in which its parent starts.
    Initial,
    /// A pseudo-state that is left as soon as it is entered.
    Choice,
    /// A state that finishes its machine.
    Final,
    /// A state that ends its parent outright.
    Terminal,
}

/// A transition.
#[derive(Clone, Debug)]
pub struct Transition {
    /// Its own name, without its source's.
    pub name: String,
    /// Where it starts.
    pub source: StateId,
    /// Where it leads.
    pub target: StateId,
    /// Whether it is tried only where the others fail.
    pub is_else: bool,
    /// The first transition that comes from the same definition, as in [`ControlState::definition`].
    pub definition: TransitionId,
}

impl Statemachine {
    /// A state, its parent, and so on outwards.
    pub fn lineage(&self, state: StateId) -> impl Iterator<Item = StateId> {
        std::iter::successors(Some(state), |&state| self.states[state as usize].parent)
    }

    /// The name of a state after those of all that hold it, as in `Door.Lock.shut`.
    pub fn state_name(&self, state: StateId) -> String {
        let mut names: Vec<_> = self.lineage(state).map(|state| &*self.states[state as usize].name).collect();
        names.reverse();
        names.join(".")
    }

    /// The name of a transition after that of its source, as in `Door.Lock.shut.key`.
    pub fn transition_name(&self, transition: TransitionId) -> String {
        let transition = &self.transitions[transition as usize];
        format!("{}.{}", self.state_name(transition.source), transition.name)
    }

    /// The states and machines that a workflow means by `name`.
    pub fn states_named(&self, name: &str) -> Vec<StateId> {
        (0..self.states.len() as StateId).filter(|&state| is_named(&self.state_name(state), name)).collect()
    }

    /// The transitions that a workflow means by `name`.
    pub fn transitions_named(&self, name: &str) -> Vec<TransitionId> {
        (0..self.transitions.len() as TransitionId).filter(|&id| is_named(&self.transition_name(id), name)).collect()
    }
}

/// Whether a workflow's `name` stands for the dotted `full_name`: it is `[*]`, or the last parts of it.
pub fn is_named(full_name: &str, name: &str) -> bool {
    name == "[*]" || full_name.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
