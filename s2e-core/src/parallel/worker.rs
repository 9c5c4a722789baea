//! An engine and its waiting states, which come and go as work units.

use std::collections::VecDeque;
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use xxhash_rust::xxh3::xxh3_128;

use super::messages::{Account, Discoveries, Ids, Sections};
use super::resumable::{Mark, Origin, Resumable};
use super::unit::{Batch, Packer};
use super::wire;
use crate::account::Statistics;
use crate::ending::StopReason;
use crate::error::Error;
use crate::executor::{Alarm, Engine, Executor, FinishedPath};
use crate::explore::{Explorer, Strategy};
use crate::linux::reads;
use crate::state::State;

/// States start to go to disk when this share of the memory is in use, and more go with each further step.
const FIRST_SPILL_PERCENT: u64 = 50;
const SPILL_STEP_PERCENT: u64 = 7;
/// So few states are not what fills the memory.
const FEWEST_TO_SPILL: usize = 256;

/// A worker explores for this many times as long as it will take to write out its states, which so costs 2% at most.
const EXPLORING_PER_PACKING: u32 = 50;
/// What it takes to write out a state, until that has been measured.
const PACKING_TIME: Duration = Duration::from_micros(2);

fn fingerprint<'a>(roots: impl Iterator<Item = &'a State>) -> u128 {
    let input = |root: &State| {
        let case = root.test_case();
        xxh3_128(&wire::encode(&(case.stdin, case.args, Vec::from_iter(case.files.iter().map(|file| &file.1)))))
    };
    xxh3_128(&wire::encode(&Vec::from_iter(roots.map(input))))
}

impl Executor {
    /// A hash of the input of the first states. Units mean the same to two workers only if they agree on it.
    pub(crate) fn fingerprint(&self) -> u128 {
        fingerprint(self.roots().iter())
    }
}

pub(crate) struct Worker {
    explorer: Explorer<Resumable>,
    /// States that wait outside the explorer, so that it is known which one runs next.
    aside: VecDeque<Box<State>>,
    accounted: Statistics,
    /// How many states may wait in memory, and the share of the memory at which that is lowered.
    room: (usize, u64),
    /// When the frontier was last taken, and how long that took for each state.
    packed: (Instant, Duration),
    /// How many states waited when the memory was last looked at.
    watched_at: usize,
    /// When it was made, in nanoseconds.
    birth: u64,
}

impl Worker {
    /// Starts the plugins and limits of `executor`. The one worker that `begins` a run starts with its first states.
    pub fn new(executor: Executor, search: Strategy, begins: bool) -> Result<Self, Error> {
        let (mut engine, mut roots) = if begins { executor } else { executor.with_known_roots() }.into_system()?;
        engine.keep_history();
        (0..).zip(&mut roots).for_each(|(origin, root)| root.progress.origin = origin);
        let origins = roots.iter().map(|root| Origin { state: root.clone(), forked: Vec::new() }).collect();
        let searcher = engine.searcher(search);
        let mut explorer = Explorer::new(Resumable { engine, origins, cut_short: None });
        explorer.set_searcher(searcher);
        let (aside, accounted) = Default::default();
        let (room, packed) = ((usize::MAX, FIRST_SPILL_PERCENT), (Instant::now(), PACKING_TIME));
        let birth = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let mut worker = Self { explorer, aside, accounted, room, packed, watched_at: 0, birth };
        worker.add(roots.into_iter().filter(|_| begins).map(Box::new));
        Ok(worker)
    }

    pub fn engine(&self) -> &Engine {
        &self.explorer.system().engine
    }

    fn engine_mut(&mut self) -> &mut Engine {
        &mut self.explorer.system_mut().engine
    }

    pub fn alarm(&self) -> &Arc<Alarm> {
        &self.engine().alarm
    }

    /// See [`Executor::fingerprint`].
    pub fn fingerprint(&self) -> u128 {
        fingerprint(self.explorer.system().origins.iter().map(|origin| &origin.state))
    }

