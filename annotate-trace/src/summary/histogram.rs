//! The distribution of one row's lengths, in bounded memory.

/// Each power of two has 2^6 buckets, so a bucket's middle is within 0.8% of each of its values.
const PRECISION: u32 = 6;
const BUCKETS: usize = ((u64::BITS + 1 - PRECISION) as usize) << PRECISION;

const SMALLEST_BATCH: usize = 128;

/// A dense histogram is quick but takes 30 KB, and a sparse one is small but slow to add to. So
/// lengths gather in a list, and each batch goes through the first into the second.
#[derive(Clone, Debug)]
pub struct DurationHistogram {
    recent: Vec<u64>,
    /// Each bucket that has any, with its count, in order.
    earlier: Vec<(u16, u64)>,
    count: u64,
    sum: u128,
    min: u64,
    max: u64,
}

impl Default for DurationHistogram {
    fn default() -> Self {
        Self {
            recent: Vec::new(),
            earlier: Vec::new(),
            count: 0,
            sum: 0,
            min: u64::MAX,
            max: 0,
        }
    }
}

fn bucket_of(length: u64) -> u16 {
    let shift = (length >> PRECISION).checked_ilog2().unwrap_or(0);
    ((u64::from(shift) << PRECISION) + (length >> shift)) as u16
}

fn middle_of(bucket: u16) -> u64 {
    let shift = (bucket >> PRECISION).saturating_sub(1);
    let start = u64::from(bucket - (shift << PRECISION)) << shift;
    start + ((1 << shift) - 1) / 2
}

pub(super) struct Statistics {
    pub(super) mean: u64,
    pub(super) p50: u64,
    pub(super) p99: u64,
    pub(super) max: u64,
}

impl DurationHistogram {
    /// The size of a batch at which `rows` of them take a few megabytes together.
    pub fn batch_for(rows: usize) -> usize {
        ((1 << 19) / rows.next_power_of_two()).clamp(SMALLEST_BATCH, 4096)
    }

    /// Adds one length. See [`batch_for`](Self::batch_for).
    #[inline(always)]
    pub fn add(&mut self, length: u64, batch: usize) {
        self.recent.push(length);
        if self.recent.len() >= batch {
            self.fold(&[]);
            self.recent.shrink_to(batch);
        }
    }

    /// Adds the lengths of `other`.
    pub(super) fn add_all(&mut self, other: &Self) {
        self.recent.extend(&other.recent);
        if self.recent.len() >= SMALLEST_BATCH {
            self.shrink();
        }
        self.count += other.count;
        self.sum += other.sum;
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        if other.count > 0 {
            self.fold(&other.earlier);
        }
    }

    /// Makes it as small as it can be.
    pub fn shrink(&mut self) {
        if !self.recent.is_empty() {
            self.fold(&[]);
        }
        self.recent = Vec::new();
    }

    /// How many lengths there are.
    pub fn count(&self) -> u64 {
        self.count + self.recent.len() as u64
    }

    /// The middle of each bucket that has any, with its count.
    #[inline]
    pub fn buckets(&mut self) -> impl Iterator<Item = (u64, u64)> {
        self.shrink();
        (self.earlier.iter()).map(|&(bucket, count)| (middle_of(bucket), count))
    }

    /// Adds the recent lengths, and `more` counts, to the earlier.
    #[inline(never)]
    fn fold(&mut self, more: &[(u16, u64)]) {
        let mut dense = vec![0; BUCKETS];
        for &(bucket, count) in self.earlier.iter().chain(more) {
            dense[usize::from(bucket)] += count;
        }
        self.count += self.recent.len() as u64;
        for length in self.recent.drain(..) {
            self.sum += u128::from(length);
            (self.min, self.max) = (self.min.min(length), self.max.max(length));
            dense[usize::from(bucket_of(length))] += 1;
        }
        self.earlier = (0..).zip(dense).filter(|it| it.1 > 0).collect();
    }

    /// `None` if there are no lengths.
    pub(super) fn statistics(mut self) -> Option<Statistics> {
        self.shrink();
        Some(Statistics {
            mean: self.sum.checked_div(self.count.into())? as u64,
            p50: self.percentile(50)?,
            p99: self.percentile(99)?,
            max: self.max,
        })
    }

    /// By nearest rank.
    fn percentile(&self, percent: u128) -> Option<u64> {
        let rank = (u128::from(self.count) * percent).div_ceil(100) as u64;
        let mut below = 0;
        let &(bucket, _) = self.earlier.iter().find(|(_, count)| {
            below += count;
            below >= rank
        })?;
        Some(middle_of(bucket).max(self.min).min(self.max))
    }
}

#[cfg(test)]
mod tests {
    use super::DurationHistogram;

    #[test]
    fn percentiles_are_within_one_percent() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [1, 2, 100, 129, 5000].repeat(20) {
            let scale = random.u32(..60);
            let mut values: Vec<u64> = (0..count)
                .map(|_| random.u64(..) >> (scale + random.u32(..4)))
                .collect();
            let mut histogram = DurationHistogram::default();
            values.iter().for_each(|&value| histogram.add(value, 128));
            assert_eq!(histogram.count(), count as u64);
            let found = histogram.statistics().unwrap();
            values.sort_unstable();
            let sum: u128 = values.iter().copied().map(u128::from).sum();
            assert_eq!(found.max, values[count - 1]);
            assert_eq!(u128::from(found.mean), sum / count as u128);
            for (found, percent) in [(found.p50, 50), (found.p99, 99)] {
                let exact = values[(count * percent).div_ceil(100) - 1];
                assert!(found.abs_diff(exact) <= exact / 100, "{found} for {exact}");
            }
        }
    }
}
