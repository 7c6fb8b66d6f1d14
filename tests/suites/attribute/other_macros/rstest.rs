#![deny(warnings)]
use annotate::annotate;
use rstest::rstest;

#[annotate(payload = n)]
#[rstest]
#[case(1)]
#[case(2)]
fn above(#[case] n: u32) {
    assert!(n > 0);
}

#[rstest]
#[case(1)]
#[case(2)]
#[annotate]
fn below(#[case] n: u32) {
    assert!(n > 0);
}

#[annotate(domain = "module")]
mod inner {
    use rstest::{fixture, rstest};

    #[fixture]
    fn base() -> u32 {
        1
    }

    #[rstest]
    #[case(1)]
    fn inner(base: u32, #[case] n: u32) {
        assert_eq!(base, n);
    }
}
