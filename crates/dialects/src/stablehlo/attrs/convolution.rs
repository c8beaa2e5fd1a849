//! The dimension numbers of a convolution, spelled `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`.

use std::fmt;

use downhaul_ir::Attr;
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Parsed, Parser, separated};

use super::record::{Field, by_reference, parse_fields};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConvDimensionNumbers {
    pub input_batch_dimension: i64,
    pub input_feature_dimension: i64,
    pub input_spatial_dimensions: Vec<i64>,
    pub kernel_input_feature_dimension: i64,
    pub kernel_output_feature_dimension: i64,
    pub kernel_spatial_dimensions: Vec<i64>,
    pub output_batch_dimension: i64,
    pub output_feature_dimension: i64,
    pub output_spatial_dimensions: Vec<i64>,
}

by_reference!(ConvDimensionNumbers, "#stablehlo.conv");

/// The names of the fields, three for each of input, kernel and output.
const FIELDS: [&str; 9] = [
    "input_batch_dimension",
    "input_feature_dimension",
    "input_spatial_dimensions",
    "kernel_input_feature_dimension",
    "kernel_output_feature_dimension",
    "kernel_spatial_dimensions",
    "output_batch_dimension",
    "output_feature_dimension",
    "output_spatial_dimensions",
];

const LETTERS: [[&str; 2]; 3] = [["b", "f"], ["i", "o"], ["b", "f"]];

/// The axes of one tensor: the two that have letters, and then the spatial ones.
type Layout = Vec<i64>;

impl ConvDimensionNumbers {
    /// For input, kernel and output: the two lettered axes, and then the spatial ones.
    pub fn layouts(&self) -> [Layout; 3] {
        let layout = |a: i64, b: i64, spatial: &[i64]| [&[a, b], spatial].concat();
        [
            layout(
                self.input_batch_dimension,
                self.input_feature_dimension,
                &self.input_spatial_dimensions,
            ),
            layout(
                self.kernel_input_feature_dimension,
                self.kernel_output_feature_dimension,
                &self.kernel_spatial_dimensions,
            ),
            layout(
                self.output_batch_dimension,
                self.output_feature_dimension,
                &self.output_spatial_dimensions,
            ),
        ]
    }

    /// The inverse of [`Self::layouts`].
    pub fn from_layouts([input, kernel, output]: [&[i64]; 3]) -> Self {
        Self {
            input_batch_dimension: input[0],
            input_feature_dimension: input[1],
            input_spatial_dimensions: input[2..].to_vec(),
            kernel_input_feature_dimension: kernel[0],
            kernel_output_feature_dimension: kernel[1],
            kernel_spatial_dimensions: kernel[2..].to_vec(),
            output_batch_dimension: output[0],
            output_feature_dimension: output[1],
            output_spatial_dimensions: output[2..].to_vec(),
        }
    }

    /// The short spelling, which exists if each layout is a permutation.
    fn compact(&self) -> Option<String> {
        let spell = |layout: &Layout, letters: [&str; 2]| {
            let mut roles = vec![None; layout.len()];
            for (role, &axis) in layout.iter().enumerate() {
                let name = letters
                    .get(role)
                    .map_or_else(|| (role - 2).to_string(), |&letter| letter.into());
                *roles.get_mut(usize::try_from(axis).ok()?)? = Some(name);
            }
            Some(format!("[{}]", separated(&roles.into_iter().collect::<Option<Vec<_>>>()?)))
        };
        let layouts = self.layouts();
        let [input, kernel, output] =
            [0, 1, 2].map(|tensor| spell(&layouts[tensor], LETTERS[tensor]));
        Some(format!("{}x{}->{}", input?, kernel?, output?))
    }
}

/// The short spelling, inside the op's own syntax.
pub const CONV_DIMENSIONS: Directive = Directive::new(
    |p, draft| parse_compact(p).map(|numbers| draft.set_attr("dimension_numbers", numbers)),
    |op, p| {
        let numbers = op.attr("dimension_numbers").and_then(Attr::get);
        p.text(&numbers.and_then(ConvDimensionNumbers::compact).unwrap_or_default());
    },
)
.spelling(&["dimension_numbers"]);

pub fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
    if !p.eat("raw") {
        return parse_compact(p);
    }
    let mut layouts = [(); 3].map(|()| vec![0, 0]);
    parse_fields(p, &FIELDS, |p, name| {
        let index = FIELDS.iter().position(|&field| field == name).unwrap_or_default();
        match index % 3 {
            2 => layouts[index / 3].extend(p.integers()?),
            lettered => layouts[index / 3][lettered] = p.integer()?,
        }
        Ok(())
    })?;
    Ok(Attr::dialect(ConvDimensionNumbers::from_layouts(
        layouts.each_ref().map(|layout| &layout[..]),
    )))
}

fn parse_compact(p: &mut Parser<'_>) -> Parsed<Attr> {
    let input = parse_layout(p, LETTERS[0])?;
    p.expect("x")?;
    let kernel = parse_layout(p, LETTERS[1])?;
    p.expect("->")?;
    let output = parse_layout(p, LETTERS[2])?;
    Ok(Attr::dialect(ConvDimensionNumbers::from_layouts([&input, &kernel, &output])))
}

fn parse_layout(p: &mut Parser<'_>, letters: [&str; 2]) -> Parsed<Layout> {
    let (start, [first, second]) = (p.offset(), letters);
    // Each axis has a role: -2 and -1 for the letters, a spatial index, or none for `?`.
    let roles = p.list::<_, 6>("[", "]", |p| match p.next_byte() {
        b'0'..=b'9' => p.integer().map(Some),
        _ if p.eat("?") => Ok(None),
        _ if p.eat(first) => Ok(Some(-2)),
        _ if p.eat(second) => Ok(Some(-1)),
        _ => Err(p.expected(format_args!("`{first}`, `{second}` or a spatial index"))),
    })?;
    let mut axes: Vec<(i64, i64)> =
        roles.iter().zip(0..).filter_map(|(role, axis)| Some(((*role)?, axis))).collect();
    axes.sort_unstable();
    if axes.len() < 2 || axes.iter().zip(-2..).any(|(&(role, _), expected)| role != expected) {
        let problem =
            format!("`{first}`, `{second}` and each spatial index from 0 must occur once");
        return Err(p.error_at(start, problem));
    }
    Ok(axes.into_iter().map(|(_, axis)| axis).collect())
}

impl fmt::Display for ConvDimensionNumbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(compact) = self.compact() {
            return write!(f, "#stablehlo.conv<{compact}>");
        }
        let values = self.layouts().map(|layout| {
            [layout[0].to_string(), layout[1].to_string(), layout[2..].to_vec().show().to_string()]
        });
        let fields = FIELDS.iter().zip(values.as_flattened());
        let fields = fields.map(|(name, value)| format!("{name} = {value}"));
        write!(f, "#stablehlo.conv<raw {}>", separated(fields))
    }
}
