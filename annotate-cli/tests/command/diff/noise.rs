//! What `diff` takes for chance.

use std::array;

use fastrand::Rng;

use super::{MS, headline, old_and_new, runs_of, status, summary};
use crate::folder::Folder;

fn times(micros: &[u64]) -> Vec<(u64, u64)> {
    micros.iter().map(|&micros| (1000, micros)).collect()
}

fn verdict(old: &[u64], new: &[u64]) -> String {
    (runs_of(&times(old), &times(new)).rows("diff old new", "verdict")).concat()
}

#[test]
fn one_run_each_is_judged_by_its_calls() {
    let with_stall = [vec![10_000; 99], vec![30 * MS]].concat();
    let scattered = |scale: u64| Vec::from_iter((1..=20).map(|n| n * n * scale));
    let folder = old_and_new(
        &[
            ("stall", vec![10_000; 100]),
            ("once", vec![MS]),
            ("scattered", scattered(100_000)),
            ("short", vec![1000; 100]),
            ("long", vec![1000 * MS]),
        ],
        &[
            ("stall", with_stall),
            ("once", vec![3 * MS]),
            ("scattered", scattered(130_000)),
            ("short", vec![1200; 100]),
            ("long", vec![2000 * MS]),
        ],
    );
    let mut rows = folder.rows("diff old new", "name,verdict");
    rows.sort();
    let expected = [
        "long|slower",
        "once|inconclusive",
        "scattered|inconclusive",
        "short|slower",
        "stall|inconclusive",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn the_noise_is_that_of_students_test() {
    // The logarithms have a deviation of 0.05, and tables give 5.041 for 8 degrees of freedom and 0.1%.
    let runs = |base: f64| [-1.0, -1.0, 0.0, 1.0, 1.0].map(|it: f64| base * (0.05 * it).exp());
    let [old, new] = [1e5, 2e5].map(|base| times(&runs(base).map(|it| it as u64)));
    let answer = runs_of(&old, &new).json("diff old new");
    let expected = (5.041 * 0.05 * 0.4_f64.sqrt()).exp_m1();
    assert!(
        (answer["rows"][0]["noise"].as_f64().unwrap() - expected).abs() < 2e-4,
        "{answer}"
    );
    assert_eq!(
        answer["method"],
        "The noise is measured, from 5 and 5 runs."
    );
}

#[test]
fn one_odd_run_hides_nothing_and_is_named() {
    let old = [1000, 1010, 990, 1000, 1000];
    let folder = runs_of(&times(&old), &times(&[1490, 1500, 1500, 1510, 3000]));
    assert_eq!(
        folder.rows("diff old new", "verdict,change"),
        ["slower|0.8"]
    );
    assert_eq!(
        headline(&folder, ""),
        "1 slower. work is slower per call: +50%."
    );
    (folder.run("diff old new")).one_message(&["set aside as odd", "4.csv for work"]);
    assert_eq!(status(&folder, "--fail-above 10%"), 1);
    assert_eq!(verdict(&old[..3], &[1490, 1500, 9000]), "slower");
}

#[test]
fn one_odd_run_trips_no_gate() {
    let old = times(&[1000, 1010, 990, 1000, 1000]);
    for odd in [(1000, 9000), (1000, 100), (9000, 1000)] {
        let mut new = old.clone();
        new[2] = odd;
        assert_eq!(status(&runs_of(&old, &new), "--strict"), 0);
        assert_eq!(status(&runs_of(&new, &old), "--strict"), 0);
    }
    // It does not carry a small change over the threshold.
    let new = times(&[1070, 1080, 1060, 1070, 2000]);
    assert_eq!(status(&runs_of(&old, &new), "--fail-above 10%"), 0);
    // Of two runs, either may be the odd one.
    assert_eq!(verdict(&[1000, 1000], &[1000, 9000]), "inconclusive");
    assert_eq!(verdict(&[1000, 1000], &[2000, 3000]), "slower");
    assert_eq!(verdict(&[1000, 1000, 1000, 9000], &[2000]), "slower");
}

#[test]
fn a_change_within_the_noise_is_inconclusive_and_says_what_would_settle_it() {
    let wobble = [1000, 1400, 800, 1200, 600];
    let folder = runs_of(&times(&wobble), &times(&wobble.map(|it| it * 14 / 10)));
    assert_eq!(
        headline(&folder, ""),
        "1 inconclusive. work is at +40% per call, within noise of 191%; about 25 runs on each side would tell."
    );
    let flags = ["--fail-above 10%", "--strict", "--strict --fail-above 50%"];
    assert_eq!(flags.map(|it| status(&folder, it)), [0, 1, 0]);
    let many = wobble.repeat(5);
    let slower = Vec::from_iter(many.iter().map(|it| it * 14 / 10));
    assert_eq!(verdict(&many, &slower), "slower");

    assert_eq!(
        headline(&runs_of(&times(&wobble), &times(&wobble)), ""),
        "1 same. No time per call or total changed by more than the noise, which is over 50% in 1 row."
    );
    let slight = runs_of(&times(&[1000; 5]), &times(&[1030; 5]));
    assert!(headline(&slight, "--fail-above 1%").ends_with("so raise the threshold."));
}

#[test]
fn busy_old_runs_do_not_make_a_change_the_same() {
    let (old, new) = (
        [1000, 1050, 2000, 2200, 2400],
        [1500, 1550, 1600, 1700, 2200],
    );
    let headline = headline(&runs_of(&times(&old), &times(&new)), "");
    assert!(
        headline.starts_with("1 inconclusive. work is slower per call in some runs"),
        "{headline}"
    );
}

#[test]
fn stalls_in_a_short_row_are_no_change() {
    let [old, new] = [
        [1079, 5176, 1060, 1054, 1017],
        [1264, 5225, 5398, 5199, 5534],
    ]
    .map(|runs| runs.map(|micros| (1, micros)));
    assert_eq!(
        runs_of(&old, &new).rows("diff old new", "verdict"),
        ["inconclusive"]
    );
    let always = runs_of(&[(1, 1000); 5], &[(1, 5000); 5]);
    assert_eq!(always.rows("diff old new", "verdict"), ["slower"]);
}

#[test]
fn a_row_that_some_runs_lack() {
    let judged = |runs_with_it: [usize; 2], runs: usize| {
        let folder = Folder::new();
        for (side, with) in ["old", "new"].into_iter().zip(runs_with_it) {
            for run in 0..runs {
                let rows = [("step", 100, MS), ("retry", 100, MS)];
                let rows = summary(rows.into_iter().take(1 + usize::from(run < with)));
                folder.write(&format!("{side}/{run}"), rows);
            }
        }
        let mut rows = folder.rows("diff old new", "name,verdict");
        rows.sort();
        rows.swap_remove(0)
    };
    assert_eq!(judged([4, 5], 5), "retry|same");
    assert_eq!(judged([2, 2], 5), "retry|same");
    assert_eq!(judged([1, 3], 5), "retry|inconclusive");
    assert_eq!(judged([8, 40], 40), "retry|slower");
}

/// The verdicts on `rows` rows with five runs on each side. `wobble` gives a factor for each run.
/// In each row one run, of either side, is odd by any factor from a third to ten.
fn simulate(rows: usize, change: f64, wobble: fn(&mut Rng) -> f64) -> Vec<String> {
    let (mut random, folder) = (Rng::with_seed(19), Folder::new());
    let rows = Vec::from_iter((0..rows).map(|_| {
        let (calls, length) = (
            10_u64.pow(random.u32(0..4)),
            1e3 * 1e5_f64.powf(random.f64()),
        );
        let mut runs: [f64; 10] = array::from_fn(|_| length * wobble(&mut random));
        runs[random.usize(..10)] *= 30_f64.powf(random.f64()) / 3.0;
        runs[5..].iter_mut().for_each(|it| *it *= 1.0 + change);
        (calls, runs)
    }));
    for run in 0..10 {
        let rows = rows.iter().enumerate();
        let rows = rows.map(|(row, (calls, runs))| (format!("r{row}"), *calls, runs[run] as u64));
        folder.write(&format!("{}/{run}", ["old", "new"][run / 5]), summary(rows));
    }
    folder.rows("diff old new", "verdict")
}

fn within_a_tenth(random: &mut Rng) -> f64 {
    1.0 + 0.1 * random.f64()
}

/// The most that runs can differ within a tenth.
fn a_tenth_apart(random: &mut Rng) -> f64 {
    if random.bool() { 1.0 } else { 1.1 }
}

/// Other work only adds time: mostly a little, and sometimes as much again.
fn busy(random: &mut Rng) -> f64 {
    1.0 - 0.25 * (1.0 - random.f64()).ln()
}

fn count(verdicts: &[String], words: &[&str]) -> usize {
    verdicts
        .iter()
        .filter(|it| words.contains(&it.as_str()))
        .count()
}

#[test]
fn half_as_much_again_is_always_slower_where_the_other_runs_agree() {
    for wobble in [within_a_tenth, a_tenth_apart] {
        assert_eq!(count(&simulate(1500, 0.5, wobble), &["slower"]), 1500);
    }
}

#[test]
fn half_as_much_again_is_never_the_same() {
    let verdicts = simulate(3000, 0.5, busy);
    assert_eq!(count(&verdicts, &["slower", "inconclusive"]), 3000);
}

#[test]
fn at_most_one_row_in_500_is_a_false_alarm() {
    for wobble in [within_a_tenth, busy] {
        let false_alarms = count(&simulate(3000, 0.0, wobble), &["slower", "faster"]);
        assert!(false_alarms <= 3000 / 500, "{false_alarms}");
    }
}
