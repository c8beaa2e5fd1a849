//! Convolutions, with padding that is an attribute or an operand.

use downhaul_ir::attr::{Bools, I64, I64s};
use downhaul_ir::decl::{Directive, Inferred, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Check, DYNAMIC, Op, OpDef, Shape, op, require};

use super::attrs::CONV_DIMENSIONS;
use super::dot::{precisions_at_most_two, precisions_for_both};
use super::rules::*;
use super::types::*;
use super::window::{self, WindowAxis, covers, padding_covers, steps_forward};
use super::{ConvDimensionNumbers, ListOf, Padding, Precision};

pub(super) const OPS: &[&OpDef] = &[Convolution::DEF, DynamicConv::DEF];

/// Declares an op under the constraints that all convolutions share. It supplies `pads_each_axis`
/// and `strides_each_axis`.
macro_rules! convolving {
    ($($head:tt)*) => {
        op! {
            $($head)*
            requires {
                C1 "The operands have one rank." => |op| same_rank(op.lhs().ty(), op.rhs().ty()),
                C12 "All but two axes of the input are spatial." => |op| {
                    all_but_two(*op, "input", &op.dimension_numbers().input_spatial_dimensions)
                },
                C17 "All but two axes of the kernel are spatial." => |op| {
                    all_but_two(*op, "kernel", &op.dimension_numbers().kernel_spatial_dimensions)
                },
                C19 "All but two axes of the output are spatial." => |op| {
                    all_but_two(*op, "output", &op.dimension_numbers().output_spatial_dimensions)
                },
                C13 "Each axis of the input has exactly one role."
                    => |op| is_permutation("input dimensions", &op.dimension_numbers().layouts()[0]),
                C18 "Each axis of the kernel has exactly one role."
                    => |op| is_permutation("kernel dimensions", &op.dimension_numbers().layouts()[1]),
                C20 "Each axis of the output has exactly one role."
                    => |op| is_permutation("output dimensions", &op.dimension_numbers().layouts()[2]),
                C2 "`window_strides` has an entry for each spatial axis."
                    => |op| op.strides_each_axis(),
                C3 "Strides are positive." => |op| steps_forward(*op, "window_strides"),
                C4 "`padding` has a pair for each spatial axis." => |op| op.pads_each_axis(),
                C5 "`lhs_dilation` has an entry for each spatial axis."
                    => |op| covers(*op, "lhs_dilation", spatial_rank(*op)),
                C6 "Input dilations are positive." => |op| steps_forward(*op, "lhs_dilation"),
                C7 "`rhs_dilation` has an entry for each spatial axis."
                    => |op| covers(*op, "rhs_dilation", spatial_rank(*op)),
                C8 "Kernel dilations are positive." => |op| steps_forward(*op, "rhs_dilation"),
                C9 "`window_reversal` has an entry for each spatial axis."
                    => |op| covers(*op, "window_reversal", spatial_rank(*op)),
                C21 "There is at least one feature group."
                    => |op| positive("feature_group_count", &[op.feature_group_count()]),
                C22 "There is at least one batch group."
                    => |op| positive("batch_group_count", &[op.batch_group_count()]),
                C23 "Features and batches are not both grouped." => |op| {
                    let (features, batches) = (op.feature_group_count(), op.batch_group_count());
                    require!(features == 1 || batches == 1, "there are {features} and {batches} groups")
                },
                C10 "The input's batch divides into the batch groups." => |op| {
                    let axis = op.dimension_numbers().input_batch_dimension;
                    divisible(op.lhs().ty(), axis, "batch_group_count", op.batch_group_count())
                },
                C11 "The input's features divide into the feature groups." => |op| {
                    let axis = op.dimension_numbers().input_feature_dimension;
                    divisible(op.lhs().ty(), axis, "feature_group_count", op.feature_group_count())
                },
                C14 "The kernel takes the input features of one group."
                    => |op| takes_one_group(*op, op.dimension_numbers(), op.feature_group_count()),
                C15 "The kernel's output features divide into the batch groups." => |op| {
                    let axis = op.dimension_numbers().kernel_output_feature_dimension;
                    divisible(op.rhs().ty(), axis, "batch_group_count", op.batch_group_count())
                },
                C16 "The kernel's output features divide into the feature groups." => |op| {
                    let axis = op.dimension_numbers().kernel_output_feature_dimension;
                    divisible(op.rhs().ty(), axis, "feature_group_count", op.feature_group_count())
                },
                C24 "`precision_config` has at most two entries." => |op| precisions_at_most_two(*op),
                C24 warning "`precision_config`, if it is given, has an entry for each operand."
                    => |op| precisions_for_both(*op),
            }
            ensures {
                C26 "The result has the operands' rank." => |op| same_rank(op.lhs().ty(), op.result().ty()),
                C25 "The result holds one group's batch, the kernel's output features, and the \
                     window's positions along each spatial axis." => |op| inferred_shapes(*op),
                C27 "Operands that are not quantized have one element type."
                    => |op| unquantized_operands_match(*op),
                C27 warning "A result that is not quantized has the operands' element type."
                    => |op| unquantized_result_matches(*op),
                C28 "If anything is quantized, `rhs` is, and `lhs` is exactly when the result is."
                    => |op| quantized_together(*op),
                C29 "A kernel that is quantized per axis is so along its output features." => |op| {
                    quantized_along(op.rhs().ty(), op.dimension_numbers().kernel_output_feature_dimension)
                },
                C30 "A result that is quantized per axis is so along its features."
                    => |op| quantized_along(op.result().ty(), op.dimension_numbers().output_feature_dimension),
                C31 "Quantized operands have one storage type." => |op| one_storage_type(*op),
                C32 "Quantized operands and their result have one expressed type."
                    => |op| one_expressed_type(*op),
                C33 "If `rhs` is quantized per tensor, a quantized result is too."
                    => |op| stays_per_tensor(*op),
                C34 "If only `rhs` is quantized, it expresses the element type of `lhs` and the result."
                    => |op| weights_express_elements(*op),
            }
        }
    };
}

