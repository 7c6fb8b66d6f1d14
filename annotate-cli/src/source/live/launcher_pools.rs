//! The pools that a process has for `annotate run`, read from its memory as a flight recorder is.
//!
//! They hold what the launcher has yet to read, and always the block that each thread is writing,
//! which begins with a copy of its open ranges.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;

use annotate_trace::pool::PoolBytes;
use annotate_trace::pool::launcher::POOL_NAME;

use super::maps::Mapping;
use super::target::Target;

pub(super) struct LauncherPool<'a> {
    target: &'a Target,
    inode: u64,
    /// The process maps only those parts of the pool's file that it uses.
    views: RefCell<Vec<Mapping>>,
}

/// One for each copy of the library that records for a launcher.
pub(super) fn of(target: &Target) -> Vec<LauncherPool<'_>> {
    let name = format!("/memfd:{} ", POOL_NAME.to_string_lossy());
    let mut views = target.maps();
    views.retain(|view| view.path.starts_with(&name));
    let inodes = BTreeSet::from_iter(views.iter().map(|view| view.inode));
    let pools = inodes.into_iter().map(|inode| LauncherPool {
        target,
        inode,
        views: RefCell::new(views.clone()),
    });
    pools.collect()
}

impl LauncherPool<'_> {
    /// The address of a byte of the pool, and how many are mapped from there on.
    fn find(&self, offset: u64) -> Option<(u64, u64)> {
        let views = self.views.borrow();
        let own = views.iter().filter(|view| view.inode == self.inode);
        let places = own.filter_map(|view| {
            let address = (view.addresses.start).checked_add(offset.checked_sub(view.offset)?)?;
            (address < view.addresses.end).then(|| (address, view.addresses.end - address))
        });
        places.max_by_key(|&(_, length)| length)
    }
}

impl PoolBytes for LauncherPool<'_> {
    fn read_at(&self, mut offset: u64, mut into: &mut [u8]) -> io::Result<()> {
        while !into.is_empty() {
            let place = self.find(offset).or_else(|| {
                self.views.replace(self.target.maps());
                self.find(offset)
            });
            let Some((address, length)) = place else {
                // What has never been mapped has never been written.
                into.fill(0);
                break;
            };
            let (part, rest) = into.split_at_mut(length.min(into.len() as u64) as usize);
            self.target.read(address, part)?;
            (offset, into) = (offset + part.len() as u64, rest);
        }
        Ok(())
    }
}
