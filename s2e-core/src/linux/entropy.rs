//! The guest's randomness: the same in every run, and recognisable, so that no input gets credit for guessing it.
//!
//! The stream's 32-bit words are a permutation of their positions. Undoing the permutation tells in a few
//! instructions whether a word was handed out.

const SEED: u32 = 0x9e37_79b9;
const MULTIPLIERS: [u32; 2] = [0x85eb_ca6b, 0xc2b2_ae35];
const INVERSES: [u32; 2] = [inverse(MULTIPLIERS[0]), inverse(MULTIPLIERS[1])];

/// Only so many words count as secrets on their own. With more, ordinary 32-bit constants would be among them.
const MOST_SHORT_SECRETS: u32 = 256;

/// The first eight bytes, of which a libc makes its stack canary.
const FIRST: u64 = (word_at(1) as u64) << 32 | word_at(0) as u64;
const GLIBC_CANARY: u64 = FIRST & !0xff;
const MUSL_CANARY: u64 = FIRST & !0xff00;

/// The inverse of an odd number modulo 2³², by Newton's method.
const fn inverse(odd: u32) -> u32 {
    let mut guess = odd;
    while guess.wrapping_mul(odd) != 1 {
        guess = guess.wrapping_mul(2u32.wrapping_sub(guess.wrapping_mul(odd)));
    }
    guess
}

/// Its own inverse.
const fn fold(word: u32) -> u32 {
    word ^ word >> 16
}

const fn word_at(position: u32) -> u32 {
    fold(fold(fold(position ^ SEED).wrapping_mul(MULTIPLIERS[0])).wrapping_mul(MULTIPLIERS[1]))
}

fn position_of(word: u32) -> u32 {
    fold(fold(fold(word).wrapping_mul(INVERSES[1])).wrapping_mul(INVERSES[0])) ^ SEED
}

#[derive(Clone, Copy, Default)]
pub(super) struct Entropy {
    /// How many words were handed out. It is even, so that every request starts a 64-bit word.
    used: u32,
}

impl Entropy {
    pub fn take(&mut self, count: u64) -> Vec<u8> {
        let bytes = self.peek(count);
        self.skip(count);
        bytes
    }

    pub fn skip(&mut self, count: u64) {
        self.used = self.used.wrapping_add(count.div_ceil(8) as u32 * 2);
    }

    pub fn peek(self, count: u64) -> Vec<u8> {
        let words = (0..).map(|offset| word_at(self.used.wrapping_add(offset)));
        words.flat_map(u32::to_le_bytes).take(count as usize).collect()
    }

    #[inline]
    pub fn is_secret(self, word: u64, width: u32) -> bool {
        let position = position_of(word as u32);
        match width {
            32 if word == GLIBC_CANARY & 0xffff_ffff => self.used > 0,
            32 => position < self.used.min(MOST_SHORT_SECRETS),
            64 if word == GLIBC_CANARY || word == MUSL_CANARY => self.used > 0,
            64 => position < self.used && word >> 32 == u64::from(word_at(position + 1)),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_secret_once_handed_out() {
        let mut entropy = Entropy::default();
        let bytes = entropy.take(16);
        let word = |bytes: &[u8]| u64::from_le_bytes(*bytes.first_chunk().unwrap());
        let (first, second, third) = (word(&bytes), word(&bytes[8..]), word(&entropy.peek(8)));
        for secret in [first, first & !0xff, first & !0xff00, second] {
            assert!(entropy.is_secret(secret, 64));
        }
        assert!(entropy.is_secret(second >> 32, 32));
        assert!(!entropy.is_secret(third, 64) && !entropy.is_secret(second ^ 1 << 40, 64));
        entropy.take(8);
        assert!(entropy.is_secret(third, 64));
    }

    #[test]
    fn small_numbers_are_never_secret() {
        let mut entropy = Entropy::default();
        entropy.take(1 << 20);
        assert!(!(-70_000..70_000i32).any(|number| entropy.is_secret((number as u32).into(), 32)));
    }
}
