//! What the pools of running processes hold, and those of their descendants. They are only read.

use std::collections::HashSet;

use annotate_trace::format::LeftOut;
use annotate_trace::pool::PoolError;
use annotate_trace::pool::attach::Word;
use anyhow::{Context, Result, anyhow};
use indexmap::IndexMap;

use super::target::Target;
use super::{descendants, launcher_pools, nvtx_clients, threads};
use crate::present::some_of;
use crate::source::pools::{ProcessLog, Snapshot, Spool};
use crate::source::process::key_of;

/// What has come of one process.
#[derive(Default)]
struct Finding {
    label: String,
    log: Option<ProcessLog>,
    /// Whether a copy of the library in it has no pool.
    lacks_pool: bool,
    has_unheard_nvtx: bool,
}

/// Each of `pids`, or one of its descendants, must have a pool.
pub(in crate::source) fn snapshots(pids: &[u32], spool: &Spool) -> Result<Vec<ProcessLog>> {
    let (mut logs, mut done) = (IndexMap::new(), HashSet::new());
    for &pid in pids {
        if done.contains(&pid) {
            continue;
        }
        let family = of_family(pid, spool, &mut done).with_context(|| format!("process {pid}"))?;
        for log in family {
            // Until its `exec`, a child of `vfork` has its parent's memory.
            logs.entry(key_of(&log.process.info)).or_insert(log);
        }
    }
    Ok(logs.into_values().collect())
}

/// Adds to `done` the processes that have a pool.
fn of_family(pid: u32, spool: &Spool, done: &mut HashSet<u32>) -> Result<Vec<ProcessLog>> {
    let (mut findings, mut unread, mut own_error) = (Vec::new(), Vec::new(), None);
    let others = descendants::of(pid).into_iter();
    for member in [pid]
        .into_iter()
        .chain(others.filter(|&it| it != std::process::id()))
    {
        match Target::open(member).and_then(|target| examine(&target, spool)) {
            Ok(finding) => {
                done.extend(finding.log.as_ref().map(|_| member));
                findings.push(finding);
            }
            Err(error) => {
                if threads::living(member).next().is_some() {
                    unread.push((member, format!("{error:#}")));
                }
                own_error = own_error.or((member == pid).then_some(error));
            }
        }
    }
    if findings.iter().all(|it| it.log.is_none()) {
        if let Some(error) = own_error {
            return Err(error);
        }
        let (target, copies) = (Target::open(pid)?, &findings);
        if !copies.iter().any(|it| it.lacks_pool || it.has_unheard_nvtx) {
            if let Some((member, error)) = unread.first() {
                return Err(anyhow!("its descendant {member}: {error}"));
            }
            // It may still be loading.
            target.copies()?;
            findings = vec![examine(&target, spool)?];
        }
    }
    let notes = notes(&findings, &unread);
    let has_unheard_nvtx = findings.iter().any(|it| it.has_unheard_nvtx);
    let mut logs = Vec::from_iter(findings.into_iter().filter_map(|it| it.log));
    let first = logs.first_mut().with_context(|| match has_unheard_nvtx {
        true => format!("it or its descendants make {}", nvtx_clients::UNHEARD),
        false => format!(
            "it has no flight recorder, so its past is not known; start it with ANNOTATE_FLIGHT=1 or \
             `annotate run --`, or see what it does from now on with `annotate record -p {pid}`"
        ),
    })?;
    first.left_out.extend(notes);
    Ok(logs)
}

/// Flight recorders come first, since they hold more of the past than a launcher's pools do.
fn examine(target: &Target, spool: &Spool) -> Result<Finding> {
    let (copies, now) = (target.started_copies()?, |_: &_| Some(target.now()));
    let addresses = copies.iter().map(|(_, it)| it.get(Word::FlightPool));
    let addresses = Vec::from_iter(addresses.filter(|&address| address != 0));
    let mut pools = Vec::new();
    if addresses.len() < copies.len() {
        for pool in launcher_pools::of(target) {
            match Snapshot::of(&pool, now) {
                // It is being made.
                Err(PoolError::NotAPool) => {}
                snapshot => pools.push(snapshot?),
            }
        }
    }
    if pools.len() <= addresses.len() {
        let flights = addresses
            .iter()
            .map(|&at| Snapshot::of(&target.pool_at(at), now));
        pools = flights.collect::<Result<_, _>>()?;
    }
    Ok(Finding {
        label: target.label(),
        lacks_pool: pools.len() < copies.len(),
        log: ProcessLog::of_snapshots(pools, spool),
        has_unheard_nvtx: nvtx_clients::has_unheard(target),
    })
}

fn notes(findings: &[Finding], unread: &[(u32, String)]) -> Vec<String> {
    let those = |is_meant: fn(&Finding) -> bool| {
        let labels = findings.iter().filter(|it| is_meant(it));
        let labels = Vec::from_iter(labels.map(|it| &it.label));
        (!labels.is_empty()).then(|| some_of(&labels))
    };
    let ids = Vec::from_iter(unread.iter().map(|(pid, _)| pid.to_string()));
    let notes = [
        those(|it| it.has_unheard_nvtx).map(|who| format!("in {who}, {},", nvtx_clients::UNHEARD)),
        those(|it| it.lacks_pool && it.log.is_some()).map(|who| {
            format!("the events of copies of the library in {who} that have no flight recorder")
        }),
        those(|it| it.lacks_pool && it.log.is_none()).map(|who| {
            format!("the processes with no flight recorder, or no call since a fork ({who})")
        }),
        (unread.first()).map(|(_, error)| {
            format!(
                "the processes that cannot be read ({}: {error})",
                some_of(&ids)
            )
        }),
    ];
    let notes = notes.into_iter().flatten();
    notes.map(|what| what + LeftOut::LAST_WORDS).collect()
}
