//! The plugin's end of the boundary. This code runs inside the dylib, and lets no panic out of it.

use std::cell::Cell;
use std::ffi::{OsStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::abi::{Event, HostTable, PlainAccess, PluginTable, Sink, Slice, Status, VERSION};
use super::wire::{Answer, Message, decode, encode};
use crate::ending::{Ending, StopReason};
use crate::expr::Term;
use crate::linux::Place;
use crate::memory::{Bytes, Fault};
use crate::path::{Fork, Interrupt};
use crate::plugin::host::services;
use crate::plugin::roster::{panic_message, relay};
use crate::plugin::{
    Access, DataCell, Delivery, Host, Level, ModuleInfo, Options, Plugin, PluginResult, Setup, Variable, Verdict, View,
    Wish,
};
use crate::registers::Slot;
use crate::state::State;
use crate::value::Value;

/// How [`export_plugin!`](crate::export_plugin) makes its plugin.
#[doc(hidden)]
pub trait Create {
    fn create(options: &mut Options) -> PluginResult<Box<dyn Plugin>>;
}

impl PluginTable {
    #[doc(hidden)]
    pub const fn of<C: Create>() -> Self {
        Self { version: VERSION, create: create::<C>, destroy, handle, clone_data, drop_data, merge_data }
    }
}

thread_local! {
    /// A panic in a state's data, which the next event reports.
    static UNREPORTED: Cell<Option<String>> = const { Cell::new(None) };
}

fn guarded<T>(code: impl FnOnce() -> PluginResult<T>) -> Result<T, String> {
    let run = || code().map_err(|error| error.to_string());
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|payload| Err(panic_message(&*payload)))
}

fn reported_later<T>(code: impl FnOnce() -> T) -> Option<T> {
    guarded(|| Ok(code())).map_err(|message| UNREPORTED.set(Some(message))).ok()
}

fn lend<T>(value: T) -> *mut c_void {
    Box::into_raw(Box::new(value)).cast()
}

unsafe extern "C" fn create<C: Create>(options: Slice, sink: Sink) -> *mut c_void {
    let created = guarded(|| {
        // SAFETY: the options are lent for this call.
        let plugin = Options::apply(&decode::<Vec<_>>(unsafe { options.get() }), C::create)?;
        Ok((plugin.name().to_owned(), lend::<Box<dyn Plugin>>(plugin)))
    });
    let (text, instance) = created.unwrap_or_else(|message| (message, null_mut()));
    // SAFETY: the sink came with this call.
    unsafe { sink.write(text.as_bytes()) };
    instance
}

unsafe extern "C" fn destroy(instance: *mut c_void) {
    // SAFETY: it came from `create`, and the engine is done with it.
    reported_later(|| drop(unsafe { Box::from_raw(instance.cast::<Box<dyn Plugin>>()) }));
}

unsafe extern "C" fn clone_data(data: *const c_void) -> *mut c_void {
    // SAFETY: the engine passes only cells that it got from here.
    lend(unsafe { &*data.cast::<DataCell>() }.clone())
}

unsafe extern "C" fn drop_data(data: *mut c_void) {
    // SAFETY: the engine passes only cells that it got from here, and is done with this one.
    reported_later(|| drop(unsafe { Box::from_raw(data.cast::<DataCell>()) }));
}

unsafe extern "C" fn merge_data(first: *const c_void, second: *const c_void, condition: Slice) -> *mut c_void {
    let merged = reported_later(|| {
        // SAFETY: each is null or a cell that the engine got from here.
        let [first, second] =
            [first, second].map(|data| unsafe { data.cast::<DataCell>().as_ref() }.cloned().unwrap_or_default());
        // SAFETY: the condition is lent for this call.
        first.merged(&second, &decode(unsafe { condition.get() }))
    });
    merged.flatten().map_or(null_mut(), lend)
}

