//! Writing a file so that it appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::error::{Fault, FileError};

/// Fills a temporary file beside `path` by calling `contents`, then renames it to `path`.
///
/// An existing file keeps its permissions, and a symbolic link is written through. What cannot be
/// replaced, such as `/dev/stdout`, `/dev/null` or a pipe, is written to directly.
pub fn write_atomically(
    path: impl AsRef<Path>,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), FileError> {
    let path = path.as_ref();
    write(path, |out| Ok(contents(out)?)).map_err(|fault| FileError::writing(path, fault))
}

pub(super) fn write(
    path: &Path,
    contents: impl FnOnce(&mut dyn Write) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let fill = |out: &mut dyn Write| -> Result<(), Fault> {
        let mut out = BufWriter::new(out);
        contents(&mut out)?;
        Ok(out.flush()?)
    };
    // This also refuses a cycle of links, on which `follow_links` would not end.
    let existing = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        metadata => Some(metadata?),
    };
    let target = follow_links(path);
    if is_descriptor(&target) && target.ends_with("1") {
        // Reopening standard output would lose its position in a file, and fail on a socket.
        return fill(&mut io::stdout().lock());
    }
    if is_descriptor(&target) || existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fill(&mut File::options().append(true).open(path)?);
    }

    // Unlike the default for temporary files, `create_new` gives the permissions of a normal file.
    let mut temporary =
        tempfile::Builder::new().make_in(directory_of(&target), |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    fill(temporary.as_file_mut())?;
    temporary.persist(target).map_err(io::Error::from)?;
    Ok(())
}

/// Where a chain of symbolic links ends, whether or not that exists. It stops at a descriptor.
fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    while !is_descriptor(&path)
        && let Ok(link) = fs::read_link(&path)
    {
        path = directory_of(&path).join(link);
    }
    path
}

/// Whether `path` names one of this process's open files, as `/dev/fd/1` does.
fn is_descriptor(path: &Path) -> bool {
    let directories = (fs::canonicalize(directory_of(path)), fs::canonicalize("/dev/fd"));
    matches!(directories, (Ok(directory), Ok(descriptors)) if directory == descriptors)
}

fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
