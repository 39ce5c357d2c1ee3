//! Runs an unsupported region on the host with the device's data, so that the regions after it can
//! still be checked.

use anyhow::Result;

use crate::runner::runtime::data::{self, Count, Item, copy_runs};
use crate::runner::runtime::{HostState, Runs, Runtime};

/// A region that is running on the host. Until it ends, the host's memory holds the device's values.
pub struct HostFallback {
    directive: usize,
    held: Vec<Item>,
    /// Each mapped section and its device address, and the bytes that the host had in its hull.
    saved: Vec<(Runs, u64, Vec<u8>)>,
}

impl HostFallback {
    pub fn begin(runtime: &mut Runtime, directive: usize, items: Vec<Item>) -> Result<()> {
        let held = data::enter(runtime, items, Count::Structured)?;
        let mappings = runtime.present().iter().filter(|mapping| !mapping.is_managed());
        let mappings: Vec<_> = mappings.flat_map(|mapping| mapping.sections().to_vec()).collect();
        let mut saved = Vec::new();
        for section in mappings {
            let (host, device) = (section.piece.runs(), section.device_range());
            let bytes =
                runtime.channel.read_all(section.piece.host.start, section.piece.length())?;
            // Constants are equal on both sides, and must not be written.
            if runtime.memory_mut().read(&device)? != bytes {
                copy_runs(runtime, &host, device.start, false)?;
            }
            saved.push((host, device.start, bytes));
        }
        runtime.fallbacks.push(Self { directive, held, saved });
        Ok(())
    }

    /// Moves the region's results to the device, and restores the host's values. Does nothing unless
    /// `directive` is the innermost fallback.
    pub fn end(runtime: &mut Runtime, directive: usize) -> Result<()> {
        let ended = runtime.fallbacks.pop_if(|innermost| innermost.directive == directive);
        let Some(Self { held, saved, .. }) = ended else { return Ok(()) };
        for (host, device, bytes) in saved {
            if let Some(tracker) = &mut runtime.tracker {
                host.iter().for_each(|run| tracker.states.set(run, HostState::Shared));
                tracker.has_gaps = true;
            }
            copy_runs(runtime, &host, device, true)?;
            let start = host.hull().start;
            let mut restored = runtime.channel.read_all(start, bytes.len() as u64)?;
            for run in host.at(0).iter().map(|run| run.start as usize..run.end as usize) {
                restored[run.clone()].copy_from_slice(&bytes[run]);
            }
            runtime.channel.write_if_different(start, &restored)?;
        }
        data::exit(runtime, &held, Count::Structured)
    }
}
