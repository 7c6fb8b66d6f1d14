//! The procedural macros behind `annotate-core`, which documents them.
//!
//! Each macro that writes code has a twin for builds without the runtime, and `annotate-core`
//! re-exports one of the two. A feature could not choose: Cargo shares this crate between a program
//! and its build script.

#![forbid(unsafe_code)]

mod args;
mod attribute;
mod block;
mod body;
mod call;
mod clippy;
mod color;
mod fields;
mod fragment;
mod function;
mod item;
mod module;
mod name;
mod outline;
mod parameters;
mod polls;
mod provisional;
mod site;
mod skip;
mod spelling;
mod tail;
mod target;
mod tokens;
mod value;

use proc_macro::TokenStream;

use crate::site::Build;

// Rustdoc would append any text here to the manual that annotate-core gives its re-export.
#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn annotate(args: TokenStream, item: TokenStream) -> TokenStream {
    item::annotate(args.into(), item.into(), Build::Enabled).into()
}

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn annotate_disabled(args: TokenStream, item: TokenStream) -> TokenStream {
    item::annotate(args.into(), item.into(), Build::Disabled).into()
}

/// Carries a block's keys to a member's own `annotate`, or past a macro that has to run first.
#[proc_macro_attribute]
pub fn inherited(args: TokenStream, item: TokenStream) -> TokenStream {
    item::inherited(args.into(), item.into(), Build::Enabled).into()
}

/// [`macro@inherited`] for a build without the runtime.
#[proc_macro_attribute]
pub fn inherited_disabled(args: TokenStream, item: TokenStream) -> TokenStream {
    item::inherited(args.into(), item.into(), Build::Disabled).into()
}

/// Expands to the statements that a block put in a member's body.
#[proc_macro]
pub fn provisional(input: TokenStream) -> TokenStream {
    provisional::expand(input.into()).into()
}

/// Expands `scope!`, `start!`, `wrap!`, `mark!`, `counter!` and `record!`.
#[proc_macro]
pub fn call(input: TokenStream) -> TokenStream {
    call::expand(input.into(), Build::Enabled).into()
}

/// [`call!`] for a build without the runtime.
#[proc_macro]
pub fn call_disabled(input: TokenStream) -> TokenStream {
    call::expand(input.into(), Build::Disabled).into()
}
