//! Whether a kernel's results depend on the local memory that it reads before anything sets it.
//!
//! Sound kernels do that: those past the end of the data work on whatever their part of a tile
//! holds, and throw the result away. So the launch is repeated with other bytes there.

use anyhow::Result;

use crate::runner::runtime::{Launch, Observations, Pass, ProbeReport, Problem, Runtime, Snapshot};

/// The bytes that fill unset local memory, first and in the repeats. As numbers of any type, they are a
/// NaN or -1, something huge, and zero.
pub const FIRST_FILL: u8 = 0xff;
const OTHER_FILLS: [u8; 2] = [0x7f, 0];

/// Whether a report is about a read of unset local memory.
pub fn is_read(launch: &Launch, report: &ProbeReport) -> bool {
    let is_local = report.area.temporary.is_some_and(|var| launch.local_instances(var).is_some());
    report.problem == Problem::Unset && is_local
}

/// Whether the results are the same whatever fills unset local memory. Memory must hold the results of
/// the run that was `seen`, and is left with those of the last run.
pub fn are_ignored(
    runtime: &mut Runtime,
    launch: &Launch,
    inputs: &Snapshot,
    seen: &Observations,
) -> Result<bool> {
    let has_followed_unset =
        seen.reports.iter().any(|report| report.problem == Problem::Consequence);
    if has_followed_unset || !seen.reports.iter().any(|report| is_read(launch, report)) {
        return Ok(false);
    }
    let (first, mut is_same) = (results(runtime, launch)?, true);
    for fill in OTHER_FILLS {
        inputs.restore(runtime.memory_mut())?;
        let again = runtime.launcher().probe(launch, Pass::Repeat, &Default::default(), fill)?;
        let is_new =
            |report: &ProbeReport| seen.reports.iter().all(|known| known.problem != report.problem);
        is_same &= !again.reports.iter().any(is_new) && results(runtime, launch)? == first;
    }
    Ok(is_same)
}

/// The bytes that the launch may have written.
pub fn results(runtime: &mut Runtime, launch: &Launch) -> Result<Vec<Vec<u8>>> {
    launch.written.iter().map(|range| runtime.memory_mut().read(range)).collect()
}
