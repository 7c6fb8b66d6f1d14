//! Runs a program with a clean environment and a time limit.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

/// Variables that start with one of these would attach a tool or change what a program does.
const SCRUBBED: &[&str] = &[
    "ANNOTATE_",
    "ASCEND_",
    "HSA_TOOLS_",
    "INTEL_LIBITTNOTIFY",
    "LD_PRELOAD",
    "LOCAL_RANK",
    "LOCAL_WORLD_SIZE",
    "MSTX_",
    "NVTX_",
    "OMPI_COMM_",
    "PLANT",
    "PMIX_",
    "PMI_",
    "PROFILER_SAMPLECONFIG",
    "PROFILING_MODE",
    "RANK",
    "ROCM_",
    "ROCP",
    "ROCTX_",
    "RUST_BACKTRACE",
    "SLURM_",
    "WORLD_SIZE",
];

/// The words that start `executable`: cargo's runner for the target, if one is set, then its path.
///
/// A program that starts another, or itself, uses this too.
pub fn command_line(executable: impl AsRef<OsStr>) -> Vec<OsString> {
    let triple = env!("TARGET_TRIPLE")
        .to_uppercase()
        .replace(['-', '.'], "_");
    let runner = env::var(format!("CARGO_TARGET_{triple}_RUNNER")).unwrap_or_default();
    let mut words: Vec<_> = runner.split_whitespace().map(OsString::from).collect();
    words.push(executable.as_ref().into());
    words
}

/// The core that this thread is on, and so one that its programs may use.
#[cfg(target_os = "linux")]
pub fn own_core() -> usize {
    // SAFETY: no memory is involved.
    usize::try_from(unsafe { libc::sched_getcpu() }).expect("the kernel tells the core")
}

/// A program about to be run.
#[derive(Debug)]
#[must_use]
pub struct Program {
    command: Command,
    timeout: Duration,
}

impl Program {
    /// One of our executables, built for the target.
    pub fn new(executable: impl AsRef<OsStr>) -> Self {
        let words = command_line(executable);
        Self::tool(&words[0]).args(&words[1..])
    }

    /// A tool of the host. To have it start one of our executables, pass it [`command_line`].
    pub fn tool(name: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(name);
        for (variable, _) in env::vars_os() {
            let text = variable.to_string_lossy();
            if SCRUBBED.iter().any(|prefix| text.starts_with(prefix)) {
                command.env_remove(&variable);
            }
        }
        let timeout = Duration::from_secs(120);
        Self { command, timeout }
    }

    /// Adds an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Sets a variable.
    pub fn env(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(variable, value);
        self
    }

    /// Unsets a variable.
    pub fn env_remove(mut self, variable: &str) -> Self {
        self.command.env_remove(variable);
        self
    }

    /// Sets the working directory.
    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// A filter refuses this system call to it and its children.
    #[cfg(target_os = "linux")]
    pub fn refusing(self, call: libc::c_long) -> Self {
        self.with_filter(call, None)
    }

    /// The same for the CPU clocks of its threads.
    #[cfg(target_os = "linux")]
    pub fn without_cpu_clock(self) -> Self {
        self.with_filter(
            libc::SYS_clock_gettime,
            Some(libc::CLOCK_THREAD_CPUTIME_ID as u32),
        )
    }

    #[cfg(target_os = "linux")]
    fn with_filter(mut self, call: libc::c_long, first_argument: Option<u32>) -> Self {
        let refuse = move || {
            scenario::refuse(call, first_argument);
            Ok(())
        };
        // SAFETY: it makes only system calls.
        unsafe { self.command.pre_exec(refuse) };
        self
    }

    /// It and its children run only on this core.
    #[cfg(target_os = "linux")]
    pub fn on_core(mut self, core: usize) -> Self {
        // SAFETY: all zeroes is a `cpu_set_t`.
        let mut set: libc::cpu_set_t = unsafe { std::mem::zeroed() };
        // SAFETY: it sets one bit of `set`, or panics.
        unsafe { libc::CPU_SET(core, &mut set) };
        // SAFETY: `set` is that large.
        let pin = move || match unsafe { libc::sched_setaffinity(0, size_of_val(&set), &set) } {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        };
        // SAFETY: it makes only a system call.
        unsafe { self.command.pre_exec(pin) };
        self
    }

