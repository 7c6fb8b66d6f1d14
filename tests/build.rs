//! Tells the harness which machine its programs are built for, and where to build more.

use std::env;
use std::path::Path;

fn main() {
    let triple = env::var("TARGET").expect("cargo sets it");
    println!("cargo::rustc-env=TARGET_TRIPLE={triple}");
    if env::var("HOST").is_ok_and(|host| host != triple) {
        println!("cargo::rustc-env=CROSS_TRIPLE={triple}");
    }
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out.
    let out = env::var("OUT_DIR").expect("cargo sets it");
    let target = Path::new(&out).ancestors().nth(4).expect("a target folder");
    let nested = target.join("nested");
    println!("cargo::rustc-env=NESTED_TARGET_DIR={}", nested.display());
    println!("cargo::rerun-if-changed=build.rs");
}
