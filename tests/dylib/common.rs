//! A Rust `dylib` that holds the library.

pub use annotate;
