//! What a file's name says that it holds.
//!
//! Case is ignored, and so is a number or date after an extension, as in `app.pftrace.1234`.

use std::path::Path;

use crate::text::{contains, lower_case};

/// The contents that an extension stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    /// Perfetto protobuf.
    Protobuf,
    /// JSON.
    Json,
    /// Comma-separated values.
    Csv,
}

impl FileKind {
    /// What the file holds, inside its gzip if it [has that](is_gzip). `None` for an extension that
    /// says nothing, or for none.
    pub fn of(path: &Path) -> Option<Self> {
        let name = lower_case_name(path);
        let (_, extension) = split_extension(without_gzip(&name).unwrap_or(&name))?;
        match extension {
            "pftrace" | "perfetto" | "perfetto-trace" | "perfetto_trace" => Some(Self::Protobuf),
            "pb" | "binpb" | "proto" | "protobuf" => Some(Self::Protobuf),
            "json" => Some(Self::Json),
            "csv" => Some(Self::Csv),
            _ => None,
        }
    }
}

/// Whether the name asks for gzip, as `app.json.gz` and `app.json.gz.node07` do.
pub fn is_gzip(path: &Path) -> bool {
    let name = lower_case_name(path);
    without_gzip(&name).is_some() || contains(&name, ".gz.") && FileKind::of(path).is_none()
}

/// Whether a trace of this name is Perfetto protobuf. Otherwise it is JSON.
pub fn is_protobuf_trace(path: &Path) -> bool {
    let name = lower_case_name(path);
    match FileKind::of(path) {
        Some(kind) => kind == FileKind::Protobuf,
        // These two mean nothing else, even in `app.pftrace.node07`.
        None => contains(&name, ".pftrace") || contains(&name, ".perfetto-trace"),
    }
}

fn lower_case_name(path: &Path) -> String {
    lower_case(path.file_name().unwrap_or_default())
}

fn without_gzip(name: &str) -> Option<&str> {
    let (stem, extension) = split_extension(name)?;
    matches!(extension, "gz" | "gzip").then_some(stem)
}

fn split_extension(name: &str) -> Option<(&str, &str)> {
    name.trim_end_matches(|last: char| !last.is_ascii_alphabetic())
        .rsplit_once('.')
}

#[cfg(test)]
mod tests {
    use super::FileKind::{self, Csv, Json, Protobuf};
    use super::is_gzip;

    #[test]
    fn the_last_extension_that_is_not_a_number_counts() {
        for (path, kind) in [
            ("a.PB", Some(Protobuf)),
            (".pftrace", Some(Protobuf)),
            ("a.perfetto-trace.2026-01-31", Some(Protobuf)),
            ("a.pftrace_7", Some(Protobuf)),
            ("a.pftrace.json", Some(Json)),
            ("a.csv.3", Some(Csv)),
            ("a.json.bz2", None),
            ("a.jsonl", None),
            ("a.csv.trace", None),
            ("a.pb/3", None),
            ("a.gz.json", Some(Json)),
            ("pb", None),
        ] {
            assert_eq!(FileKind::of(path.as_ref()), kind, "{path}");
            assert!(!is_gzip(path.as_ref()), "{path}");
        }
    }

    #[test]
    fn gzip_holds_what_the_extension_before_it_says() {
        for (path, kind) in [
            ("a.pftrace.gz", Some(Protobuf)),
            ("a.JSON.7.GZIP.8", Some(Json)),
            ("a.tar.gz", None),
            ("a.gz", None),
            ("a.pftrace.gz.node07", None),
        ] {
            assert_eq!(FileKind::of(path.as_ref()), kind, "{path}");
            assert!(is_gzip(path.as_ref()), "{path}");
        }
    }
}
