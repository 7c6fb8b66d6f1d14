//! Chrome JSON from other tools, such as PyTorch's profiler.
//!
//! Their events come in any order, so they are kept until the file ends. A `cat` becomes a domain.

use std::cmp::Reverse;
use std::mem;

use annotate_trace::fields::{MAX_TEXT_BYTES, is_reserved};
use annotate_trace::model::{FieldValue, Fields, Number, RangeId};
use annotate_trace::text::stable_hash;
use anyhow::Result;
use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};

use super::event::Event;
use crate::source::arguments::Arguments;
use crate::source::events::{Destination, Found, ProcessEvents};
use crate::source::labels::{Origin, Role};
use crate::source::limits;
use crate::source::process::Process;

/// An index into [`Foreign::texts`].
type Text = usize;

/// What the members beside `traceEvents` say.
#[derive(Default)]
pub(super) struct Heading {
    pub(super) rank: Option<u64>,
    pub(super) host: String,
    /// Added to a time, it gives the wall clock's.
    pub(super) wall_offset: Option<u64>,
}

#[derive(Default)]
pub(super) struct Foreign {
    texts: IndexSet<Box<str>>,
    /// By `pid` and `tid`.
    lanes: IndexMap<(Text, Text), Vec<Item>>,
    /// By `pid`, and for a thread its `tid`.
    names: HashMap<(Text, Option<Text>), Text>,
    /// By `pid`.
    process_labels: HashMap<Text, Text>,
    times: Option<(i64, i64)>,
    bytes: usize,
}

struct Item {
    kind: Kind,
    time: i64,
    /// For a range that has ended.
    end: Option<i64>,
    domain: Text,
    name: Text,
    fields: Fields,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Range,
    Mark,
    Sample(Number),
    /// With its id, and that of the async range around it.
    Async(RangeId, Option<RangeId>),
    /// Half of a range, until [`pair_ends`] has found the other.
    Begin(PairKey),
    End(PairKey),
}

/// For an async range its `cat` and its id. `None` for the stack of a thread.
type PairKey = Option<(Text, Text)>;

impl Foreign {
    pub(super) fn add(&mut self, event: &Event<'_>) -> Result<()> {
        let (kind, is_async) = match &*event.ph {
            "M" => return self.add_name(event),
            "C" => return self.add_samples(event),
            "X" => (Kind::Range, false),
            "B" => (Kind::Begin(None), false),
            "E" => (Kind::End(None), false),
            "b" | "S" => (Kind::Begin(self.pair_key(event)?), true),
            "e" | "F" => (Kind::End(self.pair_key(event)?), true),
            "i" | "I" | "n" | "R" => (Kind::Mark, false),
            // Flows, objects and samples of stacks.
            _ => return Ok(()),
        };
        let mut fields = Fields::new();
        event.each_argument(|name, mut value| {
            if let FieldValue::Text(text) = &mut value {
                let end =
                    (0..=text.len().min(MAX_TEXT_BYTES)).rfind(|&at| text.is_char_boundary(at));
                *text = &text[..end.unwrap_or(0)];
                self.bytes += text.len();
            }
            self.bytes += name.len() + 10;
            match is_reserved(name) {
                true => fields.push(&format!("_{name}"), value),
                false => fields.push(name, value),
            }
            Ok(())
        })?;
        // The two ends of an async range may be on any threads.
        let tid = if is_async { "" } else { event.tid() };
        self.add_item(event, tid, &event.name, kind, fields)
    }

    fn pair_key(&mut self, event: &Event<'_>) -> Result<PairKey> {
        Ok(Some((self.text(&event.cat)?, self.text(event.async_id())?)))
    }

    fn add_name(&mut self, event: &Event<'_>) -> Result<()> {
        let Some(name) = event
            .text_argument("name")
            .or(event.text_argument("labels"))
        else {
            return Ok(());
        };
        let (pid, tid, name) = (
            self.text(event.pid())?,
            self.text(event.tid())?,
            self.text(name.trim())?,
        );
        self.bytes += size_of::<Item>();
        match &*event.name {
            "process_name" => self.names.insert((pid, None), name),
            "thread_name" => self.names.insert((pid, Some(tid)), name),
            "process_labels" => self.process_labels.insert(pid, name),
            _ => None,
        };
        Ok(())
    }

