//! A conversation that goes nowhere is nudged, and then ended.

use protocol::{Ending, Reply, SprintEnd};

use crate::harness::{Fixture, ending, read, script, words};

/// The builder must use up exactly these replies.
async fn end_after(replies: Vec<Reply>) -> SprintEnd {
    let count = replies.len();
    let chat = script(replies);
    let end = Fixture::new().await.build(&chat).await;
    assert_eq!(chat.all_requests().len(), count);
    end
}

fn stuck(reason: &str) -> SprintEnd {
    SprintEnd::Stuck { reason: reason.into() }
}

#[tokio::test]
async fn the_same_call_is_warned_of_at_the_third_time_and_stopped_at_the_sixth() {
    let chat = script(vec![read("notes.txt"); 6]);
    let end = Fixture::new().await.build(&chat).await;
    assert_eq!(end, stuck("the model keeps making the same calls, with the same results"));
    let is_warned = chat.requests::<6>().map(|asked| asked.last_text().starts_with("You are repeating calls"));
    assert_eq!(is_warned, [false, false, false, true, false, false]);
}

#[tokio::test]
async fn replies_that_say_nothing_end_the_sprint() {
    assert_eq!(end_after(vec![words(" "); 3]).await, stuck("the model's replies are empty or cut off"));
    assert_eq!(end_after(vec![ending(Ending::Refused, words("No."))]).await, stuck("the model refused to answer"));
    let repeating = vec![ending(Ending::Repeating, words("la la la")); 3];
    assert_eq!(end_after(repeating).await, stuck("the model keeps repeating itself within its replies"));
}

#[tokio::test]
async fn a_model_that_only_talks_has_no_tools() {
    let end = end_after(vec![words("I would change the sign."); 3]).await;
    assert_eq!(end, SprintEnd::NoTools { reason: "it answers only in text".into() });
}

#[tokio::test]
async fn a_builder_that_has_worked_may_claim_its_change_in_words() {
    let end = end_after(vec![read("notes.txt"), words("Done."), words("It is really done.")]).await;
    assert!(matches!(&end, SprintEnd::Claimed(report) if report.summary == "It is really done."), "{end:?}");
}
