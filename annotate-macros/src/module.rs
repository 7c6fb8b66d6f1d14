//! Keeps the meaning of a module's keys, which are written outside it and used inside it.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;

use crate::args::{Args, Key};
use crate::fragment::rejoin;
use crate::tokens::{is_punct, is_word, refill, top_level};
use crate::value::{Text, Value};

/// Makes each constant expression bring along the names of the module that it was written in.
pub(crate) fn import_outer_names(args: &mut Args) {
    let import = |value| quote!({ use self::*; #value });
    map_values(args, &[Key::Domain, Key::Category], import);
}

/// Adjusts the keys for use one module further in.
pub(crate) fn descend(args: &mut Args) {
    map_values(
        args,
        &[Key::Domain, Key::Category, Key::Crate],
        adjust_paths,
    );
}

fn map_values(args: &mut Args, keys: &[Key], change: fn(TokenStream) -> TokenStream) {
    for &key in keys {
        if let Some(Value {
            tokens,
            text: Text::Constant | Text::Dynamic,
        }) = args.get(key)
        {
            args.set(key, Value::opaque(change(tokens.clone())));
        }
    }
}

/// Turns each path that begins with `self` or `super` into the same path as a child module sees it.
fn adjust_paths(stream: TokenStream) -> TokenStream {
    let tokens = top_level(stream);
    let mut changed = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let begins_path = !tokens[..at]
            .last()
            .is_some_and(|before| is_punct(before, ":"));
        let parent = || Ident::new("super", token.span());
        match token {
            TokenTree::Group(group) => {
                changed.push(refill(group, adjust_paths(group.stream())).into())
            }
            _ if begins_path && is_word(token, &["self"]) => changed.push(parent().into()),
            _ if begins_path && is_word(token, &["super"]) => {
                changed.extend(quote!(#token::#token))
            }
            _ => changed.push(token.clone()),
        }
    }
    rejoin(&changed)
}
