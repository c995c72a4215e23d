// The build bundles this module with the packages that it imports. See `scripts/bundle-otlp.mjs`.
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from '@opentelemetry/sdk-trace-base';
import { warnOperator } from './log.js';

/** Creates a provider from the `OTEL_*` variables. It is not registered globally, so it has only Evercrew's spans. */
export function createOtlpProvider(): BasicTracerProvider {
  const { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL, OTEL_EXPORTER_OTLP_PROTOCOL } = process.env;
  const protocol = OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || OTEL_EXPORTER_OTLP_PROTOCOL || 'http/protobuf';
  if (protocol !== 'http/protobuf') {
    warnOperator(
      `Traces are sent as http/protobuf, not ${protocol}. Name the collector's HTTP port, or register a tracer provider.`,
    );
  }
  const resource = defaultResource()
    .merge(resourceFromAttributes({ 'service.name': 'evercrew' }))
    .merge(detectResources({ detectors: [envDetector] }));
  const spanProcessors = [new BatchSpanProcessor(withFailureWarning(new OTLPTraceExporter()))];
  return new BasicTracerProvider({ resource, spanProcessors });
}

/** OpenTelemetry's SDK drops spans silently when the collector fails. This wrapper warns once per outage. */
function withFailureWarning(exporter: SpanExporter): SpanExporter {
  let isFailing = false;
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error && !isFailing) warnOperator(`The collector did not take the traces: ${result.error.message}`);
        isFailing = result.error !== undefined;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
    forceFlush: async () => exporter.forceFlush?.(),
  };
}
