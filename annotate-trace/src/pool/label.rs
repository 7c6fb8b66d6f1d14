//! A pool's table of labels, to which the process only adds.
//!
//! A record names its label by the label's offset in the table.

use std::collections::HashMap;

use super::bytes::{PoolBytes, read_word, read_words};
use super::layout::Layout;
use crate::model::{DomainId, EVENTS_LOST, LabelId, LabelInfo, SourceLocation};
use crate::record::{put_text, take_text};

/// With a domain's id, it stands in for the offset of a label that the table had no room for.
pub const UNLISTED: u32 = 1 << 31;
/// The name of such a label.
const OTHER: &str = "(other)";

const IS_POLL: u64 = 1 << 16;
const LINE_SHIFT: u32 = 32;

/// A label on its way into the table. The fields are those of [`LabelInfo`].
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "`LabelInfo` describes them")]
pub struct LabelEntry<'a> {
    pub domain: DomainId,
    pub domain_name: &'a str,
    pub name: Option<&'a str>,
    pub category: Option<&'a str>,
    pub source: Option<SourceLocation<&'a str>>,
    pub is_poll: bool,
}

impl<'a> LabelEntry<'a> {
    pub(super) fn of(label: &'a LabelInfo) -> Self {
        Self {
            domain: label.domain,
            domain_name: &label.domain_name,
            name: label.name.as_deref(),
            category: label.category.as_deref(),
            source: label.source.as_ref().map(|source| SourceLocation {
                module: &*source.module,
                file: &*source.file,
                line: source.line,
            }),
            is_poll: label.is_poll,
        }
    }

    fn texts(&self) -> [Option<&str>; 5] {
        [
            Some(self.domain_name),
            self.name,
            self.category,
            self.source.map(|source| source.module),
            self.source.map(|source| source.file),
        ]
    }

    /// How many words [`encode`](Self::encode) gives.
    pub fn word_count(&self) -> usize {
        let words = |text: Option<&str>| 1 + text.unwrap_or_default().len().div_ceil(8);
        2 + self.texts().into_iter().map(words).sum::<usize>()
    }

    /// Gives `put` each word in turn.
    pub fn encode(&self, put: &mut dyn FnMut(u64)) {
        let line = self.source.map_or(0, |source| source.line);
        put(self.word_count() as u64);
        put(u64::from(self.domain.0)
            | (IS_POLL * u64::from(self.is_poll))
            | u64::from(line) << LINE_SHIFT);
        for text in self.texts() {
            put_text(text, put);
        }
    }
}

/// The labels that a reader has met, numbered from 0.
#[derive(Debug, Default)]
pub(super) struct Labels {
    by_offset: HashMap<u32, LabelId>,
    /// The latest answer, which a loop asks for again and again.
    last: Option<(u32, LabelId)>,
    /// Those that the player has yet to take.
    pub(super) new: Vec<LabelInfo>,
    domain_names: HashMap<DomainId, String>,
    /// True labels do not overlap. So this stays within the table, and bounds the memory they take.
    words_read: usize,
}

impl Labels {
    /// `None` if there is no label at `offset`.
    #[inline]
    pub(super) fn id_of(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        layout: &Layout,
        offset: u32,
    ) -> Option<LabelId> {
        if let Some((last, id)) = self.last
            && last == offset
        {
            return Some(id);
        }
        let known = self.by_offset.get(&offset).copied();
        let id = known.or_else(|| self.add(pool, layout, offset))?;
        self.last = Some((offset, id));
        Some(id)
    }

    fn add(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        layout: &Layout,
        offset: u32,
    ) -> Option<LabelId> {
        let id = LabelId(self.by_offset.len() as u32);
        let label = match offset.checked_sub(UNLISTED) {
            Some(domain) => self.unlisted(id, DomainId(domain.try_into().ok()?)),
            None => self.read(pool, layout, offset as usize, id)?,
        };
        self.domain_names
            .entry(label.domain)
            .or_insert_with(|| label.domain_name.clone());
        self.by_offset.insert(offset, id);
        self.new.push(label);
        Some(id)
    }

    /// Adds the label of the marks that stand for gaps, unless it is there. It takes any known domain.
    #[inline]
    pub(super) fn expect_gaps(&mut self) {
        /// No label lies there, and no domain has so high an id.
        const OFFSET: u32 = u32::MAX;
        if !self.by_offset.contains_key(&OFFSET)
            && let Some(domain) = self.domain_names.keys().min_by_key(|it| it.0)
        {
            let id = LabelId(self.by_offset.len() as u32);
            self.new.push(LabelInfo {
                name: Some(EVENTS_LOST.to_owned()),
                ..self.unlisted(id, *domain)
            });
            self.by_offset.insert(OFFSET, id);
        }
    }

    #[inline]
    fn unlisted(&self, id: LabelId, domain: DomainId) -> LabelInfo {
        let domain_name = self.domain_names.get(&domain).map_or(OTHER, String::as_str);
        LabelInfo {
            id,
            domain,
            domain_name: domain_name.to_owned(),
            name: Some(OTHER.to_owned()),
            category: None,
            source: None,
            is_poll: false,
        }
    }

    fn read(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        layout: &Layout,
        offset: usize,
        id: LabelId,
    ) -> Option<LabelInfo> {
        let room = layout
            .label_words
            .checked_sub(offset.max(self.words_read))?;
        let length = usize::try_from(read_word(pool, layout.label(offset)).ok()?).ok()?;
        if !(2..=room).contains(&length) {
            return None;
        }
        self.words_read += length;
        decode(id.0, &read_words(pool, layout.label(offset), length).ok()?)
    }
}

/// Reads what [`LabelEntry::encode`] gave. `None` if that is damaged.
#[inline]
pub(super) fn decode(id: u32, words: &[u64]) -> Option<LabelInfo> {
    let (&[_, numbers], mut texts) = words.split_first_chunk()?;
    let mut next = || take_text(&mut texts);
    Some(LabelInfo {
        id: LabelId(id),
        domain: DomainId(numbers as u16),
        domain_name: next()??,
        name: next()?,
        category: next()?,
        source: (next()?.zip(next()?)).map(|(module, file)| SourceLocation {
            module,
            file,
            line: (numbers >> LINE_SHIFT) as u32,
        }),
        is_poll: numbers & IS_POLL != 0,
    })
}
