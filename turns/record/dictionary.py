"""What rows and payloads commonly hold, which each is too short to teach the compressor.

Part of the stored format: what was written with these bytes needs them to be read.
"""

_ADK = (
    b'{"session":{"id":"","appName":"","userId":"user"},"events":[{"content":{"parts":[{"text":"'
    b'"}],"role":"user"},"id":"","invocationId":"e-","author":"user","actions":{"stateDelta":{},'
    b'"artifactDelta":{},"requestedAuthConfigs":{},"requestedToolConfirmations":{}},"nodeInfo":'
    b'{"path":""},"timestamp":1},{"modelVersion":"","content":{"parts":[{"functionCall":{"id":'
    b'"adk-","args":{"},"name":""}}],"role":"model"},"finishReason":"STOP","usageMetadata":'
    b'{"candidatesTokenCount":,"promptTokenCount":,"totalTokenCount":},"longRunningToolIds":[],'
    b'{"functionResponse":{"id":"adk-","name":"","response":{"errorCode":"","errorMessage":"'
)
_A2A = (
    b'[{"id":"","contextId":"","status":{"state":"TASK_STATE_COMPLETED","timestamp":"20Z"},'
    b'"artifacts":[{"artifactId":"","history":[{"messageId":"","taskId":"","role":"ROLE_USER",'
    b'"role":"ROLE_AGENT","parts":[{"data":{"metadata":{"statusUpdate":{"TASK_STATE_WORKING"'
)
_SPANS_IN_JSON = (
    b'[{"resource":{"attributes":[{"key":"","value":{"stringValue":""}},{"key":"","value":'
    b'{"intValue":"}}]},"scope":{"name":"","version":""},"span":{"traceId":"","spanId":"",'
    b'"parentSpanId":"","kind":1,"startTimeUnixNano":"1","endTimeUnixNano":"1","status":{"code":'
)
_ANY_SPAN = (
    b"telemetry.sdk.language\x12\x08\n\x06python\n%\n\x12telemetry.sdk.name\x12\x0f\n\r"
    b"opentelemetry\n!\n\x15telemetry.sdk.version\x12\x08\n\x061.\n=\n\x13service.instance.id\x12"
    b"\n\x0cservice.name\x12 exception.type exception.message exception.stacktrace"
    b" exception.escaped server.address server.port opentelemetry.instrumentation."
)
_GEN_AI = (
    b"gen_ai.operation.name invoke_agent execute_tool gen_ai.conversation.id gen_ai.agent.name"
    b" gen_ai.agent.description gen_ai.provider.name gen_ai.request.model gen_ai.response.model"
    b" gen_ai.response.id gen_ai.response.finish_reasons gen_ai.usage.input_tokens"
    b" gen_ai.usage.output_tokens gen_ai.system_instructions gen_ai.input.messages"
    b" gen_ai.output.messages gen_ai.tool.definitions gen_ai.tool.description gen_ai.tool.name"
    b" gen_ai.tool.type gen_ai.tool.call.id gen_ai.tool.call.arguments gen_ai.tool.call.result"
    b" gcp.vertex.agent.invocation_id gcp.vertex.agent.event_id gcp.vertex.agent.llm_request"
)
_MESSAGES = (
    b'"type": "function", "function": {"name": "", "description": "", "parameters": {"properties"'
    b': {"type": "string"}}, "required": ["], "type": "object"}, "arguments": "{\\"'
    b'{"messages": [{"role": "system", "content": ""}, {"role": "user", "content": ""}, {"role": '
    b'"assistant", "tool_calls": [{"id": "call_"}]}, {"role": "tool", "tool_call_id": "call_'
)
_OPENINFERENCE = (
    b"openinference.instrumentation. llm.invocation_parameters llm.tools.0.tool.json_schema"
    b" tool.description llm.token_count.total llm.token_count.prompt_details.cache_read"
    b"J\x1e\n\nsession.id\x12\n\nagent.name\x12\n\ttool.name\x12\n\x07tool.id\x12"
    b'J"\n\x17openinference.span.kind\x12\x07\n\x05AGENTJ!\n\x17openinference.span.kind\x12\x06'
    b"\n\x04TOOLJ \n\x17openinference.span.kind\x12\x05\n\x03LLMJ\n\x0ellm.model_name\x12"
    b"J\x18\n\x0cllm.provider\x12\x08\n\x06openaiJ%\n\x0finput.mime_type\x12\x12\n\x10"
    b"application/jsonJ\n\x0binput.value\x12J&\n\x10output.mime_type\x12\x12\n\x10"
    b"application/jsonJ\n\x0coutput.value\x12J!\n\x11llm.finish_reason\x12\x0c\n\ntool_calls"
    b"J\x1b\n\x11llm.finish_reason\x12\x06\n\x04stopJ\x1d\n\x16llm.token_count.prompt\x12\x03\x18"
    b"J \n\x1allm.token_count.completion\x12\x02\x18"
    b"J-\n!llm.input_messages.0.message.role\x12\x08\n\x06systemJ"
    b"\n$llm.input_messages.0.message.content\x12"
    b"J+\n!llm.input_messages.1.message.role\x12\x06\n\x04userJ"
    b"J0\n!llm.input_messages.2.message.role\x12\x0b\n\tassistantJ"
    b"J+\n!llm.input_messages.3.message.role\x12\x06\n\x04toolJ"
    b"\n)llm.input_messages.3.message.tool_call_id\x12"
    b'J1\n"llm.output_messages.0.message.role\x12\x0b\n\tassistantJ'
    b"\n%llm.output_messages.0.message.content\x12"
    b"\n7llm.output_messages.0.message.tool_calls.0.tool_call.id\x12"
    b"\nBllm.output_messages.0.message.tool_calls.0.tool_call.function.name\x12"
    b"\nGllm.output_messages.0.message.tool_calls.0.tool_call.function.arguments\x12"
)
_ROWS = (
    b'{"agent ":{"uses":1,"errors":1,"input":,"with input":1,"output":,"with output":1,"cost":,'
    b'"with cost":1},"model ":{"uses":1,"tool ":{"uses":1,"all ":{"uses":1,'
    b'{"caller":"user","agent":"","input":[{"text":""}],"started":1,"first_seen":1,"last_seen":1,'
    b'"steps":1,"calls":1,"failed_calls":1,"children":1,"usage":{"input":},"total_usage":{"input":'
    b'},"own_outcome":"completed","own_output":[{"text":""}],"step_at":,"step_calls":[],"run":"",'
    b'"closing":{"type":"Closing","source":"trace","key":" closes","outermost":true},'
    b'"needs_closing":true,"outcome":"completed","output":[{"text":""}],"author":""}'
    b'{"type":"Prompt","source":"studio","key":"{"type":"Message","source":"task","key":"'
    b'{"type":"Call","source":"session","key":"","time":1,"part":1,"author":"user","place":{},'
    b'"ref":"{"type":"Result","source":"session","key":"{"type":"Reply","source":"session","key":"'
    b'","finish":"STOP","error":{"code":"","message":{"text":"","cached":,"reasoning":,"unpriced":1'
    b'{"position":1,"turn":"","number":1,"attempts":[{"model":"","started":1,"ended":1}],'
    b'"parts":[{"text":""}],"calls":["call_"],"pieces":1,"has_results":true}'
    b'{"position":1,"turn":"","step":1,"ref":"call_","name":"","status":"ok","arguments":{"text":'
    b'"{\\"","kind":"json"},"result":{"text":"{\\"","kind":"json"},"started":1,"run_as":"call_"}'
    b'","role":"other","trace":"","role":"agent","trace":"","is_entrance":true,"ended":1'
    b',"stamps":{"session":"","role":"tool","trace":"","id":"call_","input":[{"text":"{\\"'
    b'","kind":"json"}],"output":[{"text":"{\\"","kind":"json","digest":"","size":'
    b'{"type":"Span","source":"trace","key":"","time":1,"order":000000,"role":"model","trace":"'
    b'","name":"","parent":"","ended":1,"stamps":{"app":"","trace":""},"input":[{"text":"'
    b'"}],"calls":[{"id":"call_","name":"","value":{"text":"{\\"","kind":"json"}}],"fed":[{"id":'
    b'"call_"}}],"model":"","finish":"stop","usage":{"input":,"finish":"tool_calls","usage":'
    b'{"input":,"output":,"cost":}}'
)

COMMON = _A2A + _SPANS_IN_JSON + _ADK + _ANY_SPAN + _GEN_AI + _MESSAGES + _OPENINFERENCE + _ROWS
