"""TRL's SFTTrainer: the paper's method, or TRL at its best. Without TRL, the Trainer that it is built on."""

import importlib.util
from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor, Trainer, TrainingArguments

from benchmarks.trainers.task import Stopwatch, Task


def run(task: Task) -> None:
    arguments = task.trainer_arguments()
    dtype = torch.bfloat16 if arguments["bf16"] else torch.float32
    attention, is_reference = arguments.pop("attention"), arguments.pop("reference", False)
    model = AutoModelForImageTextToText.from_pretrained(task.model, dtype=dtype, attn_implementation=attention)
    model.config.get_text_config().use_cache = False
    processor = AutoProcessor.from_pretrained(task.model)
    question = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": task.prompt}]}

    def answer(row: dict[str, str]) -> dict[str, Any]:
        return {"role": "assistant", "content": [{"type": "text", "text": row["text"]}]}

    def collate(rows: list[dict[str, str]]) -> dict[str, torch.Tensor]:
        texts = [processor.apply_chat_template([question, answer(row)], tokenize=False) for row in rows]
        images = [[Image.open(row["image"]).convert("RGB")] for row in rows]
        batch = processor(
            text=texts, images=images, padding=True, padding_side="right", add_special_tokens=False, return_tensors="pt"
        )
        labels = torch.full_like(batch["input_ids"], -100)
        for index, (row, end) in enumerate(zip(rows, batch["attention_mask"].sum(1), strict=True)):
            start = end - len(row["text"]) - 1  # the benchmark's labels have a token a character
            labels[index, start:end] = batch["input_ids"][index, start:end]
        return {**batch, "labels": labels}

    shared = {"model": model, "callbacks": [Stopwatch(task)]}
    if not importlib.util.find_spec("trl"):
        settings = TrainingArguments(**arguments, remove_unused_columns=False)
        Trainer(**shared, args=settings, train_dataset=task.rows(), data_collator=collate).train()
        return

    import datasets
    import trl

    if is_reference:
        arguments |= {"remove_unused_columns": False, "dataset_kwargs": {"skip_prepare_dataset": True}}
        shared |= {"train_dataset": datasets.Dataset.from_list(task.rows()), "data_collator": collate}
    else:
        rows = [{"prompt": [question], "completion": [answer(row)], "image": row["image"]} for row in task.rows()]
        shared["train_dataset"] = datasets.Dataset.from_list(rows).cast_column("image", datasets.Image(mode="RGB"))
    trl.SFTTrainer(**shared, args=trl.SFTConfig(**arguments, max_length=None), processing_class=processor).train()


if __name__ == "__main__":
    run(Task.given())
