//! The smallest real chat model. The first run downloads its 270 MB.

use std::path::Path;

use inference::Embedded;
use model::{Chat, Request, Until};
use protocol::{Ending, Environment};

use crate::asking::{ask, local, prefill, request, user};

const NAME: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

#[tokio::test]
async fn it_answers_writes_code_and_reads_text_alike_from_either_form_of_its_tokenizer() {
    let environment: Environment = std::env::vars_os().collect();
    let cache = Path::new(environment.get("HOME").expect("HOME is set")).join(".cache/devagent-tests/models");
    let model = Embedded::new(NAME, cache.clone(), &environment);

    let question = [user("What is the capital of France?")];
    let answer = model.reply(&request(&question), &|_| ()).await;
    let answer = answer.unwrap_or_else(|error| panic!("this test needs {NAME} from the hub: {error:?}"));
    assert!(answer.reply.text.contains("Paris"), "{answer:?}");

    let task = [user("Write a Python function that adds a and b."), prefill("```python\ndef add(a, b):\n")];
    let code = ask(&model, Request { max_output: 120, until: Until::EndOfCodeBlock, ..request(&task) }).await;
    assert!(code.reply.text.contains("    return a + b") && code.reply.text.ends_with("\n```"), "{code:?}");
    assert!(code.reply.ending == Ending::Complete && code.usage.cached_tokens > 0, "{code:?}");

    // Other programs' GGUF files lack this key, so their tokenizer is built from the vocabulary.
    let key = b"tokenizer.huggingface.json";
    let mut bytes = fs_err::read(cache.join(NAME.replace('/', "--")).join("model.gguf")).unwrap();
    let at = bytes.windows(key.len()).position(|window| window == key).unwrap();
    bytes[at] = b'_';
    let copy = tempfile::NamedTempFile::new().unwrap();
    fs_err::write(copy.path(), bytes).unwrap();
    let awkward = [user("Repeat:\tit's  12345 naïve 語 🦀\r\n\n    x[0]+=1")];
    let short = Request { max_output: 8, ..request(&awkward) };
    let (original, rebuilt) = (ask(&model, short).await, ask(&local(copy.path(), &cache), short).await);
    assert_eq!((original.reply, original.usage.input_tokens), (rebuilt.reply, rebuilt.usage.input_tokens));
}
