"""Models: choosing and loading one, encoding a page for it, and sequence packing."""

import logging

# If torchao is installed, transformers imports it, and it would then print deprecation warnings in every command.
logging.getLogger("torch.utils._pytree").addFilter(lambda record: "register_constant" not in record.getMessage())
