//! What was covered: over time, by function and by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use maud::{Markup, html};

use super::parts::{amount, bar, counted, number, percent, seconds, table, text, unrecorded};
use crate::report::code::{Module, Share};
use crate::report::{Report, source_text};

const MOST_FILES: usize = 300;
/// Of all files together. The others have only the numbers of their lines.
const MOST_SOURCE_LINES: usize = 40_000;
/// A chart has this many units across and up.
const CHART_SIZE: f64 = 500.0;

/// How much of the program was covered, and what that is a share of.
pub fn headline(report: &Report) -> Option<(String, String)> {
    let program = report.code.program()?;
    let (lines, share) = (program.lines(), program.share());
    let (reached, all) = count_reached(lines.values().flat_map(BTreeMap::values));
    match all {
        0 => (share.size > 0).then(|| (percent(share.reached, share.size), "of the program's code".into())),
        _ => Some((percent(reached, all), format!("of {}", counted(all, "source line")))),
    }
}

fn count_reached<'a>(shares: impl Iterator<Item = &'a Share>) -> (u64, u64) {
    shares.fold((0, 0), |(reached, all), share| (reached + u64::from(share.reached > 0), all + 1))
}

pub fn section(report: &Report) -> Markup {
    let (mut room, end) = (MOST_SOURCE_LINES, super::duration(report));
    let libraries = Vec::from_iter(report.code.modules.iter().filter(|module| !module.is_program));
    unrecorded(report).unwrap_or_else(|| {
        html! {
            @if let Some(program) = report.code.program() {
                @let growth = program.growth();
                p {
                    "The paths ran " (extent(program.share())) " of the program's code."
                    @if let Some(&(last, _)) = growth.last() { " The last of it was new after " (seconds(last)) "." }
                }
                div.charts {
                    (chart("Bytes of the program reached", &growth, end, true))
                    @if report.history.progress.len() > 2 { (chart("Paths", &report.history.progress, end, false)) }
                }
                (module(program, &mut room))
            } @else {
                p { "No path got to the program's own code." }
            }
            @if !libraries.is_empty() { h3 { "Libraries and other programs" } }
            @for library in libraries {
                details.box {
                    summary { code { (text(&library.name)) } " " span.dim { (extent(library.share())) } }
                    (module(library, &mut room))
                }
            }
        }
    })
}

fn extent(Share { reached, size, .. }: Share) -> String {
    match size {
        0 => counted(reached, "byte"),
        _ => format!("{} of {} ({})", number(reached), counted(size, "byte"), percent(reached, size)),
    }
}

/// A count that grows with time, in steps or evenly from point to point.
fn chart(title: &str, points: &[(Duration, u64)], end: Duration, has_steps: bool) -> Markup {
    let (last, most) = points.last().copied().unwrap_or_default();
    let end = end.max(last);
    // Of the points in one column the last is drawn.
    let columns = BTreeMap::from_iter(points.iter().map(|&(time, count)| {
        let (x, y) = (time.div_duration_f64(end), 1.0 - count as f64 / most.max(1) as f64);
        ((x * CHART_SIZE) as u32, (y * CHART_SIZE) as u32)
    }));
    let step = |(x, y)| if has_steps { format!("H{x}V{y}") } else { format!("L{x} {y}") };
    let line = format!("M0 {CHART_SIZE}{}H{CHART_SIZE}", columns.into_iter().map(step).collect::<String>());
    html! {
        figure {
            figcaption { (title) span.dim { "0 to " (number(most)) } }
            svg viewBox=(format!("0 0 {CHART_SIZE} {CHART_SIZE}")) preserveAspectRatio="none" role="img" aria-label=(title) {
                path.area d=(format!("{line}V{CHART_SIZE}Z")) {}
                path.line d=(line) {}
            }
            div.axis.dim { span { "0" } span { (seconds(end / 2)) } span { (seconds(end)) } }
        }
    }
}

