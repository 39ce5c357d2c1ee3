//! Learns whether the CPU's run of a region writes parts of the image. `shim/image_guard.c` is the
//! program's side.

use std::ops::Range;

use anyhow::Result;

use super::{Command, Runtime};

/// Calls `run`, and tells whether the program has meanwhile written any of the `guarded` pages, which
/// are in order.
pub fn with_guarded_image(
    runtime: &mut Runtime,
    guarded: &[Range<u64>],
    run: impl FnOnce(&mut Runtime) -> Result<()>,
) -> Result<bool> {
    if guarded.is_empty() {
        return run(runtime).map(|()| false);
    }
    let words = Vec::from_iter(guarded.iter().flat_map(|pages| [pages.start, pages.end]));
    runtime.channel.command(Command::GuardImage, 0, &words)?;
    run(runtime)?;
    Ok(runtime.channel.command(Command::UnguardImage, 0, &[])? != 0)
}
