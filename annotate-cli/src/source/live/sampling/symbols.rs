//! From addresses to the best names that their files have.

use std::collections::BTreeSet;
use std::sync::Arc;

use addr2line::Loader;
use annotate_trace::format::LeftOut;
use cpp_demangle::{DemangleOptions, Symbol};
use foldhash::HashMap;

use super::folding::{fold, is_library_file, is_library_function, is_library_module};
use super::module::{Module, Stamp};
use super::raw_stacks::{Place, SameModule};
use super::{system_calls, truncation};
use crate::present::some_of;
use crate::source::samples::Frame;

#[derive(Default)]
pub(super) struct Symbols {
    /// Each with its file's stamp from before it was mapped.
    loaders: HashMap<SameModule, Option<(Stamp, Loader)>>,
    /// With the functions that were inlined there, the outermost first.
    frames: HashMap<Place, Vec<Arc<Frame>>>,
    /// The modules of the user's that have no symbols, and those of Rust in which a function has no line, or has one.
    stripped: BTreeSet<String>,
    without_lines: BTreeSet<String>,
    with_lines: BTreeSet<String>,
}

impl Symbols {
    /// A stack's folded frames, the outermost first. `places` has the innermost first.
    pub(super) fn frames_of<'a>(
        &mut self,
        places: impl Iterator<Item = &'a Place>,
    ) -> Vec<Arc<Frame>> {
        let mut frames = Vec::new();
        for place in Vec::from_iter(places).into_iter().rev() {
            if !self.frames.contains_key(place) {
                let found = self.find(place).into_iter().map(Arc::new).collect();
                self.frames.insert(place.clone(), found);
            }
            frames.extend_from_slice(&self.frames[place]);
        }
        fold(frames)
    }

    /// The name of a static.
    pub(super) fn variable(&mut self, module: &Arc<Module>, address: u64) -> Option<String> {
        let symbol = self.read(module, |loader| {
            let mut sections = [".data", ".bss"]
                .into_iter()
                .filter_map(|it| loader.get_section_range(it.as_bytes()));
            sections.find(|it| (it.begin..it.end).contains(&address))?;
            loader.find_symbol(address).map(str::to_owned)
        });
        Some(readable(&symbol??))
    }

    /// What would give better names.
    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        let notes = [
            (
                self.stripped.clone(),
                "the names of functions in",
                "with no symbols (do not strip a program, or overwrite it while it is sampled)",
            ),
            (
                &self.without_lines - &self.with_lines,
                "lines and inlined functions in",
                "with no debug information (build with debug = \"line-tables-only\")",
            ),
        ];
        let notes = notes.into_iter().filter(|it| !it.0.is_empty());
        notes.map(|(modules, what, why)| {
            format!(
                "{what} {}, {why},{}",
                some_of(&Vec::from_iter(modules)),
                LeftOut::LAST_WORDS
            )
        })
    }

    fn find(&mut self, place: &Place) -> Vec<Frame> {
        let function = match place {
            Place::Code(module, address) => return self.find_code(module, *address),
            Place::SystemCall(number) => format!("({})", system_calls::name(*number)),
            Place::Remark(remark) => (*remark).to_owned(),
        };
        vec![Frame {
            function,
            is_library: true,
            ..Frame::default()
        }]
    }

    fn find_code(&mut self, SameModule(module): &SameModule, address: u64) -> Vec<Frame> {
        let found = self.read(module, |loader| {
            let frames = (!is_library_module(&module.name)).then(|| inlined(loader, address));
            (
                frames.unwrap_or_default(),
                loader.find_symbol(address).map(str::to_owned),
                loader.get_section_range(b".symtab").is_some(),
            )
        });
        let (mut frames, symbol, has_symbols) = found.unwrap_or_default();
        if frames.is_empty() {
            frames.push(Frame::default());
        }
        let symbol = symbol.as_deref();
        match symbol {
            // The debug information may have only its last word.
            Some(symbol) => frames[0].function = readable(symbol),
            None if frames[0].function.is_empty() => frames[0].function = nameless(module, address),
            None => {}
        }
        // With symbols, code that has none is the linker's. Rust's `main` only starts the user's.
        let is_glue = (symbol.is_none() && has_symbols && frames[0].file.is_empty())
            || (symbol == Some("main") && frames[0].file.is_empty() && module.is_rust);
        for frame in &mut frames {
            frame.is_library = is_glue
                || is_library_module(&module.name)
                || is_library_file(&frame.file)
                || is_library_function(&frame.function);
            frame.file = short_path(&frame.file);
        }
        match &frames[0] {
            Frame {
                is_library: true, ..
            } => {}
            _ if symbol.is_none() && !has_symbols => _ = self.stripped.insert(module.name.clone()),
            Frame { line: 0, .. } if module.is_rust => {
                _ = self.without_lines.insert(module.name.clone())
            }
            Frame { line: 0, .. } => {}
            _ => _ = self.with_lines.insert(module.name.clone()),
        }
        frames
    }

    /// `None` if the module's file cannot be read, and from when it changes under us.
    fn read<T>(&mut self, module: &Arc<Module>, read: impl FnOnce(&Loader) -> T) -> Option<T> {
        let load = || Some((module.stamp_now()?, Loader::new(module.debug_path()?).ok()?));
        let known = self.loaders.entry(SameModule(Arc::clone(module)));
        let known = known.or_insert_with(|| truncation::survive(load)?);
        let (stamp, loader) = known.as_ref()?;
        let found = truncation::survive(|| read(loader));
        let found = found.filter(|_| module.stamp_now() == Some(*stamp));
        if found.is_none() {
            *known = None;
        }
        found
    }
}

