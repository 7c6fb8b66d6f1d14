//! How a process came to be recorded, which the traces that the command writes keep.

const EXCERPT: &str = "An excerpt of a run.";
const LAUNCHED: &str = "Part of annotate run ";

/// Its words are part of the formats, and never change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Recording {
    /// By itself, or by another tool.
    #[default]
    Own,
    /// By the `annotate run` that drew this number.
    Launched(u64),
    /// For some of its life: by `record`, by a flight recorder, or cut down to a window.
    Excerpt,
}

impl Recording {
    pub(crate) fn remark(self) -> Option<String> {
        match self {
            Self::Own => None,
            Self::Launched(number) => Some(format!("{LAUNCHED}{number:016x}.")),
            Self::Excerpt => Some(EXCERPT.to_owned()),
        }
    }

    /// From a text that may hold its remark.
    pub(super) fn find_in(text: &str) -> Self {
        let number = || {
            let (digits, _) = text.split_once(LAUNCHED)?.1.split_once('.')?;
            u64::from_str_radix(digits, 16).ok()
        };
        match text.contains(EXCERPT) {
            true => Self::Excerpt,
            false => number().map_or(Self::Own, Self::Launched),
        }
    }
}
