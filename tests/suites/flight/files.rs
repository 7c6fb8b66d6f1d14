//! The flight recorder's file: its name, its life, and what must not harm its process.

use std::fs::{self, OpenOptions, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use annotate_tests::{PoolReader, Program, command_line};

use crate::events::{Events, PoolAt};
use crate::tool::Host;
use crate::{FLIGHT, go_on, scenario, start};

/// A temporary folder on tmpfs.
pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir_in("/dev/shm").unwrap())
    }

    pub(crate) fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn flying(&self, program: Program) -> Program {
        self.flying_as("app.flight", program)
    }

    fn flying_as(&self, name: &str, program: Program) -> Program {
        let program = program.current_dir(self.0.path());
        let program = program.env("ANNOTATE_FLIGHT", "100k");
        program.env("ANNOTATE_FLIGHT_FILE", self.join(name))
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        sorted(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()))
    }

    fn pid_in(&self, name: &str) -> u32 {
        let reader = PoolReader::open(&PoolAt::file(&self.join(name)));
        reader.unwrap().process().pid
    }
}

fn sorted(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut names = Vec::from_iter(names);
    names.sort();
    names
}

fn name_of(pid: u32) -> String {
    format!("app.{pid}.flight")
}

#[test]
fn only_an_exit_with_status_0_deletes_the_file() {
    for (how, stays) in [
        ("0", false),
        ("256", false),
        ("3", true),
        ("_exit", true),
        ("abort-at-exit", true),
    ] {
        let folder = Folder::new();
        let program = folder.flying(scenario("end").arg(how));
        program.run_unchecked().quiet();
        assert_eq!(folder.names().len(), usize::from(stays), "{how}");
        if stays {
            Events::in_file(&folder.join("app.flight")).only("last");
        }
    }
}

#[test]
fn the_file_is_its_owners_to_read_and_is_locked_while_its_process_lives() {
    let folder = Folder::new();
    let path = folder.join("new folder/app.flight");
    let running = start(scenario("end wait").env("ANNOTATE_FLIGHT_FILE", &path));
    let (pool, metadata) = (PoolAt::file(&path), fs::metadata(&path).unwrap());
    assert_eq!(metadata.permissions().mode() & 0o777, 0o400);
    // A page that the file did not have yet could fail to come, and raise `SIGBUS`.
    assert!(std::os::unix::fs::MetadataExt::blocks(&metadata) * 512 >= metadata.len());
    assert!(metadata.len() > 16 << 20 && pool.is_alive());
    assert_eq!(Events::snapshot(&pool).0.unfinished(), ["last"]);
    let through_memory = Events::snapshot(&Host::new(running.id()).flight_pool());
    assert_eq!(through_memory.0.unfinished(), ["last"]);
    running.signal(libc::SIGKILL);
    running.wait();
    assert!(!pool.is_alive());
}

#[test]
fn a_live_file_is_never_replaced_and_a_dead_one_moves_aside() {
    let folder = Folder::new();
    let dead = folder.flying(scenario("end 1")).run_unchecked().pid;
    let [first, second] = [(); 2].map(|()| start(folder.flying(scenario("end wait"))));
    assert_eq!(folder.pid_in("app.flight"), first.id());
    assert_eq!(folder.pid_in(&name_of(second.id())), second.id());
    assert_eq!(folder.pid_in(&name_of(dead)), dead);
    drop([first, second].map(|running| running.wait().quiet()));
    assert_eq!(folder.names(), [name_of(dead)]);
}

#[test]
fn the_newest_four_dead_files_stay_and_no_other_file_is_touched() {
    for pattern in ["app.%p.flight", "app.flight"] {
        let folder = Folder::new();
        let others = ["app.1.flight", "other.flight"].map(str::to_owned);
        fs::write(folder.join(&others[0]), "not a flight file").unwrap();
        let other = folder.flying_as(&others[1], scenario("end 1"));
        other.run_unchecked();
        let die = |_| {
            folder
                .flying_as(pattern, scenario("end 1"))
                .run_unchecked()
                .pid
        };
        let dead = Vec::from_iter((0..7).map(die));
        folder.flying_as(pattern, scenario("end 0")).run().quiet();
        let newest = dead[3..].iter().copied().map(name_of);
        assert_eq!(folder.names(), sorted(newest.chain(others)), "{pattern}");
    }
}

#[test]
fn healthy_workers_never_push_out_the_file_of_one_that_failed() {
    for (place, files) in [("outside", 2), ("inside", 4)] {
        for end in ["in-culprit", "in-request", "after-culprit", "status-3"] {
            // Nothing in such a file tells this death from a healthy worker's end.
            if (place, end) == ("inside", "after-culprit") {
                continue;
            }
            let folder = Folder::new();
            let program = folder.flying_as("app.%p.flight", scenario("workers"));
            let outcome = program.args([place, end]).run().quiet();
            let failed = name_of(outcome.stdout.trim().parse().unwrap());
            let names = folder.names();
            assert!(names.contains(&failed), "{place} {end}");
            assert_eq!(names.len(), files, "{place} {end}");
        }
    }
}

#[test]
fn healthy_workers_that_end_together_leave_one_file() {
    let folder = Folder::new();
    folder.flying(scenario("workers-together")).run().quiet();
    assert_eq!(folder.names().len(), 1);
}

#[test]
fn a_file_or_a_link_that_is_in_the_way_is_left_alone() {
    let folder = Folder::new();
    fs::write(folder.join("notes"), "mine").unwrap();
    std::os::unix::fs::symlink("notes", folder.join("link")).unwrap();
    for name in ["notes", "link"] {
        let pid = folder
            .flying_as(name, scenario("end 1"))
            .run_unchecked()
            .quiet()
            .pid;
        assert_eq!(folder.pid_in(&format!("{name}.{pid}")), pid);
        assert_eq!(fs::read_to_string(folder.join(name)).unwrap(), "mine");
    }
}

