//! Disassembles a function, in Intel's syntax.

use std::collections::BTreeSet;
use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, Mnemonic, OpKind};

use crate::machine::Encoded;

pub fn of(code: &Encoded<'_>) -> String {
    let decoder = Decoder::new(64, &code.bytes[..code.instruction_bytes], DecoderOptions::NONE);
    let instructions =
        Vec::from_iter(decoder.into_iter().filter(|each| each.mnemonic() != Mnemonic::Nop));
    let is_jump = |each: &Instruction| {
        each.op0_kind() == OpKind::NearBranch64 && each.mnemonic() != Mnemonic::Call
    };
    let targets = instructions.iter().filter(|each| is_jump(each)).map(Instruction::near_branch64);
    let targets = Vec::from_iter(BTreeSet::from_iter(targets));
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    let (mut text, mut labels) = (String::new(), 0);
    let mut references = code.references.iter().peekable();
    for instruction in &instructions {
        while targets.get(labels).is_some_and(|&target| target <= instruction.ip()) {
            let _ = writeln!(text, ".L{labels}:");
            labels += 1;
        }
        text.push_str("  ");
        let reference =
            references.next_if(|reference| (reference.offset as u64) < instruction.next_ip());
        if instruction.op0_kind() == OpKind::NearBranch64 {
            formatter.format_mnemonic(instruction, &mut text);
        } else {
            formatter.format(instruction, &mut text);
        }
        let _ = match reference {
            Some(reference) if instruction.mnemonic() == Mnemonic::Call => {
                write!(text, " {}", reference.symbol)
            }
            Some(reference) => write!(text, "  ; {}", reference.symbol),
            None if is_jump(instruction) => {
                write!(
                    text,
                    " .L{}",
                    targets.partition_point(|&target| target < instruction.near_branch64())
                )
            }
            None => Ok(()),
        };
        text.push('\n');
    }
    text
}
