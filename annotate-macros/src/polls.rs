//! Moves an async body into a future of its own, so that the runtime sees each poll.

use proc_macro2::{Delimiter, Group, Ident, Spacing, TokenStream, TokenTree};
use quote::quote;

use crate::body::prepend;
use crate::fragment::rejoin;
use crate::outline::{attributes, contents, split_inner_attributes, Outline};
use crate::site::{local, Site};
use crate::tokens::{group, is_punct, is_word, refill, top_level, Angles};

/// Rewrites the braces of a returned async block. The inner block is opened as the outer one is, so
/// both capture the same variables in the same way.
pub(crate) fn block(opening: &[TokenTree], block: &Group, site: &Site) -> Group {
    refill(block, awaited(quote!(#(#opening)* #block), site))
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
pub(crate) fn function(function: &Outline, body: &Group, site: &Site) -> TokenStream {
    let mut signature = function.signature().to_vec();
    let mut captures = Vec::new();
    if let Some((at, list)) = parameter_list(&signature) {
        let mut parameters = top_level(list.stream());
        captures = capture_all(&mut parameters);
        signature[at] = refill(&list, rejoin(&parameters)).into();
    }
    captures.reverse();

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
    let inner = prepend(quote!(#(#captures)* #hint), &rest);
    // An `async fn` may return a future, but of a block Clippy takes that for a lost `.await`.
    let allow = return_type(&signature).map(|_| quote!(#[allow(clippy::async_yields_async)]));
    let awaited = awaited(quote!(#allow async move #inner), site);
    let outer = quote!(#(#inner_attributes)* #unknown #hint #awaited);
    function.rebuild(&signature, refill(body, outer))
}

/// The first token of the return type, if one is written.
fn return_type(signature: &[TokenTree]) -> Option<&TokenTree> {
    match &signature[parameter_list(signature)?.0 + 1..] {
        [dash, _, ty, ..] if is_punct(dash, "-") => Some(ty),
        _ => None,
    }
}

fn is_never(ty: &TokenTree) -> bool {
    match group(ty, Delimiter::None) {
        Some(fragment) => top_level(fragment.stream()).first().is_some_and(is_never),
        None => is_punct(ty, "!"),
    }
}

fn parameter_list(signature: &[TokenTree]) -> Option<(usize, Group)> {
    let mut angles = Angles::default();
    let mut outside = signature
        .iter()
        .enumerate()
        .filter(|(_, token)| angles.outside(token));
    outside.find_map(|(at, token)| Some((at, group(token, Delimiter::Parenthesis)?.clone())))
}

fn awaited(future: TokenStream, site: &Site) -> TokenStream {
    let (private, guard, range) = (&site.private, site.guard("polls"), local("range"));
    quote!(#guard #private::Polls::wrap(&#range, #future).await)
}

/// A statement that mentions each variable that the parameters bind. A plain `_` is given a name.
fn capture_all(parameters: &mut [TokenTree]) -> Vec<TokenStream> {
    let mut angles = Angles::default();
    let mut captures = Vec::new();
    let separates = |token: &TokenTree| angles.outside(token) && is_punct(token, ",");
    for (index, parameter) in parameters.split_mut(separates).enumerate() {
        let is_cfg = |it: &&Group| {
            contents(it)
                .first()
                .is_some_and(|word| is_word(word, &["cfg"]))
        };
        let conditions: Vec<Group> = attributes(parameter).filter(is_cfg).cloned().collect();
        let start = attributes(parameter).count() * 2;
        let end = (start..parameter.len()).find(|&at| is_lone_colon(parameter, at));
        let end = end.unwrap_or(parameter.len());
        let pattern = &mut parameter[start..end];
        if matches!(pattern, [only] if is_word(only, &["_"])) {
            pattern[0] = local(&format!("ignored_{index}")).into();
        }
        captures.extend(bindings(pattern).iter().map(|variable| {
            let allow = variable.to_string().starts_with('_');
            let allow = allow.then(|| quote!(#[allow(clippy::used_underscore_binding)]));
            quote!(#(##conditions)* #allow let _ = &#variable;)
        }));
    }
    captures
}

/// Whether the token is a `:` that is no half of a `::`.
fn is_lone_colon(tokens: &[TokenTree], at: usize) -> bool {
    let opens_pair = |at: usize| {
        matches!(&tokens[at..], [TokenTree::Punct(first), second, ..]
            if first.as_char() == ':' && first.spacing() == Spacing::Joint && is_punct(second, ":"))
    };
    is_punct(&tokens[at], ":") && !opens_pair(at) && !(at > 0 && opens_pair(at - 1))
}

/// The variables that a pattern or a receiver binds, in order.
fn bindings(pattern: &[TokenTree]) -> Vec<Ident> {
    let mut found = Vec::new();
    let mut angles = Angles::default();
    for (at, token) in pattern.iter().enumerate() {
        let (before, after) = (pattern[..at].last(), pattern.get(at + 1));
        let ends_path =
            before.is_some_and(|it| is_punct(it, ":") && !is_lone_colon(pattern, at - 1));
        let stands_alone = angles.outside(token)
            && !ends_path
            && !before.is_some_and(|it| is_punct(it, "'!"))
            && after.is_none_or(|it| is_punct(it, ",@|") || is_word(token, &["self"]));
        match token {
            TokenTree::Group(_) if before.is_some_and(|it| is_punct(it, "#!")) => {}
            TokenTree::Group(inner) => found.extend(bindings(&top_level(inner.stream()))),
            TokenTree::Ident(name) if stands_alone && name != "_" => found.push(name.clone()),
            _ => {}
        }
    }
    found
}
