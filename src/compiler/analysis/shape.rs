//! The shape of a launch, from the kernel's trip counts and the device's size.

use serde::{Deserialize, Serialize};

use crate::model::ir::{Expr, Kernel, Passing, Sizes, Spread, ThreadScope};

const WARP: u64 = 32;
/// The usual threads of a gang: enough to hide its start-up, and few enough for several gangs to
/// share a core.
const GANG_THREADS: u64 = 256;
/// The number of gangs is reduced until their scratch memory fits in this many bytes.
const SCRATCH_BUDGET: u64 = 1 << 30;

/// The numbers of gangs, workers and lanes that one launch starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub gangs: [u32; 3],
    pub workers: u32,
    pub lanes: u32,
}

/// The limits of a device for one kernel.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Capacity {
    pub threads_per_gang: u64,
    /// How many threads the device runs at once.
    pub resident_threads: u64,
    /// Whether starting a gang costs less than a trip round a loop.
    pub cheap_gangs: bool,
}

impl Shape {
    pub const SERIAL: Self = Self { gangs: [1; 3], workers: 1, lanes: 1 };

    pub fn gang_count(self) -> u64 {
        self.gangs.iter().map(|&count| u64::from(count)).product()
    }

    pub fn count(self, scope: ThreadScope) -> u64 {
        let workers = if scope < ThreadScope::Gang { self.workers } else { 1 };
        let lanes = if scope < ThreadScope::Worker { self.lanes } else { 1 };
        self.gang_count() * u64::from(workers * lanes)
    }

    /// The shape, if a device can run all its threads at once. Gangs that only fill the device are cut down to that,
    /// but not to under a quarter.
    pub fn resident(mut self, kernel: &Kernel, capacity: Capacity) -> Option<Self> {
        let threads = u64::from(self.workers * self.lanes);
        let only_fill = matches!(self.gangs, [_, 1, 1])
            && !kernel.counts_gangs
            && kernel.axes.iter().all(|(spread, _)| !kernel.can_cover(*spread));
        let room = capacity.resident_threads / threads;
        if only_fill && (room..=4 * room).contains(&self.gang_count()) {
            self.gangs[0] = room as u32;
        }
        (threads <= capacity.threads_per_gang && self.gang_count() <= room).then_some(self)
    }

    /// Whether there is a thread for each iteration along the axes that [can have one](Kernel::can_cover).
    pub fn covers(self, kernel: &Kernel, value: &dyn Fn(&Expr) -> Option<u64>) -> bool {
        kernel.axes.iter().filter(|(spread, _)| kernel.can_cover(*spread)).all(|(spread, trips)| {
            let threads =
                |dimension: usize| u64::from(self.gangs[dimension]) * self.threads_along(*spread);
            spread.gangs.is_none_or(|dimension| {
                trips.as_ref().and_then(value).is_some_and(|trips| trips <= threads(dimension))
            })
        })
    }

    /// How many of a gang's threads share an axis.
    pub fn threads_along(self, spread: Spread) -> u64 {
        u64::from(
            if spread.workers { self.workers } else { 1 }
                * if spread.lanes { self.lanes } else { 1 },
        )
    }

    /// Whether loops with these spreads, one inside another, give each thread iterations of its own.
    pub fn is_spanned_by(self, spreads: &[Spread]) -> bool {
        let has = |is_level: &dyn Fn(&Spread) -> bool| spreads.iter().any(is_level);
        (self.lanes == 1 || has(&|it| it.lanes))
            && (self.workers == 1 || has(&|it| it.workers))
            && (0..)
                .zip(self.gangs)
                .all(|(at, gangs)| gangs == 1 || has(&|it| it.gangs == Some(at)))
    }

    /// The shape for the checked variant, which sees a race only between two threads. So it gives
    /// each iteration a thread where it can, and even a short loop several gangs.
    pub fn exposing(
        kernel: &Kernel,
        asked: Sizes<u64>,
        capacity: Capacity,
        value: &dyn Fn(&Expr) -> Option<u64>,
    ) -> Self {
        // Only a count of one changes which iterations can meet. The others give way to odd
        // multiples, so that the iterations of one thread are never a power of two apart.
        let asked = merged(kernel, asked, value);
        let [workers, lanes] =
            [asked.workers, asked.lanes].map(|size| size.filter(|&size| size == 1));
        let asked = Sizes { workers, lanes, ..asked };
        let gang_loops = kernel
            .axes
            .iter()
            .filter(|(spread, _)| spread.gangs == Some(0) && (spread.lanes || spread.workers));
        let shortest = gang_loops.filter_map(|(_, trips)| value(trips.as_ref()?)).min();
        let threads = shortest
            .map_or(u64::MAX, |trips| (trips / 3).max(2))
            .min(capacity.threads_per_gang)
            .min(7 * WARP);
        let resident_threads =
            ((capacity.resident_threads / GANG_THREADS).max(27) | 1) * GANG_THREADS;
        Self::fit(
            kernel,
            asked,
            Capacity { threads_per_gang: threads, resident_threads, cheap_gangs: true },
            value,
        )
    }

