//! Annotated code whose ranges the suite `attribute` checks. The argument picks a scenario.

use std::fmt::{self, Display};
use std::task::{Context, Waker};

use annotate::{annotate, counter, mark, scope, start};
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("names") => names::run(),
        Some("lone-methods") => lone_methods::run(),
        Some("merging") => merging::run(),
        Some("modules") => modules::run(),
        Some("macros") => macros(),
        Some("sources") => sources(),
        Some("laziness") => laziness(),
        Some("colors") => colors(),
        Some("streams") => streams(),
        Some("capture") => capture::run(),
        Some("awaits") => awaits::run(),
        Some("endings") => endings::run(),
        other => panic!("unknown scenario {other:?}"),
    }
}

mod names {
    use super::*;

    struct Wrapper<T>(T);
    #[expect(non_camel_case_types)]
    struct r#type;
    const PREFIX: &str = "constant";

    #[annotate]
    trait Shape {
        fn sides(&self) {}
        fn corners(&self) {}
    }

    trait Blanket {
        fn any(&self);
    }

    #[annotate]
    impl<T> self::Wrapper<Vec<T>> {
        fn r#match(&self) {}
    }

    #[annotate]
    impl Shape for &mut r#type {
        fn sides(&self) {}
    }

    #[annotate]
    impl Shape for (u8, u8) {
        fn sides(&self) {}
    }

    #[annotate]
    impl dyn Shape + Send {
        fn erased(&self) {}
    }

    #[annotate]
    impl<T> Blanket for T {
        fn any(&self) {}
    }

    #[annotate(name = "given")]
    impl r#type {
        fn literal() {}

        #[annotate(name = concat!("whole ", 1))]
        fn concatenated() {}

        #[annotate(name = stringify!(a + b))]
        fn stringified() {}
    }

    #[annotate(name = const { PREFIX })]
    impl r#type {
        fn member() {}

        #[annotate(name = "{braces}")]
        fn braces() {}
    }

    pub(super) fn run() {
        Wrapper(vec![1]).r#match();
        Shape::sides(&&mut r#type);
        (1, 2).sides();
        (1, 2).corners();
        <dyn Shape + Send>::erased(&(1, 2));
        1.any();
        r#type::literal();
        r#type::concatenated();
        r#type::stringified();
        r#type::member();
        r#type::braces();
    }
}

mod lone_methods {
    use super::*;

    struct Model<T>(T);

    impl<T> Model<T> {
        #[annotate]
        fn inherent(&self) {
            #[annotate]
            fn nested() {}
            nested();
        }

        #[annotate]
        async fn awaited(&self) {}
    }

    #[async_trait]
    trait Layer {
        async fn boxed(&self);

        fn required(&self);

        #[annotate]
        fn provided(&self) {}
    }

    #[async_trait]
    impl Layer for Model<u8> {
        #[annotate]
        async fn boxed(&self) {}

        #[annotate]
        fn required(&self) {}
    }

    trait Any {
        fn blanket(&self);
    }

    impl<T> Any for T {
        #[annotate]
        fn blanket(&self) {}
    }

    #[annotate]
    fn free() {}

    pub(super) fn run() {
        let model = Model(1);
        model.inherent();
        model.awaited().now_or_never();
        model.boxed().now_or_never();
        model.required();
        model.provided();
        model.blanket();
        free();
    }
}

mod merging {
    use annotate::{annotate, annotate as timed};

    struct Model;

    #[annotate(domain = "model", category = "block")]
    impl Model {
        fn plain() {
            Self::own_category();
        }

        #[annotate(category = "own", payload = 7)]
        fn own_category() {
            Self::aliased();
        }

        #[timed(domain = "alias")]
        fn aliased() {
            Self::conditional();
        }

        #[cfg_attr(true, inline, ::annotate::annotate(name = "whole"))]
        fn conditional() {
            Self::not_applied();
        }

        #[cfg_attr(false, annotate(skip))]
        fn not_applied() {
            Self::skipped();
        }

        #[cfg_attr(true, timed(skip))]
        fn skipped() {}
    }

    #[annotate(domain = "opt-in", skip)]
    impl Model {
        fn left_out() {}

        #[annotate]
        fn chosen() {}
    }

    pub(super) fn run() {
        Model::plain();
        Model::left_out();
        Model::chosen();
    }
}

mod modules {
    use super::annotate;

    const DOMAIN: &str = "outside";

    #[annotate(domain = DOMAIN, category = self::DOMAIN)]
    mod outer {
        use annotate::annotate;

        pub(super) const DOMAIN: &str = "inside";
        pub(super) struct Thing;

        pub(super) fn free() {
            fn in_body() {}
            in_body();
        }

        impl Thing {
            pub(super) fn method() {}
        }

        #[annotate(name = "Renamed", category = DOMAIN)]
        impl Thing {
            pub(super) fn renamed() {}
        }

        pub(super) trait Shape {
            fn provided() {}
        }

        impl Shape for Thing {}

        pub(super) mod deep {
            #[cfg_attr(false, inline)]
            pub(in super::super) fn deep() {}
        }

        #[annotate(domain = super::own_domain())]
        pub(super) mod own {
            pub(in super::super) fn own() {}
        }

        #[annotate(skip)]
        pub(super) mod skipped {
            pub(in super::super) fn skipped() {}
        }
    }

