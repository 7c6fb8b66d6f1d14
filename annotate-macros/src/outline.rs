//! Finds the parts of an item from its outermost tokens alone.
//!
//! No body, parameter list or type is parsed, which keeps builds quick and lets half-typed code and
//! new syntax through to the compiler.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;
use syn::ItemImpl;

use crate::fragment::{ends_statement, rejoin};
use crate::tokens::{as_braces, as_group, flatten, is_punct, is_word, top_level, Angles};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Function,
    Impl,
    Trait,
    Module,
    /// Any other item that begins with a keyword, or a `macro_rules!`.
    Declaration,
    /// A macro call, or no item at all.
    Unknown,
}

pub(crate) struct Outline<'a> {
    pub(crate) kind: Kind,
    /// The whole item.
    pub(crate) tokens: &'a [TokenTree],
    /// With the visibility.
    qualifiers: &'a [TokenTree],
    /// Where those end.
    keyword_at: usize,
}

impl<'a> Outline<'a> {
    /// The item that `tokens` begin with. It holds at least one token, if there is any.
    pub(crate) fn first(tokens: &'a [TokenTree]) -> Self {
        let attributes_end = outer_attributes(tokens).count() * 2;
        let keyword_at = attributes_end + count_qualifiers(&tokens[attributes_end..]);
        let (qualifiers, rest) = (&tokens[attributes_end..keyword_at], &tokens[keyword_at..]);
        let (kind, ends_at_braces) = classify(qualifiers, rest);
        let mut angles = Angles::default();
        let last = (0..rest.len()).find(|&at| {
            let outside = angles.outside(&rest[at]);
            let is_body = || kind == Kind::Unknown || !ends_in_macro_name(&rest[..at]);
            is_punct(&rest[at], ";")
                || ends_at_braces && outside && as_braces(&rest[at]).is_some() && is_body()
        });
        let tokens = last.map_or(tokens, |last| &tokens[..=keyword_at + last]);
        Self {
            kind,
            tokens,
            qualifiers,
            keyword_at,
        }
    }

