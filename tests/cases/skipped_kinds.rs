// edition: 2018 2024
// ranges: Vector::hinted=0, Vector::forced=0, Vector::conditional=0, Vector::outlined=1, Vector::plain=1, Vector::own@math=1, Store::open=1, Store::in_crate=1, Store::hidden=0, Store::chosen=1, Store::given=1, Store::not_given=0, Store::default=1, Shape::area=1, Shape::quick=0, Store::later=1, Store::quick_later=0, public@outer=1, private=0, Inner::shown@inner=1, Inner::quick=0, Inner::unshown=0, Inner::drop=1, deep=1, deep_private=0
// `skip(…)` leaves out the members of those kinds, unless they have an attribute of their own.
#![deny(warnings)]
use annotate::annotate;

struct Vector;

#[annotate(domain = "math", skip(inline))]
impl Vector {
    #[inline]
    fn hinted() {}

    #[inline(always)]
    fn forced() {}

    #[cfg_attr(not(test), inline)]
    fn conditional() {}

    #[inline(never)]
    fn outlined() {}

    fn plain() {}

    #[inline]
    #[annotate]
    fn own() {}
}

struct Store;

#[annotate(skip(private))]
impl Store {
    #[inline]
    pub fn open() {}

    pub(crate) fn in_crate() {}

    fn hidden() {}

    #[annotate(color = "red")]
    fn chosen() {}
}

macro_rules! method {
    ($visibility:vis $name:ident) => {
        #[annotate(skip(private))]
        impl Store {
            $visibility fn $name() {}
        }
    };
}
method!(pub given);
method!(not_given);

#[annotate(skip(private))]
impl Default for Store {
    fn default() -> Self {
        Self
    }
}

#[annotate(skip(inline, private))]
trait Shape {
    fn area(&self) {}

    #[inline]
    fn quick(&self) {}
}

impl Shape for Store {}

#[async_trait::async_trait]
trait Later {
    async fn later(&self);
    async fn quick_later(&self);
}

#[annotate(skip(private, inline))]
#[async_trait::async_trait]
impl Later for Store {
    async fn later(&self) {}

    #[inline]
    async fn quick_later(&self) {}
}

#[annotate(domain = "outer", skip(inline, private))]
mod module {
    pub fn public() {
        private();
        Inner::shown();
        nested::deep();
    }

    fn private() {}

    struct Inner;

    // The module's `skip(…)` still holds here.
    #[annotate::annotate(domain = "inner")]
    impl Inner {
        pub fn shown() {
            Self::quick();
            Self.unshown();
        }

        #[inline]
        pub fn quick() {}

        fn unshown(&self) {}
    }

    impl Drop for Inner {
        fn drop(&mut self) {}
    }

    mod nested {
        pub fn deep() {
            deep_private();
        }

        fn deep_private() {}
    }
}

fn main() {
    Vector::hinted();
    Vector::forced();
    Vector::conditional();
    Vector::outlined();
    Vector::plain();
    Vector::own();
    Store::open();
    Store::in_crate();
    Store::hidden();
    Store::chosen();
    Store::given();
    Store::not_given();
    let store: Store = Default::default();
    store.area();
    store.quick();
    futures::executor::block_on(store.later());
    futures::executor::block_on(store.quick_later());
    module::public();
}
