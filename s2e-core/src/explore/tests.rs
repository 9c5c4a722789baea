use std::collections::BinaryHeap;

use super::*;

/// A system made of one function on numbers.
struct Steps<F>(F);

impl<F: FnMut(u64, &mut Vec<Child<u64, u64>>)> System for Steps<F> {
    type State = u64;
    type Leaf = u64;

    fn step(&mut self, state: u64, children: &mut Vec<Child<u64, u64>>) {
        self.0(state, children);
    }
}

fn explore<F: FnMut(u64, &mut Vec<Child<u64, u64>>)>(strategy: Strategy, step: F) -> Explorer<Steps<F>> {
    let mut explorer = Explorer::new(Steps(step));
    explorer.set_searcher(strategy.searcher());
    explorer.add_root(1);
    explorer
}

fn open(state: u64) -> Child<u64, u64> {
    Child::Open { state, weight: 1 }
}

/// A full binary tree, numbered as a heap.
fn binary(height: u32) -> impl FnMut(u64, &mut Vec<Child<u64, u64>>) {
    move |n, children| match n >> height {
        0 => children.extend([open(2 * n), open(2 * n + 1)]),
        _ => children.push(Child::Leaf(n)),
    }
}

/// The leaves that a number of steps produce.
fn leaves_within<Sys: System>(explorer: &mut Explorer<Sys>, steps: usize) -> Vec<Sys::Leaf> {
    for _ in 0..steps {
        explorer.step();
    }
    std::iter::from_fn(|| explorer.next_leaf()).map(|(_, leaf)| leaf).collect()
}

fn most_waiting<Sys: System>(mut explorer: Explorer<Sys>, steps: usize) -> usize {
    std::iter::from_fn(|| explorer.step().then(|| explorer.waiting())).take(steps).max().unwrap()
}

#[test]
fn every_strategy_finds_every_leaf_once_and_repeats_its_order() {
    for strategy in Strategy::ALL {
        let mut leaves: Vec<_> = explore(strategy, binary(10)).collect();
        assert!(explore(strategy, binary(10)).eq(leaves.iter().copied()), "{strategy}");
        leaves.sort();
        assert!(leaves.into_iter().eq(1024..2048), "{strategy}");
    }
}

#[test]
fn dfs_and_bfs_keep_their_order() {
    assert!(explore(Strategy::Dfs, binary(3)).eq((8..16).rev()));
    assert!(explore(Strategy::Bfs, binary(3)).eq(8..16));
}

#[test]
fn an_endless_state_and_an_endless_search_yield_to_each_other() {
    for strategy in Strategy::ALL {
        let mut slices = 0;
        let mut explorer = explore(strategy, |n, children| match n {
            1 => children.extend([open(2), open(3)]),
            2 => children.extend([Child::Leaf(2), open(2)]),
            _ => {
                slices += 1;
                children.push(Child::Paused(3));
            }
        });
        assert!(leaves_within(&mut explorer, 1000).len() > 900, "{strategy}");
        assert!(slices > 10, "{strategy}");
    }
}

#[test]
fn a_paused_state_stays_the_same_node() {
    let mut explorer = explore(Strategy::Dfs, |n, children| {
        children.push(if n < 5 { Child::Paused(n + 1) } else { Child::Leaf(n) });
    });
    while explorer.step() {}
    assert_eq!(explorer.next_leaf(), Some((Node { id: 1, parent: Some(0), height: 1, weight: 0 }, 5)));
}

#[test]
fn endless_forks_starve_nothing_but_under_dfs() {
    for strategy in Strategy::ALL {
        let mut explorer = explore(strategy, |n, children| match n {
            1 => children.extend([open(2), open(3)]),
            2 => children.push(Child::Leaf(2)),
            _ => children.extend([open(3), open(3)]),
        });
        assert_eq!(leaves_within(&mut explorer, 100).is_empty(), strategy == Strategy::Dfs, "{strategy}");
    }
}

#[test]
fn coverage_takes_new_code_first() {
    let mut explorer = explore(Strategy::Coverage, |n, children| match n {
        1 => children.extend([open(2), Child::Open { state: 3, weight: 0 }, open(4)]),
        _ => children.push(Child::Leaf(n)),
    });
    assert_eq!(leaves_within(&mut explorer, 4), [3, 4, 2]);
}

#[test]
fn coverage_keeps_few_states_waiting() {
    let in_a_full_tree = most_waiting(explore(Strategy::Coverage, binary(18)), usize::MAX);
    assert!(in_a_full_tree < 1000, "{in_a_full_tree}");

    let counting_loop = explore(Strategy::Coverage, |n, children| match n {
        1 => children.extend([open(2), open(1)]),
        _ => children.push(Child::Leaf(n)),
    });
    let in_a_loop = most_waiting(counting_loop, 500_000);
    assert!(in_a_loop < 10_000, "{in_a_loop}");
}

