// edition: 2018 2024
// ranges: single=1, Block::plain=1, Block::own=1, nested=1, wrapped=1, statement=1
// `crate` names a re-export, and a block hands it down.
#![deny(warnings)]
pub extern crate annotate as profiling;

mod facade {
    pub use profiling as inner;
}
use facade::inner::annotate as timed;

#[timed(crate = facade::inner)]
fn single() {
    facade::inner::scope!("statement");
}

struct Block;

#[timed(crate = ::profiling)]
impl Block {
    fn plain() {}

    #[timed(color = "red")]
    fn own() {}
}

#[timed(crate = self::facade::inner)]
mod outer {
    #[cfg_attr(any(), allow(unused))]
    pub mod inner {
        pub fn nested() {}
    }
}

macro_rules! wrap {
    ($item:item) => {
        #[$crate::timed(crate = $crate::facade::inner)]
        $item
    };
}
wrap! { async fn wrapped() {} }

fn main() {
    single();
    Block::plain();
    Block::own();
    outer::inner::nested();
    futures::executor::block_on(wrapped());
}
