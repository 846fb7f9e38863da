//! Sends the engine's spans to an OTLP receiver, if OpenTelemetry's usual variables name one.

use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use engine::Tracer;
use opentelemetry::trace::{SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState};
use opentelemetry::{Array, InstrumentationScope, KeyValue, StringValue};
use opentelemetry_otlp::{Protocol, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{
    BatchConfigBuilder, BatchSpanProcessor, SpanData, SpanEvents, SpanExporter, SpanLinks, SpanProcessor,
};
use protocol::text::headline;
use protocol::{Environment, Span};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// A receiver that is down holds up the end of a command for no longer.
const LAST_FLUSH: Duration = Duration::from_secs(5);
/// Few enough that spans with their prompts fit a receiver's limit.
const SPANS_AT_ONCE: usize = 32;
const MOST_QUEUED: usize = 16_384;

/// Shows the person a note.
type Note = fn(&str);

struct Otlp {
    note: Note,
    env: Environment,
    /// The processor is made for the first span, which most commands never have.
    processor: OnceLock<Option<BatchSpanProcessor>>,
}

/// Tracing never stops a run, so this exporter only warns of a failure, and once.
#[derive(Debug)]
struct WarningExporter {
    inner: opentelemetry_otlp::SpanExporter,
    note: Note,
}

pub fn tracer(env: &Environment, note: Note) -> Option<Arc<dyn Tracer>> {
    let is_off = is_true(env, "OTEL_SDK_DISABLED")
        || env.get("OTEL_TRACES_EXPORTER").is_some_and(|exporters| !exporters.contains("otlp"));
    let is_on = !is_off && setting(env, "ENDPOINT").is_some();
    is_on.then(|| Arc::new(Otlp { note, env: env.clone(), processor: OnceLock::new() }) as _)
}

fn is_true(env: &Environment, name: &str) -> bool {
    env.get(name).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
}

fn setting<'a>(env: &'a Environment, name: &str) -> Option<&'a str> {
    env.get(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or(env.get(&format!("OTEL_EXPORTER_OTLP_{name}")))
        .map(str::trim)
}

fn warn_once(note: Note, why: &str) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| note(&format!("traces are not sent: {}", headline(why, 400))));
}

impl Otlp {
    fn start(&self) -> Result<BatchSpanProcessor, String> {
        let protocol = match setting(&self.env, "PROTOCOL") {
            None | Some("http/protobuf") => Protocol::HttpBinary,
            Some("http/json") => Protocol::HttpJson,
            Some(other) => {
                return Err(format!(
                    "OTEL_EXPORTER_OTLP_PROTOCOL is {other}. Use http/protobuf, whose usual port is 4318"
                ));
            }
        };
        // The library would take its own default in place of an address that it cannot read.
        net::parse_url(setting(&self.env, "ENDPOINT").unwrap_or_default())
            .map_err(|_| "OTEL_EXPORTER_OTLP_ENDPOINT is no URL. Give one such as http://localhost:4318")?;
        net::install_tls_provider();
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().with_protocol(protocol).build();
        let batches =
            BatchConfigBuilder::default().with_max_queue_size(MOST_QUEUED).with_max_export_batch_size(SPANS_AT_ONCE);
        let exporter = WarningExporter { inner: exporter.map_err(|error| error.to_string())?, note: self.note };
        let mut processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build();
        let resource =
            Resource::builder().with_service_name(self.env.get("OTEL_SERVICE_NAME").unwrap_or("devagent").to_owned());
        processor.set_resource(
            &resource.with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION"))).build(),
        );
        Ok(processor)
    }
}

impl Tracer for Otlp {
    fn wants_content(&self) -> bool {
        is_true(&self.env, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
    }

    fn export(&self, span: Span) {
        if let Some(processor) =
            self.processor.get_or_init(|| self.start().map_err(|why| warn_once(self.note, &why)).ok())
        {
            processor.on_end(data(span));
        }
    }
}

impl Drop for Otlp {
    fn drop(&mut self) {
        if let Some(Some(processor)) = self.processor.get()
            && processor.shutdown_with_timeout(LAST_FLUSH).is_err()
        {
            warn_once(self.note, "the receiver did not take the last of them. Check OTEL_EXPORTER_OTLP_ENDPOINT");
        }
    }
}

impl SpanExporter for WarningExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let advice = "Check OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_HEADERS";
        self.inner
            .export(batch)
            .await
            .inspect_err(|error| warn_once(self.note, &format!("{}. {advice}", headline(&error.to_string(), 300))))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.inner.set_resource(resource);
    }
}

fn data(Span { trace, id, parent, name, start, end, attributes, error }: Span) -> SpanData {
    let mut trace_id = [0; 16];
    trace_id.copy_from_slice(&Sha256::digest(trace.as_str())[..16]);
    let is_call = attributes.get("gen_ai.operation.name").is_some_and(|operation| operation == "chat");
    let attributes = attributes.into_iter().chain([("error.type".into(), error.clone().into())]);
    SpanData {
        span_context: SpanContext::new(
            TraceId::from_bytes(trace_id),
            id.into(),
            TraceFlags::SAMPLED,
            false,
            TraceState::NONE,
        ),
        parent_span_id: parent.map_or(SpanId::INVALID, SpanId::from),
        parent_span_is_remote: false,
        span_kind: if is_call { SpanKind::Client } else { SpanKind::Internal },
        name: name.into(),
        start_time: start,
        end_time: end,
        attributes: attributes.filter_map(|(key, value)| Some(KeyValue::new(key, plain(value)?))).collect(),
        dropped_attributes_count: 0,
        events: SpanEvents::default(),
        links: SpanLinks::default(),
        status: error.map_or(Status::Unset, Status::error),
        instrumentation_scope: InstrumentationScope::builder("devagent").build(),
    }
}

fn plain(value: Value) -> Option<opentelemetry::Value> {
    Some(match value {
        Value::Null | Value::Object(_) => return None,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))?,
        Value::String(text) => text.into(),
        Value::Array(all) => {
            let texts = all.iter().filter_map(|item| Some(StringValue::from(item.as_str()?.to_owned())));
            opentelemetry::Value::Array(Array::String(texts.collect()))
        }
    })
}
