//! Workflows through the library, on a model so small that each expected figure can be worked out by hand.

mod exploring;
mod modules;
mod reading;
mod scheduling;
mod toy;
