name: jssoda
path: llm-jp/JSSODa
split: train
