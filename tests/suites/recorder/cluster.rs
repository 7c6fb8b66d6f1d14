//! The protobuf traces of many ranks, joined end to end, are one timeline.

use std::collections::BTreeSet;
use std::fs;

use annotate_tests::trace::{Number, Trace};
use annotate_tests::{Build, Program, command_line};

use crate::case::{Case, RECORDER, numbers, payload, scenario};
use crate::failure::run_unharmed;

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

/// What a launcher, given as `NAME PROCESSES`, sets for one of its processes.
fn variables_of(launcher: &str, rank: usize) -> Vec<(&'static str, String)> {
    let (name, size) = launcher.split_once(' ').unwrap();
    let (ranks, sizes): (&[_], &[_]) = match name {
        "export" => (&["RANK"], &[]),
        "pod" => (&["RANK"], &["WORLD_SIZE"]),
        "deepspeed" => (&["RANK", "LOCAL_RANK"], &["WORLD_SIZE"]),
        "torchrun" => (&["RANK", "LOCAL_RANK"], &["WORLD_SIZE", "LOCAL_WORLD_SIZE"]),
        "mpirun" => (
            &["OMPI_COMM_WORLD_RANK", "PMIX_RANK"],
            &["OMPI_COMM_WORLD_SIZE"],
        ),
        "mpiexec" => (&["PMI_RANK"], &["PMI_SIZE"]),
        "prterun" => (&["PMIX_RANK"], &[]),
        "sbatch" => (&["SLURM_PROCID"], &["SLURM_NTASKS"]),
        "srun" => (&["SLURM_PROCID"], &["SLURM_STEP_NUM_TASKS"]),
        "srun-pmi2" => (
            &["SLURM_PROCID", "PMI_RANK"],
            &["SLURM_STEP_NUM_TASKS", "PMI_SIZE"],
        ),
        "srun-pmix" => (&["SLURM_PROCID", "PMIX_RANK"], &["SLURM_STEP_NUM_TASKS"]),
        other => panic!("no launcher {other}"),
    };
    let ranks = ranks.iter().map(|name| (*name, rank.to_string()));
    ranks
        .chain(sizes.iter().map(|name| (*name, size.to_owned())))
        .collect()
}

#[test]
fn the_rank_is_the_inner_launchers() {
    for (outer, inner) in [
        ("export 1", "mpiexec 3"),
        ("export 1", "mpirun 3"),
        ("export 1", "srun 3"),
        ("pod 2", "mpiexec 2"),
        ("pod 2", "mpirun 16"),
        ("torchrun 1", "mpiexec 3"),
        ("prterun 1", "mpiexec 3"),
        ("mpirun 1", "mpiexec 3"),
        ("srun-pmix 4", "mpiexec 3"),
        ("srun-pmi2 4", "mpirun 2"),
        ("srun 4", "mpirun 2"),
        ("srun 4", "prterun 2"),
        ("sbatch 8", "mpiexec 2"),
        ("sbatch 8", "export 1"),
        ("srun 2", "torchrun 16"),
        ("srun-pmi2 8", "torchrun 2"),
        ("mpiexec 2", "torchrun 16"),
        ("mpirun 2", "deepspeed 2"),
        ("mpirun 2", "pod 16"),
    ] {
        let variables = [variables_of(outer, 0), variables_of(inner, 1)].concat();
        let program = scenario("work 1").env("ANNOTATE_SUMMARY", "stderr");
        let program = (variables.iter()).fold(program, |it, (name, value)| it.env(name, value));
        let table = run_unharmed(program).stderr;
        assert!(table.contains("(rank 1 on"), "{inner} in {outer}: {table}");
    }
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
