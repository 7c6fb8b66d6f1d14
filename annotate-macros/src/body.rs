//! Puts statements at the start of a block.

use proc_macro2::{Group, TokenStream};
use quote::quote;

use crate::fragment::{is_fragment, rejoin};
use crate::outline::{split_inner_attributes, Kind, Outline};
use crate::tokens::{refill, top_level};

/// Makes `statements` the first that `block` runs.
pub(crate) fn prepend(statements: TokenStream, block: &Group) -> Group {
    if statements.is_empty() {
        return block.clone();
    }
    let tokens = top_level(block.stream());
    let (_, mut rest) = split_inner_attributes(&tokens);
    // Leading items stay ahead too, or Clippy would find them after a statement. A block that holds
    // a fragment is left whole, since splitting the block would disturb the fragment's grouping.
    if !tokens.iter().any(is_fragment) {
        let mut item = Outline::first(rest);
        while item.kind != Kind::Unknown {
            rest = &rest[item.tokens.len()..];
            item = Outline::first(rest);
        }
    }
    let ahead = &tokens[..tokens.len() - rest.len()];
    let rest = if ahead.is_empty() {
        block.stream()
    } else {
        rejoin(rest)
    };
    refill(block, quote!(#(#ahead)* #statements #rest))
}
