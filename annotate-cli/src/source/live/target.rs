//! Another process: its memory, its clock, and the copies of the library in it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use annotate_trace::model::ProcessInfo;
use annotate_trace::pool::PoolBytes;
use annotate_trace::pool::attach::{DESCRIPTOR_WORDS, Descriptor, VERSION, Word};
use anyhow::{Context, Result, bail, ensure};

use super::door::{self, Piece};
use super::maps::{self, Mapping};
use super::{clock, elf_notes, rights, threads};

pub(super) struct Target {
    pid: u32,
    /// It is opened once: unlike the pid, it never comes to mean another process or program.
    memory: File,
    /// How far its monotonic clock is ahead of the machine's.
    clock_offset: i64,
    title: String,
}

impl Target {
    pub(super) fn open(pid: u32) -> Result<Self> {
        // A thread may leave at any moment. With none left, the process's own id tells why.
        let mut threads = threads::living(pid);
        let target = threads.find_map(|thread| Self::open_through(pid, thread).ok());
        target.map_or_else(
            || Self::open_through(pid, threads::living(pid).next().unwrap_or(pid)),
            Ok,
        )
    }

    fn open_through(pid: u32, thread: u32) -> Result<Self> {
        let memory = match File::open(format!("/proc/{thread}/mem")) {
            Ok(memory) => memory,
            Err(error) if error.kind() == io::ErrorKind::NotFound => bail!(
                "there is no such process; for one in a container, give the id that `ps` shows here"
            ),
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => bail!("it has ended"),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                bail!(rights::why_refused(thread))
            }
            Err(error) => return Err(error).context("cannot open its memory"),
        };
        let arguments = fs::read(format!("/proc/{thread}/cmdline")).unwrap_or_default();
        let program = arguments
            .split(|&byte| byte == 0)
            .next()
            .unwrap_or_default();
        let name = Path::new(OsStr::from_bytes(program)).file_name();
        Ok(Self {
            pid,
            memory,
            clock_offset: clock::offset_of(thread),
            title: name.unwrap_or("process".as_ref()).display().to_string(),
        })
    }

    /// Fills in what a pool that was made for a watcher does not say of its process.
    pub(super) fn describe(&self, process: &mut ProcessInfo) {
        if process.title.is_empty() {
            process.title.clone_from(&self.title);
            process.host = rustix::system::uname().nodename().to_string_lossy().into();
        }
    }

    /// Its monotonic clock.
    pub(super) fn now(&self) -> u64 {
        clock::machine_time().saturating_add_signed(self.clock_offset)
    }

    /// Whether it has ended or called `exec`. Reads then give no bytes, and no error either.
    pub(super) fn has_ended(&self) -> bool {
        matches!(self.memory.read_at(&mut [0], 0), Ok(0))
    }

    /// Its name and its id.
    pub(super) fn label(&self) -> String {
        format!("{} {}", self.title, self.pid)
    }

    /// Empty once it has ended.
    pub(super) fn maps(&self) -> Vec<Mapping> {
        let text = threads::living(self.pid)
            .filter_map(|thread| fs::read(format!("/proc/{thread}/maps")).ok())
            .find(|maps| !maps.is_empty());
        maps::parse(&text.unwrap_or_default())
    }

    /// Of a private mapping of a file, the pages that are no longer the file's. If that is not told, all.
    pub(super) fn written_pages(&self, addresses: Range<u64>) -> Vec<u64> {
        const PRESENT_OR_SWAPPED: u64 = 3 << 62;
        const OF_FILE: u64 = 1 << 61;
        let size = rustix::param::page_size();
        let pages = Vec::from_iter(addresses.clone().step_by(size));
        let mut entries = vec![0_u64; pages.len()];
        let thread = threads::living(self.pid).next().unwrap_or(self.pid);
        let at = addresses.start / size as u64 * 8;
        let is_told = File::open(format!("/proc/{thread}/pagemap"))
            .and_then(|file| file.read_exact_at(bytemuck::cast_slice_mut(&mut entries), at))
            .is_ok();
        let is_written = |entry: u64| entry & PRESENT_OR_SWAPPED != 0 && entry & OF_FILE == 0;
        let pages = pages.into_iter().zip(entries);
        let written = pages.filter(|&(_, entry)| !is_told || is_written(entry));
        written.map(|(page, _)| page).collect()
    }

    /// The descriptor of each copy of the library that has started, after its address.
    pub(super) fn started_copies(&self) -> Result<Vec<(u64, Descriptor)>> {
        let maps = self.maps();
        ensure!(!self.has_ended(), "it has ended");
        ensure!(!maps.is_empty(), "cannot read its maps");
        let addresses = elf_notes::descriptors(&maps, &self.memory).into_iter();
        let copies = Vec::from_iter(addresses.filter_map(|at| Some((at, self.descriptor(at)?))));
        let versions = copies.iter().map(|(_, it)| it.get(Word::Version));
        if let Some(version) = versions.max().filter(|&version| version > VERSION) {
            bail!(
                "its library speaks version {version}, and this annotate up to {VERSION}: install a newer one"
            );
        }
        Ok(copies)
    }

    /// The same, and there is at least one.
    pub(super) fn copies(&self) -> Result<Vec<(u64, Descriptor)>> {
        /// A process that was started just now may still be loading.
        const ATTEMPTS: usize = 10;
        for _ in 0..ATTEMPTS {
            match self.started_copies()? {
                copies if copies.is_empty() => thread::sleep(Duration::from_millis(30)),
                copies => return Ok(copies),
            }
        }
        ensure!(
            elf_notes::descriptors(&self.maps(), &self.memory).is_empty(),
            "its library has not started yet; try again"
        );
        bail!(
            "{} has no annotate in it, or one that is built with neither `enable` nor `runtime`, or with `disable`, or is \
             too old to attach to; if it only starts the program that you mean, give that one's id",
            self.title
        )
    }

    /// `None` if no library that has started is there.
    pub(super) fn descriptor(&self, address: u64) -> Option<Descriptor> {
        let mut bytes = [0; DESCRIPTOR_WORDS * 8];
        self.memory.read_exact_at(&mut bytes, address).ok()?;
        Descriptor::from_bytes(&bytes)
    }

    pub(super) fn read(&self, address: u64, into: &mut [u8]) -> io::Result<()> {
        self.memory.read_exact_at(into, address)
    }

    pub(super) fn read_word(&self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.memory.read_exact_at(&mut bytes, address)?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// See [`door::write`].
    pub(super) fn write(&self, door: u64, pieces: &[Piece<'_>]) -> io::Result<()> {
        door::write(self.pid, door, pieces)
    }

    pub(super) fn pool_at(&self, address: u64) -> impl PoolBytes {
        PoolInMemory {
            memory: &self.memory,
            address,
        }
    }
}

struct PoolInMemory<'a> {
    memory: &'a File,
    address: u64,
}

impl PoolBytes for PoolInMemory<'_> {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let address = self.address.saturating_add(offset);
        self.memory.read_exact_at(into, address)
    }
}
