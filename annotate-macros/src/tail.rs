//! Finds the async block that a function returns: `async {}`, `Box::pin(async {})`, which is what
//! async-trait writes, or `async {}.boxed()`.

use proc_macro2::{Delimiter, Group, TokenTree};

use crate::fragment::{ends_statement, rejoin};
use crate::tokens::{braces, group, is_punct, is_word, refill, top_level};

/// Takes `async` or `async move` and the braces after it, and returns the new braces.
type Edit<'a> = &'a dyn Fn(&[TokenTree], &Group) -> Group;

/// `group` with the async block at its end edited, if there is one.
pub(crate) fn edit(group: &Group, change: Edit) -> Option<Group> {
    let mut tokens = top_level(group.stream());
    let (at, edited) = find(&tokens, change)?;
    tokens[at] = edited.into();
    Some(refill(group, rejoin(&tokens)))
}

/// The position of the group that is or holds the block, and what to put there.
fn find(tokens: &[TokenTree], change: Edit) -> Option<(usize, Group)> {
    match tokens {
        [rest @ .., comma] if is_punct(comma, ",") => find(rest, change),
        [rest @ .., dot, method, TokenTree::Group(_)]
            if is_punct(dot, ".") && is_word(method, &["boxed", "boxed_local"]) =>
        {
            find(rest, change)
        }
        [rest @ .., ty, _, _, function, arguments]
            if is_word(ty, &["Box"]) && is_word(function, &["pin"]) =>
        {
            let arguments = group(arguments, Delimiter::Parenthesis)?;
            ends_statement(without_path(rest)).then_some(())?;
            Some((tokens.len() - 1, edit(arguments, change)?))
        }
        [rest @ .., last] => {
            let moves = rest.last().is_some_and(|token| is_word(token, &["move"]));
            let (before, opening) =
                rest.split_at(rest.len().saturating_sub(1 + usize::from(moves)));
            let edited = if opening
                .first()
                .is_some_and(|token| is_word(token, &["async"]))
            {
                change(opening, &braces(last).filter(|_| ends_statement(before))?)
            } else {
                edit(
                    group(last, Delimiter::None).filter(|_| ends_statement(rest))?,
                    change,
                )?
            };
            Some((rest.len(), edited))
        }
        [] => None,
    }
}

/// Drops the `::std::boxed::` that may come before `Box`.
fn without_path(mut tokens: &[TokenTree]) -> &[TokenTree] {
    while let [rest @ .., first, second] = tokens {
        if !(is_punct(first, ":") && is_punct(second, ":")) {
            break;
        }
        tokens = match rest {
            [rest @ .., segment @ TokenTree::Ident(_)] if !is_word(segment, &["return"]) => rest,
            _ => rest,
        };
    }
    tokens
}
