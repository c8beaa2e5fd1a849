//! Mutates text a token at a time. Changing a size or an element type everywhere at once keeps most
//! programs valid, which changing bytes almost never does.

use fastrand::Rng;

/// Tokens that can stand for each other, separated by spaces.
const FAMILIES: &[&str] = &[
    "0 1 2 3 4 7 8 16 17 33 64 255 1000 65536 2147483647 4294967296 9223372036854775807",
    "f32 f64 f16 bf16 f8E4M3FN f8E8M0FNU f4E2M1FN i1 i2 i4 i8 i16 i32 i64 ui4 ui8 ui16 ui32 ui64",
    "add subtract multiply divide remainder power maximum minimum and or xor atan2 shift_left",
    "abs negate sign not popcnt sqrt exponential log tanh floor convert reshape bitcast_convert",
    "EQ NE LT LE GT GE",
    "true false",
];

/// Mutates `data[..size]` in place, and returns the new size. One time in four it changes bytes.
pub fn mutate_tokens(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let mutated = (rng.u8(..4) != 0).then(|| replace(&split(&data[..size]), &mut rng)).flatten();
    match mutated.filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(&text);
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

/// Runs of letters and digits, and single other bytes. The `x` after a size is a token.
fn split(mut text: &[u8]) -> Vec<&[u8]> {
    let mut tokens: Vec<&[u8]> = Vec::new();
    while let Some(&first) = text.first() {
        let run = |belongs: fn(&u8) -> bool| text.iter().take_while(|byte| belongs(byte)).count();
        let length = match first {
            b'x' if tokens.last().is_some_and(|last| last[0].is_ascii_digit()) => 1,
            b'0'..=b'9' => run(u8::is_ascii_digit),
            b'%' | b'@' => 1 + text[1..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count(),
            _ => run(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').max(1),
        };
        tokens.extend(text.split_off(..length));
    }
    tokens
}

fn replace(tokens: &[&[u8]], rng: &mut Rng) -> Option<Vec<u8>> {
    let (at, new) = (0..64).find_map(|_| {
        let at = rng.choice(0..tokens.len())?;
        Some((at, substitute(tokens[at], tokens, rng)?))
    })?;
    let everywhere = rng.bool();
    let is_replaced = |index: usize| index == at || everywhere && tokens[index] == tokens[at];
    let pieces =
        (0..tokens.len()).map(|index| if is_replaced(index) { new } else { tokens[index] });
    Some(pieces.flatten().copied().collect())
}

fn substitute<'a>(old: &[u8], tokens: &[&'a [u8]], rng: &mut Rng) -> Option<&'a [u8]> {
    let members = |family: &&'static str| family.split(' ').map(str::as_bytes).collect();
    let candidates: Vec<&[u8]> = match old[0] {
        b'%' | b'@' => tokens.iter().copied().filter(|token| token[0] == old[0]).collect(),
        b'0'..=b'9' if rng.u8(..8) == 0 => vec![b"-1"],
        b'0'..=b'9' => members(&FAMILIES[0]),
        _ if old.len() == 1 => return None,
        _ => FAMILIES.iter().map(members).find(|family: &Vec<_>| family.contains(&old))?,
    };
    rng.choice(candidates)
}
