//! Makes one function open a range.
//!
//! Only `polls` wraps the body, since a block, closure or future around a body would change its
//! drop order, coercions, lints or auto traits.

use proc_macro2::{Group, TokenStream};
use syn::{Error, Result};

use crate::args::{Args, Key};
use crate::fragment::rejoin;
use crate::name::Name;
use crate::outline::Outline;
use crate::site::{Build, Site};
use crate::{body, clippy, polls, tail};

pub(crate) fn expand(
    function: &Outline,
    body: &Group,
    own: Args,
    inherited: Option<&Args>,
    build: Build,
) -> Result<TokenStream> {
    let Some(ident) = function.name() else {
        return Ok(rejoin(function.tokens));
    };
    let own_polls = own.span(Key::Polls);
    let name = Name::of_function(ident, &own, inherited);
    let args = own.inherit(inherited);
    let site = Site::new(name, &args, Some(ident.span()), build);
    let body = &clippy::keep_exemption(function, ident, body);
    let per_poll = build == Build::Enabled && args.has(Key::Polls);
    let with_guard = |method, braces: &Group| body::prepend(site.guard(method), braces);

    let async_body = match (function.qualifier("async"), per_poll) {
        (Some(_), true) => return Ok(polls::wrap_async_fn(function, body, &site)),
        (Some(_), false) => Some(with_guard("start", body)),
        (None, true) => tail::rewrite(body, &|keywords, braces| {
            polls::wrap_async_block(keywords, braces, &site)
        }),
        (None, false) => tail::rewrite(body, &|_, braces| with_guard("start", braces)),
    };
    if let (None, Some(span)) = (&async_body, own_polls) {
        let message = "`polls` needs an `async fn`, or a function that ends in an `async` block; \
                       put `annotate` above any attribute that removes the `async`";
        return Err(Error::new(span, message));
    }
    let body = async_body.unwrap_or_else(|| with_guard("scope", body));
    Ok(function.rebuild(function.signature(), body))
}
