# Any OpenAI-compatible server: set engine.url=.
name: server
