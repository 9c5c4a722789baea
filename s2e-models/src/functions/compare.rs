//! Comparisons.

use s2e_core::Term;
use s2e_core::memory::Access;

use crate::call::{Call, Reply, byte_at, require, unlimited};
use crate::concrete::Comparison as Kind;
use crate::verdict::{CLASSES, Verdict, pack};

pub fn memcmp(call: &mut Call) -> Reply {
    compare(call, Kind::Memory, true)
}

pub fn strcmp(call: &mut Call) -> Reply {
    compare(call, Kind::String, false)
}

pub fn strncmp(call: &mut Call) -> Reply {
    compare(call, Kind::String, true)
}

pub fn strcasecmp(call: &mut Call) -> Reply {
    compare(call, Kind::Caseless, false)
}

pub fn strncasecmp(call: &mut Call) -> Reply {
    compare(call, Kind::Caseless, true)
}

fn compare(call: &mut Call, kind: Kind, has_limit: bool) -> Reply {
    let starts = [call.pointer(0)?, call.pointer(1)?];
    let limit = if has_limit { call.argument(2, 64)? } else { unlimited() };
    match kind {
        Kind::String => {}
        Kind::Caseless => call.require_plain_locale()?,
        // It may read all the bytes, also after a difference.
        Kind::Memory => {
            let room = starts.iter().filter_map(|&start| call.room(start, Access::Read)).map(|(room, _)| room).min();
            call.insist(&limit.ule(room.unwrap_or(0)))?;
        }
    }

    let verdicts = call.verdicts()?;
    require(kind == Kind::Memory || verdicts.iter().all(|&verdict| verdict == verdicts[0]))?;
    let classes = || CLASSES.iter().map(|class| class.0).zip(verdicts).rev();
    let by_size =
        |larger, (most, verdict)| Term::ite(&limit.ule(most), &Term::boolean(verdict == Verdict::Sign), &larger);
    let is_sign = classes().fold(Term::boolean(false), by_size);
    let differ =
        |a: &Term, b: &Term| Term::ite(&is_sign, &Verdict::Sign.of_bytes(a, b), &Verdict::Difference.of_bytes(a, b));
    let mut pairs = Vec::new();
    let end = call.scan(&limit, |memory, index| {
        let [a, b] = starts.map(|start| byte_at(memory, start, index).map(|byte| kind.fold(byte)));
        let (a, b) = (a?, b?);
        let stop = a.not_equals(&b) | kind.ends_both(&a, &b);
        pairs.push((a, b));
        Ok(stop)
    })?;
    // With a choice for each reason to stop, a test for zero unfolds into a conjunction.
    let zero = Term::constant(0, 9);
    let order = end.stops_backwards().fold(zero.clone(), |later, (index, _)| {
        let Some((a, b)) = pairs.get(index) else { return later };
        let equal = Term::ite(&kind.ends_both(a, b), &zero, &later);
        let here = Term::ite(&a.equals(b), &equal, &differ(a, b));
        Term::ite(&limit.ule(index as u64), &zero, &here)
    });
    let packed = |others: Term, (size, _): (u64, Verdict)| match starts.map(|start| call.bytes(start, size as usize)) {
        [Ok(a), Ok(b)] => Term::ite(&limit.equals(size), &(pack(&a) - pack(&b)), &others),
        _ => others,
    };
    Ok(classes().filter(|&(_, verdict)| verdict == Verdict::Packed).fold(order.sign_extend(32), packed))
}

impl Kind {
    fn fold(self, byte: Term) -> Term {
        if self == Self::Caseless {
            Term::ite(&(&byte - u64::from(b'A')).ult(26), &(&byte | 0x20), &byte)
        } else {
            byte
        }
    }

    /// Whether two bytes that are equal end the comparison.
    fn ends_both(self, a: &Term, b: &Term) -> Term {
        match self {
            Self::Memory => Term::boolean(false),
            _ if b.as_constant().is_some() => b.equals(0),
            _ => a.equals(0),
        }
    }
}
