//! Field numbers and values from Perfetto's trace schema, a module for each message.

#![expect(missing_docs, reason = "the names are those of Perfetto's schema")]

pub const PACKET: u64 = 1;

pub mod packet {
    pub const PROCESS_TREE: u64 = 2;
    pub const CLOCK_SNAPSHOT: u64 = 6;
    pub const TIMESTAMP: u64 = 8;
    pub const SEQUENCE_ID: u64 = 10;
    pub const TRACK_EVENT: u64 = 11;
    pub const INTERNED_DATA: u64 = 12;
    pub const SEQUENCE_FLAGS: u64 = 13;
    pub const DEFAULTS: u64 = 59;
    pub const TRACK_DESCRIPTOR: u64 = 60;

    pub const STATE_CLEARED: u64 = 1;
}

pub mod defaults {
    pub const TRACK_EVENT: u64 = 11;
    pub const CLOCK_ID: u64 = 58;
}

pub mod snapshot {
    pub const CLOCK: u64 = 1;
    pub const PRIMARY_CLOCK: u64 = 2;
}

pub mod clock {
    pub const ID: u64 = 1;
    pub const TIMESTAMP: u64 = 2;
    pub const IS_INCREMENTAL: u64 = 3;

    pub const REALTIME: u64 = 1;
    pub const BOOTTIME: u64 = 6;
    /// The first id whose meaning is each sequence's own.
    pub const OF_SEQUENCE: u64 = 64;
}

pub mod track {
    pub const UUID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const PROCESS: u64 = 3;
    pub const THREAD: u64 = 4;
    pub const PARENT_UUID: u64 = 5;
    pub const COUNTER: u64 = 8;
    pub const DESCRIPTION: u64 = 14;
    pub const SIBLING_MERGING: u64 = 15;
    pub const MERGE_KEY: u64 = 16;

    pub const NEVER_MERGED: u64 = 2;
    pub const MERGED_BY_KEY: u64 = 3;
}

pub mod counter {
    pub const TYPE: u64 = 1;

    pub const THREAD_TIME_NS: u64 = 1;
}

pub mod process {
    pub const PID: u64 = 1;
    pub const NAME: u64 = 6;
    pub const LABEL: u64 = 8;
}

/// `ProcessTree`, and the `Process` in it.
pub mod tree {
    pub const PROCESS: u64 = 1;

    pub const PID: u64 = 1;
    pub const PARENT: u64 = 2;
    /// Of the command line.
    pub const WORD: u64 = 3;
}

pub mod thread {
    pub const PID: u64 = 1;
    pub const TID: u64 = 2;
    pub const NAME: u64 = 5;
}

pub mod event {
    pub const CATEGORY_IID: u64 = 3;
    pub const ANNOTATION: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME_IID: u64 = 10;
    pub const TRACK_UUID: u64 = 11;
    /// `extra_counter_values`, of which we have one.
    pub const THREAD_TIME: u64 = 12;
    pub const NAME: u64 = 23;
    pub const COUNTER_VALUE: u64 = 30;
    /// `extra_counter_track_uuids`.
    pub const THREAD_TIME_TRACK: u64 = 31;
    pub const SOURCE_LOCATION_IID: u64 = 34;
    pub const DOUBLE_COUNTER_VALUE: u64 = 44;
    pub const FLOW_ID: u64 = 47;
    pub const TERMINATING_FLOW_ID: u64 = 48;

    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
    pub const COUNTER: u64 = 4;
}

pub mod annotation {
    pub const BOOL: u64 = 2;
    pub const UINT: u64 = 3;
    pub const INT: u64 = 4;
    pub const DOUBLE: u64 = 5;
    pub const STRING: u64 = 6;
    pub const NAME: u64 = 10;
}

pub mod interned {
    pub const CATEGORY: u64 = 1;
    pub const NAME: u64 = 2;
    pub const SOURCE_LOCATION: u64 = 4;

    /// The fields of each of those.
    pub const IID: u64 = 1;
    pub const TEXT: u64 = 2;
    pub const FUNCTION: u64 = 3;
    pub const LINE: u64 = 4;
}
