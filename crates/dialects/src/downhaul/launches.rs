//! The ops that run routines and kernels: first on tensors, then on memory.

use downhaul_ir::attr::{AttrKind, I32s, I64, Size, SymbolRef};
use downhaul_ir::text::separated;
use downhaul_ir::{
    Check, Extent, Op, OpState, Type, TypeRule, Value, ValueId, ValueList, op, require,
};

use super::memory::{MEMORY, POINTER};
use super::primitives::TENSOR;
use crate::kernel::{Kernel, Role};
use crate::routine::{Access, Callback, IsRoutine, Operand, Signature};
use crate::stablehlo::attrs::record::{Bare, records};
use crate::stablehlo::{ListOf, Listed, Pairs};

/// On a launch, the numbers of the classified module's ops that it computes.
pub const SOURCES: &str = "downhaul.sources";

const START: TypeRule = TypeRule::new("a tensor of one i32 or i64", |ty| {
    let is_index = [Type::I32, Type::I64].contains(&ty.element());
    ty.is_tensor() && is_index && ty.element_count() == Some(1)
});

const BYTES: TypeRule = TypeRule::new("a memref of bytes", |ty| {
    (MEMORY.accepts)(ty) && ty.rank() == 1 && ty.element() == Type::I8
});

const START_BYTES: TypeRule = TypeRule::new("a memref of 4 or 8 bytes", |ty| {
    (BYTES.accepts)(ty) && matches!(ty.shape(), [4 | 8])
});

records! {
    /// A dynamic slice that a routine reads where it lies. The slice's start is clamped to
    /// `0..=last`, and `input` then begins that many times `stride` elements further on.
    pub struct DynamicStart("#downhaul.start", complete = true) {
        input: i64,
        last: Extent,
        stride: Extent,
    }
}

impl Listed for Bare<DynamicStart> {
    const PLURAL: &'static str = "an array of `#downhaul.start<...>`";
}