    const fn own_domain() -> &'static str {
        "own"
    }

    pub(super) fn run() {
        outer::free();
        outer::Thing::method();
        outer::Thing::renamed();
        <outer::Thing as outer::Shape>::provided();
        outer::deep::deep();
        outer::own::own();
        outer::skipped::skipped();
    }
}

fn macros() {
    scope!("block", domain = "io", category = "kind", payload = -1);
    let request = start!(format_args!("request {}", 1), domain = "io", payload = 0.5);
    let sum = scope!("expression", domain = "io" => {
        mark!("inside", domain = "io", payload = Some(u64::MAX));
        1 + 2
    });
    {
        scope!(String::from("inner block"), domain = "io");
    }
    request.end();
    mark!("after", payload = None::<u8>);
    counter!("sum", sum, domain = "io");
    counter!(concat!("ra", "tio"), 0.25);
}

/// Prints where each range should say that it is from.
fn sources() {
    #[annotate]
    #[inline]
    #[rustfmt::skip]
    pub(crate)
    fn function() -> u32 { line!() }

    struct Block;

    #[annotate]
    #[rustfmt::skip]
    impl Block {
        fn method() -> u32 { line!() }
    }

    for line in [function(), Block::method(), scope!("macro" => line!())] {
        println!("{}:{line}", file!());
    }
}

/// Prints each key that is evaluated.
fn laziness() {
    struct Loud;

    impl Display for Loud {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            noted("formatted", ());
            f.write_str("loud")
        }
    }

    fn noted<T>(what: &str, value: T) -> T {
        println!("{what}");
        value
    }

    #[annotate(domain = "keys", name = noted("name", Loud), payload = noted("payload", 1))]
    fn function() {}

    function();
    mark!("mark", domain = "keys", payload = noted("mark", 2));
    counter!("counter", noted("counter", 3), domain = "keys");
}

fn colors() {
    struct Block;

    #[annotate(color = "RebeccaPurple")]
    impl Block {
        #[cfg_attr(false, inline)]
        fn named() {}

        #[annotate(color = "#00a0Ff")]
        fn text() {}
    }

    Block::named();
    Block::text();
    mark!("number", color = 0x00_00_01_u32);
}

fn streams() {
    #[annotate(stream = stream)]
    fn launch(stream: annotate::Stream) {
        mark!("queued", stream = stream);
    }

    // SAFETY: the only profiler that this runs under is a stand-in, which reads no stream.
    launch(unsafe { annotate::Stream::ascend(std::ptr::without_provenance_mut(0x10)) });
}

mod capture {
    use super::*;

    #[annotate(capture)]
    fn window() {
        mark!("inside");
    }

    #[annotate(capture)]
    async fn async_window() {
        futures::pending!();
    }

    pub(super) fn run() {
        mark!("before");
        window();
        mark!("between");
        let mut future = async_window().boxed();
        mark!("unpolled");
        poll(&mut future);
        mark!("waiting");
        poll(&mut future);
        mark!("after");
    }
}

fn poll(future: &mut BoxFuture<'_, ()>) -> bool {
    future
        .poll_unpin(&mut Context::from_waker(Waker::noop()))
        .is_ready()
}

mod awaits {
    use super::*;

    async fn work() {
        scope!("first half" => ());
        futures::pending!();
        scope!("second half" => ());
    }

    macro_rules! forms {
        ($module:ident $(, $key:ident)?) => {
            #[annotate($($key)?)]
            mod $module {
                use super::*;

                async fn native() {
                    work().await;
                }

                fn tail() -> impl Future<Output = ()> {
                    async { work().await }
                }

                fn pinned() -> BoxFuture<'static, ()> {
                    ::std::boxed::Box::pin(async move { work().await })
                }

                fn boxed() -> BoxFuture<'static, ()> {
                    async move { work().await }.boxed()
                }

                #[async_trait]
                trait Service: Sync {
                    async fn call(&self);
                }

                struct Above;
                struct Below;

                #[annotate]
                #[async_trait]
                impl Service for Above {
                    async fn call(&self) {
                        work().await;
                    }
                }

                #[async_trait]
                impl Service for Below {
                    async fn call(&self) {
                        work().await;
                    }
                }

                #[annotate(skip)]
                pub(super) fn all() -> [BoxFuture<'static, ()>; 6] {
                    [native().boxed(), tail().boxed(), pinned(), boxed(), Above.call(), Below.call()]
                }
            }
        };
    }
    forms!(spans);
    forms!(polled, polls);

    pub(super) fn run() {
        for mut future in spans::all().into_iter().chain(polled::all()) {
            mark!("created");
            assert!(!poll(&mut future));
            mark!("waiting");
            std::thread::scope(|threads| {
                threads.spawn(|| assert!(poll(&mut future))).join().unwrap()
            });
            mark!("done");
        }
    }
}

mod endings {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    use super::*;

    #[annotate(polls)]
    async fn unpolled() {}

    #[annotate(polls, payload = 3)]
    async fn cancelled() {
        futures::pending!();
    }

    #[annotate(polls)]
    async fn unwinds() {
        resume_unwind(Box::new(()));
    }

    pub(super) fn run() {
        drop(unpolled());
        cancelled().now_or_never();
        mark!("dropped");
        let mut future = unwinds().boxed();
        catch_unwind(AssertUnwindSafe(|| poll(&mut future))).unwrap_err();
        mark!("caught");
    }
}
