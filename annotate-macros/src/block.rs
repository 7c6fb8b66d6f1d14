//! Passes the keys of an impl block, a trait or a module to its members.

use proc_macro2::{Group, TokenStream};
use quote::quote;

use crate::args::{Args, Key, Place};
use crate::fragment::rejoin;
use crate::function::Function;
use crate::outline::{item_tokens, split_inner_attributes, Kind, Outline};
use crate::site::Build;
use crate::tokens::{refill, top_level};
use crate::value::Value;
use crate::{attribute, body, module, name, target};

/// Which attribute macros have yet to run on the blocks around a member.
#[derive(Clone, Copy, PartialEq)]
enum Pending {
    None,
    /// Those below this `annotate`. They may rename a member, or copy its attributes.
    OtherMacros,
    /// Those of an inner block, which may also be `annotate` under another name.
    AnyMacros,
}

#[derive(Clone)]
pub(crate) struct Block {
    args: Args,
    build: Build,
    pending: Pending,
}

impl Block {
    pub(crate) fn new(args: Args, build: Build) -> Self {
        Self {
            args,
            build,
            pending: Pending::None,
        }
    }

    /// Annotates each member of `item`.
    pub(crate) fn expand(mut self, item: &Outline, body: &Group) -> TokenStream {
        if self.pending == Pending::None && attribute::has_macro(item) {
            self.pending = Pending::OtherMacros;
        }
        if item.kind == Kind::Module {
            module::descend(&mut self.args);
        } else if !self.args.has(Key::Name) {
            if let Some(prefix) = name::prefix(item) {
                self.args.set(Key::Name, Value::literal(prefix));
            }
        }
        if let Some(mut kinds) = self.args.skipped_kinds() {
            kinds.private &= !item.has_trait_members();
            self.args.set_skipped_kinds(kinds);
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

    /// What a member becomes, if it can have ranges.
    pub(crate) fn expand_member(&self, member: &Outline) -> Option<TokenStream> {
        target::body(member).ok()?;
        let (tokens, outer) = target::as_written(member);
        let member = Outline::first(&tokens);
        let body = member.body()?;
        let mut block = self.clone();
        block.args = block.args.inherit(outer.keys.as_ref());
        if let (Some(kinds), Kind::Function) = (block.args.skipped_kinds(), member.kind) {
            let is_skipped =
                kinds.inline && attribute::is_inline(&member) || kinds.private && !member.has_pub();
            block.args.set_skips_all(is_skipped);
        }

        let hand_over = |at| {
            let inherited = attribute::inherited(&block.args);
            Some(attribute::insert_after(&member, at, &inherited))
        };
        if let Some(at) = attribute::find_prerequisite(&member) {
            return hand_over(at);
        }
        let own_attribute = attribute::find_annotate(&member);
        if member.kind != Kind::Function {
            if let Some(at) = own_attribute {
                return hand_over(at);
            }
            if attribute::has_macro(&member) {
                block.pending = Pending::AnyMacros;
            }
            return Some(block.expand(&member, &body));
        }

        let function = Function {
            name: outer.function.or(member.name().cloned())?,
            own: None,
            block: Some(block.args.clone()),
            build: self.build,
            macros_follow: self.pending != Pending::None || attribute::has_macro(&member),
        };
        match (own_attribute, self.pending) {
            (Some(at), Pending::None) => hand_over(at),
            (Some(at), Pending::OtherMacros) => {
                apply_own_attribute(function, &member, at).or_else(|| hand_over(at))
            }
            _ if self.pending == Pending::AnyMacros || attribute::has_macro(&member) => {
                Some(function.expand_provisionally(&member, &body))
            }
            _ => function.expand(&member, &body).ok(),
        }
    }
}

/// Applies and removes the member's own `annotate` at position `at`, so that a macro on the block
/// cannot copy it to generated code. A faulty one gives `None`, and is left to report its error.
fn apply_own_attribute(mut function: Function, member: &Outline, at: usize) -> Option<TokenStream> {
    let written = member.attributes().nth(at)?;
    function.own = Some(Args::from_tokens(attribute::arguments(&written), &Place::FUNCTION).ok()?);
    let tokens = attribute::remove(member, at);
    let expanded = function.expand(&Outline::first(&tokens), &member.body()?);
    let tokens = top_level(expanded.ok()?);
    let member = Outline::first(&tokens);

    // The removed attribute may have been the only use of an import.
    let path = attribute::path(&written);
    let use_import = quote!(#[#(#path)*(skip)] const _: () = (););
    let body = body::prepend(use_import, &member.body()?);
    Some(member.rebuild(member.signature(), body))
}
