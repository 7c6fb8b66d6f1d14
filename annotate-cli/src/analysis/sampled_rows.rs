//! The functions in each range's self time as the rows of a summary, so that `diff` can compare them.

use std::time::Duration;

use annotate_trace::summary::SummaryRow;
use anyhow::{Result, ensure};

use super::call_tree::{Calls, NO_RANGE, Placed, read_tree};
use super::summaries::{Sum, Summary};
use crate::source::{Sources, State};

/// Replaces the rows of `summaries`, which are those of the processes of `sources`. A row's calls are its samples.
pub(crate) fn put_in(summaries: &mut [Summary], sources: &Sources) -> Result<()> {
    let (trees, stacks) = (
        sources.map(|it| read_tree(it, &Calls::default()))?,
        sources.stacks(),
    );
    for of_file in summaries.chunk_by_mut(|a, b| a.file == b.file) {
        let (tree, name) = (&trees[of_file[0].file], sources.name(of_file[0].file));
        ensure!(
            tree.has_samples(),
            "{name} has no samples; record with --sample"
        );
        let has_ranges = !sources.has_only_samples(of_file[0].file);
        of_file.iter_mut().for_each(|it| it.rows.clear());
        let group = |it: &Placed<'_>| is_compared(it, has_ranges).then_some(it.process);
        for ((process, site), profile) in tree.profiles(&stacks, group) {
            let is_range = *site != Default::default();
            let functions = profile.into_functions().into_iter();
            let functions = functions.filter(|it| it.itself.samples > 0);
            of_file[process].rows.extend(functions.map(|function| {
                let (calls, total) = (
                    function.itself.samples,
                    Duration::from_nanos(function.itself.nanos),
                );
                let (range, each) = (
                    if is_range { &site.name } else { NO_RANGE },
                    total.div_f64(calls as f64),
                );
                let state = if function.state == State::Blocked {
                    " (blocked)"
                } else {
                    ""
                };
                Sum::of_rows([SummaryRow {
                    domain: site.domain.clone(),
                    name: format!("{range} > {}{state}", function.frame.function),
                    calls,
                    total,
                    self_time: total,
                    mean: each,
                    p50: each,
                    p99: each,
                    max: each,
                    module: String::new(),
                    line: 0,
                    unfinished: 0,
                    measures: Default::default(),
                }])
            }));
        }
    }
    Ok(())
}

/// Where there are ranges, most waiting outside them is that of threads with nothing to do.
fn is_compared(samples: &Placed<'_>, has_ranges: bool) -> bool {
    // As a shell does. The child's own functions tell what took the time.
    let waits_for_child =
        (samples.frames.last()).is_some_and(|it| matches!(&*it.function, "(wait4)" | "(waitid)"));
    match samples.state {
        State::Running => true,
        State::Blocked => samples.is_in_range || !(has_ranges || waits_for_child),
        State::Preempted => samples.is_in_range,
    }
}
