//! Workers on other machines. Each assignment is an errand: a file in the shared output folder, and another in reply.
//!
//! A [`Cluster`] only gets the errand's path to some machine, where a [`Relay`] hands it to a worker process. A reply
//! counts only if the cluster says that the errand is done, so a machine that was given up for dead can do no harm.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::time::Duration;

use super::link::Link;
use super::protocol::{Assignment, Job, Message, Order, version};
use super::serve::Line;
use crate::parallel::wire;
use crate::run::RunError;
use crate::run::folder::{CHECKPOINT, ERRAND};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const REPLY: &str = "reply";

/// The version comes first, so that any other version can read that far.
type Errand = (String, Job, Vec<u64>, Assignment);

/// Gets errands to the machines that share a run's output folder.
pub trait Cluster: Send + Sync {
    /// Has one machine [`run`](Relay::run) `errand`, and waits for that while `is_wanted` says so.
    fn carry(&self, errand: &Path, is_wanted: &mut dyn FnMut() -> bool) -> Result<(), Setback>;
}

/// Why a [`Cluster`] has not got an errand done.
#[derive(Debug)]
pub enum Setback {
    /// The machine died, perhaps of this work. The work is handed out again, and set aside if that keeps happening.
    Death(String),
    /// The cluster itself is out of order for now. The work is handed out again at once, as often as it takes.
    Outage,
    /// Trying again would not help. The run ends with this cause, and can be resumed.
    Refusal(String),
}

/// Stands in for one worker, and makes an errand of each of its assignments. Returns how a machine died, if one did.
pub(super) fn forward(cluster: &dyn Cluster, line: Line) -> Option<String> {
    let (Ok(Order::Join(job)), mut covered) = (line.orders.recv(), Vec::new()) else { return None };
    let mut is_wanted = true;
    while let Some(order) = is_wanted.then(|| line.orders.recv().ok()).flatten() {
        match order {
            Order::Join(_) | Order::Share => {}
            Order::Cover(addresses) => covered.extend(addresses),
            Order::Stop(_) => break,
            Order::Explore(assignment) => {
                let errand = wire::encode(&(version(), &job, &covered, assignment));
                let mut listen = || {
                    while is_wanted {
                        match line.orders.try_recv() {
                            Ok(Order::Cover(addresses)) => covered.extend(addresses),
                            Ok(Order::Stop(_)) | Err(TryRecvError::Disconnected) => is_wanted = false,
                            Ok(_) => {}
                            Err(TryRecvError::Empty) => break,
                        }
                    }
                    is_wanted
                };
                let replies = send_away(cluster, &job, &errand, &mut listen);
                for message in replies.unwrap_or_else(|error| vec![Message::Refusal(error.to_string())]) {
                    if let Message::Gone(cause) = message {
                        return Some(cause);
                    }
                    (line.send)(message);
                }
            }
        }
    }
    None
}

fn send_away(
    cluster: &dyn Cluster,
    job: &Job,
    errand: &[u8],
    is_wanted: &mut dyn FnMut() -> bool,
) -> Result<Vec<Message>, RunError> {
    let folder = job.folder.path().join(CHECKPOINT);
    fs::create_dir_all(&folder).map_err(RunError::writing(&folder))?;
    let path = tempfile::Builder::new().prefix(ERRAND).rand_bytes(16).tempfile_in(&folder);
    let path = path.map_err(RunError::writing(&folder))?.into_temp_path();
    wire::store(&path, errand, false).map_err(RunError::writing(&path))?;
    let reply = path.with_extension(REPLY);
    let read = |()| wire::load(&reply).map_err(|error| Setback::Death(RunError::reading(&reply)(error).to_string()));
    let messages = cluster.carry(&path, is_wanted).and_then(read).unwrap_or_else(|setback| {
        vec![match setback {
            Setback::Death(cause) => Message::Gone(cause),
            Setback::Outage => Message::Postponed(Vec::new()),
            Setback::Refusal(cause) => Message::Refusal(cause),
        }]
    });
    _ = fs::remove_file(reply);
    Ok(messages)
}

/// Runs errands on this machine, one at a time, in a worker process that it keeps for the next errand of the same run.
pub struct Relay {
    command: Box<dyn Fn() -> Command + Send>,
    worker: Option<Kept>,
}

struct Kept {
    /// The job, encoded.
    job: Vec<u8>,
    link: Link,
    messages: Receiver<Message>,
    told: usize,
}

impl Relay {
    /// `command` describes a process that calls [`serve`](super::serve).
    pub fn new(command: impl Fn() -> Command + Send + 'static) -> Self {
        Self { command: Box::new(command), worker: None }
    }

    /// Runs `errand` and writes the reply. It gives up if `is_wanted` says no, or the errand is withdrawn.
    ///
    /// It fails with [`RunError::Worker`] if this machine cannot take part in the run, for example because it lacks a
    /// plugin, and with another error if it cannot get at the output folder.
    pub fn run(&mut self, errand: &Path, mut is_wanted: impl FnMut() -> bool) -> Result<(), RunError> {
        let theirs: String = wire::load(errand).map_err(RunError::reading(errand))?;
        if theirs != version() {
            return Err(RunError::Worker(format!(
                "the run has version {theirs} of the engine, and this is {}",
                version()
            )));
        }
        let (_, job, covered, assignment): Errand = wire::load(errand).map_err(RunError::reading(errand))?;
        let encoded = wire::encode(&job);
        let kept = self.worker.take().filter(|kept| kept.job == encoded);
        let mut worker = kept.map_or_else(|| self.start(job, encoded), Ok)?;
        worker.link.send(Order::Cover(covered.get(worker.told..).unwrap_or_default().to_vec()));
        worker.told = worker.told.max(covered.len());
        worker.link.send(Order::Explore(assignment));

        let mut replies = Vec::new();
        loop {
            match worker.messages.recv_timeout(POLL_INTERVAL) {
                Ok(Message::Refusal(cause)) => return Err(RunError::Worker(cause)),
                Ok(postponed @ Message::Postponed(_)) => {
                    replies.push(postponed);
                    break;
                }
                Ok(Message::Report(report)) => {
                    let (is_idle, has_ended) = (report.kept.len() + report.running.len() == 0, report.stop.is_some());
                    replies.push(Message::Report(report));
                    if is_idle || has_ended {
                        self.worker = Some(worker).filter(|_| !has_ended);
                        break;
                    }
                }
                Ok(Message::Gone(_)) | Err(RecvTimeoutError::Disconnected) => {
                    replies.push(Message::Gone(worker.link.close().unwrap_or_default()));
                    break;
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if !is_wanted() || !errand.exists() {
                return Ok(());
            }
        }
        let reply = errand.with_extension(REPLY);
        wire::store(&reply, &wire::encode(&replies), false).map_err(RunError::writing(&reply))
    }

    fn start(&self, job: Job, encoded: Vec<u8>) -> Result<Kept, RunError> {
        let ((sender, messages), mut command) = (mpsc::channel(), (self.command)());
        command.current_dir(job.cwd.path()).env_remove("PATH").envs(job.search_path.iter().map(|path| ("PATH", path)));
        let link = Link::to_process(command, move |message| sender.send(message).is_ok());
        let cannot =
            |error| RunError::Worker(format!("cannot start a worker in {}: {error}", job.cwd.path().display()));
        let link = link.map_err(cannot)?;
        link.send(Order::Join(Box::new(job)));
        Ok(Kept { job: encoded, link, messages, told: 0 })
    }
}
