//! The parts of an event that are worked out only when it is heard.

use std::fmt::{self, Display, Write};

use crate::enabled::catalog;
use crate::types::event::{Event, EventName, Payload, PayloadValue, Stream};
use crate::types::text;

/// The user's code that fills in [`Keys`], if the event has any. It may panic.
pub(crate) type KeyFn<'a> = Option<&'a mut dyn FnMut(&mut Keys)>;

#[derive(Clone, Debug, Default)]
pub struct Keys {
    pub(super) name: String,
    pub(super) color: Option<u32>,
    pub(crate) payload: Option<PayloadValue>,
    pub(super) stream: Option<Stream>,
    pub(super) continues: Option<u64>,
}

impl Keys {
    #[inline]
    pub fn name(&mut self, name: &(impl Display + ?Sized)) {
        self.display_name(&name);
    }

    /// Not generic, so that no formatting lands in the user's function.
    #[inline(never)]
    fn display_name(&mut self, name: &dyn Display) {
        self.format_name(format_args!("{name}"));
    }

    #[inline]
    pub fn format_name(&mut self, name: fmt::Arguments<'_>) {
        write_name(&mut self.name, name);
    }

    #[inline]
    pub fn payload(&mut self, payload: impl Payload) {
        self.payload = payload.number();
    }

    #[inline]
    pub fn stream(&mut self, stream: Stream) {
        self.stream = Some(stream);
    }

    pub(crate) fn copy_from(&mut self, event: &Event<'_>) {
        match event.name {
            EventName::Text(name) => self.name.push_str(catalog::within_limit(name)),
            EventName::Format(name) => write_name(&mut self.name, name),
        }
        self.color = event.color;
        self.payload = event.payload;
        self.stream = event.stream;
    }
}

/// Formats `name` into the empty `target`, up to the limit on its length.
///
/// If the user's `Display` fails, what it wrote stays.
#[inline(never)]
pub(super) fn write_name(target: &mut String, name: fmt::Arguments<'_>) {
    struct Limited<'a> {
        target: &'a mut String,
        room: usize,
    }

    impl Write for Limited<'_> {
        // Never an error: the user's `Display` might unwrap it.
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            if piece.len() <= self.room {
                self.room -= piece.len();
                self.target.push_str(piece);
            } else {
                self.cut(piece);
            }
            Ok(())
        }
    }

    impl Limited<'_> {
        #[cold]
        #[inline(never)]
        fn cut(&mut self, piece: &str) {
            self.target.push_str(text::cut(piece, self.room));
            self.room = 0;
            catalog::warn_of_long_name();
        }
    }

    let room = text::MAX_BYTES;
    let _ = fmt::write(&mut Limited { target, room }, name);
}
