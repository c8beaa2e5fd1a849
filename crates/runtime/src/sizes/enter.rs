//! Entering a section: computing its sizes, checking them, and giving memory to what has them.

use std::ptr;

use super::{Operation, Origin, Relation, Section, SizeCheck, Sizes};
use crate::memory::{CACHE_LINE, Pages};
use crate::run::start_of;
use crate::spares::Block;
use crate::{Caller, Guard, RunError};

/// The most that a size from data may be. More elements than this fit in no memory.
const LARGEST_MEASURE: i64 = 1 << 48;
const PAGE: usize = 4096;
const PURPOSE: &str = "values whose size is known only at run time";

/// The memory of a run's sections, which the next run takes over.
#[derive(Default)]
pub struct SectionMemory {
    blocks: Vec<Block>,
    /// In place of each block, when each of its places has guard pages.
    guarded: Vec<Vec<Pages>>,
    shape: Vec<usize>,
}

/// The parts of a run's tables that sections write.
pub struct Tables<'a> {
    pub slots: &'a mut [i64],
    pub outputs: &'a mut [*mut u8],
    pub places: &'a mut [*mut u8],
}

impl Sizes {
    /// Writes the symbols that are dimensions of inputs.
    pub(crate) fn read_inputs(
        &self,
        caller: &dyn Caller,
        slots: &mut [i64],
    ) -> Result<(), RunError> {
        for symbol in &self.symbols {
            if let Origin::Input { input, axis } = symbol.origin {
                let size = caller.input(input).and_then(|(_, shape)| shape.get(axis).copied());
                let missing = || RunError::Size(format!("input {input} has no dimension {axis}"));
                let size = size.ok_or_else(missing)?;
                let too_large = |_| RunError::Size(format!("`{}` cannot be {size}", symbol.name));
                slots[symbol.slot] = size.try_into().map_err(too_large)?;
            }
        }
        Ok(())
    }

    pub(crate) fn enter(
        &self,
        section: &Section,
        Tables { slots, outputs, places }: Tables<'_>,
        memory: &mut SectionMemory,
        caller: &mut dyn Caller,
    ) -> Result<(), RunError> {
        for symbol in section.measured.iter().map(|&number| &self.symbols[number]) {
            let value = slots[symbol.slot];
            if !(0..=LARGEST_MEASURE).contains(&value) {
                let what = match &symbol.origin {
                    Origin::Data { what } => what,
                    Origin::Input { .. } => &symbol.name,
                };
                let problem = if value < 0 { "is negative" } else { "would not fit in memory" };
                return Err(RunError::Size(format!("{what} is {value}, a size that {problem}")));
            }
        }
        for step in &section.steps {
            slots[step.slot] = step.operation.apply(slots)?;
        }
        if let Some(check) = section.checks.iter().find(|check| !check.holds(slots)) {
            return Err(RunError::Size(self.explain(check, slots, caller)));
        }
        memory.lay_out(section, slots, places)?;
        for &output in section.outputs.iter().filter(|&&output| self.is_open(output)) {
            memory.shape.clear();
            for &slot in &self.outputs[output] {
                let size = slots[slot];
                let negative =
                    |_| RunError::Size(format!("output {output} has a dimension of {size}"));
                memory.shape.push(size.try_into().map_err(negative)?);
            }
            let missing = || RunError::Size(format!("the caller has no output {output}"));
            let pointer = outputs.get_mut(output).ok_or_else(missing)?;
            *pointer = start_of(caller.allocate(output, &memory.shape)?);
        }
        Ok(())
    }

    fn explain(&self, check: &SizeCheck, slots: &[i64], caller: &dyn Caller) -> String {
        let [left, right] = [check.left, check.right].map(|slot| slots[slot].to_string());
        let message = check.message.replace("{0}", &left).replace("{1}", &right);
        let facts = check.symbols.iter().map(|&number| {
            let symbol = &self.symbols[number];
            let (name, value) = (&symbol.name, slots[symbol.slot]);
            match symbol.origin {
                Origin::Data { ref what } => format!("{what} is {value}"),
                Origin::Input { input, axis } => {
                    let input = caller.input(input).map_or("", |(name, _)| name);
                    format!("dimension {axis} (`{name}`) of input `{input}` is {value}")
                }
            }
        });
        match Vec::from_iter(facts).join(" and ") {
            facts if facts.is_empty() => message,
            facts => format!("{message}, where {facts}"),
        }
    }
}

