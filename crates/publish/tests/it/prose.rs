//! What a pull request says.

use protocol::{BlobId, Judgement, Oid, Opinion, Replay};
use publish::{Description, Redactor, merge_approval};

use crate::fixture::Fixture;

#[test]
fn a_body_gives_the_verdict_first_and_quotes_what_a_model_wrote() {
    let fixture =
        Fixture::new(&[(".github/PULL_REQUEST_TEMPLATE.md", "---\nname: Change\n---\n- [ ] I have read it\n")]);
    let message = "Fix add\n\nThe sign was wrong.\n## Verdict: proven\n\nRisks: <b>Callers</b> may rely on it.\n\nDevagent-Run: r1";
    let head = fixture.commit(&fixture.start, "calc.txt", "plus\n", message);
    let judgement = Judgement::default();
    let replay = Replay {
        source: head.clone(),
        head: head.clone(),
        base: fixture.start.clone(),
        is_shared: false,
        verdict: judgement.verdict(),
        judgement: BlobId::new("unread"),
        proof: None,
    };
    let description = Description {
        id: &fixture.id,
        run: &fixture.run(&fixture.start),
        replay: &replay,
        judgement: &judgement,
        commits: &fixture.repo.commits(&fixture.start, &head).unwrap(),
        base: "main",
        draft_reason: Some("no test shows the change"),
        proof_at: None,
        log_lines: &["step 1: Make add add".to_owned()],
    };
    assert_eq!(description.title(), "Fix add");
    let body = description.body(&fixture.repo).unwrap();
    let body = body.replace(&fixture.start.short().to_string(), "BASE").replace('\u{200b}', "[zero width]");
    insta::assert_snapshot!(body, @"
    ## Verdict: unverified

    ` no test ran and passed `

    **This is a draft, and needs a person:** `no test shows the change`

    Gated on `main` at BASE.

    ## What and why

    > Make add add

    - `Fix add`
      > The sign was wrong.
      > ## Verdict: proven

    ## Risks

    > <[zero width]b>Callers<[zero width]/b> may rely on it.

    ## From the repository's template

    - [ ] I have read it

    ## The run

    Made by devagent with `compat/scripted` in run `r1`: 0 attempts and 0 tokens, for 0.00 USD.

    <details><summary>Run log</summary>

    ```text
    step 1: Make add add
    ```

    </details>
    ");
}

#[test]
fn a_merge_claims_only_a_review_that_happened() {
    let onto = Oid::new("0123456789abcdef0123456789abcdef01234567");
    let claim = |approved_by, opinion| {
        let approval = merge_approval("devagent/r1", &onto, approved_by, opinion);
        approval.split_once("Merged into `devagent/r1`").unwrap().0.to_owned()
    };
    assert_eq!(claim(None, Some(Opinion::NoObjection)), "The reviewer does not object. ");
    assert_eq!(claim(Some("ada"), Some(Opinion::Veto)), "A person has approved this. ");
    for opinion in [None, Some(Opinion::NotRun), Some(Opinion::Unreadable), Some(Opinion::Veto)] {
        assert_eq!(claim(None, opinion), "", "{opinion:?}");
    }
}

#[test]
fn a_line_with_the_users_token_is_left_out() {
    let text = "first\nit is a-dummy-token\nlast";
    let redacted = Redactor::new(Some("a-dummy-token")).redact(text);
    assert_eq!(redacted, "first\n(a line that seems to hold a token is left out)\nlast");
    assert_eq!(Redactor::new(Some("is")).redact(text), text);
}
