//! Carries the return type of an `async fn` into the block that `polls` moves its body to.

use core::marker::PhantomData;

/// Stands for a type that the macro cannot write, since it may hold `impl Trait`.
#[derive(Debug)]
pub struct ReturnType<T>(PhantomData<fn() -> T>);

impl<T> ReturnType<T> {
    /// Leaves the type to inference.
    pub const UNKNOWN: Self = Self(PhantomData);

    /// Gives a `return` that is never taken something of that type to return.
    #[inline(always)]
    pub fn none(&self) -> Option<T> {
        None
    }
}
