//! The `quant` dialect, as far as StableHLO uses it: uniformly quantized element types.

pub(crate) mod bytecode;

use std::fmt;

use downhaul_ir::text::{Parsed, Parser, separated};
use downhaul_ir::{Check, Dialect, Type, TypeKind, require};

pub static DIALECT: Dialect = Dialect {
    parse_type: Some(parse_type),
    bytecode: bytecode::ENCODING,
    ..Dialect::new("quant", &[])
};

/// `!quant.uniform<...>`: a stored integer `q` stands for `(q - zero_point) * scale`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quantized {
    /// An integer type.
    pub storage: Type,
    /// Whether unsigned storage is written `u8` rather than `ui8`, which MLIR tells apart.
    pub is_abbreviated: bool,
    pub storage_min: i64,
    pub storage_max: i64,
    /// A float type.
    pub expressed: Type,
    /// The dimension along which the parameters vary. Without one, there is a single pair.
    pub axis: Option<i64>,
    pub parameters: Vec<Parameters>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Parameters {
    scale_bits: u64,
    pub zero_point: i64,
}

impl Parameters {
    pub fn new(scale: f64, zero_point: i64) -> Self {
        Self { scale_bits: scale.to_bits(), zero_point }
    }

    pub fn scale(self) -> f64 {
        f64::from_bits(self.scale_bits)
    }
}

impl Quantized {
    /// The quantization of an element type, or of a tensor's elements.
    #[inline]
    pub fn of(ty: Type) -> Option<&'static Self> {
        ty.element().get()
    }

    /// The dimension along which `ty` is quantized, if it is quantized per axis.
    pub fn axis_of(ty: Type) -> Option<i64> {
        Self::of(ty)?.axis
    }

    /// Whether the two differ in nothing but the values of their parameters and their axis.
    pub fn has_baseline_of(&self, other: &Self) -> bool {
        let baseline = |ty: &Self| {
            (ty.storage, ty.storage_min, ty.storage_max, ty.expressed, ty.axis.is_some())
        };
        baseline(self) == baseline(other)
    }

    fn check(&self) -> Check {
        let (min, max) = (self.storage_min, self.storage_max);
        let (lowest, highest) = storage_range(self.storage);
        let fits = lowest <= min && min < max && max <= highest;
        require!(fits, "{min}:{max} is not a range of {}", self.storage)?;
        require!(self.axis.is_none_or(|axis| axis >= 0), "the quantized dimension is negative")?;
        require!(!self.parameters.is_empty(), "there is no scale")?;
        let Some(format) = self.expressed.float_format() else {
            return Err(format!("the expressed type must be a float, but is {}", self.expressed));
        };
        self.parameters.iter().try_for_each(|parameters| {
            let scale = parameters.scale();
            let fits = scale >= format.decode(1) && scale <= format.max_finite();
            require!(fits, "the scale {scale:e} is not a positive finite {format}")
        })
    }
}

fn storage_range(storage: Type) -> (i64, i64) {
    let count = 1i64 << storage.bits().unwrap_or(0);
    if storage.is_unsigned() { (0, count - 1) } else { (-count / 2, count / 2 - 1) }
}

fn parse_type(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Type>> {
    if mnemonic != "uniform" {
        return Ok(None);
    }
    let start = p.offset();
    p.expect("<")?;
    let is_abbreviated = p.next_byte() == b'u' && !p.peek_word().starts_with("ui");
    let storage = parse_storage(p)?;
    let (mut storage_min, mut storage_max) = storage_range(storage);
    if p.eat("<") {
        storage_min = p.integer()?;
        p.expect(":")?;
        storage_max = p.integer()?;
        p.expect(">")?;
    }
    p.expect(":")?;
    let expressed = p.ty()?;
    let axis = p.eat(":").then(|| p.integer()).transpose()?;
    p.expect(",")?;
    let pair = |p: &mut Parser<'_>| {
        Ok(Parameters::new(p.float()?, if p.eat(":") { p.integer()? } else { 0 }))
    };
    let parameters = match axis {
        Some(_) => p.list::<_, 1>("{", "}", pair)?.into_vec(),
        None => vec![pair(p)?],
    };
    p.expect(">")?;
    let quantized = Quantized {
        storage,
        is_abbreviated,
        storage_min,
        storage_max,
        expressed,
        axis,
        parameters,
    };
    quantized.check().map_err(|problem| p.invalid_type(start, problem))?;
    Ok(Some(Type::dialect(quantized)))
}

fn parse_storage(p: &mut Parser<'_>) -> Parsed<Type> {
    let start = p.offset();
    let storage = match p.peek_word().strip_prefix('u').and_then(|width| width.parse().ok()) {
        Some(width) => p.word().map(|_| Type::unsigned(width))?,
        None => p.ty()?,
    };
    match storage.kind() {
        TypeKind::Integer { width: 1..=32, .. } => Ok(storage),
        _ => Err(p.error_at(start, "the storage type must be an integer of 1 to 32 bits")),
    }
}

impl fmt::Display for Quantized {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("!quant.uniform<")?;
        match self.storage.bits() {
            Some(width) if self.is_abbreviated => write!(f, "u{width}")?,
            _ => write!(f, "{}", self.storage)?,
        }
        if (self.storage_min, self.storage_max) != storage_range(self.storage) {
            write!(f, "<{}:{}>", self.storage_min, self.storage_max)?;
        }
        let (expressed, parameters) = (self.expressed, separated(&self.parameters));
        match self.axis {
            Some(axis) => write!(f, ":{expressed}:{axis}, {{{parameters}}}>"),
            None => write!(f, ":{expressed}, {parameters}>"),
        }
    }
}

impl fmt::Display for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", crate::stablehlo::Float64::new(self.scale()))?;
        if self.zero_point != 0 {
            write!(f, ":{}", self.zero_point)?;
        }
        Ok(())
    }
}
