//! Inputs and outputs, and the search for the partners of a rendez-vous.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::branch::{Meeting, Message, Offer};
use super::expressions::Fault;
use super::joining::Joining;
use super::ranks::Points;
use super::{Branch, Event, Flow, Step};
use crate::formalml::program::{Link, Medium, Slot, Statement};
use crate::formalml::symbolic::{Doubt, Value};
use crate::model::StateId;

const FULLEST_BUFFER: usize = 10_000;

/// The operands of an interleaving that have moved, each with the ways that it took. They are in rising order.
type Movers = Vec<(usize, Vec<usize>)>;

/// One run of an interleaving.
struct Gathering<'a> {
    operands: &'a [Statement],
    start: Branch,
    /// What a partner needs to know of the operands, but for the events of its group.
    joining: Joining,
    /// A group can form in several orders, and is one step all the same.
    seen: BTreeSet<(Movers, Vec<(StateId, StateId)>)>,
}

/// Joins an offer with the oldest that it can meet of another machine, and gives the values of that.
fn meet(branch: &mut Branch, own: &Offer) -> Option<Rc<[Value]>> {
    let matches =
        |it: &Offer| it.connector == own.connector && it.machine != own.machine && it.is_output != own.is_output;
    let other = branch.offers.remove(branch.offers.iter().position(matches)?);
    let values = other.values.clone();
    let (output, input) = if own.is_output { (own.clone(), other) } else { (other, own.clone()) };
    branch.meetings.push(Meeting { output, input });
    Some(values)
}

/// Those of the earlier branch's offers that the later one has met.
fn met<'a>(earlier: &'a Branch, later: &Branch) -> impl Iterator<Item = &'a Offer> {
    earlier.offers.iter().filter(|offer| !later.offers.iter().any(|open| open.event == offer.event))
}

