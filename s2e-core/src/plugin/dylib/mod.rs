//! Plugins in dynamic libraries.
//!
//! Rust has no stable ABI, and a dylib has its own allocator and its own table of terms. So the two sides share only
//! the `#[repr(C)]` tables of [`abi`], and neither frees what the other allocated. The events that come once for each
//! block, instruction or access cross as plain C values. All else is encoded with bincode, and terms are rebuilt on the
//! other side.

#![allow(unsafe_code)]

pub mod abi;
mod export;
mod load;
mod serve;
mod wire;

pub use export::Create;
pub use load::load;

/// Makes a crate with `crate-type = ["cdylib"]` a plugin that `--plugin PATH` can load.
///
/// Its argument makes the plugin from its options: a function or closure from `&mut` [`Options`](crate::plugin::Options)
/// to a [`PluginResult`](crate::plugin::PluginResult) of the plugin.
///
/// ```
/// struct Quiet;
///
/// impl s2e_core::Plugin for Quiet {}
///
/// s2e_core::export_plugin!(|_options| Ok(Quiet));
/// ```
#[macro_export]
macro_rules! export_plugin {
    ($create:expr) => {
        const _: () = {
            use $crate::plugin::dylib::abi::PluginTable;

            struct Exported;

            impl $crate::plugin::dylib::Create for Exported {
                fn create(
                    options: &mut $crate::plugin::Options,
                ) -> $crate::plugin::PluginResult<Box<dyn $crate::Plugin>> {
                    let create: fn(&mut $crate::plugin::Options) -> $crate::plugin::PluginResult<_> = $create;
                    Ok(Box::new(create(options)?))
                }
            }

            #[allow(unsafe_code)]
            #[unsafe(no_mangle)]
            static S2E_PLUGIN: PluginTable = PluginTable::of::<Exported>();
        };
    };
}
