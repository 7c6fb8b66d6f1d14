//! Users' text as a C string.

use std::ffi::c_char;

use annotate_trace::text::without_nul;

/// Texts shorter than this need no allocation.
const ON_STACK: usize = 256;

/// Lends `parts`, joined, as a C string. A NUL, which would end it early, becomes `␀`.
pub(crate) fn with_c_text<R>(parts: &[&str], call: impl FnOnce(*const c_char) -> R) -> R {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    if length < ON_STACK && !parts.iter().any(|part| part.contains('\0')) {
        let mut buffer = [0; ON_STACK];
        let mut end = 0;
        for part in parts {
            buffer[end..end + part.len()].copy_from_slice(part.as_bytes());
            end += part.len();
        }
        return call(buffer.as_ptr().cast());
    }
    let text = format!("{}\0", without_nul(&parts.concat()));
    call(text.as_ptr().cast())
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
