//! The coordinator: hands out units, enters reports in the ledger, and replaces workers that die.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant, SystemTime};

use super::link::Link;
use super::protocol::{Assignment, Job, Message, Order, Report, version};
use super::{Crew, PROGRESS_INTERVAL, Ticker, cluster, create_folder, thread_time};
use crate::ending::StopReason;
use crate::executor::{Alarm, most_bytes, private_memory, resident_memory, time_to_fill};
use crate::parallel::{Batch, Ids};
use crate::run::ledger::{Ledger, Parcel};
use crate::run::{Progress, RunConfig, RunError};

/// Waking up more often would take a noticeable share of a core from the workers.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A worker that has not shared by now may be in a long query, so another is asked as well.
const SHARING_TIME: Duration = Duration::from_millis(20);
/// How long the workers have for their last reports. Without one, the work since the one before is done again later.
const STOPPING_TIME: Duration = Duration::from_secs(10);
/// A unit is set aside when this many workers in a row have died on it.
const MOST_DEATHS: u8 = 5;
/// When a worker dies with more units than this, they are halved, since each step on suspect ones costs a report.
const MOST_SUSPECTS: usize = 64;
/// How long a machine of a cluster keeps its units at first.
const CLUSTER_TIME: Duration = Duration::from_secs(1);
/// A cluster may have fewer machines than the run has slots, and each piece costs one of them a round trip.
const MOST_CLUSTER_PIECES: usize = 4;

/// The slot, and which of the workers that it has had.
type FromSlot = (usize, u64, Message);

/// A worker, as the coordinator knows it.
struct Member {
    link: Link,
    /// How many workers were started before it.
    serial: u64,
    /// Its units at its last report. It is idle if there are none.
    lease: Vec<Parcel>,
    /// Those of its assignment, until it gets somewhere.
    deaths: u8,
    patience: u8,
    folder: Option<u32>,
    /// How many of the covered instructions it has been told.
    told: usize,
    asked_at: Option<Instant>,
}

impl Member {
    fn units(&self) -> usize {
        self.lease.iter().map(|parcel| parcel.batch.len()).sum()
    }

    fn tell(&mut self, covered: &[u64]) {
        if self.told < covered.len() {
            self.link.send(Order::Cover(covered[self.told..].to_vec()));
            self.told = covered.len();
        }
    }
}

pub(super) struct Pool<'a> {
    job: Job,
    crew: &'a Crew,
    ledger: &'a mut Ledger,
    /// A worker is started when its slot first gets work. A slot's number is the remainder of its states' ids.
    slots: Vec<Option<Member>>,
    messages: (SyncSender<FromSlot>, Receiver<FromSlot>),
}

impl<'a> Pool<'a> {
    pub fn new(config: &RunConfig, crew: &'a Crew, size: usize, ledger: &'a mut Ledger) -> Result<Self, RunError> {
        let cwd = std::env::current_dir().map_err(RunError::reading(".".as_ref()))?;
        let job = Job {
            version: version(),
            started: SystemTime::now(),
            config: config.clone(),
            folder: cwd.join(ledger.recorder.folder()).into(),
            cwd: cwd.into(),
            basis: ledger.books.basis.clone(),
            is_remote: matches!(crew, Crew::Cluster(_)),
            search_path: std::env::var_os("PATH"),
            memory: most_bytes(config.limits.max_memory_mib).map(|most| match crew {
                // The coordinator grows too, by the units and tests that pass through it.
                Crew::Processes(_) => most.saturating_sub(resident_memory().unwrap_or(0)) / (size as u64 + 1),
                Crew::Threads(_) | Crew::Cluster(_) => most,
            }),
        };
        Ok(Self { job, crew, ledger, slots: (0..size).map(|_| None).collect(), messages: mpsc::sync_channel(size) })
    }

