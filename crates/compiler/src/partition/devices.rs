//! The axes of all of a program's meshes, in one algebra.
//!
//! An axis here has a prime size, and is known by the coordinate that it gives each device. So a
//! mesh of 4 and one of 2 x 2 have the same two axes, and neither parts of axes nor meshes in
//! another order of devices need a case of their own.

use std::cell::RefCell;

use downhaul_dialects::sdy;
use foldhash::HashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Axis(u32);

/// Outermost first.
pub type Axes = SmallVec<[Axis; 4]>;

pub struct Devices {
    pub count: usize,
    /// For each axis, its size and the coordinate of each device.
    axes: Vec<(i64, Vec<i64>)>,
    /// What each axis that a mesh names is made of.
    named: HashMap<(sdy::Grid, sdy::Axis), Axes>,
    independent: RefCell<HashMap<Axes, bool>>,
}

impl Devices {
    pub fn new(count: usize) -> Self {
        let (axes, named, independent) = Default::default();
        Self { count, axes, named, independent }
    }

    /// Fails if they divide anything, and the mesh is not one of these devices.
    pub fn axes_of(&mut self, grid: &sdy::Grid, names: &[sdy::Axis]) -> Result<Axes, String> {
        let mut all = Axes::new();
        for name in names {
            let key = (grid.clone(), name.clone());
            if !self.named.contains_key(&key) {
                let axes = self.factorize(grid, name)?;
                self.named.insert(key.clone(), axes);
            }
            all.extend_from_slice(&self.named[&key]);
        }
        Ok(all)
    }

    /// Axes that tell every device from every other, and begin with `first` if they can.
    pub fn all(&mut self, first: &[Axis]) -> Axes {
        let name = sdy::Axis { name: "".into(), part: None };
        let axes = vec![(name.name.clone(), self.count as i64)];
        let all = self.factorize(&sdy::Grid { axes, device_ids: Vec::new() }, &name);
        let all = all.expect("the mesh is one of these devices");
        let joined = Axes::from_iter(
            first.iter().chain(all.iter().filter(|axis| !first.contains(axis))).copied(),
        );
        if self.are_independent(&joined) { joined } else { all }
    }

    fn factorize(&mut self, grid: &sdy::Grid, name: &sdy::Axis) -> Result<Axes, String> {
        let (position, [before, mut left]) = grid.find(name).expect("the sharding is verified");
        let (theirs, ours) = (grid.devices(), self.count);
        if left > 1 && theirs != ours as i64 {
            return Err(format!("its mesh has {theirs} devices, but the program is for {ours}"));
        }
        let mut stride = grid.axes[position..].iter().map(|axis| axis.1).product::<i64>() / before;
        let mut axes = Axes::new();
        while let Some(size) = (2..=left).find(|size| left % size == 0) {
            (left, stride) = (left / size, stride / size);
            let mut coordinates = vec![0; ours];
            for place in 0..theirs {
                let device = grid.device_ids.get(place as usize).unwrap_or(&place);
                coordinates[*device as usize] = place / stride % size;
            }
            let known = self.axes.iter().position(|axis| axis.1 == coordinates);
            axes.push(Axis(known.unwrap_or(self.axes.len()) as u32));
            self.axes.extend(known.is_none().then_some((size, coordinates)));
        }
        Ok(axes)
    }

    /// How many parts they divide something into.
    pub fn parts(&self, axes: &[Axis]) -> i64 {
        axes.iter().map(|axis| self.axes[axis.0 as usize].0).product()
    }

    /// Which of those parts is a device's.
    pub fn part(&self, axes: &[Axis], device: usize) -> i64 {
        let digits = axes.iter().map(|axis| &self.axes[axis.0 as usize]);
        digits.fold(0, |part, (size, coordinates)| part * size + coordinates[device])
    }

    /// Whether each combination of coordinates is that of equally many devices.
    pub fn are_independent(&self, axes: &[Axis]) -> bool {
        let mut sorted = Axes::from_slice(axes);
        sorted.sort_unstable();
        let judge = |axes: &Axes| {
            let fits = |parts: usize, axis| {
                let parts = parts * self.parts(&[axis]) as usize;
                self.count.is_multiple_of(parts).then_some(parts)
            };
            axes.iter().copied().try_fold(1, fits).is_some_and(|parts| {
                self.classes(axes).iter().all(|class| class.len() == self.count / parts)
            })
        };
        *self.independent.borrow_mut().entry(sorted).or_insert_with_key(judge)
    }

    /// The devices of each part, in ascending order.
    pub fn classes(&self, axes: &[Axis]) -> Vec<Vec<i64>> {
        let mut classes = vec![Vec::new(); self.parts(axes) as usize];
        (0..self.count).for_each(|id| classes[self.part(axes, id) as usize].push(id as i64));
        classes
    }

    /// Groups that agree along `fixed`, and have one device for each part of `varying`, in order.
    pub fn groups(&self, fixed: &[Axis], varying: &[Axis]) -> Vec<Vec<i64>> {
        let classes = self.classes(&[fixed, varying].concat());
        let copies = |alike: &[Vec<i64>]| {
            let group = |copy| Vec::from_iter(alike.iter().map(|class| class[copy]));
            Vec::from_iter((0..alike[0].len()).map(group))
        };
        classes.chunks(self.parts(varying) as usize).flat_map(copies).collect()
    }

    /// How many of `axes`, from the first on, divide `size`.
    pub fn dividing(&self, axes: &[Axis], size: i64) -> usize {
        (1..=axes.len()).take_while(|&count| size % self.parts(&axes[..count]) == 0).count()
    }

    /// How many of `axes`, from the first on, make up whole axes of meshes. Callers know no others.
    pub fn whole(&self, axes: &[Axis]) -> usize {
        let wholes = self.named.iter().filter(|((_, name), _)| name.part.is_none());
        let leading = wholes.filter(|(_, whole)| !whole.is_empty() && axes.starts_with(whole));
        let mut lengths = Vec::from_iter(leading.map(|(_, whole)| whole.len()));
        lengths.sort_unstable();
        lengths.dedup();
        lengths.into_iter().map(|length| length + self.whole(&axes[length..])).max().unwrap_or(0)
    }
}
