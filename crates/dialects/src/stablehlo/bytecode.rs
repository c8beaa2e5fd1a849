//! StableHLO's attributes and types in bytecode, and the records that VHLO shares with it.

use downhaul_ir::attr::{Array, AttrKind};
use downhaul_ir::bytecode::{Decoded, Encoding, Reader, Stored};
use downhaul_ir::{Attr, Type};

use super::attrs::*;
use super::rules::Bounds;
use super::{Future, Token};

pub(super) const ENCODING: Encoding = Encoding { attr, ty, stored, ..Encoding::PLAIN };

fn attr(r: &mut Reader<'_>, code: u64) -> Decoded<Option<Attr>> {
    Ok(Some(match code {
        1 => channel_handle(r)?,
        2 => enumerator(r, ComparisonDirection::ALL)?,
        3 => enumerator(r, ComparisonType::ALL)?,
        4 => convolution_dimensions(r)?,
        5 => dot_dimensions(r)?,
        6 => enumerator(r, FftType::ALL)?,
        7 => gather_dimensions(r)?,
        8 => enumerator(r, Precision::ALL)?,
        9 => enumerator(r, RngAlgorithm::ALL)?,
        10 => rng_distribution(r)?,
        11 => scatter_dimensions(r)?,
        12 => enumerator(r, Transposition::ALL)?,
        13 => bounds(r)?,
        14 => output_operand_alias(r)?,
        15 => dot_algorithm(r)?,
        16 => enumerator(r, ResultAccuracyMode::ALL)?,
        17 => result_accuracy(r)?,
        18 => {
            let (mesh, axes) = (r.attr()?, Attr::Array(r.list(Reader::attr)?));
            mesh_axes(r, mesh, axes)?
        }
        19 => sub_axis_info(r)?,
        20 => {
            let name = r.shared_name()?.to_string();
            let sub_axis_info = (r.byte()? != 0).then(|| part(r)).transpose()?;
            Attr::dialect(AxisRef { name, sub_axis_info })
        }
        21 => Attr::dialect(MeshAxis { name: r.shared_name()?.to_string(), size: r.signed()? }),
        22 => {
            let axes = axes_of_mesh(r)?;
            let device_ids = (r.byte()? != 0).then(|| r.attr()).transpose()?;
            Attr::dialect(Mesh { axes, device_ids })
        }
        23 => tensor_block_scaling(r)?,
        24 => Attr::dialect(BlockScalingConfig { lhs: optional_part(r)?, rhs: optional_part(r)? }),
        25 => tensor_sparsity(r)?,
        26 => Attr::dialect(SparsityConfig { lhs: optional_part(r)?, rhs: optional_part(r)? }),
        _ => return Ok(None),
    }))
}

fn ty(r: &mut Reader<'_>, code: u64) -> Decoded<Option<Type>> {
    Ok(Some(match code {
        0 => Token::ty(),
        1 => future(r)?,
        _ => return Ok(None),
    }))
}

/// The ops that have gained properties since there have been any.
fn stored(name: &str) -> Option<Stored> {
    let layouts: &[&str] = match name {
        "collective_broadcast" => {
            &["channel_handle? replica_groups", "channel_handle? has_dynamic_root? replica_groups"]
        }
        "custom_call" => &[
            "api_version? backend_config? call_target_name called_computations? has_side_effect? \
             operand_layouts? output_operand_aliases? result_layouts?",
            "api_version? backend_config? call_target_name called_computations? has_side_effect? \
             operand_layouts? output_operand_aliases? result_layouts? result_tilings?",
        ],
        "dot_general" => &[
            "dot_dimension_numbers precision_config?",
            "algorithm? dot_dimension_numbers precision_config?",
            "algorithm? block_scaling_config? dot_dimension_numbers precision_config? \
             sparsity_config?",
        ],
        "recv" | "send" => &[
            "channel_handle is_host_transfer?",
            "channel_handle is_host_transfer? source_target_pairs?",
        ],
        _ => return None,
    };
    Some(Stored { name: format!("stablehlo.{name}"), layouts })
}

/// Where the fields of a record come from: bytes that hold them in order, or the attributes of a
/// VHLO op, which hold them by name.
pub(crate) trait Fields {
    type Error;

    fn int(&mut self, name: &str) -> Result<i64, Self::Error>;
    fn ints(&mut self, name: &str) -> Result<Vec<i64>, Self::Error>;
    fn flag(&mut self, name: &str) -> Result<bool, Self::Error>;
    fn precision(&mut self, name: &str) -> Result<Type, Self::Error>;
}

impl Fields for Reader<'_> {
    type Error = Box<downhaul_ir::Diagnostic>;

    fn int(&mut self, _: &str) -> Decoded<i64> {
        self.signed()
    }

    fn ints(&mut self, _: &str) -> Decoded<Vec<i64>> {
        self.list(Self::signed)
    }

    fn flag(&mut self, _: &str) -> Decoded<bool> {
        Ok(self.byte()? != 0)
    }

    fn precision(&mut self, _: &str) -> Decoded<Type> {
        self.ty()
    }
}

/// Declares functions that make a record from its [`Fields`], listed in the stored order.
macro_rules! assemblers {
    ($($function:ident = $record:ident { $($field:ident: $kind:ident),+ $(,)? })*) => {$(
        pub(crate) fn $function<F: Fields>(fields: &mut F) -> Result<Attr, F::Error> {
            Ok(Attr::dialect($record { $($field: fields.$kind(stringify!($field))?),+ }))
        }
    )*};
}

