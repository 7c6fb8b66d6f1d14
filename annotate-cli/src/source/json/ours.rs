//! From the JSON events of one of our processes to its events. They are in order, so none is kept.

use annotate_trace::format::{Lanes, MEASURED};
use annotate_trace::model::{FieldValue, LabelId, SourceLocation};
use annotate_trace::text::stable_hash;
use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::event::Event;
use super::syntax::Json;
use crate::source::arguments::Arguments;
use crate::source::events::{Destination, LaneRanges, ParsedEvent, ProcessEvents, ThreadId};
use crate::source::labels::{Origin, Role};
use crate::source::limits;
use crate::source::process::Process;

#[derive(Default)]
struct Lane {
    /// Such as `worker 2 4711 [io]`.
    title: String,
    /// Its thread, and the title's last part. They are known from its first event on.
    owner: Option<(ThreadId, String)>,
    ranges: LaneRanges,
    /// Whether it is a device's, which is known from its first event on.
    is_device: bool,
}

#[derive(Default)]
pub(super) struct ProcessReader {
    pub(super) pid: Vec<u8>,
    events: ProcessEvents,
    wall_offset: u64,
    /// By invented `tid`.
    lanes: IndexMap<Vec<u8>, Lane, RandomState>,
    /// By the system's id.
    threads: HashMap<u64, ThreadId>,
    /// By `FILE:LINE`, as it is written.
    sources: IndexMap<Vec<u8>, SourceLocation<String>, RandomState>,
    arguments: Arguments,
}

impl ProcessReader {
    /// Whether `event` is the first of one of our processes.
    pub(super) fn is_first(event: &Event<'_>) -> bool {
        event.name.bare() == b"process_name"
            && event.text_argument("identity").is_some()
            && event.text_argument("left_out").is_none()
    }

    pub(super) fn begin(first: &Event<'_>, to: &mut Destination<'_>) -> Result<Self> {
        let text = |name| first.text_argument(name).unwrap_or_default();
        let pid = Json(first.pid).text().parse().context("a bad `pid`")?;
        let mut process = Process::new(&text("name"), pid);
        (process.info.host, process.info.identity) = (text("host"), text("identity"));
        process.read_remarks(&text("recording"), &text("wall_offset_ns"));
        let wall_offset = process.wall_offset.unwrap_or(0);
        let mut events = ProcessEvents::begin(process, to)?;
        if text("usage") == MEASURED {
            events.expect_usage();
        }
        Ok(Self {
            pid: first.pid.to_owned(),
            wall_offset,
            events,
            ..Self::default()
        })
    }

    pub(super) fn finish(self, is_cut_short: bool, to: &mut Destination<'_>) {
        self.events.finish(is_cut_short, to);
    }