op! {
    /// Runs a routine on `inputs`, or a kernel on `arguments`, or a routine that calls a kernel
    /// back. The routine's results come first. Each of `starts` moves an input, as `slices` says.
    ///
    /// `updates` and `reuses` pair a result with an argument: the result must start out as the
    /// argument, or merely may take over its memory. With a `grain`, threads share a kernel in
    /// ranges of at least that many of its rows or items; a grain of 0 gives each thread one range.
    "downhaul.launch" Launch(inputs: [TENSOR], starts: [START], arguments: [TENSOR]) {
        routine: SymbolRef?,
        kernel: SymbolRef?,
        grain: Size?,
        slices: ListOf<Bare<DynamicStart>> = Vec::new(),
        updates: Pairs = &[],
        reuses: Pairs = &[],
        operandSegmentSizes: I32s,
    } -> (outputs: [TENSOR])
    syntax "$(routine $routine($inputs) $(from($starts) $slices)?)? $(kernel $kernel($arguments))? $(grain = $grain)? $(updates $updates)? $(reuses $reuses)? $attrs : $signature"
    requires {
        callees "It names a routine, a kernel or both, and they exist." => |op| Callees::check_names(*op),
        callback "The kernel is the one that the routine calls back, or needs no routine." => |op| given(*op, Callees::check_callback),
        inputs "The inputs have the element types and sizes that the routine reaches." => |op| {
            given(*op, |callees| admit("input", &callees.routine.inputs, op.inputs()))
        },
        slices "Each start has a slice, which stays inside an input that is read by strides." => |op| {
            given(*op, |callees| callees.check_slices(&op.slices(), op.starts(), op.inputs()))
        },
        arguments "The arguments have the types of the kernel's." => |op| {
            given(*op, |callees| match_types("takes", &callees.arguments, op.arguments()))
        },
        share "Only a kernel without a routine has a grain, which is not negative." => |op| {
            check_share(op.routine(), None, op.grain())
        },
    }
    ensures {
        results "The results are the routine's and then the kernel's." => |op| given(*op, |callees| {
            let all = op.outputs();
            let own = callees.routine.outputs.len().min(all.len());
            admit("result", &callees.routine.outputs, all.slice(0..own))?;
            match_types("gives", &callees.results, all.slice(own..all.len()))
        }),
        pairs "`updates` and `reuses` pair a kernel's results with arguments of their sizes." => |op| {
            given(*op, |callees| op.check_pairs(callees.routine.outputs.len() as i64))
        },
        updates "No result or argument is in two updates." => |op| Pairs::are_one_to_one(op.updates()),
    }

    /// A `downhaul.launch` whose operands and results have been given memory. `table` is room for
    /// the pointers that are passed. If the routine fails, the function returns. `number` is the
    /// routine's position among the module's, which lowering needs. With `sizes`, which is the table of
    /// those, the types of its memory say nothing of their lengths.
    "downhaul.dispatch" Dispatch(
        context: POINTER,
        table: MEMORY,
        inputs: [BYTES],
        starts: [START_BYTES],
        outputs: [BYTES],
        arguments: [BYTES],
        kernel_outputs: [BYTES], sizes: [MEMORY]
    ) {
        routine: SymbolRef?,
        kernel: SymbolRef?,
        items: Size?,
        grain: Size?,
        number: I64?,
        slices: ListOf<Bare<DynamicStart>> = Vec::new(),
        operandSegmentSizes: I32s,
    } -> ()
    syntax "$context, $table $(routine $routine($inputs) $(from($starts) $slices)? $(-> ($outputs))?)? $(kernel $kernel($arguments) $(-> ($kernel_outputs))?)? $(sizes $sizes)? $(items = $items)? $(grain = $grain)? $attrs"
    requires {
        callees "It names a routine, a kernel or both, and they exist." => |op| Callees::check_names(*op),
        table "The table has 64 bits for each pointer." => |op| {
            let (ty, needed) = (op.table().ty(), (op.operands().len() - op.starts().len() - 2) as i64);
            require!(ty.element().bits() == Some(64) && ty.element_count() >= Some(needed), "it is {ty}")
        },
        callback "The kernel is the one that the routine calls back, or needs no routine." => |op| given(*op, Callees::check_callback),
        routine "The routine's inputs and outputs have the sizes that it reaches." => |op| if_static(op, |callees| {
            admit("input", &callees.routine.inputs, op.inputs())?;
            admit("output", &callees.routine.outputs, op.outputs())
        }),
        slices "Each start has a slice, which stays inside an input that is read by strides." => |op| {
            if_static(op, |callees| callees.check_slices(&op.slices(), op.starts(), op.inputs()))
        },
        kernel "The kernel's arguments and results have the sizes of its tensors." => |op| if_static(op, |callees| {
            admit("argument", &whole(&callees.arguments)?, op.arguments())?;
            admit("result", &whole(&callees.results)?, op.kernel_outputs())
        }),
        share "Only a kernel without a routine has items and a grain, which are not negative." => |op| {
            check_share(op.routine(), op.items(), op.grain())
        },
        items "Without a routine, `items` is the number of the kernel's rows or items." => |op| given(*op, |callees| {
            let range = callees.kernel.filter(|_| op.routine().is_none()).map(Kernel::range);
            require!(range.is_none_or(|range| op.items() == Some(range)), "it has {}", range.unwrap_or_default())
        }),
    }
}

impl Dispatch<'_> {
    /// Describes a dispatch of a routine alone.
    pub fn of_routine(
        [context, table]: [ValueId; 2],
        name: &str,
        inputs: &[ValueId],
        outputs: &[ValueId],
        sizes: Option<ValueId>,
    ) -> OpState {
        let (routine, sizes) = (Some(name), sizes.as_slice());
        Self::state(
            context,
            table,
            inputs,
            &[],
            outputs,
            &[],
            &[],
            sizes,
            routine,
            None,
            None,
            None,
            None,
        )
    }
}

