//! Opens a job's model file as the kind of model that it is.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::folder;
use super::plan::Task;
use crate::config::{Project, Uri};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::formalml;
use crate::model::{Model, Space, Store};
use crate::program::{Launch, ProgramModel};
use crate::source::Source;

/// A model of any kind, ready to be explored.
pub struct Loaded(pub(super) Box<dyn Space>);

impl Loaded {
    /// Wraps a model for the runner.
    pub fn new(model: impl Model) -> Self {
        Self(Box::new(Store::new(model)))
    }
}

/// Reads the model of a job. It is `None` if `diagnostics` has got an error.
pub(super) fn model(
    task: &Task,
    project: &Project,
    is_continued: bool,
    diagnostics: &mut Diagnostics,
) -> Option<Loaded> {
    let (path, origin) = (folder::model_path(&task.places.source, project), || project.origin.clone());
    let failure = match read_unless_elf(&path) {
        Ok(Some(source)) => {
            warn_of_program_keys(task, diagnostics);
            if project.run.is_some() || task.job.streams.stdin.as_ref().is_some_and(|uri| *uri != Uri::Stdin) {
                diagnostics.push(Diagnostic::warning(origin(), "this is no program, so its inputs have no effect"));
            }
            let options =
                formalml::Options { is_strict: task.sep.strict == Some(true), solver_timeout: task.sep.solver_timeout };
            return formalml::load(&source, options, diagnostics).map(Loaded::new);
        }
        Ok(None) if is_continued => "the graph of a program cannot be continued: give the next job a `project`".into(),
        Ok(None) => {
            let launch = Launch::new(&path, project, task.job, &task.sep, &task.places, diagnostics);
            match ProgramModel::new(launch) {
                Ok(model) => return Some(Loaded::new(model)),
                Err(error) => error.to_string(),
            }
        }
        Err(error) => format!("cannot read the model {}: {error}", path.display()),
    };
    diagnostics.push(Diagnostic::error(origin(), failure));
    None
}

pub(super) fn is_program(task: &Task, project: &Project) -> bool {
    matches!(read_unless_elf(&folder::model_path(&task.places.source, project)), Ok(None))
}

fn warn_of_program_keys(task: &Task, diagnostics: &mut Diagnostics) {
    let keys = [
        ("max#paths", task.sep.max_paths.is_some()),
        ("max#instructions", task.sep.max_instructions.is_some()),
        ("plugins", task.sep.plugins.is_some()),
        ("trace", task.sep.trace == Some(true)),
        ("workers", task.workers() > 1),
    ];
    for (key, _) in keys.into_iter().filter(|&(_, is_given)| is_given) {
        let message = format!("`{key}` has no effect on this job, whose model is no program");
        diagnostics.push(Diagnostic::warning(task.job.origin.clone(), message));
    }
}

fn read_unless_elf(path: &Path) -> io::Result<Option<Source>> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut magic = Vec::new();
    File::open(path)?.take(4).read_to_end(&mut magic)?;
    if magic == b"\x7fELF" { Ok(None) } else { Source::read(path).map(Some) }
}
