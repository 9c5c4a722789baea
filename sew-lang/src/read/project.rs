//! Reads the model of a job, and the inputs and goals of a program.

use s2e_core::run::{RunConfig, Stdin, SymbolicInput, Text};
use s2e_core::{Goal, Location};

use super::values::Within;
use super::{FromValue, Section};
use crate::config::Project;
use crate::diagnostic::Diagnostic;
use crate::syntax::{Item, ValueKind, same_key};

/// Reads the `project` of a workflow or a job, if it has one.
pub(super) fn read(owner: &Section) -> Option<Project> {
    let blocks: Vec<_> = owner.take("project SPECIFICATION").into_iter().map(|(_, block)| block).collect();
    let section = owner.merge("project", blocks.iter().copied());
    if section.is_empty() {
        return None;
    }
    let is_model = |item: &&Item| ["model", "main"].iter().any(|key| same_key(key, &item.key.text));
    let (models, others): (Vec<_>, Vec<_>) = blocks.iter().flat_map(|block| block.items()).partition(is_model);
    if models.is_empty() {
        owner.report(Diagnostic::error(owner.origin(blocks[0]), "this project names no `model`"));
    }
    let (model, origin) = section.located("model main").unwrap_or_default();
    let source = section.get("source").unwrap_or_default();
    let is_of_program = others.iter().any(|item| !same_key("source", &item.key.text));
    Some(Project { source, model, run: Some(run(&section)).filter(|_| is_of_program), origin })
}

fn run(section: &Section) -> RunConfig {
    let mut run = RunConfig { stdin: stdin(section), symbolic: symbolic(section), ..RunConfig::default() };
    run.args = section.all::<Arguments>("args").into_iter().flat_map(|arguments| arguments.0).collect();
    run.env = section.all::<Vec<Variable>>("env").into_iter().flatten().map(|it| (it.0, it.1)).collect();
    let variables = section.all::<Vec<SymbolicVariable>>("sym#env").into_iter().flatten();
    run.symbolic_env = variables.map(|it| (it.0, it.1)).collect();
    let peers = section.take("sym#socket sym#socket#pattern").into_iter();
    run.sockets = peers.filter_map(|(key, item)| symbolic_bytes(section, key, item)).collect();
    run.sysroot = section.get::<String>("sysroot").map(Text::from);
    section.set("charset", &mut run.charset);
    run.stubs = section.all::<Vec<Stub>>("stub").into_iter().flatten().map(|stub| (stub.0, stub.1)).collect();
    run.start_at = section.get("start#at");
    run.base = section.get("base");
    let goals = |keys| section.take(keys).into_iter().filter_map(|(key, item)| goal(section, key, item)).collect();
    run.find = goals("find find#exit find#output");
    run.avoid = goals("avoid avoid#output");
    run
}

fn goal(section: &Section, key: &str, item: &Item) -> Option<Goal> {
    match key.split_once('#') {
        Some((_, "exit")) => section.convert(item).map(Goal::Exit),
        Some(_) => section.convert(item).map(|text: String| Goal::Output(text.into_bytes())),
        None => section.convert(item).map(Goal::Reach),
    }
}

fn stdin(section: &Section) -> Option<Stdin> {
    let items = section.take("sym#stdin sym#stdin#pattern stdin");
    for (_, again) in items.iter().skip(1) {
        section.report(Diagnostic::error(section.at(again.key.span), "standard input is given twice"));
    }
    match *items.first()? {
        ("stdin", item) => section.convert(item).map(|path: String| Stdin::File(path.into())),
        (key, item) => symbolic_bytes(section, key, item),
    }
}

fn symbolic_bytes(section: &Section, key: &str, item: &Item) -> Option<Stdin> {
    if key.ends_with("#pattern") {
        return section.convert(item).map(|pattern: String| Stdin::Pattern(pattern.into()));
    }
    section
        .convert(item)
        .map(|Lengths(min, max)| if min == max { Stdin::Symbolic(max) } else { Stdin::Between(min, max) })
}

