"""A language model that takes no images. Its pages have an input text in place of an image."""

from transformers import AutoModelForCausalLM, PreTrainedConfig, ProcessorMixin

from jdococr.errors import UserError
from jdococr.models.families.other import Other


class TextFamily(Other):
    """For this family, the tokenizer serves as the processor."""

    is_known = True
    auto_class = AutoModelForCausalLM

    def stops(self, processor: ProcessorMixin) -> tuple[str, ...]:
        return super().stops(processor) if processor.chat_template else (processor.eos_token,)

    def turn(self, role: str, text: str) -> dict[str, object]:
        return {"role": role, "content": text}

    def image_work(self, config: PreTrainedConfig, processor: ProcessorMixin, width: int, height: int) -> None:  # type: ignore[override]
        raise UserError(f"a '{config.model_type}' model takes no images; give a chat model that takes images and text")


FAMILY = TextFamily()
