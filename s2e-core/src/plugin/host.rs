//! All that a plugin can ask of the engine.
//!
//! The services are listed once, in a macro. That list gives the two traits, and both ends of the dylib boundary.

use std::ffi::OsStr;

use serde::{Deserialize, Serialize};

use super::{Level, ModuleInfo};
use crate::ending::StopReason;
use crate::expr::Term;
use crate::linux::Place;
use crate::memory::{Bytes, Fault};
use crate::path::Interrupt;
use crate::registers::Slot;
use crate::state::{DataCell, State, StateData, Variable};
use crate::value::Value;

/// What came of sending a command to a plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Delivery {
    /// The plugin took it.
    Done,
    /// No plugin has that name.
    NoSuchPlugin,
    /// The plugin takes no commands.
    Refused,
}

/// Hands the list of services to `$user`. `reads` take `&self` and `uses` take `&mut self`, on a [`View`]. `changes`
/// and `questions` are a [`Host`]'s, and `questions` can fail with an [`Interrupt`].
macro_rules! services {
    ($user:ident) => {
        $user! {
            reads {
                /// The number of the state. It keeps it at a fork, and the new state gets a higher one.
                fn state_id() -> u64;
                /// Whether the path is being rebuilt from its log, so that all that happens has happened before.
                fn is_retracing() -> bool;
                /// The id of the guest's process that runs. Registers, memory and modules are that process's.
                fn process_id() -> u32;
                /// The id of the guest's thread that runs.
                fn thread_id() -> u32;
                /// The mode of that process, which tells how wide a pointer is.
                fn bitness() -> crate::x86::Bitness;
                /// The address of the next instruction.
                fn pc() -> u64;
                /// How many instructions the path has run.
                fn instructions() -> u64;
                /// The content of a register. [`x86::reg`](crate::x86::reg) has their names.
                fn register(register: Slot) -> Value;
                /// An integer or pointer argument, counted from 0, at the start of a function.
                fn argument(position: usize) -> Result<Value, Fault>;
                /// Reads a word of one to eight bytes. Any other size panics.
                fn load(address: u64, size: usize) -> Result<Value, Fault>;
                /// Reads `length` bytes.
                fn read(address: u64, length: usize) -> Result<Bytes, Fault>;
                /// The content of a file as this path sees it.
                fn read_file(path: &OsStr) -> Option<Bytes>;
                /// What `value` is for the path's example, which is one input that takes the path.
                fn example(value: &Value) -> u64;
                /// What `bytes` are for the path's example.
                fn example_bytes(bytes: &Bytes) -> Vec<u8>;
                /// The example of each symbolic input and each named variable.
                fn variables() -> Vec<Variable>;
                /// Whether a plugin has named a variable on this path.
                fn has_named_variables() -> bool;
                /// Conditions that together say which inputs take this path.
                fn conditions() -> Vec<Term>;
                /// The program, then its dynamic loader, then its libraries.
                fn modules() -> Vec<ModuleInfo>;
                /// The module, function and source line of an address.
                fn describe(address: u64) -> Place;
                /// The run-time address of a function or variable.
                fn symbol_address(name: &str) -> Option<u64>;
                /// The program counter and then the return addresses.
                fn call_stack() -> Vec<u64>;
                /// How many other states wait for their turn.
                fn waiting_states() -> u64;
                /// Whether the run has a plugin of this name.
                fn has_plugin(name: &str) -> bool;
            }
            uses {
                /// Whether some input of this path makes `condition` hold, or `None` if the solver cannot tell.
                fn may_hold(condition: &Term) -> Option<bool>;
                /// The least and the greatest that `value` can be, or `None` if the solver cannot tell.
                fn range(value: &Value) -> Option<(u64, u64)>;
                /// Writes a line about this state to the run's logs, unless the path is being retraced.
                fn log(level: Level, text: &str) -> ();
                /// Makes the run incomplete, because the plugin has left some inputs of this path behind.
                fn note_incomplete(reason: StopReason, detail: &str) -> ();
                /// Ends the run as a failure of this plugin.
                fn fail(message: &str) -> ();
            }
            changes {
                /// Writes a register.
                fn set_register(register: Slot, value: &Value) -> ();
                /// Sends the path to `address`.
                fn set_pc(address: u64) -> ();
                /// Writes a word of one to eight bytes. Any other size panics.
                fn store(address: u64, size: usize, value: &Value) -> Result<(), Fault>;
                /// Writes `bytes`.
                fn write(address: u64, bytes: &Bytes) -> Result<(), Fault>;
                /// Writes `bytes` whatever the mapping's rights, as a debugger can.
                fn patch(address: u64, bytes: &Bytes) -> Result<(), Fault>;
                /// Maps `size` bytes of zeros, and gives their address, or zero if there is no room. They take no
                /// memory until written. More than 1 TiB panics.
                fn reserve(size: u64) -> u64;
                /// Creates or replaces a file, for this path alone. Returns whether it could.
                fn write_file(path: &OsStr, content: &Bytes) -> bool;
                /// New symbolic bytes, as many as `example` has, which is what they are in the path's example.
                fn symbolic_bytes(example: &[u8]) -> Bytes;
                /// Makes `bytes` appear under `name` in the path's test.
                fn name_variable(name: &str, bytes: &Bytes) -> ();
                /// Marks the path's test as one that a real CPU cannot repeat.
                fn mark_unreplayable() -> ();
                /// Whether the state forks. While it does not, it follows its example, and the run is incomplete.
                fn is_forking() -> bool;
                /// Allows or vetoes all forks of this state and its descendants.
                fn set_forking(is_allowed: bool) -> ();
                /// Keeps other states from running, for up to 1,024 forks and time slices in a row, or lets them again.
                fn set_atomic(is_atomic: bool) -> ();
                /// Begins or ends a merge group. The states that end a group at one place are joined, where they can be.
                fn set_merge_group(is_open: bool) -> ();
                /// Ends the state's time slice, so that others get a turn.
                fn pause() -> ();
                #[doc(hidden)]
                fn recorded_choice() -> Option<u64>;
                #[doc(hidden)]
                fn record_choice(choice: u64) -> ();
            }
            questions {
                /// Whether the one-bit `condition` holds. Forks if that depends on the input.
                fn branch(condition: &Term) -> bool;
                /// `value` as a number. Forks for each number that it can be.
                fn pin(value: &Value) -> u64;
                /// Keeps only the inputs for which `condition` holds. If there are none, it changes nothing and
                /// returns false.
                fn assume(condition: &Term) -> bool;
                /// Ties `value` to its example, without a fork. If it could be anything else, the run is incomplete.
                fn concretize(value: &Value) -> u64;
                /// Forks without a condition. Returns false in the state itself, and true in the new one.
                fn fork() -> bool;
                /// Hands the `size` bytes at `address` to another plugin's [`on_command`](super::Plugin::on_command).
                fn send(plugin: &str, address: u64, size: u64) -> Delivery;
            }
        }
    };
}

