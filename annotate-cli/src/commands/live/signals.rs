//! Signals, taken between two rounds of reading.
//!
//! They are blocked, and get no handlers. So one that was ignored, as under `nohup`, stays ignored
//! for a command that we start.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, mem};

use libc::{c_int, sigset_t};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

/// The signals that ask a program to end.
pub(super) const ENDING: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
/// The signals that a terminal sends to all its foreground processes, for a key.
const FROM_KEYS: [c_int; 2] = [libc::SIGINT, libc::SIGQUIT];

/// What was to be done on `SIGPIPE` as this process started.
static ON_BROKEN_PIPE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

/// Rust ignores that signal before `main`, so the loader has to look.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_BROKEN_PIPE: extern "C" fn() = {
    extern "C" fn note() {
        ON_BROKEN_PIPE.store(set_action(libc::SIGPIPE, libc::SIG_IGN), Ordering::Relaxed);
    }
    note
};

pub(super) struct Signals {
    blocked: sigset_t,
    /// The mask that this process was started with.
    inherited: sigset_t,
}

pub(super) struct Signal {
    pub(super) number: c_int,
    /// 0 for the kernel, and for a process that is outside our pid namespace.
    pub(super) sender: u32,
    /// Whether the terminal has sent it to every process of our group.
    pub(super) is_from_key: bool,
}

impl Signals {
    /// To be called before any thread is started, since each has a mask of its own.
    pub(super) fn block(numbers: &[c_int]) -> Self {
        let blocked = set_of(numbers);
        Self {
            blocked,
            inherited: change_mask(libc::SIG_BLOCK, &blocked),
        }
    }

    /// The same for [`ENDING`], and for the signal of `ulimit -f`. `nohup` is respected. An ignored
    /// `SIGINT` is not, since a script's `&` ignores it, and the script then ends a recording with it.
    pub(super) fn block_ending() -> Self {
        let on_hangup = set_action(libc::SIGHUP, libc::SIG_IGN);
        set_action(libc::SIGHUP, on_hangup);
        let is_wanted = |&number: &c_int| number != libc::SIGHUP || on_hangup != libc::SIG_IGN;
        Self::block(&Vec::from_iter(
            ENDING.into_iter().filter(is_wanted).chain([libc::SIGXFSZ]),
        ))
    }

    /// Sleeps until a signal comes, or for `timeout`, which is below a second.
    pub(super) fn wait(&self, timeout: Duration) -> Option<Signal> {
        let timeout = libc::timespec {
            tv_sec: 0,
            tv_nsec: timeout.subsec_nanos().into(),
        };
        // SAFETY: all zeroes is a `siginfo_t`.
        let mut info: libc::siginfo_t = unsafe { mem::zeroed() };
        // SAFETY: the pointers are to live values.
        let number = unsafe { libc::sigtimedwait(&self.blocked, &mut info, &timeout) };
        (number > 0).then(|| Signal {
            number,
            // SAFETY: every byte of `info` is initialised.
            sender: unsafe { info.si_pid() }.cast_unsigned(),
            is_from_key: info.si_code == libc::SI_KERNEL && FROM_KEYS.contains(&number),
        })
    }

    /// Gives the command the signals that it would have had without us.
    pub(super) fn prepare(&self, command: &mut Command) {
        // While this signal is ignored, the kernel keeps no child's exit status.
        let for_children = set_action(libc::SIGCHLD, libc::SIG_DFL);
        let inherited = self.inherited;
        let restore = move || {
            set_action(libc::SIGCHLD, for_children);
            set_action(libc::SIGPIPE, ON_BROKEN_PIPE.load(Ordering::Relaxed));
            change_mask(libc::SIG_SETMASK, &inherited);
            io::Result::Ok(())
        };
        // SAFETY: all its calls are async-signal-safe.
        unsafe { command.pre_exec(restore) };
    }

    /// From here on another Ctrl-C ends us. The other signals, such as the one by which `mpirun`
    /// ends a job, wait until the trace is written.
    pub(super) fn allow_interruption(&self) {
        while self.wait(Duration::ZERO).is_some() {}
        change_mask(libc::SIG_UNBLOCK, &set_of(&FROM_KEYS));
    }
}

/// Ends this process by the signal, with no core dump. It returns if the signal ends no process.
pub(super) fn die_by(number: c_int) {
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    set_action(number, libc::SIG_DFL);
    change_mask(libc::SIG_UNBLOCK, &set_of(&[number]));
    // SAFETY: no memory is involved.
    unsafe { libc::raise(number) };
}

/// `action` is `SIG_DFL` or `SIG_IGN`. Returns the one before.
fn set_action(number: c_int, action: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: no handler of ours is involved.
    unsafe { libc::signal(number, action) }
}

fn set_of(numbers: &[c_int]) -> sigset_t {
    // SAFETY: all zeroes is the empty set.
    let mut set: sigset_t = unsafe { mem::zeroed() };
    for &number in numbers {
        // SAFETY: the pointer is to a live set.
        unsafe { libc::sigaddset(&mut set, number) };
    }
    set
}

/// Returns the mask before.
fn change_mask(how: c_int, set: &sigset_t) -> sigset_t {
    let mut before = set_of(&[]);
    // SAFETY: the pointers are to live sets.
    unsafe { libc::pthread_sigmask(how, set, &mut before) };
    before
}
