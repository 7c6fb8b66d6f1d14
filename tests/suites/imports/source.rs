//! Reads a crate's modules, the names that they bind and the paths that they mention.
//!
//! Every `cfg` branch is read. Macros are not expanded, but the paths in their tokens count.

use std::path::{Path, PathBuf};
use std::{fs, mem};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Item, Lit, Meta, Token, UseTree, Visibility};

/// An index into [`Crate::modules`].
pub(crate) type ModuleId = usize;

pub(crate) const ROOT: ModuleId = 0;

/// The segments of a path. The first is empty if the path starts outside the module, as `::std` does.
pub(crate) type Segments = Vec<String>;

#[derive(Default)]
pub(crate) struct Crate {
    pub(crate) modules: Vec<Module>,
    pub(crate) forbids_unsafe: bool,
}

#[derive(Default)]
pub(crate) struct Module {
    /// The file that holds it, from the folder `src`.
    pub(crate) file: String,
    pub(crate) parent: Option<ModuleId>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) mentions: Vec<Mention>,
    /// Whether it holds any item but `mod` and `use`.
    pub(crate) has_code: bool,
}

/// A name in a module. That of a glob import is `*`.
pub(crate) struct Binding {
    pub(crate) name: String,
    pub(crate) meaning: Meaning,
    pub(crate) is_private: bool,
}

pub(crate) enum Meaning {
    Module(ModuleId),
    /// Any other item, and the module that defines it.
    Item(ModuleId),
    Import(Segments),
}

/// A path in the source. A glob ends in `*`, and a `static` item counts as the path `static`.
pub(crate) struct Mention {
    pub(crate) path: Segments,
    pub(crate) is_use: bool,
    pub(crate) in_test: bool,
}

impl Crate {
    pub(crate) fn read(src: &Path) -> Self {
        let mut krate = Self::default();
        krate.read_file(src, Path::new("lib.rs"), Path::new(""), None, false);
        krate
    }

    /// The module, then its parent, and so on up to the root.
    pub(crate) fn ancestors(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(module), |&module| self.modules[module].parent)
    }

    fn add_module(&mut self, file: &Path, parent: Option<ModuleId>) -> ModuleId {
        self.modules.push(Module {
            file: file.display().to_string(),
            parent,
            ..Module::default()
        });
        self.modules.len() - 1
    }

    fn read_file(
        &mut self,
        src: &Path,
        file: &Path,
        child_folder: &Path,
        parent: Option<ModuleId>,
        in_test: bool,
    ) -> ModuleId {
        let path = src.join(file);
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        let module = self.add_module(file, parent);
        if module == ROOT {
            self.forbids_unsafe = has_list(&syntax.attrs, "forbid", "unsafe_code");
        }
        let mut reader = Reader {
            krate: self,
            src,
            file,
            module,
            child_folder: child_folder.into(),
            path_folder: file.parent().unwrap().into(),
            in_test,
        };
        reader.visit_file(&syntax);
        module
    }
}

/// Walks one file.
struct Reader<'a> {
    krate: &'a mut Crate,
    src: &'a Path,
    file: &'a Path,
    module: ModuleId,
    /// Where `mod name;` looks.
    child_folder: PathBuf,
    /// Where a `path` attribute starts from.
    path_folder: PathBuf,
    in_test: bool,
}