    /// The contents of each outer attribute, also where that is a macro's `$meta`.
    pub(crate) fn attributes(&self) -> impl Iterator<Item = Vec<TokenTree>> + 'a {
        outer_attributes(self.tokens).map(flatten)
    }

    pub(crate) fn qualifier(&self, word: &str) -> Option<&'a TokenTree> {
        self.qualifiers.iter().find(|token| is_word(token, &[word]))
    }

    /// Whether it has any kind of `pub`, be it in a macro's `$vis`.
    pub(crate) fn has_pub(&self) -> bool {
        let is_pub = |token: &TokenTree| is_word(token, &["pub"]);
        self.qualifiers.iter().any(|token| {
            is_pub(token)
                || as_group(token, Delimiter::None).is_some_and(|it| flatten(it).iter().any(is_pub))
        })
    }

    /// `fn`, `impl`, `struct` or the like; failing that, the nearest token to blame.
    pub(crate) fn keyword(&self) -> Option<&'a TokenTree> {
        self.tokens.get(self.keyword_at).or(self.tokens.last())
    }

    pub(crate) fn name(&self) -> Option<&'a proc_macro2::Ident> {
        match self.tokens.get(self.keyword_at + 1)? {
            TokenTree::Ident(name) => Some(name),
            _ => None,
        }
    }

    /// From the keyword up to the body.
    pub(crate) fn signature(&self) -> &'a [TokenTree] {
        &self.tokens[self.keyword_at..self.tokens.len() - 1]
    }

    /// An impl block without its members.
    pub(crate) fn impl_header(&self) -> Option<ItemImpl> {
        let signature = self.signature();
        syn::parse2(quote!(#(#signature)* {})).ok()
    }

    /// Whether it is a trait or an impl of one, whose members are public with no `pub`.
    pub(crate) fn has_trait_members(&self) -> bool {
        self.kind == Kind::Trait
            || self
                .impl_header()
                .is_some_and(|header| header.trait_.is_some())
    }

    pub(crate) fn body(&self) -> Option<Group> {
        as_braces(self.tokens.last()?)
    }

    /// The item with another signature and body.
    pub(crate) fn rebuild(&self, signature: &[TokenTree], body: Group) -> TokenStream {
        rejoin(&[&self.tokens[..self.keyword_at], signature, &[body.into()]].concat())
    }
}

/// The brackets of each outer attribute that `tokens` begin with.
pub(crate) fn outer_attributes(tokens: &[TokenTree]) -> impl Iterator<Item = &Group> {
    tokens.chunks_exact(2).map_while(|pair| match pair {
        [hash, brackets] if is_punct(hash, "#") => as_group(brackets, Delimiter::Bracket),
        _ => None,
    })
}

/// Splits the contents of a pair of braces after the inner attributes.
pub(crate) fn split_inner_attributes(tokens: &[TokenTree]) -> (&[TokenTree], &[TokenTree]) {
    let is_inner = |three: &&[TokenTree]| is_punct(&three[0], "#") && is_punct(&three[1], "!");
    tokens.split_at(tokens.chunks_exact(3).take_while(is_inner).count() * 3)
}

/// The outermost tokens of a list of items, with each `$item` of a macro opened up.
pub(crate) fn item_tokens(stream: TokenStream) -> Vec<TokenTree> {
    let mut tokens = Vec::new();
    for token in stream {
        match as_group(&token, Delimiter::None).map(|fragment| item_tokens(fragment.stream())) {
            Some(inside) if ends_statement(&tokens) && inside.last().is_some_and(ends_item) => {
                tokens.extend(inside);
            }
            _ => tokens.push(token),
        }
    }
    tokens
}

fn ends_item(token: &TokenTree) -> bool {
    is_punct(token, ";") || as_braces(token).is_some()
}

/// How many tokens of visibility and qualifiers come first.
fn count_qualifiers(tokens: &[TokenTree]) -> usize {
    const WORDS: &[&str] = &[
        "pub", "default", "const", "async", "unsafe", "safe", "extern",
    ];
    let qualifies = |&at: &usize| {
        let follows = |word| at > 0 && is_word(&tokens[at - 1], &[word]);
        match &tokens[at] {
            TokenTree::Group(group) => match group.delimiter() {
                Delimiter::Parenthesis => follows("pub"),
                // A macro's `$vis`, which may be empty, or its `$abi`.
                Delimiter::None => {
                    let inside = top_level(group.stream());
                    follows("extern") || count_qualifiers(&inside) == inside.len()
                }
                _ => false,
            },
            TokenTree::Literal(_) => follows("extern"),
            word => is_word(word, WORDS),
        }
    };
    (0..tokens.len()).take_while(qualifies).count()
}

/// The kind of item, and whether a pair of braces can end it.
fn classify(qualifiers: &[TokenTree], rest: &[TokenTree]) -> (Kind, bool) {
    let has = |word| qualifiers.iter().any(|it| is_word(it, &[word]));
    let Some(TokenTree::Ident(keyword)) = rest.first() else {
        let kind = if has("extern") {
            Kind::Declaration
        } else {
            Kind::Unknown
        };
        return (kind, true);
    };
    match keyword.to_string().as_str() {
        "fn" => (Kind::Function, true),
        "impl" => (Kind::Impl, true),
        "trait" => (Kind::Trait, true),
        "mod" => (Kind::Module, true),
        "enum" | "struct" | "macro_rules" => (Kind::Declaration, true),
        "static" | "type" | "use" => (Kind::Declaration, false),
        "union" if matches!(rest.get(1), Some(TokenTree::Ident(name)) if name != "as") => {
            (Kind::Declaration, true)
        }
        _ if has("const") || has("extern") => (Kind::Declaration, false),
        _ => (Kind::Unknown, true),
    }
}

/// Whether braces after `tokens` would belong to a type such as `name! {}`, unlike those of `-> ! {}`.
fn ends_in_macro_name(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [.., before, name @ TokenTree::Ident(_), bang]
        if is_punct(bang, "!") && !is_punct(before, "'") && !is_word(name, &["for", "mut", "const"]))
}
