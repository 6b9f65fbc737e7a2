# Conformance checks that a server with only its own tools cannot pass. The suite fails on a row that starts to pass.
server:
  # Calls the suite's fixture tool `test_missing_capability`; no tool of ours needs a client capability.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  # Reads the HTTP status of that same call.
  - server-stateless:sep-2575-missing-capability-http-400
  # Calls the fixture tool `test_streaming_elicitation`.
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  # Calls the fixture tool `test_logging_tool`.
  - server-stateless:sep-2575-server-no-log-without-loglevel
