//! Decides which launches are saved for a replay, within limits on device memory and on the program's time.

use std::collections::BTreeMap;
use std::time::Duration;

/// Saving may take this long, and this share of the kernels' time so far. The host's time earns nothing, since
/// the copies would spend it in the part that the program times.
const FREE_TIME: Duration = Duration::from_millis(1);
const TIME_SHARE: f64 = 0.02;
/// A launch that uses less than one in so many of its inputs' bytes may soon be followed by a larger one.
const SPARSE: u64 = 16;

pub struct Budget {
    /// The most that all saved inputs may take.
    bytes: u64,
    /// The device's bandwidth, by which a copy's time is foreseen. None if time is no limit.
    bandwidth: Option<f64>,
    spent: Duration,
}

/// The inputs of a region's launch.
#[derive(Clone, Copy)]
pub struct Claim {
    pub bytes: u64,
    /// The bytes that the launch is estimated to move.
    pub moved: u64,
    /// The time of the region's kernels so far.
    pub kernel_ns: u64,
}

impl Budget {
    pub fn new(bytes: u64, bandwidth: Option<f64>) -> Self {
        Self { bytes, bandwidth, spent: Duration::ZERO }
    }

    /// Accounts for a copy of `bytes`, for which the host has been `held` up.
    pub fn spend(&mut self, bytes: u64, held: Duration) {
        self.spent += held.max(self.copy_time(bytes));
    }

    fn copy_time(&self, bytes: u64) -> Duration {
        let seconds = self.bandwidth.map_or(0.0, |bandwidth| 2.0 * bytes as f64 / bandwidth);
        Duration::try_from_secs_f64(seconds).unwrap_or_default()
    }

    /// The regions whose saved inputs must go to make room for `new`. None if `new` is not to be saved.
    ///
    /// Regions give way only to one that has taken twice their time, so none is saved over and over.
    pub fn admit(
        &self,
        new: Claim,
        saved: &BTreeMap<usize, Claim>,
        kernel_time: Duration,
    ) -> Option<Vec<usize>> {
        let allowed = (FREE_TIME + kernel_time.mul_f64(TIME_SHARE)).saturating_sub(self.spent);
        let time = self.copy_time(new.bytes);
        let is_early = new.moved < new.bytes / SPARSE
            && Duration::from_nanos(new.kernel_ns) < time * SPARSE as u32;
        if time > allowed || is_early {
            return None;
        }
        let mut cheapest_last = Vec::from_iter(saved);
        cheapest_last.sort_by_key(|(_, claim)| std::cmp::Reverse(claim.kernel_ns));
        let mut bytes = new.bytes + saved.values().map(|claim| claim.bytes).sum::<u64>();
        let (mut evicted, mut evicted_ns) = (Vec::new(), 0);
        while bytes > self.bytes {
            let (&region, claim) = cheapest_last.pop()?;
            (bytes, evicted_ns) = (bytes - claim.bytes, evicted_ns + claim.kernel_ns);
            evicted.push(region);
        }
        (evicted.is_empty() || 2 * evicted_ns < new.kernel_ns).then_some(evicted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_budget_goes_to_the_regions_that_take_the_time() {
        let claim = |bytes, kernel_ns| Claim { bytes, moved: bytes, kernel_ns };
        let saved = BTreeMap::from([(0, claim(40, 500)), (1, claim(40, 10))]);
        let admit = |new| Budget::new(100, None).admit(new, &saved, Duration::ZERO);
        assert_eq!(admit(claim(20, 0)), Some(vec![]));
        assert_eq!(admit(claim(50, 15)), None);
        assert_eq!(admit(claim(50, 25)), Some(vec![1]));
        assert_eq!(admit(claim(90, 25)), None);
        assert_eq!(admit(claim(101, 1 << 40)), None);
    }

    #[test]
    fn a_small_launch_on_large_arrays_waits_until_its_region_matters() {
        let admits = |moved, kernel_ns| {
            let claim = Claim { bytes: 100_000_000, moved, kernel_ns };
            Budget::new(u64::MAX, Some(1e12))
                .admit(claim, &BTreeMap::new(), Duration::ZERO)
                .is_some()
        };
        assert!(admits(50_000_000, 0) && !admits(1000, 1_000_000) && admits(1000, 4_000_000));
    }

    #[test]
    fn a_large_copy_waits_until_the_run_is_long_enough() {
        let mut budget = Budget::new(u64::MAX, Some(1e12));
        let admits = |budget: &Budget, milliseconds| {
            let gigabyte = Claim { bytes: 1_000_000_000, moved: 1_000_000_000, kernel_ns: 0 };
            budget.admit(gigabyte, &BTreeMap::new(), Duration::from_millis(milliseconds)).is_some()
        };
        assert!(!admits(&budget, 10) && admits(&budget, 100));
        budget.spend(1_000_000_000, Duration::ZERO);
        assert!(!admits(&budget, 100) && admits(&budget, 200));
    }
}
