# EDINET-Bench (Sakana AI): is the report fraudulent? The prompt is ours.
task: edinet_fraud_detection
dataset_path: SakanaAI/EDINET-Bench
dataset_name: fraud_detection
test_split: test
output_type: multiple_choice
doc_to_text: "次は有価証券報告書の抜粋です。\n\n主要指標: {{summary}}\n貸借対照表: {{bs}}\n損益計算書: {{pl}}\nキャッシュ・フロー: {{cf}}\n\nこの報告書に会計不正はありますか。\nA. いいえ\nB. はい\n答え:"
doc_to_choice: [A, B]
doc_to_target: label
metric_list:
  - {metric: acc, aggregation: mean, higher_is_better: true}
metadata: {version: 1}
