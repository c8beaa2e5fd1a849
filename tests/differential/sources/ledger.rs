//! A small ledger. It uses what makes real Rust hard to read once it is LLVM IR.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

static POSTED: AtomicU64 = AtomicU64::new(0);
thread_local!(static DEPTH: Cell<u8> = const { Cell::new(0) });

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Entry {
    Credit(u128),
    Interest { rate: f64, days: i16 },
    Note(String),
}

pub type Ledger = Arc<Mutex<BTreeMap<u32, Vec<Entry>>>>;

pub fn post(ledger: &Ledger, account: u32, entry: Entry, audit: &dyn Fn(&str)) -> u64 {
    DEPTH.set(DEPTH.get().saturating_add(1));
    audit(&format!("{account}: {entry:?}"));
    ledger.lock().unwrap().entry(account).or_default().push(entry);
    POSTED.fetch_add(1, Ordering::AcqRel)
}

pub fn balance(entries: &[Entry]) -> Option<u128> {
    entries.iter().try_fold(0u128, |sum, entry| match entry {
        Entry::Credit(amount) => sum.checked_add(*amount),
        Entry::Interest { rate, days } => Some((sum as f64 * rate.powi((*days).into())) as u128),
        Entry::Note(_) => Some(sum),
    })
}

pub fn ranked(mut amounts: Vec<i64>) -> Result<i64, Box<dyn std::any::Any + Send>> {
    amounts.sort_by(|a, b| b.cmp(a));
    std::panic::catch_unwind(move || amounts[1].rotate_left(3) + amounts.iter().sum::<i64>())
}
