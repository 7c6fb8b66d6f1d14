//! Stacks as addresses in files. They get their names once sampling is over, which would otherwise stall.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::module::Module;
use crate::source::samples::State;

/// The most frames that all stacks together have, with a caller's counted once.
const MOST_NODES: usize = 1 << 20;

/// One frame.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Code(SameModule, u64),
    /// By its number.
    SystemCall(i64),
    /// What is known in place of code.
    Remark(&'static str),
}

impl Place {
    pub(super) const UNKNOWN_CODE: Self = Self::Remark("(generated or unreadable code)");
    pub(super) const KERNEL: Self = Self::Remark("(in the kernel, or not sampled)");
    pub(super) const BEFORE_EXIT: Self = Self::Remark("(threads' ends, too brief to sample)");
    pub(super) const PREEMPTED: Self = Self::Remark("(waiting for a core)");
    pub(super) const SHORT_WAIT: Self = Self::Remark("(waits too short or too many to see)");
    pub(super) const NO_STACK: Self = Self::Remark("(no stack)");
    pub(super) const WITHOUT_PERF: Self = Self::Remark("(not sampled, without perf)");
    const TOO_MANY: Self = Self::Remark("(past a million frames)");

    pub(super) fn in_module(module: &Arc<Module>, address: u64) -> Self {
        Self::Code(SameModule(Arc::clone(module)), address)
    }
}

/// A module that is compared by its address.
#[derive(Clone)]
pub(super) struct SameModule(pub(super) Arc<Module>);

impl PartialEq for SameModule {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SameModule {}

impl Hash for SameModule {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.0).hash(hasher);
    }
}

/// Numbers each *kind* of sample, which is a state with a stack.
#[derive(Clone, Default)]
pub(super) struct RawStacks {
    /// Each frame, after the index of its caller.
    nodes: IndexSet<(Option<u32>, Place), RandomState>,
    kinds: IndexSet<(State, Option<u32>), RandomState>,
}

impl RawStacks {
    /// `places` has the innermost first.
    pub(super) fn kind_of(&mut self, state: State, places: &[Place]) -> usize {
        let mut node = None;
        for place in places.iter().rev() {
            let key = (node, place.clone());
            if self.nodes.len() >= MOST_NODES
                && matches!(place, Place::Code(..))
                && !self.nodes.contains(&key)
            {
                return self.kind_of(state, &[Place::TOO_MANY]);
            }
            node = Some(self.nodes.insert_full(key).0 as u32);
        }
        self.kinds.insert_full((state, node)).0
    }

    pub(super) fn is_running(&self, kind: usize) -> bool {
        self.kinds[kind].0 == State::Running
    }

    /// By their numbers, each with its innermost place first.
    pub(super) fn kinds(&self) -> impl Iterator<Item = (State, impl Iterator<Item = &Place>)> {
        self.kinds.iter().map(|&(state, innermost)| {
            let node = |index: Option<u32>| self.nodes.get_index(index? as usize);
            (
                state,
                std::iter::successors(node(innermost), move |it| node(it.0)).map(|it| &it.1),
            )
        })
    }
}
