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
use super::node::{Detail, Kind, LARGE, MAX_WIDTH, Node, Support, Table};
use super::{Term, wide};

/// Young nodes are swept after this many, while they are still in the CPU's cache.
const NURSERY: usize = 1 << 13;
/// Below this many nodes, the old ones are left alone.
const FIRST_FULL_SWEEP: usize = 1 << 18;
/// Lookup tables count as a node for this many values.
const VALUES_PER_NODE: usize = 8;
const MOST_SPARE_ENTRIES: usize = 1 << 22;
const RECENT_CONSTANTS: usize = 512;
/// A place for a user that was never taken. Nothing has then gone on to the later places or the hash table.
const VACANT: u32 = u32::MAX;
/// A place whose user was freed.
const FREED: u32 = u32::MAX - 1;

struct Entry {
    /// Nothing once the node is freed: the others keep their positions until most entries are such holes.
    term: Option<Term>,
    /// The first nodes filed under this one.
    users: [u32; 2],
}

/// The positions at which some constants were last seen.
struct RecentConstants([u32; RECENT_CONSTANTS]);

impl Default for RecentConstants {
    fn default() -> Self {
        Self([VACANT; _])
    }
}

#[derive(Default)]
struct Store {
    constants: RecentConstants,
    entries: Vec<Entry>,
    holes: usize,
    /// Position and hash of the nodes that have no place under an operand.
    overflow: HashTable<(u32, u32)>,
    tables: FxHashSet<Rc<Table>>,
    table_values: usize,
    /// The nodes from here on have not seen a sweep.
    young: usize,
    next_full_sweep: usize,
}

thread_local! {
    static STORE: RefCell<Store> = RefCell::default();
}

/// The term with this top operation, with no rewriting except that a term with one possible value is that constant.
///
/// This is inlined into each rule, where the kind is known and the matches on it fold away.
#[inline(always)]
pub(super) fn intern(kind: Kind, width: u32) -> Term {
    let (hash, youngest) = (kind.structural_hash(width), youngest_operand(&kind));
    if let Some(term) = find(&kind, width, hash, youngest) {
        return term;
    }
    assert!((1..=MAX_WIDTH).contains(&width), "a term cannot have {width} bits");
    let facts = Facts::of(&kind, width);
    let (mut support, mut size) = (Support::NONE, 1);
    match kind {
        Kind::Constant(_) => {}
        Kind::Variable(id) => support = Support::of_variable(id, width),
        _ if facts.min == facts.max => return Term::constant(facts.min, width),
        _ => kind.for_each_operand(|operand| {
            support = support.union(operand.0.support);
            size += operand.size();
        }),
    }
    let foldable =
        support == Support::NONE && !matches!(kind, Kind::Constant(_) | Kind::Concat(..) | Kind::ZeroExtend(_));
    let width_and_size = width << 8 | size.min(LARGE);
    let is_plain = matches!(kind, Kind::Constant(_)) || facts == Facts::any(width);
    let detail = if is_plain { OnceCell::new() } else { Box::new(Detail::Facts(facts)).into() };
    let node = Node { kind, width_and_size, hash, support, index: Cell::new(0), detail };
    let term = Term(Rc::new(node));
    add(term.clone(), youngest);
    if foldable { wide::fold(&term) } else { term }
}

/// Constants are asked for far more often than any other term, so the latest are kept at hand.
#[inline]
pub(super) fn intern_constant(value: u64, width: u32) -> Term {
    let place = (value ^ u64::from(width) << 56).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_CONSTANTS.ilog2());
    let is_it = |term: &&Term| term.as_constant() == Some(value) && term.width() == width;
    let recent = STORE.with_borrow(|store| {
        store.entries.get(store.constants.0[place as usize] as usize)?.term.as_ref().filter(is_it).cloned()
    });
    recent.unwrap_or_else(|| remember_constant(value, width, place as usize))
}

#[inline(never)]
fn remember_constant(value: u64, width: u32, place: usize) -> Term {
    let term = intern(Kind::Constant(value), width);
    STORE.with_borrow_mut(|store| store.constants.0[place] = term.index() as u32);
    term
}

#[inline(always)]
fn find(kind: &Kind, width: u32, hash: u32, youngest: Option<usize>) -> Option<Term> {
    STORE.with_borrow(|store| store.find(kind, width, hash, youngest).cloned())
}

#[inline]
fn add(term: Term, youngest: Option<usize>) {
    STORE.with_borrow_mut(|store| {
        store.file(term, youngest);
        store.collect_if_due();
    });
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
    STORE.with_borrow(|store| store.nodes())
}

