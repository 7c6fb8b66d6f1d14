//! How the environment names an NVTX tool, and how ours is told from others.

use std::path::Path;

/// The variable that holds the path of the tool's library.
pub const VARIABLE: &str = if cfg!(target_pointer_width = "32") {
    "NVTX_INJECTION32_PATH"
} else {
    "NVTX_INJECTION64_PATH"
};

/// The value with which NVIDIA's headers say to switch NVTX off.
pub const SWITCHED_OFF: &str = "./.";

/// How the name of our tool's file begins.
pub const FILE_STEM: &str = "libannotate_nvtx";

/// Whether the path is that of our tool. The name decides, so that nobody has to load it to know.
pub fn is_ours(path: impl AsRef<Path>) -> bool {
    let name = path.as_ref().file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(FILE_STEM.as_bytes())
}
