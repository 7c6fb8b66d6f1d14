//! The attribute: checks its keys, and sends the item to `function` or to `block`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Result;

use crate::args::{Args, Key, Place};
use crate::block::Block;
use crate::fragment::rejoin;
use crate::function::Function;
use crate::outline::{item_tokens, Kind, Outline};
use crate::site::Build;
use crate::tokens::{is_punct, is_word, top_level};
use crate::value::Value;
use crate::{attribute, body, module, target};

/// The attribute as the user writes it.
pub(crate) fn annotate(args: TokenStream, item: TokenStream, build: Build) -> TokenStream {
    try_annotate(args.clone(), item.clone(), build).unwrap_or_else(|error| {
        let error = error.into_compile_error();
        let item = with_bound_variable(args, item.clone()).unwrap_or(item);
        quote!(#error #item)
    })
}

/// The function with the variable that `bind` names in its faulty keys, so that the body's uses of
/// it add no errors.
fn with_bound_variable(args: TokenStream, item: TokenStream) -> Option<TokenStream> {
    let value_of = |key: Key| {
        let tokens = top_level(args.clone());
        tokens
            .split(|it| is_punct(it, ","))
            .find_map(|entry| match entry {
                [word, sign, value @ ..] if is_word(word, &[key.word()]) && is_punct(sign, "=") => {
                    Some(Value::opaque(rejoin(value)))
                }
                _ => None,
            })
    };
    let variable = value_of(Key::Bind)?.as_variable()?;
    let library = value_of(Key::Crate).map_or(quote!(::annotate), |path| path.tokens);
    let tokens = item_tokens(item);
    let item = Outline::first(&tokens);
    let body = item
        .body()
        .filter(|_| item.kind == Kind::Function && item.qualifier("const").is_none())?;
    let statement = quote!(let #variable = #library::current(); let _ = #variable;);
    Some(item.rebuild(item.signature(), body::prepend(statement, &body)))
}

fn try_annotate(args: TokenStream, item: TokenStream, build: Build) -> Result<TokenStream> {
    let (tokens, outer) = target::as_written(&Outline::first(&item_tokens(item)));
    let item = Outline::first(&tokens);
    let place = match item.kind {
        Kind::Impl => &Place::IMPL,
        Kind::Trait => &Place::TRAIT,
        Kind::Module => &Place::MODULE,
        _ => &Place::FUNCTION,
    };
    let mut own = Args::from_tokens(args.clone(), place)?;
    let body = match target::body(&item) {
        Ok(body) => body,
        Err(_) if own.skips_all() => return Ok(rejoin(&tokens)),
        Err(error) => return Err(error),
    };
    if let Some(at) = attribute::find_prerequisite(&item) {
        let library = own.inherit(outer.keys.as_ref()).library_path();
        let inherited = outer.keys.as_ref().map(attribute::inherited);
        let again = quote!(#[#library::annotate(#args)] #inherited);
        return Ok(attribute::insert_after(&item, at, &again));
    }
    match (item.kind, own.get(Key::Name)) {
        (Kind::Function, _) => {
            let Some(name) = outer.function.or(item.name().cloned()) else {
                return Ok(rejoin(&tokens));
            };
            let function = Function {
                name,
                own: Some(own),
                block: outer.keys,
                build,
                macros_follow: attribute::has_macro(&item),
            };
            return function.expand(&item, &body);
        }
        (Kind::Module, _) => module::import_outer_names(&mut own),
        (_, Some(prefix)) => prefix.require_static(place.noun)?,
        (_, None) => {}
    }
    let args = own.inherit(outer.keys.as_ref());
    Ok(Block::new(args, build).expand(&item, &body))
}

/// The hidden attribute, when no `annotate` came before it. Another macro may have copied the
/// attribute to any item at all, so a misplaced one is no error.
pub(crate) fn inherited(args: TokenStream, item: TokenStream, build: Build) -> TokenStream {
    let Ok(args) = Args::from_tokens(args, &Place::IMPL) else {
        return item;
    };
    let tokens = item_tokens(item.clone());
    let expanded = Block::new(args, build).expand_member(&Outline::first(&tokens));
    expanded.unwrap_or(item)
}
