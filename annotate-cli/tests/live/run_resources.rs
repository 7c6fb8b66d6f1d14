//! What `annotate run` takes from the program and from the system, and what it does with little.

use std::collections::BTreeSet;
use std::fs;

use annotate_tests::trace::Trace;
use annotate_tests::{Outcome, Program, nvtx_tool, sleep, wait_until};

use crate::folder::{FORMATS, Folder};
use crate::host::{
    ANNOTATE, Host, NVTX_VARIABLE, WATCHED, assert_has, child_of, folder_with_copies, send, text,
    watched,
};
use crate::run::{calls, launchers_folder, run, run_script};

/// Runs a script in new namespaces. In it, `$0` is the program `watched`, and `$1` the command.
fn unshared(folder: &Folder, namespaces: &str, script: &str) -> Outcome {
    let unshare = Program::tool("unshare").args(namespaces.split(' '));
    let shell = unshare.args(["sh", "-ec", script, text(&WATCHED), ANNOTATE]);
    let shell = shell.env(NVTX_VARIABLE, nvtx_tool());
    shell.current_dir(folder.path()).run()
}

#[track_caller]
fn assert_whole(outcome: &Outcome, ticks: u64) {
    assert_eq!(calls(&outcome.stderr, "tick"), ticks);
    assert!(!outcome.stderr.contains("left out"), "{outcome}");
}

#[test]
#[ignore = "needs unshare: run scripts/real-tools"]
fn a_small_dev_shm_stays_the_programs() {
    let script = r#"mount -t tmpfs -o size=64m tmpfs /dev/shm; "$1" run -- "$0" fill-shm 4 63"#;
    let outcome = unshared(&Folder::new(), "-rm", script);
    assert_eq!(calls(&outcome.stderr, "generation"), 5);
}

#[test]
#[ignore = "needs unshare: run scripts/real-tools"]
fn pools_come_through_a_long_path_from_another_network_and_with_no_proc() {
    let long = format!(
        r#"mount -t tmpfs -o ro tmpfs /dev/shm; export TMPDIR="$PWD/{}"; mkdir "$TMPDIR"
        "$1" run --pool-size 100k -- unshare -n "$0" brief 20000"#,
        "long".repeat(30)
    );
    assert_whole(&unshared(&Folder::new(), "-rm", &long), 20_000);

    let script = r#"mount -t tmpfs tmpfs /proc; "$1" run --pool-size 100k -- "$0" brief 20000"#;
    assert_whole(&unshared(&Folder::new(), "-rm", script), 20_000);
}

#[test]
#[ignore = "needs unshare: run scripts/real-tools"]
fn sandboxes_whose_processes_have_one_id_stay_apart() {
    // Each is pid 2, and most share the tick of their start with another. All live at one time.
    let sandboxes = r#"mkfifo hold
        for i in $(seq 12); do unshare -rpf sh -c '"$0" hang <hold; :' "$0" >ready.$i & done
        exec 3>hold
        for i in $(seq 12); do until [ -s ready.$i ]; do sleep 0.01; done; done
        exec 3>&-; wait"#;
    let assert_apart = |folder: &Folder, source: &str| {
        let mut rows = folder.rows(&format!("report --by process {source}"), "name,calls");
        rows.retain(|row| row.starts_with("worker|"));
        assert_eq!(rows, ["worker|4"; 12], "{source}");
    };
    for format in FORMATS {
        let (folder, name) = (Folder::new(), format!("all.{format}"));
        let outcome = run_script(&folder, &format!("-o {name}"), sandboxes).run();
        assert_has(&outcome.stderr, &["Summary of 12 processes"]);
        assert_apart(&folder, &name);
    }
    for (variable, path) in [
        ("ANNOTATE_TRACE", "out/%p.pftrace"),
        ("ANNOTATE_TRACE", "out/app.json"),
        ("ANNOTATE_SUMMARY", "out/%p.json"),
    ] {
        let folder = Folder::new();
        let shell = Program::tool("sh").args(["-c", sandboxes, text(&WATCHED)]);
        shell.env(variable, path).current_dir(folder.path()).run();
        assert_apart(&folder, "out");
    }
}

#[test]
fn no_thread_of_5000_and_no_name_of_50_000_is_lost() {
    for flags in ["", "--pool-size 100k"] {
        let folder = Folder::new();
        let outcome = run(&folder, flags, "living-threads 5000 3").run();
        assert_whole(&outcome, 15_000);
        assert_eq!(calls(&outcome.stderr, "thread"), 5000);
    }
    let folder = Folder::new();
    run(&folder, "-o out.pftrace --pool-size 100k", "sites 50000").run();
    let trace = Trace::read(folder.join("out.pftrace"));
    let number = |name: &str| name.parse::<u32>().unwrap();
    let numbers = trace.slices.iter().map(|it| number(&it.name));
    assert!(BTreeSet::from_iter(numbers).into_iter().eq(0..50_000));
}

/// Its launcher is stopped. Then it starts 30 processes, one after the other, and makes the file
/// `done.N` after each.
fn thirty_under_stopped_launcher(folder: &Folder) -> Host {
    let script = r#"echo ready; read _
        for i in $(seq 30); do "$0" brief 7 2>/dev/null; : >done.$i; done"#;
    let mut host = Host::start(run_script(folder, "", script));
    send(host.pid(), libc::SIGSTOP);
    let status = format!("/proc/{}/status", host.pid());
    wait_until("it is stopped", || {
        fs::read_to_string(&status).unwrap().contains("(stopped)")
    });
    host.say("go");
    host
}

