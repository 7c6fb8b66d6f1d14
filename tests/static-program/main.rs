//! The program that the tests link statically. It is a package of its own, so that little is built twice.

fn main() {
    annotate::scope!("work", domain = "io" => ());
    annotate::pause();
    annotate::resume();
    println!("{}", annotate::backends().join(" "));
    // With an argument it goes on, for a tool to attach to.
    while std::env::args().len() > 1 {
        annotate::scope!("step" => std::thread::sleep(std::time::Duration::from_millis(1)));
    }
}
