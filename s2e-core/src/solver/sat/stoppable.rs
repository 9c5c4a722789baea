//! A Boolector instance that another thread can stop without touching it.
//!
//! The binding can only change a timeout, which also rewrites Boolector's callback pointers, with no lock against the
//! thread that is calling them. So the callback is set here, once, and reads a flag.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use boolector::Btor;

/// What an instance shares with the thread that waits for it.
#[derive(Default)]
pub(super) struct Leash {
    pub is_stopped: AtomicBool,
    /// How often the instance has looked at that. It measures the search without a clock.
    pub polls: AtomicU64,
}

/// Runs `work` on a new instance, whose queries give up once `stop` says so.
pub(super) fn with_stoppable(stop: &Leash, work: impl FnOnce(&Btor)) {
    let btor = Btor::new();
    let raw = raw_instance(&btor).expect("the pinned binding prints the address of its instance");
    // SAFETY: `raw` is the live instance of `btor`, which no other thread knows, and `stop` outlives it.
    unsafe { boolector_sys::boolector_set_term(raw, Some(is_stopped), ptr::from_ref(stop).cast_mut().cast()) };
    work(&btor);
}

/// The binding gives its pointer away only in its debug text, `<btor 0x55d0c0de>`. Its version is pinned for that.
fn raw_instance(btor: &Btor) -> Option<*mut boolector_sys::Btor> {
    let text = format!("{btor:?}");
    let digits = text.strip_prefix("<btor 0x")?.strip_suffix('>')?;
    usize::from_str_radix(digits, 16).ok().map(ptr::with_exposed_provenance_mut)
}

/// # Safety
/// `leash` must point to a live [`Leash`].
unsafe extern "C" fn is_stopped(leash: *mut c_void) -> i32 {
    // SAFETY: the caller's promise.
    let leash = unsafe { &*leash.cast::<Leash>() };
    leash.polls.fetch_add(1, Ordering::Relaxed);
    leash.is_stopped.load(Ordering::Relaxed).into()
}
