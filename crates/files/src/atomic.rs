//! Writing a file so that it appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

use crate::error::{Fault, FileError};

/// Fills a temporary file beside `path` by calling `contents`, then renames it to `path`. The
/// temporary file has no name until it is full, so a signal leaves nothing behind either.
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

/// Whether two paths lead to one regular file, or would once it is written. Links of both kinds
/// count. A device or a pipe is no file: writing to it replaces nothing.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| match fs::metadata(path) {
        Ok(file) => file.is_file().then(|| (file.dev(), file.ino(), None)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let target = follow_links(path);
            let folder = fs::metadata(Path::new(".").join(directory_of(&target))).ok()?;
            Some((folder.dev(), folder.ino(), Some(target.file_name()?.to_owned())))
        }
        Err(_) => None,
    };
    identity(a).is_some_and(|file| Some(file) == identity(b))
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

    let prepare = |file: &mut File| {
        existing.map_or(Ok(()), |metadata| file.set_permissions(metadata.permissions()))?;
        fill(file)
    };
    let (directory, names) = (directory_of(&target), tempfile::Builder::new());
    let temporary = match nameless_file(directory) {
        Some((mut file, descriptor)) => {
            prepare(&mut file)?;
            let link =
                |path: &Path| Ok(linkat(CWD, &descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?);
            names.make_in(directory, link)?.into_temp_path()
        }
        None => {
            // Unlike the default for temporary files, this gives the permissions of a normal file.
            let mut named = names.make_in(directory, |path| File::create_new(path))?;
            prepare(named.as_file_mut())?;
            named.into_temp_path()
        }
    };
    temporary.persist(target).map_err(io::Error::from)?;
    Ok(())
}

/// A file that vanishes with the process, however that ends, unless it is linked from the path that
/// comes with it. Some file systems have no such thing.
fn nameless_file(directory: &Path) -> Option<(File, PathBuf)> {
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let file = File::from(open(Path::new(".").join(directory), flags, Mode::from(0o666)).ok()?);
    let descriptor = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    descriptor.exists().then_some((file, descriptor))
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
