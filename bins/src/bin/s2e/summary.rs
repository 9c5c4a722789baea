//! What `s2e run` says at its end: what it found, what it missed, and what to do next.

use std::cmp::Reverse;
use std::io::{Result, Write};

use s2e_core::run::{Crash, Inert, Quoted, Run, RunConfig, ShellWord, Summary};
use s2e_core::{Goal, Location};
use s2e_plugins::report::advice;

use crate::counted;

const MOST_OUTCOMES: usize = 8;
const MOST_CRASHES: usize = 10;
const MOST_FRAMES: usize = 8;
const MOST_REASONS: usize = 5;
const MOST_PLACES: usize = 3;
const MOST_CRASH_BYTES: usize = 100;
const MOST_FOUND_BYTES: usize = 4096;

pub struct Closing<'a> {
    pub config: &'a RunConfig,
    pub run: &'a Run,
    pub summary: &'a Summary,
}

impl Closing<'_> {
    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        let Summary { paths, seconds, complete, .. } = *self.summary;
        let verdict = if complete { "complete: every input takes one of them" } else { "incomplete" };
        writeln!(out, "{} in {seconds:.2} s, {verdict}", counted(paths, "path"))?;
        self.outcomes(out)?;
        crate::models::write_used(out, self.summary)?;
        for crash in self.summary.crashes.iter().take(MOST_CRASHES) {
            self.crash(out, crash)?;
        }
        if let more @ 1.. = self.summary.crashes.len().saturating_sub(MOST_CRASHES) {
            writeln!(out, "\n{} in {}/crashes", counted(more as u64, "more distinct crash"), self.folder())?;
        }
        // A run that found what it looked for was not meant to be complete.
        if self.summary.found.is_none() {
            self.shortfalls(out)?;
        }
        self.goal(out)?;

        let folder = self.folder();
        writeln!(out)?;
        if let died @ 1.. = self.summary.workers.died {
            writeln!(out, "{} died, and others took over.", counted(died, "worker"))?;
        }
        if self.summary.resumable {
            writeln!(out, "Go on:           s2e resume {folder}")?;
        }
        writeln!(out, "Make a report:   s2e report {folder}")?;
        writeln!(out, "List the tests:  s2e show {folder}")?;
        match self.config.alteration() {
            Some(option) => {
                writeln!(out, "With {option} they need not hold for the real program, and cannot be replayed.")
            }
            None if !self.config.sockets.is_empty() => {
                writeln!(out, "Tests with a peer on the network are not replayed.")
            }
            None => writeln!(out, "Check them:      s2e replay {folder}"),
        }
    }

    /// The output folder, as a shell would take it.
    fn folder(&self) -> ShellWord<'_> {
        ShellWord(self.run.folder().as_os_str().as_encoded_bytes())
    }

    fn outcomes(&self, out: &mut dyn Write) -> Result<()> {
        let outcomes = commonest_first(self.summary.outcomes.iter());
        let (shown, rest) = outcomes.split_at(outcomes.len().min(MOST_OUTCOMES));
        for (outcome, count) in shown {
            writeln!(out, "{count:>9}  {outcome}")?;
        }
        if !rest.is_empty() {
            let count: u64 = rest.iter().map(|(_, count)| count).sum();
            writeln!(out, "{count:>9}  with {}", counted(rest.len() as u64, "other outcome"))?;
        }
        Ok(())
    }

    fn crash(&self, out: &mut dyn Write, crash: &Crash) -> Result<()> {
        let Some(test) = self.run.highlight(crash.test) else { return Ok(()) };
        writeln!(out, "\nCrash on {}: {}", counted(crash.count, "path"), crash.headline(test))?;
        if crash.controls_pc {
            writeln!(out, "  The input controls where this jumps to.")?;
        }
        for place in crash.backtrace.iter().take(MOST_FRAMES) {
            writeln!(out, "  at {}", Inert(place))?;
        }
        self.inputs(out, crash.test, MOST_CRASH_BYTES)?;
        let can_replay = self.config.alteration().is_none() && test.replayable && crash.signal.starts_with("SIG");
        let command = if can_replay && !crash.in_child { "replay" } else { "show" };
        writeln!(out, "  s2e {command} {} {}", self.folder(), crash.test)
    }

    fn inputs(&self, out: &mut dyn Write, id: u64, most: usize) -> Result<()> {
        let inputs = self.run.highlight(id).map(|test| self.config.inputs(test)).unwrap_or_default();
        inputs.iter().try_for_each(|(name, bytes)| writeln!(out, "  {name}: {:.most$}", Quoted(bytes)))
    }

    fn shortfalls(&self, out: &mut dyn Write) -> Result<()> {
        for (&reason, count) in commonest_first(self.summary.incomplete.iter()).into_iter().take(MOST_REASONS) {
            writeln!(out, "\nIncomplete: {reason} ({})", counted(count, "path"))?;
            let shortfalls = self.summary.shortfalls.iter().filter(|shortfall| shortfall.reason == reason);
            for shortfall in shortfalls.take(MOST_PLACES) {
                let place = shortfall.place.iter().map(|place| format!("at {place}"));
                let parts: Vec<_> = place.chain(shortfall.detail.clone()).collect();
                if !parts.is_empty() {
                    writeln!(out, "  {}x {}", shortfall.count, Inert(parts.join(": ")))?;
                }
            }
            writeln!(out, "  {}", advice(reason))?;
        }
        Ok(())
    }

    fn goal(&self, out: &mut dyn Write) -> Result<()> {
        match self.summary.found {
            Some(id) => {
                writeln!(out, "\nFound, by test {id}:")?;
                self.inputs(out, id, MOST_FOUND_BYTES)?;
                writeln!(out, "  s2e show {} {id} --raw", self.folder())
            }
            None if self.config.find.is_empty() => Ok(()),
            None if self.summary.complete => {
                writeln!(out, "\nNot found: no input of this size and form gets there.")?;
                self.config.find.iter().filter_map(doubt).take(1).try_for_each(|doubt| writeln!(out, "  {doubt}"))
            }
            None => writeln!(out, "\nNot found. The run is incomplete, so some input may still get there."),
        }
    }
}

/// Why a goal that no path has reached may not be the one that the user meant.
fn doubt(goal: &Goal) -> Option<&'static str> {
    match goal {
        Goal::Reach(Location::Symbol(_)) => {
            Some("Where a function was inlined, it is seen only with debug information.")
        }
        Goal::Reach(Location::Address(_) | Location::InModule { .. }) => {
            Some("An address counts only if an instruction starts there.")
        }
        _ => None,
    }
}

fn commonest_first<'a, K>(counts: impl Iterator<Item = (K, &'a u64)>) -> Vec<(K, u64)> {
    let mut counts: Vec<_> = counts.map(|(key, &count)| (key, count)).collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}
