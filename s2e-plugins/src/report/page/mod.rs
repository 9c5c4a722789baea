//! The page. `html!` escapes all that is spliced in, and [`text`] also makes control characters visible.

mod coverage;
mod crashes;
mod effort;
mod parts;
mod tree;
mod unexplored;

use std::cmp::Reverse;
use std::time::Duration;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use parts::{amount, bar, class_of, counted, number, seconds, table, text};
use s2e_core::run::{DEFAULT_SYMBOLIC_STDIN, Quoted, RunConfig, ShellWord, Stdin, SymbolicInput};

use super::Report;

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn render(report: &Report) -> Markup {
    let manifest = report.results.manifest();
    let name = text(manifest.program.path().file_name().unwrap_or_default().display());
    let sections = [
        ("crashes", "Crashes", crashes::section(report)),
        ("outcomes", "Outcomes", outcomes(report)),
        ("coverage", "Coverage", coverage::section(report)),
        ("forks", "Forks", effort::forks(report)),
        ("solver", "Solver", effort::solver(report)),
        ("unexplored", "Unexplored", unexplored::section(report)),
        ("tree", "Execution tree", tree::section(report)),
    ];
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (name) " · s2e report" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { (name) }
                    p.dim { code {
                        (ShellWord(manifest.program.bytes()))
                        @for arg in &manifest.config.args { " " (ShellWord(arg.bytes())) }
                    } }
                    p.dim { (text(symbolic_input(&manifest.config))) }
                    (headline(report))
                    @if !report.gaps.is_empty() {
                        aside #gaps { b { "This report is not whole." } ul { @for gap in &report.gaps { li { (text(gap)) } } } }
                    }
                }
                nav { @for (id, title, _) in &sections { a href={ "#" (id) } { (title) } } }
                main {
                    @if let Some(test) = &report.outcomes.found {
                        section #found { h2 { "Found" } (crashes::found(report, test)) }
                    }
                    @for (id, title, content) in &sections { section id=(id) { h2 { (title) } (content) } }
                }
                footer.dim { "Explored by s2e " (text(&manifest.engine)) }
            }
        }
    }
}

/// The size and form of the input, which all that the page says is about.
fn symbolic_input(config: &RunConfig) -> String {
    let bytes = |count: usize| counted(count as u64, "byte");
    let stream = |name: &str, stream: &Stdin| match stream {
        Stdin::Symbolic(size) => Some(format!("{name} of {}", bytes(*size))),
        Stdin::Between(min, max) => Some(format!("{name} of {min} to {}", bytes(*max))),
        Stdin::Pattern(pattern) => Some(format!("{name} like {:.80}", Quoted(pattern.bytes()))),
        Stdin::File(_) => None,
    };
    let default = config.uses_default_input().then_some(Stdin::Symbolic(DEFAULT_SYMBOLIC_STDIN));
    let mut parts = Vec::from_iter(config.stdin.iter().chain(&default).filter_map(|it| stream("standard input", it)));
    parts.extend(config.symbolic.iter().map(|input| match input {
        SymbolicInput::Arg(size) => format!("an argument of up to {}", bytes(*size)),
        SymbolicInput::Args { min, max, size } => format!("{min} to {max} arguments of up to {}", bytes(*size)),
        SymbolicInput::ArgPattern(pattern) => format!("an argument like {:.80}", Quoted(pattern.bytes())),
        SymbolicInput::File { path, size } => format!("the file {path} of {}", bytes(*size)),
        SymbolicInput::FileBetween { path, min, max } => format!("the file {path} of {min} to {}", bytes(*max)),
    }));
    parts.extend(config.sym_args().iter().map(|position| format!("argument {position}")));
    parts.extend(config.symbolic_env.iter().map(|(key, size)| format!("${key} of up to {}", bytes(*size))));
    parts.extend(config.sockets.iter().filter_map(|it| stream("a peer's input", it)));
    if parts.is_empty() { String::new() } else { format!("Symbolic: {}", parts.join("; ")) }
}

fn headline(report: &Report) -> Markup {
    let (paths, crashes) = (report.outcomes.tests(), report.outcomes.distinct_crashes as u64);
    let (verdict, class, meaning) = match &report.summary {
        Some(summary) if summary.found.is_some() => ("Found", "ended", "a path met the goal"),
        Some(summary) if summary.complete => ("Complete", "ended", "every input takes a path"),
        Some(_) => ("Incomplete", "stopped", "some inputs have no path"),
        None => ("Unfinished", "stopped", "the run has no summary"),
    };
    let verdict_at = if report.outcomes.found.is_some() { "#found" } else { "#unexplored" };
    html! {
        div.cards {
            a href=(verdict_at) { b class=(class) { (verdict) } (meaning) }
            a href="#outcomes" { b { (number(paths)) } (parts::noun(paths, "path")) " in " (seconds(duration(report))) }
            a href="#crashes" { b.crashed[crashes > 0] { (number(crashes)) } (parts::noun(crashes, "distinct crash")) }
            @if let Some((share, of)) = coverage::headline(report) { a href="#coverage" { b { (share) } (of) } }
        }
    }
}

/// How long the run took, or else how long it is known to have gone on.
fn duration(report: &Report) -> Duration {
    let whole = report.summary.as_ref().and_then(|summary| Duration::try_from_secs_f64(summary.seconds).ok());
    whole.or(report.history.progress.last().map(|&(time, _)| time)).unwrap_or_default()
}

fn outcomes(report: &Report) -> Markup {
    let mut outcomes = Vec::from_iter(&report.outcomes.all);
    if outcomes.is_empty() {
        return html! { p { "No path has ended." } };
    }
    outcomes.sort_by_key(|outcome| (outcome.class, Reverse(outcome.count)));
    table(&["Paths", "Outcome, and its first test"], &outcomes, |outcome| {
        html! {
            (amount(number(outcome.count), bar(outcome.count as f64, report.outcomes.tests() as f64, class_of(outcome.class))))
            td {
                b { (text(&outcome.name)) } " " span.dim { "· test " (outcome.example.0) ":" } " "
                code { (text(&outcome.example.1)) }
            }
        }
    })
}
