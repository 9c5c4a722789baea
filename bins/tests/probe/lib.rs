//! A plugin that takes every event, and tells in its summary what each path has met.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use s2e_core::explore::{Ticket, Waiting};
use s2e_core::plugin::*;
use s2e_core::{Ending, Interrupt, Statistics, Term, Value};

/// The plugin. Its options make it misbehave, or make choices that rest on other paths.
#[derive(Default)]
pub struct Probe {
    panic_in: Option<String>,
    /// It ends each path that is the n-th, 2n-th and so on to get to `marker`.
    kill_every: Option<u64>,
    veto_every: Option<u64>,
    /// It uses the host's services at `marker`.
    meddles: bool,
    /// It runs the state with the highest id first.
    searches: bool,
    markers: u64,
    vetoes_asked: u64,
    switches: u64,
    waiting: Vec<Waiting>,
    paths: Vec<Json>,
    /// Each [`Seen`] holds a clone.
    alive: Rc<()>,
    alive_at_finish: usize,
}

/// How often a path has met each event, and a hash of their order and addresses.
#[derive(Clone, Default)]
struct Seen {
    counts: BTreeMap<&'static str, u64>,
    hash: DefaultHasher,
    notes: Vec<String>,
    alive: Rc<()>,
}

impl StateData for Seen {
    fn merge(&mut self, other: &Self, condition: &Term) -> bool {
        self.notes.extend(other.notes.iter().cloned());
        condition.as_constant().is_none()
    }
}

impl Probe {
    /// Reads the options.
    pub fn new(options: &mut Options) -> PluginResult<Self> {
        let probe = Self {
            panic_in: options.get("panic-in")?,
            kill_every: options.get("kill-every")?,
            veto_every: options.get("veto-every")?,
            meddles: options.get("meddles")?.unwrap_or(false),
            searches: options.get("searches")?.unwrap_or(false),
            ..Self::default()
        };
        probe.maybe_panic("new");
        Ok(probe)
    }

    fn maybe_panic(&self, event: &str) {
        assert!(self.panic_in.as_deref() != Some(event), "asked to in {event}");
    }

    fn see(&self, view: &mut dyn View, event: &'static str, facts: impl Hash) -> Result<Verdict, Interrupt> {
        let seen = view.data_mut::<Seen>();
        *seen.counts.entry(event).or_default() += 1;
        (event, facts).hash(&mut seen.hash);
        seen.alive = self.alive.clone();
        Ok(Verdict::Continue)
    }
}

/// Gives `marker(&byte)` a named byte of 1 to 3, with a path for each value, and returns ten times that.
fn meddle(host: &mut dyn Host) -> Result<Verdict, Interrupt> {
    let (address, bytes) = (host.pin(&host.argument(0)?)?, host.symbolic_bytes(&[2]));
    host.write(address, &bytes)?;
    host.name_variable("chosen", &bytes);
    let byte = host.load(address, 1)?.to_term(8);
    host.assume(&(&byte - 1).ult(3))?;
    let value = host.pin(&byte.clone().into())?;
    let (range, fault) = (host.range(&(&byte + 1).into()), host.load(8, 1).unwrap_err());
    let note = format!(
        "{value} {range:?} {:?} {fault} {:?}",
        host.may_hold(&byte.equals(1)),
        host.describe(host.pc()).function
    );
    host.data_mut::<Seen>().notes.push(note);
    Ok(Verdict::Return((byte * 10).into()))
}

