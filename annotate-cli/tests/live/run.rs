//! `annotate run`.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use annotate_tests::trace::{Ending, Kind, Number, Trace};
use annotate_tests::{Outcome, Program, command_line, sleep, wait_until};

use crate::folder::{FORMATS, Folder};
use crate::host::{
    ANNOTATE, Host, PLUGIN, WATCHED, assert_has, child_of, launcher, send, text, tree,
};

pub(crate) fn run(folder: &Folder, flags: &str, scenario: &str) -> Program {
    launcher(folder, flags)
        .args(command_line(&*WATCHED))
        .args(scenario.split(' '))
}

/// In the script, `$0` is the program `watched`.
pub(crate) fn run_script(folder: &Folder, flags: &str, script: &str) -> Program {
    launcher(folder, flags).args(["sh", "-c", script, text(&WATCHED)])
}

/// Of the rows of a summary's table, the calls of that name.
#[track_caller]
pub(crate) fn calls(table: &str, name: &str) -> u64 {
    let mut rows = table
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()));
    let row = rows.find(|row| row.get(1) == Some(&name));
    row.unwrap_or_else(|| panic!("no {name} in {table}"))[2]
        .parse()
        .unwrap()
}

#[test]
fn workers_lose_nothing_however_they_end() {
    let folder = Folder::new();
    let outcome = run(&folder, "--pool-size 100k -o all.pftrace", "workers 30000").run();
    assert_has(&outcome.stderr, &["Summary of 4 processes"]);
    assert!(!outcome.stderr.contains("left out"), "{outcome}");
    assert_eq!(
        (calls(&outcome.stderr, "tick"), &*outcome.stdout),
        (90_000, "")
    );
    let trace = Trace::read(folder.join("all.pftrace"));
    assert_eq!(trace.processes.len(), 4);
    assert!(!trace.only("parent").unfinished);
    for last in ["_exit", "SIGTERM", "SIGKILL"].map(|name| trace.only(name)) {
        assert!(last.unfinished);
        assert_eq!(
            trace.named("tick").filter(|it| it.pid == last.pid).count(),
            30_000
        );
    }
    assert_eq!(folder.names(), ["all.pftrace"]);
}

#[test]
fn threads_that_outrun_the_launcher_wait_for_it() {
    let outcome = run(&Folder::new(), "--pool-size 200k", "ticks 100000 4").run();
    assert_eq!(calls(&outcome.stderr, "tick"), 400_000);
}

#[test]
fn run_says_how_long_threads_have_waited_for_it() {
    let folder = Folder::new();
    let mut host = Host::start(run(&folder, "--pool-size 100k", "paced 200000 1e9"));
    send(host.pid(), libc::SIGSTOP);
    host.say("go");
    sleep(500);
    send(host.pid(), libc::SIGCONT);
    host.0.read_line();
    assert_has(&host.0.wait().stderr, &["threads waited", "--pool-size"]);
}

#[test]
fn a_hundred_short_processes_are_all_there() {
    let script = "for i in $(seq 100); do \"$0\" ticks 7 1; done";
    let outcome = run_script(&Folder::new(), "--pool-size 1M", script).run();
    assert_has(&outcome.stderr, &["Summary of 100 processes"]);
    assert_eq!(calls(&outcome.stderr, "tick"), 700);
}

#[test]
fn the_trace_is_what_convert_makes_of_the_recorders_own() {
    for format in FORMATS {
        let folder = Folder::new();
        let program = run(&folder, &format!("-o run.{format}"), "tour");
        program.env("ANNOTATE_TRACE", "own.pftrace").run();
        folder.answer(&format!("convert own.pftrace -o converted.{format}"));
        let read = |name| Trace::read(folder.join(format!("{name}.{format}")));
        let untimed = |mut trace: Trace| {
            for slice in &mut trace.slices {
                (slice.start, slice.end) = (0, None);
            }
            (trace.slices, trace.threads, trace.processes)
        };
        let trace = read("run");
        assert_eq!(
            (trace.only("query").kind, trace.only("query").depth),
            (Kind::StartEnd, 1)
        );
        assert_eq!(trace.parent_of(trace.only("part 1")).name, "tour");
        assert_eq!(trace.samples[0].value, Number::Float(2.5));
        assert_eq!(untimed(trace), untimed(read("converted")));
    }
}

