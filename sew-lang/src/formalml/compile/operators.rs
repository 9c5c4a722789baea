//! Types the operators and the built-in functions.

use num_traits::Zero;

use super::{Checked, Compiler, Typed};
use crate::Span;
use crate::formalml::evaluate::constant;
use crate::formalml::program::{Expr, Operator};
use crate::formalml::syntax::tree::{self, Name};
use crate::formalml::types::{Discipline, Type};

fn condition(expr: Expr) -> Typed {
    Typed { expr, kind: Type::Bool }
}

fn not(expr: Expr) -> Expr {
    Operator::Not.of([expr])
}

/// The type that takes the values of both.
fn common(a: &Type, b: &Type) -> Option<Type> {
    if a != b && a.is_numeric() && b.is_numeric() && !matches!((a, b), (Type::Enum(_), Type::Enum(_))) {
        return Some(Type::number(a.is_integer() && b.is_integer()));
    }
    [(a, b), (b, a)].into_iter().find(|(wide, narrow)| wide.accepts(narrow)).map(|(wide, _)| wide.clone())
}

impl<'a> Compiler<'a> {
    pub(super) fn unary(&mut self, operator: &str, tree: &'a tree::Expr) -> Checked<Typed> {
        if operator == "!" {
            return Ok(condition(not(self.check(tree, &Type::Bool)?)));
        }
        let value = self.expression(tree, None)?;
        self.require(tree.span, &Type::number(operator == "~"), &value.kind)?;
        let negated = |expr| Operator::Subtract.of([Expr::count(0), expr]);
        let expr = match (operator, value.expr) {
            ("-", Expr::Number(number)) => Expr::Number((-&*number).into()),
            ("-", expr) => negated(expr),
            ("~", expr) => negated(Operator::Add.of([expr, Expr::count(1)])),
            (_, expr) => expr,
        };
        Ok(Typed { expr, kind: Type::number(value.kind.is_integer()) })
    }

    /// Two expressions, of which each may take its type from the other.
    fn pair(&mut self, left: &'a tree::Expr, right: &'a tree::Expr, hint: Option<&Type>) -> Checked<(Typed, Typed)> {
        let swaps = self.needs_hint(left) && !self.needs_hint(right);
        let (first, second) = if swaps { (right, left) } else { (left, right) };
        let first = self.expression(first, hint);
        if first.is_err() && self.needs_hint(second) {
            return first.map(|first| (first.clone(), first));
        }
        let second = self.expression(second, first.as_ref().ok().map(|first| &first.kind));
        Ok(if swaps { (second?, first?) } else { (first?, second?) })
    }

    pub(super) fn conditional(&mut self, operands: &'a [tree::Expr; 3], hint: Option<&Type>) -> Checked<Typed> {
        let [test, then, otherwise] = operands;
        let (test, (a, b)) = (self.check(test, &Type::Bool)?, self.pair(then, otherwise, hint)?);
        match common(&a.kind, &b.kind) {
            Some(kind) => Ok(Typed { expr: Operator::Conditional.of([test, a.expr, b.expr]), kind }),
            None => self.fail(otherwise.span, format!("expected `{}`, found `{}`", a.kind, b.kind)),
        }
    }

    pub(super) fn binary(
        &mut self,
        operator: &str,
        left: &'a tree::Expr,
        right: &'a tree::Expr,
        hint: Option<&Type>,
    ) -> Checked<Typed> {
        if operator == "in" {
            return self.contains(right, left);
        }
        let (a, b) = self.pair(left, right, hint.filter(|_| operator == "+"))?;
        self.operation(left.span.to(right.span), operator, a, b)
    }

    fn contains(&mut self, collection: &'a tree::Expr, element: &'a tree::Expr) -> Checked<Typed> {
        let (collection, kind) = self.sequence(collection)?;
        self.comparable(element.span, &kind)?;
        Ok(condition(Operator::Contains.of([collection.expr, self.check(element, &kind)?])))
    }

    fn comparable(&mut self, span: Span, kind: &Type) -> Checked<()> {
        if kind.holds(&|kind| matches!(kind, Type::Collection(Discipline::Set, ..))) {
            return self.fail(span, "comparing sets is not supported");
        }
        Ok(())
    }

