//! Which process or thread is behind the others, judged by its own work.
//!
//! While one works on, the others wait for it, so all take equally long. But the waiting ones are
//! alike, and set the median: only the straggler has self time beyond it.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::summaries::Summary;

/// A range whose name has one of these words is taken for waiting, and is never counted as work. That
/// decides where those that wait are no majority, as with two ranks.
const WAITING_WORDS: [&str; 18] = [
    "allgather",
    "allreduce",
    "alltoall",
    "alltoallv",
    "await",
    "barrier",
    "bcast",
    "idle",
    "nccl",
    "rccl",
    "recv",
    "reducescatter",
    "sync",
    "synchronize",
    "wait",
    "waitall",
    "waiting",
    "waits",
];

/// One stands out if its extra work is this share of the median's whole time.
const LEAST_SHARE: f64 = 0.1;

/// The self time of one name, across the summaries that have it.
pub(crate) struct Spread<'a> {
    pub(crate) domain: &'a str,
    pub(crate) name: &'a str,
    pub(crate) is_waiting: bool,
    /// Each one's index among the summaries and its time, with the least time first.
    pub(crate) times: Vec<(usize, u64)>,
    /// Of two in the middle, the lower.
    pub(crate) median: u64,
}

impl Spread<'_> {
    pub(crate) fn worst(&self) -> (usize, u64) {
        self.times.last().copied().unwrap_or_default()
    }
}

/// A summary with notably more work than the median.
pub(crate) struct Straggler {
    /// Its index among the summaries.
    pub(crate) summary: usize,
    pub(crate) extra_work: u64,
    /// The index of the spread that has most of that, and how much.
    pub(crate) most_in: (usize, u64),
}

/// Work before waiting, and then the widest gap from the median to the worst first.
pub(crate) fn spreads(summaries: &[Summary]) -> Vec<Spread<'_>> {
    let mut by_name: IndexMap<(&str, &str), IndexMap<usize, u64>> = IndexMap::new();
    for (index, summary) in summaries.iter().enumerate() {
        for sum in summary.rows.iter().filter(|sum| sum.self_time() > 0) {
            let (domain, name, ..) = sum.identity();
            let time = by_name
                .entry((domain, name))
                .or_default()
                .entry(index)
                .or_default();
            *time = time.saturating_add(sum.self_time());
        }
    }
    // Ranks run one program, so a range that one of them lacks took it no time.
    let are_ranks = summaries
        .iter()
        .all(|it| it.thread.is_none() && it.process.rank().is_some());
    let spreads = by_name.into_iter().map(|((domain, name), times)| {
        let mut times = Vec::from_iter(times);
        times.sort_by_key(|&(_, time)| time);
        let absent = if are_ranks {
            summaries.len() - times.len()
        } else {
            0
        };
        let middle = ((times.len() + absent - 1) / 2).checked_sub(absent);
        Spread {
            domain,
            name,
            is_waiting: is_waiting(name),
            median: middle.map_or(0, |at| times[at].1),
            times,
        }
    });
    let mut spreads = Vec::from_iter(spreads);
    spreads.sort_by_key(|it| {
        (
            it.is_waiting,
            Reverse((it.worst().1 - it.median, it.median)),
        )
    });
    spreads
}

/// Those that stand out, the worst first.
pub(crate) fn stragglers(spreads: &[Spread<'_>], summary_count: usize) -> Vec<Straggler> {
    let mut usual_times = vec![0.0; summary_count];
    let mut all = Vec::from_iter((0..summary_count).map(|summary| Straggler {
        summary,
        extra_work: 0,
        most_in: (0, 0),
    }));
    for (index, spread) in spreads.iter().enumerate() {
        for &(summary, time) in &spread.times {
            usual_times[summary] += spread.median as f64;
            let extra = if spread.is_waiting {
                0
            } else {
                time.saturating_sub(spread.median)
            };
            let one = &mut all[summary];
            one.extra_work = one.extra_work.saturating_add(extra);
            if extra > one.most_in.1 {
                one.most_in = (index, extra);
            }
        }
    }
    all.retain(|one| one.extra_work as f64 > LEAST_SHARE * usual_times[one.summary]);
    all.sort_by_key(|one| Reverse(one.extra_work));
    all
}

/// Words are split at punctuation and at a capital, and two may make one: `all_reduce`, `AllReduce`.
fn is_waiting(name: &str) -> bool {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if character.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphabetic() {
            character.to_ascii_lowercase()
        } else {
            ' '
        });
        previous = character;
    }
    let words = Vec::from_iter(spaced.split_whitespace());
    let pairs = words.windows(2).map(|pair| pair.concat());
    let mut candidates = words.iter().map(|&word| word.to_owned()).chain(pairs);
    candidates.any(|word| WAITING_WORDS.contains(&&*word))
}

#[cfg(test)]
mod tests {
    use super::is_waiting;

    #[test]
    fn waiting_is_told_by_whole_words() {
        for name in [
            "wait for workers",
            "MPI_Allreduce",
            "nccl:all_reduce",
            "cudaStreamSynchronize",
            "Comm::barrier",
            "AllGather",
        ] {
            assert!(is_waiting(name), "{name}");
        }
        for name in [
            "async_copy",
            "reduce",
            "hash_join",
            "aten::gather",
            "Sieve::strike_out",
        ] {
            assert!(!is_waiting(name), "{name}");
        }
    }
}
