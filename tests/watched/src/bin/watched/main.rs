//! Usage: `watched SCENARIO [ARGUMENT...]`. The programs of the suite `live`.

#[cfg(target_os = "linux")]
mod scenarios;

fn main() {
    #[cfg(target_os = "linux")]
    scenarios::run();
}
