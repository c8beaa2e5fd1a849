//! The ops whose maps and body follow from their names.
//!
//! Maps are written as in `einsum`, with a letter for each loop. `h+H` is a window: `h` times the
//! stride plus `H` times the dilation.

use downhaul_ir::affine::{AffineExpr, AffineMap};
use downhaul_ir::attr::{ArrayOf, AttrKind, Elements, I32s, lookup};
use downhaul_ir::decl::AttrDef;
use downhaul_ir::{Attr, NamedAttr, Op, OpDef, TypeRule, attrs, op, require};

use super::body::Implied::{Apply, Convert, Pool, Product};
use super::nest::{self, BODY, OUTPUTS, SHAPES};
use super::syntax::NAMED;
use super::{Loops, SHAPED, Structured, Widening};
use crate::tensor::RANKED;
use crate::{arith, math};

const MAPS: &[AttrDef] = attrs! { indexing_maps: ArrayOf<AffineMap>, cast: Widening };
const STEPS: &[AttrDef] = attrs! { strides: Elements, dilations: Elements };
const CAST: &[AttrDef] = attrs! { cast: Widening };

macro_rules! named {
    ($family:ident $attrs:ident; $($traits:tt {
        $($name:literal $view:ident $doc:expr, $loops:expr, $($interface:expr),*;)*
    })*) => {
        pub(super) const $family: &[&OpDef] = &[$($($view::DEF,)*)*];
        op! {$($(
            #[doc = $doc]
            $name $view(inputs: [TypeRule::ANY], inits: [SHAPED]) { operandSegmentSizes: I32s, ..$attrs }
                -> (outputs: [RANKED])
            regions(body)
            traits(SINGLE_BLOCK)
            traits $traits
            implements(Structured($loops), $($interface),*)
            syntax "$NAMED"
            ensures {
                shapes SHAPES => |op| nest::check_shapes(*op),
                body BODY => |op| nest::check_body(*op),
                outputs OUTPUTS => |op| nest::check_outputs(*op),
            }
        )*)*}
    };
}

macro_rules! spelled {
    ($family:ident $attrs:ident; $($traits:tt $what:literal $body:expr => {
        $($name:literal $view:ident $maps:literal;)*
    })*) => {
        named! { $family $attrs; $($traits {
            $($name $view concat!($what, ": `", $maps, "`."), loops, $body, Notation($maps);)*
        })* }
    };
}