    pub(super) fn operation(&mut self, span: Span, operator: &str, a: Typed, b: Typed) -> Checked<Typed> {
        let both = |test: fn(&Type) -> bool| test(&a.kind) && test(&b.kind);
        let (booleans, numbers, integers) =
            (both(|kind| *kind == Type::Bool), both(Type::is_numeric), both(Type::is_integer));
        let (texts, is_comparable) = (both(|kind| *kind == Type::Text), common(&a.kind, &b.kind).is_some());
        if matches!(operator, "/" | "%") && numbers && constant(&b.expr).is_some_and(|divisor| divisor.is_zero()) {
            return self.fail(span, "this divides by zero");
        }
        let (x, y) = (a.expr, b.expr);
        let arithmetic = match operator {
            "&&" | "&" if booleans => return Ok(condition(Operator::And.of([x, y]))),
            "||" | "|" if booleans => return Ok(condition(Operator::Or.of([x, y]))),
            "=>" if booleans => return Ok(condition(Operator::Or.of([not(x), y]))),
            "xor" | "^" if booleans => return Ok(condition(not(Operator::Equal.of([x, y])))),
            "==" | "!=" if is_comparable => {
                self.comparable(span, &a.kind)?;
                let equal = Operator::Equal.of([x, y]);
                return Ok(condition(if operator == "==" { equal } else { not(equal) }));
            }
            "<" | "<=" | ">" | ">=" if numbers && is_comparable => {
                let comparison = if operator.ends_with('=') { Operator::AtMost } else { Operator::Less };
                return Ok(condition(comparison.of(if operator.starts_with('<') { [x, y] } else { [y, x] })));
            }
            "+" if texts => return Ok(Typed { expr: Operator::Join.of([x, y]), kind: Type::Text }),
            "+" if numbers => Operator::Add,
            "-" if numbers => Operator::Subtract,
            "*" if numbers => Operator::Multiply,
            "/" if integers => Operator::Quotient,
            "/" if numbers => Operator::Divide,
            "%" if integers => Operator::Remainder,
            "&" if integers => Operator::BitAnd,
            "|" if integers => Operator::BitOr,
            "^" if integers => Operator::BitXor,
            "<<" if integers => Operator::ShiftLeft,
            ">>" if integers => Operator::ShiftRight,
            _ => {
                let message = format!("`{operator}` does not apply to `{}` and `{}`", a.kind, b.kind);
                return self.mistyped(span, message, if a.kind.is_integer() { &b.kind } else { &a.kind });
            }
        };
        Ok(Typed { expr: arithmetic.of([x, y]), kind: Type::number(integers) })
    }

    /// A call of a function of the language, if that is what this is.
    pub(super) fn function(&mut self, name: &Name, arguments: &'a [tree::Expr]) -> Checked<Option<Typed>> {
        let length = |value: Typed| Operator::Length.of([value.expr]);
        Ok(Some(match (&*name.text, arguments) {
            ("size", [of]) => Typed { expr: length(self.sequence(of)?.0), kind: Type::unsigned(true) },
            ("empty", [of]) => condition(Operator::Equal.of([length(self.sequence(of)?.0), Expr::count(0)])),
            ("nonempty", [of]) => condition(Operator::Less.of([Expr::count(0), length(self.sequence(of)?.0)])),
            ("full", [of]) => condition(match self.sequence(of)?.0 {
                value @ Typed { kind: Type::Collection(_, _, Some(most)) | Type::Array(_, most), .. } => {
                    Operator::Equal.of([length(value), Expr::count(most)])
                }
                _ => Expr::Bool(false),
            }),
            ("contains", [collection, element]) => self.contains(collection, element)?,
            ("abs", [of]) => {
                let (value, negated) = (self.expression(of, None)?, self.unary("-", of)?);
                self.extreme(name.span, ">", value, negated)?
            }
            (word @ ("min" | "max"), [a, b]) => {
                let (a, b) = self.pair(a, b, None)?;
                self.extreme(name.span, if word == "min" { "<" } else { ">" }, a, b)?
            }
            _ => return Ok(None),
        }))
    }

    fn extreme(&mut self, span: Span, comparison: &str, a: Typed, b: Typed) -> Checked<Typed> {
        let (x, y) = (self.copy(span, &a.expr)?, self.copy(span, &b.expr)?);
        let kind = Type::number(a.kind.is_integer() && b.kind.is_integer());
        Ok(Typed { expr: Operator::Conditional.of([self.operation(span, comparison, a, b)?.expr, x, y]), kind })
    }
}
