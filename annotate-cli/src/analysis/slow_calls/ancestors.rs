//! The fields of the ranges above a call, which may be recorded after it has ended, and anywhere in the file.

use std::mem;
use std::sync::{Arc, OnceLock};

use annotate_trace::model::{Fields, Number, RangeId};
use anyhow::Result;
use foldhash::HashMap;

use crate::analysis::call_tree::Calls;
use crate::analysis::ranges::{Range, RangeSink, Ranges, Site};
use crate::source::Source;

/// Of a deeper stack, the outermost ranges are the ancestors.
const MOST_DEPTH: usize = 256;
/// So many are told of, the nearest first.
const MOST_ANCESTORS: usize = 8;

/// One that has a payload or fields.
#[derive(Clone)]
pub(crate) struct Ancestor {
    pub(crate) site: Arc<Site>,
    pub(crate) payload: Option<Number>,
    pub(crate) fields: Fields,
}

/// By the numbers of `calls`. A filter that hides an ancestor does not hide its fields.
pub(super) fn find(
    source: &mut Source<'_>,
    calls: &Calls,
) -> Result<HashMap<usize, Vec<Ancestor>>> {
    let new = || Search {
        calls,
        process: 0,
        ancestry: Ancestry::default(),
        links: Vec::new(),
        found: HashMap::default(),
    };
    Ok(source.unfiltered().read(|| Ranges::new(new()))?.sink.found)
}

struct Search<'a> {
    calls: &'a Calls,
    process: usize,
    ancestry: Ancestry,
    /// The calls of this process, with their numbers.
    links: Vec<(usize, Arc<Link>)>,
    found: HashMap<usize, Vec<Ancestor>>,
}

impl RangeSink for Search<'_> {
    type State = Arc<Link>;

    fn begin(&mut self, range: &Range, around: Option<&Arc<Link>>) -> Arc<Link> {
        Link::new(range, around)
    }

    fn end(&mut self, range: Range, link: Arc<Link>) {
        self.ancestry.add(&range, &link);
        let number = self.calls.get(&(self.process, range.begun_by));
        self.links.extend(number.map(|&it| (it, link)));
    }

    fn end_process(&mut self) {
        let (ancestry, links) = (mem::take(&mut self.ancestry), self.links.drain(..));
        self.found
            .extend(links.map(|(number, link)| (number, ancestry.above(&link))));
        self.process += 1;
    }
}

/// A range as a link of a chain.
#[derive(Default)]
struct Link {
    around: Option<Arc<Link>>,
    parent: RangeId,
    /// From its end on, if a chain may lead through it.
    ancestor: OnceLock<Box<Ancestor>>,
}

impl Link {
    fn new(range: &Range, around: Option<&Arc<Self>>) -> Arc<Self> {
        let around = around.filter(|_| range.parent.is_none());
        let outermost = around.map(|it| match &it.around {
            Some(outer) if range.depth > MOST_DEPTH => outer,
            _ => it,
        });
        Arc::new(Self {
            around: outermost.cloned(),
            parent: range.parent.unwrap_or_default(),
            ancestor: OnceLock::new(),
        })
    }
}

/// The ranges of one process that have ids.
#[derive(Default)]
struct Ancestry(HashMap<RangeId, Arc<Link>>);

impl Ancestry {
    /// For each range, as it ends.
    fn add(&mut self, range: &Range, link: &Arc<Link>) {
        let has_fields = range.payload.is_some() || !range.fields.is_empty();
        let repeats_its_future = range.is_poll && link.parent != RangeId::NONE;
        if has_fields
            && !repeats_its_future
            && (Arc::strong_count(link) > 1 || range.id != RangeId::NONE)
        {
            link.ancestor.get_or_init(|| {
                Box::new(Ancestor {
                    site: Arc::clone(&range.site),
                    payload: range.payload,
                    fields: range.fields.clone(),
                })
            });
        }
        if range.id != RangeId::NONE
            && (has_fields || link.around.is_some() || link.parent != RangeId::NONE)
        {
            self.0.insert(range.id, Arc::clone(link));
        }
    }

    /// For when all ranges have ended. In a damaged file the parents may form a circle.
    fn above(&self, link: &Link) -> Vec<Ancestor> {
        let chain = std::iter::successors(Some(link), |it| {
            Some(it.around.as_ref().or(self.0.get(&it.parent))?)
        });
        let ancestors = chain
            .skip(1)
            .take(4 * MOST_DEPTH)
            .filter_map(|it| it.ancestor.get());
        ancestors
            .take(MOST_ANCESTORS)
            .map(|it| (**it).clone())
            .collect()
    }
}
