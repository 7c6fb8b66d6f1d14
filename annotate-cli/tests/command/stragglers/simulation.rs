//! Seeded jobs with one known cause, or none.

use fastrand::Rng;

use crate::folder::Folder;
use crate::timeline::Timeline;

const MS: f64 = 1e6;
/// Work and waiting take their names from these alike.
const NAMES: [&str; 10] = [
    "wait",
    "barrier",
    "all_reduce",
    "sync",
    "recv",
    "compute",
    "forward",
    "solve",
    "load",
    "update",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Work,
    Barrier,
    /// Work that ends in a barrier, as DDP's backward pass does.
    HiddenBarrier,
    /// A barrier on another thread, while the main one waits in no range of its own.
    BarrierOnThread,
    /// Only rank 0 waits.
    Gather,
    /// Each waits for its two neighbours.
    Ring,
}

#[derive(Debug)]
struct Phase {
    name: &'static str,
    kind: Kind,
    work: f64,
}

#[derive(Debug)]
pub(super) struct Cause {
    pub(super) rank: usize,
    /// `None` is between ranges.
    pub(super) name: Option<&'static str>,
    /// Whether the rank's workers are slow too.
    pub(super) has_slow_workers: bool,
    every: usize,
    delay: f64,
}

#[derive(Debug)]
pub(super) struct Job {
    pub(super) cause: Option<Cause>,
    pub(super) workers: usize,
    ranks: usize,
    steps: usize,
    phases: Vec<Phase>,
    has_step_range: bool,
    /// As a share of the work.
    jitter: f64,
    /// How late a rank may wake from a wait.
    waking: f64,
    /// How far the clocks may be apart. 0 is one host.
    offsets: f64,
}

impl Job {
    pub(super) fn new(rng: &mut Rng) -> Self {
        let mut names = NAMES;
        rng.shuffle(&mut names);
        let mut kinds = vec![Kind::Work; rng.usize(1..4)];
        for _ in 0..rng.usize(1..4) {
            use Kind::*;
            let all = [
                Barrier,
                Barrier,
                HiddenBarrier,
                BarrierOnThread,
                Gather,
                Ring,
            ];
            kinds.insert(rng.usize(1..=kinds.len()), rng.choice(all).unwrap());
        }
        let phases = kinds.into_iter().zip(names).map(|(kind, name)| Phase {
            name,
            kind,
            work: match kind {
                Kind::Work | Kind::HiddenBarrier => (5.0 + 45.0 * rng.f64()) * MS,
                _ => 0.0,
            },
        });
        let phases = Vec::from_iter(phases);
        let ranks = rng.choice([2, 2, 2, 3, 3, 4, 4, 5, 8, 16, 33, 64]).unwrap();
        let workers = rng.usize(0..3);
        let cause = (rng.usize(0..4) > 0).then(|| {
            let work = phases.iter().filter(|it| it.kind == Kind::Work);
            let name = rng.choice(Vec::from_iter(work)).map(|it| it.name);
            let every = rng.choice([1, 1, 2, 5, 10]).unwrap();
            let step: f64 = phases.iter().map(|it| it.work).sum();
            Cause {
                rank: rng.usize(0..ranks),
                name: name.filter(|_| rng.usize(0..4) > 0),
                has_slow_workers: rng.bool(),
                every,
                delay: step * every as f64 * (0.3 + rng.f64()),
            }
        });
        Self {
            cause,
            workers,
            ranks,
            steps: match ranks {
                ..5 => rng.choice([12, 20, 50, 300]).unwrap(),
                _ => rng.usize(12..30),
            },
            phases,
            has_step_range: rng.bool(),
            jitter: rng.choice([0.01, 0.05, 0.15]).unwrap(),
            waking: rng.choice([0.01, 0.05, 0.2]).unwrap() * MS,
            offsets: rng.choice([0.0, 0.0, 2.0, 100.0, 5000.0]).unwrap() * MS,
        }
    }

