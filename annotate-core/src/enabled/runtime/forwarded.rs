//! Which entries of a thread's stack the leader keeps for its followers.

use annotate_trace::model::DomainId;

use super::layout::GuardToken;
use crate::enabled::backend::copies::interface::FollowerId;
use crate::enabled::sys::local::LocalVec;

/// Oldest first. Each stays until its follower closes it, even if another copy's guard already has.
pub(super) struct Forwarded(LocalVec<(FollowerId, GuardToken)>);

impl Forwarded {
    pub(super) const fn new() -> Self {
        Self(LocalVec::new())
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.last().is_none()
    }

    /// Whether there is memory for a [`push`](Self::push).
    pub(super) fn reserve(&self) -> bool {
        self.0.with(|all| all.reserve(1))
    }

    pub(super) fn push(&self, follower: FollowerId, token: GuardToken) {
        self.0.push_if_room((follower, token));
    }

    pub(super) fn has(&self, token: GuardToken) -> bool {
        self.0.with(|all| all.iter().rev().any(|it| it.1 == token))
    }

    /// The follower's range after which it has opened `newer` others.
    pub(super) fn nth_newest(&self, follower: FollowerId, newer: usize) -> Option<GuardToken> {
        self.0.with(|all| {
            let mut its = all.iter().filter(|it| it.0 == follower);
            Some(its.nth_back(newer)?.1)
        })
    }

    pub(super) fn remove_newest(
        &self,
        follower: FollowerId,
        domain: DomainId,
    ) -> Option<GuardToken> {
        self.0.with(|all| {
            let is_it = |it: &(_, GuardToken)| (it.0, it.1.domain()) == (follower, domain);
            let at = all.iter().rposition(is_it)?;
            Some(all.remove(at).1)
        })
    }

    pub(super) fn free(&self) {
        self.0.free();
    }
}
