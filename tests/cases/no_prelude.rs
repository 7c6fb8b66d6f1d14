// edition: 2018 2024
// ranges: work=1, Thing::method=1, Thing::other=1, polled=1, statement=1, expression=1, started=1
// Expansions need nothing from the prelude, and no macro or trait of the user's can capture them.
#![no_implicit_prelude]
#![deny(warnings)]
#![allow(unused_macros, dead_code, non_camel_case_types)]

macro_rules! shadow {
    ($($name:ident)*) => { $(macro_rules! $name { () => { ::core::compile_error!("captured") }; })* };
}
shadow!(line file module_path concat stringify format_args call inherited provisional);

struct str;
struct u32;
struct Site;
struct Some;

trait Greedy: ::core::marker::Sized {
    fn scope(self) {}
    fn span(self) {}
    fn wrap(self) {}
    fn none(self) {}
    fn color(self) {}
    fn category(self) {}
    fn name(self) {}
    fn payload(self) {}
}
impl<T> Greedy for T {}

#[::annotate::annotate(color = "red", category = "kind", payload = 1)]
fn work() {
    ::annotate::scope!("statement");
    ::annotate::scope!("expression" => ::annotate::mark!(&"mark", payload = 2));
    ::annotate::start!("started").end();
    ::annotate::counter!("counter", 3);
}

struct Thing;

#[::annotate::annotate]
impl Thing {
    fn method() {}

    #[cfg_attr(any(), inline)]
    fn other() {}
}

#[::annotate::annotate(polls)]
async fn polled() {}

#[::annotate::annotate(capture)]
fn main() {
    work();
    Thing::method();
    Thing::other();
    ::futures::executor::block_on(polled());
}
