//! An expression that the user gives as a name, or as the value of a key or a field.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::ToTokens;
use syn::parse::ParseStream;
use syn::{Error, Expr, ExprLit, Lit, Result, Token};

use crate::fragment::{rejoin, ungroup};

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

    pub(crate) fn parse_with_tree(input: ParseStream) -> Result<(Self, Expr)> {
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

    /// The variable, if the expression is nothing more.
    pub(crate) fn as_variable(&self) -> Option<Ident> {
        match syn::parse2(self.tokens.clone()).map(ungroup) {
            Ok(Expr::Path(variable)) if variable.qself.is_none() => {
                variable.path.get_ident().cloned()
            }
            _ => None,
        }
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

/// Takes the comma after an entry of a list, which the last may lack.
pub(crate) fn end_entry(input: ParseStream) -> Result<()> {
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    Ok(())
}

impl ToTokens for Value {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.tokens.to_tokens(tokens);
    }
}
