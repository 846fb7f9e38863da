//! Starts children: for the steps of a plan that are ready, and for a lead that asks.

use std::collections::HashSet;
use std::path::Path;

use protocol::text::words;
use protocol::{Assignment, Event, Goal, NodeKind};

use super::Child;
use crate::job::Job;
use crate::run::{Run, number};

/// The longest name, and the room for those of all levels together, so that a run's name still fits a file's.
const NAME_BYTES: (u32, u32) = (40, 140);
const MOST_PATHS: usize = 100;

/// Children in the merge queue count, so that each new one starts from a tip that is as fresh as can be.
pub(crate) fn spawning(run: &Run, index: usize) -> Option<Job> {
    let busy = run.children.iter().filter(|child| child.is_busy()).count();
    if busy >= run.spec.options.width() || !run.is_worth_spawning() {
        return None;
    }
    let step = &run.steps[index];
    let is_concrete = step.parts.is_empty() && !step.paths.is_empty();
    Some(Job::record(Event::Spawned(Box::new(Assignment {
        name: run.free_name(&step.name),
        step: number(index),
        kind: if is_concrete { NodeKind::Worker } else { NodeKind::Subtree },
        goal: step.goal.clone(),
        paths: step.paths.clone(),
        base: run.tip().clone(),
        has_branch: true,
        call: None,
    }))))
}

impl Run {
    pub fn depth(&self) -> u32 {
        self.spec.lineage.as_ref().map_or(0, |lineage| lineage.depth)
    }

    /// Whether the builder of that step may divide it. One whose files are known fits a sprint, and a lone fix is
    /// divided only if a person has asked for a tree.
    pub fn may_lead(&self, step: usize) -> bool {
        let options = &self.spec.options;
        let step = &self.steps[step];
        let is_fit = match &self.spec.lineage {
            Some(lineage) if !self.has_plan => lineage.assignment.kind == NodeKind::Subtree,
            _ => {
                step.paths.is_empty()
                    && (self.has_plan || options.jobs.or(options.max_depth).is_some() || options.pr_per_step)
            }
        };
        is_fit && step.mend.is_none() && self.depth() < options.deepest()
    }

    /// For the lead of the step under way. `spawned` is how many the whole tree has. An error is for the lead.
    pub fn commission(
        &self,
        (name, call): (&str, String),
        (kind, goal): (NodeKind, Goal),
        paths: &[String],
        spawned: u32,
    ) -> Result<Assignment, String> {
        let (step, work) =
            self.current.zip(self.work()).filter(|(step, _)| self.may_lead(*step)).ok_or("You cannot spawn.")?;
        let most = self.spec.options.most_agents();
        let paths: Vec<String> =
            paths.iter().map(|it| it.trim_start_matches("./").trim_end_matches('/').into()).collect();
        let refusals = [
            (spawned >= most)
                .then(|| format!("The run has all the {most} agents that it may spawn. Do the rest yourself.")),
            goal.text.is_empty().then(|| "The goal is empty.".into()),
            (goal.text.len() > plan::MAX_GOAL_BYTES).then(|| "The goal is over 64 KiB.".into()),
            (paths.len() > MOST_PATHS).then(|| format!("Give at most {MOST_PATHS} paths. A folder is one.")),
            paths
                .iter()
                .find(|it| !plan::is_plain_path(it))
                .map(|it| format!("{it:?} is not a plain path within the repository.")),
        ];
        if let Some(refusal) = refusals.into_iter().flatten().next() {
            return Err(refusal);
        }
        let overlap = |a: &String, b: &String| Path::new(a).starts_with(b) || Path::new(b).starts_with(a);
        let holds = |child: &Child| child.assignment.paths.iter().any(|held| paths.iter().any(|it| overlap(held, it)));
        let is_free = !paths.is_empty() && !self.helpers().any(|child| !child.is_over() && holds(child));
        let has_branch = kind == NodeKind::Subtree || !is_free || self.spec.options.pr_per_step;
        let name = self.free_name(name);
        let base = work.line().clone();
        Ok(Assignment { name, step: number(step), kind, goal, paths, base, has_branch, call: Some(call) })
    }

    /// It is fit for a branch and for a folder, also where those ignore case.
    fn free_name(&self, wanted: &str) -> String {
        let plain: Vec<String> = words(wanted).map(|word| word.chars().filter(char::is_ascii).collect()).collect();
        let mut name = plain.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        name.truncate(NAME_BYTES.0.min(NAME_BYTES.1 / self.spec.options.deepest().max(1)) as usize);
        let name = Some(name.trim_end_matches('-')).filter(|it| !it.is_empty()).unwrap_or("part");
        let mut taken: HashSet<String> = self.children.iter().map(|child| child.name().to_lowercase()).collect();
        taken.extend(["lock".into(), "parent".into()]);
        format!("{name}{}", &plan::unique_name(&name.to_lowercase(), &mut taken)[name.len()..])
    }
}
