use std::collections::BTreeSet;

use super::{Batch, Worker, wire};
use crate::ending::StopReason;
use crate::x86::reg;
use crate::{Executor, State, Strategy};

/// Returns the low six bits of its argument, which it has branched on one by one, after `padding` no-ops.
fn bit_by_bit(padding: usize) -> State {
    let mut code = [vec![0x90; padding], vec![0x31, 0xc0]].concat();
    for bit in 0..6 {
        // test dil, BIT; jz over; or al, BIT
        code.extend([0x40, 0xf6, 0xc7, 1 << bit, 0x74, 0x02, 0x0c, 1 << bit]);
    }
    code.push(0xc3);
    let mut state = State::from_code(&code, 0x1000).unwrap();
    let argument = state.symbolic(32);
    state.set_argument(0, argument).unwrap();
    state
}

fn worker(padding: usize, search: Strategy, begins: bool) -> Worker {
    Worker::new(Executor::new(bit_by_bit(padding)), search, begins).unwrap()
}

fn run(worker: &mut Worker, steps: usize, results: &mut Vec<u64>) {
    (0..steps).take_while(|_| worker.step()).count();
    while let Some(path) = worker.next_path() {
        let result = path.state().register(reg::RAX).as_concrete().unwrap();
        assert_eq!(path.state().model().get(0) & 63, result);
        results.push(result);
    }
}

#[test]
fn states_that_keep_changing_hands_give_each_path_once() {
    for (search, steps) in Strategy::ALL.into_iter().flat_map(|search| [1, 3, 7, 20].map(|steps| (search, steps))) {
        let (mut workers, mut results) = ([true, false].map(|begins| worker(0, search, begins)), Vec::new());
        for round in 0..10_000 {
            let [giver, taker] = workers.get_disjoint_mut([round % 2, 1 - round % 2]).unwrap();
            run(giver, steps + round / 8, &mut results);
            let given: Batch = wire::decode(&wire::encode(&giver.give_half())).unwrap();
            given.deal(2).iter().for_each(|batch| taker.adopt(batch).unwrap());
        }
        results.sort_unstable();
        assert_eq!(results, Vec::from_iter(0..64), "{search} with {steps} steps");
        let accounts = workers.map(|mut worker| worker.account());
        assert_eq!(accounts[0].statistics.forks + accounts[1].statistics.forks, 63);
        assert!(accounts.iter().all(|account| account.shortfalls.is_empty()));
    }
}

#[test]
fn units_are_rebuilt_as_one_tree_and_keep_their_ids() {
    let (mut first, mut second) = (worker(0, Strategy::Bfs, true), worker(0, Strategy::Dfs, false));
    run(&mut first, 63, &mut Vec::new());
    second.adopt(&first.frontier()).unwrap();
    let [ids, rebuilt_ids] = [&mut first, &mut second].map(|worker| {
        while worker.step() {}
        BTreeSet::from_iter(
            std::iter::from_fn(|| worker.next_path()).map(|it| (it.state().id(), it.state().model().get(0))),
        )
    });
    assert_eq!((ids.len(), &ids), (64, &rebuilt_ids));
    let (original, rebuilt) = (first.account().statistics, second.account().statistics);
    assert_eq!((rebuilt.instructions, rebuilt.forks, rebuilt.solver.queries()), (original.instructions, 0, 0));
}

/// Counts the bytes that are `x` among `length` symbolic ones.
fn deep(length: u32, begins: bool) -> Worker {
    // xor eax, eax; again: cmp byte [rdi], 'x'; jne next; inc eax; next: inc rdi; dec esi; jnz again; ret
    let code = [0x31, 0xc0, 0x80, 0x3f, b'x', 0x75, 2, 0xff, 0xc0, 0x48, 0xff, 0xc7, 0xff, 0xce, 0x75, 0xf2, 0xc3];
    let mut state = State::from_code(&code, 0x1000).unwrap();
    let bytes = state.symbolic_bytes(length as usize);
    let address = state.allocate(&bytes);
    [address, length.into()].into_iter().enumerate().for_each(|(at, value)| state.set_argument(at, value).unwrap());
    Worker::new(Executor::new(state), Strategy::Dfs, begins).unwrap()
}

#[test]
fn the_states_along_a_deep_path_take_little_room_and_can_be_dealt_out() {
    const DEPTH: u32 = 3000;
    let mut first = deep(DEPTH, true);
    (0..DEPTH).for_each(|_| assert!(first.step()));
    let batch = first.frontier();
    assert_eq!(batch.len(), DEPTH as usize + 1);
    assert!(wire::encode(&batch).len() < 50 * batch.len());

    let describe = |batches: &[Batch]| {
        let model = &crate::Model::default();
        let routes = batches.iter().flat_map(|batch| batch.routes(|_| Some(model)).unwrap());
        let mut all = Vec::from_iter(routes.map(|(_, it)| (it.label.unwrap().id, it.decisions, it.model)));
        all.sort_by_key(|&(id, ..)| id);
        all
    };
    let dealt = batch.clone().deal(7);
    assert!(dealt.len() == 7 && describe(&dealt) == describe(&[batch]));

    let mut second = deep(DEPTH, false);
    dealt.iter().rev().for_each(|batch| second.adopt(batch).unwrap());
    assert!(wire::encode(&second.frontier()).len() < 60 * DEPTH as usize);
    for _ in 0..3 * DEPTH {
        second.step();
    }
    let paths = Vec::from_iter(std::iter::from_fn(|| second.next_path()));
    assert!(paths.len() > 100 && second.account().shortfalls.is_empty());
    for state in paths.iter().take(100).map(|path| path.state()) {
        let count = (0..DEPTH).filter(|&id| state.model().get(id) == u64::from(b'x')).count();
        assert_eq!(state.register(reg::RAX).as_concrete(), Some(count as u64));
    }
}

#[test]
fn a_step_that_the_end_of_the_run_cuts_short_keeps_its_unit() {
    let (mut first, mut second, mut results) =
        (worker(0, Strategy::Dfs, true), worker(0, Strategy::Dfs, false), vec![]);
    run(&mut first, 20, &mut results);
    first.alarm().raise(StopReason::Timeout);
    first.step();
    assert!(first.next_path().unwrap().is_cut_short());
    second.adopt(&first.frontier()).unwrap();
    run(&mut second, usize::MAX, &mut results);
    results.sort_unstable();
    assert_eq!(results, Vec::from_iter(0..64));
}

#[test]
fn units_of_other_code_are_counted_as_lost() {
    let (mut first, mut other, mut results) = (worker(0, Strategy::Bfs, true), worker(1, Strategy::Bfs, false), vec![]);
    run(&mut first, 7, &mut results);
    other.adopt(&first.frontier()).unwrap();
    run(&mut other, usize::MAX, &mut results);
    let shortfalls = other.account().shortfalls;
    assert!(results.is_empty() && shortfalls.iter().all(|shortfall| shortfall.reason == StopReason::Diverged));
    assert_eq!(shortfalls.iter().map(|shortfall| shortfall.count).sum::<u64>(), 8);
}

#[test]
fn any_damage_to_a_stored_value_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("value");
    wire::store(&path, &wire::encode(&"some text"), false).unwrap();
    assert_eq!(wire::load::<String>(&path).unwrap(), "some text");
    let bytes = std::fs::read(&path).unwrap();
    for position in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[position] ^= 1;
        for damaged in [&flipped[..], &bytes[..position]] {
            std::fs::write(&path, damaged).unwrap();
            assert!(wire::load::<String>(&path).is_err());
        }
    }
}
