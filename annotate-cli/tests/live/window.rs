//! Processes that never call the range of `ANNOTATE_CAPTURE` follow the windows of others.

use std::collections::BTreeMap;

use annotate_tests::Program;
use annotate_tests::trace::{Number, Trace};

use crate::folder::Folder;
use crate::host::{WATCHED, launcher, watched};

/// Runs the scenario `job`, and checks the payloads of each name in the trace that `finish` leaves.
fn assert_job_is_captured(folder: &Folder, job: Program, finish: impl FnOnce()) {
    let outcome = job.env("ANNOTATE_CAPTURE", "step:2..4").run();
    assert!(!outcome.stderr.contains("ANNOTATE_CAPTURE"), "{outcome}");
    finish();
    let mut slices = Trace::read(folder.join("all.pftrace")).slices;
    slices.sort_by_key(|slice| slice.start);
    let mut payloads = BTreeMap::<_, Vec<_>>::new();
    for slice in &slices {
        let payload = match slice.payload {
            Some(Number::Integer(payload)) => payload,
            _ => -1,
        };
        payloads.entry(&*slice.name).or_default().push(payload);
    }
    let expected = [
        ("step", vec![2, 3, 2, 3]),
        // Rank 1 and its workers also work during the window of rank 0, and are not heard then.
        ("between", vec![-1]),
        ("early 0", vec![2, 3]),
        ("early 1", vec![2, 6, 3]),
        ("late 0", vec![2, 3]),
        ("late 1", vec![2, 6, 3]),
        ("spawned 0", vec![2, 3]),
        ("spawned 1", vec![2, 6, 3]),
        // It has no rank, and so follows both.
        ("job", vec![3, 8]),
    ];
    assert_eq!(payloads, BTreeMap::from(expected));
}

#[test]
fn under_the_launcher() {
    let folder = Folder::new();
    let job = launcher(&folder, "-o all.pftrace")
        .arg(&*WATCHED)
        .arg("job");
    assert_job_is_captured(&folder, job, || ());
}

#[test]
fn with_a_trace_for_each_process() {
    let folder = Folder::new();
    let job = watched("job").env("ANNOTATE_TRACE", folder.join("traces/app.pftrace"));
    assert_job_is_captured(&folder, job, || {
        folder.run("convert traces -o all.pftrace");
    });
}
