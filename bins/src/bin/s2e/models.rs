//! The options of `s2e run` that choose the function models, and what the summary says of them.

use std::io::{self, Write};

use clap::Args;
use s2e_core::Location;
use s2e_core::run::{Inert, ModelConfig, Summary};

use crate::Result;

#[derive(Args)]
#[command(next_help_heading = "Function models")]
pub struct ModelOptions {
    /// Run libc's own code instead of the function models
    #[arg(long)]
    no_models: bool,
    /// Run libc's own code for these functions, such as strlen,printf
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    no_model: Vec<String>,
    /// Say that the function at PLACE is NAME, as in a stripped static program: strlen=0x401c20
    #[arg(long, value_name = "NAME=PLACE", value_parser = binding)]
    model: Vec<(String, Location)>,
}

impl ModelOptions {
    pub fn into_config(self) -> ModelConfig {
        ModelConfig { all_off: self.no_models, off: self.no_model, bound: self.model }
    }
}

fn binding(text: &str) -> Result<(String, Location)> {
    let (name, place) = text.split_once('=').ok_or("expected NAME=PLACE")?;
    Ok((name.to_owned(), place.parse()?))
}

/// Names the models that have answered a call, if any have.
pub fn write_used(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    let calls = summary.plugins.get("models").and_then(|section| section.as_object());
    let names = Vec::from_iter(calls.into_iter().flat_map(|calls| calls.keys()).map(String::as_str));
    if names.is_empty() { Ok(()) } else { writeln!(out, "Models used: {}", Inert(names.join(", "))) }
}