impl Reader<'_> {
    fn bind(&mut self, name: impl ToString, visibility: &Visibility, meaning: Meaning) {
        self.krate.modules[self.module].bindings.push(Binding {
            name: name.to_string(),
            meaning,
            is_private: matches!(visibility, Visibility::Inherited),
        });
    }

    fn mention(&mut self, path: Segments, is_use: bool) {
        if !path.is_empty() {
            self.krate.modules[self.module].mentions.push(Mention {
                path,
                is_use,
                in_test: self.in_test,
            });
        }
    }

    fn read_use(&mut self, tree: &UseTree, mut path: Segments, visibility: &Visibility) {
        let (last, rename) = match tree {
            UseTree::Path(tree) => {
                path.push(tree.ident.to_string());
                return self.read_use(&tree.tree, path, visibility);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.read_use(tree, path.clone(), visibility);
                }
                return;
            }
            UseTree::Name(tree) => (tree.ident.to_string(), None),
            UseTree::Rename(tree) => (tree.ident.to_string(), Some(tree.rename.to_string())),
            UseTree::Glob(_) => ("*".to_owned(), None),
        };
        if last != "self" || path.is_empty() {
            path.push(last);
        }
        let name = rename.unwrap_or_else(|| path.last().unwrap().clone());
        self.bind(name, visibility, Meaning::Import(path.clone()));
        self.mention(path, true);
    }

    /// Finds the paths among a macro's tokens. `prefix` is what stands before the braces of `a::{b, c}`.
    fn read_tokens(&mut self, tokens: TokenStream, prefix: &[String], is_exported: bool) {
        let mut path = Segments::new();
        let mut punctuation = String::new();
        for token in tokens {
            match token {
                TokenTree::Punct(punct) => {
                    punctuation.push(punct.as_char());
                    continue;
                }
                TokenTree::Ident(word) if punctuation == "::" && !path.is_empty() => {
                    path.push(word.to_string());
                }
                TokenTree::Ident(word) => {
                    self.mention(mem::replace(&mut path, prefix.to_vec()), false);
                    // A variable of the macro, a lifetime, a field, or the rest of another path.
                    let is_foreign = match punctuation.chars().last() {
                        Some('$') => word != "crate" || is_exported,
                        Some('#' | '\'') => true,
                        Some('.') => !punctuation.ends_with(".."),
                        _ => punctuation.ends_with("::"),
                    };
                    if is_foreign {
                        path.push(String::new());
                    }
                    path.push(word.to_string());
                }
                TokenTree::Group(group)
                    if punctuation == "::" && group.delimiter() == Delimiter::Brace =>
                {
                    self.read_tokens(group.stream(), &mem::take(&mut path), is_exported);
                }
                TokenTree::Group(group) => {
                    self.mention(mem::take(&mut path), false);
                    self.read_tokens(group.stream(), &[], is_exported);
                }
                TokenTree::Literal(_) => self.mention(mem::take(&mut path), false),
            }
            punctuation.clear();
        }
        self.mention(path, false);
    }

    /// Each file that `mod name;` may stand for, with the folder of that file's own modules.
    fn module_files(&self, name: &str, paths: &[String]) -> Vec<(PathBuf, PathBuf)> {
        let folder = self.child_folder.join(name);
        let mut files = Vec::new();
        for path in paths {
            let file = self.path_folder.join(path);
            files.push((file.clone(), file.parent().unwrap().to_owned()));
        }
        for file in [folder.with_extension("rs"), folder.join("mod.rs")] {
            if self.src.join(&file).exists() {
                files.push((file, folder.clone()));
            }
        }
        assert!(!files.is_empty(), "{:?}: no file for {name}", self.file);
        files
    }

    /// A `#[cfg(test)]` met during `visit` holds until its end.
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let in_test = self.in_test;
        visit(self);
        self.in_test = in_test;
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_attribute(&mut self, attribute: &Attribute) {
        self.in_test |= has_list(std::slice::from_ref(attribute), "cfg", "test");
    }

    fn visit_stmt(&mut self, statement: &syn::Stmt) {
        self.scoped(|reader| visit::visit_stmt(reader, statement));
    }

    fn visit_impl_item(&mut self, item: &syn::ImplItem) {
        self.scoped(|reader| visit::visit_impl_item(reader, item));
    }

    fn visit_item(&mut self, item: &Item) {
        if let Some((name, visibility)) = defined_name(item) {
            self.bind(name, visibility, Meaning::Item(self.module));
        }
        self.krate.modules[self.module].has_code |= !matches!(item, Item::Mod(_) | Item::Use(_));
        self.scoped(|reader| visit::visit_item(reader, item));
    }

    fn visit_item_static(&mut self, item: &syn::ItemStatic) {
        visit::visit_item_static(self, item);
        self.mention(vec!["static".to_owned()], false);
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.in_test |= has_list(&item.attrs, "cfg", "test");
        let start = Vec::from_iter(item.leading_colon.map(|_| String::new()));
        self.read_use(&item.tree, start, &item.vis);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.in_test |= has_list(&item.attrs, "cfg", "test");
        let name = item.ident.to_string();
        let paths = Vec::from_iter(item.attrs.iter().flat_map(|it| module_paths(&it.meta)));
        let parent = Some(self.module);
        let Some((_, items)) = &item.content else {
            for (file, folder) in self.module_files(&name, &paths) {
                let child = (self.krate).read_file(self.src, &file, &folder, parent, self.in_test);
                self.bind(&name, &item.vis, Meaning::Module(child));
            }
            return;
        };
        let child = self.krate.add_module(self.file, parent);
        self.bind(&name, &item.vis, Meaning::Module(child));
        let folder = match paths.first() {
            Some(path) => self.path_folder.join(path),
            None => self.child_folder.join(name),
        };
        let mut reader = Reader {
            krate: self.krate,
            module: child,
            child_folder: folder.clone(),
            path_folder: folder,
            ..*self
        };
        for item in items {
            reader.visit_item(item);
        }
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        let Some(name) = &item.ident else {
            return visit::visit_item_macro(self, item);
        };
        self.in_test |= has_list(&item.attrs, "cfg", "test");
        let is_exported = (item.attrs.iter()).any(|it| it.path().is_ident("macro_export"));
        let home = if is_exported { ROOT } else { self.module };
        self.krate.modules[home].bindings.push(Binding {
            name: name.to_string(),
            meaning: Meaning::Item(self.module),
            is_private: !is_exported,
        });
        self.read_tokens(item.mac.tokens.clone(), &[], is_exported);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.read_tokens(call.tokens.clone(), &[], false);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let start = path.leading_colon.map(|_| String::new());
        let segments = path.segments.iter().map(|it| it.ident.to_string());
        self.mention(start.into_iter().chain(segments).collect(), false);
        visit::visit_path(self, path);
    }

    /// `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

