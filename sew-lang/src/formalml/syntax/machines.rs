//! Parses the file, its machines and states, their transitions and their connectors.

use num_traits::ToPrimitive;

use super::cursor::{Parsed, Parser};
use super::lexer::Token;
use super::tree::{Activity, Child, Connector, Name, Protocol, Transition, Unit};
use crate::Diagnostic;
use crate::model::StateKind;

const HEADERS: &[&str] = &["@xlia", "@xfsp", "@fml", "@formalml", "@FormalML"];
const SECTIONS: &[&str] = &[
    "@property",
    "@public",
    "@protected",
    "@private",
    "@parameter",
    "@param",
    "@declaration",
    "@macro",
    "@routine",
    "@machine",
    "@statemachine",
    "@composite",
    "@behavior",
    "@instance",
    "@region",
    "@state",
    "@transition",
    "@moe",
    "@com",
    "@interaction",
];
const ACTIVITIES: &[(&str, Activity)] = &[
    ("@init", Activity::Init),
    ("@enable", Activity::Enable),
    ("@disable", Activity::Disable),
    ("@abort", Activity::Abort),
    ("@final", Activity::Final),
    ("@irun", Activity::Irun),
    ("@run", Activity::Run),
    ("@schedule", Activity::Schedule),
];
const STATE_KINDS: &[(&str, StateKind)] = &[
    ("start", StateKind::Start),
    ("initial", StateKind::Initial),
    ("choice", StateKind::Choice),
    ("junction", StateKind::Choice),
    ("final", StateKind::Final),
    ("terminal", StateKind::Terminal),
];
const MEMBERS: &[&str] = &[
    "var",
    "const",
    "type",
    "port",
    "message",
    "buffer",
    "routine",
    "statemachine",
    "machine",
    "model",
    "instance",
    "state",
    "transition",
    "connect",
    "route",
    "public",
    "private",
    "unsafe",
];
const LACKING: &[&str] = &[
    "channel",
    "dynamic",
    "fun",
    "function",
    "import",
    "include",
    "input_enabled",
    "macro",
    "package",
    "procedure",
    "ref",
    "static",
    "transient",
    "volatile",
];

