name: synthjdoc
path: llm-jp/Synth-JDoc
split: test
