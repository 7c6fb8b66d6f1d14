// edition: 2018 2024
// ranges: Handle::clone=1, Handle::partial_cmp=1, assert_send=1, deferred=1
// Clippy excuses these functions by the shape of their bodies, and still complains of the others.
#![deny(warnings)]
use annotate::annotate;
use futures::executor::block_on;
use std::cmp::Ordering;
use std::future::{Ready, ready};

#[annotate]
mod excused {
    use super::*;

    #[derive(Copy, PartialEq, Eq)]
    pub struct Handle(pub u8);

    impl Clone for Handle {
        fn clone(&self) -> Self {
            *self
        }
    }

    impl Ord for Handle {
        fn cmp(&self, other: &Self) -> Ordering {
            self.0.cmp(&other.0)
        }
    }

    impl PartialOrd for Handle {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            Some(self.cmp(other))
        }
    }

    pub fn assert_send<T: Send>() {}

    #[expect(dead_code)]
    fn unused<T>(#[expect(unused_variables)] spare: T) {}

    #[annotate(polls)]
    pub async fn deferred() -> Ready<u8> {
        ready(1)
    }
}

#[derive(Copy)]
struct Sloppy(u8);

#[annotate]
#[expect(clippy::non_canonical_clone_impl)]
impl Clone for Sloppy {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

fn main() {
    use excused::*;
    assert!(Clone::clone(&Handle(1)) < Handle(Sloppy(2).0));
    assert_send::<Handle>();
    assert_eq!(block_on(block_on(deferred())), 1);
}
