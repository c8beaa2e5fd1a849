//! Which devices a program runs on.

use prost::Message;

use crate::client::Client;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::mpi::Address;

/// XLA's `DeviceAssignmentProto`.
#[derive(Message)]
pub struct Table {
    #[prost(uint32, tag = 1)]
    replicas: u32,
    #[prost(uint32, tag = 2)]
    partitions: u32,
    /// One for each partition.
    #[prost(message, repeated, tag = 3)]
    columns: Vec<Column>,
}

#[derive(Message)]
struct Column {
    #[prost(int64, repeated, tag = 1)]
    ids: Vec<i64>,
}

/// To the program, a device's number is `replica * partitions + partition`.
pub struct Assignment {
    pub replicas: usize,
    pub partitions: usize,
    ids: Vec<usize>,
    /// By number.
    pub addresses: Vec<Address>,
    /// The numbers of this process's devices, the devices, and the replica and partition of each.
    pub own: Vec<usize>,
    pub own_devices: Vec<*const Device>,
    pub own_places: Vec<[i32; 2]>,
}

// SAFETY: it points only to devices, whose client a program keeps alive.
unsafe impl Send for Assignment {}
// SAFETY: as for `Send`.
unsafe impl Sync for Assignment {}

impl Assignment {
    pub fn new(
        client: &Client,
        [replicas, partitions]: [usize; 2],
        table: Option<&Table>,
    ) -> Result<Self> {
        let count = replicas.saturating_mul(partitions);
        let id = |number: usize| match table {
            Some(table) => {
                table.columns.get(number % partitions)?.ids.get(number / partitions).copied()
            }
            None => Some(client.default_ids(count).ok()?.start as i64 + number as i64),
        };
        let lacking =
            || Error::invalid(format!("the program needs {count} devices, and is not given them"));
        let devices = (0..count).map(|number| client.device(id(number).ok_or_else(lacking)?));
        let devices = devices.collect::<Result<Vec<_>>>()?;
        let own = Vec::from_iter((0..count).filter(|&number| devices[number].is_own()));
        Ok(Self {
            replicas,
            partitions,
            ids: devices.iter().map(|device| device.id).collect(),
            addresses: devices.iter().map(|device| device.address).collect(),
            own_devices: own.iter().map(|&number| std::ptr::from_ref(devices[number])).collect(),
            own_places: own
                .iter()
                .map(|number| [number / partitions, number % partitions].map(|at| at as i32))
                .collect(),
            own,
        })
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn spans_processes(&self) -> bool {
        self.own.len() < self.len()
    }

    /// The id of this process's device in that position.
    pub fn own_id(&self, position: usize) -> usize {
        self.ids[self.own[position]]
    }

    pub fn serialized(&self) -> Vec<u8> {
        let column = |first| Column {
            ids: self
                .ids
                .iter()
                .skip(first)
                .step_by(self.partitions)
                .map(|&id| id as i64)
                .collect(),
        };
        let (replicas, partitions) = (self.replicas as u32, self.partitions as u32);
        Table { replicas, partitions, columns: (0..self.partitions).map(column).collect() }
            .encode_to_vec()
    }
}
