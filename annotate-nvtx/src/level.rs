//! A counter's present value, which a delta or a sample without a value builds on.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};

/// One sample, or the sum of some. The integers are kept apart, so that they stay exact.
#[derive(Clone, Copy, Default)]
pub(crate) struct Value {
    pub(crate) integer: i64,
    pub(crate) float: Option<f64>,
}

/// It has no lock, so that a forked child can go on. Threads that race lose no delta.
#[derive(Default)]
pub(crate) struct Level {
    is_known: AtomicBool,
    integer: AtomicI64,
    has_float: AtomicBool,
    float_bits: AtomicU64,
}

impl Level {
    /// `None` before the first sample.
    pub(crate) fn get(&self) -> Option<Value> {
        let float = || f64::from_bits(self.float_bits.load(Relaxed));
        self.is_known.load(Relaxed).then(|| Value {
            integer: self.integer.load(Relaxed),
            float: self.has_float.load(Relaxed).then(float),
        })
    }

    pub(crate) fn set(&self, value: Value) {
        self.integer.store(value.integer, Relaxed);
        self.float_bits
            .store(value.float.unwrap_or(0.0).to_bits(), Relaxed);
        self.has_float.store(value.float.is_some(), Relaxed);
        self.is_known.store(true, Relaxed);
    }

    pub(crate) fn add(&self, delta: Value) {
        self.integer.fetch_add(delta.integer, Relaxed);
        if let Some(delta) = delta.float {
            let add = |bits| Some((f64::from_bits(bits) + delta).to_bits());
            let _ = self.float_bits.fetch_update(Relaxed, Relaxed, add);
            self.has_float.store(true, Relaxed);
        }
        self.is_known.store(true, Relaxed);
    }
}
