//! Watches a program run: its control-flow graph as a statemachine, and the goals that a step passes.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use s2e_core::plugin::{Block, BlockExit, Events, Host, Plugin, PluginResult, Setup, View};
use s2e_core::{Interrupt, Location, Verdict};

use crate::model::{ControlState, Facts, GoalId, StateId, StateKind, Statemachine, Transition, TransitionId};

/// A loop can pass a goal millions of times in one step. This many passes count, and as many again after each goal
/// that is new to the step.
const MOST_PASSES: usize = 256;

/// What the step that is running has done so far.
#[derive(Default)]
pub(super) struct Trail {
    pub facts: Facts,
    /// The last block of the program that the path has entered.
    block: Option<StateId>,
    /// The path has already been credited with entering that block, which it is about to run.
    is_ahead: bool,
    fired: FxHashSet<TransitionId>,
    passes: FxHashMap<GoalId, usize>,
}

#[derive(Default)]
pub(super) struct Flow {
    pub machine: Statemachine,
    pub trail: Trail,
    functions: FxHashMap<String, StateId>,
    blocks: FxHashMap<u64, StateId>,
    /// How each block that has run ends, and for a conditional jump its two successors.
    exits: FxHashMap<StateId, (BlockExit, Option<[u64; 2]>)>,
    edges: FxHashMap<(StateId, StateId), TransitionId>,
}

impl Flow {
    /// The trail of a child that is at `pc`, where the step that has just ended leaves it.
    pub fn branch_off(&mut self, pc: Option<u64>) -> Trail {
        let mut trail = Trail { facts: self.trail.facts.clone(), block: self.trail.block, ..Trail::default() };
        let successors = trail.block.and_then(|block| self.exits.get(&block)?.1);
        // A fork at a conditional jump has decided the edge, although the child has not run yet.
        if let Some(pc) = pc.filter(|pc| successors.is_some_and(|successors| successors.contains(pc)))
            && let (Some(source), Some(&target)) = (trail.block, self.blocks.get(&pc))
        {
            trail
                .facts
                .fired
                .extend(self.edges.get(&(source, target)).copied().filter(|id| !self.trail.fired.contains(id)));
            (trail.block, trail.is_ahead) = (Some(target), true);
        }
        trail.facts.active.extend(trail.block);
        trail
    }

    fn add_state(&mut self, name: String, parent: Option<StateId>, kind: StateKind) -> StateId {
        let definition = self.machine.states.len() as StateId;
        self.machine.states.push(ControlState { name, parent, kind, definition });
        definition
    }

    fn block(&mut self, view: &dyn View, address: u64) -> StateId {
        if let Some(&known) = self.blocks.get(&address) {
            return known;
        }
        let place = view.describe(address);
        let parent = place.function.map(|name| {
            let id = self.functions.get(&name).copied();
            let id = id.unwrap_or_else(|| self.add_state(name.clone(), None, StateKind::Machine));
            *self.functions.entry(name).or_insert(id)
        });
        let line = place.line.map(|line| format!(" line {line}")).unwrap_or_default();
        // Where a function starts is where entering its machine leads.
        let kind = if parent.is_some() && place.offset == 0 { StateKind::Start } else { StateKind::Simple };
        let id = self.add_state(format!("{:#x}{line}", place.address), parent, kind);
        self.blocks.insert(address, id);
        id
    }

    fn edge(&mut self, source: StateId, target: StateId, name: &str) -> TransitionId {
        let transitions = &mut self.machine.transitions;
        *self.edges.entry((source, target)).or_insert_with(|| {
            let definition = transitions.len() as TransitionId;
            transitions.push(Transition { name: name.into(), source, target, is_else: name == "else", definition });
            definition
        })
    }

    fn enter(&mut self, target: StateId) {
        let is_ahead = std::mem::take(&mut self.trail.is_ahead);
        let Some(source) = self.trail.block.replace(target).filter(|&source| !is_ahead || source != target) else {
            return;
        };
        let name = match self.exits.get(&source).map(|&(exit, _)| exit) {
            Some(BlockExit::Call | BlockExit::IndirectCall) => "call",
            Some(BlockExit::Return) => "return",
            Some(BlockExit::Jump | BlockExit::IndirectJump) => "jump",
            _ => "next",
        };
        let edge = self.edge(source, target, name);
        if self.trail.fired.insert(edge) {
            self.trail.facts.fired.push(edge);
        }
    }

    fn pass(&mut self, goal: GoalId) {
        let Trail { facts, passes, .. } = &mut self.trail;
        if !passes.contains_key(&goal) {
            passes.values_mut().for_each(|count| *count = 0);
        }
        let count = passes.entry(goal).or_default();
        *count += 1;
        facts.goals.extend((*count <= MOST_PASSES).then_some(goal));
    }
}

/// Where the conditional jump that ends a block leads. Its last byte is the distance, or in the long form its last four.
fn jump_target(view: &dyn View, block: &Block) -> Option<u64> {
    let size = if block.end() - block.last >= 6 { 4 } else { 1 };
    let distance = view.load(block.end() - size, size as usize).ok()?.as_concrete()?;
    Some(block.end().wrapping_add_signed(if size == 4 { (distance as i32).into() } else { (distance as i8).into() }))
}

/// The plugin that feeds a [`Flow`].
pub(super) struct Watcher {
    pub flow: Rc<RefCell<Box<Flow>>>,
    /// The addresses of the program itself, if its blocks are wanted. Libraries are left out, and run at full speed.
    pub code: Option<Range<u64>>,
    /// In the order of their ids.
    pub goals: Vec<Location>,
}

impl Plugin for Watcher {
    fn name(&self) -> &str {
        "workflow"
    }

    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        if self.code.is_some() {
            setup.subscribe(Events::BLOCKS);
        }
        for goal in &self.goals {
            setup.watch(goal.clone());
        }
        Ok(())
    }

    fn on_translate(&mut self, view: &mut dyn View, block: &Block) -> Events {
        let Some(code) = self.code.as_ref().filter(|code| code.contains(&block.address)) else {
            return Events::empty();
        };
        let flow = &mut self.flow.borrow_mut();
        let source = flow.block(view, block.address);
        let taken = Some(block).filter(|block| block.exit == BlockExit::Branch).and_then(|it| jump_target(view, it));
        let successors = taken.filter(|taken| code.contains(taken)).map(|taken| [taken, block.end()]);
        // Both sides of a branch count towards the total, so that the one that no path takes shows as uncovered.
        for (address, name) in successors.into_iter().flatten().zip(["taken", "else"]) {
            let target = flow.block(view, address);
            flow.edge(source, target, name);
        }
        flow.exits.insert(source, (block.exit, successors));
        Events::BLOCKS
    }

    fn on_block(&mut self, host: &mut dyn Host, block: &Block, _: Option<u64>) -> Result<Verdict, Interrupt> {
        let flow = &mut self.flow.borrow_mut();
        let target = flow.block(host, block.address);
        flow.enter(target);
        Ok(Verdict::Continue)
    }

    fn on_location(&mut self, _: &mut dyn Host, watch: usize) -> Result<Verdict, Interrupt> {
        self.flow.borrow_mut().pass(watch as GoalId);
        Ok(Verdict::Continue)
    }
}
