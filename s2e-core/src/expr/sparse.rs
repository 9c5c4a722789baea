//! A persistent array that is mostly empty.

use std::rc::Rc;

const BRANCH_BITS: u32 = 4;
const BRANCHES: usize = 1 << BRANCH_BITS;

/// An array over all of `u64` whose clones share what neither has written. It is a trie that is only as tall as its
/// highest index needs, so the first `LEAF` items are one pointer away. `LEAF` is a power of two.
#[derive(Clone)]
pub(crate) struct SparseArray<T, const LEAF: usize> {
    root: Trie<T, LEAF>,
    height: u32,
}

#[derive(Clone)]
enum Trie<T, const LEAF: usize> {
    Empty,
    Leaf(Rc<[T; LEAF]>),
    Branch(Rc<[Trie<T, LEAF>; BRANCHES]>),
}

impl<T: Clone + Default + PartialEq, const LEAF: usize> Trie<T, LEAF> {
    fn changes(&self, base: &Self, prefix: u64, visit: &mut impl FnMut(u64, T)) {
        match (self, base) {
            (Self::Empty, Self::Empty) => {}
            (Self::Leaf(items), Self::Leaf(others)) if Rc::ptr_eq(items, others) => {}
            (Self::Branch(children), Self::Branch(others)) if Rc::ptr_eq(children, others) => {}
            (Self::Branch(_), _) | (_, Self::Branch(_)) => {
                for at in 0..BRANCHES {
                    self.child(at).changes(base.child(at), prefix << BRANCH_BITS | at as u64, visit);
                }
            }
            _ => {
                for at in (0..LEAF).filter(|&at| self.item(at) != base.item(at)) {
                    visit(prefix * LEAF as u64 + at as u64, self.item(at));
                }
            }
        }
    }

    fn child(&self, at: usize) -> &Self {
        if let Self::Branch(children) = self { &children[at] } else { self }
    }

    fn item(&self, at: usize) -> T {
        if let Self::Leaf(items) = self { items[at].clone() } else { T::default() }
    }
}

impl<T, const LEAF: usize> Default for SparseArray<T, LEAF> {
    fn default() -> Self {
        Self { root: Trie::Empty, height: 0 }
    }
}

impl<T: Clone + Default, const LEAF: usize> SparseArray<T, LEAF> {
    #[inline]
    fn reaches(&self, index: u64) -> bool {
        (index / LEAF as u64).unbounded_shr(self.height * BRANCH_BITS) == 0
    }

    #[inline]
    fn branch(index: u64, level: u32) -> usize {
        ((index / LEAF as u64) >> (level * BRANCH_BITS)) as usize % BRANCHES
    }

    /// The item, or nothing if it is still the default and has no storage.
    #[inline]
    pub fn get(&self, index: u64) -> Option<&T> {
        if !self.reaches(index) {
            return None;
        }
        let (mut trie, mut level) = (&self.root, self.height);
        loop {
            match trie {
                Trie::Empty => return None,
                Trie::Leaf(items) => return Some(&items[index as usize % LEAF]),
                Trie::Branch(children) => {
                    level -= 1;
                    trie = &children[Self::branch(index, level)];
                }
            }
        }
    }

    pub fn get_mut(&mut self, index: u64) -> &mut T {
        let no_children = || std::array::from_fn(|_| Trie::Empty);
        while !self.reaches(index) {
            let mut children = no_children();
            children[0] = std::mem::replace(&mut self.root, Trie::Empty);
            self.root = Trie::Branch(Rc::new(children));
            self.height += 1;
        }
        let (mut trie, mut level) = (&mut self.root, self.height);
        loop {
            match trie {
                Trie::Empty if level == 0 => *trie = Trie::Leaf(Rc::new(std::array::from_fn(|_| T::default()))),
                Trie::Empty => *trie = Trie::Branch(Rc::new(no_children())),
                Trie::Leaf(items) => return &mut Rc::make_mut(items)[index as usize % LEAF],
                Trie::Branch(children) => {
                    level -= 1;
                    trie = &mut Rc::make_mut(children)[Self::branch(index, level)];
                }
            }
        }
    }

    /// Calls `visit` with the index and the value of each item that differs from `base`. What the two share is skipped.
    pub fn changes(&self, base: &Self, visit: &mut impl FnMut(u64, T))
    where
        T: PartialEq,
    {
        let height = self.height.max(base.height);
        Trie::changes(&self.root_at(height), &base.root_at(height), 0, visit);
    }

    fn root_at(&self, height: u32) -> Trie<T, LEAF> {
        let raise = |root: Trie<T, LEAF>, _| {
            Trie::Branch(Rc::new(std::array::from_fn(|at| if at == 0 { root.clone() } else { Trie::Empty })))
        };
        (self.height..height).fold(self.root.clone(), raise)
    }

    /// The items that have storage, by rising index.
    pub fn items(&self) -> Vec<(u64, &T)> {
        let mut found = Vec::new();
        let mut pending = vec![(0, &self.root)];
        while let Some((prefix, trie)) = pending.pop() {
            match trie {
                Trie::Empty => {}
                Trie::Leaf(items) => {
                    found.extend((0..).zip(&**items).map(|(at, item)| (prefix * LEAF as u64 + at, item)))
                }
                Trie::Branch(children) => {
                    pending.extend(
                        children.iter().enumerate().rev().map(|(at, child)| (prefix << BRANCH_BITS | at as u64, child)),
                    );
                }
            }
        }
        found
    }
}
