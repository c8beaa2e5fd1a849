//! Routines on whole arrays: sorts, Fourier transforms, copies and a stopwatch.

use downhaul_ir::attr::{I64, Size, SymbolName, TypeAttr};
use downhaul_ir::{Check, Extent, OpView, Type, enum_attr, op, require};

use super::{Access, Callback, IsRoutine, MOST_ELEMENTS, Operand, Signature};

enum_attr! {
    /// What a Fourier transform reads and writes, as `downhaul.fourier` describes.
    pub enum Signal("#routine<signal ", ">") {
        Complex = "complex",
        FromReal = "from_real", FromRealToPairs = "from_real_to_pairs",
        ToReal = "to_real",
    }
}

op! {
    /// For each row of keys, the positions of its `keep` smallest, ascending and stable.
    "routine.argsort" Argsort() {
        sym_name: SymbolName, key: TypeAttr, rows: Size, length: Size, keep: Size,
    } -> ()
    traits(SYMBOL)
    implements(IsRoutine(|op| Argsort::wrap(op).signature()))
    syntax "$sym_name $key, rows = $rows, length = $length, keep = $keep $attrs"
    requires {
        key "The keys are ui32 or ui64." => |op| {
            require!([32, 64].map(Type::unsigned).contains(&op.key()), "they are {}", op.key())
        },
        sizes "There are at most 2^48 keys, and an i32 can count a row." => |op| sortable(op.rows(), op.length()),
        keep "A row has at least `keep` keys." => |op| {
            require!(!op.keep().is_below(0) && !op.length().is_below(op.keep()), "it keeps {} of {}", op.keep(), op.length())
        },
    }

    /// For each row, its positions in the stable order of a kernel that compares two of them.
    "routine.sort_by" SortBy() { sym_name: SymbolName, rows: Size, length: Size } -> ()
    traits(SYMBOL)
    implements(IsRoutine(|op| SortBy::wrap(op).signature()))
    syntax "$sym_name rows = $rows, length = $length $attrs"
    requires {
        sizes "There are at most 2^48 keys, and an i32 can count a row." => |op| sortable(op.rows(), op.length()),
    }

    /// The Fourier transform along the middle axis of an array of `outer`, `length` and `inner`.
    /// Real and imaginary parts are separate operands.
    "routine.fourier" Fourier() {
        sym_name: SymbolName, signal: Signal, element: TypeAttr, outer: Size, length: Size, inner: Size,
    } -> ()
    traits(SYMBOL)
    implements(IsRoutine(|op| Fourier::wrap(op).signature()))
    syntax "$sym_name $signal $element, outer = $outer, length = $length, inner = $inner $attrs"
    requires {
        length "The length is a constant." => |op| require!(!op.length().is_open(), "it is {}", op.length()),
        element "The elements are f32 or f64." => |op| {
            require!([Type::F32, Type::F64].contains(&op.element()), "they are {}", op.element())
        },
        sizes "The array has from 1 to 2^48 elements." => |op| {
            let sizes = [op.outer(), op.length(), op.inner()];
            require!(count(&sizes) > Some(0), "its sizes are {sizes:?}")
        },
    }

    /// Copies its input to its output, on all threads.
    "routine.copy" Copy() { sym_name: SymbolName, bytes: Size } -> ()
    traits(SYMBOL)
    implements(IsRoutine(|op| Copy::wrap(op).signature()))
    syntax "$sym_name bytes = $bytes $attrs"
    requires {
        bytes "The number of bytes is not negative." => |op| require!(!op.bytes().is_below(0), "it is {}", op.bytes()),
    }

    /// Fills its output with the eight bytes of `pattern` over and over, the lowest first.
    "routine.fill" Fill() { sym_name: SymbolName, bytes: Size, pattern: I64 } -> ()
    traits(SYMBOL)
    implements(IsRoutine(|op| Fill::wrap(op).signature()))
    syntax "$sym_name bytes = $bytes, pattern = $pattern $attrs"
    requires {
        bytes "The number of bytes is not negative." => |op| require!(!op.bytes().is_below(0), "it is {}", op.bytes()),
    }

    /// Adds the nanoseconds since the last lap, and one, to a pair of counters in its output. Pair 0
    /// holds the time of the last lap.
    "routine.lap" Lap() { sym_name: SymbolName, counter: I64 } -> ()
    traits(SYMBOL)
    implements(IsRoutine(|op| Lap::wrap(op).signature()))
    syntax "$sym_name counter = $counter $attrs"
    requires {
        counter "The counter is between 0 and 2^48." => |op| {
            require!(count(&[op.counter().into()]).is_some(), "it is {}", op.counter())
        },
    }
}

impl Argsort<'_> {
    fn signature(self) -> Signature {
        Signature {
            inputs: vec![Operand::new(self.key(), self.rows() * self.length(), Access::Whole)],
            outputs: vec![Operand::new(Type::I32, self.rows() * self.keep(), Access::Whole)],
            callback: None,
        }
    }
}

impl SortBy<'_> {
    fn signature(self) -> Signature {
        let positions = self.rows() * self.length();
        Signature {
            inputs: Vec::new(),
            outputs: vec![Operand::new(Type::I32, positions, Access::Whole)],
            callback: Some(Callback::Comparator { positions }),
        }
    }
}

impl Fourier<'_> {
    fn signature(self) -> Signature {
        let [whole, half] = [self.length(), self.length().div_floor(2) + 1].map(|length| {
            Operand::new(self.element(), self.outer() * length * self.inner(), Access::Whole)
        });
        let (inputs, outputs) = match self.signal() {
            Signal::Complex => (vec![whole; 2], vec![whole; 2]),
            Signal::FromReal => (vec![whole], vec![half; 2]),
            Signal::FromRealToPairs => {
                (vec![whole], vec![Operand { count: half.count * 2, ..half }])
            }
            Signal::ToReal => (vec![half; 2], vec![whole]),
        };
        Signature { inputs, outputs, callback: None }
    }
}

impl Copy<'_> {
    fn signature(self) -> Signature {
        let bytes = vec![Operand::of_bytes(self.bytes())];
        Signature { inputs: bytes.clone(), outputs: bytes, callback: None }
    }
}

impl Fill<'_> {
    fn signature(self) -> Signature {
        Signature { outputs: vec![Operand::of_bytes(self.bytes())], ..Signature::default() }
    }
}

impl Lap<'_> {
    fn signature(self) -> Signature {
        let counters = Operand::new(Type::unsigned(64), 2 * self.counter() + 2, Access::Strided);
        Signature { outputs: vec![counters], ..Signature::default() }
    }
}

/// The elements of an array, unless a size is negative or too large. An open one counts as 1.
fn count(sizes: &[Extent]) -> Option<i64> {
    let sizes = Vec::from_iter(sizes.iter().map(|size| size.known().unwrap_or(1)));
    let is_modest = |count: &i64| (0..=MOST_ELEMENTS).contains(count);
    let times = |count: i64, size| count.checked_mul(size).filter(is_modest);
    sizes.iter().copied().try_fold(1, times).filter(|_| sizes.iter().all(is_modest))
}

fn sortable(rows: Extent, length: Extent) -> Check {
    let fits = count(&[rows, length]).is_some() && length.bounds()[0] <= i32::MAX.into();
    require!(fits, "it has {rows} rows of {length}")
}
