//! The rules of ranges, as plainly as they can be written.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use super::plan::{Action, Answer, Plan, Step, WORKERS};
use super::{Call, DOMAINS, Details, Heard, Notice};

#[derive(Default)]
pub(super) struct Prediction {
    pub(super) calls: Vec<Call>,
    pub(super) answers: Vec<Answer>,
    pub(super) details: BTreeMap<usize, Details>,
}

#[derive(Default)]
struct Process {
    prediction: Prediction,
    threads_started: usize,
    paused: bool,
    /// Those of the key too.
    open_captures: usize,
    held_captures: usize,
    disabled: [bool; 3],
    decided: [Option<bool>; 3],
    ranges: Vec<Option<Heard>>,
    /// The steps that made the heard ranges that are open.
    open: BTreeSet<usize>,
    /// The ids that the program has kept, each as the step that made its range.
    ids: Vec<Option<usize>>,
}

#[derive(Default)]
struct Thread {
    number: usize,
    paused: bool,
    stacks: [Vec<Entry>; 3],
    /// The steps that made the guards that it holds.
    scopes: Vec<Step>,
    /// The steps that called the functions that it is in.
    frames: Vec<Step>,
}

impl Thread {
    /// The step that made its newest heard push/pop range.
    fn current(&self) -> Option<usize> {
        let entries = self.stacks.iter().flatten();
        entries
            .filter_map(|entry| Some(entry.heard.as_ref()?.step))
            .max()
    }
}

struct Entry {
    step: usize,
    guarded: bool,
    heard: Option<Heard>,
}

pub(super) fn predict(plan: &Plan) -> Prediction {
    let mut process = Process {
        paused: plan.starts_paused,
        decided: plan.decided,
        ..Process::default()
    };
    let mut threads: [_; WORKERS] = Default::default();
    for step in &plan.steps {
        let slot: &mut Option<Thread> = &mut threads[step.worker];
        let thread = slot.get_or_insert_with(|| process.start_thread());
        let answer = Answer {
            enabled: process.hears(thread, step),
            depth: process.apply(thread, step),
        };
        process.prediction.answers.push(answer);
        slot.take_if(|_| step.action == Action::EndThread);
    }
    process.prediction
}

impl Process {
    fn start_thread(&mut self) -> Thread {
        self.threads_started += 1;
        Thread {
            number: self.threads_started - 1,
            ..Thread::default()
        }
    }

    fn apply(&mut self, thread: &mut Thread, step: &Step) -> Option<usize> {
        match step.action {
            Action::Push => return self.push(thread, step),
            Action::Pop => {
                let entry = thread.stacks[step.domain].pop_if(|top| !top.guarded)?;
                let depth = entry.heard.as_ref()?.depth;
                self.tell(thread, entry.heard.map(Notice::Pop));
                return Some(depth);
            }
            Action::Scope => {
                self.push(thread, step);
                thread.scopes.push(*step);
            }
            Action::DropScope => {
                let scope = step.take(&mut thread.scopes)?;
                self.close_guard(thread, &scope);
            }
            Action::ForgetScope => _ = step.take(&mut thread.scopes),
            Action::Enter | Action::EnterCapturing => {
                if step.action == Action::EnterCapturing {
                    self.open_capture(thread);
                }
                self.push(thread, step);
                thread.frames.push(*step);
            }
            Action::EnterChild => {
                self.push(thread, step);
                thread.frames.push(*step);
                self.set_parent(step, step.pick(&self.ids));
                self.record(Some(step.number), "early", step);
            }
            Action::KeepCurrent => self.ids.push(thread.current()),
            Action::Record => self.record(step.pick(&self.ids), "late", step),
            Action::RecordAgain => self.record(step.pick(&self.ids), "early", step),
            Action::Flush => {}
            Action::Return => self.leave(thread, 1),
            Action::Panic => self.leave(thread, usize::MAX),
            Action::Start | Action::StartChild => {
                let heard = self.heard(thread, step);
                let heard = heard.map(|heard| Heard { depth: 0, ..heard });
                self.ranges.push(heard.clone());
                let id = heard.is_some().then_some(step.number);
                self.tell(thread, heard.map(Notice::Start));
                let parent = match step.action {
                    Action::StartChild => step.pick(&self.ids),
                    _ => thread.current(),
                };
                // A start/end range has no parent unless it states one.
                if parent.is_some() {
                    self.set_parent(step, parent);
                }
                self.ids.push(id);
            }
            Action::End => {
                let heard = step.take(&mut self.ranges)?;
                self.tell(thread, heard.map(Notice::End));
            }
            Action::Mark => self.tell(thread, self.heard(thread, step).map(Notice::Mark)),
            Action::MarkChild => {
                self.tell(thread, self.heard(thread, step).map(Notice::Mark));
                self.set_parent(step, step.pick(&self.ids));
            }
            Action::Pause | Action::Resume => self.switch(thread, step.action == Action::Pause),
            Action::PauseThread => thread.paused = true,
            Action::ResumeThread => thread.paused = false,
            Action::Capture => {
                self.held_captures += 1;
                self.open_capture(thread);
            }
            Action::DropCapture => {
                self.held_captures = self.held_captures.checked_sub(1)?;
                self.close_capture(thread);
            }
            Action::Enable => self.disabled[step.domain] = false,
            Action::Disable => self.disabled[step.domain] = true,
            Action::EndThread => {
                self.leave(thread, usize::MAX);
                for domain in 0..DOMAINS.len() {
                    self.close_from(thread, domain, 0);
                }
            }
            Action::EndShared => {
                for heard in take(&mut self.ranges) {
                    self.tell(thread, heard.map(Notice::End));
                }
                for _ in 0..take(&mut self.held_captures) {
                    self.close_capture(thread);
                }
            }
        }
        None
    }

