//! A plugin that makes allocations fail, to explore the error handling that no input reaches.
//!
//! ```sh
//! cargo build --release -p s2e-example-plugin
//! s2e run --plugin target/release/libs2e_example_plugin.so:function=malloc,failures=1 -- ./program
//! ```

use s2e_core::plugin::{Host, Json, Level, Options, Plugin, PluginResult, Setup, StateData, json};
use s2e_core::{Interrupt, Location, Verdict};

/// Forks at each call of some functions. On the new path the function is skipped, and gives null.
pub struct FaultInjector {
    functions: Vec<Location>,
    /// On one path.
    most_failures: u32,
    injected: u64,
}

/// How many calls have failed on a path.
#[derive(Clone, Default)]
struct Failures(u32);

impl StateData for Failures {}

impl FaultInjector {
    /// Takes `function`, any number of times, and `failures`. With no function it subscribes to nothing.
    pub fn new(options: &mut Options) -> PluginResult<Self> {
        let (functions, most_failures) = (options.all("function")?, options.get("failures")?.unwrap_or(1));
        Ok(Self { functions, most_failures, injected: 0 })
    }
}

impl Plugin for FaultInjector {
    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        for function in &self.functions {
            setup.watch(function.clone());
        }
        Ok(())
    }

    fn on_location(&mut self, host: &mut dyn Host, watch: usize) -> Result<Verdict, Interrupt> {
        // A handler that forks runs again on both sides, so it asks before it changes anything.
        let failures = host.data::<Failures>().map_or(0, |failures| failures.0);
        if failures >= self.most_failures || !host.fork()? {
            return Ok(Verdict::Continue);
        }
        host.data_mut::<Failures>().0 += 1;
        self.injected += u64::from(!host.is_retracing());
        host.log(Level::Info, &format!("{} fails", self.functions[watch]));
        host.mark_unreplayable();
        Ok(Verdict::Return(0.into()))
    }

    fn summary(&self) -> Option<Json> {
        Some(json!({ "injected": self.injected }))
    }
}

s2e_core::export_plugin!(FaultInjector::new);
