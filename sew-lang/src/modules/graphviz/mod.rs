//! The two serializers, which write the statemachine and the execution graph in GraphViz's language.

mod execution_graph;
mod statemachine;
mod style;

use std::io::{self, Write};

pub(crate) use execution_graph::PATTERNS as GRAPH_PATTERNS;
pub(crate) use statemachine::PATTERNS as STATEMACHINE_PATTERNS;
use style::Style;

use super::{Check, Exploration, Module, Verdict};
use crate::config::{Serializer, Stage};
use crate::error::Error;
use crate::graph::NodeId;

pub(crate) const STATEMACHINE_FILE: &str = "statemachine.gv";
pub(crate) const GRAPH_FILE: &str = "execution_graph.gv";

/// Either serializer. It writes its graph in each stage that it is scheduled for.
pub(super) struct Writer {
    style: Style,
    file: &'static str,
    draw: fn(&Style, &Exploration, &mut dyn Write) -> io::Result<()>,
    stage: Stage,
}

impl Writer {
    pub fn of_statemachine(settings: &Serializer) -> Self {
        let style = Style::new(settings, STATEMACHINE_PATTERNS);
        Self { style, file: STATEMACHINE_FILE, draw: statemachine::draw, stage: Stage::Preprocess }
    }

    pub fn of_execution_graph(settings: &Serializer) -> Self {
        let style = Style::new(settings, GRAPH_PATTERNS);
        Self { style, file: GRAPH_FILE, draw: execution_graph::draw, stage: Stage::Postprocess }
    }

    fn write(&self, job: &Exploration) -> Result<(), Error> {
        let uris = self.style.settings.outputs(self.file);
        uris.iter().try_for_each(|uri| job.write(uri, self.file, |out| (self.draw)(&self.style, job, out)))
    }
}

impl Module for Writer {
    fn priority(&self) -> i64 {
        75
    }

    fn runs_in(&self, stage: Stage) -> bool {
        stage == self.stage
    }

    fn looks_back(&self) -> bool {
        self.file == GRAPH_FILE
    }

    fn check(&mut self, check: &mut Check) {
        super::check_selectors(&self.style.settings.trace, check);
        if self.file == GRAPH_FILE {
            execution_graph::require(&self.style, check.needs);
        } else {
            check.needs.transitions = true;
        }
        // Nothing is known of a program's control flow until it has run.
        if check.statemachine().grows {
            self.stage = Stage::Postprocess;
        }
    }

    fn preprocess(&mut self, job: &mut Exploration) -> Result<(), Error> {
        self.write(job)
    }

    fn prefilter(&mut self, job: &mut Exploration, _: NodeId) -> Result<Verdict, Error> {
        self.write(job).map(|()| Verdict::Evaluate)
    }

    fn postfilter(&mut self, job: &mut Exploration, _: NodeId) -> Result<(), Error> {
        self.write(job)
    }

    fn save(&mut self, job: &mut Exploration) -> Result<(), Error> {
        if self.stage == Stage::Postprocess { self.write(job) } else { Ok(()) }
    }

    fn postprocess(&mut self, job: &mut Exploration) -> Result<(), Error> {
        self.write(job)
    }
}
