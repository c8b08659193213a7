# A model that you serve yourself, on any Responses endpoint. For llama.cpp:
#   llama-server --model MODEL.gguf --host 127.0.0.1 --port 8080 --ctx-size 32768 --jinja
model: local  # the name that the server knows it by
provider:
  base_url: http://127.0.0.1:8080/v1  # vLLM listens on 8000, Ollama on 11434
  env_key: null  # the variable that holds its key, if it wants one
max_sessions: 1

polyglot:
  timeout_s: 1800
  arms:
    - name: plain
      agent: codex
      context_window: 32768  # as the server was started
    - name: managed
      agent: managed
      context_window: 32768
