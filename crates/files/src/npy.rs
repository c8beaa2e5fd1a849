//! NumPy's format for one array: a preamble, a Python dictionary that describes it, then the data.
//!
//! The dictionary is read here because `npyz` trusts its lengths and needs a C compiler to build.

use std::io::{self, Read};

use downhaul_tensor::{BytesMut, ElementType, FloatFormat, Tensor, TensorError, TensorType};

use crate::error::{Fault, bail};

const TYPE_CODES: &[(&str, ElementType)] = &[
    ("b1", ElementType::Bool),
    ("i1", ElementType::Signed(8)),
    ("i2", ElementType::Signed(16)),
    ("i4", ElementType::I32),
    ("i8", ElementType::I64),
    ("u1", ElementType::Unsigned(8)),
    ("u2", ElementType::Unsigned(16)),
    ("u4", ElementType::U32),
    ("u8", ElementType::U64),
    ("f2", ElementType::Float(FloatFormat::F16)),
    ("f4", ElementType::F32),
    ("f8", ElementType::F64),
    ("c8", ElementType::Complex(FloatFormat::F32)),
    ("c16", ElementType::Complex(FloatFormat::F64)),
];

const MAGIC: &[u8] = b"\x93NUMPY";
/// The magic, the version and the dictionary's length, in version 1.
const PREAMBLE_LEN: usize = MAGIC.len() + 4;
const HEADER_ALIGNMENT: usize = 64;

/// Reads an array from all of `input`, which claims to be `len` bytes long.
pub(super) fn read(input: &mut impl Read, len: u64) -> Result<Tensor, Fault> {
    let mut declared = input.take(len);
    let Header { ty, big_endian, fortran_order } = Header::parse(&read_dictionary(&mut declared)?)?;
    let expected = ty.byte_len().ok_or_else(|| TensorError::TooLarge(ty.clone()))?;
    let found = usize::try_from(declared.limit()).unwrap_or(usize::MAX);
    if found != expected {
        return Err(TensorError::Length { ty, expected, found }.into());
    }
    let mut data = BytesMut::zeroed(expected)?;
    fill(input, &mut data, "data")?;
    // A zip member verifies its checksum only when it is read past its end.
    if input.read(&mut [0])? != 0 {
        bail!("expected {expected} bytes of data for {ty}, found more");
    }

    if big_endian {
        data.chunks_exact_mut(ty.element.part().size()).for_each(<[u8]>::reverse);
    }
    if fortran_order && !data.is_empty() {
        data = to_row_major(&data, &ty)?;
    }
    Ok(Tensor::new(ty, data.into())?)
}

