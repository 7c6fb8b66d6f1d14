//! The few statistics that the verdicts share. Each is 0 for no values.

/// Of two in the middle, the lower: so that of two peers one can exceed it.
pub(super) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    match values.len() {
        0 => 0.0,
        count => *(values.select_nth_unstable_by((count - 1) / 2, f64::total_cmp)).1,
    }
}

pub(super) fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().reduce(f64::max).unwrap_or(0.0)
}

/// From the least to the largest.
pub(super) fn width(values: impl Iterator<Item = f64> + Clone) -> f64 {
    largest(values.clone()) + largest(values.map(|it| -it))
}

pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let add = |(sum, count), value| (sum + value, count + 1.0);
    let (sum, count) = values.into_iter().fold((0.0, 0.0), add);
    sum / f64::max(count, 1.0)
}

/// The index below `count` whose value is largest.
pub(super) fn index_of_largest(count: usize, value: impl Fn(usize) -> f64) -> usize {
    let values = (0..count).map(|at| (at, value(at)));
    (values.max_by(|a, b| a.1.total_cmp(&b.1))).map_or(0, |(at, _)| at)
}
