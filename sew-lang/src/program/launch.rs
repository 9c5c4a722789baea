//! Turns a job's keys into the engine's own configuration, and starts the run that it describes.

use std::io::{self, Read};
use std::path::Path;

use s2e_core::run::{DEFAULT_SYMBOLIC_STDIN, Run, RunConfig, RunError, Stdin, Summary};
use s2e_core::{Location, Program};

use crate::config::{Job, Project, Sep, Uri};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::error::Error;
use crate::model::Report;
use crate::streams::{Places, connect, create};

/// A limit on steps promises an end, which a path that never forks again would break. This is several seconds.
const MOST_INSTRUCTIONS_UNDER_A_LIMIT: u64 = 4_000_000_000;
/// One byte more than the engine takes, so that it is the one to refuse.
const MOST_STREAMED_BYTES: u64 = (256 << 20) + 1;

pub(crate) struct Launch {
    pub config: RunConfig,
    /// A standard input that can be read only once, and so not before the job starts.
    stream: Option<Uri>,
}

impl Launch {
    pub fn new(
        path: &Path,
        project: &Project,
        job: &Job,
        sep: &Sep,
        places: &Places,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        // A bare name would be looked up in `PATH`.
        let program = if path.components().count() > 1 { path.into() } else { Path::new(".").join(path).into() };
        let mut config = RunConfig { program, ..project.run.clone().unwrap_or_default() };
        let (limit, limits) = (job.main.limit, &mut config.limits);
        limits.timeout = sep.timeout.or(limits.timeout);
        limits.max_paths = sep.max_paths.or(limits.max_paths);
        limits.max_memory_mib = sep.max_memory_mib.or(limits.max_memory_mib);
        limits.solver_timeout = sep.solver_timeout.unwrap_or(limits.solver_timeout);
        let needs_bound =
            limits.timeout.is_none() && limit.step.or(limit.eval).or(limit.node).or(limit.height).is_some();
        let bound = needs_bound.then_some(MOST_INSTRUCTIONS_UNDER_A_LIMIT);
        limits.max_instructions = sep.max_instructions.or(limits.max_instructions).or(bound);
        config.models.all_off = sep.models.map_or(config.models.all_off, |are_on| !are_on);
        config.models.off.extend(sep.models_off.iter().flatten().cloned());
        config.models.bound.extend(sep.bound_models.iter().flatten().cloned());
        config.sysroot = config.sysroot.map(|folder| places.source.join(folder.path()).into());
        config.trace = sep.trace.unwrap_or(config.trace);
        config.plugins.extend(sep.plugins.iter().flatten().cloned());
        for plugin in config.plugins.iter_mut().filter(|plugin| plugin.name.contains(['/', '.'])) {
            plugin.name = places.source.join(&plugin.name).to_string_lossy().into_owned();
        }

        let mut stream = None;
        match (&mut config.stdin, &job.streams.stdin) {
            (None, Some(Uri::File(path) | Uri::Filename(path))) => config.stdin = Some(Stdin::File(path.into())),
            (None, Some(Uri::Folder(folder))) => {
                config.stdin = Some(Stdin::File(folder.join(format!("{}.stdin", places.job)).into()));
            }
            (None, other) => stream = other.clone(),
            (Some(_), None | Some(Uri::Stdin)) => {}
            (Some(_), Some(uri)) => {
                let message = format!("the project gives the program its standard input, so {uri} is not read");
                diagnostics.push(Diagnostic::warning(job.origin.clone(), message));
            }
        }
        if let Some(Stdin::File(path)) = &mut config.stdin {
            *path = places.source.join(path.path()).into();
        }
        Self { config, stream }
    }

    /// Loads the program, and finds whatever would keep the run from starting.
    pub fn check(&self) -> Result<Program, RunError> {
        let program = self.config.load_program()?;
        s2e_plugins::plugins_of(&self.config).map_err(s2e_core::Error::from)?;
        self.config.executor(&program)?;
        for (_, location) in &self.config.models.bound {
            self.locate(location, &program)?;
        }
        Ok(program)
    }

    /// A place of the workflow's as the engine takes it, if `program` can have it.
    pub fn locate(&self, location: &Location, program: &Program) -> Result<Location, s2e_core::Error> {
        let location = self.config.base.map_or_else(|| location.clone(), |base| location.rebased(base, program));
        program.check(&location)?;
        Ok(location)
    }

    pub fn start(&self, folder: &Path) -> Result<Run, Error> {
        let mut config = RunConfig { output_dir: Some(folder.into()), ..self.config.clone() };
        if let Some(uri) = &self.stream {
            let reader: Box<dyn Read> = match uri {
                Uri::Socket(host, port) => Box::new(connect(host, *port)?),
                Uri::Stdin => Box::new(io::stdin()),
                other => return Err(Error::Other(format!("{other} cannot be read"))),
            };
            // The copy also lets the run be repeated.
            let copy = folder.join("stdin.bin");
            io::copy(&mut reader.take(MOST_STREAMED_BYTES), &mut create(&copy)?)
                .map_err(|error| Error::Io { action: format!("copy {uri} to {}", copy.display()), error })?;
            config.stdin = Some(Stdin::File(copy.into()));
        }
        Ok(s2e_plugins::assemble(config)?)
    }

    /// What the run adds to the report and the summary of its job.
    pub fn report(&self, summary: &Summary, folder: &Path) -> Result<Report, Error> {
        let mut report = Report::default();
        if self.stream.is_none() && self.config.uses_default_input() {
            report.notes.push(format!("no input was given, so `sym#stdin` is {DEFAULT_SYMBOLIC_STDIN}"));
        }
        let outcomes: Vec<_> = summary.outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
        report.notes.push(match outcomes.len() {
            1..=6 => format!("tests: {} ({})", summary.paths, outcomes.join(", ")),
            _ => format!("tests: {}", summary.paths),
        });
        report
            .notes
            .extend(summary.crashes.iter().map(|crash| format!("crash: {} in test {}", crash.signal, crash.test)));
        report.notes.extend(summary.found.map(|test| format!("found: s2e show {} {test}", folder.display())));
        let gaps: Vec<_> = summary.incomplete.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
        report.notes.push(if summary.complete {
            "complete".into()
        } else {
            format!("incomplete: {}", gaps.join(", "))
        });
        if let serde_json::Value::Object(keys) = serde_json::to_value(summary).map_err(Error::writing(folder))? {
            report.summary = keys;
        }
        Ok(report)
    }
}