    /// Explores until no unit is open, or `alarm` or the ledger says to stop.
    pub fn explore(mut self, alarm: &Alarm, progress: &mut dyn FnMut(&Progress)) -> Result<(), RunError> {
        let (started, most_memory) = (thread_time(), most_bytes(self.job.config.limits.max_memory_mib));
        let (mut memory, mut reports) = (Ticker::new(time_to_fill(0)), Ticker::new(PROGRESS_INTERVAL));
        while self.ledger.stop_reason().is_none() && self.assigned() + self.ledger.unassigned() > 0 {
            self.dispatch()?;
            self.listen(POLL_INTERVAL.min(memory.interval))?;
            alarm.reason().into_iter().for_each(|reason| self.ledger.stop(reason));
            if memory.is_due() {
                let others = self.members().filter_map(|member| private_memory(member.link.process_id()?));
                self.ledger.peak_memory = others.chain(resident_memory()).sum::<u64>().max(self.ledger.peak_memory);
                if most_memory.is_some_and(|most| self.ledger.peak_memory > most) {
                    self.ledger.stop(StopReason::MemoryLimit);
                }
                let room = most_memory.unwrap_or(u64::MAX).saturating_sub(self.ledger.peak_memory);
                memory = Ticker::new(time_to_fill(room / self.slots.len() as u64).max(POLL_INTERVAL / 4));
            }
            if reports.is_due() {
                let busy = self.members().filter(|member| member.units() > 0).count();
                progress(&self.ledger.progress(self.assigned(), busy));
            }
            if self.ledger.is_checkpoint_due() {
                let leases = self.slots.iter().flatten().flat_map(|member| &member.lease);
                self.ledger.checkpoint(&Vec::from_iter(leases.map(|parcel| &parcel.batch)))?;
            }
        }
        self.dismiss()?;
        self.ledger.books.workforce.coordinator_seconds += (thread_time() - started).as_secs_f64();
        Ok(())
    }

    fn members(&self) -> impl Iterator<Item = &Member> {
        self.slots.iter().flatten()
    }

    fn assigned(&self) -> usize {
        self.members().map(Member::units).sum()
    }

    fn is_cluster(&self) -> bool {
        self.job.is_remote
    }

    /// Finds work for the free slots: in the queue, on disk, or with a busy worker.
    fn dispatch(&mut self) -> Result<(), RunError> {
        let is_free = |&slot: &usize| self.slots[slot].as_ref().is_none_or(|member| member.lease.is_empty());
        let mut free = Vec::from_iter((0..self.slots.len()).rev().filter(is_free));
        // Workers that are there already are taken first, from the end.
        free.sort_by_key(|&slot| self.slots[slot].is_some());
        while !free.is_empty() && self.ledger.stop_reason().is_none() {
            let pieces = if self.is_cluster() { free.len().min(MOST_CLUSTER_PIECES) } else { free.len() };
            let parcels = self.take_parcels(pieces)?;
            if parcels.is_empty() {
                break;
            }
            let slots = free.split_off(free.len() - parcels.len());
            slots.into_iter().rev().zip(parcels).try_for_each(|(slot, parcel)| self.assign(slot, parcel))?;
        }

        let is_awaited = |member: &&Member| member.asked_at.is_some_and(|at| at.elapsed() < SHARING_TIME);
        let wanted = free.len().saturating_sub(self.members().filter(is_awaited).count());
        let mut busy =
            Vec::from_iter(self.slots.iter_mut().flatten().filter(|it| it.asked_at.is_none() && it.units() > 0));
        busy.sort_by_key(|member| std::cmp::Reverse(member.units()));
        for member in busy.into_iter().take(wanted) {
            member.link.send(Order::Share);
            member.asked_at = Some(Instant::now());
        }
        Ok(())
    }

    /// One suspect parcel, or else all the unassigned units in memory as up to `pieces`, or else some from the disk.
    fn take_parcels(&mut self, pieces: usize) -> Result<Vec<Parcel>, RunError> {
        let queue = &mut self.ledger.queue;
        if let Some(position) = queue.iter().position(|parcel| parcel.deaths > 0) {
            return Ok(vec![queue.remove(position)]);
        }
        let (mut all, mut patience) = (Batch::default(), 0);
        for parcel in queue.drain(..) {
            all.append(&parcel.batch);
            patience = patience.max(parcel.patience);
        }
        if all.is_empty() {
            all = self.ledger.store.unspill()?.unwrap_or_default();
        }
        Ok(all.deal(pieces).into_iter().map(|batch| Parcel { batch, deaths: 0, patience }).collect())
    }

