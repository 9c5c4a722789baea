//! The guest's merge groups.

use s2e_core::Interrupt;
use s2e_core::plugin::{Host, Plugin};

/// Takes the commands of S2E's `MergingSearcher`: a word of eight bytes that is 1 to begin a group and 0 to end it.
pub struct MergeGroups;

impl Plugin for MergeGroups {
    fn name(&self) -> &str {
        crate::names::MERGE_GROUPS
    }

    fn on_command(&mut self, host: &mut dyn Host, address: u64, size: u64) -> Result<bool, Interrupt> {
        let Some(begins) = host.load(address, 8).ok().filter(|_| size == 8) else { return Ok(false) };
        let begins = host.pin(&begins)? != 0;
        host.set_merge_group(begins);
        Ok(true)
    }
}
