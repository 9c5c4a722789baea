//! The thread's table of terms: it makes equal structure the same node, and frees the nodes that nobody uses.
//!
//! The table owns every node, in order of creation, so operands come before their users. A sweep goes backwards and
//! frees the nodes that only the table holds. Dropping a [`Term`] therefore never recurses, and a term that died a
//! moment ago is found again with its truth table.
//!
//! A node is filed under its youngest operand, which has room for two users. In a long computation that operand was
//! just built and is still in the CPU's cache, where a hash table of millions of nodes would miss every time. Only
//! leaves and further users go to the hash table.

use std::cell::{Cell, OnceCell, RefCell};
use std::hash::BuildHasher;
use std::rc::Rc;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::facts::Facts;
use super::node::{Kind, LARGE, MAX_WIDTH, Node, Support, Table};
use super::{Term, wide};

/// Young nodes are swept after this many, while they are still in the CPU's cache.
const NURSERY: usize = 1 << 13;
/// Below this many nodes, the old ones are left alone.
const FIRST_FULL_SWEEP: usize = 1 << 18;
/// Lookup tables count as a node for this many values.
const VALUES_PER_NODE: usize = 12;
const VACANT: u32 = u32::MAX;

struct Entry {
    term: Term,
    /// The first nodes filed under this one.
    users: [u32; 2],
}

#[derive(Default)]
struct Store {
    entries: Vec<Entry>,
    /// Position and hash of the nodes that have no place under an operand.
    overflow: HashTable<(u32, u32)>,
    tables: FxHashSet<Rc<Table>>,
    table_values: usize,
    /// The nodes from here on have not seen a sweep.
    young: usize,
    weight_after_full_sweep: usize,
}

thread_local! {
    static STORE: RefCell<Store> = RefCell::default();
}

/// The term with this top operation, with no rewriting except that a term with one possible value is that constant.
#[inline]
pub(super) fn intern(kind: Kind, width: u32) -> Term {
    let term = STORE.with_borrow_mut(|store| store.intern(kind, width));
    if term.is_closed() && !matches!(term.kind(), Kind::Constant(_) | Kind::Concat(..) | Kind::ZeroExtend(_)) {
        return wide::fold(&term);
    }
    term
}

/// The one shared table with these values.
pub(super) fn intern_table(values: Box<[u64]>) -> Rc<Table> {
    let table = Table { hash: FxBuildHasher.hash_one(&values), values };
    STORE.with_borrow_mut(|store| {
        if let Some(known) = store.tables.get(&table) {
            return known.clone();
        }
        store.collect_if_due();
        store.table_values += table.values.len();
        let table = Rc::new(table);
        store.tables.insert(table.clone());
        table
    })
}

/// Frees this thread's unused terms now. That also happens by itself as new terms are built.
pub fn collect_garbage() {
    STORE.with_borrow_mut(Store::sweep_all);
}

/// How many terms this thread holds, counting unused ones that are not yet freed.
pub fn live_terms() -> usize {
    STORE.with_borrow(|store| store.entries.len())
}

#[inline(always)]
fn youngest_operand(kind: &Kind) -> Option<usize> {
    kind.operands().map(Term::index).max()
}

