//! The keys: their syntax, and which of them each place takes.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, ToTokens};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{parenthesized, token, Error, Expr, Result, Token};

use crate::fields::Fields;
use crate::fragment::ungroup;
use crate::skip::SkippedKinds;
use crate::value::{end_entry, Text, Value};
use crate::{color, spelling};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Key {
    Domain,
    Name,
    Color,
    Category,
    Payload,
    Stream,
    Fields,
    Parent,
    Bind,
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
            Self::Fields => "fields",
            Self::Parent => "parent",
            Self::Bind => "bind",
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
        Key::Fields, Key::Parent, Key::Bind, Key::Capture, Key::Polls, Key::Skip, Key::Crate,
    ] };
    pub(crate) const IMPL: Self = Self { noun: "an impl block", keys: &[
        Key::Domain, Key::Name, Key::Color, Key::Category, Key::Polls, Key::Skip, Key::Crate,
    ] };
    pub(crate) const TRAIT: Self = Self { noun: "a trait", ..Self::IMPL };
    pub(crate) const MODULE: Self = Self { noun: "a module", keys: &[
        Key::Domain, Key::Color, Key::Category, Key::Polls, Key::Skip, Key::Crate,
    ] };
    pub(crate) const EVENT: Self = Self { noun: "this macro", keys: &[
        Key::Domain, Key::Color, Key::Category, Key::Payload, Key::Stream, Key::Fields, Key::Parent,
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

#[derive(Clone)]
struct Entry {
    key: Key,
    span: Span,
    setting: Setting,
}

/// What follows a key.
#[derive(Clone)]
enum Setting {
    Flag,
    Value(Value),
    Fields(Fields),
    Skipped(SkippedKinds),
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
            let setting = parse_setting(input, key, span, place)?;
            end_entry(input)?;
            if let (Key::Name, Setting::Value(name)) = (key, &setting) {
                refuse_format_arguments(name, input)?;
            }
            args.0.push(Entry { key, span, setting });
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
        match &self.entry(key)?.setting {
            Setting::Value(value) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn fields(&self) -> Option<&Fields> {
        match &self.entry(Key::Fields)?.setting {
            Setting::Fields(fields) => Some(fields),
            _ => None,
        }
    }

    /// Whether there is a `skip` with no list.
    pub(crate) fn skips_all(&self) -> bool {
        self.has(Key::Skip) && self.skipped_kinds().is_none()
    }

    pub(crate) fn skipped_kinds(&self) -> Option<SkippedKinds> {
        match self.entry(Key::Skip)?.setting {
            Setting::Skipped(kinds) => Some(kinds),
            _ => None,
        }
    }

    pub(crate) fn span(&self, key: Key) -> Option<Span> {
        self.entry(key).map(|entry| entry.span)
    }

    pub(crate) fn set(&mut self, key: Key, value: Value) {
        self.replace(key, Some(Setting::Value(value)));
    }

    pub(crate) fn set_skips_all(&mut self, skips_all: bool) {
        self.replace(Key::Skip, skips_all.then_some(Setting::Flag));
    }

    pub(crate) fn set_skipped_kinds(&mut self, kinds: SkippedKinds) {
        let any = kinds.inline || kinds.private;
        self.replace(Key::Skip, any.then_some(Setting::Skipped(kinds)));
    }

    fn replace(&mut self, key: Key, setting: Option<Setting>) {
        let span = Span::call_site();
        self.0.retain(|entry| entry.key != key);
        self.0
            .extend(setting.map(|setting| Entry { key, span, setting }));
    }

    /// These keys, and the others from the enclosing block. A block's `name` is only a
    /// prefix, and its bare `skip` gives way to a member's own attribute, so neither is taken.
    pub(crate) fn inherit(mut self, inherited: Option<&Self>) -> Self {
        for entry in inherited.iter().flat_map(|args| &args.0) {
            let stays_outside = matches!(
                (entry.key, &entry.setting),
                (Key::Name, _) | (Key::Skip, Setting::Flag)
            );
            if !stays_outside && !self.has(entry.key) {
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
        for Entry { key, span, setting } in &self.0 {
            let word = Ident::new(key.word(), *span);
            tokens.extend(match setting {
                Setting::Flag => quote!(#word,),
                Setting::Value(value) => quote!(#word = #value,),
                Setting::Fields(fields) => quote!(#word(#fields),),
                Setting::Skipped(kinds) => quote!(#word(#kinds),),
            });
        }
    }
}

/// Parses and checks whatever follows `key`.
fn parse_setting(input: ParseStream, key: Key, span: Span, place: &Place) -> Result<Setting> {
    let word = key.word();
    let refuse = |message: &str| Err(Error::new(span, message));
    let list;
    match (key, input.peek(token::Paren)) {
        (Key::Fields, true) => {
            parenthesized!(list in input);
            return Fields::parse(&list).map(Setting::Fields);
        }
        (Key::Fields, false) => {
            return refuse("`fields` takes a list: `fields(id, size = text.len())`")
        }
        (Key::Skip, true) if place.keys.contains(&Key::Fields) => {
            return refuse("`skip(…)` leaves members out of a block; a function's parameters are recorded only if `fields(…)` names them");
        }
        (Key::Skip, true) => {
            parenthesized!(list in input);
            return SkippedKinds::parse(&list).map(Setting::Skipped);
        }
        _ => {}
    }
    let has_sign = input.parse::<Option<Token![=]>>()?.is_some();
    let at_end = input.is_empty() || input.peek(Token![,]);
    match (key.is_flag(), has_sign) {
        (true, true) => refuse(&format!("`{word}` is a flag; write it with no value")),
        (true, false) => Ok(Setting::Flag),
        (false, true) if !at_end => parse_value(input, key).map(Setting::Value),
        (false, _) => refuse(&format!("`{word}` needs a value: `{word} = …`")),
    }
}

fn parse_value(input: ParseStream, key: Key) -> Result<Value> {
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
        (Key::Bind, ..) if value.as_variable().is_none() => {
            refuse("`bind` takes the name of a new variable, as in `bind = this`")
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
        None => !input.is_empty() && text.contains('{') && !next_is_bare_key(input),
    };
    if !is_format_argument {
        return Ok(());
    }
    let message =
        format!("a name is not a format string; write `format_args!({text:?}, …)` for it");
    Err(Error::new_spanned(ungroup(input.parse()?), message))
}

/// Whether a key comes next that needs no `=`.
fn next_is_bare_key(input: ParseStream) -> bool {
    let word = input.fork().call(Ident::parse_any);
    word.is_ok_and(|word| {
        Key::from_word(&word.to_string()).is_some_and(|key| key.is_flag() || key == Key::Fields)
    })
}
