//! The fields of the ranges above a call, which may be recorded after it has ended, and anywhere in the file.

use std::sync::{Arc, OnceLock};

use annotate_trace::model::{Fields, Number, RangeId};
use foldhash::HashMap;

use crate::analysis::ranges::{Range, Site};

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

/// A range as a link of a chain.
#[derive(Default)]
pub(super) struct Link {
    around: Option<Arc<Link>>,
    parent: RangeId,
    /// From its end on, if a chain may lead through it.
    ancestor: OnceLock<Box<Ancestor>>,
}

impl Link {
    pub(super) fn new(range: &Range, around: Option<&Arc<Self>>) -> Arc<Self> {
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
pub(super) struct Ancestry(HashMap<RangeId, Arc<Link>>);

impl Ancestry {
    /// For each range, as it ends.
    pub(super) fn add(&mut self, range: &Range, link: &Arc<Link>) {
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
    pub(super) fn above(&self, link: &Link) -> Vec<Ancestor> {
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
