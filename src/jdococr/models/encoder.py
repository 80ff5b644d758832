"""The one way a page becomes tokens and pixels, for training and for reading alike."""

import re
import zlib
from collections.abc import Sequence
from functools import cached_property

import torch
from PIL import Image
from tokenizers import Tokenizer, normalizers
from transformers import GenerationConfig, PreTrainedConfig, ProcessorMixin

from jdococr.errors import UserError, first_line
from jdococr.models.example import Example
from jdococr.models.family import ImageWork, family_named
from jdococr.models.spec import ModelSpec
from jdococr.models.trimmer import Trimmer
from jdococr.pages.images import read_image
from jdococr.pages.inspection import ImageInfo
from jdococr.pages.page import Page, TextInput, id_key

# No family puts more marker tokens than this around an image's own tokens.
_IMAGE_MARKERS = 6
# This placeholder marks where a text goes in a chat template.
_PLACEHOLDER = "\ue000"
# Training with trimming leaves one page in this many untrimmed, so that the model also reads plain pages.
_ONE_PLAIN_PAGE_IN = 8


class Encoder:
    def __init__(self, spec: ModelSpec, config: PreTrainedConfig, processor: ProcessorMixin) -> None:
        self.spec, self.config, self.processor = spec, config, processor
        self.family = family_named(spec.family)
        self.family.set_resolution(processor, spec.resolution)
        self.tokenizer = getattr(processor, "tokenizer", processor)
        self.stop_ids: list[int] = self.tokenizer.convert_tokens_to_ids(list(self.family.stops(processor)))
        if None in (self.stop_ids or [None]) or not self.tokenizer.encode("読む", add_special_tokens=False):
            raise UserError(f"{spec.path}: the tokenizer is incomplete; copy tokenizer.json from the original model")
        self._prompt = self._templated()
        # As in transformers, the tokenizer adds the start token only if the template has not.
        self._adds_start = not (self.tokenizer.bos_token and self._prompt.startswith(self.tokenizer.bos_token))
        self._prompt_text_tokens = len(self.tokenizer.encode(self._prompt, add_special_tokens=False))
        self._work_by_size: dict[tuple[int, int], ImageWork] = {}
        self.trimmer = Trimmer(self.family, config, processor)

    def encode(self, content: Image.Image | str, answer: str | None = None, trim: bool | None = None) -> Example:
        """Encode a page's prompt. An answer is tokenised separately and appended, so it cannot merge with the prompt.

        Unless `trim` is given, `model.trim` decides.
        """
        if (self.spec.trim if trim is None else trim) and not isinstance(content, str):
            content = self.trimmer(content)
        return self._prompt_for(content).extended([] if answer is None else self.answer_ids([answer])[0])

    def trims_in_training(self, page: Page) -> bool:
        """Decide by the page's id and label, so that the answer is the same on every rank and after a resume."""
        checksum = zlib.crc32(f"{id_key(page.id)}\0{page.text}".encode(errors="backslashreplace"))
        return self.spec.trim and checksum % _ONE_PLAIN_PAGE_IN != 0

    def _templated(self) -> str:
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": self.spec.prompt}]}
        return str(self.processor.apply_chat_template([turn], add_generation_prompt=True, tokenize=False))

    def _prompt_for(self, image: Image.Image | str) -> Example:
        if isinstance(image, str):
            raise UserError(f"{self.spec.base_name} reads images, and this is text; give a language model")
        inputs = self.processor(
            text=[self._prompt], images=[[image]], add_special_tokens=self._adds_start, return_tensors="pt"
        )
        prompt_ids = inputs.pop("input_ids")[0]
        token_types = {name: inputs[name][0] for name in inputs if name.endswith("token_type_ids")}
        # Our own families never pad an image, so they need no mask of any kind.
        unused = "_mask$" if self.family.is_known else "^attention_mask$"
        pixels = {name: inputs[name] for name in inputs if name not in token_types and not re.search(unused, name)}
        return Example(prompt_ids, len(prompt_ids), token_types, pixels)

    def answer_ids(self, answers: Sequence[str]) -> list[list[int]]:
        """Return each answer's tokens, followed by the end-of-turn token."""
        encodings = self._verbatim.encode_batch_fast(list(answers), add_special_tokens=False)
        return [[*encoding.ids, self.stop_ids[0]] for encoding in encodings]

    def decode(self, answers: Sequence[Sequence[int]]) -> list[str]:
        return list(self.tokenizer.backend_tokenizer.decode_batch(answers, skip_special_tokens=True))

    def image_work(self, page: Page, info: ImageInfo) -> ImageWork:
        """Return the tokens and patches of the untrimmed page, from its size alone. Trimming never adds to them."""
        if isinstance(page.image, TextInput):
            return ImageWork(len(self._prompt_for(page.image.text)) - self._prompt_text_tokens, 0, 0)
        size = (info.width, info.height)
        if size not in self._work_by_size:
            try:
                self._work_by_size[size] = self.family.image_work(self.config, self.processor, *size)
            except ValueError as error:
                raise UserError(
                    f"{page.image}: {self.spec.family} cannot take this image ({first_line(error)}); crop or remove it"
                ) from None
        return self._work_by_size[size]

    def trimmed_work(self, page: Page) -> ImageWork:
        """Return the tokens and patches of the trimmed page. This decodes its image."""
        return self.family.image_work(self.config, self.processor, *self.trimmer(read_image(page)).size)

    def prompt_tokens(self, work: ImageWork) -> int:
        """Return the length of a page's prompt, without reading its pixels. It may be a few tokens too high."""
        return self._prompt_text_tokens + work.tokens + _IMAGE_MARKERS

    @property
    def context_tokens(self) -> int:
        return int(self.config.get_text_config().max_position_embeddings)

    def greedy(self, max_new_tokens: int, repetition_penalty: float | None = None) -> GenerationConfig:
        """Return the complete settings for greedy decoding. Nothing is inherited from the checkpoint's."""
        return GenerationConfig(
            do_sample=False,
            max_new_tokens=max_new_tokens,
            repetition_penalty=repetition_penalty or self.spec.repetition_penalty,
            eos_token_id=self.stop_ids,
            pad_token_id=self.tokenizer.pad_token_id,
        )

    @cached_property
    def _verbatim(self) -> Tokenizer:
        """A copy of the model's tokenizer that encodes a label exactly as it is written."""
        tokenizer = Tokenizer.from_str(self.tokenizer.backend_tokenizer.to_str())
        tokenizer.no_truncation()
        tokenizer.no_padding()
        # A page may well print "<|im_end|>" or "<image>".
        tokenizer.encode_special_tokens = True
        # Qwen's NFC would turn the U+FA19 of a name into U+795E, although its byte tokens can spell either.
        if isinstance(tokenizer.normalizer, normalizers.NFC):
            tokenizer.normalizer = normalizers.Sequence([])
        return tokenizer

    def __getstate__(self) -> dict[str, object]:
        # A pickled tokenizer forgets `encode_special_tokens`, so each process makes its own.
        return {name: value for name, value in vars(self).items() if name != "_verbatim"}


