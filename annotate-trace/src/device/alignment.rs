//! Puts a device's timestamps on the host's clock, with no calibration.
//!
//! Work cannot start before it is submitted, so each span gives a lower bound on the offset between
//! the clocks. The highest bound counts, and sinks faster than any clock drifts, so that later
//! bounds replace it. Both ends of a span get one offset, which keeps its length.

use std::ops::Range;

use super::{MAX_EXCESS_NANOS, SpanReport};

/// The offset sinks by a nanosecond in this many, which is 100 ppm.
const SINKING_PERIOD: u64 = 10_000;

/// The sinking would make work that ran back to back overlap. Up to this many nanoseconds of that
/// are undone.
const MAX_NUDGE: u64 = 20_000;

/// An offset that is too high by this many nanoseconds is from before the device's clock jumped.
const LEAST_JUMP: i128 = 100_000_000;

/// No span starts later or lasts longer, so that a sink can add two times.
const MAX_NANOS: u64 = u64::MAX / 4;

/// What the spans so far have shown of one device's clock.
#[derive(Clone, Debug, Default)]
pub(crate) struct Alignment(Option<Latest>);

#[derive(Clone, Copy, Debug)]
struct Latest {
    /// The host's clock less the device's.
    offset: i128,
    /// The latest submission, up to which the offset has sunk.
    submitted: u64,
}

/// Where the span before on one track ended: on the device's clock, and on the host's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Queue(Option<(u64, u64)>);

impl Alignment {
    /// The span's times on the host's clock, which showed `reported` when the work was known done.
    pub(crate) fn place(
        &mut self,
        span: &SpanReport<'_>,
        reported: u64,
        queue: &mut Queue,
    ) -> Range<u64> {
        let device = &span.device;
        let start = i128::from(device.start) + self.offset(span, reported);
        let mut start = start.min(MAX_NANOS.into()) as u64;
        if let Some((device_end, host_end)) = queue.0
            && device_end <= device.start
            && (start..start + MAX_NUDGE).contains(&host_end)
        {
            start = host_end.min(MAX_NANOS);
        }
        let end = start + (device.end - device.start).min(MAX_NANOS);
        queue.0 = Some((device.end, end));
        start..end
    }

    fn offset(&mut self, span: &SpanReport<'_>, reported: u64) -> i128 {
        let least = i128::from(span.submitted) - i128::from(span.device.start);
        // Nor can work end after its report, unless the numbers are such that it must.
        let most = match i128::from(reported) - i128::from(span.device.end) {
            most if most >= least => most,
            _ => least + i128::from(MAX_EXCESS_NANOS),
        };
        // Spans come in any order, and no stretch of time may sink the offset twice.
        let submitted = self.0.map_or(0, |it| it.submitted).max(span.submitted);
        let sunk = self.0.map(|latest| {
            let [now, then] = [submitted, latest.submitted].map(|time| time / SINKING_PERIOD);
            latest.offset - i128::from(now - then)
        });
        let offset = sunk.filter(|it| it - most < LEAST_JUMP);
        let offset = offset.map_or(least, |it| it.clamp(least, most));
        self.0 = Some(Latest { offset, submitted });
        offset
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::{Alignment, Queue, SpanReport};

    type Track = (Alignment, Queue);

    const MICROSECOND: u64 = 1000;
    const MILLISECOND: u64 = 1_000_000;
    const HOUR: u64 = 3_600_000 * MILLISECOND;

    fn place(on: &mut Track, submitted: u64, device: Range<u64>, reported: u64) -> Range<u64> {
        let span = SpanReport {
            track: "",
            clock: SpanReport::OWN_CLOCK,
            submitted,
            device,
        };
        on.0.place(&span, reported, &mut on.1)
    }

    /// Bursts of up to 40 kernels, which start 5 to 100 µs after their submission or else queue up.
    #[test]
    fn an_hour_of_drift_stays_within_a_fifth_of_a_millisecond() {
        for (seed, ppm, epoch) in [(1, 30, 1 << 62), (2, -30, 0), (3, 80, 7), (4, -50, 1 << 40)] {
            let mut random = fastrand::Rng::with_seed(seed);
            let on_device = |time: u64| epoch + time * (1_000_000 + ppm) as u64 / 1_000_000;
            let (mut track, mut now, mut worst) = (Track::default(), MILLISECOND, 0);
            while now < HOUR {
                let mut free_from = now;
                for _ in 0..random.u32(1..=40) {
                    now += random.u64(5..50) * MICROSECOND;
                    let start = free_from.max(now + random.u64(5..100) * MICROSECOND);
                    free_from = start + random.u64(..20 * MILLISECOND);
                    let device = on_device(start)..on_device(free_from);
                    let reported = free_from + random.u64(10..900) * MICROSECOND;
                    let drawn = place(&mut track, now, device.clone(), reported);
                    assert_eq!(drawn.end - drawn.start, device.end - device.start);
                    assert!(drawn.start >= now);
                    worst = worst.max(drawn.start.abs_diff(start));
                }
                now = free_from + random.u64(..500 * MILLISECOND);
            }
            println!("{ppm} ppm: at worst {worst} ns off");
            assert!(worst < 200 * MICROSECOND, "{worst} ns at {ppm} ppm");
        }
    }

    #[test]
    fn queued_work_follows_on_with_no_overlap() {
        let mut track = Track::default();
        for nth in 0..50 {
            let start = nth * MILLISECOND;
            let submitted = HOUR + nth * 100 * MICROSECOND;
            let device = start..start + MILLISECOND;
            let drawn = place(&mut track, submitted, device, 2 * HOUR);
            assert_eq!(drawn.start, HOUR + start);
        }
    }

    /// The queue is 100 ms deep, and every other kernel is read back half a second late.
    #[test]
    fn reports_out_of_order_sink_the_offset_no_faster() {
        let submitted = |nth: u64| HOUR + nth * MILLISECOND;
        let start = |nth: u64| submitted(nth) + nth.min(1) * 100 * MILLISECOND;
        let reported = |nth: u64| start(nth) + (1 + nth % 2 * 500) * MILLISECOND;
        let (mut track, mut order) = (Track::default(), Vec::from_iter(0..3000));
        order.sort_by_key(|&nth| reported(nth));
        for nth in order {
            let device = start(nth)..start(nth) + 500 * MICROSECOND;
            let drawn = place(&mut track, submitted(nth), device, reported(nth));
            assert!(drawn.start.abs_diff(start(nth)) <= 300 * MICROSECOND);
        }
    }

    #[test]
    fn a_clock_that_jumps_is_aligned_afresh() {
        let mut track = Track::default();
        for (nth, start) in (1..).zip([HOUR, 2 * HOUR, 0, u64::MAX - 5, 9]) {
            let submitted = nth * MILLISECOND;
            for reported in [submitted + 100, submitted] {
                let drawn = place(&mut track, submitted, start..start + 5, reported);
                assert_eq!(drawn, submitted..submitted + 5);
            }
        }
    }

    #[test]
    fn any_numbers_give_times_that_can_be_added() {
        let (mut random, mut track) = (fastrand::Rng::with_seed(1), Track::default());
        for _ in 0..10_000 {
            let [submitted, a, b, now] = [(); 4].map(|()| random.u64(..) >> (random.u32(..3) * 30));
            let drawn = place(&mut track, submitted, a.min(b)..a.max(b), now);
            assert!(drawn.start <= drawn.end && drawn.end <= u64::MAX / 2);
        }
    }
}
