//! The code behind the targets of custom calls.

use std::sync::LazyLock;

use downhaul_calls::{Handlers, Keys};

use crate::Options;

impl Options {
    /// The built-in handlers, and the caller's in their place or beside them.
    pub(crate) fn all_handlers(&self) -> Handlers {
        static BUILT_IN: LazyLock<Handlers> = LazyLock::new(|| {
            let handlers = downhaul_runtime::builtin_targets();
            #[cfg(feature = "compiler")]
            let handlers = handlers.and(&downhaul_reference::host_targets());
            #[cfg(feature = "linalg")]
            let handlers = handlers.and(&super::lapack::targets());
            handlers
        });
        let (mut handlers, keys) = (BUILT_IN.clone(), Keys::new(self.seed));
        handlers.insert(Keys::TARGET, move |call| keys.handle(call));
        handlers.and(&self.handlers)
    }
}
