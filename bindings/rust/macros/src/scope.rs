//! Rewrites a function so that all it does is inside a scope.
//!
//! A guard on the first line is not enough. Parameters are dropped after every local variable, and
//! before edition 2024 so are the temporaries of the last expression: each would be freed unseen.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    FnArg, Ident, ItemFn, Pat, PatType, ReceiverKind, ReturnType, Signature, Type, parse_quote,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Nonblocking,
    Disabled,
}

impl Scope {
    /// `rtsan` is the path of that crate.
    pub fn wrap(self, function: &mut ItemFn, rtsan: &TokenStream) {
        let ItemFn { sig, block, .. } = function;
        let parameters = move_parameters(sig);
        // Unlike a block, a match arm drops its temporaries in every edition.
        let body = quote!(#parameters match () { () => #block });

        let guard = Ident::new("_scope", Span::mixed_site());
        let enter = match self {
            Self::Nonblocking => quote!(let #guard = #rtsan::NonblockingScope::enter();),
            Self::Disabled => quote!(let #guard = #rtsan::DisabledScope::enter();),
        };
        let (hint, receiver) = (return_type_hint(sig), capture_receiver(sig));
        let wrapped = if sig.asyncness.is_some() {
            let nonblocking = self == Self::Nonblocking;
            let future = quote!(async move { #hint #receiver #body });
            quote!(#rtsan::__private::each_poll::<#nonblocking, _>(#future).await)
        } else if receiver.is_some() {
            quote!(#enter #rtsan::__private::call_once(move || { #hint #receiver #body }))
        } else {
            quote!(#enter #body)
        };
        block.stmts = vec![syn::Stmt::Expr(syn::Expr::Verbatim(wrapped), None)];
    }
}

/// Statements that move each parameter into a local variable, keeping the order of their drops.
fn move_parameters(signature: &mut Signature) -> TokenStream {
    let mut statements = TokenStream::new();
    for (index, parameter) in signature.inputs.iter_mut().enumerate() {
        let FnArg::Typed(PatType { attrs, pat, ty, .. }) = parameter else { continue };
        if matches!(**ty, Type::Reference(_) | Type::Ptr(_)) {
            continue;
        }
        let name = match &**pat {
            Pat::Ident(plain) if plain.by_ref.is_none() && plain.subpat.is_none() => {
                // The name stays in the signature, where documentation shows it.
                let name = plain.ident.clone();
                statements.extend(quote!(#(#attrs)* let #pat = #name;));
                name
            }
            _ => {
                // The first variable owns whatever the pattern leaves.
                let name = format_ident!("_argument{index}", span = Span::mixed_site());
                statements.extend(quote! {
                    #(#attrs)* let mut #name = #name;
                    #(#attrs)* let #pat = #name;
                });
                name
            }
        };
        **pat = parse_quote!(#name);
        // An `expect` can now be met only by the variable.
        attrs.retain(|attribute| !attribute.path().is_ident("expect"));
    }
    statements
}

/// An owned `self` cannot be rebound, but this makes a `move` closure or block take all of it.
fn capture_receiver(signature: &Signature) -> Option<TokenStream> {
    let receiver = signature.receiver()?;
    let (attributes, name) = (&receiver.attrs, receiver.self_token);
    let is_borrowed = match &receiver.kind {
        ReceiverKind::Reference(..) => true,
        ReceiverKind::Typed(_, ty) => matches!(**ty, Type::Reference(_)),
        _ => false,
    };
    (!is_borrowed).then(|| quote!(#(#attributes)* let _ = &#name;))
}

/// A `return` that never runs. It gives a closure or `async` block the function's return type,
/// which `?` and coercions need.
fn return_type_hint(signature: &Signature) -> Option<TokenStream> {
    struct InferOpaque;
    impl VisitMut for InferOpaque {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::ImplTrait(_) => *ty = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, ty),
            }
        }
    }

    let mut ty = match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)) => return None,
        ReturnType::Type(_, ty) => (**ty).clone(),
    };
    InferOpaque.visit_type_mut(&mut ty);
    let never = Ident::new("never", Span::mixed_site());
    Some(quote! {
        if let ::core::option::Option::Some(#never) = ::core::option::Option::None::<#ty> {
            return #never;
        }
    })
}