fn symbolic(section: &Section) -> Vec<SymbolicInput> {
    let inputs = |(key, item): (&str, &Item)| -> Option<Vec<SymbolicInput>> {
        Some(match key {
            "sym#arg" => section.convert::<Vec<usize>>(item)?.into_iter().map(SymbolicInput::Arg).collect(),
            "sym#args" => vec![section.convert::<SeveralArguments>(item)?.0],
            "sym#file" => section.convert::<Vec<File>>(item)?.into_iter().map(|file| file.0).collect(),
            _ => vec![SymbolicInput::ArgPattern(section.convert::<String>(item)?.into())],
        })
    };
    section.take("sym#arg sym#args sym#arg#pattern sym#file").into_iter().filter_map(inputs).flatten().collect()
}

/// A list of arguments, or one string of them that is split at its spaces.
struct Arguments(Vec<Text>);

impl FromValue for Arguments {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        Ok(Self(match value {
            ValueKind::Text(line) => line.split_whitespace().map(Text::from).collect(),
            list => Vec::<String>::from_value(list).map_err(|_| "a list of strings")?.iter().map(Text::from).collect(),
        }))
    }
}

struct SeveralArguments(SymbolicInput);

impl FromValue for SeveralArguments {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        match Vec::from_value(value).as_deref() {
            Ok(&[min, max, size]) if min <= max => Ok(Self(SymbolicInput::Args { min, max, size })),
            _ => Err("[MIN, MAX, SIZE], with MIN no more than MAX".into()),
        }
    }
}

struct Lengths(usize, usize);

impl FromValue for Lengths {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        match Vec::from_value(value).as_deref() {
            Ok(&[size]) => Ok(Self(size, size)),
            Ok(&[min, max]) if min <= max => Ok(Self(min, max)),
            _ => Err("a whole number of bytes, or [MIN, MAX] with MIN no more than MAX".into()),
        }
    }
}

struct SymbolicVariable(String, usize);

impl FromValue for SymbolicVariable {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        let text = String::from_value(value).unwrap_or_default();
        let parts = text.rsplit_once(':').filter(|(key, _)| !key.is_empty());
        parts.and_then(|(key, size)| Some(Self(key.into(), size.parse().ok()?))).ok_or_else(|| "\"KEY:SIZE\"".into())
    }
}

struct File(SymbolicInput);

impl FromValue for File {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        let text = String::from_value(value).unwrap_or_default();
        let parts = text.rsplit_once(':').filter(|(path, _)| !path.is_empty());
        let file = parts.and_then(|(path, size)| {
            Some(match size.split_once("..") {
                Some((min, max)) => {
                    SymbolicInput::FileBetween { path: path.into(), min: min.parse().ok()?, max: max.parse().ok()? }
                }
                None => SymbolicInput::File { path: path.into(), size: size.parse().ok()? },
            })
        });
        file.map(Self).ok_or_else(|| "\"PATH:SIZE\" or \"PATH:MIN..MAX\"".into())
    }
}

struct Variable(String, Text);

impl FromValue for Variable {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        let text = String::from_value(value).unwrap_or_default();
        let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("\"KEY=VALUE\"")?;
        Ok(Self(key.into(), value.into()))
    }
}

struct Stub(Location, u64);

impl FromValue for Stub {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        let text = String::from_value(value).unwrap_or_default();
        let stub = text.rsplit_once('=').and_then(|(place, result)| {
            let result = crate::syntax::number(result)?;
            let result = Within::<{ i64::MIN as i128 }, { u64::MAX as i128 }>::from_value(&result).ok()?;
            Some(Self(place.parse().ok()?, result.0 as u64))
        });
        stub.ok_or_else(|| "\"PLACE=VALUE\"".into())
    }
}
