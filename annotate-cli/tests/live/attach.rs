//! Attaching: to which builds, with what effect on the host, and each refusal.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use annotate_tests::{Build, Program, command_line, sleep, wait_until};

use crate::folder::Folder;
use crate::host::{Host, PLUGIN, WATCHED, assert_has, child_of, send, text, watched};

const SERVICE_TREE: [&str; 3] = ["handle", "handle > lookup", "handle > parse"];

/// Asserts that the tree of a short recording has these paths.
#[track_caller]
fn assert_records(pid: u32, paths: &[&str]) {
    let found = Folder::new().rows(&format!("top --tree -d 700ms -p {pid}"), "path");
    assert!(
        paths.iter().all(|path| found.iter().any(|it| it == path)),
        "{found:?}"
    );
}

fn assert_attaches_to(program: &Path) {
    let mut host = Host::start(Program::new(program).arg("serve"));
    assert!(!host.is_heard());
    assert_records(host.pid(), &SERVICE_TREE);
    wait_until("it is idle again", || !host.is_heard());
    host.end();
}

#[test]
fn a_stripped_program() {
    let build =
        Build::package("watched").args(["--config", "profile.dev.package.watched.strip=true"]);
    let program = build.bin("watched");
    let bytes = std::fs::read(&program).unwrap();
    assert!(!bytes.windows(7).any(|it| it == b".symtab"));
    assert_attaches_to(&program);
}

#[test]
#[ignore = "needs a static C library: run scripts/real-tools"]
fn a_static_program_at_a_fixed_address() {
    let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let build = Build::package("watched").args(["--target", &target]);
    let flags = "-C target-feature=+crt-static -C relocation-model=static";
    assert_attaches_to(&build.env("RUSTFLAGS", flags).bin("watched"));
}

/// A copy of `file` in `folder`, in which `patchelf` has had to move the notes and the headers.
fn patched(folder: &Folder, file: &Path) -> PathBuf {
    let copy = folder.join(file.file_name().unwrap().to_str().unwrap());
    let long_path = "/opt/env/lib:".repeat(1000);
    let patchelf = Program::tool("patchelf").args(["--set-rpath", &long_path, "--output"]);
    patchelf.arg(&copy).arg(file).run();
    copy
}

#[test]
#[ignore = "needs patchelf: run scripts/real-tools"]
fn a_program_and_a_library_that_patchelf_has_changed() {
    let folder = Folder::new();
    let program = Program::new(patched(&folder, &WATCHED)).arg("plugin-until-closed");
    let host = Host::start(program.arg(patched(&folder, &PLUGIN)));
    assert_records(host.pid(), &["host > plugin_work > item"]);
    host.end();
}

/// Here `patchelf` moves the ELF header too.
#[test]
#[ignore = "needs patchelf: run scripts/real-tools"]
fn a_program_at_a_fixed_address_that_patchelf_has_changed() {
    let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let build = Build::package("watched").args(["--target", &target]);
    let program = build.env("RUSTFLAGS", "-C relocation-model=static");
    assert_attaches_to(&patched(&Folder::new(), &program.bin("watched")));
}

#[test]
fn a_program_whose_main_thread_has_left() {
    let host = Host::start(watched("serve-without-main"));
    assert_records(host.pid(), &SERVICE_TREE);
    host.end();

    let host = Host::start(watched("serve-without-main").env("ANNOTATE_FLIGHT", "1"));
    let names = Folder::new().rows(&format!("stacks -p {}", host.pid()), "name");
    assert!(names.contains(&"without main".to_owned()), "{names:?}");
    host.end();
}

#[test]
fn a_program_and_its_deleted_cdylib_give_one_tree() {
    let folder = Folder::with("plugin.so", std::fs::read(&*PLUGIN).unwrap());
    let host = Host::start(watched("plugin-until-closed").arg(folder.join("plugin.so")));
    std::fs::remove_file(folder.join("plugin.so")).unwrap();
    assert_records(host.pid(), &["host > plugin_work > item"]);
    host.end();
}

