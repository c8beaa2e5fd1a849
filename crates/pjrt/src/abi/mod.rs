//! PJRT's calling convention: every call takes a pointer to one struct of arguments and results.
//!
//! A handler's parameters are that struct's fields after its header, in order, and each parameter's
//! type knows its own C layout. A handler names only the fields up to the last one that it needs,
//! and none is touched beyond the `struct_size` that the caller gave, so one build serves callers
//! of many versions.

mod extensions;
mod table;

use std::any::Any;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice};

pub use self::table::API;
use crate::error::{Code, Error, Result};

/// How every struct of the API begins.
#[repr(C)]
pub struct Header {
    struct_size: usize,
    extension_start: *const c_void,
}

impl Header {
    pub const fn of<T>() -> Self {
        Self::extended::<T>(ptr::null())
    }

    /// For a struct whose last fields do not count.
    pub const fn sized(struct_size: usize) -> Self {
        Self { struct_size, extension_start: ptr::null() }
    }

    const fn extended<T>(extension_start: *const c_void) -> Self {
        Self { struct_size: size_of::<T>(), extension_start }
    }
}

/// The version of an API.
#[repr(C)]
pub struct Version(Header, i32, i32);

impl Version {
    pub const fn new(major: i32, minor: i32) -> Self {
        Self(Header::of::<Self>(), major, minor)
    }
}

/// The calls that return nothing have this type too: their callers ignore the result.
pub type Call = unsafe extern "C" fn(*mut Header) -> *mut Error;

/// An array of calls, whose names have a prefix. A call without a handler fails with its own name.
macro_rules! calls {
    ($prefix:literal: $($name:ident $(= $handler:expr)?,)*) => {
        [$(calls!(@one concat!($prefix, stringify!($name)) $(, $handler)?)),*]
    };
    (@one $name:expr) => {
        calls!(@one $name, |_: $crate::abi::Skip<0>| $crate::abi::unimplemented($name))
    };
    (@one $name:expr, $handler:expr) => {{
        unsafe extern "C" fn call(arguments: *mut $crate::abi::Header) -> *mut $crate::error::Error {
            let handler = $handler;
            // SAFETY: each handler's parameters are the fields that the API gives its call.
            unsafe { $crate::abi::dispatch($name, arguments, handler) }
        }
        call as $crate::abi::Call
    }};
}
pub(crate) use calls;

pub fn unimplemented(name: &str) -> Result<()> {
    Err(Error::new(Code::Unimplemented, format!("downhaul does not implement {name}")))
}

/// Calls `handler` on the fields of `arguments`. Returns null, or an error that the caller owns.
///
/// # Safety
/// The handler's parameters must match the struct, whose pointers must be valid as PJRT specifies.
pub unsafe fn dispatch<F: Field, H: Handler<F>>(
    name: &str,
    arguments: *mut Header,
    handler: H,
) -> *mut Error {
    let call = || {
        // SAFETY: guaranteed by the caller.
        let fields = unsafe { Fields::of(arguments).next() };
        handler.call(fields.map_err(|problem| Error::invalid(format!("{name}: {problem}")))?)
    };
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    match outcome.unwrap_or_else(|panic| Err(internal_error(name, &*panic))) {
        Ok(()) => ptr::null_mut(),
        Err(error) => Box::into_raw(error),
    }
}

fn internal_error(name: &str, panic: &dyn Any) -> Box<Error> {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let cause = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no cause is known");
    Error::new(Code::Internal, format!("a bug in downhaul stopped {name}: {cause}"))
}

/// A function whose parameters are the tuple `F`.
pub trait Handler<F> {
    fn call(self, fields: F) -> Result<()>;
}

/// What a handler may return.
pub trait Outcome {
    fn into_result(self) -> Result<()>;
}

impl Outcome for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl Outcome for Result<()> {
    fn into_result(self) -> Result<()> {
        self
    }
}

/// Why a struct cannot be read.
pub type Malformed = &'static str;

const NULL: Malformed = "a required pointer is null";

/// A walk over the fields of a C struct.
pub struct Fields {
    start: *mut u8,
    offset: usize,
    size: usize,
}

