// edition: 2021
// ranges: Grid::shown=1, Grid::passed=1, Grid::inner=1, Grid::skipped=0, Grid::foreign=1, Grid::private=1, whole=1, keyed=1, size=1
// Fragments in signatures, constants, keys and attributes, and whole items as fragments.
#![deny(warnings)]
use annotate::annotate;
use std::fmt::Display;

struct Grid<const N: usize>;

macro_rules! nothing {
    () => {};
}

macro_rules! block {
    ($sum:expr, $object:ty, $abi:literal, $public:vis, $private:vis, $($item:item)*) => {
        #[annotate]
        impl Grid<{ $sum }> {
            const DOUBLE: u32 = $sum * 2;

            $public fn shown(value: &$object) -> &$object {
                value
            }

            $private fn private() {}

            extern $abi fn foreign() {}

            $($item)*
        }

        #[annotate]
        mod module {
            pub static TRIPLE: u32 = $sum * 3;

            pub fn size() -> usize {
                size_of::<[u8; $sum * 2]>()
            }
        }
    };
}
block! {
    1 + 2, dyn Display + Send, "C", pub(crate), ,
    nothing! {}
    fn passed() {}
    nothing!();
    #[annotate(domain = "other")]
    fn inner() {}
    #[annotate(skip)]
    fn skipped() {}
    const ONE: u32 = { 3 } - 2;
}

macro_rules! attach {
    ($($key:meta),*; $item:item) => {
        #[annotate($($key),*)]
        $item
    };
}
attach!(; fn whole() {});
attach!(name = "keyed", color = "red", capture; fn renamed() {});

fn main() {
    assert_eq!([Grid::DOUBLE, module::TRIPLE, Grid::ONE], [6, 9, 1]);
    assert_eq!(Grid::shown(&7).to_string(), "7");
    assert_eq!(module::size(), 6);
    Grid::private();
    Grid::foreign();
    Grid::passed();
    Grid::inner();
    Grid::skipped();
    whole();
    renamed();
}
