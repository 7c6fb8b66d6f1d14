//! The verdict on many simulated jobs.

use serde_json::{Value, json};

use super::simulation::Job;

const JOBS: u64 = 100;
/// Jobs in which a rank that waits, such as a gather's root, is easily taken for a straggler.
const HARD_SEEDS: [u64; 13] = [
    1115, 1235, 2112, 2812, 2830, 3191, 4712, 10403, 21219, 30297, 30680, 31292, 32445,
];

#[test]
fn the_cause_is_found_and_nobody_else_is_ever_blamed() {
    let (mut causes, mut missed) = (0, Vec::new());
    for seed in (0..JOBS).chain(HARD_SEEDS) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let job = Job::new(&mut rng);
        let answer = job.run(&mut rng).json("report job --by process");
        let behind = answer["behind"].as_array().unwrap();
        let about = format!("seed {seed}: {} of {job:?}", answer["headline"]);
        let Some(cause) = &job.cause else {
            assert!(behind.is_empty(), "{about}");
            continue;
        };
        assert!(behind.iter().all(|it| it["rank"] == cause.rank), "{about}");
        let workers = job.workers * usize::from(cause.has_slow_workers);
        let is_right = |it: &Value| {
            it["name"] == json!(cause.name) && it["workers"].as_array().unwrap().len() == workers
        };
        causes += 1;
        if !behind.first().is_some_and(is_right) {
            missed.push(about);
        }
    }
    assert!(missed.len() * 20 <= causes, "of {causes}: {missed:#?}");
}
