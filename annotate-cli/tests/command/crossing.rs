//! Another tool's ranges that begin inside one range and end after it.

use serde_json::{Value, json};

use crate::folder::{FORMATS, Folder};

/// Each range is a domain, a name, a time and a length.
fn trace(ranges: &[(&str, &str, f64, f64)]) -> Folder {
    let events = ranges.iter().map(|(cat, name, ts, dur)| {
        json!({"ph": "X", "cat": cat, "name": name, "pid": 1, "tid": 1, "ts": ts, "dur": dur})
    });
    Folder::with("trace", Value::from_iter(events).to_string())
}

/// As PyTorch writes three calls of `with record_function("step")`, with `with_stack=True`.
fn annotated_steps() -> Folder {
    let mut ranges = vec![("python", "main", 0.0, 2000.0)];
    for (at, work) in [(0.0, 100.0), (300.0, 100.0), (600.0, 900.0)] {
        ranges.extend([
            ("python", "__enter__", at + 1.0, 9.0),
            ("user", "step", at + 5.0, work + 30.0),
            ("op", "mm", at + 20.0, work),
            ("python", "__exit__", at + work + 30.0, 10.0),
        ]);
    }
    trace(&ranges)
}

#[test]
fn an_annotation_keeps_its_place_and_its_operators() {
    let folder = annotated_steps();
    let answer = folder.json("slowest step trace -n 1");
    assert_eq!(answer["notes"], json!([]));
    let parts = answer["rows"][0]["parts"].to_string();
    assert!(parts.contains("mm") && parts.contains("900000"), "{parts}");
    let tree = |flags| {
        folder.rows(
            &format!("report trace --tree {flags}"),
            "path,calls,total_ns",
        )
    };
    let steps = [
        "main|1|2000000",
        "main > step|3|1190000",
        "main > step > mm|3|1100000",
    ];
    assert_eq!(tree("")[..3], steps);
    assert_eq!(
        tree("")[3..],
        ["main > __exit__|3|30000", "main > __enter__|3|27000"]
    );
    assert_eq!(tree("--min-duration 50us"), steps);
    assert_eq!(
        tree("--domains -python"),
        ["step|3|1190000", "step > mm|3|1100000"]
    );
    // The second step began before the window, so its last part is no call.
    assert_eq!(tree("--from 307us --domains user"), ["step|1|930000"]);
}

#[test]
fn an_overlap_of_a_nanosecond_moves_nothing() {
    let folder = trace(&[
        ("op", "step", 0.0, 1000.0),
        ("op", "forward", 10.0, 90.001),
        ("op", "backward", 100.0, 800.0),
        ("op", "matmul", 200.0, 600.0),
    ]);
    let expected = [
        "step|1000000|110000",
        "step > backward|800000|200000",
        "step > backward > matmul|600000|600000",
        "step > forward|90001|90000",
    ];
    assert_eq!(
        folder.rows("report trace --tree", "path,total_ns,self_ns"),
        expected
    );
}

/// A range lies under the newest that holds all of it, and each moment is the newest open range's.
#[test]
fn seeded_ranges_keep_their_lengths_places_and_self_times() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..12 {
        let mut starts = Vec::from_iter(0..200_u64);
        random.shuffle(&mut starts);
        starts[..30].sort_unstable();
        let spans = Vec::from_iter(starts[..30].iter().map(|&at| at..at + random.u64(1..90)));
        let names = Vec::from_iter((0..spans.len()).map(|number| format!("r{number}")));
        let mut paths: Vec<String> = Vec::new();
        let (mut ranges, mut expected) = (Vec::new(), Vec::new());
        for (number, span) in spans.iter().enumerate() {
            let (name, length) = (&names[number], span.end - span.start);
            let holder = spans[..number].iter().rposition(|it| it.end >= span.end);
            paths.push(holder.map_or(name.clone(), |it| format!("{} > {name}", paths[it])));
            let is_own = |time: &u64| !spans[number + 1..].iter().any(|it| it.contains(time));
            let own = span.clone().filter(is_own).count();
            expected.push(format!(
                "{}|1|{}|{}",
                paths[number],
                length * 1000,
                own * 1000
            ));
            let domain = ["a", "b"][random.usize(..2)];
            ranges.push((domain, &**name, span.start as f64, length as f64));
        }
        random.shuffle(&mut ranges);
        let folder = trace(&ranges);
        let sorted = |mut rows: Vec<String>| {
            rows.sort();
            rows
        };
        let flat = expected
            .iter()
            .map(|row| row.rsplit(' ').next().unwrap().to_owned());
        assert_eq!(
            sorted(folder.rows("report trace", "name,calls,total_ns,self_ns")),
            sorted(flat.collect())
        );
        let expected = sorted(expected);
        let copies = FORMATS.map(|suffix| format!("copy.{suffix}"));
        for copy in &copies {
            folder.answer(&format!("convert trace -o {copy}"));
        }
        for source in ["trace", &copies[0], &copies[1]] {
            let rows = folder.rows(
                &format!("report {source} --tree"),
                "path,calls,total_ns,self_ns",
            );
            assert_eq!(sorted(rows), expected, "{source}");
        }
    }
}

#[test]
fn ranges_that_all_cross_each_other_keep_their_lengths() {
    let ranges = Vec::from_iter((0..2000).map(|at| ("net", "request", f64::from(at), 5000.0)));
    let folder = trace(&ranges);
    assert_eq!(
        folder.rows("report trace", "calls,mean_ns,max_ns"),
        ["2000|5000000|5000000"]
    );
    (folder.run("report trace")).one_message(&["cross very many others", "(1871: "]);
}
