//! Keeps the grouping of `macro_rules!` fragments.
//!
//! The compiler holds `$e` together with invisible delimiters, but ignores those that a procedural
//! macro hands back: `$e * 2` with `1 + 2` would become 5. Groups that we never open are safe.
//! Every level that we do take apart is put together again by [`rejoin`].

use proc_macro2::{Delimiter, Group, Spacing, Span, TokenStream, TokenTree};
use syn::{Expr, Type};

use crate::tokens::{group, is_punct, top_level};

pub(crate) fn is_fragment(token: &TokenTree) -> bool {
    group(token, Delimiter::None).is_some()
}

/// Joins tokens, with real delimiters around each fragment whose meaning depends on having some.
pub(crate) fn rejoin(tokens: &[TokenTree]) -> TokenStream {
    let delimit = |(at, token): (usize, &TokenTree)| {
        let fragment = group(token, Delimiter::None)?;
        let delimiter = delimiter(fragment.stream(), tokens[..at].last(), &tokens[at + 1..])?;
        let mut delimited = Group::new(delimiter, fragment.stream());
        // As generated code, they are not reported where they turn out to be needless.
        delimited.set_span(Span::call_site().located_at(fragment.span()));
        Some(TokenTree::Group(delimited))
    };
    let pieces = tokens.iter().enumerate();
    pieces
        .map(|piece| delimit(piece).unwrap_or_else(|| piece.1.clone()))
        .collect()
}

fn delimiter(
    fragment: TokenStream,
    before: Option<&TokenTree>,
    after: &[TokenTree],
) -> Option<Delimiter> {
    match top_level(fragment.clone()).as_slice() {
        [] | [TokenTree::Ident(_)] => return None,
        _ => {}
    }
    let as_type = syn::parse2::<Type>(fragment.clone()).ok().map(ungroup_type);
    let bounds = match &as_type {
        Some(Type::TraitObject(object)) => object.bounds.len(),
        Some(Type::ImplTrait(opaque)) => opaque.bounds.len(),
        _ => 0,
    };
    if bounds > 1 {
        return Some(Delimiter::Parenthesis);
    }

    let expression = ungroup(syn::parse2(fragment.clone()).ok()?);
    let among_generics = before.is_some_and(|token| is_punct(token, "<,"))
        && after.first().is_some_and(|token| is_punct(token, ">,"));
    if among_generics {
        let bare = as_type.is_some() || matches!(expression, Expr::Lit(_) | Expr::Block(_));
        return (!bare).then_some(Delimiter::Brace);
    }
    let loose = match expression {
        Expr::Assign(_) | Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_) => true,
        Expr::Break(_) | Expr::Closure(_) | Expr::Return(_) => true,
        // `$e()` would call a method, and `match $e {}` would take the fields for its arms.
        Expr::Field(_) | Expr::Struct(_) => true,
        // Only where it matters, since `(-1)..=1` is no pattern.
        Expr::Lit(_) | Expr::RawAddr(_) | Expr::Reference(_) | Expr::Unary(_) => is_postfix(after),
        _ => false,
    };
    loose.then_some(Delimiter::Parenthesis)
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

fn ungroup_type(ty: Type) -> Type {
    match ty {
        Type::Group(group) => ungroup_type(*group.elem),
        other => other,
    }
}
