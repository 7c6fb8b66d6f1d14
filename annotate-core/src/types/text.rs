//! The limit on users' text, which holds with and without the runtime.

/// The most bytes in a name, a domain, a category or a field.
pub(crate) const MAX_BYTES: usize = 4096;

/// The longest start of `text` that fits in `limit` bytes and ends on a character.
pub(crate) fn cut(text: &str, limit: usize) -> &str {
    (0..=limit.min(text.len()))
        .rev()
        .find_map(|end| text.get(..end))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::cut;

    #[test]
    fn cuts_between_characters() {
        assert_eq!(cut("a前b", 9), "a前b");
        assert_eq!(cut("a前b", 4), "a前");
        assert_eq!(cut("a前b", 3), "a");
        assert_eq!(cut("前", 2), "");
    }
}
