//! Puts the guard into a function's body.
//!
//! The body is never wrapped, since a block, closure or future around it would change its drop
//! order, coercions, lints or auto traits. Only `polls` has to.

use proc_macro2::{Group, TokenStream};
use quote::quote;

use crate::args::Key;
use crate::fragment::{is_fragment, rejoin};
use crate::outline::{split_inner_attributes, Kind, Outline};
use crate::site::{Build, Site};
use crate::tokens::{refill, top_level};
use crate::{polls, tail};

pub(crate) fn synchronous(body: &Group, site: &Site) -> Group {
    prepend(site.guard("scope"), body)
}

/// The whole function, if it is an `async fn` or ends in an async block.
pub(crate) fn asynchronous(function: &Outline, body: &Group, site: &Site) -> Option<TokenStream> {
    let per_poll = site.build == Build::Enabled && site.args.has(Key::Polls);
    let start = |block: &Group| prepend(site.guard("start"), block);
    let body = match (function.qualifier("async"), per_poll) {
        (Some(_), true) => return Some(polls::function(function, body, site)),
        (Some(_), false) => start(body),
        (None, true) => tail::edit(body, &|opening, block| polls::block(opening, block, site))?,
        (None, false) => tail::edit(body, &|_, block| start(block))?,
    };
    Some(function.rebuild(function.signature(), body))
}

/// Makes `statements` the first that `block` runs.
pub(crate) fn prepend(statements: TokenStream, block: &Group) -> Group {
    let tokens = top_level(block.stream());
    let (_, mut rest) = split_inner_attributes(&tokens);
    // Leading items stay ahead too, or Clippy would find them after a statement. That is not worth
    // disturbing a fragment for.
    if !tokens.iter().any(is_fragment) {
        while let Some(item) = Some(Outline::first(rest)).filter(|it| it.kind != Kind::Unknown) {
            rest = &rest[item.tokens.len()..];
        }
    }
    let ahead = &tokens[..tokens.len() - rest.len()];
    let rest = if ahead.is_empty() {
        block.stream()
    } else {
        rejoin(rest)
    };
    refill(block, quote!(#(#ahead)* #statements #rest))
}