macro_rules! pointwise {
    ($($traits:tt { $(#[doc = $doc:literal] $name:literal $view:ident $body:expr;)* })*) => {
        named! { POINTWISE CAST; $($traits {
            $($name $view $doc, |op| Ok(nest::pointwise(op)), $body;)*
        })* }
    };
}

spelled! {
    PRODUCTS MAPS;
    (CONTRACTION) "Adds a sum of products to the output" Product => {
        "linalg.dot" Dot "k, k -> ";
        "linalg.matvec" Matvec "m k, k -> m";
        "linalg.vecmat" Vecmat "k, k n -> n";
        "linalg.matmul" Matmul "m k, k n -> m n";
        "linalg.batch_matvec" BatchMatvec "b m k, b k -> b m";
        "linalg.batch_vecmat" BatchVecmat "b k, b k n -> b n";
        "linalg.batch_matmul" BatchMatmul "b m k, b k n -> b m n";
        "linalg.batch_reduce_matmul" BatchReduceMatmul "b m k, b k n -> m n";
        "linalg.mmt4d" Mmt4d "m k i p, n k j p -> m n i j";
        "linalg.batch_mmt4d" BatchMmt4d "b m k i p, b n k j p -> b m n i j";
        "linalg.contract" Contract "as in indexing_maps";
    }
}

spelled! {
    WINDOWS STEPS;
    (CONTRACTION) "Adds a convolution to the output" Product => {
        "linalg.conv_1d" Conv1d "w+W, W -> w";
        "linalg.conv_2d" Conv2d "h+H w+W, H W -> h w";
        "linalg.conv_3d" Conv3d "d+D h+H w+W, D H W -> d h w";
        "linalg.conv_1d_nwc_wcf" Conv1dNwcWcf "n w+W c, W c f -> n w f";
        "linalg.conv_1d_ncw_fcw" Conv1dNcwFcw "n c w+W, f c W -> n f w";
        "linalg.conv_2d_nhwc_hwcf" Conv2dNhwcHwcf "n h+H w+W c, H W c f -> n h w f";
        "linalg.conv_2d_nhwc_fhwc" Conv2dNhwcFhwc "n h+H w+W c, f H W c -> n h w f";
        "linalg.conv_2d_nchw_fchw" Conv2dNchwFchw "n c h+H w+W, f c H W -> n f h w";
        "linalg.conv_2d_ngchw_fgchw" Conv2dNgchwFgchw "n g c h+H w+W, f g c H W -> n g f h w";
        "linalg.conv_2d_ngchw_gfchw" Conv2dNgchwGfchw "n g c h+H w+W, g f c H W -> n g f h w";
        "linalg.conv_2d_nhwgc_gfhwc" Conv2dNhwgcGfhwc "n h+H w+W g c, g f H W c -> n h w g f";
        "linalg.conv_3d_ndhwc_dhwcf" Conv3dNdhwcDhwcf "n d+D h+H w+W c, D H W c f -> n d h w f";
        "linalg.conv_3d_ncdhw_fcdhw" Conv3dNcdhwFcdhw "n c d+D h+H w+W, f c D H W -> n f d h w";
        "linalg.depthwise_conv_1d_nwc_wc" DepthwiseConv1dNwcWc "n w+W c, W c -> n w c";
        "linalg.depthwise_conv_1d_ncw_cw" DepthwiseConv1dNcwCw "n c w+W, c W -> n c w";
        "linalg.depthwise_conv_1d_nwc_wcm" DepthwiseConv1dNwcWcm "n w+W c, W c m -> n w c m";
        "linalg.depthwise_conv_2d_nhwc_hwc" DepthwiseConv2dNhwcHwc "n h+H w+W c, H W c -> n h w c";
        "linalg.depthwise_conv_2d_nchw_chw" DepthwiseConv2dNchwChw "n c h+H w+W, c H W -> n c h w";
        "linalg.depthwise_conv_2d_nhwc_hwcm" DepthwiseConv2dNhwcHwcm "n h+H w+W c, H W c m -> n h w c m";
        "linalg.depthwise_conv_3d_ndhwc_dhwc" DepthwiseConv3dNdhwcDhwc "n d+D h+H w+W c, D H W c -> n d h w c";
        "linalg.depthwise_conv_3d_ncdhw_cdhw" DepthwiseConv3dNcdhwCdhw "n c d+D h+H w+W, c D H W -> n c d h w";
        "linalg.depthwise_conv_3d_ndhwc_dhwcm" DepthwiseConv3dNdhwcDhwcm "n d+D h+H w+W c, D H W c m -> n d h w c m";
    }
    () "Adds the sum of each window to the output" Pool([arith::AddF::DEF, arith::AddI::DEF]) => {
        "linalg.pooling_nwc_sum" PoolingNwcSum "n w+W c, W -> n w c";
        "linalg.pooling_ncw_sum" PoolingNcwSum "n c w+W, W -> n c w";
        "linalg.pooling_nhwc_sum" PoolingNhwcSum "n h+H w+W c, H W -> n h w c";
        "linalg.pooling_nchw_sum" PoolingNchwSum "n c h+H w+W, H W -> n c h w";
        "linalg.pooling_ndhwc_sum" PoolingNdhwcSum "n d+D h+H w+W c, D H W -> n d h w c";
    }
    () "Raises the output to the maximum of each window" Pool([arith::MaximumF::DEF, arith::MaxSI::DEF]) => {
        "linalg.pooling_nwc_max" PoolingNwcMax "n w+W c, W -> n w c";
        "linalg.pooling_ncw_max" PoolingNcwMax "n c w+W, W -> n c w";
        "linalg.pooling_nhwc_max" PoolingNhwcMax "n h+H w+W c, H W -> n h w c";
        "linalg.pooling_nchw_max" PoolingNchwMax "n c h+H w+W, H W -> n c h w";
        "linalg.pooling_ndhwc_max" PoolingNdhwcMax "n d+D h+H w+W c, D H W -> n d h w c";
    }
    () "Lowers the output to the minimum of each window" Pool([arith::MinimumF::DEF, arith::MinSI::DEF]) => {
        "linalg.pooling_nwc_min" PoolingNwcMin "n w+W c, W -> n w c";
        "linalg.pooling_nhwc_min" PoolingNhwcMin "n h+H w+W c, H W -> n h w c";
        "linalg.pooling_ndhwc_min" PoolingNdhwcMin "n d+D h+H w+W c, D H W -> n d h w c";
    }
}

pointwise! {
    (MOVEMENT) {
        /// Fills the output with a scalar.
        "linalg.fill" Fill Convert;
        /// Copies the input to the output.
        "linalg.copy" Copy Convert;
    }
    () {
        /// The sums.
        "linalg.add" Add Apply([arith::AddF::DEF, arith::AddI::DEF]);
        /// The differences.
        "linalg.sub" Sub Apply([arith::SubF::DEF, arith::SubI::DEF]);
        /// The products.
        "linalg.mul" Mul Apply([arith::MulF::DEF, arith::MulI::DEF]);
        /// The quotients.
        "linalg.div" Div Apply([arith::DivF::DEF, arith::DivSI::DEF]);
        /// The greater elements.
        "linalg.max" Max Apply([arith::MaximumF::DEF, arith::MaxSI::DEF]);
        /// The lesser elements.
        "linalg.min" Min Apply([arith::MinimumF::DEF, arith::MinSI::DEF]);
        /// The negations.
        "linalg.negf" Negf Apply([arith::NegF::DEF; 2]);
        /// The magnitudes.
        "linalg.abs" Abs Apply([math::AbsF::DEF; 2]);
        /// The powers of e.
        "linalg.exp" Exp Apply([math::Exp::DEF; 2]);
        /// The natural logarithms.
        "linalg.log" Log Apply([math::Log::DEF; 2]);
        /// The square roots.
        "linalg.sqrt" Sqrt Apply([math::Sqrt::DEF; 2]);
        /// The reciprocals of the square roots.
        "linalg.rsqrt" Rsqrt Apply([math::Rsqrt::DEF; 2]);
        /// The hyperbolic tangents.
        "linalg.tanh" Tanh Apply([math::Tanh::DEF; 2]);
        /// The error function.
        "linalg.erf" Erf Apply([math::Erf::DEF; 2]);
        /// The elements, rounded up.
        "linalg.ceil" Ceil Apply([math::Ceil::DEF; 2]);
        /// The elements, rounded down.
        "linalg.floor" Floor Apply([math::Floor::DEF; 2]);
    }
}

/// The maps that MLIR gives the products whose maps may be changed.
pub(super) fn default_maps(def: &OpDef) -> Option<Attr> {
    let Notation(notation) = def
        .interface()
        .filter(|_| [Matmul::DEF, BatchMatmul::DEF, BatchReduceMatmul::DEF].contains(&def))?;
    Some(Attr::Array(parse(&[], notation).ok()?.into_iter().map(Attr::dialect).collect()))
}

/// Interface: the maps of a named op.
struct Notation(&'static str);

/// The loops in `indexing_maps`, or else those of the op's notation.
fn loops(op: Op<'_>) -> Result<Loops, String> {
    let maps = match op.attr("indexing_maps").and_then(ArrayOf::<AffineMap>::read) {
        Some(given) => given.iter().filter_map(AffineMap::read).cloned().collect(),
        None => parse(op.attrs(), op.interface().map_or("", |Notation(notation)| notation))?,
    };
    require!(
        maps.len() == 3 && op.operand_group(0).len() == 2,
        "it needs three maps, two inputs and an output"
    )?;
    let reduces =
        (0..maps[2].dims).map(|of| !maps[2].results.iter().any(|it| it.uses(of))).collect();
    Ok((maps, reduces))
}

fn parse(attrs: &[NamedAttr], notation: &str) -> Result<Vec<AffineMap>, String> {
    let (inputs, output) = notation.split_once(" ->").ok_or("`indexing_maps` is missing")?;
    let mut letters = Vec::new();
    for letter in inputs
        .chars()
        .filter(|&it| it == 'b')
        .chain(output.chars())
        .chain(inputs.chars())
        .filter(char::is_ascii_alphabetic)
    {
        letters.extend((!letters.contains(&letter)).then_some(letter));
    }
    let count = inputs.matches('+').count();
    let [strides, dilations] = ["strides", "dilations"].map(|name| match lookup(attrs, name) {
        None => Ok(vec![1; count]),
        Some(Attr::Dense(it))
            if it.ty().shape() == [count as i64]
                && it.ty().element().is_integer()
                && it.ints().all(|step| step > 0) =>
        {
            Ok(it.ints().collect())
        }
        Some(_) => Err(format!("`{name}` is not {count} positive integers")),
    });
    let mut steps = strides?.into_iter().zip(dilations?);
    let mut index = |text: &str| {
        let (stride, dilation) =
            text.contains('+').then(|| steps.next()).flatten().unwrap_or((1, 1));
        let loops = text.chars().filter_map(|letter| letters.iter().position(|&it| it == letter));
        AffineExpr::sum(&Vec::from_iter([stride, dilation].into_iter().zip(loops)))
    };
    let map = |text: &str| AffineMap {
        dims: letters.len(),
        symbols: 0,
        results: text.split_whitespace().map(&mut index).collect(),
    };
    Ok(inputs.split(',').chain([output]).map(map).collect())
}