impl<'m> Launch<'m> {
    /// Describes a launch of a routine alone.
    pub fn of_routine(name: &str, inputs: &[ValueId], results: &[Type]) -> OpState {
        Self::state(inputs, &[], &[], Some(name), None, None, results)
    }

    pub fn definition(self) -> Option<Kernel<'m>> {
        self.symbol(self.kernel()?)?.get()
    }

    fn check_pairs(self, first_result: i64) -> Check {
        let (results, arguments) = (self.outputs(), self.arguments());
        let size = |value: Value<'_>| {
            Operand::whole(value.ty()).map(|whole| (whole.count, whole.element_bytes()))
        };
        self.updates().iter().chain(self.reuses()).try_for_each(|&[result, argument]| {
            let fits = (first_result..results.len() as i64).contains(&result)
                && (0..arguments.len() as i64).contains(&argument)
                && size(results.at(result as usize)) == size(arguments.at(argument as usize));
            require!(fits, "result {result} cannot have the memory of argument {argument}")
        })
    }
}

/// What a launch or a dispatch runs.
pub struct Callees<'m> {
    /// Empty if there is no routine.
    pub routine: Signature,
    pub kernel: Option<Kernel<'m>>,
    /// The kernel's, without a tile that the routine gives it.
    pub arguments: Vec<Type>,
    pub results: Vec<Type>,
    has_routine: bool,
}

impl<'m> Callees<'m> {
    /// What they are must be valid. A kernel that has become a function counts as none.
    pub fn of(op: Op<'m>) -> Self {
        let routine = named(op, "routine").and_then(Signature::of);
        let kernel = named(op, "kernel").and_then(Op::get::<Kernel>);
        let (arguments, results) = kernel.map_or_else(Default::default, |kernel| {
            let (body, tiles) = (kernel.body().entry(), kernel.role().tile_arguments_and_results());
            let types = |all: ValueList<'_>, tiles| all.iter().skip(tiles).map(Value::ty).collect();
            (types(body.arguments(), tiles.0), types(body.yielded(), tiles.1))
        });
        let has_routine = routine.is_some();
        Self { routine: routine.unwrap_or_default(), kernel, arguments, results, has_routine }
    }

    fn check_names(op: Op<'_>) -> Check {
        require!(op.attr("routine").or(op.attr("kernel")).is_some(), "it names neither")?;
        if let Some(name) = op.attr("routine") {
            let routine = named(op, "routine").and_then(Op::interface::<IsRoutine>);
            require!(routine.is_some(), "there is no routine {name}")?;
        }
        let Some(name) = op.attr("kernel") else { return Ok(()) };
        let is_kernel = |found: Op<'_>| found.is::<Kernel>() || is_generated(op, found);
        require!(named(op, "kernel").is_some_and(is_kernel), "there is no kernel {name}")
    }

