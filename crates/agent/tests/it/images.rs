//! Pictures are dropped only for a model that refuses them.

use model::ModelError;
use protocol::Message;

use crate::harness::{Fixture, ScriptedChat, assert_claimed, finish, problem};

fn refusal() -> ModelError {
    ModelError::NoImages { cause: "image input is not supported".into(), remedy: "choose another model".into() }
}

async fn with_picture() -> Fixture {
    let mut fixture = Fixture::new().await;
    fixture.images = vec![Message::Image { media_type: "image/png".into(), base64: "AAAA".into() }];
    fixture
}

#[tokio::test]
async fn a_model_that_refuses_pictures_goes_on_without_them() {
    let mut fixture = with_picture().await;
    let chat = ScriptedChat::new([Err(refusal()), Ok(finish("success"))]);
    assert_claimed(&fixture.build(&chat).await);
    let transcripts = chat.requests().map(|asked| asked.transcript());
    assert_eq!(transcripts, ["picture", "harness: [A picture was attached, which you cannot see.]"]);
    assert_eq!(fixture.host.notes(), ["the model cannot see images, so it goes on without them"]);
}

#[tokio::test]
async fn another_error_is_reported_whatever_its_words() {
    let mut fixture = with_picture().await;
    let cause = "the content filter has blocked this image";
    let chat = ScriptedChat::new([Err(ModelError::Failed { cause: cause.into(), remedy: "reword it".into() })]);
    assert_eq!(problem(fixture.try_build(&chat).await).message, cause);
    assert_eq!(fixture.host.notes(), [""; 0]);
}

#[tokio::test]
async fn a_refusal_that_outlasts_the_pictures_is_reported() {
    let chat = ScriptedChat::new([Err(refusal()), Err(refusal())]);
    assert_eq!(problem(with_picture().await.try_build(&chat).await).message, "image input is not supported");
    chat.requests::<2>();
}
