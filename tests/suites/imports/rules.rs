//! The rules. Each function returns a line for every violation.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use crate::resolve::{Target, resolve};
use crate::source::{Crate, ModuleId};

/// The layers of `annotate-core/src`. A file imports from its own layer and from later ones.
const LAYERS: [&str; 12] = [
    "api",
    "disabled",
    "enabled/frontend",
    "enabled/lifecycle",
    "enabled/no_recorder",
    "enabled/recorder",
    "enabled/runtime",
    "enabled/backend",
    "enabled/catalog",
    "enabled/config",
    "enabled/sys",
    "types",
];

/// These are in no layer, and only declare modules and re-export.
const INDEX_FILES: [&str; 2] = ["lib.rs", "enabled/mod.rs"];

/// What pure code may not name: state that outlives a call, and the system.
const IMPURE: [&str; 13] = [
    "static",
    "thread_local",
    "std::*",
    "std::env",
    "std::fs",
    "std::net",
    "std::process",
    "std::thread",
    "std::thread_local",
    "std::time::*",
    "std::time::Instant",
    "std::time::SystemTime",
    "std::time::UNIX_EPOCH",
];

/// For each file, the files that it imports, each with one path that does so.
type Imports<'a> = BTreeMap<&'a str, BTreeMap<&'a str, String>>;

pub(crate) fn layer_violations(krate: &Crate) -> Vec<String> {
    let mut violations = BTreeSet::new();
    for module in &krate.modules {
        let file = module.file.as_str();
        if INDEX_FILES.contains(&file) {
            if module.has_code {
                violations.insert(format!("{file} holds more than `mod` and `use`"));
            }
        } else if layer(file).is_none() {
            violations.insert(format!("{file} is in no layer"));
        }
    }
    for (file, imported) in imports(krate) {
        for (other, path) in imported {
            if let (Some(own_layer), Some(other_layer)) = (layer(file), layer(other))
                && other_layer < own_layer
            {
                violations.insert(format!("{file} imports upward from {other}: {path}"));
            }
        }
    }
    Vec::from_iter(violations)
}

fn layer(file: &str) -> Option<usize> {
    let module = Path::new(file).with_extension("");
    LAYERS.iter().position(|layer| module.starts_with(layer))
}

/// The shortest cycle through each file that is in one.
pub(crate) fn cycles(krate: &Crate) -> Vec<String> {
    let imports = imports(krate);
    let mut violations = BTreeSet::new();
    for mut cycle in imports.keys().filter_map(|it| shortest_cycle(&imports, it)) {
        // Start at the least name, so that each file of a cycle gives the same line.
        let least = (0..cycle.len()).min_by_key(|&at| cycle[at]).unwrap();
        cycle.rotate_left(least);
        cycle.push(cycle[0]);
        let step = |pair: &[&str]| format!("{} ({}) -> ", pair[0], imports[pair[0]][pair[1]]);
        violations.insert(String::from_iter(cycle.windows(2).map(step)) + cycle[0]);
    }
    Vec::from_iter(violations)
}

fn shortest_cycle<'a>(imports: &Imports<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let mut seen = BTreeSet::new();
    let mut routes = VecDeque::from([vec![start]]);
    while let Some(route) = routes.pop_front() {
        for &next in imports[route[route.len() - 1]].keys() {
            if next == start {
                return Some(route);
            }
            if seen.insert(next) {
                routes.push_back([&route[..], &[next]].concat());
            }
        }
    }
    None
}

/// Leaves out what a file takes from itself and from the modules below it.
fn imports(krate: &Crate) -> Imports<'_> {
    let file_of = |module: ModuleId| krate.modules[module].file.as_str();
    let mut imports = Imports::new();
    for (id, module) in krate.modules.iter().enumerate() {
        let imported = imports.entry(&module.file).or_default();
        for mention in &module.mentions {
            for target in resolve(krate, id, &mention.path) {
                let home = match target {
                    Target::Item(home) => home,
                    // Outside `use`, a lone word that matches a module's name is a variable.
                    Target::Module(home) if mention.is_use || mention.path.len() > 1 => home,
                    _ => continue,
                };
                if krate.ancestors(home).all(|it| file_of(it) != module.file) {
                    let path = || mention.path.join("::");
                    imported.entry(file_of(home)).or_insert_with(path);
                }
            }
        }
    }
    imports
}

/// Code under `#[cfg(test)]` may do as it likes.
pub(crate) fn impurities(krate: &Crate) -> Vec<String> {
    let mut violations = BTreeSet::new();
    if !krate.forbids_unsafe {
        violations.insert("lib.rs lacks #![forbid(unsafe_code)]".to_owned());
    }
    for (id, module) in krate.modules.iter().enumerate() {
        for mention in module.mentions.iter().filter(|it| !it.in_test) {
            for target in resolve(krate, id, &mention.path) {
                // A word after `'`, `.` or `$` is neither a keyword nor a macro.
                let is_lone_foreign_word = mention.path.len() == 2 && mention.path[0].is_empty();
                if let Target::External(path) = target
                    && !is_lone_foreign_word
                {
                    let path = path.join("::") + "::";
                    let used = (IMPURE.iter()).filter(|it| path.starts_with(&format!("{it}::")));
                    violations.extend(used.map(|it| format!("{} uses {it}", module.file)));
                }
            }
        }
    }
    Vec::from_iter(violations)
}