    /// The shape for a fast launch. `asked` is what the region's clauses say, and `value` evaluates
    /// the kernel's expressions.
    pub fn choose(
        kernel: &Kernel,
        asked: Sizes<u64>,
        capacity: Capacity,
        value: &dyn Fn(&Expr) -> Option<u64>,
    ) -> Self {
        Self::fit(kernel, merged(kernel, asked, value), capacity, value)
    }

    fn fit(
        kernel: &Kernel,
        asked: Sizes<u64>,
        capacity: Capacity,
        value: &dyn Fn(&Expr) -> Option<u64>,
    ) -> Self {
        let axes: Vec<(Spread, Option<u64>)> = kernel
            .axes
            .iter()
            .map(|(spread, trips)| (*spread, trips.as_ref().and_then(value)))
            .collect();
        let (workers, lanes) =
            threads(&axes, asked, kernel.syncs_workers, capacity.threads_per_gang);

        let one = Self { gangs: [1; 3], workers: workers as u32, lanes: lanes as u32 };
        let scratch: u64 = kernel
            .parameters
            .iter()
            .filter_map(|parameter| match &parameter.passing {
                Passing::Scratch { per, bytes } => {
                    Some(value(bytes)?.saturating_mul(one.count(*per)))
                }
                Passing::PerGang { bytes } => value(bytes),
                _ => None,
            })
            .fold(0, u64::saturating_add);
        let resident = (capacity.resident_threads / (workers * lanes).max(2 * WARP)).max(1);
        // Gangs that have memory to fill or results to combine should be few and long-lived.
        let mut room = match scratch {
            0 if capacity.cheap_gangs => u64::MAX,
            _ => resident.min(SCRATCH_BUDGET / scratch.max(1)).max(1),
        };
        let mut gangs = [1; 3];
        for (dimension, most) in
            [(1 << 31) / (workers * lanes) - 1, 65535, 65535].into_iter().enumerate()
        {
            // With no trip count to go by, the lanes' dimension leaves room for the others.
            let guess = if dimension == 0 && is_tiled(&axes) { 8 } else { resident };
            let along = axes.iter().filter(|(spread, _)| spread.gangs == Some(dimension));
            let wanted = along.map(|(spread, trips)| {
                trips.map_or(guess, |trips| trips.div_ceil(one.threads_along(*spread)))
            });
            let count = match asked.gangs {
                Some(count) if dimension == 0 => count,
                // The launch adds the other dimensions that the user has counted.
                Some(_) if kernel.counts_gangs => 1,
                _ => wanted.max().unwrap_or(1).min(room),
            };
            gangs[dimension] = count.clamp(1, most) as u32;
            room = (room / u64::from(gangs[dimension])).max(1);
        }
        Self { gangs, ..one }
    }
}

/// The sizes that the user asks for. Those on a loop override the region's.
fn merged(kernel: &Kernel, asked: Sizes<u64>, value: &dyn Fn(&Expr) -> Option<u64>) -> Sizes<u64> {
    kernel.sizes.and_then(value).or(asked).and_then(|&size| Some(size.max(1)))
}

fn is_tiled(axes: &[(Spread, Option<u64>)]) -> bool {
    axes.iter().any(|(spread, _)| spread.gangs == Some(1))
}

/// The workers and the lanes of a gang.
fn threads(
    axes: &[(Spread, Option<u64>)],
    asked: Sizes<u64>,
    syncs_workers: bool,
    most: u64,
) -> (u64, u64) {
    let longest = |wanted: fn(&Spread) -> bool| {
        let trips = axes.iter().filter(|(spread, _)| wanted(spread)).map(|(_, trips)| *trips);
        trips.collect::<Option<Vec<u64>>>().map(|trips| trips.into_iter().max().unwrap_or(1))
    };
    if axes.iter().all(|(spread, _)| !spread.workers && !spread.lanes) {
        return (1, 1);
    }
    let has_workers = axes.iter().any(|(spread, _)| spread.workers && !spread.lanes);
    let default_lanes = match (asked.workers, longest(|spread| spread.lanes)) {
        (Some(workers), _) => 1 << (GANG_THREADS / 2 / workers).max(1).ilog2(),
        (None, Some(trips)) if !has_workers => {
            trips.next_multiple_of(WARP).clamp(WARP, GANG_THREADS)
        }
        (None, Some(trips)) if is_tiled(axes) || trips < WARP => {
            trips.next_power_of_two().min(GANG_THREADS / 2)
        }
        // A lane should have several iterations to spread the cost of a reduction over.
        (None, Some(trips)) => (trips / 16).next_power_of_two().clamp(WARP, GANG_THREADS),
        (None, None) if has_workers => WARP,
        (None, None) => GANG_THREADS / 2,
    };
    let mut lanes = asked.lanes.unwrap_or(default_lanes).min(most);
    let default_workers = match has_workers && (lanes <= WARP || !syncs_workers) {
        true => {
            (GANG_THREADS / lanes).min(longest(|spread| spread.workers).unwrap_or(GANG_THREADS))
        }
        false => 1,
    };
    let workers = asked.workers.unwrap_or(default_workers).max(1);
    // Workers that synchronise each keep within a warp. Wider ones would need named barriers, and a
    // kernel that may use those fills only half of a core.
    if syncs_workers && workers > 1 {
        lanes = 1 << lanes.min(WARP).ilog2();
    }
    (workers.min(most / lanes), lanes)
}
