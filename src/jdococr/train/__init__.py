"""Fine-tuning, of all weights or with LoRA.

Read `run` (the command), `settings` (its keys), `job` (the checks before any weights load), `trainer` (the loop),
`engine` (gradient accumulation and the optimizer step) and `loss`, in that order. The other modules serve those six.
"""
