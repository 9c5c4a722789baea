//! Extends a run: the [`Plugin`] trait, its events, and what a plugin can do with a state.
//!
//! A plugin says in [`setup`](Plugin::setup) which [`Events`] it wants, and gets only those. It reaches the state
//! through a [`View`], or through a [`Host`] where it may also change the path.
//!
//! ```
//! use s2e_core::plugin::{Events, Host, Plugin, PluginResult, Setup, Syscall};
//! use s2e_core::{Executor, Interrupt, Program, Verdict};
//!
//! /// Makes `geteuid` give 1234 without asking the kernel.
//! struct Impostor;
//!
//! impl Plugin for Impostor {
//!     fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
//!         setup.subscribe(Events::SYSCALLS);
//!         Ok(())
//!     }
//!
//!     fn on_syscall(&mut self, _: &mut dyn Host, call: &Syscall) -> Result<Verdict, Interrupt> {
//!         Ok(if call.number == 107 { Verdict::Return(1234.into()) } else { Verdict::Continue })
//!     }
//! }
//!
//! let state = Program::load("id")?.start().arg("-u").build()?;
//! let path = Executor::new(state).plugin(Impostor).next().unwrap()?;
//! assert_eq!(path.test_case().stdout, b"1234\n");
//! # Ok::<(), s2e_core::Error>(())
//! ```
//!
//! # Forks in a handler
//!
//! Each event comes once for each time that it happens on a path, whatever forks around it. The one exception is a
//! handler that itself forks, through [`Host::branch`] or its like: it fails with an [`Interrupt`], which it passes up
//! with `?`, and runs again on both sides. Its changes to registers, memory, files and variables are undone first. Its
//! own fields and its [`StateData`] are not, so it asks before it changes those.
//!
//! # Retraced paths
//!
//! [`State::retrace`](crate::State::retrace) rebuilds a path from its log of decisions. Plugins get its events again,
//! which rebuilds their data, while [`View::is_retracing`] tells them not to count or report anything twice. Forks,
//! vetoes and kills are in the log. Any other choice that rests on more than the state, such as on an example, a
//! counter or the time, goes through [`decide`](trait.Host.html#method.decide).

mod aside;
mod context;
pub mod dylib;
mod events;
mod host;
mod messages;
mod roster;
mod setup;
mod shares;

pub(crate) use context::{Actor, Services};
pub use context::{Context, Verdict};
pub use events::{Access, Block, BlockExit, Call, Events, Fork, ModuleInfo, Return, Syscall};
pub use host::{Delivery, Host, View};
pub(crate) use messages::FILES as MESSAGE_FILES;
pub use messages::Level;
pub use roster::PluginFailure;
pub(crate) use roster::Roster;
pub use serde_json::{Value as Json, json};
pub(crate) use setup::{Action, Target, Wish};
pub use setup::{Options, Setup};
pub use shares::Shares;

use crate::account::Statistics;
pub use crate::bypass::{Bypass, Glance};
use crate::ending::Ending;
use crate::explore::{Ticket, Waiting};
use crate::path::Interrupt;
pub use crate::state::{DataCell, StateData, Variable};
use crate::value::Value;

/// The result of a plugin's own work. An error ends the run, and is reported with the plugin's name.
pub type PluginResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// An extension of the executor. Every method has a default that does nothing.
///
/// A handler that moves the path elsewhere, by a [`Verdict`] or by setting the program counter, ends the event: the
/// plugins after it do not get it. A panic in any method ends the run with a [`PluginFailure`].
#[expect(unused_variables)]
pub trait Plugin {
    /// What errors, the summary and the guest call it. By default it is the name of the type.
    fn name(&self) -> &str {
        let path = std::any::type_name::<Self>();
        path.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(path)
    }

