//! Which release of CANN the process has loaded.

use std::fs;
use std::path::Path;

/// Whether the msprof behind this forwarder splits a long text. Before 9.1.0, its betas included,
/// it drops the event. `false` if the release is not known.
pub(super) fn splits_long_texts(forwarder: &Path) -> bool {
    // The library is in the installation's `lib64`, which links to `ARCH-linux/lib64`.
    let mut roots = forwarder.ancestors().skip(2).take(2);
    let info = roots
        .find_map(|root| fs::read_to_string(root.join("share/info/runtime/version.info")).ok());
    let release = info.as_deref().and_then(parse);
    release.is_some_and(|release| release >= ([9, 1, 0], true))
}

/// The numbers of the line `Version=9.1.0-beta.3`, and whether the release is final.
fn parse(info: &str) -> Option<([u32; 3], bool)> {
    let version = info
        .split('\n')
        .find_map(|line| line.strip_prefix("Version="))?;
    let mut numbers = version.trim().split(['.', '-']).map(str::parse);
    let mut next = || numbers.next()?.ok();
    Some(([next()?, next()?, next()?], !version.contains('-')))
}
