//! Calls a routine as a program would, in any of the four types.

use downhaul_linalg::{Element, Shape, Site};
use downhaul_runtime::Pool;
use faer::{Mat, c32, c64};

use crate::Matrix;

#[derive(Clone, Copy)]
pub struct Kind {
    letter: char,
    pub element: Element,
    part: Element,
    pair: Element,
    pub epsilon: f64,
    /// Near the largest number, with room for the length of a row. Its inverse is near the least.
    pub huge: f64,
}

const SINGLE: Kind = Kind {
    letter: 's',
    element: Element::F32,
    part: Element::F32,
    pair: Element::C32,
    epsilon: f32::EPSILON as f64,
    huge: 1e30,
};
const DOUBLE: Kind = Kind {
    letter: 'd',
    element: Element::F64,
    part: Element::F64,
    pair: Element::C64,
    epsilon: f64::EPSILON,
    huge: 1e300,
};
pub const KINDS: [Kind; 4] = [
    SINGLE,
    DOUBLE,
    Kind { letter: 'c', element: Element::C32, ..SINGLE },
    Kind { letter: 'z', element: Element::C64, ..DOUBLE },
];

/// The sizes of an array, and its element: `T`, its real type `R`, its complex type `C`, or `I`.
pub type Array<'a> = (char, &'a [usize]);
pub const INFO: Array<'_> = ('I', &[]);

impl Kind {
    pub fn is_real(self) -> bool {
        self.element == self.part
    }

    pub fn round(self, value: c64) -> c64 {
        let mut room = [0; 2];
        write(self.element, &mut room, 0, value);
        read(self.element, &room, 0)
    }

    /// A routine with two names is given as `real/complex`. A vector is a matrix of one column.
    pub fn call(
        self,
        routine: &str,
        attributes: &[(&str, i64)],
        operands: &[(Array<'_>, &Matrix)],
        results: &[Array<'_>],
    ) -> Vec<Matrix> {
        let (real, complex) = routine.split_once('/').unwrap_or((routine, routine));
        let routine = if self.is_real() { real } else { complex };
        let target = format!("lapack_{}{routine}_ffi", self.letter);
        let (_, planner) = downhaul_linalg::targets().find(|entry| entry.0 == target).unwrap();
        let inputs = Vec::from_iter(operands.iter().map(|operand| self.shape(operand.0)));
        let outputs = Vec::from_iter(results.iter().map(|&result| self.shape(result)));
        let attribute =
            |name: &str| Some(attributes.iter().find(|attribute| attribute.0 == name)?.1);
        let plan = planner(&Site { operands: &inputs, results: &outputs, attribute: &attribute });

        // Every bit is set, so an element that the routine leaves alone is a NaN.
        let room = |shape: &Shape<'_>| vec![u64::MAX; bytes(shape).div_ceil(8)];
        let [mut given, mut found] =
            [&inputs, &outputs].map(|shapes| Vec::from_iter(shapes.iter().map(room)));
        for ((words, shape), (_, a)) in given.iter_mut().zip(&inputs).zip(operands) {
            let elements = (0..a.ncols()).flat_map(|j| a.col_as_slice(j));
            elements.enumerate().for_each(|(at, &value)| write(shape.element, words, at, value));
        }
        let given = Vec::from_iter(buffers(&mut given, &inputs).into_iter().map(|buffer| &*buffer));
        plan.unwrap().run(&given, &mut buffers(&mut found, &outputs), &*Pool::shared(3));
        let matrices = found.iter().zip(&outputs).map(|(words, shape)| {
            let [m, n] = [0, 1].map(|axis| *shape.sizes.get(axis).unwrap_or(&1));
            Mat::from_fn(m, n, |i, j| read(shape.element, words, i + j * m))
        });
        matrices.collect()
    }

    fn shape(self, (letter, sizes): Array<'_>) -> Shape<'_> {
        let element = match letter {
            'T' => self.element,
            'R' => self.part,
            'C' => self.pair,
            _ => Element::I32,
        };
        Shape { element, sizes, layout: &[0, 1][..sizes.len()] }
    }
}

/// The last result of a call.
pub fn info(results: &[Matrix]) -> i32 {
    results[results.len() - 1][(0, 0)].re as i32
}

fn bytes(shape: &Shape<'_>) -> usize {
    let width = match shape.element {
        Element::C64 => 16,
        Element::F64 | Element::C32 => 8,
        _ => 4,
    };
    width * shape.sizes.iter().product::<usize>()
}

fn buffers<'a>(all: &'a mut [Vec<u64>], shapes: &[Shape<'_>]) -> Vec<&'a mut [u8]> {
    let each = all.iter_mut().zip(shapes);
    each.map(|(words, shape)| &mut bytemuck::cast_slice_mut(words)[..bytes(shape)]).collect()
}

fn write(element: Element, words: &mut [u64], at: usize, value: c64) {
    use bytemuck::cast_slice_mut as cast;
    match element {
        Element::F32 => cast(words)[at] = value.re as f32,
        Element::F64 => cast(words)[at] = value.re,
        Element::C32 => cast(words)[at] = c32::new(value.re as f32, value.im as f32),
        Element::C64 => cast(words)[at] = value,
        _ => cast(words)[at] = value.re as i32,
    }
}

fn read(element: Element, words: &[u64], at: usize) -> c64 {
    use bytemuck::cast_slice as cast;
    let single = |at| f64::from(cast::<_, f32>(words)[at]);
    match element {
        Element::F32 => single(at).into(),
        Element::F64 => cast::<_, f64>(words)[at].into(),
        Element::C32 => c64::new(single(2 * at), single(2 * at + 1)),
        Element::C64 => cast(words)[at],
        _ => f64::from(cast::<_, i32>(words)[at]).into(),
    }
}
