//! State that a forked child must not share with its parent.
//!
//! No lock is taken around `fork`. The child abandons what another thread may have held, and
//! makes its own.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

use crate::types::intern::{AtomicRef, leak};

/// Only a child writes it, while it has one thread, so every access is relaxed.
static GENERATION: AtomicU32 = AtomicU32::new(1);

/// 1 in the process that loaded the library, and one more after each `fork` that led here.
#[inline]
pub(crate) fn generation() -> u32 {
    GENERATION.load(Ordering::Relaxed)
}

pub(crate) fn is_forked_child() -> bool {
    generation() > 1
}

/// To be called in a child, straight after `fork`.
pub(crate) fn begin_generation() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
}

/// A value that each process makes for itself at first use.
pub(crate) struct PerProcess<T: 'static>(AtomicRef<(u32, T)>);

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicRef::new())
    }

    pub(crate) fn get(&self) -> Option<&'static T> {
        let (made_in, value) = self.0.get()?;
        (*made_in == generation()).then_some(value)
    }

    /// `make` is shown the nearest ancestor's value, whose locks may be held for ever. Threads
    /// that race may each call it.
    pub(crate) fn get_or_init(&self, make: impl FnOnce(Option<&T>) -> T) -> &'static T {
        match self.0.get() {
            Some((made_in, value)) if *made_in == generation() => value,
            inherited => {
                let made = leak((generation(), make(inherited.map(|(_, value)| value))));
                self.0.replace(inherited, made);
                self.get().unwrap_or(&made.1)
            }
        }
    }
}

impl<T: Default> PerProcess<Mutex<T>> {
    /// Each process begins with the default value.
    pub(crate) fn lock(&self) -> MutexGuard<'static, T> {
        lock(self.get_or_init(|_| Mutex::default()))
    }
}

/// A list that a child can read whatever its parent's other threads were doing at the `fork`.
///
/// It is kept twice, and one copy is changed after the other, so one of them is never locked.
pub(crate) struct InheritedList<T> {
    turn: Mutex<()>,
    copies: [RwLock<Vec<T>>; 2],
}

impl<T: Clone> InheritedList<T> {
    pub(crate) fn new(items: Vec<T>) -> Self {
        Self {
            turn: Mutex::new(()),
            copies: [items.clone(), items].map(RwLock::new),
        }
    }

    /// `change` is applied to each copy, and must do the same to both.
    pub(crate) fn update(&self, change: &mut dyn FnMut(&mut Vec<T>)) {
        let _turn = lock(&self.turn);
        for copy in &self.copies {
            change(&mut copy.write().unwrap_or_else(PoisonError::into_inner));
        }
    }

    pub(crate) fn read<R>(&self, look: impl FnOnce(&[T]) -> R) -> R {
        let _turn = lock(&self.turn);
        self.read_in_child(look)
    }

    /// Whether any item passes `test`.
    pub(crate) fn has(&self, test: &dyn Fn(&T) -> bool) -> bool {
        self.read(|items| items.iter().any(test))
    }

    /// Never waits. Nothing changes the list in a child, so there it needs no turn.
    pub(crate) fn read_in_child<R>(&self, look: impl FnOnce(&[T]) -> R) -> R {
        let copy = self.copies.iter().find_map(|copy| copy.try_read().ok());
        look(copy.as_deref().map_or(&[], Vec::as_slice))
    }
}

/// Locks without a way to panic.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
