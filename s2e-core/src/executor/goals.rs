//! What a run looks for, and what it avoids.

use serde::{Deserialize, Serialize};

use crate::ending::{Outcome, StopReason};
use crate::expr::Term;
use crate::linux::{Location, Stream};
use crate::path::{Decider, Interrupt};
use crate::solver::Solver;
use crate::state::State;
use crate::value::Value;

/// Something that a path can do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Goal {
    /// Get to an instruction.
    Reach(Location),
    /// Exit with a code.
    Exit(u8),
    /// Write a text to standard output or standard error.
    Output(Vec<u8>),
}

impl<L: Into<Location>> From<L> for Goal {
    fn from(location: L) -> Self {
        Self::Reach(location.into())
    }
}

/// The goals that are not locations, each with [`StopReason::Found`] or [`StopReason::Avoided`].
#[derive(Default)]
pub(super) struct Goals {
    pub exits: Vec<(u8, StopReason)>,
    pub outputs: Vec<(Vec<u8>, StopReason)>,
}

impl Goals {
    /// Whether `outcome` was looked for or was to be avoided.
    pub fn judge(&self, outcome: Outcome) -> Option<StopReason> {
        match outcome {
            Outcome::Stopped(reason @ (StopReason::Found | StopReason::Avoided)) => Some(reason),
            Outcome::Exit(code) => self.exits.iter().find(|(wanted, _)| *wanted == code).map(|(_, reason)| *reason),
            _ => None,
        }
    }

    /// Ends the path if what it has written since the last search completes one of the texts. Forks if that depends
    /// on the input.
    #[inline]
    pub fn search_output(&self, state: &mut State, solver: &mut Solver) -> Result<(), Interrupt> {
        if self.outputs.is_empty() {
            return Ok(());
        }
        let mut decider = Decider::new(&mut state.path, solver);
        let streams = [state.machine.stdout(), state.machine.stderr()];
        for (stream, searched) in streams.into_iter().zip(&mut state.progress.searched_output) {
            for (text, reason) in self.outputs.iter().filter(|_| *searched < stream.chunk_count()) {
                let bytes = tail(stream, *searched, text.len() - 1, &mut decider)?;
                if decider.branch(&Term::any(bytes.windows(text.len()).filter_map(|window| spells(window, text))))? {
                    return Err(Outcome::Stopped(*reason).into());
                }
            }
            *searched = stream.chunk_count();
        }
        Ok(())
    }
}

/// The bytes of `stream` from chunk `first` on, and up to `overlap` bytes before them.
fn tail(stream: &Stream, first: usize, overlap: usize, decider: &mut Decider) -> Result<Vec<Value>, Interrupt> {
    let start = first.saturating_sub(overlap);
    let mut bytes = Vec::new();
    for (number, chunk) in (start..).zip(stream.chunks_from(start)) {
        let length = chunk.length.as_ref().map_or(Ok(chunk.bytes.len() as u64), |length| decider.pin_term(length))?;
        let from = if number < first { (length as usize).saturating_sub(overlap) } else { 0 };
        bytes.extend((from..length as usize).map(|position| chunk.bytes.byte(position)));
        if number < first {
            bytes.drain(..bytes.len().saturating_sub(overlap));
        }
    }
    Ok(bytes)
}

/// The condition that `window` is `text`, unless a concrete byte rules that out.
fn spells(window: &[Value], text: &[u8]) -> Option<Term> {
    let pairs = || window.iter().zip(text.iter().map(|&byte| u64::from(byte)));
    let possible = pairs().all(|(byte, wanted)| byte.as_concrete().is_none_or(|byte| byte == wanted));
    possible.then(|| Term::all(pairs().map(|(byte, wanted)| byte.to_term(8).equals(wanted))))
}
