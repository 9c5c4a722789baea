//! Temporal as the [`Cluster`] of a run.
//!
//! Each errand is a workflow of its own with one activity, so no history grows with the length of the run. Only the
//! errand's path passes through the server.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use s2e_core::run::{Cluster, Inert, Relay, RunError, Setback};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowStartError};
use temporalio_client::tonic::{Code, Status};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, WorkflowStartOptions};
use temporalio_common::RetryPolicy;
use temporalio_common::envconfig::load_client_config_profile;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{ActivityOptions, Worker, WorkerOptions, WorkflowContext, WorkflowResult};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(20);
/// The rest between two tries at a server that is out of order, and the time that it has to take an errand back.
const PAUSE: Duration = Duration::from_secs(1);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A machine that is silent for this long is given up.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(6);
/// Temporal wants a limit, though heartbeats make it needless.
const LONGEST_ERRAND: Duration = Duration::from_secs(365 * 86_400);
/// How often an errand goes to a machine that cannot run it before the run gives up.
const MOST_ATTEMPTS: u32 = 20;
const WORKFLOW_SLOTS: usize = 16;

#[workflow]
#[derive(Default)]
struct Explore;

#[workflow_methods]
impl Explore {
    #[run]
    async fn run(context: &mut WorkflowContext<Self>, errand: PathBuf) -> WorkflowResult<()> {
        // A silent machine may have begun a trace. The run hands its units out again, under a new number.
        let retries = RetryPolicy::builder()
            .maximum_interval(HEARTBEAT_TIMEOUT)
            .maximum_attempts(MOST_ATTEMPTS)
            .non_retryable_error_types(["TemporalTimeout:Heartbeat"]);
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_ERRAND)
            .heartbeat_timeout(HEARTBEAT_TIMEOUT)
            .retry_policy(retries.build());
        Ok(context.execute_activity(Machine::run_errand, errand, options.build()).await?)
    }
}

struct Machine {
    idle: Mutex<Vec<Relay>>,
    /// Takes the reason why this machine must leave.
    refusals: mpsc::UnboundedSender<String>,
}

#[activities]
impl Machine {
    #[activity]
    async fn run_errand(self: Arc<Self>, context: ActivityContext, errand: PathBuf) -> Result<(), ActivityError> {
        let (machine, watched) = (self.clone(), context.clone());
        let has_folder = errand.ancestors().nth(2).is_some_and(Path::is_dir);
        let mut running = tokio::task::spawn_blocking(move || {
            let idle = || machine.idle.lock().unwrap_or_else(PoisonError::into_inner);
            let mut relay = idle().pop().unwrap_or_else(|| Relay::new(crate::worker_process));
            let result = relay.run(&errand, || !watched.is_cancelled());
            idle().push(relay);
            result
        });
        let result = loop {
            match timeout(HEARTBEAT_INTERVAL, &mut running).await {
                Ok(result) => break result?,
                Err(_) => context.record_heartbeat(()).await?,
            }
        };
        match &result {
            Ok(()) => {}
            Err(RunError::Worker(cause)) => _ = self.refusals.send(cause.clone()),
            // The errand was probably withdrawn. If not, the run reports the error.
            Err(_) if has_folder => {}
            Err(error) => _ = writeln!(io::stderr(), "s2e: {}. Is the output folder shared?", Inert(error)),
        }
        Ok(result?)
    }
}

struct Temporal {
    client: Client,
    queue: String,
    /// Whether the last call to the server failed.
    is_down: AtomicBool,
    runtime: Runtime,
}

impl Temporal {
    /// All but the address comes from Temporal's own environment variables and configuration file.
    fn connect(address: &str, queue: &str) -> crate::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let connect = async {
            let profile = load_client_config_profile(LoadClientConfigProfileOptions::default(), None);
            let mut profile = profile.map_err(|error| causes(&error))?;
            profile.address = Some(address.to_owned());
            let options = ClientOptions::new(profile.namespace.as_deref().unwrap_or("default")).build();
            let target = ConnectionOptions::try_from(profile).map_err(|error| causes(&error))?;
            let connection = timeout(CONNECTION_TIMEOUT, Connection::connect(target));
            crate::Result::Ok(Client::new(connection.await??, options)?)
        };
        let client = runtime.block_on(connect);
        let client = client.map_err(|error| format!("cannot connect to Temporal at {address}: {}", causes(&*error)))?;
        Ok(Self { client, queue: queue.to_owned(), is_down: AtomicBool::new(false), runtime })
    }

    /// Lets a failure that can pass do so, and tells the user of the first.
    async fn endure(&self, status: &Status) -> Result<(), Setback> {
        let cause = Inert(status.message());
        if matches!(
            status.code(),
            Code::Unauthenticated | Code::PermissionDenied | Code::NotFound | Code::InvalidArgument
        ) {
            return Err(Setback::Refusal(format!("Temporal refuses the work: {cause}")));
        }
        if !self.is_down.swap(true, Ordering::Relaxed) {
            _ = writeln!(io::stderr(), "Temporal is out of reach ({cause}). The run waits; Ctrl-C keeps a checkpoint.");
        }
        sleep(PAUSE).await;
        Ok(())
    }

    fn note_answer(&self) {
        if self.is_down.swap(false, Ordering::Relaxed) {
            _ = writeln!(io::stderr(), "Temporal is back.");
        }
    }
}

