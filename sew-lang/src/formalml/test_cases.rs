//! A concrete test for each leaf: the delays, inputs and expected outputs along its path, as text and as JSON.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufWriter, Write as _};
use std::rc::Rc;

use num_traits::ToPrimitive;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::evaluate::{Draw, Event};
use super::model::{FormalMl, Node};
use super::program::{Link, OriginKind};
use super::symbolic::{Condition, Path, Piece, Symbol, Value};
use super::types::Type;
use crate::Error;
use crate::graph::{Graph, NodeId};
use crate::model::Channel;

pub(super) const TEXT_FILE: &str = "tests.txt";
pub(super) const JSON_FILE: &str = "tests.jsonl";
/// Beyond this, readers of JSON round an integer.
const LARGEST_EXACT: i64 = 1 << 53;

/// Writes both files, and says how many tests they hold.
pub(super) fn write(
    model: &FormalMl,
    graph: &Graph,
    nodes: &[Rc<Node>],
    folder: &std::path::Path,
) -> Result<usize, Error> {
    let paths = [TEXT_FILE, JSON_FILE].map(|name| folder.join(name));
    let open =
        |path| File::create(path).map(|file| BufWriter::with_capacity(1 << 16, file)).map_err(Error::writing(path));
    let mut files = [open(&paths[0])?, open(&paths[1])?];
    let (mut writer, mut count) = (Writer::new(model), 0);
    for leaf in graph.leaves() {
        let lineage: Vec<_> = graph.path_to(leaf).into_iter().map(|id| (id, &*nodes[id])).collect();
        let status = json!(graph[leaf].status);
        let texts = writer.test(count, status.as_str().unwrap_or_default(), &lineage);
        for ((file, text), path) in files.iter_mut().zip(texts).zip(&paths) {
            file.write_all(text.as_bytes()).map_err(Error::writing(path))?;
        }
        count += 1;
    }
    files.iter_mut().zip(&paths).try_for_each(|(file, path)| file.flush().map_err(Error::writing(path)))?;
    Ok(count)
}

#[derive(Serialize)]
struct Step {
    node: NodeId,
    #[serde(skip_serializing_if = "Option::is_none")]
    delay: Option<Json>,
    fired: Vec<String>,
    events: Vec<Action>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    refused: Vec<Action>,
}

#[derive(Serialize)]
struct Action {
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel: Option<&'static str>,
    name: String,
    values: Vec<Json>,
    /// For a refused value, how many of its port came before it in the step.
    #[serde(skip_serializing_if = "Option::is_none")]
    nth: Option<usize>,
    #[serde(skip)]
    shown: String,
}

/// A step as it was last written.
struct Written {
    node: NodeId,
    /// Those that its values depend on, in rising order.
    symbols: Vec<Symbol>,
    text: String,
    json: String,
}

pub(super) struct Writer<'a> {
    model: &'a FormalMl,
    /// By height. One test mostly repeats the steps of the one before it.
    previous: Vec<Written>,
    /// The path that gave them their values.
    path: Path,
}

impl<'a> Writer<'a> {
    pub fn new(model: &'a FormalMl) -> Self {
        Self { model, previous: Vec::new(), path: Path::default() }
    }

