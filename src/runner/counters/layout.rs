//! Times a saved launch as if the arrays that its lanes reach far apart were stored in another order.

use anyhow::{Context, Result};

use crate::compiler::analysis::transposition::{LaunchValues, transpose, transpositions};
use crate::compiler::codegen::{self, Flavor};
use crate::device::Device;
use crate::device::counters::Replay;
use crate::model::recording::counters::LayoutTrial;
use crate::runner::runtime::Launch;

/// A time is the least of this many.
const RUNS: usize = 3;

/// None if there is no such array. The kernels then read other values than they should, so none is tried whose
/// time could depend on those.
pub fn try_layout(
    device: &mut dyn Device,
    launch: &Launch,
    (replay, flavor): (&mut Replay, Flavor),
) -> Result<Option<LayoutTrial>> {
    if !launch.facts().is_steady || launch.aliased {
        return Ok(None);
    }
    let bytes = |array| {
        let (.., bound) = launch.captures().find(|(capture, ..)| capture.var == array)?;
        bound
            .memory
            .as_ref()
            .filter(|it| it.start == bound.argument.word())
            .map(|it| it.end - it.start)
    };
    let value = |var| launch.evaluate(&launch.module.load(var));
    let (module, kernels) = (launch.module, &launch.translated.schedule.kernels);
    let arrays = transpositions(module, kernels, &LaunchValues { bytes: &bytes, value: &value });
    let Some(first) = arrays.first() else {
        return Ok(None);
    };
    let mut kernels = kernels.clone();
    kernels.iter_mut().for_each(|kernel| transpose(module, &mut kernel.body, &arrays));
    let named = Vec::from_iter(replay.kernels.iter().map(|it| it.name.clone()).zip(&kernels));
    let loaded = device.load(&codegen::kernels(module, &named, flavor).text, true)?;

    let before_ns = least_time_ns(device, replay)?;
    let mut trial = replay.clone();
    for kernel in &mut trial.kernels {
        let (id, capacity) = device.kernel(loaded, &kernel.name)?;
        if u64::from(kernel.shape.workers * kernel.shape.lanes) > capacity.threads_per_gang {
            return Ok(None);
        }
        kernel.id = id;
    }
    let names = |has_members: bool| {
        Vec::from_iter(
            arrays
                .iter()
                .filter(|it| it.has_members == has_members)
                .map(|it| module[it.array].name.clone()),
        )
    };
    let (lane, after_ns) = (module[first.lane].name.clone(), least_time_ns(device, &mut trial)?);
    Ok(Some(LayoutTrial {
        transposed: names(false),
        split: names(true),
        lane,
        before_ns,
        after_ns,
    }))
}

fn least_time_ns(device: &mut dyn Device, replay: &mut Replay) -> Result<u64> {
    (0..RUNS).try_fold(u64::MAX, |least, run| {
        replay.restore(device, run > 0)?;
        device.start_clock()?;
        replay.launch(device)?;
        Ok(least.min(device.finish()?.context("the device has no timer")?.as_nanos() as u64))
    })
}
