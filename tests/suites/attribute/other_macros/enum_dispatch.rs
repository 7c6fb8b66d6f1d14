#![deny(warnings)]
use annotate::annotate;
use enum_dispatch::enum_dispatch;
use inner::Inner;

#[annotate]
#[enum_dispatch]
trait Shape {
    fn area(&self) -> u32;

    fn describe(&self) {}

    #[annotate(payload = tag)]
    fn tagged(&self, tag: u32) -> u32 {
        tag
    }
}

#[enum_dispatch]
trait Plain {
    #[annotate]
    fn copied(&self) {}
}

#[enum_dispatch]
#[annotate]
trait Below {
    fn run(&self) {}
}

#[annotate(domain = "module")]
mod inner {
    #[enum_dispatch::enum_dispatch]
    pub trait Inner {
        fn inner(&self) {}
    }
}

struct Square;

#[annotate]
impl Shape for Square {
    fn area(&self) -> u32 {
        4
    }
}

impl Below for Square {}
impl Inner for Square {}
impl Plain for Square {}

#[enum_dispatch(Shape, Below, Inner, Plain)]
enum Any {
    Square,
}

fn main() {
    let any = Any::from(Square);
    any.describe();
    assert_eq!(any.area() + any.tagged(2), 6);
    any.run();
    any.inner();
    any.copied();
}
