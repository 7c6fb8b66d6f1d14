// edition: 2018 2024
// ranges: Odd::generic=1, Odd::typed=1, Odd::arrows=1, Odd::never=0, Odd::bounded=1, Odd::last=1, Odd::abi=1
// Braces, arrows and `!` in a signature do not end a member early or late.
#![deny(warnings)]
use annotate::annotate;

struct Odd;
struct Width<const N: usize>;

macro_rules! byte {
    {} => { u8 };
}
macro_rules! members {
    {} => { fn generated() {} };
}

#[annotate]
impl Odd {
    const LESS: bool = 1 < Self::SHIFTED;
    const SHIFTED: u8 = if true { 1 << 1 } else { 0 };
    const POINTER: fn() -> u8 = { Self::typed };

    fn generic() -> Width<{ 1 + 1 }> {
        Width
    }

    fn typed() -> byte! {} {
        1
    }

    members! {}

    fn arrows<F: Fn() -> Width<{ 2 + 1 }>>(make: F) -> impl Fn() -> Width<{ 1 + 2 }> {
        make
    }

    #[expect(dead_code)]
    fn never() -> ! {
        unreachable!()
    }

    pub(crate) fn bounded<T>() -> usize
    where
        for<'a> &'a T: Into<Option<&'a T>>,
        Width<{ 2 + 2 }>: Sized,
    {
        size_of::<T>()
    }

    pub const unsafe extern "C" fn constant() {}

    pub unsafe extern "C" fn abi() {}

    fn last() {}
}

fn main() {
    let _: Width<2> = Odd::generic();
    let _: Width<3> = Odd::arrows(|| Width)();
    assert_eq!(
        (Odd::LESS, Odd::POINTER(), Odd::bounded::<u16>()),
        (true, 1, 2)
    );
    const { unsafe { Odd::constant() } };
    unsafe { Odd::abi() };
    Odd::generated();
    Odd::last();
}
