//! The routine by which devices pass bytes to each other. Any arithmetic is the program's own.
//!
//! In one process, a sender offers its operand where it lies, each receiver copies its block from
//! there, and the sender goes on when all have. Between two devices, the first offer meets the
//! first wish, so timing never decides what arrives.

use std::cell::Cell;
use std::slice;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use downhaul_calls::{CallSite, Config};
use downhaul_tensor::{ElementType, TensorType};

use super::{Device, MAX_DEVICES, Network, Pause};
use crate::library::{Job, RoutinePlan};
use crate::routine::{Verdict, require};
use crate::{RunError, Sharing};

/// The target that gives a device its number, as a `ui32`.
pub const DEVICE: &str = "downhaul.device";
/// The target that takes one tensor and gives one, as the [`Exchange`] in its configuration says.
pub const EXCHANGE: &str = "downhaul.exchange";

/// A receiver's result is a block from each sender of its party, in order, and then zeros. A device
/// sends in one party at most, and receives in one at most.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub parties: Vec<Party>,
    /// Whether an operand has a block for each receiver. If not, it is one block, for all of them.
    pub deals: bool,
}

#[derive(Clone, Debug)]
pub struct Party {
    pub senders: Vec<usize>,
    pub receivers: Vec<usize>,
}

/// What a device has on offer.
#[repr(align(128))]
pub struct Offer {
    start: AtomicPtr<u8>,
    /// Of a block.
    bytes: AtomicUsize,
    /// For each seat: 0 for nothing, [`COPYING`], or its block, counted from [`FIRST_BLOCK`].
    blocks: Box<[AtomicUsize]>,
}

const COPYING: usize = 1;
const FIRST_BLOCK: usize = 2;

impl Exchange {
    pub fn config(&self) -> Config {
        let list = |devices: &[usize]| {
            Config::List(devices.iter().map(|&device| Config::Int(device as i64)).collect())
        };
        let lists = |side: fn(&Party) -> &[usize]| {
            Config::List(self.parties.iter().map(side).map(list).collect())
        };
        Config::Dictionary(vec![
            ("deals".into(), Config::Bool(self.deals)),
            ("receivers".into(), lists(|party| &party.receivers)),
            ("senders".into(), lists(|party| &party.senders)),
        ])
    }

    fn of(config: &Config) -> Option<Self> {
        fn each<T>(list: &Config, item: impl Fn(&Config) -> Option<T>) -> Option<Vec<T>> {
            if let Config::List(items) = list { items.iter().map(item).collect() } else { None }
        }
        let device =
            |id: &Config| usize::try_from(id.as_int()?).ok().filter(|&id| id < MAX_DEVICES);
        let lists = |name| each(config.get(name)?, |list| each(list, device));
        let (senders, receivers) = (lists("senders")?, lists("receivers")?);
        let are_paired = senders.len() == receivers.len();
        let parties = senders.into_iter().zip(receivers);
        let parties = parties.map(|(senders, receivers)| Party { senders, receivers }).collect();
        are_paired.then_some(Self { parties, deals: config.get("deals")?.as_int()? != 0 })
    }

    fn block_bytes(&self, party: &Party, operand_bytes: usize) -> usize {
        operand_bytes / if self.deals { party.receivers.len().max(1) } else { 1 }
    }

    /// For each device, the party in which it is on this side. `None` if one is in two.
    fn parties_of(&self, side: fn(&Party) -> &[usize]) -> Option<Vec<Option<usize>>> {
        let count = self.parties.iter().flat_map(side).max().map_or(0, |last| last + 1);
        let mut found = vec![None; count];
        let mut members = self.parties.iter().map(side).enumerate();
        members
            .all(|(party, devices)| devices.iter().all(|&id| found[id].replace(party).is_none()))
            .then_some(found)
    }
}

/// `None` for a site that is neither of our targets.
pub fn validate(site: &CallSite) -> Option<Verdict> {
    let number = TensorType::new(ElementType::Unsigned(32), []);
    match &*site.target {
        DEVICE => {
            let fits = matches!((&site.operands[..], &site.results[..]), ([], [id]) if id.tensor == number);
            Some(require(fits, "a device's number is one ui32"))
        }
        EXCHANGE => Some(require(Plan::of(site).is_some(), "it is no exchange between devices")),
        _ => None,
    }
}

