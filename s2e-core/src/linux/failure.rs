//! The ways in which the kernel does not do what it is asked.

use std::fmt::Display;
use std::io;

use super::tasks::Wait;
use crate::memory::{Fault, FaultCause};
use crate::path::Interrupt;

/// Why a system call has no result.
#[derive(Debug)]
pub(super) enum Failure {
    /// Linux refuses it with this error number.
    Errno(i32),
    /// Linux would do something that this kernel cannot. The text says what.
    Unsupported(String),
    /// The call is to be made again: after this wait, or as a new one after a handler.
    Again(Option<Box<Wait>>),
    /// The path forks or ends.
    Interrupt(Interrupt),
}

pub(super) type Reply<T = u64> = Result<T, Failure>;

macro_rules! error_numbers {
    ($($name:ident)*) => {
        $(pub(super) const $name: Failure = Failure::Errno(libc::$name);)*
    };
}

error_numbers! {
    EACCES EAGAIN EBADF EBUSY EEXIST EFAULT EINVAL EISDIR ELOOP EMFILE ENAMETOOLONG ENODATA ENODEV ENOENT ENOMEM ENOSPC
    ENOSYS ENOTDIR ENOTEMPTY ENOTSOCK ENOTTY ENXIO EPERM EPIPE ERANGE ESPIPE ETIMEDOUT ETXTBSY EXDEV ECHILD
    EOPNOTSUPP EOVERFLOW EINTR ESRCH ENOEXEC E2BIG EFBIG EAFNOSUPPORT ENOTCONN EADDRINUSE
    EISCONN ENETUNREACH ECONNREFUSED EINPROGRESS EMSGSIZE EDESTADDRREQ
}

pub(super) fn unsupported(what: impl Display) -> Failure {
    Failure::Unsupported(what.to_string())
}

/// Fails with `failure` unless `condition` holds.
pub(super) fn require(condition: bool, failure: Failure) -> Reply<()> {
    if condition { Ok(()) } else { Err(failure) }
}

/// Gives up on any of `flags` that is not among the `known`.
pub(super) fn only_flags(flags: i32, known: i32) -> Reply<()> {
    match flags & !known {
        0 => Ok(()),
        others => Err(unsupported(format_args!("flags {others:#x}"))),
    }
}

impl From<Interrupt> for Failure {
    fn from(interrupt: Interrupt) -> Self {
        Self::Interrupt(interrupt)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        if fault.cause == FaultCause::PastArgument { Self::Interrupt(fault.into()) } else { EFAULT }
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Errno(number) => Self::from_raw_os_error(number),
            Failure::Unsupported(what) => Self::new(io::ErrorKind::Unsupported, what),
            Failure::Again(_) | Failure::Interrupt(_) => io::ErrorKind::Interrupted.into(),
        }
    }
}
