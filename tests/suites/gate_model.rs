//! A site's gate, under `loom`, which tries the orders in which threads could see memory.
#![allow(
    dead_code,
    reason = "the model needs only part of the files that it includes"
)]

use std::sync::atomic::Ordering::Relaxed;

use annotate_trace::model::DomainId;
use loom::sync::atomic::fence;

use enabled::backend::BackendSet;
use gate::Gate;
use layout::GateState;
use statics::AtomicUsize;

#[path = "../../annotate-core/src/enabled/runtime/gate.rs"]
mod gate;
#[path = "../../annotate-core/src/enabled/runtime/layout.rs"]
mod layout;

static GATE: Gate = Gate::new();
/// The bits of the backends that hear the site.
static SETTING: AtomicUsize = AtomicUsize::new(0);

fn call_site() {
    if GATE.state().backends().is_none() {
        let store = GATE.begin_update();
        let backends = BackendSet::from_bits(SETTING.load(Relaxed) as u8);
        store(GateState::settled(DomainId(0), backends));
    }
}

/// Two threads run the site while a third changes who hears it.
fn assert_no_stale_answer_stays(has_run_before: bool) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        statics::create();
        if has_run_before {
            call_site();
            Gate::reset_all();
        }
        let callers = [(); 2].map(|()| loom::thread::spawn(call_site));
        SETTING.store(1, Relaxed);
        Gate::reset_all();
        callers.into_iter().for_each(|it| it.join().unwrap());

        call_site();
        assert_eq!(GATE.state().backends(), Some(BackendSet::from_bits(1)));
    });
}

#[test]
fn a_change_reaches_a_gate_that_is_being_listed() {
    assert_no_stale_answer_stays(false);
}

#[test]
fn a_change_reaches_a_gate_that_is_being_settled() {
    assert_no_stale_answer_stays(true);
}

/// `loom`'s atomics cannot be statics, so each of these stands for one that is made for each run.
mod statics {
    use std::cell::RefCell;
    use std::collections::HashMap;
    use std::ops::Deref;
    use std::sync::atomic::Ordering::{self, Relaxed};

    use loom::sync::atomic::AtomicUsize as Modelled;

    thread_local! {
        static BY_ADDRESS: RefCell<HashMap<usize, &'static Modelled>> = RefCell::default();
    }

    #[derive(Debug)]
    pub(crate) struct AtomicUsize(usize);

    impl AtomicUsize {
        pub(crate) const fn new(value: usize) -> Self {
            Self(value)
        }

        /// A swap, because `loom` may order a plain store between the two halves of another
        /// thread's exchange, which no processor does.
        pub(crate) fn store(&self, value: usize, ordering: Ordering) {
            self.swap(value, ordering);
        }
    }

    impl Deref for AtomicUsize {
        type Target = Modelled;

        fn deref(&self) -> &Modelled {
            let create = || &*Box::leak(Box::new(Modelled::new(self.0)));
            BY_ADDRESS.with_borrow_mut(|all| {
                *all.entry(std::ptr::from_ref(self).addr())
                    .or_insert_with(create)
            })
        }
    }

    /// Touches those that threads share, since `loom` counts the creation of an atomic as a write.
    pub(super) fn create() {
        BY_ADDRESS.take();
        super::Gate::reset_all();
        super::GATE.state();
        super::SETTING.load(Relaxed);
    }
}

/// What the included files import from `annotate-core`.
mod types {
    pub(crate) mod name {
        pub(crate) const MAX_DOMAINS: usize = 1;
    }

    pub(crate) mod intern {
        use std::marker::PhantomData;
        use std::sync::atomic::Ordering::{AcqRel, Acquire};

        use crate::{AtomicUsize, GATE, Gate};

        /// Holds nothing, or the model's one gate.
        #[derive(Debug)]
        pub(crate) struct AtomicRef<T>(AtomicUsize, PhantomData<fn() -> T>);

        impl AtomicRef<Gate> {
            pub(crate) const fn new() -> Self {
                Self(AtomicUsize::new(0), PhantomData)
            }

            pub(crate) fn get(&self) -> Option<&'static Gate> {
                (self.0.load(Acquire) != 0).then_some(&GATE)
            }

            pub(crate) fn replace(
                &self,
                old: Option<&Gate>,
                new: impl Into<Option<&'static Gate>>,
            ) -> bool {
                self.0
                    .compare_exchange(
                        old.is_some().into(),
                        new.into().is_some().into(),
                        AcqRel,
                        Acquire,
                    )
                    .is_ok()
            }
        }
    }
}

mod enabled {
    pub(crate) mod backend {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) struct BackendSet(u8);

        impl BackendSet {
            pub(crate) const ALL: Self = Self(1);

            pub(crate) const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            pub(crate) const fn bits(self) -> u8 {
                self.0
            }

            pub(crate) fn is_empty(self) -> bool {
                self.0 == 0
            }
        }
    }
}