    fn assign(&mut self, slot: usize, parcel: Parcel) -> Result<(), RunError> {
        let mut member = match self.slots[slot].take().map_or_else(|| self.start(slot), Ok) {
            Ok(member) => member,
            Err(error) => {
                self.ledger.enqueue(parcel);
                self.ledger.fail(RunError::Worker(format!("cannot start a worker: {error}")));
                return Ok(());
            }
        };
        // A state must never move to a trace with a lower number, so each hand-over has a new one.
        let is_last_in_folder = self.job.config.traces() || (self.job.config.has_plugin_files() && self.is_cluster());
        if self.job.config.has_plugin_files() && member.folder.is_none() {
            let number = self.ledger.next_folder(self.job.config.traces());
            create_folder(&self.ledger.numbered(number))?;
            member.folder = Some(number);
        }
        let stride = self.slots.len() as u64;
        member.tell(&self.ledger.books.covered);
        member.link.send(Order::Explore(Assignment {
            batch: parcel.batch.clone(),
            ids: Ids { first: self.ledger.books.next_id.next_multiple_of(stride) + slot as u64, stride },
            folder: member.folder,
            is_last_in_folder,
            is_suspect: parcel.deaths > 0,
            time: self.is_cluster().then(|| CLUSTER_TIME * (1 << parcel.patience.min(20))),
        }));
        self.ledger.books.workforce.hand_overs += 1;
        self.ledger.books.workforce.units += parcel.batch.len() as u64;
        (member.deaths, member.patience, member.asked_at) = (parcel.deaths, parcel.patience, None);
        member.lease = vec![parcel];
        self.slots[slot] = Some(member);
        Ok(())
    }

    fn start(&mut self, slot: usize) -> std::io::Result<Member> {
        let (sender, serial) = (self.messages.0.clone(), self.ledger.books.workforce.started);
        let listener = move |message| sender.send((slot, serial, message)).is_ok();
        let link = match self.crew {
            Crew::Threads(assemble) => Link::to_thread(assemble.clone(), listener),
            Crew::Processes(command) => Link::to_process(command(), listener),
            Crew::Cluster(cluster) => {
                let cluster = cluster.clone();
                Link::to(listener, move |line| cluster::forward(&*cluster, line))
            }
        }?;
        link.send(Order::Join(Box::new(Job { basis: self.ledger.books.basis.clone(), ..self.job.clone() })));
        self.ledger.books.workforce.started += 1;
        Ok(Member { link, serial, lease: Vec::new(), deaths: 0, patience: 0, folder: None, told: 0, asked_at: None })
    }

    /// Deals with one message, if one comes in `time`.
    fn listen(&mut self, time: Duration) -> Result<(), RunError> {
        let Ok((slot, serial, message)) = self.messages.1.recv_timeout(time) else { return Ok(()) };
        let Some(mut member) = self.slots[slot].take_if(|member| member.serial == serial) else { return Ok(()) };
        match message {
            Message::Report(report) if self.is_cluster() && !self.confirm(&report) => {}
            Message::Postponed(lacking) => {
                let supply = |path: &Vec<u8>| self.ledger.books.basis.supply(path, self.job.folder.path());
                lacking.iter().try_for_each(supply).unwrap_or_else(|error| self.ledger.fail(error));
            }
            Message::Report(report) => {
                let stop = report.stop;
                self.enter(&mut member, *report)?;
                match stop {
                    Some(reason) => self.ledger.stop(reason),
                    None => {
                        self.slots[slot] = Some(member);
                        return Ok(());
                    }
                }
            }
            Message::Refusal(cause) => self.ledger.fail(RunError::Worker(cause)),
            Message::Gone(cause) if self.ledger.stop_reason().is_none() => self.blame(&mut member, cause),
            Message::Gone(_) => {}
        }
        self.release(member)
    }

