//! Checks the shapes and attributes of a call against what its routine takes.

use crate::item::Item;
use crate::{Plan, Scalar};

/// What is known of a call before it runs.
pub struct Site<'a> {
    pub operands: &'a [Shape<'a>],
    pub results: &'a [Shape<'a>],
    /// The value of an integer or Boolean attribute.
    pub attribute: &'a dyn Fn(&str) -> Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape<'a> {
    pub element: Element,
    pub sizes: &'a [usize],
    /// The axes, starting with the one along which elements are adjacent.
    pub layout: &'a [usize],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    I32,
    F32,
    F64,
    /// Two `F32`.
    C32,
    /// Two `F64`.
    C64,
    /// One that no routine takes.
    Other,
}

/// The sizes of a call that fits its routine.
pub(crate) struct Sizes {
    pub batch: usize,
    operands: usize,
    letters: Vec<(char, usize)>,
}

impl Site<'_> {
    /// Matches a signature such as `Tmn -> Tmn Ik I`, with a word for each operand and result.
    ///
    /// Its capital is the element: `T`, its real type `R`, its complex type `C`, or `I` for `i32`.
    /// Each small letter is a size, after the batch dimensions that all share: `k` is the lesser
    /// of `m` and `n`, `l` is `n - 1`, and any other is whatever it is first seen to be.
    pub(crate) fn sizes<T: Scalar>(&self, signature: &str) -> Result<Sizes, String> {
        let (operands, results) = signature.split_once("->").expect("a signature has an arrow");
        let mut sizes = Sizes { batch: 1, operands: self.operands.len(), letters: Vec::new() };
        let mut batch = None;
        for (role, words, shapes) in
            [("operand", operands, self.operands), ("result", results, self.results)]
        {
            let count = words.split_whitespace().count();
            if shapes.len() != count {
                return Err(format!("expected {count} {role}s, found {}", shapes.len()));
            }
            for (number, (word, shape)) in words.split_whitespace().zip(shapes).enumerate() {
                let (capital, letters) = word.split_at(1);
                let element = match capital {
                    "T" => T::ELEMENT,
                    "R" => T::Part::ELEMENT,
                    "C" => T::Pair::ELEMENT,
                    _ => Element::I32,
                };
                if shape.element != element {
                    return Err(format!("{role} {number} must hold {}", element.name()));
                }
                let Some(outer) = shape.sizes.len().checked_sub(letters.len()) else {
                    return Err(format!("{role} {number} needs {} or more axes", letters.len()));
                };
                let axes = (outer..shape.sizes.len()).chain((0..outer).rev());
                if !shape.layout.iter().copied().eq(axes.clone()) {
                    let (expected, found) = (Vec::from_iter(axes), shape.layout);
                    return Err(format!("{role} {number} has layout {found:?}, not {expected:?}"));
                }
                let (outer, inner) = shape.sizes.split_at(outer);
                let mut expected = batch.get_or_insert(outer).to_vec();
                expected.extend(letters.chars().zip(inner).map(|(it, &size)| sizes.bind(it, size)));
                if shape.sizes != expected {
                    let found = shape.sizes;
                    return Err(format!("{role} {number}: expected {expected:?}, found {found:?}"));
                }
            }
        }
        let outer = batch.unwrap_or_default().iter();
        sizes.batch = outer.fold(1, |count, &size| count.saturating_mul(size));
        let mut all = sizes.letters.iter().map(|&(_, size)| size).chain([sizes.batch]);
        require(all.all(|size| i32::try_from(size).is_ok()), "a size does not fit in 32 bits")?;
        Ok(sizes)
    }

    pub(crate) fn integer(&self, name: &str) -> Result<i64, String> {
        (self.attribute)(name).ok_or_else(|| format!("it lacks the integer attribute `{name}`"))
    }

    /// An attribute that holds the code of one of the letters in `choices`.
    pub(crate) fn letter(&self, name: &str, choices: &str) -> Result<char, String> {
        let code = self.integer(name)?;
        let chosen = choices.chars().find(|&choice| choice as i64 == code);
        chosen.ok_or_else(|| format!("`{name}` is {code}, not the code of a letter in {choices:?}"))
    }
}

impl Sizes {
    pub fn of<const N: usize>(&self, letters: [char; N]) -> [usize; N] {
        letters.map(|letter| self.get(letter).expect("the signature has this letter"))
    }

    /// `kernel` computes one item.
    pub fn plan(
        self,
        kernel: impl Fn(&mut Item<'_, '_>) + Send + Sync + 'static,
    ) -> Result<Plan, String> {
        self.plan_together(4, move |item| {
            for index in 0..item.batch {
                item.index = index;
                kernel(item);
            }
        })
    }

    /// `kernel` computes all the items that it is given, and `cost` says how slowly.
    pub fn plan_together(
        self,
        cost: usize,
        kernel: impl Fn(&mut Item<'_, '_>) + Send + Sync + 'static,
    ) -> Result<Plan, String> {
        let sizes = || self.letters.iter().map(|letter| letter.1);
        let (least, most) = (sizes().min().unwrap_or(0), sizes().max().unwrap_or(0));
        let cost = (most * least).saturating_mul(cost * (8 + least)).max(1);
        Ok(Plan { batch: self.batch, batched: self.operands, cost, kernel: Box::new(kernel) })
    }

    fn get(&self, letter: char) -> Option<usize> {
        match letter {
            'k' => Some(self.get('m')?.min(self.get('n')?)),
            'l' => Some(self.get('n')?.saturating_sub(1)),
            _ => self.letters.iter().find(|entry| entry.0 == letter).map(|entry| entry.1),
        }
    }

    fn bind(&mut self, letter: char, found: usize) -> usize {
        self.get(letter).unwrap_or_else(|| {
            self.letters.push((letter, found));
            found
        })
    }
}

impl Element {
    fn name(self) -> &'static str {
        match self {
            Self::I32 => "i32",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::C32 => "complex<f32>",
            Self::C64 => "complex<f64>",
            Self::Other => "another type",
        }
    }
}

pub(crate) fn require(condition: bool, otherwise: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(otherwise.into()) }
}
