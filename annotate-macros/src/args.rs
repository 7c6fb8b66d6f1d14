//! The keys: their syntax, and which of them each place takes.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{quote, ToTokens};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, ExprLit, Lit, Result, Token};

use crate::fragment::{rejoin, ungroup};
use crate::{color, spelling};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Key {
    Domain,
    Name,
    Color,
    Category,
    Payload,
    Stream,
    Capture,
    Polls,
    Skip,
    Crate,
}

impl Key {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Domain => "domain",
            Self::Name => "name",
            Self::Color => "color",
            Self::Category => "category",
            Self::Payload => "payload",
            Self::Stream => "stream",
            Self::Capture => "capture",
            Self::Polls => "polls",
            Self::Skip => "skip",
            Self::Crate => "crate",
        }
    }

    pub(crate) fn from_word(word: &str) -> Option<Self> {
        let mut all = Place::FUNCTION.keys.iter().copied();
        all.find(|key| key.word() == word)
    }

    fn is_flag(self) -> bool {
        matches!(self, Self::Capture | Self::Polls | Self::Skip)
    }
}

/// Somewhere that keys are written.
pub(crate) struct Place {
    pub(crate) noun: &'static str,
    pub(crate) keys: &'static [Key],
}

#[rustfmt::skip]
impl Place {
    pub(crate) const FUNCTION: Self = Self { noun: "a function", keys: &[
        Key::Domain, Key::Name, Key::Color, Key::Category, Key::Payload, Key::Stream,
        Key::Capture, Key::Polls, Key::Skip, Key::Crate,
    ] };
    pub(crate) const IMPL: Self = Self { noun: "an impl block", keys: &[
        Key::Domain, Key::Name, Key::Color, Key::Category, Key::Polls, Key::Skip, Key::Crate,
    ] };
    pub(crate) const TRAIT: Self = Self { noun: "a trait", ..Self::IMPL };
    pub(crate) const MODULE: Self = Self { noun: "a module", keys: &[
        Key::Domain, Key::Color, Key::Category, Key::Polls, Key::Skip, Key::Crate,
    ] };
    pub(crate) const EVENT: Self = Self { noun: "this macro", keys: &[
        Key::Domain, Key::Color, Key::Category, Key::Payload, Key::Stream,
    ] };
    pub(crate) const COUNTER: Self = Self { noun: "a counter", keys: &[Key::Domain] };
}

impl Place {
    fn key(&self, written: &Ident) -> Result<Key> {
        let word = written.to_string();
        let known = Key::from_word(&word);
        if let Some(key) = known.filter(|key| self.keys.contains(key)) {
            return Ok(key);
        }
        let words = self.keys.iter().map(|key| key.word());
        let list = words.clone().collect::<Vec<_>>().join("`, `");
        let noun = self.noun;
        let message = match (known, spelling::nearest(&word, words)) {
            (Some(_), _) => format!("`{word}` does not apply to {noun}, which takes `{list}`"),
            (None, Some(meant)) => format!("unknown key `{word}`; did you mean `{meant}`?"),
            (None, None) => format!("unknown key `{word}`; {noun} takes `{list}`"),
        };
        Err(Error::new(written.span(), message))
    }
}

/// How much the macro can know of a value's text.
#[derive(Clone)]
pub(crate) enum Text {
    Literal(String),
    Constant,
    Dynamic,
}

/// An expression, in the user's own tokens.
#[derive(Clone)]
pub(crate) struct Value {
    pub(crate) tokens: TokenStream,
    pub(crate) text: Text,
}

impl Value {
    pub(crate) fn literal(text: String) -> Self {
        Self {
            tokens: Literal::string(&text).into_token_stream(),
            text: Text::Literal(text),
        }
    }

    pub(crate) fn opaque(tokens: TokenStream) -> Self {
        Self {
            tokens,
            text: Text::Dynamic,
        }
    }

    pub(crate) fn parse(input: ParseStream) -> Result<Self> {
        Ok(Self::parse_with_tree(input)?.0)
    }

    fn parse_with_tree(input: ParseStream) -> Result<(Self, Expr)> {
        let mut cursor = input.cursor();
        let tree = ungroup(input.parse()?);
        let mut tokens = Vec::new();
        while cursor < input.cursor() {
            let Some((token, next)) = cursor.token_tree() else {
                break;
            };
            tokens.push(token);
            cursor = next;
        }
        let text = match &tree {
            Expr::Lit(ExprLit {
                lit: Lit::Str(text),
                ..
            }) => Text::Literal(text.value()),
            Expr::Const(_) => Text::Constant,
            Expr::Macro(call) => match call.mac.path.segments.last() {
                Some(last) if last.ident == "concat" || last.ident == "stringify" => Text::Constant,
                _ => Text::Dynamic,
            },
            _ => Text::Dynamic,
        };
        let tokens = rejoin(&tokens);
        Ok((Self { tokens, text }, tree))
    }

    pub(crate) fn is_format_args(&self) -> bool {
        let call = syn::parse2::<syn::Macro>(self.tokens.clone());
        call.is_ok_and(|call| {
            call.path
                .segments
                .last()
                .is_some_and(|last| last.ident == "format_args")
        })
    }

    /// Refuses a dynamic name where `whose` name must be static.
    pub(crate) fn require_static(&self, whose: &str) -> Result<()> {
        let Text::Dynamic = self.text else {
            return Ok(());
        };
        let forms = "a string literal, `concat!`, `stringify!` or `const { … }`";
        let message = format!("the name of {whose} must be static: {forms}");
        Err(Error::new_spanned(&self.tokens, message))
    }
}

impl ToTokens for Value {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.tokens.to_tokens(tokens);
    }
}

