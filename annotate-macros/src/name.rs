//! Works out what a range is called.

use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::{Path, Type, TypeParamBound};

use crate::args::{Args, Key};
use crate::outline::{Kind, Outline};
use crate::value::{Text, Value};

/// The macro's side of the runtime's `Name`.
pub(crate) enum Name {
    Fixed(Value),
    /// A constant prefix, and a function's name.
    Member(Value, String),
    /// A function that may be a method of a type that the macro cannot see.
    Function(String),
    Dynamic(Value),
}

impl Name {
    pub(crate) fn given(value: Value) -> Self {
        match value.text {
            Text::Dynamic => Self::Dynamic(value),
            Text::Literal(_) | Text::Constant => Self::Fixed(value),
        }
    }

    pub(crate) fn of_function(ident: &Ident, own: &Args, inherited: Option<&Args>) -> Self {
        if let Some(value) = own.get(Key::Name) {
            return Self::given(value.clone());
        }
        let function = ident.unraw().to_string();
        match inherited.map(|args| args.get(Key::Name)) {
            None => Self::Function(function),
            Some(None) => Self::Fixed(Value::literal(function)),
            Some(Some(Value {
                text: Text::Literal(prefix),
                ..
            })) => Self::Fixed(Value::literal(format!("{prefix}::{function}"))),
            Some(Some(prefix)) => Self::Member(prefix.clone(), function),
        }
    }
}

/// What the names of the methods in an impl block or a trait begin with.
pub(crate) fn prefix(container: &Outline) -> Option<String> {
    if container.kind == Kind::Trait {
        return Some(container.name()?.unraw().to_string());
    }
    let header = container.impl_header()?;
    // The `T` of a blanket impl names no type.
    let is_parameter = |path: &Path| {
        header
            .generics
            .type_params()
            .any(|it| path.is_ident(&it.ident))
    };
    let of_type = type_path(&header.self_ty).filter(|path| !is_parameter(path));
    let path = of_type.or(header.trait_.as_ref().map(|(path, _)| path))?;
    Some(path.segments.last()?.ident.unraw().to_string())
}

fn type_path(ty: &Type) -> Option<&Path> {
    match ty {
        Type::Path(named) => Some(&named.path),
        Type::Group(inner) => type_path(&inner.elem),
        Type::Paren(inner) => type_path(&inner.elem),
        Type::Reference(inner) => type_path(&inner.elem),
        Type::TraitObject(object) => object.bounds.iter().find_map(|bound| match bound {
            TypeParamBound::Trait(bound) => Some(&bound.path),
            _ => None,
        }),
        _ => None,
    }
}
