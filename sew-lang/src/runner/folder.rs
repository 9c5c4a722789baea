//! Finds the workspace, and makes a job's folder ready.

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use s2e_core::run::{RESULT_FILES, TRACE_FILE};

use crate::config::{Project, Workflow};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::error::Error;

/// Says that the results in a folder are a job's, which the next run of it may replace.
const MARKER: &str = ".sew";

/// The root of the workspace. It is relative to the working folder, unless only the workflow's own has the model.
pub(super) fn root(workflow: &Workflow, diagnostics: &mut Diagnostics) -> PathBuf {
    let workspace = &workflow.workspace;
    let usual = if workspace.root.is_dir() { &workspace.root } else { &workspace.launch };
    let project = workflow.jobs.iter().find_map(|job| job.project.as_ref()).or(workflow.project.as_ref());
    let has_model = |root: &PathBuf| project.is_none_or(|it| model_path(&root.join(&workspace.source), it).exists());
    let file = workflow.origin.0.as_ref().and_then(|(source, _)| std::path::absolute(source.path()).ok());
    let beside = file.iter().flat_map(|file| file.ancestors().skip(1).take(3)).map(|it| it.join(&workspace.root));
    let root = std::iter::once(usual.clone()).chain(beside).find(has_model).unwrap_or(usual.clone());
    if root != workspace.root {
        let why = if workspace.root.is_dir() { "does not hold the model" } else { "is no folder" };
        let [given, taken] = [&workspace.root, &root].map(|path| tidy(path));
        let message = format!("the root `{}` {why}, so `{}` is taken", given.display(), taken.display());
        diagnostics.push(Diagnostic::warning(workspace.origin.clone(), message));
    }
    root
}

pub(super) fn model_path(source: &Path, project: &Project) -> PathBuf {
    tidy(&source.join(&project.source).join(&project.model))
}

/// The path without the `.` in its middle.
pub(super) fn tidy(path: &Path) -> PathBuf {
    path.components().collect()
}

/// The absolute path without `..`, for comparing paths that may not exist yet. It does not follow links.
pub(super) fn flatten(path: &Path) -> PathBuf {
    let mut flat = PathBuf::new();
    for component in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if component != Component::ParentDir || !flat.pop() {
            flat.push(component);
        }
    }
    flat
}

/// Fails if the folder holds results that no job wrote.
pub(super) fn check(folder: &Path) -> Result<(), Error> {
    match RESULT_FILES.iter().find(|name| folder.join(name).symlink_metadata().is_ok()) {
        Some(name) if !folder.join(MARKER).exists() => Err(Error::Other(format!(
            "{} is not from a workflow, and is never overwritten: choose another output folder",
            folder.join(name).display()
        ))),
        _ => Ok(()),
    }
}

/// Makes the folder, and removes the results of an earlier run of a job.
pub(super) fn claim(folder: &Path) -> Result<(), Error> {
    check(folder)?;
    let numbered = (0..).map(|number: u32| folder.join(number.to_string()));
    let is_ours = folder.join(MARKER).exists();
    let traces: Vec<_> = numbered.take_while(|it| is_ours && it.is_dir()).map(|it| it.join(TRACE_FILE)).collect();
    fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(MARKER), "")).map_err(Error::writing(folder))?;
    for path in RESULT_FILES.map(|name| folder.join(name)).into_iter().chain(traces) {
        match if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) } {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(Error::writing(&path)(error)),
            _ => {}
        }
    }
    Ok(())
}
