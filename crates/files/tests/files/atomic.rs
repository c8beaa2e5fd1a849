//! Atomic writing, to files and to what is not a file.
#![cfg(unix)]

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use downhaul_files::{FileError, write_atomically};

fn write_new(path: impl AsRef<Path>) -> Result<(), FileError> {
    write_atomically(path, |out| out.write_all(b"new"))
}

#[test]
fn a_failure_keeps_the_old_file_and_leaves_no_other() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out");
    fs::write(&path, "old").unwrap();
    let error = write_atomically(&path, |out| {
        out.write_all(&[0; 100_000])?;
        Err(io::ErrorKind::StorageFull.into())
    });
    assert_eq!(error.unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn permissions_are_those_of_an_ordinary_write() {
    let directory = tempfile::tempdir().unwrap();
    let [ours, ordinary] = ["ours", "ordinary"].map(|name| directory.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    write_new(&ours).unwrap();
    fs::write(&ordinary, "").unwrap();
    assert_eq!(mode(&ours), mode(&ordinary));

    fs::set_permissions(&ours, Permissions::from_mode(0o640)).unwrap();
    write_new(&ours).unwrap();
    assert_eq!(mode(&ours), 0o640);
}

#[test]
fn links_are_written_through() {
    let directory = tempfile::tempdir().unwrap();
    let [link, target, cycle] = ["link", "target", "cycle"].map(|name| directory.path().join(name));
    symlink("target", &link).unwrap();
    write_new(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(target).unwrap(), b"new");

    symlink("cycle", &cycle).unwrap();
    assert_eq!(write_new(&cycle).unwrap_err().path(), cycle);
}

#[test]
fn descriptors_are_written_in_place() {
    let (mut reader, writer) = io::pipe().unwrap();
    write_new(format!("/dev/fd/{}", writer.as_raw_fd())).unwrap();
    let mut received = [0; 3];
    reader.read_exact(&mut received).unwrap();
    assert_eq!(&received, b"new");

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("log");
    let mut log = File::create(&path).unwrap();
    log.write_all(b"old ").unwrap();
    write_new(format!("/dev/fd/{}", log.as_raw_fd())).unwrap();
    assert_eq!(fs::read(path).unwrap(), b"old new");
}

/// So a signal that ends the process leaves nothing behind.
#[test]
fn a_file_has_no_name_while_it_is_written() {
    let directory = tempfile::tempdir().unwrap();
    write_atomically(directory.path().join("out"), |out| {
        out.write_all(&[0; 100_000])?;
        assert_eq!(fs::read_dir(&directory)?.count(), 0);
        Ok(())
    })
    .unwrap();
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}