    /// Whether `report` rests on the same files as this machine has.
    fn confirm(&mut self, report: &Report) -> bool {
        match self.ledger.books.basis.confirm(&report.discoveries.files) {
            Ok(true) => return true,
            // No machine may go on with a worker that has read the wrong file.
            Ok(false) => self.job.started = SystemTime::now(),
            Err(error) => self.ledger.fail(error),
        }
        false
    }

    fn enter(&mut self, member: &mut Member, report: Report) -> Result<(), RunError> {
        let ledger = &mut *self.ledger;
        let has_advanced = report.account.statistics.forks > 0 || !report.findings.entries.is_empty();
        if has_advanced {
            member.deaths = member.deaths.min(!report.running.is_empty() as u8);
        }
        ledger.enter_findings(report.findings)?;
        ledger.enter_cut_short(report.cut_short);
        ledger.enter_account(report.account);
        ledger.enter_discoveries(report.discoveries);
        member.tell(&ledger.books.covered);
        if let Some(number) = member.folder {
            ledger.books.traces.entry(number).and_modify(|length| *length = report.trace_length);
        }
        ledger.enter_sections(report.sections);
        if report.has_finished {
            member.folder.take().map(|number| ledger.books.traces.remove(&number));
        }
        if let Some(failure) = report.failure {
            ledger.stop(StopReason::PluginFailed);
            ledger.fail(RunError::Worker(failure));
        }

        if !report.spilled.is_empty() {
            ledger.spill(&report.spilled)?;
        }
        member.asked_at.take_if(|_| !report.given.is_empty());
        let patience = member.patience.saturating_add(report.needs_patience.into());
        ledger.enqueue(Parcel { batch: report.given, deaths: 0, patience });
        let deaths_of_kept = if report.running.is_empty() { member.deaths } else { 0 };
        let lease = [(report.running, member.deaths), (report.kept, deaths_of_kept)].into_iter();
        let lease = lease.filter(|(batch, _)| !batch.is_empty());
        member.lease = lease.map(|(batch, deaths)| Parcel { batch, deaths, patience }).collect();
        Ok(())
    }

    /// Counts the death of `member` against its units.
    fn blame(&mut self, member: &mut Member, cause: String) {
        let cause = member.link.close().unwrap_or(cause);
        self.ledger.books.workforce.died += 1;
        for Parcel { batch, deaths, patience } in member.lease.drain(..) {
            if deaths + 1 >= MOST_DEATHS {
                self.ledger
                    .books
                    .set_aside
                    .push((batch, format!("{MOST_DEATHS} workers died in a row; the last: {cause}")));
                continue;
            }
            let halves = if batch.len() > MOST_SUSPECTS { 2 } else { 1 };
            for batch in batch.deal(halves) {
                self.ledger.enqueue(Parcel { batch, deaths: deaths + 1, patience });
            }
        }
    }

    /// Ends `member`, and takes back its units.
    fn release(&mut self, Member { link, lease, folder, .. }: Member) -> Result<(), RunError> {
        drop(link);
        lease.into_iter().for_each(|parcel| self.ledger.enqueue(parcel));
        folder.map_or(Ok(()), |number| self.ledger.cut_trace(number))
    }

    fn dismiss(&mut self) -> Result<(), RunError> {
        // These are the reasons that a path can be cut short for.
        let reason =
            self.ledger.stop_reason().filter(|reason| reason.ends_the_run()).unwrap_or(StopReason::Interrupted);
        self.members().for_each(|member| _ = member.link.send(Order::Stop(reason)));
        self.ledger.stop(reason);
        let deadline = Instant::now() + STOPPING_TIME;
        while self.members().next().is_some() && Instant::now() < deadline {
            self.listen(POLL_INTERVAL)?;
        }
        std::mem::take(&mut self.slots).into_iter().flatten().try_for_each(|member| self.release(member))
    }
}
