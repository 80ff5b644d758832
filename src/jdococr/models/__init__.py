"""Models: which one is meant, how it sees a page, and how pages share a pass through it."""

import logging

# Wherever torchao is installed transformers imports it, and it then prints deprecation warnings in every command.
logging.getLogger("torch.utils._pytree").addFilter(lambda record: "register_constant" not in record.getMessage())
