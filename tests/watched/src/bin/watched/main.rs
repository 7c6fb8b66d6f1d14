//! Usage: `watched SCENARIO [ARGUMENT...]`. The programs of the suite `live`.

#[cfg(target_os = "linux")]
#[path = "../../../../plugins/commands/commands.rs"]
mod commands;
#[cfg(target_os = "linux")]
mod job;
#[cfg(target_os = "linux")]
mod launched;
#[cfg(target_os = "linux")]
mod scenarios;
#[cfg(target_os = "linux")]
mod stuck;
#[cfg(target_os = "linux")]
mod unloading;

fn main() {
    #[cfg(target_os = "linux")]
    scenarios::run();
}
