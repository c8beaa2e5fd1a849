//! NumPy's `.npz` format: a zip archive with a member `<name>.npy` for each array.

use std::io::{Cursor, Write};

use downhaul_tensor::Tensor;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::error::{Fault, bail};
use crate::{Entries, entry, npy};

const SUFFIX: &str = ".npy";
/// Deflate spends at least two bits on a run of 258 bytes.
const MAX_DEFLATE_RATIO: u64 = 1032;

pub(super) fn read(file: &[u8]) -> Result<Entries<Fault>, Fault> {
    let mut archive = ZipArchive::new(Cursor::new(file)).map_err(|error| {
        Fault::invalid(format_args!("the file is truncated or is not an .npz archive ({error})"))
    })?;
    let members: Vec<String> = archive.file_names().map(String::from).collect();
    let read_member = |(index, member): (usize, &String)| {
        let tensor = read_array(&mut archive, index, file.len() as u64);
        match member.strip_suffix(SUFFIX) {
            Some(name) => entry(name, tensor),
            // NumPy lets other files ride along.
            None => entry(member, tensor.map_err(Fault::unsupported)),
        }
    };
    let is_file = |(_, member): &(usize, &String)| !member.ends_with('/');
    members.iter().enumerate().filter(is_file).map(read_member).collect()
}

fn read_array(
    archive: &mut ZipArchive<Cursor<&[u8]>>,
    index: usize,
    archive_len: u64,
) -> Result<Tensor, Fault> {
    let mut member = archive.by_index(index)?;
    let ratio =
        if member.compression() == CompressionMethod::Stored { 1 } else { MAX_DEFLATE_RATIO };
    let (len, stored) = (member.size(), member.compressed_size().min(archive_len));
    if len > stored.saturating_mul(ratio) {
        bail!("expected a member that holds {len} bytes, found only {stored} bytes in the archive");
    }
    npy::read(&mut member, len)
}

pub(super) fn write(out: &mut dyn Write, tensors: &[(String, Tensor)]) -> Result<(), Fault> {
    // Refuse before the first byte, since what goes to a pipe cannot be taken back.
    let header = |(name, tensor): &(String, Tensor)| {
        npy::header(tensor.ty()).map_err(|fault| fault.in_tensor(name))
    };
    let headers = tensors.iter().map(header).collect::<Result<Vec<_>, _>>()?;

    let mut archive = ZipWriter::new_stream(out);
    for ((name, tensor), header) in tensors.iter().zip(headers) {
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .large_file(header.len() + tensor.bytes().len() >= u32::MAX as usize);
        archive.start_file(format!("{name}{SUFFIX}"), options)?;
        archive.write_all(&header)?;
        archive.write_all(tensor.bytes())?;
    }
    archive.finish()?;
    Ok(())
}
