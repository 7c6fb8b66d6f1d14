//! A thread's hold on a pool, with the block that it writes there.

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use super::blocks::Claim;
use super::pool::Pool;
use super::registry::HeldPool;

/// It keeps the block's place, so that no record has to work it out, and lends it only with the pool.
pub(super) struct HeldBlock {
    /// Empty, or a part of `pool`.
    words: NonNull<[AtomicU64]>,
    pool: HeldPool,
}

impl HeldBlock {
    pub(super) fn none_in(pool: HeldPool) -> Self {
        let words = NonNull::from(&[]);
        Self { words, pool }
    }

    /// Empty while the thread may not write.
    #[inline(always)]
    pub(super) fn block(&self) -> &[AtomicU64] {
        // SAFETY: the pool stays mapped while it is held.
        unsafe { self.words.as_ref() }
    }

    pub(super) fn set_block(&mut self, claim: Option<Claim>) {
        let words = claim.and_then(|claim| self.pool.block(claim));
        self.words = NonNull::from(words.unwrap_or_default());
    }
}

impl Deref for HeldBlock {
    type Target = Pool;

    #[inline(always)]
    fn deref(&self) -> &Pool {
        &self.pool
    }
}
