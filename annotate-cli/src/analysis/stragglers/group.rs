//! The peers that are being judged. A *peer* is an index among them.

use std::collections::HashSet;

use anyhow::Result;

use super::profile::Profile;
use super::rows::RowId;
use super::statistics::median;
use super::survey::{Reader, Survey};
use super::verdict::Behind;
use crate::source::Sources;

pub(super) struct Peers<'a> {
    pub(super) survey: &'a Survey,
    pub(super) members: &'a [usize],
    sources: &'a Sources,
    /// On how many they ran, if all say.
    pub(super) hosts: Option<usize>,
}

impl<'a> Peers<'a> {
    pub(super) fn new(sources: &'a Sources, survey: &'a Survey, members: &'a [usize]) -> Self {
        let hosts = (members.iter()).map(|&at| &*survey.members[at].process.info.host);
        let hosts: HashSet<&str> = hosts.collect();
        Self {
            survey,
            members,
            sources,
            hosts: (!hosts.contains("")).then_some(hosts.len()),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn profile(&self, peer: usize) -> &'a Profile {
        &self.survey.members[self.members[peer]].profile
    }

    pub(super) fn profiles(&self) -> impl Iterator<Item = &'a Profile> + Clone {
        (0..self.len()).map(|peer| self.profile(peer))
    }

    pub(super) fn run(&self) -> f64 {
        median(self.profiles().map(Profile::run))
    }

    /// Whether, on one host, one had ended before another began.
    pub(super) fn take_turns(&self) -> bool {
        let spans = self.profiles().filter_map(|it| it.span);
        let first_end = spans.clone().map(|(_, end)| end).min();
        self.hosts == Some(1) && first_end < spans.map(|(start, _)| start).max()
    }

    pub(super) fn fewest_calls(&self, row: RowId) -> u64 {
        (self.profiles().map(|it| it.times(row).calls).min()).unwrap_or(0)
    }

    /// Whether it lost the time in a range that all call, and that the others are through at once. So
    /// does a gather's root when it waits.
    pub(super) fn may_be_root(&self, behind: &Behind) -> bool {
        behind.place.row().is_some_and(|row| {
            let usual = median(self.profiles().map(|it| it.times(row).total as f64));
            self.fewest_calls(row) > 0 && 10.0 * usual < behind.lost.nanos as f64
        })
    }

    pub(super) fn read_again<R: Reader>(
        &self,
        begin: impl Fn(usize) -> R + Sync,
    ) -> Result<Vec<R::Output>> {
        self.survey.read_again(self.sources, self.members, begin)
    }
}
