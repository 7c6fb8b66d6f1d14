//! Makes the inner future of `polls` own the function's parameters.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Pat, Receiver};

use crate::fragment::rejoin;
use crate::outline::outer_attributes;
use crate::site::local;
use crate::tokens::{as_group, flatten, is_punct, is_word, refill, top_level, Angles};

/// Where the parameters are in a signature, and their parentheses.
pub(crate) fn list(signature: &[TokenTree]) -> Option<(usize, Group)> {
    let mut angles = Angles::default();
    let mut outside = signature
        .iter()
        .enumerate()
        .filter(|(_, token)| angles.outside(token));
    outside.find_map(|(at, token)| Some((at, as_group(token, Delimiter::Parenthesis)?.clone())))
}

/// The signature with a name for each `_`, and statements that make `async move` take every variable
/// of the parameters, in the order in which they must be dropped.
pub(crate) fn capture(
    signature: &[TokenTree],
    macros_follow: bool,
) -> (Vec<TokenTree>, Vec<TokenStream>) {
    let mut borrows = Vec::new();
    let signature = map_parameters(signature, |index, attributes, parameter| {
        let is_cfg = |it: &&Group| flatten(it).first().is_some_and(|it| is_word(it, &["cfg"]));
        let conditions = outer_attributes(attributes).filter(is_cfg);
        let conditions = quote!(#(##conditions)*);
        let written = rejoin(parameter);
        let ty = match parameter {
            [pattern, ty @ ..] if is_wildcard(pattern) => rejoin(ty),
            _ => {
                // A half-typed parameter binds nothing here, and the compiler reports it.
                let variables = parse_bindings.parse2(quote!(#(#parameter)*));
                let variables = variables.unwrap_or_default();
                borrows.extend(variables.iter().map(|it| borrow(&conditions, it)));
                return quote!(#(#attributes)* #written);
            }
        };
        let name = local(&format!("ignored_{index}"));
        if macros_follow {
            // In parentheses it is still a pattern to other macros, which thus do not use the name.
            borrows.push(borrow(&conditions, &name));
            return quote!(#(#attributes)* (#name) #ty);
        }
        // Rustdoc shows the names of parameters.
        borrows.push(borrow(&quote!(#conditions #[cfg(not(doc))]), &name));
        quote!(#[cfg(doc)] #(#attributes)* #written, #[cfg(not(doc))] #(#attributes)* #name #ty)
    });
    borrows.reverse();
    (signature, borrows)
}

/// Undoes the naming of [`capture`], where `macros_follow` was set.
pub(crate) fn restore_wildcards(signature: &[TokenTree]) -> Vec<TokenTree> {
    let is_named_wildcard = |pattern: &TokenTree| {
        let inside = as_group(pattern, Delimiter::Parenthesis).map(flatten);
        matches!(inside.as_deref(), Some([TokenTree::Ident(name)])
            if name.to_string().starts_with(&local("ignored_").to_string()))
    };
    map_parameters(signature, |_, attributes, parameter| {
        let mut parameter = parameter.to_vec();
        if is_named_wildcard(&parameter[0]) {
            parameter[0] = Ident::new("_", parameter[0].span()).into();
        }
        rejoin(&[attributes, &parameter].concat())
    })
}

/// Replaces each parameter. `change` takes its position, its attributes and its other tokens.
fn map_parameters(
    signature: &[TokenTree],
    mut change: impl FnMut(usize, &[TokenTree], &[TokenTree]) -> TokenStream,
) -> Vec<TokenTree> {
    let mut signature = signature.to_vec();
    let Some((at, parentheses)) = list(&signature) else {
        return signature;
    };
    let tokens = top_level(parentheses.stream());
    let mut angles = Angles::default();
    let separates = |token: &TokenTree| angles.outside(token) && is_punct(token, ",");
    let mut changed = TokenStream::new();
    for (index, tokens) in tokens.split_inclusive(separates).enumerate() {
        let has_comma = tokens.last().is_some_and(|it| is_punct(it, ","));
        let (tokens, comma) = tokens.split_at(tokens.len() - usize::from(has_comma));
        match tokens.split_at(outer_attributes(tokens).count() * 2) {
            (attributes, []) => changed.extend(attributes.to_vec()),
            (attributes, parameter) => changed.extend(change(index, attributes, parameter)),
        }
        changed.extend(comma.to_vec());
    }
    signature[at] = refill(&parentheses, changed).into();
    signature
}

/// Whether the pattern is `_`, perhaps in parentheses or as a macro's `$pat`.
fn is_wildcard(pattern: &TokenTree) -> bool {
    match as_group(pattern, Delimiter::None).or(as_group(pattern, Delimiter::Parenthesis)) {
        Some(group) => matches!(&flatten(group)[..], [only] if is_wildcard(only)),
        None => is_word(pattern, &["_"]),
    }
}

fn borrow(conditions: &TokenStream, variable: &Ident) -> TokenStream {
    let allow = variable.to_string().starts_with('_');
    let allow = allow.then(|| quote!(#[allow(clippy::used_underscore_binding)]));
    quote!(#conditions #allow let _ = &#variable;)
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
