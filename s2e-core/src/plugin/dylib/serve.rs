//! The services and the state data that the engine holds out to a dylib.

use std::ffi::{OsStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use super::abi::{HostTable, PluginTable, Sink, Slice, Status};
use super::wire::{Argument, decode, encode};
use crate::ending::{Ending, StopReason};
use crate::expr::Term;
use crate::memory::Bytes;
use crate::path::Interrupt;
use crate::plugin::host::services;
use crate::plugin::roster::panic_message;
use crate::plugin::{Host, Level, StateData, View};
use crate::registers::Slot;
use crate::value::Value;

/// What a plugin in a dylib keeps for a state. Only the dylib can look inside.
struct Foreign {
    /// Null until the plugin makes some.
    data: *mut c_void,
    table: Option<&'static PluginTable>,
}

impl Default for Foreign {
    fn default() -> Self {
        Self { data: null_mut(), table: None }
    }
}

impl Foreign {
    fn owner(&self) -> Option<&'static PluginTable> {
        self.table.filter(|_| !self.data.is_null())
    }
}

impl Clone for Foreign {
    fn clone(&self) -> Self {
        // SAFETY: the data came from this table's dylib.
        Self { data: self.owner().map_or(null_mut(), |table| unsafe { (table.clone_data)(self.data) }), ..*self }
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        if let Some(table) = self.owner() {
            // SAFETY: the data came from this table's dylib, and is not used again.
            unsafe { (table.drop_data)(self.data) }
        }
    }
}

impl StateData for Foreign {
    fn merge(&mut self, other: &Self, condition: &Term) -> bool {
        let (Some(table), condition) = (self.owner().or(other.owner()), encode(condition)) else { return true };
        // SAFETY: both are null or came from this table's dylib, since they were in the same plugin's cell.
        let data = unsafe { (table.merge_data)(self.data, other.data, Slice::new(&condition)) };
        *self = if data.is_null() { return false } else { Self { data, table: Some(table) } };
        true
    }
}

/// What an event lets the plugin use.
pub(super) enum Reach<'a> {
    Nothing,
    View(&'a mut dyn View),
    Host(&'a mut dyn Host),
}

/// Serves a plugin during one event.
pub(super) struct Server<'a> {
    pub reach: Reach<'a>,
    pub table: &'static PluginTable,
    /// The latest that a question has met. It holds terms of this side, so it stays here.
    pub fork: Option<Interrupt>,
}

macro_rules! serve {
    (
        reads { $($(#[$r_doc:meta])* fn $read:ident $r_args:tt -> $r_result:ty;)* }
        uses { $($(#[$u_doc:meta])* fn $use:ident $u_args:tt -> $u_result:ty;)* }
        changes { $($(#[$c_doc:meta])* fn $change:ident $c_args:tt -> $c_result:ty;)* }
        questions { $($(#[$q_doc:meta])* fn $question:ident $q_args:tt -> $q_result:ty;)* }
    ) => {
        impl Server<'_> {
            fn serve(&mut self, name: &str, bytes: &[u8]) -> Option<Vec<u8>> {
                Some(match name {
                    $(stringify!($read) => encode(&serve!(@call self.view()?, $read, bytes, $r_args)),)*
                    $(stringify!($use) => encode(&serve!(@call self.view()?, $use, bytes, $u_args)),)*
                    $(stringify!($change) => encode(&serve!(@call self.host()?, $change, bytes, $c_args)),)*
                    $(stringify!($question) => {
                        let answer = serve!(@call self.host()?, $question, bytes, $q_args);
                        encode(&answer.map_err(|interrupt| self.keep(interrupt)))
                    })*
                    _ => return None,
                })
            }
        }
    };
    (@call $object:expr, $method:ident, $bytes:ident, ($($arg:ident: $type:ty),*)) => {{
        let ($($arg,)*): ($(<$type as Argument>::Owned,)*) = decode($bytes);
        $object.$method($(<$type as Argument>::lend(&$arg)),*)
    }};
}

services!(serve);

impl Server<'_> {
    /// It is valid for as long as the server stays where it is, and is not otherwise used.
    pub fn table(&mut self) -> HostTable {
        HostTable { context: std::ptr::from_mut(self).cast(), call, data, data_mut }
    }

    fn view(&mut self) -> Option<&mut dyn View> {
        match &mut self.reach {
            Reach::Nothing => None,
            Reach::View(view) => Some(*view),
            Reach::Host(host) => Some(*host),
        }
    }

    fn host(&mut self) -> Option<&mut dyn Host> {
        if let Reach::Host(host) = &mut self.reach { Some(*host) } else { None }
    }

    fn keep(&mut self, interrupt: Interrupt) -> Option<Ending> {
        match interrupt {
            Interrupt::End(ending) => return Some(*ending),
            fork => self.fork = Some(fork),
        }
        None
    }
}

unsafe extern "C" fn call(server: *mut c_void, name: Slice, arguments: Slice, sink: Sink) -> Status {
    // SAFETY: `server` is that of the running event, and the rest is lent for this call.
    let (server, name, arguments) = unsafe { (&mut *server.cast::<Server>(), name.get(), arguments.get()) };
    let name = String::from_utf8_lossy(name);
    let (status, bytes) = match catch_unwind(AssertUnwindSafe(|| server.serve(&name, arguments))) {
        Ok(Some(answer)) => (Status::Encoded, answer),
        Ok(None) => (Status::Failed, format!("the engine has no service `{name}` for this event").into()),
        Err(payload) => (Status::Failed, panic_message(&*payload).into()),
    };
    // SAFETY: the sink came with this call.
    unsafe { sink.write(&bytes) };
    status
}

unsafe extern "C" fn data(server: *mut c_void) -> *mut c_void {
    // SAFETY: `server` is that of the running event.
    let server = unsafe { &mut *server.cast::<Server>() };
    server.view().and_then(|view| view.data::<Foreign>()).map_or(null_mut(), |foreign| foreign.data)
}

unsafe extern "C" fn data_mut(server: *mut c_void) -> *mut *mut c_void {
    // SAFETY: `server` is that of the running event.
    let server = unsafe { &mut *server.cast::<Server>() };
    let table = server.table;
    let Some(foreign) = server.view().map(|view| view.data_mut::<Foreign>()) else { return null_mut() };
    foreign.table = Some(table);
    &raw mut foreign.data
}
