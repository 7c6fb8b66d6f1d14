//! Reads the summary's CSV or JSON.

use std::path::Path;

use serde::Deserialize;

const HEADER: &str = "domain,name,module,line,calls,total_ns,self_ns,mean_ns,p50_ns,p99_ns,max_ns,unfinished,\
    cpu_ns,self_cpu_ns,allocations,allocated_bytes,panicked,cancelled";

/// The rows of a summary, in the file's order.
#[derive(Debug)]
pub struct Summary(pub Vec<SummaryRow>);

/// One row, with its text as the file has it.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields are the file's columns")]
pub struct SummaryRow {
    pub domain: String,
    pub name: String,
    pub module: String,
    pub line: u32,
    pub calls: u64,
    pub total_ns: i64,
    pub self_ns: i64,
    pub mean_ns: i64,
    pub p50_ns: i64,
    pub p99_ns: i64,
    pub max_ns: i64,
    pub unfinished: u64,
    pub cpu_ns: Option<i64>,
    pub self_cpu_ns: Option<i64>,
    pub allocations: Option<u64>,
    pub allocated_bytes: Option<u64>,
    pub panicked: Option<u64>,
    pub cancelled: Option<u64>,
}

impl Summary {
    /// Reads a file, which must have the documented columns.
    pub fn read(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        if path
            .extension()
            .is_some_and(|extension| extension == "json")
        {
            let mut file: serde_json::Value =
                serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
            return Self(serde_json::from_value(file["rows"].take()).unwrap());
        }
        let mut reader = csv::Reader::from_path(path)
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        assert_eq!(
            *reader.headers().unwrap(),
            Vec::from_iter(HEADER.split(','))
        );
        Self(reader.deserialize().map(Result::unwrap).collect())
    }

    /// The one row of that name.
    #[track_caller]
    pub fn only(&self, name: &str) -> &SummaryRow {
        let found: Vec<_> = self.0.iter().filter(|row| row.name == name).collect();
        assert_eq!(found.len(), 1, "{name:?} in {self:#?}");
        found[0]
    }

    /// The calls of all rows together.
    pub fn calls(&self) -> u64 {
        self.0.iter().map(|row| row.calls).sum()
    }
}
