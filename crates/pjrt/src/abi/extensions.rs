//! The extensions of the API that we have, each a table of its own that points to the next.

use std::ffi::c_void;
use std::ptr;

use super::{Call, calls, destroy};
use crate::layout::{self, Layout};
use crate::{buffer, executable, foreign, profiler};

#[repr(C)]
pub struct Extension<Table> {
    size: usize,
    kind: i32,
    next: *const c_void,
    table: Table,
}

// SAFETY: an extension is never written, and points only to others.
unsafe impl<Table> Sync for Extension<Table> {}

impl<Table> Extension<Table> {
    const fn new(kind: i32, next: *const c_void, table: Table) -> Self {
        Self { size: size_of::<Self>(), kind, next, table }
    }
}

pub static FFI: Extension<[Call; 3]> = Extension::new(
    5,
    (&raw const LAYOUTS).cast(),
    calls! { "PJRT_FFI_":
        Type_Register,
        UserData_Add = foreign::attach,
        Register_Handler,
    },
);

static LAYOUTS: Extension<[Call; 7]> = Extension::new(
    4,
    (&raw const SHARDINGS).cast(),
    calls! { "PJRT_Layouts_":
        MemoryLayout_Destroy = destroy::<Layout>,
        MemoryLayout_Serialize = layout::serialize,
        Client_GetDefaultLayout = layout::default,
        Buffer_MemoryLayout = buffer::layout,
        Topology_GetDefaultLayout,
        Executable_GetOutputLayouts = executable::output_layouts,
        Executable_GetParameterLayouts = executable::input_layouts,
    },
);

static SHARDINGS: Extension<[Call; 2]> = Extension::new(
    19,
    (&raw const PROFILER).cast(),
    calls! { "PJRT_Shardings_":
        Executable_ParameterShardings = executable::input_shardings,
        Executable_OutputShardings = executable::output_shardings,
    },
);

#[repr(C)]
struct Profiler {
    api: &'static profiler::Api,
    /// Used only where the extension is attached to a call's arguments.
    context: i64,
}

static PROFILER: Extension<Profiler> =
    Extension::new(1, ptr::null(), Profiler { api: &profiler::API, context: 0 });