unsafe extern "C" fn handle(instance: *mut c_void, host: *const HostTable, event: *const Event, sink: Sink) -> Status {
    // SAFETY: the instance came from `create` and gets one event at a time. The rest is lent for this call.
    let (plugin, host, event) = unsafe { (&mut **instance.cast::<Box<dyn Plugin>>(), host.as_ref(), *event) };
    let answered = guarded(|| {
        UNREPORTED.take().map_or(Ok(()), Err)?;
        Ok(match dispatch(plugin, &mut Remote(host), event)? {
            Answer::Word(word) => (Status::Word(word), Vec::new()),
            answer => (Status::Encoded, encode(&answer)),
        })
    });
    let (status, bytes) = answered.unwrap_or_else(|message| (Status::Failed, message.into()));
    if !bytes.is_empty() {
        // SAFETY: the sink came with this call.
        unsafe { sink.write(&bytes) };
    }
    status
}

#[expect(clippy::unit_arg, reason = "every method's result becomes an answer in the same way")]
fn dispatch(plugin: &mut dyn Plugin, host: &mut Remote, event: Event) -> PluginResult<Answer> {
    let access = |PlainAccess { pc, address, size, is_write }| Access { pc, address: address.into(), size, is_write };
    Ok(match event {
        Event::Start => plugin.on_start(host).into(),
        Event::Translate(block) => Answer::Word(plugin.on_translate(host, &block).bits().into()),
        Event::TranslateInstruction(address) => {
            Answer::Word(plugin.on_translate_instruction(host, address).bits().into())
        }
        Event::Block { block, has_previous, previous } => {
            plugin.on_block(host, &block, has_previous.then_some(previous)).into()
        }
        Event::Instruction { address, next } => plugin.on_instruction(host, address, next).into(),
        Event::Memory(plain) => plugin.on_memory(host, &access(plain)).into(),
        Event::MemoryValue(plain, value) => plugin.on_memory_value(host, &access(plain), &value.into()).into(),
        Event::Call(call) => plugin.on_call(host, &call).into(),
        Event::Return(from) => plugin.on_return(host, &from).into(),
        Event::Location(watch) => plugin.on_location(host, watch).into(),
        Event::AllowFork(address) => plugin.allow_fork(host, address).into(),
        Event::Switch(previous) => plugin.on_switch(host, previous).into(),
        Event::GuestInstruction(operands) => plugin.on_guest_instruction(host, operands).into(),
        Event::Command { address, size } => plugin.on_command(host, address, size).into(),
        Event::Weigh(weight) => Answer::Word(plugin.weigh(host, weight).into()),
        // SAFETY: the message is lent for the event.
        Event::Encoded(bytes) => dispatch_message(plugin, host, decode(unsafe { bytes.get() }))?,
    })
}

#[expect(clippy::unit_arg, reason = "as above")]
fn dispatch_message(plugin: &mut dyn Plugin, host: &mut Remote, message: Message) -> PluginResult<Answer> {
    Ok(match message {
        Message::Setup { folder } => {
            let mut setup = Setup::new(folder.map(Into::into), None);
            plugin.setup(&mut setup)?;
            let watch = |wish| match wish {
                Wish::Watch { location, is_required } => Ok((location, is_required)),
                Wish::Hook(..) => Err("a dylib cannot have hooks, which get the whole state: use `Setup::watch`"),
            };
            Answer::Setup(setup.events, setup.wishes.into_iter().map(watch).collect::<Result<_, _>>()?)
        }
        Message::Memory(access) => plugin.on_memory(host, &access).into(),
        Message::MemoryValue(access, value) => plugin.on_memory_value(host, &access, &value).into(),
        Message::Syscall(call) => plugin.on_syscall(host, &call).into(),
        Message::SyscallReturn(call, result) => plugin.on_syscall_return(host, &call, &result).into(),
        Message::ModuleLoad(module) => plugin.on_module_load(host, &module).into(),
        Message::ModuleUnload(module) => plugin.on_module_unload(host, &module).into(),
        Message::Fork(fork) => plugin.on_fork(host, &fork).into(),
        Message::PathEnd(ending) => plugin.on_path_end(host, &ending).into(),
        Message::Timer(statistics) => plugin.on_timer(&serde_json::from_str(&statistics)?)?.into(),
        Message::Waiting(states) => plugin.on_waiting(&states).into(),
        Message::Select => Answer::Ticket(plugin.select()),
        Message::Finish(statistics) => plugin.finish(&serde_json::from_str(&statistics)?)?.into(),
        Message::Flush => plugin.flush()?.into(),
        Message::Summary => Answer::Summary(plugin.summary().map(|json| json.to_string())),
    })
}

