//! A safe handle on one Boolector instance.
//!
//! This calls the C API itself, because the `boolector` crate's wrapper offers no way to stop a query on request.

#![allow(unsafe_code)]

// Nothing of it is called from Rust, but Boolector needs it linked.
extern crate cadical;

use std::ffi::{CStr, CString, c_void};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};

use boolector_sys::*;

pub(super) struct Instance<'stop> {
    btor: *mut Btor,
    stop: &'stop AtomicBool,
}

/// A node, which lives as long as its instance.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    btor: *mut Btor,
    node: *mut BoolectorNode,
    instance: PhantomData<&'a ()>,
}

unsafe extern "C" fn should_stop(flag: *mut c_void) -> i32 {
    // SAFETY: `Instance::new` registers this with a flag that outlives the instance.
    unsafe { &*flag.cast::<AtomicBool>() }.load(Ordering::Relaxed).into()
}

impl<'stop> Instance<'stop> {
    pub fn new(stop: &'stop AtomicBool) -> Self {
        // SAFETY: the options are set on a fresh instance, and the callback only reads the flag.
        unsafe {
            let btor = boolector_new();
            boolector_set_opt(btor, BTOR_OPT_MODEL_GEN, 1);
            boolector_set_opt(btor, BTOR_OPT_AUTO_CLEANUP, 1);
            boolector_set_term(btor, Some(should_stop), std::ptr::from_ref(stop).cast_mut().cast());
            Self { btor, stop }
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn wrap(&self, node: *mut BoolectorNode) -> Bits<'_> {
        Bits { btor: self.btor, node, instance: PhantomData }
    }

    pub fn constant(&self, value: u64, width: u32) -> Bits<'_> {
        let digits = (0..width).rev().map(|bit| b'0' + (value.unbounded_shr(bit) & 1) as u8);
        let digits = CString::new(digits.collect::<Vec<u8>>()).expect("digits are not NUL");
        // SAFETY: the instance is alive, and copies the string.
        self.wrap(unsafe { boolector_const(self.btor, digits.as_ptr()) })
    }

    pub fn variable(&self, width: u32) -> Bits<'_> {
        // SAFETY: the instance is alive, and a variable needs no name.
        self.wrap(unsafe { boolector_var(self.btor, boolector_bitvec_sort(self.btor, width), std::ptr::null()) })
    }

    /// Whether all that was asserted can hold; nothing if the instance was stopped. Then reads `variables`.
    pub fn solve(&self, variables: &[Bits]) -> Option<Option<Vec<u8>>> {
        // SAFETY: the instance is alive.
        match unsafe { boolector_sat(self.btor) } {
            10 => Some(Some(variables.iter().map(|variable| variable.assignment() as u8).collect())),
            20 => Some(None),
            _ => None,
        }
    }
}

impl Drop for Instance<'_> {
    fn drop(&mut self) {
        // SAFETY: no `Bits` outlives the instance, and automatic cleanup releases their nodes.
        unsafe { boolector_delete(self.btor) }
    }
}

macro_rules! operations {
    ($($name:ident($($operand:ident),* $(; $($number:ident),*)?) = $function:ident;)*) => {$(
        pub fn $name(self $(, $operand: Self)* $($(, $number: u32)*)?) -> Self {
            // SAFETY: the instance is alive. Boolector checks that the operands are its own and that their widths fit.
            let node = unsafe { $function(self.btor, self.node $(, $operand.node)* $($(, $number)*)?) };
            Self { node, ..self }
        }
    )*};
}

impl Bits<'_> {
    operations! {
        not() = boolector_not;
        neg() = boolector_neg;
        add(b) = boolector_add;
        sub(b) = boolector_sub;
        mul(b) = boolector_mul;
        udiv(b) = boolector_udiv;
        urem(b) = boolector_urem;
        sdiv(b) = boolector_sdiv;
        srem(b) = boolector_srem;
        and(b) = boolector_and;
        or(b) = boolector_or;
        xor(b) = boolector_xor;
        shl(b) = boolector_sll;
        lshr(b) = boolector_srl;
        ashr(b) = boolector_sra;
        equals(b) = boolector_eq;
        ult(b) = boolector_ult;
        ule(b) = boolector_ulte;
        slt(b) = boolector_slt;
        concat(low) = boolector_concat;
        select(then, otherwise) = boolector_cond;
        slice(; high, low) = boolector_slice;
        zero_extend_by(; bits) = boolector_uext;
        sign_extend_by(; bits) = boolector_sext;
    }

    pub fn assert(self) {
        // SAFETY: the instance is alive.
        unsafe { boolector_assert(self.btor, self.node) }
    }

    /// The value in the model that was just found, with zero for the bits that do not matter.
    fn assignment(self) -> u64 {
        // SAFETY: the instance is alive, and the string is read before it is freed.
        unsafe {
            let text = boolector_bv_assignment(self.btor, self.node);
            let digits = CStr::from_ptr(text).to_bytes();
            let value = digits.iter().fold(0, |value, &digit| value << 1 | u64::from(digit == b'1'));
            boolector_free_bv_assignment(self.btor, text);
            value
        }
    }
}
