//! Which functions are the user's own. The rest are folded beneath those.

use std::sync::Arc;

use crate::source::samples::Frame;

const CRATES: [&str; 9] = [
    "core",
    "alloc",
    "std",
    "std_detect",
    "hashbrown",
    "compiler_builtins",
    "__rustc",
    "annotate",
    "annotate_trace",
];
/// Each up to its first dot.
const MODULES: [&str; 7] = [
    "libc",
    "libm",
    "libpthread",
    "libdl",
    "libgcc_s",
    "libstdc++",
    "[vdso]",
];
/// Of the files that the compiler names, those of the standard library begin so, and ours hold one of the others.
const STANDARD_FOLDERS: [&str; 3] = ["/rustc/", "/rust/deps/", "library/"];
const OUR_FOLDERS: [&str; 2] = ["annotate-core/src/", "annotate-trace/src/"];

pub(super) fn is_library_module(name: &str) -> bool {
    // An older glibc has its version there, as in `libc-2.28.so`.
    let stem = name
        .split('.')
        .next()
        .unwrap_or(name)
        .trim_end_matches("-2");
    MODULES.contains(&stem)
        || ["ld-2.", "ld-linux", "ld-musl", "libannotate_nvtx"]
            .iter()
            .any(|it| name.starts_with(it))
}

pub(super) fn is_library_file(file: &str) -> bool {
    STANDARD_FOLDERS.iter().any(|it| file.starts_with(it))
        || OUR_FOLDERS.iter().any(|it| file.contains(it))
}

/// By its name alone. `<Type as Trait>::f` is the user's if either of those is.
pub(super) fn is_library_function(name: &str) -> bool {
    let Some(qualified) = name.strip_prefix('<') else {
        return name.starts_with("__")
            || name == "_start"
            || crate_of(name).is_some_and(|it| CRATES.contains(&it));
    };
    let mut depth = 0;
    let is_outside = |&(_, character): &(usize, char)| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        depth == 0
    };
    let its_trait = qualified
        .char_indices()
        .filter(is_outside)
        .find_map(|(at, _)| qualified[at..].strip_prefix(" as "));
    [qualified]
        .into_iter()
        .chain(its_trait)
        .filter_map(crate_of)
        .all(|it| CRATES.contains(&it))
}

/// `None` for a primitive type or a parameter.
fn crate_of(path: &str) -> Option<&str> {
    let path = path
        .trim_start_matches(['&', '[', '(', '<'])
        .trim_start_matches("mut ")
        .trim_start_matches("dyn ");
    let (first, rest) = path.split_at(path.find(|it: char| !it.is_alphanumeric() && it != '_')?);
    rest.starts_with("::").then_some(first)
}

/// Keeps the user's frames. Beneath the innermost, it keeps the library's function that was called, and the last.
/// `frames` has the outermost first.
pub(super) fn fold(mut frames: Vec<Arc<Frame>>) -> Vec<Arc<Frame>> {
    let own = frames.iter().rposition(|it| !it.is_library);
    let mut beneath = frames.split_off(own.map_or(0, |it| it + 1));
    frames.retain(|it| !it.is_library);
    let last = beneath.pop();
    frames.extend(
        beneath
            .into_iter()
            .next()
            .filter(|it| own.is_some() || it.is_remark())
            .into_iter()
            .chain(last),
    );
    frames
}

#[cfg(test)]
mod tests {
    use super::{is_library_function, is_library_module};

    #[test]
    fn a_module_is_the_systems_by_its_whole_name() {
        let systems = [
            "libc.so.6",
            "libc-2.28.so",
            "ld-linux-x86-64.so.2",
            "[vdso]",
        ];
        assert_eq!(systems.map(is_library_module), [true; 4]);
        let users = ["libc-client.so", "libdlib.so", "ld", "ld.lld"];
        assert_eq!(users.map(is_library_module), [false; 4]);
    }

    #[test]
    fn an_impl_is_the_users_if_its_type_or_its_trait_is() {
        for (name, expected) in [
            ("core::slice::sort::unstable::ipnsort", true),
            ("core::ptr::drop_in_place<app::Index>", true),
            (
                "<std::sys::sync::mutex::futex::Mutex>::lock_contended",
                true,
            ),
            (
                "<alloc::vec::Vec<app::Row> as core::clone::Clone>::clone",
                true,
            ),
            ("<&T as core::fmt::Display>::fmt", true),
            ("<&mut app::Lexer as core::iter::Iterator>::next", false),
            (
                "<alloc::vec::Vec<<T as core::ops::Add>::Output> as app::Encode>::encode",
                false,
            ),
            ("<u32 as app::Encode>::encode", false),
            ("annotate_examples::main", false),
            ("deflate_slow", false),
        ] {
            assert_eq!(is_library_function(name), expected, "{name}");
        }
    }
}
