//! What `scanf` makes of its input. Each directive that can fail is a fork; lengths and values are not.

use s2e_core::{Term, Value};

use super::scan_format::{Directive, Kind, parse};
use super::source::{Source, any_byte, is, is_in, is_space};
use super::{Arguments, EINVAL, ERANGE, Integer, Rest};
use crate::call::{Call, Reply, require};
use crate::libc::{Flavour, Part};
use crate::position::Position;
use crate::terms::{byte, word};

/// Stands for the value that `errno` had before the call.
const UNCHANGED: u8 = u8::MAX;

enum Failure {
    /// The input has ended.
    Input,
    /// The input does not match.
    Matching,
}

/// What a call has come to.
pub struct Scanned {
    pub result: Term,
    /// The first byte that it has not used.
    pub position: Position,
    /// The condition that it has tried to read past the last byte.
    pub has_seen_end: Term,
}

struct Scanner<'a> {
    source: &'a Source,
    /// Where the call began.
    origin: Term,
    position: Position,
    flavour: Flavour,
    has_seen_end: Term,
    errno: Term,
    /// glibc notes `errno` when it first meets the end, and puts that back each time it meets the end again.
    errno_at_end: Term,
    /// The format has had a space that no input was skipped for yet.
    owes_spaces: bool,
}

/// Scans `source` from `start` on, by the format that is the argument at `position`. Each target must pass `check`.
pub fn scan(
    call: &mut Call,
    source: &Source,
    start: Position,
    position: usize,
    rest: Rest,
    check: impl Fn(&mut Call, &Term) -> Reply<()>,
) -> Reply<Scanned> {
    let format = call.pointer(position)?;
    let directives = parse(&call.concrete_string(format)?, call.word_bits())?;
    let mut arguments = Arguments::after(&call.glance(), position, rest)?;
    call.require_plain_locale()?;
    let mut scanner = Scanner {
        source,
        origin: start.to_term(),
        position: start,
        flavour: call.flavour()?,
        has_seen_end: Term::boolean(false),
        errno: byte(UNCHANGED),
        errno_at_end: byte(UNCHANGED),
        owes_spaces: false,
    };
    let (mut assigned, mut failure) = (0, None);
    for directive in &directives {
        failure = match directive {
            Directive::Space => {
                scanner.owes_spaces = true;
                None
            }
            Directive::Literal(wanted) => scanner.literal(call, *wanted)?,
            Directive::Conversion { kind, width, assigns } => {
                let target = assigns.then(|| arguments.take(&call.glance(), call.word_bits())).transpose()?;
                target.iter().try_for_each(|target| check(call, &target.to_term(64)))?;
                let failure = scanner.convert(call, kind, *width, target)?;
                assigned += u64::from(failure.is_none() && *assigns && !matches!(kind, Kind::Count { .. }));
                failure
            }
        };
        if failure.is_some() {
            break;
        }
    }
    if failure.is_none() && scanner.owes_spaces {
        scanner.skip_spaces(call, false)?;
    }
    call.set_errno(&scanner.errno.not_equals(u64::from(UNCHANGED)), &scanner.errno)?;
    let result = if assigned == 0 && matches!(failure, Some(Failure::Input)) { u64::MAX } else { assigned };
    Ok(Scanned { result: Term::constant(result, 32), position: scanner.position, has_seen_end: scanner.has_seen_end })
}

