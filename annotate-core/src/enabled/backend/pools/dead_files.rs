//! The flight files of processes that have ended, and which of them are worth their memory.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use annotate_trace::list::insert_in_order;
use annotate_trace::path_pattern::siblings;
use annotate_trace::pool::PoolBytes;
use annotate_trace::pool::ending::Ending;
use annotate_trace::pool::header::Header;
use annotate_trace::pool::layout::counter;

use crate::enabled::config::PathPattern;
use crate::enabled::sys::os;

/// How many stay of the files that died inside a range, and how many of the others.
const KEPT_OF_EACH_KIND: usize = 4;

/// Together they may take one part in so many of their file system, which the program may need.
const PARTS_OF_FILE_SYSTEM: u64 = 4;

/// Which of the files that are not worth keeping to delete.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sweep {
    All,
    /// Spares the files of a job's other ranks, which someone may be about to read.
    WorkersOnly,
}

/// What was read from a dead file, whose lock has been given up since.
struct Remains {
    path: PathBuf,
    bytes: u64,
    last_written: u64,
    ending: Ending,
    /// How many newer files have the same ending.
    repeats: usize,
}

impl Remains {
    fn of(path: PathBuf) -> Option<Self> {
        let file = DeadFile::at(&path)?;
        Some(Self {
            bytes: file.free_unused_blocks(&path).ok()?,
            last_written: file.last_written,
            ending: Ending::read(&file.locked, &file.header.layout).ok()?,
            repeats: 0,
            path,
        })
    }

    /// As a worker's does that has called `_exit(0)`, though a crash outside any range looks the same.
    fn looks_healthy(&self) -> bool {
        self.ending.may_be_healthy && !self.ending.is_inside_range()
    }

    fn delete(&self) {
        let file = DeadFile::at(&self.path);
        if let Some(_locked) = file.filter(|it| it.last_written == self.last_written) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Deletes the dead files of this pattern that have least to tell.
pub(super) fn sweep(pattern: &PathPattern, sweep: Sweep) {
    let path = pattern.path();
    let folder = path.parent().unwrap_or(&path);
    let mut room = os::file_system_bytes(folder).unwrap_or(u64::MAX) / PARTS_OF_FILE_SYSTEM;
    let mut kept_of_kind = [0; 2];
    for (rank, file) in most_telling_first(folder, pattern).iter().enumerate() {
        let kept = &mut kept_of_kind[usize::from(file.ending.is_inside_range())];
        if *kept < KEPT_OF_EACH_KIND && !(file.looks_healthy() && file.repeats > 0) {
            let fits = file.bytes <= room;
            // Once one has not fitted, no lesser one does.
            room = room.saturating_sub(file.bytes);
            if fits || rank == 0 {
                *kept += 1;
                continue;
            }
        }
        if sweep == Sweep::All || file.ending.may_be_healthy {
            file.delete();
        }
    }
}

/// Healthy workers are many and end alike, even inside a range. So the newest file of each ending
/// comes before any second one.
fn most_telling_first(folder: &Path, pattern: &PathPattern) -> Vec<Remains> {
    let mut newest_first = Vec::new();
    for path in os::paths_in(folder) {
        if is_of_pattern(path.file_name().unwrap_or_default(), pattern)
            && let Some(file) = Remains::of(path)
        {
            insert_in_order(&mut newest_first, file, |it| Reverse(it.last_written));
        }
    }
    let mut files: Vec<Remains> = Vec::new();
    for mut file in newest_first {
        file.repeats = files.iter().filter(|it| it.ending == file.ending).count();
        insert_in_order(
            &mut files,
            file,
            |Remains {
                 ending, repeats, ..
             }| {
                // A healthy worker ends in its outermost ranges, and one that crashes further in.
                let doubt = ending.may_be_healthy.then_some(Reverse(ending.open_ranges));
                (!ending.is_inside_range(), *repeats, doubt)
            },
        );
    }
    files
}

/// Whether the pattern gives some process this name, or one whose sibling it is.
fn is_of_pattern(name: &OsStr, pattern: &PathPattern) -> bool {
    let name = name.to_string_lossy();
    let mut is_given = pattern.could_give_name(&name);
    // A sibling's number is the last part of its name, or the last but one.
    let mut end = name.len();
    for _ in 0..2 {
        let Some(dot) = name[..end].rfind('.') else {
            break;
        };
        let mut numbers = name[dot + 1..end].split('-');
        is_given |= numbers.all(|number| number.parse::<u32>().is_ok())
            && pattern.could_give_name(&format!("{}{}", &name[..dot], &name[end..]));
        end = dot;
    }
    is_given
}

/// Gives a dead file at `path` the name that it would have had, had its process found the path taken.
pub(super) fn move_aside(path: &Path) {
    let Some(dead) = DeadFile::at(path) else {
        return;
    };
    // Unlike a rename, a link replaces nothing.
    let is_taken = |linked: &io::Result<()>| {
        let error = linked.as_ref().err();
        error.is_some_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
    };
    let mut links = siblings(path, dead.header.process.pid).map(|to| fs::hard_link(path, to));
    if let Some(Ok(())) = links.find(|linked| !is_taken(linked)) {
        let _ = fs::remove_file(path);
    }
}

/// A flight file of this user's whose process has ended. It is locked, so that nobody else moves it.
struct DeadFile {
    header: Header,
    last_written: u64,
    locked: FileBytes,
}

struct FileBytes(File);

impl PoolBytes for FileBytes {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(into, offset)
    }
}

impl DeadFile {
    fn at(path: &Path) -> Option<Self> {
        let file = FileBytes(os::open_own_regular_file(path)?);
        // A new file is locked before it has a header, so this never takes the lock from its maker.
        let header = Header::read(&file).ok()?;
        let is_dead = os::try_lock_exclusive(&file.0) && os::is_file_at(&file.0, path);
        Some(Self {
            last_written: header.last_written(&file).ok().filter(|_| is_dead)?,
            header,
            locked: file,
        })
    }

    /// Returns the bytes that it then takes. A short life leaves most blocks unused, so several such
    /// files fit where one did.
    fn free_unused_blocks(&self, path: &Path) -> io::Result<u64> {
        let (layout, mut claims) = (self.header.layout, [0; 8]);
        (self.locked).read_at(counter::SEQUENCE as u64 * 8, &mut claims)?;
        // The first lap takes the blocks in their order.
        let used = u64::from_le_bytes(claims).min(layout.blocks as u64) as usize;
        let unused = layout.block(used) as u64 * 8..layout.words() as u64 * 8;
        os::free_part_of_file(&self.locked.0, path, unused);
        Ok(self.locked.0.metadata()?.blocks() * 512)
    }
}
