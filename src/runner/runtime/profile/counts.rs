//! Remembers the work of launches, since counting it takes longer than a short kernel runs.

use std::collections::HashMap;

use crate::model::recording::profile::Work;
use crate::runner::runtime::Launch;

/// How many of a region's launches with distinct values are counted. Any later one is scaled from a
/// launch of about its size.
const MAX_EXACT: usize = 32;

/// The values of a launch on which its work may depend.
pub struct WorkKey {
    pub region: usize,
    pub values: Vec<u64>,
    pub iterations: u64,
}

impl WorkKey {
    /// It has no addresses, but only the sizes of mappings and the distances within them.
    pub fn of(launch: &Launch, iterations: u64) -> Self {
        let mut values = Vec::with_capacity(2 * launch.bound.len());
        for (capture, _, bound) in launch.captures() {
            if let Some(memory) = &bound.memory {
                let first =
                    launch.bound.iter().position(|it| it.memory == bound.memory).unwrap_or(0);
                let distance =
                    bound.argument.word().wrapping_sub(launch.bound[first].argument.word());
                values.extend([first as u64, memory.end - memory.start, distance]);
            } else if launch.module[capture.var].ty.is_integer()
                && !launch.facts().overwritten.contains(&capture.var)
            {
                values.push(bound.argument.word());
            }
        }
        Self { region: launch.number, values, iterations }
    }
}

#[derive(Default)]
pub struct WorkCounts {
    regions: HashMap<usize, RegionCounts>,
}

#[derive(Default)]
struct RegionCounts {
    by_values: HashMap<Vec<u64>, Work>,
    /// The iterations and work of one launch for each [`size_class`].
    by_size: HashMap<u32, (u64, Work)>,
}

/// The number of binary digits.
pub(super) fn size_class(iterations: u64) -> u32 {
    u64::BITS - iterations.leading_zeros()
}

impl WorkCounts {
    /// None if the launch must be counted.
    pub fn get(&self, key: &WorkKey) -> Option<Work> {
        let RegionCounts { by_values, by_size } = self.regions.get(&key.region)?;
        by_values.get(&key.values).copied().or_else(|| {
            (by_values.len() >= MAX_EXACT).then_some(())?;
            let &(iterations, work) = by_size.get(&size_class(key.iterations))?;
            let ratio = key.iterations.max(1) as f64 / iterations.max(1) as f64;
            let [bytes, single, double] =
                [work.bytes, work.single, work.double].map(|it| (it as f64 * ratio).round() as u64);
            Some(Work { bytes, single, double, estimated: true })
        })
    }

    pub fn insert(&mut self, key: WorkKey, work: Work) -> Work {
        let region = self.regions.entry(key.region).or_default();
        region.by_size.insert(size_class(key.iterations), (key.iterations, work));
        region.by_values.insert(key.values, work);
        work
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launches_of_ever_new_sizes_are_rarely_counted_and_still_add_up() {
        let (mut counts, mut counted, mut total) = (WorkCounts::default(), 0, Work::default());
        for n in 1..=10_000 {
            let key = WorkKey { region: 0, values: vec![n], iterations: n };
            total += counts.get(&key).unwrap_or_else(|| {
                counted += 1;
                counts.insert(key, Work { bytes: 8 * n, ..Work::default() })
            });
        }
        assert_eq!(counted, MAX_EXACT + 8);
        assert_eq!((total.bytes, total.estimated), (8 * 10_000 * 10_001 / 2, true));
    }
}
