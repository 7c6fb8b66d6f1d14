//! The end of a push/pop range that a block encloses.

use std::marker::PhantomData;

use annotate_trace::model::RangeId;

use crate::enabled::backend::BackendSet;
use crate::enabled::backend::pools::Pools;
use crate::enabled::recorder;
use crate::enabled::runtime::{self, GuardToken, shortcut};
use crate::enabled::sys::cold_path;

pub(super) const RECORDER: u8 = BackendSet::RECORDER.bits();
pub(super) const POOLS: u8 = BackendSet::POOLS.bits();

/// Closes a push/pop range when it is dropped.
///
/// `GuardToken` must have no niche. With the flag in a word of its own, the compiler sees that an
/// idle entry leads to an idle exit, and in a short body leaves out the second test.
#[derive(Debug)]
pub struct Guard(Option<GuardToken>, PhantomData<*const ()>);

impl Guard {
    pub(super) const IDLE: Self = Self(None, PhantomData);

    #[inline]
    pub(super) fn new(token: GuardToken) -> Self {
        Self(Some(token), PhantomData)
    }

    #[inline]
    pub(crate) fn id(&self) -> RangeId {
        (self.0).map_or(RangeId::NONE, |token| runtime::id_of_guard(token))
    }
}

impl Drop for Guard {
    #[inline]
    fn drop(&mut self) {
        if let Some(token) = self.0 {
            exit(token);
        }
    }
}

/// The short cuts call nothing, so they share one function without making the cheapest save registers.
#[cold]
#[inline(never)]
extern "C" fn exit(token: GuardToken) {
    let is_closed = match token.hearer_bits() {
        0 => shortcut::try_exit_unheard(token),
        bits => {
            cold_path();
            if bits == POOLS {
                shortcut::try_exit::<Pools>(token)
            } else {
                cold_path();
                bits == RECORDER && recorder::try_exit(token)
            }
        }
    };
    if !is_closed {
        runtime::exit(token);
    }
}