    fn set_parent(&mut self, child: &Step, parent: Option<usize>) {
        if let Some(details) = self.prediction.details.get_mut(&child.number) {
            details.parent = Some(parent);
        }
    }

    fn record(&mut self, range: Option<usize>, field: &str, step: &Step) {
        if let Some(range) = range.filter(|range| self.open.contains(range)) {
            let details = self.prediction.details.entry(range).or_default();
            details.fields.insert(field.to_owned(), step.number);
        }
    }

    fn hears(&self, thread: &Thread, step: &Step) -> bool {
        let enabled = self.decided[step.domain].unwrap_or(!self.disabled[step.domain]);
        enabled && !self.paused && !thread.paused
    }

    fn heard(&self, thread: &Thread, step: &Step) -> Option<Heard> {
        let stack = thread.stacks[step.domain].iter();
        self.hears(thread, step).then(|| Heard {
            step: step.number,
            name: match step.action {
                Action::Enter => "function".to_owned(),
                Action::EnterCapturing => "capturing".to_owned(),
                Action::EnterChild => "child".to_owned(),
                _ => step.name(),
            },
            domain: DOMAINS[step.domain],
            depth: stack.filter(|entry| entry.heard.is_some()).count(),
            stream: (step.stream)
                .filter(|_| !matches!(step.action, Action::Enter | Action::EnterCapturing)),
        })
    }

    fn push(&mut self, thread: &mut Thread, step: &Step) -> Option<usize> {
        let heard = self.heard(thread, step);
        self.tell(thread, heard.clone().map(Notice::Push));
        let depth = heard.as_ref().map(|heard| heard.depth);
        thread.stacks[step.domain].push(Entry {
            step: step.number,
            guarded: step.action != Action::Push,
            heard,
        });
        depth
    }

    fn leave(&mut self, thread: &mut Thread, frames: usize) {
        let remaining = thread.frames.len().saturating_sub(frames);
        for frame in thread.frames.split_off(remaining).iter().rev() {
            self.close_guard(thread, frame);
            if frame.action == Action::EnterCapturing {
                self.close_capture(thread);
            }
        }
    }

    fn close_guard(&mut self, thread: &mut Thread, maker: &Step) {
        let mut stack = thread.stacks[maker.domain].iter();
        if let Some(place) = stack.position(|entry| entry.step == maker.number) {
            self.close_from(thread, maker.domain, place);
        }
    }

    fn close_from(&mut self, thread: &mut Thread, domain: usize, place: usize) {
        for entry in thread.stacks[domain].split_off(place).into_iter().rev() {
            self.tell(thread, entry.heard.map(Notice::Pop));
        }
    }

    fn open_capture(&mut self, thread: &Thread) {
        self.open_captures += 1;
        if self.open_captures == 1 {
            self.switch(thread, false);
        }
    }

    fn close_capture(&mut self, thread: &Thread) {
        self.open_captures -= 1;
        if self.open_captures == 0 {
            self.switch(thread, true);
        }
    }

    fn switch(&mut self, thread: &Thread, paused: bool) {
        self.paused = paused;
        let notice = if paused {
            Notice::Pause
        } else {
            Notice::Resume
        };
        self.tell(thread, Some(notice));
    }

    fn tell(&mut self, thread: &Thread, notice: Option<Notice>) {
        if let Some(Notice::Push(heard) | Notice::Start(heard) | Notice::Mark(heard)) = &notice {
            self.prediction
                .details
                .insert(heard.step, Details::default());
        }
        match &notice {
            Some(Notice::Push(heard) | Notice::Start(heard)) => _ = self.open.insert(heard.step),
            Some(Notice::Pop(heard) | Notice::End(heard)) => _ = self.open.remove(&heard.step),
            _ => {}
        }
        let thread = thread.number;
        let call = notice.map(|notice| Call { thread, notice });
        self.prediction.calls.extend(call);
    }
}