/// The outermost first.
fn inlined(loader: &Loader, address: u64) -> Vec<Frame> {
    let mut frames = Vec::new();
    if let Ok(mut found) = loader.find_frames(address) {
        while let Ok(Some(it)) = found.next() {
            let (file, line) = it.location.map(|it| (it.file, it.line)).unwrap_or_default();
            frames.insert(
                0,
                Frame {
                    function: it
                        .function
                        .and_then(|it| Some(readable(&it.raw_name().ok()?)))
                        .unwrap_or_default(),
                    file: file.unwrap_or_default().to_owned(),
                    line: line.unwrap_or(0),
                    is_library: false,
                },
            );
        }
    }
    frames
}

/// With no version, such as `@GLIBC_2.17`, and no return type, so that it begins with its own namespace.
fn readable(symbol: &str) -> String {
    let name = symbol.split_once('@').map_or(symbol, |it| it.0);
    let of_rust = rustc_demangle::try_demangle(name).map(|it| format!("{it:#}"));
    // C's `f` would be read as the type `float`.
    let of_cpp = || {
        let symbol = Symbol::new(Some(name).filter(|it| it.starts_with("_Z"))?).ok()?;
        symbol
            .demangle_with_options(&DemangleOptions::new().no_return_type())
            .ok()
    };
    of_rust
        .ok()
        .or_else(of_cpp)
        .unwrap_or_else(|| name.to_owned())
}

/// All addresses of one function get one name.
fn nameless(module: &Module, address: u64) -> String {
    format!(
        "{}+{:#x}",
        module.name,
        module
            .unwind_table
            .function_at(address)
            .map_or(address, |it| it.start)
    )
}

/// From the folder of its crate on, which is the same on every machine.
fn short_path(file: &str) -> String {
    let folders = ["/src/", "/examples/", "/benches/", "/tests/"]
        .into_iter()
        .filter_map(|it| file.rfind(it));
    let start = folders.max().and_then(|at| file[..at].rfind('/'));
    file[start.map_or(0, |it| it + 1)..].to_owned()
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::os::unix::fs::MetadataExt;

    use super::super::module::{Code, Modules};
    use super::{Place, Symbols};

    #[test]
    fn a_file_that_is_cut_while_its_names_are_read_only_loses_them() {
        let (folder, pid) = (tempfile::tempdir().unwrap(), std::process::id());
        let (copy, address) = (
            folder.path().join("app"),
            super::readable as *const () as u64,
        );
        fs::copy("/proc/self/exe", &copy).unwrap();
        let mut own = Code::of_thread(pid).into_iter();
        let code = Code {
            path: copy.display().to_string(),
            inode: fs::metadata(&copy).unwrap().ino(),
            ..own.find(|it| it.addresses.contains(&address)).unwrap()
        };
        let module = Modules::default().of(&code, pid).unwrap();
        let place = Place::in_module(&module, address - module.bias(&code).unwrap());
        let mut symbols = Symbols::default();
        assert!(
            symbols.find(&place)[0]
                .function
                .ends_with("symbols::readable")
        );
        File::create(&copy).unwrap();
        assert!(symbols.find(&place)[0].function.starts_with("app+0x"));
    }

    #[test]
    fn only_mangled_names_change() {
        for (symbol, expected) in [
            ("f", "f"),
            ("Ss", "Ss"),
            ("read@@GLIBC_2.2.5", "read"),
            ("_Z4loadIiESt6vectorIT_SaIS1_EEi", "load<int>(int)"),
            ("_ZN3app4main17h0123456789abcdefE", "app::main"),
        ] {
            assert_eq!(super::readable(symbol), expected);
        }
    }
}
