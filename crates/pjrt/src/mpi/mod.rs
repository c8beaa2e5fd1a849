//! Carries exchanges between processes, through the MPI library that the cluster has.
//!
//! A message goes from one device to another, under a tag that names both. It begins with its own
//! length, so processes that are in different collectives fail rather than mix their data.
//!
//! MPI's launcher ends a job in which a process dies. One that fails or leaves in good order sends
//! the others a farewell instead, with which they can tell that what they wait for will not come.

mod library;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{OsStr, c_int, c_void};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{process, ptr, thread};

use downhaul::xla::Network;

use self::library::{Library, Outcome, Transfer};
use crate::error::{Code, Error, Result};
use crate::lock;

/// Of one process's devices. Every MPI has tags for the square of this.
const MAX_SEATS: usize = 128;
const FAREWELL: usize = MAX_SEATS * MAX_SEATS;
/// How long a process tries to get its farewells out.
const PARTING: Duration = Duration::from_secs(2);

static MPI: OnceLock<Outcome<Mpi>> = OnceLock::new();

#[derive(Clone, Copy)]
pub struct Address {
    pub rank: usize,
    /// Among the devices of its process.
    pub seat: usize,
}

pub struct Mpi {
    /// Held by a run, since the processes must make theirs in one order.
    turn: Mutex<()>,
    state: Mutex<State>,
    /// The process that has started MPI, as opposed to a fork of it.
    process: u32,
}

struct State {
    library: Library,
    /// By rank.
    peers: Vec<Peer>,
    /// Each with the seat that it is from, and the rank that it is for.
    outgoing: Vec<(usize, usize, Transfer)>,
    /// By rank and tag.
    incoming: HashMap<(usize, usize), Transfer>,
    spare: Vec<Vec<u64>>,
    has_left: bool,
}

#[derive(Clone, Default)]
struct Peer {
    /// How many messages we have sent it, and how many we have asked of it.
    traffic: [u64; 2],
    farewell: Option<Farewell>,
}

#[derive(Clone, Copy)]
enum Farewell {
    Failed,
    /// With its own count of our traffic, in our order.
    Left([u64; 2]),
}

/// The network of one run.
struct Route<'a>(&'a Mpi, &'a [Address]);

impl Mpi {
    /// Only the first call has an effect.
    pub fn start(path: &OsStr) -> Result<&'static Self> {
        let started = MPI.get_or_init(|| {
            let library = Library::start(path)
                .map_err(|cause| format!("cannot use {path:?} as MPI: {cause}"))?;
            // SAFETY: this library is never unloaded.
            unsafe { on_exit(at_exit, ptr::null_mut()) };
            let peers = vec![Peer::default(); library.size];
            let (outgoing, incoming, spare, has_left) = Default::default();
            let state = State { library, peers, outgoing, incoming, spare, has_left };
            Ok(Self { turn: Mutex::default(), state: state.into(), process: process::id() })
        });
        started.as_ref().map_err(|problem| Error::new(Code::FailedPrecondition, problem))
    }

    /// Every process's devices, in the order of JAX's numbers for the processes, each with that
    /// number. This one has `seats`. Waits for all.
    pub fn survey(
        &self,
        process: usize,
        processes: usize,
        seats: usize,
    ) -> Result<Vec<(usize, Address)>> {
        let library = &mut lock(&self.state).library;
        let refusal = |problem| Error::new(Code::FailedPrecondition, problem);
        if library.size != processes {
            return Err(refusal(format!(
                "JAX has {processes} processes, but MPI has {}; start all of them with one `mpiexec \
                 -n {processes}` or `srun` that belongs to this MPI library, or name the right \
                 library in DOWNHAUL_MPI",
                library.size
            )));
        }
        let all = library.all_gather([process as u64, seats as u64]).map_err(refusal)?;
        if all.iter().any(|&[_, seats]| seats as usize > MAX_SEATS) {
            return Err(refusal(format!(
                "one of several processes has at most {MAX_SEATS} devices"
            )));
        }
        let devices = all.iter().enumerate().flat_map(|(rank, &[process, seats])| {
            (0..seats as usize).map(move |seat| (process as usize, Address { rank, seat }))
        });
        let mut devices = Vec::from_iter(devices);
        devices.sort_by_key(|&(process, _)| process);
        Ok(devices)
    }

    /// Lends `run` the way to the devices at `addresses`. If it fails, so does every process that
    /// waits for this one, now or later.
    pub fn during(
        &self,
        addresses: &[Address],
        run: impl FnOnce(&dyn Network) -> Result<()>,
    ) -> Result<()> {
        let refusal = |problem| Err(Error::new(Code::FailedPrecondition, problem));
        if self.process != process::id() {
            return refusal("a forked process cannot use MPI");
        }
        let _turn = lock(&self.turn);
        if lock(&self.state).has_left {
            return refusal(
                "an earlier run has failed, so the processes are out of step; start the job again",
            );
        }
        run(&Route(self, addresses)).inspect_err(|_| lock(&self.state).leave(true))
    }
}

/// Tells the other processes that this one will run nothing more with them.
pub fn leave() {
    if let Some(mpi) = started() {
        lock(&mpi.state).leave(false);
    }
}

fn started() -> Option<&'static Mpi> {
    MPI.get()?.as_ref().ok().filter(|mpi| mpi.process == process::id())
}