#[test]
#[ignore = "needs Perfetto: run scripts/real-tools"]
fn perfetto_loads_the_trace_of_a_tree_of_processes() {
    let folder = Folder::new();
    let script = format!(
        "\"$0\" workers 100; \"$0\" exec; \"$0\" plugin {} 5; true",
        text(&PLUGIN)
    );
    for format in FORMATS {
        run_script(&folder, &format!("-o all.{format}"), &script).run();
        let path = folder.join(format!("all.{format}"));
        let trace = Trace::load_in_perfetto(&path);
        assert_eq!(
            (trace.processes.len(), trace.counts()),
            (6, Trace::read(&path).counts())
        );
    }
}

#[test]
fn the_copies_in_a_process_nest_exactly() {
    let folder = Folder::new();
    run(
        &folder,
        "-o out.pftrace",
        &format!("plugin {} 500", text(&PLUGIN)),
    )
    .run_unchecked();
    assert_eq!(
        folder.rows("report --tree out.pftrace", "path,calls"),
        [
            "main|1",
            "main > host|500",
            "main > host > plugin_work|500",
            "main > host > plugin_work > item|50000"
        ]
    );
    let trace = Trace::stream(folder.join("out.pftrace"), Ending::Complete, |_, slice| {
        assert!(slice.fields.is_empty(), "{slice:?} is split");
    });
    assert_eq!((trace.processes.len(), trace.threads.len()), (1, 1));
}

#[test]
fn a_range_that_is_open_at_exec_holds_nothing_of_the_next_program() {
    let folder = Folder::new();
    assert_has(
        &run(&folder, "-o out.json", "exec").run().stderr,
        &["Summary of second, pid"],
    );
    let trace = Trace::read(folder.join("out.json"));
    assert!(trace.only("before exec").unfinished);
    assert!(trace.only("before exec").end.unwrap() <= trace.only("tour").start);
}

#[test]
fn the_streams_and_the_exit_status_are_the_commands() {
    let folder = Folder::new();
    let outcome = run_script(&folder, "", "\"$0\" ticks 5 1; echo out; exit 7").run_unchecked();
    assert_eq!(
        (outcome.status.code(), &*outcome.stdout),
        (Some(7), "out\n")
    );
    let crashed = run(&folder, "", "crash 3").run_unchecked();
    assert_eq!(
        (crashed.status.signal(), crashed.status.core_dumped()),
        (Some(libc::SIGABRT), false)
    );
    assert_eq!(calls(&crashed.stderr, "culprit"), 1);
    let missing = folder.command("run ./missing --help").run_unchecked();
    assert_eq!(
        missing.one_message(&["cannot run ./missing"]).status.code(),
        Some(127)
    );
    let plain = launcher(&folder, "-o out.json").arg("true").run();
    plain.one_message(&["no process had annotate in it"]);
    assert!(!folder.join("out.json").exists());
    folder.write("out.json", "old");
    assert_has(
        &folder.run("run -o out.json true").stderr,
        &["out.json is still that of an earlier run"],
    );
}

#[test]
fn the_command_gets_the_signals_and_descriptors_that_it_would_have_had() {
    let state = |launcher: &str| {
        let script = format!(
            "trap '' HUP PIPE; {launcher} grep -E '^Sig(Blk|Ign)' /proc/self/status; {launcher} ls /proc/self/fd"
        );
        Program::tool("sh").args(["-c", &script]).run().stdout
    };
    assert_eq!(state(&format!("{ANNOTATE} run --")), state(""));
}

#[test]
fn a_signal_reaches_the_command_and_the_summary_still_comes() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1] {
        let folder = Folder::new();
        let launcher = folder.command("run -o out.json -- env --default-signal");
        let host = Host::start(launcher.args([text(&WATCHED), "hang"]));
        send(host.pid(), signal);
        wait_until("the trace is there", || folder.join("out.json").exists());
        let outcome = host.0.wait();
        assert_eq!(outcome.status.signal(), Some(signal), "{outcome}");
        assert_eq!(calls(&outcome.stderr, "worker"), 4);
    }
}

