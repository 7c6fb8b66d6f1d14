//! Keeps another profiler's events until its file ends, since they come in any order.

use annotate_trace::device::DEVICE_SUFFIX;
use annotate_trace::fields::{MAX_TEXT_BYTES, is_reserved};
use annotate_trace::model::{FieldValue, Fields};
use annotate_trace::text::cut;
use anyhow::Result;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::item::{AsyncId, Item, Kind, Text, Texts};
use crate::source::json::event::Event;
use crate::source::json::syntax::Json;
use crate::source::limits;
use crate::source::numbers::parse_number;

/// PyTorch draws each annotation a second time, over the kernels that it launched.
const COPY_ON_DEVICE: &str = "gpu_user_annotation";

#[derive(Default)]
pub(super) struct Kept {
    pub(super) texts: Texts,
    /// By `pid` and `tid`.
    pub(super) lanes: IndexMap<(Text, Text), Vec<Item>, RandomState>,
    /// The halves of async ranges, which may be on any threads of any processes.
    pub(super) async_halves: Vec<Item>,
    /// By `pid`, and for a thread its `tid`.
    pub(super) names: HashMap<(Text, Option<Text>), Text>,
    /// By `pid`.
    pub(super) process_labels: HashMap<Text, Text>,
    /// How many events hold samples of stacks, which are not kept.
    pub(super) stack_samples: u64,
    pub(super) bytes: usize,
}

impl Kept {
    /// An error is of this event alone.
    pub(super) fn add(&mut self, event: &Event<'_>, offset: u64) -> Result<()> {
        let kind = match event.ph {
            b"M" => return self.add_name(event),
            b"C" => return self.add_samples(event, offset),
            b"X" => Kind::Complete,
            b"B" => Kind::Begin(0),
            b"E" => Kind::End,
            b"b" | b"S" => Kind::AsyncBegin(self.async_id(event)?),
            b"e" | b"F" => Kind::AsyncEnd(self.async_id(event)?),
            b"i" | b"I" | b"n" | b"R" => Kind::Mark,
            // Flows, objects and samples of stacks.
            other => {
                self.stack_samples += u64::from(other == b"P");
                return Ok(());
            }
        };
        let mut item = self.item(event, offset, &event.name.text(), kind)?;
        event.each_argument(None, |name, mut value| {
            if let FieldValue::Text(text) = &mut value {
                *text = cut(text, MAX_TEXT_BYTES);
                self.bytes += text.len();
            }
            self.bytes += name.len() + 10;
            match is_reserved(name) {
                true => item.fields.push(&format!("_{name}"), value),
                false => item.fields.push(name, value),
            }
            Ok(())
        })?;
        if let Kind::AsyncBegin(_) | Kind::AsyncEnd(_) = kind {
            self.async_halves.push(item);
            return Ok(());
        }
        self.add_to_lane(item, &Json(event.tid).text())
    }

    pub(super) fn add_to_lane(&mut self, item: Item, tid: &str) -> Result<()> {
        let lane = (item.pid, self.text(tid)?);
        self.lanes.entry(lane).or_default().push(item);
        Ok(())
    }

    fn async_id(&mut self, event: &Event<'_>) -> Result<AsyncId> {
        Ok(AsyncId {
            id: self.text(&event.id.text())?,
            is_local: event.is_id_local,
        })
    }

    fn add_name(&mut self, event: &Event<'_>) -> Result<()> {
        let Some(name) = event.argument("name").or(event.argument("labels")) else {
            return Ok(());
        };
        let (pid, tid, name) = (
            self.text(&Json(event.pid).text())?,
            self.text(&Json(event.tid).text())?,
            self.text(name.text().trim())?,
        );
        self.bytes += size_of::<Item>();
        match event.name.bare() {
            b"process_name" => self.names.insert((pid, None), name),
            b"thread_name" => self.names.insert((pid, Some(tid)), name),
            b"process_labels" => self.process_labels.insert(pid, name),
            _ => None,
        };
        Ok(())
    }

    fn add_samples(&mut self, event: &Event<'_>, offset: u64) -> Result<()> {
        let counter = match &*event.id.text() {
            "" => event.name.text().into_owned(),
            id => format!("{}[{id}]", event.name.text()),
        };
        let mut result = Ok(());
        event.each_argument(None, |series, value| {
            let value = match value {
                FieldValue::Number(number) => Ok(number),
                FieldValue::Text(text) => parse_number(text),
                FieldValue::Bool(value) => parse_number(if value { "1" } else { "0" }),
            };
            // The event's other series are still worth having.
            let Ok(value) = value else {
                result = value.map(drop);
                return Ok(());
            };
            let name = format!("{counter} {series}");
            let item = self.item(event, offset, &name, Kind::Sample(value))?;
            self.add_to_lane(item, "")
        })?;
        result
    }

    fn item(&mut self, event: &Event<'_>, offset: u64, name: &str, kind: Kind) -> Result<Item> {
        let (time, cat) = (event.time()?, event.cat.text());
        let end = match kind {
            Kind::Complete => event.length()?.map(|it| time.saturating_add(it)),
            Kind::Mark | Kind::Sample(_) => Some(time),
            _ => None,
        };
        self.bytes += size_of::<Item>();
        Ok(Item {
            kind,
            time,
            end,
            thread_time: event.thread_time(),
            offset,
            pid: self.text(&Json(event.pid).text())?,
            domain: self.text(if cat.is_empty() { "default" } else { &cat })?,
            name: match cat == COPY_ON_DEVICE {
                true => self.text(&[name, DEVICE_SUFFIX].concat())?,
                false => self.text(name)?,
            },
            fields: Fields::new(),
        })
    }

    fn text(&mut self, text: &str) -> Result<Text> {
        if let Some(index) = self.texts.get_index_of(text) {
            return Ok(index);
        }
        limits::NAME_BYTES.check(text.len())?;
        self.bytes += size_of::<Item>() + text.len();
        Ok(self.texts.insert_full(text.into()).0)
    }
}
