//! Draws the statemachine: a cluster for whatever holds states, a node for each state, an edge for each transition.

use std::io::{self, Write};

use super::style::{Escaped, Pattern, Style};
use crate::model::{StateId, StateKind, Statemachine};
use crate::modules::Exploration;

pub(crate) const PATTERNS: &[Pattern] = &[
    ("header", 1, "digraph \"%1%\" {\n"),
    ("end", 1, "}\n"),
    ("machine", 2, "%2%"),
    ("state", 2, "%2%"),
    ("transition", 3, "%3%"),
    ("line#wrap#separator", 0, "\\n"),
];

const HOLDERS: [&str; 3] = ["state", "machine", "statemachine"];

struct Drawing<'a> {
    style: &'a Style,
    machine: &'a Statemachine,
    /// For each state, the drawn states that it holds.
    inner: Vec<Vec<StateId>>,
}

pub(super) fn draw(style: &Style, job: &Exploration, out: &mut dyn Write) -> io::Result<()> {
    let machine = job.statemachine();
    let is_picked = |id: StateId| style.picks(&HOLDERS, || machine.state_name(id));
    let is_instance = |id: StateId| machine.states[id as usize].kind == StateKind::Instance;
    let is_hidden = |id| !style.settings.shows_instances && machine.lineage(id).skip(1).any(is_instance);
    let is_wanted = |id| !is_hidden(id) && (!style.lists(&HOLDERS) || machine.lineage(id).any(is_picked));

    let (mut inner, mut outermost) = (vec![Vec::new(); machine.states.len()], Vec::new());
    let mut is_drawn = vec![false; machine.states.len()];
    for id in (0..machine.states.len() as StateId).filter(|&id| is_wanted(id)) {
        is_drawn[id as usize] = true;
        let parent = machine.states[id as usize].parent.filter(|&parent| is_drawn[parent as usize]);
        parent.map_or(&mut outermost, |parent| &mut inner[parent as usize]).push(id);
    }

    let drawing = Drawing { style, machine, inner };
    out.write_all(style.fill("header", &[&Escaped(&machine.name)]).as_bytes())?;
    outermost.iter().try_for_each(|&id| drawing.state(id, out))?;
    for (id, transition) in (0..).zip(&machine.transitions) {
        let is_wanted = !style.lists(&["transition"]) || style.picks(&["transition"], || machine.transition_name(id));
        if is_wanted && is_drawn[transition.source as usize] && is_drawn[transition.target as usize] {
            let source = &machine.states[transition.source as usize];
            let label = drawing.label("transition", &[drawing.name(source.parent), &source.name, &transition.name]);
            let colour = if transition.is_else { " color=orange" } else { "" };
            writeln!(out, "S{} -> S{} [label=\"{label}\"{colour}]", transition.source, transition.target)?;
        }
    }
    out.write_all(style.fill("end", &[&Escaped(&machine.name)]).as_bytes())
}

impl Drawing<'_> {
    fn name(&self, state: Option<StateId>) -> &str {
        state.map_or("", |state| &self.machine.states[state as usize].name)
    }

    fn label(&self, key: &str, names: &[&str]) -> String {
        let names: Vec<_> = names.iter().map(|name| Escaped(name)).collect();
        let mut label = String::new();
        self.style.wrap(&mut label, &self.style.fill(key, &names.iter().map(|name| name as _).collect::<Vec<_>>()));
        label
    }

    fn state(&self, id: StateId, out: &mut dyn Write) -> io::Result<()> {
        let (state, inner) = (&self.machine.states[id as usize], &self.inner[id as usize]);
        let is_machine = matches!(state.kind, StateKind::Machine | StateKind::Instance);
        let label = self.label(if is_machine { "machine" } else { "state" }, &[self.name(state.parent), &state.name]);
        let look = match state.kind {
            StateKind::Machine | StateKind::Instance => "shape=component",
            StateKind::Simple => "shape=box style=rounded",
            StateKind::Start => "shape=box style=\"rounded,bold\" color=darkgreen",
            StateKind::Initial => "shape=ellipse color=darkgreen",
            StateKind::Choice => "shape=diamond",
            StateKind::Final => "shape=box style=rounded peripheries=2",
            StateKind::Terminal => "shape=octagon color=red",
        };
        if !inner.is_empty() {
            writeln!(out, "subgraph cluster_{id} {{\nlabel=\"{label}\"")?;
        }
        // A composite state needs a node too, for its own transitions.
        if inner.is_empty() || !is_machine {
            writeln!(out, "S{id} [label=\"{label}\" {look}]")?;
        }
        inner.iter().try_for_each(|&id| self.state(id, out))?;
        if inner.is_empty() { Ok(()) } else { writeln!(out, "}}") }
    }
}
