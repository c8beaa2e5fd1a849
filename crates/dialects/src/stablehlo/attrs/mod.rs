//! StableHLO's attributes: enumerations, records and lists.

pub(crate) mod compression;
mod convolution;
mod lists;
mod mesh;
pub(crate) mod record;

pub use compression::{
    BlockScalingConfig, SparsityConfig, TensorBlockScalingConfig, TensorSparsityConfig,
};
pub(super) use convolution::CONV_DIMENSIONS;
pub use convolution::ConvDimensionNumbers;
use downhaul_ir::attr::AttrKind;
use downhaul_ir::text::{Parsed, Parser};
use downhaul_ir::{Attr, Check, DYNAMIC, Type, enum_attr, require};
pub use lists::{Epsilon, ListOf, Listed, Matrix, Padding, Pairs};
pub use mesh::*;
pub use record::{Bare, Float64};

use self::record::{Field, records};
use super::rules::Bounds;

enum_attr! {
    pub enum ComparisonDirection("#stablehlo<comparison_direction ", ">") {
        Eq = "EQ", Ne = "NE", Ge = "GE", Gt = "GT", Le = "LE", Lt = "LT",
    }
}

enum_attr! {
    pub enum ComparisonType("#stablehlo<comparison_type ", ">") {
        NoType = "NOTYPE", Float = "FLOAT", TotalOrder = "TOTALORDER",
        Signed = "SIGNED", Unsigned = "UNSIGNED",
    }
}

enum_attr! {
    pub enum Precision("#stablehlo<precision ", ">") {
        Default = "DEFAULT", High = "HIGH", Highest = "HIGHEST",
    }
}

enum_attr! {
    pub enum FftType("#stablehlo<fft_type ", ">") {
        Fft = "FFT", Ifft = "IFFT", Rfft = "RFFT", Irfft = "IRFFT",
    }
}

enum_attr! {
    /// What `triangular_solve` does to its matrix first.
    pub enum Transposition("#stablehlo<transpose ", ">") {
        Invalid = "TRANSPOSE_INVALID", NoTranspose = "NO_TRANSPOSE",
        Transpose = "TRANSPOSE", Adjoint = "ADJOINT",
    }
}

enum_attr! {
    pub enum RngDistribution("#stablehlo<rng_distribution ", ">") {
        Uniform = "UNIFORM", Normal = "NORMAL",
    }
}

enum_attr! {
    pub enum RngAlgorithm("#stablehlo<rng_algorithm ", ">") {
        Default = "DEFAULT", ThreeFry = "THREE_FRY", Philox = "PHILOX",
    }
}

enum_attr! {
    pub enum ResultAccuracyMode("#stablehlo.result_accuracy_mode<", ">") {
        Default = "DEFAULT", Highest = "HIGHEST", Tolerance = "TOLERANCE",
    }
}

records! {
    #[derive(Default)]
    pub struct DotDimensionNumbers("#stablehlo.dot", complete = false) {
        lhs_batching_dimensions: Vec<i64>,
        rhs_batching_dimensions: Vec<i64>,
        lhs_contracting_dimensions: Vec<i64>,
        rhs_contracting_dimensions: Vec<i64>,
    }

    pub struct DotAlgorithm("#stablehlo.dot_algorithm", complete = true) {
        lhs_precision_type: Type,
        rhs_precision_type: Type,
        accumulation_type: Type,
        lhs_component_count: i64,
        rhs_component_count: i64,
        num_primitive_operations: i64,
        allow_imprecise_accumulation: bool,
    }

    #[derive(Default)]
    pub struct GatherDimensionNumbers("#stablehlo.gather", complete = false) {
        offset_dims: Vec<i64>,
        collapsed_slice_dims: Vec<i64>,
        operand_batching_dims: Vec<i64>,
        start_indices_batching_dims: Vec<i64>,
        start_index_map: Vec<i64>,
        index_vector_dim: i64,
    }

    #[derive(Default)]
    pub struct ScatterDimensionNumbers("#stablehlo.scatter", complete = false) {
        update_window_dims: Vec<i64>,
        inserted_window_dims: Vec<i64>,
        input_batching_dims: Vec<i64>,
        scatter_indices_batching_dims: Vec<i64>,
        scatter_dims_to_operand_dims: Vec<i64>,
        index_vector_dim: i64,
    }

    pub struct OutputOperandAlias("#stablehlo.output_operand_alias", complete = true) {
        output_tuple_indices: Vec<i64>,
        operand_index: i64,
        operand_tuple_indices: Vec<i64>,
    }

    #[derive(Default)]
    pub struct ChannelHandle("#stablehlo.channel_handle", complete = true) {
        handle: i64,
        r#type: i64,
    }

    pub struct ResultAccuracy("#stablehlo.result_accuracy", complete = false) {
        atol: Float64,
        rtol: Float64,
        ulps: i64,
        mode: ResultAccuracyMode,
    }
}