fn module(module: &Module, room: &mut usize) -> Markup {
    let (mut reached, mut missed): (Vec<_>, Vec<_>) = module.functions().into_iter().partition(|it| it.1.reached > 0);
    reached.sort_by_key(|(_, share)| (Reverse(share.size.saturating_sub(share.reached)), Reverse(share.size)));
    missed.sort_by_key(|(_, share)| Reverse(share.size));
    let mut files = Vec::from_iter(module.lines());
    files.sort_by_cached_key(|(_, lines)| Reverse(count_reached(lines.values()).0));
    let functions = |functions: &[(String, Share)]| {
        table(&["Reached", "Function", "Bytes", "First at"], functions, |(name, share)| {
            html! {
                (amount(percent(share.reached, share.size), bar(share.reached as f64, share.size as f64, "ended")))
                td { code { (text(name)) } } td { (number(share.size)) } td { (share.first.map(seconds).unwrap_or_default()) }
            }
        })
    };
    html! {
        @if reached.len() + missed.len() == 0 { p.dim { "Its functions are not known." } } @else {
            h3 { "Functions " span.dim { (number(reached.len() as u64)) " reached, with the most code left first" } }
            (functions(&reached))
        }
        @if !missed.is_empty() && (module.is_program || !files.is_empty()) {
            h3 { "Functions that no path reached " span.dim { (number(missed.len() as u64)) } }
            (table(&["Bytes", "Function"], &missed, |(name, share)| html! {
                (amount(number(share.size), bar(share.size as f64, missed[0].1.size as f64, "untested")))
                td { code { (text(name)) } }
            }))
        }
        @if let Some(built) = &module.file {
            @if !files.is_empty() {
                h3 { "Source lines" }
                p.legend { span.all { "+ reached" } span.some { "~ partly" } span.none { "− not reached" } }
            } @else if module.is_program {
                p.dim { "The program has no debug information. Build it with " code { "-g" } " to see its source lines." }
            }
            @for (position, (path, lines)) in files.iter().take(MOST_FILES).enumerate() {
                (file(path, lines, built, room, position == 0))
            }
            @if files.len() > MOST_FILES {
                p.dim { "The page has no room for " (counted((files.len() - MOST_FILES) as u64, "more file")) "." }
            }
        }
    }
}

fn file(path: &str, lines: &BTreeMap<u32, Share>, built: &Path, room: &mut usize, is_first: bool) -> Markup {
    let (reached, all) = count_reached(lines.values());
    let source = source_text::read(Path::new(path), built);
    let length = source.as_ref().map_or(0, |source| source.text.lines().count());
    let fits = length <= *room;
    *room -= if fits { length } else { 0 };
    html! {
        details.box open[is_first && length <= 100] {
            summary { code { (text(path)) } " " span.dim { (number(reached)) " of " (counted(all, "line")) } }
            @if let Some(source) = source.as_ref().filter(|_| fits) {
                @if source.is_newer { p.stopped { "This file has changed since the build, so its lines may have moved." } }
                div.source { ol { @for (line, number) in source.text.lines().zip(1..) {
                    li class=[lines.get(&number).map(mark)] { (text(line.replace('\t', "    "))) }
                } } }
            } @else {
                p.dim { @if fits { "This machine has no source file there." } @else { "The page has no room for its text." } }
                @if reached > 0 { p { "Reached: " code { (stretches(lines, true)) } } }
                @if reached < all { p { "Not reached: " code { (stretches(lines, false)) } } }
            }
        }
    }
}

fn mark(share: &Share) -> &'static str {
    match share.reached {
        0 => "none",
        reached if reached < share.size => "some",
        _ => "all",
    }
}

/// The lines that were reached or those that were not, as in `3-7, 12`.
fn stretches(lines: &BTreeMap<u32, Share>, is_reached: bool) -> String {
    let lines = Vec::from_iter(lines.iter().map(|(&line, share)| (line, share.reached > 0)));
    let stretches = lines.chunk_by(|a, b| a.1 == b.1).filter(|stretch| stretch[0].1 == is_reached);
    let written = stretches.map(|stretch| match stretch {
        [(first, _), .., (last, _)] => format!("{first}-{last}"),
        _ => stretch[0].0.to_string(),
    });
    Vec::from_iter(written).join(", ")
}
