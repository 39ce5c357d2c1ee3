//! The bytes of an array section that may have gaps: equal runs of bytes, at regular steps.

use std::ops::Range;

/// The runs ascend, and no two of them overlap.
#[derive(Clone, Debug, PartialEq)]
pub struct Runs {
    first: Range<u64>,
    /// From the innermost outwards. Each repeats all that the ones before it make.
    repeats: Vec<Repeat>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Repeat {
    pub count: u64,
    pub stride: u64,
}

impl From<Range<u64>> for Runs {
    fn from(first: Range<u64>) -> Self {
        Self { first, repeats: Vec::new() }
    }
}

impl Runs {
    /// The elements of an array whose first element is `element`. Each dimension is a length and a
    /// stride in bytes, and they come in any order. Elements that overlap give one run over them all.
    pub fn of_array(element: Range<u64>, dimensions: impl Iterator<Item = (u64, i64)>) -> Self {
        let (mut start, mut length) = (element.start, element.end.wrapping_sub(element.start));
        let mut all = Vec::new();
        for (count, stride) in dimensions {
            if count == 0 || length == 0 {
                return (element.start..element.start).into();
            }
            start = start.wrapping_add_signed(stride.min(0).wrapping_mul(count as i64 - 1));
            all.extend((count > 1).then_some(Repeat { count, stride: stride.unsigned_abs() }));
        }
        all.sort_by_key(|repeat| repeat.stride);
        let (mut repeats, mut reach) = (Vec::<Repeat>::new(), length);
        for Repeat { count, stride } in all {
            let is_apart = stride > reach || (stride == reach && !repeats.is_empty());
            reach = stride.saturating_mul(count - 1).saturating_add(reach);
            match repeats.last_mut() {
                _ if !is_apart => (length, repeats) = (reach, Vec::new()),
                Some(inner) if inner.stride.checked_mul(inner.count) == Some(stride) => {
                    inner.count = inner.count.saturating_mul(count)
                }
                _ => repeats.push(Repeat { count, stride }),
            }
        }
        match start.checked_add(reach) {
            Some(_) => Self { first: start..start + length, repeats },
            None => (start..u64::MAX).into(),
        }
    }

    pub fn has_gaps(&self) -> bool {
        !self.repeats.is_empty()
    }

    /// The bytes of each run.
    pub fn length(&self) -> u64 {
        self.first.end - self.first.start
    }

    pub fn count(&self) -> u64 {
        self.repeats.iter().map(|repeat| repeat.count).product()
    }

    pub fn bytes(&self) -> u64 {
        self.count() * self.length()
    }

    /// The range from the first byte to the last.
    pub fn hull(&self) -> Range<u64> {
        self.first.start..self.run(self.count() - 1).end
    }

    /// The same runs, with the first at `start`.
    pub fn at(&self, start: u64) -> Self {
        Self { first: start..start + self.length(), repeats: self.repeats.clone() }
    }

    pub fn run(&self, mut number: u64) -> Range<u64> {
        let mut offset = 0;
        for Repeat { count, stride } in &self.repeats {
            (offset, number) = (offset + number % count * stride, number / count);
        }
        self.first.start + offset..self.first.end + offset
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        (0..self.count()).map(|number| self.run(number))
    }

    /// The parts of the runs that lie in `range`.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let length = self.length().max(1);
        (self.below(range.start) / length..self.below(range.end).div_ceil(length))
            .map(|number| self.run(number))
            .map(move |run| run.start.max(range.start)..run.end.min(range.end))
    }

    /// The runs with these `numbers`, in groups that are evenly spaced, each with its first number.
    pub fn rows(&self, numbers: Range<u64>) -> impl Iterator<Item = (u64, Repeat)> {
        let whole = Repeat { count: 1, stride: self.length() };
        let Repeat { count, stride } = self.repeats.first().copied().unwrap_or(whole);
        (numbers.start / count..numbers.end.div_ceil(count)).map(move |row| {
            let first = numbers.start.max(row * count);
            (first, Repeat { count: numbers.end.min((row + 1) * count) - first, stride })
        })
    }

    /// How many of the bytes lie below `address`.
    fn below(&self, address: u64) -> u64 {
        let (mut offset, mut number) = (address.saturating_sub(self.first.start), 0);
        for Repeat { count, stride } in self.repeats.iter().rev() {
            let index = (offset / stride).min(count - 1);
            (offset, number) = (offset - index * stride, number * count + index);
        }
        number * self.length() + offset.min(self.length())
    }

    pub fn contains(&self, address: u64) -> bool {
        self.below(address.saturating_add(1)) > self.below(address)
    }

    /// How many bytes are in both.
    pub fn shared_bytes(&self, other: &Self) -> u64 {
        if self == other {
            return self.bytes();
        }
        let (few, many) = if self.count() < other.count() { (self, other) } else { (other, self) };
        few.iter().map(|run| many.below(run.end) - many.below(run.start)).sum()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::Runs;

    /// A section of an array of 6 by 6 by 6 elements of 4 bytes, and the addresses of its bytes.
    fn section() -> impl Strategy<Value = (Runs, BTreeSet<u64>)> {
        let triplet = (0..6_i64, 0..6_i64, 1..4_i64).prop_map(|(first, last, step)| {
            (first, (last - first).abs() / step + 1, if last < first { -step } else { step })
        });
        [triplet.clone(), triplet.clone(), triplet].prop_map(|triplets| {
            let (mut bytes, mut start) = (BTreeSet::from_iter(1000..1004), 1000);
            let mut dimensions = Vec::new();
            for ((first, count, step), stride) in triplets.into_iter().zip([4, 24, 144]) {
                let offsets = (0..count).map(|at| ((first + at * step) * stride) as u64);
                bytes = offsets.flat_map(|at| bytes.iter().map(move |it| it + at)).collect();
                start += (first * stride) as u64;
                dimensions.push((count as u64, step * stride));
            }
            (Runs::of_array(start..start + 4, dimensions.into_iter().rev()), bytes)
        })
    }

    proptest! {
        #[test]
        fn runs_have_the_bytes_of_their_section(
            (runs, bytes) in section(), (other, others) in section(), start in 990..1900_u64
        ) {
            prop_assert!(runs.iter().flatten().eq(bytes.iter().copied()));
            prop_assert!(runs.within(start..start + 50).flatten().eq(bytes.range(start..start + 50).copied()));
            prop_assert_eq!(runs.contains(start), bytes.contains(&start));
            prop_assert_eq!(runs.shared_bytes(&other), bytes.intersection(&others).count() as u64);
            let rows = runs.rows(1..runs.count()).flat_map(|(first, row)| {
                let start = runs.run(first).start;
                (0..row.count).map(move |at| start + at * row.stride)
            });
            prop_assert!(rows.eq(runs.iter().skip(1).map(|run| run.start)));
        }
    }

    #[test]
    fn whole_columns_are_one_run() {
        assert_eq!(Runs::of_array(0..8, [(10, 8), (3, 80)].into_iter()), (0..240).into());
    }
}
