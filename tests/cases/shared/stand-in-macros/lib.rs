//! Attribute macros that each do one thing that popular ones do, and build in a moment.

use proc_macro::TokenStream;
use quote::{format_ident, quote};
use syn::{ImplItem, ImplItemFn, Item, ItemFn, ItemImpl, parse_macro_input, parse_quote};

fn methods(block: &mut ItemImpl) -> impl Iterator<Item = &mut ImplItemFn> {
    block.items.iter_mut().filter_map(|item| match item {
        ImplItem::Fn(method) => Some(method),
        _ => None,
    })
}

/// Copies the attributes of a block and of its methods to a field, as mockall does. No attribute
/// macro may stand there.
#[proc_macro_attribute]
pub fn copy_attributes(_: TokenStream, item: TokenStream) -> TokenStream {
    let mut block = parse_macro_input!(item as ItemImpl);
    let mut attributes = block.attrs.clone();
    attributes.extend(methods(&mut block).flat_map(|method| method.attrs.clone()));
    quote! {
        #block
        const _: () = {
            struct _Mock { #(#attributes)* _field: () }
        };
    }
    .into()
}

/// Renames each method `f(&self)` to `inner_f`, and writes a new `f` that calls it, as bon does.
#[proc_macro_attribute]
pub fn rename_methods(_: TokenStream, item: TokenStream) -> TokenStream {
    let mut block = parse_macro_input!(item as ItemImpl);
    let mut forwarders = Vec::new();
    for method in methods(&mut block) {
        let signature = method.sig.clone();
        let inner = format_ident!("inner_{}", signature.ident);
        forwarders.push(parse_quote!(pub #signature { self.#inner() }));
        method.sig.ident = inner;
    }
    block.items.extend(forwarders);
    quote!(#block).into()
}

/// Moves a function's body into a closure, as caches and loggers do.
#[proc_macro_attribute]
pub fn nest_body(_: TokenStream, item: TokenStream) -> TokenStream {
    let mut function = parse_macro_input!(item as ItemFn);
    let body = &function.block;
    function.block = parse_quote!({
        let run = || #body;
        run()
    });
    quote!(#function).into()
}

/// Removes `async` from a function or from a block's methods, as maybe-async does.
#[proc_macro_attribute]
pub fn must_be_sync(_: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as Item);
    match &mut item {
        Item::Fn(function) => function.sig.asyncness = None,
        Item::Impl(block) => methods(block).for_each(|method| method.sig.asyncness = None),
        _ => panic!("not a function or an impl block"),
    }
    quote!(#item).into()
}

/// Makes a function `const`, as the crate of this name does.
#[proc_macro_attribute]
pub fn const_fn(_: TokenStream, item: TokenStream) -> TokenStream {
    let mut function = parse_macro_input!(item as ItemFn);
    function.sig.constness = Some(Default::default());
    quote!(#function).into()
}
