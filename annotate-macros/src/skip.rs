//! The members that `skip(inline)` and `skip(private)` leave out of a block.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, ToTokens};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Result};

use crate::value::end_entry;

const EXPECTED: &str = "`skip(…)` takes `inline`, `private` or both";

/// A checked list of the kinds of member. It prints as it is parsed.
#[derive(Clone, Copy, Default)]
pub(crate) struct SkippedKinds {
    pub(crate) inline: bool,
    pub(crate) private: bool,
}

impl SkippedKinds {
    pub(crate) fn parse(input: ParseStream) -> Result<Self> {
        let mut kinds = Self::default();
        let explain = |error: Error| Error::new(error.span(), EXPECTED);
        loop {
            let word = input.call(Ident::parse_any).map_err(explain)?;
            match word.to_string().as_str() {
                "inline" => kinds.inline = true,
                "private" => kinds.private = true,
                _ => return Err(Error::new(word.span(), EXPECTED)),
            }
            end_entry(input).map_err(explain)?;
            if input.is_empty() {
                return Ok(kinds);
            }
        }
    }
}

impl ToTokens for SkippedKinds {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.inline.then(|| quote!(inline,)));
        tokens.extend(self.private.then(|| quote!(private,)));
    }
}