#[test]
#[ignore = "needs unshare: run scripts/real-tools"]
fn a_program_in_other_pid_mount_and_time_namespaces() {
    let contained = |scenario| {
        let namespaces = "--map-root-user --pid --fork --mount-proc --time --monotonic 500000";
        let unshare = Program::tool("unshare").args(namespaces.split(' '));
        unshare.args(command_line(&*WATCHED)).arg(scenario)
    };
    let service = Host::start(contained("serve"));
    assert_records(child_of(service.pid()), &SERVICE_TREE);
    service.end();

    let hung = Host::start(contained("hang").env("ANNOTATE_FLIGHT", "1"));
    sleep(200);
    let lengths = Folder::new().rows(
        &format!("stacks -p {}", child_of(hung.pid())),
        "duration_ns",
    );
    assert_eq!(lengths.len(), 8);
    for length in lengths {
        assert!(
            (200_000_000..60_000_000_000_u64).contains(&length.parse().unwrap()),
            "{length}"
        );
    }
}

#[test]
fn an_allocator_that_is_annotated_under_its_lock_survives() {
    let host = Host::start(Program::new(
        Build::package("watched").bin("locked-allocator"),
    ));
    assert_records(host.pid(), &["refill"]);
    host.end();
}

/// One in `kill_one_in` tools is killed, at any moment of its life. Returns the longest time
/// that the host took to become idle again.
fn attach_again_and_again(times: u32, kill_one_in: u32) -> Duration {
    let mut longest = Duration::ZERO;
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(3));
    let mut host = Host::start(watched("busy"));
    sleep(300);
    let (idle_memory, idle_addresses) = (host.kib("RssAnon:"), host.kib("VmSize:"));
    for round in 0..times {
        let is_killed = round % kill_one_in == 1;
        let tool = match is_killed && random.bool() {
            true => folder.command(&format!("record -p {}", host.pid())).spawn(),
            false => host.attach(&folder, "record"),
        };
        sleep(random.u64(..20) + if is_killed { 0 } else { 40 });
        tool.signal(if is_killed {
            libc::SIGKILL
        } else {
            libc::SIGINT
        });
        let (outcome, left_at) = (tool.wait(), Instant::now());
        if is_killed {
            // Its request may be just about to get its answer.
            sleep(100);
        } else {
            assert!(outcome.status.success(), "{outcome}");
        }
        // The pool of a killed tool has filled several megabytes by the end of the lease.
        wait_until("the host is idle, and has freed the pool", || {
            !host.is_heard() && host.kib("RssAnon:") < idle_memory + 512
        });
        longest = longest.max(left_at.elapsed());
    }
    // Each of three threads may keep the addresses of the last pool that it wrote to.
    assert!(host.kib("VmSize:") < idle_addresses + 3 * 45_000);
    assert_eq!(host.end().stdout, "{2870}\n");
    longest
}

#[test]
fn attaching_leaves_a_busy_host_as_it_was() {
    attach_again_and_again(12, 4);
}

#[test]
#[ignore = "takes several minutes"]
fn a_thousand_attaches_leave_a_busy_host_as_it_was() {
    // The lease lasts 2 s.
    assert!(attach_again_and_again(1000, 20) < Duration::from_secs(3));
}

#[test]
fn a_second_tool_is_refused_and_the_first_loses_nothing() {
    let (folder, mut host) = (Folder::new(), Host::start(watched("paced 1000 1e6")));
    let first = host.attach(&folder, "record --format csv");
    for words in ["record", "top"] {
        folder.refuses(
            &format!("{words} -p {}", host.pid()),
            &["another", "ANNOTATE_FLIGHT=1"],
        );
    }
    host.say("go");
    host.0.read_line();
    first.signal(libc::SIGINT);
    let first = first.wait();
    // That it records, and the note that every attach gets.
    assert_eq!(first.stderr.lines().count(), 2, "{first}");
    assert!(first.stderr.contains("before the attach"), "{first}");
    assert_eq!(
        crate::folder::select(&first.stdout, "name,calls"),
        ["tick|1000"]
    );
}