impl From<()> for Answer {
    fn from((): ()) -> Self {
        Self::Word(0)
    }
}

impl From<bool> for Answer {
    fn from(flag: bool) -> Self {
        Self::Word(flag.into())
    }
}

impl From<Verdict> for Answer {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Continue => Self::Word(0),
            Verdict::Return(value) => Self::Return(value),
            Verdict::Stop => Self::Stop,
        }
    }
}

impl<T: Into<Answer>> From<Result<T, Interrupt>> for Answer {
    fn from(result: Result<T, Interrupt>) -> Self {
        match result {
            Ok(answer) => answer.into(),
            Err(Interrupt::Fork(_)) => Self::Interrupt(None),
            Err(Interrupt::End(ending)) => Self::Interrupt(Some(*ending)),
        }
    }
}

/// The engine as a dylib sees it. An event without a state has no table, and does not hand this to the plugin.
struct Remote<'a>(Option<&'a HostTable>);

impl Remote<'_> {
    fn table(&self) -> &HostTable {
        self.0.expect("the event has a state")
    }

    fn call<T: DeserializeOwned>(&self, name: &str, arguments: &impl Serialize) -> T {
        let (table, name, arguments) = (self.table(), Slice::new(name.as_bytes()), encode(arguments));
        // SAFETY: the table is that of the running event, and the arguments outlive the call.
        match Sink::collect(|sink| unsafe { (table.call)(table.context, name, Slice::new(&arguments), sink) }) {
            (Status::Encoded, bytes) => decode(&bytes),
            (_, text) => relay(&String::from_utf8_lossy(&text)),
        }
    }
}

macro_rules! forward {
    (
        reads { $($(#[$r_doc:meta])* fn $read:ident($($r_arg:ident: $r_type:ty),*) -> $r_result:ty;)* }
        uses { $($(#[$u_doc:meta])* fn $use:ident($($u_arg:ident: $u_type:ty),*) -> $u_result:ty;)* }
        changes { $($(#[$c_doc:meta])* fn $change:ident($($c_arg:ident: $c_type:ty),*) -> $c_result:ty;)* }
        questions { $($(#[$q_doc:meta])* fn $question:ident($($q_arg:ident: $q_type:ty),*) -> $q_result:ty;)* }
    ) => {
        impl View for Remote<'_> {
            $(fn $read(&self, $($r_arg: $r_type),*) -> $r_result {
                self.call(stringify!($read), &($($r_arg,)*))
            })*
            $(fn $use(&mut self, $($u_arg: $u_type),*) -> $u_result {
                self.call(stringify!($use), &($($u_arg,)*))
            })*

            fn linked_state(&self) -> Option<&State> {
                None
            }

            fn cell(&self) -> Option<&DataCell> {
                let table = self.table();
                // SAFETY: the engine keeps the cell until the event ends, or until `cell_mut`, which `&self` rules out.
                unsafe { (table.data)(table.context).cast::<DataCell>().as_ref() }
            }

            fn cell_mut(&mut self) -> &mut DataCell {
                let table = self.table();
                // SAFETY: the event has a state, so the place is not null. No other state shares the cell in it.
                unsafe {
                    let place = &mut *(table.data_mut)(table.context);
                    if place.is_null() {
                        *place = lend(DataCell::default());
                    }
                    &mut *place.cast()
                }
            }
        }

        impl Host for Remote<'_> {
            $(fn $change(&mut self, $($c_arg: $c_type),*) -> $c_result {
                self.call(stringify!($change), &($($c_arg,)*))
            })*
            $(fn $question(&mut self, $($q_arg: $q_type),*) -> Result<$q_result, Interrupt> {
                let answer: Result<_, Option<Ending>> = self.call(stringify!($question), &($($q_arg,)*));
                answer.map_err(|ending| ending.map_or_else(|| Interrupt::Fork(Fork::stand_in()), Interrupt::from))
            })*
        }
    };
}

services!(forward);
