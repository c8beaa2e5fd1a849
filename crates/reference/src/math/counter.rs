//! The two counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
//!
//! Words are packed little-endian: the first is in the low bits.

/// Threefry-2x32 with 20 rounds.
pub fn threefry(key: u64, counter: u64) -> u64 {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let (low, high) = (key as u32, (key >> 32) as u32);
    let keys = [low, high, low ^ high ^ 0x1BD1_1BDA];
    let (mut x, mut y) =
        ((counter as u32).wrapping_add(low), ((counter >> 32) as u32).wrapping_add(high));
    for injection in 1..=5 {
        for rotation in ROTATIONS[(injection - 1) % 2] {
            x = x.wrapping_add(y);
            y = y.rotate_left(rotation) ^ x;
        }
        x = x.wrapping_add(keys[injection % 3]);
        y = y.wrapping_add(keys[(injection + 1) % 3]).wrapping_add(injection as u32);
    }
    u64::from(x) | u64::from(y) << 32
}

/// Philox-4x32 with 10 rounds.
pub fn philox(key: u64, counter: u128) -> u128 {
    let mut key = [key as u32, (key >> 32) as u32];
    let mut x = [0, 32, 64, 96].map(|shift| (counter >> shift) as u32);
    for _ in 0..10 {
        let (p, q) = (u64::from(x[0]) * 0xD251_1F53, u64::from(x[2]) * 0xCD9E_8D57);
        x = [
            (q >> 32) as u32 ^ x[1] ^ key[0],
            q as u32,
            (p >> 32) as u32 ^ x[3] ^ key[1],
            p as u32,
        ];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    x.iter().rfold(0, |bits, &word| bits << 32 | u128::from(word))
}
