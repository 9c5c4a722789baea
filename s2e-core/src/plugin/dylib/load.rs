//! The engine's end of the boundary: a dylib as a [`Plugin`].

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr::null;

use libloading::Library;

use super::abi::{Event, PlainAccess, PluginTable, SYMBOL, Sink, Slice, Status, VERSION};
use super::serve::{Reach, Server};
use super::wire::{Answer, Message, decode, encode};
use crate::account::Statistics;
use crate::ending::Ending;
use crate::explore::{Ticket, Waiting};
use crate::path::Interrupt;
use crate::plugin::roster::relay;
use crate::plugin::{
    Access, Block, Call, Events, Fork, Host, Json, ModuleInfo, Plugin, PluginResult, Return, Setup, Syscall, Verdict,
    View,
};
use crate::value::Value;

/// Loads the plugin in the dylib at `path`, and gives it its options. The dylib's code runs with all the rights of
/// this process, and stays loaded until that ends.
pub fn load(path: &Path, options: &[(String, String)]) -> PluginResult<Box<dyn Plugin>> {
    let table = open(path)?;
    let options = encode(&options);
    // SAFETY: the table has this engine's version, and the arguments outlive the call.
    let (instance, text) = Sink::collect(|sink| unsafe { (table.create)(Slice::new(&options), sink) });
    let text = String::from_utf8_lossy(&text).into_owned();
    if instance.is_null() { Err(text.into()) } else { Ok(Box::new(Loaded { table, instance, name: text })) }
}

fn open(path: &Path) -> PluginResult<&'static PluginTable> {
    // The system's loader blocks on a pipe, and crashes on a file that is cut short.
    crate::linux::check_library(path)?;
    // SAFETY: the user has chosen to run this library. It is never closed: its thread-locals have destructors.
    let library =
        ManuallyDrop::new(unsafe { Library::new(std::path::absolute(path)?.as_os_str()) }.map_err(with_cause)?);
    // SAFETY: only the symbol's address is taken.
    let table = unsafe { library.get::<*const PluginTable>(SYMBOL) };
    let table = *table.map_err(|_| format!("it is no plugin: it lacks {SYMBOL}, which `export_plugin!` defines"))?;
    // SAFETY: by the ABI, a symbol of this name starts with the version.
    match unsafe { table.cast::<u32>().read_unaligned() } {
        // SAFETY: with this version, it is the whole table.
        VERSION => Ok(unsafe { &*table }),
        other => Err(format!(
            "it has ABI version {other}, and this engine has {VERSION}: rebuild it with this engine's s2e-core"
        )
        .into()),
    }
}

fn with_cause(error: libloading::Error) -> String {
    std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
}

struct Loaded {
    table: &'static PluginTable,
    instance: *mut c_void,
    name: String,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the instance came from this table, and is not used again.
        unsafe { (self.table.destroy)(self.instance) }
    }
}

impl Loaded {
    #[inline]
    fn raise(&self, reach: Reach, event: &Event) -> Result<Answer, Interrupt> {
        let has_state = !matches!(reach, Reach::Nothing);
        let mut server = Server { reach, table: self.table, fork: None };
        let host = server.table();
        let host = if has_state { &raw const host } else { null() };
        // SAFETY: the instance came from this table, and the arguments outlive the call.
        match Sink::collect(|sink| unsafe { (self.table.handle)(self.instance, host, event, sink) }) {
            (Status::Word(word), _) => Ok(Answer::Word(word)),
            (Status::Failed, text) => relay(&String::from_utf8_lossy(&text)),
            (Status::Encoded, bytes) => match decode(&bytes) {
                Answer::Interrupt(Some(ending)) => Err(ending.into()),
                Answer::Interrupt(None) => {
                    Err(server.fork.unwrap_or_else(|| relay("it passed up the fork of another event")))
                }
                answer => Ok(answer),
            },
        }
    }

    fn send(&self, reach: Reach, message: &Message) -> Result<Answer, Interrupt> {
        self.raise(reach, &Event::Encoded(Slice::new(&encode(message))))
    }

    fn tell(&self, view: &mut dyn View, message: &Message) {
        _ = self.send(Reach::View(view), message);
    }

    fn number(&self, view: &mut dyn View, event: &Event) -> u64 {
        self.raise(Reach::View(view), event).map_or(0, Answer::word)
    }

    fn verdict(&self, host: &mut dyn Host, event: &Event) -> Result<Verdict, Interrupt> {
        self.raise(Reach::Host(host), event).map(Answer::verdict)
    }
}

impl Answer {
    fn word(self) -> u64 {
        if let Self::Word(word) = self { word } else { 0 }
    }

    fn verdict(self) -> Verdict {
        match self {
            Self::Return(value) => Verdict::Return(value),
            Self::Stop => Verdict::Stop,
            _ => Verdict::Continue,
        }
    }
}

fn plain(access: &Access) -> Option<PlainAccess> {
    let Access { pc, size, is_write, .. } = *access;
    Some(PlainAccess { pc, address: access.address.as_concrete()?, size, is_write })
}

