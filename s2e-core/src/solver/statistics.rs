//! Counts of what the solver did.

use std::ops::AddAssign;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Queries that got past the stages `byte_sets`, `clauses` and `model`, which are too quick to be worth timing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timed {
    /// How many there were.
    pub queries: u64,
    /// How long they took together.
    pub time: Duration,
}

impl AddAssign for Timed {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        (self.queries, self.time) = (self.queries.saturating_add(other.queries), self.time.saturating_add(other.time));
    }
}

macro_rules! statistics {
    ($($(#[$doc:meta])* $stage:ident,)*) => {
        /// How many queries each stage of the solver answered.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Statistics {
            $($(#[$doc])* pub $stage: u64,)*
            /// The time spent waiting for Boolector.
            pub boolector_time: Duration,
        }

        impl Statistics {
            /// Each stage's name and count, from the cheapest.
            pub fn stages(&self) -> Vec<(&'static str, u64)> {
                vec![$((stringify!($stage), self.$stage)),*]
            }

            /// All queries.
            pub fn queries(&self) -> u64 {
                0 $(+ self.$stage)*
            }

            /// What was added to `earlier`.
            pub(crate) fn since(&self, earlier: &Self) -> Self {
                Self {
                    $($stage: self.$stage - earlier.$stage,)*
                    boolector_time: self.boolector_time - earlier.boolector_time,
                }
            }
        }

        impl AddAssign for Statistics {
            fn add_assign(&mut self, other: Self) {
                $(self.$stage += other.$stage;)*
                self.boolector_time += other.boolector_time;
            }
        }
    };
}

statistics! {
    /// By the sets of values that single bytes may take.
    byte_sets,
    /// By the values that earlier conditions left to the same term.
    clauses,
    /// By the current model, with at most the bytes changed that the query names.
    model,
    /// By following choices down to single bytes.
    choices,
    /// By known bits and ranges.
    ranges,
    /// By the order between terms.
    orderings,
    /// By an earlier answer.
    cache,
    /// By trying every assignment.
    enumeration,
    /// By editing the model.
    search,
    /// By eliminating the numbers of linear inequalities.
    inequalities,
    /// By solving linear equations over bits.
    linear,
    /// By splitting into cases.
    cases,
    /// By Boolector.
    boolector,
    /// By none: the query timed out, was cancelled or was too large.
    unknown,
}
