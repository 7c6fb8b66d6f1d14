//! Prints a section's figures as they come.

use std::fmt::Display;

pub struct Report {
    all_met: bool,
}

impl Report {
    pub fn titled(name: &str, about: &str) -> Self {
        println!("\n== {name}: {about}");
        Self { all_met: true }
    }

    pub fn heading(&self, text: impl Display) {
        println!("\n{text}");
    }

    pub fn row(&self, case: impl Display, figure: impl Display) {
        println!("  {:42} {figure}", case.to_string());
    }

    pub fn target(&mut self, target: impl Display, is_met: bool) {
        self.all_met &= is_met;
        println!("  {:>6}: {target}", if is_met { "met" } else { "MISSED" });
    }

    /// A target that the code has never met. It is shown, and fails nothing.
    pub fn aim(&self, target: impl Display, is_met: bool) {
        println!("  {:>6}: {target}", if is_met { "met" } else { "short" });
    }

    pub fn all_met(&self) -> bool {
        self.all_met
    }
}