impl Plugin for Loaded {
    fn name(&self) -> &str {
        &self.name
    }

    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        let folder = setup.folder().ok().map(|folder| folder.as_os_str().to_owned());
        if let Ok(Answer::Setup(events, watches)) = self.send(Reach::Nothing, &Message::Setup { folder }) {
            setup.subscribe(events);
            watches.into_iter().for_each(|(location, is_required)| _ = setup.add_watch(location, is_required));
        }
        Ok(())
    }

    fn on_start(&mut self, host: &mut dyn Host) -> Result<Verdict, Interrupt> {
        self.verdict(host, &Event::Start)
    }

    fn on_translate(&mut self, view: &mut dyn View, block: &Block) -> Events {
        Events::from_bits_truncate(self.number(view, &Event::Translate(*block)) as u32)
    }

    fn on_translate_instruction(&mut self, view: &mut dyn View, address: u64) -> Events {
        Events::from_bits_truncate(self.number(view, &Event::TranslateInstruction(address)) as u32)
    }

    fn on_block(&mut self, host: &mut dyn Host, &block: &Block, previous: Option<u64>) -> Result<Verdict, Interrupt> {
        self.verdict(host, &Event::Block { block, has_previous: previous.is_some(), previous: previous.unwrap_or(0) })
    }

    fn on_instruction(&mut self, host: &mut dyn Host, address: u64, next: u64) -> Result<Verdict, Interrupt> {
        self.verdict(host, &Event::Instruction { address, next })
    }

    fn on_memory(&mut self, host: &mut dyn Host, access: &Access) -> Result<Verdict, Interrupt> {
        match plain(access) {
            Some(access) => self.verdict(host, &Event::Memory(access)),
            None => self.send(Reach::Host(host), &Message::Memory(access.clone())).map(Answer::verdict),
        }
    }

    fn on_memory_value(&mut self, view: &mut dyn View, access: &Access, value: &Value) {
        match plain(access).zip(value.as_concrete()) {
            Some((access, value)) => _ = self.number(view, &Event::MemoryValue(access, value)),
            None => self.tell(view, &Message::MemoryValue(access.clone(), value.clone())),
        }
    }

    fn on_call(&mut self, host: &mut dyn Host, call: &Call) -> Result<Verdict, Interrupt> {
        self.verdict(host, &Event::Call(*call))
    }

    fn on_return(&mut self, host: &mut dyn Host, from: &Return) -> Result<Verdict, Interrupt> {
        self.verdict(host, &Event::Return(*from))
    }

    fn on_location(&mut self, host: &mut dyn Host, watch: usize) -> Result<Verdict, Interrupt> {
        self.verdict(host, &Event::Location(watch))
    }

    fn on_syscall(&mut self, host: &mut dyn Host, call: &Syscall) -> Result<Verdict, Interrupt> {
        self.send(Reach::Host(host), &Message::Syscall(call.clone())).map(Answer::verdict)
    }

    fn on_syscall_return(&mut self, host: &mut dyn Host, call: &Syscall, result: &Value) -> Result<Verdict, Interrupt> {
        self.send(Reach::Host(host), &Message::SyscallReturn(call.clone(), result.clone())).map(Answer::verdict)
    }

    fn on_module_load(&mut self, view: &mut dyn View, module: &ModuleInfo) {
        self.tell(view, &Message::ModuleLoad(module.clone()));
    }

    fn on_module_unload(&mut self, view: &mut dyn View, module: &ModuleInfo) {
        self.tell(view, &Message::ModuleUnload(module.clone()));
    }

    fn allow_fork(&mut self, view: &mut dyn View, address: u64) -> bool {
        self.number(view, &Event::AllowFork(address)) != 0
    }

    fn on_fork(&mut self, view: &mut dyn View, fork: &Fork) {
        self.tell(view, &Message::Fork(fork.clone()));
    }

    fn on_switch(&mut self, view: &mut dyn View, previous: u64) {
        self.number(view, &Event::Switch(previous));
    }

    fn on_path_end(&mut self, view: &mut dyn View, ending: &Ending) {
        self.tell(view, &Message::PathEnd(ending.clone()));
    }

    fn on_timer(&mut self, statistics: &Statistics) -> PluginResult<()> {
        _ = self.send(Reach::Nothing, &Message::Timer(serde_json::to_string(statistics)?));
        Ok(())
    }

    fn on_guest_instruction(&mut self, host: &mut dyn Host, operands: [u8; 8]) -> Result<bool, Interrupt> {
        Ok(self.raise(Reach::Host(host), &Event::GuestInstruction(operands))?.word() != 0)
    }

    fn on_command(&mut self, host: &mut dyn Host, address: u64, size: u64) -> Result<bool, Interrupt> {
        Ok(self.raise(Reach::Host(host), &Event::Command { address, size })?.word() != 0)
    }

    fn weigh(&mut self, view: &mut dyn View, weight: u32) -> u32 {
        self.number(view, &Event::Weigh(weight)) as u32
    }

    fn on_waiting(&mut self, states: &[Waiting]) {
        _ = self.send(Reach::Nothing, &Message::Waiting(states.to_vec()));
    }

    fn select(&mut self) -> Option<Ticket> {
        if let Ok(Answer::Ticket(ticket)) = self.send(Reach::Nothing, &Message::Select) { ticket } else { None }
    }

    fn finish(&mut self, statistics: &Statistics) -> PluginResult<()> {
        _ = self.send(Reach::Nothing, &Message::Finish(serde_json::to_string(statistics)?));
        Ok(())
    }

    fn flush(&mut self) -> PluginResult<()> {
        _ = self.send(Reach::Nothing, &Message::Flush);
        Ok(())
    }

    /// The boundary does not carry `gather`, so only the user knows.
    fn can_share(&self) -> bool {
        false
    }

    fn summary(&self) -> Option<Json> {
        let Ok(Answer::Summary(text)) = self.send(Reach::Nothing, &Message::Summary) else { return None };
        serde_json::from_str(&text?).ok()
    }
}