    /// Subscribes to events, and opens files. It is called once, before anything runs.
    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        Ok(())
    }

    /// [`Events::START`]: a first state is about to run.
    fn on_start(&mut self, host: &mut dyn Host) -> Result<Verdict, Interrupt> {
        Ok(Verdict::Continue)
    }

    /// Some path is the first to run `block`. Returns which of the plugin's [`Events::CODE`] it wants there, on every
    /// path. Code in which nobody wants any runs at full speed.
    ///
    /// It comes with any of those events, and with [`Events::TRANSLATIONS`]. Blocks may overlap.
    fn on_translate(&mut self, view: &mut dyn View, block: &Block) -> Events {
        Events::CODE
    }

    /// Narrows what [`on_translate`](Self::on_translate) chose of [`Events::IN_BLOCK`] for one instruction of the block.
    fn on_translate_instruction(&mut self, view: &mut dyn View, address: u64) -> Events {
        Events::IN_BLOCK
    }

    /// [`Events::BLOCKS`]: `block` is about to run. `previous` is the address of the last block on this path in which
    /// a plugin wanted this event, so the two are an edge of the control-flow graph.
    fn on_block(&mut self, host: &mut dyn Host, block: &Block, previous: Option<u64>) -> Result<Verdict, Interrupt> {
        Ok(Verdict::Continue)
    }

    /// [`Events::INSTRUCTIONS`]: the instruction at `address` is about to run. To skip it, set the program counter to
    /// `next`.
    fn on_instruction(&mut self, host: &mut dyn Host, address: u64, next: u64) -> Result<Verdict, Interrupt> {
        Ok(Verdict::Continue)
    }

    /// [`Events::MEMORY`]: an instruction is about to make `access`, which may yet fault.
    fn on_memory(&mut self, host: &mut dyn Host, access: &Access) -> Result<Verdict, Interrupt> {
        Ok(Verdict::Continue)
    }

    /// [`Events::MEMORY_VALUES`]: an instruction has finished, and has read or written `value`.
    fn on_memory_value(&mut self, view: &mut dyn View, access: &Access, value: &Value) {}

    /// [`Events::CALLS`]: the state is at the start of a function that was called. [`Verdict::Return`] skips it.
    fn on_call(&mut self, host: &mut dyn Host, call: &Call) -> Result<Verdict, Interrupt> {
        Ok(Verdict::Continue)
    }

    /// [`Events::CALLS`]: a function has returned, or was skipped by a [`Verdict::Return`].
    fn on_return(&mut self, host: &mut dyn Host, from: &Return) -> Result<Verdict, Interrupt> {
        Ok(Verdict::Continue)
    }

    /// The state is at a location that [`Setup::watch`] gave the number `watch`.
    fn on_location(&mut self, host: &mut dyn Host, watch: usize) -> Result<Verdict, Interrupt> {
        Ok(Verdict::Continue)
    }

    /// [`Events::SYSCALLS`]: the program makes a system call. [`Verdict::Return`] answers in the kernel's place.
    fn on_syscall(&mut self, host: &mut dyn Host, call: &Syscall) -> Result<Verdict, Interrupt> {
        Ok(Verdict::Continue)
    }

    /// [`Events::SYSCALLS`]: a system call has given `result`.
    fn on_syscall_return(&mut self, host: &mut dyn Host, call: &Syscall, result: &Value) -> Result<Verdict, Interrupt> {
        Ok(Verdict::Continue)
    }

    /// [`Events::MODULES`]: the code of the program or of a library is mapped, and has not run yet.
    fn on_module_load(&mut self, view: &mut dyn View, module: &ModuleInfo) {}

    /// [`Events::MODULES`]: a library is gone.
    fn on_module_unload(&mut self, view: &mut dyn View, module: &ModuleInfo) {}

    /// [`Events::FORK_VETO`]: whether the state may fork at `address`. If not, it follows its example alone, and the
    /// run is incomplete. It is not asked on a path that is being retraced.
    fn allow_fork(&mut self, view: &mut dyn View, address: u64) -> bool {
        true
    }

    /// [`Events::FORKS`]: the state is about to be split. Both sides get its data as this leaves it.
    fn on_fork(&mut self, view: &mut dyn View, fork: &Fork) {}

    /// [`Events::SWITCHES`]: this state runs next, after the state with the id `previous`.
    fn on_switch(&mut self, view: &mut dyn View, previous: u64) {}

    /// [`Events::PATH_ENDS`]: the path has ended, and its example is its test's input.
    fn on_path_end(&mut self, view: &mut dyn View, ending: &Ending) {}

    /// [`Events::TIMER`]: another second has passed. It comes between steps, so a long query delays it.
    fn on_timer(&mut self, statistics: &Statistics) -> PluginResult<()> {
        Ok(())
    }

    /// [`Events::GUEST_INSTRUCTIONS`]: the program runs S2E's instruction, `0F 3F` and then these eight bytes. Returns
    /// whether the plugin carried it out. While no plugin subscribes to this, the instruction raises SIGILL.
    fn on_guest_instruction(&mut self, host: &mut dyn Host, operands: [u8; 8]) -> Result<bool, Interrupt> {
        Ok(false)
    }

    /// The guest has sent the plugin, by name, a command of `size` bytes at `address`. Returns false if it takes none.
    fn on_command(&mut self, host: &mut dyn Host, address: u64, size: u64) -> Result<bool, Interrupt> {
        Ok(false)
    }

    /// [`Events::WEIGHTS`]: the weight of a state that starts to wait, for the searcher. Lower is more promising.
    /// `weight` is what it has so far: 0 if it leads to new code, and 1 otherwise.
    fn weigh(&mut self, view: &mut dyn View, weight: u32) -> u32 {
        weight
    }

    /// [`Events::SEARCH`]: the plugin is the searcher, and this is its [`add`](crate::explore::Searcher::add).
    fn on_waiting(&mut self, states: &[Waiting]) {}

    /// [`Events::SEARCH`]: picks a waiting state to run, and forgets it.
    fn select(&mut self) -> Option<Ticket> {
        None
    }

    /// A checkpoint is being taken, so what is buffered should go to its files.
    fn flush(&mut self) -> PluginResult<()> {
        Ok(())
    }

    /// The run is over. This is the place to write and close files.
    fn finish(&mut self, statistics: &Statistics) -> PluginResult<()> {
        Ok(())
    }

    /// What `summary.json` has under `plugins` and the plugin's name. It is called after [`finish`](Self::finish), and
    /// after each [`flush`](Self::flush), so that the counts of a worker that dies are kept.
    fn summary(&self) -> Option<Json> {
        None
    }

    /// False if the plugin must see all paths in one instance. A run then has one worker unless it asks for more.
    fn can_share(&self) -> bool {
        true
    }

    /// The run had several workers or was resumed, and is over. Makes one result of what the instances have left, and
    /// returns the summary of them all. It is called on one instance, after [`finish`](Self::finish).
    fn gather(&mut self, shares: &Shares) -> PluginResult<Option<Json>> {
        Ok(shares.sum())
    }
}
