# japanese-lm-fin-harness (Preferred Networks): the securities analysts' basic exam. The prompt is ours.
task: cma_basics
dataset_path: json
dataset_kwargs:
  # jdococr study writes this from your copy: question, choices, labels and answer.
  data_files: {test: cma_basics.jsonl}
test_split: test
output_type: multiple_choice
doc_to_text: "次の問いに、選択肢の記号で答えてください。\n\n{{question}}\n{% for choice in choices %}{{labels[loop.index0]}}. {{choice}}\n{% endfor %}答え:"
doc_to_choice: labels
doc_to_target: answer
metric_list:
  - {metric: acc, aggregation: mean, higher_is_better: true}
metadata: {version: 1}
