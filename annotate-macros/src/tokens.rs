//! Small tests and edits of tokens.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

pub(crate) fn top_level(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

/// The tokens in `group`, with each fragment replaced by its own tokens. The result is only for
/// matching, since the fragments' grouping is lost.
pub(crate) fn flatten(group: &Group) -> Vec<TokenTree> {
    let open = |token| match as_group(&token, Delimiter::None) {
        Some(fragment) => flatten(fragment),
        None => vec![token],
    };
    group.stream().into_iter().flat_map(open).collect()
}

pub(crate) fn is_punct(token: &TokenTree, any_of: &str) -> bool {
    matches!(token, TokenTree::Punct(punct) if any_of.contains(punct.as_char()))
}

pub(crate) fn is_word(token: &TokenTree, any_of: &[&str]) -> bool {
    matches!(token, TokenTree::Ident(ident) if any_of.contains(&ident.to_string().as_str()))
}

pub(crate) fn as_group(token: &TokenTree, delimiter: Delimiter) -> Option<&Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

/// A pair of braces, written out or passed in as a macro's `$block`.
pub(crate) fn as_braces(token: &TokenTree) -> Option<Group> {
    match as_group(token, Delimiter::None) {
        Some(fragment) => match top_level(fragment.stream()).as_slice() {
            [only] => as_braces(only),
            _ => None,
        },
        None => as_group(token, Delimiter::Brace).cloned(),
    }
}

/// `original` with new contents. Its span stays, and with it the edition whose rules apply inside.
pub(crate) fn refill(original: &Group, contents: TokenStream) -> Group {
    let mut group = Group::new(original.delimiter(), contents);
    group.set_span(original.span());
    group
}

/// Follows the nesting of `<` and `>`, which are not groups to the tokenizer.
#[derive(Default)]
pub(crate) struct Angles {
    depth: usize,
    after_dash: bool,
}

impl Angles {
    /// Takes the next token of a signature, and says whether it lies outside all angle brackets.
    pub(crate) fn outside(&mut self, token: &TokenTree) -> bool {
        if is_punct(token, "<") {
            self.depth += 1;
        } else if is_punct(token, ">") && !self.after_dash {
            self.depth = self.depth.saturating_sub(1);
        }
        self.after_dash = is_punct(token, "-");
        self.depth == 0
    }
}
