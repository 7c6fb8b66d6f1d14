//! Clippy exempts a few functions by the exact shape of their bodies, which the guard changes.

use proc_macro2::{Group, Ident, Span, TokenTree};
use quote::quote;

use crate::outline::Outline;
use crate::tokens::{flatten, is_punct, is_word, refill};

/// The body, marked so that such a function stays exempt.
pub(crate) fn keep_exemption(function: &Outline, name: &Ident, body: &Group) -> Group {
    let is_generic = matches!(function.signature(), [_, _, next, ..] if is_punct(next, "<"));
    let mut body = body.clone();
    if is_generic && body.stream().is_empty() {
        // As in `fn assert_send<T: Send>() {}`.
        let allow = quote!(#![allow(clippy::extra_unused_type_parameters)]);
        body = refill(&body, allow);
    } else if name == "clone" && copies_self(&body) || name == "partial_cmp" && defers_to_cmp(&body)
    {
        // These two lints are set on the impl block, which is out of reach, but they skip generated
        // braces. Such braces take this crate's edition, which makes no difference to either body.
        body.set_span(Span::call_site().located_at(body.span()));
    }
    body
}

/// Whether the body is `*self`.
fn copies_self(body: &Group) -> bool {
    matches!(&flatten(body)[..], [star, this] if is_punct(star, "*") && is_word(this, &["self"]))
}

/// Whether the body is `Some(self.cmp(other))`, or the same with `Ord::cmp` or `Self::cmp`.
fn defers_to_cmp(body: &Group) -> bool {
    let call = match &flatten(body)[..] {
        [some, TokenTree::Group(call)] if is_word(some, &["Some"]) => flatten(call),
        _ => return false,
    };
    let [callee @ .., method, TokenTree::Group(arguments)] = &call[..] else {
        return false;
    };
    let compares_self = match (callee, &flatten(arguments)[..]) {
        ([this, dot], [TokenTree::Ident(_)]) => is_word(this, &["self"]) && is_punct(dot, "."),
        ([ty, _, _], [this, _, TokenTree::Ident(_)]) => {
            is_word(ty, &["Ord", "Self"]) && is_word(this, &["self"])
        }
        _ => false,
    };
    compares_self && is_word(method, &["cmp"])
}
