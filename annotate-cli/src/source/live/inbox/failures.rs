//! The processes from which the launcher has no pool.

use std::fs;
use std::path::Path;

use annotate_trace::format::LeftOut;
use annotate_trace::pool::launcher::{FAILURE_EXTENSION, FAILURE_OF_OLDER_LIBRARY};

#[derive(Default)]
pub(super) struct Failures {
    older_libraries: Tally,
    others: Tally,
}

#[derive(Default)]
struct Tally {
    /// Who it was, and why.
    first: Option<String>,
    more: u64,
}

impl Failures {
    pub(super) fn add(&mut self, text: String) {
        let (tally, text) = match text.strip_suffix(FAILURE_OF_OLDER_LIBRARY) {
            Some(who) => (
                &mut self.older_libraries,
                format!("{who} (built with an older annotate: rebuild it)"),
            ),
            None => (&mut self.others, text),
        };
        tally.more += u64::from(tally.first.is_some());
        tally.first.get_or_insert(text);
    }

    /// Takes the links that processes have left out of the launcher's folder.
    pub(super) fn sweep(&mut self, folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if path.extension() == Some(FAILURE_EXTENSION.as_ref())
                && let Ok(text) = fs::read_link(&path)
                && fs::remove_file(&path).is_ok()
            {
                self.add(text.display().to_string());
            }
        }
    }

    pub(super) fn notes(self) -> Vec<String> {
        let note = |Tally { first, more }| {
            let others = match more {
                0 => String::new(),
                _ => format!(" and of {more} more"),
            };
            first.map(|first| format!("the events of {first}{others}{}", LeftOut::LAST_WORDS))
        };
        Vec::from_iter(
            [self.older_libraries, self.others]
                .into_iter()
                .filter_map(note),
        )
    }
}
