//! Which source file includes a file whose own name does not tell its language.
//!
//! A span has only a file's name, and from that alone messages and edits choose their notation. So
//! the table belongs to the process. It only grows. A plan and a recording carry a copy, from which
//! the process that reads them fills its own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The file that is compiled, by the name of a file that it includes.
pub type Includers = BTreeMap<Arc<str>, Arc<str>>;

fn table() -> MutexGuard<'static, Includers> {
    static TABLE: Mutex<Includers> = Mutex::new(Includers::new());
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes that `source` includes each of `files` but itself.
pub fn note(source: &str, files: impl IntoIterator<Item = Arc<str>>) {
    let (source, mut table) = (Arc::<str>::from(source), table());
    for file in files.into_iter().filter(|file| *file != source && !file.is_empty()) {
        table.entry(file).or_insert_with(|| source.clone());
    }
}

pub fn includer(file: &str) -> Option<Arc<str>> {
    table().get(file).cloned()
}

pub fn all() -> Includers {
    table().clone()
}

/// Takes in what another process has noted.
pub fn restore(includers: &Includers) {
    table().extend(includers.clone());
}