    /// Returns `false` for an event of a kind that we do not write, which another program has added.
    pub(super) fn read_event(
        &mut self,
        event: &Event<'_>,
        to: &mut Destination<'_>,
    ) -> Result<bool> {
        match event.ph {
            b"M" => self.read_metadata(event, to)?,
            b"B" | b"E" | b"i" => self.on_lane(event, to)?,
            b"b" | b"e" => {
                let time = self.read_arguments(event)?;
                self.on_track(stable_hash(&event.id.text()), time, event, to)?;
            }
            b"C" => self.read_sample(event, to)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn read_metadata(&mut self, event: &Event<'_>, to: &mut Destination<'_>) -> Result<()> {
        if let Some(left_out) = event.text_argument("left_out") {
            return self.events.note(&left_out);
        }
        let Some(title) = event
            .text_argument("name")
            .filter(|_| event.name.bare() == b"thread_name")
        else {
            return Ok(());
        };
        self.events.labels.count_text(&title)?;
        if let Some((thread, suffix)) = self.lanes.get(event.tid).and_then(|it| it.owner.as_ref()) {
            self.events
                .rename(*thread, split_title(&title, suffix)?.0, to);
            return Ok(());
        }
        let lane = Lane {
            title,
            ranges: self.events.new_lane(),
            ..Lane::default()
        };
        self.events.labels.count_text(&Json(event.tid).text())?;
        self.lanes.insert(event.tid.to_owned(), lane);
        limits::TRACKS.check(self.lanes.len())
    }

    fn on_lane(&mut self, event: &Event<'_>, to: &mut Destination<'_>) -> Result<()> {
        let time = self.read_arguments(event)?;
        let lane = self.lanes.get_index_of(event.tid);
        let lane = lane.context("an event's `tid` has no name")?;
        let Some(thread) = self.thread_of(lane, event)? else {
            return self.on_track(!(lane as u64), time, event, to);
        };
        let role = match event.ph {
            b"E" => {
                let newest = self.lanes[lane].ranges.pop();
                return self.events.pop(thread, newest, time, &self.arguments, to);
            }
            b"B" => self.arguments.role_of_range(true),
            _ => Role::Other,
        };
        let name = &event.name.text();
        let found = ParsedEvent {
            label: self.label(event, name, role)?,
            name,
            time,
            arguments: &self.arguments,
        };
        if event.ph == b"i" {
            return self.events.mark(thread, found, to);
        }
        let domain = self.events.push(thread, found, to)?;
        self.lanes[lane].ranges.open.push(domain);
        Ok(())
    }

    /// The event's arguments have been read.
    fn on_track(
        &mut self,
        track: u64,
        time: u64,
        event: &Event<'_>,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        if event.ph.eq_ignore_ascii_case(b"e") {
            return self.events.end(track, time, &self.arguments, to);
        }
        let name = &event.name.text();
        let found = ParsedEvent {
            label: self.label(event, name, self.arguments.role_of_range(false))?,
            name,
            time,
            arguments: &self.arguments,
        };
        self.events.start(track, found, to)
    }

    fn read_sample(&mut self, event: &Event<'_>, to: &mut Destination<'_>) -> Result<()> {
        let (time, label) = (
            self.time_of(event)?,
            (self.events.labels).of_counter(&event.cat.text(), &event.name.text())?,
        );
        event.each_argument(None, |_, value| match value {
            FieldValue::Number(value) => self.events.counter(label, time, value, to),
            _ => bail!("a counter's sample is no number"),
        })
    }

    /// Returns the event's time.
    fn read_arguments(&mut self, event: &Event<'_>) -> Result<u64> {
        self.arguments.clear();
        self.arguments.is_long = event.has_thread_time();
        event.each_argument(Some("source"), |name, it| self.arguments.add(name, it))?;
        self.time_of(event)
    }

    fn time_of(&self, event: &Event<'_>) -> Result<u64> {
        let time = u64::try_from(event.time()?).context("a time is negative")?;
        Ok(time.wrapping_add(self.wall_offset))
    }

    /// `None` on a device's lane.
    fn thread_of(&mut self, lane: usize, event: &Event<'_>) -> Result<Option<ThreadId>> {
        let lane = &mut self.lanes[lane];
        if let Some((thread, _)) = lane.owner {
            return Ok(Some(thread));
        }
        lane.is_device |= self.arguments.details.device_track().is_some();
        if lane.is_device {
            ensure!(event.ph != b"i", "a device's lane has a mark");
            return Ok(None);
        }
        let suffix =
            Some(format!(" [{}]", event.cat.text())).filter(|own| lane.title.ends_with(own));
        let suffix = suffix.unwrap_or_else(|| format!(" [{}]", Lanes::ALL_DOMAINS));
        let (name, tid) = split_title(&lane.title, &suffix)?;
        // A thread that is renamed says so first. So another name is another thread's.
        let thread = match self.threads.get(&tid) {
            Some(&thread) if self.events.thread_name(thread) == name => thread,
            _ => self.events.add_thread(tid, name)?,
        };
        self.threads.insert(tid, thread);
        lane.owner = Some((thread, suffix));
        Ok(Some(thread))
    }

    fn label(&mut self, event: &Event<'_>, name: &str, role: Role) -> Result<LabelId> {
        let site = event.argument("source").map(|it| self.site(it));
        let (site, labels) = (site.transpose()?, &mut self.events.labels);
        if let (Some(site), Some(module)) = (site, event.module.map(Json::text)) {
            labels.count_text(&module)?;
            self.sources[site].module = module.into_owned();
        }
        let cat = event.cat.text();
        let domain = labels.domain(self.arguments.domain.as_deref().unwrap_or(&cat))?;
        labels.of_event(Origin {
            domain,
            name,
            category: self.arguments.category.as_deref(),
            site: site.map(|site| (site as u64, &self.sources[site])),
            role,
        })
    }

    /// An index into `sources`.
    fn site(&mut self, source: Json<'_>) -> Result<usize> {
        if let Some(site) = self.sources.get_index_of(source.0) {
            return Ok(site);
        }
        let text = source.text();
        self.events.labels.count_text(&text)?;
        let (file, line) = text.rsplit_once(':').context("a `source` has no line")?;
        let location = SourceLocation {
            module: String::new(),
            file: file.to_owned(),
            line: line.parse().context("a `source` has no line")?,
        };
        Ok(self.sources.insert_full(source.0.to_owned(), location).0)
    }
}

/// The thread's name and id.
fn split_title<'a>(title: &'a str, suffix: &str) -> Result<(&'a str, u64)> {
    let parts = title
        .strip_suffix(suffix)
        .and_then(|rest| rest.rsplit_once(' '));
    (parts.and_then(|(name, tid)| Some((name, tid.parse().ok()?))))
        .context("a lane is not named after its thread")
}
