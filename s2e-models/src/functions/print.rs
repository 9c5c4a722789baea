//! The `printf` family, and the other functions that write to a stream.

use s2e_core::Term;
use s2e_core::memory::Access;
use s2e_core::plugin::Glance;

use crate::call::{Call, Reply, unlimited};
use crate::format::print::Printout;
use crate::format::{Piece, Rest};
use crate::libc::{Flavour, Libc, Part};
use crate::stream::{self, Stream};
use crate::terms::word;
use crate::text::Text;

pub fn has_concrete_position(glance: &Glance, libc: &Libc, to: Stream) -> Option<()> {
    stream::has_concrete_position(glance, stream::find(glance, libc, to, Part::Stdout)?).then_some(())
}

pub fn is_concrete_printf(glance: &Glance, libc: &Libc, to: Stream, format: usize, rest: Rest) -> Option<()> {
    has_concrete_position(glance, libc, to).and_then(|()| Printout::is_concrete(glance, format, rest))
}

pub fn is_concrete_sprintf(glance: &Glance, limit: Option<usize>, format: usize, rest: Rest) -> Option<()> {
    glance.number(0, 64).and(glance.number(limit.unwrap_or(0), 64))?;
    Printout::is_concrete(glance, format, rest)
}

/// `format` is the position of the format among the arguments.
pub fn printf(call: &mut Call, to: Stream, format: usize, rest: Rest) -> Reply {
    let (stream, printout) = (call.stream(to, Part::Stdout)?, Printout::of(call, format, rest)?);
    let pieces = printout.render(call)?.pieces;
    stream::write(call, stream, &pieces)?;
    Ok(Piece::total(&pieces).extract(0, 32))
}

/// The positions of the arguments: of the size that `snprintf` keeps to, of the one that `_chk` checks, of the format.
pub fn sprintf(call: &mut Call, limit: Option<usize>, size: Option<usize>, format: usize, rest: Rest) -> Reply {
    let printout = Printout::of(call, format, rest)?;
    let (target, rendered) = (call.argument(0, 64)?, printout.render(call)?);
    let mut text = rendered.pieces.iter().fold(Text::whole(Vec::new()), |text, piece| text.followed_by(&piece.text));
    let total = text.length().extract(0, 32);
    if let Some(limit) = limit.map(|position| call.argument(position, 64)).transpose()? {
        call.fortify(&limit, size)?;
        // musl refuses a size that its result could not hold.
        call.insist(&limit.ule(i32::MAX as u64))?;
        if call.branch(&limit.equals(0))? {
            return Ok(total);
        }
        text = text.truncated(&(limit - 1));
    }
    let text = text.terminated();
    call.fortify(text.length(), size.filter(|_| limit.is_none()))?;
    for (source, length) in &rendered.sources {
        call.insist_apart(&target, text.length(), &word(*source), length)?;
    }
    call.write(&target, &text)?;
    Ok(total)
}

/// Writes the string of the first argument and then `ending`, and gives the number of bytes.
fn put_string(call: &mut Call, to: Stream, ending: &[u8]) -> Reply {
    let (stream, string) = (call.stream(to, Part::Stdout)?, call.pointer(0)?);
    let pieces = [call.string(string, &unlimited())?, ending.into()].map(Piece::plain);
    stream::write(call, stream, &pieces)?;
    Ok(Piece::total(&pieces).extract(0, 32))
}

pub fn puts(call: &mut Call) -> Reply {
    let count = put_string(call, None, b"\n")?;
    Ok(if call.flavour()? == Flavour::Glibc { count } else { word(0) })
}

pub fn fputs(call: &mut Call) -> Reply {
    put_string(call, Some(1), b"")?;
    Ok(word((call.flavour()? == Flavour::Glibc).into()))
}

pub fn putc(call: &mut Call, to: Stream) -> Reply {
    let stream = call.stream(to, Part::Stdout)?;
    let byte = call.argument(0, 8)?;
    stream::write(call, stream, &[Piece::plain(Text::whole(vec![byte.clone()]))])?;
    Ok(byte)
}

/// The function inside libc that `fwrite` and all other output goes through. Its arguments are at these positions.
pub fn put_bytes(call: &mut Call, [stream, bytes, count]: [usize; 3]) -> Reply {
    let stream = call.pointer(stream)?;
    let (bytes, count): (u64, Term) = (call.pointer(bytes)?, call.argument(count, 64)?);
    // A large write goes straight to the kernel, which answers a bad pointer with an error and no signal.
    call.insist(&count.ule(call.room(bytes, Access::Read).map_or(0, |(room, _)| room)))?;
    let most = call.span(&count, std::iter::empty())?;
    stream::write(call, stream, &[Piece::plain(Text::new(call.bytes(bytes, most)?, &count))])?;
    Ok(count)
}
