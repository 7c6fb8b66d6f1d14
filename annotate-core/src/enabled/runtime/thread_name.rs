//! The name that the program chose for a thread.

use std::cell::Cell;

use crate::enabled::sys::local::Local;
use crate::enabled::sys::own_vec::OwnText;

const IN_PLACE_BYTES: usize = 127;

/// A name of usual length is kept in place. Freeing one from the heap takes a hook at the thread's
/// end, and that hook would keep an idle shared library from being unloaded.
pub(super) struct ThreadName {
    in_place: Cell<Option<(u8, [u8; IN_PLACE_BYTES])>>,
    on_heap: Local<Option<OwnText>>,
}

impl ThreadName {
    pub(super) const fn new() -> Self {
        Self {
            in_place: Cell::new(None),
            on_heap: Local::new(None),
        }
    }

    /// Whether [`free`](Self::free) must be called after setting this name.
    pub(super) fn needs_freeing(name: &str) -> bool {
        name.len() > IN_PLACE_BYTES
    }

    pub(super) fn set(&self, name: OwnText) {
        self.free();
        if Self::needs_freeing(&name) {
            self.on_heap.with(|on_heap| *on_heap = Some(name));
        } else {
            let mut bytes = [0; IN_PLACE_BYTES];
            bytes[..name.len()].copy_from_slice(name.as_bytes());
            self.in_place.set(Some((name.len() as u8, bytes)));
        }
    }

    pub(super) fn get(&self) -> Option<OwnText> {
        match self.in_place.get() {
            Some((length, bytes)) => {
                let mut name = OwnText::new();
                name.push_str(str::from_utf8(&bytes[..length.into()]).ok()?);
                Some(name)
            }
            None => self.on_heap.with(|name| name.clone()),
        }
    }

    pub(super) fn free(&self) {
        self.in_place.set(None);
        self.on_heap.take();
    }
}
