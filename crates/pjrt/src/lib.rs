//! The PJRT plugin that makes downhaul a JAX backend. Internal to downhaul: there is no stable API
//! but PJRT's.
//!
//! `abi` holds the C calling convention and the table of calls. Each call is an ordinary function
//! in the file of the object that it concerns. The `python` crate links all this into its library.
//!
//! Everything is synchronous: a program has finished when `execute` returns.

#![allow(unsafe_code)]

mod abi;
mod analysis;
mod assignment;
mod attribute;
mod buffer;
mod client;
mod compile;
mod counters;
mod device;
mod disk;
mod element;
mod error;
mod event;
mod executable;
mod execute;
mod explain;
mod ffi;
mod foreign;
mod fork;
mod host;
mod layout;
mod memory;
mod mpi;
mod profiler;
mod program;
mod settings;
mod shardings;
mod transfer;
mod walk;

use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use counters::counts;
pub use explain::explaining;
pub use ffi::{Target, register_target, register_type};
pub use host::{CallbackKind, Host, Slots, set_host};
pub use mpi::leave;

/// The table of the plugin's calls, by which PJRT finds everything else.
#[unsafe(no_mangle)]
pub extern "C" fn GetPjrtApi() -> *const c_void {
    (&raw const abi::API).cast()
}

/// No lock here guards state that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
