//! The execution tree, as a picture of its wide parts and as lists that unfold.

use maud::{Markup, html};

use super::parts::{class_of, counted, number, place, place_name, text, unrecorded};
use crate::report::Report;
use crate::report::outcomes::Class;
use crate::report::tree::{Fate, Leaves, Node};

const DEEPEST_DRAWN: usize = 24;
/// In percent of the picture's width.
const NARROWEST_DRAWN: f64 = 0.3;
const NARROWEST_LABELLED: f64 = 4.0;
const MOST_FATES: usize = 6;

pub fn section(report: &Report) -> Markup {
    let root = &report.tree.nodes[0];
    unrecorded(report).unwrap_or_else(|| {
        let mut tiles = Vec::new();
        lay_out(report, root, 0, 0, &mut tiles);
        let rows = tiles.iter().map(|tile| tile.depth + 1).max().unwrap_or(0);
        html! {
            p {
                "Paths that fork at the same places in the same order are drawn as one. Each box is as wide as the paths "
                "through it, and has the next forks and the ends below it."
            }
            p.legend.keys {
                span.plain { "fork" } span.ended { "ended" } span.crashed { "crashed" } span.stopped { "stopped" }
                span.untested { "no test" }
            }
            div.icicle style=(format!("--rows:{rows}")) {
                @for Tile { depth, left, width, class, label, paths } in &tiles {
                    i class=(class) style=(format!("--row:{depth};left:{left:.2}%;width:{width:.2}%"))
                        title={ (label) ": " (counted(*paths, "path")) } {
                        @if *width >= NARROWEST_LABELLED { (label) }
                    }
                }
            }
            h3 { "Step by step " span.dim { "the list follows most paths, and the others branch off" } }
            (list(report, root))
        }
    })
}

struct Tile {
    depth: usize,
    left: f64,
    width: f64,
    class: &'static str,
    label: String,
    paths: u64,
}

/// Adds the tiles of `node`, which has `before` paths to its left, and of what is below it.
fn lay_out(report: &Report, node: &Node, depth: usize, mut before: u64, tiles: &mut Vec<Tile>) {
    let share = |paths: u64| 100.0 * paths as f64 / report.tree.nodes[0].paths.max(1) as f64;
    let tile = |depth, before, paths, class, label| Tile {
        depth,
        left: share(before),
        width: share(paths),
        class,
        label,
        paths,
    };
    if depth == DEEPEST_DRAWN {
        tiles.push(tile(depth, before, node.paths, "plain", "further forks".into()));
        let label = "crashes after further forks".into();
        return tiles.extend((node.crashes > 0).then(|| tile(depth + 1, before, node.crashes, "crashed", label)));
    }
    let label = node.place.map_or_else(|| "start".into(), |place| place_name(report, place));
    tiles.push(tile(depth, before, node.paths, "plain", label));
    let mut crashes_in_narrow = 0;
    for child in node.children.iter().map(|&child| &report.tree.nodes[child]) {
        if share(child.paths) >= NARROWEST_DRAWN {
            lay_out(report, child, depth + 1, before, tiles);
        } else {
            crashes_in_narrow += child.crashes;
        }
        before += child.paths;
    }
    // A crash is drawn however few paths have it.
    if let crashes @ 1.. = crashes_in_narrow {
        tiles.push(tile(depth + 1, before - crashes, crashes, "crashed", "crashes after further forks".into()));
    }
    for alike in node.leaves.chunk_by(|a, b| a.class == b.class) {
        let (class, paths) = (alike[0].class, alike.iter().map(|leaves| leaves.count).sum());
        let label = if let [only] = alike { fate(report, only) } else { counted(alike.len() as u64, "outcome") };
        if class == Class::Crashed || share(paths) >= NARROWEST_DRAWN {
            tiles.push(tile(depth + 1, before, paths, class_of(class), label));
        }
        before += paths;
    }
}

fn fate(report: &Report, leaves: &Leaves) -> String {
    match leaves.fate {
        Fate::Tested(outcome) => text(&report.outcomes.all[outcome].name),
        Fate::Avoided => "avoided".into(),
        Fate::Open => "waiting".into(),
    }
}

/// `first` and the line of its largest descendants. Only the smaller ones nest, so the lists stay shallow.
fn list(report: &Report, first: &Node) -> Markup {
    let child = |&child: &usize| &report.tree.nodes[child];
    let line = std::iter::successors(Some(first), |node| node.children.first().map(child).filter(|it| it.is_shown));
    html! {
        ol.tree { @for node in line {
            li {
                b { (number(node.paths)) } " "
                @match node.place {
                    Some(position) => { (place(report, position)) span.dim { " · " (counted(node.forks, "fork")) } }
                    None => "start",
                }
                @for leaves in node.leaves.iter().take(MOST_FATES) {
                    " " span class={ "end " (class_of(leaves.class)) } {
                        (number(leaves.count)) " × " (fate(report, leaves))
                        @if let Some(test) = leaves.first_test { span.dim { " test " (test) } }
                    }
                }
                @if let more @ 1.. = node.leaves.iter().skip(MOST_FATES).map(|leaves| leaves.count).sum::<u64>() {
                    " " span.end.dim { (number(more)) " × other outcomes" }
                }
                @for branch in node.children.iter().skip(1).map(child).filter(|branch| branch.is_shown) {
                    details {
                        summary {
                            (counted(branch.paths, "path")) " to "
                            code { (branch.place.map(|place| place_name(report, place)).unwrap_or_default()) }
                            (crashes(branch.crashes))
                        }
                        (list(report, branch))
                    }
                }
                @let hidden = node.children.iter().map(child).filter(|branch| !branch.is_shown);
                @if let paths @ 1.. = hidden.clone().map(|branch| branch.paths).sum::<u64>() {
                    p.dim { (counted(paths, "path")) " to further forks" (crashes(hidden.map(|branch| branch.crashes).sum())) }
                }
            }
        } }
    }
}

fn crashes(count: u64) -> Markup {
    html! { @if count > 0 { ", " span.crashed { (number(count)) " crashing" } } }
}