impl Step<'_> {
    /// An output if there are values, and else an input.
    fn offer(&mut self, branch: &mut Branch, link: &Link, connector: usize, sent: Option<Rc<[Value]>>) -> Offer {
        branch.point = self.point_after(branch.point, Points::ONWARD);
        let (event, is_output) = (branch.events.len(), sent.is_some());
        Offer {
            event,
            connector,
            machine: link.machine,
            is_output,
            point: branch.point,
            values: sent.unwrap_or_default(),
        }
    }

    pub(super) fn send(&mut self, branch: &mut Branch, link: &Link, values: Rc<[Value]>) -> Result<(), Fault> {
        match link.medium {
            Medium::Environment { .. } => {}
            Medium::Rendezvous { connector, .. } => {
                let offer = self.offer(branch, link, connector, Some(values.clone()));
                if let Some(awaited) = meet(branch, &offer) {
                    let same = Value::List(awaited).equals(&Value::List(values.clone()), &mut self.shared.strings)?;
                    self.assume(branch, &same, false)?;
                } else {
                    branch.offers.push(offer);
                }
            }
            Medium::Buffer { buffer, topic, addressee } => {
                let messages = &mut Rc::make_mut(&mut branch.state.buffers)[buffer];
                if Some(messages.len()) == self.program.buffers[buffer].capacity {
                    return Err(Fault::Fails);
                } else if messages.len() == FULLEST_BUFFER {
                    return Err(Doubt::Size.into());
                }
                self.work += messages.len() / 4;
                let message = Message { topic, port: link.port, addressee, values: values.clone() };
                *messages = messages.iter().cloned().chain([message]).collect();
            }
        }
        branch.events.push(Event::Sent(*link, values));
        Ok(())
    }

    pub(super) fn receive(&mut self, branch: &mut Branch, link: &Link, slots: &[Slot]) -> Result<(), Fault> {
        let values = match link.medium {
            Medium::Environment { origin } => self.draw(branch, origin.ok_or(Fault::Fails)?),
            Medium::Rendezvous { connector, origin } => {
                let offer = self.offer(branch, link, connector, None);
                if let Some(sent) = meet(branch, &offer) {
                    origin.map(|origin| branch.count_draw(origin));
                    sent
                } else {
                    let values = self.draw(branch, origin.ok_or(Fault::Fails)?);
                    branch.offers.push(Offer { values: values.clone(), ..offer });
                    values
                }
            }
            Medium::Buffer { buffer, topic, .. } => {
                let messages = &mut Rc::make_mut(&mut branch.state.buffers)[buffer];
                let is_ours =
                    |message: &Message| message.addressee.is_none_or(|unit| self.program.is_within(link.machine, unit));
                let next = match self.program.buffers[buffer].is_lifo {
                    true => messages.iter().rposition(is_ours),
                    false => messages.iter().position(is_ours),
                };
                let at = next.filter(|&at| messages[at].topic == topic).ok_or(Fault::Fails)?;
                let values = messages[at].values.clone();
                self.work += messages.len() / 4;
                *messages = [&messages[..at], &messages[at + 1..]].concat().into();
                values
            }
        };
        branch.write_all(slots, &values);
        branch.events.push(Event::Received(*link, values));
        Ok(())
    }

    pub(super) fn closed(&mut self, inner: &Statement, branch: Branch, out: &mut Vec<Branch>) {
        let (before, decisions, path) = (branch.events.len(), branch.decisions.len(), branch.state.path.clone());
        let is_closed = |result: &Branch| result.is_lost() || result.offers.iter().all(|offer| offer.event < before);
        let mut results = self.results(inner, branch);
        results.retain(is_closed);
        self.settle(results, decisions, &path, out);
    }

    /// Results with open offers are kept, since the partner may be in an interleaving further out.
    pub(super) fn interleave(&mut self, operands: &[Statement], mut start: Branch, out: &mut Vec<Branch>) {
        let trail = std::mem::take(&mut start.trail);
        let (mut alone, earlier) = (Vec::new(), self.solos.len());
        self.choice(operands, &start, &mut alone);
        let solos = self.solos.len();
        // Within an operand that is joining, even those that move first come after the writes of its group.
        let joining = start.joining.clone().filter(|_| start.is_joining()).unwrap_or_else(|| Joining {
            events: 0,
            solos: self.solos[earlier..].into(),
            inherited: start.state.path.len(),
        });
        // An input that moves after its sender gets the very values, and no symbols in their place.
        let mut alone: Vec<_> = alone.into_iter().enumerate().collect();
        alone.sort_by_key(|(_, branch)| branch.offers.iter().filter(|offer| !offer.is_output).count());
        let (mut gathering, mut groups) = (Gathering { operands, start, joining, seen: BTreeSet::new() }, Vec::new());
        for (rank, mut branch) in alone {
            let mut ways = std::mem::take(&mut branch.trail);
            let movers = vec![(ways.remove(0), ways)];
            self.gather(&mut gathering, branch, movers, &mut |branch, movers| groups.push((rank, branch, movers)));
        }
        self.solos.truncate(solos);
        groups.sort_by_key(|(rank, ..)| *rank);
        for (_, mut branch, movers) in groups {
            branch.joining.clone_from(&gathering.start.joining);
            branch.trail.extend(&trail);
            branch.trail.push(movers.len());
            branch
                .trail
                .extend(movers.into_iter().flat_map(|(operand, ways)| [operand, ways.len()].into_iter().chain(ways)));
            let ways = [Points::ONWARD].iter().chain(&branch.trail[trail.len()..]);
            branch.point = ways.fold(gathering.start.point, |point, &way| self.point_after(point, way));
            out.push(branch);
        }
    }

    /// Gives a group, and every larger one that it grows into.
    fn gather(
        &mut self,
        gathering: &mut Gathering,
        branch: Branch,
        movers: Movers,
        found: &mut dyn FnMut(Branch, Movers),
    ) {
        let is_own = {
            let before = gathering.start.events.len();
            move |offer: &Offer| offer.event >= before
        };
        let has_met_outside = met(&gathering.start, &branch).next().is_some();
        // A machine that only receives never gathers the others: its sender does.
        let is_seeking =
            movers.len() > 1 || has_met_outside || branch.offers.iter().any(|offer| is_own(offer) && offer.is_output);
        if is_seeking && !branch.offers.is_empty() && branch.flow == Flow::Next {
            self.depth += 1;
            for (operand, statement) in gathering.operands.iter().enumerate() {
                let Err(position) = movers.binary_search_by_key(&operand, |(mover, _)| *mover) else { continue };
                self.work += branch.weight();
                let mut copy = branch.clone();
                copy.point = self.point_after(gathering.start.point, operand);
                copy.joining = Some(Joining { events: branch.events.len(), ..gathering.joining.clone() });
                for mut larger in self.results(statement, copy) {
                    if !larger.is_lost() && !met(&branch, &larger).any(|offer| has_met_outside || is_own(offer)) {
                        continue;
                    }
                    let mut meetings: Vec<_> =
                        larger.meetings.iter().map(|it| (it.output.machine, it.input.machine)).collect();
                    let mut movers = movers.clone();
                    movers.insert(position, (operand, std::mem::take(&mut larger.trail)));
                    meetings.sort_unstable();
                    if larger.is_lost() || gathering.seen.insert((movers.clone(), meetings)) {
                        self.gather(gathering, larger, movers, found);
                    }
                }
            }
            self.depth -= 1;
        }
        found(branch, movers);
    }
}
