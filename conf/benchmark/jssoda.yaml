name: jssoda
path: llm-jp/JSSODa-test
