//! `annotate top`, and Ctrl-C as a real terminal sends it.

use std::time::{Duration, Instant};

use annotate_tests::{Program, sleep, wait_until};

use crate::folder::Folder;
use crate::host::{Host, WATCHED, assert_has, text, watched};

/// A shell in a tmux server of the test's own.
struct Terminal(Folder);

impl Terminal {
    /// Types `annotate` and these words.
    fn run(words: &str) -> Self {
        let terminal = Self(Folder::new());
        terminal.tmux(&["new-session", "-d", "-x", "100", "-y", "20", "sh"]);
        let line = format!("clear; {} {words}", env!("CARGO_BIN_EXE_annotate"));
        terminal.keys(&[&line, "Enter"]);
        terminal
    }

    fn command(&self) -> Program {
        let tmux = Program::tool("tmux").args(["-u", "-f", "/dev/null", "-S"]);
        tmux.arg(self.0.join("socket")).env_remove("TMUX")
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        self.command().args(arguments).run().stdout
    }

    fn keys(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    #[track_caller]
    fn wait_for(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + Duration::from_secs(30);
        loop {
            let screen = self.tmux(&["capture-pane", "-p"]);
            if is_wanted(&screen) {
                return screen;
            }
            assert!(Instant::now() < deadline, "the screen stays:\n{screen}");
            sleep(50);
        }
    }

    /// Waits for the title to have `title`, and the first column to be `names`.
    #[track_caller]
    fn wait_for_rows(&self, title: &str, names: &[&str]) -> String {
        self.wait_for(|screen| {
            let rows = screen.lines().skip(3).take_while(|line| !line.is_empty());
            screen.contains(title)
                && rows
                    .map(|row| row.split("  ").next())
                    .eq(names.iter().copied().map(Some))
        })
    }

    /// Shows that the shell has its terminal back, and how the command ended.
    #[track_caller]
    fn assert_status(&self, status: u8) {
        self.keys(&["echo status $?", "Enter"]);
        self.wait_for(|screen| {
            screen.contains("echo status") && screen.contains(&format!("status {status}\n"))
        });
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.command().arg("kill-server").run_unchecked();
    }
}

#[test]
fn without_a_terminal_it_prints_one_table() {
    let (folder, host) = (Folder::new(), Host::start(watched("serve")));
    let table = folder.run(&format!("top -d 700ms --domains serve -p {}", host.pid()));
    let table = table.one_message(&["before the attach"]).stdout;
    let names = table
        .lines()
        .map(|line| line.split_whitespace().nth(1).unwrap());
    assert_eq!(Vec::from_iter(names), ["name", "handle", "parse"]);
}

#[test]
fn a_range_that_was_open_before_counts_with_its_part_inside() {
    let (folder, host) = (
        Folder::new(),
        Host::start(watched("hang").env("ANNOTATE_FLIGHT", "1")),
    );
    sleep(1500);
    let began = Instant::now();
    let rows = folder.json(&format!("top -d 200ms -p {}", host.pid()));
    let longest = rows["rows"][0]["max_ns"].as_u64().unwrap();
    let watched = began.elapsed().as_nanos() as u64;
    assert!((200_000_000..watched).contains(&longest), "{rows}");
    assert_eq!(rows["rows"][0]["unfinished"], rows["rows"][0]["calls"]);
}

#[test]
#[ignore = "needs tmux: run scripts/real-tools"]
fn the_keys_sort_filter_and_show_the_tree() {
    let mut host = Host::start(watched("serve"));
    let terminal = Terminal::run(&format!("top -d 1s -p {}", host.pid()));
    let screen =
        terminal.wait_for_rows("the last 1.00 s, by total", &["handle", "lookup", "parse"]);
    assert_has(
        &screen,
        &[&format!("watched {}", host.pid()), "p99", "q quit"],
    );
    terminal.keys(&["Left"]);
    terminal
        .wait_for(|it| it.contains("by calls") && it.lines().nth(3).unwrap().starts_with("parse"));
    terminal.keys(&["t"]);
    terminal.wait_for_rows("by calls", &["handle", "├ parse", "└ lookup"]);
    terminal.keys(&["/", "D", "b", "q", "BSpace", "Enter"]);
    terminal.wait_for_rows("with \"Db\"", &["handle", "└ lookup"]);
    terminal.keys(&["t", "Space"]);
    let paused = terminal.wait_for_rows("(paused)", &["lookup"]);
    sleep(1500);
    terminal.wait_for(|screen| screen == paused);
    terminal.keys(&["Space", "Escape"]);

    // A call that outlasts the window stays in view.
    host.say("6000");
    sleep(3500);
    let stuck = terminal.wait_for_rows("by calls", &["handle", "lookup"]);
    assert_has(stuck.lines().nth(4).unwrap(), &["lookup", " 1 ", "1.00 s"]);
    terminal.keys(&["q"]);
    terminal.wait_for(|screen| !screen.contains("q quit"));
    terminal.assert_status(0);
    wait_until("the host is idle", || !host.is_heard());
}

#[test]
#[ignore = "needs tmux: run scripts/real-tools"]
fn the_end_of_the_process_gives_the_terminal_back() {
    let host = Host::start(watched("serve"));
    let terminal = Terminal::run(&format!("top -p {}", host.pid()));
    terminal.wait_for(|screen| screen.contains("lookup"));
    host.end();
    terminal.wait_for(|screen| screen.contains("has ended"));
    terminal.assert_status(0);
}

#[test]
#[ignore = "needs tmux: run scripts/real-tools"]
fn ctrl_c_ends_a_command_under_run_and_gives_the_summary() {
    let terminal = Terminal::run(&format!("run -- {} hang", text(&WATCHED)));
    terminal.wait_for(|screen| screen.contains("ready"));
    terminal.keys(&["C-c"]);
    terminal.wait_for(|screen| screen.contains("take_lock"));
    terminal.assert_status(130);
}
