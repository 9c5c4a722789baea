//! Merge regions: after a fork, the sides take turns until they have met again or plainly will not.
//!
//! The state that is furthest behind runs next, to the end of its block: one in a deeper call, or else one at an earlier
//! [rank](Graph::ranks) of its function. A region lies within one step of the explorer, so it is never split between
//! workers, and to the rest of the engine it is one fork whose sides are the states that stayed apart.
//!
//! A replay must take the same turns. So nothing here depends on where a worker's cache has cut its blocks.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::engine::{Children, Engine};
use super::graph::Graph;
use super::runner::Stop;
use crate::ending::{Ending, Outcome, StopReason};
use crate::interpret::Interpreter;
use crate::ir::{Exit, JumpKind};
use crate::linux::Machine;
use crate::path::{Fork, Interrupt, OtherSide, Tape};
use crate::plugin::{self, Events};
use crate::state::State;

/// When a region gives up, and lets its states go on apart.
#[derive(Clone, Copy)]
struct Patience {
    instructions: u64,
    states: usize,
    refusals: usize,
}

const FOR_ANY_FORK: Patience = Patience { instructions: 1 << 16, states: 16, refusals: 64 };
const FOR_A_GROUP: Patience = Patience { instructions: 1 << 24, states: 1024, refusals: 1 << 16 };
/// A longer function is not ranked, and its states take turns by their addresses.
const LONGEST_FUNCTION: u64 = 1 << 18;

/// The graph of a function, and the rank of each node.
type Ranked = (Graph, Vec<usize>);

#[derive(Default)]
pub(super) struct Merger {
    /// Each fork starts a region, and not only those in a group.
    pub is_always_on: bool,
    /// The ranks of each function by its address, at one code version.
    ranks: (u64, FxHashMap<u64, Ranked>),
    interpreter: Option<Interpreter>,
}

impl Merger {
    /// The function of the next instruction, and its rank there.
    fn position(&mut self, machine: &Machine) -> (u64, usize) {
        let pc = machine.registers.pc;
        let Some(function) = machine.function_around(pc).filter(|it| it.end - it.start <= LONGEST_FUNCTION) else {
            return (pc, 0);
        };
        if self.ranks.0 != machine.memory.code_version() {
            self.ranks = (machine.memory.code_version(), FxHashMap::default());
        }
        let (graph, ranks) = self.ranks.1.entry(function.start).or_insert_with(|| {
            let graph = Graph::read(machine, function.clone(), |_, _| {});
            let ranks = graph.ranks();
            (graph, ranks)
        });
        (function.start, graph.node_at(pc).map_or(0, |node| ranks[node]))
    }
}

/// The least runs next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// The number of its calls since the region began, and its position.
    At(Reverse<isize>, (u64, usize)),
    AtEndOfGroup,
}

struct Member {
    state: Box<State>,
    /// The stack pointer in each call that it has made in the region, and has not left.
    calls: SmallVec<[u64; 4]>,
    /// How many older calls it has left.
    returns: isize,
    /// It is `None` until the member has been compared with the others.
    turn: Option<Turn>,
    /// It will go on with an instruction whose hooks have had their turns.
    is_midway: bool,
}

/// A state that takes no more turns, with its ending and whether that is a jump that the input controls.
type Leaver = (Box<State>, Option<(Ending, bool)>);

struct Region {
    /// The fork that began it.
    address: u64,
    is_group: bool,
    patience: Patience,
    entry: Machine,
    tape: Tape,
    members: Vec<Member>,
    leavers: Vec<Leaver>,
}

impl Engine {
    #[inline]
    pub(super) fn merges(&self, state: &State) -> bool {
        self.merger.is_always_on || state.annex_says(|annex| annex.is_in_merge_group)
    }

    /// Explores the region that begins with a fork, as for [`Self::fork`].
    pub(super) fn merge(
        &mut self,
        mut state: Box<State>,
        fork: Fork,
        address: u64,
        taken: Option<u64>,
        out: &mut Children,
    ) {
        let anchor = state.annex.as_ref().and_then(|annex| annex.anchor.clone()).unwrap_or(state.input.example.clone());
        state.path.enter_region(&anchor);
        state.annex_mut().anchor = Some(state.model().clone());
        state.memory_mut().prepare_to_part();
        let is_group = state.annex_says(|annex| annex.is_in_merge_group);
        let patience = if is_group { FOR_A_GROUP } else { FOR_ANY_FORK };
        let (entry, (tape, members, leavers)) = (state.machine.clone(), Default::default());
        let mut region = Region { address, is_group, patience, entry, tape, members, leavers };
        let first = Member { state, calls: SmallVec::new(), returns: 0, turn: None, is_midway: false };
        self.split(&mut region, first, fork, address, taken);

        while self.alarm.reason().is_none() {
            self.join_newcomers(&mut region);
            let Some(least) = region.next_turn() else { return self.leave(region, out) };
            for member in region.members.extract_if(.., |member| member.turn == Some(least)).collect::<Vec<_>>() {
                self.take_turn(&mut region, member);
            }
        }
        // One state stands for all, as in any other step that the end of the run cuts short.
        let mut states = region.members.into_iter().map(|it| it.state).chain(region.leavers.into_iter().map(|it| it.0));
        if let Some((mut state, reason)) = states.next().zip(self.alarm.reason()) {
            state.path.leave_region(&mut Tape::default(), address);
            self.end(state, Outcome::Stopped(reason).into(), false, out);
        }
    }

