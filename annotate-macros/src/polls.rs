//! Moves an async body into a future of its own, so that the runtime sees each poll.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{quote, quote_spanned};

use crate::body::prepend;
use crate::fragment::rejoin;
use crate::outline::{split_inner_attributes, Outline};
use crate::parameters;
use crate::site::{local, Site};
use crate::tokens::{as_group, flatten, is_punct, is_word, refill, top_level};

/// Is given each run of generated statements, and returns what to write for it.
pub(crate) type Emit<'a> = &'a dyn Fn(TokenStream) -> TokenStream;

/// Rewrites the braces of a returned async block. The inner block gets the outer one's `keywords`,
/// `async` or `async move`, so both capture the same variables in the same way.
pub(crate) fn wrap_async_block(
    keywords: &[TokenTree],
    block: &Group,
    site: &Site,
    emit: Emit,
) -> Group {
    let guard = emit(site.guard("polls"));
    let inner = prepend(emit(TokenStream::new()), block);
    let awaited = await_in_range(&quote!(#(#keywords)* #inner), site);
    refill(block, quote!(#guard #awaited))
}

/// Rewrites an `async fn`:
///
/// ```text
/// async fn f(a: A, b: B) -> T {
///     let output = ReturnType::UNKNOWN;
///     if let Some(never) = output.none() { return never; }      // `output` learns `T`
///     let range = /* start/end */;
///     range.wrap(async move {
///         let _ = &b; let _ = &a;                               // owned, and dropped in this order
///         if let Some(never) = output.none() { return never; }  // `?` and coercions aim at `T`
///         /* the body */
///     }).await
/// }
/// ```
pub(crate) fn wrap_async_fn(
    function: &Outline,
    body: &Group,
    site: &Site,
    emit: Emit,
    macros_follow: bool,
) -> TokenStream {
    let (signature, borrows) = parameters::capture(function.signature(), macros_follow);

    let (private, output, never) = (&site.private, local("output"), local("never"));
    // Nothing needs coercing to `!`, and a `return` of one would be reported as unreachable.
    let (unknown, hint) = if return_type(&signature).is_some_and(is_never) {
        Default::default()
    } else {
        let none = quote!(#private::ReturnType::none(&#output));
        (
            quote!(let #output = #private::ReturnType::UNKNOWN;),
            quote!(if let #private::Some(#never) = #none { return #never; }),
        )
    };
    let tokens = top_level(body.stream());
    let (inner_attributes, rest) = split_inner_attributes(&tokens);
    let rest = if inner_attributes.is_empty() {
        body.clone()
    } else {
        refill(body, rejoin(rest))
    };
    let inner = prepend(emit(quote!(#(#borrows)* #hint)), &rest);
    // An `async fn` may return a future, but in an async block Clippy suspects a lost `.await`.
    let allow = return_type(&signature).map(|_| quote!(#[allow(clippy::async_yields_async)]));
    // Clippy looks for a needless `return` only in a block that seems to be the user's.
    let keywords = quote_spanned!(body.span()=> async move);
    let awaited = await_in_range(&quote!(#allow #keywords #inner), site);
    let guard = site.guard("polls");
    let statements = emit(quote!(#unknown #hint #guard));
    let excuse = excuse_expectations(function, inner_attributes);
    let outer = quote!(#(#inner_attributes)* #excuse #statements #awaited);
    function.rebuild(&signature, refill(body, outer))
}

/// The inner future uses every parameter and is awaited, so some lints cannot fire. A function that
/// expects one of them gets an inner attribute that lets the expectation go unmet.
fn excuse_expectations(function: &Outline, inner_attributes: &[TokenTree]) -> Option<TokenStream> {
    let mut tokens = Vec::from_iter(function.attributes().flatten());
    tokens.extend_from_slice(function.signature());
    tokens.extend_from_slice(inner_attributes);
    expects_hidden_lint(&tokens).then(|| quote!(#![allow(unfulfilled_lint_expectations)]))
}

fn expects_hidden_lint(tokens: &[TokenTree]) -> bool {
    const HIDDEN: [&str; 4] = [
        "unused",
        "unused_variables",
        "unused_async",
        "async_yields_async",
    ];
    tokens.iter().enumerate().any(|(at, token)| {
        let TokenTree::Group(group) = token else {
            return false;
        };
        match at > 0 && is_word(&tokens[at - 1], &["expect"]) {
            true => flatten(group).iter().any(|lint| is_word(lint, &HIDDEN)),
            false => expects_hidden_lint(&flatten(group)),
        }
    })
}

/// The first token of the return type, if one is written.
fn return_type(signature: &[TokenTree]) -> Option<&TokenTree> {
    match &signature[parameters::list(signature)?.0 + 1..] {
        [dash, _, ty, ..] if is_punct(dash, "-") => Some(ty),
        _ => None,
    }
}

fn is_never(ty: &TokenTree) -> bool {
    match as_group(ty, Delimiter::None) {
        Some(fragment) => flatten(fragment).first().is_some_and(is_never),
        None => is_punct(ty, "!"),
    }
}

fn await_in_range(future: &TokenStream, site: &Site) -> TokenStream {
    let (private, range) = (&site.private, local("range"));
    quote!(#private::Polls::wrap(&#range, #future).await)
}
