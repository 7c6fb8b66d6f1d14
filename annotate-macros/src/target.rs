//! Checks that an item can have ranges, and reads what an enclosing block has left in it.

use proc_macro2::{Group, Ident, Span, TokenTree};
use syn::{Error, Result};

use crate::args::Args;
use crate::outline::{Kind, Outline};
use crate::tokens::top_level;
use crate::{attribute, parameters, provisional};

/// What an enclosing block has left for a later `annotate`.
pub(crate) struct Outer {
    pub(crate) keys: Option<Args>,
    /// A function's name before other macros could change it.
    pub(crate) function: Option<Ident>,
}

/// The item without whatever an enclosing block has added to it, and what that block left.
pub(crate) fn as_written(item: &Outline) -> (Vec<TokenTree>, Outer) {
    let (tokens, keys) = attribute::take_inherited(item);
    let item = Outline::first(&tokens);
    let body = item.body().filter(|_| item.kind == Kind::Function);
    let Some((body, found)) = body.as_ref().and_then(provisional::take) else {
        let function = None;
        return (tokens, Outer { keys, function });
    };
    let signature = parameters::restore_wildcards(item.signature());
    let outer = Outer {
        keys: Some(found.block),
        function: Some(found.function),
    };
    (top_level(item.rebuild(&signature, body)), outer)
}

/// The body of an item that can bear the attribute, or why it cannot.
pub(crate) fn body(item: &Outline) -> Result<Group> {
    let refuse = |token: Option<&TokenTree>, message| {
        Err(Error::new(
            token.map_or_else(Span::call_site, TokenTree::span),
            message,
        ))
    };
    if matches!(item.kind, Kind::Declaration | Kind::Unknown) {
        let message = "`annotate` goes on a function, an impl block, a trait or an inline module; \
                       if another macro has copied it here, put `annotate` above that macro";
        return refuse(item.keyword(), message);
    }
    if item.kind == Kind::Function {
        if let constant @ Some(_) = item.qualifier("const") {
            let message =
                "a `const fn` cannot open a range; remove `const`, or annotate its caller";
            return refuse(constant, message);
        }
        if let Some(naked) = item
            .attributes()
            .find_map(|it| attribute::naked_keyword(&it))
        {
            let message = "a naked function cannot open a range; annotate its caller";
            return refuse(Some(&naked), message);
        }
    }
    match item.body() {
        Some(body) => Ok(body),
        None => refuse(
            item.tokens.last(),
            "there is no body here for `annotate` to time",
        ),
    }
}
