//! What several sections of the page have in common.

use std::fmt::Display;
use std::time::Duration;

use maud::{Markup, html};
use s2e_core::run::Inert;

use crate::report::Report;
use crate::report::outcomes::Class;
use crate::report::places::Place;

const FIRST_ROWS: usize = 12;
const MOST_ROWS: usize = 1000;
const LONGEST_TEXT: usize = 1000;

/// Text that the program or the user chose.
pub fn text(text: impl Display) -> String {
    let mut text = Inert(text).to_string();
    if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
        text.replace_range(end.., "…");
    }
    text
}

/// With a comma between thousands.
pub fn number(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1000), number % 1000),
    }
}

pub fn noun(count: u64, singular: &str) -> String {
    match singular.strip_suffix('y') {
        _ if count == 1 => singular.into(),
        Some(stem) => format!("{stem}ies"),
        None if singular.ends_with("sh") => format!("{singular}es"),
        None => format!("{singular}s"),
    }
}

pub fn counted(count: u64, singular: &str) -> String {
    format!("{} {}", number(count), noun(count, singular))
}

pub fn seconds(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..0.001 => format!("{:.0}\u{a0}µs", seconds * 1e6),
        seconds @ ..0.1 => format!("{:.1}\u{a0}ms", seconds * 1e3),
        seconds @ ..100.0 => format!("{seconds:.2}\u{a0}s"),
        seconds => format!("{}\u{a0}s", number(seconds as u64)),
    }
}

/// It says 0% only for nothing, and 100% only for all.
pub fn percent(part: u64, whole: u64) -> String {
    match u128::from(part) * 100 / u128::from(whole.max(1)) {
        0 if part > 0 => "<1%".into(),
        percent => format!("{}%", percent.min(100)),
    }
}

/// The class of the style sheet that has its colour.
pub fn class_of(class: Class) -> &'static str {
    match class {
        Class::Crashed => "crashed",
        Class::Stopped => "stopped",
        Class::Ended => "ended",
        Class::Untested => "untested",
    }
}

pub fn bar(part: f64, whole: f64, class: &str) -> Markup {
    let width = if whole > 0.0 { (100.0 * part / whole).min(100.0) } else { 0.0 };
    html! { span.bar { @if part > 0.0 { i class=(class) style=(format!("width:{width:.1}%")) {} } } }
}

/// The first cell of a row.
pub fn amount(figure: String, bar: Markup) -> Markup {
    html! { td.amount { span { (figure) } (bar) } }
}

/// A table of which the first rows are open, the next are folded away, and the rest are counted.
pub fn table<T>(headings: &[&str], rows: &[T], cells: impl Fn(&T) -> Markup) -> Markup {
    let (shown, rest) = rows.split_at(rows.len().min(MOST_ROWS));
    let (first, folded) = shown.split_at(if shown.len() > FIRST_ROWS + 4 { FIRST_ROWS } else { shown.len() });
    let part = |rows: &[T]| {
        html! { table { tr { @for heading in headings { th { (heading) } } } @for row in rows { tr { (cells(row)) } } } }
    };
    html! {
        (part(first))
        @if !folded.is_empty() {
            details.more {
                summary { (number((folded.len() + rest.len()) as u64)) " more" }
                (part(folded))
                @if !rest.is_empty() { p.dim { "The page has no room for the last " (counted(rest.len() as u64, "row")) "." } }
            }
        }
    }
}

/// What the place at this position is called, in short.
pub fn place_name(report: &Report, place: usize) -> String {
    let place = &report.places.all[place];
    text(place.name.as_ref().unwrap_or(&place.address))
}

/// The same, with its address.
pub fn place(report: &Report, position: usize) -> Markup {
    let Place { name, address, sites, .. } = &report.places.all[position];
    html! {
        code {
            (place_name(report, position))
            @if name.is_some() { " " span.dim { (text(address)) @if *sites > 1 { " and " (number(sites - 1)) " more" } } }
        }
    }
}

/// For a section that has nothing to show because the history is missing.
pub fn unrecorded(report: &Report) -> Option<Markup> {
    report.history.progress.is_empty().then(|| html! { p.dim { "The folder has no record of this." } })
}