impl Cluster for Temporal {
    fn carry(&self, errand: &Path, is_wanted: &mut dyn FnMut() -> bool) -> Result<(), Setback> {
        let id = format!("s2e-{}", errand.file_name().unwrap_or_default().display());
        self.runtime.block_on(async {
            let start = async {
                let options = WorkflowStartOptions::new(&self.queue, id).build();
                match self.client.start_workflow(Explore::run, errand.to_owned(), options).await {
                    Ok(workflow) => Ok(workflow),
                    Err(WorkflowStartError::Rpc(status)) => self.endure(&status).await.and(Err(Setback::Outage)),
                    Err(WorkflowStartError::AlreadyStarted { .. }) => Err(Setback::Outage),
                    Err(other) => Err(Setback::Refusal(causes(&other))),
                }
            };
            let workflow = while_wanted(start, is_wanted).await.ok_or(Setback::Outage)??;
            self.note_answer();
            let result = async {
                let mut was_cut_off = false;
                loop {
                    match workflow.get_result(Default::default()).await {
                        Err(WorkflowGetResultError::Rpc(status)) => self.endure(&status).await?,
                        result => {
                            self.note_answer();
                            return result.map_err(|error| setback(&error, was_cut_off));
                        }
                    }
                    was_cut_off = true;
                }
            };
            let Some(result) = while_wanted(result, is_wanted).await else {
                _ = timeout(PAUSE, workflow.terminate(Default::default())).await;
                return Err(Setback::Outage);
            };
            result
        })
    }
}

async fn while_wanted<T>(work: impl Future<Output = T>, is_wanted: &mut dyn FnMut() -> bool) -> Option<T> {
    let mut work = std::pin::pin!(work);
    while is_wanted() {
        if let Ok(result) = timeout(POLL_INTERVAL, &mut work).await {
            return Some(result);
        }
    }
    None
}

/// What it means that an errand's workflow ended in `error`. While the server `was_cut_off`, every machine was silent.
fn setback(error: &WorkflowGetResultError, was_cut_off: bool) -> Setback {
    let WorkflowGetResultError::Failed(failure) = error else { return Setback::Outage };
    let is_silence = std::iter::successors(Some(&**failure), |it| it.cause()).any(|it| it.as_timeout().is_some());
    match is_silence {
        true if was_cut_off => Setback::Outage,
        true => Setback::Death(causes(error)),
        false => Setback::Refusal(format!("no machine could take the work: {}", causes(error))),
    }
}

/// An error and those behind it, which say what went wrong.
fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut texts = Vec::from_iter(std::iter::successors(Some(error), |error| error.source()).map(|it| it.to_string()));
    texts.dedup_by(|later, earlier| earlier.contains(&*later));
    texts.join(": ")
}

pub fn connect(address: &str, queue: &str) -> crate::Result<Arc<dyn Cluster>> {
    let temporal = Temporal::connect(address, queue)?;
    _ = writeln!(io::stderr(), "The work goes to the machines that run `s2e worker --cluster {}`.", Inert(address));
    Ok(Arc::new(temporal))
}

/// Runs up to `jobs` errands at once, until the process is ended or meets a run that it cannot take part in.
pub fn work(address: &str, queue: &str, jobs: usize) -> crate::Result<()> {
    let Temporal { client, runtime, .. } = Temporal::connect(address, queue)?;
    let (refusals, mut refused) = mpsc::unbounded_channel();
    let result = runtime.block_on(async {
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(jobs))
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
        // A cached workflow would wait for the machine that has it, even if that one is dead.
        let options = WorkerOptions::new(queue)
            .register_workflow::<Explore>()?
            .register_activities(Machine { idle: Mutex::default(), refusals })
            .tuner(tuner.build())
            .max_cached_workflows(0)
            .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL);
        let core = temporalio_sdk::Runtime::from_current_tokio(Default::default())?;
        let mut worker = Worker::new(&core, client, options.build())?;
        _ = writeln!(io::stderr(), "Working for the runs at {}, {jobs} at a time.", Inert(address));
        tokio::select! {
            ended = worker.run() => Ok(ended?),
            Some(cause) = refused.recv() => Err(format!("this machine cannot take part: {cause}").into()),
        }
    });
    runtime.shutdown_background();
    result
}