assemblers! {
    convolution_dimensions = ConvDimensionNumbers {
        input_batch_dimension: int,
        input_feature_dimension: int,
        input_spatial_dimensions: ints,
        kernel_input_feature_dimension: int,
        kernel_output_feature_dimension: int,
        kernel_spatial_dimensions: ints,
        output_batch_dimension: int,
        output_feature_dimension: int,
        output_spatial_dimensions: ints,
    }
    dot_dimensions = DotDimensionNumbers {
        lhs_batching_dimensions: ints,
        rhs_batching_dimensions: ints,
        lhs_contracting_dimensions: ints,
        rhs_contracting_dimensions: ints,
    }
    dot_algorithm = DotAlgorithm {
        lhs_precision_type: precision,
        rhs_precision_type: precision,
        accumulation_type: precision,
        lhs_component_count: int,
        rhs_component_count: int,
        num_primitive_operations: int,
        allow_imprecise_accumulation: flag,
    }
    gather_dimensions = GatherDimensionNumbers {
        offset_dims: ints,
        collapsed_slice_dims: ints,
        operand_batching_dims: ints,
        start_indices_batching_dims: ints,
        start_index_map: ints,
        index_vector_dim: int,
    }
    scatter_dimensions = ScatterDimensionNumbers {
        update_window_dims: ints,
        inserted_window_dims: ints,
        input_batching_dims: ints,
        scatter_indices_batching_dims: ints,
        scatter_dims_to_operand_dims: ints,
        index_vector_dim: int,
    }
    output_operand_alias = OutputOperandAlias {
        output_tuple_indices: ints,
        operand_index: int,
        operand_tuple_indices: ints,
    }
    sub_axis_info = SubAxisInfo { pre_size: int, size: int }
    tensor_sparsity = TensorSparsityConfig {
        num_non_zero: int,
        block_size: int,
        dimension: int,
        stride: int,
        idx: int,
    }
}

pub(crate) fn channel_handle<F: Fields>(fields: &mut F) -> Result<Attr, F::Error> {
    let (handle, r#type) = (fields.int("channel_id")?, fields.int("channel_type")?);
    Ok(Attr::dialect(ChannelHandle { handle, r#type }))
}

fn tensor_block_scaling(r: &mut Reader<'_>) -> Decoded<Attr> {
    let (scale_idx, zero_idx) = (r.signed()?, (r.byte()? != 0).then(|| r.signed()).transpose()?);
    let mut list =
        || r.list(Reader::signed).map(|list: Vec<i64>| (!list.is_empty()).then_some(list));
    let (strides, steps, block_sizes) = (list()?, list()?, list()?);
    Ok(Attr::dialect(TensorBlockScalingConfig { scale_idx, zero_idx, strides, steps, block_sizes }))
}

/// An enumerator that is stored as its position in `all`.
pub(crate) fn enumerator<E>(r: &mut Reader<'_>, all: &[E]) -> Decoded<Attr>
where
    E: Copy + for<'a> AttrKind<Value<'a> = E>,
{
    r.one_of(all).map(E::write)
}

/// The only enumeration that counts from 1.
pub(crate) fn rng_distribution(r: &mut Reader<'_>) -> Decoded<Attr> {
    let found = r.one_of(&[None, Some(RngDistribution::Uniform), Some(RngDistribution::Normal)])?;
    r.checked(found.map(Attr::dialect).ok_or("there is no distribution number 0"))
}

pub(crate) fn bounds(r: &mut Reader<'_>) -> Decoded<Attr> {
    Ok(Attr::dialect(Bounds(r.list(Reader::signed)?)))
}

pub(crate) fn result_accuracy(r: &mut Reader<'_>) -> Decoded<Attr> {
    let (atol, rtol) = (Float64::new(r.double()?), Float64::new(r.double()?));
    let accuracy = ResultAccuracy { atol, rtol, ulps: r.signed()?, mode: part(r)? };
    r.checked(accuracy.check()).map(|()| Attr::dialect(accuracy))
}

pub(crate) fn mesh_axes(r: &Reader<'_>, mesh: Attr, axes: Attr) -> Decoded<Attr> {
    let groups = ReplicaGroupMeshAxes { mesh, axes };
    r.checked(groups.check()).map(|()| Attr::dialect(groups))
}

pub(crate) fn axes_of_mesh(r: &mut Reader<'_>) -> Decoded<Vec<MeshAxis>> {
    let axes = r.attr()?;
    let axes =
        Array::read(&axes).and_then(|all| all.iter().map(|item| item.get().cloned()).collect());
    r.checked(axes.ok_or("a mesh needs an array of axes"))
}

pub(crate) fn future(r: &mut Reader<'_>) -> Decoded<Type> {
    let types = r.list(Reader::ty)?;
    r.checked(Future::of(types))
}

/// An attribute that must be a `T`.
pub(crate) fn part<T: Clone + 'static>(r: &mut Reader<'_>) -> Decoded<T> {
    let attr = r.attr()?;
    as_part(r, &attr)
}

fn optional_part<T: Clone + 'static>(r: &mut Reader<'_>) -> Decoded<Option<T>> {
    r.optional_attr()?.map(|attr| as_part(r, &attr)).transpose()
}

fn as_part<T: Clone + 'static>(r: &Reader<'_>, attr: &Attr) -> Decoded<T> {
    attr.get().cloned().ok_or_else(|| r.error(format!("{} is out of place", attr.abridged())))
}
