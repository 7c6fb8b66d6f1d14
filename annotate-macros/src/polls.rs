//! Moves an async body into a future of its own, so that the runtime sees each poll.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Pat, Receiver};

use crate::body::prepend;
use crate::fragment::rejoin;
use crate::outline::{outer_attributes, split_inner_attributes, Outline};
use crate::site::{local, Site};
use crate::tokens::{as_group, flatten, is_punct, is_word, refill, top_level, Angles};

/// Rewrites the braces of a returned async block. The inner block gets the outer one's `keywords`,
/// `async` or `async move`, so both capture the same variables in the same way.
pub(crate) fn wrap_async_block(keywords: &[TokenTree], block: &Group, site: &Site) -> Group {
    refill(block, await_in_range(quote!(#(#keywords)* #block), site))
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
pub(crate) fn wrap_async_fn(function: &Outline, body: &Group, site: &Site) -> TokenStream {
    let mut signature = function.signature().to_vec();
    let mut borrows = Vec::new();
    if let Some((at, list)) = parameter_list(&signature) {
        let mut parameters = top_level(list.stream());
        borrows = borrow_parameters(&mut parameters);
        signature[at] = refill(&list, rejoin(&parameters)).into();
    }
    borrows.reverse();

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
    let inner = prepend(quote!(#(#borrows)* #hint), &rest);
    // An `async fn` may return a future, but in an async block Clippy suspects a lost `.await`.
    let allow = return_type(&signature).map(|_| quote!(#[allow(clippy::async_yields_async)]));
    let awaited = await_in_range(quote!(#allow async move #inner), site);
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
    match as_group(ty, Delimiter::None) {
        Some(fragment) => flatten(fragment).first().is_some_and(is_never),
        None => is_punct(ty, "!"),
    }
}

fn parameter_list(signature: &[TokenTree]) -> Option<(usize, Group)> {
    let mut angles = Angles::default();
    let mut outside = signature
        .iter()
        .enumerate()
        .filter(|(_, token)| angles.outside(token));
    outside.find_map(|(at, token)| Some((at, as_group(token, Delimiter::Parenthesis)?.clone())))
}

fn await_in_range(future: TokenStream, site: &Site) -> TokenStream {
    let (private, guard, range) = (&site.private, site.guard("polls"), local("range"));
    quote!(#guard #private::Polls::wrap(&#range, #future).await)
}

/// A statement for each variable that the parameters bind, which makes `async move` take that
/// variable. A plain `_` is given a name first.
fn borrow_parameters(parameters: &mut [TokenTree]) -> Vec<TokenStream> {
    let mut angles = Angles::default();
    let mut borrows = Vec::new();
    let separates = |token: &TokenTree| angles.outside(token) && is_punct(token, ",");
    let is_cfg = |it: &&Group| matches!(&flatten(it)[..], [name, ..] if is_word(name, &["cfg"]));
    for (index, parameter) in parameters.split_mut(separates).enumerate() {
        let (attributes, rest) = parameter.split_at_mut(outer_attributes(parameter).count() * 2);
        let conditions: Vec<_> = outer_attributes(attributes).filter(is_cfg).collect();
        if rest.first().is_some_and(|first| is_word(first, &["_"])) {
            rest[0] = local(&format!("ignored_{index}")).into();
        }
        // A half-typed parameter binds nothing here, and the compiler reports it.
        let variables = parse_bindings.parse2(quote!(#(#rest)*));
        for variable in variables.unwrap_or_default() {
            let allow = variable.to_string().starts_with('_');
            let allow = allow.then(|| quote!(#[allow(clippy::used_underscore_binding)]));
            borrows.push(quote!(#(##conditions)* #allow let _ = &#variable;));
        }
    }
    borrows
}

/// The variables of one parameter. `FnArg` would refuse a `$pat` with alternatives, or a type in
/// syntax newer than `syn`, so the type is skipped.
fn parse_bindings(input: ParseStream) -> syn::Result<Vec<Ident>> {
    let variables = match input.fork().parse::<Receiver>() {
        Ok(receiver) => vec![receiver.self_token.into()],
        Err(_) => bindings(&Pat::parse_multi_with_leading_vert(input)?),
    };
    input.parse::<TokenStream>()?;
    Ok(variables)
}

/// The variables that a pattern binds, in order.
fn bindings(pattern: &Pat) -> Vec<Ident> {
    match pattern {
        Pat::Ident(it) => {
            let inner = it.subpat.iter().flat_map(|(_, inner)| bindings(inner));
            [it.ident.clone()].into_iter().chain(inner).collect()
        }
        Pat::Or(it) => it.cases.iter().flat_map(bindings).collect(),
        Pat::Paren(it) => bindings(&it.pat),
        Pat::Reference(it) => bindings(&it.pat),
        Pat::Slice(it) => it.elems.iter().flat_map(bindings).collect(),
        Pat::Struct(it) => it.fields.iter().flat_map(|it| bindings(&it.pat)).collect(),
        Pat::Tuple(it) => it.elems.iter().flat_map(bindings).collect(),
        Pat::TupleStruct(it) => it.elems.iter().flat_map(bindings).collect(),
        _ => Vec::new(),
    }
}
