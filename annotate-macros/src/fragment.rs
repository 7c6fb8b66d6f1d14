//! Keeps the grouping of `macro_rules!` fragments.
//!
//! The compiler holds `$e` together with invisible delimiters, but ignores those that a procedural
//! macro hands back: `$e * 2` with `1 + 2` would become 5. A group that is never opened is safe.
//! Every level that is taken apart is put together again by [`rejoin`].

use proc_macro2::{Delimiter, Group, Punct, Spacing, Span, TokenStream, TokenTree};
use syn::{Expr, Type};

use crate::tokens::{as_group, is_punct, is_word, top_level};

pub(crate) fn is_fragment(token: &TokenTree) -> bool {
    as_group(token, Delimiter::None).is_some()
}

/// Whether a new statement may begin after `tokens`.
pub(crate) fn ends_statement(tokens: &[TokenTree]) -> bool {
    // Brackets are the end of an attribute.
    let ends = [Delimiter::None, Delimiter::Brace, Delimiter::Bracket];
    tokens.last().is_none_or(|last| {
        is_punct(last, ";")
            || ends
                .iter()
                .any(|&delimiter| as_group(last, delimiter).is_some())
    })
}

/// Joins tokens, with real punctuation wherever the meaning of a fragment depends on its grouping.
pub(crate) fn rejoin(tokens: &[TokenTree]) -> TokenStream {
    let mut joined = Vec::with_capacity(tokens.len());
    for (at, token) in tokens.iter().enumerate() {
        let (before, after) = (&tokens[..at], &tokens[at + 1..]);
        match as_group(token, Delimiter::None) {
            Some(fragment) if ends_statement(before) && needs_semicolon(fragment, after) => {
                joined.extend([token.clone(), Punct::new(';', Spacing::Alone).into()]);
            }
            Some(fragment) if needs_parentheses(fragment, after) => {
                let mut grouped = Group::new(Delimiter::Parenthesis, fragment.stream());
                // Generated parentheses are not reported where they turn out to be needless.
                grouped.set_span(Span::call_site().located_at(fragment.span()));
                joined.push(grouped.into());
            }
            _ => joined.push(token.clone()),
        }
    }
    joined.into_iter().collect()
}

/// Whether the fragment is a statement that lacks its `;`, as a `$stmt` may.
fn needs_semicolon(fragment: &Group, after: &[TokenTree]) -> bool {
    let inside = top_level(fragment.stream());
    if inside.last().is_none_or(|last| is_punct(last, ";")) {
        return false;
    }
    if let [nested @ TokenTree::Group(inner)] = inside.as_slice() {
        if is_fragment(nested) {
            return needs_semicolon(inner, after);
        }
    }
    if is_word(&inside[0], &["let"]) {
        return !after.first().is_some_and(|next| is_punct(next, ";"));
    }
    let next_is_new = after.first().is_some_and(|next| match next {
        TokenTree::Ident(word) => word != "as" && word != "else",
        other => is_fragment(other) || matches!(other, TokenTree::Literal(_)),
    });
    next_is_new && expression(fragment).is_some_and(|it| !matches!(it, Expr::Block(_)))
}

fn needs_parentheses(fragment: &Group, after: &[TokenTree]) -> bool {
    match expression(fragment) {
        Some(Expr::Assign(_) | Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_)) => true,
        Some(Expr::Break(_) | Expr::Closure(_) | Expr::Return(_)) => true,
        // `$e()` would call a method, and `match $e {}` would take the fields for its arms.
        Some(Expr::Field(_) | Expr::Struct(_)) => true,
        // Only where it matters, since `(-1)..=1` is no pattern.
        Some(Expr::Lit(_) | Expr::RawAddr(_) | Expr::Reference(_) | Expr::Unary(_)) => {
            is_postfix(after)
        }
        Some(_) => false,
        None => syn::parse2(fragment.stream()).is_ok_and(|ty| has_several_bounds(&ty)),
    }
}

fn expression(fragment: &Group) -> Option<Expr> {
    syn::parse2(fragment.stream()).ok().map(ungroup)
}

fn has_several_bounds(ty: &Type) -> bool {
    match ty {
        Type::Group(inner) => has_several_bounds(&inner.elem),
        Type::ImplTrait(opaque) => opaque.bounds.len() > 1,
        Type::TraitObject(object) => object.bounds.len() > 1,
        _ => false,
    }
}

fn is_postfix(after: &[TokenTree]) -> bool {
    match after.first() {
        Some(TokenTree::Punct(punct)) => match punct.as_char() {
            '.' => punct.spacing() == Spacing::Alone,
            other => other == '?',
        },
        Some(TokenTree::Group(group)) => {
            matches!(
                group.delimiter(),
                Delimiter::Parenthesis | Delimiter::Bracket
            )
        }
        _ => false,
    }
}

/// The expression inside any number of fragments.
pub(crate) fn ungroup(expression: Expr) -> Expr {
    match expression {
        Expr::Group(group) => ungroup(*group.expr),
        other => other,
    }
}