/// Likewise, for a site that is valid.
pub(crate) fn plan(site: &CallSite) -> Option<Box<dyn RoutinePlan>> {
    match &*site.target {
        DEVICE => Some(Box::new(Number)),
        EXCHANGE => Some(Box::new(Plan::of(site)?)),
        _ => None,
    }
}

struct Number;

impl RoutinePlan for Number {
    unsafe fn run(&self, job: &Job) {
        // SAFETY: the site has been validated.
        unsafe { *job.call.operand(0) = job.device.map_or(0, Device::number) as u32 };
    }

    fn sharing(&self) -> Sharing {
        Sharing::alone(0.0)
    }
}

struct Plan {
    exchange: Exchange,
    sends_in: Vec<Option<usize>>,
    receives_in: Vec<Option<usize>>,
    /// Of the operand and of the result.
    bytes: [usize; 2],
    /// The positions of the senders whose blocks have not arrived.
    awaited: Cell<Vec<usize>>,
    failure: Cell<Option<RunError>>,
}

impl Plan {
    fn of(site: &CallSite) -> Option<Self> {
        let ([operand], [result]) = (&site.operands[..], &site.results[..]) else { return None };
        let bytes = [operand.tensor.byte_len()?, result.tensor.byte_len()?];
        let exchange = Exchange::of(&site.config)?;
        let fits = |party| {
            exchange.block_bytes(party, bytes[0]).saturating_mul(party.senders.len()) <= bytes[1]
        };
        exchange.parties.iter().all(fits).then_some(())?;
        Some(Self {
            sends_in: exchange.parties_of(|party| &party.senders)?,
            receives_in: exchange.parties_of(|party| &party.receivers)?,
            exchange,
            bytes,
            awaited: Cell::default(),
            failure: Cell::default(),
        })
    }

    fn party(&self, table: &[Option<usize>], device: usize) -> Option<&Party> {
        table.get(device).copied().flatten().map(|party| &self.exchange.parties[party])
    }

    fn exchange(&self, job: &Job, operand: &[u8], result: &mut [u8]) -> Result<(), RunError> {
        let alone = || RunError::Devices("the program is for several devices".into());
        let (device, me) = job.device.map(|device| (device, device.number())).ok_or_else(alone)?;
        let offer = &device.shared.offers[device.seat];
        let receivers = self.party(&self.sends_in, me).map_or(&[][..], |party| &party.receivers);
        let (senders, bytes) = self.party(&self.receives_in, me).map_or((&[][..], 0), |party| {
            (&party.senders, self.exchange.block_bytes(party, operand.len()))
        });
        let (own_block, mut is_sending) = self.post(device, operand)?;
        result[senders.len() * bytes..].fill(0);
        let mut awaited = self.awaited.take();
        awaited.extend(0..senders.len());
        let mut unread = receivers.iter().filter_map(|&to| device.seat_of(to)).peekable();
        device.has_advanced.set(true);
        loop {
            let (mut at, mut why) = (0, Pause::Waiting);
            while let Some(&position) = awaited.get(at) {
                let (from, room) = (senders[position], &mut result[position * bytes..][..bytes]);
                let has_arrived = match device.seat_of(from) {
                    Some(_) if from == me => {
                        room.copy_from_slice(own_block);
                        true
                    }
                    Some(seat) => device.shared.offers[seat].take(device, from, room)?,
                    None => {
                        why = Pause::Listening;
                        device.network(from)?.receive(from, me, room).map_err(RunError::Devices)?
                    }
                };
                if has_arrived {
                    awaited.swap_remove(at);
                    device.has_advanced.set(true);
                } else {
                    at += 1;
                }
            }
            if is_sending {
                why = Pause::Listening;
                is_sending = !device.network(me)?.has_sent(me).map_err(RunError::Devices)?;
            }
            while unread.next_if(|&seat| offer.blocks[seat].load(Acquire) == 0).is_some() {}
            if awaited.is_empty() && unread.peek().is_none() && !is_sending {
                self.awaited.set(awaited);
                return Ok(());
            }
            device.pause(why, job.stop)?;
        }
    }

