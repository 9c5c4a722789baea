//! Futexes.

use libc::{FUTEX_CMP_REQUEUE, FUTEX_REQUEUE, FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_WAKE, FUTEX_WAKE_BITSET};

use super::Call;
use super::time::UPTIME;
use crate::linux::failure::*;
use crate::linux::kernel::START_TIME;
use crate::linux::tasks::{Futex, Until, Wait};

const ALL_BITS: u32 = u32::MAX;

impl Call<'_, '_> {
    pub(super) fn futex(&mut self) -> Reply {
        let operation = self.int(1)?;
        let command = operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
        let has_bits = matches!(command, FUTEX_WAIT_BITSET | FUTEX_WAKE_BITSET);
        let bits = if has_bits { self.bits(5, 32)? as u32 } else { ALL_BITS };
        require(bits != 0, EINVAL)?;
        let futex = self.futex_in(0, operation)?;
        match command {
            FUTEX_WAIT | FUTEX_WAIT_BITSET => {
                let start = if operation & libc::FUTEX_CLOCK_REALTIME != 0 { START_TIME } else { UPTIME };
                self.wait_on(futex, bits, has_bits.then_some(start))
            }
            FUTEX_WAKE | FUTEX_WAKE_BITSET => self.int(2).map(|most| self.wake(futex, bits, most.max(1) as usize)),
            FUTEX_REQUEUE | FUTEX_CMP_REQUEUE => {
                let (woken, moved, other) = (self.int(2)?, self.int(3)?, self.futex_in(4, operation)?);
                require(woken >= 0 && moved >= 0, EINVAL)?;
                require(command == FUTEX_REQUEUE || self.futex_holds(5)?, EAGAIN)?;
                let woken = self.wake(futex, ALL_BITS, woken as usize);
                Ok(woken + self.kernel_mut().redirect_waiters(futex, bits, moved as usize, Until::Futex(other, bits)))
            }
            _ => Err(unsupported(format_args!("operation {command}"))),
        }
    }

    fn futex_in(&mut self, index: usize, operation: i32) -> Reply<Futex> {
        require(!self.reaches(&self.argument(index).truncate(2), 1)?, EINVAL)?;
        let address = self.pointer(index)?;
        Ok(self.machine.futex_at(address, operation & libc::FUTEX_PRIVATE_FLAG == 0))
    }

    /// Whether the futex in the first argument has the value of argument `index`.
    fn futex_holds(&mut self, index: usize) -> Reply<bool> {
        let address = self.pointer(0)?;
        let current = self.machine.memory.load(address, 4)?.to_term(32);
        self.branch(&current.equals(self.argument(index).to_term(32)))
    }

    fn wake(&mut self, futex: Futex, bits: u32, most: usize) -> u64 {
        if self.kernel().others.threads.is_empty() {
            return 0;
        }
        self.kernel_mut().redirect_waiters(futex, bits, most, Until::Now)
    }

    /// What joins a thread waits for this.
    pub(super) fn wake_one_at(&mut self, address: u64) {
        self.wake(self.machine.futex_at(address, true), ALL_BITS, 1);
    }

    /// With a `clock_start`, the timeout is a time on that clock.
    fn wait_on(&mut self, futex: Futex, bits: u32, clock_start: Option<u64>) -> Reply {
        let wait = match self.earlier_attempt() {
            Some(wait) if wait.until == Until::Now => return Ok(0),
            Some(wait) => *wait,
            None => {
                let time = self.optional(3)?.map(|address| self.duration(address, 1)).transpose()?;
                require(self.futex_holds(2)?, EAGAIN)?;
                let deadline = self.deadline(time.map(|time| clock_start.map_or(time, |it| self.time_until(time, it))));
                let until = Until::Futex(futex, bits);
                Wait { what: "on a futex", until, deadline, restarts: time.is_none(), ..Wait::default() }
            }
        };
        require(!self.has_passed(wait.deadline), ETIMEDOUT)?;
        self.block(wait)
    }
}
