//! The safetensors format: the length of a JSON header, the header, then the data with no gaps.
//!
//! The `safetensors` crate supplies the header's schema. The layout is checked here because that
//! crate's errors name neither the tensor nor the sizes, and its writer cannot stream.

use std::cmp::Reverse;
use std::io::Write;

use downhaul_tensor::{Bytes, ElementType, FloatFormat, Tensor, TensorType};
use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{Fault, bail};
use crate::{Entries, entry};

const DTYPES: &[(Dtype, ElementType)] = &[
    (Dtype::BOOL, ElementType::Bool),
    (Dtype::I8, ElementType::Signed(8)),
    (Dtype::I16, ElementType::Signed(16)),
    (Dtype::I32, ElementType::I32),
    (Dtype::I64, ElementType::I64),
    (Dtype::U8, ElementType::Unsigned(8)),
    (Dtype::U16, ElementType::Unsigned(16)),
    (Dtype::U32, ElementType::U32),
    (Dtype::U64, ElementType::U64),
    (Dtype::F8_E4M3, ElementType::Float(FloatFormat::F8E4M3FN)),
    (Dtype::F8_E4M3FNUZ, ElementType::Float(FloatFormat::F8E4M3FNUZ)),
    (Dtype::F8_E5M2, ElementType::Float(FloatFormat::F8E5M2)),
    (Dtype::F8_E5M2FNUZ, ElementType::Float(FloatFormat::F8E5M2FNUZ)),
    (Dtype::F8_E8M0, ElementType::Float(FloatFormat::F8E8M0FNU)),
    (Dtype::BF16, ElementType::Float(FloatFormat::BF16)),
    (Dtype::F16, ElementType::Float(FloatFormat::F16)),
    (Dtype::F32, ElementType::F32),
    (Dtype::F64, ElementType::F64),
    (Dtype::C64, ElementType::Complex(FloatFormat::F32)),
];

/// The key of the header that holds free text in place of a tensor.
const METADATA_KEY: &str = "__metadata__";
/// The format's own limit.
const MAX_HEADER_LEN: usize = 100_000_000;
/// The data that we write starts on a cache line.
const DATA_ALIGNMENT: usize = 64;

/// A [`TensorInfo`] whose type may be one that the format has gained since.
#[derive(Deserialize)]
struct Described {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (usize, usize),
}

pub(super) fn read(file: &Bytes) -> Result<Entries<Fault>, Fault> {
    let header = header_of(file)?;
    let data = file.slice(size_of::<u64>() + header.len()..);
    let mut position = 0;
    let mut tensors = Vec::new();
    for (name, info) in parse_header(header)? {
        let end = info.data_offsets.1;
        tensors.push(entry(&name, tensor_at(position, info, &data))?);
        position = end;
    }
    if position != data.len() {
        bail!("expected {position} bytes of data after the header, found {}", data.len());
    }
    Ok(tensors)
}

fn header_of(file: &[u8]) -> Result<&[u8], Fault> {
    let Some((len, rest)) = file.split_first_chunk() else {
        bail!("expected a safetensors header, found a file of only {} bytes", file.len());
    };
    let len = u64::from_le_bytes(*len);
    if len > MAX_HEADER_LEN as u64 {
        let start = len.to_le_bytes().escape_ascii().to_string();
        bail!("expected the length of a safetensors header, found a file that starts \"{start}\"");
    }
    match rest.get(..len as usize) {
        Some(header) => Ok(header),
        None => {
            bail!("the file is truncated: expected {len} bytes of header, found {}", rest.len())
        }
    }
}

/// The entries of the header, in the order of their data.
fn parse_header(header: &[u8]) -> Result<Vec<(String, Described)>, Fault> {
    let invalid = |error| Fault::invalid(format_args!("invalid safetensors header: {error}"));
    let object: Map<String, Value> = serde_json::from_slice(header).map_err(invalid)?;
    let mut entries: Vec<(String, Described)> = Vec::new();
    for (name, value) in object.into_iter().filter(|(name, _)| name != METADATA_KEY) {
        let info = serde_json::from_value(value).map_err(|e| invalid(e).in_tensor(&name))?;
        entries.push((name, info));
    }
    entries.sort_by_key(|(_, info)| info.data_offsets);
    Ok(entries)
}

fn tensor_at(position: usize, info: Described, data: &Bytes) -> Result<Tensor, Fault> {
    let (Described { dtype, shape, .. }, (start, end)) = (&info, info.data_offsets);
    let known = DTYPES.iter().find(|(known, _)| known.to_string() == *dtype);
    let ty = known.map(|&(_, element)| TensorType::new(element, &shape[..]));
    if start != position || end < start {
        bail!("expected data that runs on from offset {position}, found offsets {start} to {end}");
    }
    if end > data.len() {
        let (expected, found) = (end - start, data.len() - start);
        let ty = ty.map_or(dtype.clone(), |ty| ty.to_string());
        bail!("the file is truncated: expected {expected} bytes of data for {ty}, found {found}");
    }
    let unsupported =
        || Fault::unsupported(format_args!("expected numbers of at least one byte, found {dtype}"));
    Ok(Tensor::new(ty.ok_or_else(unsupported)?, data.slice(start..end))?)
}

pub(super) fn write(out: &mut dyn Write, tensors: &[(String, Tensor)]) -> Result<(), Fault> {
    // With the widest elements first, every tensor is aligned and can be mapped.
    let mut tensors: Vec<_> = tensors.iter().collect();
    tensors.sort_by_key(|(_, tensor)| Reverse(tensor.element_type().size()));

    let mut position = 0;
    let mut entries = Vec::new();
    for (name, tensor) in &tensors {
        let info = describe(name, tensor, position).map_err(|fault| fault.in_tensor(name))?;
        position = info.data_offsets.1;
        entries.push((name.clone(), info));
    }
    let metadata = Metadata::new(None, entries).map_err(Fault::invalid)?;
    let mut header = serde_json::to_vec(&metadata).map_err(Fault::invalid)?;
    let data_start = (size_of::<u64>() + header.len()).next_multiple_of(DATA_ALIGNMENT);
    header.resize(data_start - size_of::<u64>(), b' ');
    if header.len() > MAX_HEADER_LEN {
        bail!("expected a header of at most {MAX_HEADER_LEN} bytes, found {}", header.len());
    }

    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)?;
    Ok(tensors.iter().try_for_each(|(_, tensor)| out.write_all(tensor.bytes()))?)
}

fn describe(name: &str, tensor: &Tensor, position: usize) -> Result<TensorInfo, Fault> {
    if name == METADATA_KEY {
        bail!("safetensors reserves this name");
    }
    let element = tensor.element_type();
    let Some(dtype) = dtype_of(element) else {
        let hint = if crate::npy::type_code(element).is_some() { ", but .npz can" } else { "" };
        bail!(".safetensors cannot hold {element} elements{hint}");
    };
    let data_offsets = (position, position + tensor.bytes().len());
    Ok(TensorInfo { dtype, shape: tensor.shape().to_vec(), data_offsets })
}

pub(super) fn dtype_of(element: ElementType) -> Option<Dtype> {
    DTYPES.iter().find(|entry| entry.1 == element).map(|entry| entry.0)
}