impl Fields {
    /// # Safety
    /// `header` must begin a struct of the size that it states.
    unsafe fn of(header: *mut Header) -> Self {
        // SAFETY: guaranteed by the caller.
        let size = unsafe { (*header).struct_size };
        Self { start: header.cast(), offset: size_of::<Header>(), size }
    }

    /// # Safety
    /// The struct must continue with the C form of `F`.
    pub unsafe fn next<F: Field>(&mut self) -> Result<F, Malformed> {
        // SAFETY: guaranteed by the caller.
        unsafe { F::read(self) }
    }

    /// # Safety
    /// The struct must continue with a pointer to one that begins with the C form of `F`.
    pub unsafe fn follow<F: Field>(&mut self) -> Result<F, Malformed> {
        // SAFETY: guaranteed by the caller.
        unsafe {
            let In(other) = self.next::<In<*mut Header>>()?;
            if other.is_null() { Err(NULL) } else { Self::of(other).next() }
        }
    }

    fn place<T>(&mut self) -> Result<*mut T, Malformed> {
        let offset = self.offset.next_multiple_of(align_of::<T>());
        self.offset = offset + size_of::<T>();
        if self.offset > self.size {
            return Err("the caller's version of the API is too old");
        }
        Ok(self.start.wrapping_add(offset).cast())
    }
}

/// A parameter of a handler: one or more neighbouring fields of a C struct.
pub trait Field: Sized {
    /// # Safety
    /// As for [`Fields::next`].
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed>;
}

/// A type that is laid out as its C form is.
pub trait Plain {}
impl Plain for i32 {}
impl Plain for usize {}
impl<T> Plain for *const T {}
impl<T> Plain for *mut T {}
impl<T> Plain for Option<&T> {}
/// An object of ours that the caller gives back for good.
impl<T> Plain for Option<Box<T>> {}
impl<A> Plain for Option<unsafe extern "C" fn(A)> {}
impl<A, B> Plain for Option<unsafe extern "C" fn(A, B)> {}

/// A field that the handler takes as it is.
pub struct In<T>(pub T);

impl<T: Plain> Field for In<T> {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        // SAFETY: the field is a `T`.
        Ok(Self(unsafe { fields.place::<T>()?.read() }))
    }
}

/// A pointer to an object that lives through the call.
impl<T> Field for &T {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        // SAFETY: the field is a pointer, which is null or valid.
        unsafe { fields.next::<In<Option<&T>>>() }?.0.ok_or(NULL)
    }
}

/// A pointer and then a count.
impl<T> Field for &[T] {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        // SAFETY: those are the fields, and they describe an array.
        unsafe {
            match fields.next::<(In<*const T>, In<usize>)>()? {
                (_, In(0)) => Ok(&[]),
                (In(start), _) if start.is_null() => Err("an array that has elements is null"),
                (In(start), In(count)) => Ok(slice::from_raw_parts(start, count)),
            }
        }
    }
}

/// Pointers or sizes that the handler has no use for, and that may be uninitialised.
pub struct Skip<const WORDS: usize = 1>;

impl<const WORDS: usize> Field for Skip<WORDS> {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        fields.place::<[usize; WORDS]>().map(|_| Self)
    }
}

/// A field for a result. `T` must be laid out as its C form is.
pub struct Out<'a, T>(*mut T, PhantomData<&'a mut T>);

impl<T> Out<'_, T> {
    /// The caller now owns `value`.
    pub fn set(self, value: T) {
        // SAFETY: the field lies in the caller's struct, which outlives the handler.
        unsafe { self.0.write(value) }
    }

    /// # Safety
    /// The caller must have filled in the field.
    pub unsafe fn given(self) -> T {
        // SAFETY: guaranteed by the caller.
        unsafe { self.0.read() }
    }
}

impl<T> Field for Out<'_, T> {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        Ok(Self(fields.place()?, PhantomData))
    }
}

/// A result that the struct has, whatever size it states.
pub struct Beyond<'a, T>(pub Out<'a, T>);

impl<T> Field for Beyond<'_, T> {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        fields.size = usize::MAX;
        // SAFETY: guaranteed by the caller.
        unsafe { fields.next() }.map(Self)
    }
}

