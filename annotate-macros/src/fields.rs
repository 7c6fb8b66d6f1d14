//! The list in `fields(…)` and in `record!`.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned, ToTokens};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Error, Result, Token};

use crate::value::{end_entry, Value};

const MAX_FIELDS: usize = 16;
const MAX_NAME_BYTES: usize = 255;
/// The formats' own arguments. `annotate-trace` has the same list, for the `tracing` layer.
const RESERVED: &[&str] = &["payload", "category", "source", "unfinished"];
const RESERVED_PREFIX: &str = "annotate_";

#[derive(Clone)]
struct Field {
    name: Ident,
    format: Format,
    value: Value,
}

#[derive(Clone, Copy)]
enum Format {
    AsItIs,
    Display,
    Debug,
}

/// A checked list of fields. It prints as it is parsed.
#[derive(Clone)]
pub(crate) struct Fields(Vec<Field>);

impl Fields {
    pub(crate) fn parse(input: ParseStream) -> Result<Self> {
        let mut fields: Vec<Field> = Vec::new();
        while !input.is_empty() {
            let field = Field::parse(input)?;
            field.check_after(&fields)?;
            fields.push(field);
            end_entry(input)?;
        }
        Ok(Self(fields))
    }

    /// For each field, the statement that adds it to `keys`.
    pub(crate) fn statements<'a>(
        &'a self,
        keys: &'a Ident,
    ) -> impl Iterator<Item = TokenStream> + 'a {
        self.0.iter().map(move |field| {
            let (name, value) = (field.name.unraw().to_string(), &field.value);
            // Placed at the value, so that the compiler points there if its type does not fit.
            let span = keys.span().located_at(value.span());
            let borrowed = quote_spanned!(span=> &(#value));
            match field.format {
                Format::AsItIs => quote!(#keys.field(#name, #borrowed);),
                Format::Display => quote!(#keys.display_field(#name, #borrowed);),
                Format::Debug => quote!(#keys.debug_field(#name, #borrowed);),
            }
        })
    }
}

impl ToTokens for Fields {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        for Field {
            name,
            format,
            value,
        } in &self.0
        {
            tokens.extend(match format {
                Format::AsItIs => quote!(#name = #value,),
                Format::Display => quote!(#name = % #value,),
                Format::Debug => quote!(#name = ? #value,),
            });
        }
    }
}

impl Field {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut name = None;
        if input.peek(Ident::peek_any) && input.peek2(Token![=]) && !input.peek2(Token![==]) {
            name = Some(input.call(Ident::parse_any)?);
            input.parse::<Token![=]>()?;
        }
        let format = if input.parse::<Option<Token![%]>>()?.is_some() {
            Format::Display
        } else if input.parse::<Option<Token![?]>>()?.is_some() {
            Format::Debug
        } else {
            Format::AsItIs
        };
        if let Some(name) = name
            .as_ref()
            .filter(|_| input.is_empty() || input.peek(Token![,]))
        {
            let message = format!("the field `{name}` needs a value: `{name} = …`");
            return Err(Error::new(name.span(), message));
        }
        let value = Value::parse(input)?;
        match name.or_else(|| value.as_variable()) {
            Some(name) => Ok(Self {
                name,
                format,
                value,
            }),
            None => {
                let message = "a field is a variable, or one word and a value: `id = request.id`";
                Err(Error::new_spanned(value, message))
            }
        }
    }

    fn check_after(&self, earlier: &[Self]) -> Result<()> {
        let name = self.name.unraw().to_string();
        let problem = if RESERVED.contains(&&*name) || name.starts_with(RESERVED_PREFIX) {
            format!("traces use the name `{name}` themselves; call the field something else")
        } else if name.len() > MAX_NAME_BYTES {
            format!("a field's name has at most {MAX_NAME_BYTES} bytes")
        } else if earlier.iter().any(|other| other.name.unraw() == name) {
            format!("the field `{name}` is given twice; remove one")
        } else if earlier.len() == MAX_FIELDS {
            format!("this field is one too many: a list has at most {MAX_FIELDS}")
        } else {
            return Ok(());
        };
        Err(Error::new(self.name.span(), problem))
    }
}
