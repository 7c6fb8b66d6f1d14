// edition: 2021
// ranges: inner_attribute=1, tail=1, boxed=1, whole_tail=1, from_block=1, statements=1, patterns=1, polled=2
// Fragments keep their grouping in the bodies that have to be taken apart.
#![deny(warnings)]
use annotate::annotate;
use futures::executor::block_on;
use futures::future::BoxFuture;
use std::future::Future;

struct Holder {
    call: fn() -> i32,
}

fn width<const N: usize>() -> usize {
    N
}

macro_rules! expressions {
    ($sum:expr, $negative:expr, $cast:expr, $closure:expr, $literal:expr, $holder:ident, $field:expr) => {
        #[annotate]
        fn inner_attribute($holder: Holder) -> [i32; 7] {
            #![allow(clippy::let_and_return, clippy::redundant_closure_call)]
            let product = $sum * 2;
            let needless = $sum;
            let magnitude = $negative.pow(2);
            let small = $cast < 3;
            let called = $closure(1) + $field();
            let generic = width::<{ $sum }>();
            let matched = match $literal {
                Holder { call } => call(),
            };
            [
                product,
                needless,
                magnitude,
                small.into(),
                called,
                generic as i32,
                matched,
            ]
        }

        #[annotate]
        fn tail() -> impl Future<Output = i32> {
            let before = $sum * 2;
            async move { before + $sum * 2 }
        }

        #[annotate]
        fn boxed() -> BoxFuture<'static, i32> {
            let before = 10 - $sum;
            Box::pin(async move { before - $sum })
        }

        #[annotate(polls)]
        async fn polled(factor: i32) -> i32 {
            #![allow(unused_mut)]
            $sum * factor
        }
    };
}
expressions!(
    1 + 2,
    -3_i32,
    2_u8 as i32,
    |n: i32| n + 1,
    Holder { call: || 8 },
    holder,
    holder.call
);

macro_rules! others {
    ($future:expr, $block:block, $($statement:stmt);*, $result:ident, $either:pat, $low:literal) => {
        #[annotate]
        fn whole_tail() -> impl Future<Output = i32> {
            $future
        }

        #[annotate]
        fn from_block() -> i32 $block

        #[annotate]
        fn statements() -> i32 {
            #![allow(redundant_semicolons)]
            $($statement)*
            $result
        }

        #[annotate]
        fn patterns(value: Result<i32, i32>) -> i32 {
            #![allow(unused_parens)]
            let $either = value;
            if let $low..=9 = $result {
                return $result;
            }
            0
        }
    };
}
others!(async { 1 }, { 2 }, let mut n: i32 = 1; n += 1; n += 1, n, (Ok(n) | Err(n)), -9);

fn main() {
    assert_eq!(
        inner_attribute(Holder { call: || 5 }),
        [6, 3, 9, 1, 7, 3, 8]
    );
    assert_eq!([block_on(tail()), block_on(boxed())], [12, 4]);
    assert_eq!([block_on(polled(2)), block_on(polled(3))], [6, 9]);
    assert_eq!(
        [block_on(whole_tail()), from_block(), statements()],
        [1, 2, 3]
    );
    assert_eq!(patterns(Err(-4)), -4);
}