#[derive(Clone)]
struct Entry {
    key: Key,
    span: Span,
    /// Empty for a flag.
    value: Value,
}

/// A checked list of keys. It prints as it is parsed.
#[derive(Clone, Default)]
pub(crate) struct Args(Vec<Entry>);

impl Args {
    pub(crate) fn from_tokens(tokens: TokenStream, place: &Place) -> Result<Self> {
        (|input: ParseStream| Self::parse(input, place)).parse2(tokens)
    }

    pub(crate) fn parse(input: ParseStream, place: &Place) -> Result<Self> {
        let mut args = Self::default();
        while !input.is_empty() {
            if input.peek(syn::LitStr) {
                return Err(input.error(r#"a value needs its key, as in `domain = "io"`"#));
            }
            if !input.peek(Ident::peek_any) {
                return Err(input.error(r#"expected a key, as in `domain = "io"`"#));
            }
            let written = input.call(Ident::parse_any)?;
            let (key, span) = (place.key(&written)?, written.span());
            if args.has(key) {
                let message = format!("`{written}` is given twice; remove one");
                return Err(Error::new(span, message));
            }
            let value = parse_value(input, key, span)?;
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
            if key == Key::Name {
                refuse_format_arguments(&value, input)?;
            }
            args.0.push(Entry { key, span, value });
        }
        Ok(args)
    }

    fn entry(&self, key: Key) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.key == key)
    }

    pub(crate) fn has(&self, key: Key) -> bool {
        self.entry(key).is_some()
    }

    pub(crate) fn get(&self, key: Key) -> Option<&Value> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub(crate) fn span(&self, key: Key) -> Option<Span> {
        self.entry(key).map(|entry| entry.span)
    }

    pub(crate) fn set(&mut self, key: Key, value: Value) {
        self.0.retain(|entry| entry.key != key);
        self.0.push(Entry {
            key,
            span: Span::call_site(),
            value,
        });
    }

    /// These keys, and the others from the enclosing block. A block's `name` is only a
    /// prefix, and its `skip` gives way to a member's own attribute, so neither is taken.
    pub(crate) fn inherit(mut self, inherited: Option<&Self>) -> Self {
        for entry in inherited.iter().flat_map(|args| &args.0) {
            if !matches!(entry.key, Key::Name | Key::Skip) && !self.has(entry.key) {
                self.0.push(entry.clone());
            }
        }
        self
    }

    pub(crate) fn library_path(&self) -> TokenStream {
        match self.get(Key::Crate) {
            Some(path) => quote!(#path),
            None => quote!(::annotate),
        }
    }

    /// The path of the module that generated code calls into.
    pub(crate) fn private_path(&self) -> TokenStream {
        let library = self.library_path();
        quote!(#library::__private)
    }
}

impl ToTokens for Args {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        for Entry { key, span, value } in &self.0 {
            let word = Ident::new(key.word(), *span);
            tokens.extend(if key.is_flag() {
                quote!(#word,)
            } else {
                quote!(#word = #value,)
            });
        }
    }
}

/// Parses and checks whatever follows `key`.
fn parse_value(input: ParseStream, key: Key, span: Span) -> Result<Value> {
    let word = key.word();
    let has_sign = input.parse::<Option<Token![=]>>()?.is_some();
    let at_end = input.is_empty() || input.peek(Token![,]);
    if key.is_flag() {
        if has_sign {
            let message = format!("`{word}` is a flag; write it with no value");
            return Err(Error::new(span, message));
        }
        return Ok(Value::opaque(TokenStream::new()));
    }
    if !has_sign || at_end {
        let message = format!("`{word}` needs a value: `{word} = …`");
        return Err(Error::new(span, message));
    }

    let (value, tree) = Value::parse_with_tree(input)?;
    let refuse = |message: &str| Err(Error::new_spanned(&value.tokens, message));
    match (key, &value.text, &tree) {
        (Key::Color, ..) => match color::parse(&tree) {
            Ok(rgb) => Ok(Value::opaque(format!("{rgb:#08x}").parse()?)),
            Err(message) => refuse(&message),
        },
        (Key::Domain, Text::Literal(text), _) if text.is_empty() => {
            refuse("a domain's name cannot be empty; leave `domain` out for the default domain")
        }
        (Key::Crate, _, Expr::Path(_)) => Ok(value),
        (Key::Crate, ..) => {
            refuse("`crate` takes a path with no quotes, as in `crate = ::profiling`")
        }
        _ => Ok(value),
    }
}

/// The `key` of a `key = value` that comes next.
pub(crate) fn next_key(input: ParseStream) -> Option<String> {
    let ahead = input.fork();
    let word = ahead.call(Ident::parse_any).ok()?;
    (ahead.peek(Token![=]) && !ahead.peek(Token![==])).then(|| word.to_string())
}

/// Catches the arguments after the name in `"step {}", i` and `"step {i}", i = 1`.
pub(crate) fn refuse_format_arguments(name: &Value, input: ParseStream) -> Result<()> {
    let Text::Literal(text) = &name.text else {
        return Ok(());
    };
    let is_format_argument = match next_key(input) {
        Some(word) => Key::from_word(&word).is_none() && text.contains(&format!("{{{word}")),
        None => !input.is_empty() && text.contains('{') && !next_is_flag(input),
    };
    if !is_format_argument {
        return Ok(());
    }
    let message =
        format!("a name is not a format string; write `format_args!({text:?}, …)` for it");
    Err(Error::new_spanned(ungroup(input.parse()?), message))
}

fn next_is_flag(input: ParseStream) -> bool {
    let word = input.fork().call(Ident::parse_any);
    word.is_ok_and(|word| Key::from_word(&word.to_string()).is_some_and(Key::is_flag))
}
