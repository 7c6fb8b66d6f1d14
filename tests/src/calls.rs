//! What the stand-ins were told.

use std::collections::BTreeSet;

use annotate_stand_ins::{Call, Kind};

/// Calls, in the order in which they were made.
#[derive(Clone, Debug)]
pub struct Calls(pub Vec<Call>);

impl Calls {
    #[track_caller]
    pub(crate) fn parse(log: &str) -> Self {
        let call = |line| Call::from_line(line).unwrap_or_else(|| panic!("a bad line: {line:?}"));
        let calls = Self(log.lines().map(call).collect());
        let faults = calls.only(|call| call.kind == Kind::Fault).0;
        assert!(faults.is_empty(), "{:#?}", &faults[..faults.len().min(5)]);
        calls
    }

    /// Those that pass the test.
    #[must_use]
    pub fn only(&self, keep: impl Fn(&Call) -> bool) -> Self {
        Self(self.0.iter().filter(|call| keep(call)).cloned().collect())
    }

    /// Those that one stand-in got.
    #[must_use]
    pub fn to(&self, tool: &str) -> Self {
        self.only(|call| call.tool == tool)
    }

    /// The stand-ins that were loaded.
    pub fn loaded(&self) -> Vec<&str> {
        let loads = self.0.iter().filter(|call| call.kind == Kind::Load);
        let tools: BTreeSet<_> = loads.map(|call| &*call.tool).collect();
        tools.into_iter().collect()
    }

    /// The names that threads were given.
    pub fn thread_names(&self) -> Vec<&str> {
        let names = self.0.iter().filter(|call| call.kind == Kind::Name);
        names.map(|call| &*call.text).collect()
    }

    /// Every call but loads and thread names, spelled as `push io/read (stream 0x10)`.
    pub fn lines(&self) -> Vec<String> {
        let events = self.only(|call| !matches!(call.kind, Kind::Load | Kind::Name));
        events.0.iter().map(Call::to_string).collect()
    }

    /// Asserts that every range was closed. The stand-ins see to it that each was closed rightly.
    #[track_caller]
    pub fn assert_all_closed(&self) {
        let count = |kind| self.0.iter().filter(|call| call.kind == kind).count();
        assert_eq!(count(Kind::Push), count(Kind::Pop), "pushes and pops");
        assert_eq!(count(Kind::Start), count(Kind::End), "starts and ends");
    }
}
