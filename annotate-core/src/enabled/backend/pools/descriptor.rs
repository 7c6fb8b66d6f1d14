//! The words through which a watcher finds this copy of the library, and speaks to it.

use std::sync::atomic::{AtomicU64, Ordering};

use annotate_trace::pool::attach::{Availability, DESCRIPTOR_WORDS, MAGIC, VERSION, Word};

/// The descriptor. This function also emits the ELF note that leads to it, so a linker that keeps
/// one keeps both. Inlined, the note could end up in another module.
#[inline(never)]
fn descriptor() -> &'static [AtomicU64; DESCRIPTOR_WORDS] {
    /// In one page, so that no read has half from an unloaded library and half from its successor.
    #[repr(C, align(128))]
    struct Words([AtomicU64; DESCRIPTOR_WORDS]);
    static DESCRIPTOR: Words = Words([const { AtomicU64::new(0) }; DESCRIPTOR_WORDS]);

    #[cfg(all(
        target_os = "linux",
        target_endian = "little",
        target_pointer_width = "64",
        any(target_arch = "x86_64", target_arch = "aarch64")
    ))]
    // SAFETY: it holds no instruction.
    unsafe {
        use annotate_trace::pool::attach::{NOTE_NAME, NOTE_TYPE};
        std::arch::asm!(
            ".pushsection .note.annotate, \"a\", %note",
            ".balign 4",
            ".long {name_bytes}, 8, {kind}",
            ".asciz \"annotate\"",
            ".balign 4",
            ".long {descriptor} - .",
            // The linker defines it, unless a script leaves the header out of memory.
            ".weak __ehdr_start",
            ".hidden __ehdr_start",
            ".long __ehdr_start - .",
            ".popsection",
            name_bytes = const NOTE_NAME.len(),
            kind = const NOTE_TYPE,
            descriptor = sym DESCRIPTOR,
            options(nomem, nostack, preserves_flags),
        );
    }
    &DESCRIPTOR.0
}

/// A watcher may change the last three words at any time.
pub(super) fn get(word: Word) -> u64 {
    descriptor()[word as usize].load(Ordering::SeqCst)
}

pub(super) fn set(word: Word, value: u64) {
    descriptor()[word as usize].store(value, Ordering::SeqCst);
}

pub(super) fn replace_unless_zero(word: Word, value: u64) -> Option<u64> {
    let replace = |old| (old != 0).then_some(value);
    (descriptor()[word as usize].fetch_update(Ordering::SeqCst, Ordering::SeqCst, replace)).ok()
}

/// To be called once the library has started, with the addresses of its doorbell and its gates.
pub(crate) fn publish_descriptor(doorbell: usize, gates: usize, allows_watchers: bool) {
    let availability = if allows_watchers {
        Availability::Ready
    } else {
        Availability::Declined
    };
    set(Word::Version, VERSION);
    set(Word::Availability, availability as u64);
    set(Word::Doorbell, doorbell as u64);
    set(Word::Gates, gates as u64);
    set(Word::Magic, u64::from_le_bytes(MAGIC));
}