class TextEncoder(Encoder):
    """Encodes a text. The user's turn is the prompt, a blank line and the text. With no prompt, it is plain text."""

    def __init__(self, spec: ModelSpec, config: PreTrainedConfig, processor: ProcessorMixin) -> None:
        super().__init__(spec, config, processor)
        before, _, after = self._prompt.partition(_PLACEHOLDER)
        self._before = self.tokenizer.encode(before, add_special_tokens=self._adds_start) or self.stop_ids[-1:]
        self._after = self.tokenizer.encode(after, add_special_tokens=False)
        if not spec.prompt:
            self.stop_ids = self.stop_ids[-1:]

    def _templated(self) -> str:
        if not self.spec.prompt:
            return _PLACEHOLDER
        if not self.processor.chat_template:
            raise UserError(f"{self.spec.path} has no chat template; give its instruction-tuned form")
        turn = {"role": "user", "content": f"{self.spec.prompt}\n\n{_PLACEHOLDER}"}
        return str(self.processor.apply_chat_template([turn], add_generation_prompt=True, tokenize=False))

    def _prompt_for(self, image: Image.Image | str) -> Example:
        if not isinstance(image, str):
            raise UserError(f"{self.spec.base_name} takes no images; give a chat model that takes images and text")
        ids = torch.tensor([*self._before, *self.answer_ids([image])[0][:-1], *self._after])
        return Example(ids, len(ids), {}, {})