    fn check_callback(&self) -> Check {
        let (kernel, callback) = match (self.kernel, self.routine.callback) {
            (None, None) => return Ok(()),
            (None, Some(_)) => return Err("it names no kernel".into()),
            (Some(_), None) if self.has_routine => return Err("the routine calls none".into()),
            (Some(kernel), callback) => (kernel, callback),
        };
        let (role, body) = (kernel.role(), kernel.body().entry());
        let has_role = |roles: &[Role]| {
            require!(
                roles.contains(&role),
                "its role is {}, not {}",
                role.keyword(),
                roles[0].keyword()
            )
        };
        match callback {
            None => has_role(&[Role::Loops, Role::Scalar]),
            Some(Callback::Comparator { positions }) => {
                has_role(&[Role::Comparator])?;
                let compared = kernel
                    .nests()
                    .next()
                    .filter(|nest| nest.is_well_formed())
                    .and_then(|nest| nest.extents().first().copied());
                require!(compared == Some(positions), "it does not compare {positions} positions")
            }
            Some(Callback::Tiles { role: wanted, rows, columns, element }) => {
                has_role(&[wanted])?;
                require!(kernel.rows() == Some(rows), "it does not have {rows} rows")?;
                let tile = Operand::whole(Type::sized(&[rows, columns], element));
                let is_tile = |value: Option<Value<'_>>| {
                    tile.zip(value).is_some_and(|(tile, value)| tile.admits(value.ty()).is_ok())
                };
                let has_tiles = is_tile(body.arguments().first())
                    && (role != Role::Transfer || is_tile(body.yielded().first()));
                require!(has_tiles, "its tile is not {rows} rows of {columns} {element}")
            }
        }
    }

    fn check_slices(
        &self,
        slices: &[&DynamicStart],
        starts: ValueList<'_>,
        inputs: ValueList<'_>,
    ) -> Check {
        let counts = (starts.len(), slices.len());
        require!(counts.0 == counts.1, "there are {} starts and {} slices", counts.0, counts.1)?;
        let mut reached = self.routine.inputs.clone();
        slices.iter().try_for_each(|&&DynamicStart { input, last, stride }| {
            let moved =
                reached.get_mut(input as usize).filter(|operand| operand.access == Access::Strided);
            let moved = moved.ok_or(format!("input {input} is not read by strides"))?;
            require!(
                !last.is_below(0) && !stride.is_below(0),
                "a slice of input {input} moves backwards"
            )?;
            moved.count += last * stride;
            Ok::<_, String>(())
        })?;
        admit("input", &reached, inputs)
    }
}

/// Runs a check that reads other ops. One that is invalid has an error of its own, and a kernel that
/// has become a function says nothing of its tensors.
fn given<'m>(op: Op<'m>, check: impl FnOnce(&Callees<'m>) -> Check) -> Check {
    let is_readable = named(op, "routine").is_none_or(Op::is_valid)
        && named(op, "kernel")
            .is_none_or(|kernel| kernel.is::<Kernel>() && kernel.is_well_formed());
    if is_readable { check(&Callees::of(op)) } else { Ok(()) }
}

fn if_static<'m>(op: Dispatch<'m>, check: impl FnOnce(&Callees<'m>) -> Check) -> Check {
    if op.sizes().is_empty() { given(*op, check) } else { Ok(()) }
}

fn is_generated(caller: Op<'_>, kernel: Op<'_>) -> bool {
    caller.is::<Dispatch>()
        && (kernel.is::<crate::func::Func>() || kernel.is::<crate::llvm::Func>())
}

fn named<'m>(op: Op<'m>, attr: &str) -> Option<Op<'m>> {
    op.symbol(SymbolRef::read(op.attr(attr)?)?)
}

pub(super) fn admit(what: &str, wanted: &[Operand], given: ValueList<'_>) -> Check {
    let counts = (wanted.len(), given.len());
    require!(
        counts.0 == counts.1,
        "the number of {what}s must be {}, but is {}",
        counts.0,
        counts.1
    )?;
    wanted.iter().zip(given).enumerate().try_for_each(|(number, (wanted, given))| {
        wanted.admits(given.ty()).map_err(|problem| format!("{what} {number} {problem}"))
    })
}

fn whole(types: &[Type]) -> Result<Vec<Operand>, String> {
    types.iter().map(|&ty| Operand::whole(ty).ok_or(format!("no memory holds a {ty}"))).collect()
}

fn match_types(verb: &str, wanted: &[Type], given: ValueList<'_>) -> Check {
    require!(*wanted == *given.types(), "the kernel {verb} ({})", separated(wanted))
}

fn check_share(routine: Option<&str>, items: Option<Extent>, grain: Option<Extent>) -> Check {
    [items, grain].into_iter().flatten().try_for_each(|count| {
        require!(routine.is_none(), "it has a routine")?;
        require!(!count.is_below(0), "one is {count}")
    })
}
