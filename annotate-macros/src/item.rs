//! The attribute: decides what each item gets, and walks blocks.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Result};

use crate::args::{Args, Key, Place, Value};
use crate::fragment::rejoin;
use crate::name::{self, Name};
use crate::outline::{item_tokens, split_inner_attributes, Kind, Outline};
use crate::site::{Build, Site};
use crate::tokens::{group, is_word, refill};
use crate::{body, clippy, module};

/// Attributes that are surely not macros, so none of them is `annotate` under another name.
#[rustfmt::skip]
const BUILT_IN: &[&str] = &[
    "allow", "automatically_derived", "cfg", "clippy", "cold", "deny", "deprecated", "diagnostic",
    "doc", "expect", "export_name", "forbid", "inline", "link_section", "macro_use", "must_use",
    "no_mangle", "rustfmt", "target_feature", "track_caller", "unsafe", "warn",
];

/// The attribute as the user writes it.
pub(crate) fn annotate(args: TokenStream, item: TokenStream, build: Build) -> TokenStream {
    try_annotate(args, item.clone(), build).unwrap_or_else(|error| {
        let error = error.into_compile_error();
        quote!(#error #item)
    })
}

fn try_annotate(args: TokenStream, item: TokenStream, build: Build) -> Result<TokenStream> {
    let mut tokens = item_tokens(item);
    let block = take_inherited(&mut tokens)?;
    let item = Outline::first(&tokens);
    let place = match item.kind {
        Kind::Impl => &Place::IMPL,
        Kind::Trait => &Place::TRAIT,
        Kind::Module => &Place::MODULE,
        _ => &Place::FUNCTION,
    };
    let mut own = Args::from_tokens(args, place)?;
    let body = match body_to_annotate(&item) {
        Ok(body) if item.kind != Kind::Function || !own.has(Key::Skip) => body,
        Err(error) if !own.has(Key::Skip) => return Err(error),
        _ => return Ok(rejoin(&tokens)),
    };
    match (item.kind, own.get(Key::Name)) {
        (Kind::Function, _) => return function(&item, &body, own, block.as_ref(), build),
        (Kind::Module, _) => module::anchor(&mut own),
        (_, Some(prefix)) => prefix.require_static(place.noun)?,
        (_, None) => {}
    }
    Ok(walk(
        &item,
        &body,
        own.over(&block.unwrap_or_default()),
        build,
    ))
}

/// The hidden attribute, when no `annotate` came before it. By now another macro may have copied it
/// to any item at all, so it never complains.
pub(crate) fn inherited(args: TokenStream, item: TokenStream, build: Build) -> TokenStream {
    let tokens = item_tokens(item.clone());
    let block = Args::from_tokens(args, &Place::IMPL);
    block
        .ok()
        .and_then(|block| inherit(&Outline::first(&tokens), &block, build))
        .unwrap_or(item)
}

/// Removes the hidden attribute, and returns the keys that it carried.
fn take_inherited(tokens: &mut Vec<TokenTree>) -> Result<Option<Args>> {
    let found = Outline::first(tokens)
        .attributes()
        .enumerate()
        .find_map(|(index, attribute)| {
            let [.., private, _, _, name, TokenTree::Group(args)] = attribute.as_slice() else {
                return None;
            };
            let hidden = is_word(private, &["__private"]) && is_word(name, &["inherited"]);
            hidden.then(|| (index, args.stream()))
        });
    let Some((index, args)) = found else {
        return Ok(None);
    };
    tokens.drain(index * 2..index * 2 + 2);
    Args::from_tokens(args, &Place::IMPL).map(Some)
}

/// The body of an item that can bear the attribute, or why it cannot.
fn body_to_annotate(item: &Outline) -> Result<Group> {
    let refuse = |token: Option<&TokenTree>, message| {
        Err(Error::new(
            token.map_or_else(Span::call_site, TokenTree::span),
            message,
        ))
    };
    if matches!(item.kind, Kind::Declaration | Kind::Unknown) {
        let message = "`annotate` goes on a function, an impl block, a trait or an inline module";
        return refuse(item.keyword(), message);
    }
    if item.kind == Kind::Function {
        if let constant @ Some(_) = item.qualifier("const") {
            let message =
                "a `const fn` cannot open a range; remove `const`, or annotate its caller";
            return refuse(constant, message);
        }
        if let Some(naked) = item.attributes().find_map(|attribute| naked(&attribute)) {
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

/// The word `naked` of `unsafe(naked)`.
fn naked(attribute: &[TokenTree]) -> Option<TokenTree> {
    let [keyword, inside] = attribute else {
        return None;
    };
    let inside = group(inside, Delimiter::Parenthesis).filter(|_| is_word(keyword, &["unsafe"]))?;
    inside
        .stream()
        .into_iter()
        .next()
        .filter(|word| is_word(word, &["naked"]))
}

/// Annotates each member of a block.
fn walk(item: &Outline, body: &Group, mut args: Args, build: Build) -> TokenStream {
    if item.kind == Kind::Module {
        module::descend(&mut args);
    } else if !args.has(Key::Name) {
        if let Some(prefix) = name::prefix(item) {
            args.set(Key::Name, Value::literal(prefix));
        }
    }
    let tokens = item_tokens(body.stream());
    let (inner_attributes, mut rest) = split_inner_attributes(&tokens);
    let mut members = vec![rejoin(inner_attributes)];
    while !rest.is_empty() {
        let next = Outline::first(rest);
        members.push(member(&next, &args, build).unwrap_or_else(|| rejoin(next.tokens)));
        rest = &rest[next.tokens.len()..];
    }
    item.rebuild(
        item.signature(),
        refill(body, members.into_iter().collect()),
    )
}

/// What a member of a block becomes, if it changes.
fn member(item: &Outline, block: &Args, build: Build) -> Option<TokenStream> {
    let is_built_in = |attribute: Vec<_>| attribute.first().is_some_and(|it| is_word(it, BUILT_IN));
    if item.attributes().all(is_built_in) {
        return inherit(item, block, build);
    }
    // Only the compiler can tell whether one of the others is `annotate`. Such a one runs before
    // the hidden attribute, which comes last, and removes it.
    body_to_annotate(item).ok()?;
    let (attributes, rest) = item.split_at_head();
    let (private, rest) = (block.private(), rejoin(rest));
    Some(quote!(#(#attributes)* #[#private::inherited(#block)] #rest))
}

/// Gives a block's keys to a member that has none of its own.
fn inherit(item: &Outline, block: &Args, build: Build) -> Option<TokenStream> {
    let body = body_to_annotate(item).ok()?;
    match item.kind {
        Kind::Function if block.has(Key::Skip) => None,
        Kind::Function => function(item, &body, Args::default(), Some(block), build).ok(),
        _ => Some(walk(item, &body, block.clone(), build)),
    }
}

fn function(
    item: &Outline,
    body: &Group,
    own: Args,
    block: Option<&Args>,
    build: Build,
) -> Result<TokenStream> {
    let Some(ident) = item.name() else {
        return Ok(rejoin(item.tokens));
    };
    let own_polls = own.span(Key::Polls);
    let name = Name::of_function(ident, &own, block);
    let args = match block {
        Some(block) => own.over(block),
        None => own,
    };
    let site = Site::new(name, &args, Some(ident.span()), build);
    let body = &clippy::excuse(item, ident, body);
    if let Some(annotated) = body::asynchronous(item, body, &site) {
        return Ok(annotated);
    }
    if let Some(span) = own_polls {
        let message = "`polls` needs an `async fn`, or a function that ends in an `async` block; \
                       put `annotate` above any attribute that removes the `async`";
        return Err(Error::new(span, message));
    }
    Ok(item.rebuild(item.signature(), body::synchronous(body, &site)))
}
