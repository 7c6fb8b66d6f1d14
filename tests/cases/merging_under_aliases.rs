// edition: 2018 2024
// ranges: Job::plain@outer=1, Job::own@own=1, Job::own=1, block 2@outer=1, Job::block=0, Job::unapplied@outer=1, Job::closure=0, Job::grouped=0, named::run@outer=1, Named::run=0, Skipped::run=0, Skipped::chosen@outer=1, Store::get@store=1, Store::get=1, put 7@outer=1, Store::put=0, Chosen::run@quiet=1, passed=0
// An attribute that a block cannot recognise replaces the block's range, and takes its keys.
#![deny(warnings)]
use futures::executor::block_on;

include!("shared/noisy.rs");

const OUTER: &str = "outer";

macro_rules! outer {
    ($sum:expr) => {
        #[annotate::annotate(domain = OUTER, polls)]
        mod outer {
            use super::Noisy;
            use annotate::annotate as timed;
            use std::future::Future;

            pub struct Job;

            impl Job {
                #[timed]
                pub async fn plain(&self, _first: Noisy, _: Noisy) {}

                #[cfg_attr(all(), annotate::annotate(domain = "own"))]
                pub async fn own(&self) -> u8 {
                    #![allow(unused_variables)]
                    const ONE: u8 = 1;
                    let spare = 0;
                    ONE
                }

                #[timed(name = format_args!("block {n}"))]
                pub fn block(&self, n: u8) -> impl Future<Output = u8> {
                    Box::pin(async move { n })
                }

                #[cfg_attr(any(), timed(skip))]
                pub async fn unapplied(&self, _first: Noisy, _: Noisy) {}

                // This would not compile inside the future of `polls`.
                #[timed(skip)]
                pub async fn closure(&self, _: u8) -> impl Fn(&str) -> &str {
                    |text| text.trim()
                }

                #[timed(skip)]
                pub async fn grouped(&self) -> u8 {
                    $sum * 2
                }
            }

            pub struct Named;

            #[timed(name = "named")]
            impl Named {
                pub fn run() {}
            }

            pub struct Skipped;

            #[timed(skip)]
            impl Skipped {
                pub fn run() {}

                #[timed]
                pub fn chosen() {}
            }

            pub struct Store(pub u8);

            #[async_trait::async_trait]
            pub trait Storage {
                async fn get(&self, first: Noisy, second: Noisy) -> u8;
                async fn put(&mut self, value: u8);
            }

            #[async_trait::async_trait]
            impl Storage for Store {
                #[timed(domain = "store")]
                async fn get(&self, _first: Noisy, _: Noisy) -> u8 {
                    self.0
                }

                #[timed(name = format_args!("put {value}"))]
                async fn put(&mut self, value: u8) {
                    self.0 = value;
                }
            }
        }
    };
}

outer!(1 + 2);

#[annotate::annotate(domain = "quiet", skip)]
mod quiet {
    use annotate::annotate as timed;

    pub struct Chosen;

    #[timed]
    impl Chosen {
        pub fn run() {}
    }

    #[cfg_attr(any(), timed)]
    pub fn passed() {}
}

fn main() {
    use outer::{Job, Named, Skipped, Storage, Store};

    block_on(async {
        Job.plain(Noisy("a"), Noisy("b")).await;
        Job.unapplied(Noisy("c"), Noisy("d")).await;
        assert_eq!(Job.own().await, 1);
        assert_eq!(Job.block(2).await, 2);
        assert_eq!(Job.closure(0).await(" x "), "x");
        assert_eq!(Job.grouped().await, 6);
        let mut store = Store(0);
        store.put(7).await;
        assert_eq!(store.get(Noisy("e"), Noisy("f")).await, 7);
    });
    assert_eq!(dropped(), ["b", "a", "d", "c", "f", "e"]);
    Named::run();
    Skipped::run();
    Skipped::chosen();
    quiet::Chosen::run();
    quiet::passed();
}
