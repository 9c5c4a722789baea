//! Work units: waiting states in a form that can go to another thread, process, machine or day.
//!
//! A unit is a state's log of decisions and its model. A [`Worker`] rebuilds a [`Batch`] of them from its own first
//! states without the solver, explores, and turns what is left into units again. Who gets which batch, and what becomes
//! of the results, is the business of [`run`](crate::run).

mod messages;
mod resumable;
#[cfg(test)]
mod tests;
mod unit;
pub(crate) mod wire;
mod worker;

pub(crate) use messages::{Account, Discoveries, Ids, Sections, Sights};
pub(crate) use unit::Batch;
pub(crate) use worker::Worker;
