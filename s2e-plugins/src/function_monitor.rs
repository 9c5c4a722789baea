//! Logs calls with their arguments, and pairs each with its return.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use s2e_core::plugin::{
    Block, BlockExit, Call, Events, Host, Json, Level, Options, Plugin, PluginResult, Return, Setup, StateData, View,
    json,
};
use s2e_core::x86::reg;
use s2e_core::{Interrupt, Location, Value, Verdict};

const DEFAULT_ARGUMENTS: usize = 3;
const MOST_ARGUMENTS: usize = 32;

/// Writes each call and return of some functions to `debug.txt`, and counts them in the summary.
pub struct FunctionMonitor {
    functions: Vec<Location>,
    arguments: usize,
    /// For each address that was called: the function of the program that starts there.
    names: FxHashMap<u64, Option<Rc<str>>>,
    counts: BTreeMap<Rc<str>, Counts>,
}

#[derive(Default)]
struct Counts {
    calls: u64,
    returns: u64,
}

#[derive(Clone, PartialEq)]
struct Frame {
    function: Rc<str>,
    /// The stack pointer at the start of the function.
    stack: u64,
    return_address: Option<u64>,
}

/// The monitored calls that are open in each thread.
#[derive(Clone, Default, PartialEq)]
struct Frames(BTreeMap<u32, Vec<Frame>>);

fn frames_of(view: &mut dyn View) -> &mut Vec<Frame> {
    let thread = view.thread_id();
    view.data_mut::<Frames>().0.entry(thread).or_default()
}

impl StateData for Frames {
    fn merge(&mut self, other: &Self, _: &s2e_core::Term) -> bool {
        self == other
    }
}

impl FunctionMonitor {
    /// Monitors `functions`, or with none, each function of the program that has a symbol. It shows that many
    /// `arguments` of each call.
    pub fn new(functions: Vec<Location>, arguments: usize) -> Self {
        Self { functions, arguments, names: FxHashMap::default(), counts: BTreeMap::new() }
    }

    pub(crate) fn from_options(options: &mut Options) -> PluginResult<Self> {
        match (options.all("function")?, options.get("arguments")?.unwrap_or(DEFAULT_ARGUMENTS)) {
            (functions, arguments @ ..=MOST_ARGUMENTS) => Ok(Self::new(functions, arguments)),
            _ => Err(format!("it shows at most {MOST_ARGUMENTS} arguments").into()),
        }
    }

    fn enter(&mut self, view: &mut dyn View, name: Rc<str>) {
        let stack = view.example(&view.register(reg::RSP));
        let return_address = view.load(stack, view.bitness().bytes()).ok().map(|address| view.example(&address));
        let (frame, frames) = (Frame { function: name.clone(), stack, return_address }, frames_of(view));
        // A `longjmp` or an exception leaves frames behind. A tail call leaves one that is still open.
        while frames
            .pop_if(|open| open.stack < stack || (open.stack == stack && open.return_address != return_address))
            .is_some()
        {}
        // The first instruction of a function can also be the head of a loop.
        if frames.iter().rev().take_while(|open| open.stack == stack).any(|open| *open == frame) {
            return;
        }
        frames.push(frame);
        if !view.is_retracing() {
            let arguments = (0..self.arguments).map_while(|position| Some(shown(view, &view.argument(position).ok()?)));
            let text = format!("call {name}({})", arguments.collect::<Vec<_>>().join(", "));
            view.log(Level::Debug, &text);
            self.counts.entry(name).or_default().calls += 1;
        }
    }
}

fn shown(view: &dyn View, value: &Value) -> String {
    let mark = if value.as_concrete().is_some() { "" } else { "~" };
    format!("{mark}{:#x}", view.example(value))
}

impl Plugin for FunctionMonitor {
    fn name(&self) -> &str {
        crate::names::FUNCTION_MONITOR
    }

    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        setup.subscribe(Events::CALLS);
        self.functions.iter().for_each(|function| _ = setup.watch(function.clone()));
        Ok(())
    }

    fn on_translate(&mut self, _: &mut dyn View, block: &Block) -> Events {
        if block.exit == BlockExit::Return || self.functions.is_empty() { Events::CALLS } else { Events::empty() }
    }

    fn on_location(&mut self, host: &mut dyn Host, watch: usize) -> Result<Verdict, Interrupt> {
        self.enter(host, self.functions[watch].to_string().into());
        Ok(Verdict::Continue)
    }

    fn on_call(&mut self, host: &mut dyn Host, call: &Call) -> Result<Verdict, Interrupt> {
        let name = self.names.entry(call.target).or_insert_with(|| {
            let place = crate::module_at(host, call.target, false).map(|_| host.describe(call.target))?;
            // Position-independent i386 code calls a stub to learn its own address.
            place.function.filter(|name| place.offset == 0 && !name.starts_with("__x86.get_pc_thunk")).map(Rc::from)
        });
        if let Some(name) = name.clone() {
            self.enter(host, name);
        }
        Ok(Verdict::Continue)
    }

    fn on_return(&mut self, host: &mut dyn Host, from: &Return) -> Result<Verdict, Interrupt> {
        let now = host.example(&host.register(reg::RSP));
        while host
            .data::<Frames>()
            .and_then(|frames| frames.0.get(&host.thread_id())?.last())
            .is_some_and(|open| open.stack < now)
            && let Some(Frame { function: name, return_address, .. }) = frames_of(host).pop()
        {
            if return_address == Some(from.target) && !host.is_retracing() {
                let text = format!("{name} returns {}", shown(host, &host.register(reg::RAX)));
                host.log(Level::Debug, &text);
                self.counts.entry(name).or_default().returns += 1;
            }
        }
        Ok(Verdict::Continue)
    }

    fn summary(&self) -> Option<Json> {
        let counts =
            self.counts.iter().map(|(name, it)| (&**name, json!({ "calls": it.calls, "returns": it.returns })));
        Some(counts.collect())
    }
}
