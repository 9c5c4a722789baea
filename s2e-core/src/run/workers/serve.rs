//! The life of a worker: take orders, explore, report.

use std::fs::File;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::protocol::{Assignment, Job, Message, Order, Report, version};
use super::{Ticker, process_time};
use crate::Limits;
use crate::ending::StopReason;
use crate::executor::{Alarm, private_memory};
use crate::linux::file_bytes::changed_mapping;
use crate::parallel::{Sights, Worker};
use crate::run::traces::{claim_plugin_files, trace_length};
use crate::run::{Assemble, RunError};

const REPORT_INTERVAL: Duration = Duration::from_millis(100);
/// Sharing waits for this too, so that work which is over sooner than it could be handed over stays where it is.
const CHORE_INTERVAL: Duration = Duration::from_millis(8);
/// How long suspect units are explored step by step once they are rebuilt.
const CAREFUL_TIME: Duration = Duration::from_millis(300);
/// An assignment lasts at least this many times as long as it took to get to the first new fork.
const TIME_PER_REBUILDING: u32 = 5;
/// Findings are sent early once they have this many bytes.
const MOST_UNSENT: usize = 2 << 20;
/// Or this many for each waiting state, since those go with them.
const UNSENT_PER_STATE: usize = 512;

/// A machine of a cluster tells the run of this many paths that it has only glanced at.
const MOST_SIGHTS: usize = 4096;

/// Ends the step that a worker is in, which an order cannot.
#[derive(Clone, Default)]
pub(super) struct Bell(Arc<Mutex<Weak<Alarm>>>);

impl Bell {
    pub fn ring(&self, reason: StopReason) {
        if let Some(alarm) = self.0.lock().unwrap_or_else(PoisonError::into_inner).upgrade() {
            alarm.raise(reason);
        }
    }

    fn attach(&self, alarm: &Arc<Alarm>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Arc::downgrade(alarm);
    }
}

/// A worker's end of its link.
pub(super) struct Line<'a> {
    pub orders: Receiver<Order>,
    pub bell: Bell,
    /// Returns false if nobody listens any more.
    pub send: &'a mut dyn FnMut(Message) -> bool,
}

/// Works until it is told to stop, or the coordinator is gone.
pub(super) fn work(assemble: Assemble, line: Line) {
    let Ok(Order::Join(job)) = line.orders.recv() else { return };
    let mut servant = Servant { assemble, line, job, covered: Vec::new(), sights: Sights::new(), post: None };
    if let Err(error) = servant.take_orders() {
        (servant.line.send)(Message::Refusal(error.to_string()));
    }
}

struct Servant<'a> {
    assemble: Assemble,
    line: Line<'a>,
    job: Box<Job>,
    /// For the next engine.
    covered: Vec<u64>,
    /// All that it has seen of another machine than the run's. Each report has it, since any report may be the first.
    sights: Sights,
    post: Option<Post>,
}

/// An engine, and what it has yet to report.
struct Post {
    worker: Worker,
    folder: (Option<u32>, PathBuf),
    report: Report,
    /// It comes last, so that it lasts until the plugins have closed their files.
    _claim: Option<File>,
}

