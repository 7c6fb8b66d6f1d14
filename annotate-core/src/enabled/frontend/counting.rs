//! What `Counting` does for each allocation. It lands in the program's allocator.

use crate::enabled::backend::records::meter;
use crate::enabled::runtime::ReentryGuard;

#[inline(always)]
pub(crate) fn count_allocation(bytes: usize) {
    match ReentryGuard::is_entered() {
        true => meter::note_counting(),
        false => meter::current().count_allocation(bytes),
    }
}
