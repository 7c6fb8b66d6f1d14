//! Expands the macros that are called like functions.
//!
//! Their `macro_rules!` wrappers send `MACRO [$crate] (ARGUMENTS)`.

use proc_macro2::{Ident, Spacing, Span, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{token, Error, Expr, Result, Token};

use crate::args::{next_key, refuse_format_arguments, Args, Key, Place};
use crate::fields::Fields;
use crate::fragment::rejoin;
use crate::name::Name;
use crate::site::{closure_over_keys, local, Build, Site};
use crate::tokens::{is_punct, top_level};
use crate::value::{end_entry, Value};

pub(crate) fn expand(input: TokenStream, build: Build) -> TokenStream {
    let [name, TokenTree::Group(root), TokenTree::Group(arguments)] = &top_level(input)[..] else {
        return quote!(::core::compile_error!(
            "this macro is private to `annotate`"
        ));
    };
    let (name, root, arguments) = (name.to_string(), root.stream(), arguments.stream());
    let call_site = |arguments| {
        call_site(&name, arguments, &root, build).unwrap_or_else(Error::into_compile_error)
    };
    let range = local("range");
    let expanded = match (name.as_str(), split_at_arrow(&arguments)) {
        ("record", _) => record(arguments, &root, build),
        ("scope", None) => {
            let call = call_site(arguments);
            Ok(quote!(let #range = #call;))
        }
        ("scope", Some((keys, rest))) => expression(&rest).map(|expression| {
            let call = call_site(keys);
            // In parentheses, the braces of `=> { work() }` are not reported as needless.
            quote!({ let #range = #call; (#expression) })
        }),
        ("wrap", None) => {
            let message = r#"what to wrap comes last, as in `wrap!("tokens" => stream)`"#;
            Err(Error::new(Span::call_site(), message))
        }
        ("wrap", Some((keys, rest))) => expression(&rest).map(|value| {
            let call = call_site(keys);
            quote!(#root::__private::wrapped(#call, (#value)))
        }),
        _ => Ok(call_site(arguments)),
    };
    expanded.unwrap_or_else(Error::into_compile_error)
}

/// The call of a site's `method`, which has the macro's name.
fn call_site(
    method: &str,
    arguments: TokenStream,
    root: &TokenStream,
    build: Build,
) -> Result<TokenStream> {
    let parser = |input: ParseStream| parse_arguments(input, method == "counter");
    let (name, mut args) = parser.parse2(arguments)?;
    args.set(Key::Crate, Value::opaque(root.clone()));
    let site = Site::new(Name::given(name), &args, None, build);
    Ok(if method == "counter" {
        site.counter()
    } else {
        site.call(method)
    })
}

fn record(arguments: TokenStream, root: &TokenStream, build: Build) -> Result<TokenStream> {
    let parser = |input: ParseStream| {
        let misuse = input.error(
            "a range's id comes first and then fields, as in `record!(this, size = text.len())`",
        );
        if input.is_empty() || next_key(input).is_some() {
            return Err(misuse);
        }
        let range = parse_positional(input)?;
        if input.is_empty() {
            return Err(misuse);
        }
        if input.peek2(token::Paren)
            && input
                .fork()
                .parse::<Ident>()
                .is_ok_and(|word| word == "fields")
        {
            return Err(
                input.error("the fields follow the id directly, with no `fields(…)` round them")
            );
        }
        Ok((range, Fields::parse(input)?))
    };
    let (range, fields) = parser.parse2(arguments)?;
    let (private, keys) = (quote!(#root::__private), local("keys"));
    let statements = fields.statements(&keys);
    let closure = closure_over_keys(&quote!({ #(#statements)* }), &private, build);
    Ok(quote!(#private::record(#range, #closure)))
}

/// What comes before the first `=>`, and what after it.
fn split_at_arrow(arguments: &TokenStream) -> Option<(TokenStream, Vec<TokenTree>)> {
    let tokens = top_level(arguments.clone());
    let at = tokens.windows(2).position(|pair| {
        matches!(&pair[0], TokenTree::Punct(sign) if sign.as_char() == '=' && sign.spacing() == Spacing::Joint) && is_punct(&pair[1], ">")
    })?;
    Some((
        tokens[..at].iter().cloned().collect(),
        tokens[at + 2..].to_vec(),
    ))
}

/// The one expression after `=>`. What cannot be parsed here is left to the compiler.
fn expression(tokens: &[TokenTree]) -> Result<TokenStream> {
    let tokens = match tokens {
        [rest @ .., comma] if is_punct(comma, ",") => rest,
        all => all,
    };
    let first_comma = |input: ParseStream| {
        input.parse::<Expr>()?;
        let comma = input.parse::<Token![,]>()?;
        input.parse::<TokenStream>().map(|_| comma.span)
    };
    let has_comma = tokens.iter().any(|token| is_punct(token, ","));
    let expression = rejoin(tokens);
    match has_comma.then(|| first_comma.parse2(expression.clone())) {
        Some(Ok(comma)) => Err(Error::new(
            comma,
            "one expression follows `=>`, and the keys go before it",
        )),
        _ if tokens.is_empty() => Err(Error::new(
            Span::call_site(),
            "an expression must follow `=>`",
        )),
        _ => Ok(expression),
    }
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
    end_entry(input)?;
    Ok(value)
}
