//! Users' text as a C string.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::ptr;

use super::text_buffer::push_without_nul;

/// Texts shorter than this need no allocation.
const ON_STACK: usize = 256;

/// Lends `parts`, joined, as a C string. A NUL, which would end it early, becomes `␀`.
#[inline]
pub(crate) fn with_c_text<R>(parts: &[&str], call: impl FnOnce(*const c_char) -> R) -> R {
    let mut on_stack = [MaybeUninit::uninit(); ON_STACK];
    let on_heap;
    let text = match join_into(&mut on_stack, parts) {
        Some(text) => text.as_ptr(),
        None => {
            on_heap = join_on_heap(parts);
            on_heap.as_ptr().cast()
        }
    };
    call(text)
}

/// `None` if the parts are too long, or hold a NUL.
fn join_into<'a>(buffer: &'a mut [MaybeUninit<u8>], parts: &[&str]) -> Option<&'a CStr> {
    let mut end = 0;
    for part in parts {
        let target = buffer.get_mut(end..end + part.len())?;
        // SAFETY: the target is as long as the part.
        unsafe { ptr::copy_nonoverlapping(part.as_ptr(), target.as_mut_ptr().cast(), part.len()) };
        end += part.len();
    }
    buffer.get_mut(end)?.write(0);
    // SAFETY: every byte up to that zero has been written.
    let text = unsafe { CStr::from_ptr(buffer.as_ptr().cast()) };
    (text.count_bytes() == end).then_some(text)
}

#[cold]
fn join_on_heap(parts: &[&str]) -> String {
    let mut text = String::new();
    for part in parts {
        push_without_nul(&mut text, part);
    }
    text + "\0"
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
