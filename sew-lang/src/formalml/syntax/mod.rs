//! From the text of a model to its syntax tree. Nothing here knows what a name means.

mod cursor;
mod declarations;
mod expressions;
mod lexer;
mod machines;
mod statements;
pub(super) mod tree;

use cursor::Parser;

use crate::{Diagnostics, Source};

/// How deep blocks, machines, types and expressions may nest. Each operator of `a + b + c` counts as a level.
pub(super) const DEEPEST: usize = 128;
/// After this many errors, the rest of the file is not read.
pub(super) const MOST_ERRORS: usize = 100;

/// The system that a file holds. There may be a tree despite errors, if they leave no doubt about the rest.
pub(super) fn parse(source: &Source, diagnostics: &mut Diagnostics) -> Option<tree::Unit> {
    Parser::run(source, diagnostics, Parser::file)
}

/// A text that is one expression.
pub(super) fn parse_expression(source: &Source, diagnostics: &mut Diagnostics) -> Option<tree::Expr> {
    Parser::run(source, diagnostics, Parser::expression)
}
