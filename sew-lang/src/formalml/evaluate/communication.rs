//! Inputs and outputs, and the search for the partners of a rendez-vous.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::branch::{Message, Offer};
use super::expressions::Fault;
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
    /// A group can form in several orders, and is one step all the same.
    seen: BTreeSet<(Movers, Vec<(StateId, StateId)>)>,
}

/// Takes the oldest offer of another machine that this end of a connector can meet.
fn meet(branch: &mut Branch, connector: usize, machine: StateId, is_output: bool) -> Option<Offer> {
    let matches =
        |offer: &Offer| offer.connector == connector && offer.machine != machine && offer.is_output != is_output;
    let offer = branch.offers.remove(branch.offers.iter().position(matches)?);
    branch.meetings.push(if is_output { (machine, offer.machine) } else { (offer.machine, machine) });
    Some(offer)
}

/// Those of the earlier branch's offers that the later one has met.
fn met<'a>(earlier: &'a Branch, later: &Branch) -> impl Iterator<Item = &'a Offer> {
    earlier.offers.iter().filter(|offer| !later.offers.iter().any(|open| open.event == offer.event))
}

impl Step<'_> {
    pub(super) fn send(&mut self, branch: &mut Branch, link: &Link, values: Rc<[Value]>) -> Result<(), Fault> {
        let (machine, event) = (link.machine, branch.events.len());
        match link.medium {
            Medium::Environment { .. } => {}
            Medium::Rendezvous { connector, .. } => match meet(branch, connector, machine, true) {
                Some(input) => {
                    let same =
                        Value::List(input.values).equals(&Value::List(values.clone()), &mut self.shared.strings)?;
                    self.assume(branch, &same, false)?;
                }
                None => {
                    branch.offers.push(Offer { event, connector, machine, is_output: true, values: values.clone() })
                }
            },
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
        let (machine, event) = (link.machine, branch.events.len());
        let values = match link.medium {
            Medium::Environment { origin } => self.draw(branch, origin.ok_or(Fault::Fails)?),
            Medium::Rendezvous { connector, origin } => match meet(branch, connector, machine, false) {
                Some(output) => {
                    origin.map(|origin| branch.count_draw(origin));
                    output.values
                }
                None => {
                    let values = self.draw(branch, origin.ok_or(Fault::Fails)?);
                    branch.offers.push(Offer { event, connector, machine, is_output: false, values: values.clone() });
                    values
                }
            },
            Medium::Buffer { buffer, topic, .. } => {
                let messages = &mut Rc::make_mut(&mut branch.state.buffers)[buffer];
                let is_ours =
                    |message: &Message| message.addressee.is_none_or(|unit| self.program.is_within(machine, unit));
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
        let before = branch.events.len();
        let is_closed = |result: &Branch| result.is_lost() || result.offers.iter().all(|offer| offer.event < before);
        out.extend(self.results(inner, branch).into_iter().filter(is_closed));
    }

    /// Results with open offers are kept, since the partner may be in an interleaving further out.
    pub(super) fn interleave(&mut self, operands: &[Statement], mut start: Branch, out: &mut Vec<Branch>) {
        let trail = std::mem::take(&mut start.trail);
        let mut alone = Vec::new();
        self.choice(operands, &start, &mut alone);
        // An input that moves after its sender gets the very values, and no symbols in their place.
        let mut alone: Vec<_> = alone.into_iter().enumerate().collect();
        alone.sort_by_key(|(_, branch)| branch.offers.iter().filter(|offer| !offer.is_output).count());
        let (mut gathering, mut groups) = (Gathering { operands, start, seen: BTreeSet::new() }, Vec::new());
        for (rank, mut branch) in alone {
            let mut ways = std::mem::take(&mut branch.trail);
            let movers = vec![(ways.remove(0), ways)];
            self.gather(&mut gathering, branch, movers, &mut |branch, movers| groups.push((rank, branch, movers)));
        }
        groups.sort_by_key(|(rank, ..)| *rank);
        for (_, mut branch, movers) in groups {
            branch.trail.extend(&trail);
            branch.trail.push(movers.len());
            branch
                .trail
                .extend(movers.into_iter().flat_map(|(operand, ways)| [operand, ways.len()].into_iter().chain(ways)));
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
                for mut larger in self.results(statement, branch.clone()) {
                    if !larger.is_lost() && !met(&branch, &larger).any(|offer| has_met_outside || is_own(offer)) {
                        continue;
                    }
                    let (mut movers, mut meetings) = (movers.clone(), larger.meetings.clone());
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
