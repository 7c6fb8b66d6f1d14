//! The program that the tests link statically. It is a package of its own, so that little is built twice.

fn main() {
    annotate::scope!("work", domain = "io" => ());
    annotate::pause();
    annotate::resume();
    println!("{}", annotate::backends().join(" "));
}
