//! What the run left, and why.

use std::cmp::Reverse;

use maud::{Markup, html};
use s2e_core::StopReason;
use s2e_core::run::Summary;

use super::effort::counts_by_place;
use super::parts::{amount, bar, counted, number, table, text};
use crate::report::tree::Node;
use crate::report::{Report, advice, reproduce};

pub fn section(report: &Report) -> Markup {
    let waiting = report.tree.by_place(Node::open);
    html! {
        @match &report.summary {
            Some(summary) if summary.complete => p {
                "Nothing. Every input of the chosen size and form takes one of the paths. Code that was not reached needs "
                "an input of another size or form, or cannot be reached."
            },
            Some(summary) => {
                @let mut reasons = Vec::from_iter(&summary.incomplete);
                @let () = reasons.sort_by_key(|&(_, count)| Reverse(count));
                @for (&it, &count) in reasons { (reason(summary, it, count)) }
            }
            None => p { "The run has not come to its end, so any input without a test is unexplored." },
        }
        @if !waiting.is_empty() {
            h3 { "Paths that were still waiting" }
            (counts_by_place(report, ["Paths", "Their last fork"], &waiting, "untested"))
        }
        @if report.summary.as_ref().is_none_or(|summary| summary.resumable) {
            p { "To go on:" } pre.command { (reproduce::s2e("resume", report.results)) }
        }
    }
}

fn reason(summary: &Summary, reason: StopReason, count: u64) -> Markup {
    let shortfalls = summary.shortfalls.iter().filter(|it| it.reason == reason);
    let shortfalls = Vec::from_iter(shortfalls.filter(|it| it.place.is_some() || it.detail.is_some()));
    html! {
        div.box {
            p { b.stopped { (reason) } " " span.dim { (counted(count, "path")) } br; (advice(reason)) }
            @if !shortfalls.is_empty() {
                (table(&["Paths", "Place"], &shortfalls, |shortfall| html! {
                    (amount(number(shortfall.count), bar(shortfall.count as f64, count as f64, "stopped")))
                    td {
                        @if let Some(place) = &shortfall.place { code { (text(place)) } " " }
                        @if let Some(detail) = &shortfall.detail { (text(detail)) }
                    }
                }))
            }
        }
    }
}
