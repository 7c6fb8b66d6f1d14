//! Why the kernel keeps us from a process's memory, and what to do about it.

use std::fs;
use std::os::unix::fs::MetadataExt;

const YAMA: &str = "/proc/sys/kernel/yama/ptrace_scope";

/// What the kernel's decision rests on.
struct Circumstances {
    own_user: u32,
    /// The user that the process runs as.
    user: Option<u32>,
    /// The owner of its memory's file: root, if the process has made itself undumpable.
    owner: Option<u32>,
    /// 0 without Yama.
    yama_scope: u8,
}

pub(super) fn why_refused(pid: u32) -> String {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let users = status.lines().find_map(|line| line.strip_prefix("Uid:"));
    let scope = fs::read_to_string(YAMA).unwrap_or_default();
    let memory = fs::metadata(format!("/proc/{pid}/mem"));
    explain(&Circumstances {
        own_user: rustix::process::geteuid().as_raw(),
        user: users.and_then(|users| users.split_whitespace().next()?.parse().ok()),
        owner: memory.ok().map(|file| file.uid()),
        yama_scope: scope.trim().parse().unwrap_or(0),
    })
}

fn explain(facts: &Circumstances) -> String {
    const WITHOUT_RIGHTS: &str = "start it with ANNOTATE_FLIGHT_FILE, and read that file";
    let is_another = |user: &u32| *user != facts.own_user;
    if facts.yama_scope >= 3 {
        format!(
            "Yama lets nobody read its memory (kernel.yama.ptrace_scope is 3); {WITHOUT_RIGHTS}"
        )
    } else if facts.own_user == 0 {
        "even root needs the capability SYS_PTRACE to read its memory; in a container add it with \
         --cap-add SYS_PTRACE, or run this from outside"
            .to_owned()
    } else if let Some(user) = facts.user.filter(is_another) {
        format!(
            "it belongs to user {user}, and you may not read its memory; run this as that user, or with sudo"
        )
    } else if facts.owner.is_some_and(|owner| is_another(&owner)) {
        format!(
            "it has changed its user or made itself undumpable, so only root may read its memory; use sudo, or {WITHOUT_RIGHTS}"
        )
    } else if let scope @ 1.. = facts.yama_scope {
        format!(
            "Yama keeps you from its memory (kernel.yama.ptrace_scope is {scope}); use sudo, or allow it with \
             `sudo sysctl kernel.yama.ptrace_scope=0`, or {WITHOUT_RIGHTS}"
        )
    } else {
        format!(
            "you may not read its memory: it has rights that you lack, or a security module forbids it; use sudo, or {WITHOUT_RIGHTS}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::{Circumstances, explain};

    #[test]
    fn the_obstacle_that_is_named_is_the_first_to_be_removed() {
        for (own_user, user, owner, yama_scope, cause, remedy) in [
            (7, 7, 7, 1, "ptrace_scope is 1", "sysctl"),
            (7, 7, 7, 2, "ptrace_scope is 2", "sudo"),
            (0, 7, 7, 3, "nobody", "ANNOTATE_FLIGHT_FILE"),
            (7, 8, 8, 1, "user 8", "as that user"),
            (7, 7, 0, 1, "undumpable", "sudo"),
            (0, 7, 7, 1, "even root", "--cap-add SYS_PTRACE"),
            (7, 7, 7, 0, "security module", "sudo"),
        ] {
            let text = explain(&Circumstances {
                own_user,
                user: Some(user),
                owner: Some(owner),
                yama_scope,
            });
            assert!(text.contains(cause) && text.contains(remedy), "{text}");
        }
    }
}