#[test]
fn the_tool_after_a_killed_one_waits_for_its_turn() {
    let (folder, mut host) = (Folder::new(), Host::start(watched("serve")));
    for words in ["record", "top"] {
        let killed = host.attach(&folder, "record");
        killed.signal(libc::SIGKILL);
        killed.wait();
        let names = folder.rows(&format!("{words} -d 300ms -p {}", host.pid()), "name");
        assert!(names.contains(&"handle".to_owned()), "{words}: {names:?}");
        wait_until("it is idle again", || !host.is_heard());
    }
}

#[test]
fn a_tool_that_was_stopped_says_that_its_recording_ended() {
    let (folder, mut host) = (Folder::new(), Host::start(watched("serve")));
    let tool = host.attach(&folder, "record");
    sleep(500);
    send(tool.id(), libc::SIGSTOP);
    wait_until("the lease is over", || !host.is_heard());
    send(tool.id(), libc::SIGCONT);
    let outcome = tool.wait();
    assert_has(
        &outcome.stderr,
        &["has ended the recording", "are left out"],
    );
    assert_has(&outcome.stdout, &["handle"]);
}

#[test]
fn any_number_of_tools_follow_a_flight_recorder_even_where_attaching_is_declined() {
    let program = watched("serve").env("ANNOTATE_FLIGHT", "1");
    let (folder, host) = (
        Folder::new(),
        Host::start(program.env("ANNOTATE_ATTACH", "0")),
    );
    let words = format!("record -d 700ms -p {}", host.pid());
    for tool in [(); 3].map(|()| folder.command(&words).spawn()) {
        assert_has(&tool.wait().stdout, &["handle"]);
    }
}

#[test]
fn each_refusal_says_why_and_what_to_do() {
    let folder = Folder::new();
    let refuses = |program: Program, parts: &[&str]| {
        let host = Host::start(program);
        for words in ["record -o out.json", "top"] {
            folder.refuses(&format!("{words} -d 300ms -p {}", host.pid()), parts);
        }
        host.end();
    };
    let shell = Program::tool("sh").args(["-c", "echo ready; read line; true"]);
    refuses(shell, &["sh has no annotate in it", "give that one's id"]);
    let disabled = Build::package("watched").args(["--features", "annotate-core/disable"]);
    refuses(
        Program::new(disabled.bin("watched")).arg("serve"),
        &["neither `enable` nor `runtime`", "`disable`"],
    );
    refuses(
        watched("serve").env("ANNOTATE_ATTACH", "0"),
        &["ANNOTATE_ATTACH=0", "without that"],
    );
    refuses(
        watched("hang"),
        &["no annotated call since we asked", "ANNOTATE_FLIGHT=1"],
    );
    assert_eq!(folder.names(), [""; 0]);
}

/// The first protocol has the same words up to the flight recorder's pool.
#[test]
fn a_library_of_the_first_protocol_is_read_and_never_written() {
    let folder = Folder::new();
    let host = Host::start(watched("serve-as-version-1"));
    let words = format!("record -d 300ms -p {}", host.pid());
    folder.refuses(&words, &["too old", "rebuild it"]);
    host.end();

    let host = Host::start(watched("serve-as-version-1").env("ANNOTATE_FLIGHT", "1"));
    assert_records(host.pid(), &SERVICE_TREE);
    host.end();
}

#[test]
#[ignore = "needs unshare: run scripts/real-tools"]
fn a_tool_without_rights_is_told_how_to_get_them() {
    let host = Host::start(watched("undumpable"));
    for (user, advice) in [
        ("--map-user=1000", "sudo"),
        ("--map-root-user", "SYS_PTRACE"),
    ] {
        let tool = Program::tool("unshare")
            .arg(user)
            .arg(text(env!("CARGO_BIN_EXE_annotate").as_ref()));
        let outcome = tool
            .args(["record", "-p", &host.pid().to_string()])
            .run_unchecked();
        assert_eq!(
            outcome.one_message(&["its memory", advice]).status.code(),
            Some(2)
        );
    }
}