#[test]
fn new_processes_wait_for_a_launcher_that_is_behind() {
    let folder = Folder::new();
    let host = thirty_under_stopped_launcher(&folder);
    wait_until("the socket is full", || folder.join("done.9").exists());
    sleep(300);
    let (done, own) = (folder.names().len(), launchers_folder(child_of(host.pid())));
    let in_folder = fs::read_dir(own).unwrap().count();
    send(host.pid(), libc::SIGCONT);
    // The folder has the lock, the socket, and the link that names the first process.
    assert_eq!((done, in_folder), (9, 3));
    assert_whole(&host.0.wait(), 30 * 7);
}

#[test]
fn one_process_waits_for_a_stuck_launcher_and_all_that_give_up_are_counted() {
    let folder = Folder::new();
    let host = thirty_under_stopped_launcher(&folder);
    wait_until("all have run", || folder.join("done.30").exists());
    send(host.pid(), libc::SIGCONT);
    let told = host.0.wait().stderr;
    let note = "(no pool: the launcher was stuck) and of 20 more are left out";
    assert_has(&told, &["Summary of 9 processes", note]);
}

#[test]
fn a_process_runs_on_if_the_launcher_is_killed_while_it_waits() {
    let folder = Folder::new();
    let host = thirty_under_stopped_launcher(&folder);
    wait_until("the socket is full", || folder.join("done.9").exists());
    send(host.pid(), libc::SIGKILL);
    assert_eq!(host.0.wait().stderr, "");
    assert_eq!(folder.names().len(), 30);
}

#[test]
fn short_processes_that_start_together_are_all_there() {
    assert_whole(
        &run(&Folder::new(), "", "starts 400 20 brief 7").run(),
        2800,
    );
}

#[test]
fn a_forked_child_makes_the_pools_of_all_copies_before_its_first_range() {
    let pools_after = |words: &str| {
        let words = format!("copies a:range=x b:range=x fork {words} _exit");
        let maps = run(&folder_with_copies(), "", &words).run().stdout;
        let pools = maps
            .lines()
            .filter(|it| it.contains("/memfd:annotate-pool"));
        BTreeSet::from_iter(pools.map(|it| it.split_whitespace().nth(4))).len()
    };
    assert_eq!(pools_after("maps"), 0);
    assert_eq!(pools_after("main:push=outer maps"), 3);
    assert_eq!(pools_after("a:push=outer maps"), 3);
}

#[test]
fn the_other_end_of_a_pipe_sees_the_command_close_it() {
    // The command ends only after each neighbour has seen that.
    let command = "exec <&- >&- 3>&-; until [ -e in -a -e out -a -e third ]; do sleep 0.01; done";
    let script = r#"mkfifo fifo; (cat fifo; : >third) &
        (yes; : >in) | "$0" run -- sh -c "$1" 3>fifo | (cat; : >out)"#;
    let folder = Folder::new();
    let shell = Program::tool("sh").args(["-c", script, ANNOTATE, command]);
    shell.current_dir(folder.path()).run();
    assert_eq!(folder.names(), ["fifo", "in", "out", "third"]);
}

#[test]
fn a_program_that_reuses_all_descriptors_keeps_its_files_and_its_ranges() {
    let folder = Folder::new();
    let outcome = run(&folder, "--pool-size 1M", "reuse-descriptors 50000").run();
    assert_whole(&outcome, 100_000);
    assert_eq!(fs::read(folder.join("own")).unwrap(), b"");
}

#[test]
fn a_process_that_is_refused_a_memfd_runs_on_and_is_noted() {
    let outcome = run(&Folder::new(), "", "without-memfd").run();
    assert_eq!(calls(&outcome.stderr, "tick"), 1);
    assert_has(&outcome.stderr, &["(no pool: memfd_create: ", "left out"]);
}

#[test]
fn under_a_limit_on_addresses_the_program_keeps_nearly_all() {
    let size_in_mib = {
        let status = watched("take-addresses 0 1").run().stdout;
        kib(&status, "VmSize:") / 1024
    };
    let limit = (size_in_mib + 200 + 8) * 1024;
    let script = format!(r#"ulimit -v {limit}; "$0" take-addresses 500000 200"#);
    assert_whole(&run_script(&Folder::new(), "", &script).run(), 500_000);
}

/// One of the sizes in a process's `status`.
fn kib(status: &str, name: &str) -> u64 {
    let size = status.lines().find_map(|line| line.strip_prefix(name));
    size.unwrap().replace("kB", "").trim().parse().unwrap()
}

#[test]
#[ignore = "needs the right to lock memory"]
fn mlockall_fills_in_little_of_a_pool() {
    let alone = watched("lock-memory 300000").run().stdout;
    let launched = run(&Folder::new(), "", "lock-memory 300000").run();
    assert_whole(&launched, 300_000);
    let more = kib(&launched.stdout, "VmLck:") - kib(&alone, "VmLck:");
    assert!(more < 3 << 10, "{more} KiB");
}

#[test]
fn a_library_from_before_the_socket_gets_one_line() {
    let older = r#"LAUNCHER=$ANNOTATE_RUN ANNOTATE_RUN=0 "$0" older-library"#;
    for rest in ["true", r#""$0" brief 7"#] {
        let script = format!("{older}; {older}; {rest}");
        let told = run_script(&Folder::new(), "", &script).run().stderr;
        assert_eq!(
            told.matches("rebuild it) and of 1 more").count(),
            1,
            "{told}"
        );
    }
}
