//! The most by which some number of threads can speed a program up, given how its work is divided.

use downhaul_compiler::explain::{Division, Row};

pub struct Bound {
    pub threads: usize,
    /// For each step.
    divisions: Vec<Division>,
    /// The time of all its calls on one thread, in any unit.
    weights: Vec<f64>,
    is_measured: bool,
}

impl Bound {
    /// `nanoseconds` are the steps' times on one thread. Without them, their work is estimated.
    pub fn new(threads: usize, divisions: Vec<Division>, nanoseconds: Option<&[u64]>) -> Self {
        let weights = match nanoseconds {
            Some(times) => times.iter().map(|&time| time as f64).collect(),
            None => divisions.iter().map(|division| division.cycles).collect(),
        };
        Self { threads, divisions, weights, is_measured: nanoseconds.is_some() }
    }

    /// The tasks of one call, their bound, and the row's share of the shortest possible run.
    pub fn cells(&self, row: &Row) -> [String; 3] {
        let Division { tasks, speed_up, .. } = self.divisions[row.steps[0]];
        let share = self.least_time(row.steps.iter().copied()) / self.least_run();
        [tasks.to_string(), format!("{speed_up:.1}x"), format!("{:.1}%", 100.0 * share)]
    }

    /// Steps run one after the other, so this is Amdahl's law with a speed-up for each.
    pub fn whole(&self) -> String {
        format!("{:.1}x", (self.weights.iter().sum::<f64>() / self.least_run()).max(1.0))
    }

    pub fn caveat(&self) -> String {
        let weights = match self.is_measured {
            true => "its measured time on one thread",
            false => "its estimated work, and a loop's body counts once",
        };
        format!(
            "The speed-up on {} threads is a bound from the division of the work, not a \
             measurement. Each step weighs as {weights}.",
            self.threads
        )
    }

    fn least_run(&self) -> f64 {
        self.least_time(0..self.weights.len()).max(f64::MIN_POSITIVE)
    }

    fn least_time(&self, steps: impl Iterator<Item = usize>) -> f64 {
        steps.map(|step| self.weights[step] / self.divisions[step].speed_up).sum()
    }
}
