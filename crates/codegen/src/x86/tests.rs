//! Every row of the table, at every width and with every kind of operand, is what two
//! disassemblers say it is.

use std::process::Command;

use iced_x86::{
    CpuidFeature, Decoder, DecoderOptions, EncodingKind, Formatter, Instruction, IntelFormatter,
};

use super::assembler::{Assembler, Operands, Place, describe};
use super::form::{Immediate, Memory, Size};
use super::{Name, Opcode};
use crate::allocate::Physical;

fn widths(name: Name) -> std::ops::RangeInclusive<u8> {
    let (row, form) = (name.row(), name.row().form);
    let has =
        |size| form.output == Some(size) || form.inputs.contains(&size) || form.index == Some(size);
    let has_evex = row.codes.iter().any(|&code| code.encoding() == EncodingKind::EVEX);
    form.least_width..=if has(Size::Full) { 1 + u8::from(has_evex) } else { has(Size::Word).into() }
}

/// With registers from the start, the middle and the end of each class, and then with memory.
fn cases(opcode: Opcode) -> Vec<(Opcode, Operands)> {
    let (form, mut cases) = (opcode.form(), Vec::new());
    let has_evex = opcode.instruction(true).encoding() == EncodingKind::EVEX;
    for turn in 0..3 {
        let register = |size: Size, slot: u8| match size {
            Size::Mask => Physical(49 + (turn * 2 + slot) % 7),
            Size::Word | Size::R8 | Size::R16 | Size::R32 | Size::R64 => {
                Physical(turn * 5 + slot + 1)
            }
            _ => Physical(16 + slot + turn * if has_evex { 13 } else { 6 }),
        };
        let inputs =
            [0, 1, 2].map(|slot| form.inputs.get(slot).map(|&size| register(size, slot as u8)));
        let output = form.output.map(|size| register(size, if form.is_tied { 0 } else { 3 }));
        let is_masked =
            form.zeroes || form.index.is_some() || format!("{:?}", opcode.name).contains("Masked");
        let plain =
            Operands { output, inputs, mask: is_masked.then_some(Physical(50)), memory: None };
        let index = (register(form.index.unwrap_or(Size::R64), 2), 2 << turn);
        let (base, offset) = [(15, 0x40), (10, 0x24), (11, 0x12345)][usize::from(turn)];
        let memory = Some(Place { base: Some(Physical(base)), index: Some(index), offset });
        match form.memory {
            Memory::None => cases.push((opcode, plain)),
            Memory::Output | Memory::Last => cases.push((opcode, Operands { memory, ..plain })),
            Memory::Input(slot) => {
                let mut reading = Operands { memory, ..plain };
                reading.inputs[usize::from(slot)] = None;
                cases.extend([(opcode, plain), (opcode, reading)]);
                cases.extend(
                    (opcode.broadcast().memory_bytes() > 0)
                        .then_some((opcode.broadcast(), reading)),
                );
            }
        }
    }
    cases
}

fn every_case() -> Vec<(Opcode, Operands)> {
    let opcodes = Name::ALL.iter().filter(|&&name| name != Name::Call).flat_map(|&name| {
        let immediates: &[i32] = match name.row().form.immediate {
            Immediate::None => &[0],
            Immediate::Byte => &[2],
            Immediate::Word => &[2, 0x1234],
            Immediate::Condition(_) => &[2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15],
        };
        widths(name).flat_map(move |width| {
            immediates.iter().map(move |&number| name.at(width).with(number))
        })
    });
    opcodes.flat_map(cases).collect()
}

fn assemble(cases: &[(Opcode, Operands)]) -> Vec<u8> {
    let mut assembler = Assembler::new();
    cases.iter().for_each(|&(opcode, operands)| assembler.run(opcode, operands));
    assembler.finish()
}

#[test]
fn each_instruction_decodes_to_itself_and_needs_no_more_than_its_level() {
    use CpuidFeature::*;
    let cases = every_case();
    let bytes = assemble(&cases);
    let decoded = Vec::from_iter(Decoder::new(64, &bytes, DecoderOptions::NONE));
    assert_eq!(decoded.len(), cases.len());
    let known = [
        INTEL8086, INTEL186, INTEL286, INTEL386, X64, CMOV, SSE, POPCNT, LZCNT, BMI2, AVX, AVX2,
        FMA, F16C, AVX512F, AVX512VL, AVX512BW, AVX512DQ, AVX512CD,
    ];
    for ((opcode, operands), decoded) in cases.into_iter().zip(decoded) {
        let meant = describe(opcode, operands);
        assert_eq!(words(&text(&decoded)), words(&text(&meant)), "{opcode:?}");
        assert_eq!(decoded.code(), meant.code(), "{opcode:?}");
        assert!(
            decoded.cpuid_features().iter().all(|feature| known.contains(feature)),
            "{opcode:?}"
        );
        // The wider codes of a row are found by counting, so they could be another instruction's.
        let stem =
            |code: iced_x86::Code| format!("{:?}", code.mnemonic()).replace("Vmovq", "Vmovd");
        let is_own = opcode.name.row().codes.iter().any(|&code| stem(code) == stem(meant.code()));
        assert!(is_own || matches!(opcode.form().immediate, Immediate::Condition(_)), "{opcode:?}");
    }
}

/// `objdump` comes with the linker that Rust uses.
#[test]
#[cfg(target_arch = "x86_64")]
fn objdump_reads_the_same_instructions() {
    let (cases, file) = (every_case(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, assemble(&cases)).unwrap();
    let options = ["-D", "-b", "binary", "-m", "i386:x86-64", "-M", "intel", "--no-show-raw-insn"];
    let listing = Command::new("objdump").args(options).arg(file.path()).output().unwrap().stdout;
    let listing = String::from_utf8(listing).unwrap();
    let lines = Vec::from_iter(listing.lines().filter_map(|line| Some(line.split_once(":\t")?.1)));
    assert_eq!(lines.len(), cases.len());
    for ((opcode, operands), line) in cases.into_iter().zip(lines) {
        assert_eq!(words(line), words(&text(&describe(opcode, operands))), "{opcode:?}");
    }
}

fn text(instruction: &Instruction) -> String {
    let (mut formatter, mut text) = (IntelFormatter::new(), String::new());
    formatter.options_mut().set_hex_prefix("0x");
    formatter.options_mut().set_hex_suffix("");
    formatter.format(instruction, &mut text);
    text
}

/// The mnemonic, the registers and the numbers, and whether it broadcasts.
fn words(text: &str) -> (Vec<String>, bool) {
    let text = text.to_lowercase();
    let is_size = |word: &str| {
        word.ends_with("word") || word.starts_with("1to") || ["byte", "ptr", "bcst"].contains(&word)
    };
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty() && !is_size(word));
    let words = words.map(|word| word.trim_start_matches("0x").to_owned());
    // One says `r8b`, and the other `r8l`.
    let words = words.map(|word| {
        if word.starts_with('r') && word.ends_with('l') { word.replace('l', "b") } else { word }
    });
    (words.collect(), text.contains("1to") || text.contains("bcst"))
}
