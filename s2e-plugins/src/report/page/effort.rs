//! Where the paths multiplied, and where the solver's time went.

use std::cmp::Reverse;

use maud::{Markup, html};
use s2e_core::solver::Timed;

use super::parts::{amount, bar, counted, number, place, seconds, table, unrecorded};
use crate::report::Report;

pub fn forks(report: &Report) -> Markup {
    let places = report.tree.by_place(|node| node.forks);
    let all: u64 = places.iter().map(|&(_, forks)| forks).sum();
    unrecorded(report).unwrap_or_else(|| {
        html! {
            @if places.is_empty() { p { "No path forked: the input decided nothing." } } @else {
                p { "The run had " (counted(all, "fork")) " at " (counted(places.len() as u64, "place")) "." }
                (counts_by_place(report, ["Forks", "Place"], &places, "plain"))
            }
        }
    })
}

/// `counts` has the largest first.
pub fn counts_by_place(report: &Report, headings: [&str; 2], counts: &[(usize, u64)], class: &str) -> Markup {
    table(&headings, counts, |&(position, count)| {
        html! { (amount(number(count), bar(count as f64, counts[0].1 as f64, class))) td { (place(report, position)) } }
    })
}

pub fn solver(report: &Report) -> Markup {
    let timed = report.places.all.iter().map(|place| place.solver).enumerate();
    let mut places = Vec::from_iter(timed.filter(|(_, timed)| timed.queries > 0));
    places.sort_by_key(|(_, timed)| Reverse(timed.time));
    let mut all = Timed::default();
    places.iter().for_each(|&(_, timed)| all += timed);
    let statistics = report.summary.as_ref().map(|summary| summary.statistics.solver);
    html! {
        @if let Some(unrecorded) = unrecorded(report) { (unrecorded) } @else if places.is_empty() {
            p { "No query got past the solver's first stages, which are too quick to be timed." }
        } @else {
            p {
                (counted(all.queries, "query")) " got past the solver's first stages, and took " (seconds(all.time))
                " over all workers."
                @if let Some(time) = statistics.map(|it| it.boolector_time).filter(|time| !time.is_zero()) {
                    " Boolector took " (seconds(time)) " of that."
                }
            }
            (table(&["Time", "Place", "Queries"], &places, |&(position, Timed { queries, time })| html! {
                (amount(seconds(time), bar(time.as_secs_f64(), places[0].1.time.as_secs_f64(), "plain")))
                td { (place(report, position)) } td { (number(queries)) }
            }))
        }
        @if let Some(statistics) = statistics.filter(|statistics| statistics.queries() > 0) {
            @let stages = Vec::from_iter(statistics.stages().into_iter().filter(|&(_, count)| count > 0));
            details.more {
                summary { "Which stages answered the " (counted(statistics.queries(), "query")) }
                (table(&["Queries", "Stage, from the cheapest"], &stages, |&(stage, count)| html! {
                    (amount(number(count), bar(count as f64, statistics.queries() as f64, "plain"))) td { code { (stage) } }
                }))
            }
        }
    }
}
