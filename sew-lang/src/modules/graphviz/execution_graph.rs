//! Draws the execution graph, breadth first.

use std::collections::VecDeque;
use std::io::{self, Write};

use super::style::{Escaped, Pattern, Style};
use crate::graph::{NodeId, Status};
use crate::model::{Channel, Description, Event, EventKind, Needs, Variable};
use crate::modules::Exploration;

pub(crate) const PATTERNS: &[Pattern] = &[
    ("header", 1, "digraph model_%1% {\n"),
    ("end", 1, "}\n"),
    ("node", 7, "EC%1% [%2%%3%]\n%4%"),
    ("node#label", 6, "label=\"%2%%4%\""),
    ("node#header", 6, "EC#%1%<Ev:%2%>\\n%6%"),
    ("node#data", 7, "EC%1% -> ED%1% [style=dotted arrowhead=none]\nED%1% [label=\"%3%%4%%5%%6%%2%%7%\" shape=note]\n"),
    ("node#info", 2, "\\n%2%"),
    ("node#trace#run node#fired", 2, "%2%"),
    ("node#trace#io node#trace", 2, "%2%"),
    ("edge", 6, "EC%1% -> EC%2% [label=\"%5%%6%\"]\n"),
    ("path#condition", 1, "PC: %1%"),
    ("path#timed#condition", 1, "PtC: %1%"),
    ("node#condition fired#condition", 1, "NC: %1%"),
    ("node#timed#condition fired#timed#condition", 1, "NtC: %1%"),
    ("transition", 3, "%2%.%3%"),
    ("assign", 4, "%2%:%3% = %4%"),
    ("buffer", 4, "%2%:%3% = %4%"),
    ("newfresh", 4, "newfresh %2%:%3%(%4%)"),
    ("input", 4, "input %2%:%3%(%4%)"),
    ("input#env", 4, ""),
    ("input#rdv", 4, ""),
    ("output", 4, "output %2%:%3%(%4%)"),
    ("output#env", 4, ""),
    ("output#rdv", 4, ""),
    ("time", 4, "delay %4%"),
    ("routine", 4, "invoke %2%:%3%"),
    ("machine", 4, "run %3%"),
    ("line#wrap#separator", 0, "\\l    "),
    ("node#color", 0, "lightblue"),
    ("node#shape", 0, "box"),
    ("node#style", 0, "rounded"),
    ("node#passed#color", 0, "green"),
    ("node#passed#shape", 0, ""),
    ("node#passed#style", 0, ""),
    ("node#exit#color", 0, "darkgreen"),
    ("node#exit#shape", 0, ""),
    ("node#exit#style", 0, ""),
    ("node#failed#color", 0, "red"),
    ("node#failed#shape", 0, ""),
    ("node#failed#style", 0, ""),
    ("node#redundancy#color", 0, "orange"),
    ("node#redundancy#shape", 0, ""),
    ("node#redundancy#style", 0, ""),
    ("node#aborted#color", 0, "gray"),
    ("node#aborted#shape", 0, ""),
    ("node#aborted#style", 0, ""),
];

const CONDITIONS: [&str; 4] = ["path#condition", "path#timed#condition", "node#condition", "node#timed#condition"];
const CONTROL: [&str; 4] = ["transition", "state", "machine", "statemachine"];
const VARIANTS: [&str; 6] = ["node", "node#passed", "node#exit", "node#failed", "node#redundancy", "node#aborted"];

/// A condition shows if `trace` lists it or `format` has a pattern for it.
fn shows(style: &Style, condition: &str) -> bool {
    !style.pattern(condition).is_empty() && (style.lists(&[condition]) || style.settings.format.contains_key(condition))
}

pub(super) fn require(style: &Style, needs: &mut Needs) {
    needs.descriptions = true;
    needs.transitions |= style.lists(&CONTROL);
    needs.data |= CONDITIONS.iter().any(|condition| shows(style, condition))
        || style.settings.trace.iter().any(|selector| !CONTROL.contains(&selector.kind));
}

pub(super) fn draw(style: &Style, job: &Exploration, out: &mut dyn Write) -> io::Result<()> {
    let drawing = Drawing { style, job, looks: VARIANTS.map(|variant| look(style, variant)) };
    let graph = job.graph();
    out.write_all(style.fill("header", &[&"fscn"]).as_bytes())?;
    let mut queue: VecDeque<_> = graph.kept().take_while(|&id| graph[id].parent.is_none()).collect();
    while let Some(id) = queue.pop_front() {
        drawing.node(id, out)?;
        queue.extend(graph.children(id));
    }
    out.write_all(style.fill("end", &[&"fscn"]).as_bytes())
}

fn look(style: &Style, variant: &str) -> String {
    let attribute = |name| {
        let own = Some(style.pattern(&format!("{variant}#{name}"))).filter(|value| !value.is_empty());
        format!(" {name}=\"{}\"", Escaped(own.unwrap_or(style.pattern(&format!("node#{name}")))))
    };
    ["color", "shape", "style"].map(attribute).concat()
}

struct Drawing<'a, 'job> {
    style: &'a Style,
    job: &'a Exploration<'job>,
    /// The attributes of each of the [`VARIANTS`].
    looks: [String; 6],
}

