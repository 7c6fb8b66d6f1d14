// edition: 2018 2021
// ranges: nested=1, from_macro=1, wildcards=1, Owner::borrowed=1, Owner::boxed=1
// `polls` finds the variables in each form of parameter, so they drop as they do without it.
#![deny(warnings)]
use annotate::annotate;
use futures::executor::block_on;

include!("shared/noisy.rs");

struct Wrapper<T>(T);

struct Named {
    short: Noisy,
    long: Noisy,
}

macro_rules! functions {
    ($(#[$attribute:meta])* $module:ident, $tuple:pat, $wildcard:pat, $ty:ty) => {
        $(#[$attribute])*
        #[allow(unused_variables, unused_mut, clippy::needless_lifetimes, clippy::boxed_local)]
        mod $module {
            use super::*;

            // A variable that `polls` missed would be dropped after `first`.
            async fn nested(
                first: Noisy,
                Wrapper::<(Noisy, Noisy)>((a, mut b)): Wrapper<(Noisy, Noisy)>,
                self::Named { short, long: renamed }: Named,
                [head, rest @ ..]: [Noisy; 2],
                (Ok(either) | Err(either)): Result<Noisy, Noisy>,
                gen: ::std::option::Option<Noisy>,
                r#type: Noisy,
            ) {
            }

            async fn from_macro(first: Noisy, $tuple: $ty, #[cfg(not(test))] _: Noisy) {}

            #[allow(unused_parens)]
            async fn wildcards(first: Noisy, $wildcard: Noisy, (_): Noisy, last: Noisy) {}

            struct Owner(#[allow(dead_code)] Noisy);

            impl Owner {
                async fn borrowed<'a>(&'a mut self, other: Noisy) {}

                async fn boxed(self: Box<Self>, other: Noisy) {}
            }

            pub fn run() {
                block_on(nested(
                    Noisy("first"),
                    Wrapper((Noisy("a"), Noisy("b"))),
                    Named { short: Noisy("short"), long: Noisy("long") },
                    [Noisy("head"), Noisy("rest")],
                    Err(Noisy("either")),
                    Some(Noisy("gen")),
                    Noisy("type"),
                ));
                block_on(from_macro(Noisy("first"), (Noisy("x"), Noisy("y")), Noisy("_")));
                block_on(wildcards(Noisy("first"), Noisy("$"), Noisy("(_)"), Noisy("last")));
                let mut owner = Box::new(Owner(Noisy("self")));
                block_on(owner.borrowed(Noisy("other")));
                block_on(owner.boxed(Noisy("other")));
            }
        }
    };
}

functions!(plain, (x, y), _, (Noisy, Noisy));
functions!(
    #[annotate(polls)]
    annotated,
    (x, y),
    _,
    (Noisy, Noisy)
);

fn main() {
    plain::run();
    let expected = dropped();
    annotated::run();
    assert_eq!(dropped(), expected);
}