    /// Offers or sends each block. Gives the device's own, and whether it used the network.
    fn post<'a>(&self, device: &Device, operand: &'a [u8]) -> Result<(&'a [u8], bool), RunError> {
        let (me, offer) = (device.number(), &device.shared.offers[device.seat]);
        let (mut own_block, mut is_sending) = (&operand[..0], false);
        let Some(party) = self.party(&self.sends_in, me) else { return Ok((own_block, false)) };
        let bytes = self.exchange.block_bytes(party, operand.len());
        offer.start.store(operand.as_ptr().cast_mut(), Relaxed);
        offer.bytes.store(bytes, Relaxed);
        for (position, &to) in party.receivers.iter().enumerate() {
            let number = if self.exchange.deals { position } else { 0 };
            let block = &operand[number * bytes..][..bytes];
            match device.seat_of(to) {
                Some(_) if to == me => own_block = block,
                Some(seat) => offer.blocks[seat].store(FIRST_BLOCK + number, Release),
                None => {
                    is_sending = true;
                    device.network(to)?.send(me, to, block).map_err(RunError::Devices)?;
                }
            }
        }
        Ok((own_block, is_sending))
    }
}

impl RoutinePlan for Plan {
    unsafe fn run(&self, job: &Job) {
        // SAFETY: the operands are as the site says, and the result overlaps nothing.
        let (operand, result) = unsafe {
            let operand = slice::from_raw_parts(job.call.operand(0), self.bytes[0]);
            (operand, slice::from_raw_parts_mut(job.call.operand(1), self.bytes[1]))
        };
        if let Err(failure) = self.exchange(job, operand, result) {
            job.device.inspect(|device| device.shared.offers[device.seat].withdraw());
            self.failure.set(Some(failure));
        }
    }

    fn failure(&self) -> Option<RunError> {
        self.failure.take()
    }

    fn sharing(&self) -> Sharing {
        Sharing::alone(0.0)
    }
}

impl Device<'_> {
    fn seat_of(&self, device: usize) -> Option<usize> {
        self.shared.team.devices.binary_search(&device).ok()
    }

    fn network(&self, other: usize) -> Result<&dyn Network, RunError> {
        let absent = || RunError::Devices(format!("the run has no device {other}"));
        self.shared.team.network.ok_or_else(absent)
    }
}

impl Offer {
    pub fn new(seats: usize) -> Self {
        let blocks = (0..seats).map(|_| 0.into()).collect();
        Self { start: AtomicPtr::default(), bytes: 0.into(), blocks }
    }

    /// Copies the block that is meant for `taker`, if there is one.
    fn take(&self, taker: &Device, from: usize, room: &mut [u8]) -> Result<bool, RunError> {
        let state = &self.blocks[taker.seat];
        let claim = |state| (state >= FIRST_BLOCK).then_some(COPYING);
        let Ok(offered) = state.fetch_update(Acquire, Relaxed, claim) else { return Ok(false) };
        let (start, bytes) = (self.start.load(Relaxed), self.bytes.load(Relaxed));
        if bytes != room.len() {
            state.store(offered, Release);
            return Err(RunError::Devices(format!(
                "devices {from} and {} are in different collectives: one sends {bytes} bytes, and \
                 the other expects {}",
                taker.number(),
                room.len()
            )));
        }
        // SAFETY: the sender has this block, and stays in its exchange while we are copying.
        room.copy_from_slice(unsafe {
            slice::from_raw_parts(start.add((offered - FIRST_BLOCK) * bytes), bytes)
        });
        state.store(0, Release);
        Ok(true)
    }

    /// Afterwards nobody reads the operand.
    fn withdraw(&self) {
        for state in &self.blocks {
            let release = |state| (state != COPYING).then_some(0);
            while state.fetch_update(Acquire, Acquire, release).is_err() {
                std::thread::yield_now();
            }
        }
    }
}
