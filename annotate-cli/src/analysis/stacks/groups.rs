//! Puts like stacks together, and finds the odd group and the odd member of each.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use annotate_trace::model::FieldValue;
use indexmap::{IndexMap, IndexSet};

use super::Member;
use crate::analysis::ranges::Range;
use crate::present::field_as_text;

/// Another profiler's ranges may each have names of their own, and each name takes room for all members.
const MOST_FIELDS: usize = 256;

/// Members that have the same ranges open, or nothing open after the same range.
pub(crate) struct Group {
    /// The odd one first.
    pub(crate) members: Vec<Member>,
}

/// The members of a group that agree in fields in which others differ.
pub(crate) struct Variant<'a> {
    pub(crate) fields: String,
    pub(crate) members: Vec<&'a Member>,
}

/// One field of one range, in all members of a group.
struct Field {
    /// In the order of the members that first have them. A member that lacks the field has one too.
    values: IndexSet<String>,
    /// For each member, an index into `values`.
    value_of: Vec<usize>,
}

/// The smallest groups come first. Silent threads that are no peers of an open stack come last.
pub(super) fn of(members: Vec<Member>) -> Vec<Group> {
    let mut alike: IndexMap<_, Vec<Member>> = IndexMap::new();
    for member in members {
        let sites = member.ranges().iter();
        let sites = Vec::from_iter(sites.map(|range| (Arc::clone(&range.site), range.is_poll)));
        let key = (sites, member.open.is_empty(), member.has_ended);
        alike.entry(key).or_default().push(member);
    }
    let groups = Vec::from_iter(alike.into_values().map(Group::new));
    let open = groups.iter().filter(|group| !group.is_silent());
    // By outermost range: how many groups with an open stack have run it, and in which processes.
    let (mut group_counts, mut places) = (HashMap::<_, usize>::new(), HashSet::new());
    for group in open {
        (group.roots().into_iter()).for_each(|it| *group_counts.entry(it).or_default() += 1);
        places.extend(group.members.iter().flat_map(Member::places));
    }
    let keys = Vec::from_iter(groups.iter().map(|group| {
        let (is_silent, roots) = (group.is_silent(), group.roots());
        let own = usize::from(!is_silent);
        let is_shared = |root| group_counts.get(root).is_some_and(|&count| count > own);
        let has_peers = roots.iter().any(is_shared) || roots.is_empty();
        // A pool has idle threads as a rule, where a process that is idle beside its peers is odd.
        let mut own_places = group.members.iter().flat_map(Member::places);
        let is_idle = is_silent && own_places.any(|place| places.contains(&place));
        let stuck_for = group.members.iter().map(Member::stuck_for).max();
        let size = group.members.len();
        let tie = (is_idle, !has_peers, !is_silent, Reverse(stuck_for));
        (is_silent && !has_peers, size, tie)
    }));
    let mut groups = Vec::from_iter(keys.into_iter().zip(groups));
    groups.sort_by_key(|(key, _)| *key);
    groups.into_iter().map(|(_, group)| group).collect()
}

impl Member {
    /// Those that are open, or else the last.
    pub(crate) fn ranges(&self) -> &[Range] {
        match self.open.is_empty() {
            true => self.last.as_slice(),
            false => &self.open,
        }
    }

    /// Each of its outermost ranges, with its process.
    fn places(&self) -> impl Iterator<Item = (&str, usize)> {
        let process = Arc::as_ptr(&self.process).addr();
        self.roots.iter().map(move |root| (&**root, process))
    }
}

impl Group {
    /// A member is odd by a value that is rarer than another of its field. So a field that is
    /// different in all, such as an id, hides nothing. Of equals, the one that began first leads.
    fn new(members: Vec<Member>) -> Self {
        let mut group = Self { members };
        let mut rarities = vec![usize::MAX; group.members.len()];
        let mut differing_depth = None;
        for depth in 0..group.depth() {
            for field in group.fields(depth).iter().filter(|it| it.values.len() > 1) {
                differing_depth.get_or_insert(depth);
                let counts = field.counts();
                let most = counts.iter().max().copied();
                for (rarity, &value) in rarities.iter_mut().zip(&field.value_of) {
                    if Some(counts[value]) < most {
                        *rarity = counts[value].min(*rarity);
                    }
                }
            }
        }
        let mut members = Vec::from_iter(rarities.into_iter().zip(group.members));
        members.sort_by_key(|(rarity, member)| {
            let differing = differing_depth.and_then(|depth| member.open.get(depth));
            let age = differing.map_or(member.stuck_for(), |range| range.length.nanos);
            (*rarity, Reverse(age))
        });
        group.members = members.into_iter().map(|(_, member)| member).collect();
        group
    }

    pub(crate) fn is_silent(&self) -> bool {
        self.members[0].open.is_empty()
    }

    /// How many [ranges](Member::ranges) each member has.
    pub(crate) fn depth(&self) -> usize {
        self.members[0].ranges().len()
    }

    fn roots(&self) -> HashSet<&str> {
        let roots = self.members.iter().flat_map(|member| &member.roots);
        roots.map(String::as_str).collect()
    }

    /// The fields that all members have alike in their range at `depth`, and each way in which the
    /// others divide them, with the rarest variant first.
    pub(crate) fn compare(&self, depth: usize) -> (String, Vec<Vec<Variant<'_>>>) {
        let fields = self.fields(depth);
        let text = |fields: &[&Field], value: usize| {
            Vec::from_iter(fields.iter().map(|field| &*field.values[value])).join(" ")
        };
        let (common, differing): (Vec<_>, Vec<_>) =
            fields.iter().partition(|field| field.values.len() == 1);
        let mut divisions: IndexMap<&[usize], Vec<&Field>> = IndexMap::new();
        for field in differing {
            divisions.entry(&field.value_of).or_default().push(field);
        }
        let mut divisions = Vec::from_iter(divisions.iter().map(|(value_of, fields)| {
            let mut variants = Vec::from_iter((0..fields[0].values.len()).map(|value| Variant {
                fields: text(fields, value),
                members: Vec::new(),
            }));
            for (member, &value) in self.members.iter().zip(*value_of) {
                variants[value].members.push(member);
            }
            variants.sort_by_key(|variant| variant.members.len());
            variants
        }));
        divisions.sort_by_key(Vec::len);
        (text(&common, 0), divisions)
    }

    fn fields(&self, depth: usize) -> Vec<Field> {
        let mut texts: IndexMap<&str, Vec<Option<String>>> = IndexMap::new();
        for (at, member) in self.members.iter().enumerate() {
            let range = &member.ranges()[depth];
            let payload = range.payload.map(|it| ("payload", FieldValue::Number(it)));
            for (name, value) in payload.into_iter().chain(range.fields.iter()) {
                if texts.len() < MOST_FIELDS || texts.contains_key(name) {
                    let all = || vec![None; self.members.len()];
                    texts.entry(name).or_insert_with(all)[at] = Some(field_as_text(name, value));
                }
            }
        }
        let fields = texts.into_iter().map(|(name, texts)| {
            let mut values = IndexSet::new();
            let texts = texts.into_iter();
            let texts = texts.map(|text| text.unwrap_or_else(|| format!("(no {name})")));
            let value_of = texts.map(|text| values.insert_full(text).0).collect();
            Field { values, value_of }
        });
        fields.collect()
    }
}

impl Field {
    /// How many members have each value.
    fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.values.len()];
        self.value_of.iter().for_each(|&value| counts[value] += 1);
        counts
    }
}
