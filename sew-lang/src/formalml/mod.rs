//! FormalML, also called xLIA: communicating state machines, as a [`Model`](crate::model::Model) for the runner.
//!
//! ```
//! use sew_lang::{Diagnostics, Source, formalml};
//! use sew_lang::model::Model;
//!
//! let text = "@xlia< system >: system Lamp { state<start> off { transition press --> on; } state<final> on; }";
//! let mut diagnostics = Diagnostics::default();
//! let model = formalml::load(&Source::new("lamp.xlia", text), formalml::Options::default(), &mut diagnostics).unwrap();
//! assert_eq!(model.statemachine().transition_name(0), "Lamp.off.press");
//! ```
//!
//! The text goes through `syntax` and `compile` to a `program`, which `evaluate` runs on the values of `symbolic`.

mod compile;
mod describe;
mod evaluate;
mod goals;
mod model;
mod program;
mod symbolic;
mod syntax;
mod test_cases;
#[cfg(test)]
mod tests;
mod types;

use std::time::Duration;

pub use model::{FormalMl, Node};

use crate::{Diagnostics, Source};

/// What a workflow can say about how a model is evaluated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether every write is checked against its enum or interval, and every delay is positive.
    pub is_strict: bool,
    /// How long the solver may take for one guard, if not its default.
    pub solver_timeout: Option<Duration>,
}

/// Parses and checks a model. It is `None` if that has added an error to `diagnostics`.
pub fn load(source: &Source, options: Options, diagnostics: &mut Diagnostics) -> Option<FormalMl> {
    let mut own = Diagnostics::default();
    let system = syntax::parse(source, &mut own);
    let program = system.as_ref().map(|system| compile::compile(source, system, options.is_strict, &mut own));
    let is_sound = !own.has_errors();
    diagnostics.0.append(&mut own.0);
    Some(FormalMl::new(source.clone(), system?, program.filter(|_| is_sound)?, options))
}