#[test]
fn ctrl_c_is_passed_on_to_a_command_that_has_its_own_process_group() {
    let mut options = fs::File::options();
    options.read(true).write(true).custom_flags(libc::O_NOCTTY);
    let mut keyboard = options.open("/dev/ptmx").unwrap();
    let mut number: libc::c_uint = 0;
    // SAFETY: the descriptor is a new terminal's.
    assert_eq!(unsafe { libc::unlockpt(keyboard.as_raw_fd()) }, 0);
    // SAFETY: the request writes one `c_uint`.
    unsafe { libc::ioctl(keyboard.as_raw_fd(), libc::TIOCGPTN, &raw mut number) };
    // The first `setsid` gives the launcher the terminal, and the second takes the command off it.
    let script = format!(
        "setsid --ctty env --default-signal \"$0\" run -- setsid \"$1\" hang </dev/pts/{number}; echo $?"
    );
    let shell = Program::tool("sh").args(["-c", &script, ANNOTATE, text(&WATCHED)]);
    let mut running = shell.spawn();
    assert_eq!(running.read_line(), "ready");
    keyboard.write_all(b"\x03").unwrap();
    let outcome = running.wait();
    assert_eq!(outcome.stdout, format!("{}\n", 128 + libc::SIGINT));
    assert_eq!(calls(&outcome.stderr, "worker"), 4);
}

#[test]
fn a_process_that_cannot_make_its_pool_is_noted() {
    let folder = Folder::new();
    let without_pool = "(ulimit -f 1; \"$0\" ticks 7 1 2>/dev/null)";
    let note = ["the events of watched ", "(no pool: file too large)"];
    let alone = run_script(&folder, "", without_pool).run();
    assert_has(&alone.stderr, &note);

    let script = format!("{without_pool}; {without_pool}; \"$0\" ticks 5 1");
    let outcome = run_script(&folder, "-o out.pftrace", &script).run();
    assert_eq!(calls(&outcome.stderr, "tick"), 5);
    let in_trace = Trace::read(folder.join("out.pftrace")).left_out.concat();
    for told in [outcome.stderr, in_trace] {
        assert_has(&told, &[note[0], note[1], "and of 1 more are left out"]);
    }
}

pub(crate) fn launchers_folder(pid: u32) -> PathBuf {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap();
    let environment = String::from_utf8_lossy(&environment);
    let mut variables = environment.split('\0');
    variables
        .find_map(|it| it.strip_prefix("ANNOTATE_RUN="))
        .unwrap()
        .into()
}

#[test]
fn nothing_is_left_behind() {
    let folder = Folder::new();
    let host = Host::start(run(&folder, "", "serve").env("TMPDIR", folder.path()));
    let own = launchers_folder(child_of(host.pid()));
    assert!(own.is_dir());
    assert!(host.0.wait().status.success());
    assert!(!own.exists() && folder.names().is_empty());
}

#[test]
fn the_program_runs_on_if_the_launcher_dies_and_the_next_one_clears_up() {
    let folder = Folder::new();
    let mut host = Host::start(run(
        &folder,
        "--pool-size 100k -o out.json",
        "paced 200000 1e9",
    ));
    let abandoned = launchers_folder(child_of(host.pid()));
    send(host.pid(), libc::SIGKILL);
    host.say("go");
    host.0.read_line();
    wait_until("it is idle", || !host.is_heard());
    assert_eq!(host.0.wait().stdout, "");
    assert_eq!(folder.names(), [""; 0]);
    folder.run("run true");
    assert!(!abandoned.exists());
}

#[test]
fn descendants_that_outlive_the_command_are_named_and_run_on() {
    let folder = Folder::new();
    let script = "exec 3<&0; \"$0\" serve <&3 & while ! [ -e go ]; do sleep 0.01; done";
    let mut host = Host::start(run_script(&folder, "-o out.pftrace", script));
    folder.write("go", "");
    wait_until("the trace is there", || folder.join("out.pftrace").exists());
    wait_until("the survivor is idle", || !host.is_heard());
    let outcome = host.0.wait();
    assert!(outcome.status.success());
    assert_has(&outcome.stderr, &["outlived by watched ", "left running"]);
    let trace = Trace::read(folder.join("out.pftrace"));
    assert_has(&trace.left_out.concat(), &["after the command ended"]);

    let unannotated = run_script(&folder, "", "sleep 3 >/dev/null 2>&1 &").run();
    assert_has(
        &unannotated.stderr,
        &["outlived by some of its descendants"],
    );
    let brief = run_script(&folder, "", "(sleep 0.1; \"$0\" ticks 5 1) &").run();
    assert_eq!(calls(&brief.stderr, "tick"), 5);
}

