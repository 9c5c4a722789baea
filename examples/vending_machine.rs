//! Drives the exploration loop with a system that is not x86: a vending machine whose coins are symbolic.
//!
//! The machine counts credit in one byte. The search finds coins that overflow it, so that the customer has paid more
//! than the price and still gets nothing.

use s2e_core::explore::{Child, Explorer, Strategy, System};
use s2e_core::expr::Term;
use s2e_core::solver::{Answer, Constraints, Solver};

const COINS: [u64; 4] = [20, 50, 100, 200];
const PRICE: u64 = 150;
const MOST_COINS: u32 = 4;

#[derive(Clone)]
struct Purchase {
    coins: Vec<Term>,
    constraints: Constraints,
}

impl Purchase {
    /// The sum of the coins, in a counter of this many bits.
    fn total(&self, bits: u32) -> Term {
        self.coins.iter().fold(Term::constant(0, bits), |sum, coin| sum + coin.zero_extend(bits))
    }
}

enum End {
    Served,
    /// With coins that lead here.
    Cheated(Vec<u64>),
}

struct Machine(Solver);

impl Machine {
    /// The purchase with one more condition, if some coins meet it.
    fn assuming(&mut self, purchase: &Purchase, condition: &Term) -> Option<Purchase> {
        match self.0.check(&purchase.constraints, condition) {
            Answer::Sat(model) => {
                let mut narrowed = purchase.clone();
                narrowed.constraints.add_with(condition, model);
                Some(narrowed)
            }
            Answer::Unsat => None,
            Answer::Unknown => panic!("the solver gave up, so a path may be missing"),
        }
    }
}

impl System for Machine {
    type State = Purchase;
    type Leaf = End;

    /// Takes one coin.
    fn step(&mut self, mut purchase: Purchase, children: &mut Vec<Child<Purchase, End>>) {
        let coin = Term::variable(purchase.coins.len() as u32, 8);
        let is_valid = Term::any(COINS.map(|value| coin.equals(value)));
        purchase.coins.push(coin);
        let Some(purchase) = self.assuming(&purchase, &is_valid) else { return };

        let (wants_more, has_paid) = (purchase.total(8).ult(PRICE), !purchase.total(16).ult(PRICE));
        if self.assuming(&purchase, &!&wants_more).is_some() {
            children.push(Child::Leaf(End::Served));
        }
        if let Some(cheated) = self.assuming(&purchase, &(&wants_more & &has_paid)) {
            children.push(Child::Leaf(End::Cheated(cheated.constraints.model().eval_all(&cheated.coins))));
        }
        if let Some(state) = self.assuming(&purchase, &(&wants_more & &!&has_paid)) {
            children.push(Child::Open { state, weight: 1 });
        }
    }
}

fn main() {
    let mut explorer = Explorer::new(Machine(Solver::new()));
    explorer.set_searcher(Strategy::Bfs.searcher());
    explorer.filter_before(|node, _| node.height < MOST_COINS);
    explorer.add_root(Purchase { coins: Vec::new(), constraints: Constraints::new() });

    let mut lengths = Vec::new();
    for end in explorer {
        if let End::Cheated(coins) = end {
            let paid: u64 = coins.iter().sum();
            println!("{coins:?} pays {paid}, and the machine shows {}", paid as u8);
            assert!(paid >= PRICE && paid % 256 < PRICE && coins.iter().all(|coin| COINS.contains(coin)));
            lengths.push(coins.len());
        }
    }
    assert_eq!(lengths, [2, 3, 4], "one coin cannot overflow the counter, and any more can");
}
