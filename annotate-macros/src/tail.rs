//! Finds the async block that a function returns: `async {}`, `Box::pin(async {})`, which is what
//! async-trait writes, or `async {}.boxed()`.

use proc_macro2::{Delimiter, Group, TokenTree};

use crate::fragment::{ends_statement, rejoin};
use crate::tokens::{as_braces, as_group, is_punct, is_word, refill, top_level};

/// Takes `async` or `async move` and the braces after it, and returns the new braces.
type Edit<'a> = &'a dyn Fn(&[TokenTree], &Group) -> Group;

/// `group` with the async block at its end edited, if there is one.
pub(crate) fn rewrite(group: &Group, edit: Edit) -> Option<Group> {
    let mut tokens = top_level(group.stream());
    let (at, edited) = find(&tokens, edit)?;
    tokens[at] = edited.into();
    Some(refill(group, rejoin(&tokens)))
}

/// The position of the group that is or holds the async block, and what to put there.
fn find(tokens: &[TokenTree], edit: Edit) -> Option<(usize, Group)> {
    let edited = match tokens {
        [rest @ .., comma] if is_punct(comma, ",") => return find(rest, edit),
        [rest @ .., dot, method, TokenTree::Group(_)]
            if is_punct(dot, ".") && is_word(method, &["boxed", "boxed_local"]) =>
        {
            return find(rest, edit);
        }
        [rest @ .., ty, _, _, function, arguments]
            if is_word(ty, &["Box"])
                && is_word(function, &["pin"])
                && ends_statement(without_path(rest)) =>
        {
            rewrite(as_group(arguments, Delimiter::Parenthesis)?, edit)?
        }
        [rest @ .., last] => match rest.split_at(rest.len() - count_async_keywords(rest)) {
            (before, _) if !ends_statement(before) => return None,
            (_, []) => rewrite(as_group(last, Delimiter::None)?, edit)?,
            (_, keywords) => edit(keywords, &as_braces(last)?),
        },
        [] => return None,
    };
    Some((tokens.len() - 1, edited))
}

/// The length of the `async` or `async move` that `tokens` end in, or zero.
fn count_async_keywords(tokens: &[TokenTree]) -> usize {
    match tokens {
        [.., last] if is_word(last, &["async"]) => 1,
        [.., first, last] if is_word(first, &["async"]) && is_word(last, &["move"]) => 2,
        _ => 0,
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
