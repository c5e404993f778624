//! A hash that is the same in every process and costs one multiplication a word.

/// Folds `word` into `state`.
#[inline]
pub const fn mix(state: u64, word: u64) -> u64 {
    let product = (state ^ word ^ 0x243f_6a88_85a3_08d3) as u128 * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// Folds `bytes` into `state`. Fingerprints in saved SARIF depend on its results.
pub fn mix_bytes(state: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(mix(state, bytes.len() as u64), |state, &byte| mix(state, byte.into()))
}
