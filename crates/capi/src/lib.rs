//! The C API. `include/downhaul.h` is its contract; the Rust side is internal, with no stable API.
//!
//! No panic leaves a function here, and whatever can be checked about a pointer is.

#![allow(unsafe_code)]
#![expect(clippy::missing_safety_doc, reason = "the header says what each function requires")]

mod arguments;
mod program;
mod tensors;

use std::ffi::{CStr, CString, c_char};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use downhaul::CompiledProgram;

use self::arguments::{Buffer, Few, array, path, refuse_overlap};
use self::program::{Parameter, Program};
use self::tensors::{Results, Shaped};

/// A `downhaul_error`.
pub struct Failure(CString);

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
type Status = Option<Box<Failure>>;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn downhaul_load(
    file: *const c_char,
    weights: *const c_char,
    threads: usize,
    program: *mut *mut Program,
) -> Status {
    // SAFETY: the header requires strings, and a place for the program.
    unsafe {
        let open = || Ok(CompiledProgram::open(path(file).ok_or("`path` is NULL")?)?);
        load(open, weights, threads, program)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn downhaul_load_bytes(
    data: *const u8,
    bytes: usize,
    weights: *const c_char,
    threads: usize,
    program: *mut *mut Program,
) -> Status {
    // SAFETY: the header requires that many bytes, a string, and a place for the program.
    unsafe {
        let open = || Ok(CompiledProgram::from_bytes(array("data", data, bytes)?)?);
        load(open, weights, threads, program)
    }
}

unsafe fn load(
    open: impl FnOnce() -> Outcome<CompiledProgram>,
    weights: *const c_char,
    threads: usize,
    place: *mut *mut Program,
) -> Status {
    guarded(|| {
        if place.is_null() {
            return Err("`program` is NULL".into());
        }
        // SAFETY: the place can be written, and `weights` is a string or NULL.
        unsafe {
            place.write(ptr::null_mut());
            place.write(Box::into_raw(Box::new(Program::load(open()?, path(weights), threads)?)));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn downhaul_verify_weights(program: Option<&Program>) -> Status {
    guarded(|| Ok(program.ok_or("`program` is NULL")?.compiled.verify_weights()?))
}

#[unsafe(no_mangle)]
pub extern "C" fn downhaul_seed(program: Option<&mut Program>, seed: u64) -> Status {
    guarded(|| program.ok_or("`program` is NULL")?.seed(seed))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn downhaul_inputs(
    program: Option<&Program>,
    parameters: *mut *const Parameter,
) -> usize {
    // SAFETY: the header requires a place for the array.
    unsafe { list(program.map_or(&[], |program| &program.inputs), parameters) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn downhaul_outputs(
    program: Option<&Program>,
    parameters: *mut *const Parameter,
) -> usize {
    // SAFETY: the header requires a place for the array.
    unsafe { list(program.map_or(&[], |program| &program.outputs), parameters) }
}

#[unsafe(no_mangle)]
pub extern "C" fn downhaul_dimension_name(
    program: Option<&Program>,
    parameter: Option<&Parameter>,
    axis: usize,
) -> *const c_char {
    program
        .and_then(|program| program.dimension_name(parameter?, axis))
        .map_or(ptr::null(), CStr::as_ptr)
}

unsafe fn list<T>(items: &[T], place: *mut *const T) -> usize {
    if !place.is_null() {
        // SAFETY: the place can be written.
        unsafe { place.write(items.as_ptr()) };
    }
    items.len()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn downhaul_run(
    program: Option<&Program>,
    inputs: *const Buffer,
    input_count: usize,
    outputs: *const Buffer,
    output_count: usize,
) -> Status {
    // SAFETY: the header requires arrays and buffers of the given sizes, and no output is borrowed
    // before it is known to overlap nothing.
    guarded(|| unsafe {
        let executable = &program.ok_or("`program` is NULL")?.executable;
        let inputs = array("inputs", inputs, input_count)?;
        let outputs = array("outputs", outputs, output_count)?;
        refuse_overlap(inputs, outputs)?;
        let inputs: Few<_> = inputs.iter().map(|input| input.bytes()).collect::<Outcome<_>>()?;
        let mut outputs: Few<_> =
            outputs.iter().map(|output| output.bytes_mut()).collect::<Outcome<_>>()?;
        Ok(executable.run_buffers(&inputs, &mut outputs)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn downhaul_run_tensors(
    program: Option<&Program>,
    inputs: *const Shaped,
    input_count: usize,
    results: *mut *mut Results,
) -> Status {
    guarded(|| {
        if results.is_null() {
            return Err("`results` is NULL".into());
        }
        // SAFETY: the header requires a place for the results, and arrays of the given sizes.
        unsafe {
            results.write(ptr::null_mut());
            let executable = &program.ok_or("`program` is NULL")?.executable;
            let made = Results::of_run(executable, array("inputs", inputs, input_count)?)?;
            results.write(Box::into_raw(Box::new(made)));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn downhaul_results_tensors(
    results: Option<&Results>,
    tensors: *mut *const Shaped,
) -> usize {
    // SAFETY: the header requires a place for the array.
    unsafe { list(results.map_or(&[], |results| &results.listed), tensors) }
}

#[unsafe(no_mangle)]
pub extern "C" fn downhaul_results_free(_: Option<Box<Results>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn downhaul_program_free(program: Option<Box<Program>>) {
    guarded(|| {
        drop(program);
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn downhaul_error_message(error: Option<&Failure>) -> *const c_char {
    error.map_or(c"there is no error", |error| &error.0).as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn downhaul_error_free(_: Status) {}

#[unsafe(no_mangle)]
pub extern "C" fn downhaul_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

fn guarded(work: impl FnOnce() -> Outcome) -> Status {
    let message = match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => outcome.err()?.to_string(),
        Err(_) => "downhaul has a bug: it panicked, and has said where on standard error".into(),
    };
    Some(Box::new(Failure(c_string(&message))))
}

/// A zero inside a name would end it early, so it is spelled out.
fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}