#[test]
fn the_path_is_filled_in_and_checked_before_the_command_starts() {
    let folder = Folder::new();
    run(&folder, "-o %h-%q{JOB}-%%.json", "tour")
        .env("JOB", "7")
        .run();
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let expected = [format!("{}-7-%.json", host.trim())];
    assert_eq!(folder.names(), expected);
    for (path, cause) in [
        ("%q{UNSET}.json", "UNSET is not set"),
        ("$RANK/out.json", "write %q{VAR}"),
        ("/proc/missing/out.json", "cannot write"),
        ("out.txt", "expected .pftrace"),
    ] {
        folder.refuses(&format!("run -o {path} -- touch started"), &[cause]);
    }
    assert_eq!(folder.names(), expected);
}

#[test]
fn launchers_with_one_path_replace_an_old_trace_but_not_each_others() {
    for folder in [Folder::new(), Folder::with("out.json", "old")] {
        let hosts = [(); 3].map(|()| Host::start(run(&folder, "-o out.json", "hang")));
        for host in hosts {
            assert!(host.0.wait().status.success());
        }
        assert_eq!(folder.names().len(), 3);
        assert_eq!(folder.rows("report .", "name,calls")[0], "worker|12");
    }
}

#[test]
fn a_summary_needs_no_temporary_file() {
    let folder = Folder::new();
    let program = run(&folder, "--pool-size 100k", "ticks 50000 1");
    let outcome = program.env("TMPDIR", folder.join("missing")).run();
    assert_eq!(calls(&outcome.stderr, "tick"), 50_000);
    let is_trouble = |line: &str| line.starts_with("annotate: ") && !line.contains("waited");
    assert!(!outcome.stderr.lines().any(is_trouble), "{outcome}");
}

/// The calls of `tick` in the summary, and the events that a note counts as past the spool's end.
#[track_caller]
fn kept_and_refused(stderr: &str) -> (u64, u64) {
    let (before, _) = stderr
        .split_once(" events after the temporary file")
        .expect("a note");
    let refused = before.rsplit(' ').next().unwrap().parse().unwrap();
    (calls(stderr, "tick"), refused)
}

#[test]
fn a_tmpdir_that_is_missing_costs_nothing() {
    let folder = Folder::new();
    let program = run(&folder, "-o out.pftrace", "ticks 50000 1");
    program.env("TMPDIR", folder.join("missing")).run();
    assert_eq!(folder.rows("report out.pftrace", "calls"), ["50000"]);
}

#[test]
#[ignore = "needs unshare: run scripts/real-tools"]
fn a_recording_ends_while_its_disk_has_room_for_the_trace_and_for_the_command() {
    for (variables, out, pool) in [
        ("-u TMPDIR", "small/out.json", "100k"),
        ("TMPDIR=small", "out.json", "100k"),
        ("-u TMPDIR", "small/out.json", "16M"),
    ] {
        let folder = Folder::new();
        let script = format!(
            r#"mkdir small && mount -t tmpfs -o size=8m tmpfs small &&
            env {variables} "$0" run --pool-size {pool} -o {out} -- sh -c \
                '"$0" ticks 10 1 && kill -STOP $PPID && {{ (sleep 1; kill -CONT $PPID) & }} && "$0" ticks 399990 1 && wait && sleep 0.3 && head -c 3500000 /dev/zero >small/own && rm small/own' "$1" &&
            "$0" report {out} 2>/dev/null"#
        );
        let unshare = Program::tool("unshare").args(["-rm", "sh", "-c", &script, ANNOTATE]);
        let outcome = unshare.arg(text(&WATCHED)).current_dir(folder.path()).run();
        assert_has(&outcome.stderr, &["too little is free in", "small"]);
        let (kept, refused) = kept_and_refused(&outcome.stderr);
        assert_eq!(
            (calls(&outcome.stdout, "tick"), kept + refused),
            (kept, 400_000)
        );
    }
}

