// edition: 2024
// ranges: leading_items=1, Counter::read=1, Counter::bump=1, polled=1, returned=1, inside=1, Named::name=1
//! Expansions trip none of the optional lints of the compiler and of Clippy.
#![deny(warnings, clippy::pedantic, clippy::nursery, clippy::restriction)]
#![deny(
    let_underscore_drop,
    missing_debug_implementations,
    missing_docs,
    redundant_imports
)]
#![deny(
    single_use_lifetimes,
    trivial_casts,
    trivial_numeric_casts,
    unreachable_pub,
    unsafe_code
)]
#![deny(
    unused_import_braces,
    unused_lifetimes,
    unused_qualifications,
    unused_results
)]
#![deny(rust_2018_idioms, rust_2021_compatibility, rust_2024_compatibility)]
#![allow(
    clippy::arbitrary_source_item_ordering,
    clippy::blanket_clippy_restriction_lints,
    clippy::implicit_return,
    clippy::missing_assert_message,
    clippy::missing_docs_in_private_items,
    clippy::pub_with_shorthand,
    clippy::single_call_fn,
    reason = "the code below trips these with no attribute on it"
)]
use annotate::{annotate, counter, mark, scope, start};
use core::future::ready;
use futures::executor::block_on;

const DOMAIN: &str = "strict";

#[annotate(domain = DOMAIN, color = 0x12_34_56, category = "lints", payload = size)]
fn leading_items(size: u8) -> u8 {
    use core::cmp::min;
    const LIMIT: u8 = 3;
    struct Limited(u8);
    fn limit(size: u8) -> Limited {
        Limited(min(size, LIMIT))
    }

    scope!("statement", color = "#123456");
    mark!(format_args!("size {size}"), payload = size);
    counter!("size", size);
    start!("started").end();
    scope!("expression" => limit(size).0)
}

struct Counter(u8);

#[annotate(domain = DOMAIN, color = "teal")]
impl Counter {
    fn read(&self) -> u8 {
        self.0
    }

    #[annotate(payload = self.0)]
    fn bump(&mut self) {
        self.0 = self.0.saturating_add(1);
    }
}

#[annotate]
trait Named {
    fn name(&self) -> &'static str {
        "counter"
    }
}

#[expect(clippy::missing_trait_methods, reason = "the default is under test")]
impl Named for Counter {}

#[annotate(polls)]
async fn polled(size: u8, _permit: String, _: String) -> u8 {
    const FLOOR: u8 = 1;
    ready(size).await.max(FLOOR)
}

#[annotate(polls)]
fn returned(size: u8) -> impl Future<Output = u8> {
    let least = size.max(1);
    async move { ready(least).await.min(9) }
}

#[annotate(domain = DOMAIN)]
mod module {
    #[expect(clippy::redundant_pub_crate, reason = "`unreachable_pub` wants it")]
    pub(super) fn inside() {}
}

#[annotate(capture)]
fn main() {
    let mut counter = Counter(leading_items(9));
    counter.bump();
    module::inside();
    assert_eq!((counter.read(), counter.name()), (4, "counter"));
    assert_eq!(block_on(polled(2, String::new(), String::new())), 2);
    assert_eq!(block_on(returned(3)), 3);
}
