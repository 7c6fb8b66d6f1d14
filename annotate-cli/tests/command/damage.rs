//! Files that are cut or damaged at seeded places.

use crate::folder::{FORMATS, Folder, gzip, sample};
use crate::timeline::service;

const COMMANDS: [&str; 8] = [
    "report trace",
    "report trace --tree",
    "report trace --by thread --from 1us --min-duration 1us",
    "slowest * trace",
    "stacks trace",
    "convert trace -o out.pftrace --lanes thread",
    "convert trace -o out.json",
    "diff trace trace",
];

fn files() -> [Vec<u8>; 6] {
    let own = |suffix| service(6, 2).bytes(suffix);
    let released = [
        "v1/word-index.pftrace",
        "v1/tokio-checksum.json",
        "v1/word-index.pftrace.csv",
    ]
    .map(sample);
    let [protobuf, json, summary] = released;
    [
        own("pftrace"),
        own("json"),
        own("pftrace.gz"),
        protobuf,
        json,
        summary,
    ]
}

#[test]
fn a_longer_cut_never_has_fewer_ranges() {
    let mut random = fastrand::Rng::with_seed(1);
    for whole in &files()[..5] {
        let mut cuts = Vec::from_iter((0..30).map(|_| random.usize(400..whole.len() - 12)));
        cuts.sort_unstable();
        let calls = cuts.iter().copied().chain([whole.len()]).map(|cut| {
            let rows = Folder::with("trace", &whole[..cut]).rows("report trace", "calls");
            rows.iter().map(|calls| calls.parse::<u64>().unwrap()).sum()
        });
        let calls: Vec<u64> = calls.collect();
        assert!(
            calls.is_sorted() && calls[0] < calls[30],
            "{cuts:?} gave {calls:?}"
        );
    }
}

#[test]
fn damage_gets_an_answer_or_one_line() {
    let (mut random, files, folder) = (fastrand::Rng::with_seed(2), files(), Folder::new());
    let mut refusals = 0;
    for round in 0..480 {
        let mut bytes = files[round / COMMANDS.len() % files.len()].clone();
        let (at, length) = (random.usize(..bytes.len() - 16), random.usize(1..16));
        match random.u8(..4) {
            0 => bytes[at] ^= 1 << random.u8(..8),
            1 => random.fill(&mut bytes[at..at + length]),
            2 => drop(bytes.drain(at..at + length)),
            _ => bytes.copy_within(at..at + length, random.usize(..=at)),
        }
        folder.write("trace", bytes);
        let outcome = folder
            .command(COMMANDS[round % COMMANDS.len()])
            .run_unchecked();
        match outcome.status.code() {
            Some(0) => {}
            Some(2) => refusals += outcome.one_message(&[]).stderr.lines().count(),
            _ => panic!("round {round}: {outcome}"),
        }
    }
    assert!(refusals > 240, "only {refusals} were refused");
}

#[test]
fn damage_in_the_middle_is_named_with_its_offset() {
    for suffix in FORMATS {
        let mut bytes = service(200, 2).bytes(suffix);
        let middle = bytes.len() / 2;
        bytes[middle..middle + 64].fill(0xff);
        for (bytes, place) in [(gzip(&bytes), " of what it unpacks to:"), (bytes, ":")] {
            let outcome = Folder::with("trace", bytes)
                .command("report trace")
                .run_unchecked();
            let message = outcome.one_message(&["trace: at byte "]).stderr;
            let offset: usize = message
                .split("at byte ")
                .nth(1)
                .unwrap()
                .split(place)
                .next()
                .unwrap()
                .parse()
                .unwrap();
            assert!(
                (middle - 300..=middle + 64).contains(&offset),
                "{message} for {middle}"
            );
        }
    }
}

#[test]
fn a_wrong_checksum_is_damage() {
    let mut bytes = gzip(&service(3, 2).bytes("json"));
    let checksum = bytes.len() - 8;
    bytes[checksum] ^= 1;
    Folder::with("trace", bytes).refuses("report trace", &["trace: before byte", "checksum"]);
}

#[test]
fn a_damaged_length_near_the_end_is_not_taken_for_a_cut() {
    let mut bytes = service(1, 2).bytes("pftrace");
    bytes.truncate(bytes.len() - 2);
    bytes.extend(b"\x0a\x7f\x50\x01\x0a\x02\x50\x01");
    Folder::with("trace", bytes).refuses("report trace", &["a packet's length is wrong"]);
}

#[test]
fn a_flame_graph_of_absurd_lengths_is_refused() {
    let event = |tid| {
        format!(r#"{{"ph":"X","name":"n{tid}","pid":1,"tid":{tid},"ts":0,"dur":8000000000000000}}"#)
    };
    let trace = format!("[{}]", [1, 2, 3].map(event).join(","));
    Folder::with("trace", trace).refuses("convert trace -o out.svg", &["over 584 years"]);
}
