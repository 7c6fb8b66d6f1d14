//! Scopes: what a counter measures, such as one GPU. Counters of one name differ by them.

use annotate::__private::foreign::Warning;

use crate::domains::DomainHandle;
use crate::table::{Table, hash_of};
use crate::text::{Narrow, Text};

const MAX_SCOPES: usize = 4096;
/// A longer path is cut, so that scopes within scopes take bounded memory.
const MAX_PATH_CHARACTERS: usize = 1024;

/// For a scope or a counter: no id.
pub(crate) const NO_ID: u64 = 0;
/// Clients choose ids below this, and tools from it on.
pub(crate) const FIRST_TOOL_ID: u64 = 1 << 32;

/// `nvtxScopeAttr_t`.
#[repr(C)]
pub(crate) struct ScopeAttributes {
    _size: usize,
    path: Narrow,
    parent: u64,
    id: u64,
}

struct Registered {
    /// The ids of its domain and of itself.
    key: (u16, u64),
    /// With its ancestors'.
    path: String,
}

/// A predefined scope that stands for wherever each sample is taken. The others are the same for a
/// whole process.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Current {
    Thread,
    /// Also for a core or a socket, whose samples are then told apart more finely than they need be.
    Cpu,
}

impl Current {
    pub(crate) fn with_id(id: u64) -> Option<Self> {
        match id {
            3..=5 | 15 => Some(Self::Cpu),
            22 | 31 => Some(Self::Thread),
            _ => None,
        }
    }

    /// Which one the caller is on.
    pub(crate) fn number(self) -> i64 {
        match self {
            // SAFETY: it takes no argument and cannot fail.
            Self::Thread => unsafe { libc::syscall(libc::SYS_gettid) as i32 }.into(),
            // SAFETY: it takes no argument.
            Self::Cpu => unsafe { libc::sched_getcpu() }.into(),
        }
    }

    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Cpu => "CPU",
        }
    }
}

/// # Safety
///
/// `attributes` must be null, or as long as their first word says.
pub(crate) unsafe extern "C" fn register(
    domain: DomainHandle,
    attributes: *const ScopeAttributes,
) -> u64 {
    static FULL: Warning = Warning::new();

    // SAFETY: the caller's promise.
    let Some(attributes) = (unsafe { read_sized(attributes) }) else {
        return NO_ID;
    };
    let (parent, own) = (path(domain, attributes.parent), attributes.path.read());
    let path = format!("{parent}/{}", own.trim_start_matches('/'));
    let path = path.trim_matches('/');
    let id = match attributes.id {
        NO_ID => FIRST_TOOL_ID | hash_of(path),
        chosen => chosen,
    };
    let path = || path.chars().take(MAX_PATH_CHARACTERS).collect();
    if find_or_add(domain, id, |key| Some(Registered { key, path: path() })).is_none() {
        FULL.warn(format_args!(
            "more than {MAX_SCOPES} NVTX scopes: the counters of further ones have no scope"
        ));
    }
    id
}

/// Empty for a scope that is predefined, or was never registered.
pub(crate) fn path(domain: DomainHandle, id: u64) -> &'static str {
    find_or_add(domain, id, |_| None).map_or("", |scope| &scope.path)
}

fn find_or_add(
    domain: DomainHandle,
    id: u64,
    make: impl Fn((u16, u64)) -> Option<Registered>,
) -> Option<&'static Registered> {
    static SCOPES: Table<Registered, { 2 * MAX_SCOPES }> = Table::new();

    let key = (domain.domain().id(), id);
    let (_, scope) = SCOPES.find_or_add(hash_of(key), |scope| scope.key == key, || make(key))?;
    Some(scope)
}

/// Copies one of NVTX's structs that begin with their size. `None` if it is null or too short.
///
/// # Safety
///
/// `attributes` must be null, or as long as their first word says.
pub(crate) unsafe fn read_sized<T>(attributes: *const T) -> Option<T> {
    // SAFETY: the size comes first.
    let size = || unsafe { attributes.cast::<usize>().read_unaligned() };
    if attributes.is_null() || (1..size_of::<T>()).contains(&size()) {
        return None;
    }
    // SAFETY: they are long enough, or their size was left unset.
    Some(unsafe { attributes.read_unaligned() })
}