impl Servant<'_> {
    fn take_orders(&mut self) -> Result<(), RunError> {
        if self.job.version != version() {
            let versions =
                format!("the run has version {} of the engine, and a worker {}", self.job.version, version());
            return Err(RunError::Worker(versions));
        }
        if !self.job.is_remote {
            self.job.basis.verify_files()?;
        } else if let lacking @ [_, ..] = &self.job.basis.adopt_copies(self.job.folder.path())?[..] {
            (self.line.send)(Message::Postponed(lacking.to_vec()));
            return Ok(());
        }
        while let Ok(order) = self.line.orders.recv() {
            match order {
                Order::Join(_) | Order::Share => {}
                Order::Cover(addresses) => {
                    self.post.iter_mut().for_each(|post| post.worker.cover(&addresses));
                    self.covered.extend(addresses);
                }
                Order::Explore(assignment) => {
                    let known = self.post.take().filter(|post| post.folder.0 == assignment.folder);
                    let mut post = known.map_or_else(|| self.open(assignment.folder), Ok)?;
                    post.worker.number(assignment.ids);
                    post.worker.adopt(&assignment.batch)?;
                    if self.explore(&mut post, &assignment).is_break() {
                        break;
                    }
                    self.post = Some(post).filter(|_| !assignment.is_last_in_folder);
                }
                Order::Stop(reason) => {
                    let mut report = Report::default();
                    if let Some(post) = &mut self.post {
                        post.finish();
                        report = post.take_report();
                    }
                    (self.line.send)(Message::Report(Box::new(Report { stop: Some(reason), ..report })));
                    break;
                }
            }
        }
        Ok(())
    }

    fn open(&self, number: Option<u32>) -> Result<Post, RunError> {
        let (config, mut folder) = (&self.job.config, self.job.folder.path().to_owned());
        let claim = number.and_then(|_| claim_plugin_files(&folder));
        folder.extend(number.map(|number| number.to_string()));
        let executor = (self.assemble)(config, &config.load_program()?)?;
        self.job.basis.verify_input(executor.fingerprint())?;
        let limits = Limits { timeout: None, max_paths: None, ..config.limits };
        let mut worker = Worker::new(executor.limits(limits).plugin_folder(&folder), config.search, false)?;
        worker.cover(&self.covered);
        self.line.bell.attach(worker.alarm());
        Ok(Post { worker, folder: (number, folder), report: Report::default(), _claim: claim })
    }

    /// Explores until the worker has no units. It breaks if the worker is to end.
    fn explore(&mut self, post: &mut Post, assignment: &Assignment) -> ControlFlow<()> {
        let (begun, mut has_forked) = (process_time(), false);
        let mut deadline = assignment.time.map_or(Duration::MAX, |time| begun + time);
        let forks_before = post.worker.engine().statistics().forks;
        let mut is_asked_to_share = false;
        self.read_orders(post, &mut is_asked_to_share)?;
        if assignment.is_suspect {
            self.explore_carefully(post, &mut is_asked_to_share)?;
        }
        let (mut chores, mut reports) = (Ticker::new(CHORE_INTERVAL), Ticker::new(REPORT_INTERVAL));
        while post.step() {
            let spilled = post.worker.spill();
            if spilled.is_none() && !chores.is_due() && !post.worker.has_grown() {
                continue;
            }
            self.read_orders(post, &mut is_asked_to_share)?;
            if !has_forked && post.worker.engine().statistics().forks > forks_before {
                has_forked = true;
                deadline = deadline.max(begun + (process_time() - begun) * TIME_PER_REBUILDING);
            }
            if post.worker.stop_reason().is_none() && spilled.is_none() && process_time() >= deadline {
                post.report.needs_patience = post.worker.has_paused_states() || !has_forked;
                post.report.given = post.worker.give_all();
                break;
            }
            self.job
                .memory
                .into_iter()
                .for_each(|most| post.worker.watch_memory(private_memory(std::process::id()), most));
            post.report.spilled = spilled.unwrap_or_default();
            if is_asked_to_share && post.worker.waiting() > 1 {
                (post.report.given, is_asked_to_share) = (post.worker.give_half(), false);
            }
            let is_urgent = post.report.given.len() + post.report.spilled.len() > 0;
            let is_large = post.report.findings.lines.len() > MOST_UNSENT.max(post.worker.waiting() * UNSENT_PER_STATE);
            // A report without units would end the assignment.
            let is_due = reports.is_due() && post.worker.can_afford_frontier();
            if (is_urgent || is_large || is_due) && post.worker.waiting() > 0 && post.worker.stop_reason().is_none() {
                post.report.kept = post.worker.frontier();
                self.send(post)?;
            }
        }
        post.report.stop = post.worker.stop_reason();
        post.report.kept = post.worker.frontier();
        if assignment.is_last_in_folder || post.report.stop.is_some() {
            post.finish();
        }
        let is_over = post.report.stop.is_some();
        self.send(post)?;
        if is_over { Break(()) } else { Continue(()) }
    }

    /// Says before each step which state takes it, so that a death is blamed on that one alone.
    fn explore_carefully(&mut self, post: &mut Post, is_asked_to_share: &mut bool) -> ControlFlow<()> {
        let mut since = Instant::now();
        while since.elapsed() < CAREFUL_TIME && post.worker.waiting() > 0 && post.worker.stop_reason().is_none() {
            let is_retracing;
            (post.report.running, post.report.kept, is_retracing) = post.worker.single_out();
            self.send(post)?;
            post.step();
            self.read_orders(post, is_asked_to_share)?;
            if is_retracing {
                since = Instant::now();
            }
        }
        post.worker.reunite();
        Continue(())
    }

    fn read_orders(&mut self, post: &mut Post, is_asked_to_share: &mut bool) -> ControlFlow<()> {
        loop {
            match self.line.orders.try_recv() {
                Ok(Order::Cover(addresses)) => {
                    post.worker.cover(&addresses);
                    self.covered.extend(addresses);
                }
                Ok(Order::Share) => *is_asked_to_share = true,
                Ok(Order::Stop(reason)) => post.worker.alarm().raise(reason),
                Err(TryRecvError::Empty) => return Continue(()),
                Ok(Order::Join(_) | Order::Explore(_)) | Err(TryRecvError::Disconnected) => return Break(()),
            }
        }
    }

    fn send(&mut self, post: &mut Post) -> ControlFlow<()> {
        if let Some(path) = changed_mapping() {
            (self.line.send)(Message::Refusal(crate::Error::Changed(path).to_string()));
            return Break(());
        }
        let mut report = post.take_report();
        if self.job.is_remote {
            for (path, sight) in std::mem::take(&mut report.discoveries.files) {
                if sight.is_content() || self.sights.len() < MOST_SIGHTS && !self.sights.contains_key(&path) {
                    self.sights.insert(path, sight);
                }
            }
            report.discoveries.files = self.sights.clone();
        }
        if (self.line.send)(Message::Report(Box::new(report))) { Continue(()) } else { Break(()) }
    }
}

impl Post {
    /// Returns false if no state waits, or the worker must stop.
    #[inline]
    fn step(&mut self) -> bool {
        let has_stepped = self.worker.stop_reason().is_none() && self.worker.step();
        while let Some(path) = self.worker.next_path() {
            if path.is_cut_short() { &mut self.report.cut_short } else { &mut self.report.findings }.push(&path);
        }
        has_stepped
    }

    fn finish(&mut self) {
        let (sections, result) = self.worker.finish();
        (self.report.sections, self.report.has_finished) = (sections, true);
        self.report.failure = result.err().map(|error| error.to_string());
    }

    fn take_report(&mut self) -> Report {
        if !self.report.has_finished {
            self.report.sections = self.worker.flush();
        }
        let next = Report { findings: self.report.findings.room_for_as_many(2 * MOST_UNSENT), ..Report::default() };
        Report {
            account: self.worker.account(),
            discoveries: self.worker.discoveries(),
            trace_length: self.folder.0.map_or(0, |_| trace_length(&self.folder.1)),
            ..std::mem::replace(&mut self.report, next)
        }
    }
}