convolving! {
    /// Sums the products of the kernel `rhs` with each window of the input `lhs`.
    "stablehlo.convolution" Convolution(lhs: TENSOR, rhs: ANY_TENSOR) {
        window_strides: I64s?,
        padding: Padding?,
        lhs_dilation: I64s?,
        rhs_dilation: I64s?,
        window_reversal: Bools?,
        dimension_numbers: ConvDimensionNumbers,
        feature_group_count: I64,
        batch_group_count: I64,
        precision_config: ListOf<Precision> = Vec::new(),
    } -> (result: ANY_TENSOR)
    traits(PURE, CONTRACTION)
    syntax "($lhs, $rhs) dim_numbers = $CONV_DIMENSIONS, window = $WINDOW $attrs : $signature"
    infer(|op| convolved(*op, op.dimension_numbers(), op.batch_group_count(), Some(op.window())))
}

convolving! {
    /// Like `convolution`, with padding that is an operand.
    "stablehlo.dynamic_conv" DynamicConv(lhs: TENSOR, rhs: ANY_TENSOR, padding: SIZE_PAIRS) {
        window_strides: I64s?,
        lhs_dilation: I64s?,
        rhs_dilation: I64s?,
        window_reversal: Bools?,
        dimension_numbers: ConvDimensionNumbers,
        feature_group_count: I64,
        batch_group_count: I64,
        precision_config: ListOf<Precision> = Vec::new(),
    } -> (result: ANY_TENSOR)
    traits(PURE, CONTRACTION)
    infer(|op| convolved(*op, op.dimension_numbers(), op.batch_group_count(), op.window()))
    ensures {
        C2 warning "`window_strides` has no entry beyond the spatial axes."
            => |op| covers(*op, "window_strides", spatial_rank(*op)),
    }
}

impl Convolution<'_> {
    /// The window along each spatial axis.
    pub fn window(self) -> Vec<WindowAxis> {
        kernel_window(*self, self.dimension_numbers())
    }

    fn strides_each_axis(self) -> Check {
        covers(*self, "window_strides", spatial_rank(*self))
    }

    fn pads_each_axis(self) -> Check {
        padding_covers(self.padding(), spatial_rank(*self))
    }
}

impl DynamicConv<'_> {
    /// The window along each spatial axis, if the padding is a constant.
    pub fn window(self) -> Option<Vec<WindowAxis>> {
        Some(self.padded_window(&constant_ints(self.padding())?))
    }

    /// The window along each spatial axis, given the elements of the padding.
    pub fn padded_window(self, padding: &[i64]) -> Vec<WindowAxis> {
        let mut window = kernel_window(*self, self.dimension_numbers());
        for (axis, pair) in window.iter_mut().zip(padding.chunks(2)) {
            (axis.padding_low, axis.padding_high) = (pair[0], pair[1]);
        }
        window
    }

    /// JAX has exported more strides than there are axes.
    fn strides_each_axis(self) -> Check {
        let given = self.window_strides().map_or(0, <[_]>::len);
        covers(*self, "window_strides", spatial_rank(*self).max(given))
    }

    fn pads_each_axis(self) -> Check {
        let (padding, axes) = (self.padding().ty(), spatial_rank(*self));
        require!(padding.shape() == [axes as i64, 2], "`padding` is {padding}, but needs {axes}x2")
    }
}

