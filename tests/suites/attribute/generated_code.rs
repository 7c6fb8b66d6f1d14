//! Generated code stays out of coverage reports and of rustdoc's pages.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::package::{FEATURES, Package};

const WITH_KEYS: &str = r#"
#[annotate::annotate(name = format_args!("step {n}"))]
pub fn formatted(n: u32) {}

#[annotate::annotate(name = n.to_string(), payload = if n > 1 { n } else { 0 })]
pub fn computed(n: u32) {}

pub fn macros(n: u32) -> u32 {
    annotate::scope!(format_args!("step {n}"));
    annotate::counter!("count", n);
    annotate::scope!(n, payload = n => n + 1)
}
"#;

const WITH_WILDCARDS: &str = r#"
#[annotate::annotate(polls)]
pub async fn wait(first: u8, _: u32) {}

pub struct Server;

#[annotate::annotate(polls)]
impl Server {
    #[cfg_attr(all(), annotate::annotate(color = "red"))]
    pub async fn serve(&self, _: u32) {}
}
"#;

fn library(name: &str, source: &str) -> Package {
    let package = Package::new(name, FEATURES, "[lib]\npath = \"user.rs\"");
    fs::write(package.join("user.rs"), source).unwrap();
    package
}

/// Reads the compiler's own records, since a report needs the `llvm-cov` of the same LLVM.
#[test]
fn coverage_counts_only_the_functions_that_were_written() {
    let package = library("covered", WITH_KEYS);
    let output = package.join("user.ll");
    let emit = format!("--emit=llvm-ir={}", output.display());
    package
        .cargo("rustc")
        .args(["--", "-Cinstrument-coverage", &emit])
        .run();
    let text = fs::read_to_string(output).unwrap();
    let records = text.lines().filter(|line| line.starts_with("@__covrec_"));
    assert_eq!(records.count(), 3);
}

#[test]
fn rustdoc_shows_a_wildcard_parameter_as_written() {
    library("documented", WITH_WILDCARDS)
        .cargo("doc")
        .arg("--no-deps")
        .run();
    let triple = option_env!("CROSS_TRIPLE").unwrap_or_default();
    let pages = Path::new(env!("NESTED_TARGET_DIR"))
        .join(triple)
        .join("doc/documented");
    let tags = Regex::new("<[^>]*>").unwrap();
    for (page, signature) in [
        ("fn.wait.html", "pub async fn wait(first: u8, _: u32)"),
        (
            "struct.Server.html",
            "pub async fn serve(&amp;self, _: u32)",
        ),
    ] {
        let html = fs::read_to_string(pages.join(page)).unwrap();
        let text = tags.replace_all(&html, "");
        assert!(text.contains(signature), "{text}");
    }
}
