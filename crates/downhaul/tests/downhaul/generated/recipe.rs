//! The random numbers behind a program. Any recipe gives a valid one.

pub struct Recipe {
    /// About the most elements that a tensor may have.
    pub budget: i64,
    /// Whether floats are any numbers, rather than small integers.
    pub has_reals: bool,
    /// Whether sizes may be symbols.
    pub is_open: bool,
    /// Whether float arguments may hold NaN and infinities.
    pub has_specials: bool,
    pub scatters_whole_windows: bool,
    /// The seed of its shardings, if it has any.
    pub shardings: Option<u64>,
    pub steps: Vec<Step>,
}

/// The choices for one op, or for a few that belong together.
#[derive(Clone, Default)]
pub struct Step {
    /// Beyond the end, all are 0.
    pub draws: Vec<u32>,
    /// The steps inside regions, if the op turns out to have any.
    pub bodies: Vec<Vec<Step>>,
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ mixed >> 31) % limit
    }

    fn steps(&mut self, most: u64, depth: u32) -> Vec<Step> {
        let step = |random: &mut Self| Step {
            draws: (0..128).map(|_| random.below(1 << 32) as u32).collect(),
            bodies: (0..if depth < 2 { 3 } else { 0 })
                .map(|_| random.steps(4, depth + 1))
                .collect(),
        };
        (0..=self.below(most)).map(|_| step(self)).collect()
    }
}

impl Recipe {
    pub fn random(seed: u64, budget: i64) -> Self {
        let mut random = Random(seed);
        let [has_specials, scatters_whole_windows] = [(); 2].map(|()| random.below(4) == 0);
        let steps = random.steps(12, 0);
        Self {
            budget,
            has_reals: false,
            is_open: false,
            has_specials,
            scatters_whole_windows,
            shardings: None,
            steps,
        }
    }

    pub fn open(seed: u64, budget: i64) -> Self {
        Self { is_open: true, ..Self::random(seed, budget) }
    }

    pub fn sharded(seed: u64, budget: i64) -> Self {
        Self { shardings: Some(seed), ..Self::random(seed, budget) }
    }

    /// These programs are short, since each step widens the intervals.
    pub fn of_reals(seed: u64, budget: i64) -> Self {
        let steps = Random(seed).steps(6, 2);
        Self {
            budget,
            has_reals: true,
            is_open: false,
            has_specials: false,
            scatters_whole_windows: false,
            shardings: None,
            steps,
        }
    }
}
