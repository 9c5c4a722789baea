//! Parses statements and the operators that compose them.

use num_rational::BigRational;
use num_traits::One;

use super::cursor::{Parsed, Parser};
use super::tree::{Composition, Direction, Expr, ExprKind, Name, Statement, StatementKind};
use crate::Span;

const COMPOSITIONS: &[(&str, Composition)] = &[
    ("|;|", Composition::Sequence),
    ("|;;|", Composition::WeakSequence),
    ("|.|", Composition::UntilFailure),
    ("|i|", Composition::Interleaving),
    ("|>|", Composition::Priority),
    ("|<|", Composition::ReversePriority),
    ("|/\\|", Composition::Choice),
    ("|xor|", Composition::Exclusive),
    ("|and|", Composition::And),
    ("|or|", Composition::Or),
];
const UPDATES: &[(&str, &str)] = &[
    ("+=", "+"),
    ("-=", "-"),
    ("*=", "*"),
    ("/=", "/"),
    ("%=", "%"),
    ("&=", "&"),
    ("|=", "|"),
    ("^=", "^"),
    ("<<=", "<<"),
    (">>=", ">>"),
];
const STEPS: &[(&str, &str)] = &[("++", "+"), ("--", "-")];
pub(super) const DIRECTIONS: &[(&str, Direction)] = &[("input", Direction::Input), ("output", Direction::Output)];
const KEYWORDS: &[&str] = &["guard", "tguard", "input", "output", "run", "init", "schedule", "return", "while", "var"];
const LACKING: &[&str] = &[
    "abort", "absent", "call", "checksat", "destroy", "disable", "enable", "event", "exit", "final", "fork", "goto",
    "invoke", "irun", "join", "present", "restart", "resume", "start", "stop", "suspend", "switch", "wait",
];

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Parsed<Statement> {
        let open = self.span();
        self.expect("{")?;
        self.refuse_composition()?;
        let composition = self.eat_any(COMPOSITIONS).unwrap_or(Composition::Sequence);
        let mut statements = Vec::new();
        self.items(open, |parser| {
            if !parser.eat(";") {
                statements.push(parser.composed()?);
            }
            Ok(())
        })?;
        Ok(self.statement_from(open, StatementKind::Block(composition, statements)))
    }

    /// Refuses an operator between bars that is none of ours.
    fn refuse_composition(&mut self) -> Parsed<()> {
        if !self.sees("|") && !self.sees("||") {
            return Ok(());
        }
        let rest = &self.source.text()[self.span().start..];
        let operator = rest.split(char::is_whitespace).next().unwrap_or_default();
        self.fail(self.span(), format!("the composition operator `{operator}` is not supported"))
    }

    fn statement_from(&self, start: Span, kind: StatementKind) -> Statement {
        Statement { kind, span: start.to(self.previous_span()) }
    }

    /// A statement, or several with an operator between them.
    fn composed(&mut self) -> Parsed<Statement> {
        let first = self.statement()?;
        let Some(composition) = self.eat_any(COMPOSITIONS) else { return Ok(first) };
        let (start, mut operands) = (first.span, vec![first, self.statement()?]);
        while let Some(next) = self.eat_any(COMPOSITIONS) {
            if next != composition {
                return self
                    .fail(self.previous_span(), "different composition operators need braces around one of them");
            }
            operands.push(self.statement()?);
        }
        Ok(self.statement_from(start, StatementKind::Block(composition, operands)))
    }

    fn statement(&mut self) -> Parsed<Statement> {
        let start = self.span();
        let kind = if self.sees("{") {
            return self.block();
        } else if self.eat("if") {
            self.conditional()?
        } else if self.eat("while") {
            StatementKind::Loop { condition: self.expression()?, body: self.body()?, step: None, tests_first: true }
        } else if self.eat("for") {
            self.for_loop()?
        } else if self.sees("var") || self.sees("const") {
            self.local()?
        } else {
            let kind = self.simple()?;
            self.refuse_composition()?;
            if !self.sees("}") && !COMPOSITIONS.iter().any(|(operator, _)| self.sees(operator)) {
                self.expect(";")?;
            }
            kind
        };
        Ok(self.statement_from(start, kind))
    }

    fn body(&mut self) -> Parsed<Box<Statement>> {
        self.nested(Self::statement).map(Box::new)
    }

    fn local(&mut self) -> Parsed<StatementKind> {
        let is_constant = self.eat("const");
        self.eat("var");
        Ok(StatementKind::Local(self.variable(is_constant, false)?.into()))
    }

    fn conditional(&mut self) -> Parsed<StatementKind> {
        let (condition, then, start) = (self.expression()?, self.body()?, self.span());
        let otherwise = if self.eat("elseif") {
            let kind = self.nested(Self::conditional)?;
            Some(self.statement_from(start, kind).into())
        } else {
            self.eat("else").then(|| self.body()).transpose()?
        };
        Ok(StatementKind::If(condition, then, otherwise))
    }

    fn for_loop(&mut self) -> Parsed<StatementKind> {
        let (start, has_parentheses) = (self.span(), self.eat("("));
        let close = |parser: &mut Self| if has_parentheses { parser.expect(")") } else { Ok(()) };
        if matches!(self.spelling(1), "in" | ":") {
            let name = self.name()?;
            self.advance();
            let collection = self.expression()?;
            close(self)?;
            return Ok(StatementKind::ForEach(name, collection, self.body()?));
        }
        let mut statements = if self.eat(";") { Vec::new() } else { vec![*self.body()?] };
        let condition =
            if self.sees(";") { Expr { kind: ExprKind::Bool(true), span: self.span() } } else { self.expression()? };
        self.expect(";")?;
        let step = (!self.sees(")")).then(|| self.simple()).transpose()?;
        let step = step.map(|kind| self.statement_from(condition.span, kind).into());
        close(self)?;
        let kind = StatementKind::Loop { condition, step, body: self.body()?, tests_first: true };
        statements.push(self.statement_from(start, kind));
        Ok(StatementKind::Block(Composition::Sequence, statements))
    }

    /// A statement that ends in `;`, without that.
    fn simple(&mut self) -> Parsed<StatementKind> {
        self.refuse_composition()?;
        // Most words of the language may also name a variable.
        let names_something = self.is_word(1);
        Ok(if let Some(is_timed) = self.eat_any(&[("guard", false), ("tguard", true)]) {
            StatementKind::Guard { condition: self.expression()?, is_timed }
        } else if names_something && let Some(direction) = self.eat_any(DIRECTIONS) {
            let (port, arguments) = (self.path()?, self.parenthesized(Self::expression)?);
            let arrow = if direction == Direction::Input { "<--" } else { "-->" };
            let peer = self.eat(arrow).then(|| self.path()).transpose()?;
            StatementKind::Communicate { direction, port, arguments, peer }
        } else if names_something && self.eat("run") {
            StatementKind::Run(self.path()?)
        } else if self.eat("schedule") {
            let own = Name { text: "self".into(), span: self.previous_span() };
            StatementKind::Schedule(if names_something { self.path()? } else { vec![own] })
        } else if names_something && self.eat("init") {
            StatementKind::Init(self.path()?, self.bindings()?)
        } else if self.eat("newfresh") {
            StatementKind::Fresh(self.postfix()?)
        } else if self.eat("do") {
            let body = self.body()?;
            self.expect("while")?;
            StatementKind::Loop { condition: self.expression()?, body, step: None, tests_first: false }
        } else if self.eat("break") {
            StatementKind::Break
        } else if self.eat("continue") {
            StatementKind::Continue
        } else if self.eat("return") {
            StatementKind::Return((!self.sees(";")).then(|| self.expression()).transpose()?)
        } else {
            if names_something || self.spelling(1) == ";" || self.sees("switch") {
                self.refuse("statement", LACKING)?;
                return self.expected_among("a statement", KEYWORDS);
            }
            self.update()?
        })
    }

    /// `(name: value, ...)`, if it is there.
    pub(super) fn bindings(&mut self) -> Parsed<Vec<(Name, Expr)>> {
        self.parenthesized(|parser| {
            let name = parser.name()?;
            if !parser.eat("=") {
                parser.expect(":")?;
            }
            Ok((name, parser.expression()?))
        })
    }

    /// A statement that starts with what it changes or calls.
    fn update(&mut self) -> Parsed<StatementKind> {
        let prefix = self.eat_any(STEPS);
        if !self.is_word(0) {
            return self.expected("a statement");
        }
        let target = self.postfix()?;
        Ok(if let Some(operator) = prefix.or_else(|| self.eat_any(STEPS)) {
            let one = ExprKind::Number { value: BigRational::one().into(), is_integer: true };
            StatementKind::Assign(target, Some(operator), Expr { kind: one, span: self.previous_span() })
        } else if let ExprKind::Call(name, arguments) = target.kind {
            StatementKind::Call(name, arguments)
        } else if self.eat("=") || self.eat(":=") {
            StatementKind::Assign(target, None, self.expression()?)
        } else if let Some(operator) = self.eat_any(UPDATES) {
            StatementKind::Assign(target, Some(operator), self.expression()?)
        } else if self.eat("<=<") {
            StatementKind::Push(target, self.expression()?)
        } else if self.eat(">=>") {
            StatementKind::Pop(target, self.is_word(0).then(|| self.postfix()).transpose()?)
        } else {
            return self.expected("`=`, `<=<` or another way to change it");
        })
    }
}