#[inline(always)]
fn youngest_operand(kind: &Kind) -> Option<usize> {
    let mut youngest = None;
    kind.for_each_operand(|operand| youngest = youngest.max(Some(operand.index())));
    youngest
}

/// The hash table reads both ends of a 64-bit hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Store {
    #[inline(always)]
    fn find(&self, kind: &Kind, width: u32, hash: u32, youngest: Option<usize>) -> Option<&Term> {
        let is_it = |term: &&Term| term.0.hash == hash && term.width() == width && term.kind() == kind;
        let at = |index: u32| self.entries.get(index as usize)?.term.as_ref().filter(is_it);
        if let Some(operand) = youngest {
            for user in self.entries[operand].users {
                if user == VACANT {
                    return None;
                } else if let Some(term) = at(user) {
                    return Some(term);
                }
            }
        }
        self.overflow.iter_hash(spread(hash)).find_map(|&(index, other)| if other == hash { at(index) } else { None })
    }

    #[inline(always)]
    fn file(&mut self, term: Term, youngest: Option<usize>) {
        assert!(self.entries.len() < FREED as usize, "too many terms for one thread");
        let (index, hash) = (self.entries.len() as u32, term.0.hash);
        term.0.index.set(index);
        if self.entries.len() == self.entries.capacity() {
            self.grow();
        }
        self.entries.push(Entry { term: Some(term), users: [VACANT; 2] });
        match youngest.and_then(|operand| self.entries[operand].users.iter_mut().find(|user| **user >= FREED)) {
            Some(user) => *user = index,
            None => _ = self.overflow.insert_unique(spread(hash), (index, hash), |&(_, hash)| spread(hash)),
        }
    }

    /// Room that is not used costs nothing, and each copy of a long table costs fresh pages.
    #[cold]
    fn grow(&mut self) {
        self.entries.reserve((7 * self.entries.len()).min(MOST_SPARE_ENTRIES));
    }

    fn unfile(&mut self, term: &Term) {
        let index = term.0.index.get();
        let users = youngest_operand(term.kind()).map(|operand| &mut self.entries[operand].users);
        if let Some(user) = users.and_then(|users| users.iter_mut().find(|user| **user == index)) {
            *user = FREED;
        } else if let Ok(entry) = self.overflow.find_entry(spread(term.0.hash), |&(other, _)| other == index) {
            entry.remove();
        }
    }

    fn nodes(&self) -> usize {
        self.entries.len() - self.holes
    }

    fn weight(&self) -> usize {
        self.nodes() + self.table_values / VALUES_PER_NODE
    }

    #[inline]
    fn collect_if_due(&mut self) {
        if self.weight() >= FIRST_FULL_SWEEP.max(self.next_full_sweep) {
            self.sweep_all();
        } else if self.entries.len() - self.young >= NURSERY {
            // A truth table costs far more than its node, and the next path is likely to want it.
            self.sweep(self.young, |node| node.truth().is_some());
        }
    }

    #[cold]
    fn sweep_all(&mut self) {
        let before = self.weight();
        self.sweep(0, |_| false);
        self.tables.retain(|table| Rc::strong_count(table) > 1);
        self.table_values = self.tables.iter().map(|table| table.values.len()).sum();
        // Where nearly all is still in use, a long computation is going on.
        self.next_full_sweep = self.weight() * if self.weight() > before / 8 * 7 { 4 } else { 2 };
    }

    /// Frees the unused nodes from `start` on.
    #[cold]
    fn sweep(&mut self, start: usize, spare: impl Fn(&Node) -> bool) {
        for at in (start..self.entries.len()).rev() {
            if let Some(term) = self.entries[at].term.take_if(|term| Rc::strong_count(&term.0) == 1 && !spare(&term.0))
            {
                self.unfile(&term);
                self.holes += 1;
            }
        }
        if self.holes > self.nodes() {
            self.close_holes();
        }
        self.young = self.entries.len();
    }

    fn close_holes(&mut self) {
        let room = self.nodes() + NURSERY;
        (self.overflow, self.holes) = (HashTable::with_capacity(self.overflow.len()), 0);
        for term in
            std::mem::replace(&mut self.entries, Vec::with_capacity(room)).into_iter().filter_map(|entry| entry.term)
        {
            let youngest = youngest_operand(term.kind());
            self.file(term, youngest);
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // The process ends with its first thread, and freeing millions of nodes would only delay that.
        if rustix::thread::gettid() == rustix::process::getpid() {
            return std::mem::forget(std::mem::take(&mut self.entries));
        }
        for term in self.entries.drain(..).rev().filter_map(|entry| entry.term) {
            // A term that another thread-local still holds would be freed by recursion, so it is leaked.
            if Rc::strong_count(&term.0) > 1 {
                std::mem::forget(term);
            }
        }
    }
}
