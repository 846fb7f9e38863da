//! A brief is all that a role is told of its step. Each part has a cap, so that an opening does not grow with the run.

use std::collections::BTreeSet;

use protocol::text::{clip, count, headline, some_of};
use protocol::{Baton, Defect, Finding, Goal, Message, Reflection, Requirement, Survey};

use crate::messages::document;

/// Caps are for a context of this many tokens or more, and shrink with a smaller one.
const ROOMY_CONTEXT: u64 = 32_000;
const SETTING_BYTES: u64 = 12_000;
const DOCUMENT_BYTES: u64 = 24_000;
const FINDING_BYTES: u64 = 1500;
const WORDS_BYTES: u64 = 6000;
const MEMORY_BYTES: u64 = 700;

pub struct Brief<'a> {
    pub goal: &'a Goal,
    /// The larger goal that the step is part of, if it is not the whole run.
    pub setting: Option<String>,
    /// A person's words since they set the goal, oldest first.
    pub words: Vec<String>,
    /// The requirements are never cut.
    pub requirements: &'a [Requirement],
    /// Each attached text, after its source.
    pub documents: &'a [(String, String)],
    pub findings: &'a [Finding],
    pub images: &'a [Message],
    /// The backtrace of a core file that came with the request.
    pub backtrace: Option<&'a str>,
    /// Attempts count from 1.
    pub attempt: u32,
    pub survey: &'a Survey,
    /// The base's files.
    pub files: &'a [String],
    /// The changes of earlier sprints.
    pub diff: &'a str,
    /// The last sprint's baton, which may have been on the step before.
    pub baton: Option<&'a Baton>,
    /// The worst defect comes first.
    pub defects: &'a [Defect],
    pub reflection: Option<&'a Reflection>,
    pub memories: Vec<String>,
}

/// Scales a cap in bytes to the size of the model's context.
pub(crate) fn cap(bytes: u64, context: u64) -> usize {
    usize::try_from(bytes * context.min(ROOMY_CONTEXT) / ROOMY_CONTEXT).unwrap_or(usize::MAX)
}

impl<'a> Brief<'a> {
    /// A brief for a role that is no part of a run.
    pub fn alone(goal: &'a Goal, survey: &'a Survey, files: &'a [String]) -> Self {
        Self {
            goal,
            setting: None,
            words: Vec::new(),
            requirements: &[],
            documents: &[],
            findings: &[],
            images: &[],
            backtrace: None,
            attempt: 1,
            survey,
            files,
            diff: "",
            baton: None,
            defects: &[],
            reflection: None,
            memories: Vec::new(),
        }
    }

    /// The goal word for word, and what bears on its meaning.
    pub(crate) fn task(&self, context: u64) -> Vec<String> {
        let mut sections = vec![self.goal.text.clone()];
        sections.extend(
            self.setting.iter().map(|setting| format!("## Setting\n{}", clip(setting, cap(SETTING_BYTES, context)))),
        );
        let requirements =
            self.requirements.iter().fold(String::new(), |all, requirement| format!("{all}\n{requirement}"));
        if !requirements.is_empty() {
            sections.push(format!("## Requirements{requirements}"));
        }
        if !self.words.is_empty() {
            let words = self.words.join("\n\n");
            sections.push(format!("## The person who set the goal adds\n{}", clip(&words, cap(WORDS_BYTES, context))));
        }
        for (source, text) in self.documents {
            let room = cap(DOCUMENT_BYTES, context) / self.documents.len();
            sections.push(document(source, &research::excerpt(text, &self.goal.text, room)));
        }
        sections.extend(self.findings.iter().map(|finding| {
            let answer = clip(&finding.to_string(), cap(FINDING_BYTES, context)).into_owned();
            format!("## The researcher on: {}\n{answer}", headline(&finding.question, 200))
        }));
        sections
    }

    pub(crate) fn baton(&self) -> Option<String> {
        let Baton { sprint_id, state_synopsis: synopsis, open_issues, .. } = self.baton?;
        let lines = [
            ("Achieved", synopsis.achieved.clone()),
            ("Files", some_of(&synopsis.key_files, 10)),
            ("Next", synopsis.next_objective.clone()),
            ("Open", some_of(open_issues, 4)),
        ];
        let lines = lines.iter().filter(|(_, text)| !text.is_empty());
        Some(lines.fold(format!("## Baton from {sprint_id}"), |all, (label, text)| format!("{all}\n{label}: {text}")))
    }

    pub(crate) fn memories(&self, context: u64) -> Option<String> {
        let entry = |text: &String| format!("\n- {}", clip(text, cap(MEMORY_BYTES, context)).replace('\n', " "));
        let entries: String = self.memories.iter().map(entry).collect();
        (!entries.is_empty()).then(|| format!("## From memory, maybe out of date{entries}"))
    }
}

/// Lists as many levels of the tree as fit.
pub(crate) fn listing(files: &[String], room: usize) -> String {
    let at_depth = |depth: usize| {
        let cut = files.iter().map(|path| path.match_indices('/').nth(depth).map_or(&**path, |(at, _)| &path[..=at]));
        Vec::from_iter(cut.collect::<BTreeSet<&str>>()).join(" ")
    };
    let listing = (1..4).rev().map(at_depth).find(|listing| listing.len() <= room).unwrap_or_else(|| at_depth(0));
    format!("{}: {}", count(files.len(), "file"), clip(&listing, room))
}
