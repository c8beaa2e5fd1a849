//! The random numbers behind a program.
//!
//! Any recipe gives a valid program, and smaller numbers and fewer steps give a simpler one. So
//! shrinking needs to know nothing about ops.

#[derive(Clone)]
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
    /// Reading one reduces it to the choice that was made. Beyond the end, all are 0.
    pub draws: Vec<u32>,
    /// The steps inside regions, if the op turns out to have any.
    pub bodies: Vec<Vec<Step>>,
    /// Later steps see arguments in place of this step's values, which frees it to be removed.
    pub is_cut: bool,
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
            is_cut: false,
        };
        (0..=self.below(most)).map(|_| step(self)).collect()
    }
}

/// Changes one step of a list, or returns false if there is nothing to change.
type Edit<'a> = &'a dyn Fn(&mut Vec<Step>, usize) -> bool;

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

    /// Keeps every simplification that `still_fails`, until none does.
    pub fn shrink(&mut self, mut still_fails: impl FnMut(&mut Self) -> bool) {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            let mut everywhere = |recipe: &mut Self, edit: Edit| {
                for number in (0..count(&recipe.steps)).rev() {
                    let mut candidate = recipe.clone();
                    if apply(&mut candidate.steps, number, edit) && still_fails(&mut candidate) {
                        (*recipe, has_changed) = (candidate, true);
                    }
                }
            };
            let remove: Edit = &|steps, at| !steps.drain(at..=at).as_slice().is_empty();
            everywhere(self, remove);
            everywhere(self, &|steps, at| !std::mem::replace(&mut steps[at].is_cut, true));
            everywhere(self, remove);
            for draw in 0..128 {
                for lower in [|_| 0, |x| x / 2, |x| x - 1] {
                    everywhere(self, &|steps, at| {
                        let nonzero = steps[at].draws.get_mut(draw).filter(|x| **x > 0);
                        nonzero.map(|x| *x = lower(*x)).is_some()
                    });
                }
            }
        }
    }
}

fn count(steps: &[Step]) -> usize {
    steps.iter().map(|step| 1 + step.bodies.iter().map(|body| count(body)).sum::<usize>()).sum()
}

/// Edits the step with this number, counting each step before those inside it.
fn apply(steps: &mut Vec<Step>, mut number: usize, edit: Edit) -> bool {
    for at in 0..steps.len() {
        if number == 0 {
            return edit(steps, at);
        }
        number -= 1;
        for body in &mut steps[at].bodies {
            match number.checked_sub(count(body)) {
                Some(later) => number = later,
                None => return apply(body, number, edit),
            }
        }
    }
    false
}
