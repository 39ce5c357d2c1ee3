//! Chooses the launches that get the GPU's timestamps.
//!
//! A pair of timestamps costs the host as much as a short launch does. So once many like launches have been
//! short, only some of them are timed, and the others are taken to last as long as the last of those.

use std::collections::HashMap;
use std::time::Duration;

use super::counts::size_class;

/// Against a longer launch, timestamps cost little.
pub const SHORT: Duration = Duration::from_micros(50);
/// So many timed launches in a row must be short before any is left out. The host's clock shows a long
/// launch that is waited for, but nothing shows one in a queue.
const AWAITED_STREAK: u64 = 16;
const QUEUED_STREAK: u64 = 200;
/// The same for a region whose launches can be long only by their iterations.
const STEADY_STREAK: u64 = 4;
/// After that, one launch in about so many is timed.
const PERIOD: u64 = 16;
/// The period doubles at each multiple of this many launches, up to twice.
const MANY_LAUNCHES: u64 = 512;

/// The launches of one region whose iterations are within a factor of two.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LaunchClass {
    pub region: usize,
    size: u32,
    is_steady: bool,
}

#[derive(Default)]
pub struct TimingSampler(HashMap<LaunchClass, Samples>);

#[derive(Default)]
struct Samples {
    launches: u64,
    /// How many of the last timed launches were short.
    streak: u64,
    last: Duration,
}

impl LaunchClass {
    pub fn new(region: usize, iterations: u64, is_steady: bool) -> Self {
        Self { region, size: size_class(iterations), is_steady }
    }
}

impl TimingSampler {
    /// Counts a launch, and tells whether to time it.
    pub fn is_due(&mut self, class: LaunchClass, is_queued: bool) -> bool {
        let samples = self.0.entry(class).or_default();
        samples.launches += 1;
        let period = PERIOD << (samples.launches / MANY_LAUNCHES).min(2);
        // The golden ratio's multiples fall in step with no loop of the program's.
        let is_turn = samples.launches.wrapping_mul(0x9e37_79b9_7f4a_7c15) < u64::MAX / period;
        let streak = match (class.is_steady, is_queued) {
            (true, _) => STEADY_STREAK,
            (false, true) => QUEUED_STREAK,
            (false, false) => AWAITED_STREAK,
        };
        is_turn || samples.streak < streak
    }

    /// Notes the time of a launch.
    pub fn add(&mut self, class: LaunchClass, time: Duration) {
        let samples = self.0.entry(class).or_default();
        samples.streak = if time < SHORT { samples.streak + 1 } else { 0 };
        samples.last = if time < SHORT { time } else { samples.last };
    }

    /// Whether the last timed launch was short.
    pub fn was_short(&self, class: LaunchClass) -> bool {
        self.0.get(&class).is_some_and(|samples| samples.streak > 0)
    }

    /// The time of a launch that has had no timestamps.
    pub fn estimate(&self, class: LaunchClass) -> Duration {
        self.0.get(&class).map_or(Duration::ZERO, |samples| samples.last)
    }
}

#[test]
fn only_launches_that_are_all_short_are_sampled() {
    let profile = |micros: fn(u64) -> u64| {
        let (mut sampler, mut timed, mut total) = (TimingSampler::default(), 0, Duration::ZERO);
        let class = LaunchClass::new(0, 1, false);
        for launch in 0..10_000 {
            let time = Duration::from_micros(micros(launch));
            let is_due = sampler.is_due(class, true);
            is_due.then(|| sampler.add(class, time));
            timed += u64::from(is_due);
            total += if is_due { time } else { sampler.estimate(class) };
        }
        (timed, total.as_micros() as f64 / (0..10_000).map(micros).sum::<u64>() as f64)
    };
    let (timed, share) = profile(|launch| 2 + launch % 16);
    assert!(timed < 1000 && (share - 1.0).abs() < 0.05, "{timed} {share}");
    assert_eq!(profile(|launch| if launch % 100 == 0 { 900 } else { 3 }), (10_000, 1.0));
}
