//! What went wrong with a file. A format reports a [`Fault`]; adding the path makes a [`FileError`].

use std::path::{Path, PathBuf};
use std::{fmt, io};

use downhaul_tensor::{AllocError, TensorError};

/// A file could not be read or written. The message names the file, the tensor and the cause.
#[derive(Debug, thiserror::Error)]
#[error("cannot {verb} {}: {fault}", path.display())]
pub struct FileError {
    verb: &'static str,
    path: PathBuf,
    fault: Fault,
}

impl FileError {
    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The name of the tensor at fault, if the fault lies in one.
    pub fn tensor(&self) -> Option<&str> {
        self.fault.tensor.as_deref()
    }

    /// The kind of the cause, such as `NotFound`, `BrokenPipe`, or `InvalidData` for bad contents.
    pub fn kind(&self) -> io::ErrorKind {
        self.fault.cause.kind()
    }

    pub(super) fn reading(path: &Path, fault: Fault) -> Self {
        Self { verb: "read", path: path.into(), fault }
    }

    pub(super) fn writing(path: &Path, fault: Fault) -> Self {
        Self { verb: "write", path: path.into(), fault }
    }
}

#[derive(Debug)]
pub(super) struct Fault {
    tensor: Option<String>,
    cause: io::Error,
    /// The file is sound, but the tensor is of a kind that a [`Tensor`](downhaul_tensor::Tensor) cannot be.
    pub is_unsupported: bool,
}

impl Fault {
    pub fn invalid(message: impl fmt::Display) -> Self {
        io::Error::new(io::ErrorKind::InvalidData, message.to_string()).into()
    }

    pub fn unsupported(message: impl fmt::Display) -> Self {
        Self { is_unsupported: true, ..Self::invalid(message) }
    }

    pub fn in_tensor(self, name: &str) -> Self {
        Self { tensor: Some(name.into()), ..self }
    }
}

/// Returns a [`Fault::invalid`] with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => {
        return Err(Fault::invalid(format_args!($($message)*)))
    };
}
pub(super) use bail;

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.tensor {
            write!(f, "tensor {name:?}: ")?;
        }
        self.cause.fmt(f)
    }
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self { tensor: None, cause, is_unsupported: false }
    }
}

impl From<AllocError> for Fault {
    fn from(error: AllocError) -> Self {
        io::Error::new(io::ErrorKind::OutOfMemory, error).into()
    }
}

impl From<TensorError> for Fault {
    fn from(error: TensorError) -> Self {
        match error {
            TensorError::Alloc(error) => error.into(),
            _ => Self::invalid(error),
        }
    }
}

impl From<zip::result::ZipError> for Fault {
    fn from(error: zip::result::ZipError) -> Self {
        match error {
            zip::result::ZipError::Io(error) => error.into(),
            _ => Self::invalid(error),
        }
    }
}
