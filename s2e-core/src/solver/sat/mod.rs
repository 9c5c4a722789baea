//! The last stage: Boolector, on a thread of its own.
//!
//! Boolector recurses on deep terms and cannot be interrupted while it rewrites or bit-blasts. So it gets a thread with
//! a large stack, and a query that runs out of time is left behind there. That thread ends as soon as Boolector asks
//! whether to go on.

// Nothing of it is called from Rust, but Boolector needs it linked.
extern crate cadical;

mod lower;
mod stoppable;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use boolector::option::{BtorOption, ModelGen};
pub(super) use lower::gates;
use stoppable::{Leash, with_stoppable};

use super::problem::{Problem, Verdict};

/// Address space only: pages are not touched until they are needed.
const STACK_BYTES: usize = 1 << 30;
/// Boolector ends the process if it runs out of memory or of node numbers. This many gates take a few GiB.
const MAX_GATES: u64 = 20_000_000;
const POLL: Duration = Duration::from_millis(10);

/// Runs queries on a thread that starts with the first of them.
#[derive(Default)]
pub(super) struct Backend(Option<Worker>);

struct Worker {
    problems: Sender<Problem>,
    verdicts: Receiver<Option<Verdict>>,
    leash: Arc<Leash>,
}

impl Backend {
    /// Gives nothing if `give_up` says so first, or if the problem is too large to bit-blast.
    /// The number counts its [polls](Leash::polls).
    pub fn solve(&mut self, problem: &Problem, give_up: impl Fn() -> bool) -> (Option<Verdict>, u64) {
        let is_worth_trying = !give_up() && gates(&problem.flat) <= MAX_GATES;
        let Some(worker) = is_worth_trying.then(|| self.0.take().or_else(Worker::start)).flatten() else {
            return (None, 0);
        };
        let leash = worker.leash.clone();
        (self.wait_for(worker, problem, give_up), leash.polls.swap(0, Ordering::Relaxed))
    }

    fn wait_for(&mut self, worker: Worker, problem: &Problem, give_up: impl Fn() -> bool) -> Option<Verdict> {
        worker.problems.send(problem.clone()).ok()?;
        loop {
            match worker.verdicts.recv_timeout(POLL) {
                Ok(verdict) => {
                    self.0 = Some(worker);
                    return verdict;
                }
                Err(RecvTimeoutError::Timeout) if !give_up() => {}
                Err(_) => return None,
            }
        }
    }
}

impl Worker {
    fn start() -> Option<Self> {
        let (problems, inbox) = channel();
        let (outbox, verdicts) = channel();
        let leash = Arc::<Leash>::default();
        let theirs = leash.clone();
        let serve = move || inbox.iter().for_each(|problem| serve(&problem, &theirs, &outbox));
        std::thread::Builder::new().name("boolector".into()).stack_size(STACK_BYTES).spawn(serve).ok()?;
        Some(Self { problems, verdicts, leash })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.leash.is_stopped.store(true, Ordering::Relaxed);
    }
}

fn serve(problem: &Problem, leash: &Leash, outbox: &Sender<Option<Verdict>>) {
    let twins = lower::twin_products(&problem.flat);
    let ask = |is_loose: bool, reply: &mut dyn FnMut(Option<Verdict>)| {
        // Instances are not reused: one that has seen unrelated queries gets many times slower.
        with_stoppable(leash, |btor| {
            btor.set_opt(BtorOption::ModelGen(ModelGen::Asserted));
            reply(lower::solve(btor, problem, &twins, is_loose, &leash.is_stopped));
        });
    };
    let mut is_refuted = false;
    if !twins.is_empty() {
        ask(true, &mut |verdict| is_refuted = verdict == Some(Verdict::Unsat));
    }
    let mut reply = |verdict| _ = outbox.send(verdict);
    if is_refuted { reply(Some(Verdict::Unsat)) } else { ask(false, &mut reply) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::Model;
    use crate::solver::Constraints;
    use crate::solver::ranges::Ranges;
    use crate::solver::tests::limits::hard_condition;

    #[test]
    fn an_abandoned_worker_stops_solving() {
        let problem = Problem::new(&Constraints::new(), &[hard_condition()], &Model::default());
        let mut worker = Worker::start().unwrap();
        worker.problems.send(Problem { goals: vec![Ranges::only(1)], ..problem }).unwrap();
        let verdicts = std::mem::replace(&mut worker.verdicts, channel().1);
        assert_eq!(verdicts.recv_timeout(Duration::from_millis(300)), Err(RecvTimeoutError::Timeout));
        drop(worker);
        assert_eq!(verdicts.recv_timeout(Duration::from_secs(60)), Ok(None));
    }
}
