//! What the subjects do, and the macro that puts each body under a library's annotations.

use std::hint::black_box;

#[inline(always)]
pub(crate) fn tiny(x: u64) -> u64 {
    black_box(x)
}

#[inline(always)]
pub(crate) fn calls(x: u64) -> u64 {
    callee(x) ^ callee(x + 1)
}

#[inline(always)]
pub(crate) fn looping(x: u64) -> u64 {
    (0..black_box(8)).fold(x, |sum, step| sum.rotate_left(1) ^ black_box(step))
}

/// As far as the compiler knows it may panic, like most functions.
#[inline(never)]
fn callee(x: u64) -> u64 {
    black_box(x).checked_add(1).expect("x is small")
}

/// Defines `SUBJECTS`. A function bears an attribute, or begins with statements.
macro_rules! subjects {
    (
        function: $(#[$attribute:meta])* { $($function:tt)* }
        scope: { $($scope:tt)* }
        dynamic($x:ident): { $($dynamic:tt)* }
    ) => {
        $crate::body::subjects!(@one tiny = tiny(x) $(#[$attribute])* { $($function)* });
        $crate::body::subjects!(@one scope = tiny(x) { $($scope)* });
        $crate::body::subjects!(@one dynamic = tiny($x) { $($dynamic)* });
        $crate::body::subjects!(@one calls = calls(x) $(#[$attribute])* { $($function)* });
        $crate::body::subjects!(@one looping = looping(x) $(#[$attribute])* { $($function)* });

        $crate::body::subjects!(@hot_loop $(#[$attribute])* { $($function)* });

        const SUBJECTS: &[(&str, $crate::Subject)] = &[
            ("tiny", tiny),
            ("scope", scope),
            ("dynamic", dynamic),
            ("calls", calls),
            ("looping", looping),
            ("hot_loop", hot_loop),
        ];
    };
    (@hot_loop $(#[$attribute:meta])* { $($start:tt)* }) => {
        /// Its accessors are inlined into a loop, which the compiler would like to vectorise.
        #[derive(Clone, Copy)]
        struct Element(f32);

        impl Element {
            $(#[$attribute])*
            #[inline]
            fn new(x: f32) -> Self {
                $($start)*
                Self(x)
            }

            $(#[$attribute])*
            #[inline]
            fn get(self) -> f32 {
                $($start)*
                self.0
            }

            $(#[$attribute])*
            #[inline(always)]
            fn axpy(self, a: f32, y: Self) -> Self {
                $($start)*
                Self::new(self.get() * a + y.get())
            }

            $(#[$attribute])*
            #[inline(never)]
            fn run(x: &[Self], y: &mut [Self], a: f32) {
                $($start)*
                for (x, y) in x.iter().zip(y) {
                    *y = x.axpy(a, *y);
                }
            }
        }

        /// Goes over the same elements many times, so that filling them does not count.
        fn hot_loop(_: u64) -> u64 {
            use std::hint::black_box;
            let [x, mut y] = [[Element(1.0); $crate::HOT_LOOP_ELEMENTS]; 2];
            for _ in 0..$crate::HOT_LOOP_PASSES {
                Element::run(black_box(&x), black_box(&mut y), 0.5);
            }
            y[0].0 as u64
        }
    };
    (@one $name:ident = $body:ident($x:ident) $(#[$attribute:meta])* { $($start:tt)* }) => {
        $(#[$attribute])*
        #[inline(never)]
        fn $name($x: u64) -> u64 {
            $($start)*
            $crate::body::$body($x)
        }
    };
}

pub(crate) use subjects;