impl Parser<'_> {
    pub(super) fn file(&mut self) -> Parsed<Unit> {
        self.header()?;
        self.refuse("construct", LACKING)?;
        let is_timed = self.eat("timed");
        self.expect("system")?;
        let mut system = Unit { is_timed, ..self.unit(StateKind::Machine)? };
        if !self.is_at_end() {
            let (line, _) = self.source.position(self.span().start);
            let message = format!("stray `}}`: it closes the system, but the file goes on at line {line}");
            let error = Diagnostic::error(self.source.at(self.previous_span()), message);
            self.diagnostics.push(error.help("remove it, or an extra `}` before it"));
            // Without that brace the rest may be sound, and its mistakes are worth reporting too.
            self.items(system.name.span, |parser| parser.member(&mut system))?;
        }
        Ok(system)
    }

    fn header(&mut self) -> Parsed<()> {
        if !HEADERS.contains(&self.spelling(0)) {
            return self.expected("the header of a FormalML model, `@xlia< system , 1.0 >:`");
        }
        self.advance();
        self.expect("<")?;
        self.refuse("kind of file", &["package", "statemachine", "machine"])?;
        self.expect("system")?;
        if self.eat(",") {
            if !matches!(self.token(), Token::Number { .. } | Token::Text(_)) {
                return self.expected("a version");
            }
            self.advance();
        }
        self.close_angle()?;
        self.expect(":")
    }

    /// A machine or a state, after its keyword.
    fn unit(&mut self, mut kind: StateKind) -> Parsed<Unit> {
        let mut is_parallel = false;
        if self.eat("<") {
            let is_state = kind != StateKind::Machine;
            self.list(">", |parser| {
                if let Some(is_and) = parser.eat_any(&[("and", true), ("or", false), ("simple", false)]) {
                    is_parallel = is_and;
                } else if is_state && let Some(named) = parser.eat_any(STATE_KINDS) {
                    kind = named;
                } else {
                    parser.refuse(
                        "kind of state",
                        &["fork", "join", "history", "dhistory", "shistory", "sync", "return"],
                    )?;
                    let kinds: Vec<_> = STATE_KINDS.iter().map(|(word, _)| *word).collect();
                    return parser.expected_among(if is_state { "a kind of state" } else { "`and` or `or`" }, &kinds);
                }
                Ok(())
            })?;
        }
        let mut unit = Unit {
            name: self.declared_name()?,
            kind,
            is_model: false,
            is_timed: false,
            is_parallel,
            declarations: Vec::new(),
            children: Vec::new(),
            transitions: Vec::new(),
            activities: Vec::new(),
            connectors: Vec::new(),
        };
        if !self.eat(";") {
            self.braced(|parser| parser.member(&mut unit))?;
        }
        Ok(unit)
    }

    fn member(&mut self, unit: &mut Unit) -> Parsed<()> {
        if let Token::Section(_) = self.token() {
            return self.section(unit);
        }
        let (start, mut modifiers) = (self.span(), Vec::new());
        while let word @ ("public" | "protected" | "private" | "unsafe" | "model" | "lifeline" | "timed") =
            self.spelling(0)
        {
            modifiers.push(word);
            self.advance();
        }
        self.refuse("construct", LACKING)?;
        if self.eat("statemachine") || self.eat("machine") {
            let (is_model, is_timed) = (modifiers.contains(&"model"), modifiers.contains(&"timed"));
            unit.children.push(Child::Unit(Unit { is_model, is_timed, ..self.unit(StateKind::Machine)? }));
        } else if modifiers.contains(&"model") || modifiers.contains(&"timed") {
            return self.fail(start.to(self.span()), "only a machine can be a `model` or `timed`");
        } else if self.eat("state") {
            unit.children.push(Child::Unit(self.unit(StateKind::Simple)?));
        } else if self.eat("instance") {
            let _ = self.eat("statemachine") || self.eat("machine");
            self.expect("<")?;
            let model = self.path()?;
            self.close_angle()?;
            unit.children.push(Child::Instance { model, name: self.declared_name()?, arguments: self.bindings()? });
            self.expect(";")?;
        } else if self.eat("transition") {
            unit.transitions.push(self.transition()?);
        } else if let Some(is_route) = self.eat_any(&[("connect", false), ("connector", false), ("route", true)]) {
            unit.connectors.push(self.connector(is_route)?);
        } else if !self.declaration(modifiers.contains(&"unsafe"), &mut unit.declarations)? && !self.eat(";") {
            return self.expected_among("a declaration, a machine, a state or a transition", MEMBERS);
        }
        Ok(())
    }

    /// The word that opens a section, or an activity with its block.
    fn section(&mut self, unit: &mut Unit) -> Parsed<()> {
        let (word, span) = (self.spelling(0), self.span());
        if let Some(activity) = self.eat_any(ACTIVITIES) {
            if unit.activities.iter().any(|(earlier, _)| *earlier == activity) {
                return self.fail(span, format!("`{}` has a second `{word}` block", unit.name.text));
            }
            unit.activities.push((activity, self.block()?));
            return Ok(());
        } else if !SECTIONS.contains(&word) {
            let error = Diagnostic::error(self.source.at(span), format!("the section `{word}` is not supported"));
            return self
                .report(error.suggest(word, SECTIONS.iter().copied().chain(ACTIVITIES.iter().map(|entry| entry.0))));
        }
        self.advance();
        self.expect(":")
    }

    fn transition(&mut self) -> Parsed<Transition> {
        let (keyword, mut is_else, mut is_abort, mut priority) = (self.previous_span(), false, false, 0);
        if self.eat("<") {
            while !self.eat(">") {
                self.refuse("kind of transition", &["internal", "final", "auto", "transient", "proba"])?;
                if self.eat("else") {
                    is_else = true;
                } else if self.eat("abort") {
                    is_abort = true;
                } else if self.eat("prior") {
                    priority = self.priority()?;
                } else if !self.eat("simple") && !self.eat(",") && !self.eat("&") {
                    return self.expected_among("`else`, `abort` or `prior`", &["else", "abort", "prior"]);
                }
            }
        }
        let name = if self.is_word(0) {
            self.declared_name()?
        } else {
            self.unnamed_transitions += 1;
            Name { text: format!("t#{}", self.unnamed_transitions - 1), span: keyword }
        };
        let mut body = self.sees("{").then(|| self.block()).transpose()?;
        self.expect("-->")?;
        let target = self.path()?;
        if body.is_none() && self.sees("{") {
            body = Some(self.block()?);
        } else {
            self.expect(";")?;
        }
        Ok(Transition { name, is_else, is_abort, priority, target, body })
    }

    fn priority(&mut self) -> Parsed<i64> {
        self.expect(":")?;
        let sign = if self.eat("-") { -1 } else { 1 };
        if let Token::Number { value, is_integer: true } = self.token()
            && let Some(priority) = value.to_i64()
        {
            self.advance();
            return Ok(sign * priority);
        }
        self.expected("a priority")
    }

    fn connector(&mut self, is_route: bool) -> Parsed<Connector> {
        self.expect("<")?;
        self.refuse("protocol", &["broadcast", "multicast", "unicast", "anycast", "multirdv", "flow"])?;
        let protocol = if self.eat("env") {
            Protocol::Env
        } else if self.eat("rdv") {
            Protocol::Rdv
        } else if self.eat("buffer") && self.eat(":") && !matches!(self.spelling(0), "fifo" | "lifo") {
            Protocol::NamedBuffer(self.path()?)
        } else if matches!(self.spelling(0), "fifo" | "lifo" | "set" | "multiset" | "ram") {
            Protocol::Buffer(self.buffer()?)
        } else {
            return self.expected_among("`env`, `rdv`, `fifo`, `lifo` or `buffer:`", &["env", "rdv", "fifo", "lifo"]);
        };
        if self.eat(",") {
            return self.fail(self.span(), format!("the connector option `{}` is not supported", self.spelling(0)));
        }
        self.close_angle()?;
        if self.is_word(0) && self.spelling(1) == "{" {
            self.advance();
        }
        let mut ends = Vec::new();
        let mut end = |parser: &mut Self| {
            let direction = parser.direction();
            ends.push((direction, parser.path()?));
            while parser.eat(",") {
                ends.push((direction, parser.path()?));
            }
            parser.expect(";")
        };
        if self.sees("{") { self.braced(end) } else { end(self) }?;
        Ok(Connector { protocol, is_route, ends })
    }
}
