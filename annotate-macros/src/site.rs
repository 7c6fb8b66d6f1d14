//! Generates the static that describes one place in the source, and the call into the runtime.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use crate::args::{Args, Key};
use crate::name::Name;

/// Whether the `annotate-core` that the expansion calls has its runtime.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Build {
    Enabled,
    /// Neither `polls` nor a key may leave a mark on the layout of a future.
    Disabled,
}

pub(crate) struct Site<'a> {
    args: &'a Args,
    /// The path of `__private`.
    pub(crate) private: TokenStream,
    build: Build,
    name: Name,
    /// The token that gives the file and the line. Without one they are the macro call's.
    origin: Option<Span>,
}

/// A variable that the user's code can neither see nor be captured by.
pub(crate) fn local(name: &str) -> Ident {
    format_ident!("__annotate_{name}", span = Span::mixed_site())
}

/// The closure whose `body` fills in `local("keys")`.
pub(crate) fn closure_over_keys(
    body: &TokenStream,
    private: &TokenStream,
    build: Build,
) -> TokenStream {
    let keys = local("keys");
    match build {
        Build::Enabled => quote!(|#keys| #body),
        // A future stores whatever was once borrowed, even under `if false`, but not in a dead arm.
        Build::Disabled => {
            // Coverage would count an empty body elsewhere as a function that never ran.
            let nothing = quote_spanned!(body.span()=> {});
            quote!({ match () { () => {} _ => #private::check_keys(|#keys| #body) }; |_| #nothing })
        }
    }
}

impl<'a> Site<'a> {
    pub(crate) fn new(name: Name, args: &'a Args, origin: Option<Span>, build: Build) -> Self {
        Self {
            args,
            private: args.private_path(),
            build,
            name,
            origin,
        }
    }

    /// Statements that open a range until the end of their block, and bind it to `local("range")`.
    pub(crate) fn guard(&self, method: &str) -> TokenStream {
        let private = &self.private;
        let capture = self.args.has(Key::Capture).then(|| {
            let capture = local("capture");
            quote!(let #capture = #private::capture();)
        });
        let (range, call) = (local("range"), self.call(method));
        let bind = self.args.get(Key::Bind).map(|variable| {
            let id_of = format_ident!("id_of_{method}");
            quote!(let #variable = #private::#id_of(&#range);)
        });
        quote!(#capture let #range = #call; #bind)
    }

    /// A call of the runtime's `Site::method`, or of `method_with` if some key needs evaluating.
    pub(crate) fn call(&self, method: &str) -> TokenStream {
        match self.keys_closure() {
            Some(closure) => self.invoke(&format!("{method}_with"), Some(closure)),
            None => self.invoke(method, None),
        }
    }

    pub(crate) fn counter(&self) -> TokenStream {
        self.invoke("counter", self.keys_closure())
    }

    fn invoke(&self, method: &str, closure: Option<TokenStream>) -> TokenStream {
        let (private, reference) = (&self.private, self.static_reference());
        let method = Ident::new(method, Span::call_site());
        quote!(#private::Site::#method(#reference, #closure))
    }

    /// The closure that evaluates the keys that are not constant, if there are any.
    fn keys_closure(&self) -> Option<TokenStream> {
        let keys = local("keys");
        let mut calls = Vec::new();
        let mut span = Span::call_site();
        if let Name::Dynamic(name) = &self.name {
            // Placed at the name, so that the compiler points there if it is not `Display`.
            // So is the closure's body, or coverage would count the name as code within it.
            span = span.located_at(name.span());
            let borrowed = quote_spanned!(span=> &(#name));
            calls.push(if name.is_format_args() {
                let private = &self.private;
                quote!({
                    use #private::OtherFormatted as _;
                    #private::Formatted(#borrowed).write_to(#keys);
                })
            } else {
                quote!(#keys.name(#borrowed);)
            });
        }
        if let Some(payload) = self.args.get(Key::Payload) {
            calls.push(quote!(#keys.payload(#payload);));
        }
        if let Some(stream) = self.args.get(Key::Stream) {
            calls.push(quote!(#keys.stream(#stream);));
        }
        if let Some(parent) = self.args.get(Key::Parent) {
            let private = &self.private;
            calls.push(quote!(#private::parent(#keys, #parent);));
        }
        calls.extend(
            self.args
                .fields()
                .into_iter()
                .flat_map(|fields| fields.statements(&keys)),
        );
        let body = quote_spanned!(span=> { #(#calls)* });
        (!calls.is_empty()).then(|| closure_over_keys(&body, &self.private, self.build))
    }

    /// The static, in a block that hides the static's name from the user's code.
    fn static_reference(&self) -> TokenStream {
        let private = &self.private;
        let mut probe = None;
        let name = match &self.name {
            Name::Fixed(name) => quote!(Fixed(#name)),
            Name::Member(prefix, function) => quote!(Member(#prefix, #function)),
            Name::Function(function) => {
                probe = Some(quote!(
                    enum __AnnotateProbe {}
                ));
                quote!(Function(#function, #private::type_name::<__AnnotateProbe>))
            }
            Name::Dynamic(_) => quote!(Dynamic),
        };
        let domain = match self.args.get(Key::Domain) {
            Some(domain) => quote!(#domain),
            None => quote!("default"),
        };
        let location = match self.origin.map(Span::unwrap) {
            Some(span) => {
                let (file, line) = (span.file(), u32::try_from(span.line()).unwrap_or(0));
                quote!(#file, #line)
            }
            None => quote!(#private::file!(), #private::line!()),
        };
        let color = self.args.get(Key::Color).map(|rgb| quote!(.color(#rgb)));
        let category = self
            .args
            .get(Key::Category)
            .map(|text| quote!(.category(#text)));
        quote!({
            #probe
            static __ANNOTATE_SITE: #private::Site = #private::Site::new(
                #private::Name::#name, #domain, #private::module_path!(), #location
            ) #color #category;
            &__ANNOTATE_SITE
        })
    }
}
