//! Direct mode's prompt. It is tiny and has no example, because a small model copies whatever it is shown.

use protocol::text::{clip, headline};
use protocol::{Intent, Message, Reply};
use syntax::Function;

use super::splice::dedented;
use crate::brief::Brief;
use crate::locate::Place;

pub(super) struct Prompt {
    pub messages: Vec<Message>,
    /// The start of the reply, where the model carries on from one.
    pub prefill: String,
    pub temperature: f64,
    pub max_output: u64,
}

impl Prompt {
    /// Samples take turns between two prompts. Shown the faulty code, a small model often copies it; shown only the
    /// documentation, it writes the function afresh.
    pub fn new(brief: &Brief<'_>, place: &Place, evidence: &str, sample: usize, can_prefill: bool) -> Self {
        let text = place.source.text();
        let language = place.source.language().name();
        let goal = brief.goal;
        let added = brief.words.join("\n");
        let added =
            brief.requirements.iter().map(|requirement| format!("{requirement}\n")).chain([added]).collect::<String>();
        let requests = [if goal.intent == Intent::FixTests { "" } else { &goal.text }, &added];
        let room = 1500 + 2 * brief.requirements.iter().map(|requirement| requirement.text.len() + 6).sum::<usize>();
        let request = requests
            .iter()
            .filter(|request| !request.is_empty())
            .fold(String::new(), |all, part| all + &clip(part, room) + "\n\n");
        let failure = failure(evidence);
        let fence = |code: &str| format!("```{language}\n{}\n```\n\n", code.trim_end());
        let (task, start, size) = match &place.function {
            None => (format!("{}{request}{failure}Write the whole new file.", fence(text)), String::new(), text.len()),
            Some(function) => {
                let part = |end: usize| dedented(text, function.whole.start..end);
                let head_end = function.docstring.as_ref().map_or(function.body.start, |doc| doc.end);
                let is_documented = function.docstring.is_some()
                    || text[function.whole.start..function.definition.start].contains("//");
                if sample % 2 == 1 && is_documented && function.scope.is_empty() && function.whole.len() < 1200 {
                    let head = part(head_end);
                    (
                        format!("Write this function.\n\n{}{request}{}", fence(&head), expectation(evidence)),
                        head,
                        function.whole.len(),
                    )
                } else {
                    let whole = fence(&part(function.whole.end));
                    let signature = &text[function.definition.clone()];
                    let opening = signature.split_inclusive('(').next().unwrap_or_default().trim_end_matches('(');
                    let verb = if goal.intent == Intent::Feature { "new" } else { "corrected" };
                    let lead = if goal.intent == Intent::Feature {
                        "Change this function."
                    } else {
                        "This function has a bug."
                    };
                    (
                        format!("{lead}\n\n{whole}{request}{failure}Write the {verb} function."),
                        opening.to_owned(),
                        function.whole.len(),
                    )
                }
            }
        };
        let prefill = can_prefill.then(|| format!("```{language}\n{start}"));
        Self::of(&task, prefill, sample, 300 + size as u64 / 2)
    }

    /// Asks for calls of a Python function, by turns for good and for bad ones.
    pub fn for_calls(place: &Place, function: &Function, sample: usize, can_prefill: bool) -> Self {
        let kind = ["different valid arguments", "edge cases and bad arguments"][sample % 2];
        let code = &place.source.text()[function.whole.clone()];
        let task = format!("```python\n{code}\n```\n\nWrite five asserts that call it with {kind}.");
        Self::of(&task, can_prefill.then(|| assertion(function)), sample, 160)
    }

    /// The body is not shown, or the model would assert what it does now.
    pub fn for_example(place: &Place, function: &Function, report: &str, sample: usize, can_prefill: bool) -> Self {
        let head_end = function.docstring.as_ref().map_or(function.body.start, |doc| doc.end);
        let head = place.source.text()[function.whole.start..head_end].trim_end();
        let task = format!(
            "```python\n{head}\n```\n\n{}\n\nWrite one assert for this example, with the result that it should have.",
            clip(report, 1500)
        );
        // There is one prompt, so only the first sample is drawn at temperature 0.
        Self::of(&task, can_prefill.then(|| assertion(function)), sample * 2, 80)
    }

    fn of(task: &str, prefill: Option<String>, sample: usize, max_output: u64) -> Self {
        let mut messages = vec![Message::User { text: task.trim_end().to_owned() }];
        messages.extend(prefill.clone().map(|text| Message::Assistant(Reply { text, ..Reply::default() })));
        let temperature = match sample {
            0 | 1 => 0.0,
            2..16 => 0.7,
            _ => 1.0,
        };
        Self { messages, prefill: prefill.unwrap_or_default(), temperature, max_output }
    }
}

fn assertion(function: &Function) -> String {
    format!("```python\nassert {}(", function.name)
}

/// The first failure, without the runner's decoration.
fn first_failure(evidence: &str) -> Vec<&str> {
    evidence.lines().skip(1).take_while(|line| !line.starts_with("--- ")).collect()
}

/// The failing test's own statements, up to the one that fails, with the values of its parameters.
fn expectation(evidence: &str) -> String {
    let lines = first_failure(evidence);
    let Some(failing) = lines.iter().position(|line| line.starts_with('>')) else { return String::new() };
    let start =
        lines[..failing].iter().rposition(|line| line.trim_start().starts_with("def ")).map_or(failing, |at| at + 1);
    let values = lines.first().filter(|line| line.contains(" = ") && !line.starts_with(' ') && !line.contains(" = <"));
    let statements =
        lines[start.max(failing.saturating_sub(5))..=failing].iter().map(|line| line.trim_start_matches('>'));
    let shown: Vec<String> = values.copied().into_iter().chain(statements).map(|line| headline(line, 160)).collect();
    format!("It must pass this test:\n{}\n", shown.join("\n"))
}

fn failure(evidence: &str) -> String {
    let lines = first_failure(evidence);
    let errors: Vec<&str> = lines.iter().filter_map(|line| line.strip_prefix("E  ")).take(2).collect();
    let said = if errors.is_empty() { &lines[lines.len().saturating_sub(8)..] } else { &errors[..] };
    let said: Vec<String> = said.iter().map(|line| headline(line, 160)).filter(|line| !line.is_empty()).collect();
    if said.is_empty() {
        String::new()
    } else {
        format!("{}It fails with:\n{}\n\n", expectation(evidence), said.join("\n"))
    }
}
