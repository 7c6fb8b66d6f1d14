//! Field numbers and values from Perfetto's trace schema, a module for each message.

pub(super) const PACKET: u64 = 1;

pub(super) mod packet {
    pub(crate) const PROCESS_TREE: u64 = 2;
    pub(crate) const CLOCK_SNAPSHOT: u64 = 6;
    pub(crate) const TIMESTAMP: u64 = 8;
    pub(crate) const SEQUENCE_ID: u64 = 10;
    pub(crate) const TRACK_EVENT: u64 = 11;
    pub(crate) const INTERNED_DATA: u64 = 12;
    pub(crate) const SEQUENCE_FLAGS: u64 = 13;
    pub(crate) const DEFAULTS: u64 = 59;
    pub(crate) const TRACK_DESCRIPTOR: u64 = 60;

    pub(crate) const STATE_CLEARED: u64 = 1;
}

pub(super) mod defaults {
    pub(crate) const TRACK_EVENT: u64 = 11;
    pub(crate) const CLOCK_ID: u64 = 58;
}

pub(super) mod snapshot {
    pub(crate) const CLOCK: u64 = 1;
    pub(crate) const PRIMARY_CLOCK: u64 = 2;
}

pub(super) mod clock {
    pub(crate) const ID: u64 = 1;
    pub(crate) const TIMESTAMP: u64 = 2;
    pub(crate) const IS_INCREMENTAL: u64 = 3;

    pub(crate) const REALTIME: u64 = 1;
    pub(crate) const BOOTTIME: u64 = 6;
    /// The first id whose meaning is each sequence's own.
    pub(crate) const OF_SEQUENCE: u64 = 64;
}

pub(super) mod track {
    pub(crate) const UUID: u64 = 1;
    pub(crate) const NAME: u64 = 2;
    pub(crate) const PROCESS: u64 = 3;
    pub(crate) const THREAD: u64 = 4;
    pub(crate) const PARENT_UUID: u64 = 5;
    pub(crate) const COUNTER: u64 = 8;
    pub(crate) const DESCRIPTION: u64 = 14;
    pub(crate) const SIBLING_MERGING: u64 = 15;
    pub(crate) const MERGE_KEY: u64 = 16;

    pub(crate) const NEVER_MERGED: u64 = 2;
    pub(crate) const MERGED_BY_KEY: u64 = 3;
}

pub(super) mod process {
    pub(crate) const PID: u64 = 1;
    pub(crate) const NAME: u64 = 6;
    pub(crate) const LABEL: u64 = 8;
}

/// `ProcessTree`, and the `Process` in it.
pub(super) mod tree {
    pub(crate) const PROCESS: u64 = 1;

    pub(crate) const PID: u64 = 1;
    pub(crate) const PARENT: u64 = 2;
    /// Of the command line.
    pub(crate) const WORD: u64 = 3;
}

pub(super) mod thread {
    pub(crate) const PID: u64 = 1;
    pub(crate) const TID: u64 = 2;
    pub(crate) const NAME: u64 = 5;
}

pub(super) mod event {
    pub(crate) const CATEGORY_IID: u64 = 3;
    pub(crate) const ANNOTATION: u64 = 4;
    pub(crate) const TYPE: u64 = 9;
    pub(crate) const NAME_IID: u64 = 10;
    pub(crate) const TRACK_UUID: u64 = 11;
    pub(crate) const NAME: u64 = 23;
    pub(crate) const COUNTER_VALUE: u64 = 30;
    pub(crate) const SOURCE_LOCATION_IID: u64 = 34;
    pub(crate) const DOUBLE_COUNTER_VALUE: u64 = 44;

    pub(crate) const BEGIN: u64 = 1;
    pub(crate) const END: u64 = 2;
    pub(crate) const INSTANT: u64 = 3;
    pub(crate) const COUNTER: u64 = 4;
}

pub(super) mod annotation {
    pub(crate) const BOOL: u64 = 2;
    pub(crate) const UINT: u64 = 3;
    pub(crate) const INT: u64 = 4;
    pub(crate) const DOUBLE: u64 = 5;
    pub(crate) const STRING: u64 = 6;
    pub(crate) const NAME: u64 = 10;
}

pub(super) mod interned {
    pub(crate) const CATEGORY: u64 = 1;
    pub(crate) const NAME: u64 = 2;
    pub(crate) const SOURCE_LOCATION: u64 = 4;

    /// The fields of each of those.
    pub(crate) const IID: u64 = 1;
    pub(crate) const TEXT: u64 = 2;
    pub(crate) const FUNCTION: u64 = 3;
    pub(crate) const LINE: u64 = 4;
}
