//! `fgets` and the `scanf` family.

use s2e_core::Term;
use s2e_core::plugin::Glance;

use crate::call::{Call, Pass, Reply, require};
use crate::format::Rest;
use crate::format::scan::scan;
use crate::format::source::{Source, any_byte, is};
use crate::libc::{Libc, Part};
use crate::position::Position;
use crate::stream::{self, Input, Stream};
use crate::terms::word;
use crate::text::Text;

pub fn is_concrete_line(glance: &Glance, is_checked: bool) -> Option<()> {
    let shift = usize::from(is_checked);
    Input::is_concrete(
        glance,
        glance.number(2 + shift, 64)?,
        glance.number(1 + shift, 32)?.wrapping_sub(1),
        Some(b'\n'),
    )
}

pub fn is_concrete_buffer(glance: &Glance, libc: &Libc, from: Stream) -> Option<()> {
    Input::is_concrete(glance, stream::find(glance, libc, from, Part::Stdin)?, u64::MAX, None)
}

/// `is_checked` is for `__fgets_chk`, which has the size of the target before the other arguments.
pub fn fgets(call: &mut Call, is_checked: bool) -> Reply {
    let shift = usize::from(is_checked);
    let count = call.concrete_argument(1 + shift, 32).filter(|count| (2..1 << 31).contains(count)).ok_or(Pass::Real)?;
    require(!is_checked || call.concrete_argument(1, 64).is_some_and(|size| count <= size))?;
    let stream = call.pointer(2 + shift)?;
    let mut input = Input::open(call, stream, count - 1, Some(b'\n'))?;
    if !call.branch(&input.source.sees(call, &input.start, any_byte)?)? && !input.advance(call)? {
        return Ok(word(0));
    }
    let (target, line) = (call.argument(0, 64)?, take_line(call, input, count as usize - 1)?);
    call.write(&target, &line.terminated())?;
    Ok(target)
}

/// Takes a line of at most `most` bytes off `input`. It has a path for each buffer in which it may end.
fn take_line(call: &mut Call, mut input: Input, most: usize) -> Reply<Text> {
    let (origin, mut line) = (input.start.clone(), Text::whole(Vec::new()));
    loop {
        let field = input.source.field(&origin, Some(most));
        let newline = field.skip_while(call, &input.start, |byte| !is(b'\n')(byte))?;
        let runs_dry = |index| Ok(field.is_in_field(index) & !input.source.passes(call, index, any_byte)?);
        let goes_on = call.branch(&Source::at(&newline, runs_dry)?)?;
        let end = if goes_on { Position::fixed(input.size()) } else { field.skip_one(call, &newline, any_byte)? };
        line = line.followed_by(&field.line(call, &input.start, &end, most)?);
        if !goes_on {
            input.move_to(call, &end)?;
        }
        if !goes_on || !input.advance(call)? {
            return Ok(if line.most() > most { line.truncated(&word(most as u64)) } else { line });
        }
    }
}

pub fn sscanf(call: &mut Call, rest: Rest) -> Reply {
    let string = call.pointer(0)?;
    // libc may look for the terminator first.
    let text = call.string(string, &crate::unlimited())?;
    // A target inside the text changes what is still to be read. One that overflows into it from below lags behind.
    let is_outside = |call: &mut Call, target: &Term| call.insist(&(target - string).ugt(text.length()));
    Ok(scan(call, &Source::string(string), Position::fixed(0), 1, rest, is_outside)?.result)
}

pub fn fscanf(call: &mut Call, from: Stream, rest: Rest) -> Reply {
    let stream = call.stream(from, Part::Stdin)?;
    let input = Input::open(call, stream, u64::MAX, None)?;
    let scanned = scan(call, &input.source, input.start.clone(), from.is_some().into(), rest, |_, _| Ok(()))?;
    input.close(call, &scanned.position, &scanned.has_seen_end)?;
    Ok(scanned.result)
}