impl Operation {
    fn apply(self, slots: &[i64]) -> Result<i64, RunError> {
        let [left, right] = self.operands().map_or([0; 2], |pair| pair.map(|slot| slots[slot]));
        let value = match self {
            Operation::Constant(value) => Some(value),
            Operation::Add(..) => left.checked_add(right),
            Operation::Multiply(..) => left.checked_mul(right),
            Operation::Quotient(..) if right == 0 => Some(0),
            Operation::Quotient(..) => left.checked_div(right).map(|truncated| {
                truncated - i64::from(left % right != 0 && (left < 0) != (right < 0))
            }),
            Operation::Least(..) => Some(left.min(right)),
            Operation::Greatest(..) => Some(left.max(right)),
            Operation::Broadcast(..) => Some(if left == 1 { right } else { left }),
        };
        value.ok_or_else(|| {
            RunError::Size(format!(
                "a size computed from {left} and {right} would not fit in memory"
            ))
        })
    }
}

impl SizeCheck {
    fn holds(&self, slots: &[i64]) -> bool {
        let (left, right) = (slots[self.left], slots[self.right]);
        match self.relation {
            Relation::Equal => left == right,
            Relation::AtMost => left <= right,
            Relation::Stretches => left == 1 || left == right,
        }
    }
}

impl SectionMemory {
    fn lay_out(
        &mut self,
        section: &Section,
        slots: &[i64],
        pointers: &mut [*mut u8],
    ) -> Result<(), RunError> {
        if section.places.is_empty() {
            return Ok(());
        }
        let places = || {
            section.places.iter().map(|place| (place.pointer, slots[place.bytes].max(0) as usize))
        };
        if section.appends {
            let sizes = places().map(|(_, bytes)| bytes);
            let (total, (first, kept)) =
                (sizes.fold(0, usize::saturating_add), places().next().unwrap_or_default());
            let mut next = self.extend(section.memory, (pointers[first], kept), total)?;
            for (pointer, bytes) in places() {
                pointers[pointer] = next;
                next = next.wrapping_add(bytes);
            }
            return Ok(());
        }
        if let Some(guard) = Guard::chosen() {
            let all = entry(&mut self.guarded, section.memory);
            all.clear();
            for (pointer, bytes) in places() {
                // Values of different types may take turns in a place, so it must suit any.
                let pages = guard.buffer(bytes.next_multiple_of(align_of::<u64>()), PURPOSE)?;
                pointers[pointer] = pages.start();
                all.push(pages);
            }
            return Ok(());
        }
        // Places of whole pages get a little more, or their streams would share the cache's sets.
        let padded = |bytes: usize| match bytes.next_multiple_of(CACHE_LINE) {
            lines if lines.is_multiple_of(PAGE) => lines + 5 * CACHE_LINE,
            lines => lines,
        };
        let total = places().fold(0usize, |sum, (_, bytes)| sum.saturating_add(padded(bytes)));
        let mut next = entry(&mut self.blocks, section.memory).grow(total, PURPOSE)?;
        for (pointer, bytes) in places() {
            pointers[pointer] = next;
            next = next.wrapping_add(padded(bytes));
        }
        Ok(())
    }

    /// Makes a block hold `total` bytes, which start with the `kept` ones that it has at `old`.
    fn extend(
        &mut self,
        memory: usize,
        (old, kept): (*mut u8, usize),
        total: usize,
    ) -> Result<*mut u8, RunError> {
        // SAFETY: the section that last laid the block out gave it those bytes, and it is still there.
        let keep = |new: *mut u8| unsafe { ptr::copy(old, new, kept) };
        if let Some(guard) = Guard::chosen() {
            let pages = guard.buffer(total.next_multiple_of(align_of::<u64>()), PURPOSE)?;
            let start = pages.start();
            keep(start);
            *entry(&mut self.guarded, memory) = vec![pages];
            return Ok(start);
        }
        let block = entry(&mut self.blocks, memory);
        if block.holds(total) {
            return Ok(old);
        }
        let mut larger = Block::default();
        let start =
            larger.fit(total.saturating_mul(2), PURPOSE).or_else(|_| larger.fit(total, PURPOSE))?;
        keep(start);
        *block = larger;
        Ok(start)
    }
}

fn entry<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
