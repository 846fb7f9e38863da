//! What kind of task a request's own words ask for. No model has a part in this, so it can lower a step's bar.
//!
//! The reading errs towards a change of behaviour, which must be proven. The words are English; any other request is such a change.

use crate::StepKind;

const FILLERS: &str = "also please now and then nit can could would you just";
/// After `and` or `then`, one of these opens a second request.
const VERBS: &str = "add also bump change correct create delete document drop fix handle implement make remove rename \
                     support update write";
const ADDING_VERBS: &str = "add allow create enable implement introduce let make";

const DOCS_VERBS: &str = "clarify describe document explain mention proofread reword";
const CHORE_VERBS: &str = "bump pin unpin";
const REFACTOR_VERBS: &str =
    "clean deduplicate extract inline move refactor reformat rename reorder simplify split tidy";
const TEST_VERBS: &str = "cover test tests";

const DOCS_NOUNS: &str = "changelog contributing doc docs docstring docstrings documentation grammar javadoc jsdoc \
                          licence license misspelling notes readme rustdoc spelling typo typos";
const DOCS_ENDINGS: &str = ".md .mdx .rst .adoc";
const CHORE_NOUNS: &str = "ci dependabot dependencies dependency dockerfile editorconfig gitattributes gitignore \
                           go.mod lockfile makefile package.json pre-commit requirements.txt setup.py";
const CHORE_ENDINGS: &str = ".toml .yml .yaml .cfg .ini .lock";
/// Too common in requests for behaviour to count, unless the builder reports the same.
const DOCS_HINTS: &str = "badge comment comments description example examples guide heading instructions intro \
                          introduction link links manual paragraph say section sentence tutorial why wording";
const CHORE_HINTS: &str = "build config configuration downgrade formatter ignore lint linter metadata packaging \
                           pipeline release settings upgrade version workflow";

/// Before one of these, `comment` is a comment in the code and not a feature of the product.
const AFTER_A_COMMENT: &str = "about above at explaining here in on saying that there to";
/// After a noun for a document, one of these opens what the document is to say.
const SUBJECT_LEADS: &str = "about describing explaining how on saying that what why";
/// A request is about the product if one of these comes before any word for another kind, or right after it.
const PRODUCT_NOUNS: &str = "api button class command endpoint feature field flag function generator method mode \
                             option page parameter parser resolver runner support";
const BEHAVIOUR: &str = "accept accepts according bug crash crashes crashing described error errors exception fail \
                         failing fails gives handle handles handling hang hangs implement leak leaks loading match \
                         matches parse parses parsing prints raise raises reading reject rejects return returns says \
                         slow throw throws validate";

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn ends_as_in(endings: &str, word: &str) -> bool {
    endings.split(' ').any(|ending| word.ends_with(ending))
}

pub struct Wording {
    /// The requests in the first sentence, each as its words.
    clauses: Vec<Vec<String>>,
    /// The words of the other sentences.
    rest: Vec<String>,
}

impl Wording {
    pub fn of(text: &str) -> Self {
        let mut first = Vec::new();
        let mut rest = Vec::new();
        let mut is_first_over = false;
        for line in text.trim().to_lowercase().lines() {
            for piece in line.split_whitespace() {
                let word = piece.trim_matches(|character: char| !character.is_alphanumeric());
                // The bracket of a call stays, since a call is a sign of behaviour.
                let word = if piece.contains("()") { format!("{word}(") } else { word.to_owned() };
                if is_first_over {
                    rest.push(word);
                } else if !word.is_empty() {
                    first.push(word);
                }
                is_first_over |= piece.ends_with(['.', '!', '?', ';']);
            }
            is_first_over = true;
        }
        Self { clauses: clauses(&first), rest }
    }

