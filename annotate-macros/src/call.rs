//! Expands `scope!`, `start!`, `mark!` and `counter!`.
//!
//! Their `macro_rules!` wrappers send `METHOD [$crate] (ARGUMENTS)`, and then `{ EXPRESSION }` for a
//! scope around one.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Result, Token};

use crate::args::{next_key, refuse_format_arguments, Args, Key, Place, Value};
use crate::name::Name;
use crate::site::{local, Build, Site};
use crate::tokens::top_level;

pub(crate) fn expand(input: TokenStream, build: Build) -> TokenStream {
    let tokens = top_level(input);
    let [method, TokenTree::Group(root), TokenTree::Group(arguments), rest @ ..] = &tokens[..]
    else {
        return quote!(::core::compile_error!(
            "this macro is private to `annotate`"
        ));
    };
    let method = method.to_string();
    let parser = |input: ParseStream| parse_arguments(input, method == "counter");
    let call = parser.parse2(arguments.stream()).map(|(name, mut args)| {
        args.set(Key::Crate, Value::opaque(root.stream()));
        let site = Site::new(Name::given(name), &args, None, build);
        if method == "counter" {
            site.counter()
        } else {
            site.call(&method)
        }
    });
    let call = call.unwrap_or_else(Error::into_compile_error);
    let [TokenTree::Group(expression)] = rest else {
        return call;
    };
    let (range, expression) = (local("range"), expression.stream());
    // In parentheses, the braces of `=> { work() }` are not reported as needless.
    quote!({ let #range = #call; (#expression) })
}

/// The name and the keys. A counter's value becomes its payload.
fn parse_arguments(input: ParseStream, is_counter: bool) -> Result<(Value, Args)> {
    if input.is_empty() || next_key(input).is_some() {
        let message = r#"the name comes first, with no key, as in `("load", domain = "io")`"#;
        return Err(Error::new(input.span(), message));
    }
    let name = parse_positional(input)?;
    if !is_counter {
        refuse_format_arguments(&name, input)?;
        return Ok((name, Args::parse(input, &Place::EVENT)?));
    }
    name.require_static(Place::COUNTER.noun)?;
    if input.is_empty() || next_key(input).is_some() {
        return Err(Error::new_spanned(
            name,
            "a counter needs a value after its name",
        ));
    }
    let value = parse_positional(input)?;
    let mut args = Args::parse(input, &Place::COUNTER)?;
    args.set(Key::Payload, value);
    Ok((name, args))
}

fn parse_positional(input: ParseStream) -> Result<Value> {
    let value = Value::parse(input)?;
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    Ok(value)
}