#[test]
fn children_have_files_of_their_own_from_their_first_events() {
    let folder = Folder::new();
    let running = start(folder.flying_as("app.%p.flight", scenario("family")));
    let open_in = |name: String| Events::in_file(&folder.join(name)).unfinished().join(" ");
    let open = sorted(folder.names().into_iter().map(open_in));
    assert_eq!(open, ["before exec", "child", "last", "parent"]);
    let parent = Events::in_file(&folder.join(name_of(running.id())));
    assert_eq!(
        Vec::from_iter(parent.counts()),
        [("parent", 1), ("tick", 10)]
    );
    running.wait().quiet();
    assert_eq!(folder.names().len(), 3);
}

#[test]
fn a_child_of_a_bare_clone_writes_nothing_to_its_parents_file() {
    let folder = Folder::new();
    let _running = start(folder.flying(scenario("bare-clone")));
    let events = Events::in_file(&folder.join("app.flight"));
    assert_eq!(
        Vec::from_iter(events.counts()),
        [("parent", 1), ("tick", 10)]
    );
}

#[test]
fn noise_holes_and_removal_do_not_harm_the_process() {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(1));
    let running = start(folder.flying(scenario("busy 3 1000")));
    let path = folder.join("app.flight");
    fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    let file = OpenOptions::new().write(true).open(&path).unwrap();
    let mut noise = vec![0; file.metadata().unwrap().len() as usize];
    for round in 0..100 {
        match round % 4 {
            0 => noise.fill(0),
            1 => noise.fill(0xff),
            _ => random.fill(&mut noise),
        }
        file.write_all_at(&noise, 0).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    let punch = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    let number = std::os::fd::AsRawFd::as_raw_fd(&file);
    // SAFETY: the descriptor is open.
    assert_eq!(unsafe { libc::fallocate(number, punch, 0, 1 << 20) }, 0);
    fs::remove_file(&path).unwrap();
    fs::write(&path, "another file").unwrap();
    assert!(running.wait().quiet().status.success());
    assert_eq!(fs::read_to_string(path).unwrap(), "another file");
}

/// The program says why it has no file, and keeps its events all the same.
#[track_caller]
fn assert_uses_private_memory(program: Program, cause: &str) {
    let mut running = start(program);
    let (events, _) = Events::snapshot(&Host::new(running.id()).flight_pool());
    assert_eq!(events.unfinished(), ["last"]);
    go_on(&mut running);
    let outcome = running.wait().one_message(&[cause, "private memory"]);
    assert!(outcome.status.success());
}

#[test]
fn a_file_that_would_harm_the_process_is_not_made() {
    let folder = Folder::new();
    let elsewhere = scenario("end wait").env("ANNOTATE_FLIGHT_FILE", "/proc/app.flight");
    assert_uses_private_memory(elsewhere, "not on tmpfs");
    assert_uses_private_memory(folder.flying_as(".", scenario("end wait")), "directory");
    let limited = Program::tool("sh").args(["-c", r#"ulimit -f 10; exec "$@""#, "sh"]);
    let limited = limited.args(command_line(FLIGHT)).args(["end", "wait"]);
    assert_uses_private_memory(folder.flying(limited), "too large");
    assert_eq!(folder.names(), [""; 0]);
}

#[test]
#[ignore = "needs `unshare`, and the right to make namespaces"]
fn a_full_tmpfs_raises_no_signal() {
    let folder = Folder::new();
    let script = r#"mount -t tmpfs -o size=64k none . && exec "$@""#;
    let unshare = Program::tool("unshare").args(["--user", "--map-root-user", "--mount"]);
    let program = unshare
        .args(["sh", "-c", script, "sh"])
        .args(command_line(FLIGHT));
    assert_uses_private_memory(folder.flying(program.args(["end", "wait"])), "No space");
}

/// Runs `script` on a tmpfs of Docker's size, which three flight files would fill. `"$@"` is the
/// program. Returns the lines that it prints, and then the names of the files that are left.
fn on_a_small_tmpfs(script: &str) -> Vec<String> {
    let script = format!(r#"mount -t tmpfs -o size=64m none "$0" && cd "$0" && {script} && ls"#);
    let folder = Folder::new();
    let unshare = Program::tool("unshare").args(["--user", "--map-root-user", "--mount"]);
    let program = unshare.args(["sh", "-c", &script]).arg(folder.join(""));
    let program = program.args(command_line(FLIGHT));
    let outcome = program.env("ANNOTATE_FLIGHT_FILE", "app.%p.flight").run();
    outcome.quiet().stdout.lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs `unshare`, and the right to make namespaces"]
fn dead_files_leave_most_of_a_small_tmpfs_to_the_program() {
    let script = r#"for status in 1 1 1 1 1 1 1 1 0; do "$@" end $status; done; du -sm ."#;
    let lines = on_a_small_tmpfs(script);
    let (mebibytes, _) = lines[0].split_once('\t').unwrap();
    assert!((1..=16).contains(&mebibytes.parse().unwrap()), "{lines:?}");
    for place in ["outside", "inside"] {
        for end in ["in-culprit", "after-culprit"] {
            let lines = on_a_small_tmpfs(&format!(r#""$@" workers {place} {end}"#));
            let crashed = name_of(lines[0].parse().unwrap());
            // Inside `worker N`, it ends as the healthy ones do.
            let is_told_apart = (place, end) != ("inside", "after-culprit");
            assert_eq!(
                lines[1..].contains(&crashed),
                is_told_apart,
                "{place} {end}"
            );
        }
    }
}
