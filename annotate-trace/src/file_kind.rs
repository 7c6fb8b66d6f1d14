//! What a file's name says that it holds.

use std::path::Path;

/// The contents that an extension stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    /// Perfetto protobuf.
    Protobuf,
    /// JSON.
    Json,
    /// Comma-separated values.
    Csv,
    /// Anything, compressed.
    Compressed,
}

impl FileKind {
    /// `None` for an extension that says nothing, or for none.
    ///
    /// Case is ignored, and so is a number or date at the end, as in `app.pftrace.1234`.
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        let name = name.trim_end_matches(|last: char| !last.is_alphabetic());
        match name.rsplit_once('.')?.1 {
            "pftrace" | "perfetto" | "perfetto-trace" | "perfetto_trace" => Some(Self::Protobuf),
            "pb" | "binpb" | "proto" | "protobuf" => Some(Self::Protobuf),
            "json" => Some(Self::Json),
            "csv" => Some(Self::Csv),
            // `bz2` and `lz4` have lost their digits by now.
            "gz" | "gzip" | "tgz" | "zst" | "zstd" | "xz" | "bz" | "lz" | "zip" => {
                Some(Self::Compressed)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::FileKind::{self, Compressed, Csv, Json, Protobuf};

    #[test]
    fn the_last_extension_that_is_not_a_number_counts() {
        for (path, kind) in [
            ("a.PB", Some(Protobuf)),
            (".pftrace", Some(Protobuf)),
            ("a.perfetto-trace.2026-01-31", Some(Protobuf)),
            ("a.pftrace_7", Some(Protobuf)),
            ("a.pftrace.json", Some(Json)),
            ("a.csv.3", Some(Csv)),
            ("a.json.bz2", Some(Compressed)),
            ("a.csv.trace", None),
            ("a.pb/3", None),
            ("pb", None),
        ] {
            assert_eq!(FileKind::of(path.as_ref()), kind, "{path}");
        }
    }
}
