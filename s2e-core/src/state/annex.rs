//! What plugins add to a state. A state that none has touched has no annex, and a fork shares it until it changes.

use std::any::Any;
use std::rc::Rc;

use super::State;
use crate::expr::{Model, Term};
use crate::memory::Bytes;

/// What a plugin keeps for each state. It starts as its default, is cloned at forks, and is dropped with its state.
///
/// Both sides of a fork share one value until one of them changes it.
pub trait StateData: Clone + Default + 'static {
    /// Makes this value stand for two states that are joined into one: the inputs for which `condition` holds came
    /// down this value's path, and the rest down `other`'s. Returns false, as by default, to keep the states apart.
    fn merge(&mut self, other: &Self, condition: &Term) -> bool {
        _ = (other, condition);
        false
    }
}

trait AnyData: Any {
    fn duplicate(&self) -> Rc<dyn AnyData>;
    /// The data of a joined state. `is_first` says that this is the side on which `condition` holds.
    fn merged(&self, other: &DataCell, is_first: bool, condition: &Term) -> Option<DataCell>;
}

impl<T: StateData> AnyData for T {
    fn duplicate(&self) -> Rc<dyn AnyData> {
        Rc::new(self.clone())
    }

    fn merged(&self, other: &DataCell, is_first: bool, condition: &Term) -> Option<DataCell> {
        let untouched = T::default();
        let other = other.get().unwrap_or(&untouched);
        let (first, second) = if is_first { (self, other) } else { (other, self) };
        let mut joined = first.clone();
        joined.merge(second, condition).then(|| DataCell(Some(Rc::new(joined))))
    }
}

/// Holds the [`StateData`] of one plugin in one state.
#[derive(Clone, Default)]
pub struct DataCell(Option<Rc<dyn AnyData>>);

const ONE_TYPE: &str = "a plugin keeps one type of data for its states";

impl DataCell {
    #[inline]
    pub(crate) fn get<T: StateData>(&self) -> Option<&T> {
        self.0.as_deref().map(|data| (data as &dyn Any).downcast_ref().expect(ONE_TYPE))
    }

    #[inline]
    pub(crate) fn get_mut<T: StateData>(&mut self) -> &mut T {
        let data = self.0.get_or_insert_with(|| Rc::new(T::default()));
        if Rc::strong_count(data) > 1 {
            *data = data.duplicate();
        }
        Rc::get_mut(data).and_then(|data| (data as &mut dyn Any).downcast_mut()).expect(ONE_TYPE)
    }

    pub(crate) fn merged(&self, other: &Self, condition: &Term) -> Option<Self> {
        match (&self.0, &other.0) {
            (Some(mine), Some(theirs)) if Rc::ptr_eq(mine, theirs) => Some(self.clone()),
            (Some(mine), _) => mine.merged(other, true, condition),
            (None, Some(theirs)) => theirs.merged(self, false, condition),
            (None, None) => Some(Self::default()),
        }
    }
}

/// Symbolic bytes that were given a name while the path ran.
#[derive(Clone)]
pub(crate) struct Named {
    pub name: String,
    /// How many the executor had named before, on any path.
    pub serial: u64,
    pub bytes: Bytes,
}

#[derive(Clone, Default)]
pub(crate) struct Annex {
    pub cells: Vec<DataCell>,
    /// The latest first.
    pub named: rpds::List<Named>,
    /// Each fork is vetoed.
    pub follows_example: bool,
    /// No other state runs before this one has ended.
    pub is_atomic: bool,
    /// The path did something that a real CPU cannot.
    pub is_unreplayable: bool,
    /// Its descendants are to be joined where they end the group.
    pub is_in_merge_group: bool,
    /// Its model when its last merge region began.
    pub anchor: Option<Model>,
    /// The seeds that have come its way, besides the one that it may follow.
    pub seeds: Vec<Model>,
}

impl State {
    #[inline]
    pub(crate) fn annex_mut(&mut self) -> &mut Annex {
        Rc::make_mut(self.annex.get_or_insert_default())
    }

    #[inline]
    pub(crate) fn annex_says(&self, flag: impl FnOnce(&Annex) -> bool) -> bool {
        self.annex.as_deref().is_some_and(flag)
    }

    #[inline]
    pub(crate) fn cell(&self, number: usize) -> Option<&DataCell> {
        self.annex.as_ref()?.cells.get(number)
    }

    #[inline]
    pub(crate) fn cell_mut(&mut self, number: usize) -> &mut DataCell {
        let cells = &mut self.annex_mut().cells;
        if cells.len() <= number {
            cells.resize_with(number + 1, DataCell::default);
        }
        &mut cells[number]
    }

    /// The named variables, the oldest first.
    pub(crate) fn named(&self) -> Vec<&Named> {
        let mut named: Vec<_> = self.annex.iter().flat_map(|annex| &annex.named).collect();
        named.reverse();
        named
    }

    /// Whether the two agree in all that a join cannot make depend on the input.
    pub(super) fn has_annex_of(&self, other: &Self) -> bool {
        let (Some(mine), Some(theirs)) = (&self.annex, &other.annex) else { return false };
        let switches = |it: &Annex| [it.follows_example, it.is_atomic, it.is_unreplayable, it.is_in_merge_group];
        let is_same =
            |(a, b): (&Named, &Named)| std::ptr::eq(a, b) || a.name == b.name && a.bytes.iter().eq(b.bytes.iter());
        switches(mine) == switches(theirs)
            && mine.named.len() == theirs.named.len()
            && mine.named.iter().zip(&theirs.named).all(is_same)
    }

    /// The plugins' part of joining `other` into this state: see [`StateData::merge`]. If a plugin refuses, this
    /// changes nothing and returns false.
    pub fn merge_plugin_data(&mut self, other: &Self, condition: &Term) -> bool {
        let count = [&*self, other].map(|state| state.annex.as_ref().map_or(0, |annex| annex.cells.len()));
        let empty = DataCell::default();
        let merged =
            |number| self.cell(number).unwrap_or(&empty).merged(other.cell(number).unwrap_or(&empty), condition);
        let cells: Option<Vec<_>> = (0..count[0].max(count[1])).map(merged).collect();
        cells.map(|cells| self.annex_mut().cells = cells).is_some()
    }
}
