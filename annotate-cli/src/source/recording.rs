//! How a process came to be recorded, which the traces that the command writes keep.

const EXCERPT: &str = "An excerpt of a run.";
const LAUNCHED: &str = "Part of annotate run ";
const CRASHED: &str = " The command crashed.";

/// Its words are part of the formats, and never change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Recording {
    /// By itself, or by another profiler.
    #[default]
    Own,
    /// By the `annotate run` that drew this number.
    Launched { number: u64, has_crashed: bool },
    /// For some of its life: by `record`, by a flight recorder, or cut down to a window.
    Excerpt,
}

impl Recording {
    /// Whether it may hold all the work that the process was started for.
    pub(crate) fn is_whole(self) -> bool {
        match self {
            Self::Own => true,
            Self::Launched { has_crashed, .. } => !has_crashed,
            Self::Excerpt => false,
        }
    }

    pub(crate) fn remark(self) -> Option<String> {
        match self {
            Self::Own => None,
            Self::Launched {
                number,
                has_crashed,
            } => {
                let ending = if has_crashed { CRASHED } else { "" };
                Some(format!("{LAUNCHED}{number:016x}.{ending}"))
            }
            Self::Excerpt => Some(EXCERPT.to_owned()),
        }
    }

    /// From a text that may hold its remark.
    pub(super) fn find_in(text: &str) -> Self {
        let launched = || {
            let (digits, rest) = text.split_once(LAUNCHED)?.1.split_once('.')?;
            Some(Self::Launched {
                number: u64::from_str_radix(digits, 16).ok()?,
                has_crashed: rest.starts_with(CRASHED),
            })
        };
        match text.contains(EXCERPT) {
            true => Self::Excerpt,
            false => launched().unwrap_or_default(),
        }
    }
}