fn read_dictionary(input: &mut impl Read) -> Result<String, Fault> {
    let mut start = [0; MAGIC.len() + 2];
    fill(input, &mut start, "header")?;
    let len_width = match start.strip_prefix(MAGIC) {
        Some([1, 0]) => 2,
        Some([2 | 3, 0]) => 4,
        Some([major, minor]) => bail!("expected .npy version 1.0 to 3.0, found {major}.{minor}"),
        _ => bail!("expected an .npy array, found data that starts \"{}\"", start.escape_ascii()),
    };
    let mut len = [0; 4];
    fill(input, &mut len[..len_width], "header")?;
    let len = u32::from_le_bytes(len);
    // Only the headers of structured arrays, which we refuse anyway, grow past this.
    let Ok(len) = u16::try_from(len) else {
        bail!("expected an .npy header of at most {} bytes, found {len}", u16::MAX);
    };
    let mut text = vec![0; len.into()];
    fill(input, &mut text, "header")?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

fn fill(input: &mut impl Read, buffer: &mut [u8], what: &str) -> Result<(), Fault> {
    let expected = buffer.len() as u64;
    let found = io::copy(&mut input.take(expected), &mut &mut *buffer)?;
    if found != expected {
        bail!("the array is truncated: expected {expected} bytes of {what}, found {found}");
    }
    Ok(())
}

struct Header {
    ty: TensorType,
    big_endian: bool,
    fortran_order: bool,
}

impl Header {
    /// Parses `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
    fn parse(text: &str) -> Result<Self, Fault> {
        let compact: String = text.replace('"', "'").split_whitespace().collect();
        let field = |key: &str, open: &str, close: &[char]| {
            let (_, rest) = compact.split_once(&format!("'{key}':{open}"))?;
            Some(rest.split_once(close)?.0)
        };
        let expected = |what: &str| {
            let found: String = text.trim().chars().take(200).collect();
            Fault::invalid(format_args!("expected {what} in the .npy header, found {found:?}"))
        };

        let descr = field("descr", "'", &['\''])
            .ok_or_else(|| Fault::unsupported(expected("a plain dtype")))?;
        let fortran_order = match field("fortran_order", "", &[',', '}']) {
            Some("True") => true,
            Some("False") => false,
            _ => return Err(expected("a fortran_order of True or False")),
        };
        // Python 2 wrote long integers with an `L`.
        let size = |text: &str| text.strip_suffix('L').unwrap_or(text).parse().ok();
        let shape: Vec<usize> = field("shape", "(", &[')'])
            .and_then(|sizes| sizes.split_terminator(',').map(size).collect())
            .ok_or_else(|| expected("a shape"))?;
        let ty = TensorType::new(element_type(descr)?, shape);
        Ok(Self { ty, big_endian: descr.starts_with('>'), fortran_order })
    }
}

fn element_type(descr: &str) -> Result<ElementType, Fault> {
    let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    match TYPE_CODES.iter().find(|entry| entry.0 == code) {
        Some(entry) => Ok(entry.1),
        None if matches!(code, "V1" | "V2" | "f1") => Err(Fault::unsupported(format_args!(
            "expected a numeric dtype, found {descr:?}: NumPy does not record types such as \
             bfloat16 and float8, so save them as .safetensors"
        ))),
        None => Err(Fault::unsupported(format_args!(
            "expected a Boolean, integer, float or complex dtype, found {descr:?}"
        ))),
    }
}

/// Reorders data whose first index varies fastest. The shape has no zero in it.
fn to_row_major(source: &[u8], ty: &TensorType) -> Result<BytesMut, Fault> {
    let width = ty.element.size();
    let mut stride = width;
    let mut axes = Vec::new();
    for &size in ty.shape.iter().filter(|&&size| size > 1) {
        axes.push((size, stride));
        stride *= size;
    }

    let mut result = BytesMut::zeroed(source.len())?;
    let mut index = vec![0; axes.len()];
    let mut offset = 0;
    for element in result.chunks_exact_mut(width) {
        element.copy_from_slice(&source[offset..offset + width]);
        for (position, &(size, stride)) in index.iter_mut().zip(&axes).rev() {
            *position += 1;
            offset += stride;
            if *position < size {
                break;
            }
            *position = 0;
            offset -= size * stride;
        }
    }
    Ok(result)
}

/// Everything that comes before the data of a tensor of this type.
pub(super) fn header(ty: &TensorType) -> Result<Vec<u8>, Fault> {
    let Some(code) = type_code(ty.element) else {
        let other = crate::safetensors::dtype_of(ty.element);
        let hint = if other.is_some() { ", but .safetensors can" } else { "" };
        bail!(".npz cannot hold {} elements{hint}", ty.element);
    };
    let order = if ty.element.size() == 1 { '|' } else { '<' };
    let shape: String = ty.shape.iter().map(|size| format!("{size},")).collect();
    let text = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape})}}");
    let total = (PREAMBLE_LEN + text.len() + 1).next_multiple_of(HEADER_ALIGNMENT);
    let Ok(len) = u16::try_from(total - PREAMBLE_LEN) else {
        bail!(".npz cannot hold {} dimensions", ty.shape.len());
    };
    let mut header = [MAGIC, &[1, 0], &len.to_le_bytes(), text.as_bytes()].concat();
    header.resize(total - 1, b' ');
    header.push(b'\n');
    Ok(header)
}

pub(super) fn type_code(element: ElementType) -> Option<&'static str> {
    TYPE_CODES.iter().find(|entry| entry.1 == element).map(|entry| entry.0)
}
