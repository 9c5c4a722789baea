//! Keeps one instruction, such as the test of a loop, from making all the states of a run.

use rustc_hash::FxHashMap;
use s2e_core::plugin::{Events, Fork, Json, Options, Plugin, PluginResult, Setup, View, json};

const DEFAULT_LIMIT: u64 = 100;

/// Vetoes the forks at an address once it has had a number of them, counted over all paths.
pub struct ForkLimiter {
    most: u64,
    forks: FxHashMap<u64, u64>,
    vetoes: u64,
}

impl ForkLimiter {
    /// Allows `most` forks at each address.
    pub fn new(most: u64) -> Self {
        Self { most, forks: FxHashMap::default(), vetoes: 0 }
    }

    pub(crate) fn from_options(options: &mut Options) -> PluginResult<Self> {
        match options.get::<i64>("max")?.or(options.get("maxForkCount")?) {
            None => Ok(Self::new(DEFAULT_LIMIT)),
            Some(-1) => Ok(Self::new(u64::MAX)),
            Some(most) => Ok(Self::new(most.try_into().map_err(|_| "the limit is a count, or -1 for none")?)),
        }
    }
}

impl Plugin for ForkLimiter {
    fn name(&self) -> &str {
        crate::names::FORK_LIMITER
    }

    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        setup.subscribe(Events::FORK_VETO | Events::FORKS);
        Ok(())
    }

    fn allow_fork(&mut self, _: &mut dyn View, address: u64) -> bool {
        let is_allowed = self.forks.get(&address).copied().unwrap_or(0) < self.most;
        self.vetoes += u64::from(!is_allowed);
        is_allowed
    }

    fn on_fork(&mut self, _: &mut dyn View, fork: &Fork) {
        *self.forks.entry(fork.address).or_default() += u64::from(fork.other.is_some());
    }

    fn can_share(&self) -> bool {
        false
    }

    fn summary(&self) -> Option<Json> {
        Some(json!({ "vetoes": self.vetoes }))
    }
}