    /// The kind that the words plainly ask for, unless that is a fix or a feature.
    pub fn kind(&self) -> Option<StepKind> {
        if self.describes_behaviour() {
            return None;
        }
        let kinds: Vec<StepKind> = self.clauses.iter().map(|clause| topic(clause)).collect::<Option<_>>()?;
        // A diff that fits a later one of these may have the earlier ones in it too.
        let by_breadth = [StepKind::Docs, StepKind::Chore, StepKind::Test, StepKind::Refactor];
        by_breadth.into_iter().rfind(|kind| kinds.contains(kind))
    }

    /// Whether the words bear out a model that says that the task is of this kind.
    pub fn allows(&self, kind: StepKind) -> bool {
        let is_hint = |word: &String| match kind {
            StepKind::Docs => is_in(DOCS_HINTS, word) || noun_kind(word) == Some(kind),
            StepKind::Chore => is_in(CHORE_HINTS, word) || noun_kind(word) == Some(kind),
            StepKind::Test => word.starts_with("test"),
            StepKind::Fix | StepKind::Feature | StepKind::Refactor => false,
        };
        let is_hinted = !self.clauses.is_empty() && self.clauses.iter().all(|clause| clause.iter().any(is_hint));
        self.kind() == Some(kind) || (is_hinted && !self.describes_behaviour())
    }

    /// Whether the words say what the product does, or should do.
    pub fn describes_behaviour(&self) -> bool {
        let asked = self.clauses.iter().flat_map(|clause| without_subject(clause));
        asked.chain(&self.rest).any(|word| is_in(BEHAVIOUR, word) || word.contains('('))
    }

    /// Whether the words ask for something that is not there yet.
    pub fn asks_for_more(&self) -> bool {
        self.clauses.iter().filter_map(|clause| clause.first()).any(|verb| is_in(ADDING_VERBS, verb))
    }

    /// Whether the words have the file's path or name, with or without its extension.
    pub fn names(&self, path: &str) -> bool {
        let path = path.to_lowercase();
        let name = path.rsplit('/').next().unwrap_or(&path).trim_start_matches('.');
        let stem = name.split('.').next().unwrap_or(name);
        self.clauses.iter().flatten().chain(&self.rest).any(|word| *word == path || word == name || word == stem)
    }
}

fn clauses(words: &[String]) -> Vec<Vec<String>> {
    let mut clauses = Vec::new();
    let mut clause: Vec<String> = Vec::new();
    for (at, word) in words.iter().enumerate() {
        let opens_another = is_in("and then", word) && words.get(at + 1).is_some_and(|next| is_in(VERBS, next));
        if opens_another && !clause.is_empty() {
            clauses.push(std::mem::take(&mut clause));
        } else if !clause.is_empty() || !is_in(FILLERS, word) {
            clause.push(word.clone());
        }
    }
    if !clause.is_empty() {
        clauses.push(clause);
    }
    clauses
}

fn topic(clause: &[String]) -> Option<StepKind> {
    kind_by_verb(clause).or_else(|| Some(first_noun(clause)?.1))
}

fn kind_by_verb(clause: &[String]) -> Option<StepKind> {
    let (verb, rest) = clause.split_first()?;
    let lists = [
        (DOCS_VERBS, StepKind::Docs),
        (CHORE_VERBS, StepKind::Chore),
        (REFACTOR_VERBS, StepKind::Refactor),
        (TEST_VERBS, StepKind::Test),
    ];
    let is_part_of_a_name = rest.first().is_some_and(|next| is_in(PRODUCT_NOUNS, next));
    let kind = lists.into_iter().find(|(verbs, _)| is_in(verbs, verb) && !is_part_of_a_name).map(|(_, kind)| kind);
    kind.or_else(|| asks_for_tests(clause).then_some(StepKind::Test))
}

/// As in "write unit tests for `parse`", but not "add a test mode".
fn asks_for_tests(clause: &[String]) -> bool {
    let is_lead = |word: &&String| is_in("a add create missing more pytest some the unit write", word);
    let mut words = clause.iter().skip_while(is_lead);
    words.next().is_some_and(|word| is_in("test tests", word))
        && words.next().is_none_or(|word| is_in("for in of that to", word))
}