impl ResultAccuracy {
    pub const DEFAULT: Self = Self {
        atol: Float64::ZERO,
        rtol: Float64::ZERO,
        ulps: 0,
        mode: ResultAccuracyMode::Default,
    };

    pub(super) fn check(&self) -> Check {
        let tolerances = [self.atol.get(), self.rtol.get(), self.ulps as f64];
        require!(
            !tolerances.iter().any(|tolerance| tolerance.is_sign_negative()),
            "a tolerance is negative"
        )?;
        require!(
            self.mode == ResultAccuracyMode::Tolerance || tolerances == [0.0; 3],
            "the mode {} takes no tolerance",
            self.mode.keyword()
        )
    }
}

impl Field for ResultAccuracyMode {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        let start = p.offset();
        Self::read(&p.attribute()?).ok_or_else(|| p.error_at(start, "expected an accuracy mode"))
    }

    fn show(&self) -> impl std::fmt::Display {
        self
    }
}

pub(super) fn parse(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    let start = p.offset();
    // Older releases wrote -1 for no bound.
    let bound =
        |p: &mut Parser<'_>| if p.eat("?") || p.eat("-1") { Ok(DYNAMIC) } else { p.integer() };
    Ok(Some(match mnemonic {
        "comparison_direction" => ComparisonDirection::parse(p)?,
        "comparison_type" => ComparisonType::parse(p)?,
        "precision" => Precision::parse(p)?,
        "fft_type" => FftType::parse(p)?,
        "transpose" => Transposition::parse(p)?,
        "rng_distribution" => RngDistribution::parse(p)?,
        "rng_algorithm" => RngAlgorithm::parse(p)?,
        "dot" => record::parse::<DotDimensionNumbers>(p)?,
        "dot_algorithm" => record::parse::<DotAlgorithm>(p)?,
        "gather" => record::parse::<GatherDimensionNumbers>(p)?,
        "scatter" => record::parse::<ScatterDimensionNumbers>(p)?,
        "output_operand_alias" => record::parse::<OutputOperandAlias>(p)?,
        "channel_handle" => record::parse::<ChannelHandle>(p)?,
        "conv" => in_angles(p, convolution::parse)?,
        "result_accuracy_mode" => in_angles(p, <ResultAccuracyMode as AttrKind>::parse)?,
        "result_accuracy" => {
            let accuracy: ResultAccuracy = Field::parse(p)?;
            accuracy.check().map_err(|problem| p.error_at(start, problem))?;
            Attr::dialect(accuracy)
        }
        "mesh" => record::parse::<Mesh>(p)?,
        "mesh_axis" => record::parse::<MeshAxis>(p)?,
        "axis_ref" => record::parse::<AxisRef>(p)?,
        "replica_group_mesh_axes" => {
            let groups: ReplicaGroupMeshAxes = Field::parse(p)?;
            groups.check().map_err(|problem| p.error_at(start, problem))?;
            Attr::dialect(groups)
        }
        "bounds" => Attr::dialect(Bounds(p.list("<", ">", bound)?)),
        "type_extensions" => in_angles(p, |p| {
            p.expect("bounds")?;
            p.expect("=")?;
            Ok(Attr::dialect(Bounds(p.list("[", "]", bound)?)))
        })?,
        _ => return compression::parse(p, mnemonic),
    }))
}

fn in_angles(p: &mut Parser<'_>, parse: impl Fn(&mut Parser<'_>) -> Parsed<Attr>) -> Parsed<Attr> {
    p.expect("<")?;
    let attr = parse(p)?;
    p.expect(">")?;
    Ok(attr)
}
