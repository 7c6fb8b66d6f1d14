//! Sorts an item's attributes by their names, since only the compiler can resolve them.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::quote;

use crate::args::{Args, Place};
use crate::fragment::rejoin;
use crate::outline::{Kind, Outline};
use crate::tokens::{as_group, flatten, is_punct, is_word};

/// Attributes that are surely not macros.
#[rustfmt::skip]
const BUILT_IN: &[&str] = &[
    "allow", "automatically_derived", "cfg", "clippy", "cold", "deny", "deprecated", "diagnostic",
    "doc", "expect", "export_name", "forbid", "inline", "link_section", "macro_use", "must_use",
    "no_mangle", "rustfmt", "target_feature", "track_caller", "unsafe", "warn",
];

/// Macros that remove `async` or add `const`.
const CHANGE_QUALIFIERS: &[&str] = &["const_fn", "maybe_async", "must_be_sync"];

/// Whether any attribute may be a macro, and so may be `annotate` under another name.
pub(crate) fn has_macro(item: &Outline) -> bool {
    item.attributes().any(|it| any_applied(&it, may_be_macro))
}

/// Whether the item has `#[inline]` or `#[inline(always)]`, be it in a `cfg_attr`.
pub(crate) fn is_inline(item: &Outline) -> bool {
    let is_inline = |attribute: &[TokenTree]| {
        let is_never = arguments(attribute)
            .into_iter()
            .any(|it| is_word(&it, &["never"]));
        matches!(path(attribute), [name] if is_word(name, &["inline"])) && !is_never
    };
    item.attributes().any(|it| any_applied(&it, is_inline))
}

/// The position of the attribute that is called `annotate`.
pub(crate) fn find_annotate(item: &Outline) -> Option<usize> {
    let is_annotate = |name: &TokenTree| is_word(name, &["annotate"]);
    item.attributes()
        .position(|it| path(&it).last().is_some_and(is_annotate))
}

/// The position of an attribute that has to run before `annotate`, because it decides which kind of
/// range a function can have.
pub(crate) fn find_prerequisite(item: &Outline) -> Option<usize> {
    let is_prerequisite = |attribute: &[TokenTree]| {
        let is_known = path(attribute)
            .iter()
            .any(|it| is_word(it, CHANGE_QUALIFIERS));
        // As in `rustversion::attr(since(1.90), const)`.
        let last_argument = arguments(attribute).into_iter().last();
        let adds_const = last_argument.is_some_and(|it| is_word(&it, &["const"]));
        is_known || adds_const || naked_keyword(attribute).is_some()
    };
    let position = |test| item.attributes().position(|it| any_applied(&it, test));
    let at = position(is_prerequisite)?;
    // Waiting would put a block's keys behind a macro that generates members.
    let is_first_macro = position(may_be_macro) == Some(at);
    (item.kind == Kind::Function || is_first_macro).then_some(at)
}

/// The word `naked` of `unsafe(naked)`.
pub(crate) fn naked_keyword(attribute: &[TokenTree]) -> Option<TokenTree> {
    match attribute {
        [keyword, list] if is_word(keyword, &["unsafe"]) => {
            let list = as_group(list, Delimiter::Parenthesis)?.stream();
            list.into_iter().next().filter(|it| is_word(it, &["naked"]))
        }
        _ => None,
    }
}

pub(crate) fn path(attribute: &[TokenTree]) -> &[TokenTree] {
    let in_path = |it: &&TokenTree| matches!(it, TokenTree::Ident(_)) || is_punct(it, ":");
    &attribute[..attribute.iter().take_while(in_path).count()]
}

/// What follows the path, without its delimiters.
pub(crate) fn arguments(attribute: &[TokenTree]) -> TokenStream {
    match &attribute[path(attribute).len()..] {
        [TokenTree::Group(list)] => list.stream(),
        other => rejoin(other),
    }
}

/// The item with `attributes` right after the one at position `at`.
pub(crate) fn insert_after(item: &Outline, at: usize, attributes: &TokenStream) -> TokenStream {
    let (before, after) = item.tokens.split_at(at * 2 + 2);
    let after = rejoin(after);
    quote!(#(#before)* #attributes #after)
}

/// The item's tokens without the attribute at position `at`.
pub(crate) fn remove(item: &Outline, at: usize) -> Vec<TokenTree> {
    [&item.tokens[..at * 2], &item.tokens[at * 2 + 2..]].concat()
}

/// The hidden attribute that carries a block's keys to a member.
pub(crate) fn inherited(args: &Args) -> TokenStream {
    let private = args.private_path();
    quote!(#[#private::inherited(#args)])
}

/// The item's tokens without the hidden attribute, and the keys that it carried.
pub(crate) fn take_inherited(item: &Outline) -> (Vec<TokenTree>, Option<Args>) {
    for (at, attribute) in item.attributes().enumerate() {
        if let [.., private, _, _, name] = path(&attribute) {
            if is_word(private, &["__private"]) && is_word(name, &["inherited"]) {
                let args = Args::from_tokens(arguments(&attribute), &Place::IMPL);
                return (remove(item, at), args.ok());
            }
        }
    }
    (item.tokens.to_vec(), None)
}

fn may_be_macro(attribute: &[TokenTree]) -> bool {
    attribute.first().is_some_and(|it| !is_word(it, BUILT_IN))
}

/// Whether `test` holds for the attribute or, if that is a `cfg_attr`, for any that it applies.
fn any_applied(attribute: &[TokenTree], test: fn(&[TokenTree]) -> bool) -> bool {
    match attribute {
        [name, TokenTree::Group(list)] if is_word(name, &["cfg_attr"]) => {
            let list = flatten(list);
            let mut applied = list.split(|it| is_punct(it, ",")).skip(1);
            applied.any(|it| any_applied(it, test))
        }
        _ => test(attribute),
    }
}