    /// Forks a member that holds the tape.
    fn split(&mut self, region: &mut Region, mut member: Member, mut fork: Fork, address: u64, taken: Option<u64>) {
        let state = &mut member.state;
        let is_allowed = self.allows_fork(state, address, !matches!(fork.other, OtherSide::Ignored));
        let seeds = state.part_seeds(&mut fork);
        let is_seeded = fork.is_seeded;
        let fork = state.path.record_fork(fork);
        state.path.swap_tape(&mut region.tape);
        let (side, abandoned) = (fork.side, fork.abandoned());
        let mut sibling = is_allowed.then(|| state.sibling(seeds));
        sibling.iter_mut().for_each(|sibling| sibling.progress.is_seeded = is_seeded);
        state.path.split_in_region(sibling.as_mut().map(|sibling| &mut sibling.path), fork);
        (member.turn, member.is_midway) = (None, taken.is_none());
        let sibling = sibling.map(|state| Member { state, calls: member.calls.clone(), ..member });
        for (mut member, side, abandoned) in
            [(member, side, None)].into_iter().chain(sibling.map(|it| (it, !side, abandoned)))
        {
            if let Some(reason) = abandoned {
                region.leavers.push((member.state, Some((Outcome::Stopped(reason).into(), false))));
            } else if member.state.input.may_be_real(member.state.constraints()) {
                member.state.machine.registers.pc = taken.filter(|_| side).unwrap_or(member.state.pc());
                region.members.push(member);
            }
        }
    }

    fn take_turn(&mut self, region: &mut Region, mut member: Member) {
        // Whether a plugin ends a path may rest on other paths, so such a turn is struck from the tape.
        let mut untouched = region.tape.clone();
        let killed = |detail| Some((Ending { outcome: Outcome::Stopped(StopReason::Plugin), detail }, false));
        if region.tape.log_choice(false) {
            return region.leavers.push((member.state, killed(None)));
        }
        member.state.path.swap_tape(&mut region.tape);
        let before = member.state.instructions();
        let stop = self.run_to_transfer(&mut member).unwrap_or_else(Stop::Interrupt);
        let ran = member.state.instructions() - before;
        self.instructions += ran;
        region.patience.instructions = region.patience.instructions.saturating_sub(ran.max(1));
        let ending = match stop {
            Stop::Branch { fork, address, taken } => return self.split(region, member, fork, address, Some(taken)),
            Stop::Interrupt(Interrupt::Fork(fork)) | Stop::Hijacked(Interrupt::Fork(fork)) => {
                let address = member.state.pc();
                return self.split(region, member, fork, address, None);
            }
            Stop::Interrupt(Interrupt::End(ending)) => Some((*ending, false)),
            Stop::Hijacked(Interrupt::End(ending)) => Some((*ending, true)),
            _ => None,
        };
        member.state.path.swap_tape(&mut region.tape);
        if region.tape.has_kill() {
            untouched.log_choice(true);
            region.tape = untouched;
        }
        // What a path has found must not wait for the others, which a limit may cut short.
        if ending.as_ref().is_some_and(|(it, _)| {
            matches!(it.outcome, Outcome::Signal(_) | Outcome::Exit(_) | Outcome::Stopped(StopReason::Found))
        }) {
            region.patience.instructions = 0;
        }
        // States can only be joined while they have one kernel.
        let state = &member.state;
        if ending.is_some()
            || !state.machine.has_kernel_of(&region.entry)
            || state.instructions() >= self.most_instructions
        {
            region.leavers.push((member.state, ending));
        } else {
            region.members.push(Member { turn: None, is_midway: false, ..member });
        }
    }

