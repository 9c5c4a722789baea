//! How a configuration chooses the function models.

use serde::{Deserialize, Serialize};

use crate::Location;

/// Which function models a run has. By default it has all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelConfig {
    /// No model is bound by its symbol.
    pub all_off: bool,
    /// The models that are not.
    pub off: Vec<String>,
    /// Models, each with a function that the user says it describes.
    pub bound: Vec<(String, Location)>,
}
