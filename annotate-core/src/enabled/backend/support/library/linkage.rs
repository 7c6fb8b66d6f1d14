//! Whether this process has a dynamic loader.

use std::ffi::c_ulong;
use std::ptr;

/// Whether the C library is linked into the program. There glibc's `dlopen` brings in a second C
/// library, which crashes the process, and musl's always fails.
///
/// The program's headers tell, where `cfg!` cannot: a `staticlib` is linked by others.
pub(crate) fn is_statically_linked() -> bool {
    // SAFETY: it only reads the auxiliary vector.
    let auxiliary = |key: c_ulong| unsafe { libc::getauxval(key) } as usize;
    let [first, size, count] = [libc::AT_PHDR, libc::AT_PHENT, libc::AT_PHNUM].map(auxiliary);
    let header_type = |index| {
        let header = ptr::with_exposed_provenance::<u32>(first + index * size);
        // SAFETY: the program's headers stay mapped, and each begins with its type.
        unsafe { header.read() }
    };
    !(0..count).any(|index| header_type(index) == libc::PT_INTERP)
}
