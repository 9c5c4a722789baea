//! Counts the blocks that the engine covers in some processor time, and those that random inputs do.
//!
//! Both run in this process on the same emulator, under the same counter. The random inputs share one cache of
//! compiled code, and each starts from a copy of the loaded program, as under a fuzzer's fork server.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rustix::time::{ClockId, clock_gettime};
use s2e_core::explore::Explorer;
use s2e_core::plugin::{Block, BlockExit, Events, PluginResult, Setup, View};
use s2e_core::run::{RunConfig, Stdin, SymbolicInput};
use s2e_core::{Executor, Goal, Limits, Plugin, Program, State, Step, Term};

use crate::programs::{PATH, Subject, Word};
use crate::trial::Result;

/// A random input that runs longer is taken to hang.
const MOST_INSTRUCTIONS: u64 = 100_000_000;

pub struct Score {
    pub blocks: usize,
    /// The blocks after half of the time.
    pub halfway: usize,
    pub runs: u64,
}

/// Notes when each block was first run, by its module and its last instruction. Where a block starts depends on where
/// a fork has cut it, so that would favour the engine. Models stand in for parts of libc, so that is left out.
#[derive(Clone)]
struct Counter {
    started: f64,
    seen: Rc<RefCell<BTreeMap<(String, u64), f64>>>,
}

impl Plugin for Counter {
    fn name(&self) -> &str {
        "counter"
    }

    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        setup.subscribe(Events::TRANSLATIONS);
        Ok(())
    }

    fn on_translate(&mut self, view: &mut dyn View, block: &Block) -> Events {
        if block.exit != BlockExit::Next
            && let Some(module) = view.modules().into_iter().find(|module| module.range.contains(&block.last))
            && !["libc.so", "ld-linux"].iter().any(|name| module.name.starts_with(name))
        {
            self.seen.borrow_mut().entry((module.name, block.last.wrapping_sub(module.bias))).or_insert(self.elapsed());
        }
        Events::empty()
    }
}

impl Counter {
    fn start() -> Self {
        Self { started: processor_time(), seen: Rc::default() }
    }

    fn elapsed(&self) -> f64 {
        processor_time() - self.started
    }

    fn score(&self, seconds: f64, runs: u64) -> Score {
        let within = |seconds| self.seen.borrow().values().filter(|&&time| time <= seconds).count();
        Score { blocks: within(seconds), halfway: within(seconds / 2.0), runs }
    }
}

/// That of all threads, the solver's among them.
fn processor_time() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// The default run with one worker.
pub fn symbolic(subject: &Subject, seconds: f64) -> Result<Score> {
    let mut config = RunConfig::new(subject.name);
    config.env.insert("PATH".into(), PATH.into());
    for word in &subject.words {
        let (input, argument) = match word {
            Word::Fixed(text) => (None, *text),
            Word::Pattern(text) => (Some(SymbolicInput::ArgPattern((*text).into())), "@@"),
            Word::Argument(size) => (Some(SymbolicInput::Arg(*size)), "@@"),
            Word::File { path, size } => (Some(SymbolicInput::File { path: path.clone(), size: *size }), "@@"),
            Word::Stdin(size) => {
                config.stdin = Some(Stdin::Symbolic(*size));
                continue;
            }
        };
        config.symbolic.extend(input);
        config.args.push(argument.into());
    }
    let counter = Counter::start();
    let mut executor = s2e_plugins::executor_of(&config, &config.load_program()?)?.plugin(counter.clone());
    // Reading the clock costs as much as a quick step.
    'run: while counter.elapsed() < seconds {
        for _ in 0..8 {
            if matches!(executor.step()?, Step::Done) {
                break 'run;
            }
        }
    }
    Ok(counter.score(seconds, executor.statistics().paths))
}

pub fn random(subject: &Subject, seconds: f64) -> Result<Score> {
    let (counter, mut rng) = (Counter::start(), fastrand::Rng::with_seed(1));
    let loaded = load(subject, &counter)?;
    let limits = Limits { max_instructions: Some(MOST_INSTRUCTIONS), ..Limits::default() };
    let executor = Executor::new(loaded.clone()).limits(limits).plugin(counter.clone());
    let (mut explorer, mut runs) = (Explorer::new(executor.into_system()?.0), 0);
    while counter.elapsed() < seconds {
        explorer.add_root(Box::new(with_random_input(subject, loaded.clone(), &mut rng)?));
        runs += explorer.by_ref().count() as u64;
    }
    Ok(counter.score(seconds, runs))
}

/// The program once its libraries are loaded, with room for the longest arguments.
fn load(subject: &Subject, counter: &Counter) -> Result<State> {
    let mut start = Program::load(subject.name)?.start().env("PATH", PATH);
    for word in &subject.words {
        start = match word {
            Word::Fixed(text) | Word::Pattern(text) => start.arg(text),
            Word::Argument(size) => start.arg("?".repeat(*size)),
            Word::File { path, .. } => start.arg(path),
            Word::Stdin(size) => start.symbolic_stdin(*size),
        };
    }
    let goal = Goal::Reach("__libc_start_main".into());
    let mut paths = Executor::new(start.build()?).plugin(counter.clone()).find(goal)?;
    Ok(paths.next().ok_or("the program does not start")??.into_state())
}

/// Half of the inputs are printable text with line ends, and half are any bytes. An argument has any of its lengths.
fn with_random_input(subject: &Subject, mut state: State, rng: &mut fastrand::Rng) -> Result<State> {
    let (is_text, mut lengths) = (rng.bool(), rng.fork());
    let mut byte = |least: u8| match is_text {
        true => Some(rng.u8(b' '..=0x7f)).filter(|&byte| byte != 0x7f).unwrap_or(b'\n'),
        false => rng.u8(least..),
    };
    let mut argv = state.argument(2)?.as_concrete().ok_or("argv is symbolic")?;
    for word in &subject.words {
        let text: Vec<u8> = match word {
            Word::Fixed(text) => text.bytes().collect(),
            Word::Pattern(text) => text.bytes().map(|it| if it == b'?' { byte(1) } else { it }).collect(),
            Word::Argument(size) => (0..lengths.usize(..=*size)).map(|_| byte(1)).collect(),
            Word::File { path, size } => {
                state.write_file(path, Vec::from_iter((0..*size).map(|_| byte(0))).into())?;
                path.bytes().collect()
            }
            // The pipe is already there. A byte that has one value is concrete when it is loaded.
            Word::Stdin(size) => {
                for id in 0..*size as u32 {
                    state.assume(&Term::variable(id, 8).equals(u64::from(byte(0))))?;
                }
                continue;
            }
        };
        argv += 8;
        let address = state.memory().load(argv, 8)?.as_concrete().ok_or("argv is symbolic")?;
        state.memory_mut().write(address, &[&text[..], &[0]].concat().into())?;
    }
    Ok(state)
}
