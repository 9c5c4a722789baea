//! Parses expressions.

use super::cursor::{Parsed, Parser};
use super::lexer::Token;
use super::tree::{Expr, ExprKind};
use crate::Span;

/// The binary operators from the loosest to the tightest, each with the spelling that the tree gives it.
const LEVELS: &[&[(&str, &str)]] = &[
    &[("=>", "=>")],
    &[("||", "||"), ("or", "||")],
    &[("xor", "xor")],
    &[("&&", "&&"), ("and", "&&")],
    &[("|", "|")],
    &[("^", "^")],
    &[("&", "&")],
    &[("==", "=="), ("!=", "!="), ("in", "in")],
    &[("<", "<"), ("<=", "<="), (">", ">"), (">=", ">=")],
    &[("<<", "<<"), (">>", ">>")],
    &[("+", "+"), ("-", "-")],
    &[("*", "*"), ("/", "/"), ("%", "%")],
];
const IMPLICATION: usize = 0;
const COMPARISON: usize = 8;
const SUM: usize = 10;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let condition = self.binary(IMPLICATION)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::expression)?;
        self.expect(":")?;
        let otherwise = self.nested(Self::expression)?;
        Ok(self.expr_from(condition.span, ExprKind::Conditional([condition, then, otherwise].into())))
    }

    /// An expression between angle brackets, where `>` is no operator.
    pub(super) fn size(&mut self) -> Parsed<Expr> {
        self.binary(SUM)
    }

    fn expr_from(&self, start: Span, kind: ExprKind) -> Expr {
        Expr { kind, span: start.to(self.previous_span()) }
    }

    fn binary(&mut self, loosest: usize) -> Parsed<Expr> {
        self.nested(|parser| {
            let mut left = parser.unary()?;
            while let Some((level, operator)) =
                (loosest..LEVELS.len()).find_map(|level| Some((level, parser.eat_any(LEVELS[level])?)))
            {
                parser.deepen()?;
                let start = left.span;
                let right = parser.binary(if level == IMPLICATION { level } else { level + 1 })?;
                let kind = if level == COMPARISON {
                    let (mut operators, mut operands) = (vec![operator], vec![left, right]);
                    while let Some(operator) = parser.eat_any(LEVELS[level]) {
                        operators.push(operator);
                        operands.push(parser.binary(level + 1)?);
                    }
                    ExprKind::Comparisons(operators, operands)
                } else {
                    ExprKind::Binary(operator, [left, right].into())
                };
                left = parser.expr_from(start, kind);
            }
            Ok(left)
        })
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let Some(operator) = self.eat_any(&[("-", "-"), ("+", "+"), ("!", "!"), ("not", "!"), ("~", "~")]) else {
            return self.postfix();
        };
        let operand = self.nested(Self::unary)?;
        Ok(self.expr_from(start, ExprKind::Unary(operator, operand.into())))
    }

    pub(super) fn postfix(&mut self) -> Parsed<Expr> {
        let mut expr = self.primary()?;
        loop {
            let start = expr.span;
            let kind = if self.eat(".") || self.eat("::") {
                ExprKind::Member(expr.into(), self.name()?)
            } else if self.eat("[") {
                let index = self.expression()?;
                self.expect("]")?;
                ExprKind::Index([expr, index].into())
            } else {
                return Ok(expr);
            };
            self.deepen()?;
            expr = self.expr_from(start, kind);
        }
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let start = self.span();
        if self.is_word(1) || self.spelling(1) == "<" {
            self.refuse("operator", &["forall", "exists", "new", "ctor", "cast"])?;
        }
        let literal = match self.token().clone() {
            Token::Number { value, is_integer } => Some(ExprKind::Number { value, is_integer }),
            Token::Text(text) => Some(ExprKind::Text(text)),
            Token::Char(character) => Some(ExprKind::Char(character)),
            Token::Word(word @ ("true" | "false")) => Some(ExprKind::Bool(word == "true")),
            _ => None,
        };
        let kind = if let Some(literal) = literal {
            self.advance();
            literal
        } else if self.eat("(") {
            let inner = self.expression()?;
            self.expect(")")?;
            inner.kind
        } else if self.eat("{") {
            ExprKind::Braces(self.list("}", Self::expression)?)
        } else if self.is_word(0) {
            let name = self.name()?;
            if self.eat("(") { ExprKind::Call(name, self.list(")", Self::expression)?) } else { ExprKind::Name(name) }
        } else {
            return self.expected("an expression");
        };
        Ok(self.expr_from(start, kind))
    }
}
