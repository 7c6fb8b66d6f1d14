//! A `Vec` as a table by number, and as a stack.

/// The item at `index`, after lengthening the list as far as that.
#[inline(always)]
pub fn grown_to<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    #[cold]
    #[inline(never)]
    fn grow<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
        items.resize_with(index + 1, T::default);
        &mut items[index]
    }

    if index < items.len() {
        &mut items[index]
    } else {
        grow(items, index)
    }
}

/// Adds `item` to a list that is in the order of `key`, after its equals. A short list is built so,
/// since each use of the standard sort adds 7 kB to a program.
pub fn insert_in_order<T, K: Ord>(items: &mut Vec<T>, item: T, key: impl Fn(&T) -> K) {
    let at = items.partition_point(|other| key(other) <= key(&item));
    items.insert(at, item);
}

/// Frees what the item at `index` holds, if there is one.
pub fn reset<T: Default>(items: &mut [T], index: usize) {
    if let Some(item) = items.get_mut(index) {
        *item = T::default();
    }
}

/// Removes the last item that `matches`. That is nearly always the very last.
#[inline(always)]
pub fn remove_newest<T>(items: &mut Vec<T>, matches: impl Fn(&T) -> bool) -> Option<T> {
    items.pop_if(|last| matches(last)).or_else(|| {
        let at = items.iter().rposition(matches)?;
        Some(items.remove(at))
    })
}
