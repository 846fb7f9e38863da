//! What a person prefers. Code spots it in their words, so that it is remembered in those words and costs no call.

use memory::{Entry, Kind, Memory, Scope};
use protocol::{Event, Problem};
use schedule::Run;

use crate::store::Journal;

const MAX_BYTES: usize = 240;
/// These words may open a sentence without changing what it asks for.
const FILLERS: [&str; 11] =
    ["please ", "and ", "also ", "also, ", "but ", "no, ", "oh, ", "actually, ", "actually ", "we ", "i "];
/// These verbs tell a developer how to work. Others, such as "return", tell the product what to do.
const WORKING_VERBS: [&str; 20] = [
    "annotate", "ask", "avoid", "comment", "commit", "document", "follow", "format", "indent", "lint", "name",
    "prefer", "put", "run", "say", "spell", "stick", "test", "use", "write",
];

/// Remembers the preferences in the request, the answers and the steering.
pub(super) async fn remember(journal: &Journal<'_>, memory: &Memory) -> Result<(), Problem> {
    // What is said within an organisation stays there. If the organisation cannot be read, recall says so.
    let Ok(organisation) = memory.organisation_of(journal.engine().root()) else { return Ok(()) };
    let whose = if organisation.is_some() { "a convention of the organisation" } else { "your preference" };
    let scope = organisation.unwrap_or(Scope::User);
    let found: Vec<String> = persons_words(&journal.run()).flat_map(preferences).map(str::to_owned).collect();
    for text in found {
        let entry = Entry::new(scope.clone(), Kind::Preference, &text);
        let note = format!("remembered as {whose}: {text} (`devagent memory forget {}` undoes that)", entry.id);
        if journal.run().guidance.has_kept_preference(&text) {
            continue;
        }
        let entry = Entry { role: Some("person".into()), run: Some(journal.id().clone()), ..entry };
        match memory.add(&entry).await {
            Ok(_) => journal.record_all(vec![Event::PreferenceKept { text }, Event::Noted { text: note }])?,
            Err(error) => journal.note(format!("memory cannot be written: {error}"))?,
        }
    }
    Ok(())
}

/// A suggestion that the person took is left out, since its words are the model's.
fn persons_words(run: &Run) -> impl Iterator<Item = &str> {
    let request = run.spec.request.as_ref().map(|_| &run.spec.goal.text);
    let answers = (run.preparation.exchanges.iter())
        .filter(|exchange| !exchange.is_assumed && exchange.question.suggestion.as_ref() != Some(&exchange.answer))
        .map(|exchange| &exchange.answer);
    let guidance = run.guidance.by_person();
    let follow_ups = (run.steps.iter())
        .filter(|step| step.follows_up && !run.publication.is_feedback(&step.name))
        .map(|step| &step.goal.text);
    let answers_of_step = run.work().into_iter().flat_map(|work| &work.answers);
    request.into_iter().chain(answers).chain(guidance).chain(follow_ups).chain(answers_of_step).map(String::as_str)
}

fn preferences(text: &str) -> impl Iterator<Item = &str> {
    let sentences = text.lines().flat_map(|line| line.split(". "));
    let sentences = sentences.map(|sentence| sentence.trim().trim_end_matches(['.', '!']));
    sentences.filter(|sentence| sentence.len() <= MAX_BYTES && is_preference(&sentence.to_lowercase()))
}

fn is_preference(sentence: &str) -> bool {
    if let Some((before, after)) = sentence.split_once("from now on") {
        return is_working_instruction(before) || is_working_instruction(after);
    }
    let sentence = without_prefixes(sentence, &FILLERS);
    let spaced = format!("{} ", sentence.replace(',', ""));
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| spaced.contains(phrase));
    let is_choice = sentence.starts_with("use ") && has_any(&[" not ", " never ", " instead of ", " rather than "]);
    let rules = ["prefer ", "always use ", "never use ", "don't use ", "do not use "];
    let is_rule = rules.iter().any(|rule| sentence.starts_with(rule));
    let is_of_the_moment = has_any(&[" here ", " there ", " this ", " that ", " it ", " for now ", "? ", "use the "]);
    (is_choice || is_rule) && !is_of_the_moment
}

fn is_working_instruction(clause: &str) -> bool {
    let clause = without_prefixes(clause.trim_start_matches([',', ':', ' ']), &FILLERS);
    let clause =
        without_prefixes(clause, &["you ", "should ", "must ", "always ", "never ", "don't ", "do not ", "only "]);
    clause.split(' ').next().is_some_and(|verb| WORKING_VERBS.contains(&verb))
}

fn without_prefixes<'a>(text: &'a str, prefixes: &[&str]) -> &'a str {
    prefixes.iter().fold(text, |rest, prefix| rest.strip_prefix(prefix).unwrap_or(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<&str> {
        preferences(text).collect()
    }

    #[test]
    fn a_lasting_choice_is_told_from_a_remark_on_the_work_at_hand() {
        assert_eq!(found("Sort it by date. Please use httpx, not requests."), ["Please use httpx, not requests"]);
        for remark in [
            "use the date, not the name",
            "use a set here, not a list",
            "do we prefer tabs?",
            "also handle the empty list",
        ] {
            assert_eq!(found(remark), [""; 0]);
        }
    }

    #[test]
    fn from_now_on_marks_a_way_of_working_and_not_a_requirement() {
        for preference in [
            "From now on write this in British English",
            "From now on, please always use tabs",
            "Never use unwrap from now on",
        ] {
            assert_eq!(found(preference), [preference]);
        }
        for requirement in [
            "From now on deleted users get a 404",
            "From now on return 404 for deleted users",
            "Exports are sorted by date from now on",
        ] {
            assert_eq!(found(requirement), [""; 0]);
        }
    }
}