    /// The text and the line of JSON for the nodes from the root down to a leaf.
    pub fn test(&mut self, id: usize, status: &str, lineage: &[(NodeId, &Node)]) -> [String; 2] {
        let Some(&(leaf_id, leaf)) = lineage.last() else { return Default::default() };
        let path = &leaf.state.path;
        let before = std::mem::replace(&mut self.path, path.clone());
        let changed = path.differences(&before);
        self.previous.truncate(lineage.len() - usize::from(leaf.doubt.is_some()));
        let mut text = format!("test {id}: node {leaf_id}, {status}\n");
        let mut json = format!(r#"{{"id":{id},"node":{leaf_id},"status":"{status}","steps":["#);
        for (height, &(id, node)) in lineage.iter().enumerate().filter(|(_, (_, node))| node.doubt.is_none()) {
            let is_current = |old: &Written| {
                old.node == id && changed.iter().all(|symbol| old.symbols.binary_search(symbol).is_err())
            };
            if !self.previous.get(height).is_some_and(is_current) {
                let step = self.step(height, id, node, path);
                self.previous.splice(height..self.previous.len().min(height + 1), [step]);
            }
            text += &self.previous[height].text;
            json.extend([if height == 0 { "" } else { "," }, &self.previous[height].json]);
        }
        let program = &self.model.program;
        let variables = program.variables.iter().zip(leaf.state.variables.iter()).map(|(variable, value)| {
            (program.qualified(variable.owner, &variable.name), to_json(&self.concrete(value, path), &variable.kind))
        });
        let _ = writeln!(json, r#"],"variables":{}}}"#, Json::Object(variables.collect()));
        [text + "\n", json]
    }

    fn concrete(&self, value: &Value, path: &Path) -> Value {
        value.concrete(&|symbol| path.value(symbol), &self.model.evaluator.strings)
    }

    fn step(&self, height: usize, id: NodeId, node: &Node, path: &Path) -> Written {
        let (program, mut symbols) = (&self.model.program, Vec::new());
        let mut action = |kind, channel, owner, name: &str, values: &[Value], types: &[Type]| {
            values.iter().for_each(|value| value.for_each_symbol(&mut |symbol| symbols.push(symbol.clone())));
            let values: Vec<_> = values.iter().map(|value| self.concrete(value, path)).collect();
            let (shown, name) = (Value::show_all(&values, types), program.qualified(owner, name));
            Action {
                kind,
                channel,
                name,
                values: values.iter().zip(types).map(|(value, kind)| to_json(value, kind)).collect(),
                nth: None,
                shown,
            }
        };
        let mut drawn = |origin: usize, values: &[Value]| {
            let origin = &program.origins[origin];
            let (kind, channel) = match origin.kind {
                OriginKind::Delay => ("delay", None),
                OriginKind::Fresh => ("fresh", None),
                OriginKind::Environment => ("input", Some("env")),
                OriginKind::Partner => ("input", Some("rdv")),
            };
            action(kind, channel, origin.owner, &origin.name, values, &origin.types)
        };
        let refused: Vec<_> = node
            .refused
            .iter()
            .map(|Draw { origin, nth, values }| Action { nth: Some(*nth), ..drawn(*origin, values) })
            .collect();
        let mut events: Vec<_> = node
            .events
            .iter()
            .map(|event| if let Event::Drew(origin, values) = event { Some(drawn(*origin, values)) } else { None })
            .collect();
        for (slot, event) in events.iter_mut().zip(&node.events) {
            if let Event::Sent(link, values) | Event::Received(link, values) = event {
                let (kind, port) =
                    (if matches!(event, Event::Sent(..)) { "output" } else { "input" }, &program.ports[link.port]);
                *slot = Some(action(kind, Some(channel(link)), port.owner, &port.name, values, &port.parameters));
            }
        }
        let (mut delays, events): (Vec<_>, _) = events.into_iter().flatten().partition(|action| action.kind == "delay");
        let fired = node
            .fired()
            .map(|id| &program.statemachine.transitions[id as usize])
            .map(|it| program.qualified(it.source, &it.name));
        let delay = delays.pop();
        let step = Step {
            node: id,
            delay: delay.as_ref().map(|it| it.values[0].clone()),
            fired: fired.collect(),
            events,
            refused,
        };
        let text = step.text(height, delay.map(|it| it.shown));
        symbols.sort_unstable();
        Written { node: id, symbols, text, json: serde_json::to_string(&step).unwrap_or_default() }
    }
}

fn channel(link: &Link) -> &'static str {
    match link.medium.channel() {
        Channel::Env => "env",
        Channel::Rdv => "rdv",
        Channel::Buffer => "buffer",
    }
}

impl Step {
    fn text(&self, height: usize, delay: Option<String>) -> String {
        let mut lines: Vec<_> = delay.iter().map(|delay| format!("delay {delay}")).collect();
        for action in self.refused.iter().chain(&self.events) {
            let Action { kind, name, shown, .. } = action;
            let refused = if action.nth.is_some() { "refused " } else { "" };
            lines.push(match action.channel {
                None => format!("{refused}{name} = {shown}"),
                Some("env") => format!("{refused}{kind} {name}({shown})"),
                Some(channel) => format!("{refused}{kind} {name}({shown}) by {channel}"),
            });
        }
        let title = match height {
            0 if lines.is_empty() => return String::new(),
            0 => "declarations".into(),
            1 => "initialisation".into(),
            _ => format!("step {}", height - 1),
        };
        let colon = if self.fired.is_empty() { "" } else { ": " };
        lines
            .iter()
            .fold(format!("  {title}{colon}{}\n", self.fired.join(", ")), |text, line| text + "    " + line + "\n")
    }
}

/// A value without symbols.
fn to_json(value: &Value, kind: &Type) -> Json {
    match value {
        Value::Bool(condition) => json!(*condition == Condition::Constant(true)),
        Value::Number(number) => match number.as_constant() {
            Some(value) if let Some(literal) = kind.literal(value) => json!(literal),
            Some(value) if let Some(character) = kind.character(value) => json!(character),
            Some(value)
                if value.is_integer()
                    && let Some(small @ ..LARGEST_EXACT) = value.to_i64().filter(|&it| it > -LARGEST_EXACT) =>
            {
                json!(small)
            }
            _ => json!(number.to_string()),
        },
        Value::Text(pieces) => json!(if let [Piece::Literal(text)] = &pieces[..] { &**text } else { "" }),
        Value::List(items) => {
            let items = items.iter().enumerate().map(|(at, item)| to_json(item, kind.part(at)));
            match kind {
                Type::Struct(kind) => kind.fields.iter().map(|(name, _)| name).zip(items).collect(),
                _ => items.collect(),
            }
        }
    }
}
