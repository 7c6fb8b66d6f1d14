#![deny(warnings)]
use annotate::annotate;
use cached::macros::cached;

#[annotate]
#[cached]
fn above(n: u32) -> u32 {
    n
}

#[cached]
#[annotate]
fn below(n: u32) -> u32 {
    n
}

#[annotate(domain = "module")]
mod inner {
    #[cached::macros::cached]
    pub fn inner(n: u32) -> u32 {
        n
    }
}

fn main() {
    for function in [above, below, inner::inner] {
        assert_eq!(function(1), 1);
        annotate::mark!("now cached");
        assert_eq!(function(1), 1);
    }
}
