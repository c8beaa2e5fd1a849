//! The intrinsics that `llvm.call_intrinsic` calls by name, whose signatures `named.txt` lists.

use std::collections::HashMap;
use std::sync::LazyLock;

use downhaul_ir::text::separated;
use downhaul_ir::{Type, Types, ValueList, require};

use crate::llvm::{
    Constant, LlvmType, Zero, is_float, is_integer, is_pointer, lane_type, lanes, ptr, structure,
};

#[derive(Clone, Copy)]
pub struct Named {
    /// Without `llvm.`.
    pub name: &'static str,
    signature: &'static str,
}

impl Named {
    /// The name may end in its overloaded types.
    pub fn find(name: &str) -> Option<Self> {
        static ALL: LazyLock<HashMap<&str, Named>> = LazyLock::new(|| {
            let lines = include_str!("named.txt").lines().filter(|line| !line.starts_with("//"));
            let named =
                lines.filter_map(|line| line.split_once(": ")).flat_map(|(signature, names)| {
                    names.split(' ').map(move |name| (name, Named { name, signature }))
                });
            named.collect()
        });
        let name = name.strip_prefix("llvm.")?;
        let is_type = |part: &str| part.ends_with(|c: char| c.is_ascii_digit());
        let mut stems = std::iter::successors(Some(name), |name| {
            name.rsplit_once('.').filter(|(_, last)| is_type(last)).map(|(stem, _)| stem)
        });
        let found = *stems.find_map(|stem| ALL.get(stem))?;
        let is_overloaded = found.signature.split(' ').any(|word| OVERLOADED.contains(&word));
        (is_overloaded || found.name == name).then_some(found)
    }

    /// The types that complete the name, if a call with these operands and this result fits.
    pub(in crate::llvm) fn overloads(
        self,
        operands: ValueList<'_>,
        result: Option<Type>,
    ) -> Result<Types, String> {
        let (inputs, outputs) = self.signature.split_once("->").expect("a signature has an arrow");
        let [inputs, outputs] =
            [inputs, outputs].map(|list| Vec::from_iter(list.split_whitespace()));
        let results = match result.and_then(Type::get) {
            Some(LlvmType::Struct { fields: Some(fields), .. })
                if result == Some(structure(fields)) && fields.len() > 1 =>
            {
                fields.clone()
            }
            _ => result.into_iter().collect(),
        };
        let mut overloads = Types::new();
        let fits = inputs.len() == operands.len()
            && outputs.len() == results.len()
            && outputs.iter().zip(results).chain(inputs.iter().zip(operands.types())).all(
                |(word, ty)| {
                    let fits = fits(word.trim_start_matches('#'), ty, &overloads);
                    overloads.extend(OVERLOADED.contains(word).then_some(ty));
                    fits
                },
            );
        require!(
            fits,
            "llvm.{} is ({}) -> ({})",
            self.name,
            separated(&inputs),
            separated(&outputs)
        )?;
        for (index, operand) in
            operands.iter().enumerate().filter(|&(at, _)| inputs[at].starts_with('#'))
        {
            let is_constant = operand.op().is_some_and(|it| it.is::<Constant>() || it.is::<Zero>());
            require!(is_constant, "operand {index} of llvm.{} must be a constant", self.name)?;
        }
        Ok(overloads)
    }
}

const OVERLOADED: [&str; 3] = ["int", "float", "pointer"];

fn fits(word: &str, ty: Type, overloads: &[Type]) -> bool {
    let has_lanes_alike = overloads.iter().all(|&other| lanes(other) == lanes(ty));
    match word {
        "int" => is_integer(lane_type(ty)) && has_lanes_alike,
        "float" => is_float(lane_type(ty)) && has_lanes_alike,
        "pointer" => is_pointer(ty),
        "same" => overloads.first() == Some(&ty),
        "ptr" => ty == ptr(),
        _ => {
            word == format!(
                "{}{}",
                lanes(ty).map(|count| format!("v{count}")).unwrap_or_default(),
                lane_type(ty)
            )
        }
    }
}
