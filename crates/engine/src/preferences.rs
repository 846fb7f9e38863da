//! What a person prefers. Code spots it in their words, so that it is remembered in those words and costs no call.

use memory::{Entry, Kind, Memory, Scope};
use protocol::Problem;
use schedule::{DECLINED, Exchange};

use crate::journal::Journal;
use crate::runs::Engine;

const MOST_STANDING: usize = 5;
const MAX_BYTES: usize = 240;

fn preferences(text: &str) -> impl Iterator<Item = &str> {
    let sentences = text.lines().flat_map(|line| line.split(". ")).map(|it| it.trim().trim_end_matches(['.', '!']));
    sentences.filter(|it| it.len() <= MAX_BYTES && is_preference(&it.to_lowercase()))
}

fn is_preference(sentence: &str) -> bool {
    let leads = ["please ", "and ", "also ", "also, ", "but ", "no, ", "oh, ", "actually, ", "actually ", "we ", "i "];
    let bare = leads.iter().fold(sentence, |rest, lead| rest.strip_prefix(lead).unwrap_or(rest));
    let opens = |it: &&str| bare.starts_with(it);
    let has = |it: &&str| format!("{} ", bare.replace(',', "")).contains(it);
    let is_choice = bare.starts_with("use ") && [" not ", " never ", " instead of ", " rather than "].iter().any(has);
    let is_rule = ["prefer ", "always use ", "never use ", "don't use ", "do not use "].iter().any(opens);
    let is_of_the_moment =
        [" here ", " there ", " this ", " that ", " it ", " for now ", "? ", "use the "].iter().any(has);
    bare.contains("from now on") || ((is_choice || is_rule) && !is_of_the_moment)
}

impl Journal<'_> {
    /// Those in the request, the answers and the steering. The note keeps one that was forgotten from coming back.
    pub(crate) async fn remember_preferences(&self, memory: &Memory) -> Result<(), Problem> {
        // What is said within an organisation stays there. If that cannot be read, recall says so.
        let Ok(scope) = memory.organisation_of(self.engine.root()) else { return Ok(()) };
        let whose = if scope.is_some() { "a convention of the organisation" } else { "your preference" };
        let scope = scope.unwrap_or(Scope::User);
        let found: Vec<(String, String)> = {
            let run = self.run();
            // Only the person's own words count, and a suggestion that they took is the model's.
            let is_own = |it: &&Exchange| !it.is_assumed && it.question.suggestion.as_ref() != Some(&it.answer);
            let answers = run.preparation.exchanges.iter().filter(is_own).map(|it| &it.answer);
            let guidance = run.guidance.iter().filter(|it| !it.starts_with(DECLINED));
            let later = run.steps.iter().filter(|step| step.follows_up && !run.publication.is_feedback(&step.name));
            let later = later.map(|step| &step.goal.text);
            let request = run.spec.wish.as_ref().map(|_| &run.spec.goal.text);
            let of_step = run.work().into_iter().flat_map(|work| &work.answers);
            let words = request.into_iter().chain(answers).chain(guidance).chain(later).chain(of_step);
            let note = |text: &str| {
                let id = Entry::new(scope.clone(), Kind::Preference, text).id;
                (text.to_owned(), format!("remembered as {whose}: {text} (`devagent memory forget {id}` undoes that)"))
            };
            words.flat_map(|it| preferences(it)).map(note).filter(|(_, note)| !run.notes.contains(note)).collect()
        };
        for (text, note) in found {
            let entry = Entry::new(scope.clone(), Kind::Preference, text);
            let added = memory.add(&Entry { role: Some("person".into()), run: Some(self.id.clone()), ..entry }).await;
            self.note(added.map_or_else(|error| format!("memory cannot be written: {error}"), |_| note))?;
        }
        Ok(())
    }
}

impl Engine {
    /// The latest, whatever the step is about. One that was said in another repository, outside its organisation, has to be recalled by its meaning.
    pub(crate) async fn standing_preferences(&self, memory: &Memory) -> Vec<Entry> {
        let mut entries = memory.list_of(self.root(), &[Kind::Preference], 100).await.unwrap_or_default();
        let runs = if entries.is_empty() { Vec::new() } else { self.runs().unwrap_or_default() };
        let is_shared = |entry: &Entry| matches!(entry.scope, Scope::Organisation(_));
        entries.retain(|entry| is_shared(entry) || entry.run.as_ref().is_none_or(|run| runs.contains(run)));
        entries.truncate(MOST_STANDING);
        entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_choice_is_told_from_a_remark_on_the_work_at_hand() {
        let found = |text| preferences(text).collect::<Vec<_>>();
        assert_eq!(found("Sort it by date. Please use httpx, not requests."), ["Please use httpx, not requests"]);
        assert_eq!(found("From now on write this in British English").len(), 1);
        for remark in [
            "use the date, not the name",
            "use a set here, not a list",
            "do we prefer tabs?",
            "also handle the empty list",
        ] {
            assert_eq!(found(remark), [""; 0]);
        }
    }
}
