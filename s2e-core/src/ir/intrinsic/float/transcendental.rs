//! The transcendental instructions of the x87 unit.
//!
//! No manual defines their last bits, and those differ between vendors. So the host's CPU computes them, and a test
//! replays where it was made.

#![allow(unsafe_code)]

use super::extended::Answer;

/// One result of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transcendental {
    Sine,
    Cosine,
    /// The two results of `fsincos`, which need not be those of `fsin` and `fcos`.
    PairedSine,
    PairedCosine,
    /// The two results of `fptan`.
    Tangent,
    TangentDivisor,
    /// The angle of the point with the operands as its coordinates.
    Angle,
    /// Two to the power of the first operand, less one.
    PowerLessOne,
    /// The second operand times the binary logarithm of the first.
    Logarithm,
    LogarithmOfOneMore,
}

/// The exceptions, as flags of the status word and as masks of the control word.
const EXCEPTIONS: u16 = 0x3f;
/// C1, which says that the result was rounded up, and C2, which says that the operand is out of range.
const CODES: u16 = 0x600;

impl Transcendental {
    /// Whether it leaves an operand of 2⁶³ or more alone, and says so in C2.
    pub fn has_range(self) -> bool {
        !matches!(self, Self::Angle | Self::PowerLessOne | Self::Logarithm | Self::LogarithmOfOneMore)
    }

    pub(super) fn apply(self, operands: [[u64; 2]; 2], control_word: u64) -> Answer {
        let (mut stack, mut words) = (operands, [control_word as u16 | EXCEPTIONS, 0]);
        macro_rules! on_host {
            ($instruction:literal) => {
                // SAFETY: it uses only the two arrays and the x87 unit, whose stack it finds and leaves empty, and whose
                // control word it restores. Every exception is masked.
                unsafe {
                    std::arch::asm!(
                        "fnstcw [{words} + 2]", "fninit", "fldcw [{words}]",
                        "fld tbyte ptr [{stack} + 16]", "fld tbyte ptr [{stack}]",
                        $instruction,
                        "fnstsw [{words}]",
                        "fstp tbyte ptr [{stack}]", "fstp tbyte ptr [{stack} + 16]",
                        "fninit", "fldcw [{words} + 2]",
                        words = in(reg) words.as_mut_ptr(), stack = in(reg) stack.as_mut_ptr(),
                        out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                        out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                        options(nostack),
                    )
                }
            };
        }
        match self {
            Self::Sine => on_host!("fsin"),
            Self::Cosine => on_host!("fcos"),
            Self::PairedSine | Self::PairedCosine => on_host!("fsincos"),
            Self::Tangent | Self::TangentDivisor => on_host!("fptan"),
            Self::Angle => on_host!("fpatan"),
            Self::PowerLessOne => on_host!("f2xm1"),
            Self::Logarithm => on_host!("fyl2x"),
            Self::LogarithmOfOneMore => on_host!("fyl2xp1"),
        }
        let [significand, head] = stack[usize::from(matches!(self, Self::PairedSine | Self::Tangent))];
        ([significand, head & 0xffff], (words[0] & (EXCEPTIONS | CODES)).into())
    }
}