impl Plugin for Probe {
    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        self.maybe_panic("setup");
        setup.subscribe(if self.searches { Events::all() } else { Events::all() - Events::SEARCH - Events::WEIGHTS });
        setup.watch_if_present("marker");
        Ok(())
    }

    fn on_start(&mut self, host: &mut dyn Host) -> Result<Verdict, Interrupt> {
        self.see(host, "start", ())
    }

    fn on_block(&mut self, host: &mut dyn Host, block: &Block, previous: Option<u64>) -> Result<Verdict, Interrupt> {
        *host.data_mut::<Seen>().counts.entry("in blocks").or_default() += u64::from(block.instructions);
        self.see(host, "block", (block, previous))
    }

    fn on_instruction(&mut self, host: &mut dyn Host, address: u64, next: u64) -> Result<Verdict, Interrupt> {
        self.see(host, "instruction", (address, next))
    }

    fn on_memory(&mut self, host: &mut dyn Host, access: &Access) -> Result<Verdict, Interrupt> {
        self.see(host, "memory", (access.pc, access.size, access.is_write))
    }

    fn on_memory_value(&mut self, view: &mut dyn View, access: &Access, _: &Value) {
        _ = self.see(view, "value", (access.pc, access.size, access.is_write));
    }

    fn on_call(&mut self, host: &mut dyn Host, call: &Call) -> Result<Verdict, Interrupt> {
        self.see(host, "call", (call.from, call.target, call.return_address))
    }

    fn on_return(&mut self, host: &mut dyn Host, from: &Return) -> Result<Verdict, Interrupt> {
        self.see(host, "return", (from.from, from.target))
    }

    fn on_location(&mut self, host: &mut dyn Host, _: usize) -> Result<Verdict, Interrupt> {
        self.markers += 1;
        if self.markers > 1 {
            self.maybe_panic("second-marker");
        }
        match self.kill_every {
            Some(every) if self.markers.is_multiple_of(every) => Ok(Verdict::Stop),
            _ if self.meddles => meddle(host),
            _ => self.see(host, "marker", ()),
        }
    }

    fn on_syscall(&mut self, host: &mut dyn Host, call: &Syscall) -> Result<Verdict, Interrupt> {
        self.see(host, "syscall", call.number)
    }

    fn on_syscall_return(&mut self, host: &mut dyn Host, call: &Syscall, _: &Value) -> Result<Verdict, Interrupt> {
        self.see(host, "syscall return", call.number)
    }

    fn on_module_load(&mut self, view: &mut dyn View, module: &ModuleInfo) {
        _ = self.see(view, "module", (&module.name, module.bias));
    }

    fn on_module_unload(&mut self, view: &mut dyn View, module: &ModuleInfo) {
        _ = self.see(view, "module unload", &module.name);
    }

    fn allow_fork(&mut self, _: &mut dyn View, _: u64) -> bool {
        self.vetoes_asked += 1;
        self.veto_every.is_none_or(|every| !self.vetoes_asked.is_multiple_of(every))
    }

    fn on_fork(&mut self, view: &mut dyn View, fork: &Fork) {
        let holds = fork.condition.clone().map(|condition| view.example(&condition.into()) != 0);
        assert!(holds.is_none_or(|holds| holds == fork.side));
        *view.data_mut::<Seen>().counts.entry("fork").or_default() += 1;
    }

    fn on_switch(&mut self, view: &mut dyn View, previous: u64) {
        self.switches += u64::from(previous != view.state_id());
    }

    fn on_path_end(&mut self, view: &mut dyn View, ending: &Ending) {
        let seen = view.data::<Seen>().cloned().unwrap_or_default();
        self.paths.push(json!({
            "id": view.state_id(),
            "outcome": ending.outcome.to_string(),
            "instructions": view.instructions(),
            "counts": seen.counts,
            "hash": seen.hash.finish(),
            "notes": seen.notes,
        }));
    }

    fn on_command(&mut self, host: &mut dyn Host, address: u64, size: u64) -> Result<bool, Interrupt> {
        host.store(address, 8, &size.into())?;
        Ok(true)
    }

    fn weigh(&mut self, view: &mut dyn View, _: u32) -> u32 {
        view.state_id() as u32
    }

    fn on_waiting(&mut self, states: &[Waiting]) {
        self.waiting.extend(states);
        self.waiting.sort_by_key(|state| state.node.weight);
    }

    fn select(&mut self) -> Option<Ticket> {
        self.maybe_panic("select");
        self.waiting.pop().map(|state| state.ticket)
    }

    fn finish(&mut self, _: &Statistics) -> PluginResult<()> {
        self.maybe_panic("finish");
        self.alive_at_finish = Rc::strong_count(&self.alive) - 1;
        Ok(())
    }

    fn summary(&self) -> Option<Json> {
        Some(json!({ "paths": self.paths, "switches": self.switches, "alive": self.alive_at_finish }))
    }
}

s2e_core::export_plugin!(Probe::new);