    fn add_samples(&mut self, event: &Event<'_>) -> Result<()> {
        event.each_argument(|series, value| match value {
            FieldValue::Number(value) => {
                let name = format!("{} {series}", event.name);
                self.add_item(event, "", &name, Kind::Sample(value), Fields::new())
            }
            _ => Ok(()),
        })
    }

    fn add_item(
        &mut self,
        event: &Event<'_>,
        tid: &str,
        name: &str,
        kind: Kind,
        fields: Fields,
    ) -> Result<()> {
        let time = event.time()?;
        let length = event.length()?.filter(|_| kind == Kind::Range);
        let end = length.map(|length| time.saturating_add(length));
        let (earliest, latest) = self.times.unwrap_or((time, time));
        self.times = Some((earliest.min(time), latest.max(end.unwrap_or(time))));
        let item = Item {
            kind,
            time,
            end,
            domain: self.text(if event.cat.is_empty() {
                "default"
            } else {
                &event.cat
            })?,
            name: self.text(name)?,
            fields,
        };
        let lane = (self.text(event.pid())?, self.text(tid)?);
        self.lanes.entry(lane).or_default().push(item);
        self.bytes += size_of::<Item>();
        limits::SORTED_BYTES.check(self.bytes)
    }

    fn text(&mut self, text: &str) -> Result<Text> {
        if let Some(index) = self.texts.get_index_of(text) {
            return Ok(index);
        }
        self.bytes += size_of::<Item>() + text.len();
        limits::NAME_BYTES.check(text.len())?;
        limits::SORTED_BYTES.check(self.bytes)?;
        Ok(self.texts.insert_full(text.into()).0)
    }

    /// Passes the events on. All that PyTorch wrote of one process is one, its devices too.
    pub(super) fn finish(
        mut self,
        heading: &Heading,
        is_cut_short: bool,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        let mut processes: IndexMap<Option<Text>, Vec<_>> = IndexMap::new();
        let labels = self.process_labels.values();
        let cpus = labels.filter(|&&it| &*self.texts[it] == "CPU").count();
        for (lane @ (pid, _), items) in mem::take(&mut self.lanes) {
            let key = (heading.rank.is_none() && cpus != 1).then_some(pid);
            processes.entry(key).or_default().push((lane, items));
        }
        for lanes in processes.into_values() {
            let is_cpu = |pid: &Text| {
                self.process_labels
                    .get(pid)
                    .is_some_and(|&it| &*self.texts[it] == "CPU")
            };
            let mut pids = lanes.iter().map(|((pid, _), _)| *pid);
            let pid = pids.find(is_cpu).unwrap_or(lanes[0].0.0);
            let mut events = ProcessEvents::begin(self.process(pid, heading), to)?;
            for (lane, items) in lanes {
                self.send_lane(lane, items, heading, &mut events, to)?;
            }
            events.finish(is_cut_short, to);
        }
        Ok(())
    }

    fn process(&self, pid: Text, heading: &Heading) -> Process {
        let name = &self.texts[*self.names.get(&(pid, None)).unwrap_or(&pid)];
        let title = match (heading.rank, self.process_labels.get(&pid)) {
            (Some(rank), _) => format!("{name} (rank {rank})"),
            (None, Some(&label)) if &*self.texts[label] != "CPU" => {
                format!("{name} ({})", self.texts[label])
            }
            (None, _) => name.to_string(),
        };
        let mut process = Process::new(&title, system_id(&self.texts[pid]));
        (process.info.host, process.wall_offset) = (heading.host.clone(), heading.wall_offset);
        process
    }

