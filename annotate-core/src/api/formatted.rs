//! Gives a name that is written as `format_args!(…)` a shorter way into the keys.

use core::fmt::{Arguments, Display};

use crate::implementation::Keys;

/// What such a name evaluates to.
#[derive(Debug)]
pub struct Formatted<'a, T: ?Sized>(pub &'a T);

impl Formatted<'_, Arguments<'_>> {
    /// As a `Display`, the arguments would pass through the formatter twice.
    #[inline(always)]
    pub fn write_to(self, keys: &mut Keys) {
        keys.format_name(*self.0);
    }
}

/// Has the method for any other type, since a program may define a `format_args!` of its own.
pub trait OtherFormatted {
    /// Writes the name as any dynamic name is written.
    fn write_to(self, keys: &mut Keys);
}

impl<T: Display + ?Sized> OtherFormatted for Formatted<'_, T> {
    #[inline(always)]
    fn write_to(self, keys: &mut Keys) {
        keys.name(self.0);
    }
}
