//! What a flight file says after its process has died.

use std::fs;
use std::time::Duration;

use crate::events::{Event, Events, PoolAt, consecutive};
use crate::files::Folder;
use crate::{scenario, start};

fn kill_at_random_moments(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(seed));
        let counts = folder.join("counts");
        fs::write(&counts, [0; 16]).unwrap();
        let program = folder.flying(scenario("until-killed").arg(&counts));
        let running = start(program.env("ANNOTATE_FLIGHT", ["100k", "1M"][random.usize(..2)]));
        std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
        running.signal(libc::SIGKILL);
        running.wait();

        let (events, outcome) = Events::snapshot(&PoolAt::file(&folder.join("app.flight")));
        let losses = outcome.losses;
        assert_eq!(
            (losses.damaged_blocks, losses.dropped),
            (0, 0),
            "seed {seed}"
        );
        for (worker, count) in (0..).zip(fs::read(&counts).unwrap().as_chunks().0) {
            check_worker(&events, worker, u64::from_le_bytes(*count));
        }
    }
}

fn check_worker(events: &Events, worker: u64, finished: u64) {
    let open = |name| {
        let found = events.named(name).find(|it| it.payload == Some(worker));
        found.filter(|it| it.is_unfinished).expect(name)
    };
    let tid = open("root").tid;
    assert_eq!(open("session").tid, tid);
    let own = |prefix: &'static str| {
        let is_own = move |it: &&Event| it.tid == tid && it.name.starts_with(prefix);
        events.all.iter().filter(is_own)
    };

    // The kill may have come between the end of a step and its count.
    let steps = consecutive(own("step"));
    assert!(
        (finished..=finished + 1).contains(&steps.end),
        "{steps:?} of {finished}"
    );
    for step in own("step") {
        let number = step.payload.unwrap();
        assert_eq!((&step.name, step.depth), (&format!("step {number}"), 1));
        assert_eq!(step.fields, [format!("worker={worker}")]);
        assert!(!step.is_unfinished || number == finished, "{step:?}");
    }
    let mut tasks = Vec::from_iter(own("task"));
    tasks.sort_by_key(|it| it.payload);
    let numbers = consecutive(tasks.iter().copied());
    assert!(numbers.is_empty() || numbers.start <= steps.start + 1 && numbers.end >= finished);
    assert!(tasks.len() + 2 >= steps.clone().count());

    let last_step = own("step").next_back().unwrap();
    for inside in own("task")
        .chain(own("inner"))
        .filter(|it| it.is_unfinished)
    {
        assert!(
            last_step.is_unfinished,
            "{inside:?} is open, and no step is"
        );
        assert!(inside.payload.is_none_or(|number| number == finished));
    }
    assert!(own("inner").all(|it| it.depth == 2));
    assert!(own("inner").count().abs_diff(steps.count()) <= 2);
}

#[test]
fn kills_lose_no_finished_event() {
    kill_at_random_moments(0..40);
}

#[test]
#[ignore = "takes about a minute"]
fn a_thousand_kills_lose_no_finished_event() {
    kill_at_random_moments(1000..2000);
}
