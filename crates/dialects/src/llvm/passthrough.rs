//! The attributes of a function that MLIR passes to LLVM by name: `"cold"` or `["key", "value"]`.
//!
//! A name that LLVM does not know is a string attribute, which means something to a backend or to
//! nothing.

use downhaul_ir::attr::{Array, AttrKind, Str};
use downhaul_ir::{Attr, Check, require};

use super::{Func, UnnamedAddr, is_integer};

const FLAGS: &str = "alwaysinline cold convergent coro_elide_safe coro_only_destroy_when_complete
    disable_sanitizer_instrumentation fn_ret_thunk_extern hot hybrid_patchable inlinehint jumptable
    minsize mustprogress naked nobuiltin nocallback nocf_check nocreateundeforpoison
    nodivergencesource noduplicate nofree noimplicitfloat noinline nomerge nonlazybind noprofile
    norecurse noredzone noreturn nosanitize_bounds nosanitize_coverage nosync nounwind
    null_pointer_is_valid optdebug optforfuzzing optnone optsize presplitcoroutine returns_twice
    safestack sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memory
    sanitize_memtag sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking
    sanitize_thread sanitize_type shadowcallstack skipprofile speculatable
    speculative_load_hardening ssp sspreq sspstrong strictfp willreturn";

const NUMBERS: &str = "alignstack allockind allocsize memory uwtable vscale_range";

const NOT_FOR_FUNCTIONS: &str = "align allocalign allocptr builtin byref byval captures
    dead_on_return dead_on_unwind dereferenceable dereferenceable_or_null elementtype immarg
    inalloca initializes inreg nest noalias noext nofpclass nonnull noundef preallocated range
    readnone readonly returned signext sret swiftasync swifterror swiftself writable writeonly
    zeroext";

const BOOLEAN_STRINGS: &str = "less-precise-fpmad no-infs-fp-math no-inline-line-tables
    no-jump-tables no-nans-fp-math no-signed-zeros-fp-math profile-sample-accurate
    use-sample-profile";

const NUMERIC_STRINGS: &str = "patchable-function-entry patchable-function-prefix warn-stack-size";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passed<'a> {
    Flag(&'a str),
    Number(&'a str, u64),
    String(&'a str, &'a str),
}

impl<'a> Passed<'a> {
    pub fn of(attr: &'a Attr) -> Result<Self, String> {
        let (name, value) = match (Str::read(attr), Array::read(attr)) {
            (Some(name), _) => (name, ""),
            (_, Some([Attr::String(name), Attr::String(value)])) => (&**name, &**value),
            _ => return Err(format!("{attr} is neither a string nor a pair of them")),
        };
        let is_in = |list: &str| list.split_ascii_whitespace().any(|known| known == name);
        let number = || value.parse::<u64>().map_err(|_| format!("`{name}` needs a number"));
        require!(!is_in(NOT_FOR_FUNCTIONS), "`{name}` is no attribute of a function")?;
        if is_in(FLAGS) {
            require!(value.is_empty(), "`{name}` takes no value").map(|()| Self::Flag(name))
        } else if is_in(NUMBERS) {
            number().map(|number| Self::Number(name, number))
        } else {
            let is_valid = match name {
                "frame-pointer" => matches!(value, "none" | "non-leaf" | "all" | "reserved"),
                _ if is_in(BOOLEAN_STRINGS) => matches!(value, "" | "true" | "false"),
                _ => !is_in(NUMERIC_STRINGS) || number()? <= u32::MAX.into(),
            };
            require!(is_valid, "`{name}` cannot be {value:?}").map(|()| Self::String(name, value))
        }
    }
}

pub(super) fn check(op: Func<'_>) -> Check {
    let passed: Vec<Passed> = op.passthrough().iter().map(Passed::of).collect::<Result<_, _>>()?;
    let has = |name| passed.contains(&Passed::Flag(name));
    let (never, always) =
        (op.no_inline() || has("noinline"), op.always_inline() || has("alwaysinline"));
    let is_plain = op.optimize_none() || has("optnone");
    require!(!(never && always), "the function is both never and always inlined")?;
    require!(never || !is_plain, "`optnone` needs `no_inline`")?;
    let (is_small, is_debuggable) = (has("optsize") || has("minsize"), has("optdebug"));
    let goals = [is_plain, is_small, is_debuggable].into_iter().filter(|&goal| goal).count();
    require!(goals <= 1, "`optnone`, `optdebug` and optimising for size exclude each other")?;
    let is_unnamed = op.unnamed_addr() == UnnamedAddr::Global;
    require!(is_unnamed || !has("jumptable"), "`jumptable` needs `unnamed_addr`")?;
    let is_deaf = || op.body().is_empty() || op.signature().inputs.is_empty();
    require!(!has("naked") || is_deaf(), "a `naked` function can use no arguments")?;
    passed.iter().try_for_each(|passed| {
        let &Passed::Number(name, number) = passed else { return Ok(()) };
        let is_size =
            |index: u64| op.signature().inputs.get(index as usize).copied().is_some_and(is_integer);
        let (high, low) = (number >> 32, number & u64::from(u32::MAX));
        let is_valid = match name {
            "alignstack" => number.is_power_of_two() && number <= 256,
            // One of allocating, moving and freeing; and the last leaves nothing to describe.
            "allockind" => number == 4 || matches!(number & 7, 1 | 2) && number & 24 != 24,
            "allocsize" => is_size(high) && (low == u32::MAX.into() || is_size(low)),
            _ => number != 0,
        };
        require!(is_valid, "`{name}` cannot be {number}")
    })
}