    /// From now on, new states get these ids.
    pub fn number(&mut self, ids: Ids) {
        self.engine_mut().number_from(ids.first, ids.stride);
    }

    /// Counts instructions as covered that other workers have got to.
    pub fn cover(&mut self, addresses: &[u64]) {
        self.engine_mut().processor().cover(addresses);
    }

    /// Takes on the units of `batch`. They are rebuilt as the searcher gets to them.
    pub fn adopt(&mut self, batch: &Batch) -> Result<(), Error> {
        let foreign = || Error::Input("a work unit does not belong to this run".into());
        let origins = &self.explorer.system().origins;
        let units = batch.routes(|origin| Some(origins.get(origin as usize)?.state.model())).ok_or_else(foreign)?;
        let mut groups: Vec<(&State, Vec<_>)> = Vec::new();
        for (origin, route) in units {
            let origin = &origins[origin as usize];
            let forked = origin.forked.iter().find(|(decisions, _)| route.decisions.starts_with(decisions));
            let start = forked.map_or(&origin.state, |(_, state)| state);
            match groups.last_mut().filter(|(last, _)| std::ptr::eq(*last, start)) {
                Some((_, routes)) => routes.push(route),
                None => groups.push((start, vec![route])),
            }
        }
        let follower = |(start, routes): (&State, Vec<_>)| {
            let mut state = Box::new(start.clone());
            state.path.follow(routes.into());
            state.take_label();
            state
        };
        let states = Vec::from_iter(groups.into_iter().map(follower));
        self.add(states);
        Ok(())
    }

    fn add(&mut self, states: impl IntoIterator<Item = Box<State>>) {
        for state in states {
            self.explorer.add_root(state);
        }
        let waiting = self.waiting();
        self.engine_mut().set_waiting(waiting);
    }

    /// Steps one state. Returns false if none waits.
    #[inline]
    pub fn step(&mut self) -> bool {
        self.explorer.step()
    }

    /// The next of the paths that have ended.
    #[inline]
    pub fn next_path(&mut self) -> Option<FinishedPath> {
        self.explorer.next_leaf().map(|(_, path)| path)
    }

    /// How many states wait. One that is being rebuilt counts once, however many units it leads to.
    #[inline]
    pub fn waiting(&self) -> usize {
        self.explorer.waiting() + self.aside.len()
    }

    /// Whether some state runs for long without a fork, which is work that its unit does not keep.
    pub fn has_paused_states(&self) -> bool {
        self.explorer.paused() > 0
    }

    /// All that is left to explore. The states stay, unless one was cut short, after which nothing runs.
    pub fn frontier(&mut self) -> Batch {
        let (cut_short, begun) = (self.explorer.system_mut().cut_short.take(), Instant::now());
        let batch = self.pack(self.explorer.states().chain(&self.aside).map(|state| Mark::of(state)).chain(cut_short));
        // With few states the measure is mostly noise, which would weigh on many.
        let each = if batch.len() > FEWEST_TO_SPILL { begun.elapsed() / batch.len() as u32 } else { PACKING_TIME };
        self.packed = (Instant::now(), each.min(PACKING_TIME * 10));
        batch
    }

    /// Whether enough has been explored since the last [frontier](Self::frontier) to pay for another.
    pub fn can_afford_frontier(&self) -> bool {
        self.packed.0.elapsed() >= self.packed.1.saturating_mul(self.waiting() as u32) * EXPLORING_PER_PACKING
    }

    /// Gives up every second state, the oldest among them. One state is not given up.
    pub fn give_half(&mut self) -> Batch {
        let mut is_given = [self.explorer.waiting() > 1, false].into_iter().cycle();
        self.give(|_| is_given.next() == Some(true))
    }

    pub fn give_all(&mut self) -> Batch {
        self.give(|_| true)
    }

