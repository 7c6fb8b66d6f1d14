//! What a sampler has gathered, and how it joins the logs of the same processes' ranges.

use std::sync::Arc;

use annotate_trace::model::{DomainId, LabelId, LabelInfo, ProcessInfo, SourceLocation};
use foldhash::HashMap;

use super::raw_stacks::RawStacks;
use super::symbols::Symbols;
use crate::source::live::clock;
use crate::source::pools::{Kind, ProcessLog, SampleLog, ThreadSamples, wall_clock};
use crate::source::samples::{Frame, SAMPLES, StackId, Stacks, State};

pub(crate) struct Sampled {
    pub(super) processes: Vec<SampledProcess>,
    pub(super) stacks: RawStacks,
    /// What it lacks.
    pub(super) notes: Vec<String>,
}

#[derive(Clone)]
pub(super) struct SampledProcess {
    /// Its id here, and in its own namespace.
    pub(super) pid: u32,
    pub(super) own_pid: u32,
    pub(super) title: String,
    /// When it was first seen.
    pub(super) began: u64,
    /// As in [`SampleLog`].
    pub(super) clock_offset: i64,
    pub(super) threads: Vec<ThreadSamples>,
}

impl SampledProcess {
    pub(super) fn forget_before(&mut self, time: u64) {
        self.threads
            .iter_mut()
            .for_each(|it| it.forget_before(time));
        self.threads.retain(|it| !it.is_empty());
    }

    fn has_samples(&self) -> bool {
        self.threads.iter().any(|it| !it.is_empty())
    }

    /// On its own clock.
    fn own_start(&self) -> u64 {
        self.began.saturating_add_signed(self.clock_offset)
    }

    /// For a process that has no ranges.
    fn empty_log(&self) -> ProcessLog {
        let (pid, began) = (self.pid, self.began);
        ProcessLog::new(&ProcessInfo {
            pid: self.own_pid,
            title: self.title.clone(),
            host: rustix::system::uname().nodename().to_string_lossy().into(),
            identity: format!("pid {pid} sampled from {began} ns."),
            began_wall: wall_clock().saturating_sub(clock::machine_time().saturating_sub(began)),
            began_monotonic: self.own_start(),
        })
    }
}

impl Sampled {
    /// The names and ids of the processes that have samples, besides `pid`.
    pub(crate) fn others(&self, pid: u32) -> Vec<String> {
        let others = (self.processes.iter()).filter(|it| it.pid != pid && it.has_samples());
        let mut others = Vec::from_iter(others);
        others.sort_by_key(|it| it.pid);
        Vec::from_iter(others.iter().map(|it| format!("{} {}", it.title, it.pid)))
    }

    /// Finds the names, which may take seconds. A process that is not among `logs` is added, with the first one's window.
    /// Returns what the samples lack.
    pub(crate) fn add_to(mut self, logs: &mut Vec<ProcessLog>) -> Vec<String> {
        let mut symbols = Symbols::default();
        let (kinds, stacks) = named(&self.stacks, &mut symbols);
        let (kinds, stacks) = (Arc::new(kinds), Arc::new(stacks));
        self.processes.sort_by_key(|it| it.began);
        let mut owners = self.owners_of(logs);
        for (at, process) in self
            .processes
            .into_iter()
            .enumerate()
            .filter(|it| it.1.has_samples())
        {
            let place = owners.remove(&at).unwrap_or_else(|| {
                let mut log = process.empty_log();
                log.window = logs.first().map_or(log.window, |it| it.window);
                logs.push(log);
                logs.len() - 1
            });
            logs[place].samples = Some(SampleLog {
                threads: process.threads,
                kinds: Arc::clone(&kinds),
                stacks: Arc::clone(&stacks),
                clock_offset: process.clock_offset,
            });
        }
        self.notes.into_iter().chain(symbols.notes()).collect()
    }

    /// By a process's place, that of its log. An id may be used again, or in several namespaces, so a log goes to
    /// the latest process with that id which had begun before it. A process that we attached to was seen later.
    fn owners_of(&self, logs: &[ProcessLog]) -> HashMap<usize, usize> {
        let (mut by_pid, mut owners) = (HashMap::<_, Vec<_>>::default(), HashMap::default());
        (self.processes.iter().enumerate())
            .for_each(|(at, it)| by_pid.entry(it.own_pid).or_default().push(at));
        for (place, log) in logs.iter().enumerate() {
            let Some(namesakes) = by_pid
                .get_mut(&log.process().info.pid)
                .filter(|it| !it.is_empty())
            else {
                continue;
            };
            let latest = namesakes
                .iter()
                .rposition(|&at| self.processes[at].own_start() <= log.began);
            owners.insert(namesakes.remove(latest.unwrap_or(0)), place);
        }
        owners
    }
}

fn named(raw: &RawStacks, symbols: &mut Symbols) -> (Vec<Kind>, Stacks) {
    let (mut stacks, mut labels) = (Stacks::default(), HashMap::default());
    let kinds = raw.kinds().map(|(state, places)| {
        let frames = symbols.frames_of(places);
        // A viewer shows a sample by the user's innermost function.
        let lead = frames
            .iter()
            .rfind(|it| !it.is_library)
            .or(frames.last())
            .cloned()
            .unwrap_or_default();
        let id = LabelId(labels.len() as u32);
        let label = labels
            .entry((state, lead))
            .or_insert_with_key(|(_, lead)| Arc::new(label(id, state, lead)));
        Kind {
            label: Arc::clone(label),
            stack: frames
                .iter()
                .fold(StackId::default(), |caller, it| stacks.add(caller, it)),
        }
    });
    (kinds.collect(), stacks)
}

fn label(id: LabelId, state: State, frame: &Frame) -> LabelInfo {
    LabelInfo {
        id,
        domain: DomainId(0),
        domain_name: SAMPLES.to_owned(),
        name: Some(annotate_trace::text::cut(&frame.function, 256).to_owned()),
        category: Some(state.word().to_owned()),
        source: Some(SourceLocation {
            module: String::new(),
            file: frame.file.clone(),
            line: frame.line,
        }),
        is_poll: false,
    }
}
