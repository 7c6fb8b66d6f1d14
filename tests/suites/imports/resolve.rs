//! Follows a path through imports and re-exports to where the item is defined.

use std::ptr;

use crate::source::{Binding, Crate, Meaning, ModuleId, ROOT, Segments};

#[derive(Clone)]
pub(crate) enum Target {
    Module(ModuleId),
    /// Any other item, by the module that defines it.
    Item(ModuleId),
    /// A path into another crate, or to a local name such as a variable.
    External(Segments),
}

/// What `path` names in `module`. It can be several things, under different `cfg`s.
pub(crate) fn resolve(krate: &Crate, module: ModuleId, path: &[String]) -> Vec<Target> {
    let following = Vec::new();
    Resolver { krate, following }.path(module, path)
}

struct Resolver<'a> {
    krate: &'a Crate,
    /// The imports that led here. None is followed again, since globs can form a loop.
    following: Vec<&'a Binding>,
}

impl<'a> Resolver<'a> {
    fn path(&mut self, module: ModuleId, path: &[String]) -> Vec<Target> {
        let mut targets = match path[0].as_str() {
            "" => vec![Target::External(Vec::new())],
            "crate" => vec![Target::Module(ROOT)],
            name => self.name(module, name, module),
        };
        if targets.is_empty() {
            return vec![Target::External(path.to_vec())];
        }
        for name in &path[1..] {
            // A function may share its name with a module, and a longer path means the module.
            if targets.iter().any(|it| matches!(it, Target::Module(_))) {
                targets.retain(|it| matches!(it, Target::Module(_)));
            }
            let members = targets.into_iter().flat_map(|it| self.member(it, name));
            targets = members.collect();
        }
        targets
    }

    fn member(&mut self, target: Target, name: &str) -> Vec<Target> {
        match target {
            Target::Module(module) if name != "*" => {
                let found = self.name(module, name, module);
                if found.is_empty() {
                    // A macro call or an `extern` block defines it.
                    return vec![Target::Item(module)];
                }
                found
            }
            Target::External(mut path) => {
                path.push(name.to_owned());
                vec![Target::External(path)]
            }
            other => vec![other],
        }
    }

    /// What `name` means in `module`, of the bindings that `viewer` may see.
    fn name(&mut self, module: ModuleId, name: &str, viewer: ModuleId) -> Vec<Target> {
        let krate = self.krate;
        match name {
            "self" => return vec![Target::Module(module)],
            "super" => return Vec::from_iter(krate.modules[module].parent.map(Target::Module)),
            _ => {}
        }
        let sees_private = krate.ancestors(viewer).any(|it| it == module);
        let bindings = krate.modules[module].bindings.iter();
        let visible = bindings.filter(|it| sees_private || !it.is_private);

        let mut found = Vec::new();
        for binding in visible.clone().filter(|it| it.name == name) {
            found.extend(self.follow(module, binding, name));
        }
        if found.is_empty() {
            for glob in visible.filter(|it| it.name == "*") {
                found.extend(self.follow(module, glob, name));
            }
        }
        found
    }

    fn follow(&mut self, module: ModuleId, binding: &'a Binding, name: &str) -> Vec<Target> {
        let path = match &binding.meaning {
            Meaning::Module(child) => return vec![Target::Module(*child)],
            Meaning::Item(home) => return vec![Target::Item(*home)],
            Meaning::Import(path) => path,
        };
        if self.following.iter().any(|&it| ptr::eq(it, binding)) {
            return Vec::new();
        }
        self.following.push(binding);
        let mut found = self.path(module, path);
        if binding.name == "*" {
            for source in std::mem::take(&mut found) {
                if let Target::Module(source) = source {
                    found.extend(self.name(source, name, module));
                }
            }
        }
        self.following.pop();
        found
    }
}
