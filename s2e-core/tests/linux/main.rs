//! The emulated Linux against the real one: programs run in both, and must do the same.

mod kernel;
mod loading;
mod support;
mod symbols;
