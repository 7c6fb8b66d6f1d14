//! Usage: `model SEED [EXTENSION NANOSECONDS]`. Performs that seed's random program: see
//! [`annotate_tests::model`].
//!
//! With an extension the program has details too, and records itself three times at once: to
//! `lanes` with a lane for each thread, to `long` with that minimum duration, and to `both`.

use std::time::Duration;

use annotate::{Lanes, Recording};
use annotate_tests::model::Plan;

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let seed = arguments[0].parse().expect("a seed");
    let mut recordings = Vec::new();
    let mut plan = Plan::new(seed);
    if let [_, extension, nanos] = &arguments[..] {
        plan = Plan::with_details(seed);
        let minimum = Duration::from_nanos(nanos.parse().expect("nanoseconds"));
        for (stem, lanes, minimum) in [
            ("lanes", Lanes::Thread, Duration::ZERO),
            ("long", Lanes::Domain, minimum),
            ("both", Lanes::Thread, minimum),
        ] {
            let builder = Recording::builder().path(format!("{stem}.{extension}"));
            recordings.push(builder.lanes(lanes).min_duration(minimum).start().unwrap());
        }
    }
    for thread in plan.perform() {
        println!("{thread}");
    }
}
