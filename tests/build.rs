//! Tells the harness which machine its programs are built for and where to build more, and lists
//! the pages whose examples are doctests.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let triple = env::var("TARGET").expect("cargo sets it");
    println!("cargo::rustc-env=TARGET_TRIPLE={triple}");
    if env::var("HOST").is_ok_and(|host| host != triple) {
        println!("cargo::rustc-env=CROSS_TRIPLE={triple}");
        println!("cargo::rustc-cfg=emulated");
    }
    println!("cargo::rustc-check-cfg=cfg(emulated)");
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out.
    let out = env::var("OUT_DIR").expect("cargo sets it");
    let target = Path::new(&out).ancestors().nth(4).expect("a target folder");
    let nested = target.join("nested");
    println!("cargo::rustc-env=NESTED_TARGET_DIR={}", nested.display());
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=../docs");

    let mut pages = vec![fs::canonicalize("../README.md")?];
    find_pages(&fs::canonicalize("../docs")?, &mut pages)?;
    let modules = pages.iter().map(|page| {
        let name = page.file_stem().unwrap_or_default().to_string_lossy();
        format!(
            "#[doc = include_str!({page:?})]\nmod {}_page {{}}\n",
            name.replace('-', "_")
        )
    });
    fs::write(
        Path::new(&out).join("manual.rs"),
        modules.collect::<String>(),
    )
}

fn find_pages(folder: &Path, pages: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            find_pages(&path, pages)?;
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    Ok(())
}
