//! Compares forked memories with plain arrays of bytes.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::expr::Model;

const PAGES: usize = 8;
const SIZE: usize = PAGES * PAGE_SIZE as usize;
const RIGHTS: [Permissions; 3] = [Permissions::READ_WRITE, Permissions::READ, Permissions::NONE];

#[derive(Clone, Debug)]
enum Action {
    Map { pages: Range<usize>, file_length: usize },
    Unmap(Range<usize>),
    Protect(Range<usize>, Permissions),
    Store { at: usize, size: usize, value: u64, symbolic: bool },
    Copy { from: usize, to: usize, length: usize },
    Fork,
    Switch(usize),
}

#[derive(Clone)]
struct Plain {
    bytes: Vec<u8>,
    rights: [Option<Permissions>; PAGES],
}

impl Plain {
    fn allows(&self, range: Range<usize>, access: Access) -> bool {
        range.into_iter().all(|at| at < SIZE && self.rights[at / 4096].is_some_and(|rights| rights.allow(access)))
    }
}

fn action() -> impl Strategy<Value = Action> {
    let pages = || (0..PAGES, 1..4usize).prop_map(|(first, count)| first..PAGES.min(first + count));
    // Near the ends of chunks, so that accesses overlap and cross.
    let place =
        || (0..SIZE / CHUNK_SIZE, 0..24usize).prop_map(|(chunk, at)| (chunk * CHUNK_SIZE + at).saturating_sub(12));
    prop_oneof![
        2 => (pages(), 0..9000usize).prop_map(|(pages, file_length)| Action::Map { pages, file_length }),
        1 => pages().prop_map(Action::Unmap),
        1 => (pages(), 0..3usize).prop_map(|(pages, rights)| Action::Protect(pages, RIGHTS[rights])),
        40 => (place(), 1..=8usize, any::<u64>(), any::<bool>())
            .prop_map(|(at, size, value, symbolic)| Action::Store { at, size, value, symbolic }),
        6 => (place(), place(), 0..1500usize).prop_map(|(from, to, length)| Action::Copy { from, to, length }),
        2 => Just(Action::Fork),
        2 => any::<usize>().prop_map(Action::Switch),
    ]
}

fn addresses(pages: &Range<usize>) -> Range<u64> {
    pages.start as u64 * PAGE_SIZE..pages.end as u64 * PAGE_SIZE
}

fn apply(action: Action, (memory, plain): &mut (Memory, Plain), model: &mut Model, variable: u32) {
    match action {
        Action::Map { pages, file_length } => {
            let file: Vec<u8> = (0..file_length).map(|at| (at % 251) as u8 + 1).collect();
            for (at, byte) in plain.bytes[pages.start * 4096..pages.end * 4096].iter_mut().enumerate() {
                *byte = file.get(at).copied().unwrap_or(0);
            }
            memory.map(addresses(&pages), Permissions::READ_WRITE, Backing::File(Rc::new(file), 0));
            plain.rights[pages].fill(Some(Permissions::READ_WRITE));
        }
        Action::Unmap(pages) => {
            memory.unmap(addresses(&pages));
            plain.rights[pages].fill(None);
        }
        Action::Protect(pages, rights) => {
            memory.protect(addresses(&pages), rights);
            plain.rights[pages].iter_mut().flatten().for_each(|old| *old = rights);
        }
        Action::Store { at, size, value, symbolic } => {
            model.set(variable, value);
            let word = if symbolic { Term::variable(variable, 64).into() } else { Value::Concrete(value) };
            let allowed = plain.allows(at..at + size, Access::Write);
            assert_eq!(memory.store(at as u64, size, word).is_ok(), allowed);
            if allowed {
                plain.bytes[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
        Action::Copy { from, to, length } => {
            let allowed =
                plain.allows(from..from + length, Access::Read) && plain.allows(to..to + length, Access::Write);
            let copied = memory.read(from as u64, length).and_then(|bytes| memory.write(to as u64, &bytes));
            assert_eq!(copied.is_ok(), allowed);
            if allowed {
                plain.bytes.copy_within(from..from + length, to);
            }
        }
        Action::Fork | Action::Switch(_) => unreachable!(),
    }
}

fn assert_same((memory, plain): &(Memory, Plain), model: &Model) {
    for page in (0..SIZE).step_by(4096) {
        let expected = plain.allows(page..page + 1, Access::Read).then(|| plain.bytes[page..page + 4096].to_vec());
        assert_eq!(memory.read(page as u64, 4096).ok().map(|bytes| bytes.eval(model)), expected);
    }
    for at in (CHUNK_SIZE..SIZE).step_by(CHUNK_SIZE).flat_map(|edge| edge - 12..edge + 12) {
        let size = at % 8 + 1;
        let expected = plain.allows(at..at + size, Access::Read).then(|| read_word(&plain.bytes[at..at + size]));
        assert_eq!(memory.load(at as u64, size).ok().map(|word| word.eval(model)), expected);
    }
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn forks_hold_what_was_written_to_each(actions in prop::collection::vec(action(), 1..400)) {
        let mut model = Model::default();
        let mut forks = vec![(Memory::default(), Plain { bytes: vec![0; SIZE], rights: [None; PAGES] })];
        let whole = Action::Map { pages: 0..PAGES, file_length: 0 };
        let mut current = 0;
        for (variable, action) in (0..).zip([whole].into_iter().chain(actions)) {
            match action {
                Action::Fork => forks.push(forks[current].clone()),
                Action::Switch(choice) => current = choice % forks.len(),
                action => apply(action, &mut forks[current], &mut model, variable),
            }
        }
        forks.iter().for_each(|fork| assert_same(fork, &model));
    }
}

#[test]
fn a_guarded_write_changes_only_the_bytes_whose_condition_holds() {
    let mut memory = Memory::default();
    memory.map(0..PAGE_SIZE, Permissions::READ_WRITE, Backing::Zeros);
    let length = Term::variable(0, 8);
    memory.write_where(8, &b"abcd"[..].into(), |position| length.ugt(position as u64)).unwrap();
    let mut model = Model::default();
    model.set(0, 3);
    assert_eq!(memory.read(8, 5).unwrap().eval(&model), b"abc\0\0");
}

#[test]
fn a_loan_ends_when_a_lent_chunk_could_go_stale() {
    let changes: [fn(&mut Memory); 4] = [
        |memory| drop(memory.clone()),
        |memory| memory.store(8, 1, Term::variable(0, 8)).unwrap(),
        |memory| memory.store(2048, 1, 1).unwrap(),
        |memory| memory.protect(0..PAGE_SIZE, Permissions::READ),
    ];
    for change in changes {
        let mut memory = Memory::default();
        memory.map(0..PAGE_SIZE, Permissions::READ_WRITE, Backing::Zeros);
        let loan = memory.start_loan();
        memory.lend(0, 8, Access::Write).unwrap();
        memory.store(0, 8, 7).unwrap();
        assert_eq!(memory.loan(), loan);
        change(&mut memory);
        assert_ne!(memory.loan(), loan);
    }
}
