//! How the paths of a run ended, from one pass over its tests.

use rustc_hash::FxHashMap;
use s2e_core::StopReason;
use s2e_core::run::{Quoted, Results, RunError, Test, TestOutcome};

/// Crashes past this many are only counted.
const MOST_CRASHES: usize = 100;
const MOST_EXAMPLE_BYTES: usize = 48;

/// The ways to end that have a colour of their own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Crashed,
    Stopped,
    Ended,
    Untested,
}

/// The tests that end alike, such as with `exit 1`.
pub struct Outcome {
    pub name: String,
    pub class: Class,
    pub count: u64,
    /// The first of them, and the start of its input.
    pub example: (u64, String),
}

pub struct Crash {
    /// The first test that has it.
    pub test: Test,
    pub count: u64,
}

#[derive(PartialEq, Eq, Hash)]
enum Signature {
    Signal { first_test: u64 },
    Bug { address: u64 },
    InChild(String),
}

#[derive(Default)]
pub struct Outcomes {
    pub all: Vec<Outcome>,
    /// The position among those of each test's outcome.
    of_test: Vec<u32>,
    pub crashes: Vec<Crash>,
    /// The position of each distinct crash, also of those that `crashes` has no room for.
    signatures: FxHashMap<Signature, usize>,
    pub distinct_crashes: usize,
    pub found: Option<Test>,
}

impl Outcomes {
    /// After an error it has the tests up to there.
    pub fn read(&mut self, results: &Results) -> Result<(), RunError> {
        let (config, summary) = (&results.manifest().config, results.summary().ok());
        let mut positions = FxHashMap::default();
        for test in results.tests()? {
            let test = test?;
            let position = *positions.entry(name_and_class(&test.outcome).0).or_insert_with(|| {
                let inputs = config.inputs(&test).into_iter();
                let inputs = inputs.map(|(name, bytes)| format!("{name} {:.MOST_EXAMPLE_BYTES$}", Quoted(bytes)));
                let ((name, class), inputs) = (name_and_class(&test.outcome), Vec::from_iter(inputs.take(4)));
                self.all.push(Outcome { name, class, count: 0, example: (test.id, inputs.join("  ")) });
                self.all.len() - 1
            });
            self.all[position].count += 1;
            self.of_test.push(position as u32);
            if summary.as_ref().is_some_and(|summary| summary.found == Some(test.id)) {
                self.found = Some(test.clone());
            }
            let signature = match test.outcome {
                TestOutcome::Signal { crash, .. } => Some(Signature::Signal { first_test: crash }),
                TestOutcome::Stopped { reason: StopReason::Bug, address, .. } => Some(Signature::Bug { address }),
                _ => test.child_crash.clone().map(Signature::InChild),
            };
            let Some(signature) = signature else { continue };
            // The run tells these apart by their callers too, and keeps a backtrace for the first of each.
            if !matches!(signature, Signature::Signal { .. }) && results.backtrace(test.id).is_ok() {
                self.signatures.remove(&signature);
            }
            self.add_crash(signature, test);
        }
        for known in summary.iter().flat_map(|summary| &summary.crashes) {
            self.crashes.iter_mut().filter(|it| it.test.id == known.test).for_each(|it| it.count = known.count);
        }
        Ok(())
    }

    fn add_crash(&mut self, signature: Signature, test: Test) {
        let position = *self.signatures.entry(signature).or_insert_with(|| {
            self.distinct_crashes += 1;
            self.crashes.extend((self.crashes.len() < MOST_CRASHES).then_some(Crash { test, count: 0 }));
            self.distinct_crashes - 1
        });
        self.crashes.get_mut(position).into_iter().for_each(|crash| crash.count += 1);
    }

    pub fn tests(&self) -> u64 {
        self.of_test.len() as u64
    }

    /// The position in `all` of a test's outcome.
    pub fn of_test(&self, id: u64) -> Option<usize> {
        self.of_test.get(id as usize).map(|&position| position as usize)
    }
}

fn name_and_class(outcome: &TestOutcome) -> (String, Class) {
    match outcome {
        TestOutcome::Exit { .. } | TestOutcome::Returned => (outcome.to_string(), Class::Ended),
        TestOutcome::Killed { status, .. } => (format!("killed with status {status}"), Class::Ended),
        TestOutcome::Signal { signal, .. } => (signal.clone(), Class::Crashed),
        TestOutcome::Stopped { reason: StopReason::Bug, .. } => (StopReason::Bug.to_string(), Class::Crashed),
        TestOutcome::Stopped { reason, .. } => (format!("stopped: {reason}"), Class::Stopped),
    }
}
