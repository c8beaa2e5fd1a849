//! What operands an instruction has, and what may be done with them.

#[derive(Clone, Copy)]
pub struct Form {
    pub output: Option<Size>,
    pub inputs: &'static [Size],
    pub memory: Memory,
    pub immediate: Immediate,
    pub swap: Swap,
    /// In cycles, roughly.
    pub latency: u8,
    /// Whether the output is also the first input.
    pub is_tied: bool,
    /// Whether the output starts with the bytes of the input, so that it serves as a load.
    pub is_copy: bool,
    /// Whether the lanes that are masked off become zero.
    pub zeroes: bool,
    /// Whether its first input and its output are in registers that it does not name.
    pub is_implicit: bool,
    /// The vector that serves as the index of its address.
    pub index: Option<Size>,
    /// The width of the first code, and how far the next is from it.
    pub least_width: u8,
    pub spacing: u8,
}

/// A width of 0, 1 or 2 makes `Full` 16, 32 or 64 bytes. One of 0 or 1 makes `Word` 4 or 8.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Full,
    Half,
    Quarter,
    Xmm,
    Word,
    R8,
    R16,
    R32,
    R64,
    Mask,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    None,
    /// This input may be in memory.
    Input(u8),
    /// Its first operand is memory that it writes.
    Output,
    /// Its last operand is an address.
    Last,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Immediate {
    None,
    Byte,
    /// Signed, in one byte or four.
    Word,
    /// No operand, but a choice among codes that lie so far apart.
    Condition(u8),
}

/// How its inputs can be exchanged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Swap {
    Never,
    Freely,
    /// With the opposite condition.
    Condition,
    /// With the row that has the addend in its new place.
    Addend,
    /// With its truth table rearranged.
    Table,
}

impl Form {
    pub const fn taking(inputs: &'static [Size]) -> Self {
        Self {
            output: None,
            inputs,
            memory: Memory::None,
            immediate: Immediate::None,
            swap: Swap::Never,
            latency: 1,
            is_tied: false,
            is_copy: false,
            zeroes: false,
            is_implicit: false,
            index: None,
            least_width: 0,
            spacing: 1,
        }
    }

    pub const fn of(output: Size, inputs: &'static [Size]) -> Self {
        Self { output: Some(output), ..Self::taking(inputs) }
    }

    pub const fn store(inputs: &'static [Size]) -> Self {
        Self { memory: Memory::Output, ..Self::taking(inputs) }
    }

    pub const fn reading(self, slot: u8) -> Self {
        Self { memory: Memory::Input(slot), ..self }
    }

    pub const fn copying(self) -> Self {
        Self { is_copy: true, ..self.reading(0) }
    }

    pub const fn locating(self) -> Self {
        Self { memory: Memory::Last, ..self }
    }

    pub const fn scattered(self, index: Size) -> Self {
        Self { index: Some(index), ..if self.output.is_some() { self.locating() } else { self } }
    }

    pub const fn with(self, immediate: Immediate) -> Self {
        Self { immediate, ..self }
    }

    pub const fn swapping(self, swap: Swap) -> Self {
        Self { swap, ..self }
    }

    pub const fn commutative(self) -> Self {
        self.swapping(Swap::Freely)
    }

    pub const fn lasting(self, latency: u8) -> Self {
        Self { latency, ..self }
    }

    pub const fn tied(self) -> Self {
        Self { is_tied: true, ..self }
    }

    pub const fn zeroing(self) -> Self {
        Self { zeroes: true, ..self }
    }

    pub const fn implicit(self) -> Self {
        Self { is_implicit: true, ..self }
    }

    pub const fn at_least(self, least_width: u8) -> Self {
        Self { least_width, ..self }
    }

    pub const fn spaced(self) -> Self {
        Self { spacing: 2, ..self }
    }
}
