//! The ranks of a machine that joins a rendez-vous.
//!
//! Such a machine runs on what its partners wrote. But a higher rank that needs no partner would fire without them, so
//! whether it is possible comes from the run in which the machine moved alone.

use std::rc::Rc;

use super::composition::none_of;
use super::ranks::Point;
use super::{Branch, Step};
use crate::formalml::program::Statement;
use crate::formalml::symbolic::{Condition, Path};

/// What a ranked operand could do with no partner.
#[derive(Clone)]
pub(super) struct Solo {
    point: Point,
    rank: usize,
    /// The path on which the run came to the point.
    reach: Path,
    /// Where it had no such result.
    fails: Condition,
}

/// An operand of an interleaving runs after a group of others, to meet one of their offers.
#[derive(Clone)]
pub(super) struct Joining {
    /// How many events the group has.
    pub events: usize,
    pub solos: Rc<[Solo]>,
    /// The length of the path before the operands ran alone.
    pub inherited: usize,
}

impl Branch {
    /// Whether it runs after a group that it has yet to meet.
    pub(super) fn is_joining(&self) -> bool {
        self.joining.as_ref().is_some_and(|Joining { events, .. }| {
            self.meetings.iter().all(|it| (it.output.event < *events) == (it.input.event < *events))
        })
    }
}

impl Step<'_> {
    /// Notes where an operand fails that was reached by the path `reach`.
    pub(super) fn note_solo(&mut self, point: Point, rank: usize, reach: &Path, fails: &Condition) {
        if self.program.has_rendezvous && *fails != Condition::Constant(true) {
            self.solos.push(Solo { point, rank, reach: reach.clone(), fails: fails.clone() });
        }
    }

    /// Where no rival at the point of a joining branch can move alone.
    pub(super) fn no_solo(&mut self, branch: &Branch, is_rival: impl Fn(usize) -> bool) -> Condition {
        let Some(Joining { solos, inherited, .. }) = &branch.joining else { return Condition::Constant(true) };
        self.work += solos.len() / 16;
        Condition::all(solos.iter().filter(|solo| solo.point == branch.point && is_rival(solo.rank)).map(|solo| {
            let reach = branch.news(solo.reach.since(*inherited).map(|(condition, _)| condition));
            Condition::any([reach.negated(), solo.fails.clone()])
        }))
    }

    /// A result that meets the group gives way to what the higher ranks could do alone. Any other can only meet it
    /// later, as theirs can, and gives way to what they do here.
    pub(super) fn joining_priority(&mut self, operands: &[Statement], branch: &Branch, out: &mut Vec<Branch>) {
        let mut here = Condition::Constant(true);
        for (way, operand) in operands.iter().enumerate() {
            let alone = self.no_solo(branch, |rank| rank < way);
            // Each with whether its results must have met the group.
            let cases = if alone == here {
                vec![(alone, None)]
            } else {
                vec![(here.clone(), Some(false)), (alone, Some(true))]
            };
            for (condition, has_met) in cases {
                let mut start = branch.clone();
                if let Err(fault) = self.assume(&mut start, &condition, false) {
                    out.extend(start.after(fault));
                    continue;
                }
                let copy = self.fork(&start, way);
                let mut results = self.results(operand, copy);
                results.retain(|result| result.is_lost() || has_met != Some(result.is_joining()));
                self.rank(&mut results, &start, way);
                if has_met != Some(true) {
                    here = Condition::all([here, none_of(&results, &start)]);
                }
                out.append(&mut results);
            }
        }
    }
}