/// The hash table reads both ends of a 64-bit hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Store {
    fn intern(&mut self, kind: Kind, width: u32) -> Term {
        let hash = (FxBuildHasher.hash_one((&kind, width)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
        self.find(&kind, width, hash).unwrap_or_else(|| self.add(kind, width, hash))
    }

    #[inline(always)]
    fn find(&self, kind: &Kind, width: u32, hash: u32) -> Option<Term> {
        let term = |index: u32| &self.entries[index as usize].term;
        let is_it = |term: &Term| term.0.hash == hash && term.width() == width && term.kind() == kind;
        if let Some(operand) = youngest_operand(kind) {
            for user in self.entries[operand].users {
                if user == VACANT {
                    return None;
                } else if is_it(term(user)) {
                    return Some(term(user).clone());
                }
            }
        }
        let found = self.overflow.find(spread(hash), |&(index, other)| other == hash && is_it(term(index)));
        found.map(|&(index, _)| term(index).clone())
    }

    fn add(&mut self, kind: Kind, width: u32, hash: u32) -> Term {
        assert!((1..=MAX_WIDTH).contains(&width), "a term cannot have {width} bits");
        let facts = Facts::of(&kind, width);
        let (mut support, mut size) = (Support::NONE, 1);
        match kind {
            Kind::Constant(_) => {}
            Kind::Variable(id) => support = Support::of_variable(id, width),
            _ if facts.min == facts.max => return self.intern(Kind::Constant(facts.min), width),
            _ => kind.operands().for_each(|operand| {
                support = support.union(operand.0.support);
                size += operand.size();
            }),
        }
        self.collect_if_due();
        let width_and_size = width << 8 | size.min(LARGE);
        let node = Node { kind, facts, width_and_size, hash, support, index: Cell::new(0), truth: OnceCell::new() };
        let term = Term(Rc::new(node));
        self.entries.push(Entry { term: term.clone(), users: [VACANT; 2] });
        self.file(self.entries.len() - 1);
        term
    }

    #[inline(always)]
    fn file(&mut self, position: usize) {
        let index = u32::try_from(position).expect("too many terms for one thread");
        let node = &self.entries[position].term.0;
        node.index.set(index);
        let hash = node.hash;
        let users = youngest_operand(&node.kind).map(|operand| &mut self.entries[operand].users);
        match users.and_then(|users| users.iter_mut().find(|user| **user == VACANT)) {
            Some(user) => *user = index,
            None => drop(self.overflow.insert_unique(spread(hash), (index, hash), |&(_, hash)| spread(hash))),
        }
    }

    /// Undoes [`Self::file`] for the node that was filed last.
    fn unfile(&mut self, term: &Term) {
        let index = term.0.index.get();
        let users = youngest_operand(term.kind()).map(|operand| &mut self.entries[operand].users);
        if let Some(user) = users.and_then(|users| users.iter_mut().find(|user| **user == index)) {
            *user = VACANT;
        } else if let Ok(entry) = self.overflow.find_entry(spread(term.0.hash), |&(other, _)| other == index) {
            entry.remove();
        }
    }

    fn weight(&self) -> usize {
        self.entries.len() + self.table_values / VALUES_PER_NODE
    }

    #[inline]
    fn collect_if_due(&mut self) {
        if self.weight() >= FIRST_FULL_SWEEP.max(2 * self.weight_after_full_sweep) {
            self.sweep_all();
        } else if self.entries.len() - self.young >= NURSERY {
            // A truth table costs far more than its node, and the next path is likely to want it.
            self.sweep(self.young, |node| node.truth.get().is_some());
        }
    }

    #[cold]
    fn sweep_all(&mut self) {
        self.sweep(0, |_| false);
        self.tables.retain(|table| Rc::strong_count(table) > 1);
        self.table_values = self.tables.iter().map(|table| table.values.len()).sum();
        self.weight_after_full_sweep = self.weight();
        self.entries.shrink_to(4 * self.entries.len() + NURSERY);
    }

    /// Frees the unused nodes from `start` on, and files the others anew.
    #[cold]
    fn sweep(&mut self, start: usize, spare: fn(&Node) -> bool) {
        let mut survivors = Vec::new();
        while self.entries.len() > start
            && let Some(Entry { term, .. }) = self.entries.pop()
        {
            self.unfile(&term);
            if Rc::strong_count(&term.0) > 1 || spare(&term.0) {
                survivors.push(term);
            }
        }
        for term in survivors.into_iter().rev() {
            self.entries.push(Entry { term, users: [VACANT; 2] });
            self.file(self.entries.len() - 1);
        }
        self.young = self.entries.len();
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        while let Some(Entry { term, .. }) = self.entries.pop() {
            // A term that another thread-local still holds would be freed by recursion, so it is leaked.
            if Rc::strong_count(&term.0) > 1 {
                std::mem::forget(term);
            }
        }
    }
}