pub(super) use services;

macro_rules! declare {
    (
        reads { $($(#[$r_doc:meta])* fn $read:ident($($r_arg:ident: $r_type:ty),*) -> $r_result:ty;)* }
        uses { $($(#[$u_doc:meta])* fn $use:ident($($u_arg:ident: $u_type:ty),*) -> $u_result:ty;)* }
        changes { $($(#[$c_doc:meta])* fn $change:ident($($c_arg:ident: $c_type:ty),*) -> $c_result:ty;)* }
        questions { $($(#[$q_doc:meta])* fn $question:ident($($q_arg:ident: $q_type:ty),*) -> $q_result:ty;)* }
    ) => {
        /// A state, for a plugin that looks at it and leaves its path as it is.
        pub trait View {
            $($(#[$r_doc])* fn $read(&self, $($r_arg: $r_type),*) -> $r_result;)*
            $($(#[$u_doc])* fn $use(&mut self, $($u_arg: $u_type),*) -> $u_result;)*

            /// The whole state. A plugin in a dylib cannot have it.
            fn linked_state(&self) -> Option<&State>;
            #[doc(hidden)]
            fn cell(&self) -> Option<&DataCell>;
            #[doc(hidden)]
            fn cell_mut(&mut self) -> &mut DataCell;
        }

        /// A state, for a plugin that may change it, fork it and end it.
        pub trait Host: View {
            $($(#[$c_doc])* fn $change(&mut self, $($c_arg: $c_type),*) -> $c_result;)*
            $($(#[$q_doc])* fn $question(&mut self, $($q_arg: $q_type),*) -> Result<$q_result, Interrupt>;)*
        }
    };
}

services!(declare);

macro_rules! state_data {
    ($($object:ident)*) => {$(
        impl dyn $object + '_ {
            /// The plugin's data for this state, if it has made any.
            ///
            /// # Panics
            ///
            /// If its data is not a `T`.
            pub fn data<T: StateData>(&self) -> Option<&T> {
                self.cell()?.get()
            }

            /// The plugin's data for this state, to change it. A plugin has one type of data.
            ///
            /// # Panics
            ///
            /// If its data is not a `T`.
            pub fn data_mut<T: StateData>(&mut self) -> &mut T {
                self.cell_mut().get_mut()
            }
        }
    )*};
}

state_data!(View Host);

impl dyn Host + '_ {
    /// Makes a choice and logs it. A path that is being retraced gets the logged choice, and `choose` is not called.
    pub fn decide(&mut self, choose: impl FnOnce(&mut dyn View) -> u64) -> u64 {
        let choice = self.recorded_choice().unwrap_or_else(|| choose(self));
        self.record_choice(choice);
        choice
    }
}
