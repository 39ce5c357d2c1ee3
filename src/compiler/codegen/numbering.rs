//! Numbers the variables, labels, routines and records of a text in the order of their first use.
//!
//! The IR's numbers run through a whole file, so an edit shifts those of all the code after it. A text
//! that had them would change with its neighbours, and miss the cache.

use std::cell::RefCell;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Numbering(RefCell<BTreeMap<usize, usize>>);

impl Numbering {
    /// The text's number for the IR's `id`.
    pub fn of(&self, id: usize) -> usize {
        let mut numbers = self.0.borrow_mut();
        let next = numbers.len();
        *numbers.entry(id).or_insert(next)
    }

    /// The IR's ids, by the text's numbers.
    pub fn ids(&self) -> Vec<usize> {
        let numbers = self.0.borrow();
        let mut ids = Vec::from_iter(numbers.keys().copied());
        ids.sort_by_key(|id| numbers[id]);
        ids
    }
}

#[derive(Default)]
pub struct Numberings {
    pub variables: Numbering,
    pub labels: Numbering,
    pub routines: Numbering,
    pub records: Numbering,
}
