//! Makes one function open a range.
//!
//! Only `polls` wraps the body, since a block, closure or future around a body would change its
//! drop order, coercions, lints or auto traits.

use proc_macro2::{Group, Ident, TokenStream};
use syn::{Error, Result};

use crate::args::{Args, Key};
use crate::name::Name;
use crate::outline::Outline;
use crate::polls::Emit;
use crate::provisional::Provisional;
use crate::site::{Build, Site};
use crate::{body, clippy, polls, tail};

/// All that decides a function's range.
pub(crate) struct Function {
    pub(crate) name: Ident,
    /// The keys of its own attribute, if it has one.
    pub(crate) own: Option<Args>,
    /// The keys of the block around it, if that is annotated.
    pub(crate) block: Option<Args>,
    pub(crate) build: Build,
    /// Whether other attribute macros will read the result.
    pub(crate) macros_follow: bool,
}

impl Function {
    pub(crate) fn expand(&self, item: &Outline, body: &Group) -> Result<TokenStream> {
        if self.is_skipped() {
            return Ok(item.rebuild(item.signature(), body.clone()));
        }
        if let Some(span) = self.own.as_ref().and_then(|own| own.span(Key::Polls)) {
            let ends_in_async_block = || tail::rewrite(body, &|_, it| it.clone()).is_some();
            if item.qualifier("async").is_none() && !ends_in_async_block() {
                let message =
                    "`polls` needs an `async fn`, or a function that ends in an `async` block; \
                     put `annotate` above an attribute like `tokio::main`, or `polls` on the block";
                return Err(Error::new(span, message));
            }
        }
        Ok(self.open_range(item, body, &|statements| statements))
    }

    /// Applies the block's keys in a form that a later `annotate` can replace.
    pub(crate) fn expand_provisionally(&self, item: &Outline, body: &Group) -> TokenStream {
        let provisional = Provisional {
            function: self.name.clone(),
            block: self.block.clone().unwrap_or_default(),
        };
        if self.is_skipped() {
            let keys_only = provisional.enclose(&TokenStream::new());
            return item.rebuild(item.signature(), body::prepend(keys_only, body));
        }
        self.open_range(item, body, &|statements| provisional.enclose(&statements))
    }

    fn is_skipped(&self) -> bool {
        let nearest = self.own.as_ref().or(self.block.as_ref());
        nearest.is_some_and(Args::skips_all)
    }

    fn open_range(&self, item: &Outline, body: &Group, emit: Emit) -> TokenStream {
        let own = self.own.clone().unwrap_or_default();
        let name = Name::of_function(&self.name, &own, self.block.as_ref());
        let args = own.inherit(self.block.as_ref());
        let site = Site::new(name, &args, Some(self.name.span()), self.build);
        let body = &clippy::keep_exemption(item, &self.name, body);
        let per_poll = self.build == Build::Enabled && args.has(Key::Polls);
        let with_guard = |method, braces: &Group| body::prepend(emit(site.guard(method)), braces);

        let async_body = match (item.qualifier("async"), per_poll) {
            (Some(_), true) => {
                return polls::wrap_async_fn(item, body, &site, emit, self.macros_follow)
            }
            (Some(_), false) => Some(with_guard("start", body)),
            (None, true) => tail::rewrite(body, &|keywords, braces| {
                polls::wrap_async_block(keywords, braces, &site, emit)
            }),
            (None, false) => tail::rewrite(body, &|_, braces| with_guard("start", braces)),
        };
        let body = async_body.unwrap_or_else(|| with_guard("scope", body));
        item.rebuild(item.signature(), body)
    }
}
