//! The procedural macros behind `annotate-core`, which documents them.

#![forbid(unsafe_code)]

mod args;
mod body;
mod call;
mod clippy;
mod color;
mod fragment;
mod item;
mod module;
mod name;
mod outline;
mod polls;
mod site;
mod spelling;
mod tail;
mod tokens;

use proc_macro::TokenStream;

// Rustdoc would append any text here to the manual that annotate-core gives its re-export.
#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn annotate(args: TokenStream, item: TokenStream) -> TokenStream {
    item::annotate(args.into(), item.into()).into()
}

/// Carries a block's keys to a member whose other attributes may include `annotate`.
#[proc_macro_attribute]
pub fn inherited(args: TokenStream, item: TokenStream) -> TokenStream {
    item::inherited(args.into(), item.into()).into()
}

/// Expands `scope!`, `start!`, `mark!` and `counter!`.
#[proc_macro]
pub fn call(input: TokenStream) -> TokenStream {
    call::expand(input.into()).into()
}