impl Drawing<'_, '_> {
    fn node(&self, id: NodeId, out: &mut dyn Write) -> io::Result<()> {
        let (style, node, description) = (self.style, &self.job.graph()[id], self.job.describe(id));
        let (variant, status) = match node.status {
            Status::Waiting | Status::Evaluated => (0, ""),
            Status::Exit => (2, "exit"),
            Status::Crash => (3, "crash"),
            Status::Deadlock => (3, "deadlock"),
            Status::Loop => (4, "trivial loop"),
            Status::Stopped => (5, "stopped"),
            Status::Refused => (5, "refused"),
        };
        let look = &self.looks[if node.is_goal { 1 } else { variant }];

        let mut control = String::new();
        style.wrap(&mut control, &Escaped(&description.control).to_string());
        let header = style.fill("node#header", &[&id, &node.rank, &node.height, &node.width, &node.weight, &control]);
        let part = |key, text: String| if text.is_empty() { text } else { style.fill(key, &[&id, &text]) };
        let remarks = part("node#info", self.remarks(id, status, &description));
        let fired = part("node#trace#run", self.fired(id));
        let io = part("node#trace#io", self.events(&description.events));
        let data = self.data(id, &description);

        let label = style.fill("node#label", &[&id, &header, &data, &remarks, &fired, &io]);
        out.write_all(style.fill("node", &[&id, &label, look, &data, &remarks, &fired, &io]).as_bytes())?;
        let edge = node.parent.map(|parent| style.fill("edge", &[&parent, &id, &data, &remarks, &fired, &io]));
        out.write_all(edge.unwrap_or_default().as_bytes())
    }

    fn remarks(&self, id: NodeId, status: &str, description: &Description) -> String {
        // The model's own words, such as `exit 42`, often say the status already.
        let status = Some(status).filter(|status| !description.remarks.iter().any(|remark| remark.starts_with(status)));
        let of_modules = self.job.remarks(id).iter().filter(|_| self.style.settings.shows_remarks);
        let mut label = String::new();
        for remark in status.into_iter().chain(description.remarks.iter().chain(of_modules).map(String::as_str)) {
            self.style.add_line(&mut label, &Escaped(remark).to_string());
        }
        label
    }

    fn fired(&self, id: NodeId) -> String {
        let (style, machine, mut label) = (self.style, self.job.statemachine(), String::new());
        for &fired in &self.job.graph()[id].facts.fired {
            let transition = &machine.transitions[fired as usize];
            let is_picked = |state| style.picks(&CONTROL[1..], || machine.state_name(state));
            if style.picks(&CONTROL[..1], || machine.transition_name(fired))
                || [transition.source, transition.target].into_iter().any(|end| machine.lineage(end).any(is_picked))
            {
                let source = &machine.states[transition.source as usize];
                let owner = source.parent.map_or("", |parent| &machine.states[parent as usize].name);
                let [owner, source, name] = [owner, &source.name, &transition.name].map(Escaped);
                style.add_line(&mut label, &style.fill("transition", &[&owner, &source, &name]));
            }
        }
        label
    }

    /// Appends a line about a port or a variable, if `trace` picks it.
    fn add_item(&self, label: &mut String, kinds: &[&str], key: &str, [owner, name, values]: [&str; 3]) {
        if self.style.picks(kinds, || format!("{owner}.{name}")) {
            let [owner, name, values] = [owner, name, values].map(Escaped);
            self.style.add_line(label, &self.style.fill(key, &[&owner, &owner, &name, &values]));
        }
    }

    fn events(&self, events: &[Event]) -> String {
        let mut label = String::new();
        for Event { kind, owner, name, values } in events {
            let (kinds, keys): (&[_], &[_]) = match kind {
                EventKind::Input(Channel::Env) => (&["com", "input", "input#env"], &["input#env", "input"]),
                EventKind::Input(Channel::Rdv) => (&["com", "input"], &["input#rdv", "input"]),
                EventKind::Input(Channel::Buffer) => (&["com", "input"], &["input"]),
                EventKind::Output(Channel::Env) => (&["com", "output", "output#env"], &["output#env", "output"]),
                EventKind::Output(Channel::Rdv) => (&["com", "output"], &["output#rdv", "output"]),
                EventKind::Output(Channel::Buffer) => (&["com", "output"], &["output"]),
                EventKind::Newfresh => (&["newfresh"], &["newfresh"]),
                EventKind::Time => (&["time"], &["time"]),
                EventKind::Routine => (&["routine"], &["routine"]),
                EventKind::Machine => (&["machine", "statemachine"], &["machine"]),
            };
            self.add_item(&mut label, kinds, self.style.given(keys), [owner, name, values]);
        }
        label
    }

    fn data(&self, id: NodeId, description: &Description) -> String {
        let style = self.style;
        let list = |variables: &[Variable], kind, key| {
            let mut label = String::new();
            for it in variables.iter().filter(|variable| variable.is_modified || style.settings.shows_all_data) {
                self.add_item(&mut label, &[kind], key, [&it.owner, &it.name, &it.value]);
            }
            label
        };
        let condition = |key, formula: &String| {
            let mut label = String::new();
            if !formula.is_empty() && shows(style, key) {
                style.add_line(&mut label, &style.fill(key, &[&Escaped(formula)]));
            }
            label
        };
        let parts = [
            list(&description.variables, "variable", "assign"),
            condition(CONDITIONS[0], &description.path_condition),
            condition(CONDITIONS[1], &description.timed_path_condition),
            condition(CONDITIONS[2], &description.step_condition),
            condition(CONDITIONS[3], &description.timed_step_condition),
            list(&description.buffers, "buffer", "buffer"),
        ];
        if parts.iter().all(String::is_empty) {
            return String::new();
        }
        style.fill("node#data", &[&id, &parts[0], &parts[1], &parts[2], &parts[3], &parts[4], &parts[5]])
    }
}
