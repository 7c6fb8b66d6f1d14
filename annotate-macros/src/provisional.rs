//! A range that a block puts in a member's body, and that a later `annotate` can take out again.
//!
//! A block has to act before other macros rename or copy its members, yet any of their attributes
//! may be `annotate` under another name. So the block's statements go in a macro call that expands
//! to just them, and that also holds what the later `annotate` needs:
//!
//! ```text
//! __private::provisional! { { STATEMENTS } FUNCTION_NAME [ BLOCK_KEYS ] };
//! ```

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::quote;

use crate::args::{Args, Place};
use crate::fragment::rejoin;
use crate::tokens::{as_braces, as_group, is_punct, is_word, refill, top_level};

/// What the block knew of a function.
pub(crate) struct Provisional {
    /// The name as the user wrote it.
    pub(crate) function: Ident,
    pub(crate) block: Args,
}

impl Provisional {
    /// One statement that stands for `statements`.
    pub(crate) fn enclose(&self, statements: &TokenStream) -> TokenStream {
        let Self { function, block } = self;
        let private = block.private_path();
        quote!(#private::provisional! { { #statements } #function [#block] };)
    }

    fn parse(call: &Group) -> Option<Self> {
        let [_, TokenTree::Ident(function), TokenTree::Group(keys)] = &top_level(call.stream())[..]
        else {
            return None;
        };
        Some(Self {
            function: function.clone(),
            block: Args::from_tokens(keys.stream(), &Place::IMPL).ok()?,
        })
    }
}

/// Expands a call that no `annotate` has taken out.
pub(crate) fn expand(input: TokenStream) -> TokenStream {
    match input.into_iter().next() {
        Some(TokenTree::Group(statements)) => statements.stream(),
        _ => TokenStream::new(),
    }
}

/// `body` without its provisional range, if it has one. Other macros may have nested it deeply.
pub(crate) fn take(body: &Group) -> Option<(Group, Provisional)> {
    let mut tokens = top_level(body.stream());
    for at in 0..tokens.len() {
        let TokenTree::Group(group) = &tokens[at] else {
            continue;
        };
        if is_provisional_macro(&tokens[..at]) {
            let found = Provisional::parse(group)?;
            let start = tokens[..at].iter().rposition(is_before_statement);
            let before = &tokens[..start.map_or(0, |last| last + 1)];
            let after = tokens.get(at + 2..)?;
            let after = unwrap_polls(after).unwrap_or_else(|| after.to_vec());
            return Some((refill(body, rejoin(&[before, &after].concat())), found));
        }
        if let Some((group, found)) = take(group) {
            tokens[at] = group.into();
            return Some((refill(body, rejoin(&tokens)), found));
        }
    }
    None
}

fn is_provisional_macro(before_group: &[TokenTree]) -> bool {
    matches!(before_group, [.., private, _, _, name, bang]
        if is_punct(bang, "!") && is_word(name, &["provisional"]) && is_word(private, &["__private"]))
}

/// Whether the token ends a statement or an attribute. A fragment may be part of a path.
fn is_before_statement(token: &TokenTree) -> bool {
    is_punct(token, ";")
        || as_braces(token).is_some()
        || as_group(token, Delimiter::Bracket).is_some()
}

/// The user's own statements, if `tokens` are `__private::Polls::wrap(&range, async { … }).await`.
fn unwrap_polls(tokens: &[TokenTree]) -> Option<Vec<TokenTree>> {
    let is_arguments = |it| as_group(it, Delimiter::Parenthesis).is_some();
    let call = &tokens[..=tokens.iter().position(is_arguments)?];
    let [.., private, _, _, ty, _, _, _, TokenTree::Group(arguments)] = call else {
        return None;
    };
    if !is_word(private, &["__private"]) || !is_word(ty, &["Polls"]) {
        return None;
    }
    let (block, _) = take(&as_braces(top_level(arguments.stream()).last()?)?)?;
    Some(top_level(block.stream()))
}
