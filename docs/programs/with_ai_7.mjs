import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { generateText, registerTelemetry, stepCountIs, tool } from "ai";
import { z } from "zod";

const sdk = new NodeSDK({ traceExporter: new OTLPTraceExporter(), metricReaders: [] });
sdk.start();
registerTelemetry(new OpenTelemetry());

const service_status = tool({
  description: "Says whether a service is healthy.",
  inputSchema: z.object({ name: z.string() }),
  execute: async ({ name }) => ({ name, healthy: true }),
});

try {
  const { text } = await generateText({
    model: openai("gpt-4o-mini"),
    prompt: "Is checkout healthy?",
    tools: { service_status },
    stopWhen: stepCountIs(5),
    telemetry: { functionId: "ops" },
  });
  console.log(text);
} finally {
  await sdk.shutdown();
}