    /// Replaces the time limit of two minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Runs it to its end, which must be a success.
    #[track_caller]
    pub fn run(self) -> Outcome {
        let outcome = self.run_unchecked();
        assert!(outcome.status.success(), "{outcome}");
        outcome
    }

    /// Runs it to its end, whatever its exit status.
    #[track_caller]
    pub fn run_unchecked(self) -> Outcome {
        self.spawn().wait()
    }

    /// Starts it, in a process group of its own.
    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let description = format!("{:?}", self.command);
        self.command.process_group(0).stdin(Stdio::piped());
        self.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = match self.command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start {description}: {error}"),
        };
        Running {
            stdout: lines_of(child.stdout.take().unwrap()),
            stderr: lines_of(child.stderr.take().unwrap()),
            deadline: Instant::now() + self.timeout,
            description,
            child,
        }
    }
}

fn lines_of(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while pipe.read_until(b'\n', &mut line).is_ok_and(|size| size > 0) {
            let _ = sender.send(String::from_utf8_lossy(&line).into_owned());
            line.clear();
        }
    });
    receiver
}

/// A program that has started. Dropping it kills it and its children.
#[derive(Debug)]
pub struct Running {
    child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
    deadline: Instant,
    description: String,
}

impl Running {
    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its standard input, which [`wait`](Self::wait) closes.
    pub fn stdin(&mut self) -> &mut ChildStdin {
        self.child
            .stdin
            .as_mut()
            .expect("it is open until the wait")
    }

    /// Waits for the next line that it prints, which is then no part of the [`Outcome`].
    #[track_caller]
    pub fn read_line(&mut self) -> String {
        match self.receive(&self.stdout) {
            Some(line) => line.trim_end_matches('\n').to_owned(),
            None => self.fail("closed its output"),
        }
    }

    /// Skips its messages up to the first that has `part`. They are then no part of the [`Outcome`].
    #[track_caller]
    pub fn wait_for_message(&self, part: &str) {
        if !std::iter::from_fn(|| self.receive(&self.stderr)).any(|it| it.contains(part)) {
            self.fail(&format!("never said {part:?}"));
        }
    }

    /// Sends a signal to it and its children, as a terminal does.
    pub fn signal(&self, signal: libc::c_int) {
        // SAFETY: no memory is involved, and the group is ours while its leader is not reaped.
        unsafe { libc::killpg(self.id() as libc::pid_t, signal) };
    }

    /// Waits until it has ended, and every child that shares its output has too.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        drop(self.child.stdin.take());
        let stdout = std::iter::from_fn(|| self.receive(&self.stdout)).collect();
        let stderr = std::iter::from_fn(|| self.receive(&self.stderr)).collect();
        let status = loop {
            match self.child.try_wait().expect("it is our child") {
                Some(status) => break status,
                None if Instant::now() > self.deadline => self.fail("timed out"),
                None => thread::sleep(Duration::from_millis(1)),
            }
        };
        Outcome {
            pid: self.id(),
            status,
            stdout,
            stderr,
            description: std::mem::take(&mut self.description),
        }
    }

    fn receive(&self, lines: &Receiver<String>) -> Option<String> {
        match lines.recv_timeout(self.deadline.saturating_duration_since(Instant::now())) {
            Ok(line) => Some(line),
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => self.fail("timed out"),
        }
    }

    #[track_caller]
    fn fail(&self, what: &str) -> ! {
        let stderr: String = self.stderr.try_iter().collect();
        panic!("{} {what}\n--- stderr\n{stderr}", self.description)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.signal(libc::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

/// How a program ended, and what it printed.
#[derive(Debug)]
pub struct Outcome {
    /// The process id that it had.
    pub pid: u32,
    /// Its exit status.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    description: String,
}

impl Outcome {
    /// Asserts that nothing went to standard error.
    #[track_caller]
    pub fn quiet(self) -> Self {
        assert!(self.stderr.is_empty(), "expected no message from {self}");
        self
    }

    /// Asserts that standard error is one line from the library, which holds every one of `parts`.
    #[track_caller]
    pub fn one_message(self, parts: &[&str]) -> Self {
        let message = &self.stderr;
        assert!(
            message.starts_with("annotate: ")
                && message.lines().count() == 1
                && parts.iter().all(|part| message.contains(part)),
            "expected one message with {parts:?} from {self}"
        );
        self
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{} ({})", self.description, self.status)?;
        write!(f, "--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }
}
