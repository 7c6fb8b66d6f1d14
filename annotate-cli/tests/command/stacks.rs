//! `stacks`.

use crate::folder::{FORMATS, Folder};
use crate::timeline::{Timeline, service};

const SECOND: u64 = 1_000_000_000;

#[test]
fn the_odd_rank_of_a_killed_job_comes_first() {
    for suffix in FORMATS {
        let folder = Folder::new();
        for rank in 0..6 {
            let mut timeline = Timeline::of_rank(rank);
            let inner = if rank == 4 {
                "io:read batch"
            } else {
                "comm:barrier"
            };
            timeline
                .call(0, "step", 0, 99 * SECOND)
                .payload(17)
                .never_ends();
            timeline
                .call(0, inner, (1 + rank) * SECOND, 99 * SECOND)
                .never_ends();
            timeline.call(1, "heartbeat", 9 * SECOND, 10 * SECOND);
            folder.write(&format!("job/{rank}"), timeline.bytes(suffix));
        }
        let outcome = folder
            .run("stacks job")
            .one_message(&["job/0, job/1, job/2 and 3 more", "cut short"]);
        let expected = "\
Open when the trace ends: 6 threads in 2 distinct stacks, and 0 start/end ranges.

1 thread: worker 0 1000 of rank 4
  name        domain  open for  source        fields
  read batch  io        5.00 s  src/app.rs:7
  step        app       10.0 s  src/app.rs:7  payload=17

5 threads: worker 0 1000 of rank 0, worker 0 1000 of rank 1, worker 0 1000 of rank 2 and 2 more
  name     domain          open for  source        fields
  barrier  comm    4.00 s to 9.00 s  src/app.rs:7
  step     app               10.0 s  src/app.rs:7  payload=17
";
        assert_eq!(outcome.stdout, expected);
        let rows = folder.rows(
            "stacks job/4",
            "rank,name,depth,start_ns,duration_ns,unfinished",
        );
        assert_eq!(
            rows,
            [
                "4|step|0|0|10000000000|true",
                "4|read batch|1|5000000000|5000000000|true"
            ]
        );
    }
}

#[test]
fn it_tells_what_was_open_at_any_moment() {
    let folder = Folder::with("trace", service(3, 9).bytes("pftrace"));
    assert_eq!(
        folder.answer("stacks trace"),
        "No range is open when the trace ends.\n"
    );
    assert_eq!(
        folder.answer("stacks trace --to 9s"),
        folder.answer("stacks trace")
    );
    folder
        .run("stacks trace --from 1ms")
        .one_message(&["began before --from are left out"]);
    let rows = folder.rows("stacks trace --to 10.5ms", "name,duration_ns,fields");
    assert_eq!(
        rows,
        [
            r#"handle|500000|{"request":1}"#,
            "generate|200000|{}",
            "multiply|190000|{}"
        ]
    );
}
