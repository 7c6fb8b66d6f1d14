//! Users' text as a C string.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::ptr;

use annotate_trace::text::without_nul;

/// Texts shorter than this need no allocation.
const ON_STACK: usize = 256;

/// Lends `parts`, joined, as a C string. A NUL, which would end it early, becomes `␀`.
#[inline]
pub(crate) fn with_c_text<R>(parts: &[&str], call: impl FnOnce(*const c_char) -> R) -> R {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    let mut buffer = [MaybeUninit::<u8>::uninit(); ON_STACK];
    if length < ON_STACK {
        let mut end = 0;
        for part in parts {
            let target = buffer[end..end + part.len()].as_mut_ptr();
            // SAFETY: the target is as long as the part.
            unsafe { ptr::copy_nonoverlapping(part.as_ptr(), target.cast(), part.len()) };
            end += part.len();
        }
        buffer[end].write(0);
        let text = buffer.as_ptr().cast();
        // SAFETY: every byte up to the zero has been written.
        if unsafe { CStr::from_ptr(text) }.count_bytes() == length {
            return call(text);
        }
    }
    call(on_heap(parts).as_ptr().cast())
}

#[cold]
fn on_heap(parts: &[&str]) -> String {
    format!("{}\0", without_nul(&parts.concat()))
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::{ON_STACK, with_c_text};

    fn read_back(parts: &[&str]) -> String {
        // SAFETY: the pointer is a C string during the call.
        let read = |text| unsafe { CStr::from_ptr(text) }.to_str().unwrap().to_owned();
        with_c_text(parts, read)
    }

    #[test]
    fn text_arrives_whole() {
        assert_eq!(read_back(&["io", ":", "前向"]), "io:前向");
        assert_eq!(read_back(&["a\0b"]), "a␀b");
        for length in ON_STACK - 1..=ON_STACK + 1 {
            assert_eq!(read_back(&[&"x".repeat(length)]).len(), length);
        }
    }
}
