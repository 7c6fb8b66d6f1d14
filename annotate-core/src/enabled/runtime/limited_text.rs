//! Formatting that stops at the limit on users' text.

use std::fmt::{self, Write};

use crate::enabled::catalog;
use crate::enabled::sys::own_vec::OwnText;
use crate::types::text;

/// Formats `text` into the empty `target`, up to the limit on its length.
///
/// If the user's `Display` fails, what it wrote stays.
#[inline(never)]
pub(super) fn write_text(target: &mut OwnText, text: fmt::Arguments<'_>) {
    struct Limited<'a> {
        target: &'a mut OwnText,
        room: usize,
    }

    impl Write for Limited<'_> {
        // Never an error: the user's `Display` might unwrap it.
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            if piece.len() <= self.room && self.target.try_push_short(piece) {
                self.room -= piece.len();
                return Ok(());
            }
            self.write_slowly(piece)
        }
    }

    impl Limited<'_> {
        #[inline(never)]
        fn write_slowly(&mut self, piece: &str) -> fmt::Result {
            if piece.len() <= self.room {
                self.room -= piece.len();
                self.target.push_str(piece);
            } else {
                self.target.push_str(text::cut(piece, self.room));
                self.room = 0;
                catalog::warn_of_long_text();
            }
            Ok(())
        }
    }

    let room = text::MAX_BYTES;
    let _ = fmt::write(&mut Limited { target, room }, text);
}