impl Scanner<'_> {
    fn is_at_end(&self, call: &Call) -> Reply {
        Ok(!self.source.sees(call, &self.position, any_byte)?)
    }

    /// Notes a read that finds the end where `is_end` holds.
    fn look(&mut self, is_end: &Term) {
        if self.flavour == Flavour::Glibc {
            self.errno = Term::ite(&self.has_seen_end, &self.errno_at_end, &self.errno);
            self.errno_at_end = self.errno.clone();
        }
        self.has_seen_end = &self.has_seen_end | is_end;
    }

    /// Reads on from a byte that must be there.
    fn look_ahead(&mut self, call: &mut Call) -> Reply<Option<Failure>> {
        let is_end = call.branch(&self.is_at_end(call)?)?;
        self.look(&Term::boolean(is_end));
        if !is_end {
            self.has_seen_end = Term::boolean(false);
        }
        Ok(is_end.then_some(Failure::Input))
    }

    fn skip_spaces(&mut self, call: &Call, is_for_conversion: bool) -> Reply<()> {
        self.position = self.source.skip_while(call, &self.position, is_space)?;
        self.owes_spaces = false;
        let is_end = self.is_at_end(call)?;
        if is_for_conversion && self.flavour == Flavour::Glibc {
            // Here glibc has `errno` at zero for the while.
            self.errno_at_end = Term::ite(&self.has_seen_end, &self.errno_at_end, &byte(0));
            self.has_seen_end = &self.has_seen_end | is_end;
        } else {
            self.look(&is_end);
        }
        Ok(())
    }

    fn literal(&mut self, call: &mut Call, wanted: u8) -> Reply<Option<Failure>> {
        if self.owes_spaces {
            self.skip_spaces(call, false)?;
        }
        if !call.branch(&self.source.sees(call, &self.position, is(wanted))?)? {
            return Ok(self.look_ahead(call)?.or(Some(Failure::Matching)));
        }
        self.position = self.position.advanced(1);
        self.has_seen_end = Term::boolean(false);
        Ok(None)
    }

    fn convert(
        &mut self,
        call: &mut Call,
        kind: &Kind,
        width: Option<usize>,
        target: Option<Value>,
    ) -> Reply<Option<Failure>> {
        if self.owes_spaces || matches!(kind, Kind::Integer { .. } | Kind::Word) {
            self.skip_spaces(call, true)?;
        }
        if !matches!(kind, Kind::Count { .. })
            && let Some(failure) = self.look_ahead(call)?
        {
            return Ok(Some(failure));
        }
        let width = width.or(matches!(kind, Kind::Characters).then_some(1));
        let (start, field) = (self.position.clone(), self.source.field(&self.position, width));
        let (value, bits) = match *kind {
            Kind::Count { bits } => (start.to_term() - &self.origin, bits),
            Kind::Integer { base, is_signed, bits } => match self.integer(call, &field, base, is_signed, bits)? {
                Some(value) => (value, bits),
                None => return Ok(Some(Failure::Matching)),
            },
            _ => return self.text(call, &field, kind, width, target),
        };
        target.map_or(Ok(()), |target| call.store(&target, bits as usize / 8, &value.extract(0, bits)))?;
        Ok(None)
    }

    /// The condition that the byte at the position is missing, although `field` would take it.
    fn runs_dry(&self, call: &Call, field: &Source) -> Reply {
        Source::at(&self.position, |index| Ok(field.is_in_field(index) & !self.source.passes(call, index, any_byte)?))
    }

    fn integer(
        &mut self,
        call: &mut Call,
        field: &Source,
        base: u64,
        is_signed: bool,
        bits: u32,
    ) -> Reply<Option<Term>> {
        let integer = Integer::read(call, field, &self.position, base)?;
        let (is_glibc, is_bare) = (self.flavour == Flavour::Glibc, call.branch(&integer.has_bare_prefix)?);
        // The `x` cannot be put back. musl then fails, an older glibc takes a zero, and later ones differ among them.
        require(!is_bare || call.libc.part(Part::C23Strtol).is_none())?;
        self.position = integer.end.advanced(is_bare.into());
        // glibc looks at the byte after a number even where the field has no room for it.
        self.look(&if is_glibc { self.is_at_end(call)? } else { self.runs_dry(call, field)? });
        if is_bare {
            return Ok(is_glibc.then(|| word(0)));
        } else if !call.branch(&integer.has_digits)? {
            self.errno = if is_glibc { self.errno.clone() } else { byte(EINVAL) };
            return Ok(None);
        }
        let width = if is_glibc { bits.max(call.word_bits()) } else { 64 };
        let (value, overflows) = integer.saturating(call, field, is_signed && is_glibc, width)?;
        self.errno = Term::ite(&overflows, &byte(ERANGE), &self.errno);
        Ok(Some(value))
    }

    fn text(
        &mut self,
        call: &mut Call,
        field: &Source,
        kind: &Kind,
        width: Option<usize>,
        target: Option<Value>,
    ) -> Reply<Option<Failure>> {
        let takes = |byte: &Term| match kind {
            Kind::Set(members) => is_member(byte, members),
            Kind::Word => !is_space(byte),
            _ => any_byte(byte),
        };
        if matches!(kind, Kind::Set(_)) && !call.branch(&field.sees(call, &self.position, takes)?)? {
            return Ok(Some(Failure::Matching));
        }
        let end = field.skip_while(call, &self.position, takes)?;
        let start = std::mem::replace(&mut self.position, end);
        let (runs_dry, is_block) = (self.runs_dry(call, field)?, matches!(kind, Kind::Characters));
        if is_block && width != Some(1) {
            // The libraries disagree on whether a part of a block is a match.
            call.insist(&!&runs_dry)?;
        } else if !is_block {
            self.look(&runs_dry);
        }
        if let Some(target) = target {
            let text = field.between(call, &start, &self.position, width.unwrap_or(usize::MAX))?;
            let text = if is_block { crate::Text::whole(text.bytes().to_vec()) } else { text.terminated() };
            call.write(&target.to_term(64), &text)?;
        }
        Ok(None)
    }
}

fn is_member(byte: &Term, members: &[bool; 256]) -> Term {
    let values: Vec<u8> = (0..=u8::MAX).filter(|&value| members[usize::from(value)]).collect();
    Term::any(values.chunk_by(|a, b| a + 1 == *b).map(|run| is_in(byte, run[0]..=run[run.len() - 1])))
}