    /// Runs a member through its next jump, call, return or system call.
    fn run_to_transfer(&mut self, member: &mut Member) -> Result<Stop, Interrupt> {
        let state = &mut *member.state;
        loop {
            self.hooks.bind(state, &mut self.runner);
            let covered = self.runner.processor.covered_blocks();
            let (block, _) = self.runner.processor.inspect(&state.machine.registers, &state.machine.memory);
            let straight: SmallVec<[u64; 16]> =
                block.instructions.iter().map(|it| it.address).chain(block.is_cut.then_some(block.end)).collect();
            let kind = if let Exit::Jump(_, kind) = block.exit { Some(kind) } else { None };
            let (count, before, stack) = (block.instructions.len(), state.instructions(), state.stack_pointer());
            state.progress.reached_new_code |= self.runner.processor.covered_blocks() > covered;

            let most = std::mem::replace(&mut self.most_instructions, before + 1);
            let stop = self.run(state);
            self.most_instructions = most;
            let (Stop::Budget, None) = (stop.as_ref().unwrap_or(&Stop::Called), self.alarm.reason()) else {
                return stop;
            };
            let ran = (state.instructions() - before) as usize;
            if straight.get(ran) == Some(&state.pc()) {
                continue;
            }

            let now = state.stack_pointer();
            let has_skipped_function = now > stack && ran == 1 && state.machine.follows_call(state.pc());
            if ran == count && kind == Some(JumpKind::Call) && !has_skipped_function {
                member.calls.push(now);
            } else if member.calls.is_empty() {
                member.returns += isize::from(has_skipped_function || ran == count && kind == Some(JumpKind::Return));
            }
            member.calls.retain(|&mut inside| now <= inside);
            return self.finish_instruction(state).map(|()| Stop::Budget);
        }
    }

    /// Compares each member that has moved with the others, and gives it its next turn.
    fn join_newcomers(&mut self, region: &mut Region) {
        while let Some(position) = region.members.iter().position(|member| member.turn.is_none()) {
            let mut member = region.members.remove(position);
            let state = &member.state;
            let turn = match region.is_group && !state.annex_says(|annex| annex.is_in_merge_group) {
                true => Turn::AtEndOfGroup,
                false => Turn::At(
                    Reverse(member.calls.len() as isize - member.returns),
                    self.merger.position(&state.machine),
                ),
            };
            member.turn = Some(turn);
            let (pc, is_midway) = (state.pc(), member.is_midway);
            let mut partners = region
                .members
                .iter_mut()
                .filter(|it| it.turn == Some(turn) && it.state.pc() == pc && !it.is_midway && !is_midway);
            let is_joined = partners.any(|partner| {
                // The state that stays keeps its count of instructions, and a longer one could look like a hang.
                let is_swapped = member.state.instructions() < partner.state.instructions();
                let (stays, goes) = (&mut partner.state, &mut member.state);
                let (stays, goes) = if is_swapped { (goes, stays) } else { (stays, goes) };
                let tools = (self.merger.interpreter.get_or_insert_default(), &mut self.runner.solver);
                let is_joined = stays.merge(goes, turn == Turn::AtEndOfGroup, tools);
                if is_joined {
                    let takes_input = region.tape.log_choice(goes.progress.is_seeded && !stays.progress.is_seeded);
                    stays.inherit_seeds(goes, takes_input);
                }
                if is_joined && is_swapped {
                    std::mem::swap(stays, goes);
                }
                region.patience.refusals = region.patience.refusals.saturating_sub(usize::from(!is_joined));
                is_joined
            });
            if is_joined {
                self.merges += 1;
            } else {
                region.members.push(member);
            }
        }
    }

    /// Hands the states of a region to the explorer, as the sides of one fork.
    fn leave(&mut self, region: Region, children: &mut Children) {
        let Region { address, mut tape, members, mut leavers, .. } = region;
        leavers.extend(members.into_iter().map(|member| (member.state, None)));
        let Some((first, _)) = leavers.first() else { return };
        let (mut first, is_new) = (first.clone(), tape.routes_left() == 0);
        let mut sides = Vec::new();
        for (number, (mut state, ending)) in leavers.into_iter().enumerate() {
            if is_new && number > 0 {
                self.forks += 1;
                state.progress.id = self.new_id();
                self.runner.note_fork(&first, address, state.id());
                if self.plugins.wants(Events::FORKS) {
                    let (condition, other) = (Some(state.path.region_condition()), Some(state.id()));
                    self.announce_fork(&mut first, &plugin::Fork { address, condition, side: false, other });
                }
            }
            if (is_new || tape.routes_left() > 0)
                && state.path.leave_region(&mut tape, address)
                && (is_new || self.is_on_route(&mut state))
            {
                sides.push((state, ending));
            }
        }
        for _ in 0..tape.routes_left() {
            self.plugins.services.shortfalls.note(StopReason::Diverged, Some(&first), None);
        }
        for (state, ending) in sides {
            match ending {
                Some((ending, controls_pc)) => self.end(state, ending, controls_pc, children),
                None => self.open(state, None, children),
            }
        }
    }
}

impl Region {
    /// Whose turn it is, unless the region is over.
    fn next_turn(&mut self) -> Option<Turn> {
        while self.members.len() > self.patience.states {
            let last = (0..self.members.len()).max_by_key(|&position| self.members[position].turn)?;
            self.leavers.push((self.members.remove(last).state, None));
        }
        let Patience { instructions, refusals, .. } = self.patience;
        let least = self.members.iter().filter_map(|member| member.turn).min();
        least.filter(|&least| self.members.len() > 1 && least != Turn::AtEndOfGroup && instructions > 0 && refusals > 0)
    }
}
