//! The files that a process has its code from. Each is held open, so that its names are right even after a rebuild.
//! They are read and not mapped, since one may be rewritten in place.

use std::fs::{self, File, Metadata};
use std::io::Write;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use object::elf::{PF_X, PT_LOAD};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ReadCache};
use rustix::fs::{MemfdFlags, memfd_create};

use super::unwind_table::UnwindTable;
use crate::source::live::maps::{self, Mapping};

/// The code that the kernel puts in every process.
const VDSO: &str = "[vdso]";
const DELETED: &str = " (deleted)";

/// An executable mapping.
pub(super) struct Code {
    pub(super) addresses: Range<u64>,
    /// Where it begins in its file.
    pub(super) offset: u64,
    pub(super) inode: u64,
    pub(super) path: String,
}

impl Code {
    /// All that a process has, through any of its living threads.
    pub(super) fn of_thread(tid: u32) -> Vec<Self> {
        let all = maps::parse(&fs::read(format!("/proc/{tid}/maps")).unwrap_or_default());
        let code = all
            .into_iter()
            .filter(Mapping::is_executable)
            .map(|it| Self {
                addresses: it.addresses,
                offset: it.offset,
                inode: it.inode,
                path: it.path,
            });
        code.collect()
    }

    /// The process may be in a container, and its file may have been replaced or deleted.
    fn open(&self, tid: u32) -> Option<File> {
        if self.path == VDSO {
            return own_vdso();
        }
        let Range { start, end } = self.addresses;
        let paths = [
            format!("/proc/{tid}/root{}", self.path),
            format!("/proc/{tid}/exe"),
            format!("/proc/{tid}/map_files/{start:x}-{end:x}"),
            self.path.clone(),
        ];
        let is_it = |path: &&String| {
            fs::metadata(path).is_ok_and(|it| it.is_file() && it.ino() == self.inode)
        };
        paths
            .iter()
            .filter(is_it)
            .find_map(|path| File::open(path).ok())
    }
}

/// Every 64-bit process of a machine has the same.
fn own_vdso() -> Option<File> {
    let own = Code::of_thread(std::process::id())
        .into_iter()
        .find(|it| it.path == VDSO)?;
    let mut bytes = vec![0; own.addresses.clone().count()];
    File::open("/proc/self/mem")
        .ok()?
        .read_exact_at(&mut bytes, own.addresses.start)
        .ok()?;
    let mut copy = File::from(memfd_create("vdso", MemfdFlags::CLOEXEC).ok()?);
    copy.write_all(&bytes).ok().map(|()| copy)
}

/// A file's length, and when it was last written.
pub(super) type Stamp = (u64, i64, i64);

fn stamp(file: &Metadata) -> Stamp {
    (file.len(), file.mtime(), file.mtime_nsec())
}

/// The linker's hash of the file, in hexadecimal.
fn build_id<'a>(file: &impl Object<'a>) -> Option<String> {
    let bytes = file.build_id().ok()??;
    Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Its addresses are the linker's.
pub(super) struct Module {
    /// That of its file, with no folder.
    pub(super) name: String,
    file: File,
    stamp: Stamp,
    build_id: Option<String>,
    pub(super) is_rust: bool,
    /// The address of each executable segment, and where that lies in the file.
    segments: Vec<(u64, Range<u64>)>,
    pub(super) unwind_table: UnwindTable,
}

/// By inode and path. One that no process and no stack has any more is closed.
#[derive(Default)]
pub(super) struct Modules(HashMap<(u64, String), Weak<Module>>);

impl Modules {
    /// `None` for what cannot be read.
    pub(super) fn of(&mut self, code: &Code, tid: u32) -> Option<Arc<Module>> {
        let path = Some(code.path.trim_end_matches(DELETED))
            .filter(|&it| code.inode != 0 || it == VDSO)?;
        let known = self.0.entry((code.inode, path.to_owned())).or_default();
        known
            .upgrade()
            .filter(|it| !it.was_rewritten())
            .or_else(|| {
                let module = Arc::new(Module::new(code.open(tid)?, path)?);
                *known = Arc::downgrade(&module);
                Some(module)
            })
    }
}

impl Module {
    fn new(file: File, path: &str) -> Option<Self> {
        let (stamp, reader) = (stamp(&file.metadata().ok()?), ReadCache::new(&file));
        let elf = ElfFile64::<LE, _>::parse(&reader).ok()?;
        let comment = elf
            .section_by_name(".comment")
            .and_then(|it| it.data().ok());
        let segments = elf
            .elf_program_headers()
            .iter()
            .filter(|it| it.p_type(LE) == PT_LOAD && it.p_flags(LE) & PF_X == PF_X);
        let segments = segments.map(|it| {
            (
                it.p_vaddr(LE),
                it.p_offset(LE)..it.p_offset(LE).saturating_add(it.p_filesz(LE)),
            )
        });
        Some(Self {
            name: path.rsplit('/').next()?.to_owned(),
            segments: segments.collect(),
            unwind_table: UnwindTable::of(&elf),
            build_id: build_id(&elf),
            is_rust: comment.is_some_and(|it| memchr::memmem::find(it, b"rustc").is_some()),
            file,
            stamp,
        })
    }

    /// What the loader has added to its addresses.
    pub(super) fn bias(&self, code: &Code) -> Option<u64> {
        let end = code
            .offset
            .saturating_add(code.addresses.end - code.addresses.start);
        let (address, in_file) = self
            .segments
            .iter()
            .find(|it| it.1.start < end && code.offset < it.1.end)?;
        Some(
            (code.addresses.start.wrapping_sub(code.offset))
                .wrapping_sub(address.wrapping_sub(in_file.start)),
        )
    }

    pub(super) fn stamp_now(&self) -> Option<Stamp> {
        self.file.metadata().ok().as_ref().map(stamp)
    }

    /// A file that was only touched, or copied again, has the same build id.
    fn was_rewritten(&self) -> bool {
        let is_untouched = self.stamp_now() == Some(self.stamp);
        let reader = ReadCache::new(&self.file);
        let id_now = || build_id(&ElfFile64::<LE, _>::parse(&reader).ok()?);
        !is_untouched && (self.build_id.is_none() || id_now() != self.build_id)
    }

    /// The file with its names: the one that a distribution installs for it, or else its own if that is still the same.
    pub(super) fn debug_path(&self) -> Option<PathBuf> {
        let separate = self
            .build_id
            .as_ref()
            .and_then(|it| it.split_at_checked(2))
            .map(|(folder, name)| {
                PathBuf::from(format!("/usr/lib/debug/.build-id/{folder}/{name}.debug"))
            });
        let own = || {
            (!self.was_rewritten())
                .then(|| format!("/proc/self/fd/{}", self.file.as_raw_fd()).into())
        };
        separate.filter(|it| it.exists()).or_else(own)
    }

    /// The instructions at `addresses`, unless they are absurdly many.
    pub(super) fn code(&self, addresses: Range<u64>) -> Option<Vec<u8>> {
        const MOST_BYTES: usize = 1 << 20;
        let (start, in_file) = self.segments.iter().rfind(|it| it.0 <= addresses.start)?;
        let offset = in_file.start.checked_add(addresses.start - start)?;
        let mut code = vec![0; Some(addresses.count()).filter(|&it| it <= MOST_BYTES)?];
        self.file
            .read_exact_at(&mut code, offset)
            .ok()
            .map(|()| code)
    }
}
