//! The generated bindings, and the slot that holds an instance's state. Only the export macros use them.

use std::{any::Any, cell::RefCell};

macro_rules! world {
    ($module:ident, $world:literal, $export:literal, $path:literal) => {
        #[allow(missing_docs, clippy::undocumented_unsafe_blocks, reason = "generated code")]
        pub mod $module {
            wit_bindgen::generate!({
                world: $world,
                pub_export_macro: true,
                export_macro_name: $export,
                default_bindings_module: $path,
                additional_derives: [PartialEq],
            });
        }
    };
}

world!(adapter, "adapter", "export_adapter_bindings", "::oda_guest::bindings::adapter");
world!(check, "check", "export_check_bindings", "::oda_guest::bindings::check");
world!(profile, "profile", "export_profile_bindings", "::oda_guest::bindings::profile");
world!(tool, "tool", "export_tool_bindings", "::oda_guest::bindings::tool");

/// State that lasts between calls. Rust has no generic statics, so the type is erased.
pub(crate) struct Slot(RefCell<Option<Box<dyn Any>>>);

impl Slot {
    pub(crate) const fn new() -> Self {
        Self(RefCell::new(None))
    }

    pub(crate) fn set<T: Any>(&self, state: T) {
        self.0.replace(Some(Box::new(state)));
    }

    pub(crate) fn with<T: Any, R>(&self, act: impl FnOnce(&mut T) -> R) -> R {
        let mut state = self.0.borrow_mut();
        act(state.as_mut().and_then(|state| state.downcast_mut()).expect("the host keeps the world's calling order"))
    }
}

/// Exports `$plugin` through the glue type `$glue`. Native builds, such as unit tests, export nothing.
#[doc(hidden)]
#[macro_export]
macro_rules! export_world {
    ($world:ident, $bindings:ident, $plugin:ty) => {
        const _: () = {
            type Exported = $crate::$world::Glue<$plugin>;
            #[cfg(target_family = "wasm")]
    $crate::bindings::$world::$bindings!(Exported with_types_in $crate::bindings::$world);
            // Without a use, a native build would find the whole plugin dead.
            #[cfg(not(target_family = "wasm"))]
            #[used]
            static EXPORTED: usize = size_of::<Exported>();
        };
    };
}