fn spatial_rank(op: Op<'_>) -> usize {
    op.operand(0).rank() - 2
}

fn all_but_two(op: Op<'_>, what: &str, spatial: &[i64]) -> Check {
    let (count, rank) = (spatial.len(), op.operand(0).rank());
    require!(count + 2 == rank, "the {what} has {count} spatial axes, but the rank is {rank}")
}

fn is_permutation(name: &str, axes: &[i64]) -> Check {
    in_rank(name, axes, axes.len()).and_then(|()| distinct(name, axes))
}

fn takes_one_group(op: Op<'_>, numbers: &ConvDimensionNumbers, groups: i64) -> Check {
    let given = op.operand(0).shape()[numbers.input_feature_dimension as usize];
    let taken = op.operand(1).shape()[numbers.kernel_input_feature_dimension as usize];
    require!(
        given == DYNAMIC || sizes_agree(given / groups, taken),
        "the input has {given} features in {groups} groups, but the kernel takes {taken}"
    )
}

fn kernel_window(op: Op<'_>, numbers: &ConvDimensionNumbers) -> Vec<WindowAxis> {
    let (kernel, axes) = (op.operand(1).shape(), &numbers.kernel_spatial_dimensions);
    let sizes: Shape = axes.iter().map(|&axis| kernel[axis as usize]).collect();
    window::resolve(op, &sizes, ["lhs_dilation", "rhs_dilation"])
}

/// The shape of the result. Its element type is free, and that of `lhs` unless it is spelled.
fn convolved(
    op: Op<'_>,
    numbers: &ConvDimensionNumbers,
    batch_groups: i64,
    window: Option<Vec<WindowAxis>>,
) -> Inferred {
    let (input, kernel) = (dims(op.operand(0).ty()), dims(op.operand(1).ty()));
    let mut output = Dims::from_elem(Dim::Unknown, input.len());
    output[numbers.output_batch_dimension as usize] = input[numbers.input_batch_dimension as usize]
        .map(|size| size / i128::from(batch_groups), |size| size.div_floor(batch_groups))?;
    output[numbers.output_feature_dimension as usize] =
        kernel[numbers.kernel_output_feature_dimension as usize];
    let spatial = numbers.input_spatial_dimensions.iter().zip(&numbers.output_spatial_dimensions);
    for ((&from, &to), axis) in spatial.zip(window.unwrap_or_default()) {
        output[to as usize] = axis.positions(input[from as usize])?;
    }
    one(tensor_of(&output, op.operand(0).ty().element()))
}

/// `{stride = [...], pad = [[...]], ...}`
const WINDOW: Directive = Directive::new(parse_window, print_window).spelling(&[
    "window_strides",
    "padding",
    "lhs_dilation",
    "rhs_dilation",
    "window_reversal",
]);

/// What the syntax calls the op's first attributes.
const WINDOW_KEYS: [&str; 5] = ["stride", "pad", "lhs_dilate", "rhs_dilate", "reverse"];

fn parse_window<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    p.each("{", "}", |p| {
        // A comma may end the list.
        if p.peek("}") {
            return Ok(());
        }
        p.offer(&WINDOW_KEYS);
        let (start, key) = (p.offset(), p.word()?);
        let Some(index) = WINDOW_KEYS.iter().position(|&known| known == key) else {
            let error = p.error_at(start, format!("a window has no `{key}`"));
            return Err(error.suggest(key, WINDOW_KEYS).into());
        };
        let attr = &Convolution::DEF.attrs[index];
        if draft.state.attrs.iter().any(|given| given.name == attr.name) {
            return Err(p.error_at(start, format!("`{key}` is given twice")));
        }
        p.expect("=")?;
        (attr.parse)(p).map(|value| draft.set_attr(attr.name, value))
    })
}

fn print_window(op: Op<'_>, p: &mut Printer) {
    let declared = WINDOW_KEYS.iter().zip(Convolution::DEF.attrs);
    p.text("{");
    p.each(
        declared.filter_map(|(key, attr)| Some((key, attr, op.attr(attr.name)?))),
        |p, given| {
            let (key, attr, value) = given;
            write!(p, "{key} = ");
            (attr.print)(value, p);
        },
    );
    p.text("}");
}
