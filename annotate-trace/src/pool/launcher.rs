//! What a launcher, such as `annotate run`, and the processes under it agree on.
//!
//! - The launcher opens each pool anew, since the descriptor that was sent shares its sender's lock.
//!   Then it renews the modification time of [`LOCK_FILE`].
//! - The socket holds nine pools, and further processes wait to connect. One that sees no new time
//!   for [`PATIENCE`] sets it to 0 and gives up. While it is 0, nobody waits.
//! - Only the process in the link [`FIRST_PROCESS`] warns of settings that matched nothing.

use std::ffi::CStr;
use std::path::Path;
use std::time::Duration;

/// The variable that holds the absolute path of the launcher's folder.
pub const VARIABLE: &str = "ANNOTATE_RUN";

/// The file in that folder on which the launcher holds an exclusive `flock` for as long as it reads.
///
/// It holds [`encode_settings`]. The launcher renews its time of modification whenever it has taken
/// a pool, and a process that has waited for that in vain sets the time to 0.
pub const LOCK_FILE: &str = "launcher";

/// The Unix stream socket in that folder. Each connection brings one byte, with a pool's descriptor.
pub const SOCKET: &str = "socket";

/// The name of each pool's `memfd`, by which a watcher finds it among a process's mappings.
pub const POOL_NAME: &CStr = c"annotate-pool";

/// A symbolic link in that folder, whose target tells which process was the first to have the library.
pub const FIRST_PROCESS: &str = "first";

/// The file in that folder in which the processes keep the stages of their capture windows.
pub const WINDOWS_FILE: &str = "windows";

/// The extension of a symbolic link that a process leaves there if the launcher gets no pool from it.
/// Its target is a text that says who and why. A link needs no descriptor, and a short one no space.
pub const FAILURE_EXTENSION: &str = "failed";

/// How long a process waits for a launcher that makes no progress.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// No UTF-8 text has this byte. So a library from before the socket, which reads the lock file as
/// text, makes no pool, and leaves a link that ends with [`FAILURE_OF_OLDER_LIBRARY`].
const SETTINGS_TAG: u8 = 0xff;

/// The reason that such a library gives.
pub const FAILURE_OF_OLDER_LIBRARY: &str = " (no pool: invalid data)";

/// What the lock file holds, if each pool may have `pool_size` bytes of blocks unread.
pub fn encode_settings(pool_size: u64) -> Vec<u8> {
    [&[SETTINGS_TAG][..], &pool_size.to_le_bytes()].concat()
}

/// The size of the pools. `None` if the launcher has another protocol.
pub fn decode_settings(bytes: &[u8]) -> Option<u64> {
    let size = bytes.strip_prefix(&[SETTINGS_TAG])?;
    size.try_into().ok().map(u64::from_le_bytes)
}

/// Whether a launcher, or a process under it, would give this name to something in the folder.
pub fn is_name_in_folder(name: &Path) -> bool {
    name.extension() == Some(FAILURE_EXTENSION.as_ref())
        || [LOCK_FILE, SOCKET, FIRST_PROCESS, WINDOWS_FILE]
            .map(Path::new)
            .contains(&name)
}
