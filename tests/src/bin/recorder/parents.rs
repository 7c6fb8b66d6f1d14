//! Parents: given, implied, and across threads and tasks.

use std::sync::mpsc::{Sender, channel};
use std::task::Poll;
use std::thread;

use annotate::{Domain, RangeId, annotate, current, mark, scope, start, wrap};
use futures::channel::oneshot;
use futures::executor::{ThreadPool, block_on};
use futures::future::{join, join_all, poll_fn};
use futures::task::SpawnExt;

use crate::{Scenario, argument};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("parents", each_rule),
    ("requests", requests),
    ("many-tasks", many_tasks),
];

static OTHER: Domain = Domain::new("other");
static MUTED: Domain = Domain::new("muted");

fn each_rule() {
    #[annotate]
    async fn without_polls() {
        start!("in a future without polls").end();
    }

    assert!(current().is_empty());
    start!("orphan").end();
    let ended = scope!("ended" => current());
    scope!("outer");
    let outer = current();
    assert!(outer != ended && outer == current());

    scope!("implied" => ());
    start!("by default").end();
    scope!("given", parent = ended => ());
    mark!("given to a mark", parent = ended);
    scope!("given none", parent = RangeId::default() => ());
    start!("start given none", parent = RangeId::default()).end();
    scope!("asked in a key", parent = current() => ());
    block_on(without_polls());

    MUTED.set_enabled(false);
    let muted = MUTED.scope("unheard");
    assert!(muted.id().is_empty() && current() == outer);
    drop(muted);

    // The ranges of two domains end out of order, so the newer one moves down the stack.
    OTHER.push("pushed");
    let pushed = current();
    scope!("newer");
    let newer = current();
    OTHER.pop();
    assert!(current() == newer && newer != pushed);
    start!("under newer").end();
    start!("under pushed", parent = pushed).end();

    // The id is asked for only once newer ranges are open.
    let buried = OTHER.scope("buried");
    let _muted = MUTED.scope("unheard");
    scope!("above" => mark!("under buried", parent = buried.id()));
}

type Job = Box<dyn FnOnce() + Send>;

async fn yield_times(mut count: u64) {
    poll_fn(|context| {
        context.waker().wake_by_ref();
        count.checked_sub(1).map_or(Poll::Ready(()), |left| {
            count = left;
            Poll::Pending
        })
    })
    .await;
}

/// Interleaved requests on four threads. Each has two children that overlap, one that outlives it,
/// and a job for a pool.
fn requests() {
    #[annotate(domain = "db", fields(id))]
    async fn query(id: u64, polls: u64) {
        yield_times(polls).await;
    }

    #[annotate(domain = "serve", polls, fields(id))]
    async fn handle(id: u64, pool: Sender<Job>) -> annotate::Range {
        yield_times(id % 3).await;
        join(query(id, 1 + id % 4), query(id, 2)).await;
        let (done, is_done) = oneshot::channel();
        scope!("send", domain = "serve", fields(id) => {
            let here = current();
            let job = move || scope!("job", domain = "pool", parent = here, fields(id) => done.send(()).unwrap());
            pool.send(Box::new(job)).unwrap();
        });
        is_done.await.unwrap();
        start!("outlives", domain = "db", fields(id))
    }

    let (pool, jobs) = channel::<Job>();
    let worker = thread::spawn(|| jobs.into_iter().for_each(|job| job()));
    let threads = ThreadPool::builder().pool_size(4).create().unwrap();
    let spawn = |id| threads.spawn_with_handle(handle(id, pool.clone())).unwrap();
    drop(block_on(join_all((0..argument(1)).map(spawn))));
    drop(pool);
    worker.join().unwrap();
}

/// Tasks with two async children each, a hundred at a time. Prints the peak memory.
fn many_tasks() {
    #[annotate]
    async fn child() {
        yield_times(1).await;
    }

    for _ in 0..argument::<u64>(1) / 100 {
        block_on(join_all(
            (0..100).map(|_| wrap!("task" => join(child(), child()))),
        ));
    }
    annotate::flush().unwrap();
    println!("{}", annotate_tests::peak_memory());
}
