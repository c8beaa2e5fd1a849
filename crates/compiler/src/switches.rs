//! The names by which a user switches optimisations off.

use crate::Stage;

/// One optimisation, or a group of them.
pub struct Switch {
    pub name: &'static str,
    pub summary: String,
    /// The stage of a single optimisation.
    pub stage: Option<Stage>,
    /// What it adds to [`Options::disabled`](crate::Options::disabled).
    pub optimizations: Vec<&'static str>,
}

/// `all`, and then each stage that optimises, followed by its optimisations.
pub fn switches() -> Vec<Switch> {
    let group = |name, summary, stages: &[Stage]| {
        let members = stages.iter().flat_map(|stage| stage.optimizations());
        let optimizations = members.map(|member| member.name).collect();
        Switch { name, summary, stage: None, optimizations }
    };
    let mut switches = vec![group("all", "Every optimisation".into(), &Stage::ALL)];
    for stage in Stage::ALL.into_iter().filter(|stage| !stage.optimizations().is_empty()) {
        let summary = format!("Every optimisation of the stage {}", stage.name());
        switches.push(group(stage.name(), summary, &[stage]));
        switches.extend(stage.optimizations().into_iter().map(|optimization| Switch {
            name: optimization.name,
            summary: optimization.summary.into(),
            stage: Some(stage),
            optimizations: vec![optimization.name],
        }));
    }
    switches
}
