//! Finding a method's type in the `type_name` of an item that is declared inside it.

use crate::enabled::sys::own_vec::OwnVec;

/// The last segment of the type in a path such as `app::Model<T>::forward::Item`, or the trait's
/// where the type has no name. `None` for a free function.
pub(super) fn owner(item_path: &str) -> Option<&str> {
    let segments = split_outside_brackets(item_path, "::");
    // An async body is a closure or two below its function.
    let above_item = segments.iter().rev().skip(1);
    let owner = above_item.skip_while(|part| part.starts_with('{')).nth(1)?;
    let Some(qualified) = owner.strip_prefix('<').and_then(|s| s.strip_suffix('>')) else {
        // Only its capital tells a type or a trait from a module or an enclosing function.
        return last_segment(owner).filter(|name| name.starts_with(char::is_uppercase));
    };
    // `<Type as Trait>`, `<Type>`, `<impl Trait for Type>` or `<impl Type>`.
    let type_then_trait = match qualified.strip_prefix("impl ") {
        Some(header) => {
            let mut parts = split_outside_brackets(header, " for ");
            parts.reverse();
            parts
        }
        None => split_outside_brackets(qualified, " as "),
    };
    type_then_trait.iter().copied().find_map(last_segment)
}

/// `Model` for `&mut dyn app::Model<T> + Send`, and `None` for a tuple, slice or pointer.
fn last_segment(mut path: &str) -> Option<&str> {
    let strip = |path: &'_ str| {
        let prefixes = ["&", "mut ", "dyn ", "(dyn "];
        let prefix = prefixes
            .into_iter()
            .find(|&prefix| path.starts_with(prefix));
        prefix.map(str::len)
    };
    while let Some(length) = strip(path) {
        path = &path[length..];
    }
    let is_in_path = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "_:#{}".contains(c);
    let path = path.split(|c| !is_in_path(c)).next()?;
    let name = path.rsplit(':').next()?;
    let name = name.strip_prefix("r#").unwrap_or(name);
    // `_` is the `T` of a blanket impl.
    let is_keyword = ["", "_", "fn", "for", "unsafe", "extern"].contains(&name);
    (!is_keyword).then_some(name)
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> OwnVec<&'a str> {
    let mut parts = OwnVec::new();
    let (mut depth, mut start) = (0_usize, 0);
    for (at, character) in text.char_indices() {
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' if text[..at].ends_with('-') => {}
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::owner;

    #[test]
    fn finds_the_type_or_the_trait() {
        for (path, expected) in [
            ("app::load::Item", None),
            ("app::io::load::Item", None),
            ("app::main::{{closure}}::nested::Item", None),
            ("app::Model::forward::nested::Item", None),
            ("app::Model::forward::Item", Some("Model")),
            ("app::Model<a::B<_>>::forward::Item", Some("Model")),
            ("app::Model::fetch::{{closure}}::Item", Some("Model")),
            ("app::Größe::new::Item", Some("Größe")),
            (
                "<app::Model<_> as core::ops::Drop>::drop::Item",
                Some("Model"),
            ),
            ("<&mut app::Model as app::Run>::run::Item", Some("Model")),
            ("<dyn app::Shape + Send>::area::Item", Some("Shape")),
            ("<u32 as app::Run>::run::Item", Some("u32")),
            ("<(A, B) as app::Run<u8>>::run::Item", Some("Run")),
            ("<fn() -> u8 as app::Run>::run::Item", Some("Run")),
            ("<&_ as app::Run>::run::Item", Some("Run")),
            ("app::<impl a::Run for _>::run::Item", Some("Run")),
            ("app::io::<impl app::Model>::save::Item", Some("Model")),
            ("app::<impl a::Run for b::Model>::run::Item", Some("Model")),
            ("app::<impl a::Run for [u8]>::run::Item", Some("Run")),
        ] {
            assert_eq!(owner(path), expected, "{path}");
        }
    }
}
