//! Starts a worker as a thread or a process, and carries its orders and its messages.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use super::protocol::{Message, Order};
use super::serve::{Bell, Line, work};
use crate::ending::StopReason;
use crate::parallel::wire;
use crate::run::{Assemble, RunError};

/// As much as a main thread has.
const STACK_SIZE: usize = 8 << 20;

/// Where the messages of one worker go. It returns false if nobody listens any more.
pub(super) trait Listener: FnMut(Message) -> bool + Send + 'static {}

impl<T: FnMut(Message) -> bool + Send + 'static> Listener for T {}

/// The coordinator's end. Dropping it ends the worker.
pub(super) struct Link {
    orders: Sender<Order>,
    bell: Bell,
    process: Option<Child>,
}

impl Link {
    /// A link to a thread that runs `body`, which may return why it ended.
    pub fn to(
        mut listener: impl Listener,
        body: impl FnOnce(Line) -> Option<String> + Send + 'static,
    ) -> io::Result<Self> {
        let ((link, orders), name) = (Self::open(), "s2e-worker".into());
        let bell = link.bell.clone();
        thread::Builder::new().name(name).stack_size(STACK_SIZE).spawn(move || {
            let ended = catch_unwind(AssertUnwindSafe(|| body(Line { orders, bell, send: &mut listener })));
            listener(Message::Gone(ended.map_or_else(|_| "it panicked".into(), Option::unwrap_or_default)));
        })?;
        Ok(link)
    }

    pub fn to_thread(assemble: Assemble, listener: impl Listener) -> io::Result<Self> {
        Self::to(listener, move |line| {
            work(assemble, line);
            None
        })
    }

    /// The process gets a socket as its standard input, which leaves standard output to its plugins.
    pub fn to_process(mut command: Command, mut listener: impl Listener) -> io::Result<Self> {
        let ((mut link, orders), (ours, theirs)) = (Self::open(), UnixStream::pair()?);
        link.process = Some(command.stdin(OwnedFd::from(theirs)).spawn()?);
        let messages = ours.try_clone()?;
        thread::Builder::new().spawn(move || orders.iter().try_for_each(wire::sender(ours)))?;
        thread::Builder::new().spawn(move || {
            wire::values(messages).all(&mut listener);
            listener(Message::Gone("it left".into()));
        })?;
        Ok(link)
    }

    fn open() -> (Self, Receiver<Order>) {
        let (orders, receiver) = mpsc::channel();
        (Self { orders, bell: Bell::default(), process: None }, receiver)
    }

    /// A worker that does not get it is about to be reported as gone.
    pub fn send(&self, order: Order) -> bool {
        let stop = if let Order::Stop(reason) = order { Some(reason) } else { None };
        let is_sent = self.orders.send(order).is_ok();
        stop.into_iter().for_each(|reason| self.bell.ring(reason));
        is_sent
    }

    pub fn process_id(&self) -> Option<u32> {
        self.process.as_ref().map(Child::id)
    }

    /// Ends the worker. If it is a process, this says how it ended.
    pub fn close(&mut self) -> Option<String> {
        self.bell.ring(StopReason::Interrupted);
        let mut process = self.process.take()?;
        _ = process.kill();
        process.wait().ok().map(|status| status.to_string())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}

/// Works for the run that started this process as one of its [`Crew::Processes`](super::Crew::Processes), until that run
/// has no more use for it or is gone.
pub fn serve(assemble: Assemble) -> Result<(), RunError> {
    let connect = || {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        socket.peer_addr()?;
        io::Result::Ok((socket.try_clone()?, socket))
    };
    let (incoming, outgoing) = connect().map_err(|_| RunError::Worker("no run has started this worker".into()))?;
    let (link, orders) = Link::open();
    let bell = link.bell.clone();
    let pass_on = move || wire::values(incoming).all(|order| link.send(order));
    thread::Builder::new().spawn(pass_on).map_err(crate::Error::Thread)?;
    let mut send = wire::sender(outgoing);
    work(assemble, Line { orders, bell, send: &mut |message| send(message).is_ok() });
    Ok(())
}