fn under_a_limit_on_files(folder: &Folder, out: &str) -> Outcome {
    let script = format!(
        "ulimit -f 4000; exec {ANNOTATE} run --pool-size 100k -o {out} -- \"$0\" ticks 200000 1"
    );
    let shell = Program::tool("sh").args(["-c", &script, text(&WATCHED)]);
    shell.current_dir(folder.path()).run_unchecked()
}

#[test]
fn when_the_spool_can_take_no_more_the_command_runs_on_and_the_loss_is_counted() {
    let folder = Folder::new();
    let outcome = under_a_limit_on_files(&folder, "out.pftrace.gz");
    assert_has(&outcome.stderr, &["File too large", "cut short"]);
    let (kept, refused) = kept_and_refused(&outcome.stderr);
    assert!(kept > 0 && kept + refused == 200_000, "{outcome}");
    let rows = folder.rows("report out.pftrace.gz", "calls");
    assert_eq!(rows, [kept.to_string()]);
}

#[test]
fn a_trace_that_cannot_be_written_whole_leaves_its_beginning() {
    let folder = Folder::new();
    let outcome = under_a_limit_on_files(&folder, "out.json");
    assert_has(&outcome.stderr, &["File too large", "partial-out.json"]);
    assert_eq!(outcome.status.code(), Some(2));
    assert_eq!(folder.names(), ["partial-out.json"]);
    assert!(calls(&folder.run("report partial-out.json").stdout, "tick") > 5000);
}

#[test]
fn a_lock_that_the_launcher_has_inherited_stays_held() {
    let folder = Folder::new();
    let script = format!("exec \"$0\" lock-and-exec {ANNOTATE} run -- \"$0\" hang");
    let shell = Program::tool("sh").args(["-c", &script, text(&WATCHED)]);
    let host = Host::start(shell.current_dir(folder.path()));
    let stdin = format!("/proc/{}/fd/0", host.pid());
    wait_until("it has closed its pipes", || {
        fs::read_link(&stdin).unwrap().ends_with("null")
    });
    sleep(100);
    let file = fs::File::options().write(true).open(folder.join("lock"));
    // SAFETY: the descriptor is open.
    let result = unsafe { libc::lockf(file.as_ref().unwrap().as_raw_fd(), libc::F_TEST, 0) };
    host.0.wait();
    assert_eq!(result, -1);
}

#[test]
fn the_dynamic_names_of_all_processes_share_one_limit() {
    let script = r#"for first in 0 6000; do "$0" names $first 6000; done"#;
    let told = run_script(&Folder::new(), "", script).run().stderr;
    assert_has(&told, &["past 10000 rows"]);
    assert_eq!(calls(&told, "(other)"), 2000);
}

#[test]
fn a_program_that_runs_itself_again_has_one_row() {
    for flags in ["", "-o out.pftrace"] {
        let folder = Folder::new();
        let outcome = run(&folder, flags, "stages 40").run();
        assert_has(&outcome.stderr, &["Summary of watched, pid"]);
        assert_eq!(calls(&outcome.stderr, "stage"), 40);
        if !flags.is_empty() {
            assert_eq!(tree(&folder), ["stage|40"]);
        }
    }
}

#[test]
fn the_summary_is_the_same_with_a_trace_and_without() {
    let script = format!(
        "\"$0\" tour; sleep 2; \"$0\" workers 100; \"$0\" plugin {} 5; true",
        text(&PLUGIN)
    );
    for (flags, has_tour, has_ticks) in [
        ("", true, true),
        ("--from 1900ms", false, true),
        ("--to 1900ms", true, false),
        ("--domains db,plugin,typo", false, false),
    ] {
        let answer = |flags: &str| {
            let stderr = run_script(&Folder::new(), flags, &script).run().stderr;
            let lines = stderr.lines().filter(|line| !line.contains("wrote out"));
            let start = |line: &str| Vec::from_iter(line.split_whitespace().take(3)).join(" ");
            BTreeSet::from_iter(lines.map(start))
        };
        let (alone, with_trace) = (answer(flags), answer(&format!("{flags} -o out.pftrace")));
        assert_eq!(alone, with_trace);
        let has = ["default tour 1", "default tick 300"].map(|row| alone.contains(row));
        assert_eq!(has, [has_tour, has_ticks], "{flags}: {alone:?}");
    }
}

