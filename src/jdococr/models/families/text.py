"""A language model that sees nothing. Its pages have a text where others have an image."""

from transformers import AutoModelForCausalLM, PreTrainedConfig, ProcessorMixin

from jdococr.errors import UserError
from jdococr.models.families.other import Other


class TextFamily(Other):
    """Its processor is its tokenizer."""

    is_known = True
    auto_class = AutoModelForCausalLM

    def stops(self, processor: ProcessorMixin) -> tuple[str, ...]:
        return super().stops(processor) if processor.chat_template else (processor.eos_token,)

    def turn(self, role: str, text: str) -> dict[str, object]:
        return {"role": role, "content": text}

    def image_work(self, config: PreTrainedConfig, processor: ProcessorMixin, width: int, height: int) -> None:  # type: ignore[override]
        raise UserError(f"a '{config.model_type}' model takes no images; give a chat model that takes images and text")


FAMILY = TextFamily()
