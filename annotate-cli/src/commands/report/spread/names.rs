//! The shortest names that tell processes, threads and their groups apart.

use crate::analysis::stragglers::{Group, Member, RowId, Survey, own_ranks};
use crate::present::count;

pub(super) struct Names<'a> {
    pub(super) survey: &'a Survey,
    members: Vec<String>,
}

impl<'a> Names<'a> {
    pub(super) fn new(survey: &'a Survey, groups: &[Group]) -> Self {
        let mut processes = Vec::from_iter(
            (survey.members.iter()).map(|it| (it.process.rank(), it.process.label())),
        );
        processes.dedup();
        let have_own_ranks = (processes.windows(2)).all(|it| it[0].0 != it[1].0);
        let name = |Member {
                        process, thread, ..
                    }: &Member| match (thread, process.rank()) {
            (None, _) => process.label(),
            (Some(thread), _) if processes.len() == 1 => thread.clone(),
            (Some(thread), Some(rank)) if have_own_ranks => format!("{thread} of rank {rank}"),
            (Some(thread), _) => format!("{thread} of {}", process.label()),
        };
        let mut members = Vec::from_iter(survey.members.iter().map(name));
        for group in groups {
            let are_ranks = own_ranks(survey, &group.members).is_some();
            for &member in &group.members {
                let process = &survey.members[member].process;
                match (process.rank(), process.info.pid) {
                    (Some(rank), pid @ 1..) if group.are_workers => {
                        members[member] = format!("worker {pid} of rank {rank}");
                    }
                    (Some(rank), _) if are_ranks => members[member] = format!("rank {rank}"),
                    _ => {}
                }
            }
        }
        Self { survey, members }
    }

    pub(super) fn member(&self, member: usize) -> &str {
        &self.members[member]
    }

    pub(super) fn row(&self, row: RowId) -> String {
        let key = self.survey.rows.key(row);
        match &*key.module {
            "" => key.name.clone(),
            module => format!("{} ({module})", key.name),
        }
    }

    /// Such as `4 ranks`.
    pub(super) fn size_of(&self, group: &Group) -> String {
        let first = &self.survey.members[group.members[0]];
        let noun = match own_ranks(self.survey, &group.members) {
            _ if first.thread.is_some() => "thread",
            _ if group.are_workers && first.process.rank().is_some() => "worker",
            Some(_) => "rank",
            None => "process",
        };
        count(group.members.len(), noun)
    }

    /// Such as `8 workers in getitem`.
    pub(super) fn group(&self, group: &Group) -> String {
        let rows = self.survey.members[group.members[0]].profile.rows.iter();
        let longest = rows.max_by_key(|(_, times)| times.total);
        let longest = longest.map_or(String::new(), |(&row, _)| self.row(row));
        format!("{} in {longest}", self.size_of(group))
    }
}
