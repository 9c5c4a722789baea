//! A node in words, for the serializers. All of it is plain text, which they escape.

/// What a model can tell about a node. Whatever does not apply is left empty.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// The active states, or the place in the program.
    pub control: String,
    /// What the model has to say besides, such as `exit 42`.
    pub remarks: Vec<String>,
    /// The variables and their values.
    pub variables: Vec<Variable>,
    /// The buffers and their contents.
    pub buffers: Vec<Variable>,
    /// The whole path condition.
    pub path_condition: String,
    /// The whole timed path condition.
    pub timed_path_condition: String,
    /// What the step into the node added to the path condition.
    pub step_condition: String,
    /// What it added to the timed path condition.
    pub timed_step_condition: String,
    /// What that step did, in order, but for its transitions: those are in the node's [`Facts`](super::Facts).
    pub events: Vec<Event>,
}

/// A variable or a buffer.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The machine that has it.
    pub owner: String,
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: String,
    /// Whether the step into the node wrote it.
    pub is_modified: bool,
}

/// Something that a step did.
#[derive(Clone, Debug)]
pub struct Event {
    /// What.
    pub kind: EventKind,
    /// The machine that did it.
    pub owner: String,
    /// The port, variable, routine or machine.
    pub name: String,
    /// The values, separated by commas.
    pub values: String,
}

/// The kinds of [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// It received values.
    Input(Channel),
    /// It sent values.
    Output(Channel),
    /// It gave a variable a fresh symbol.
    Newfresh,
    /// Time passed.
    Time,
    /// It called a routine.
    Routine,
    /// It ran a machine.
    Machine,
}

/// The other end of an input or an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// The environment.
    Env,
    /// Another machine, in the same step.
    Rdv,
    /// A buffer.
    Buffer,
}
