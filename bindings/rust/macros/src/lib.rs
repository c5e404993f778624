//! The attributes of the `rtsan` crate. Use them through it.

#![forbid(unsafe_code)]

mod scope;

use std::ffi::CString;

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, ItemFn, parse_quote};

use scope::Scope;

/// Makes a function a real-time context: it must not allocate, lock, sleep or do I/O.
///
/// That includes dropping its arguments. On an `async fn`, each poll is the context.
#[proc_macro_attribute]
pub fn nonblocking(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    expand("nonblocking", arguments.into(), item.into(), |f| {
        Scope::Nonblocking.wrap(f, &our_crate())
    })
    .into()
}

/// Switches checking off in a function and in all that it calls.
///
/// That includes dropping its arguments. On an `async fn`, it covers each poll.
#[proc_macro_attribute]
pub fn no_sanitize_realtime(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    expand("no_sanitize_realtime", arguments.into(), item.into(), |f| {
        Scope::Disabled.wrap(f, &our_crate())
    })
    .into()
}

/// Makes it a violation to call this function from a real-time context.
///
/// On an `async fn`, the first poll is the call.
#[proc_macro_attribute]
pub fn blocking(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    expand("blocking", arguments.into(), item.into(), notify_first).into()
}

/// The path of the `rtsan` crate, which the user's manifest may have renamed.
fn our_crate() -> TokenStream {
    let name = match crate_name("rtsan") {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        // The crate's own examples and tests, or a build without Cargo.
        Ok(FoundCrate::Itself) | Err(_) => format_ident!("rtsan"),
    };
    quote!(::#name)
}

fn notify_first(function: &mut ItemFn) {
    let name = CString::new(function.sig.ident.unraw().to_string());
    let name = Literal::c_string(&name.expect("an identifier has no null byte"));
    let rtsan = our_crate();
    function.block.stmts.insert(0, parse_quote!(#rtsan::notify_blocking_call(#name);));
}

fn expand(
    attribute: &str,
    arguments: TokenStream,
    item: TokenStream,
    change: impl FnOnce(&mut ItemFn),
) -> TokenStream {
    match parse(attribute, arguments, item.clone()) {
        Ok(mut function) => {
            change(&mut function);
            function.into_token_stream()
        }
        // Keeping the item spares the user an error at each use of it.
        Err(error) => TokenStream::from_iter([error.into_compile_error(), item]),
    }
}

fn parse(attribute: &str, arguments: TokenStream, item: TokenStream) -> syn::Result<ItemFn> {
    let misuse = |at: &dyn ToTokens, problem: &str| {
        Error::new_spanned(at, format!("`#[rtsan::{attribute}]` {problem}"))
    };
    if !arguments.is_empty() {
        return Err(misuse(&arguments, "takes no arguments"));
    }
    let function: ItemFn = syn::parse2(item)
        .map_err(|_| misuse(&arguments, "applies only to a function that has a body"))?;
    match function.sig.constness {
        Some(word) => Err(misuse(&word, "cannot apply to a `const fn`: mark its caller instead")),
        None => Ok(function),
    }
}