    fn give(&mut self, mut is_given: impl FnMut(&State) -> bool) -> Batch {
        let given = self.explorer.take_where(|state| is_given(state));
        self.add([]);
        self.pack(given.into_iter().map(|state| Mark::of(&state)))
    }

    /// Whether it is time to [watch the memory](Self::watch_memory). Forks can fill it between two ticks of a clock.
    #[inline]
    pub fn has_grown(&self) -> bool {
        self.waiting() > self.watched_at + 2 * FEWEST_TO_SPILL
    }

    /// Lowers the number of states that may wait, if the memory that is `used` is near `most_bytes`.
    ///
    /// An allocator keeps what is freed, so memory that stays high calls for nothing: only growth does.
    pub fn watch_memory(&mut self, used: Option<u64>, most_bytes: u64) {
        self.watched_at = self.waiting();
        let percent = used.unwrap_or(0).saturating_mul(100) / most_bytes.max(1);
        if percent >= self.room.1 {
            self.room = ((self.waiting().min(self.room.0) * 3 / 4).max(FEWEST_TO_SPILL), percent + SPILL_STEP_PERCENT);
        }
    }

    /// Gives up the older half of the states if more wait than there is room for.
    #[inline]
    pub fn spill(&mut self) -> Option<Batch> {
        let waiting = self.explorer.waiting();
        let mut positions = 0..;
        (waiting > self.room.0).then(|| self.give(|_| positions.next() < Some(waiting / 2)))
    }

    /// Makes the newest state the only one that can run. Returns its units and those of the others, and whether it is
    /// still being rebuilt.
    pub fn single_out(&mut self) -> (Batch, Batch, bool) {
        self.aside.extend(self.explorer.drain());
        let chosen = self.aside.pop_back();
        let is_retracing = chosen.as_ref().is_some_and(|state| state.path.is_retracing());
        let running = self.pack(chosen.iter().map(|state| Mark::of(state)));
        self.add(chosen);
        (running, self.pack(self.aside.iter().map(|state| Mark::of(state))), is_retracing)
    }

    /// Undoes [`Self::single_out`].
    pub fn reunite(&mut self) {
        let aside = std::mem::take(&mut self.aside);
        self.add(aside);
    }

    fn pack(&self, marks: impl Iterator<Item = Mark>) -> Batch {
        let mut packer = Packer::new(|origin| self.explorer.system().origins[origin as usize].state.model());
        marks.for_each(|Mark { origin, label, bookmark }| bookmark.routes(label, |route| packer.push(origin, route)));
        packer.finish()
    }

    /// What has been done since the last call.
    pub fn account(&mut self) -> Account {
        let statistics = self.engine().statistics();
        Account {
            statistics: statistics.since(&std::mem::replace(&mut self.accounted, statistics.clone())),
            shortfalls: self.engine_mut().take_shortfalls(),
            chapter: self.engine_mut().take_chapter(),
            next_id: self.engine().next_id(),
        }
    }

    /// What has been learnt since the last call. It hashes files, so a run that is over has no use for it.
    pub fn discoveries(&mut self) -> Discoveries {
        let files = reads::take().map(|(path, sight)| (path.into_os_string().into_vec(), sight));
        Discoveries { covered: self.engine_mut().processor().take_newly_covered(), files: files.collect() }
    }

    /// Makes the plugins write out what they have buffered.
    pub fn flush(&mut self) -> Sections {
        self.engine_mut().flush();
        Sections { author: self.birth, by_plugin: self.engine().roster().summaries() }
    }

    /// Why the worker must stop, if it must.
    #[inline]
    pub fn stop_reason(&self) -> Option<StopReason> {
        self.engine().stop_reason()
    }

    /// Ends the run for the plugins. Returns their summaries, and why they or the program's loader failed.
    pub fn finish(&mut self) -> (Sections, Result<(), Error>) {
        let result = self.engine_mut().finish();
        (Sections { author: self.birth, by_plugin: self.engine().plugin_summaries() }, result)
    }
}
