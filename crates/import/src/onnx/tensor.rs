//! Reads ONNX's tensors. Raw and external data stays in its mapped file.

use std::path::{Path, PathBuf};

use downhaul_files::map_file_lazily;
use downhaul_ir::Dense;
use downhaul_tensor::{Bytes, ElementType, FloatFormat, Tensor, TensorType};
use foldhash::HashMap;

use super::{location, proto};
use crate::Fault;
use crate::error::{Outcome, ensure, refuse};

const EXTERNAL: i32 = 1;

pub struct Tensors<'a> {
    model: &'a Bytes,
    /// The model's file, unless it came from memory.
    path: Option<&'a Path>,
    mapped: HashMap<PathBuf, Bytes>,
}

impl<'a> Tensors<'a> {
    pub fn new(model: &'a Bytes, path: Option<&'a Path>) -> Self {
        Self { model, path, mapped: HashMap::default() }
    }

    /// The files of external data that have been read.
    pub fn into_files(self) -> Vec<PathBuf> {
        self.mapped.into_keys().collect()
    }

    pub fn read(&mut self, raw: &proto::Tensor) -> Outcome<Tensor> {
        let (ty, data) = self.contents(raw)?;
        Tensor::new(ty, data).map_err(Fault::invalid)
    }

    /// Floats are not copied even if they are not aligned, since weights are going to be packed.
    pub fn read_in_place(&mut self, raw: &proto::Tensor) -> Outcome<Dense> {
        let (ty, data) = self.contents(raw)?;
        let is_whole = matches!(ty.element, ElementType::Float(_))
            && ty.element.bits() >= 16
            && ty.byte_len() == Some(data.len());
        match is_whole.then(|| Dense::new((&ty).into(), data.clone())).flatten() {
            Some(dense) => Ok(dense),
            None => Ok(Dense::from_tensor(&Tensor::new(ty, data).map_err(Fault::invalid)?)),
        }
    }

    fn contents(&mut self, raw: &proto::Tensor) -> Outcome<(TensorType, Bytes)> {
        let element = element_type(raw.data_type.into())?;
        let Ok(shape) =
            raw.dims.iter().map(|&size| usize::try_from(size)).collect::<Result<Vec<_>, _>>()
        else {
            refuse!("the shape {:?} has a negative size", raw.dims)
        };
        let ty = TensorType::new(element, shape);
        let mut data = if raw.data_location == EXTERNAL {
            self.external(&raw.external_data, ty.byte_len().filter(|_| element.bits() >= 8))?
        } else if raw.raw_data.is_empty() {
            listed(raw, element.size()).into()
        } else {
            let start = raw.raw_data.as_ptr().addr() - self.model.as_ptr().addr();
            self.model.slice(start..start + raw.raw_data.len())
        };
        if let bits @ (2 | 4) = element.bits() {
            let fields =
                |byte: u8| (0..8).step_by(bits as usize).map(move |at| byte >> at & !(!0 << bits));
            let count = ty.element_count().unwrap_or(0);
            let unpacked = Vec::from_iter(data.iter().copied().flat_map(fields).take(count));
            std::mem::replace(&mut data, unpacked.into()).release();
        }
        Ok((ty, data))
    }

    fn external(&mut self, entries: &[proto::Entry], length: Option<usize>) -> Outcome<Bytes> {
        let entry =
            |key: &str| entries.iter().find(|entry| entry.key == key).map(|entry| &*entry.value);
        let number = |key| {
            let parsed = entry(key).map(str::parse::<usize>).transpose();
            parsed.map_err(|_| {
                Fault::Invalid(format!("the `{key}` of its external data is not a size"))
            })
        };
        let Some(location) = entry("location") else {
            refuse!("its external data has no location")
        };
        let Some(model) = self.path else {
            refuse!("its data is in the file `{location}`, so the model must be opened by its path")
        };
        let path = location::resolve(model, location)?;
        if !self.mapped.contains_key(&path) {
            self.mapped.insert(path.clone(), map_file_lazily(&path).map_err(Fault::invalid)?);
        }
        let (file, start) = (&self.mapped[&path], number("offset")?.unwrap_or(0));
        let end =
            number("length")?.or(length).map_or(file.len(), |length| start.saturating_add(length));
        ensure!(
            start <= end && end <= file.len(),
            "`{location}` ends before bytes {start} to {end}"
        );
        Ok(file.slice(start..end))
    }
}

/// The bytes of elements that are held in one of the typed lists.
fn listed(raw: &proto::Tensor, size: usize) -> Vec<u8> {
    let floats = raw.float_data.iter().flat_map(|number| number.to_le_bytes());
    let doubles = raw.double_data.iter().flat_map(|number| number.to_le_bytes());
    let signed =
        raw.int32_data.iter().map(|&number| number.into()).chain(raw.int64_data.iter().copied());
    let words = signed.map(|number| number as u64).chain(raw.uint64_data.iter().copied());
    floats
        .chain(doubles)
        .chain(words.flat_map(|word| word.to_le_bytes().into_iter().take(size)))
        .collect()
}

/// The type with this number in `TensorProto.DataType`.
pub fn element_type(code: i64) -> Outcome<ElementType> {
    use ElementType::{Float, Signed, Unsigned};
    Ok(match code {
        1 => ElementType::F32,
        2 => Unsigned(8),
        3 => Signed(8),
        4 => Unsigned(16),
        5 => Signed(16),
        6 => Signed(32),
        7 => Signed(64),
        8 => refuse!("strings are not supported"),
        9 => ElementType::Bool,
        10 => Float(FloatFormat::F16),
        11 => ElementType::F64,
        12 => Unsigned(32),
        13 => Unsigned(64),
        16 => Float(FloatFormat::BF16),
        17 => Float(FloatFormat::F8E4M3FN),
        18 => Float(FloatFormat::F8E4M3FNUZ),
        19 => Float(FloatFormat::F8E5M2),
        20 => Float(FloatFormat::F8E5M2FNUZ),
        21 => Unsigned(4),
        22 => Signed(4),
        23 => Float(FloatFormat::F4E2M1FN),
        25 => Unsigned(2),
        26 => Signed(2),
        _ => refuse!("the element type with number {code} is not supported"),
    })
}
