//! The attribute: decides what each item gets, and passes a container's keys to its members.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Result};

use crate::args::{Args, Key, Place, Value};
use crate::fragment::rejoin;
use crate::outline::{item_tokens, split_inner_attributes, Kind, Outline};
use crate::site::Build;
use crate::tokens::{as_group, is_word, refill};
use crate::{function, module, name};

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
    let inherited = take_inherited(&mut tokens)?;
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
    let inherited = inherited.as_ref();
    match (item.kind, own.get(Key::Name)) {
        (Kind::Function, _) => return function::expand(&item, &body, own, inherited, build),
        (Kind::Module, _) => module::import_outer_names(&mut own),
        (_, Some(prefix)) => prefix.require_static(place.noun)?,
        (_, None) => {}
    }
    let args = own.inherit(inherited);
    Ok(Container { args, build }.expand(&item, &body))
}

/// The hidden attribute, when no `annotate` came before it. Another macro may have copied the
/// attribute to any item at all, so a misplaced one is no error.
pub(crate) fn inherited(args: TokenStream, item: TokenStream, build: Build) -> TokenStream {
    let Ok(args) = Args::from_tokens(args, &Place::IMPL) else {
        return item;
    };
    let tokens = item_tokens(item.clone());
    let expanded = Container { args, build }.apply_keys(&Outline::first(&tokens));
    expanded.unwrap_or(item)
}

/// Removes the hidden attribute, and returns the keys that it carried.
fn take_inherited(tokens: &mut Vec<TokenTree>) -> Result<Option<Args>> {
    let attributes: Vec<_> = Outline::first(tokens).attributes().collect();
    for (index, attribute) in attributes.iter().enumerate() {
        if let [.., private, _, _, name, TokenTree::Group(args)] = attribute.as_slice() {
            if is_word(private, &["__private"]) && is_word(name, &["inherited"]) {
                tokens.drain(index * 2..index * 2 + 2);
                return Args::from_tokens(args.stream(), &Place::IMPL).map(Some);
            }
        }
    }
    Ok(None)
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
        if let Some(naked) = item
            .attributes()
            .find_map(|attribute| naked_keyword(&attribute))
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

/// The word `naked` of `unsafe(naked)`.
fn naked_keyword(attribute: &[TokenTree]) -> Option<TokenTree> {
    match attribute {
        [keyword, list] if is_word(keyword, &["unsafe"]) => {
            let list = as_group(list, Delimiter::Parenthesis)?.stream();
            list.into_iter().next().filter(|it| is_word(it, &["naked"]))
        }
        _ => None,
    }
}

/// What an impl block, a trait or a module passes down to its members.
#[derive(Clone)]
struct Container {
    args: Args,
    build: Build,
}

impl Container {
    /// Annotates each member of `item`.
    fn expand(mut self, item: &Outline, body: &Group) -> TokenStream {
        if item.kind == Kind::Module {
            module::descend(&mut self.args);
        } else if !self.args.has(Key::Name) {
            if let Some(prefix) = name::prefix(item) {
                self.args.set(Key::Name, Value::literal(prefix));
            }
        }
        let tokens = item_tokens(body.stream());
        let (inner_attributes, mut rest) = split_inner_attributes(&tokens);
        let mut members = rejoin(inner_attributes);
        while !rest.is_empty() {
            let member = Outline::first(rest);
            let expanded = self.expand_member(&member);
            members.extend([expanded.unwrap_or_else(|| rejoin(member.tokens))]);
            rest = &rest[member.tokens.len()..];
        }
        item.rebuild(item.signature(), refill(body, members))
    }

    /// What a member becomes, if it changes.
    fn expand_member(&self, member: &Outline) -> Option<TokenStream> {
        let is_built_in = |words: Vec<_>| words.first().is_some_and(|it| is_word(it, BUILT_IN));
        if member.attributes().all(is_built_in) {
            return self.apply_keys(member);
        }
        if body_to_annotate(member).is_err() {
            return None;
        }
        // Only the compiler can tell whether one of the member's attributes is `annotate`. If so,
        // `annotate` runs first and removes the hidden attribute, which comes last.
        let (attributes, rest) = member.split_after_attributes();
        let (args, private, rest) = (&self.args, self.args.private_path(), rejoin(rest));
        Some(quote!(#(#attributes)* #[#private::inherited(#args)] #rest))
    }

    /// Gives the container's keys to a member that has none of its own.
    fn apply_keys(&self, member: &Outline) -> Option<TokenStream> {
        let body = body_to_annotate(member).ok()?;
        match member.kind {
            Kind::Function if self.args.has(Key::Skip) => None,
            Kind::Function => {
                function::expand(member, &body, Args::default(), Some(&self.args), self.build).ok()
            }
            _ => Some(self.clone().expand(member, &body)),
        }
    }
}
