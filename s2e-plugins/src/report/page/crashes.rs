//! What crashed or was found, on which input, and how to see it again.

use maud::{Markup, html};
use s2e_core::StopReason;
use s2e_core::run::{Quoted, Test, TestOutcome};

use super::parts::{counted, text};
use crate::report::outcomes::Crash;
use crate::report::{Report, reproduce};

const OPEN_CRASHES: usize = 3;
const MOST_INPUTS: usize = 16;
const MOST_BYTES: usize = 2048;

pub fn section(report: &Report) -> Markup {
    let (crashes, distinct) = (&report.outcomes.crashes, report.outcomes.distinct_crashes);
    html! {
        @if crashes.is_empty() { p { "No path crashed." } }
        @for (position, it) in crashes.iter().enumerate() { (crash(report, it, position < OPEN_CRASHES)) }
        @if distinct > crashes.len() {
            p { "The folder " code { "crashes" } " has " (counted((distinct - crashes.len()) as u64, "more distinct crash")) "." }
        }
    }
}

pub fn found(report: &Report, test: &Test) -> Markup {
    html! { div.box { p { "Test " (test.id) ": " (text(&test.outcome)) } dl { (input_and_output(report, test)) (commands(report, test)) } } }
}

fn crash(report: &Report, Crash { test, count }: &Crash, is_open: bool) -> Markup {
    let (title, headline) = match (&test.outcome, &test.child_crash) {
        (TestOutcome::Signal { signal, .. }, _) => (&**signal, test.outcome.to_string()),
        (TestOutcome::Stopped { reason: StopReason::Bug, .. }, _) | (_, None) => ("Bug", test.outcome.to_string()),
        (_, Some(crash)) => ("Crash of a child", format!("child {crash}")),
    };
    let frames = backtrace(report, test.id);
    // The frames of libc above an abort say less than the first of the program's own.
    let own = report.results.manifest().program.path().file_name().map(|name| format!("{}+0x", name.display()));
    let telling = frames.iter().find(|frame| own.as_ref().is_some_and(|own| frame.contains(own))).or(frames.first());
    html! {
        details.box.crash open[is_open] {
            summary {
                b.crashed { (text(title)) } " " code { (text(telling.map_or("", String::as_str))) } " "
                span.dim { "· " (counted(*count, "path")) ", first on test " (test.id) }
            }
            p {
                (text(headline))
                @if let TestOutcome::Signal { controls_pc: true, .. } = test.outcome {
                    ". " b { "The input controls where this jumps to." }
                }
            }
            dl {
                (input_and_output(report, test))
                dt { "Backtrace" }
                dd {
                    @if frames.is_empty() { "It is missing from the folder." }
                    ol.frames start="0" { @for frame in &frames { li { code { (text(frame)) } } } }
                }
                (commands(report, test))
            }
        }
    }
}

fn backtrace(report: &Report, test: u64) -> Vec<String> {
    let known = report.summary.iter().flat_map(|summary| &summary.crashes).find(|crash| crash.test == test);
    known.map(|crash| crash.backtrace.iter().map(ToString::to_string).collect()).unwrap_or_else(|| {
        let file = report.results.backtrace(test).unwrap_or_default();
        file.lines().skip(1).filter_map(|line| Some(line.split_once(' ')?.1.to_owned())).collect()
    })
}

fn input_and_output(report: &Report, test: &Test) -> Markup {
    let inputs = report.results.manifest().config.inputs(test);
    let outputs = [("stdout", &test.stdout.0), ("stderr", &test.stderr.0)];
    html! {
        @for (name, bytes) in inputs.iter().take(MOST_INPUTS) {
            dt { "Input " (text(name)) } dd { pre { (format!("{:.MOST_BYTES$}", Quoted(bytes))) } }
        }
        @if inputs.len() > MOST_INPUTS { dt {} dd { (counted((inputs.len() - MOST_INPUTS) as u64, "more input")) } }
        @for (name, bytes) in outputs.iter().filter(|(_, bytes)| !bytes.is_empty()) {
            @let skipped = bytes.len().saturating_sub(MOST_BYTES);
            dt { @if skipped > 0 { "End of " } @else { "Output " } (name) } dd { pre { (Quoted(&bytes[skipped..])) } }
        }
    }
}

fn commands(report: &Report, test: &Test) -> Markup {
    let (results, manifest) = (report.results, report.results.manifest());
    let command = |verb| html! { pre.command { (reproduce::s2e(verb, results)) " " (test.id) } };
    if let Some(obstacle) = reproduce::obstacle(manifest, test) {
        return html! { dt { "Whole test" } dd { (command("show")) "It cannot be replayed, because " (obstacle) "." } };
    }
    // A replay shows how the first process ends, and nothing if the engine ended the path before that.
    let is_whole = matches!(
        (&test.outcome, &test.child_crash),
        (TestOutcome::Signal { .. }, _) | (TestOutcome::Exit { .. }, None)
    );
    html! {
        @if is_whole { dt { "Reproduce" } dd { (command("replay")) } } @else { dt { "Whole test" } dd { (command("show")) } }
        @if let Some(direct) = reproduce::direct(manifest, test) {
            dt { "Run with no sandbox" } dd { pre.command { (direct) } }
        }
        @if !report.is_program_unchanged { dt {} dd.stopped { "Running it needs the program as it was in the run." } }
    }
}