fn defined_name(item: &Item) -> Option<(&syn::Ident, &Visibility)> {
    match item {
        Item::Const(item) => Some((&item.ident, &item.vis)),
        Item::Enum(item) => Some((&item.ident, &item.vis)),
        Item::Fn(item) => Some((&item.sig.ident, &item.vis)),
        Item::Static(item) => Some((&item.ident, &item.vis)),
        Item::Struct(item) => Some((&item.ident, &item.vis)),
        Item::Trait(item) => Some((&item.ident, &item.vis)),
        Item::Type(item) => Some((&item.ident, &item.vis)),
        Item::Union(item) => Some((&item.ident, &item.vis)),
        _ => None,
    }
}

fn arguments(meta: &Meta) -> Vec<Meta> {
    let parser = Punctuated::<Meta, Token![,]>::parse_terminated;
    let list = meta.require_list();
    let arguments = list.and_then(|list| list.parse_args_with(parser));
    arguments.into_iter().flatten().collect()
}

/// Whether one of the attributes is `name(…, word, …)`.
fn has_list(attributes: &[Attribute], name: &str, word: &str) -> bool {
    let named = attributes.iter().filter(|it| it.path().is_ident(name));
    let mut words = named.flat_map(|it| arguments(&it.meta));
    words.any(|it| it.path().is_ident(word))
}

/// The value of `path = "…"`, which may be inside `cfg_attr`.
fn module_paths(meta: &Meta) -> Vec<String> {
    if meta.path().is_ident("cfg_attr") {
        return arguments(meta).iter().flat_map(module_paths).collect();
    }
    if let Meta::NameValue(pair) = meta
        && pair.path.is_ident("path")
        && let Expr::Lit(value) = &pair.value
        && let Lit::Str(path) = &value.lit
    {
        return vec![path.value()];
    }
    Vec::new()
}