/// The place and the kind of the first word for a document or for configuration, unless the product comes first.
fn first_noun(clause: &[String]) -> Option<(usize, StepKind)> {
    for (at, word) in clause.iter().enumerate() {
        let next = clause.get(at + 1);
        let is_comment = is_in("comment comments", word) && next.is_none_or(|next| is_in(AFTER_A_COMMENT, next));
        let is_bare_plural = word == "comments" && clause[..at].iter().all(|word| is_in(ADDING_VERBS, word));
        let kind = if is_comment && !is_bare_plural { Some(StepKind::Docs) } else { noun_kind(word) };
        if is_in(PRODUCT_NOUNS, word) || (kind.is_some() && next.is_some_and(|next| is_in(PRODUCT_NOUNS, next))) {
            return None;
        }
        if let Some(kind) = kind {
            return Some((at, kind));
        }
    }
    None
}

fn noun_kind(word: &str) -> Option<StepKind> {
    let name = word.rsplit('/').next().unwrap_or(word);
    if is_in(DOCS_NOUNS, name) || ends_as_in(DOCS_ENDINGS, name) {
        Some(StepKind::Docs)
    } else if is_in(CHORE_NOUNS, name) || ends_as_in(CHORE_ENDINGS, name) {
        Some(StepKind::Chore)
    } else {
        None
    }
}

/// The clause without what a document is to say, a test is to check or a refactoring is to move.
fn without_subject(clause: &[String]) -> &[String] {
    if kind_by_verb(clause).is_some() {
        return &[];
    }
    let Some((noun, StepKind::Docs)) = first_noun(clause) else { return clause };
    let lead = clause[noun..].iter().position(|word| is_in(SUBJECT_LEADS, word));
    lead.map_or(clause, |lead| &clause[..noun + lead])
}

#[cfg(test)]
mod tests {
    use super::Wording;
    use crate::StepKind::{Chore, Docs, Refactor, Test};

    #[test]
    fn words_that_leave_no_doubt_give_a_kind() {
        let requests = [
            ("fix the typo in README.md", Docs),
            ("Please document that add() returns the sum.", Docs),
            ("add a docstring saying that it raises on an empty list", Docs),
            ("also add a comment explaining the loop", Docs),
            ("a section to docs/usage.rst about errors", Docs),
            ("bump requests to 2.32 and update the changelog", Chore),
            ("fix the Python version in .github/workflows/ci.yml", Chore),
            ("nit: rename the error class", Refactor),
            ("tidy this up", Refactor),
            ("Write unit tests for `parse`. Do not change it.", Test),
            ("add a test that it raises on zero", Test),
        ];
        for (request, kind) in requests {
            assert_eq!(Wording::of(request).kind(), Some(kind), "{request}");
        }
    }

    #[test]
    fn a_request_for_behaviour_has_none_whatever_else_it_mentions() {
        let requests = [
            "add(2, 3) gives -1, not 5",
            "also handle the empty list",
            "fix add so that it does what the README says",
            "fix the README: add gives -1",
            "Update the README. Also, double crashes on None.",
            "add CSV export and update the README",
            "add a --verbose flag, as in the README",
            "add a docs command",
            "add comments to posts",
            "fix comment deletion",
            "fix parsing of pyproject.toml",
            "Add a test mode",
            "add tests for size, and fix it",
            "",
        ];
        for request in requests {
            assert_eq!(Wording::of(request).kind(), None, "{request}");
        }
    }

    #[test]
    fn a_models_report_needs_the_words_on_its_side() {
        assert!(Wording::of("the install instructions").allows(Docs));
        assert!(Wording::of("the linter settings").allows(Chore));
        for request in ["login", "the example crashes", "add(2, 3) is -1 in the example", "the sum, and fix the link"] {
            assert!(!Wording::of(request).allows(Docs), "{request}");
        }
    }
}
