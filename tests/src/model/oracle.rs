//! The rules of ranges, as plainly as they can be written.

use std::mem::take;

use super::plan::{Action, Answer, Plan, Step, WORKERS};
use super::{Call, DOMAINS, Heard, Notice};

#[derive(Default)]
pub(super) struct Prediction {
    pub(super) calls: Vec<Call>,
    pub(super) answers: Vec<Answer>,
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
            Action::Return => self.leave(thread, 1),
            Action::Panic => self.leave(thread, usize::MAX),
            Action::Start => {
                let heard = self.heard(thread, step);
                let heard = heard.map(|heard| Heard { depth: 0, ..heard });
                self.ranges.push(heard.clone());
                self.tell(thread, heard.map(Notice::Start));
            }
            Action::End => {
                let heard = step.take(&mut self.ranges)?;
                self.tell(thread, heard.map(Notice::End));
            }
            Action::Mark => self.tell(thread, self.heard(thread, step).map(Notice::Mark)),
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
        let thread = thread.number;
        let call = notice.map(|notice| Call { thread, notice });
        self.prediction.calls.extend(call);
    }
}