/// A last field, which older callers do not have.
impl<T> Field for Option<Out<'_, T>> {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        // SAFETY: guaranteed by the caller.
        Ok(unsafe { fields.next() }.ok())
    }
}

/// A pointer and then a count. PJRT says for each how long the elements must live.
#[repr(C)]
pub struct Array<T>(*const T, usize);

impl<T> Array<T> {
    pub const fn of(elements: &[T]) -> Self {
        Self(elements.as_ptr(), elements.len())
    }

    /// # Safety
    /// The elements must be alive.
    pub unsafe fn to_vec(&self) -> Vec<T>
    where
        T: Copy,
    {
        // SAFETY: guaranteed by the caller.
        (0..self.1).map(|index| unsafe { *self.0.add(index) }).collect()
    }
}

impl<T> Out<'_, Array<T>> {
    pub fn lend(self, elements: &(impl AsRef<[T]> + ?Sized)) {
        self.set(Array::of(elements.as_ref()));
    }
}

/// An object that the caller holds for as long as it reads a result, and how to free it.
#[repr(C)]
pub struct Keeper<T>(Box<T>, extern "C" fn(Option<Box<T>>));

impl<T> Keeper<T> {
    pub fn new(object: T) -> Self {
        extern "C" fn free<T>(_: Option<Box<T>>) {}
        Self(Box::new(object), free)
    }
}

/// Bytes that the caller must free.
#[repr(C)]
pub struct Serialized(Array<u8>, Keeper<Vec<u8>>);

impl From<Vec<u8>> for Serialized {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Array::of(&bytes), Keeper::new(bytes))
    }
}

/// Frees an object that was given to the caller in a box.
pub fn destroy<T>(_: In<Option<Box<T>>>) {}

macro_rules! tuples {
    ($(($($field:ident $value:ident),+))+) => {$(
        impl<$($field: Field),+> Field for ($($field,)+) {
            unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
                // SAFETY: guaranteed by the caller.
                Ok(unsafe { ($(fields.next::<$field>()?,)+) })
            }
        }

        impl<H: Fn($($field),+) -> O, O: Outcome, $($field),+> Handler<($($field,)+)> for H {
            fn call(self, ($($value,)+): ($($field,)+)) -> Result<()> {
                self($($value),+).into_result()
            }
        }
    )+};
}

tuples! {
    (A a)
    (A a, B b)
    (A a, B b, C c)
    (A a, B b, C c, D d)
    (A a, B b, C c, D d, E e)
    (A a, B b, C c, D d, E e, F f)
    (A a, B b, C c, D d, E e, F f, G g)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(C)]
    struct Arguments {
        header: Header,
        factor: i32,
        values: Array<i64>,
        sum: i64,
    }

    fn scaled_sum(In(factor): In<i32>, values: &[i64], sum: Out<i64>) {
        assert!(factor != 0, "the factor is {factor}");
        sum.set(i64::from(factor) * values.iter().sum::<i64>());
    }

    fn call(factor: i32, struct_size: usize) -> (i64, Option<String>) {
        let header = Header { struct_size, extension_start: ptr::null() };
        let mut arguments = Arguments { header, factor, values: Array::of(&[1, 2, 4]), sum: -1 };
        // SAFETY: the handler matches the struct, and an error is ours to free.
        let error = unsafe {
            let error = dispatch("PJRT_Sum", (&raw mut arguments).cast(), scaled_sum);
            (!error.is_null()).then(|| Box::from_raw(error))
        };
        (arguments.sum, error.map(|error| error.message))
    }

    #[test]
    fn fields_follow_the_layout_of_c() {
        assert_eq!(call(3, size_of::<Arguments>()), (21, None));
    }

    #[test]
    fn a_short_struct_is_refused_untouched() {
        let refusal = "PJRT_Sum: the caller's version of the API is too old";
        assert_eq!(call(3, size_of::<Arguments>() - 1), (-1, Some(refusal.into())));
    }

    #[test]
    fn a_panic_becomes_an_error() {
        let report = "a bug in downhaul stopped PJRT_Sum: the factor is 0";
        assert_eq!(call(0, size_of::<Arguments>()), (-1, Some(report.into())));
    }
}
