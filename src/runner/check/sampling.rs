//! Chooses the launches that `--compare sampled` also runs on the CPU.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::runner::runtime::Launch;

/// How many of a region's first launches are all compared.
pub const FIRST_LAUNCHES: u64 = 3;

#[derive(Default)]
pub struct Sampler(HashMap<usize, RegionSamples>);

#[derive(Default)]
struct RegionSamples {
    examined: u64,
    /// The value of `examined` from which the next launch is due.
    next: u64,
    shapes: HashSet<u64>,
}

impl Sampler {
    /// Counts a launch, and tells whether it is compared even if the device finds nothing.
    pub fn is_due(&mut self, launch: &Launch) -> bool {
        let region = self.0.entry(launch.number).or_default();
        region.examined += 1;
        let is_turn = region.examined >= region.next;
        if is_turn {
            region.next = after(region.examined);
        }
        region.shapes.insert(shape(launch)) || is_turn
    }
}

/// The numbers of a region's launches that take a turn.
pub fn sampled_launches() -> impl Iterator<Item = u64> {
    std::iter::successors(Some(1), |&launch| Some(after(launch))).take_while(|&it| it < 1 << 40)
}

/// The launch whose turn follows that of `launch`. The gaps double, and turns are odd and even by
/// turns, since programs often swap two arrays at each step.
fn after(launch: u64) -> u64 {
    if launch < FIRST_LAUNCHES { launch + 1 } else { 2 * launch + 1 - launch % 2 }
}

/// A hash of a launch's trip counts, launch sizes and array sizes, and of its kernel variant.
fn shape(launch: &Launch) -> u64 {
    let trips = launch.facts().trips.iter().flatten().filter_map(|trips| launch.size_of(trips));
    let arrays = launch.bound.iter().flat_map(|bound| &bound.memory);
    let sizes = [launch.sizes.gangs, launch.sizes.workers, launch.sizes.lanes];
    let numbers = Vec::from_iter(trips.chain(arrays.map(|range| range.end - range.start)));
    let shape = (numbers, sizes, launch.aliased, launch.device);
    BuildHasherDefault::<DefaultHasher>::new().hash_one(shape)
}

#[test]
fn turns_grow_rarer_and_are_odd_and_even() {
    assert_eq!(Vec::from_iter(sampled_launches().take(9)), [1, 2, 3, 6, 13, 26, 53, 106, 213]);
}
