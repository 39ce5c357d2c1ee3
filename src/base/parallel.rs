//! Runs the passes of several files or kernels at once.

use rayon::prelude::*;

use super::limits::{self, STACK};
use super::source::Diagnostic;

/// Maps `items` on threads with stacks deep enough for the compiler's passes. Fails with the errors
/// of the first item that has any.
pub fn in_parallel<T: Send, R: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> Result<R, Vec<Diagnostic>> + Send + Sync,
) -> Result<Vec<R>, Vec<Diagnostic>> {
    let threads = thread_count(items.len());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK).build();
    let pool = pool.map_err(|error| vec![anyhow::Error::from(error).into()])?;
    // Items differ widely in cost, so each is a job of its own.
    let results = || items.into_par_iter().with_max_len(1).map(work).collect::<Vec<_>>();
    pool.install(results).into_iter().collect()
}

/// How many cores this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// How many threads should share this many `items`: one for each core up to 16, as far as there are
/// addresses for their stacks.
pub fn thread_count(items: usize) -> usize {
    let stacks = limits::addresses(16 * STACK as u64) as usize / STACK;
    items.min(cores()).min(stacks).max(1)
}
