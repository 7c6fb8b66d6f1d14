//! The labels of one process, worked out from what its events say of themselves.

use annotate_trace::model::{DomainId, LabelId, LabelInfo, SourceLocation};
use anyhow::Result;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::limits;
use super::old_futures::{OldFutures, Place};

/// What an event says of where it comes from.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub(super) domain: DomainId,
    pub(super) name: &'a str,
    pub(super) category: Option<&'a str>,
    /// Its place, and a number that the file has for that site alone.
    pub(super) site: Option<(u64, &'a SourceLocation<String>)>,
    pub(super) role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    /// A push/pop range that is not marked as a poll.
    Pushed,
    Poll,
    /// A start/end range with no id, as the first release wrote them.
    StartedWithoutId,
    Other,
}

#[derive(PartialEq, Eq, Hash)]
struct SiteKey {
    domain: DomainId,
    category: Option<usize>,
    number: Option<u64>,
    is_poll: bool,
}

/// A file does not say whether a site's name is static. So its first name gets a label, as a static
/// one would, and all others share one.
#[derive(Clone, Copy, Default)]
struct SiteLabels {
    first_name: Option<LabelId>,
    other_names: Option<LabelId>,
    has_pushed: bool,
}

#[derive(Default)]
pub(super) struct Labels {
    labels: Vec<LabelInfo>,
    domains: IndexSet<String, RandomState>,
    categories: IndexSet<String, RandomState>,
    sites: HashMap<SiteKey, SiteLabels>,
    counters: HashMap<(DomainId, String), LabelId>,
    text_bytes: usize,
    pub(super) old_futures: OldFutures,
}

impl Labels {
    pub(super) fn knowing(mut old_futures: OldFutures) -> Self {
        old_futures.begin_process();
        Self {
            old_futures,
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn get(&self, id: LabelId) -> &LabelInfo {
        &self.labels[id.index()]
    }

    pub(super) fn domain_names(&self) -> impl Iterator<Item = &String> {
        self.domains.iter()
    }

    /// Counts text that is kept until the process ends.
    pub(super) fn count_text(&mut self, text: &str) -> Result<()> {
        limits::NAME_BYTES.check(text.len())?;
        self.text_bytes += size_of::<String>() + text.len();
        limits::TEXT_BYTES.check(self.text_bytes)
    }

    pub(super) fn domain(&mut self, name: &str) -> Result<DomainId> {
        let index = match self.domains.get_index_of(name) {
            Some(index) => index,
            None => {
                self.count_text(name)?;
                self.domains.insert_full(name.to_owned()).0
            }
        };
        limits::DOMAINS.check(index + 1)?;
        Ok(DomainId(index as u16))
    }

    pub(super) fn of_event(&mut self, origin: Origin<'_>) -> Result<LabelId> {
        limits::NAME_BYTES.check(origin.name.len())?;
        let is_poll = self.is_poll(origin)?;
        let key = SiteKey {
            domain: origin.domain,
            category: origin.category.map(|it| self.category(it)).transpose()?,
            number: origin.site.map(|(number, _)| number),
            is_poll,
        };
        let mut site = self.sites.get(&key).copied().unwrap_or_default();
        if origin.role == Role::Pushed && !is_poll && !site.has_pushed {
            site.has_pushed = true;
            if let Some(place) = self.place_of(origin) {
                self.old_futures.add_pushed(place);
            }
        }
        if origin.site.is_some() && site.first_name.is_none() {
            site.first_name = Some(self.add(origin, Some(origin.name), is_poll)?);
        }
        let has_name = |&id: &LabelId| self.get(id).name.as_deref() == Some(origin.name);
        let id = match site.first_name.filter(has_name).or(site.other_names) {
            Some(id) => id,
            None => *site.other_names.insert(self.add(origin, None, is_poll)?),
        };
        self.sites.insert(key, site);
        Ok(id)
    }

    pub(super) fn of_counter(&mut self, domain: &str, name: &str) -> Result<LabelId> {
        let key = (self.domain(domain)?, name.to_owned());
        if let Some(&id) = self.counters.get(&key) {
            return Ok(id);
        }
        let origin = Origin {
            domain: key.0,
            name,
            category: None,
            site: None,
            role: Role::Other,
        };
        let id = self.add(origin, Some(name), false)?;
        self.counters.insert(key, id);
        Ok(id)
    }

    fn is_poll(&mut self, origin: Origin<'_>) -> Result<bool> {
        if origin.role == Role::StartedWithoutId
            && let Some(place) = self.place_of(origin)
            && self.old_futures.add_future(place)
        {
            self.count_text(origin.name)?;
        }
        Ok(origin.role == Role::Poll
            || origin.role == Role::Pushed && self.old_futures.is_poll(|| self.place_of(origin)))
    }

    fn place_of(&self, origin: Origin<'_>) -> Option<Place> {
        let ((_, source), domain) = (origin.site?, &self.domains[origin.domain.index()]);
        Some((
            domain.clone(),
            origin.name.to_owned(),
            source.file.clone(),
            source.line,
        ))
    }

    fn category(&mut self, name: &str) -> Result<usize> {
        if let Some(index) = self.categories.get_index_of(name) {
            return Ok(index);
        }
        self.count_text(name)?;
        Ok(self.categories.insert_full(name.to_owned()).0)
    }

    fn add(&mut self, origin: Origin<'_>, name: Option<&str>, is_poll: bool) -> Result<LabelId> {
        let id = LabelId(self.labels.len() as u32);
        limits::SITES.check(self.labels.len() + 1)?;
        let label = LabelInfo {
            id,
            domain: origin.domain,
            domain_name: self.domains[origin.domain.index()].clone(),
            name: name.map(str::to_owned),
            category: origin.category.map(str::to_owned),
            source: origin.site.map(|(_, source)| source.clone()),
            is_poll,
        };
        let source = label.source.iter().flat_map(|it| [&it.module, &it.file]);
        for text in source
            .chain(&label.name)
            .chain(&label.category)
            .chain([&label.domain_name])
        {
            self.count_text(text)?;
        }
        self.labels.push(label);
        Ok(id)
    }
}
