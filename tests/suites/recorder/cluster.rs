//! The protobuf traces of many ranks, joined end to end, are one timeline.

use std::collections::BTreeSet;
use std::fs;

use annotate_tests::trace::{Number, Trace};
use annotate_tests::{Build, Program, command_line};

use crate::case::{Case, RECORDER, numbers, payload};

const RANKS: usize = 4;

/// Does what `cat` does with the ranks' files, in another order than that of their times.
fn joined(case: &Case) -> Trace {
    let files = [2, 0, 3, 1].map(|rank| fs::read(case.path(rank)).unwrap());
    fs::write(case.path("app"), files.concat()).unwrap();
    let trace = match case.in_perfetto {
        true => Trace::load_in_perfetto(case.path("app")),
        false => Trace::read(case.path("app")),
    };
    assert_eq!(trace.processes.len(), RANKS, "{:?}", trace.processes);
    trace
}

/// Runs the scenario `rank` for all ranks at once, through `start`.
fn check_ranks(case: &Case, start: impl Fn() -> Program) {
    let run = |rank: usize| {
        let program = start().args(["rank", &rank.to_string()]);
        let mut running = program.env("ANNOTATE_TRACE", case.path(rank)).spawn();
        (numbers::<i64>(&running.read_line()), running)
    };
    let (wall_times, ranks): (Vec<_>, Vec<_>) = (0..RANKS).map(run).unzip();
    for running in ranks {
        running.wait().quiet();
    }

    let trace = joined(case);
    for (rank, wall_times) in wall_times.iter().enumerate() {
        let name = format!("rank {rank}");
        let range = trace.only(&name);
        assert_eq!(trace.thread_of(range), name);
        let times = [
            wall_times[0] - 1_000_000,
            range.start,
            wall_times[1] + 1_000_000,
        ];
        assert!(times.is_sorted(), "{times:?}");

        let own = |name| trace.named(name).filter(|slice| slice.pid == range.pid);
        assert_eq!(Vec::from_iter(own("tick").map(|tick| tick.depth)), [1; 10]);
        assert_eq!(Vec::from_iter(own("job").map(payload)), [rank]);
        let workers = own("worker").map(|mark| (payload(mark), trace.thread_of(mark)));
        assert_eq!(
            Vec::from_iter(workers),
            [(rank, &*format!("worker {rank}"))]
        );
        let samples = trace
            .samples
            .iter()
            .filter(|sample| sample.pid == range.pid);
        let values = Vec::from_iter(samples.map(|sample| sample.value));
        assert_eq!(values, [Number::Integer(rank as i128)]);
    }
}

#[test]
fn joined_ranks_keep_their_own_events_and_times() {
    check_ranks(&Case::new("pftrace", false), || Program::new(RECORDER));
}

#[test]
#[ignore = "needs unshare and Perfetto: run scripts/real-tools"]
fn joined_ranks_stay_apart_when_all_have_one_pid() {
    check_ranks(&Case::new("pftrace", true), || {
        Program::tool("unshare")
            .args(["--map-root-user", "--pid", "--fork", "--mount-proc"])
            .args(command_line(RECORDER))
    });
}

#[test]
#[ignore = "needs Open MPI and Perfetto: run scripts/real-tools"]
fn four_ranks_under_mpirun_are_four_named_processes() {
    let case = &Case::new("pftrace", true);
    let example = Build::package("annotate-examples").bin("ranks");
    let before = annotate_tests::wall_time();
    let run = Program::tool("mpirun")
        .args([
            "--allow-run-as-root",
            "--oversubscribe",
            "--host",
            "localhost",
        ])
        .args([
            "--mca",
            "btl",
            "self,vader",
            "--mca",
            "oob_tcp_if_include",
            "lo",
        ])
        .args(["-n", &RANKS.to_string(), "-x", "ANNOTATE_TRACE"])
        .env("ANNOTATE_TRACE", case.path("%q{OMPI_COMM_WORLD_RANK}"))
        .args(command_line(example))
        .arg("10000000")
        .run();
    let after = annotate_tests::wall_time();

    let primes = run
        .stdout
        .lines()
        .map(|line| numbers::<u64>(line.split_once(':').unwrap().1)[0]);
    assert_eq!(primes.sum::<u64>(), 664_579);

    let trace = joined(case);
    assert_eq!(BTreeSet::from_iter(trace.processes.values()).len(), RANKS);
    assert_eq!(trace.named("Sieve::count_primes").count(), 39);
    assert_eq!(trace.named("run_rank").count(), RANKS);
    for whole in trace.named("run_rank") {
        let process = &trace.processes[&whole.pid];
        assert!(
            process.contains("ranks") && process.contains(&format!("rank {}", payload(whole))),
            "{process}"
        );
        assert!([before, whole.start, whole.end.unwrap(), after].is_sorted());
    }
}

/// Perfetto 58 relates the files of a zip to each other through that clock.
#[test]
#[ignore = "needs Perfetto: run scripts/real-tools"]
fn the_boot_clock_is_tied_to_the_wall_clock() {
    let case = Case::new("pftrace", true);
    case.scenario("many-threads 2 4").run().quiet();
    let readings = "select distinct clock_value from clock_snapshot where clock_id = 6";
    let [readings] = annotate_tests::trace::query(case.path("app"), [readings]);
    assert_eq!(
        Vec::from_iter(readings.iter().map(|row| &row["clock_value"])),
        [0]
    );
}
