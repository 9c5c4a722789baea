//! A node in words, for the graph.

use super::evaluate::Event;
use super::model::Node;
use super::program::{Link, Note, OriginKind, Program};
use super::symbolic::Value;
use crate::model::{self, Description, EventKind, Variable};

pub(super) fn describe(program: &Program, node: &Node) -> Description {
    let state = &node.state;
    let conditions = |from, timed| {
        let own = state.path.since(from).filter(|(_, is_timed)| *is_timed == timed);
        own.map(|(condition, _)| condition.to_string()).collect::<Vec<_>>().join(" && ")
    };
    let variables =
        program.variables.iter().zip(state.variables.iter()).enumerate().map(|(slot, (variable, value))| Variable {
            owner: program.name(variable.owner).into(),
            name: variable.name.clone(),
            value: value.show(&variable.kind),
            is_modified: node.written.contains(&slot),
        });
    let buffers = program.buffers.iter().zip(state.buffers.iter()).enumerate().map(|(index, (buffer, messages))| {
        let messages = messages.iter().map(|message| {
            let port = &program.ports[message.port];
            format!("{}({})", port.name, Value::show_all(&message.values, &port.parameters))
        });
        let touches = |event: &Event| {
            matches!(event, Event::Sent(link, _) | Event::Received(link, _)
                if matches!(link.medium, super::program::Medium::Buffer { buffer, .. } if buffer == index))
        };
        Variable {
            owner: program.name(buffer.owner).into(),
            name: buffer.name.clone(),
            value: format!("{{{}}}", messages.collect::<Vec<_>>().join(", ")),
            is_modified: node.events.iter().any(touches),
        }
    });
    let active =
        node.active(program).filter_map(|state| Some(program.qualified(program.parent(state)?, program.name(state))));
    Description {
        control: active.collect::<Vec<_>>().join(", "),
        remarks: node.doubt.iter().map(|doubt| format!("may hide a path: {}", doubt.explanation())).collect(),
        variables: variables.collect(),
        buffers: buffers.collect(),
        path_condition: conditions(0, false),
        timed_path_condition: conditions(0, true),
        step_condition: conditions(node.inherited, false),
        timed_step_condition: conditions(node.inherited, true),
        events: node.events.iter().filter_map(|event| describe_event(program, event)).collect(),
    }
}

fn describe_event(program: &Program, event: &Event) -> Option<model::Event> {
    let passing = |kind: fn(_) -> _, link: &Link, values| {
        let port = &program.ports[link.port];
        (kind(link.medium.channel()), link.machine, &*port.name, Value::show_all(values, &port.parameters))
    };
    let (kind, owner, name, values) = match event {
        Event::Note(Note::Fired(_)) => return None,
        Event::Note(Note::Ran(unit)) => {
            (EventKind::Machine, program.parent(*unit).unwrap_or(*unit), program.name(*unit), String::new())
        }
        Event::Note(Note::Called(owner, name)) => (EventKind::Routine, *owner, &**name, String::new()),
        Event::Drew(origin, values) => {
            let origin = &program.origins[*origin];
            let kind = if origin.kind == OriginKind::Delay { EventKind::Time } else { EventKind::Newfresh };
            (kind, origin.owner, &*origin.name, Value::show_all(values, &origin.types))
        }
        Event::Sent(link, values) => passing(EventKind::Output, link, values),
        Event::Received(link, values) => passing(EventKind::Input, link, values),
    };
    Some(model::Event { kind, owner: program.name(owner).into(), name: name.into(), values })
}
