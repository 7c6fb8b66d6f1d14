//! Performs a plan with the real library, on real threads that take turns.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::{mem, ptr, thread};

use annotate::{
    Capture, Domain, Event, Range, RangeId, Scope, Stream, annotate, mark, record, start,
};

use super::DOMAINS;
use super::plan::{Action, Answer, Step, WORKERS};
use crate::thread_id;

/// The guards that any thread may drop, and the ids that any may use.
#[derive(Default)]
struct Shared {
    ranges: Vec<Range>,
    captures: Vec<Capture>,
    ids: Vec<RangeId>,
}

impl Shared {
    fn keep(&mut self, range: Range) {
        self.ids.push(range.id());
        self.ranges.push(range);
    }
}

pub(super) fn perform(steps: &[Step], expected: &[Answer]) -> Vec<u32> {
    let shared = Arc::new(Mutex::new(Shared::default()));
    let (answers, answered) = channel();
    let (ids, started) = channel();
    let start_worker = || {
        let (orders, steps) = channel();
        let (answers, ids, shared) = (answers.clone(), ids.clone(), shared.clone());
        let thread = thread::spawn(move || {
            ids.send(thread_id()).unwrap();
            Worker::run(steps, answers, shared);
        });
        (orders, thread)
    };

    let mut workers: [Option<_>; WORKERS] = Default::default();
    for (step, expected) in steps.iter().zip(expected) {
        let worker = &mut workers[step.worker];
        let (orders, _) = worker.get_or_insert_with(start_worker);
        orders.send(*step).unwrap();
        assert_eq!(answered.recv().unwrap(), *expected, "{step:?}");
        if let Some((_, thread)) = worker.take_if(|_| step.action == Action::EndThread) {
            thread.join().unwrap();
        }
    }
    started.try_iter().collect()
}

struct Worker {
    steps: Receiver<Step>,
    answers: Sender<Answer>,
    shared: Arc<Mutex<Shared>>,
    scopes: Vec<Scope>,
    /// Sent once the step has had its whole effect, which may be in another frame.
    answer: Option<Answer>,
    ending: bool,
}

impl Worker {
    fn run(steps: Receiver<Step>, answers: Sender<Answer>, shared: Arc<Mutex<Shared>>) {
        let mut worker = Self {
            steps,
            answers,
            shared,
            scopes: Vec::new(),
            answer: None,
            ending: false,
        };
        while !worker.ending {
            let _ = catch_unwind(AssertUnwindSafe(|| worker.serve()));
        }
        worker.scopes.drain(..).for_each(mem::forget);
        worker.answers.send(worker.answer.unwrap()).unwrap();
    }

    /// Takes steps until one leaves this frame.
    fn serve(&mut self) {
        while !self.ending {
            if let Some(answer) = self.answer.take() {
                self.answers.send(answer).unwrap();
            }
            let Ok(step) = self.steps.recv() else {
                // The main thread has found a wrong answer, and is ending the process.
                return thread::park();
            };
            let domain = Domain::named(DOMAINS[step.domain]);
            self.answer = Some(Answer {
                enabled: domain.is_enabled(),
                depth: None,
            });
            match step.action {
                Action::Enter => (FUNCTIONS[step.domain].plain)(self, step.number),
                Action::EnterCapturing => (FUNCTIONS[step.domain].capturing)(self, step.number),
                Action::EnterChild => {
                    let parent = step.pick(&self.shared.lock().unwrap().ids);
                    (FUNCTIONS[step.domain].child)(self, step.number, parent);
                }
                Action::Return => return,
                Action::Panic => resume_unwind(Box::new(())),
                Action::EndThread => self.ending = true,
                _ => self.answer.as_mut().unwrap().depth = self.call(domain, &step),
            }
        }
    }

    fn call(&mut self, domain: &'static Domain, step: &Step) -> Option<usize> {
        let name = step.name();
        let mut event = Event::new(&name).payload(step.number);
        if let Some(address) = step.stream {
            // SAFETY: plans run against the recorder and stand-ins, which never follow a stream.
            event = event.stream(unsafe { Stream::ascend(ptr::without_provenance_mut(address)) });
        }
        let mut shared = self.shared.lock().unwrap();
        let id = step.pick(&shared.ids);
        match step.action {
            Action::Push => return domain.push(event),
            Action::Pop => return domain.pop(),
            Action::Scope => self.scopes.push(domain.scope(event)),
            Action::DropScope => drop(step.take(&mut self.scopes)),
            Action::ForgetScope => mem::forget(step.take(&mut self.scopes)),
            Action::Start => shared.keep(domain.start(event)),
            Action::StartChild => shared.keep((FUNCTIONS[step.domain].start_child)(step, id)),
            Action::MarkChild => (FUNCTIONS[step.domain].mark_child)(step, id),
            Action::KeepCurrent => shared.ids.push(annotate::current()),
            Action::Record => record!(id, late = step.number),
            Action::RecordAgain => record!(id, early = step.number),
            Action::Flush => annotate::flush().unwrap(),
            Action::End => step.take(&mut shared.ranges)?.end(),
            Action::Mark => domain.mark(event),
            Action::Pause => annotate::pause(),
            Action::Resume => annotate::resume(),
            Action::PauseThread => annotate::pause_thread(),
            Action::ResumeThread => annotate::resume_thread(),
            Action::Capture => shared.captures.push(annotate::capture()),
            Action::DropCapture => drop(step.take(&mut shared.captures)),
            Action::Enable => domain.set_enabled(true),
            Action::Disable => domain.set_enabled(false),
            Action::EndShared => *shared = Shared::default(),
            _ => unreachable!("{step:?} moves between frames"),
        }
        None
    }
}

/// The sites of one domain.
struct Functions {
    plain: fn(&mut Worker, usize),
    capturing: fn(&mut Worker, usize),
    child: fn(&mut Worker, usize, RangeId),
    start_child: fn(&Step, RangeId) -> Range,
    mark_child: fn(&Step, RangeId),
}

macro_rules! functions_in {
    ($domain:expr) => {{
        #[annotate(name = "function", domain = $domain, payload = step)]
        fn function(worker: &mut Worker, step: usize) {
            worker.serve();
        }

        #[annotate(name = "capturing", domain = $domain, payload = step, capture)]
        fn capturing(worker: &mut Worker, step: usize) {
            worker.serve();
        }

        #[annotate(name = "child", domain = $domain, payload = step, parent = parent, fields(early = step))]
        fn child(worker: &mut Worker, step: usize, parent: RangeId) {
            worker.serve();
        }

        fn start_child(step: &Step, parent: RangeId) -> Range {
            start!(step.name(), domain = $domain, payload = step.number, parent = parent)
        }

        fn mark_child(step: &Step, parent: RangeId) {
            mark!(step.name(), domain = $domain, payload = step.number, parent = parent);
        }

        Functions {
            plain: function,
            capturing,
            child,
            start_child,
            mark_child,
        }
    }};
}

const FUNCTIONS: [Functions; 3] = [
    functions_in!(DOMAINS[0]),
    functions_in!(DOMAINS[1]),
    functions_in!(DOMAINS[2]),
];
