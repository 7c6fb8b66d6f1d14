//! Times a range on a CUDA stream, by a pair of events, through a driver that the program has loaded.
//!
//! To touch an event of a destroyed context is undefined, and nothing says when one is destroyed. So
//! no thread of ours polls: pairs are resolved as later ranges of their context end, whose stream
//! shows that it is alive.

mod context;
mod driver;
mod events;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use self::context::Context;
use self::driver::{Driver, Event, Result, StreamHandle};
use self::events::Pair;
use crate::enabled::sys::{fork, os, report};

pub(crate) use driver::DRIVER;
pub(crate) use events::{Launch, Span};

const POLL_INTERVAL: Duration = Duration::from_micros(500);

/// The fork generation that has timed a stream, or 0. CUDA is unusable in its children.
static USED_BY: AtomicU32 = AtomicU32::new(0);
/// In [`USED_BY`], once the driver may have shut down.
const CLOSED: u32 = u32::MAX;

/// The ranges that have no device time, or none yet. Those in a graph's capture do not count.
static UNTIMED: AtomicU64 = AtomicU64::new(0);

/// A pair whose first event is recorded.
pub(crate) struct OpenPair {
    stream: StreamHandle,
    context: Arc<Context>,
    start: Event,
    stream_id: u64,
    submitted: u64,
    holds_context: bool,
}

/// Records the first event of a pair, unless the stream cannot be timed now. `holds_context` keeps a
/// primary context alive until [`drain`] has its pairs, even if the program releases it.
pub(crate) fn begin(stream: usize, holds_context: bool) -> Option<OpenPair> {
    let stream = StreamHandle(stream);
    with_driver(|driver| {
        if driver
            .is_capturing(stream)
            .inspect_err(|_| count_untimed())?
        {
            return Ok(None);
        }
        count_untimed();
        let context = Context::of(driver, stream)?;
        let first = fork::generation();
        let _ = USED_BY.compare_exchange(0, first, Ordering::Relaxed, Ordering::Relaxed);
        context.enter(driver, || {
            let stream_id = driver.stream_id(stream)?;
            let (start, submitted) = (context.take_event(driver)?, os::monotonic_nanos());
            driver.record(start, stream)?;
            Ok(Some(OpenPair {
                stream,
                context: Arc::clone(&context),
                start,
                stream_id,
                submitted,
                holds_context,
            }))
        })
    })
}

/// Records the second event, and returns the spans of earlier pairs that are now known.
pub(crate) fn end(pair: OpenPair, launch: Launch) -> Vec<Span> {
    let (stream, context) = (pair.stream, pair.context);
    let span = Span {
        launch,
        track: format!("cuda {} stream {}", context.device, pair.stream_id),
        clock: context.clock,
        submitted: pair.submitted,
        device: 0..0,
    };
    let mut done = Vec::new();
    let added = with_driver(|driver| {
        if driver.is_capturing(stream)? {
            count_settled(1);
            return Ok(None);
        }
        // The default stream is that of the current context, which may have changed.
        if !Arc::ptr_eq(&Context::of(driver, stream)?, &context) {
            return Ok(None);
        }
        context.enter(driver, || {
            let end = context.take_event(driver)?;
            driver.record(end, stream)?;
            let ended = Pair {
                start: pair.start,
                end,
                stream_id: pair.stream_id,
                span,
            };
            let added = context.with_events(|events| events.add(driver, ended, &mut done));
            if pair.holds_context {
                context.hold(driver)?;
            }
            added.transpose()
        })
    });
    if added.is_none() {
        context.with_events(|events| events.discarded.push(pair.start));
    }
    count_settled(done.len());
    done
}

/// Resolves the pairs so far of the primary contexts, and waits for them for up to `patience`.
pub(crate) fn drain(patience: Duration) -> Vec<Span> {
    let (mut done, began) = (Vec::new(), os::monotonic_nanos());
    let may_wait = || Duration::from_nanos(os::monotonic_nanos() - began) < patience;
    for context in Context::all_primary() {
        let mut resolve = |driver: &Driver| {
            let pending_since = context.enter_if_alive(driver, || {
                let oldest = context.with_events(|it| it.resolve_all(driver, &mut done));
                Ok(oldest.transpose()?.flatten())
            });
            if !matches!(pending_since, Ok(Some(_))) {
                context.let_go(driver);
            }
            pending_since
        };
        while with_driver(&mut resolve).is_some_and(|since| since < began) && may_wait() {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
    count_settled(done.len());
    done
}

/// To be called at exit, before the driver's own handler runs. No call of the driver follows.
pub(crate) fn close() {
    let is_ours = USED_BY.swap(CLOSED, Ordering::Relaxed) == fork::generation();
    let untimed = UNTIMED.load(Ordering::Relaxed);
    if is_ours && untimed > 0 {
        report::warn(format_args!(
            "ranges on CUDA streams that got no device time: {untimed}. Their work was unfinished, or their context was missing, gone, failed or not a primary one"
        ));
    }
}

/// `None` also where there is no driver to call, and after an error, which it reports.
fn with_driver<T>(calls: impl FnOnce(&Driver) -> Result<Option<T>>) -> Option<T> {
    static FAILED: report::Once = report::Once::new();

    if ![0, fork::generation()].contains(&USED_BY.load(Ordering::Relaxed)) {
        return None;
    }
    let Some(driver) = Driver::find() else {
        report::log(format_args!("cuda: no driver is loaded to time a stream"));
        return None;
    };
    driver.relaxed(|| calls(driver)).unwrap_or_else(|error| {
        let code = error.0;
        match error.is_lack_of_context() {
            true => report::log(format_args!("cuda: no context to time a stream: error {code}")),
            false => FAILED.warn(format_args!(
                "the CUDA driver gave error {code}, so ranges on that stream's context get no device time"
            )),
        }
        None
    })
}

fn count_untimed() {
    UNTIMED.fetch_add(1, Ordering::Relaxed);
}

fn count_settled(ranges: usize) {
    UNTIMED.fetch_sub(ranges as u64, Ordering::Relaxed);
}
