//! Files of named tensors, in the format that their extension names. Internal to downhaul: there is
//! no stable API.
//!
//! No length in a file is believed until it has been checked against the size of the file.

#![warn(missing_docs)]

mod atomic;
mod error;
mod npy;
mod npz;
mod safetensors;

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;

use downhaul_tensor::{Bytes, ElementType, Tensor};
use memmap2::MmapOptions;

pub use self::atomic::{is_same_file, write_atomically};
pub use self::error::FileError;
use self::error::{Fault, bail};

/// Reads every tensor of a `.safetensors` or `.npz` file, in the order in which they are stored.
///
/// A `.safetensors` file is mapped, not copied, so it must not be rewritten in place while its
/// tensors are alive. Replacing it, as [`write_tensors`] does, is harmless.
pub fn read_tensors(path: impl AsRef<Path>) -> Result<Vec<(String, Tensor)>, FileError> {
    read_each_tensor(path)?.into_iter().map(|(name, tensor)| Ok((name, tensor?))).collect()
}

/// Like [`read_tensors`], but a tensor of a type that is not supported, such as strings, has an
/// error of its own and does not refuse the others. Damage anywhere still refuses the file.
pub fn read_each_tensor(path: impl AsRef<Path>) -> Result<Entries<FileError>, FileError> {
    let path = path.as_ref();
    let read = || {
        let entries = match Format::of(path)? {
            Format::Safetensors => safetensors::read(&map(path)?)?,
            Format::Npz => npz::read(&map(path)?)?,
        };
        check_names(&entries)?;
        Ok(entries)
    };
    let located = |fault| FileError::reading(path, fault);
    let entries = read().map_err(located)?;
    Ok(entries.into_iter().map(|(name, tensor)| (name, tensor.map_err(located))).collect())
}

/// Each name in a file, with its tensor or the reason why that is not supported.
type Entries<E> = Vec<(String, Result<Tensor, E>)>;

/// Fails unless the tensor was read, or is merely not supported.
fn entry(
    name: &str,
    tensor: Result<Tensor, Fault>,
) -> Result<(String, Result<Tensor, Fault>), Fault> {
    match tensor.map_err(|fault| fault.in_tensor(name)) {
        Err(fault) if !fault.is_unsupported => Err(fault),
        tensor => Ok((name.into(), tensor)),
    }
}

/// Writes tensors to a `.safetensors` or `.npz` file, which appears whole or not at all.
///
/// Fails if a name repeats or the format lacks an element type: `.safetensors` has no
/// `complex<f64>`, `.npz` has no `bf16` or 8-bit floats, and neither takes types under 8 bits
/// other than `i1`.
pub fn write_tensors(
    path: impl AsRef<Path>,
    tensors: &[(String, Tensor)],
) -> Result<(), FileError> {
    let path = path.as_ref();
    let write = || {
        let write_format = match Format::of(path)? {
            Format::Safetensors => safetensors::write,
            Format::Npz => npz::write,
        };
        check_names(tensors)?;
        for (name, tensor) in tensors {
            tensor.validate().map_err(|error| Fault::from(error).in_tensor(name))?;
        }
        atomic::write(path, |out| write_format(out, tensors))
    };
    write().map_err(|fault| FileError::writing(path, fault))
}

/// Whether a file of this name can hold such elements. Fails if the name is that of no format.
pub fn can_hold(path: &Path, element: ElementType) -> Result<bool, FileError> {
    Ok(match Format::of(path).map_err(|fault| FileError::writing(path, fault))? {
        Format::Safetensors => safetensors::dtype_of(element).is_some(),
        Format::Npz => npy::type_code(element).is_some(),
    })
}

/// Maps a file, which must not be rewritten in place while its bytes are alive.
pub fn map_file(path: &Path) -> Result<Bytes, FileError> {
    map(path).map_err(|fault| FileError::reading(path, fault))
}

/// Like [`map_file`], but reads no page before it is used.
pub fn map_file_lazily(path: &Path) -> Result<Bytes, FileError> {
    map_with(path, &MmapOptions::new()).map_err(|fault| FileError::reading(path, fault))
}

enum Format {
    Safetensors,
    Npz,
}

impl Format {
    fn of(path: &Path) -> Result<Self, Fault> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("safetensors") => Ok(Self::Safetensors),
            Some("npz") => Ok(Self::Npz),
            _ => bail!("expected a file name that ends in .safetensors or .npz"),
        }
    }
}

fn map(path: &Path) -> Result<Bytes, Fault> {
    // Every byte is about to be used, and one call to populate is cheaper than the page faults.
    map_with(path, MmapOptions::new().populate())
}

#[expect(unsafe_code, reason = "a mapping is the only way to use weights without copying them")]
fn map_with(path: &Path, options: &MmapOptions) -> Result<Bytes, Fault> {
    if !fs::metadata(path)?.is_file() {
        bail!("expected a regular file, found a directory, pipe or device");
    }
    let file = File::open(path)?;
    // SAFETY: The mapping is read-only, and `read_tensors` requires that nobody rewrite the file
    // in place. Our own writers replace a file by renaming, which leaves the mapping as it was.
    Ok(unsafe { options.map(&file) }?.into())
}

fn check_names<T>(tensors: &[(String, T)]) -> Result<(), Fault> {
    let mut seen = HashSet::new();
    match tensors.iter().find(|(name, _)| !seen.insert(name)) {
        Some((name, _)) => Err(Fault::invalid("the name is used twice").in_tensor(name)),
        None => Ok(()),
    }
}
