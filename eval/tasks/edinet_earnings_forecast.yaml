# EDINET-Bench (Sakana AI): will next year's profit rise? The prompt is ours.
task: edinet_earnings_forecast
dataset_path: SakanaAI/EDINET-Bench
dataset_name: earnings_forecast
test_split: test
output_type: multiple_choice
doc_to_text: "次は有価証券報告書の抜粋です。\n\n主要指標: {{summary}}\n貸借対照表: {{bs}}\n損益計算書: {{pl}}\nキャッシュ・フロー: {{cf}}\n\n翌年度の当期純利益は増加しますか。\nA. いいえ\nB. はい\n答え:"
doc_to_choice: [A, B]
doc_to_target: label
metric_list:
  - {metric: acc, aggregation: mean, higher_is_better: true}
metadata: {version: 1}