    fn send_lane(
        &self,
        (pid, tid): (Text, Text),
        mut items: Vec<Item>,
        heading: &Heading,
        events: &mut ProcessEvents,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        if pair_ends(&mut items, pid, self.texts.get_index_of("")) {
            events.note("ends that have no beginning are left out")?;
        }
        let (earliest, latest) = self.times.unwrap_or_default();
        // Times may be negative.
        let clock = |time: i64| {
            time.abs_diff(earliest.min(0))
                .saturating_add(heading.wall_offset.unwrap_or(0))
        };
        let end_of = |item: &Item| match item.kind {
            Kind::Range | Kind::Async(..) => item.end.unwrap_or(latest),
            _ => item.time,
        };
        items.sort_by_key(|item| (item.time, Reverse(end_of(item))));
        let is_numbered = self.texts[tid].parse::<i64>().is_ok();
        let name = self
            .names
            .get(&(pid, Some(tid)))
            .or((!is_numbered).then_some(&tid));
        let name = name.map_or("", |&name| &self.texts[name]);
        let thread = events.add_thread(system_id(&self.texts[tid]).into(), name)?;

        let mut open: Vec<(i64, _, Arguments)> = Vec::new();
        for mut item in items {
            while let Some((end, domain, ending)) = open.pop_if(|(end, ..)| *end <= item.time) {
                events.pop(thread, Some(domain), clock(end), &ending, to)?;
            }
            let (domain, name, time) = (
                &self.texts[item.domain],
                &self.texts[item.name],
                clock(item.time),
            );
            if let Kind::Sample(value) = item.kind {
                let label = events.labels.of_counter(domain, name)?;
                events.counter(label, time, value, to)?;
                continue;
            }
            let origin = Origin {
                domain: events.labels.domain(domain)?,
                name,
                category: None,
                site: None,
                role: Role::Other,
            };
            let (mut arguments, mut ending) = (Arguments::default(), Arguments::default());
            arguments.details.fields = mem::take(&mut item.fields);
            if let Kind::Async(id, parent) = item.kind {
                (arguments.details.range_id, arguments.details.parent) = (id, parent);
            }
            ending.is_unfinished = item.end.is_none();
            let found = Found {
                label: events.labels.of_event(origin)?,
                name,
                time,
                arguments: &arguments,
            };
            let end = end_of(&item);
            match item.kind {
                Kind::Mark => events.mark(thread, found, to)?,
                Kind::Range if open.last().is_none_or(|(outer_end, ..)| end <= *outer_end) => {
                    open.push((end, events.push(thread, found, to)?, ending));
                }
                // A range that outlasts the one around it keeps its length, on a track of its own.
                _ => {
                    if item.kind == Kind::Range {
                        events.note("the self times of ranges that outlast the one around them are left out")?;
                    }
                    events.start(0, found, to)?;
                    events.end(0, clock(end), &ending, to)?;
                }
            }
        }
        for (end, domain, ending) in open.into_iter().rev() {
            events.pop(thread, Some(domain), clock(end), &ending, to)?;
        }
        Ok(())
    }
}

/// Makes one range of each beginning and its end. Returns whether an end had no beginning.
fn pair_ends(items: &mut Vec<Item>, pid: Text, no_name: Option<Text>) -> bool {
    /// How many of the newest open ranges are searched for an end's name.
    const SEARCHED: usize = 256;
    items.sort_by_key(|item| item.time);
    // All async ranges of a `pid` are in one list.
    let id_of = |at: usize| RangeId(((pid as u64) << 26) + at as u64 + 1);
    let mut open: HashMap<PairKey, Vec<usize>> = HashMap::default();
    let mut has_stray_end = false;
    for at in 0..items.len() {
        match items[at].kind {
            Kind::Begin(key) => {
                let open = open.entry(key).or_default();
                items[at].kind = match key {
                    Some(_) => Kind::Async(id_of(at), open.last().copied().map(id_of)),
                    None => Kind::Range,
                };
                open.push(at);
            }
            Kind::End(key) => {
                let (open, name) = (open.entry(key).or_default(), items[at].name);
                // Async ranges that share an id need not nest.
                let is_any = key.is_none() || Some(name) == no_name;
                let mut newest = open.iter().rev().take(SEARCHED);
                let Some(back) = newest.position(|&begun| is_any || items[begun].name == name)
                else {
                    has_stray_end = true;
                    continue;
                };
                let begun = open.remove(open.len() - 1 - back);
                let (time, fields) = (items[at].time, mem::take(&mut items[at].fields));
                items[begun].end = Some(time);
                items[begun].fields.update(&fields);
            }
            _ => {}
        }
    }
    items.retain(|item| !matches!(item.kind, Kind::End(_)));
    has_stray_end
}

/// Tools also use words and 0 as ids. Those get a number above any that a system gives out.
fn system_id(id: &str) -> u32 {
    const ABOVE_REAL_IDS: u32 = 1 << 29;
    let number = id.parse().ok().filter(|&number| number > 0);
    number.unwrap_or(ABOVE_REAL_IDS | (stable_hash(id) as u32 % ABOVE_REAL_IDS))
}
