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

        const SUBJECTS: [(&str, $crate::Subject); 5] = [
            ("tiny", tiny),
            ("scope", scope),
            ("dynamic", dynamic),
            ("calls", calls),
            ("looping", looping),
        ];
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
