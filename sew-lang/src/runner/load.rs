//! Opens a job's model file as the kind of model that it is.

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::model::Model;
use crate::source::{Origin, Source};

/// A model of any kind, ready to be explored.
pub struct Loaded(#[expect(dead_code)] Box<dyn std::any::Any>);

impl Loaded {
    /// Wraps a model for the runner.
    pub fn new(model: impl Model) -> Self {
        Self(Box::new(model))
    }
}

/// Reads a model that is text. It is `None` if `diagnostics` has got an error.
pub fn text_model(source: &Source, diagnostics: &mut Diagnostics) -> Option<Loaded> {
    // FormalML goes here, as in `crate::formalml::load(source, diagnostics).map(Loaded::new)`.
    let message = format!("{} is no ELF program, and this build reads no FormalML", source.path().display());
    diagnostics.push(Diagnostic::error(Origin::default(), message));
    None
}