unsafe extern "C" {
    fn on_exit(function: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// A process that fails does not wait for the others. The launcher then ends them.
extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    let Some(mut state) = started().and_then(|mpi| mpi.state.try_lock().ok()) else { return };
    if status != 0 || state.library.has_ended() {
        return;
    }
    state.leave(false);
    let own = state.library.rank;
    let is_awaited = |(rank, peer): (usize, &Peer)| rank != own && peer.farewell.is_none();
    while state.hear_farewells().is_ok() && state.peers.iter().enumerate().any(is_awaited) {
        thread::sleep(Duration::from_millis(1));
    }
    if state.library.is_ours {
        state.library.end();
    }
}

impl State {
    fn leave(&mut self, has_failed: bool) {
        if std::mem::replace(&mut self.has_left, true) || self.library.has_ended() {
            return;
        }
        let (own, deadline) = (self.library.rank, Instant::now() + PARTING);
        let others = self.peers.iter().enumerate().filter(|&(rank, _)| rank != own);
        let farewells = others.filter_map(|(rank, Peer { traffic: [sent, asked], .. })| {
            self.library
                .send(vec![own as u64, has_failed.into(), *asked, *sent], rank, FAREWELL)
                .ok()
        });
        for mut farewell in Vec::from_iter(farewells) {
            while self.library.is_done(&mut farewell) == Ok(false) && Instant::now() < deadline {
                thread::yield_now();
            }
        }
    }

    fn hear_farewells(&mut self) -> Outcome {
        while self.library.is_waiting(FAREWELL)? {
            let mut farewell = self.library.receive(vec![0; 4], None, FAREWELL)?;
            while !self.library.is_done(&mut farewell)? {}
            if let [rank, has_failed, asked, sent] = farewell.into_words()[..] {
                let how =
                    if has_failed != 0 { Farewell::Failed } else { Farewell::Left([asked, sent]) };
                self.peers[rank as usize].farewell = Some(how);
            }
        }
        Ok(())
    }

    /// Fails if it is no use to wait for `rank` any longer.
    fn is_worth_waiting_for(&mut self, rank: usize) -> Outcome {
        self.hear_farewells()?;
        let Peer { traffic: ours, farewell } = self.peers[rank];
        match farewell {
            Some(Farewell::Failed) => Err(format!("the process of MPI rank {rank} has failed")),
            Some(Farewell::Left(theirs)) if ours[0] > theirs[0] || ours[1] > theirs[1] => Err(
                format!("the process of MPI rank {rank} has ended without joining this collective"),
            ),
            _ => Ok(()),
        }
    }

    /// Room for a length and so many bytes.
    fn room(&mut self, bytes: usize) -> Vec<u64> {
        let mut words = self.spare.pop().unwrap_or_default();
        words.resize(1 + bytes.div_ceil(size_of::<u64>()), 0);
        words
    }
}

impl Route<'_> {
    fn tag(&self, from: usize, to: usize) -> usize {
        self.1[from].seat * MAX_SEATS + self.1[to].seat
    }
}

impl Network for Route<'_> {
    fn send(&self, from: usize, to: usize, message: &[u8]) -> Outcome {
        let (state, rank) = (&mut *lock(&self.0.state), self.1[to].rank);
        let mut words = state.room(message.len());
        words[0] = message.len() as u64;
        bytemuck::cast_slice_mut(&mut words[1..])[..message.len()].copy_from_slice(message);
        state.peers[rank].traffic[0] += 1;
        let transfer = state.library.send(words, rank, self.tag(from, to))?;
        state.outgoing.push((self.1[from].seat, rank, transfer));
        Ok(())
    }

    fn has_sent(&self, from: usize) -> Outcome<bool> {
        let (state, seat) = (&mut *lock(&self.0.state), self.1[from].seat);
        while let Some(at) = state.outgoing.iter().position(|&(sender, ..)| sender == seat) {
            let (_, rank, ref mut transfer) = state.outgoing[at];
            if !state.library.is_done(transfer)? {
                return state.is_worth_waiting_for(rank).map(|()| false);
            }
            state.spare.push(state.outgoing.swap_remove(at).2.into_words());
        }
        Ok(true)
    }

    fn receive(&self, from: usize, to: usize, room: &mut [u8]) -> Outcome<bool> {
        let (state, key @ (rank, tag)) =
            (&mut *lock(&self.0.state), (self.1[from].rank, self.tag(from, to)));
        if !state.incoming.contains_key(&key) {
            let words = state.room(room.len());
            state.peers[rank].traffic[1] += 1;
            state.incoming.insert(key, state.library.receive(words, Some(rank), tag)?);
        }
        let Entry::Occupied(mut transfer) = state.incoming.entry(key) else {
            unreachable!("it was just made")
        };
        let mismatch =
            |problem| format!("devices {from} and {to} may be in different collectives: {problem}");
        if !state.library.is_done(transfer.get_mut()).map_err(mismatch)? {
            return state.is_worth_waiting_for(rank).map(|()| false);
        }
        let words = transfer.remove().into_words();
        if words[0] != room.len() as u64 {
            return Err(mismatch(format!(
                "one sends {} bytes, and the other expects {}",
                words[0],
                room.len()
            )));
        }
        room.copy_from_slice(&bytemuck::cast_slice(&words[1..])[..room.len()]);
        state.spare.push(words);
        Ok(true)
    }
}
