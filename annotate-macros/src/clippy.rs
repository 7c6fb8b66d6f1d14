//! Clippy excuses a few functions by the exact shape of their bodies, which the guard changes.

use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::quote;

use crate::outline::Outline;
use crate::tokens::{is_punct, refill};

/// The body, marked so that such a function stays excused.
pub(crate) fn excuse(function: &Outline, name: &Ident, body: &Group) -> Group {
    let text = |body: TokenStream| body.to_string().replace(char::is_whitespace, "");
    let is_generic = matches!(function.signature(), [_, _, next, ..] if is_punct(next, "<"));
    let mut body = body.clone();
    if is_generic && body.stream().is_empty() {
        // As in `fn assert_send<T: Send>() {}`.
        let allow = quote!(#![allow(clippy::extra_unused_type_parameters)]);
        body = refill(&body, allow);
    } else if name == "clone" && text(body.stream()) == "*self"
        || name == "partial_cmp" && defers_to_cmp(&text(body.stream()))
    {
        // These lints belong to the impl block, which is out of reach, but they pass over generated
        // braces. Those take this crate's edition, which makes no difference to either body.
        body.set_span(Span::call_site().located_at(body.span()));
    }
    body
}

fn defers_to_cmp(text: &str) -> bool {
    [
        "Some(self.cmp(",
        "Some(Ord::cmp(self,",
        "Some(Self::cmp(self,",
    ]
    .into_iter()
    .filter_map(|call| text.strip_prefix(call)?.strip_suffix("))"))
    .any(|other| other.chars().all(|it| it.is_alphanumeric() || it == '_'))
}
