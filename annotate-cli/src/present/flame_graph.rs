//! Folded stacks, and the flame graph that `inferno` draws of them.

use std::io::Write;

use annotate_trace::summary::shortened;
use annotate_trace::text::for_terminal;
use anyhow::{Result, ensure};
use inferno::flamegraph::{self, Options, TextTruncateDirection};

use super::ZERO_WIDTH_SPACE;

/// The most of a name that a frame keeps.
const MAX_NAME_WIDTH: usize = 200;

const LEGEND: &str = "A width is time, added up over threads and tasks. Children that run beside their parent make it wider than its own total.";

#[derive(Default)]
pub(crate) struct FlameGraph {
    /// The frames of a stack with `;` between them, a space, and its nanoseconds.
    folded_stacks: Vec<String>,
    total_nanos: u128,
}

impl FlameGraph {
    /// Gives `nanos` to the innermost of `names`.
    pub(crate) fn add<'a>(&mut self, names: impl IntoIterator<Item = &'a str>, nanos: u64) {
        let frames = Vec::from_iter(names.into_iter().map(frame)).join(";");
        self.folded_stacks.push(format!("{frames} {nanos}"));
        self.total_nanos += u128::from(nanos);
    }

    pub(crate) fn folded(&self) -> String {
        self.folded_stacks
            .iter()
            .flat_map(|it| [it, "\n"])
            .collect()
    }

    pub(crate) fn write(&self, title: &str, out: impl Write) -> Result<()> {
        ensure!(
            !self.folded_stacks.is_empty(),
            "there are no ranges to draw"
        );
        // `inferno` adds the stacks up in 64 bits.
        ensure!(
            u64::try_from(self.total_nanos).is_ok(),
            "the ranges add up to over 584 years, which is more than a flame graph holds"
        );
        let mut options = Options::default();
        options.title = text(title);
        options.subtitle = Some(LEGEND.to_owned());
        (options.count_name, options.name_type) = ("ns".to_owned(), "Range:".to_owned());
        options.text_truncate_direction = TextTruncateDirection::Right;
        options.deterministic = true;
        let lines = self.folded_stacks.iter().map(String::as_str);
        Ok(flamegraph::from_lines(&mut options, lines, out)?)
    }
}

/// Text that XML allows.
fn text(text: &str) -> String {
    for_terminal(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn frame(name: &str) -> String {
    let mut frame = shortened(&text(name), MAX_NAME_WIDTH).replace(';', "；");
    // Readers take the end of a name for a count or a tag.
    let last_word = frame.rsplit(' ').next().unwrap_or_default();
    let is_like_count = last_word
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.');
    if is_like_count || frame.ends_with(']') || frame.ends_with(char::is_whitespace) {
        frame.push(ZERO_WIDTH_SPACE);
    }
    // A line that begins with `#` is a comment.
    if frame.starts_with('#') || frame.starts_with(char::is_whitespace) {
        frame.insert(0, ZERO_WIDTH_SPACE);
    }
    frame
}