#[test]
fn a_leak_of_pushes_costs_only_the_deepest_ranges() {
    let outcome = run(&Folder::new(), "", "leak 40000").run();
    assert_eq!(calls(&outcome.stderr, "leaked"), 32_768);
    assert_has(&outcome.stderr, &["ranges deeper than 32768 are left out"]);
}

#[test]
fn a_tool_can_attach_beside_the_launcher() {
    let folder = Folder::new();
    let host = Host::start(run(&folder, "", "serve"));
    let words = format!("record -d 500ms -p {}", child_of(host.pid()));
    let attached = calls(&folder.run(&words).stdout, "handle");
    sleep(50);
    assert!(calls(&host.0.wait().stderr, "handle") > attached);
}

#[test]
#[ignore = "needs Open MPI: run scripts/real-tools"]
fn each_rank_under_mpirun_has_a_launcher_and_a_trace() {
    let folder = Folder::new();
    let flags = "--allow-run-as-root --oversubscribe --host localhost -n 4 \
                 --mca btl self,vader --mca oob_tcp_if_include lo";
    let outcome = Program::tool("mpirun")
        .args(flags.split_whitespace())
        .args([
            ANNOTATE,
            "run",
            "-o",
            "rank%q{OMPI_COMM_WORLD_RANK}.pftrace",
            "--",
        ])
        .args([text(&WATCHED), "ticks", "5000", "2"])
        .current_dir(folder.path())
        .run();
    assert_eq!(
        outcome.stderr.matches("Summary of watched (rank ").count(),
        4
    );
    assert_eq!(
        folder.names(),
        [0, 1, 2, 3].map(|rank| format!("rank{rank}.pftrace"))
    );
    let mut rows = folder.rows("report --by process .", "rank,name,calls");
    rows.sort();
    assert_eq!(rows, [0, 1, 2, 3].map(|rank| format!("{rank}|tick|10000")));
}

#[test]
fn out_gets_its_folder_and_keeps_its_permissions() {
    let folder = Folder::new();
    let (path, private) = (
        folder.join("traces/0.json"),
        fs::Permissions::from_mode(0o600),
    );
    run(&folder, "-o traces/0.json", "ticks 1 1").run();
    fs::set_permissions(&path, private).unwrap();
    run(&folder, "-o traces/0.json", "ticks 2 1").run();
    assert_eq!(folder.rows("report traces", "calls"), ["2"]);
    assert_eq!(
        fs::metadata(path).unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn a_folder_of_the_users_that_looks_like_a_launchers_stays() {
    let mut builder = tempfile::Builder::new();
    let builder = builder
        .prefix("annotate-run-")
        .permissions(fs::Permissions::from_mode(0o700));
    let own = builder.tempdir_in("/dev/shm").unwrap();
    for name in ["results.csv", "launcher"] {
        fs::write(own.path().join(name), "mine").unwrap();
    }
    Folder::new().run("run true");
    assert_eq!(fs::read_dir(own.path()).unwrap().count(), 2);
}

#[test]
fn survivors_beyond_the_limit_on_descriptors_are_all_there() {
    let script = r#"ulimit -n 20; exec "$0" run --pool-size 100k -- sh -c '
        for i in $(seq 30); do sleep 5 | "$0" hang >ready.$i 2>&1 & done
        for i in $(seq 30); do while ! [ -s ready.$i ]; do sleep 0.01; done; done' "$1""#;
    let folder = Folder::new();
    let shell = Program::tool("sh").args(["-c", script, ANNOTATE, text(&WATCHED)]);
    assert_has(
        &shell.current_dir(folder.path()).run().stderr,
        &["Summary of 30 processes"],
    );
}

#[test]
fn a_static_name_has_its_row_in_a_tree_that_is_full() {
    let folder = Folder::new();
    run(&folder, "-o out.pftrace", "items 21000").run();
    let callers = folder.rows("report out.pftrace --callers save", "path");
    assert_eq!(callers, ["save", "save > finish"]);
    assert_eq!(
        folder.rows("report out.pftrace --callers parse", "calls")[0],
        "21000"
    );
}