#[test]
fn filters_drop_states_and_the_tree_keeps_their_nodes() {
    let mut explorer = Explorer::new(Steps(binary(2)));
    explorer.keep_tree();
    explorer.filter_before(|_, &n| n != 2);
    explorer.filter_after(|node, &n| node.height < 2 || n != 7);
    explorer.add_root(1);
    assert!(explorer.by_ref().eq([6]));
    assert_eq!(explorer.filtered(), 2);
    let parents: Vec<_> = explorer.tree().iter().map(|node| node.parent).collect();
    assert_eq!(parents, [None, Some(0), Some(0), Some(2), Some(2), Some(3)]);
}

#[test]
fn a_searcher_of_the_users_takes_over_the_waiting_states() {
    #[derive(Default)]
    struct Heaviest(BinaryHeap<(u32, Ticket)>);

    impl Searcher for Heaviest {
        fn add(&mut self, states: &[Waiting]) {
            self.0.extend(states.iter().map(|state| (state.node.weight, state.ticket)));
        }

        fn select(&mut self) -> Option<Ticket> {
            self.0.pop().map(|(_, ticket)| ticket)
        }
    }

    let mut explorer = explore(Strategy::Bfs, |n, children| match n {
        1 => children.extend([3, 9, 5].map(|weight| Child::Open { state: weight.into(), weight })),
        _ => children.push(Child::Leaf(n)),
    });
    explorer.step();
    explorer.set_searcher(Box::<Heaviest>::default());
    assert!(explorer.eq([9, 5, 3]));
}

#[test]
fn a_drained_explorer_starts_afresh() {
    for strategy in Strategy::ALL {
        let mut explorer = explore(strategy, binary(2));
        explorer.step();
        assert!(explorer.drain().eq([2, 3]));
        assert!(!explorer.step());
        explorer.add_root(2);
        assert_eq!(explorer.count(), 2);
    }
}

#[test]
fn strategies_have_one_name_everywhere() {
    for strategy in Strategy::ALL {
        assert_eq!(strategy.to_string().parse::<Strategy>().unwrap(), strategy);
        assert_eq!(serde_json::to_value(strategy).unwrap(), strategy.to_string());
    }
    assert!("best".parse::<Strategy>().is_err());
}

/// A system whose states are their own sites, and whose function gives the cost of each step.
struct Priced<F>(F, u64);

impl<F: FnMut(u64, &mut Vec<Child<u64, u64>>) -> u64> System for Priced<F> {
    type State = u64;
    type Leaf = u64;

    fn step(&mut self, state: u64, children: &mut Vec<Child<u64, u64>>) {
        self.1 += self.0(state, children);
    }

    fn site(&self, state: &u64) -> u64 {
        *state
    }

    fn work(&self) -> u64 {
        self.1
    }
}

fn priced<F: FnMut(u64, &mut Vec<Child<u64, u64>>) -> u64>(step: F) -> Explorer<Priced<F>> {
    let mut explorer = Explorer::new(Priced(step, 0));
    explorer.add_root(1);
    explorer
}

#[test]
fn costly_states_get_no_more_than_their_share_of_the_work() {
    const COSTLY: u64 = 10_000_000;
    for pauses in [false, true] {
        let mut costly_work = 0;
        let mut explorer = priced(|n, children| {
            match n {
                1 => children.extend([open(2), open(3)]),
                3 if pauses => children.push(Child::Paused(3)),
                _ => children.extend([open(n), open(n)]),
            }
            costly_work += if n == 3 { COSTLY } else { 0 };
            if n == 3 { COSTLY } else { COSTLY / 100 }
        });
        leaves_within(&mut explorer, 2000);
        let share = explorer.into_system().1;
        assert!((15..60).contains(&(100 * costly_work / share)), "{costly_work} of {share}");
    }
}

#[test]
fn coverage_gets_to_the_end_of_a_long_path_among_endless_ones() {
    let mut explorer = priced(|n, children| {
        match n {
            0 => children.extend([open(0), open(0)]),
            1..500 => children.extend([open(0), open(n + 1)]),
            _ => children.push(Child::Leaf(n)),
        }
        1000
    });
    assert_eq!(leaves_within(&mut explorer, 2000), [500]);
}

#[test]
fn a_cheap_loop_with_costly_exits_leaves_few_states_waiting() {
    let explorer = priced(|n, children| {
        children.extend(if n == 1 { vec![open(2), open(1)] } else { vec![Child::Leaf(n)] });
        if n == 1 { 1000 } else { 1_000_000 }
    });
    let most = most_waiting(explorer, 300_000);
    assert!(most < 25_000, "{most}");
}
