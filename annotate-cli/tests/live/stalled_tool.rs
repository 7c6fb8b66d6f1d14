//! A tool that is stopped between its look at a process and its write, while the memory goes away.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use annotate_tests::{DylibWorkspace, Program};

use crate::host::{ANNOTATE, Host, PLUGIN, watched};

/// Each of a tool's first so many writes is stalled in turn. They cover a ring of every copy.
const WRITES: usize = 3;

/// `annotate record`, under `ptrace`.
struct Tool(libc::pid_t);

impl Tool {
    #[expect(clippy::zombie_processes, reason = "`wait` reaps it")]
    fn start(host: &Host) -> Self {
        let mut command = Command::new(ANNOTATE);
        command.args(["record", "-p", &host.pid().to_string()]);
        let trace_me = || {
            // SAFETY: this request takes no argument.
            unsafe { libc::ptrace(libc::PTRACE_TRACEME, 0, 0_usize, 0_usize) };
            Ok(())
        };
        // SAFETY: the closure only makes a system call.
        unsafe { command.pre_exec(trace_me) };
        let child = command.stderr(Stdio::null()).spawn().unwrap();
        let tool = Self(child.id().cast_signed());
        assert!(tool.wait());
        tool
    }

    /// Whether it has stopped, and not ended.
    fn wait(&self) -> bool {
        let mut status = 0;
        // SAFETY: the pointer is to a live value.
        assert_eq!(unsafe { libc::waitpid(self.0, &mut status, 0) }, self.0);
        libc::WIFSTOPPED(status)
    }

    /// Runs it to the entry of a system call, or to the exit.
    fn step(&self) {
        // SAFETY: this request touches no memory.
        let result = unsafe { libc::ptrace(libc::PTRACE_SYSCALL, self.0, 0_usize, 0_usize) };
        assert!(result == 0 && self.wait(), "the tool has ended");
    }

    /// Runs it to the entry of its next call that can write to another process.
    fn run_to_write(&self) {
        let is_at_write = || {
            let call = fs::read_to_string(format!("/proc/{}/syscall", self.0)).unwrap();
            let number = call.split(' ').next().unwrap().parse().unwrap();
            [libc::SYS_pwrite64, libc::SYS_process_vm_writev].contains(&number)
        };
        self.step();
        while !is_at_write() {
            self.step();
        }
    }
}

impl Drop for Tool {
    fn drop(&mut self) {
        // SAFETY: no memory is involved, and the process is our child.
        if unsafe { libc::kill(self.0, libc::SIGKILL) } == 0 {
            self.wait();
        }
    }
}

/// `program` is the scenario `unload`, and `how` the line that it waits for.
fn assert_late_writes_change_nothing(program: impl Fn() -> Program, how: &str) {
    for earlier_writes in 0..WRITES {
        let mut host = Host::start(program());
        let tool = Tool::start(&host);
        for _ in 0..earlier_writes {
            tool.run_to_write();
            tool.step();
        }
        tool.run_to_write();
        host.say(how);
        assert_eq!(host.0.read_line(), "reused");
        tool.step();
        drop(tool);
        let changed = host.end().stdout;
        assert_eq!(changed, "0 bytes changed\n", "write {earlier_writes}");
    }
}

fn host_of_a_copy() -> Program {
    watched("unload plugin_work").arg(&*PLUGIN)
}

#[test]
fn a_library_with_a_copy_is_unloaded() {
    assert_late_writes_change_nothing(host_of_a_copy, "dlclose");
}

#[test]
fn a_library_that_only_holds_sites_is_unloaded() {
    let workspace = DylibWorkspace::build();
    let program = || {
        let host = workspace.program("unloading_host");
        host.args(["unload", "work"]).arg(workspace.plugin())
    };
    assert_late_writes_change_nothing(program, "dlclose");
}

#[test]
fn another_program_takes_over_the_pid() {
    assert_late_writes_change_nothing(host_of_a_copy, "exec");
}
