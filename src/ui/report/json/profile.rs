//! The parts of the report that only `profile` fills in.

use serde::Serialize;

use super::{Place, place};
use crate::model::recording::{Recording, counters};
use crate::ui::report::profile::beside;
use crate::ui::report::words;

#[derive(Serialize)]
pub struct Profile<'a> {
    limits: Option<Limits>,
    wall_ns: Option<u64>,
    host_ns: Option<u64>,
    wait_ns: Option<u64>,
    busy_ns: Option<u64>,
    transfers: Vec<Transfer<'a>>,
    ranges: Vec<Range<'a>>,
    missing_counters: &'a [String],
    external: Option<External<'a>>,
    beside: Option<Vec<beside::Row>>,
}

#[derive(Serialize)]
struct External<'a> {
    has_gpu_times: bool,
    missing: &'a [String],
}

#[derive(Serialize)]
struct Range<'a> {
    name: &'a str,
    parent: Option<usize>,
    entries: u64,
    host_ns: Option<u64>,
    regions: Vec<RegionInRange>,
}

#[derive(Serialize)]
struct RegionInRange {
    region: usize,
    launches: u64,
    time_ns: Option<u64>,
}

#[derive(Serialize)]
struct Limits {
    bytes_per_second: f64,
    single_operations_per_second: f64,
    double_operations_per_second: f64,
    to_device_bytes_per_second: f64,
    to_host_bytes_per_second: f64,
    launch_ns: u64,
    cache_bytes: u64,
}

#[derive(Serialize)]
struct Transfer<'a> {
    #[serde(flatten)]
    place: Place<'a>,
    variable: &'a str,
    clause: &'a str,
    implicit: bool,
    direction: &'static str,
    copies: u64,
    queued: u64,
    bytes: u64,
    time_ns: Option<u64>,
}

/// `other` is a profile to set beside this one.
pub fn profile<'a>(recording: &'a Recording, other: Option<&Recording>) -> Profile<'a> {
    let profile = &recording.profile;
    let transfers = profile.transfers.iter().map(|transfer| Transfer {
        place: place(&transfer.span),
        variable: &transfer.variable,
        clause: &transfer.clause,
        implicit: transfer.implicit,
        direction: if transfer.to_device { "to-device" } else { "to-host" },
        copies: transfer.copies,
        queued: transfer.queued,
        bytes: transfer.bytes,
        time_ns: transfer.time_ns,
    });
    let time = |time_ns: u64| profile.totals.map(|_| time_ns);
    let ranges = profile.ranges.iter().map(|range| Range {
        name: &range.name,
        parent: range.parent,
        entries: range.entries,
        host_ns: time(range.host_ns),
        regions: Vec::from_iter(range.regions.iter().map(|(&region, own)| RegionInRange {
            region,
            launches: own.launches,
            time_ns: time(own.time_ns),
        })),
    });
    Profile {
        limits: profile.rates.map(|rates| Limits {
            bytes_per_second: rates.bandwidth,
            single_operations_per_second: rates.single,
            double_operations_per_second: rates.double,
            to_device_bytes_per_second: rates.upload,
            to_host_bytes_per_second: rates.download,
            launch_ns: rates.launch_ns,
            cache_bytes: rates.cache_bytes,
        }),
        wall_ns: profile.totals.map(|totals| totals.wall_ns),
        host_ns: profile.totals.map(|totals| totals.host_ns),
        wait_ns: profile.totals.map(|totals| totals.wait_ns),
        busy_ns: profile.totals.filter(|_| words::is_timed(recording)).map(|totals| totals.busy_ns),
        transfers: transfers.collect(),
        ranges: ranges.collect(),
        missing_counters: &profile.missing_counters,
        external: (profile.external.as_ref())
            .map(|it| External { has_gpu_times: it.has_gpu_times, missing: &it.missing }),
        beside: other.map(|other| beside::rows(recording, other)),
    }
}

#[derive(Serialize)]
pub struct Region<'a> {
    median_ns: Option<u64>,
    spread_ns: Option<u64>,
    min_ns: Option<u64>,
    max_ns: Option<u64>,
    held_ns: Option<u64>,
    host_before_ns: Option<u64>,
    queues: Vec<i32>,
    kernels: Vec<Kernel>,
    bytes: u64,
    single_operations: u64,
    double_operations: u64,
    estimated: bool,
    bound: Option<&'static str>,
    bound_share: Option<f64>,
    measured_bytes: Option<u64>,
    counters: Option<Counters<'a>>,
}

#[derive(Serialize)]
struct Counters<'a> {
    launch: u64,
    weight: f64,
    dram_read_bytes: u64,
    dram_written_bytes: u64,
    dram_written_later_bytes: u64,
    l2_bytes: u64,
    l1_bytes: u64,
    local_bytes: u64,
    achieved_occupancy: f64,
    stalls: Vec<Stall>,
    lines: Vec<Line<'a>>,
}

#[derive(Serialize)]
struct Stall {
    reason: &'static str,
    share: f64,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    place: Place<'a>,
    share: f64,
    stall: &'static str,
}

fn counters(counters: &counters::Counters) -> Counters<'_> {
    let counters::Counters { launch, weight, traffic, occupancy, stalls, lines, .. } = counters;
    let stalls = stalls.iter().map(|&(stall, share)| Stall { reason: stall.name(), share });
    let lines = lines.iter().map(|it| Line {
        place: place(&it.span),
        share: it.share,
        stall: it.stall.name(),
    });
    Counters {
        launch: *launch,
        weight: *weight,
        dram_read_bytes: traffic.dram_read,
        dram_written_bytes: traffic.dram_written,
        dram_written_later_bytes: traffic.dram_written_later,
        l2_bytes: traffic.l2,
        l1_bytes: traffic.l1,
        local_bytes: traffic.local,
        achieved_occupancy: *occupancy,
        stalls: stalls.collect(),
        lines: lines.collect(),
    }
}

#[derive(Serialize)]
struct Kernel {
    gangs: [u32; 3],
    workers: u32,
    lanes: u32,
    registers: Option<u32>,
    occupancy: Option<f64>,
}

pub fn region(recording: &Recording, number: usize) -> Option<Region<'_>> {
    let (region, bound) =
        (recording.profile.regions.get(&number)?, recording.profile.bound(number));
    let kernels = region.kernels.iter().map(|kernel| Kernel {
        gangs: kernel.gangs,
        workers: kernel.workers,
        lanes: kernel.lanes,
        registers: kernel.registers,
        occupancy: kernel.occupancy,
    });
    let has_host_times = region.times.is_some() || recording.profile.external.is_some();
    Some(Region {
        median_ns: region.times.map(|times| times.median_ns),
        spread_ns: region.times.map(|times| times.spread_ns),
        min_ns: region.times.map(|times| times.least_ns),
        max_ns: region.times.map(|times| times.most_ns),
        held_ns: has_host_times.then_some(region.held_ns),
        host_before_ns: has_host_times.then_some(region.host_before_ns),
        queues: region.queues.iter().copied().collect(),
        kernels: kernels.collect(),
        bytes: region.work.bytes,
        single_operations: region.work.single,
        double_operations: region.work.double,
        estimated: region.work.estimated,
        bound: bound.map(|bound| bound.limit.name()),
        bound_share: bound.map(|bound| bound.share),
        measured_bytes: recording.profile.measured_bytes(number),
        counters: recording.profile.counters.get(&number).map(counters),
    })
}
