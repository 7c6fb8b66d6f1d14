//! How the command behaves on a terminal, on a pipe, and in a shell.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::{Command, Stdio};
use std::ptr;

use unicode_width::UnicodeWidthStr;

use crate::folder::Folder;
use crate::timeline::Timeline;

const VIEWS: [&str; 5] = [
    "report trace",
    "report trace --tree",
    "report trace --by thread",
    "diff trace trace",
    "stacks trace --to 1us",
];

fn many_long_names() -> Folder {
    let mut timeline = Timeline::new();
    for at in 0..100 {
        timeline.call(
            0,
            &format!("{} {at}", "前向传播 kernel<T>".repeat(8)),
            at * 10_000,
            at * 10_000 + 5000 + at,
        );
    }
    Folder::with("trace", timeline.bytes("pftrace"))
}

fn command(folder: &Folder, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_annotate"));
    command
        .args(words.split(' '))
        .current_dir(folder.path())
        .env_clear()
        .env("TERM", "xterm");
    command
}

/// What the command prints on a terminal of that width.
fn on_terminal(mut command: Command, width: u16) -> String {
    let size = libc::winsize {
        ws_row: 24,
        ws_col: width,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: every pointer is valid or null, as `openpty` allows.
    let result =
        unsafe { libc::openpty(&mut ours, &mut theirs, ptr::null_mut(), ptr::null(), &size) };
    assert_eq!(result, 0);
    // SAFETY: both descriptors are new, and nothing else owns them.
    let [ours, theirs] = [ours, theirs].map(|it| unsafe { OwnedFd::from_raw_fd(it) });
    let mut child = command.stdout(theirs).spawn().unwrap();
    drop(command);
    let mut printed = Vec::new();
    // A terminal that its other side has closed gives an error, and not an end.
    File::from(ours).read_to_end(&mut printed).unwrap_err();
    assert!(child.wait().unwrap().success());
    String::from_utf8(printed).unwrap()
}

#[test]
fn a_table_fits_the_terminal_and_has_colour_only_there() {
    let folder = many_long_names();
    for words in VIEWS {
        assert!(
            on_terminal(command(&folder, words), 90).contains("\u{1b}[1m"),
            "{words}"
        );
        assert!(!folder.answer(words).contains('\u{1b}'), "{words}");
        let mut plain = command(&folder, words);
        plain.env("NO_COLOR", "1");
        let printed = on_terminal(plain, 100);
        assert!(
            !printed.contains('\u{1b}') && printed.lines().count() < 50,
            "{printed}"
        );
        assert!(printed.lines().all(|line| line.width() <= 100), "{printed}");
        assert!(
            printed.contains("kernel<T> 99")
                || words.starts_with("stacks")
                || words.starts_with("diff"),
            "{printed}"
        );
    }
    assert_eq!(folder.answer("report trace").lines().count(), 101);
}

#[test]
fn a_closed_pipe_is_met_with_silence() {
    let folder = many_long_names();
    for words in VIEWS
        .into_iter()
        .chain(["completions bash", "slowest * trace --format json"])
    {
        let (_, closed) = io::pipe().unwrap();
        let output = command(&folder, words)
            .stdout(closed)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(0), &b""[..]),
            "{words}"
        );
    }
}

#[test]
fn a_full_disk_is_an_error() {
    let output = command(&many_long_names(), "report trace")
        .stdout(File::create("/dev/full").unwrap())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .starts_with("annotate: cannot write the answer")
    );
}

#[test]
fn every_help_has_examples() {
    for name in [
        "",
        "report",
        "slowest",
        "diff",
        "stacks",
        "convert",
        "completions",
    ] {
        let help = Folder::new().answer(&format!("{name} --help"));
        let (_, examples) = help
            .split_once("\nExample")
            .unwrap_or_else(|| panic!("{help}"));
        assert!(examples.contains(&format!("annotate {name}")), "{help}");
    }
}

#[test]
fn bash_completes_subcommands_and_flags() {
    let folder = Folder::new();
    folder.write("completions", folder.answer("completions bash"));
    let script = r#". ./completions; COMP_WORDS=(annotate report --cal); COMP_CWORD=2; _annotate annotate --cal report; echo "${COMPREPLY[@]}""#;
    let output = Command::new("bash")
        .args(["-c", script])
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "--callers\n");
    for shell in ["zsh", "fish"] {
        assert!(
            folder
                .answer(&format!("completions {shell}"))
                .contains("fail-above")
        );
    }
}
