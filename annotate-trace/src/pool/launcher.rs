//! What a launcher, such as `annotate run`, and the processes under it agree on.

/// The variable that holds the absolute path of the launcher's folder.
pub const VARIABLE: &str = "ANNOTATE_RUN";

/// The file in that folder on which the launcher holds an exclusive `flock` for as long as it reads.
/// It is empty, or holds the size of each pool, such as `4MiB`.
pub const LOCK_FILE: &str = "launcher";

/// A symbolic link in that folder, whose target is the id of the first process that had the library.
pub const FIRST_PROCESS: &str = "first";

/// The extension of a pool in that folder. A file gets it only once it is locked and has its header.
pub const POOL_EXTENSION: &str = "pool";

/// The extension of a symbolic link that a process leaves there if it cannot make its pool. Its
/// target is a text that says who and why. A link needs no descriptor, and a short one no space.
pub const FAILURE_EXTENSION: &str = "failed";