    /// Its traces, in `job`.
    pub(super) fn run(&self, rng: &mut Rng) -> Folder {
        let mut ranks = Vec::from_iter((0..self.ranks).map(|rank| {
            let host = if self.offsets > 0.0 { rank } else { 0 };
            Rank {
                timeline: Timeline::of_rank(rank as u64).on_host(&format!("node{host}")),
                offset: self.offsets * rng.f64(),
                drift: if self.offsets > 0.0 {
                    5e-5 * rng.f64()
                } else {
                    0.0
                },
                now: 500.0 * MS * rng.f64(),
            }
        }));
        for step in 0..self.steps {
            let starts = Vec::from_iter(ranks.iter().map(|it| it.now));
            for phase in &self.phases {
                self.run_phase(phase, step, &mut ranks, rng);
            }
            for (index, (rank, start)) in ranks.iter_mut().zip(starts).enumerate() {
                if self.has_step_range {
                    rank.call(0, &format!("step#{}", step % 20), start - 1000.0);
                }
                rank.now += 0.02 * MS + self.delay(index, None, step);
            }
        }
        let mut bytes = Vec::new();
        for (index, rank) in ranks.iter().enumerate() {
            bytes.extend(rank.timeline.bytes("pftrace"));
            for worker in 0..self.workers {
                bytes.extend(self.worker(index, worker, rng).bytes("pftrace"));
            }
        }
        Folder::with("job", bytes)
    }

    fn delay(&self, rank: usize, name: Option<&str>, step: usize) -> f64 {
        let is_hit =
            |it: &&Cause| (it.rank, it.name) == (rank, name) && step % it.every == 1 % it.every;
        self.cause
            .as_ref()
            .filter(is_hit)
            .map_or(0.0, |it| it.delay)
    }

    fn run_phase(&self, phase: &Phase, step: usize, ranks: &mut [Rank], rng: &mut Rng) {
        let starts = Vec::from_iter(ranks.iter().map(|it| it.now));
        let arrivals = starts.iter().enumerate().map(|(rank, start)| {
            let long_tail = -(1.0 - rng.f64()).ln();
            let work = phase.work * (1.0 + self.jitter * long_tail);
            start + work + self.delay(rank, Some(phase.name), step)
        });
        let arrivals = Vec::from_iter(arrivals);
        let (count, last) = (ranks.len(), arrivals.iter().copied().fold(0.0, f64::max));
        for (index, rank) in ranks.iter_mut().enumerate() {
            let neighbours = [count - 1, 0, 1].map(|by| arrivals[(index + by) % count]);
            rank.now = match phase.kind {
                Kind::Work => arrivals[index],
                Kind::Gather if index > 0 => arrivals[index],
                Kind::Ring => neighbours.into_iter().fold(0.0, f64::max),
                _ => last,
            };
            rank.now += 0.1 * MS + self.waking * rng.f64();
            let thread = usize::from(phase.kind == Kind::BarrierOnThread);
            rank.call(thread, phase.name, starts[index]);
            rank.now += 2000.0;
        }
    }

    /// Some are slow although that holds nobody up.
    fn worker(&self, rank: usize, worker: usize, rng: &mut Rng) -> Timeline {
        let pid = (1000 + 10 * rank + worker) as u32;
        let mut timeline = Timeline::of(&format!("app (rank {rank} on node)"), pid);
        let is_slow = match &self.cause {
            Some(cause) => cause.rank == rank && cause.has_slow_workers,
            None => rank == 1,
        };
        let step: f64 = self.phases.iter().map(|it| it.work).sum();
        let mut now = 0;
        for _ in 0..self.steps {
            let work = step * (0.1 + 0.02 * rng.f64()) * if is_slow { 8.0 } else { 1.0 };
            timeline.call(0, "data:fetch", now, now + work as u64);
            now += step as u64;
        }
        timeline
    }
}

struct Rank {
    timeline: Timeline,
    offset: f64,
    drift: f64,
    now: f64,
}

impl Rank {
    fn call(&mut self, thread: usize, name: &str, start: f64) {
        let on_own_clock = |time: f64| (MS + self.offset + time * (1.0 + self.drift)) as u64;
        let (start, end) = (on_own_clock(start), on_own_clock(self.now));
        self.timeline.call(thread, name, start, end);
    }
}
