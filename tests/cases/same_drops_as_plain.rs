// edition: 2018 2021 2024
// ranges: sync=4, span=3, polls=3, method=3, tail=3, tail polls=3
// In every edition, each annotated function drops things in the order that its plain twin does,
// whether it completes, returns early, is cancelled or is never polled.
#![deny(warnings)]
use annotate::annotate;
use futures::FutureExt;
use std::future::Future;

include!("shared/noisy.rs");

struct Pair {
    left: Noisy,
    right: Noisy,
}

fn pair() -> Pair {
    Pair {
        left: Noisy("left"),
        right: Noisy("right"),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Complete,
    Early,
    Cancel,
    Unpolled,
}

macro_rules! body {
    ($way:ident, $moved:ident, $($used:expr),* $(; $wait:expr)?) => {{
        let _local = Noisy("local");
        if $way == Way::Early {
            return 0;
        }
        $(if $way == Way::Cancel {
            $wait;
        })?
        drop($moved);
        0 $(+ $used.0.len())*
    }};
}

macro_rules! twins {
    ($($module:ident: $({$($key:tt)*})*;)*) => {$(
        mod $module {
            use super::*;
            twins!(@functions $({$($key)*})*);
        }
    )*};
    (@functions {$($sync:tt)*} {$($span:tt)*} {$($polls:tt)*} {$($method:tt)*} {$($tail:tt)*} {$($tail_polls:tt)*}) => {
        $($sync)*
        pub fn sync(way: Way, a: Noisy, _: Noisy, moved: Noisy, _b: Noisy) -> usize {
            let _first = Noisy("first");
            Noisy("temporary").0.len() + body!(way, moved, a)
        }

        twins!(@async span $($span)*);
        twins!(@async polls $($polls)*);
        twins!(@tail tail $($tail)*);
        twins!(@tail tail_polls $($tail_polls)*);

        pub struct Receiver(pub Noisy);

        impl Receiver {
            $($method)*
            pub async fn method(self, way: Way, #[cfg(any())] absent: Missing, moved: Noisy, pair: Pair) -> usize {
                body!(way, moved, self.0, pair.right; futures::pending!())
            }
        }
    };
    (@async $name:ident $($attribute:tt)*) => {
        $($attribute)*
        pub async fn $name(
            way: Way,
            a: Noisy,
            _: Noisy,
            moved: Noisy,
            Pair { left, right: _renamed }: Pair,
            (_x, y): (Noisy, Noisy),
        ) -> usize {
            let _first = Noisy("first");
            Noisy("temporary").0.len() + body!(way, moved, a, y, left; futures::pending!())
        }
    };
    (@tail $name:ident $($attribute:tt)*) => {
        $($attribute)*
        pub fn $name(way: Way, a: Noisy, _b: Noisy, moved: Noisy, pair: Pair) -> impl Future<Output = usize> {
            let early = Noisy("early");
            async move {
                let _first = Noisy("first");
                Noisy("temporary").0.len() + body!(way, moved, pair.left, early, a; futures::pending!())
            }
        }
    };
}

twins! {
    plain: {} {} {} {} {} {};
    annotated:
        {#[annotate(name = "sync")]}
        {#[annotate(name = "span")]}
        {#[annotate(name = "polls", polls)]}
        {#[annotate(name = "method", polls)]}
        {#[annotate(name = "tail")]}
        {#[annotate(name = "tail polls", polls)]};
}

fn run(way: Way, future: impl Future) {
    LOG.lock().unwrap().push("created");
    if way != Way::Unpolled {
        future.now_or_never();
    }
}

macro_rules! drops {
    ($module:ident, $way:ident) => {{
        use $module::*;
        let [a, b, m] = [|| Noisy("a"), || Noisy("b"), || Noisy("moved")];
        let tuple = || (Noisy("x"), Noisy("y"));
        sync($way, a(), Noisy("_"), m(), b());
        run($way, span($way, a(), Noisy("_"), m(), pair(), tuple()));
        run($way, polls($way, a(), Noisy("_"), m(), pair(), tuple()));
        run($way, Receiver(Noisy("self")).method($way, m(), pair()));
        run($way, tail($way, a(), b(), m(), pair()));
        run($way, tail_polls($way, a(), b(), m(), pair()));
        dropped()
    }};
}

fn main() {
    for way in [Way::Complete, Way::Early, Way::Cancel, Way::Unpolled] {
        assert_eq!(drops!(annotated, way), drops!(plain, way));
    }
}
